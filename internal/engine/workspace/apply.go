package workspace

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
)

// appliedFolder is the store, inside a run's own, of what the latest [Apply] did.
// So it also has the files that were overwritten.
const appliedFolder = "applied"

// A storedEdit is an edit with the archive that holds its content.
type storedEdit struct {
	edit
	archive *archive
}

// Apply merges the changes of one or more runs, oldest first, into the files of
// the repository at root. Each file is merged three-way with its state before
// the run. Commits and the index stay as they are.
//
// Apply does all of that or nothing: on a conflict it fails with
// [event.DirtyScope] and names the files. If it is killed, the next call finishes its work.
func Apply(ctx context.Context, stores []string, root string) (applied Restored, err error) {
	edits := map[string][]storedEdit{}
	rec := &record{Version: recordVersion, Root: rawPath(root)}
	for _, store := range stores {
		a, err := openArchive(store)
		if err != nil {
			return applied, err
		}
		defer a.Close()
		for _, e := range a.listed() {
			edits[string(e.Path)] = append(edits[string(e.Path)], storedEdit{e, a})
		}
		rec.Format = a.Format
		rec.Removed = append(rec.Removed, a.Removed...)
	}
	store := filepath.Join(stores[len(stores)-1], appliedFolder)
	err = newTask(ctx).withRepo(root, func(g git) {
		m := &fileMerger{git: g, blobs: newBlobStore(), related: map[string]bool{"": true}}
		g.fail(m.blobs.create(g.tempName()))
		defer m.blobs.file.Close()
		var conflicts []string
		for _, path := range slices.Sorted(maps.Keys(edits)) {
			if merged, ok := m.mergeFile(path, edits[path]); !ok {
				conflicts = append(conflicts, path)
			} else if !sameVersion(merged.Before, merged.After) {
				rec.Edits = append(rec.Edits, merged)
			}
		}
		if len(conflicts) > 0 {
			g.fail(conflict(root, conflicts))
		}
		g.do(func() error { return rec.save(store, m.blobs) })
	})
	if err != nil {
		return applied, err
	}
	applied, err = Restore(ctx, store, UndoOptions{Redo: true})
	if err != nil && len(applied.Left) > 0 { // A folder is in the way, or cannot be written.
		return Restored{}, conflict(root, applied.Left[0].Paths)
	}
	return applied, err
}

func conflict(root string, paths []string) error {
	return event.Failf(event.DirtyScope, "nothing was applied, because these files conflict with what is in %s: %s", root, NameFiles(paths)).
		WithHint("stash your edits to them and apply again, or git merge the job's branch and resolve the conflicts by hand")
}

// A fileMerger works out what files become. All the content that it names is in blobs.
type fileMerger struct {
	git
	blobs   *blobStore
	related map[string]bool // the commits that are known to be in the repository
}

// mergeFile returns the edit from a file's present state to the merged one, and whether there is one.
func (m *fileMerger) mergeFile(path string, edits []storedEdit) (merged edit, ok bool) {
	m.checkRelated(edits[0])
	now, err := fileAt(m.root, path)
	m.fail(err)
	if now != nil {
		now.id = m.blobs.putFile(m.task, edits[0].archive.Format, filepath.Join(m.root, path), now.stamp)
	}
	merged = edit{Path: rawPath(path), Before: now.state(), After: now.state()}
	for i, e := range slices.Backward(edits) {
		if sameVersion(merged.Before, e.After) { // The runs up to this one have been applied already.
			edits = edits[i+1:]
			break
		}
	}
	for _, e := range edits {
		merged.After, ok = m.mergeEdit(merged.After, e)
		if !ok {
			return merged, false
		}
	}
	return merged, true
}

// checkRelated refuses an edit that was made in another repository.
func (m *fileMerger) checkRelated(e storedEdit) {
	if !m.related[e.Base] && string(e.archive.Root) != m.root && m.resolve(e.Base) == "" {
		m.fail(event.Failf(event.Usage, "the job began at the commit %.12s, which the repository in %s does not have", e.Base, m.root).
			WithHint("apply it in the repository that it ran in, or fetch that commit first"))
	}
	m.related[e.Base] = true
}

// mergeEdit returns what an edit makes of a file that is in the state ours, and whether it fits.
func (m *fileMerger) mergeEdit(ours *state, e storedEdit) (*state, bool) {
	base, theirs := e.Before, e.After
	if base.lost() || theirs.lost() {
		m.fail(event.Failf(event.DirtyScope, "nothing was applied, because the content of %s was not kept", NameFiles([]string{string(e.Path)})).
			WithHint("copy the job's files by hand: a file is not kept if it is over 1 GiB or unreadable"))
	}
	m.do(func() error { return cmp.Or(m.blobs.load(e.archive, base), m.blobs.load(e.archive, theirs)) })
	switch {
	case m.stopped() || sameVersion(ours, theirs):
		return ours, true
	case !ours.regular() || !base.regular() || !theirs.regular() || ours.lost():
		return theirs, sameVersion(ours, base)
	}
	merged := *ours
	if base.gitMode() != theirs.gitMode() {
		merged.Mode = theirs.Mode
	}
	switch base.ID {
	case theirs.ID:
	case ours.ID:
		merged.ID, merged.Size = theirs.ID, theirs.Size
	default:
		text, ok := m.mergeTexts(m.blobs.get(ours.ID), m.blobs.get(base.ID), m.blobs.get(theirs.ID))
		id, err := m.blobs.put(e.archive.Format, strings.NewReader(text), int64(len(text)))
		m.fail(err)
		merged.ID, merged.Size = id, int64(len(text))
		return &merged, ok
	}
	return &merged, true
}

// sameVersion reports whether git would see no difference between two states.
func sameVersion(a, b *state) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ID != "" && a.ID == b.ID && a.gitMode() == b.gitMode()
}
