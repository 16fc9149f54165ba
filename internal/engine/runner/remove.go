package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// Prune deletes the jobs that ended before a time, with their worktrees and
// branches. It spares a job whose worktree is in use or holds work that is not merged.
func (r *Runner) Prune(ctx context.Context, before time.Time) (pruned, spared []job.Job, err error) {
	c := &cleaner{Runner: r}
	pruned, err = r.Jobs.Prune(before, func(j job.Job) bool {
		gone := c.clean(ctx, j, false) == nil
		if !gone {
			spared = append(spared, j)
		}
		return gone
	})
	return pruned, spared, err
}

// Remove deletes an ended job and its child jobs, with their worktrees and
// branches. Unless force is set, it refuses work that is merged nowhere, as [event.DirtyScope].
func (r *Runner) Remove(ctx context.Context, j job.Job, force bool) error {
	if err := checkEnded(j); err != nil {
		return err
	}
	if err := (&cleaner{Runner: r}).clean(ctx, j, force); err != nil {
		return err
	}
	removed, err := r.Jobs.Remove([]string{j.ID}, nil)
	if err == nil && j.Batch != "" && len(removed) == 0 {
		return event.Failf(event.Busy, "the record of job %s stays, because its batch has runs to go", j.ID).
			WithHint("let the batch finish, or drop what is left with reins jobs cancel --batch " + j.Batch)
	}
	return err
}

// A cleaner removes what jobs have in their repositories.
type cleaner struct {
	*Runner
	// fetched has each folder and base whose remote has been asked for merges.
	fetched [][2]string
}

// clean removes the worktrees and branches of a job and of its children.
func (c *cleaner) clean(ctx context.Context, j job.Job, force bool) error {
	children, err := c.Jobs.List(job.Filter{Parent: j.ID})
	for _, child := range children {
		err = cmp.Or(err, checkEnded(child))
	}
	if err == nil {
		err = c.cleanOwn(ctx, j, force)
	}
	for _, child := range children {
		if err == nil { // If the job has a branch, the work that it did not take from its children was rejected.
			err = c.cleanOwn(ctx, child, force || j.Result.Branch != "")
		}
	}
	return err
}

// cleanOwn removes a job's own worktree and branch.
func (c *cleaner) cleanOwn(ctx context.Context, j job.Job, force bool) error {
	path := paths.Resolve(c.worktreeOf(j.ID))
	origin := originOf(j)
	if !paths.Exists(path) && j.Result.Branch == "" { // A removal that was killed may have left a part of the worktree.
		return workspace.RemoveWorktree(ctx, path, branchOf(j.ID))
	}
	unlock, err := c.Jobs.Lock(ctx, cmp.Or(rootOf(j.Dir), path), j.ID, false)
	if err != nil {
		return event.CauseOf(err, event.Busy).WithHint("try again when that job has ended")
	}
	defer unlock()
	if rootOf(origin) == "" && (force || !paths.Exists(path)) {
		return nil // The repository is gone, and the worktree's files go with the job's folder.
	}
	origin = cmp.Or(rootOf(origin), origin)
	branch := branchMadeFor(ctx, j, origin)
	if !force {
		if err := c.checkMerged(ctx, j, origin, path, branch); err != nil {
			return err
		}
	}
	others, err := c.othersOnBranch(j, branch)
	if err != nil {
		return err
	} else if len(others) > 0 { // It goes with the last job that has work on it.
		return workspace.RemoveWorktree(ctx, path, "")
	}
	if err := workspace.RemoveWorktree(ctx, path, branch); err != nil {
		return err
	}
	return workspace.DeleteBranch(ctx, origin, branch)
}

// branchMadeFor returns the branch that a job worked on, if reins made it, and else the name that its own would have.
func branchMadeFor(ctx context.Context, j job.Job, origin string) string {
	spec, _ := DecodeSpec(j.Spec, Spec{}) // A job that was cut off has its branch only here. A listing has no spec.
	for _, branch := range []string{j.Result.Branch, spec.Branch} {
		if branch != "" && workspace.MadeByJob(ctx, origin, branch) {
			return branch
		}
	}
	return branchOf(j.ID)
}

// checkMerged refuses a worktree or a branch with work that is merged nowhere.
// For a branch that was pushed, it first asks the remote.
func (c *cleaner) checkMerged(ctx context.Context, j job.Job, origin, path, branch string) error {
	isUnmerged := func() (bool, error) {
		if paths.Exists(path) {
			return workspace.Unmerged(ctx, path, branch)
		}
		return workspace.BranchUnmerged(ctx, origin, branch)
	}
	unmerged, err := isUnmerged()
	var fetchErr error
	if key := [2]string{origin, c.storedText(j.ID, baseFile)}; unmerged && !slices.Contains(c.fetched, key) {
		if rm, err := workspace.OpenRemote(ctx, origin); err == nil && (j.Result.PullRequest != nil || rm.WasPushed(ctx, branch)) {
			c.fetched = append(c.fetched, key)
			_, _ = signIn(ctx, rm) // git may need no forge's login.
			fetchErr = rm.FetchTargets(ctx, key[1])
			unmerged, _ = isUnmerged()
		}
	}
	if !unmerged && err == nil {
		return nil
	}
	cause := event.Failf(event.DirtyScope, "job %s has work that is merged nowhere, on the branch %s or uncommitted in its worktree", j.ID, branch)
	if err := errors.Join(err, fetchErr); err != nil {
		cause.Message = "cannot tell whether the work of job " + j.ID + " is merged: " + event.CauseOf(err, event.DirtyScope).Message
	}
	return cause.WithHint("merge it, or discard it with reins jobs rm --force " + j.ID)
}

// othersOnBranch returns the ended jobs, outside j's family, that have their work on a branch of its repository.
func (r *Runner) othersOnBranch(j job.Job, branch string) ([]job.Job, error) {
	root := rootOf(originOf(j))
	jobs, err := r.Jobs.List(job.Filter{Dir: cmp.Or(root, j.Dir)})
	return slices.DeleteFunc(jobs, func(other job.Job) bool {
		family := other.ID == j.ID || other.ID == j.Parent || other.Parent == j.ID
		return family || other.Result == nil || branch == "" || other.Result.Branch != branch || rootOf(other.Origin) != root
	}), err
}
