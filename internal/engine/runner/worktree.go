package runner

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/process/lend"
	"github.com/reins/reins/internal/process/sandbox"
)

// lendTo gives the new worktree that holds dir the dependencies of the job's workspace.
func (w *Work) lendTo(ctx context.Context, dir string) error {
	origin, err := w.runner.worktreeAt(w.root)
	if err == nil {
		err = workspace.Lend(ctx, origin, rootOf(dir))
	}
	if err != nil {
		return lend.Failure(ctx, err)
	}
	return nil
}

// worktreeAt returns what the checkout at root is lent, which is nothing unless it is a job's worktree.
func (r *Runner) worktreeAt(root string) (lend.Worktree, error) {
	if !r.isWorktree(root) {
		return lend.Worktree{Root: root}, nil
	}
	return lend.Open(root)
}

func (r *Runner) isWorktree(root string) bool {
	id := filepath.Base(filepath.Dir(root))
	return filepath.Base(root) == worktreeFolder && paths.Resolve(r.Jobs.Dir(id)) == filepath.Dir(root)
}

// enterWorktree readies the workspace if it is this job's worktree or an earlier
// one's. The caller must call leave, also after an error.
func (w *Work) enterWorktree(ctx context.Context) (leave func(), err error) {
	leave = func() {}
	if !w.runner.isWorktree(w.root) {
		return leave, nil
	}
	w.forgetSecrets()
	w.worktree, err = lend.Open(w.root)
	if err == nil {
		err = w.worktree.Copy(ctx, w.needsCopy)
	}
	if err != nil {
		return leave, lend.Failure(ctx, err)
	}
	if !w.spec.Worktree && !slices.Contains(w.lockKeys(), w.root) {
		return leave, nil
	}
	branch, why, err := workspace.RetakeBranch(ctx, w.root, branchOf(w.run.ID()))
	if err != nil {
		return leave, event.Failf(event.StartFailed, "the worktree cannot have its branch back: %v", err).
			WithHint("check the branch out in " + w.root + " yourself, or start a new run")
	}
	if why != "" {
		w.warn(why + ", so the work goes on at " + branch)
	}
	if w.spec.Worktree && branch != "" {
		w.branch = branch
	}
	if w.spec.Worktree || branch != "" {
		leave = func() { w.freeBranch(context.WithoutCancel(ctx)) }
	}
	return leave, nil
}

// needsCopy reports whether a lent folder cannot be an overlay.
func (w *Work) needsCopy(folder string) bool {
	return w.tracksLent(folder) || !sandbox.HoldsLayers(lend.StateOf(w.root))
}

// tracksLent reports whether the tracker follows a lent folder as it does any
// ignored one. It does not see into an overlay, so such a folder is copied.
func (w *Work) tracksLent(folder string) bool {
	return workspace.Scope{Protect: w.protected()}.ProtectsLent(folder) || w.worktree.GetsRemoved(folder)
}

// untrackedFolders returns the lent folders that the tracker leaves out.
func (w *Work) untrackedFolders() (folders []string) {
	for _, folder := range w.worktree.Folders {
		path := filepath.Join(w.worktree.Root, folder)
		if !w.tracksLent(folder) && paths.Resolve(path) == path { // A link in its place could lead to the project's files.
			folders = append(folders, path)
		}
	}
	return folders
}

// markLeftovers is for a job whose work is all committed. What was copied in, or left by its set-up
// or check, does not keep the worktree from being removed.
func (w *Work) markLeftovers() {
	if w.newWorktree && (w.copied || w.spec.Setup != "" || w.spec.Check != "" || w.flow != nil) {
		_ = workspace.MarkLeftovers(w.root) // Without the mark, a removal needs --force.
	}
}

func (w *Work) freeBranch(ctx context.Context) {
	if err := workspace.FreeBranch(ctx, w.root); err != nil {
		w.warn("the branch is still checked out in the worktree: " + err.Error())
	}
}

// freeBranchOfKilledJob frees the named branch if a job was killed with it checked
// out. That job's uncommitted work stays in its worktree. A branch that stays is refused later.
func (w *Work) freeBranchOfKilledJob(ctx context.Context) {
	root := workspace.HolderOf(ctx, w.spec.Dir, w.spec.Branch)
	if !w.runner.isWorktree(root) {
		return
	}
	if unlock, err := w.runner.Jobs.Lock(ctx, root, w.run.ID(), false); err == nil {
		defer unlock()
		_ = workspace.FreeBranch(ctx, root)
	}
}

// keepCheckFromOrigin sees to it that a check tests the worktree's code, and returns its environment.
func (w *Work) keepCheckFromOrigin(ctx context.Context, env []string, access event.Access) ([]string, error) {
	if w.tracker != nil {
		if err := w.tracker.OutdateBuilds(w.worktree); err != nil {
			return nil, err
		}
	}
	if access != event.AccessFull && sandbox.Unavailable() == "" {
		return env, nil
	}
	if link := w.worktree.LinkToOrigin(); link != "" {
		return nil, event.Failf(event.CheckFailed, "the check was not run, because the link %s leads out of the worktree to the origin's code", link).
			WithHint("commit it as a relative link, or run without --worktree")
	}
	return w.worktree.Outside(ctx, env)
}
