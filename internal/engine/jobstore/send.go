package jobstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/run/live"
)

// A message waits in a file of the job's folder, whose name is this prefix and
// a random token. The sender writes the token to the socket. Whoever deletes the
// file decides: the job to take the message, or the sender to withdraw it.
const messagePrefix = "message-"

// sendLimit bounds an exchange on the socket.
const sendLimit = live.MaxAnswerWait + 10*time.Second

type sentMessage struct {
	Text string `json:"text"`
	Now  bool   `json:"now"`
}

type sendReply struct {
	Delivery event.Delivery `json:"delivery,omitempty"`
	Cause    *event.Cause   `json:"cause,omitempty"`
}

// Send gives a message to a running job, in any process, and says how it is
// delivered. With now, the agent's turn is stopped for it. For a job that has
// ended, has not started or is paused, the error is [ErrState].
func (s *Store) Send(ctx context.Context, id, text string, now bool) (event.Delivery, error) {
	if err := live.CheckMessage(text); err != nil {
		return "", err
	}
	if err := s.checkListening(id); err != nil {
		return "", err
	}
	// While a job's children work, it has no agent of its own.
	children, _ := s.selectIDs(`SELECT id FROM jobs WHERE parent = ? AND state = 'running' ORDER BY created`, id)
	if len(children) == 1 {
		return s.Send(ctx, children[0], text, now)
	} else if len(children) > 1 {
		return "", event.Failf(event.Usage, "job %s has %d agents at work", id, len(children)).
			WithHint("send the message to one of its child jobs: " + strings.Join(children, ", "))
	}
	token := rand.Text()
	path := s.file(id, messagePrefix+token)
	data, _ := json.Marshal(sentMessage{text, now}) // It holds only plain values.
	if err := writeFile(path, data); err != nil {
		return "", s.failure(err)
	}
	var reply sendReply
	data, err := s.ask(ctx, id, token, sendLimit)
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	withdrawn := os.Remove(path) == nil
	switch {
	case err == nil && reply.Cause == nil:
		return reply.Delivery, nil
	case err == nil && *reply.Cause == *live.Ended():
		return "", hasEnded(id)
	case err == nil:
		return "", reply.Cause
	case !withdrawn:
		return "", event.Failf(event.Lost, "job %s got the message, but did not say whether it accepted it: %v", id, err).
			WithHint("look for the message in reins jobs logs " + id + " before you send it again")
	}
	if err := s.checkListening(id); err != nil {
		return "", err
	}
	return "", event.Failf(event.Unsupported, "job %s does not answer on its socket, so the message was not sent: %v", id, err).
		WithHint("it may be from an older reins, or on a file system without sockets; cancel it, and give the message with --resume")
}

// checkListening returns the reason why a job can take no message now, or nil.
func (s *Store) checkListening(id string) error {
	switch r, err := s.load(id); {
	case err != nil:
		return err
	case r.State.Ended():
		return hasEnded(id)
	case !r.Held:
		return stateError("send it again once the job is running", "job %s has not started, so it takes no messages yet", id)
	case s.Paused(id):
		return stateError("let it go on with fg, and send the message again", "job %s is paused, as by Ctrl-Z", id)
	}
	return nil
}

func hasEnded(id string) error {
	return stateError("continue it with reins run --resume "+id+" TEXT", "job %s has ended, so it takes no more messages", id)
}

// Inbox has the messages that are sent to the job. Senders wait until it is opened.
func (r *Run) Inbox() *live.Inbox { return r.inbox }

// receive takes the message that a token names, if there is one, and replies.
func (r *Run) receive(conn io.Writer, token string) {
	if strings.Contains(token, "/") || !r.replying.TryRLock() {
		return
	}
	defer r.replying.RUnlock()
	path := r.store.file(r.id, messagePrefix+token)
	data, err := os.ReadFile(path)
	var m sentMessage
	if err != nil || json.Unmarshal(data, &m) != nil || os.Remove(path) != nil {
		return
	}
	var reply sendReply
	reply.Delivery, err = r.inbox.Send(context.Background(), m.Text, m.Now)
	if err != nil {
		reply.Cause = event.CauseOf(err, event.Usage)
	}
	_ = json.NewEncoder(conn).Encode(reply) // The sender may have gone.
}
