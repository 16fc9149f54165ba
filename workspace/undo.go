package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/paths"
)

// Undo puts every file that the run changed back as it was just before the run,
// and returns the changes that it took back. It does all of that or nothing, and
// refuses with [event.DirtyScope] if one of the files has changed since. Commits
// and the index stay as they are, and so do the files that [Caveats] says it leaves.
func Undo(ctx context.Context, store string) ([]event.Change, error) {
	a, err := openArchive(store)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	root, err := os.OpenRoot(string(a.Root))
	if err != nil {
		return nil, event.Failf(event.DirtyScope, "the run's workspace is gone: %v", err).
			WithHint("reins jobs diff still has the changes, for git apply --reverse")
	}
	defer root.Close()
	// To bring a deleted file back destroys nothing, whoever deleted it.
	a.Edits = slices.DeleteFunc(a.Edits, func(e edit) bool {
		return e.Shared && (e.After != nil || paths.Exists(filepath.Join(root.Name(), string(e.Path))))
	})
	u := &undoer{archive: a, root: root, stage: ".reins-undo-" + rand.Text(), leaving: map[string]bool{}}
	if err := u.check(); err != nil {
		return nil, err
	}
	if err := u.run(ctx); err != nil {
		return nil, fmt.Errorf("undo in %s: %w", a.Root, err)
	}
	return a.changes(), nil
}

type undoer struct {
	*archive
	root     *os.Root
	stage    string          // holds files on their way in and out
	leaving  map[string]bool // the files and folders that the run added
	rollback []func() error
}

func (u *undoer) check() error {
	var lost, changed []string
	for _, dir := range u.Created {
		u.leaving[string(dir)+"/"] = true
	}
	for _, e := range u.Edits {
		u.leaving[string(e.Path)] = e.Before == nil
		if e.Before.lost() {
			lost = append(lost, string(e.Path))
		}
	}
	if len(lost) > 0 {
		return notKept(lost)
	}
	for _, e := range u.Edits {
		if same, err := u.untouched(e); err != nil {
			return err
		} else if !same {
			changed = append(changed, string(e.Path))
		}
		if e.Origin != "" && paths.Exists(filepath.Join(u.root.Name(), string(e.Origin))) {
			changed = append(changed, string(e.Origin))
		}
	}
	if len(changed) > 0 {
		return event.Failf(event.DirtyScope, "nothing was undone, because these files have changed since the run: %s", NameFiles(changed)).
			WithHint("undo later jobs first, or take back what you need by hand from reins jobs diff")
	}
	return nil
}

// untouched reports whether a file is as the run left it, and nothing else is in the way.
func (u *undoer) untouched(e edit) (bool, error) {
	name := string(e.Path)
	if blocker := u.firstNonFolder(path.Dir(name)); blocker != "" {
		_, err := u.root.Lstat(blocker)
		return e.After == nil && (err != nil || u.leaving[blocker]), nil
	}
	full := filepath.Join(u.root.Name(), name)
	s, err := lstat(full)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return e.After == nil, nil
	case err != nil:
		return false, err
	case e.After == nil:
		return s.folder() && u.empties(name), nil
	case s.mode != e.After.Mode || s.size != e.After.Size:
		return false, nil
	case e.After.lost():
		return s.mtime == e.After.Mtime, nil
	}
	id, err := formatOf(e.After.ID).sumFile(full, s)
	return id == e.After.ID, err
}

// firstNonFolder returns the outermost part of dir that is missing, a file or a link, if any.
func (u *undoer) firstNonFolder(dir string) string {
	for i, c := range dir + "/" {
		if c == '/' {
			if s, _ := lstat(filepath.Join(u.root.Name(), dir[:i])); !s.folder() {
				return dir[:i]
			}
		}
	}
	return ""
}

// empties reports whether dir and all in it were added by the run.
func (u *undoer) empties(dir string) bool {
	entries, err := os.ReadDir(filepath.Join(u.root.Name(), dir))
	return err == nil && u.leaving[dir+"/"] && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		if e.IsDir() {
			return !u.empties(dir + "/" + e.Name())
		}
		return !u.leaving[dir+"/"+e.Name()]
	})
}

func (u *undoer) run(ctx context.Context) error {
	if err := u.root.Mkdir(u.stage, 0o700); err != nil {
		return err
	}
	err := u.prepare(ctx)
	if err == nil {
		err = u.swap()
	}
	if err != nil {
		for _, step := range slices.Backward(u.rollback) {
			if failed := step(); failed != nil {
				return fmt.Errorf("%w; going back failed too, and the displaced files are in %s: %w", err, u.stage, failed)
			}
		}
	}
	return errors.Join(err, u.root.RemoveAll(u.stage))
}

func (u *undoer) staged(side string, i int) string { return u.stage + "/" + side + strconv.Itoa(i) }

// prepare writes out the old files, so that a full disk or a damaged store stops us before anything has changed.
func (u *undoer) prepare(ctx context.Context) error {
	for i, e := range u.Edits {
		if err := ctx.Err(); err != nil {
			return err
		}
		if e.Before != nil {
			write := func(w io.Writer) error { return u.copy(w, e.Before.ID) }
			if err := createFile(u.root, u.staged("in", i), e.Before.Mode, write); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *undoer) swap() error {
	for i, e := range u.Edits {
		if e.After != nil {
			if err := u.move(string(e.Path), u.staged("out", i)); err != nil {
				return err
			}
		}
	}
	slices.Sort(u.Created)
	for _, dir := range slices.Backward(u.Created) {
		u.removeFolder(string(dir))
	}
	modes := map[string]uint32{}
	for _, dir := range u.Removed {
		modes[string(dir.Path)] = dir.Mode
	}
	for dir := range modes {
		// A folder that matters to a file fails below; an empty one may have made way for something newer.
		_ = u.makeFolder(dir, modes)
	}
	for i, e := range u.Edits {
		if e.Before != nil {
			if err := u.makeFolder(path.Dir(string(e.Path)), modes); err != nil {
				return err
			}
			if err := u.move(u.staged("in", i), string(e.Path)); err != nil {
				return err
			}
		}
	}
	return u.returnIgnored(modes)
}

// returnIgnored puts back the ignored files that the run moved into view. To
// remove them, like other added files, would lose what the user had.
func (u *undoer) returnIgnored(modes map[string]uint32) error {
	for i, e := range u.Edits {
		if e.Origin == "" {
			continue
		}
		if err := u.makeFolder(path.Dir(string(e.Origin)), modes); err != nil {
			return err
		}
		if err := u.move(u.staged("out", i), string(e.Origin)); err != nil {
			return err
		}
	}
	return nil
}

func (u *undoer) move(from, to string) error {
	err := u.root.Rename(from, to)
	if err == nil {
		u.rollback = append(u.rollback, func() error { return u.root.Rename(to, from) })
	}
	return err
}

// removeFolder spares a folder that holds ignored or newer files.
func (u *undoer) removeFolder(dir string) {
	if u.firstNonFolder(dir) != "" {
		return
	}
	if info, err := u.root.Lstat(dir); err == nil && u.root.Remove(dir) == nil {
		u.rollback = append(u.rollback, func() error { return u.root.Mkdir(dir, info.Mode().Perm()) })
	}
}

func (u *undoer) makeFolder(dir string, modes map[string]uint32) error {
	for {
		next := u.firstNonFolder(dir)
		if next == "" {
			return nil
		}
		if err := u.root.Mkdir(next, 0o777); err != nil {
			return err
		}
		u.rollback = append(u.rollback, func() error { return u.root.Remove(next) })
		if mode, ok := modes[next]; ok {
			if err := u.root.Chmod(next, permissions(mode|0o700)); err != nil {
				return err
			}
		}
	}
}

// createFile makes a new file, or a link, with exactly the given stat mode.
func createFile(root *os.Root, name string, mode uint32, write func(io.Writer) error) error {
	if (stamp{mode: mode}).link() {
		var target strings.Builder
		if err := write(&target); err != nil {
			return err
		}
		return root.Symlink(target.String(), name)
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Chmod(permissions(mode)), f.Close())
}

func permissions(mode uint32) fs.FileMode {
	perm := fs.FileMode(mode).Perm()
	for bit, flag := range map[uint32]fs.FileMode{syscall.S_ISUID: fs.ModeSetuid, syscall.S_ISGID: fs.ModeSetgid, syscall.S_ISVTX: fs.ModeSticky} {
		if mode&bit != 0 {
			perm |= flag
		}
	}
	return perm
}
