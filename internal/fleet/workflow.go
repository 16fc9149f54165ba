package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/remote"
	"github.com/reins/reins/internal/run/policy"
)

// A change to what this file asks of Temporal needs workflow.GetVersion, since
// runs that an earlier version began are replayed through it.
const (
	// heartbeatTimeout is the silence after which a worker counts as dead.
	heartbeatTimeout = 30 * time.Second
	// workerTimeout is how long a task for one worker waits for it to answer.
	workerTimeout = 20 * time.Second
	// noDeadline leaves a try's deadline to the runner.
	noDeadline = 400 * 24 * time.Hour

	maxLost = 4
	// maxTries keeps the history of the largest order within Temporal's limit.
	maxTries = 24

	// refusal is the type of an activity's error that no retry would cure.
	refusal = "reins.refusal"
)

// limitBackoff is longer than the runner's, since a run has few tries and days to wait.
var limitBackoff = policy.Backoff{First: 30 * time.Second, Max: time.Hour}

// urgent puts a run that has already been tried ahead of the backlog.
func urgent() temporal.Priority { return temporal.Priority{PriorityKey: 1} }

// A run is the state of one workflow.
type run struct {
	order    Order
	fallback policy.Fallback
	// seat is the index of the seat that is tried, or waited for.
	seat int
	// resume has, for each seat, the try whose session it can continue, or nil.
	resume []*try
	// limited is the outcome as it stood after the last try that met a limit.
	limited outcome
	outcome outcome
	lost    int
}

// runOrder is the workflow of a run. However the run ends, it returns an outcome.
func runOrder(ctx workflow.Context, order Order) (outcome, error) {
	began := workflow.Now(ctx)
	if len(order.Seats) == 0 {
		return outcome{}, errors.New("the order names no agent")
	}
	r := &run{
		order:    order,
		fallback: policy.Fallback{Seats: make([]policy.Seat, len(order.Seats)), Backoff: limitBackoff, Wait: order.Wait},
		resume:   make([]*try, len(order.Seats)),
		outcome:  outcome{Name: order.Name, Warnings: order.Warnings},
	}
	cause := r.work(ctx)
	var code event.Code
	if cause == nil {
		code = r.outcome.deciding().Code
	}
	if cause == nil && code == "" && order.Source.PushBranch != "" {
		cause = r.push(ctx)
	}
	if cause != nil {
		code = cause.Code
	}
	r.outcome.Cause, r.outcome.Elapsed = cause, workflow.Now(ctx).Sub(began)
	r.note(ctx, code, time.Time{})
	return r.outcome, nil
}

// deciding returns the last try that is not ignored.
func (o outcome) deciding() try {
	for _, t := range slices.Backward(o.Tries) {
		if !t.Ignored {
			return t
		}
	}
	return try{}
}

func cancelled() *event.Cause {
	return event.Failf(event.CancelledRun, "the run was cancelled").WithHint("submit it again if the work is still wanted")
}

// work makes tries until one decides the run. It returns a cause if the run ends
// for a reason that is not that try's.
func (r *run) work(ctx workflow.Context) *event.Cause {
	for {
		if ctx.Err() != nil {
			return cancelled()
		}
		again, cause := r.attempt(ctx)
		if !again || len(r.outcome.Tries) == maxTries {
			return cause
		}
		choice := r.fallback.Next(workflow.Now(ctx))
		if choice.Seat == policy.None {
			return cause
		}
		r.seat = choice.Seat
		if !choice.Until.IsZero() {
			r.note(ctx, r.fallback.Seats[r.seat].Limit, choice.Until)
			_ = workflow.Sleep(ctx, choice.Until.Sub(workflow.Now(ctx))) // It fails only when the run is cancelled.
		}
		r.note(ctx, "", time.Time{})
	}
}

// attempt has the current seat make one try, and reports whether to look for another.
func (r *run) attempt(ctx workflow.Context) (again bool, cause *event.Cause) {
	s := r.order.Seats[r.seat]
	task := tryInput{Version: r.order.Version, Source: r.order.Source, Prompt: r.order.Prompt, Spec: s.Spec, Resume: r.resume[r.seat]}
	for _, earlier := range r.outcome.Tries {
		task.Earlier = append(task.Earlier, earlier.Attempts...)
	}
	var got report
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, r.tryOptions(ctx)), tryActivity, task).Get(ctx, &got)
	now := workflow.Now(ctx)
	r.resume[r.seat] = nil

	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	switch {
	case temporal.IsCanceledError(err):
		return false, cancelled()
	case timedOut && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START:
		r.fallback.Postpone(r.seat, now)
		return true, nil
	case timedOut:
		var last heartbeat
		_ = timeout.LastHeartbeatDetails(&last) // A worker may die before its first.
		got.Try = last.lost(s.Agent)
		// A worker names its job before it starts an agent, so without one nothing was spent.
		got.Try.Attempts[0].Spend.Complete = last.Job == ""
	case err != nil:
		r.record(report{Try: heartbeat{}.lost(s.Agent)})
		return false, event.Failf(event.Lost, "the worker failed: %v", explain(err)).WithHint("see that worker's log, and submit the run again")
	}
	r.record(got)

	switch code := got.Try.Code; {
	case code == "":
		return false, nil
	case code == event.Lost && ctx.Err() != nil:
		return false, cancelled()
	case code == event.Lost:
		r.lost++
		return r.lost < maxLost, event.Failf(event.Lost, "the run lost its worker in %d of its tries", r.lost).
			WithHint("see why those workers died or lost the server, and submit the run again")
	case code == event.UnknownSession:
		return task.Resume != nil, nil
	}
	return r.judge(got.Try, now), nil
}

// judge tells the policy of a try that failed, and reports whether to look for another.
func (r *run) judge(t try, now time.Time) (again bool) {
	verdict := r.fallback.Record(r.seat, &event.Cause{Code: t.Code, RetryAt: t.RetryAt}, now)
	if t.Code.Temporary() {
		r.limited = r.outcome
	}
	if t.Resumable {
		r.resume[r.seat] = &t
	}
	if verdict.Ignore {
		for i := len(r.limited.Tries); i < len(r.outcome.Tries); i++ {
			r.outcome.Tries[i].Ignored = true
		}
		r.outcome.Result, r.outcome.Patch = r.limited.Result, r.limited.Patch
		why := fmt.Errorf("%s on the worker %s", t.Code, t.Worker)
		r.outcome.Warnings = append(r.outcome.Warnings, policy.Skipped(r.order.Seats[r.seat].Agent, why))
	}
	return verdict.Again
}

func (r *run) record(got report) {
	r.outcome.Tries = append(r.outcome.Tries, got.Try)
	r.outcome.Result = got.Result
	if got.Try.worked() {
		r.outcome.Patch = got.Patch
	}
}

func (r *run) tryOptions(ctx workflow.Context) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		TaskQueue: agentQueue(r.order.Seats[r.seat].Agent), StartToCloseTimeout: noDeadline, HeartbeatTimeout: heartbeatTimeout,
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
	if earlier := r.resume[r.seat]; earlier != nil {
		options.TaskQueue, options.ScheduleToStartTimeout = workerQueue(earlier.Worker), workerTimeout
		return options
	}
	// A fallback that no worker takes must not outlast the limit which led to it.
	if reset, limited := r.fallback.FirstReset(); limited && r.fallback.Seats[r.seat].Failures == 0 {
		options.ScheduleToStartTimeout = max(reset.Sub(workflow.Now(ctx)), workerTimeout)
	}
	return options
}

// lost returns the try that ended with this heartbeat.
func (p heartbeat) lost(agent string) try {
	p.Spend.Complete = false
	return try{Place: p.Place, Code: event.Lost, Attempts: []event.Attempt{{
		Agent: cmp.Or(p.Agent, agent), Reason: event.ReasonStart, Status: event.Failed, Cause: event.Lost, SessionID: p.Session, Spend: p.Spend,
	}}}
}

// push has the last try's patch pushed: by its own worker, or else by any.
func (r *run) push(ctx workflow.Context) *event.Cause {
	changes := r.outcome.Patch
	if changes.Text.IsZero() && !changes.OnWorker {
		return nil
	}
	if ctx.Err() != nil {
		return cancelled()
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx) // Only the push's end says whether it happened.
	r.note(ctx, "", time.Time{})
	last := r.outcome.deciding()
	task := pushInput{Source: r.order.Source, Subject: r.order.Subject, From: last.Place, Base: last.Base, Patch: changes}
	options := workflow.ActivityOptions{
		TaskQueue: workerQueue(last.Worker), ScheduleToStartTimeout: workerTimeout,
		StartToCloseTimeout: 3 * remote.Deadline, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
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
func (r *run) note(ctx workflow.Context, code event.Code, until time.Time) {
	p := progress{Name: r.order.Name, Agent: r.order.Seats[r.seat].Agent, Code: code, Until: until}
	for _, t := range r.outcome.Tries {
		p.Tries = append(p.Tries, t.Place)
	}
	_ = workflow.UpsertMemo(ctx, map[string]any{progressMemo: p}) // It fails only for a value that has no JSON.
}
