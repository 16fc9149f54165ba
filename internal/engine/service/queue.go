package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/notify"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/job"
)

const (
	// lookAgain is how often a job that waits for something outside the queue is tried.
	lookAgain = 250 * time.Millisecond
	// retryClaim is how long a job is put off when the state folder fails.
	retryClaim = 5 * time.Second
	// defaultHold is the longest that a job with no Wait is held back for a limit.
	// It covers the vendors' five-hour windows.
	defaultHold = 6 * time.Hour
)

// An Observer hears how the jobs of a batch go. Its functions are optional, are called
// from one goroutine at a time, and must not block.
type Observer struct {
	// Began is called with the jobs that had ended before.
	Began func(Summary)
	// Started and Progressed tell of a running job.
	Started    func(job, name string)
	Progressed func(job, line string)
	// Held and Waiting are called again and again while jobs wait: for a limit to
	// reset, or for a job outside the batch.
	Held    func(jobstore.Limit)
	Waiting func(why string)
	// Ended gives each job's result. A job that could not be started, or was cut
	// off, has a result here but stays queued.
	Ended func(event.Result, Summary)
	// Warned tells of a failure that changes no outcome.
	Warned func(error)
}

// A queue runs stored jobs a few at a time, for a batch or a server. It starts them oldest
// first, and each only when it can run. So a job that waits takes no slot, and is still
// queued if this process dies.
type queue struct {
	Service
	observer Observer
	notifier notify.Notifier
	// open says that more jobs may come at any time, and that nobody will continue one that is left.
	open bool
	wake chan struct{}
	// busy counts the slots in use.
	busy    atomic.Int64
	running sync.WaitGroup

	// mu guards the rest, and the calls of the observer.
	mu       sync.Mutex
	settings batchSettings
	summary  Summary
	budget
	waiting line
	// closed says that no more jobs will be added.
	closed bool
	// outdated says that a job has ended since fillSlots began. It may have met a limit, or used up the budget.
	outdated bool
}

func (s Service) newQueue(batch string, settings batchSettings, observer Observer) *queue {
	return &queue{
		Service: s, observer: observer, notifier: notify.Notifier{Command: settings.Notify}, wake: make(chan struct{}, 1),
		settings: settings, summary: Summary{ID: batch}, waiting: line{byKey: map[groupKey]*group{}},
		budget: budget{endedSpend: event.Spend{Complete: true}, shares: map[string]float64{}, begun: map[string]event.Spend{}},
	}
}

// change calls fn under the lock, and then has the queue look at its line.
func (q *queue) change(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fn()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// unlocked lets go of the lock while fn runs. It is for a call that may wait for seconds, as behind
// a lost job. Meanwhile jobs may end or join the line, but none leaves it or starts.
func (q *queue) unlocked(fn func()) {
	q.mu.Unlock()
	defer q.mu.Lock()
	fn()
}

// add puts queued jobs at the end of the line, until ctx ends.
func (q *queue) add(ctx context.Context, jobs ...job.Job) {
	roots := map[string]string{}
	for i := 0; i < len(jobs) && ctx.Err() == nil; i++ {
		spec := q.queuedSpec(jobs[i].ID)
		q.change(func() { q.waiting.join(jobs[i], spec, roots) })
	}
}

// run starts jobs until ctx ends, or the queue is closed and empty. It returns
// once those jobs have ended too.
func (q *queue) run(ctx context.Context) {
	defer q.running.Wait()
	for ctx.Err() == nil {
		left, closed := q.fillSlots(ctx)
		var later <-chan time.Time
		if left > 0 {
			later = time.After(lookAgain)
		} else if closed {
			return
		}
		select {
		case <-ctx.Done():
		case <-q.wake:
		case <-later:
		}
	}
}

// fillSlots offers the free slots to the jobs that wait, and returns how many are left.
func (q *queue) fillSlots(ctx context.Context) (left int, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	limits := limitCache{}
	wanted := map[string]bool{}
	q.outdated = false
	for i := 0; i < len(q.waiting.groups) && int(q.busy.Load()) < q.settings.slots() && !q.outdated && ctx.Err() == nil; {
		// The oldest job is always looked at, so a queue that is all cancelled ends, whatever it waited for.
		if g := q.waiting.groups[i]; i == 0 && q.dropIfEnded(g.jobs[0].id) || q.offer(ctx, g, limits, wanted) {
			q.waiting.leave(i)
		} else {
			i++
		}
	}
	return q.waiting.length, q.closed
}

// dropIfEnded reports a job that was cancelled while it waited.
func (q *queue) dropIfEnded(id string) bool {
	var j job.Job
	q.unlocked(func() { j, _ = q.Jobs.Get(id) }) // If that fails, so does its claim.
	if j.Result == nil {
		return false
	}
	q.ended(id, *j.Result)
	return true
}

// offer starts a group's oldest job if it can, and reports whether that has left the line.
// wanted has the locks that older jobs need. They are left alone, so that jobs in one workspace keep their order.
func (q *queue) offer(ctx context.Context, g *group, limits limitCache, wanted map[string]bool) (left bool) {
	w := g.jobs[0]
	var limit jobstore.Limit
	q.unlocked(func() { limit = limits.on(q.Runner, g.spec) })
	limited := !limit.Until.IsZero()
	usedUp := q.settings.TotalBudget > 0 && q.available() < leastShare
	switch {
	case limited && !policy.Hopeless(limit.Cause) && time.Until(limit.Until) <= cmp.Or(time.Duration(g.spec.Wait), defaultHold):
		q.notifier.Waiting(limit.Until, q.notice(limit.Until))
		if q.observer.Held != nil {
			q.observer.Held(limit)
		}
		return false
	case limited && !q.open:
		q.skip(*w, limit.Cause.WithHint("the run was not started; when the limit has lifted, "+q.continueHint()))
		return true
	case usedUp && len(q.shares) > 0: // A running job may give some back.
		return false
	case usedUp && q.open:
		if run, err := q.Jobs.Claim(w.id); err == nil { // Otherwise it has been cancelled.
			cause := q.usedUp().WithHint("only the person who starts the server can raise its --total-budget")
			_ = run.Finish(w.unstarted(cause)) // Otherwise it reads as lost.
		}
		return true
	case usedUp:
		q.skip(*w, q.usedUp())
		return true
	}
	var release func()
	var why string
	q.unlocked(func() { release, why = q.secure(ctx, w, wanted) })
	switch {
	case release != nil && !q.outdated:
		q.start(ctx, *w, release)
		return true
	case release != nil:
		release()
	case why != "" && !q.outdated && q.busy.Load() == 0 && q.observer.Waiting != nil:
		q.observer.Waiting(why)
	}
	return false
}

// secure takes all the locks that a job needs. If the job must wait, release
// is nil, and why says for what, unless that is an older job in the line.
func (q *queue) secure(ctx context.Context, w *waiter, wanted map[string]bool) (release func(), why string) {
	if w.needs == nil {
		w.needs = new(q.Needs(w.id))
	}
	behind := slices.ContainsFunc(w.needs.Locks, func(key string) bool { return wanted[key] })
	for _, key := range w.needs.Locks {
		wanted[key] = true
	}
	if behind {
		return nil, ""
	}
	if w.needs.After != "" && jobstore.RefuseParent(w.needs.After, "") == nil {
		if earlier, err := q.Jobs.Get(w.needs.After); err == nil && !earlier.State.Ended() {
			return nil, "job " + earlier.ID + " is still using the session"
		}
	}
	var held []func()
	release = func() {
		for _, unlock := range held {
			unlock()
		}
	}
	for _, key := range w.needs.Locks {
		unlock, err := q.Jobs.Lock(ctx, key, w.id, false)
		if err != nil {
			release()
			if cause := event.CauseOf(err, ""); cause.Code == event.Busy && !errors.Is(err, jobstore.ErrParent) {
				return nil, cause.Message
			}
			w.needs.Locks = nil // The run meets the same failure, and stores it as its cause.
			break
		}
		held = append(held, unlock)
	}
	return release, ""
}

// start runs a job in a slot, and then calls release.
func (q *queue) start(ctx context.Context, w waiter, release func()) {
	opts := runner.Options{
		Locked:   w.needs.Locks,
		Budget:   q.setAside(w.id),
		Filter:   func(e *event.Event) bool { return e.Progress != "" },
		OnEvents: func(events []event.Event) { q.progressed(w.id, events) },
	}
	if q.observer.Started != nil {
		q.observer.Started(w.id, w.name)
	}
	q.busy.Add(1)
	q.running.Go(func() {
		var result event.Result
		err := ctx.Err()
		if err == nil {
			result, err = q.RunQueued(ctx, w.id, opts)
		}
		q.change(func() {
			if result.Job != nil {
				q.ended(w.id, result)
			} else if ctx.Err() == nil && !q.dropIfEnded(w.id) {
				q.notClaimed(ctx, w, err)
			}
			release()
			q.busy.Add(-1)
			q.outdated = true
		})
	})
}

func (q *queue) progressed(id string, events []event.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range events {
		if !e.Until.IsZero() {
			q.notifier.Waiting(e.Until, q.notice(e.Until))
		}
		if e.Progress != "" && q.observer.Progressed != nil {
			q.observer.Progressed(id, e.Progress)
		}
	}
}

func (q *queue) ended(id string, result event.Result) {
	if result.Status != event.Cancelled || q.Jobs.CutOff(id) == nil {
		q.summary.count(result)
	}
	j := job.Job{ID: id, Result: &result}
	if q.shares[id] > 0 {
		stored, _ := q.Jobs.Get(id) // Without its start, all its attempts count as the last try's.
		j.Started = stored.Started
	}
	q.charge(j, q.shares[id])
	q.summary.Spend = q.spent()
	if q.observer.Ended != nil {
		q.observer.Ended(result, q.summary)
	}
}

// notClaimed deals with a job that could not be taken from the store. If the state folder failed, an open queue tries again.
func (q *queue) notClaimed(ctx context.Context, w waiter, err error) {
	delete(q.shares, w.id)
	if !q.open {
		q.skip(w, event.CauseOf(err, event.StartFailed))
	} else if !errors.Is(err, job.ErrState) && !errors.Is(err, job.ErrNotFound) {
		q.warn(fmt.Errorf("job %s stays queued: %w", w.id, err))
		time.AfterFunc(retryClaim, func() { q.add(ctx, job.Job{ID: w.id}) })
	}
}

// skip reports a job that stays queued in the store.
func (q *queue) skip(w waiter, cause *event.Cause) {
	if q.observer.Ended != nil {
		q.observer.Ended(w.unstarted(cause), q.summary)
	}
}

func (q *queue) warn(err error) {
	if err != nil && q.observer.Warned != nil {
		q.observer.Warned(err)
	}
}

func (w waiter) unstarted(cause *event.Cause) event.Result {
	result := event.NewResult()
	result.Job = &w.id
	result.Name = w.name
	result.Fail(cause)
	return result
}
