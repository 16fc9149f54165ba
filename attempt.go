package reins

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/wire"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/internal/run/prompts"
	"github.com/reins/reins/internal/run/supervise"
)

// lockedOut is what an agent says when a parallel start holds its own state's lock.
const lockedOut = "database is locked"

// attempt has the agent work on prompt, and starts it again a few times if it was locked out.
func (r *run) attempt(ctx context.Context, reason event.Reason, prompt string) {
	for pause := 100 * time.Millisecond; r.start(ctx, reason, prompt) && pause < time.Second; pause *= 3 {
		r.step("starting the agent again: its " + lockedOut)
		// The next start notices a context that has ended.
		_ = eventops.Sleep(ctx, pause+rand.N(pause)) //nolint:gosec // It only keeps parallel runs apart.
		reason = event.ReasonRetry
	}
}

// start runs one agent process and adds its outcome to the run's result. It
// reports whether the agent was locked out before it did anything.
func (r *run) start(ctx context.Context, reason event.Reason, prompt string) (locked bool) {
	r.unanswered = false
	r.restart = ""
	spec, cause := r.remaining()
	if ctx.Err() != nil {
		cause = eventops.Interruption(ctx)
	}
	if cause != nil {
		r.result.Fail(cause)
		return false
	}
	if reason != event.ReasonStart && r.canResume(&r.result) {
		spec.Resume = *r.result.SessionID
		spec.Images = nil // The session has them.
		spec.Baseline = r.attempts[len(r.attempts)-1].SessionTotal
	}
	messages := r.inbox.Pending()
	r.setPrompt(&spec, prompts.Join(prompt, prompts.Messages(messages...)))

	started := time.Now().UTC()
	result, worked, locked := r.runProcess(ctx, spec, messages)
	if supervise.WasInterrupted(result.Cause) && (!worked || !r.canResume(&result)) {
		r.restart = prompt
		result.SessionID = nil // A new session may not have been saved yet.
	} else if worked || result.Cause == nil {
		r.inbox.MarkDelivered(messages...)
	}
	result.Attempts[0].Started = started
	result.Attempts[0].Finished = time.Now().UTC()
	result.Attempts[0].Reason = reason
	r.attempts = append(r.attempts, result.Attempts...)
	r.result = eventops.Then(r.result, result)
	return locked
}

// setPrompt gives an attempt its prompt, and the briefing if its agent takes instructions.
func (r *run) setPrompt(spec *Spec, prompt string) {
	spec.Prompt = prompt
	if r.schema != nil {
		spec.Prompt = r.schema.Ask(prompt)
	}
	if !r.agent.Instructions {
		return
	}
	briefing := prompts.Briefing(r.policy(), r.confined())
	if spec.Resume == "" {
		spec.Instructions = strings.TrimLeft(spec.Instructions+"\n\n"+briefing, "\n")
	} else { // New instructions would displace those that the session began with.
		spec.Prompt = briefing + "\n\n" + spec.Prompt
	}
}

// runProcess has the harness make a command of spec, and sees its process to the
// end. Messages are those in its prompt. Worked says that the model said or did something.
func (r *run) runProcess(ctx context.Context, spec Spec, messages []*live.Message) (result Result, worked, locked bool) {
	var process *proc.Process
	var box *sandbox.Box
	var scratch paths.Temporary
	defer func() {
		if box != nil {
			box.Close()
		}
		scratch.Remove()
		if process != nil {
			process.Wait()
		}
	}()
	command, err := r.harness.Command(ctx, Request{Spec: spec, Given: r.given, Confined: r.confined(), Scratch: sync.OnceValues(func() (dir string, err error) {
		scratch, err = paths.NewTemporary("")
		return scratch.Path, err
	})})
	if command.Env == nil {
		command.Env = spec.Env
	}
	launch := proc.Spec{
		Path: command.Path, Args: command.Args, Env: command.Env, Dir: spec.Dir, Hold: r.job.Hold, Grace: spec.Grace, Scratch: scratch.Path,
		Stdin: command.Input != "" || eventops.TwoWay(r.agent.Dialect),
	}
	if err == nil {
		box, err = r.enclose(ctx, &launch, command.Needs)
	}
	if err == nil {
		process, err = proc.Start(launch)
	}
	attempt := r.newAttempt(spec, command)
	if err != nil {
		result = supervise.NotStarted(attempt.Stream, r.events, err)
		r.account(&result, nil, nil)
		return result, false, false
	}

	attempt.Process = process
	attempt.Box = box
	attempt.InPrompt = messages
	if spec.Recorder != nil {
		if transcript := spec.Recorder.Attempt(r.agent.Name, r.agent.Dialect); transcript != nil {
			defer transcript.Close()
			attempt.Stream.Transcript = transcript
		}
	}
	attempt.Judge = func(result *Result, state wire.State) {
		worked = state.Worked
		locked = r.agent.Dialect != event.Plain && state.Advances == 0 && isLockedOut(result.Cause)
		if locked {
			result.Spend = event.Spend{Complete: true}
			result.Fail(event.Failf(event.Busy, "%s", result.Cause.Message).WithHint("start fewer runs of this agent at once"))
		}
		result.Spend = policy.Prices(spec.Prices).Estimate(result.Spend, *cmp.Or(result.Model, &spec.Model), spec.Model)
		r.account(result, box, command.LastFailure)
		r.judge(result, state)
	}
	result = supervise.Run(ctx, attempt)
	return result, worked, locked
}

func isLockedOut(cause *Cause) bool {
	return cause != nil && (cause.Code == event.StartFailed || cause.Code == event.Busy) && strings.Contains(cause.Message, lockedOut)
}

// newAttempt tells the supervisor what spec and command ask for.
func (r *run) newAttempt(spec Spec, command Command) supervise.Attempt {
	attempt := supervise.Attempt{
		Path: command.Path, Events: r.events, Inbox: r.inbox,
		OnPermission: spec.OnPermission, Watch: command.Watch, Retrying: command.Retrying, Amend: command.Amend,
		Limits: supervise.Limits{Deadline: r.deadline, TimedOut: r.timedOut, IdleTimeout: spec.IdleTimeout, Grace: spec.Grace, OverCap: r.overCap},
		Stream: wire.Config{
			Dialect: r.agent.Dialect, Agent: r.agent.Name, Access: spec.Access, Dir: spec.Dir, Model: spec.Model,
			SessionID: cmp.Or(spec.Resume, command.SessionID), Resumed: spec.Resume != "",
			Secrets: r.secrets, Wrapper: command.Wrapper, IgnoreBlocked: !r.agent.Instructions, MaxRepeats: spec.MaxRepeats,
		},
		Turn: wire.Turn{
			Prompt: command.Input, Instructions: spec.Instructions, Model: spec.Model, Effort: spec.Effort,
			Confinement: option.Of(&spec).Confinement(), Confined: r.confined(), Images: spec.Images, Servers: r.servers,
		},
	}
	if spec.Resume != "" {
		attempt.Stream.Baseline = spec.Baseline
	}
	if !r.agent.Resume {
		attempt.NoMessages = event.Failf(event.Unsupported, "%s has no sessions, so it cannot be given a message", r.agent.Name).
			WithHint("cancel the run, and start it again with a fuller prompt")
	}
	if spec.MaxTokens > 0 || spec.Budget > 0 {
		attempt.Used = command.Used
	}
	if command.Turn != nil {
		command.Turn(&attempt.Turn)
	}
	return attempt
}

// judge fails an attempt that succeeded by its stream but not by the spec.
func (r *run) judge(result *Result, state wire.State) {
	if result.Cause != nil {
		return
	}
	if cause := r.overCap(result.Spend, state.Turns, state.Model); cause != nil {
		result.Fail(cause)
		return
	}
	if r.spec.Budget > 0 && !policy.Priced(result.Spend) {
		result.Fail(event.Failf(event.Budget, "the agent reported no cost, so the budget of $%g could not be held", r.spec.Budget).
			WithHint("cap the run with --max-tokens or --max-turns instead"))
		return
	}
	if r.spec.MaxTokens > 0 && result.Spend.Tokens() == 0 && !result.Spend.Complete {
		result.Fail(event.Failf(event.Budget, "the agent reported no tokens, so the cap of %d could not be held", r.spec.MaxTokens).
			WithHint("cap the run with --max-turns or --timeout instead"))
		return
	}
	if state.Unanswered && r.agent.Instructions { // An agent that is given its prompt alone is taken at its word.
		r.unanswered = true
		result.Fail(event.Failf(event.Incomplete, "the turn ended without an answer from the model, so the task may be unfinished"))
		return
	}
	if r.schema != nil && !r.wantsResume(result) {
		r.schema.Judge(result)
	}
}
