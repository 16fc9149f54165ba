package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/remote"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// gitNeed names the first thing in the job that needs changes to be tracked, if any.
func (w *Work) gitNeed() string {
	if w.flow != nil && w.flow.needsGit {
		return strings.Replace(w.spec.kind(), "flow", "the flow", 1)
	}
	return w.spec.gitOption()
}

// gitOption returns the flag of the first option that needs a repository, or "".
func (s *Spec) gitOption() string {
	for _, o := range option.Table {
		if o.Has(option.NeedsGit) && option.Of(s).IsSet(o.Key) {
			return "--" + o.FlagName()
		}
	}
	return ""
}

// checkWorkspace returns the cause if the spec asks for a branch, a commit or a scope that cannot be had.
func (w *Work) checkWorkspace() error {
	switch spec, invalid := &w.spec, w.spec.scope().Validate(); {
	case spec.Branch != "" && !remote.IsBranchName(spec.Branch):
		return event.Failf(event.Usage, "%q is not a name for a branch", spec.Branch).WithHint("give --branch a name such as deps/weekly")
	case spec.Base != "" && !spec.Worktree:
		return event.Failf(event.Usage, "--base says where a worktree starts").WithHint("add --worktree, or drop --base")
	case spec.Message != "" && !spec.Worktree && !spec.Commit:
		return event.Failf(event.Usage, "--message is for a commit, and this run makes none").WithHint("add --commit or --worktree; the prompt is the argument")
	case invalid != nil:
		return invalid
	case w.root == "" && w.runner.Jobs != nil && w.gitNeed() != "": // Without a store, the spec is for another machine.
		return needsGit(w.gitNeed(), spec.Dir)
	case w.exposesHome():
		return event.Failf(event.Usage, "from %s the agent could change your whole home folder, and nothing could undo that", spec.Dir).
			WithHint("go to the project, or name it with --dir; to work here all the same, give --dir . or --access read")
	}
	return nil
}

// exposesHome reports whether a job that names no folder could write all over the home, with no snapshot to undo that.
// Terminals and cron start in the home, and services at the root.
func (w *Work) exposesHome() bool {
	if w.namesDir || w.root != "" || w.runner.Jobs == nil || w.plan == nil || !w.plan.writes() || w.spec.Access == event.AccessFull {
		return false
	}
	home, _ := os.UserHomeDir() // Without one, only the root is left to compare.
	return w.spec.Dir == "/" || home != "" && w.spec.Dir == paths.Resolve(home)
}

func needsGit(what, dir string) error {
	return event.Failf(event.Usage, "%s needs a git repository, and %s is not in one", what, dir).
		WithHint("run git init there, or work in another folder")
}

// enterWorkspace makes the worktree, takes the locks, runs the set-up and takes the first snapshot.
func (w *Work) enterWorkspace(ctx context.Context) error {
	for _, enter := range []func(context.Context) error{w.checkSessionFree, w.addWorktree, w.takeLocks, w.catchUpWithSessions, w.enterWorktree, w.setUp} {
		if err := enter(ctx); err != nil {
			return err
		}
	}
	if w.root == "" {
		return nil
	}
	if err := w.joinSession(); err != nil {
		return err
	}
	if w.onlyReads() && !w.spec.Commit && !w.spec.Worktree {
		w.changes = []event.Change{}
		return nil
	}
	if err := w.takeSnapshot(ctx); err != nil {
		return err
	}
	if w.tracker.Continued() {
		if err := w.checkFinishedWork(); err != nil {
			return err
		}
		w.observe(ctx)
		w.warnOfCaveats(w.run.ID())
	}
	return w.buildOnSession(ctx)
}

func (w *Work) warnOfCaveats(id string) {
	for _, caveat := range workspace.Caveats(w.runner.snapshots(id)) {
		w.warn("job " + id + " was cut off; " + caveat)
	}
}

// onlyReads reports whether the job's agents cannot write, so that whatever changes is other people's work.
func (w *Work) onlyReads() bool { return !slices.ContainsFunc(w.seats, (*seat).writes) }

// ownFiles returns what is no change of the run's: what reins and its caller write, and the lent folders that are not tracked.
func (w *Work) ownFiles() []string {
	own := append([]string{w.runner.Jobs.Home()}, w.opts.Own...)
	for _, folder := range w.worktree.Folders {
		path := filepath.Join(w.worktree.Root, folder)
		if !w.tracksLent(folder) && paths.Resolve(path) == path { // A link in its place could lead to the project's files.
			own = append(own, path)
		}
	}
	return own
}

// takeSnapshot starts the tracker. Without it no agent may start, since nothing could be undone.
func (w *Work) takeSnapshot(ctx context.Context) (err error) {
	followed := append([]string{CheckoutSettings}, w.protected...) // Even if git ignores them.
	w.tracker, err = workspace.Begin(ctx, w.spec.Dir, w.runner.snapshots(w.run.ID()), followed, w.ownFiles()...)
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return event.Failf(event.StartFailed, "no agent was started, because there is no room for the workspace's snapshot: %v", err).
			WithHint("free space for " + w.runner.Jobs.Home() + ", as with reins jobs prune, or set REINS_HOME to a folder on another disk")
	case err != nil:
		return event.Failf(event.StartFailed, "no agent was started, because the workspace's snapshot failed: %v", err).
			WithHint("install git or repair the repository, so that git status works in it")
	}
	w.hold(func() { _ = w.tracker.Close() }) // It only frees space.
	w.tracker.MarkSecrets(w.secrets())
	if err := w.tracker.WatchLent(w.worktree); err != nil {
		return err
	}
	w.tracker.NewWorktree = w.newWorktree && !w.copied
	w.warnOfFiles(w.tracker.PastLimit(), "undo may be unable to bring these back, as they pass the limit of 1 GiB or 100,000 files")
	w.changes = []event.Change{}
	return w.findCheckedCommit()
}

// observe brings the list of changed files up to date, even for a cancelled job.
func (w *Work) observe(ctx context.Context) {
	w.secretsRead = false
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

// leaveWorkspace commits the job's changes if it should, notes for undo what the
// check wrote, and warns of what the job did that its changed files do not show.
func (w *Work) leaveWorkspace(ctx context.Context, result *event.Result) {
	if !w.onlyReads() {
		names, err := w.tracker.TakenIn(ctx) // reins does not rewrite the agent's commits.
		w.warnOfFiles(names, "the agent itself committed content that was ignored or uncommitted before the run, so look before you push")
		if w.trackErr == nil {
			w.warnIf(err, "the agent's own commits could not be read, so look at them before you push")
		}
	}
	if w.spec.Worktree { // Its commit is made whatever the outcome, and may add a killed job's work.
		w.commit(ctx, result)
		w.checkBranchScope(ctx, result)
	} else {
		if !w.onlyReads() {
			w.checkBranchScope(ctx, result)
		}
		w.commit(ctx, result)
	}
	w.overlookCheck(ctx)
	if losses := w.tracker.Losses(); !w.onlyReads() {
		w.warnOfFiles(losses.Ignored, "ignored files were deleted, moved or overwritten, and reins jobs undo "+w.run.ID()+" brings them back")
		w.warnOfFiles(losses.ForGood, "ignored files that were too large to keep were deleted or overwritten")
		w.warnIf(losses.Repository, "undo brings back the files, but not git's own data")
	}
	w.followBranch(ctx)
}

// lockKeys names what the job must have to itself. A worktree that is yet to be made is nobody else's.
func (w *Work) lockKeys() (keys []string) {
	apart := w.spec.Worktree && w.branch == ""
	if !apart && (!w.onlyReads() || w.spec.Commit || w.spec.Setup != "") {
		keys = append(keys, cmp.Or(w.root, w.spec.Dir))
	}
	if w.spec.Resume != "" {
		keys = append(keys, "session "+w.spec.Resume)
	}
	return keys
}

// takeLocks takes those of the job's locks that its caller does not hold for it.
func (w *Work) takeLocks(ctx context.Context) (err error) {
	keys := w.lockKeys()
	for _, key := range keys {
		if err == nil && !slices.Contains(w.opts.Locked, key) {
			err = w.lock(ctx, key)
		}
	}
	if err == nil && !w.spec.Worktree && slices.Contains(keys, w.root) {
		w.hold(w.runner.takeOver(ctx, w.root, w.run.ID()))
	}
	return err
}

// checkSessionFree refuses a resumed session that another job is still using, unless this one can wait for it.
func (w *Work) checkSessionFree(context.Context) error {
	if w.sessionHolder == "" || w.sessionHolder == w.run.ID() {
		return nil
	}
	if err := jobstore.RefuseParent(w.sessionHolder, "the session"); err != nil {
		return err
	}
	if !w.spec.Queue {
		return event.Failf(event.Busy, "job %s is still using the session", w.sessionHolder).WithHint("wait for your turn with --queue")
	}
	return nil
}

// awaitSession waits while the job id is running. The locks, which give those who wait their order, do not cover
// that: a session's first job takes none if it only reads, and any job lets go of them just before it ends.
func (w *Work) awaitSession(ctx context.Context, id string) error {
	return w.waitInLine(ctx, "job "+id+" is still using the session", func(ctx context.Context, inLine func()) error {
		inLine()
		for ctx.Err() == nil {
			// One that has gone back to waiting may need the locks that this job holds.
			if other, err := w.runner.Jobs.Get(id); err != nil || other.State != job.Running {
				return nil
			}
			time.Sleep(20 * time.Millisecond)
		}
		return ctx.Err()
	})
}

// lock gives the job the sole use of key.
func (w *Work) lock(ctx context.Context, key string) error {
	unlock, err := w.runner.Jobs.Lock(ctx, key, w.run.ID(), false)
	if err != nil && w.spec.Queue && !errors.Is(err, jobstore.ErrParent) {
		err = w.waitInLine(ctx, event.CauseOf(err, event.Busy).Message, func(ctx context.Context, inLine func()) (err error) {
			unlock, err = w.runner.Jobs.LockInOrder(ctx, key, w.run.ID(), inLine)
			return err
		})
	}
	if err == nil {
		w.hold(unlock)
	}
	return err
}

// QueuedStep starts the step in which a job says what it waits for.
const QueuedStep = "queued: "

// waitInLine shows the job as waiting while wait runs, within the queue's limit.
// wait calls inLine once the job has its place, which --detach returns on.
func (w *Work) waitInLine(ctx context.Context, why string, wait func(ctx context.Context, inLine func()) error) error {
	w.run.SetWaiting(true)
	defer w.run.SetWaiting(false)
	w.secretsRead = false
	if limit := w.opts.QueueLimit; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, event.Failf(event.Busy, "no turn came in %v: %s", limit, why).
			WithHint("try again when that job has ended, or give each run a workspace of its own"))
		defer cancel()
	}
	err := wait(ctx, func() { w.Step("%s%s", QueuedStep, why) })
	if err != nil && ctx.Err() != nil {
		return eventops.Interruption(ctx)
	}
	return err
}
