package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// checkScope returns the cause if the job has changed what it must not, or cannot tell.
func (w *Work) checkScope() *event.Cause {
	if w.trackErr != nil && w.gitNeed() != "" {
		return w.unsoundRepository(w.trackErr)
	}
	if files := w.outsideScope(w.changes); len(files) > 0 {
		return w.outOfScope("run", files).
			WithHint(fmt.Sprintf("see them with reins jobs diff %[1]s, and take the run back with reins jobs undo %[1]s", w.run.ID()))
	}
	return nil
}

// checkStepScope is checkScope, and also holds a step's own changes to its own scope.
func (w *Work) checkStepScope(st *step, changes []event.Change) *event.Cause {
	cause := w.checkScope()
	if files := st.spec.scope().Violations(changes); len(files) > 0 {
		return cmp.Or(cause, w.outOfScope("step", files))
	}
	return cause
}

// checkBranchScope fails a result that has succeeded if the branch has gained what is outside the job's scope.
// That can be more than the job's changes: an agent may commit a file and then put it back,
// and a resume builds on the commits and the work of a job that was killed.
func (w *Work) checkBranchScope(ctx context.Context, result *event.Result) {
	committed, err := w.tracker.Committed(ctx, w.checkedCommit)
	files := w.outsideScope(committed)
	if len(files) > 0 && !w.spec.Worktree { // The user may have committed their own edits meanwhile.
		var dirty []string
		dirty, err = w.tracker.Dirty(ctx, ".")
		files = slices.DeleteFunc(files, func(name string) bool { return slices.Contains(dirty, name) })
	}
	var cause *event.Cause
	if err != nil && w.gitNeed() != "" {
		cause = w.unsoundRepository(err)
	} else if len(files) > 0 {
		cause = w.outOfScope("run", files).WithHint(strings.TrimSpace("the branch's commits have them; see them with git log --stat " + w.branch))
	}
	if cause != nil && result.Cause == nil {
		result.Fail(cause)
	}
}

// findCheckedCommit notes where the commits begin that [Work.checkBranchScope] must look at.
// A worktree's job stores that, for the job that goes on if it is killed.
func (w *Work) findCheckedCommit() error {
	w.checkedCommit = w.tracker.StartCommit()
	if !w.spec.Worktree {
		return nil
	}
	if w.afterKill {
		w.checkedCommit = cmp.Or(w.runner.storedText(w.run.ID(), checkedFile), w.runner.storedText(w.resumed, checkedFile), w.checkedCommit)
	}
	return w.store(checkedFile, w.checkedCommit)
}

func (w *Work) unsoundRepository(err error) *event.Cause {
	return event.Failf(event.OutOfScope, "%s needs a sound repository: %v", w.gitNeed(), err).
		WithHint("inspect the repository by hand: the agent may have damaged it")
}

// outsideScope returns the paths of the changes that the job must not make. A child is held to its parent's scope too.
func (w *Work) outsideScope(changes []event.Change) []string {
	whole := cmp.Or(w.parent, w)
	files := slices.Concat(w.spec.scope().Violations(changes), whole.spec.scope().Violations(changes))
	for _, file := range changes {
		if !strings.HasPrefix(file.Path, whole.confined) || whole.spec.changesSettings(file.Path) {
			files = append(files, file.Path)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// outOfScope returns the cause for files that the run or a step must not have
// changed. It notes them for [Runner.checkEarlierScopes].
func (w *Work) outOfScope(whose string, files []string) *event.Cause {
	noted := w.runner.storedText(w.run.ID(), outsideFile) + strings.Join(files, "\x00") + "\x00"
	w.warnIf(w.store(outsideFile, noted), "a later job could push the changes that are out of scope")
	return event.Failf(event.OutOfScope, "files outside the %s's scope were changed: %s", whose, workspace.NameFiles(files))
}

// checkEarlierScopes refuses a branch that still has what an earlier job on it
// changed outside its scope. A later job's own checks see only its own changes.
func (r *Runner) checkEarlierScopes(ctx context.Context, j job.Job, base, commit string) error {
	others, err := r.othersOnBranch(j, j.Result.Branch)
	for _, other := range slices.Concat(others, r.resumedBy(j.ID)) { // A resume may have gone on at a new branch.
		noted := r.storedText(other.ID, outsideFile)
		if noted == "" {
			continue
		}
		files, err := workspace.FilesSince(ctx, originOf(j), base, commit)
		if err != nil {
			return err
		}
		outside := strings.Split(noted, "\x00")
		files = slices.DeleteFunc(files, func(name string) bool { return !slices.Contains(outside, name) })
		if len(files) > 0 {
			return event.Failf(event.PushFailed, "nothing was pushed, because the branch has what job %s changed outside its scope: %s", other.ID, workspace.NameFiles(files)).
				WithHint("take those changes back, or accept them with reins jobs rm --force " + other.ID)
		}
	}
	return err
}
