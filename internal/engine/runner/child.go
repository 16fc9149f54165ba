package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/run/prompts"
	"github.com/reins/reins/job"
)

// The kinds of child job.
const (
	kindCandidate = "candidate"
	kindJudge     = "judge"
)

// childSpec returns the spec by which a child does p's task in a worktree of its own.
// The parent keeps the job's name, and the delivery of the work.
func (w *Work) childSpec(p *plan) Spec {
	spec := p.spec.clone()
	spec.drop(func(o option.Option) bool {
		return o.Has(option.PerRun) && o.Key != "images" || o.Group == option.Delivery || o.Group == option.Job && o.Key != "no_transcript"
	})
	option.Of(&spec).Clear("attach")
	spec.NoConfig = true
	spec.Prompt = p.prompt
	spec.Dir = w.spec.Dir
	spec.Worktree = true
	return spec
}

// newChild returns the work of a child job, whose spec is yet to be checked. onEvents gets its progress and its usage.
func (w *Work) newChild(kind string, spec Spec, onEvents func([]event.Event)) *Work {
	opts := Options{OnEvents: onEvents, OnPermission: w.opts.OnPermission, Grace: w.opts.Grace, Harness: w.opts.Harness, Own: w.opts.Own}
	opts.Filter = func(e *event.Event) bool { return e.Progress != "" || e.Usage != nil }
	child := w.runner.newWork(spec, opts)
	child.parent = w
	child.childKind = kind
	child.inputs = w.inputs
	child.stages = w.stages
	child.inherited = w.inherited
	child.stepID = w.stepID
	child.worked = w.worked
	child.waited = w.waited
	return child
}

// startAsChild makes a child a running job, with one of so many equal shares of what is left
// of its caps. Unless that fails, the caller must call [Work.runToEnd].
func (w *Work) startAsChild(shares int) error {
	err := w.spec.shareCaps(shares, w.parent.earlier())
	if err == nil {
		err = w.resolve()
	}
	if err == nil {
		j := w.describe()
		j.Parent = w.parent.run.ID()
		j.Kind = w.childKind
		w.run, err = w.runner.Jobs.Start(j)
	}
	if err != nil {
		w.close()
		return err
	}
	w.parent.run.AddChild(w.run.ID())
	return nil
}

// shareCaps leaves s one of n equal shares of what the earlier attempts have left of its caps.
// Some agents report a cost only when they end, so a running total could not hold several to one budget.
func (s *Spec) shareCaps(n int, earlier []event.Attempt) error {
	left, cause := s.caps().Left(earlier)
	switch {
	case cause != nil:
		return cause
	case s.MaxTurns > 0 && left.Turns < n:
		return event.Failf(event.MaxTurns, "%d turns are too few to share among %d agents", left.Turns, n)
	case s.MaxTokens > 0 && left.Tokens < int64(n):
		return event.Failf(event.Budget, "%d tokens are too few to share among %d agents", left.Tokens, n)
	}
	s.MaxTurns = left.Turns / n
	s.MaxTokens = left.Tokens / int64(n)
	s.Budget = left.Budget / float64(n)
	return nil
}

// runToEnd carries out a stored child, unless it is refused, and returns its job once all its events are delivered.
func (w *Work) runToEnd(ctx context.Context, refusal error) job.Job {
	defer w.close()
	result, _ := w.execute(ctx, w.run, refusal) // The result holds the error.
	ended := w.run.Job()
	ended.Result = &result
	return ended
}

// addSpendOf adds to the job the attempts of a child that has ended.
func (w *Work) addSpendOf(child job.Job) {
	result := *child.Result
	result.Attempts = jobstore.ChildAttempts(result)
	result.Warnings = nil
	w.total = eventops.Then(w.total, result)
}

// discardEarlierCandidates is discardCandidates for a job that may have been cut off before.
func (w *Work) discardEarlierCandidates(ctx context.Context) {
	if err := w.runner.discardCandidates(ctx, w.run.ID(), true); ctx.Err() == nil {
		w.warnIf(err, "the worktrees of earlier candidates could not be removed")
	}
}

// worktreeOf returns the path of a job's worktree. One that the job took over is in another job's folder.
func (r *Runner) worktreeOf(id string) string {
	path := r.pathIn(id, worktreeFolder)
	if target, err := os.Readlink(path); err == nil {
		return paths.From(r.Jobs.Dir(id), target)
	}
	return path
}

// share makes a folder of the job owner that of the job id too.
func (r *Runner) share(id, owner, folder string) error {
	link := r.pathIn(id, folder)
	_ = os.Remove(link) // A job that was cut off may have had another.
	return os.Symlink(filepath.Join("..", owner, folder), link)
}

// discardCandidates removes the worktrees and branches that a job's candidates were left
// with when it was killed, but for one that the job took over. Their changes stay in their
// snapshots. If the job is running again, only that job may do so, and says so with own.
func (r *Runner) discardCandidates(ctx context.Context, id string, own bool) error {
	children, err := r.Jobs.Children(id)
	if len(children) == 0 {
		return err
	}
	unlock, err := r.Jobs.LockInOrder(ctx, "the candidates of job "+id, id, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	if j, err := r.Jobs.Get(id); err != nil || j.State == job.Running && !own {
		return err
	}
	for _, child := range slices.Backward(children) { // Of those that shared a worktree, the last has it.
		if child.Kind == kindCandidate && r.worktreeOf(child.ID) != r.worktreeOf(id) {
			err = errors.Join(err, r.discardWorktree(ctx, child))
		}
	}
	return err
}

func (r *Runner) discardWorktree(ctx context.Context, child job.Job) error {
	// A child that was killed has not recorded its changes. If that fails too, they are given up.
	_, _ = r.changesOf(ctx, child)
	return workspace.DiscardWorktree(ctx, child.Origin, r.worktreeOf(child.ID), branchOf(child.ID))
}

// discardChild is discardWorktree for a child that has ended in this process.
func (w *Work) discardChild(ctx context.Context, child job.Job) {
	w.warnIf(w.runner.discardWorktree(context.WithoutCancel(ctx), child), "the worktree of job "+child.ID+" could not be removed")
}

// takeWork brings a child's changes and session into the job, removes its worktree, and returns its result or why that failed.
func (w *Work) takeWork(ctx context.Context, st *step, child job.Job) event.Result {
	w.discardChild(ctx, child)
	w.takeSession(st, child)
	result := *child.Result
	if len(result.ChangedFiles) == 0 {
		return result
	}
	_, err := workspace.Apply(context.WithoutCancel(ctx), []string{w.runner.snapshots(child.ID)}, w.root)
	w.observe(ctx)
	if err != nil {
		result.Fail(event.CauseOf(err, event.DirtyScope).WithHint("the work is kept: reins jobs diff " + child.ID + " shows it"))
	} else if cause := w.checkScope(); cause != nil {
		result.Fail(cause)
	}
	return result
}

// takeSession makes a child's session the one that a resume of the job goes on with.
func (w *Work) takeSession(st *step, child job.Job) {
	was, _ := DecodeSpec(child.Spec, Spec{}) // The child has stored it.
	spec := w.seated(&st.plan, st.seats[0])
	spec.take(was, seatKeys...)
	spec.take(was, "access", "best_of")
	stored := job.Job{Agent: child.Agent, Model: was.Model, Dir: w.spec.Dir, SessionID: child.SessionID, Spec: w.storedSpec(spec)}
	w.sessions[child.SessionID] = stored
	w.run.Update(stored)
	w.warnOnce(child.Result.Warnings...)
}

// homeOfSession returns the id of the candidate in whose removed worktree a session began, or "".
func (w *Work) homeOfSession(session string) string {
	attempts := w.attemptsIn(session)
	i := slices.IndexFunc(attempts, func(a event.Attempt) bool { return a.Job != "" })
	if i < 0 || w.parent != nil {
		return ""
	}
	path := w.runner.worktreeOf(attempts[i].Job)
	if child, err := w.runner.Jobs.Get(attempts[i].Job); err != nil || child.Kind != kindCandidate || paths.Exists(path) {
		return ""
	}
	return filepath.Base(filepath.Dir(path))
}

// runInHome continues a session that began in the worktree of the candidate home.
// Most agents find a session only from its own folder, and all remember that folder's
// paths. So a child works there, on the job's files as they are now.
func (w *Work) runInHome(ctx context.Context, st *step, home string) event.Result {
	first := st.seats[0]
	st.lastSeat = first
	spec := w.childSpec(&st.plan)
	// The step checks the work once it is in the workspace, since ignored files do not come back.
	option.Of(&spec).Clear("check", "fix", "expect_changes")
	spec.Images = nil // The session has them.
	if first.followUp != "" {
		spec.Prompt = prompts.Join(first.followUp, w.missedMessages(st, first))
		first.followUp = ""
	}
	child := w.newChild(kindCandidate, spec, w.tellProgress(""))
	child.opts.Earlier = w.attemptsIn(first.session)
	if err := child.startAsChild(1); err != nil {
		return failed(err)
	}
	child.plan.continueSession(first.agent.Name, first.Model, first.session)
	child.plan.spec.Resume = st.spec.Resume
	child.plan.seats[0].cutOff = first.cutOff
	ended := child.runToEnd(ctx, w.runner.share(child.run.ID(), home, worktreeFolder))
	w.worked = child.worked
	w.addSpendOf(ended)
	return w.takeWork(ctx, st, ended)
}

// tellProgress returns a function that logs a child's progress as the job's own. The job must do nothing else meanwhile.
func (w *Work) tellProgress(prefix string) func([]event.Event) {
	return func(events []event.Event) {
		for _, e := range events {
			if e.Progress != "" {
				w.Step("%s%s", prefix, e.Progress)
			}
		}
	}
}

// owner returns the job in whose name the work is committed. For a candidate whose worktree its job would take over, it is that job.
func (w *Work) owner() *Work {
	if w.parent != nil && w.parent.racesForWorktree() {
		return w.parent
	}
	return w
}
