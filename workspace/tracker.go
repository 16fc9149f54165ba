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
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

func (t *Tracker) compare(ctx context.Context) (*record, error) {
	if _, err := locate(t.root); err != nil {
		return nil, err
	}
	for _, c := range t.checkouts {
		if c.indexStamp() != c.latest.stamp {
			latest, err := c.readIndex(ctx)
			if err != nil {
				return nil, err
			}
			c.latest = latest
		}
	}
	after, err := t.walk(ctx)
	if err != nil {
		return nil, err
	}
	rec := &record{Version: recordVersion, Root: rawPath(t.root), Format: t.checkouts[0].format()}
	var mu sync.Mutex
	group, ctx := newGroup(ctx)
	for prefix, f := range after {
		if t.before[prefix] == nil {
			rec.Created = append(rec.Created, rawPath(strings.TrimSuffix(prefix, "/")))
		}
		group.Go(func() error {
			edits, err := t.compareFolder(ctx, f)
			mu.Lock()
			defer mu.Unlock()
			rec.Edits = append(rec.Edits, edits...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for prefix, old := range t.before {
		now := after[prefix]
		if now == nil {
			rec.Removed = append(rec.Removed, removedFolder{rawPath(strings.TrimSuffix(prefix, "/")), old.mode})
		}
		for i := range old.files {
			if was := &old.files[i]; now.find(was.name) == nil {
				rec.Edits = append(rec.Edits, edit{Path: rawPath(prefix + was.name), Before: was.state(), ignored: was.ignored, checkout: old.checkout})
			}
		}
	}
	slices.SortFunc(rec.Edits, func(a, b edit) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return rec, nil
}

// compareFolder returns the files that were added to f or modified in it.
func (t *Tracker) compareFolder(ctx context.Context, f *folder) (edits []edit, err error) {
	old, format := t.before[f.prefix], f.checkout.format()
	for i := range f.files {
		now := &f.files[i]
		was := old.find(now.name)
		if was != nil && was.stamp == now.stamp && (was.id == "" || t.settled(was.stamp)) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		path := filepath.Join(t.root, f.prefix, now.name)
		if was != nil && was.id != "" && was.mode == now.mode && was.size == now.size {
			if id, err := format.sumFile(path, now.stamp); err != nil {
				return nil, err
			} else if id == was.id {
				continue
			}
		}
		if now.id, err = t.vault.putFile(format, path, now.stamp); err != nil {
			return nil, err
		}
		edits = append(edits, edit{Path: rawPath(f.prefix + now.name), Before: was.state(), After: now.state(), ignored: now.ignored, checkout: f.checkout})
	}
	return edits, nil
}

// settled reports whether the file system's clock had moved on from a stamp when
// the run began, so that any write by the run shows in it.
func (t *Tracker) settled(s stamp) bool {
	tick := 50 * time.Millisecond
	if s.ctime%1e9 == 0 {
		tick = 3 * time.Second // a file system that counts whole seconds
	}
	return s.ctime < t.began.Add(-tick).UnixNano()
}

// recall gets from git the old content that capture left to it.
func (t *Tracker) recall(ctx context.Context, rec *record) error {
	wanted := map[*checkout][]string{}
	for _, e := range rec.Edits {
		if e.Before != nil && e.Before.ID != "" && t.vault.get(e.Before.ID) == nil {
			wanted[e.checkout] = append(wanted[e.checkout], e.Before.ID)
		}
	}
	for c, ids := range wanted {
		// The run may have removed a nested repository, and the content with it.
		if !exists(filepath.Join(c.gitDir, "HEAD")) {
			continue
		}
		r := *c.repo
		r.root = t.root
		if err := t.vault.fetch(ctx, &r, ids); err != nil {
			return err
		}
	}
	for _, e := range rec.Edits {
		if e.Before == nil {
			continue
		}
		// A blob of another size was converted by settings that have since gone.
		if content := t.vault.get(e.Before.ID); content == nil || content.Size() != e.Before.Size {
			e.Before.ID = ""
		}
	}
	return nil
}
