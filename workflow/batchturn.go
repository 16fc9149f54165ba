package workflow

import (
	"cmp"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/schedule"
	"github.com/reins/reins/job"
	"github.com/reins/reins/runner"
)

// defaultHold is the longest that a job with no Wait is held back for a limit.
// It covers the vendors' five-hour windows.
const defaultHold = 6 * time.Hour

// admit decides whether a job's turn has come.
func (b *batchRun) admit(id string) schedule.Turn {
	b.mu.Lock()
	defer b.mu.Unlock()
	spec := b.waiting[id]
	var cause *event.Cause
	switch limit, held := b.holds.on(b.runner, spec); {
	case held:
		hopeless := limit.Cause.Code == event.Credit && limit.Cause.RetryAt == nil
		if !hopeless && time.Until(limit.Until) <= cmp.Or(time.Duration(spec.Wait), defaultHold) {
			if b.holds.isNews(limit) {
				b.tell(func(o BatchObserver) { o.Held(limit) })
			}
			return schedule.Later
		}
		cause = &limit.Cause
		cause.Hint = "the run was not started; when the limit has lifted, " + continueHint(b.tally.ID)
	case b.TotalBudget == 0 || b.available() >= leastShare:
		return schedule.Start
	case len(b.shares) > 0:
		return schedule.Later
	default:
		cause = b.usedUp()
	}
	delete(b.waiting, id)
	b.leave(id, spec.Name, cause)
	return schedule.Never
}

// starting is told of a job whose turn has come.
func (b *batchRun) starting(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	spec := b.waiting[id]
	if b.TotalBudget > 0 {
		b.setAside(id, spec.Budget)
	}
	delete(b.waiting, id)
	b.tell(func(o BatchObserver) { o.Started(id, spec.Name) })
}

// holds saves looking up the same limit for each of thousands of waiting jobs.
type holds struct {
	read   time.Time
	limits map[seatKey]job.Limit
	told   map[string]time.Time
}

// A seatKey is what decides the agents that a spec may use.
type seatKey struct {
	agent, model, preset, seat string
	rehearsed                  bool
}

func (h *holds) on(r *runner.Runner, spec runner.Spec) (job.Limit, bool) {
	if h.limits == nil || time.Since(h.read) > 200*time.Millisecond {
		h.read, h.limits = time.Now(), map[seatKey]job.Limit{}
	}
	key := seatKey{spec.Agent, spec.Model, spec.Preset, spec.Seat, !spec.Rehearse.IsZero()}
	limit, known := h.limits[key]
	if !known {
		limit, _ = r.Held(spec)
		h.limits[key] = limit
	}
	return limit, !limit.Until.IsZero()
}

// forget is for when a job has ended, and may have met a limit.
func (h *holds) forget() { h.limits = nil }

func (h *holds) isNews(limit job.Limit) bool {
	if h.told == nil {
		h.told = map[string]time.Time{}
	}
	key := limit.Agent + "\x00" + limit.Model
	news := !h.told[key].Equal(limit.Until)
	h.told[key] = limit.Until
	return news
}
