package reins

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/parse/mcpfile"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/answer"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/prompts"
	"github.com/reins/reins/internal/run/relay"
	"github.com/reins/reins/internal/run/supervise"
)

// Run has the agent of h carry out spec, and returns when its whole process
// tree is gone. Cancelling ctx stops that tree; if the context's cause is a
// [*Cause], the run ends with it.
//
// Run always returns the result. The error is nil exactly when the run
// succeeded, and is otherwise the result's [*Cause]. Run may be called from
// many goroutines.
func Run(ctx context.Context, h Harness, spec Spec) (Result, error) {
	return Start(ctx, h, spec).Wait()
}

// Start begins what [Run] does, and returns at once. Until the run ends, the
// caller must not change the slices of spec.
func Start(ctx context.Context, h Harness, spec Spec) Handle {
	r := &run{harness: h, agent: h.Describe(), spec: spec, job: live.JobOf(ctx), sandboxes: sandbox.JobOf(ctx), result: event.NewResult()}
	r.inbox = cmp.Or(r.job.Inbox, live.NewInbox())
	return live.Go(ctx, r.inbox.Send, r.execute)
}

// A Handle controls a run that has been started. Any goroutine may use it, at any time.
type Handle interface {
	// Wait returns what [Run] would, once the run has ended.
	Wait() (Result, error)
	// Cancel stops the run as the end of its context would, and does not wait.
	Cancel()
	// Send gives the agent a message, and says how it is delivered. With now, the
	// agent's turn is stopped for it. After an error, such as for a run that has
	// ended, it was not accepted. Otherwise it is delivered once, or named in the
	// result's warnings. docs/control.md has the rules.
	Send(ctx context.Context, text string, now bool) (event.Delivery, error)
}

// execute is the whole run, from its checks to its last event.
func (r *run) execute(ctx context.Context) Result {
	began, spec := time.Now(), r.spec
	r.result.Agent = &r.agent.Name
	var record, deliver func([]Event)
	if spec.Recorder != nil {
		record = spec.Recorder.Record
	}
	if spec.OnEvent != nil {
		deliver = func(events []Event) {
			for _, e := range events {
				spec.OnEvent(e)
			}
		}
	}
	r.events = relay.NewEvents(record, deliver, relay.Wanted{})
	defer r.events.Close()

	if err := r.prepare(ctx); err != nil {
		r.result.Fail(event.CauseOf(err, event.Usage))
	} else {
		r.deadline = began.Add(r.spec.Timeout)
		r.secrets = slices.Concat(r.servers.Secrets(), r.job.Secrets)
		r.attempts = slices.Clone(r.job.Earlier)
		if r.job.Inbox == nil { // There is no job to do these.
			r.secrets = append(r.secrets, mask.ForRun(r.spec.Env, r.spec.Dir)...)
			r.inbox.Open(func(text string) { r.step(r.mask(text)) })
		}
		if r.sandboxes == nil {
			r.sandboxes = new(sandbox.Job)
			defer r.sandboxes.Close()
		}
		r.work(ctx)
	}
	if r.job.Inbox == nil {
		for _, warning := range r.inbox.Close() {
			r.warn(r.mask(warning))
		}
	}
	r.result.DurationMS = new(time.Since(began).Milliseconds())
	if eventops.CheckDialect(r.agent.Dialect) != nil {
		r.agent.Dialect = event.Plain
	}
	r.events.Send(eventops.Closing(r.result, r.agent.Dialect))
	return r.result
}

// A run is one call of Start.
type run struct {
	harness  Harness
	agent    Agent
	spec     Spec
	schema   *answer.Schema
	servers  mcpfile.Servers
	given    []string
	secrets  []string
	sandbox  event.Sandbox
	deadline time.Time
	events   *relay.Events
	inbox    *live.Inbox
	// job is zero for a run that is part of none.
	job       live.Job
	sandboxes *sandbox.Job

	// result covers the attempts that have ended.
	result Result
	// attempts has those too, after the earlier ones of the run's job. They all count against the caps.
	attempts []event.Attempt
	// resumed is set once the single resume has been used.
	resumed bool
	// unanswered is set if the last attempt failed only for want of an answer.
	unanswered bool
	// restart is the last attempt's prompt, if that was interrupted before it had a session to resume.
	restart string
}

// work makes the first attempt, and those that its outcome calls for.
func (r *run) work(ctx context.Context) {
	r.attempt(ctx, event.ReasonStart, r.spec.Prompt)
	retried := false
	for {
		switch {
		case r.restart != "":
			r.step("starting the turn again with the message")
			r.attempt(ctx, event.ReasonRetry, r.restart)
		case r.wantsResume(&r.result):
			r.resumed = true
			r.step("resuming the session: background work was killed: " + strings.Join(r.result.KilledWork, "; "))
			r.attempt(ctx, event.ReasonResume, prompts.KilledWork(r.result.KilledWork))
		case r.canResume(&r.result) && (supervise.WasInterrupted(r.result.Cause) || r.inbox.ClaimResume(r.result.Cause)):
			r.step("resuming the session with the message")
			r.attempt(ctx, event.ReasonResume, "")
		case r.unanswered && !r.resumed && r.canResume(&r.result):
			r.resumed = true
			r.step("resuming the session: its turn ended without an answer")
			r.attempt(ctx, event.ReasonResume, prompts.Unanswered)
		case r.schema != nil && !retried && r.result.Cause != nil && r.result.Cause.Code == event.BadOutput:
			retried = true
			r.step("asking once more: " + r.result.Cause.Message)
			r.attempt(ctx, event.ReasonRetry, r.schema.AskAgain(r.result.Cause, r.spec.Prompt, r.canResume(&r.result)))
		default:
			if work := r.result.KilledWork; len(work) > 0 {
				r.warn("background work was killed before it finished: " + strings.Join(work, "; "))
			}
			return
		}
	}
}

func (r *run) canResume(last *Result) bool {
	return r.agent.Resume && last.SessionID != nil && *last.SessionID != ""
}

func (r *run) wantsResume(last *Result) bool {
	return last.Cause == nil && len(last.KilledWork) > 0 && !r.resumed && r.canResume(last)
}

func (r *run) mask(text string) string { return mask.New(r.secrets).String(text) }

func (r *run) step(text string) {
	r.events.Send(eventops.Note(r.agent.Dialect, event.KindStatus, text))
}

func (r *run) warn(text string) {
	r.result.Warnings = append(r.result.Warnings, text)
	r.events.Send(eventops.Note(r.agent.Dialect, event.KindWarning, text))
}
