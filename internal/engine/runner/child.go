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
	"github.com/reins/reins/internal/engine/prompts"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
	"github.com/reins/reins/rehearse"
)

// The kinds of child job.
const (
	kindCandidate = "candidate"
	kindJudge     = "judge"
)

// lineage is what a child job gets from its parent. It is zero in any other job.
type lineage struct {
	childKind string
	part      part
	// copyFrom, if set, is the checkout whose uncommitted files the child's worktree starts with.
	copyFrom string
	// commitsFor, if set, is the job in whose name the child commits its work. Other children commit nothing.
	commitsFor *Work
}

func (l lineage) isChild() bool { return l.childKind != "" }

// childSpec returns the spec by which a child does p's task in a worktree of its own.
// The parent keeps the job's name, and the delivery of the work.
func (w *Work) childSpec(p *plan) Spec {
	spec := p.spec.clone()
	for _, o := range option.Table {
		if (o.Group == option.Delivery || o.Group == option.Job) && o.Key != "no_transcript" {
			option.Of(&spec).Field(o.Key).SetZero()
		}
	}
	spec.NoConfig = true
	spec.Flow = Document{}
	spec.Inputs = nil
	spec.BestOf = nil
	spec.Prompt = p.prompt
	spec.PromptFile = ""
	spec.Attach = nil
	spec.Dir = w.spec.Dir
	spec.Worktree = true
	// A child that leaves the job's scope must not win.
	only, protect := w.scopeOver(spec)
	spec.Protect = protect
	if len(spec.Only) == 0 {
		spec.Only = only
	}
	return spec
}

// newChild checks the spec of a child job, and stores nothing. The caller must close the child, also after an error.
func (w *Work) newChild(spec Spec, from lineage, onEvents func([]event.Event)) (*Work, error) {
	opts := Options{OnEvents: onEvents, OnPermission: w.opts.OnPermission, Grace: w.opts.Grace, Harness: w.opts.Harness, Own: w.opts.Own}
	opts.Filter = func(e *event.Event) bool { return e.Progress != "" || e.Usage != nil }
	if scripted, ok := opts.Harness.(rehearse.Agent); ok {
		scripted.Script, _ = from.part.of(scripted.Script)
		opts.Harness = scripted
	}
	child := w.runner.newWork(spec, opts)
	child.lineage = from
	child.inputs = w.inputs
	child.inherited = w.inherited
	child.stages = w.stages
	child.stepID = w.stepID
	child.worked = w.worked
	child.waited = w.waited
	return child, child.resolve()
}

// storeChild is newChild, and makes the child a running job, which the caller must pass to [Work.runToEnd].
func (w *Work) storeChild(spec Spec, from lineage, onEvents func([]event.Event)) (*Work, error) {
	child, err := w.newChild(spec, from, onEvents)
	if err == nil {
		j := child.describe()
		j.Parent = w.run.ID()
		j.Kind = child.childKind
		child.run, err = w.runner.Jobs.Start(j)
	}
	if err != nil {
		child.close()
		return nil, err
	}
	w.run.AddChild(child.run.ID())
	return child, nil
}

// runToEnd carries out a stored child, unless it is refused, and returns its job once all its events are delivered.
func (w *Work) runToEnd(ctx context.Context, refusal error) job.Job {
	defer w.close()
	result, _ := w.execute(ctx, w.run, refusal) // The result holds the error.
	ended := w.run.Job()
	ended.Result = &result
	return ended
}

// addSpendOf adds a child's attempts to the job.
func (w *Work) addSpendOf(child event.Result) {
	child.Attempts = jobstore.ChildAttempts(child)
	child.Warnings = nil
	w.total = eventops.Then(w.total, child)
}

// worktreeOf returns the path of a job's worktree. One that the job took over is in another job's folder.
func (r *Runner) worktreeOf(id string) string {
	path := filepath.Join(r.Jobs.Dir(id), worktreeFolder)
	if target, err := os.Readlink(path); err == nil {
		return paths.From(r.Jobs.Dir(id), target)
	}
	return path
}

// share makes a folder of the job owner that of the job id too.
func (r *Runner) share(id, owner, folder string) error {
	link := filepath.Join(r.Jobs.Dir(id), folder)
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

// discardEarlierCandidates is discardCandidates for a job that may have been cut off before.
func (w *Work) discardEarlierCandidates(ctx context.Context) {
	if err := w.runner.discardCandidates(ctx, w.run.ID(), true); err != nil && ctx.Err() == nil {
		w.warn("the worktrees of earlier candidates could not be removed: " + err.Error())
	}
}

func (r *Runner) discardWorktree(ctx context.Context, child job.Job) error {
	// A child that was killed has not recorded its changes. If that fails too, they are given up.
	_, _ = r.changesOf(ctx, child)
	return workspace.DiscardWorktree(ctx, child.Origin, r.worktreeOf(child.ID), branchOf(child.ID))
}

// discardChild is discardWorktree for a child that has ended in this process.
func (w *Work) discardChild(ctx context.Context, child job.Job) {
	if err := w.runner.discardWorktree(context.WithoutCancel(ctx), child); err != nil {
		w.warn("the worktree of job " + child.ID + " could not be removed: " + err.Error())
	}
}

// takeWork brings a child's changes and session into the job, removes its worktree, and returns result or why that failed.
func (w *Work) takeWork(ctx context.Context, st *step, child job.Job, result event.Result) event.Result {
	w.discardChild(ctx, child)
	w.takeSession(st, child)
	if len(child.Result.ChangedFiles) == 0 {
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
	spec := w.seated(st.plan, st.seats[0])
	spec.BestOf = nil
	spec.Access = was.Access
	for _, key := range seatKeys {
		option.Of(&spec).Field(key).Set(option.Of(&was).Field(key))
	}
	stored := job.Job{Agent: child.Agent, Model: was.Model, Dir: w.spec.Dir, SessionID: child.SessionID, Spec: w.storedSpec(spec)}
	w.sessions[child.SessionID] = stored
	w.run.Update(stored)
	w.warnOnce(child.Result.Warnings...)
}

// homeOfSession returns the id of the candidate in whose removed worktree a session began, or "".
func (w *Work) homeOfSession(session string) string {
	if session == "" || w.isChild() {
		return ""
	}
	attempts := slices.Concat(w.history, w.cutOff, w.total.Attempts)
	i := slices.IndexFunc(attempts, func(a event.Attempt) bool { return a.SessionID == session && a.Job != "" })
	if i < 0 {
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
	spec, cause := w.withShareOfCaps(w.childSpec(st.plan), 1)
	if cause != nil {
		return failed(cause)
	}
	first := st.seats[0]
	st.lastSeat = first
	spec.Fix = 0 // The step counts the tries.
	if first.followUp != "" {
		spec.Prompt = prompts.Join(first.followUp, w.missedMessages(st, first))
		first.followUp = ""
	}
	spec.Images = nil // The session has them.
	child, err := w.storeChild(spec, lineage{childKind: kindCandidate, copyFrom: w.root}, w.tellProgress(""))
	if err != nil {
		return failed(err)
	}
	child.history = slices.Concat(w.history, w.cutOff, w.total.Attempts)
	child.plan.continueSession(first.agent.Name, first.model, first.session)
	child.plan.spec.Resume = st.spec.Resume
	child.plan.seats[0].cutOff = first.cutOff
	ended := child.runToEnd(ctx, w.runner.share(child.run.ID(), home, worktreeFolder))
	w.worked = child.worked
	w.addSpendOf(*ended.Result)
	return w.takeWork(ctx, st, ended, *ended.Result)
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
