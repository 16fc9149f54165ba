package web

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
	"github.com/reins/reins/runner"
)

const (
	// owner marks the stored jobs that a server is to run.
	owner = "serve"
	// lookAgain is how often a job that waits for another process is tried.
	lookAgain = 250 * time.Millisecond
	// retryClaim is how long a job is put off when the state folder fails.
	retryClaim = 5 * time.Second
)

// A queue runs stored jobs, oldest first. It claims one only when that can
// start, so a job that waits takes no slot and outlives this process.
type queue struct {
	runner *runner.Runner
	log    *log.Logger
	slots  chan struct{}
	wake   chan struct{}

	mu    sync.Mutex
	added []string
}

type waiter struct {
	id    string
	needs *runner.Needs
}

// openQueue returns a queue of the jobs that earlier servers left.
func openQueue(config Config) (*queue, error) {
	q := &queue{runner: config.Runner, log: config.Log, slots: make(chan struct{}, config.Jobs), wake: make(chan struct{}, 1)}
	left, err := q.runner.Jobs.List(job.Filter{State: job.Queued, Owner: owner})
	for _, j := range slices.Backward(left) {
		q.add(j.ID)
	}
	return q, err
}

func (q *queue) add(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.added = append(q.added, id)
	q.nudge()
}

func (q *queue) nudge() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// run starts jobs until ctx ends, and returns once those have ended too.
func (q *queue) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var line []*waiter
	for ctx.Err() == nil {
		q.mu.Lock()
		for _, id := range q.added {
			line = append(line, &waiter{id: id})
		}
		q.added = nil
		q.mu.Unlock()

		wanted := map[string]bool{}
		line = slices.DeleteFunc(line, func(w *waiter) bool {
			if len(q.slots) == cap(q.slots) || ctx.Err() != nil {
				return false
			}
			release, ready := q.secure(ctx, w, wanted)
			if ready {
				q.slots <- struct{}{}
				running.Go(func() {
					q.carryOut(ctx, w)
					release()
					<-q.slots
					q.nudge()
				})
			}
			return ready
		})

		var later <-chan time.Time
		if len(line) > 0 {
			later = time.After(lookAgain)
		}
		select {
		case <-ctx.Done():
		case <-q.wake:
		case <-later:
		}
	}
}

// secure takes the locks that a job needs, all or none. Those that an older job
// has wanted are left alone, so that jobs in one workspace keep their order.
func (q *queue) secure(ctx context.Context, w *waiter, wanted map[string]bool) (release func(), ready bool) {
	if w.needs == nil {
		w.needs = new(q.runner.Needs(w.id))
	}
	ready = true
	for _, key := range w.needs.Locks {
		ready, wanted[key] = ready && !wanted[key], true
	}
	if ready && w.needs.After != "" {
		earlier, err := q.runner.Jobs.Get(w.needs.After)
		ready = err != nil || earlier.State.Ended()
	}
	if !ready {
		return nil, false
	}
	var held []func()
	release = func() {
		for _, unlock := range held {
			unlock()
		}
	}
	for _, key := range w.needs.Locks {
		unlock, err := q.runner.Jobs.Lock(ctx, key, w.id, false)
		if err != nil {
			release()
			if event.CauseOf(err, "").Code == event.Busy {
				return nil, false
			}
			w.needs.Locks = nil // The run meets the same failure, and stores it as its cause.
			return func() {}, true
		}
		held = append(held, unlock)
	}
	return release, true
}

func (q *queue) carryOut(ctx context.Context, w *waiter) {
	result, err := q.runner.RunQueued(ctx, w.id, runner.Options{Locked: w.needs.Locks})
	if result.Job == nil && !errors.Is(err, job.ErrState) && !errors.Is(err, job.ErrNotFound) {
		q.log.Printf("job %s stays queued: %v", w.id, err)
		time.AfterFunc(retryClaim, func() { q.add(w.id) })
	}
}
