package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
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

// raceForWorktree runs the race of a job that is nothing else. The job then
// takes over the winner's worktree, snapshot and commit, on a branch of its own.
func (w *Work) raceForWorktree(ctx context.Context) event.Result {
	w.discardEarlierCandidates(ctx)
	base, err := w.baseOfWorktree(ctx)
	if err != nil {
		return failed(err)
	}
	// Every candidate starts from one commit, even if HEAD moves. They report a base that names none.
	if commit, _ := workspace.Resolve(ctx, w.spec.Dir, cmp.Or(base, "HEAD")); commit != "" {
		base = commit
	}
	branch := cmp.Or(w.spec.Branch, branchOf(w.run.ID()))
	tip, _ := workspace.Resolve(ctx, w.spec.Dir, "refs/heads/"+branch) // One that cannot be read cannot be moved either.
	w.changes = []event.Change{}
	st := &step{plan: w.plan}
	winner, cause := w.race(ctx, st, func(spec *Spec, from *lineage) {
		from.commitsFor = w
		from.copyFrom = w.callersCheckout()
		spec.Base = base
		spec.Setup = w.spec.Setup
	})
	if cause != nil {
		return failed(cause)
	}
	w.branch = branch
	err = errors.Join(
		w.runner.share(w.run.ID(), winner.Job, worktreeFolder),
		w.runner.share(w.run.ID(), winner.Job, snapshotFolder),
		workspace.MoveToBranch(context.WithoutCancel(ctx), w.runner.worktreeOf(winner.Job), branchOf(winner.Job), branch, tip),
	)
	if err != nil {
		return failed(event.Failf(event.DirtyScope, "the winner's work could not be put on %s: %v", branch, err).WithHint("take it with reins jobs apply " + winner.Job))
	}
	w.spec.Dir = winner.ended.Dir
	w.root = rootOf(w.spec.Dir)
	w.forgetSecrets()
	w.changes = winner.ended.Result.ChangedFiles
	w.freeBranch(context.WithoutCancel(ctx))
	w.takeSession(st, winner.ended)
	result := w.resultOf(st, winner)
	w.deliver(ctx, &result)
	return result
}

// raceInWorkspace runs a step's race from the job's files as they are, and brings the winner's changes back.
func (w *Work) raceInWorkspace(ctx context.Context, st *step) event.Result {
	winner, cause := w.race(ctx, st, func(_ *Spec, from *lineage) { from.copyFrom = w.root })
	if cause != nil {
		return failed(cause)
	}
	return w.takeWork(ctx, st, winner.ended, w.resultOf(st, winner))
}

// resultOf returns the winner's result. Each child may pass its share of a cap by one response, so the sum is checked too.
func (w *Work) resultOf(st *step, winner *candidate) event.Result {
	result := *winner.ended.Result
	caps := st.spec.caps()
	if cause := caps.Passed(w.earlier(), event.Attempt{}); cause != nil {
		result.Fail(cause)
	}
	return result
}

// race runs the candidates and picks the winner, whose worktree alone is left.
// place says where a candidate starts from.
func (w *Work) race(ctx context.Context, st *step, place func(*Spec, *lineage)) (winner *candidate, cause *event.Cause) {
	w.warnOnce(st.warnings...)
	if winner := w.recall(st, "winner"); winner != nil {
		w.total.Candidates = append(w.total.Candidates, winner.Candidate)
		return winner, nil
	}
	began := time.Now()
	candidates, cause := w.runCandidates(ctx, st, place)
	w.worked += time.Since(began)
	qualified := qualifiers(candidates)
	switch {
	case cause != nil, ctx.Err() != nil:
	case len(qualified) == 0:
		cause = causeOfFurthest(candidates)
	case len(qualified) == 1 || !st.race.judged:
		winner = qualified[0]
	default:
		winner = w.judge(ctx, st, qualified)
	}
	if ctx.Err() != nil {
		winner = nil
		cause = eventops.Interruption(ctx)
	}
	if winner != nil {
		winner.Winner = true
		w.remember(st, "winner", winner)
		w.tell(winner, "wins")
	}
	slices.SortFunc(candidates, func(a, b *candidate) int { return a.Number - b.Number })
	for _, c := range candidates {
		w.total.Candidates = append(w.total.Candidates, c.Candidate)
		if c != winner {
			w.discardChild(ctx, c.ended)
		}
	}
	return winner, cause
}

// runCandidates runs all the candidates at once, and returns them in the order in
// which they ended. A cause says that some could not start, and the others were cancelled.
func (w *Work) runCandidates(ctx context.Context, st *step, place func(*Spec, *lineage)) (ended []*candidate, cause *event.Cause) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The children's goroutines send what this one is to do for them.
	updates := make(chan func())
	finish := func(c *candidate) {
		ended = append(ended, c)
		if !st.race.judged && c.Status == event.Succeeded && (c.changed() || !st.writes()) {
			cancel(event.Failf(event.CancelledRun, "%v was the first to qualify", c))
		}
	}
	var toRun []*candidate
	for number := 1; number <= len(st.race.entrants); number++ {
		if c := w.recall(st, strconv.Itoa(number)); c != nil {
			w.tell(c, "succeeded before the flow was cut off")
			finish(c)
		} else {
			toRun = append(toRun, &candidate{Candidate: event.Candidate{Number: number, Step: w.stepID}})
		}
	}
	started := len(ended)
	shares := st.race.shares() - len(ended)
	for _, c := range toRun {
		if ctx.Err() != nil {
			break
		}
		child, err := w.startCandidate(st, c, shares, place, func(events []event.Event) {
			events = slices.Clone(events)
			updates <- func() { w.follow(c, events) }
		})
		if err != nil {
			cause = event.CauseOf(err, event.StartFailed)
			cancel(event.Failf(event.CancelledRun, "candidate %d could not start", c.Number))
			break
		}
		started++
		go func() {
			j := child.runToEnd(ctx, nil)
			updates <- func() {
				w.finishCandidate(c, j)
				if c.Status == event.Succeeded {
					w.remember(st, strconv.Itoa(c.Number), c)
				}
				finish(c)
			}
		}()
	}
	for len(ended) < started {
		update := <-updates
		update()
	}
	return ended, cause
}

// startCandidate stores the job of a candidate.
func (w *Work) startCandidate(st *step, c *candidate, shares int, place func(*Spec, *lineage), onEvents func([]event.Event)) (*Work, error) {
	spec, cause := w.withShareOfCaps(w.candidateSpec(st.plan, c.Number-1), shares)
	if cause != nil {
		return nil, cause
	}
	first := st.seats[c.Number-1]
	from := lineage{childKind: kindCandidate, part: childPart(w.stepID, strconv.Itoa(c.Number), first.agent.Name)}
	from.part.names = append(from.part.names, w.stepID)
	spec.Name = strings.TrimSpace(fmt.Sprint(w.stepID, " candidate ", c.Number))
	place(&spec, &from)
	child, err := w.storeChild(spec, from, onEvents)
	if err != nil {
		return nil, err
	}
	c.Job = child.run.ID()
	c.Agent = first.agent.Name
	c.Model = first.model
	w.tell(c, "starting as job "+c.Job)
	return child, nil
}

// remember notes a candidate in a flow's progress, so that a continued flow does not pay for it again.
func (w *Work) remember(st *step, name string, c *candidate) {
	if st.pass != "" {
		w.flow.progress.Put(st.pass+" candidate "+name, c.Candidate)
	}
}

// recall returns the candidate that was remembered under a name, or nil. Its spend is already the job's.
func (w *Work) recall(st *step, name string) *candidate {
	c := &candidate{}
	if st.pass == "" || !w.flow.progress.Get(st.pass+" candidate "+name, &c.Candidate) {
		return nil
	}
	ended, err := w.runner.Jobs.Get(c.Job)
	if err != nil || ended.Result == nil {
		return nil
	}
	c.ended = ended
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

func (w *Work) finishCandidate(c *candidate, j job.Job) {
	result := *j.Result
	w.addSpendOf(result)
	c.ended = j
	c.Agent = j.Agent
	c.Model = j.Model
	c.Status = result.Status
	c.Spend = result.Spend
	outcome := fmt.Sprintf("succeeded, changed files: %d", len(result.ChangedFiles))
	if result.Cause != nil {
		c.Cause = result.Cause.Code
		outcome, _, _ = strings.Cut(result.Cause.Error(), "\n")
	}
	w.tell(c, outcome)
}

// tell logs a step of a candidate, with how it stands.
func (w *Work) tell(c *candidate, text string) {
	note := w.note(event.KindStatus, fmt.Sprintf("%v: %s", c, text))
	note.Candidate = new(c.Candidate)
	w.send(note)
}

// qualifiers returns the candidates that may win.
func qualifiers(candidates []*candidate) []*candidate {
	anyChanged := slices.ContainsFunc(candidates, (*candidate).changed)
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool {
		return c.Status != event.Succeeded || anyChanged && !c.changed()
	})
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
