package service

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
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

// Waits returns what each of the jobs waits for. It looks up once what they share.
func (s Service) Waits(ctx context.Context, jobs []job.Job) []Wait {
	limits := limitCache{}
	holders := map[string]string{}
	holder := func(key string) string {
		if _, known := holders[key]; !known {
			holders[key] = s.Jobs.Holder(key)
		}
		return holders[key]
	}
	waits := make([]Wait, len(jobs))
	for i, j := range jobs {
		if !j.State.Ended() {
			waits[i] = s.ownWait(ctx, j)
		}
		if waits[i].Why != "" || j.State != job.Queued {
			continue
		}
		spec := s.queuedSpec(j.ID)
		stopped := j.Batch != "" && holder(jobstore.BatchKey(j.Batch)) == ""
		switch limit := limits.on(s.Runner, spec); {
		case !limit.Until.IsZero():
			waits[i] = limited(limit.Agent, limit.Cause.Code, limit.Until)
		case stopped:
			waits[i].Why = "its batch stopped before its turn"
		case !spec.Worktree && spec.Access != event.AccessRead && holder(j.Dir) != "" && holder(j.Dir) != j.ID:
			waits[i].Why = "its workspace is in use by job " + holder(j.Dir)
		default:
			waits[i].Why = "it is waiting for a free slot"
		}
		waits[i].Stopped = stopped
	}
	return waits
}

func limited(agent string, code event.Code, until time.Time) Wait {
	return Wait{Why: agent + " has met a limit (" + string(code) + "), and is held back", Until: until}
}

// ownWait returns the wait of a job's own process, if that is paused or has told of one that still lasts.
func (s Service) ownWait(ctx context.Context, j job.Job) (wait Wait) {
	if s.Jobs.Paused(j.ID) {
		return Wait{Why: "its process is paused, as by Ctrl-Z"}
	}
	s.latestEvents(ctx, j.ID, func(e event.Event) {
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

// Progress returns the latest line of progress among the last entries of a job's log, or "".
func (s Service) Progress(ctx context.Context, id string) (line string) {
	s.latestEvents(ctx, id, func(e event.Event) { line = cmp.Or(e.Progress, line) })
	return line
}

// latestEvents calls fn with the last entries of a job's log, if that can be read.
func (s Service) latestEvents(ctx context.Context, id string, fn func(event.Event)) {
	const entries = 50
	last, _ := s.Jobs.LastSeq(id)
	_ = s.Jobs.Events(ctx, id, max(last-entries, 0), false, func(e event.Event) error {
		fn(e)
		return nil
	})
}
