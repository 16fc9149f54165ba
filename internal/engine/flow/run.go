package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/job"
)

// atOnce is how many steps run side by side.
const atOnce = 8

// A Host does the work of a flow's steps. It is used by one goroutine.
type Host interface {
	// Do carries out one pass of a step that is not a group.
	Do(context.Context, Pass) Outcome
	// Variable returns the value of diff, changes or check.
	Variable(ctx context.Context, name string) string
	// Split returns n hosts that may be used at once. join is called when
	// all have finished, and returns the cause if together they have passed a cap of the job.
	Split(ctx context.Context, n int) (hosts []Host, join func() *event.Cause)
	// Step logs a line.
	Step(format string, args ...any)
}

// A Pass is one run of a step, with its expressions filled in.
type Pass struct {
	*Step
	// Key is this pass's alone, and is the same when the flow is continued.
	Key string
	// Round counts the rounds or the items of the nearest loop, from 1.
	Round                int
	Prompt, Instructions string
	// Env has KEY=VALUE pairs.
	Env []string
	// Continues is the pass whose session this one continues, if there is one.
	Continues *Outcome
}

// An Outcome is how a pass ended.
type Outcome struct {
	ID    string `json:"id"`
	Round int    `json:"round,omitempty"`
	// Result has the pass's own spend.
	Result  event.Result `json:"result"`
	Output  string       `json:"output,omitempty"`
	Changed []string     `json:"changed,omitempty"`
	// StderrSize is how much of the end of Output is a command's standard error.
	StderrSize int `json:"stderr_size,omitempty"`
	// Seat has what a resume of its session must repeat. Wrote says that its agent could write.
	Seat  job.Job `json:"seat,omitzero"`
	Wrote bool    `json:"wrote,omitempty"`
	// Pass has its step, instructions and variables, for more work in its session.
	Pass Pass `json:"-"`
	// EndsJob says that allow_failure does not cover its failure.
	EndsJob bool `json:"-"`
}

// A failure is why a list of steps stopped.
type failure struct {
	cause   *event.Cause
	endsJob bool
	// pass is the agent's pass that failed, if one did.
	pass *Outcome
}

func faulty(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{cause: event.Failf(event.Usage, "%v", err).WithHint("correct the flow, and start it again"), endsJob: true}
}

// A run is what all the branches of a running flow share.
type run struct {
	*Flow
	progress *Progress
	// passes counts the passes, and visits the steps that were come to.
	passes, visits atomic.Int64
}

// A branch takes steps one after another, and remembers their outcomes.
type branch struct {
	*run
	host Host
	// steps has what expressions see of each step.
	steps map[string]any
	// sessions has each step's latest pass that had a session.
	sessions map[string]*Outcome
	// agents has the passes of agents so far.
	agents []*Outcome
}

// A place says where a step stands within the loops around it.
type place struct {
	key   string
	round int
	item  any
	// count is the nearest loop's round, or the number of its item.
	count int
	// settled says that an earlier run went on from a failure here, so that a failed pass is not tried again.
	settled bool
}

func (at place) within(name any) place {
	at.key = fmt.Sprint(at.key, "/", name)
	return at
}

// Run takes the flow's steps, but for those that progress shows as finished. The
// outcome is that of the agent whose session a resume of the job should
// continue, with the flow's own cause and final message.
func (f *Flow) Run(ctx context.Context, host Host, progress *Progress) Outcome {
	b := &branch{run: &run{Flow: f, progress: progress}, host: host, steps: map[string]any{}, sessions: map[string]*Outcome{}}
	b.forget(f.Steps)
	failed := b.inOrder(ctx, f.Steps, place{})

	main := Outcome{Result: event.NewResult()}
	var answer *string
	for _, pass := range b.agents {
		answer = pass.Result.FinalMessage
		if pass.Wrote || !main.Wrote {
			main = *pass
		}
	}
	if failed == nil && f.answer != nil {
		text, err := f.answer.fill(b.variables(ctx, place{}))
		answer = &text
		failed = faulty(err)
	}
	if failed != nil {
		main = *cmp.Or(failed.pass, &main)
		main.Result.Fail(failed.cause)
		return main
	}
	main.Result.Cause = nil
	main.Result.Status = event.Succeeded
	main.Result.ExitCode = 0
	main.Result.FinalMessage = answer
	return main
}

func (b *branch) variables(ctx context.Context, at place) variables {
	return func(name string) (any, bool) {
		switch name {
		case "inputs":
			return b.Inputs, true
		case "steps":
			return b.steps, true
		case "round":
			return at.round, true
		case "item":
			return at.item, true
		case "diff", "changes", "check":
			return b.host.Variable(ctx, name), true
		}
		return nil, false
	}
}

// forget gives steps the values of a step that has not run, so that no expression takes an earlier round's for this one's.
func (b *branch) forget(steps []*Step) {
	for s := range All(steps) {
		b.steps[s.ID] = map[string]any{"ok": false, "changed_files": []string{}}
	}
}

func (b *branch) inOrder(ctx context.Context, steps []*Step, at place) *failure {
	for i, s := range steps {
		if failed := b.take(ctx, s, at.within(s.ID)); failed != nil {
			b.forget(steps[i+1:])
			return failed
		}
	}
	return nil
}

// decide returns what a condition came to at this place. A flow that is continued takes the same way again.
func (b *branch) decide(ctx context.Context, condition *expression, at place, what string) (bool, error) {
	return Once(b.progress, at.key+" "+what, func() (bool, error) { return condition.holds(b.variables(ctx, at)) })
}

// take runs one step, unless its condition skips it, and returns a failure that it does not allow.
func (b *branch) take(ctx context.Context, s *Step, at place) *failure {
	if ctx.Err() != nil {
		return &failure{cause: eventops.Interruption(ctx), endsJob: true}
	}
	if b.visits.Add(1) > maxPasses*maxSteps {
		return tooManyPasses()
	}
	if s.condition != nil {
		if wanted, err := b.decide(ctx, s.condition, at, "if"); !wanted {
			b.forget([]*Step{s})
			return faulty(err)
		}
	}
	allowed := b.progress.Get(at.key+" allowed", new(bool))
	at.settled = at.settled || allowed
	do := b.pass
	if s.Kind == Group {
		do = b.group
	}
	failed := do(ctx, s, at)
	if failed == nil || failed.endsJob || s.allowFailure == nil {
		return failed
	}
	if allowed {
		return nil
	}
	allowed, err := s.allowFailure.holds(b.variables(ctx, at))
	if !allowed {
		return cmp.Or(faulty(err), failed)
	}
	b.progress.Put(at.key+" allowed", true)
	b.host.Step("%s failed (%s), and the flow goes on", s.ID, failed.cause.Code)
	return nil
}

func tooManyPasses() *failure {
	return &failure{cause: event.Failf(event.Usage, "a flow may make at most %d passes", maxPasses).WithHint("use fewer rounds or items, or split the work into a batch"), endsJob: true}
}

// pass has the host do a step, unless an earlier run finished it.
func (b *branch) pass(ctx context.Context, s *Step, at place) *failure {
	if b.passes.Add(1) > maxPasses {
		return tooManyPasses()
	}
	p, err := b.fill(ctx, s, at)
	var o Outcome
	if ended := b.progress.Get(at.key+passSuffix, &o); !ended || o.Result.Cause != nil && !at.settled {
		if err != nil {
			return faulty(err)
		}
		b.progress.Put(at.key+beganSuffix, event.Step{ID: s.ID, Round: at.count})
		o = b.host.Do(ctx, p)
		o.ID = s.ID
		o.Round = at.count
		b.progress.Put(at.key+passSuffix, o)
	}
	o.Pass = Pass{Step: s, Instructions: p.Instructions, Env: p.Env}
	b.remember(s, &o)
	if o.Result.Cause == nil {
		return nil
	}
	failed := &failure{cause: o.Result.Cause, endsJob: o.EndsJob}
	if !b.BuiltIn {
		failed.cause = new(*failed.cause)
		failed.cause.Message = s.ID + ": " + failed.cause.Message
	}
	if o.Result.Agent != nil {
		failed.pass = &o
	}
	return failed
}

func (b *branch) fill(ctx context.Context, s *Step, at place) (Pass, error) {
	var failed error
	fill := func(t template) string {
		text, err := t.fill(b.variables(ctx, at))
		failed = cmp.Or(failed, err)
		return strings.ReplaceAll(text, "\x00", "") // No process could be given one.
	}
	p := Pass{Step: s, Key: at.key, Round: at.count, Prompt: fill(s.prompt), Instructions: fill(s.instructions)}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		p.Env = append(p.Env, name+"="+fill(s.env[name]))
	}
	if s.Session != nil {
		p.Continues = b.sessions[s.Session.ID]
	}
	return p, failed
}

func (b *branch) remember(s *Step, o *Outcome) {
	values := map[string]any{"ok": o.Result.Cause == nil, "output": o.Output, "changed_files": append([]string{}, o.Changed...)}
	if o.Result.Cause != nil {
		values["cause"] = string(o.Result.Cause.Code)
	}
	text := o.Output[:max(len(o.Output)-o.StderrSize, 0)]
	if o.Result.FinalMessage != nil {
		text = *o.Result.FinalMessage
		values["answer"] = text
	}
	values["json"] = fromJSON(text)
	b.steps[s.ID] = values
	if o.Result.Agent != nil {
		b.agents = append(b.agents, o)
	}
	if o.Result.SessionID != nil {
		b.sessions[s.ID] = o
		if s.Session != nil {
			b.sessions[s.Session.ID] = o
		}
	}
}

// group runs the steps within s. Its values gather those of its agents' passes, in a loop those of the last round.
func (b *branch) group(ctx context.Context, s *Step, at place) (failed *failure) {
	first := len(b.agents)
	switch {
	case s.forEach != nil:
		failed = b.forEach(ctx, s, at)
	case s.until == nil:
		failed = b.body(ctx, s, at)
	default:
		for round, done := 1, false; failed == nil && !done; round++ {
			first = len(b.agents)
			done, failed = b.round(ctx, s, at, round)
		}
	}
	var answers []string
	documents, changed := []any{}, []string{}
	for _, pass := range b.agents[first:] {
		changed = append(changed, pass.Changed...)
		if answer := pass.Result.FinalMessage; answer != nil {
			answers = append(answers, *answer)
			documents = append(documents, fromJSON(*answer))
		}
	}
	values := map[string]any{"ok": failed == nil, "answer": strings.Join(answers, "\n\n"), "json": documents, "changed_files": changed}
	if failed != nil {
		values["cause"] = string(failed.cause.Code)
	}
	b.steps[s.ID] = values
	return failed
}

// round runs one round of a loop, and reports whether it was the last that is needed.
func (b *branch) round(ctx context.Context, s *Step, at place, round int) (done bool, failed *failure) {
	at = at.within(round)
	at.round = round
	at.count = round
	if failed := b.body(ctx, s, at); failed != nil {
		return false, failed
	}
	done, err := b.decide(ctx, s.until, at, "until")
	if err == nil && !done && round == s.repeat {
		cause := event.Failf(event.Rejected, "%s: after %s, `%s` is still false", s.ID, term.Plural(round, "round"), s.until.text)
		return false, &failure{cause: cause.WithHint("read what the steps said with reins jobs logs, or allow more rounds")}
	}
	return done, faulty(err)
}

func (b *branch) body(ctx context.Context, s *Step, at place) *failure {
	if !s.parallel {
		return b.inOrder(ctx, s.Steps, at)
	}
	b.forget(s.Steps)
	return b.sideBySide(ctx, len(s.Steps), func(own *branch, i int) ([]*Step, *failure) {
		return s.Steps[i : i+1], own.inOrder(ctx, s.Steps[i:i+1], at)
	})
}

func (b *branch) forEach(ctx context.Context, s *Step, at place) *failure {
	find := func() (json.RawMessage, error) { return s.forEach.list(b.variables(ctx, at)) }
	var list json.RawMessage
	var err error
	if s.forEach.uses["diff"] { // Any other list comes out the same again, and may hold an input that is secret.
		list, err = Once(b.progress, at.key+" items", find)
	} else {
		list, err = find()
	}
	if err != nil {
		return faulty(err)
	}
	items, _ := fromJSON(string(list)).([]any)
	if len(items) > maxPasses {
		return tooManyPasses()
	}
	b.forget(s.Steps)
	each := func(own *branch, i int) ([]*Step, *failure) {
		inner := at.within(i + 1)
		inner.item = items[i]
		inner.count = i + 1
		return s.Steps, own.inOrder(ctx, s.Steps, inner)
	}
	if s.parallel {
		return b.sideBySide(ctx, len(items), each)
	}
	for i := range items {
		if _, failed := each(b, i); failed != nil {
			return failed
		}
	}
	return nil
}

// sideBySide calls do n times, a few at once, each on a branch of its own. do
// returns the steps that it took. Those that have started all finish, and the first failure in order counts.
func (b *branch) sideBySide(ctx context.Context, n int, do func(own *branch, i int) ([]*Step, *failure)) *failure {
	for start := 0; start < n; start += atOnce {
		hosts, join := b.host.Split(ctx, min(atOnce, n-start))
		branches := make([]*branch, len(hosts))
		taken := make([][]*Step, len(hosts))
		failures := make([]*failure, len(hosts))
		var running sync.WaitGroup
		for i, host := range hosts {
			branches[i] = &branch{run: b.run, host: host, steps: maps.Clone(b.steps), sessions: map[string]*Outcome{}}
			running.Go(func() { taken[i], failures[i] = do(branches[i], start+i) })
		}
		running.Wait()
		overCap := join()
		for i, own := range branches {
			for s := range All(taken[i]) {
				b.steps[s.ID] = own.steps[s.ID]
			}
			maps.Copy(b.sessions, own.sessions)
			b.agents = append(b.agents, own.agents...)
		}
		if i := slices.IndexFunc(failures, func(f *failure) bool { return f != nil && f.endsJob }); i >= 0 {
			return failures[i]
		}
		if overCap != nil {
			return &failure{cause: overCap, endsJob: true}
		}
		if failed := cmp.Or(failures...); failed != nil {
			return failed
		}
	}
	return nil
}
