package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// A candidate is one of the child jobs of a race.
type candidate struct {
	event.Candidate
	// ended is its job, once that has a result.
	ended job.Job
}

func (c *candidate) changed() bool { return len(c.ended.Result.ChangedFiles) > 0 }

func (c *candidate) String() string { return fmt.Sprintf("candidate %d (%s)", c.Number, c.Agent) }

// raceForWorktree runs such a race. The job then takes over the winner's
// worktree, snapshot and commit, on a branch of its own.
func (w *Work) raceForWorktree(ctx context.Context) event.Result {
	w.discardEarlierCandidates(ctx)
	base, err := w.baseOfWorktree(ctx)
	if err != nil {
		return failed(err)
	}
	// Every candidate starts from one commit, even if HEAD moves. They report a base that names none.
	commit, _ := workspace.Resolve(ctx, w.spec.Dir, cmp.Or(base, "HEAD"))
	w.plan.race.base = cmp.Or(commit, base)
	w.plan.race.setup = w.spec.Setup
	branch := cmp.Or(w.spec.Branch, branchOf(w.run.ID()))
	tip, _ := workspace.Resolve(ctx, w.spec.Dir, "refs/heads/"+branch) // One that cannot be read cannot be moved either.
	w.changes = []event.Change{}
	st := &step{plan: *w.plan}
	winner, cause := w.race(ctx, st)
	if cause != nil {
		return failed(cause)
	}
	w.branch = branch
	err = errors.Join(
		w.runner.share(w.run.ID(), winner.ID, worktreeFolder),
		w.runner.share(w.run.ID(), winner.ID, snapshotFolder),
		workspace.MoveToBranch(context.WithoutCancel(ctx), w.runner.worktreeOf(winner.ID), branchOf(winner.ID), branch, tip),
	)
	if err != nil {
		return failed(event.Failf(event.DirtyScope, "the winner's work could not be put on %s: %v", branch, err).WithHint("take it with reins jobs apply " + winner.ID))
	}
	w.spec.Dir = winner.Dir
	w.root = rootOf(winner.Dir)
	w.secretsRead = false
	w.changes = winner.Result.ChangedFiles
	w.freeBranch(ctx)
	w.takeSession(st, winner)
	return *winner.Result
}

// race runs the candidates and returns the job of the winner, whose worktree alone is left.
func (w *Work) race(ctx context.Context, st *step) (won job.Job, cause *event.Cause) {
	w.warnOnce(st.warnings...)
	winner := w.recallCandidate(st, "winner")
	candidates := []*candidate{winner}
	if winner == nil {
		began := time.Now()
		candidates, cause = w.runCandidates(ctx, st)
		w.worked += time.Since(began)
		if cause == nil && ctx.Err() == nil {
			winner, cause = w.pick(ctx, st, candidates)
		}
		if ctx.Err() != nil {
			winner = nil
			cause = eventops.Interruption(ctx)
		} else if winner != nil {
			winner.Winner = true
			w.remember(st, "candidate winner", winner.Candidate)
			w.tell(winner, "wins")
		}
	}
	slices.SortFunc(candidates, func(a, b *candidate) int { return a.Number - b.Number })
	for _, c := range candidates {
		w.total.Candidates = append(w.total.Candidates, c.Candidate)
		if c != winner {
			w.discardChild(ctx, c.ended)
		}
	}
	if winner == nil {
		return won, cause
	}
	// Each child may pass its share of a cap by one response, so the sum is checked too.
	if cause := st.spec.caps().Passed(w.earlier(), event.Attempt{}); cause != nil {
		winner.ended.Result.Fail(cause)
	}
	return winner.ended, nil
}

// pick returns the best of the candidates, which are in the order in which they ended, or why none qualifies.
func (w *Work) pick(ctx context.Context, st *step, candidates []*candidate) (*candidate, *event.Cause) {
	anyChanged := slices.ContainsFunc(candidates, (*candidate).changed)
	qualified := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool {
		return c.Status != event.Succeeded || anyChanged && !c.changed()
	})
	switch {
	case len(qualified) == 0:
		return nil, causeOfFurthest(candidates)
	case len(qualified) == 1 || !st.race.judged:
		return qualified[0], nil
	}
	return w.judge(ctx, st, qualified), nil
}

// runCandidates runs all the candidates at once, and returns them in the order in
// which they ended. A cause says that some could not start, and the others were cancelled.
func (w *Work) runCandidates(ctx context.Context, st *step) (ended []*candidate, cause *event.Cause) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	finish := func(c *candidate) {
		ended = append(ended, c)
		if !st.race.judged && c.Status == event.Succeeded && (c.changed() || !st.writes()) {
			cancel(event.Failf(event.CancelledRun, "%v was the first to qualify", c))
		}
	}
	var toRun []*candidate
	for i, s := range st.seats {
		if c := w.recallCandidate(st, strconv.Itoa(i+1)); c != nil {
			w.tell(c, "succeeded before the flow was cut off")
			finish(c)
		} else {
			toRun = append(toRun, &candidate{Candidate: event.Candidate{Number: i + 1, Step: w.stepID, Agent: s.agent.Name, Model: s.Model}})
		}
	}
	shares := st.race.shares() - len(ended)
	var running sync.WaitGroup
	var mu sync.Mutex // The children's goroutines take turns with the job.
	mu.Lock()
	for _, c := range toRun {
		if ctx.Err() != nil {
			break
		}
		child := w.newCandidate(&st.plan, c.Candidate, func(events []event.Event) {
			mu.Lock()
			defer mu.Unlock()
			w.follow(c, events)
		})
		if err := child.startAsChild(shares); err != nil {
			cause = event.CauseOf(err, event.StartFailed)
			cancel(event.Failf(event.CancelledRun, "candidate %d could not start", c.Number))
			break
		}
		c.Job = child.run.ID()
		w.tell(c, "starting as job "+c.Job)
		running.Go(func() {
			j := child.runToEnd(ctx, nil)
			mu.Lock()
			defer mu.Unlock()
			w.finishCandidate(st, c, j)
			finish(c)
		})
	}
	mu.Unlock()
	running.Wait()
	return ended, cause
}

// newCandidate returns the child that races as c.
func (w *Work) newCandidate(p *plan, c event.Candidate, onEvents func([]event.Event)) *Work {
	number := strconv.Itoa(c.Number)
	spec := w.withEntrant(w.childSpec(p), p.race.entrants[c.Number-1])
	spec.Name = strings.TrimSpace(w.stepID + " candidate " + number)
	spec.Base = p.race.base
	spec.Setup = p.race.setup
	child := w.newChild(kindCandidate, spec, onEvents)
	child.roles = []string{w.stepID + "/" + number, w.stepID + "/" + c.Agent, number, c.Agent, w.stepID}
	return child
}

// finishCandidate notes how a candidate has ended. One that succeeded is remembered, so that a continued flow does not pay for it again.
func (w *Work) finishCandidate(st *step, c *candidate, j job.Job) {
	w.addSpendOf(j)
	c.ended = j
	c.Agent = j.Agent
	c.Model = j.Model
	c.Status = j.Result.Status
	c.Spend = j.Result.Spend
	if cause := j.Result.Cause; cause != nil {
		c.Cause = cause.Code
		line, _, _ := strings.Cut(cause.Error(), "\n")
		w.tell(c, line)
		return
	}
	w.tell(c, fmt.Sprintf("succeeded, changed files: %d", len(j.Result.ChangedFiles)))
	w.remember(st, "candidate "+strconv.Itoa(c.Number), c.Candidate)
}

// recallCandidate returns the one that was remembered under a name, or nil. Its spend is already the job's.
func (w *Work) recallCandidate(st *step, name string) *candidate {
	c := &candidate{}
	if w.recall(st, "candidate "+name, &c.Candidate) {
		c.ended, _ = w.runner.Jobs.Get(c.Job) // One that cannot be read has no result.
	}
	if c.ended.Result == nil {
		return nil
	}
	return c
}

// follow logs what a candidate does.
func (w *Work) follow(c *candidate, events []event.Event) {
	for _, e := range events {
		if e.Usage != nil {
			c.Spend = c.Spend.Add(*e.Usage)
		}
		if e.Progress != "" && e.Result == nil {
			w.tell(c, strings.TrimPrefix(e.Progress, "job "+c.Job+": "))
		}
	}
}

// tell logs a step of a candidate, with how it stands.
func (w *Work) tell(c *candidate, text string) {
	note := w.note(event.KindStatus, fmt.Sprintf("%v: %s", c, text))
	note.Candidate = new(c.Candidate)
	w.send(note)
}

// causeOfFurthest returns why a race has no winner. At least one candidate has failed.
func causeOfFurthest(candidates []*candidate) *event.Cause {
	// These are the tests that come after an agent has finished, in their order.
	hurdles := []event.Code{event.BadOutput, event.OutOfScope, event.NoChanges, event.CheckFailed}
	failures := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.Cause == "" })
	furthest := slices.MaxFunc(failures, func(a, b *candidate) int {
		return cmp.Or(
			slices.Index(hurdles, a.Cause)-slices.Index(hurdles, b.Cause),
			min(len(a.ended.Result.ChangedFiles), 1)-min(len(b.ended.Result.ChangedFiles), 1),
			cmp.Compare(a.Spend.Tokens(), b.Spend.Tokens()),
			b.Number-a.Number,
		)
	})
	cause := *furthest.ended.Result.Cause
	cause.Message = fmt.Sprintf("no candidate qualified; %v got furthest: %s", furthest, cause.Message)
	if furthest.changed() { // Its own hint would send the user to a worktree that is gone.
		cause.Hint = fmt.Sprintf("see its work with reins jobs diff %[1]s, and take it with reins jobs apply %[1]s", furthest.Job)
	}
	return &cause
}

// racesForWorktree reports whether the job is a race and nothing else.
func (w *Work) racesForWorktree() bool { return w.plan.race != nil && w.spec.Worktree }

// A racePlan says who takes part in a race. An empty entrant is the run's own agent.
type racePlan struct {
	entrants []string
	// judged is unset if the first candidate to qualify wins.
	judged bool
	// base and setup are the candidates', if they do not start from the job's files as they are.
	base, setup string
}

// planRace checks each candidate and the judge. The plan's seats are the candidates' first ones.
func (w *Work) planRace(p *plan) (*plan, error) {
	spec := p.spec
	entrants, err := spec.BestOf.Each()
	switch {
	case err != nil:
		return nil, err
	case w.runner.Jobs != nil && paths.Exists(w.spec.Dir) && w.root == "":
		return nil, needsGit("--best-of", w.spec.Dir)
	case w.runner.Jobs != nil && !w.spec.Worktree && lacksCommit(w.root): // A job's own worktree reports that before any step.
		return nil, event.Failf(event.Usage, "a race starts from a commit, and %s has none", w.root).WithHint("make one, as with git commit --allow-empty -m start")
	case spec.Resume != "":
		return nil, event.Failf(event.Usage, "a session cannot go on in several candidates").WithHint("drop --best-of to resume, or start a new run")
	case spec.Pick != "" && spec.Pick != "judge" && spec.Pick != "first":
		return nil, event.Failf(event.Usage, "unknown way to pick: %q", spec.Pick).WithHint("give --pick judge or first")
	}
	p.race = &racePlan{entrants: entrants, judged: spec.Pick != "first" && len(entrants) > 1}
	check := func(child *Work) error {
		defer child.close()
		if err := child.resolve(); err != nil {
			return err
		}
		return w.checkInstalled(child.plan)
	}
	if err := spec.shareCaps(p.race.shares(), nil); err != nil {
		return nil, event.Failf(event.Usage, "%s", event.CauseOf(err, event.Usage).Message).WithHint("raise the cap, or race fewer candidates")
	}
	for i := range entrants {
		child := w.newCandidate(p, event.Candidate{Number: i + 1}, nil)
		if err := check(child); err != nil {
			return nil, err
		}
		p.seats = append(p.seats, child.plan.seats[0])
	}
	unused := slices.DeleteFunc([]string{"dialect", "model", "args"}, func(key string) bool { return !option.Of(&spec).IsSet(key) })
	isRunsAgent := func(entrant string) bool { return entrant == "" || strings.HasPrefix(entrant+":", spec.Agent+":") }
	if len(unused) > 0 && !slices.ContainsFunc(entrants, isRunsAgent) {
		p.warnings = append(p.warnings, "no candidate uses the "+strings.Join(unused, " and ")+" of the run's own agent: name each one's model as AGENT:MODEL")
	}
	if !p.race.judged {
		return p, nil
	}
	if err := check(w.newJudge(p, "any", []string{}, nil)); err != nil {
		cause := event.CauseOf(err, event.Usage)
		return nil, event.Failf(cause.Code, "the judge cannot serve: %s", cause.Message).WithHint("name another with --judge, or use --pick first")
	}
	return p, nil
}

// lacksCommit reports whether root is known to be a repository whose HEAD has no commit yet.
func lacksCommit(root string) bool {
	if root == "" {
		return false
	}
	commit, err := workspace.Resolve(context.Background(), root, "HEAD")
	return err == nil && commit == ""
}

// shares counts those among whom the caps are divided.
func (r *racePlan) shares() int {
	if r.judged {
		return len(r.entrants) + 1
	}
	return len(r.entrants)
}

// seatKeys are the options that choose an agent.
var seatKeys = []string{"agent", "dialect", "model", "effort", "preset", "seat", "args"}

// withEntrant returns spec for an entrant. What was chosen for another agent is dropped.
func (w *Work) withEntrant(spec Spec, entrant string) Spec {
	if entrant == "" {
		return spec
	}
	agent, model, _ := strings.Cut(entrant, ":")
	chosen := Spec{Agent: agent, Model: model, Effort: spec.Effort}
	if agent == spec.Agent {
		chosen.Model = cmp.Or(model, spec.Model)
		chosen.Dialect = spec.Dialect
		chosen.Args = spec.Args
	}
	if spec.Preset != "" {
		preset, _ := w.inputs.preset(spec.Preset) // One that cannot be read has no seats.
		if _, err := preset.Seat(entrant); err == nil {
			chosen = Spec{Preset: spec.Preset, Seat: entrant, Effort: spec.Effort}
		}
	}
	spec.take(chosen, seatKeys...)
	return spec
}
