package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/internal/base/paths"
)

// How long after the tracker was last known to be alive a change is still the run's.
// It is so for certain until the tracker has missed two updates of the start file.
// It may be so for as long as an agent is given to stop once its supervisor has died.
const (
	certainFor  = 5 * aliveInterval / 2
	possibleFor = certainFor + 5*time.Second
)

// Interrupted reports whether the store awaits [Recover], provided that its
// tracker is no longer at work.
func Interrupted(store string) bool { return paths.Exists(filepath.Join(store, startName)) }

// Recover records the changes of a run whose tracker died, from the workspace as
// it is now. Files that changed after the run are left out. Those that may be
// the run's or someone else's count as changed, but are never overwritten by
// [Restore] or committed. [Caveats] names both kinds. Recover also finishes a
// [Restore] that was killed. For any other store it does nothing.
func Recover(ctx context.Context, store string) error {
	if !Interrupted(store) {
		return finishUndo(ctx, store)
	}
	return withStart(store, func(t *Tracker, alive time.Time) error {
		t.task = newTask(ctx)
		t.do(t.makeScratch) // New content goes in a new file, since a write would move the start file's time.
		for _, c := range t.checkouts {
			c.isolate(t.tmp)
		}
		rec, after := t.compare()
		t.attribute(rec, after, alive)
		t.dropDamaged(rec)
		t.record(rec)
		t.do(func() error { return os.Remove(filepath.Join(store, startName)) })
		return errors.Join(t.failureTo("find the changes of the interrupted run in"), t.Close())
	})
}

// attribute takes out of rec what was done after the run, and marks what may have been.
func (t *Tracker) attribute(rec *record, after snapshot, alive time.Time) {
	certain, possible := alive.Add(certainFor).UnixNano(), alive.Add(possibleFor).UnixNano()
	own, _ := readRecord(t.store) // It is empty unless the run itself recorded changes.
	seen := own.byPath()
	t.overlooked = (&record{Edits: own.Checked}).byPath() // What only a check wrote is still not the run's.
	for path := range seen {
		delete(t.overlooked, path)
	}
	t.setOverlookedAside(rec)
	rec.Recovered = time.Now()
	edits, needed := rec.Edits, map[string]bool{}
	rec.Edits = nil
	for _, e := range edits {
		written, moved := t.changeTimes(after, string(e.Path))
		switch left, known := seen[string(e.Path)]; {
		case known && left.After.same(e.After):
		case !known && written > possible:
			rec.Later = append(rec.Later, e.Path)
			if e.Before != nil {
				rec.Spared = append(rec.Spared, edit{Path: e.Path, Before: e.Before, checkout: e.checkout})
			}
			continue
		default:
			e.Shared = max(written, moved) > certain
		}
		rec.Edits = append(rec.Edits, e)
		for prefix := parent(string(e.Path)); prefix != ""; prefix = parent(prefix) {
			needed[prefix] = true
		}
	}
	rec.Created = slices.DeleteFunc(rec.Created, func(dir rawPath) bool {
		now, _ := lstat(filepath.Join(t.root, string(dir))) // one that has gone needs no removing
		return !needed[string(dir)+"/"] && now.ctime > certain
	})
}

// changeTimes returns when a file last changed, or 0 if it is gone, and the
// latest time at which it can have been deleted, or come along with a folder.
// Neither of those leaves a time on the file, only on the folders around it.
func (t *Tracker) changeTimes(after snapshot, path string) (written, moved int64) {
	prefix := parent(path)
	if missing := firstNonFolder(t.root, strings.TrimSuffix(prefix, "/")); missing != "" {
		prefix = parent(missing)
	} else if now, _ := lstat(filepath.Join(t.root, path)); !now.folder() {
		written = now.ctime
	}
	if written == 0 {
		around, _ := lstat(filepath.Join(t.root, prefix)) // we have just seen it
		moved = around.ctime
	}
	for ; prefix != ""; prefix = parent(prefix) {
		if old, now := t.before[prefix], after[prefix]; now != nil && (old == nil || old.inode != now.inode) {
			moved = max(moved, min(now.ctime, after[parent(prefix)].ctime))
		}
	}
	return written, moved
}

// dropDamaged forgets content that did not reach the disk before a power cut.
func (t *Tracker) dropDamaged(rec *record) {
	check := func(s *state) {
		if content := t.blobs.get(s.ID); content != nil {
			if id, _ := formatOf(s.ID).sum(io.Discard, content, content.Size()); id != s.ID {
				delete(t.blobs.spans, s.ID)
			}
		}
	}
	for _, s := range rec.states() {
		check(s) // Git may still have it.
	}
	for _, s := range cmp.Or(t.earlier, &record{}).states() {
		check(s)
		if t.blobs.get(s.ID) == nil {
			s.ID = ""
		}
	}
}

// Caveats returns, as sentences for the user, what is in doubt about the stored
// changes. There are none unless the run was cut off.
func Caveats(store string) (caveats []string) {
	rec, err := readRecord(store)
	if err != nil {
		return nil // there are no changes to doubt
	}
	if !rec.Recovered.IsZero() {
		caveats = append(caveats, "reins did not see the run stop, so its changes were worked out from the workspace as it was at "+rec.Recovered.Local().Format(time.DateTime))
	}
	var later, shared, deleted []string
	for _, path := range rec.Later {
		later = append(later, string(path))
	}
	for _, e := range rec.Edits {
		if e.Shared && e.After == nil {
			deleted = append(deleted, string(e.Path))
		} else if e.Shared {
			shared = append(shared, string(e.Path))
		}
	}
	add := func(text string, paths []string) {
		if len(paths) > 0 {
			caveats = append(caveats, text+": "+NameFiles(paths))
		}
	}
	add("what changed in these files is left out, because they were written after the run had stopped", later)
	add("these files may hold someone else's edits, so undo leaves them alone", shared)
	add("someone else may have deleted these files, which undo brings back all the same", deleted)
	return caveats
}
