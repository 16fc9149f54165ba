package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/job"
)

// A job's folder holds these beside the store's own files.
const (
	snapshotFolder = "snapshot"
	worktreeFolder = "worktree"
	resumesLink    = "resumes"        // to the job before it in its session
	readerMark     = "reader"         // its agents could not write, so its changes are other people's
	promptFile     = "prompt"         // a long prompt that its spec does not have
	confinedFile   = "confined"       // the folder that its workflow was confined to, which holds for a resume too
	outsideFile    = "outside"        // the files that it changed outside its scope, each ended by a NUL
	baseFile       = "base"           // the branch or ref that its worktree started from
	checkedFile    = "checked"        // the last commit of its worktree before those that are held to its scope
	answerFile     = "answer"         // the agent's answer, which the result of a failed push does not hold
	flowFile       = "flow.json"      // its spec, with the flow itself in it, and its secrets masked
	flowFolderFile = "flow-folder"    // what the files that its flow names are relative to
	progressFile   = "progress.jsonl" // a [flow.Progress]
)

func (r *Runner) pathIn(id, name string) string { return filepath.Join(r.Jobs.Dir(id), name) }

func (r *Runner) snapshots(id string) string { return r.pathIn(id, snapshotFolder) }

// store writes a file in the job's folder.
func (w *Work) store(name, text string) error {
	return paths.Replace(filepath.Join(w.run.Dir(), name), []byte(text))
}

// originOf returns the folder that a job was given.
func originOf(j job.Job) string { return cmp.Or(j.Origin, j.Dir) }

// changesOf returns the store of an ended job's changes, or "" if it made
// none. It records them first if the job could not.
func (r *Runner) changesOf(ctx context.Context, j job.Job) (string, error) {
	if err := checkEnded(j); err != nil {
		return "", err
	}
	store := r.snapshots(j.ID)
	if r.onlyRead(j.ID) && len(j.Result.ChangedFiles) == 0 {
		return "", nil
	}
	if workspace.Interrupted(store) {
		return store, r.inWorkspace(ctx, j.ID, func() error { return workspace.Recover(ctx, store) })
	}
	if j.Result.ChangedFiles != nil && len(j.Result.ChangedFiles) == 0 && len(j.Result.Attempts)+len(j.Result.Steps) == 0 {
		return "", nil // No agent or command was started.
	}
	if j.Result.Cause != nil && j.Result.Cause.Code != event.Lost && len(j.Result.Attempts)+len(j.Result.Steps) == 0 && !paths.Exists(store) {
		return "", event.Failf(event.Usage, "job %s ended before its agent started (%s), so no changes were recorded", j.ID, j.Result.Cause.Code).
			WithHint("name an earlier job from reins jobs")
	}
	return store, nil
}

func checkEnded(j job.Job) error {
	if !j.State.Ended() {
		return event.Failf(event.Busy, "job %s is still %s", j.ID, j.State).WithHint("wait for it with reins jobs wait " + j.ID)
	}
	return nil
}

// onlyRead reports whether a job's agents could not write.
func (r *Runner) onlyRead(id string) bool { return paths.Exists(r.pathIn(id, readerMark)) }

// inWorkspace calls use with the lock on the workspace that a job's changes are in.
func (r *Runner) inWorkspace(ctx context.Context, id string, use func() error) error {
	root, err := workspace.StoredRoot(r.snapshots(id))
	if err != nil {
		return err
	}
	return r.writingIn(ctx, root, id, use)
}

// writingIn calls use with the lock on the workspace at root, in the name of a job.
func (r *Runner) writingIn(ctx context.Context, root, id string, use func() error) error {
	unlock, err := r.Jobs.Lock(ctx, root, id, false)
	if err != nil {
		return hintIfBusy(err, "try again when that job has ended")
	}
	defer unlock()
	defer r.takeOver(ctx, root, id)()
	return use()
}

// hintIfBusy returns a lock's error, with another hint if the lock was taken.
func hintIfBusy(err error, hint string) error {
	if cause, ok := errors.AsType[*event.Cause](err); ok && cause.Code == event.Busy {
		cause.Hint = hint
	}
	return err
}

// Diff writes what an ended job changed as a patch for git apply. A masked patch
// also hides the secrets of our own environment.
func (r *Runner) Diff(ctx context.Context, j job.Job, out io.Writer, opts workspace.DiffOptions) error {
	store, err := r.changesOf(ctx, j)
	if err != nil || store == "" {
		return err
	}
	opts.Secrets = append(mask.FromEnv(os.Environ()), opts.Secrets...)
	return workspace.DiffWith(ctx, store, out, opts)
}

// ChangedFiles returns the files that an ended job changed, also if it was lost before it could say so.
func (r *Runner) ChangedFiles(ctx context.Context, j job.Job) ([]event.Change, error) {
	if j.Result != nil && j.Result.ChangedFiles != nil {
		return j.Result.ChangedFiles, nil
	}
	store, err := r.changesOf(ctx, j)
	if err != nil || store == "" {
		return nil, err
	}
	return workspace.StoredChanges(store, mask.FromEnv(os.Environ()))
}

// Restore puts the files that an ended job changed back as they were just before
// it, or as it left them. It does nothing for a job that could not write.
func (r *Runner) Restore(ctx context.Context, j job.Job, opts workspace.UndoOptions) (restored workspace.Restored, err error) {
	store, err := r.changesOf(ctx, j)
	if err != nil {
		return restored, err
	}
	if store == "" || r.onlyRead(j.ID) {
		return workspace.Restored{Root: j.Dir, Changes: []event.Change{}}, nil
	}
	err = r.inWorkspace(ctx, j.ID, func() (err error) {
		restored, err = workspace.Restore(ctx, store, opts)
		return err
	})
	return restored, err
}

// Caveats returns what the user must be told after [Runner.Diff] or [Runner.Restore]
// on a job that was cut off: how its changes were found, and which are in doubt.
func (r *Runner) Caveats(j job.Job) []string { return workspace.Caveats(r.snapshots(j.ID)) }

func branchOf(job string) string { return "reins/" + job }

// takeOver notes that a job, or its undo, is the writer in the workspace at root,
// until it calls leave. If the writer before it died, it first finishes that undo
// or records that job's changes, which could no longer be told apart once this
// one has made its own. Any failure here leaves that to the files' times.
func (r *Runner) takeOver(ctx context.Context, root, id string) (leave func()) {
	link := filepath.Join(r.Jobs.Home(), "writers", digestOf([]byte(root)))
	if dead, err := os.Readlink(link); err == nil && dead != id {
		_ = workspace.Recover(ctx, r.snapshots(dead))
		_ = os.Remove(link)
	}
	_ = os.MkdirAll(filepath.Dir(link), 0o700)
	_ = os.Symlink(id, link)
	return func() { _ = os.Remove(link) }
}

// resumedBy returns the jobs before one in its session, newest first, up to any that was pruned.
func (r *Runner) resumedBy(id string) (jobs []job.Job) {
	for seen := []string{id}; ; seen = append(seen, id) {
		id, _ = os.Readlink(r.pathIn(id, resumesLink)) // The first job has no link.
		if id == "" || slices.Contains(seen, id) {
			return jobs
		}
		earlier, err := r.Jobs.Get(id)
		if err != nil {
			return jobs
		}
		jobs = append(jobs, earlier)
	}
}

// storedText returns the text of a file in a job's folder, or "".
func (r *Runner) storedText(id, name string) string {
	if id == "" {
		return ""
	}
	text, _ := os.ReadFile(r.pathIn(id, name)) // An older job has no such file.
	return string(text)
}

// Apply merges what an ended job changed into the checkout that holds dir, and
// commits nothing. It does all of that, or nothing and names the conflicts. In
// the job's own workspace it is a redo.
func (r *Runner) Apply(ctx context.Context, j job.Job, dir string) (applied workspace.Restored, err error) {
	root, ok := workspace.Root(dir)
	if !ok {
		return applied, event.Failf(event.Usage, "a job is applied to a git repository, and %s is not in one", dir).
			WithHint("go to the repository that job " + j.ID + " ran in")
	}
	jobs := []job.Job{j}
	if rootOf(j.Dir) == root {
		// Only a redo brings back what the job did to ignored files. It refuses files that have changed since, which are merged below.
		applied, err = r.Restore(ctx, j, workspace.UndoOptions{Redo: true})
		if !hasCode(err, event.DirtyScope) {
			return applied, err
		}
	} else {
		jobs = r.withResumed(j)
	}
	var stores []string
	for _, j := range jobs {
		store, err := r.changesOf(ctx, j)
		if err != nil {
			return applied, err
		} else if store != "" && !r.onlyRead(j.ID) {
			stores = append(stores, store)
		}
	}
	if len(stores) == 0 {
		return workspace.Restored{Root: root, Changes: []event.Change{}}, nil
	}
	err = r.writingIn(ctx, root, j.ID, func() (err error) {
		applied, err = workspace.Apply(ctx, stores, root)
		return err
	})
	return applied, err
}

// withResumed returns j after the jobs that it resumed in the same folder, whose work it builds on.
func (r *Runner) withResumed(j job.Job) []job.Job {
	jobs := []job.Job{j}
	for _, earlier := range r.resumedBy(j.ID) {
		if earlier.Dir == j.Dir {
			jobs = slices.Insert(jobs, 0, earlier)
		}
	}
	return jobs
}

// noRepository stands for a caller that has no current folder, such as a server's client.
const noRepository = "/"

// Last returns the newest of the jobs that f selects, as seen from dir ("" for
// the current folder). Inside a repository, that is one which worked there or
// was started from there. If there is none, the error is [job.ErrNotFound].
func (r *Runner) Last(dir string, f job.Filter) (job.Job, error) {
	_, root := locate(dir)
	f.Near = root
	for f.Limit = 1; ; f.Limit = 100 {
		jobs, err := r.Jobs.List(f)
		if err != nil || len(jobs) == 0 {
			return job.Job{}, cmp.Or(err, noLastJob(root))
		}
		for _, j := range jobs {
			// A folder below the root may be in a repository of its own.
			if root == "" || rootOf(j.Dir) == root || rootOf(j.Origin) == root || rootOf(j.StartedIn) == root {
				return r.Jobs.Get(j.ID)
			}
			f.After = j.Cursor()
		}
	}
}

// rootOf returns the root of the repository that holds dir, or held it before it was deleted.
func rootOf(dir string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	for !paths.Exists(dir) {
		dir = filepath.Dir(dir)
	}
	root, _ := workspace.Root(dir)
	return root
}

// A noJob is a cause that also matches [job.ErrNotFound].
type noJob struct{ *event.Cause }

func (n noJob) Unwrap() []error { return []error{n.Cause, job.ErrNotFound} }

func noLastJob(root string) error {
	if root == "" {
		return noJob{event.Failf(event.Usage, "there are no jobs yet").WithHint("reins jobs lists the jobs")}
	}
	return noJob{event.Failf(event.Usage, "no job has worked in %s, or was started from there", root).
		WithHint("give an id from reins jobs, or use last in that job's repository")}
}

// currentFolder returns its real path, or "" if it has been deleted.
func currentFolder() string {
	dir, err := os.Getwd()
	if err != nil {
		return ""
	}
	return paths.Resolve(dir)
}
