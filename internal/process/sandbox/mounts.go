package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/proc"
)

// mounts returns the plan that makes the view, with a worktree's lent folders and the links in its origins.
func (b *Box) mounts() ([]proc.Mount, error) {
	var plan []proc.Mount
	split := b.view.splitLayers(mountPoints())
	for _, path := range b.view.sorted() {
		info, err := os.Lstat(path)
		t, folderShown := b.view[path], b.view.shows(filepath.Dir(path))
		// A file may have been deleted just now, or its folder may already have the effect of its treatment.
		if err != nil || t == linked && folderShown || t == hidden && !folderShown {
			continue
		}
		m, err := b.mountOf(path, info, slices.Contains(split, path))
		if err != nil {
			return nil, err
		}
		plan = append(plan, m)
		if path == "/dev" {
			plan = append(plan, deviceMounts()...)
		}
	}
	for _, o := range b.job.Worktree.Overlays() {
		m := proc.Mount{Kind: proc.Overlay, Path: o.Path, Source: o.Source, Changes: o.Changes}
		if b.view.treatmentAt(o.Path) == writable {
			m.Kind = proc.Removable
			m.Work = b.ownFile(filepath.Dir(o.Changes))
			if err := os.Mkdir(m.Work, 0o700); err != nil {
				return nil, err
			}
		}
		plan = append(plan, m)
	}
	for _, origin := range b.job.Worktree.Origins {
		if b.view[origin] == emptied {
			plan = append(plan, b.view.links(origin, b.job.Worktree.Root)...)
		}
	}
	return plan, nil
}

// mountOf returns the mount that gives a path its treatment, and puts in the layer what that needs.
func (b *Box) mountOf(path string, info fs.FileInfo, isSplit bool) (m proc.Mount, err error) {
	m = proc.Mount{Kind: proc.ReadOnly, Path: path, Source: path}
	switch t := b.view[path]; {
	case t == readOnly:
	case t == writable:
		m.Kind = proc.Writable
	case t == private:
		m = proc.Mount{Kind: proc.Temporary, Path: path}
	case t == linked:
		m.Kind = proc.Link
		m.Source, err = os.Readlink(path)
	case t == layered && isSplit:
		m = proc.Mount{Kind: proc.Writable, Path: path, Source: b.job.changes(path)}
		err = os.MkdirAll(m.Source, info.Mode().Perm()|0o700)
	case t == layered:
		m = proc.Mount{Kind: proc.Overlay, Path: path, Source: path, Changes: b.job.changes(path), Work: b.ownFile(b.job.layer.Path)}
		err = cmp.Or(os.MkdirAll(m.Changes, info.Mode().Perm()|0o700), os.Mkdir(m.Work, 0o700))
	case t == filtered:
		m.Source = b.ownFile(b.job.layer.Path)
		err = os.WriteFile(m.Source, b.copies[path], info.Mode().Perm()|0o600)
	case info.IsDir():
		m = proc.Mount{Kind: proc.Empty, Path: path}
	case t == unreadable:
		m.Source = os.DevNull // The mount allows no device.
	default:
		m.Source = filepath.Join(b.job.layer.Path, "empty")
		if !paths.Exists(m.Source) {
			err = os.WriteFile(m.Source, nil, 0o600)
		}
	}
	return m, err
}

// ownFile returns a new name in folder, whose file goes when the box is closed.
func (b *Box) ownFile(folder string) string {
	path := filepath.Join(folder, fmt.Sprint("box-", rand.Uint64()))
	b.ownFiles = append(b.ownFiles, path)
	return path
}

func deviceMounts() []proc.Mount {
	plan := []proc.Mount{{Kind: proc.Terminals, Path: "/dev/pts"}}
	for _, path := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		plan = append(plan, proc.Mount{Kind: proc.Device, Path: path, Source: path})
	}
	for _, link := range [][2]string{
		{"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "/proc/self/fd/0"}, {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
	} {
		plan = append(plan, proc.Mount{Kind: proc.Link, Path: link[0], Source: link[1]})
	}
	return plan
}

// splitLayers deals with the layered folders that have a mount below them, of
// which the kernel makes no overlay. It gives each of their entries a treatment
// of its own, and returns those folders.
func (v view) splitLayers(mounted []string) (split []string) {
	for queue := v.sorted(); len(queue) > 0; queue = queue[1:] {
		folder := queue[0]
		if v[folder] != layered || !hasMountBelow(mounted, folder) {
			continue
		}
		split = append(split, folder)
		for path, entry := range entriesIn(folder) {
			switch {
			case v[path] != "":
			case entry.IsDir():
				v[path] = layered
				queue = append(queue, path)
			default:
				v[path] = readOnly
			}
		}
	}
	return split
}

func hasMountBelow(mounted []string, folder string) bool {
	return slices.ContainsFunc(mounted, func(point string) bool { return point != folder && paths.Within(folder, point) })
}

// mountPoints returns the paths at which this machine has mounts.
func mountPoints() (points []string) {
	table, _ := os.ReadFile("/proc/self/mounts") // Without it, an overlay that fails says why.
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 {
			points = append(points, unescape.Replace(fields[1]))
		}
	}
	return points
}

// links returns a link in folder for each entry of the folder target. Where the
// view shows something of its own further down, the entry is made of links in turn.
func (v view) links(folder, target string) (plan []proc.Mount) {
	treated := v.sorted()
	for _, name := range paths.NamesIn(target) {
		path := filepath.Join(folder, name)
		switch {
		case name == ".git" || v[path] != "":
		case slices.ContainsFunc(treated, func(below string) bool { return paths.Within(path, below) }):
			plan = append(plan, v.links(path, filepath.Join(target, name))...)
		default:
			plan = append(plan, proc.Mount{Kind: proc.Link, Path: path, Source: filepath.Join(target, name)})
		}
	}
	return plan
}
