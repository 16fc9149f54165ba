package fleet

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

const (
	// heartbeatInterval also bounds how long a cancel takes to arrive.
	heartbeatInterval = 2 * time.Second
	// stopGrace is an agent's time from TERM to KILL. With the wait for a heartbeat,
	// and for a two-way agent to end its turn, a cancel takes under 5 s.
	stopGrace = 1500 * time.Millisecond
	// leaseTerm is how long an activity outlives its last heartbeat that was
	// answered. The rest of the server's timeout is for the agent to die in.
	leaseTerm = heartbeatTimeout - 10*time.Second
)

// A lease sends an activity's heartbeats. It uses the client's call for that,
// because the activity package's gives up at the first one that fails, and so a
// short outage of the server would stop every agent in the fleet.
type lease struct {
	temporal client.Client
	token    []byte
	// beating lasts until end is called, and working until the activity must stop.
	beating, working context.Context
	end              context.CancelFunc
	stop             context.CancelCauseFunc
	expiry           *time.Timer

	mu        sync.Mutex
	heartbeat heartbeat
	// candidates has what each one of a race has spent, by its job.
	candidates map[string]event.Spend
}

// lease returns a context that ends, with the cause for the run's result, when
// the run is cancelled, the worker stops, or the server may soon give the
// activity to another. Heartbeats go on until the lease's end is called.
func (w *worker) lease(ctx context.Context, token []byte) (context.Context, *lease) {
	l := &lease{temporal: w.temporal, token: token, heartbeat: heartbeat{Place: w.place}, candidates: map[string]event.Spend{}}
	l.beating, l.end = context.WithCancel(context.WithoutCancel(ctx))
	l.working, l.stop = context.WithCancelCause(l.beating)
	l.expiry = time.AfterFunc(leaseTerm, func() { l.lose("the worker lost the server") })
	go l.renew(ctx.Done(), w.alive.Done())
	return l.working, l
}

func (l *lease) lose(why string) { l.stop(event.Failf(event.Lost, "%s", why)) }

// renew sends heartbeats until the lease has ended.
func (l *lease) renew(activityDone, workerStopping <-chan struct{}) {
	defer l.expiry.Stop()
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		l.beat()
		select {
		case <-ticker.C:
		case <-activityDone: // The next heartbeat finds out why.
			activityDone = nil
		case <-workerStopping:
			workerStopping = nil
			l.lose("the worker was stopped")
		case <-l.beating.Done():
			return
		}
	}
}

// beat sends one heartbeat.
func (l *lease) beat() (answered bool) {
	l.mu.Lock()
	details := l.heartbeat
	for _, spend := range l.candidates {
		details.Spend = details.Spend.Add(spend)
	}
	l.mu.Unlock()
	sent := time.Now()
	call, cancel := context.WithTimeout(l.beating, leaseTerm/4)
	defer cancel()
	switch err := l.temporal.RecordActivityHeartbeat(call, l.token, details); {
	case err == nil:
		l.expiry.Reset(leaseTerm - time.Since(sent))
	case temporal.IsCanceledError(err):
		l.stop(cancelled())
	case notFound(err):
		l.lose("the server has given up on this try")
	default:
		return false
	}
	return true
}

// confirm returns once the server has answered a heartbeat, or the lease has ended.
// So finished work is not reported to a server that is away, and then done again.
func (l *lease) confirm() {
	for l.working.Err() == nil && !l.beat() {
		_ = eventops.Sleep(l.working, heartbeatInterval) // The loop sees why it ended.
	}
}

// update changes what the heartbeats say.
func (l *lease) update(change func(*heartbeat)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.heartbeat)
}

// observe notes the session and the spend so far, which is all that will be known
// of a try whose worker dies.
func (l *lease) observe(events []event.Event) {
	l.update(func(p *heartbeat) {
		for i := range events {
			e := &events[i]
			if e.SessionID != "" && e.Actor == "" {
				p.Session = e.SessionID
			}
			if e.Kind == event.KindUsage && e.Usage != nil {
				p.Spend = p.Spend.Add(*e.Usage)
			}
			if e.Candidate != nil {
				l.candidates[e.Candidate.Job] = e.Candidate.Spend
			}
		}
	})
}
