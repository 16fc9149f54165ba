package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins/reins/internal/base/paths"
)

// Content that is too large for the blob store is held in files of its own, in this
// folder of the store. Such a file is a clone, a copy or a hard link. A link
// costs nothing and outlives a deletion, but a write to the file shows in it.
const heldFolder = "held"

// heldPath returns where a store holds a file in the state s.
func heldPath(store, path string, s *state) string {
	name := sha256.Sum256(fmt.Append(nil, s.Size, s.Mtime, " ", path))
	return filepath.Join(store, heldFolder, fmt.Sprintf("%.16x", name))
}

// holds reports whether a store holds a file in the state s, and nothing has written to that since.
func holds(store, path string, s *state) bool {
	held, err := lstat(heldPath(store, path, s))
	return err == nil && held.size == s.Size && held.mtime == s.Mtime
}

// hold puts a file of the workspace at root into the store, by a method such as paths.CopyFile.
func hold(store, root, path string, s *state, method func(from, to string) error) error {
	if holds(store, path, s) {
		return nil
	}
	held := heldPath(store, path, s)
	if err := errors.Join(os.MkdirAll(filepath.Dir(held), 0o700), os.RemoveAll(held)); err != nil {
		return err
	}
	if err := method(filepath.Join(root, path), held); err != nil {
		return errors.Join(err, os.RemoveAll(held))
	}
	return nil
}

func (t *Tracker) hold(f placedFile, method func(from, to string) error) error {
	return hold(t.store, t.root, f.path, f.state(), method)
}

// link guards a file that is past a limit against its deletion, if it is on the store's volume.
func (t *Tracker) link(f placedFile) {
	t.pastLimit = append(t.pastLimit, f.path)
	if t.hold(f, os.Link) != nil {
		return
	}
	// The link has moved the file's change time.
	if now, err := lstat(filepath.Join(t.root, f.path)); err == nil {
		f.ctime = now.ctime
	}
}

// releaseHeld removes the held files that the store's record does not need.
func releaseHeld(store string) error {
	dir := filepath.Join(store, heldFolder)
	names := paths.NamesIn(dir)
	if len(names) == 0 {
		return nil
	}
	rec, err := readRecord(store)
	if err != nil && paths.Exists(filepath.Join(store, archiveName)) {
		return nil // What it needs cannot be told.
	}
	needed := map[string]bool{}
	for path, s := range rec.states() {
		needed[heldPath(store, path, s)] = s.lost() && holds(store, path, s)
	}
	var failures error
	for _, name := range names {
		if path := filepath.Join(dir, name); !needed[path] {
			failures = errors.Join(failures, os.Remove(path))
		}
	}
	_ = os.Remove(dir) // it stays unless it is empty
	return failures
}
