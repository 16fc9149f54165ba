// Package workspace is all of reins's work with git: snapshots of a run, its
// changes as a patch or a commit, undo, and worktrees. The public package of the
// same name offers the part of it that other programs need.
//
// Call [Begin] before the run, [Tracker.Changes] after it, and [Tracker.Close].
// From then on [DiffWith] and [Restore] need only the store, a folder of the caller's.
// If the process dies first, [Recover] finds the changes, and Begin on the same
// store goes on with the run.
//
// Git is never given the repository's configuration or hooks to act on, so
// nothing that an agent planted there runs.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/lend"
)

// A Tracker follows one run. It is not safe for concurrent use.
type Tracker struct {
	// NewWorktree says that no uncommitted edit or new commit is the user's. [Tracker.Commit] then takes
	// in the edits that the run's changes build on, and takes back what the run committed and then undid.
	NewWorktree bool

	*task            // of the call in progress
	root, store, tmp string
	transient        bool // no run follows the snapshot, so untracked files need no copy
	protect          globs
	own              []string
	outputs          []fs.FileInfo // the files that our own output goes to
	began            int64
	checkouts        []*checkout // outer ones first
	blobs            *blobStore
	before           snapshot
	ignored          snapshot      // the ignored files that are kept
	pastLimit        []string      // the files and folders that were too large for that
	closed           chan struct{} // stops the updates of the start file's time

	earlier      *record // what the run changed before it was cut off, if it was
	predecessors []predecessor
	last         *record  // what changed between Begin and the latest call of Changes
	unrecorded   bool     // the latest call of Changes failed
	stored       *record  // earlier and last together, as the store has them
	damage       error    // what the run has done to git's own data
	leftOut      []string // the private files that the latest commit left out
	secrets      []string
	overlooked   map[string]edit

	lent                lend.Worktree
	lentBefore, lentNow Versions // the protected files there that differ from the origin's
}

// Begin takes a snapshot of the whole repository that holds dir, and creates
// the folder store. Files that git ignores count as changes only if a glob in
// protect covers them, but those that no tool can rebuild are kept for [Restore].
// Left out are store, the caller's own files and folders, and the files that the
// process's output goes to. The caller must call [Tracker.Close].
//
// A store belongs to one run. If it has been used before, the run was cut off
// and now goes on: its changes include the earlier ones, but not what others
// changed in the meantime.
func Begin(ctx context.Context, dir, store string, protect []string, own ...string) (*Tracker, error) {
	root, err := requireRoot(dir)
	if err != nil {
		return nil, err
	}
	t := &Tracker{task: newTask(ctx), root: root, protect: newGlobs(protect)}
	t.snapshot(store, own)
	t.listIgnored(dir, maxIgnoredFiles)
	t.keepUncaptured()
	t.do(t.saveStart)
	if err := t.failureTo("snapshot"); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// withSnapshot calls use with a tracker of the repository at root that stores nothing.
func (k *task) withSnapshot(root string, own []string, use func(*Tracker)) {
	k.withTemp(func(tmp string) {
		t := &Tracker{task: k, root: paths.Resolve(root), transient: true}
		defer t.Close()
		t.snapshot(tmp, own)
		if !t.stopped() {
			use(t)
		}
	})
}

// failureTo returns the task's error, if any, after words that say what was to be done to the workspace.
func (t *Tracker) failureTo(do string) error {
	if err := t.err(); err != nil {
		return fmt.Errorf("%s %s: %w", do, t.root, err)
	}
	return nil
}

// snapshot takes the first one.
func (t *Tracker) snapshot(store string, own []string) {
	t.blobs = newBlobStore()
	t.began = time.Now().UnixNano()
	l, err := locate(t.root)
	if t.fail(err) || t.fail(os.MkdirAll(store, 0o700)) {
		return
	}
	t.store, err = paths.Real(store)
	t.fail(err)
	for _, path := range append([]string{store}, own...) {
		path, err := filepath.Abs(path) // It may be made only during the run.
		if name, inside := strings.CutPrefix(paths.Resolve(path), t.root+"/"); err == nil && inside {
			t.own = append(t.own, name)
		}
	}
	t.do(func() error { return Recover(t.ctx, t.store) })
	t.do(t.makeScratch)
	t.earlier = t.load(t.store)
	t.checkouts = []*checkout{t.openCheckout(l, "")}
	if t.earlier != nil {
		t.top().excludes = string(t.earlier.Excludes)
	}
	t.before = t.walk()
	t.setOutputsAside()
	t.capture()
}

// makeScratch makes the folder for all that the tracker needs only while it lives.
func (t *Tracker) makeScratch() error {
	t.tmp = filepath.Join(t.store, "tmp")
	if err := errors.Join(os.RemoveAll(t.tmp), os.Mkdir(t.tmp, 0o700)); err != nil {
		return err
	}
	return t.blobs.create(filepath.Join(t.tmp, "blobs"))
}

// setOutputsAside takes the files that our standard output and error go to out of the first
// snapshot, and notes their paths, by which later snapshots and other processes know them.
func (t *Tracker) setOutputsAside() {
	for _, f := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			t.outputs = append(t.outputs, info)
		}
	}
	for prefix, f := range t.before {
		f.files = slices.DeleteFunc(f.files, func(file file) bool {
			found := t.isOutput(prefix, file)
			if found {
				t.own = append(t.own, prefix+file.name)
			}
			return found
		})
	}
}

func (t *Tracker) isOutput(prefix string, f file) bool {
	return slices.ContainsFunc(t.outputs, func(output fs.FileInfo) bool {
		if output.Sys().(*syscall.Stat_t).Ino != f.inode {
			return false
		}
		info, err := os.Lstat(filepath.Join(t.root, prefix, f.name)) // a stamp has no device
		return err == nil && os.SameFile(info, output)
	})
}

// Close frees all that [DiffWith] and [Restore] do not need. If the latest call of
// [Tracker.Changes] failed, it leaves the store [Interrupted].
func (t *Tracker) Close() error {
	var err error
	if t.closed != nil {
		close(t.closed)
		t.closed = nil
		if !t.unrecorded {
			err = os.Remove(filepath.Join(t.store, startName))
		}
	}
	if t.store != "" && !Interrupted(t.store) {
		err = errors.Join(err, releaseHeld(t.store))
	}
	// Nothing in these files is unwritten.
	t.blobs.file.Close()
	for _, c := range t.checkouts {
		for _, f := range c.open {
			f.Close()
		}
	}
	return errors.Join(err, os.RemoveAll(t.tmp))
}

// top returns the workspace's own repository, and git a way to call git on it.
func (t *Tracker) top() *checkout { return t.checkouts[0] }
func (t *Tracker) git() git       { return t.top().git(t.task) }

// checkoutOf returns the innermost repository that holds a file, or a folder given by its prefix.
func (t *Tracker) checkoutOf(path string) (found *checkout) {
	for _, c := range t.checkouts {
		if strings.HasPrefix(path, c.prefix) {
			found = c
		}
	}
	return found
}
