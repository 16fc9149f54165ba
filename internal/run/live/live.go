// Package live has what a run shares with those around it while it goes on: the
// handle of its caller, and what it gets from the job that it is part of.
package live

import (
	"context"
	"os"

	"github.com/reins/reins/event"
)

// A Handle controls work that runs in the background. It is a reins.Handle.
type Handle struct {
	send   Sender
	cancel context.CancelFunc
	done   chan struct{}
	result event.Result
}

// A Sender gives work a message.
type Sender func(ctx context.Context, text string, now bool) (event.Delivery, error)

// Go starts work, which must end soon after its context does.
func Go(ctx context.Context, send Sender, work func(context.Context) event.Result) *Handle {
	ctx, cancel := context.WithCancel(ctx)
	h := &Handle{send: send, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(h.done)
		defer cancel()
		h.result = work(ctx)
	}()
	return h
}

// Send calls the work's sender.
func (h *Handle) Send(ctx context.Context, text string, now bool) (event.Delivery, error) {
	return h.send(ctx, text, now)
}

// Cancel ends the work's context.
func (h *Handle) Cancel() { h.cancel() }

// Wait returns the work's result and its cause.
func (h *Handle) Wait() (event.Result, error) {
	<-h.done
	return h.result, h.result.Err()
}

// A Job is what a job gives to one of its runs.
type Job struct {
	// Earlier has the job's attempts so far. They count against the run's caps.
	Earlier []event.Attempt
	// Hold, unless nil, stays open until the agent's whole tree is gone, even if
	// this process is killed. A lock on it therefore lasts as long as the agent.
	Hold *os.File
	// Inbox has the messages that are sent to the job, which opens and closes it.
	Inbox *Inbox
	// Secrets has those of the run's environment and folder, and any others that it must mask.
	Secrets []string
}

type jobKey struct{}

// WithJob returns the context for a run that is part of j.
func WithJob(ctx context.Context, j Job) context.Context { return context.WithValue(ctx, jobKey{}, j) }

// JobOf returns the job that ctx belongs to, or the zero Job.
func JobOf(ctx context.Context) Job {
	j, _ := ctx.Value(jobKey{}).(Job)
	return j
}
