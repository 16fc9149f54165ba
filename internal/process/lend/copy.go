package lend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/reins/reins/internal/base/paths"
)

// Copy replaces the overlays with copies that have their changes. With wanted,
// it copies only the folders for which that holds, given the path from Root.
func (w Worktree) Copy(ctx context.Context, wanted func(folder string) bool) error {
	if len(w.Overlays()) == 0 {
		return nil
	}
	lock, err := paths.LockFolder(ctx, StateOf(w.Root)) // Several jobs may start from this worktree at once.
	if err != nil {
		return err
	}
	defer lock.Close()
	for _, o := range w.Overlays() {
		if wanted != nil && !wanted(o.Path[len(w.Root)+1:]) {
			continue
		}
		if err := w.replace(ctx, o); err != nil {
			return fmt.Errorf("copy %s into the worktree: %w", o.Source, err)
		}
	}
	return nil
}

// replace makes the copy aside, so that a kill leaves either the overlay or the whole copy.
func (w Worktree) replace(ctx context.Context, o Overlay) error {
	draft := filepath.Join(StateOf(w.Root), "draft")
	defer paths.RemoveAll(draft) //nolint:errcheck // The next copy reports one that stays.
	if err := paths.RemoveAll(draft); err != nil {
		return err
	}
	if err := w.copyTree(ctx, draft, o.Changes, o.Source); err != nil {
		return err
	}
	if err := syscall.Rename(draft, o.Path); err != nil { // os.Rename replaces no folder.
		return err
	}
	return paths.RemoveAll(o.Changes)
}

// Include copies a file or a folder of the origin, given by its path from there, to a free place in the worktree.
func (w Worktree) Include(ctx context.Context, name string) error {
	to := filepath.Join(w.Root, name)
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return w.copyTree(ctx, to, filepath.Join(w.Origins[0], name))
}

// A copier copies one tree, on several threads.
type copier struct {
	Worktree
	top         string
	group       *errgroup.Group
	cannotClone atomic.Bool
}

func (w Worktree) copyTree(ctx context.Context, to string, layers ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(2*runtime.GOMAXPROCS(0), 16))
	c := &copier{Worktree: w, top: to, group: group}
	group.Go(func() error { return c.copy(ctx, to, layers) })
	return group.Wait()
}

// copy makes at the path to what an overlay of the layers would show. The first layer is the top one.
func (c *copier) copy(ctx context.Context, to string, layers []string) error {
	layers, top := shown(layers)
	if top == nil {
		return nil
	} else if !top.IsDir() {
		return c.copyFile(layers[0], to, top)
	}
	if err := cmp.Or(ctx.Err(), os.Mkdir(to, top.Mode().Perm()|0o700)); err != nil {
		return err
	}
	work := func() error { return c.copyEntries(ctx, to, layers) }
	if c.group.TryGo(work) {
		return nil
	}
	return work()
}

func (c *copier) copyEntries(ctx context.Context, to string, folders []string) error {
	for _, name := range namesIn(folders) {
		if err := c.copy(ctx, filepath.Join(to, name), entryOf(folders, name)); err != nil {
			return err
		}
	}
	return nil
}

// shown returns those of the layers, top one first, that an overlay shows at one path: a file,
// or the folders that it merges. It also returns the top one's mode and size, or nil if it shows nothing.
func shown(layers []string) (visible []string, top fs.FileInfo) {
	for _, layer := range layers {
		info, err := os.Lstat(layer)
		if err != nil {
			continue
		}
		if info.Mode()&fs.ModeCharDevice != 0 || top != nil && !info.IsDir() { // By a device, the kernel marks a file as deleted.
			break
		}
		visible = append(visible, layer)
		top = cmp.Or(top, info)
		if !info.IsDir() || hidesLowerLayers(layer) {
			break
		}
	}
	return visible, top
}

// namesIn returns the names that any of the folders has.
func namesIn(folders []string) (names []string) {
	for _, folder := range folders {
		names = append(names, paths.NamesIn(folder)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// entryOf returns the path of a name in each of the folders.
func entryOf(folders []string, name string) (layers []string) {
	for _, folder := range folders {
		layers = append(layers, filepath.Join(folder, name))
	}
	return layers
}

// hidesLowerLayers reports whether the kernel has marked a folder of an overlay's changes as made anew.
func hidesLowerLayers(folder string) bool {
	var value [1]byte
	_, err := unix.Lgetxattr(folder, "user.overlay.opaque", value[:])
	return err == nil && value[0] == 'y'
}

// copyFile copies a link or a regular file. Any other is left out.
func (c *copier) copyFile(from, to string, info fs.FileInfo) (err error) {
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		err = c.copyLink(from, to)
	case info.Mode().IsRegular():
		err = c.copyRegular(from, to, info)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil // The user cannot use it in the origin either.
	}
	return err
}

func (c *copier) copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(c.redirect(target), to)
}

func (c *copier) copyRegular(from, to string, info fs.FileInfo) error {
	const largestScript = 1 << 20
	if info.Size() <= largestScript && namesItsProject(to[len(c.top):]) {
		text, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		if redirected := c.redirectText(string(text)); redirected != string(text) && bytes.IndexByte(text, 0) < 0 {
			return os.WriteFile(to, []byte(redirected), info.Mode().Perm())
		}
	}
	if c.cannotClone.Load() || paths.CloneFile(from, to) != nil {
		c.cannotClone.Store(true)
		if err := paths.CopyFile(from, to); err != nil {
			return err
		}
	}
	return os.Chmod(to, info.Mode().Perm())
}

// namesItsProject reports whether an installer writes the project's path into a
// file, which is given by its path from the copied folder, with a slash first.
// A package's own files stay as they are, since a path such as /app may mean anything there.
func namesItsProject(path string) bool {
	folder, name := filepath.Split(path)
	switch {
	case folder == "/bin/" || strings.HasSuffix(folder, "/.bin/"):
		return true
	case strings.HasSuffix(folder, "/site-packages/"):
		return strings.Contains(name, "editable") || slices.Contains([]string{".pth", ".egg-link"}, filepath.Ext(name))
	}
	return name == "direct_url.json" || name == "pyvenv.cfg"
}
