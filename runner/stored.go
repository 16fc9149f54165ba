package runner

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
	"github.com/reins/reins/workspace"
)

// snapshots returns the folder that holds an ended job's changes.
func (r *Runner) snapshots(j job.Job) (string, error) {
	if !j.State.Ended() {
		return "", event.Failf(event.Busy, "job %s is still %s", j.ID, j.State).WithHint("wait for it with reins jobs wait " + j.ID)
	}
	if j.Result.ChangedFiles == nil {
		return "", event.Failf(event.Usage, "the changes of job %s were not recorded", j.ID).
			WithHint("reins records them in a git repository, for a run that it sees to its end")
	}
	return filepath.Join(r.Jobs.Dir(j.ID), snapshotFolder), nil
}

// Diff writes what an ended job changed as a patch for git apply.
func (r *Runner) Diff(ctx context.Context, j job.Job, out io.Writer) error {
	store, err := r.snapshots(j)
	if err != nil || len(j.Result.ChangedFiles) == 0 {
		return err
	}
	return workspace.Diff(ctx, store, out)
}

// Undo puts the files that an ended job changed back as they were just before
// it, and returns them. If one has changed since, it changes nothing.
func (r *Runner) Undo(ctx context.Context, j job.Job) ([]event.Change, error) {
	store, err := r.snapshots(j)
	if err != nil {
		return nil, err
	}
	if len(j.Result.ChangedFiles) == 0 {
		return []event.Change{}, nil
	}
	root, err := workspace.StoredRoot(store)
	if err != nil {
		return nil, err
	}
	unlock, err := r.Jobs.Lock(ctx, root, j.ID, false)
	if err != nil {
		return nil, event.CauseOf(err, event.Busy).WithHint("undo it when that job has ended")
	}
	defer unlock()
	return workspace.Undo(ctx, store)
}

// Prune deletes the jobs that ended before a time, with their worktrees and
// branches. It spares a job whose worktree is in use or holds work that is not merged.
func (r *Runner) Prune(ctx context.Context, before time.Time) (pruned, spared []job.Job, err error) {
	pruned, err = r.Jobs.Prune(before, func(j job.Job) bool {
		gone := r.removeWorktree(ctx, j.ID)
		if !gone {
			spared = append(spared, j)
		}
		return gone
	})
	return pruned, spared, err
}

func (r *Runner) removeWorktree(ctx context.Context, id string) bool {
	path, err := filepath.EvalSymlinks(filepath.Join(r.Jobs.Dir(id), worktreeFolder))
	if err != nil {
		return os.IsNotExist(err)
	}
	unlock, err := r.Jobs.Lock(ctx, path, id, false)
	if err != nil {
		return false
	}
	defer unlock()
	unmerged, err := workspace.Unmerged(ctx, path, branchOf(id))
	return err == nil && !unmerged && workspace.RemoveWorktree(ctx, path, branchOf(id)) == nil
}

func branchOf(job string) string { return "reins/" + job }
