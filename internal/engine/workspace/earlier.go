package workspace

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/reins/reins/internal/base/paths"
)

// A predecessor is an earlier run whose work a commit takes in.
type predecessor struct {
	*record
	scopes []Scope
}

// BuildOn makes [Tracker.Commit] take in what is still uncommitted of the changes
// in another run's store, unless one of the scopes forbids them. Add later runs
// first. A store with no changes in this repository adds nothing.
func (t *Tracker) BuildOn(ctx context.Context, store string, scopes ...Scope) error {
	t.task = newTask(ctx)
	t.fail(Recover(ctx, store))
	if rec := t.load(store); rec != nil {
		rec.Checked = nil // What its check wrote is not for a commit.
		t.predecessors = append(t.predecessors, predecessor{rec, scopes})
	}
	return t.err()
}

// Continued reports whether the run was cut off before, and [Begin] went on with it.
func (t *Tracker) Continued() bool { return t.earlier != nil }

// TakenBack returns those of the paths to which the run had no change left when
// [Begin] went on with it. It stores nothing.
func (t *Tracker) TakenBack(changed []string) ([]string, error) {
	t.task = newTask(context.Background())
	standing := t.join(t.earlier, &record{}).byPath()
	if err := t.err(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(changed), func(path string) bool {
		_, stands := standing[path]
		return stands
	}), nil
}

// load returns the changes that a store has for our repository, if any, and puts their content in the blob store.
func (t *Tracker) load(store string) *record {
	if !paths.Exists(filepath.Join(store, archiveName)) {
		return nil
	}
	a, err := openArchive(store)
	if err != nil {
		t.fail(err)
		return nil
	}
	defer a.Close()
	if string(a.Root) != t.root {
		return nil
	}
	for _, s := range a.states() {
		t.do(func() error { return t.blobs.load(a, s) })
	}
	if t.stopped() {
		return nil
	}
	return &a.record
}

// join returns the changes of an earlier record and of rec as one record, with
// the edits that cancel out. If someone else changed a file between the two runs,
// that change is left out, and the earlier edit of the file is marked as Shared.
func (t *Tracker) join(earlier, rec *record) *record {
	if earlier == nil {
		return rec
	}
	edits := rec.byPath()
	for _, first := range earlier.outcome() {
		path := string(first.Path)
		next, again := edits[path]
		first.checkout = t.checkoutOf(path)
		between := next.Before
		if !again {
			f := cmp.Or(t.before.find(path), t.ignored.find(path))
			t.fetchLFS(first.checkout, f)
			between = f.state()
			if dir, name := filepath.Split(path); f == nil && t.before[dir].skips(name) {
				between = first.After // it has been ignored since, so we have not looked
			}
		}
		if !between.same(first.After) {
			if between.same(first.Before) {
				continue // it was taken back
			}
			first.Shared = true
		}
		if again {
			first.After, first.Shared = next.After, first.Shared || next.Shared
			if first.Unlisted == becauseSparse || first.Unlisted == becauseChecked {
				first.Unlisted = next.Unlisted
			}
		}
		if first.After == nil {
			first.Origin = ""
		}
		first.inherited = true
		edits[path] = first
	}
	joined := *rec
	joined.Edits = slices.SortedFunc(maps.Values(edits), byPath)
	joined.Created = slices.Concat(earlier.Created, rec.Created)
	joined.Removed = slices.DeleteFunc(slices.Clone(rec.Removed), func(f removedFolder) bool { return slices.Contains(earlier.Created, f.Path) })
	joined.Removed = append(joined.Removed, earlier.Removed...)
	joined.Later = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Later, rec.Later))))
	joined.Spared = slices.Concat(earlier.Spared, rec.Spared)
	joined.Recovered = cmp.Or(rec.Recovered, earlier.Recovered)
	return &joined
}

// gitignore returns the text of a folder's .gitignore as the run first found it,
// so that a run cannot hide files by editing it and being cut off.
func (t *Tracker) gitignore(prefix string, present bool) string {
	if t.earlier != nil {
		if i, ok := slices.BinarySearchFunc(t.earlier.Edits, edit{Path: rawPath(prefix + ".gitignore")}, byPath); ok {
			if was := t.earlier.Edits[i].Before; was.regular() {
				return t.text(was.ID, maxContent)
			}
			return ""
		}
	}
	if !present {
		return ""
	}
	return readGitignore(t.root, prefix)
}
