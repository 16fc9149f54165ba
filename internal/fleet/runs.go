package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

// Submit queues orders in turn as a new batch, and calls queued with each run's id.
// That is the batch's, a hyphen and the spec's line.
func (c *Client) Submit(ctx context.Context, orders []Order, queued func(run string)) (batch string, err error) {
	batch = newID()
	for _, order := range orders {
		options := client.StartWorkflowOptions{
			ID: batch + "-" + strconv.Itoa(order.Line), TaskQueue: commonQueue,
			WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
			Memo:                  map[string]any{progressMemo: progress{Name: order.Name, Agent: order.Seats[0].Agent}, batchMemo: len(orders)},
		}
		if _, err := c.temporal.ExecuteWorkflow(ctx, options, runWorkflow, order); err != nil {
			cause := c.runFailure(ctx, options.ID, err)
			cause.Message = fmt.Sprintf("submitting stopped at line %d: %s", order.Line, cause.Message)
			return batch, cause.WithHint("reins-fleet status " + batch + " shows which lines are queued; submit only the others again")
		}
		queued(options.ID)
	}
	return batch, nil
}

// Cancel asks a run to stop. One that has ended is left as it is.
func (c *Client) Cancel(ctx context.Context, run string) error {
	if err := c.temporal.CancelWorkflow(ctx, run, ""); err != nil && !notFound(err) {
		return c.runFailure(ctx, run, err)
	}
	return nil
}

// outcome waits for a run to end, also while the server is away.
func (c *Client) outcome(ctx context.Context, run string) (outcome, error) {
	for {
		var o outcome
		err := c.temporal.GetWorkflow(ctx, run, "").Get(ctx, &o)
		if err == nil {
			return o, nil
		}
		if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); ended {
			return outcome{Cause: endedOutside(errors.Unwrap(err).Error()), Tries: []try{heartbeat{}.lost("")}}, nil
		}
		if errors.Is(err, converter.ErrUnableToDecode) {
			return o, event.Failf(event.Unsupported, "the outcome of run %s cannot be read: %v", run, err).WithHint("use the workers' version of reins-fleet")
		}
		if cause := c.runFailure(ctx, run, err); !transient(cause) {
			return o, cause
		}
		if err := eventops.Sleep(ctx, time.Second); err != nil {
			return o, err
		}
	}
}

func endedOutside(how string) *event.Cause {
	return event.Failf(event.Lost, "the run's workflow ended without an outcome: %s", how).WithHint("see its history in Temporal, and submit it again")
}

// Wait returns a run's result once it has one. Its job is the run's id, and its
// spend and attempts are those of all the tries.
func (c *Client) Wait(ctx context.Context, run string) (event.Result, error) {
	o, err := c.outcome(ctx, run)
	if err != nil {
		return event.Result{}, err
	}
	result := event.NewResult()
	if !o.Result.IsZero() {
		text, err := c.loadBlob(ctx, o.Result)
		if err == nil {
			err = json.Unmarshal(text, &result)
		}
		if err != nil {
			return result, fmt.Errorf("read the result of %s: %w", run, err)
		}
	}
	return o.complete(run, result), nil
}

// complete adds to the last try's result what the run as a whole knows.
func (o outcome) complete(run string, result event.Result) event.Result {
	result.Name, result.Job = o.Name, &run
	result.Branch, result.Commit = o.Branch, o.Commit
	result.Warnings = append(result.Warnings, o.Warnings...)
	result.DurationMS = new(o.Elapsed.Milliseconds())
	result.Spend, result.Attempts = event.Spend{Complete: true}, []event.Attempt{}
	for i, t := range o.Tries {
		for j, attempt := range t.Attempts {
			if before := len(result.Attempts) - 1; j == 0 && before >= 0 {
				attempt.Reason = reason(result.Attempts[before], attempt)
			}
			result.Spend = result.Spend.Add(attempt.Spend)
			result.Attempts = append(result.Attempts, attempt)
		}
		if t.Code == event.Lost && i < len(o.Tries)-1 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("try %d lost its worker, and the run started again from a clean checkout", i+1))
		}
	}
	if o.Cause != nil {
		result.Fail(o.Cause)
	}
	return result
}

// reason says why a try that followed another was made.
func reason(before, next event.Attempt) event.Reason {
	switch {
	case before.Cause == event.Lost:
		return event.ReasonRetry
	case before.Agent != next.Agent:
		return event.ReasonFallback
	case before.SessionID != "" && before.SessionID == next.SessionID:
		return event.ReasonResume
	}
	return event.ReasonRetry
}

// Patch returns what an ended run changed, for git apply on the commit base.
func (c *Client) Patch(ctx context.Context, run string) (text []byte, base string, err error) {
	status, err := c.Status(ctx, run)
	if err != nil {
		return nil, "", err
	}
	if !status.State.Ended() {
		return nil, "", event.Failf(event.Busy, "run %s is still %s", run, status.State).WithHint("wait for it with reins-fleet wait " + run)
	}
	o, err := c.outcome(ctx, run)
	tries := slices.DeleteFunc(o.Tries, func(t try) bool { return !t.worked() || t.Ignored })
	if err != nil || len(tries) == 0 {
		return nil, "", err
	}
	switch last := tries[len(tries)-1]; {
	case last.Code == event.Lost:
		return nil, "", event.Failf(event.Lost, "run %s has no patch, because its last try was lost", run).WithHint("submit it again")
	case o.Patch.Missing != nil:
		return nil, "", o.Patch.Missing
	case o.Patch.OnWorker:
		text, err = c.readPatch(ctx, run, last.Place)
		return text, last.Base, err
	case o.Patch.Text.IsZero():
		return nil, last.Base, nil
	default:
		text, err = c.loadBlob(ctx, o.Patch.Text)
		return text, last.Base, err
	}
}
