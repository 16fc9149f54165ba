package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

const (
	// serverOwner marks the stored jobs that a server is to run.
	serverOwner = "serve"
	// requestFile, in the folder of a job that was posted with a key, holds the digest of its spec.
	requestFile = "request.sha256"
)

// A Server runs what the clients of reins serve ask for, beyond their requests. The
// posted jobs that it has not started stay stored for the next one.
type Server struct {
	Service
	posted *queue
	ctx    context.Context
	// continued counts the batches and flows that are running.
	continued sync.WaitGroup
	// posting lets one use of a key go at a time.
	posting sync.Mutex
}

// NewServer returns a server whose queue has the jobs that earlier ones left. All its work
// stops when ctx ends. The log hears of the failures that no client does.
func (s Service) NewServer(ctx context.Context, slots int, log *log.Logger) (*Server, error) {
	server := &Server{Service: s, ctx: ctx}
	server.posted = s.newQueue("", batchSettings{Jobs: slots}, Observer{Warned: func(err error) { log.Print(err) }})
	server.posted.open = true
	left, err := s.Jobs.List(job.Filter{State: job.Queued, Owner: serverOwner})
	slices.Reverse(left)
	server.posted.add(ctx, left...)
	return server, err
}

// Work runs the posted jobs. It returns when the server's context has ended, and they have too.
func (s *Server) Work() { s.posted.run(s.ctx) }

// Running returns the number of slots in use.
func (s *Server) Running() int { return int(s.posted.busy.Load()) }

// Errors of posting, to test for with [errors.Is]. Each comes with an [*event.Cause].
var (
	ErrSpec = errors.New("a run of the spec would be refused")
	ErrKey  = errors.New("the key was first posted with another spec")
)

// Post queues the spec in text, and returns its job. A key that was posted before
// gets its first job, even if the spec is wrong by now: that run may have removed what it names.
func (s *Server) Post(text []byte, key string) (id string, err error) {
	spec, wrong := decodePosted(text)
	if wrong == nil {
		wrong = s.Check(spec)
	}
	origin := runner.Origin{Owner: serverOwner}
	digest := fmt.Sprintf("%x", sha256.Sum256(text))
	s.posting.Lock()
	defer s.posting.Unlock()
	if key != "" {
		origin.Key = serverOwner + " " + key
		if id, err := s.postedBefore(origin, digest); id != "" || err != nil {
			return id, err
		}
	}
	if wrong != nil {
		return "", specError(wrong)
	}
	ids, err := s.Submit([]runner.Spec{spec}, origin)
	if err != nil {
		return "", err
	}
	if key != "" {
		// Without the file, the key alone identifies the request.
		_ = os.WriteFile(filepath.Join(s.Jobs.Dir(ids[0]), requestFile), []byte(digest), 0o600)
	}
	s.posted.add(s.ctx, job.Job{ID: ids[0]})
	return ids[0], nil
}

func decodePosted(text []byte) (runner.Spec, error) {
	spec, err := runner.DecodeSpec(text, runner.Spec{})
	for o := range option.Of(&spec).Set() {
		if o.Has(option.UserOnly) && err == nil {
			err = event.Failf(event.Usage, "a posted spec cannot have the key %q", o.Key).WithHint("put it in the settings file of the user who runs the server")
		}
	}
	spec.Queue = true // A posted job always waits for its turn.
	return spec, err
}

func specError(err error) error {
	return errors.Join(option.Reword(event.CauseOf(err, event.Usage)), ErrSpec)
}

// postedBefore returns the job that a key has made, if it has made one.
func (s *Server) postedBefore(origin runner.Origin, digest string) (string, error) {
	ids, err := s.Submit(nil, origin)
	if err != nil || len(ids) == 0 {
		return "", err
	}
	if first, _ := os.ReadFile(filepath.Join(s.Jobs.Dir(ids[0]), requestFile)); len(first) > 0 && string(first) != digest {
		reused := event.Failf(event.Usage, "this Idempotency-Key made job %s from another body", ids[0])
		return "", errors.Join(reused.WithHint("use a new key for a new job"), ErrKey)
	}
	return ids[0], nil
}

// Resume queues a job that gives text to the session of j. Without text, the agent
// is told to carry on, and why the job failed.
func (s *Server) Resume(j job.Job, text string) (id string, err error) {
	spec := runner.Spec{Resume: j.ID, Prompt: text}
	if strings.TrimSpace(text) == "" {
		spec.Prompt = runner.CarryOn + s.Prompt(j)
		if j.State == job.Failed {
			spec.Prompt += "\n\n<why-it-stopped>\n" + j.Result.Cause.Error() + "\n</why-it-stopped>"
		}
		spec.Name = "Carry on with job " + j.ID
	}
	posted, err := json.Marshal(spec)
	if err != nil {
		return "", err
	}
	return s.Post(posted, "")
}

// StartBatch is [Service.ContinueBatch], but returns as soon as a job has
// started or waits. If the batch stops before that, the error says why.
func (s *Server) StartBatch(b BatchState, retry bool) error {
	if b.Delegated {
		return event.Failf(event.Usage, "the jobs of batch %s were delegated by an agent", b.ID).WithHint("resume the one that you want")
	}
	return s.inBackground(func(underWay func()) error {
		var skipped error
		warn := func(err error) { s.posted.warn(fmt.Errorf("batch %s: %w", b.ID, err)) }
		_, err := s.ContinueBatch(s.ctx, b.ID, BatchOptions{Retry: retry, Observer: Observer{
			Started: func(string, string) { underWay() },
			Held:    func(jobstore.Limit) { underWay() },
			Waiting: func(string) { underWay() },
			Ended:   func(result event.Result, _ Summary) { skipped = cmp.Or(skipped, result.Err()) },
			Warned:  warn,
		}})
		if err != nil {
			warn(err)
		}
		nothingLeft := event.Failf(event.Usage, "batch %s has no job left to run", b.ID).WithHint("a retry runs the jobs that failed again")
		return cmp.Or[error](err, skipped, nothingLeft)
	})
}

// StartFlow is [runner.Runner.Continue] with the changes in text, but returns as soon as the job runs again.
func (s *Server) StartFlow(j job.Job, text []byte) error {
	changes, err := decodePosted(text)
	if err != nil {
		return specError(err)
	}
	return s.inBackground(func(underWay func()) error {
		_, err := s.Continue(s.ctx, j, changes, runner.Options{OnStart: func(string) { underWay() }})
		return errors.Join(option.Reword(event.CauseOf(err, event.Usage)), job.ErrState)
	})
}

// inBackground starts work, and returns nil once that calls underWay. If it never does, its error is returned.
func (s *Server) inBackground(work func(underWay func()) error) error {
	answer := make(chan error, 2)
	s.continued.Go(func() { answer <- work(sync.OnceFunc(func() { answer <- nil })) })
	return <-answer
}

// Drain returns when the batches and flows that the server continues have stopped.
func (s *Server) Drain() { s.continued.Wait() }
