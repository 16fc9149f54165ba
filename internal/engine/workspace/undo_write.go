package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reins/reins/internal/base/paths"
)

const (
	// copiesFolder is where a store has the files that could not be put in their places.
	copiesFolder = "copies"
	// journalName is the file that a store has while its files are being restored.
	journalName = "restoring.json"
)

// A journal has what it takes to finish after a kill. It need not say how far
// the work got, since each file is replaced whole and so shows that itself.
type journal struct {
	Redo bool `json:"redo"`
	// Staged has the temporary files in the workspace.
	Staged []rawPath `json:"staged"`
}

// readJournal returns nil if there is none.
func readJournal(store string) *journal {
	var j *journal
	if json.Unmarshal([]byte(readText(filepath.Join(store, journalName))), &j) != nil {
		return nil
	}
	return j
}

func (r *restorer) removeStaged(j *journal) {
	for _, path := range cmp.Or(j, &journal{}).Staged {
		if err := r.root.Remove(string(path)); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			r.fail(err)
		}
	}
}

// carryOut takes all the steps, or else goes back to where it began.
func (r *restorer) carryOut(steps []step) {
	for _, s := range steps {
		// Any other content is in the archive.
		if s.from.lost() && !r.stopped() && hold(r.store, r.root.Name(), s.path, s.from, os.Link) != nil {
			r.fail(hold(r.store, r.root.Name(), s.path, s.from, paths.CopyFile))
		}
	}
	if r.err() != nil {
		return // The journal of an undo that was killed stays.
	}
	if taken := r.take(steps); len(taken) > 0 && r.err() != nil {
		back := restorer{newTask(context.WithoutCancel(r.ctx)), r.archive, r.store, r.root, !r.redo}
		for i, s := range taken {
			taken[i].from, taken[i].to = s.to, s.from
		}
		back.take(taken)
		if back.err() != nil {
			r.failure = fmt.Errorf("%w; going back failed too, so try again: %w", r.failure, back.err())
			return
		}
	}
	r.fail(os.RemoveAll(filepath.Join(r.store, journalName)))
}

// take returns the steps that it took. It first writes out every new file beside
// its place, and so on its volume. A full disk or a damaged store therefore stops
// it before anything has changed.
func (r *restorer) take(steps []step) (taken []step) {
	j, staged := &journal{Redo: r.redo}, map[string]string{}
	var removals, writes []step
	for _, s := range steps {
		if s.to == nil {
			removals = append(removals, s)
			continue
		}
		writes = append(writes, s)
		staged[s.path] = filepath.Join(r.nearestFolder(s.path), ".reins-undo-"+rand.Text())
		j.Staged = append(j.Staged, rawPath(staged[s.path]))
	}
	r.fail(paths.ReplaceWith(filepath.Join(r.store, journalName), func(w io.Writer) error { return json.MarshalWrite(w, j) }))
	for _, s := range writes {
		r.do(func() error { return r.write(r.root, staged[s.path], s) })
	}
	unwanted, wanted := r.folders()
	for _, s := range append(removals, writes...) {
		r.do(func() error {
			if s.to == nil {
				return r.root.Remove(s.path)
			}
			return r.putInPlace(staged[s.path], s.path, wanted)
		})
		if r.err() != nil {
			r.removeStaged(j)
			return taken
		}
		taken = append(taken, s)
	}
	r.settleFolders(unwanted, wanted)
	return taken
}

// write makes a file in the state that a step leads to.
func (r *restorer) write(root *os.Root, name string, s step) error {
	from, entry := fs.FS(r.Reader), s.to.ID
	if s.to.lost() {
		from, entry = os.DirFS(r.store), heldPath("", s.path, s.to)
	}
	content, err := from.Open(entry)
	if err != nil {
		return err
	}
	defer content.Close()
	err = createFile(root, name, s.to.Mode, content)
	// A source file gets a new time, so that builds notice it. The time of a
	// held file identifies it, and an ignored one must not look freshly built.
	if err == nil && s.to.regular() && (s.to.lost() || s.Unlisted == becauseIgnored) {
		err = root.Chtimes(name, time.Time{}, time.Unix(0, s.to.Mtime))
	}
	return err
}

func (r *restorer) putInPlace(staged, path string, folderModes map[string]uint32) error {
	if err := r.makeFolder(filepath.Dir(path), folderModes); err != nil {
		return err
	}
	var folders []string // Empty ones may be in the file's place.
	for entry, isFolder := range entriesAt(r.root.Name(), path) {
		if isFolder {
			folders = append(folders, entry)
		}
	}
	for _, dir := range slices.Backward(folders) {
		_ = r.root.Remove(dir) // The rename reports one that stays.
	}
	return r.root.Rename(staged, path)
}

// folders returns those that must go, and those that must exist, with their modes.
func (r *restorer) folders() (unwanted, wanted map[string]uint32) {
	created, removed := map[string]uint32{}, map[string]uint32{}
	for _, dir := range r.Created {
		created[string(dir)] = 0 // not known
	}
	for _, dir := range r.Removed {
		removed[string(dir.Path)] = dir.Mode
	}
	if r.redo {
		return removed, created
	}
	return created, removed
}

// settleFolders deals with the empty folders. It spares one that holds ignored
// or newer files, and does without one that has made way for something newer.
func (r *restorer) settleFolders(unwanted, wanted map[string]uint32) {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(unwanted))) {
		if firstNonFolder(r.root.Name(), dir) == "" {
			_ = r.root.Remove(dir)
		}
	}
	for dir := range wanted {
		_ = r.makeFolder(dir, wanted)
	}
}

func (r *restorer) makeFolder(dir string, modes map[string]uint32) error {
	for {
		next := firstNonFolder(r.root.Name(), dir)
		if next == "" {
			return nil
		}
		// It is never open to more people than it was, even if we are killed here.
		if err := r.root.Mkdir(next, fs.FileMode(cmp.Or(modes[next], 0o777)|0o700).Perm()); err != nil {
			return err
		}
		if mode := modes[next]; mode != 0 {
			if err := r.root.Chmod(next, permissions(mode|0o700)); err != nil {
				return err
			}
		}
	}
}

// writeCopies writes out the files that cannot be put in their places, and returns the folder, if there are any.
func (r *restorer) writeCopies(steps []step) string {
	var left []step
	for _, e := range r.Spared { // These were written after a run that was cut off.
		left = append(left, step{edit: e, path: string(e.Path), to: e.Before, problem: problemShared})
	}
	left = slices.DeleteFunc(append(left, steps...), func(s step) bool { return s.problem == "" || s.to == nil || !r.has(s.path, s.to) })
	if len(left) == 0 {
		return ""
	}
	dir := filepath.Join(r.store, copiesFolder)
	r.do(func() error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)) })
	r.withRoot(dir, func(root *os.Root) {
		for _, s := range left {
			// A file can be here twice, if its run was cut off twice. The first is the oldest.
			if err := cmp.Or(root.MkdirAll(filepath.Dir(s.path), 0o700), r.write(root, s.path, s)); !errors.Is(err, fs.ErrExist) {
				r.fail(err)
			}
		}
	})
	return dir
}
