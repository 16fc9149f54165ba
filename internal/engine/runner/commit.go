package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/forge"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// commit gives a worktree's branch the changes whatever the outcome, so that the branch alone holds all the work.
func (w *Work) commit(ctx context.Context, result *event.Result) {
	owner := w.owner()
	if w.changes == nil || owner.parent != nil || !w.spec.Worktree && (!w.spec.Commit || result.Cause != nil) {
		return
	}
	var err error
	message := w.mask(commitMessage(owner.run.Job(), w.maskedSpec(owner.spec), *result))
	result.Commit, err = w.tracker.Commit(ctx, message)
	if err == nil && result.Commit == "" && result.Cause == nil && w.spec.Worktree && w.tracker.Continued() {
		result.Commit, err = w.tracker.Supersede(ctx, owner.saysUnfinished, message)
	}
	if err == nil && result.Commit == "" && len(w.changes) > 0 { // The agent may have committed it all.
		result.Commit, err = w.tracker.NewHead(ctx)
	}
	if err == nil {
		w.warnOfFiles(w.tracker.LeftOut(), "these files were not committed, as they hold ignored or untracked files of yours")
		if len(w.tracker.LeftOut()) == 0 {
			w.markLeftovers()
		}
		return
	}
	cause, remedy := event.CauseOf(err, event.DirtyScope), "commit them with git"
	if cause.Code == event.Busy {
		remedy = cause.Hint
	}
	cause = event.Failf(cause.Code, "nothing was committed: %s", cause.Message).WithHint("the changes are still in " + w.spec.Dir + "; " + remedy)
	// A delegated job may build on its caller's uncommitted lines. The caller applies its changes, and needs no commit.
	if result.Cause == nil && !owner.delegated() {
		result.Fail(cause)
	} else {
		w.warn(cause.Message)
	}
}

// These start the first and the last line of a commit's message.
const (
	unfinishedMark = "Unfinished ("
	madeByMark     = "Made by reins job "
)

// saysUnfinished reports whether a commit's message is one that this job wrote when it failed.
func (w *Work) saysUnfinished(message string) bool {
	return strings.HasPrefix(message, unfinishedMark) && strings.Contains(message, madeByMark+w.run.ID())
}

// followBranch makes the job's branch the one that has its work, since an agent may switch.
func (w *Work) followBranch(ctx context.Context) {
	if w.branch == "" || w.tracker.Losses().Repository != nil {
		return
	}
	now := w.tracker.Branch(ctx)
	if now == "" {
		w.warn("the worktree is no longer on " + w.branch + ", but on no branch")
	} else if now != w.branch {
		w.warn("the worktree is no longer on " + w.branch + ", but on the branch " + now)
	}
	w.branch = w.mask(now)
}

// buildOnSession has the job's commit take in what the earlier jobs of its
// session left uncommitted, as far back as the last one that made a commit.
func (w *Work) buildOnSession(ctx context.Context) error {
	if !w.spec.Commit && !w.spec.Worktree {
		return nil
	}
	for _, earlier := range w.runner.resumedBy(w.run.ID()) {
		if earlier.Result == nil || earlier.Result.Commit != "" {
			break // It is to be continued, or has committed its work.
		}
		if w.runner.onlyRead(earlier.ID) {
			continue
		}
		was, err := DecodeSpec(earlier.Spec, Spec{})
		scopes := []workspace.Scope{was.scope(), w.spec.scope()}
		if w.spec.Worktree { // Its branch gets everything.
			scopes = nil
		}
		if err == nil {
			err = w.tracker.BuildOn(ctx, w.runner.snapshots(earlier.ID), scopes...)
		}
		w.warnOfCaveats(earlier.ID)
		if err != nil {
			return event.Failf(event.DirtyScope, "the commit must hold the changes of job %s, which cannot be read: %v", earlier.ID, err).
				WithHint("run without --commit, and commit with git")
		}
	}
	return nil
}

// SubjectOf says in one short line what a job was for.
func SubjectOf(j job.Job, spec Spec) string {
	const longest = 72
	line, _, _ := strings.Cut(cmp.Or(strings.TrimSpace(spec.Name), j.Prompt, "reins "+j.Kind), "\n")
	line = strings.TrimPrefix(strings.TrimLeft(line, "#"), " ") // A prompt file may begin with a heading.
	return forge.Cut(strings.TrimSpace(term.Line(cmp.Or(line, "reins "+j.Kind))), longest)
}

func answerOf(result event.Result) string {
	return strings.TrimSpace(*cmp.Or(result.FinalMessage, new("")))
}

// commitMessage returns the message for the commit of a job that has come to result.
func commitMessage(j job.Job, spec Spec, result event.Result) string {
	message := strings.TrimSpace(spec.Message)
	if message == "" {
		message = strings.TrimSpace(SubjectOf(j, spec) + "\n\n" + forge.Inert(answerOf(result)))
	}
	if result.Cause != nil {
		message = fmt.Sprintf("%s%s): %s", unfinishedMark, result.Cause.Code, message)
	}
	end := "."
	if spec.Branch != "" {
		end = workspace.BranchMark(spec.Branch)
	}
	return message + "\n\n" + madeByMark + j.ID + end
}
