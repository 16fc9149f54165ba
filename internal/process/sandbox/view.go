package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
)

// A treatment says how a sandbox shows a path, and everything below it that has none of its own.
type treatment string

const (
	readOnly   treatment = "read-only"
	writable   treatment = "writable"
	layered    treatment = "layered"    // writes go to the layer
	private    treatment = "private"    // a new, writable folder takes its place
	hidden     treatment = "hidden"     // an empty file or folder takes its place
	emptied    treatment = "emptied"    // a worktree's origin: links to the worktree's files take its place
	unreadable treatment = "unreadable" // a file that cannot be opened; git would commit an empty one
	filtered   treatment = "filtered"   // a read-only copy without its secrets
	linked     treatment = "linked"     // a link that lay in a replaced folder is made again
)

// A view is a sandbox's files, as the treatment of each real path that has its own.
type view map[string]treatment

// governing returns the nearest path, at or above the given one, that has a treatment.
func (v view) governing(path string) string {
	for v[path] == "" && path != "/" {
		path = filepath.Dir(path)
	}
	return path
}

func (v view) treatmentAt(path string) treatment { return v[v.governing(path)] }

// shows reports whether the machine's own file is seen at path.
func (v view) shows(path string) bool {
	t := v.treatmentAt(path)
	return t == readOnly || t == writable || t == layered
}

// sorted returns the paths with each folder before what it holds.
func (v view) sorted() []string { return slices.Sorted(maps.Keys(v)) }

// set gives the file that path leads to a treatment, if it exists. It takes away the replaced treatments of what lies below.
func (v view) set(path string, t treatment, replaced ...treatment) {
	if target := v.follow(path); target != "" {
		v.clear(target, replaced...)
		v[target] = t
	}
}

// clear takes away the given treatments at and below a real path.
func (v view) clear(path string, replaced ...treatment) {
	maps.DeleteFunc(v, func(below string, t treatment) bool { return slices.Contains(replaced, t) && paths.Within(path, below) })
}

// show makes the file that path leads to readable, unless it is already.
func (v view) show(path string) {
	if target := v.follow(path); target != "" && !v.shows(target) && v[target] != private && v[target] != emptied {
		v[target] = readOnly
	}
}

// protect makes files read-only where they would be writable. If one is a link, that stays too.
func (v view) protect(files ...string) {
	for _, file := range files {
		if !paths.Exists(file) {
			continue
		}
		link := filepath.Join(paths.Resolve(filepath.Dir(file)), filepath.Base(file))
		for _, path := range []string{link, paths.Resolve(file)} {
			if v.treatmentAt(path) == writable {
				v[path] = readOnly
			}
		}
	}
}

// follow adds to the view the links on the way to an absolute path that lie in
// replaced folders. It returns the real path, or "" if there is none.
func (v view) follow(path string) string {
	if !filepath.IsAbs(path) || !paths.Exists(path) { // Most are missing, which one call shows.
		return ""
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || target == path {
		return target
	}
	for _, link := range linksTo(path) {
		if !v.shows(link) {
			v[link] = linked
		}
	}
	return target
}

// linksTo returns the real paths of the links that the kernel would follow on its way to an absolute path.
func linksTo(path string) (links []string) {
	const maxLinks = 40
	folder, names := "/", strings.Split(path, "/")
	for len(names) > 0 && len(links) < maxLinks {
		next := filepath.Join(folder, names[0])
		names = names[1:]
		text, err := os.Readlink(next)
		if err != nil {
			folder = next
			continue
		}
		links = append(links, next)
		names = append(strings.Split(text, "/"), names...)
		if filepath.IsAbs(text) {
			folder = "/"
		}
	}
	return links
}

// entriesIn returns what a folder holds, by path. What cannot be listed cannot be read inside either.
func entriesIn(folder string) map[string]fs.DirEntry {
	entries, _ := os.ReadDir(folder)
	byPath := make(map[string]fs.DirEntry, len(entries))
	for _, entry := range entries {
		byPath[filepath.Join(folder, entry.Name())] = entry
	}
	return byPath
}

// linksIn returns the paths of the symbolic links in a folder.
func linksIn(folder string) (links []string) {
	for path, entry := range entriesIn(folder) {
		if entry.Type() == fs.ModeSymlink {
			links = append(links, path)
		}
	}
	slices.Sort(links)
	return links
}

func withinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return paths.Within(folder, path) })
}
