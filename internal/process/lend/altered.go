package lend

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/internal/base/paths"
)

// Deleted is what [Worktree.Altered] has for a file that is gone.
const Deleted = "deleted"

// Altered returns those of the origin's files in a lent folder that the worktree has
// modified or deleted, if covers holds for their paths from Root. Each has a text that differs
// whenever the file does. Left out are the files that the origin has got since it lent the folder.
func (w Worktree) Altered(folder string, covers func(path string) bool) map[string]string {
	layers := []string{filepath.Join(w.Root, folder)}
	for _, o := range w.Overlays() {
		if o.Path == layers[0] {
			layers = []string{o.Changes, o.Source}
		}
	}
	lentAt := changeTime(filepath.Join(StateOf(w.Root), recordName))
	altered := map[string]string{}
	var visit func(name string, isFolder bool, layers []string)
	visit = func(name string, isFolder bool, layers []string) {
		original := filepath.Join(w.Origins[0], name)
		layers, _ = shown(layers)
		switch {
		case slices.Index(layers, original) == 0: // Nothing has been written there.
		case isFolder:
			entries, _ := os.ReadDir(original) // What cannot be read was not lent.
			for _, e := range entries {
				if path := name + "/" + e.Name(); e.IsDir() || covers(path) {
					visit(path, e.IsDir(), entryOf(layers, e.Name()))
				}
			}
		case changeTime(original) <= lentAt:
			if now := w.versionOf(layers); now != w.versionOf([]string{original}) {
				altered[name] = now
			}
		}
	}
	visit(folder, true, layers)
	return altered
}

// versionOf names the content of the file in the top layer. That of a copy is the same, though it names the worktree.
func (w Worktree) versionOf(layers []string) string {
	if len(layers) == 0 {
		return Deleted
	}
	if target, err := os.Readlink(layers[0]); err == nil {
		return "link to " + w.redirect(target)
	}
	const compared = 1 << 30
	text, err := paths.ReadStart(layers[0], compared)
	if err != nil {
		return Deleted
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(w.redirectText(string(text)))))
}

func changeTime(path string) int64 {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat) // A file that has gone counts as old.
	return stat.Ctim.Nano()
}
