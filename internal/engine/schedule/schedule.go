// Package schedule is the queue of batches and servers. It runs stored jobs a
// few at a time.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/policy"
	"github.com/reins/reins/internal/engine/runner"
)

const (
	// lookAgain is how often a job that waits for something outside the queue is tried.
	lookAgain = 250 * time.Millisecond
	// defaultHold is the longest that a job with no Wait is held back for a limit.
	// It covers the vendors' five-hour windows.
	defaultHold = 6 * time.Hour
)

// A Decision is what becomes of a job when a slot is free.
type Decision int

// The decisions.
const (
	Start Decision = iota
	// Later also holds back the later jobs on the same agents and workspace.
	Later
	// Skip takes the job out of this queue, and leaves it queued in the store.
	Skip
)

// Config describes a queue. Its functions are called from the goroutine of
// [Queue.Run], apart from Ended, which is the only one that must be set.
type Config struct {
	Runner *runner.Runner
	// Slots is how many jobs run at once.
	Slots int
	// Admit decides on a job that has no vendor's limit to wait for. If one is in
	// force and is not worth waiting for, limit is its cause. Without Admit, every
	// such job starts.
	Admit func(id string, limit *event.Cause) Decision
	// Starting is told of a job that gets a slot, and returns the options of its run.
	Starting func(id string) runner.Options
	// Held is told of a limit each time that it holds jobs back.
	Held func(jobstore.Limit)
	// Waiting is told each time that a job waits for another process while none is running.
	Waiting func(why string)
	// Ended gets what [runner.Runner.RunQueued] returned, or the result of a job that was cancelled while it waited.
	Ended func(id string, result event.Result, err error)
}

// A Queue starts jobs oldest first, and each only when it can run. So a job that
// waits takes no slot, and is still queued if this process dies.
type Queue struct {
	config  Config
	busy    atomic.Int64
	running sync.WaitGroup
	wake    chan struct{}

	mu     sync.Mutex
	added  []string
	closed bool
}

// New returns an empty queue.
func New(config Config) *Queue {
	return &Queue{config: config, wake: make(chan struct{}, 1)}
}

// Add puts queued jobs at the end of the line. It is safe for concurrent use.
func (q *Queue) Add(ids ...string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.added = append(q.added, ids...)
	q.wakeUp()
}

// Close says that no more jobs will be added.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wakeUp()
}

// Running returns the number of slots in use.
func (q *Queue) Running() int { return int(q.busy.Load()) }

func (q *Queue) wakeUp() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Run starts jobs until ctx ends, or the queue is closed and empty. It returns
// once those jobs have ended too.
func (q *Queue) Run(ctx context.Context) {
	defer q.running.Wait()
	waiting := line{byKey: map[groupKey]*group{}}
	for ctx.Err() == nil {
		q.mu.Lock()
		added, closed := q.added, q.closed
		q.added = nil
		q.mu.Unlock()
		roots := map[string]string{}
		for i := 0; i < len(added) && ctx.Err() == nil; i++ {
			waiting.join(added[i], Spec(q.config.Runner, added[i]), roots)
		}
		r := round{Queue: q, free: q.config.Slots - q.Running(), limits: Limits{}, wanted: map[string]bool{}}
		for i := 0; i < len(waiting.groups) && r.free > 0 && ctx.Err() == nil; {
			if i == 0 && q.dropIfEnded(waiting.groups[0].jobs[0].id) || r.offer(ctx, waiting.groups[i]) {
				waiting.leave(i)
			} else {
				i++
			}
		}
		var later <-chan time.Time
		if len(waiting.groups) > 0 {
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

// dropIfEnded reports a job that was cancelled while it waited. The oldest job is
// always looked at, so a queue that is all cancelled ends, whatever it waited for.
func (q *Queue) dropIfEnded(id string) bool {
	j, err := q.config.Runner.Jobs.Get(id)
	if err != nil || j.Result == nil {
		return false
	}
	q.config.Ended(id, *j.Result, j.Result.Err())
	return true
}

// A round offers the slots that were free at its start. One that comes free meanwhile
// is left for the next round, since its job may have met a limit.
type round struct {
	*Queue
	free   int
	limits Limits
	// wanted has the locks that the older jobs need. They are left alone, so that jobs in one workspace keep their order.
	wanted map[string]bool
}

// offer starts a group's oldest job if it can, and reports whether that has left the line.
func (r *round) offer(ctx context.Context, g *group) bool {
	w := &g.jobs[0]
	if decision := r.admit(w.id, g.spec); decision != Start {
		return decision == Skip
	}
	if w.needs == nil {
		w.needs = new(r.config.Runner.Needs(w.id))
	}
	behind := slices.ContainsFunc(w.needs.Locks, func(key string) bool { return r.wanted[key] })
	for _, key := range w.needs.Locks {
		r.wanted[key] = true
	}
	if behind {
		return false
	}
	release, why := r.secure(ctx, w)
	if why != "" {
		if r.config.Waiting != nil && r.Running() == 0 {
			r.config.Waiting(why)
		}
		return false
	}
	r.free--
	r.start(ctx, w, release)
	return true
}

// admit decides on a job while a slot is free. A limit holds the job back if its
// reset is worth waiting for.
func (r *round) admit(id string, spec runner.Spec) Decision {
	var cause *event.Cause
	if limit := r.limits.On(r.config.Runner, spec); !limit.Until.IsZero() {
		if !policy.Hopeless(limit.Cause) && time.Until(limit.Until) <= cmp.Or(time.Duration(spec.Wait), defaultHold) {
			if r.config.Held != nil {
				r.config.Held(limit)
			}
			return Later
		}
		cause = &limit.Cause
	}
	if r.config.Admit == nil {
		return Start
	}
	return r.config.Admit(id, cause)
}

// secure takes all the locks that a job needs, or says what it must wait for.
func (q *Queue) secure(ctx context.Context, w *waiter) (release func(), why string) {
	store := q.config.Runner.Jobs
	if w.needs.After != "" && jobstore.RefuseParent(w.needs.After, "") == nil {
		if earlier, err := store.Get(w.needs.After); err == nil && !earlier.State.Ended() {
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
		unlock, err := store.Lock(ctx, key, w.id, false)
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
func (q *Queue) start(ctx context.Context, w *waiter, release func()) {
	var opts runner.Options
	if q.config.Starting != nil {
		opts = q.config.Starting(w.id)
	}
	opts.Locked = w.needs.Locks
	q.busy.Add(1)
	q.running.Go(func() {
		if ctx.Err() == nil { // Otherwise it stays queued.
			result, err := q.config.Runner.RunQueued(ctx, w.id, opts)
			if result.Job != nil || !q.dropIfEnded(w.id) {
				q.config.Ended(w.id, result, err)
			}
		}
		release()
		q.busy.Add(-1)
		q.wakeUp()
	})
}
