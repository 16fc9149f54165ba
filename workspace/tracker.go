// Package workspace finds out what a run changed in a git repository, and can
// show it as a patch, commit it or take it back. It also checks changes against
// a [Scope] and makes worktrees for runs that work apart.
//
// Call [Begin] before the run, [Tracker.Changes] after it, and [Tracker.Close].
// From then on [Diff] and [Undo] need only the store, a folder of the caller's.
//
// Git is never given the repository's configuration or hooks to act on, so
// nothing that an agent planted there runs.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/reins/reins/event"
)

// A Tracker follows one run. It is not safe for concurrent use.
type Tracker struct {
	root, store, tmp string
	protect          globs
	own              []string
	began            time.Time
	checkouts        []*checkout // the outermost first
	vault            *vault
	before           snapshot
	last             *record // of the latest call of Changes
}

// Begin takes a snapshot of the whole repository that holds dir, and creates
// the folder store. Files that git ignores are left out unless a glob in protect
// covers them. So are store and the caller's own folders, should they lie in the
// repository. The caller must call [Tracker.Close].
func Begin(ctx context.Context, dir, store string, protect []string, own ...string) (*Tracker, error) {
	root, err := requireRoot(dir)
	if err != nil {
		return nil, err
	}
	t := &Tracker{root: root, protect: newGlobs(protect), began: time.Now()}
	if err := t.begin(ctx, store, own); err != nil {
		return nil, errors.Join(fmt.Errorf("snapshot %s: %w", root, err), t.Close())
	}
	return t, nil
}

func (t *Tracker) begin(ctx context.Context, store string, own []string) error {
	l, err := locate(t.root)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(store, 0o700); err != nil {
		return err
	}
	if t.store, err = realPath(store); err != nil {
		return err
	}
	for _, path := range append([]string{store}, own...) {
		if path, err := realPath(path); err == nil && strings.HasPrefix(path, t.root+"/") {
			t.own = append(t.own, path[len(t.root)+1:])
		}
	}
	if t.tmp, err = os.MkdirTemp(t.store, "tmp"); err != nil {
		return err
	}
	if t.vault, err = newVault(t.tmp); err != nil {
		return err
	}
	c, err := t.openCheckout(ctx, l, "")
	if err != nil {
		return err
	}
	t.checkouts = []*checkout{c}
	if t.before, err = t.walk(ctx); err != nil {
		return err
	}
	return t.capture(ctx)
}

// Close frees all that [Diff] and [Undo] do not need.
func (t *Tracker) Close() error {
	if t.vault != nil {
		t.vault.file.Close() // scratch: nothing is lost if this fails
	}
	return os.RemoveAll(t.tmp)
}

// Changes compares the workspace with how [Begin] found it, and stores the
// difference in place of that from any earlier call. The list is sorted by path,
// and is nil only with an error.
func (t *Tracker) Changes(ctx context.Context) ([]event.Change, error) {
	rec, err := t.compare(ctx)
	if err == nil {
		err = t.recall(ctx, rec)
	}
	if err == nil {
		err = rec.save(t.store, t.vault)
	}
	if err != nil {
		return nil, fmt.Errorf("find the changes in %s: %w", t.root, err)
	}
	t.last = rec
	return rec.changes(), nil
}
