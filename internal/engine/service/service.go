// Package service is what the commands, the HTTP API and the MCP server can do
// with jobs. A front end reads a request, calls the service, and words the answer.
package service

import (
	"context"
	"errors"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

// cancelTimeout is how long Stop waits. An agent that ignores TERM is killed well within it.
const cancelTimeout = 30 * time.Second

// A Service works on one state folder. What concerns one job and needs no
// waiting, such as its diff or its undo, is the runner's.
type Service struct{ *runner.Runner }

// On returns the service for a runner's state folder.
func On(r *runner.Runner) Service { return Service{r} }

// Find returns the job that ref names for a caller in the current folder. With
// anywhere, "last" is another repository's job if this one has none.
func (s Service) Find(ref string, anywhere bool) (job.Job, error) {
	if ref != "last" {
		return s.Jobs.Get(ref)
	}
	last, err := s.Last("", job.Filter{})
	if anywhere && errors.Is(err, job.ErrNotFound) {
		return s.Jobs.Get(ref)
	}
	return last, err
}

// Wait returns a job once it has ended. After a timeout above zero, it fails as [event.Timeout].
func (s Service) Wait(ctx context.Context, id string, timeout time.Duration) (job.Job, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	j, err := s.Jobs.Wait(ctx, id)
	if errors.Is(err, context.DeadlineExceeded) {
		err = event.Failf(event.Timeout, "job %s has not ended after %s", id, runner.Duration(timeout)).
			WithHint("watch it with reins jobs logs --follow " + id)
	}
	return j, err
}

// Stop cancels a job and returns it once it has ended. It reports whether this call ended it.
func (s Service) Stop(ctx context.Context, id string) (j job.Job, stopped bool, err error) {
	err = s.Jobs.Cancel(id)
	hadEnded := errors.Is(err, job.ErrState)
	if err != nil && !hadEnded {
		return j, false, err
	}
	j, err = s.Wait(ctx, id, cancelTimeout)
	return j, !hadEnded && j.State == job.Cancelled, err
}
