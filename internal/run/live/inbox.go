package live

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

const (
	// maxMessage is the longest message, in bytes. Every agent takes a prompt of several.
	maxMessage = 256 << 10
	// MaxAnswerWait bounds the wait to learn whether an agent takes a message within its turn.
	MaxAnswerWait = 20 * time.Second
)

// A Message is something that the user said to a run.
type Message struct {
	Text string
	// Now asks for the agent's turn to be stopped for it.
	Now    bool
	answer chan event.Delivery
	// claimed is set once a session has been resumed for it.
	claimed bool
}

// Answer tells the sender how the message is delivered. Only the first call counts.
func (m *Message) Answer(how event.Delivery) {
	select {
	case m.answer <- how:
	default:
	}
}

// CheckMessage returns the [*event.Cause] for which no run would take text, or nil.
func CheckMessage(text string) error {
	if strings.TrimSpace(text) == "" {
		return event.Failf(event.Usage, "the message is empty").WithHint("give the words that the agent should get")
	}
	if len(text) > maxMessage {
		return event.Failf(event.Usage, "the message is longer than %d KiB", maxMessage>>10).WithHint("put the bulk in a file, and name it in the message")
	}
	return nil
}

// Ended returns the cause for which a run that has ended takes no message.
func Ended() *event.Cause {
	return event.Failf(event.Usage, "the run has ended, so it takes no more messages").WithHint("resume its session with the message as the prompt")
}

// An Inbox holds a run's messages from when they are accepted. Each is pending
// until it is marked as delivered, so one that an agent was sent and did not
// take goes to the next attempt, and [Inbox.Close] names those that are left.
type Inbox struct {
	// opened is closed by the first call of Open or Close.
	opened     chan struct{}
	markOpened func()

	mu        sync.Mutex
	log       func(text string)
	closed    bool
	pending   []*Message
	delivered []*Message
	listener  Listener
}

// A Listener is the attempt that is running.
type Listener struct {
	// Offer gets each message as it comes, and must see that it is answered.
	Offer func(*Message)
	// Refusal, unless nil, says why the attempt's agent can take none.
	Refusal *event.Cause
}

// NewInbox returns an inbox whose senders wait until it is opened or closed.
func NewInbox() *Inbox {
	in := &Inbox{opened: make(chan struct{})}
	in.markOpened = sync.OnceFunc(func() { close(in.opened) })
	return in
}

// Open begins to accept messages. Log gets a line for each, on its sender's goroutine.
func (in *Inbox) Open(log func(text string)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.log = log
	in.markOpened()
}

// Close refuses further messages, and returns a warning for each that was not delivered.
func (in *Inbox) Close() (warnings []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.markOpened()
	for _, m := range in.pending {
		warnings = append(warnings, "the run ended before this message was delivered: "+m.Text)
	}
	in.pending = nil
	return warnings
}

// Send accepts a message, and says how it is delivered. After an error it was not accepted.
func (in *Inbox) Send(ctx context.Context, text string, now bool) (event.Delivery, error) {
	if err := CheckMessage(text); err != nil {
		return "", err
	}
	select {
	case <-in.opened:
	case <-ctx.Done():
		return "", eventops.Interruption(ctx)
	}
	m := &Message{Text: strings.ToValidUTF8(text, "\uFFFD"), Now: now, answer: make(chan event.Delivery, 1)}
	offer, err := in.accept(m)
	if err != nil {
		return "", err
	}
	if offer == nil {
		return event.Queued, nil
	}
	offer(m)
	select {
	case how := <-m.answer:
		return how, nil
	case <-time.After(MaxAnswerWait):
	case <-ctx.Done():
	}
	return event.Queued, nil // The agent gets it when its turn ends, if not before.
}

func (in *Inbox) accept(m *Message) (offer func(*Message), err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil, Ended()
	}
	if in.listener.Refusal != nil {
		return nil, in.listener.Refusal
	}
	in.log("message from the user: " + m.Text)
	in.pending = append(in.pending, m)
	return in.listener.Offer, nil
}

// Listen gives l the messages that come from now on, and returns those that are pending.
func (in *Inbox) Listen(l Listener) []*Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.listener = l
	return slices.Clone(in.pending)
}

// Pending returns the messages that have not been delivered, oldest first.
func (in *Inbox) Pending() []*Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.pending)
}

// MarkDelivered notes that an agent has the messages.
func (in *Inbox) MarkDelivered(messages ...*Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range messages {
		if at := slices.Index(in.pending, m); at >= 0 {
			in.pending = slices.Delete(in.pending, at, at+1)
			in.delivered = append(in.delivered, m)
		}
	}
}

// Delivered returns the messages that have been, in order.
func (in *Inbox) Delivered() []*Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.delivered)
}

// ClaimResume reports whether a session that ended with this cause, which is nil
// for a success, should be resumed for the pending messages. Each is given one such resume.
func (in *Inbox) ClaimResume(cause *event.Cause) (resume bool) {
	mendable := []event.Code{event.Blocked, event.Incomplete, event.BadOutput, event.CheckFailed, event.NoChanges}
	if cause != nil && !slices.Contains(mendable, cause.Code) {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range in.pending {
		resume = resume || !m.claimed
		m.claimed = true
	}
	return resume
}
