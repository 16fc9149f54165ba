package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/job"
)

// textKept is how much of a diff, or of a command's output, an expression sees.
const textKept = 200 << 10

// runFlow takes the steps of the job's flow, and then holds the whole to the job's guards.
func (w *Work) runFlow(ctx context.Context) event.Result {
	err := w.storeFlow()
	if err == nil {
		w.flow.progress, err = flow.OpenProgress(filepath.Join(w.run.Dir(), progressFile))
	}
	if err != nil {
		return failed(event.Failf(event.StartFailed, "the flow cannot be stored: %v", err))
	}
	w.discardEarlierCandidates(ctx)
	w.confined = cmp.Or(w.confined, w.runner.storedText(w.run.ID(), confinedFile)) // The step that set it may have finished.
	main := w.flow.Run(ctx, w, w.flow.progress)
	w.stepID = ""
	w.round = 0
	result := main.Result
	if result.Cause == nil {
		w.checkFlow(ctx, main, &result)
	}
	if result.FinalMessage != nil { // The flow's answer may quote an input.
		result.FinalMessage = new(w.mask(*result.FinalMessage))
	}
	if result.SessionID != nil && main.Seat.Spec != nil {
		w.sessions[*result.SessionID] = main.Seat
	}
	w.total.Candidates = w.flow.progress.Candidates()
	w.steps, err = w.flow.progress.Close()
	w.warnIf(err, "the flow's progress is not all stored, so --continue would repeat steps")
	if result.Cause != nil && w.spec.kind() == "flow" && result.Cause.Code != event.Usage && result.Cause.Code != event.Rejected {
		result.Cause = withHintToContinue(result.Cause, w.run.ID())
	}
	return result
}

// beforeContinuing has what a flow's user must do first, for each code whose usual remedy is --resume.
var beforeContinuing = map[event.Code]string{
	event.Incomplete:   "the agent stopped before it finished; ",
	event.Blocked:      "give the agent what it lacks, and ",
	event.Budget:       "raise --budget or --max-tokens and ",
	event.MaxTurns:     "raise --max-turns and ",
	event.Timeout:      "raise --timeout, or ",
	event.Stall:        "raise --idle-timeout if long silences are normal here, and ",
	event.Looping:      "raise --max-repeats if the repeats are meant, and ",
	event.CancelledRun: "if the work is still wanted, ",
}

// withHintToContinue sends the user to --continue, since --resume would leave out the steps that remain.
func withHintToContinue(cause *event.Cause, id string) *event.Cause {
	return cause.WithHint(cmp.Or(beforeContinuing[cause.Code], cause.Hint+"; ") + "continue with reins flow --continue " + id)
}

// checkFlow fails result unless the flow's work passes the job's guards. With
// --fix, the session of main, the last agent that wrote, gets the failed check.
func (w *Work) checkFlow(ctx context.Context, main flow.Outcome, result *event.Result) {
	cause := w.checkScope()
	if cause == nil && !w.checkPassed {
		cause = w.check(ctx, w.spec, w.changes)
	}
	if cause == nil {
		return
	}
	answer := result.FinalMessage
	result.Fail(cause)
	if w.spec.Fix == 0 || cause.Code != event.CheckFailed {
		return
	} else if !main.Wrote {
		w.warn("nothing was fixed: no agent of the flow could write")
		return
	}
	*result = w.fixFlow(ctx, main, *result)
	if result.Cause == nil {
		result.FinalMessage = answer
	}
}

// fixFlow gives the failure of the job's check to the session of main.
// The tries keep to its step's scope, and have the job's caps and deadline.
func (w *Work) fixFlow(ctx context.Context, main flow.Outcome, result event.Result) event.Result {
	spec := w.specOf(main.Pass)
	spec.take(w.spec, "check", "fix", "check_access", "timeout", "max_turns", "max_tokens", "budget")
	option.Of(&spec).Clear("schema", "expect_changes")
	spec.Prompt = w.plan.prompt
	_ = w.limitStep(&spec) // It has no caps of its own that could be used up.
	defer w.leaveStep()
	p, err := w.planInSession(spec, main)
	if err != nil {
		w.warnIf(err, "nothing was fixed")
		return result
	}
	result = w.fix(ctx, &step{plan: *p, lastSeat: p.seats[0], before: w.versionsAfterCheck(ctx)}, result)
	if cause := w.check(ctx, Spec{ExpectChanges: w.spec.ExpectChanges}, w.changes); cause != nil && result.Cause == nil {
		result.Fail(cause)
	}
	return result
}

// Do implements [flow.Host].
func (w *Work) Do(ctx context.Context, pass flow.Pass) flow.Outcome {
	w.stepID = pass.ID
	w.round = pass.Round
	if pass.Round > 0 {
		w.Step("step %s, round %d", pass.ID, pass.Round)
	} else if len(w.flow.plans) > 1 {
		w.Step("step %s", pass.ID)
	}
	first := len(w.total.Attempts)
	firstCandidate := len(w.total.Candidates)
	o := w.doPass(ctx, pass)
	o.Result.Spend = event.Spend{Complete: true}
	for _, attempt := range w.total.Attempts[first:] {
		o.Result.Spend = o.Result.Spend.Add(attempt.Spend)
	}
	o.Result.Candidates = w.total.Candidates[firstCandidate:]
	o.Result.Attempts = nil // The job has these.
	o.Result.Warnings = nil
	if cause := o.Result.Cause; cause != nil {
		o.Result.Cause = w.masked(cause)
		o.Output = cmp.Or(o.Output, o.Result.Cause.Message)
		o.EndsJob = w.endsJob(ctx, cause)
	} else if len(o.Changed) > 0 {
		w.flow.progress.Put(workKey, w.pathsOf(w.changes))
	}
	return o
}

// doPass has a case for each kind of step, and for the work of each built-in step.
func (w *Work) doPass(ctx context.Context, pass flow.Pass) flow.Outcome {
	switch {
	case pass.Kind == flow.Command:
		return w.commandPass(ctx, pass)
	case pass.Builtin == "wiki":
		return w.wikiPass(ctx, pass)
	case pass.Builtin == "verdict":
		return flow.Outcome{Result: resultOf(w.verdict(pass.Prompt))}
	case pass.Builtin == "check": // It is the job's own.
		cause := w.check(ctx, w.spec, w.changes)
		w.checkPassed = cause == nil
		return flow.Outcome{Result: resultOf(cause)}
	}
	return w.runPass(ctx, pass, w.specOf(pass))
}

// specOf returns the spec of a pass's step, with what its expressions came to.
func (w *Work) specOf(pass flow.Pass) Spec {
	spec := w.flow.plans[pass.Step].spec.clone()
	spec.Prompt = pass.Prompt
	spec.Instructions = strings.Trim(spec.Instructions+"\n\n"+pass.Instructions, "\n")
	spec.Env = append(spec.Env, pass.Env...)
	return spec
}

// endsJob reports whether a step's failure is that of the whole job, which no step may allow.
func (w *Work) endsJob(ctx context.Context, cause *event.Cause) bool {
	if ctx.Err() != nil {
		return true
	}
	switch cause.Code {
	case event.OutOfScope, event.Usage:
		return true
	case event.Budget, event.MaxTurns:
		_, usedUp := w.spec.caps().Left(w.earlier())
		return usedUp != nil
	case event.Timeout:
		return w.spec.Timeout > 0 && w.worked >= time.Duration(w.spec.Timeout)
	}
	return false
}

// beginPass returns how the job's changes stood when a pass first began, which may have been in an earlier run.
func (w *Work) beginPass(ctx context.Context, pass flow.Pass) workspace.Versions {
	now := w.versionsAfterCheck(ctx)
	w.checkPassed = w.checkPassed && !w.flow.plans[pass.Step].writes()
	if !w.flow.needsGit || w.tracker == nil {
		return now
	}
	before, _ := flow.Once(w.flow.progress, pass.Key+" before", func() (workspace.Versions, error) { return now, nil })
	return before
}

// runPass has an agent carry out spec. A pass that an earlier run began resumes its session.
func (w *Work) runPass(ctx context.Context, pass flow.Pass, spec Spec) flow.Outcome {
	before := w.beginPass(ctx, pass)
	defer w.leaveStep()
	if cause := w.limitStep(&spec); cause != nil {
		return flow.Outcome{Result: failed(cause)}
	}
	p, err := w.planInSession(spec, *cmp.Or(pass.Continues, &flow.Outcome{}))
	if err != nil {
		return flow.Outcome{Result: failed(err)}
	}
	st := &step{plan: *p, pass: pass.Key, before: before}
	if cut := (job.Job{}); w.recall(st, "session", &cut) {
		st.continueSession(cut.Agent, cut.Model, cut.SessionID)
	}

	o := flow.Outcome{Result: w.runAgent(ctx, st), Wrote: st.writes()}
	o.Changed = w.pathsOf(w.changedSince(before))
	if o.Result.SessionID != nil {
		o.Seat = w.sessions[*o.Result.SessionID]
	}
	return o
}

// planInSession returns the plan for spec, in the session of an earlier pass if that had one.
func (w *Work) planInSession(spec Spec, earlier flow.Outcome) (*plan, error) {
	if earlier.Result.SessionID == nil {
		return w.newPlan(spec)
	}
	option.Of(&spec).Clear("best_of", "resume")
	agent, model := earlier.Seat.Agent, earlier.Seat.Model
	p, err := w.newPlan(spec)
	if err != nil || !slices.ContainsFunc(p.seats, func(s *seat) bool { return s.agent.Name == agent && s.Model == cmp.Or(spec.Model, model) }) {
		if spec.Agent != agent {
			option.Of(&spec).Clear("dialect", "args", "model")
		}
		spec.Agent = agent
		spec.Model = cmp.Or(spec.Model, model)
		p, err = w.newPlan(spec)
	}
	if err != nil {
		return nil, err
	}
	p.continueSession(agent, model, *earlier.Result.SessionID)
	p.seats[0].cutOff = false
	p.spec.Resume = p.seats[0].session
	return p, nil
}

// pathsOf returns the paths of changes, with their secrets masked.
func (w *Work) pathsOf(changes []event.Change) (names []string) {
	for _, change := range changes {
		names = append(names, w.mask(change.Path))
	}
	return names
}

// limitStep makes a step's own deadline and caps count from now, within what is left of the job's.
// The caller must call [Work.leaveStep] when the step has ended.
func (w *Work) limitStep(spec *Spec) *event.Cause {
	// Without --timeout, each step of a user's flow has the default deadline to itself.
	if spec.Timeout != w.spec.Timeout || spec.Timeout == 0 && !w.flow.BuiltIn {
		spec.Timeout = atMost(spec.Timeout, w.timeLeft())
		w.workedBefore = w.worked
		w.worked = 0
	}
	if spec.caps() == w.spec.caps() && w.share == nil {
		return nil
	}
	left, cause := w.capsLeft()
	spec.MaxTurns = atMost(spec.MaxTurns, left.Turns)
	spec.MaxTokens = atMost(spec.MaxTokens, left.Tokens)
	spec.Budget = atMost(spec.Budget, left.Budget)
	w.capsFrom = len(w.cutOff) + len(w.total.Attempts)
	return cause
}

// leaveStep has time and spend count from the start of the job again.
func (w *Work) leaveStep() {
	w.worked += w.workedBefore
	w.workedBefore = 0
	w.capsFrom = 0
}

// timeLeft returns what the steps so far have left of the job's --timeout, or 0 if it has none.
func (w *Work) timeLeft() Duration {
	if w.spec.Timeout == 0 {
		return 0
	}
	return Duration(max(time.Duration(w.spec.Timeout)-w.worked.Truncate(time.Millisecond), time.Millisecond))
}

// atMost returns value, or limit if that is set and lower.
func atMost[T cmp.Ordered](value, limit T) T { return min(value, cmp.Or(limit, value)) }

func (w *Work) commandPass(ctx context.Context, pass flow.Pass) flow.Outcome {
	st := &step{plan: *w.flow.plans[pass.Step], before: w.beginPass(ctx, pass)}
	timeout := atMost(st.spec.Timeout, w.timeLeft())
	began := time.Now()
	output, failure := w.runShell(ctx, shellCommand{what: "command", text: pass.Run, spec: st.spec, access: st.seats[0].Access, env: pass.Env, timeout: timeout, apart: true})
	w.worked += time.Since(began)
	w.observe(ctx)
	changes := w.changedSince(st.before)
	cause := cmp.Or(w.checkStepScope(st, changes), failure)
	if cause == nil && st.spec.ExpectChanges && len(changes) == 0 {
		cause = event.Failf(event.NoChanges, "the command finished without changing any file")
	}
	return flow.Outcome{Result: resultOf(cause), Output: output.Stdout + output.Stderr, StderrSize: len(output.Stderr), Changed: w.pathsOf(changes)}
}

// verdict returns the cause unless a reviewer's answer approves, with no findings.
func (w *Work) verdict(answer string) *event.Cause {
	var review struct {
		Approved bool
		Findings []struct{ File, Problem string }
	}
	if err := json.Unmarshal([]byte(answer), &review); err != nil {
		return event.Failf(event.BadOutput, "the review cannot be read: %v", err)
	}
	if review.Approved && len(review.Findings) == 0 {
		w.Step("reviewer: approved")
		return nil
	}
	lines := []string{"the reviewer rejected the change, with " + term.Plural(len(review.Findings), "finding")}
	for _, finding := range review.Findings {
		lines = append(lines, strings.TrimPrefix(finding.File+": "+finding.Problem, ": "))
	}
	w.Step("%s", strings.Join(lines, "\n- "))
	return event.Failf(event.Rejected, "%s", strings.Join(lines, "\n- "))
}

// Variable implements [flow.Host].
func (w *Work) Variable(ctx context.Context, name string) string {
	const named = 500
	switch {
	case name == "check":
		return w.mask(w.spec.Check)
	case name == "changes":
		return "It changed " + term.Plural(len(w.changes), "file") + ":\n" + listChanges(w.changes, named)
	case len(w.changes) == 0:
		return ""
	}
	diff, _ := w.diffForPrompt(ctx, w.run.ID(), textKept)
	return diff
}

// diffForPrompt returns up to limit bytes of a job's changes with the secrets masked, and the size of the whole.
func (w *Work) diffForPrompt(ctx context.Context, id string, limit int) (text string, size int) {
	diff := &head{limit: limit}
	err := workspace.DiffWith(ctx, w.runner.snapshots(id), diff, workspace.DiffOptions{Masked: true, Secrets: w.secrets()})
	if err != nil || diff.size > limit {
		diff.kept.WriteString("\n[The diff is not complete.]")
	}
	return diff.kept.String(), diff.size
}

// A head is a writer that keeps the first bytes written to it, and counts them all.
type head struct {
	limit, size int
	kept        strings.Builder
}

func (h *head) Write(p []byte) (int, error) {
	h.size += len(p)
	h.kept.Write(p[:min(len(p), h.limit-h.kept.Len())])
	return len(p), nil
}

// capsLeft returns what is left of the job's caps, or beside other steps of its share of them.
func (w *Work) capsLeft() (policy.Caps, *event.Cause) {
	left, cause := w.spec.caps().Left(w.earlier())
	if cause := cmp.Or(cause, w.noShare); cause != nil || w.share == nil {
		return left, cause
	}
	return w.share.Left(w.total.Attempts)
}

// Split implements [flow.Host]. Each host is a copy of the job that shares its log and its
// store, cannot write, and gets no messages. It gets an equal share of what is left
// of the caps, since some agents report a cost only when they end.
func (w *Work) Split(ctx context.Context, n int) (hosts []flow.Host, join func() *event.Cause) {
	w.overlookCheck(ctx)
	left, usedUp := w.capsLeft()
	copies := make([]Work, n)
	for i := range copies {
		own := &copies[i]
		*own = *w
		own.tracker = nil
		own.opts.Transcript = nil // One writer cannot take several streams at once.
		own.inbox = live.NewInbox()
		own.sessions = map[string]job.Job{}
		own.cutOff = w.earlier()
		own.total = event.NewResult()
		own.total.Warnings = slices.Clone(w.total.Warnings)
		own.share = &policy.Caps{Turns: (left.Turns + n - 1) / n, Tokens: (left.Tokens + int64(n) - 1) / int64(n), Budget: left.Budget / float64(n)}
		own.noShare = usedUp
		own.openSandboxes()
		hosts = append(hosts, own)
	}
	return hosts, func() *event.Cause {
		for _, own := range copies {
			own.sandboxes.Close()
			maps.Copy(w.sessions, own.sessions)
			w.total = eventops.Then(w.total, own.total)
			w.worked = max(w.worked, own.worked)
			w.waited = max(w.waited, own.waited)
		}
		w.observe(ctx)
		return w.spec.caps().Passed(w.earlier(), event.Attempt{})
	}
}
