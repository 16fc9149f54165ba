// Package lend gives a worktree the dependency folders of its origin, the
// checkout that it was made from, and leads what names the origin to the worktree.
//
// A lent folder starts as an empty folder, on which our sandbox mounts an
// [Overlay]. Before the first process that runs outside the sandbox, it is
// replaced by a copy that has the overlay's changes. The origin is only read.
package lend

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// A Worktree says what one worktree is lent. Its paths are absolute and real.
// The zero value is lent nothing.
type Worktree struct {
	Root string `json:"-"`
	// Origins has its origin first. If that is a job's worktree too, the origins of that follow.
	Origins []string `json:"origins"`
	// Folders are the lent ones, relative to Root and to the first origin.
	Folders []string `json:"folders"`
	// Links are the tracked symbolic links, relative to Root.
	Links []string `json:"links"`
	// PythonHook is a folder that the worktree's processes can read, for a Python project. See [Worktree.Outside].
	PythonHook string `json:"python_hook"`
}

const recordName = "lent.json"

// StateOf returns the folder that holds what is known of the worktree at root, and the changes to its overlays.
func StateOf(root string) string { return root + ".lent" }

// Create makes the lent folders, and stores w for [Open].
func (w Worktree) Create() error {
	if err := cmp.Or(paths.RemoveAll(StateOf(w.Root)), os.Mkdir(StateOf(w.Root), 0o700), w.writePythonHook()); err != nil {
		return err
	}
	for i, folder := range w.Folders {
		if err := cmp.Or(os.Mkdir(filepath.Join(w.Root, folder), 0o777), os.Mkdir(w.changes(i), 0o777)); err != nil {
			return err
		}
	}
	text, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return paths.Replace(filepath.Join(StateOf(w.Root), recordName), text)
}

// Open returns the worktree at root, which no agent must be able to write beside. It may be lent nothing.
func Open(root string) (Worktree, error) {
	w := Worktree{Root: root}
	text := userfile.Settings(filepath.Join(StateOf(root), recordName))
	if text == nil {
		return w, nil
	}
	err := json.Unmarshal(text, &w)
	return w, err
}

// changes returns the folder that takes what is written to the i-th lent folder, until that is copied.
func (w Worktree) changes(i int) string {
	return filepath.Join(StateOf(w.Root), "changes-"+strconv.Itoa(i))
}

// An Overlay shows at Path the files of Source, with the differences that the folder Changes holds.
type Overlay struct{ Path, Source, Changes string }

// Overlays returns the lent folders that have not been copied, moved or filled in some other way.
func (w Worktree) Overlays() (overlays []Overlay) {
	for i, folder := range w.Folders {
		o := Overlay{Path: filepath.Join(w.Root, folder), Source: filepath.Join(w.Origins[0], folder), Changes: w.changes(i)}
		if !paths.Exists(o.Changes) || !isRealFolder(o.Path) || len(paths.NamesIn(o.Path)) > 0 {
			continue
		}
		if !isRealFolder(o.Source) {
			o.Source = o.Path // The origin has lost it, which leaves only the changes.
		}
		overlays = append(overlays, o)
	}
	return overlays
}

// isRealFolder reports whether path names a folder, with no link on the way.
func isRealFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && paths.Resolve(path) == path
}

// Counterpart returns the path in the worktree for one in an origin, and whether
// the worktree has such a file, of its own or in a lent folder. It returns any other path as it is.
func (w Worktree) Counterpart(path string) (counterpart string, exists bool) {
	at := slices.IndexFunc(w.Origins, func(origin string) bool { return paths.Within(origin, path) })
	if at < 0 || paths.Within(w.Root, path) {
		return path, false
	}
	counterpart = w.Root + path[len(w.Origins[at]):]
	isLent := slices.ContainsFunc(w.Folders, func(folder string) bool { return paths.Within(filepath.Join(w.Root, folder), counterpart) })
	return counterpart, isLent || paths.Exists(counterpart)
}
