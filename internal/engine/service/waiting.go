package service

import (
	"context"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

// A Wait says why a job that has not ended is not working. It is zero for any other job.
type Wait struct {
	// Why is a clause, such as "claude has met a limit".
	Why string
	// Until is when the reason ends, if that is known.
	Until time.Time
	// Stopped says that the job will not start until its batch is continued.
	Stopped bool
}

// Waits explains many jobs, and looks up once what they share. It is for one moment and one goroutine.
type Waits struct {
	service Service
	limits  limitCache
	holders map[string]string
}

// Waits returns a new [Waits].
func (s Service) Waits() *Waits {
	return &Waits{s, limitCache{}, map[string]string{}}
}

// Of returns what a job waits for.
func (w *Waits) Of(ctx context.Context, j job.Job) Wait {
	if j.State.Ended() {
		return Wait{}
	}
	if w.service.Jobs.Paused(j.ID) {
		return Wait{Why: "its process is paused, as by Ctrl-Z"}
	}
	if wait := w.logged(ctx, j); wait.Why != "" || j.State == job.Running {
		return wait
	}
	spec := w.service.queuedSpec(j.ID)
	stopped := j.Owner == batchOwner && w.holder(batchKey(j.Batch)) == ""
	wait := Wait{Why: "it is waiting for a free slot"}
	if limit := w.limits.on(w.service.Runner, spec); !limit.Until.IsZero() {
		wait = limited(limit.Agent, limit.Cause.Code, limit.Until)
	} else if stopped {
		wait.Why = "its batch stopped before its turn"
	} else if !spec.Worktree && spec.Access != event.AccessRead {
		if holder := w.holder(j.Dir); holder != "" && holder != j.ID {
			wait.Why = "its workspace is in use by job " + holder
		}
	}
	wait.Stopped = stopped
	return wait
}

func limited(agent string, code event.Code, until time.Time) Wait {
	return Wait{Why: agent + " has met a limit (" + string(code) + "), and is held back", Until: until}
}

// logged returns the wait that a job's own process has told of, if that still lasts.
func (w *Waits) logged(ctx context.Context, j job.Job) (wait Wait) {
	w.service.latestEvents(ctx, j.ID, func(e event.Event) {
		why, queued := strings.CutPrefix(e.Text, runner.QueuedStep)
		switch {
		case e.Result != nil: // What came before is from an earlier try.
			wait = Wait{}
		case e.Subtype != event.SubStep:
		case e.Until.After(time.Now()):
			_, what, _ := strings.Cut(e.Text, " for ")
			seat, code, _ := strings.Cut(what, ": ")
			wait = limited(seat, event.Code(code), e.Until)
		case queued && j.State == job.Queued:
			wait = Wait{Why: why}
		}
	})
	return wait
}

func (w *Waits) holder(key string) string {
	if _, known := w.holders[key]; !known {
		w.holders[key] = w.service.Jobs.Holder(key)
	}
	return w.holders[key]
}
