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
	"syscall"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

func (s Spec) scope() workspace.Scope { return workspace.Scope{Only: s.Only, Protect: s.Protect} }

// gitNeed names the first thing in the job that needs changes to be tracked, if any.
func (w *Work) gitNeed() string {
	if w.flow != nil && w.flow.needsGit {
		return strings.Replace(w.spec.kind(), "flow", "the flow", 1)
	}
	for _, o := range option.Table {
		if o.Has(option.NeedsGit) && option.Of(&w.spec).IsSet(o.Key) {
			return "--" + o.FlagName()
		}
	}
	return ""
}

func (w *Work) resolveWorkspace() error {
	if w.spec.Base != "" && !w.spec.Worktree {
		return event.Failf(event.Usage, "--base says where a worktree starts").WithHint("add --worktree, or drop --base")
	}
	if w.spec.Message != "" && !w.spec.Worktree && !w.spec.Commit {
		return event.Failf(event.Usage, "--message is for a commit, and this run makes none").WithHint("add --commit or --worktree; the prompt is the argument")
	}
	if err := w.spec.scope().Validate(); err != nil {
		return event.CauseOf(err, event.Usage)
	}
	// A runner without a store only checks a spec for another machine, which will have the repository.
	if w.root == "" && w.runner.Jobs != nil && w.gitNeed() != "" {
		return needsGit(w.gitNeed(), w.spec.Dir)
	}
	return nil
}

func needsGit(what, dir string) error {
	return event.Failf(event.Usage, "%s needs a git repository, and %s is not in one", what, dir).
		WithHint("run git init there, or name another folder with --dir")
}

// enterWorkspace makes the worktree, takes the locks, runs the set-up and takes the first snapshot.
// The caller must call release, also after an error.
func (w *Work) enterWorkspace(ctx context.Context) (release func(), err error) {
	var held []func()
	release = func() {
		for _, letGo := range slices.Backward(held) {
			letGo()
		}
	}
	if err := w.awaitSession(ctx); err != nil {
		return release, err
	}
	if w.spec.Worktree && w.branch == "" {
		if err := w.addWorktree(ctx); err != nil {
			return release, err
		}
	}
	for _, key := range w.lockKeys() {
		if slices.Contains(w.opts.Locked, key) {
			continue
		}
		unlock, err := w.lock(ctx, key)
		if err != nil {
			return release, err
		}
		held = append(held, unlock)
	}
	if w.root == "" {
		return release, w.setUp(ctx)
	}
	if !w.spec.Worktree && slices.Contains(w.lockKeys(), w.root) {
		held = append(held, w.runner.takeOver(ctx, w.root, w.run.ID()))
	}
	leave, err := w.enterWorktree(ctx)
	held = append(held, leave)
	if err != nil {
		return release, err
	}
	if err := w.setUp(ctx); err != nil {
		w.markLeftovers()
		return release, err
	}
	if err := w.joinSession(); err != nil {
		return release, err
	}
	if w.onlyReads() && !w.spec.Commit && !w.spec.Worktree {
		w.changes = []event.Change{}
		return release, nil
	}
	if err := w.takeSnapshot(ctx); err != nil {
		return release, err
	}
	held = append(held, func() { _ = w.tracker.Close() }) // It only frees space.
	if w.tracker.Continued() {
		if err := w.checkFinishedWork(); err != nil {
			return release, err
		}
		w.observe(ctx)
		w.warnOfCaveats(w.run.ID())
	}
	return release, w.buildOnSession(ctx)
}

// onlyReads reports whether the job's agents cannot write, so that whatever changes is other people's work.
func (w *Work) onlyReads() bool {
	if w.flow != nil {
		return !(&plan{seats: w.flow.seats}).writes()
	}
	return !w.plan.writes()
}

// protected returns the globs that the job or any of its steps protects.
func (w *Work) protected() []string {
	if w.flow != nil {
		return slices.Concat(w.spec.Protect, w.flow.protect)
	}
	return w.spec.Protect
}

// ownFiles returns what reins and its caller write during a run, which is no change of the run's.
func (w *Work) ownFiles() []string {
	return slices.Concat([]string{w.runner.Jobs.Home()}, w.opts.Own, w.untrackedFolders())
}

// takeSnapshot starts the tracker. Without it no agent may start, since nothing could be undone.
func (w *Work) takeSnapshot(ctx context.Context) (err error) {
	followed := append([]string{CheckoutSettings}, w.protected()...) // Even if git ignores them.
	w.tracker, err = workspace.Begin(ctx, w.spec.Dir, w.runner.snapshots(w.run.ID()), followed, w.ownFiles()...)
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return event.Failf(event.StartFailed, "no agent was started, because there is no room for the workspace's snapshot: %v", err).
			WithHint("free space for " + w.runner.Jobs.Home() + ", as with reins jobs prune, or set REINS_HOME to a folder on another disk")
	case err != nil:
		return event.Failf(event.StartFailed, "no agent was started, because the workspace's snapshot failed: %v", err).
			WithHint("install git or repair the repository, so that git status works in it")
	}
	w.tracker.MarkSecrets(w.secrets())
	w.tracker.NewWorktree = w.newWorktree && !w.copied
	if large := w.tracker.PastLimit(); len(large) > 0 {
		w.warn("undo may be unable to bring these back, as they pass the limit of 1 GiB or 100,000 files: " + workspace.NameFiles(large))
	}
	w.changes = []event.Change{}
	return nil
}

func (w *Work) addWorktree(ctx context.Context) error {
	branch := cmp.Or(w.spec.Branch, branchOf(w.run.ID()))
	path := w.runner.worktreeOf(w.run.ID())
	dir := w.run.Job().Dir // A job that was cut off has its worktree already.
	if made, err := filepath.EvalSymlinks(path); err != nil || !strings.HasPrefix(dir, made) {
		if _, noStart := os.Stat(w.runner.snapshots(w.run.ID())); err == nil && noStart != nil {
			// The cut came during the checkout, before any agent. What stays in the way is reported below.
			_, _ = workspace.RemoveWorktree(ctx, path, branch), os.RemoveAll(path)
		}
		base, err := w.baseOfWorktree(ctx)
		if err == nil {
			dir, err = workspace.AddWorktree(ctx, w.spec.Dir, path, branch, base)
		}
		if err != nil {
			return event.CauseOf(err, event.Usage)
		}
		if err := w.lendTo(ctx, dir); err != nil {
			return errors.Join(err, workspace.FreeBranch(context.WithoutCancel(ctx), path))
		}
		w.newWorktree = true
		if from := cmp.Or(w.copyFrom, w.callersCheckout()); from != "" {
			w.copied, err = workspace.CopyUncommitted(ctx, from, path, w.ownFiles()...)
			if err != nil {
				return fmt.Errorf("copy the uncommitted files of %s: %w", from, err)
			}
		}
	}
	w.spec.Dir, w.branch = dir, branch
	w.root, _ = workspace.Root(dir)
	w.run.Update(job.Job{Dir: dir})
	w.Step("working in %s, on the branch %s", dir, branch)
	return nil
}

// observe brings the list of changed files up to date, even for a cancelled job.
func (w *Work) observe(ctx context.Context) {
	w.forgetSecrets()
	if w.tracker == nil {
		return
	}
	ctx = context.WithoutCancel(ctx)
	w.trackErr = nil
	if w.onlyReads() {
		w.trackErr = w.tracker.Overlook(ctx)
	}
	if w.trackErr == nil {
		w.changes, w.trackErr = w.tracker.Changes(ctx)
	}
	if w.trackErr != nil {
		w.changes = nil
		w.warn("changed files are unknown: " + w.trackErr.Error())
		return
	}
	w.trackErr = w.tracker.Losses().Repository
}

// warnOfLosses names what the job destroyed that its changed files do not show.
func (w *Work) warnOfLosses() {
	losses := w.tracker.Losses()
	if len(losses.Ignored) > 0 {
		w.warn(fmt.Sprintf("ignored files were deleted, moved or overwritten, and reins jobs undo %s brings them back: %s", w.run.ID(), workspace.NameFiles(losses.Ignored)))
	}
	if len(losses.ForGood) > 0 {
		w.warn("ignored files that were too large to keep were deleted or overwritten: " + workspace.NameFiles(losses.ForGood))
	}
	if losses.Repository != nil {
		w.warn("undo brings back the files, but not git's own data: " + losses.Repository.Error())
	}
}

// warnOfOwnCommits names the user's content that the agent's own commits hold. reins does not rewrite those.
func (w *Work) warnOfOwnCommits(ctx context.Context) {
	names, err := w.tracker.TakenIn(ctx)
	if err != nil && w.trackErr == nil {
		w.warn("the agent's own commits could not be read, so look at them before you push: " + err.Error())
	} else if len(names) > 0 {
		w.warn("the agent itself committed content that was ignored or uncommitted before the run, so look before you push: " + workspace.NameFiles(names))
	}
}

// leaveWorkspace commits the job's changes if it should, and notes for undo what the check wrote.
func (w *Work) leaveWorkspace(ctx context.Context, result *event.Result) {
	if w.tracker == nil {
		return
	}
	if !w.onlyReads() {
		w.warnOfOwnCommits(context.WithoutCancel(ctx))
	}
	w.commit(ctx, result)
	if cause := w.checkBranchScope(context.WithoutCancel(ctx)); cause != nil && result.Cause == nil {
		result.Fail(cause)
	}
	w.overlookCheck(ctx)
	if !w.onlyReads() {
		w.warnOfLosses()
	}
}
