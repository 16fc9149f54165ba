package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/process/lend"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/job"
)

func (r *Runner) isWorktree(root string) bool {
	id := filepath.Base(filepath.Dir(root))
	return filepath.Base(root) == worktreeFolder && paths.Resolve(r.Jobs.Dir(id)) == filepath.Dir(root)
}

// enterWorktree readies the workspace if it is this job's worktree or an earlier one's.
func (w *Work) enterWorktree(ctx context.Context) (err error) {
	if !w.runner.isWorktree(w.root) {
		return nil
	}
	w.secretsRead = false
	if err := w.retakeBranch(ctx); err != nil {
		return err
	}
	w.worktree, err = lend.Open(w.root)
	if err == nil && !w.newWorktree {
		w.lentInGit, err = workspace.LentInGit(ctx, w.worktree)
	}
	if err == nil {
		needsCopy := func(folder string) bool {
			return w.tracksLent(folder) || !sandbox.HoldsLayers(lend.StateOf(w.root)) || !proc.CanRemoveOverlays()
		}
		err = w.worktree.Copy(ctx, needsCopy)
	}
	if err != nil {
		return lend.Failure(ctx, err)
	}
	return nil
}

// retakeBranch checks the worktree's branch out for as long as the job runs, unless it only reads.
func (w *Work) retakeBranch(ctx context.Context) error {
	if !w.spec.Worktree && !slices.Contains(w.lockKeys(), w.root) {
		return nil
	}
	branch, why, err := workspace.RetakeBranch(ctx, w.root, branchOf(w.run.ID()))
	if err != nil {
		return event.Failf(event.StartFailed, "the worktree cannot have its branch back: %v", err).
			WithHint("check the branch out in " + w.root + " yourself, or start a new run")
	}
	w.afterKill = branch == "" && !w.newWorktree // Any other job has freed the branch.
	if why != "" {
		w.warn(why + ", so the work goes on at " + branch)
	}
	if w.spec.Worktree {
		w.branch = cmp.Or(branch, w.branch)
	}
	if w.spec.Worktree || branch != "" {
		w.hold(func() { w.freeBranch(ctx) })
	}
	return nil
}

// tracksLent reports whether the tracker follows a lent folder as it does any
// ignored one. It does not see into an overlay, so such a folder is copied.
func (w *Work) tracksLent(folder string) bool {
	return slices.Contains(w.lentInGit, folder) || workspace.Scope{Protect: w.protected}.ProtectsLent(folder)
}

// markLeftovers is for a job whose work is all committed. What was copied in, or left by its set-up
// or check, does not keep the worktree from being removed.
func (w *Work) markLeftovers() {
	if w.newWorktree && (w.copied || w.spec.Setup != "" || w.spec.Check != "" || w.flow != nil) {
		_ = workspace.MarkLeftovers(w.root) // Without the mark, a removal needs --force.
	}
}

func (w *Work) freeBranch(ctx context.Context) {
	w.warnIf(workspace.FreeBranch(context.WithoutCancel(ctx), w.root), "the branch is still checked out in the worktree")
}

// addWorktree moves the job to a worktree of its own, if it asks for one and has not resumed one.
func (w *Work) addWorktree(ctx context.Context) error {
	if !w.spec.Worktree || w.branch != "" {
		return nil
	}
	branch := cmp.Or(w.spec.Branch, branchOf(w.run.ID()))
	path := w.runner.worktreeOf(w.run.ID())
	dir := w.run.Job().Dir // A job that was cut off has its worktree already.
	if made, err := filepath.EvalSymlinks(path); err != nil || !strings.HasPrefix(dir, made) {
		if err == nil && !paths.Exists(w.runner.snapshots(w.run.ID())) {
			// The cut came during the checkout, before any agent. What stays in the way is reported below.
			_ = workspace.RemoveWorktree(ctx, path, branch)
			_ = os.RemoveAll(path)
		}
		dir, err = w.makeWorktree(ctx, path, branch)
		if err != nil {
			return err
		}
	}
	w.spec.Dir = dir
	w.branch = branch
	w.root = rootOf(dir)
	w.run.Update(job.Job{Dir: dir})
	w.Step("working in %s, on the branch %s", dir, branch)
	return nil
}

// makeWorktree checks a new worktree out at path, and gives it the dependencies of
// the job's workspace. It returns the folder there that corresponds to the workspace.
func (w *Work) makeWorktree(ctx context.Context, path, branch string) (dir string, err error) {
	base, err := w.baseOfWorktree(ctx)
	if err == nil {
		dir, err = workspace.AddWorktree(ctx, w.spec.Dir, path, branch, base)
	}
	if err != nil {
		return "", event.CauseOf(err, event.Usage)
	}
	origin := lend.Worktree{Root: w.root}
	if w.runner.isWorktree(w.root) { // It passes on what it is lent.
		origin, err = lend.Open(w.root)
	}
	if err == nil {
		err = workspace.Lend(ctx, origin, rootOf(dir))
	}
	if err != nil {
		return "", errors.Join(lend.Failure(ctx, err), workspace.FreeBranch(context.WithoutCancel(ctx), path))
	}
	w.newWorktree = true
	// A step's child builds on its flow's uncommitted files, and a delegated job on its caller's.
	if owner := w.owner(); owner.parent != nil || owner.delegated() && owner.spec.Base == "" {
		w.copied, err = workspace.CopyUncommitted(ctx, w.root, path, w.ownFiles()...)
	}
	if err != nil {
		return "", fmt.Errorf("copy the uncommitted files of %s: %w", w.root, err)
	}
	return dir, nil
}

// baseOfWorktree returns the ref that the job's new worktree starts from.
func (w *Work) baseOfWorktree(ctx context.Context) (string, error) {
	if w.spec.Branch == "" {
		return w.spec.Base, nil
	}
	// A job may have been killed with the branch checked out. Its uncommitted work stays in its worktree.
	if root := workspace.HolderOf(ctx, w.spec.Dir, w.spec.Branch); w.runner.isWorktree(root) {
		if unlock, err := w.runner.Jobs.Lock(ctx, root, w.run.ID(), false); err == nil {
			_ = workspace.FreeBranch(ctx, root) // A branch that stays is refused below.
			unlock()
		}
	}
	return workspace.ContinueBranch(ctx, w.spec.Dir, w.spec.Branch, w.spec.Base, cmp.Or(w.destination, &destination{}).remote)
}
