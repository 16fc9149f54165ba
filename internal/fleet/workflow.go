package fleet

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reins/reins/event"
)

// A change to what this file asks of Temporal needs workflow.GetVersion, since
// runs that an earlier version began are replayed through it.
const (
	// heartbeatTimeout is the silence after which a worker counts as dead.
	heartbeatTimeout = 30 * time.Second
	// workerPatience is how long a task for one worker waits for it to answer.
	workerPatience = 20 * time.Second
	// noDeadline leaves a try's deadline to the runner.
	noDeadline = 400 * 24 * time.Hour

	maxLost = 4
	// maxTries keeps the history of the largest order within Temporal's limit.
	maxTries = 24

	// With no reset stated, the wait doubles from firstBackoff up to maxBackoff.
	firstBackoff = 30 * time.Second
	maxBackoff   = time.Hour

	// refusal is the type of an activity's error that no retry would cure.
	refusal = "reins.refusal"
)

// urgent puts a run that has already had its turn ahead of the backlog.
func urgent() temporal.Priority { return temporal.Priority{PriorityKey: 1} }

// A run is the state of one workflow.
type run struct {
	order   Order
	seats   []*seatState
	outcome outcome
	lost    int
	waited  time.Duration
}

// A seatState says how a seat has fared. It is of no use before until.
type seatState struct {
	seat
	until  time.Time
	limit  event.Code
	limits int
	resume *try
}

// conduct is the workflow of a run. However the run ends, it returns an outcome.
func conduct(ctx workflow.Context, order Order) (outcome, error) {
	began := workflow.Now(ctx)
	r := &run{order: order, outcome: outcome{Name: order.Name}}
	for _, s := range order.Seats {
		r.seats = append(r.seats, &seatState{seat: s})
	}
	if len(r.seats) == 0 {
		return outcome{}, errors.New("the order names no agent")
	}
	s, cause := r.work(ctx)
	var code event.Code
	if cause == nil {
		code = r.last().Code
	}
	if cause == nil && code == "" && order.Source.PushBranch != "" {
		cause = r.push(ctx, s)
	}
	if cause != nil {
		code = cause.Code
	}
	r.outcome.Cause, r.outcome.Elapsed = cause, workflow.Now(ctx).Sub(began)
	r.note(ctx, s, code, time.Time{})
	return r.outcome, nil
}

func (r *run) last() try { return r.outcome.Tries[len(r.outcome.Tries)-1] }

func cancelled() *event.Cause {
	return event.Failf(event.CancelledRun, "the run was cancelled").WithHint("submit it again if the work is still wanted")
}

// work makes tries until one decides the run, and returns the last seat. It
// returns a cause if the run ends for a reason that is not the last try's.
func (r *run) work(ctx workflow.Context) (*seatState, *event.Cause) {
	for s := r.seats[0]; ; {
		if ctx.Err() != nil {
			return s, cancelled()
		}
		again, cause := r.attempt(ctx, s)
		if !again || len(r.seats) == 0 || len(r.outcome.Tries) == maxTries {
			return s, cause
		}
		next := slices.MinFunc(r.seats, byUntil)
		if wait := next.until.Sub(workflow.Now(ctx)); wait > 0 {
			if r.waited += wait; r.waited > r.order.Wait {
				return s, cause
			}
			r.note(ctx, next, next.limit, next.until)
			_ = workflow.Sleep(ctx, wait) // It fails only when the run is cancelled.
		}
		s = next
		r.note(ctx, s, "", time.Time{})
	}
}

func byUntil(a, b *seatState) int { return a.until.Compare(b.until) }

// attempt has a seat make one try, and reports whether to look for another.
func (r *run) attempt(ctx workflow.Context, s *seatState) (again bool, cause *event.Cause) {
	task := assignment{Version: r.order.Version, Source: r.order.Source, Prompt: r.order.Prompt, Spec: s.Spec, Resume: s.resume}
	for _, earlier := range r.outcome.Tries {
		task.Earlier = append(task.Earlier, earlier.Attempts...)
	}
	var got report
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, r.tryOptions(ctx, s)), tryActivity, task).Get(ctx, &got)
	now := workflow.Now(ctx)
	s.resume = nil

	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	switch {
	case temporal.IsCanceledError(err):
		return false, cancelled()
	case timedOut && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START:
		s.until = now
		return true, nil
	case timedOut:
		var last pulse
		_ = timeout.LastHeartbeatDetails(&last) // A worker may die before its first.
		got.Try = last.lost(s.Agent)
	case err != nil:
		r.record(report{Try: pulse{}.lost(s.Agent)})
		return false, event.Failf(event.Lost, "the worker failed: %v", explain(err)).WithHint("see that worker's log, and submit the run again")
	}
	r.record(got)

	switch code := got.Try.Code; {
	case code == event.Lost && ctx.Err() != nil:
		return false, cancelled()
	case code == event.Lost:
		r.lost++
		return r.lost < maxLost, event.Failf(event.Lost, "the run lost its worker in %d of its tries", r.lost).
			WithHint("see why those workers died or lost the server, and submit the run again")
	case code == event.UnknownSession:
		return task.Resume != nil, nil
	case code == event.NotInstalled, code == event.Auth, code == event.Credit && got.Try.RetryAt == nil:
		r.seats = slices.DeleteFunc(r.seats, func(other *seatState) bool { return other == s })
		return true, nil
	case code.Temporary():
		s.setAside(got.Try, now)
		return true, nil
	}
	return false, nil
}

func (r *run) record(got report) {
	r.outcome.Tries = append(r.outcome.Tries, got.Try)
	r.outcome.Result = got.Result
	if got.Try.worked() {
		r.outcome.Patch = got.Patch
	}
}

func (r *run) tryOptions(ctx workflow.Context, s *seatState) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		TaskQueue: agentQueue(s.Agent), StartToCloseTimeout: noDeadline, HeartbeatTimeout: heartbeatTimeout,
		WaitForCancellation: true, // for the spend
		// The server repeats only a task that a full worker handed back. A lost
		// try must come here, so that its spend is counted.
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 200 * time.Millisecond, BackoffCoefficient: 1, MaximumAttempts: 1000,
			NonRetryableErrorTypes: []string{"TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose", "PanicError"},
		},
	}
	if len(r.outcome.Tries) > 0 {
		options.Priority = urgent()
	}
	if s.resume != nil {
		options.TaskQueue, options.ScheduleToStartTimeout = workerQueue(s.resume.Worker), workerPatience
		return options
	}
	// A fallback that no worker takes must not outlast the limit which led to it.
	limited := slices.DeleteFunc(slices.Clone(r.seats), func(other *seatState) bool { return other.limits == 0 })
	if s.limits == 0 && len(limited) > 0 {
		options.ScheduleToStartTimeout = max(slices.MinFunc(limited, byUntil).until.Sub(workflow.Now(ctx)), workerPatience)
	}
	return options
}

// setAside notes that the vendor turned a try away. A limit can outlast its
// stated reset, so each one after the first also backs off.
func (s *seatState) setAside(t try, now time.Time) {
	s.until = now.Add(min(firstBackoff<<s.limits, maxBackoff))
	if reset := t.RetryAt; reset != nil && reset.After(now) && (s.limits == 0 || reset.After(s.until)) {
		s.until = reset.Add(time.Second)
	}
	s.limit = t.Code
	s.limits++
	if t.Resumable {
		s.resume = &t
	}
}

// lost returns the try that ended with this pulse.
func (p pulse) lost(agent string) try {
	p.Spend.Complete = false
	return try{Place: p.Place, Code: event.Lost, Attempts: []event.Attempt{{
		Agent: cmp.Or(p.Agent, agent), Reason: event.ReasonStart, Status: event.Failed, Cause: event.Lost, SessionID: p.Session, Spend: p.Spend,
	}}}
}

// push has the last try's patch pushed: by its own worker, or else by any.
func (r *run) push(ctx workflow.Context, s *seatState) *event.Cause {
	changes := r.outcome.Patch
	if changes.Text.IsZero() && !changes.OnWorker {
		return nil
	}
	if ctx.Err() != nil {
		return cancelled()
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx) // Only the push's end says whether it happened.
	r.note(ctx, s, "", time.Time{})
	last := r.last()
	task := delivery{Source: r.order.Source, Subject: r.order.Subject, From: last.Place, Base: last.Base, Patch: changes}
	options := workflow.ActivityOptions{
		TaskQueue: workerQueue(last.Worker), ScheduleToStartTimeout: workerPatience,
		StartToCloseTimeout: 3 * gitDeadline, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	}
	send := func() error {
		return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), pushActivity, task).Get(ctx, &r.outcome.Commit)
	}
	err := send()
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); err != nil && (!ok || failure.Type() != refusal) {
		options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 5 * time.Second, MaximumAttempts: 3}
		if !changes.OnWorker {
			options.TaskQueue, options.ScheduleToStartTimeout = pushQueue, 0
		}
		err = send()
	}
	if err != nil {
		return event.Failf(event.Rejected, "the push to %s did not finish: %s", task.Source.PushBranch, explain(err)).
			WithHint("get the work with reins-fleet patch; to add to a branch that exists, give it as ref too")
	}
	r.outcome.Branch = task.Source.PushBranch
	return nil
}

// explain returns an activity's failure without Temporal's wrapping.
func explain(err error) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failure.Message()
	}
	if temporal.IsTimeoutError(err) {
		return "its worker stopped answering"
	}
	return err.Error()
}

// note publishes the run's progress.
func (r *run) note(ctx workflow.Context, s *seatState, code event.Code, until time.Time) {
	p := progress{Name: r.order.Name, Agent: s.Agent, Code: code, Until: until}
	for _, t := range r.outcome.Tries {
		p.Tries = append(p.Tries, t.Place)
	}
	_ = workflow.UpsertMemo(ctx, map[string]any{progressMemo: p}) // It fails only for a value that has no JSON.
}
