package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
)

// addAgentFolder lets an agent keep its sessions and login, and nothing else
// but what lies in the open folders, which the user has made writable.
func (v view) addAgentFolder(f Folder, open []string) error {
	if !filepath.IsAbs(f.Path) { // It lies in the workspace.
		return nil
	}
	for _, name := range append([]string{"."}, f.Sessions...) {
		if err := os.MkdirAll(filepath.Join(f.Path, name), 0o700); err != nil {
			return err
		}
	}
	folder := v.follow(f.Path)
	v.clear(folder, hidden)
	for _, file := range f.Beside {
		v.clear(paths.Resolve(file), hidden)
	}
	if withinAny(open, folder) {
		v[folder] = writable
	} else if v.treatmentAt(folder) != layered {
		v[folder] = layered
	}
	for _, name := range f.Settings {
		// A setting, or an entry of a folder of them, may be a link to another agent's.
		setting := filepath.Join(folder, name)
		for _, path := range append([]string{setting}, linksIn(setting)...) {
			v.show(path)
		}
	}
	if v[folder] == writable {
		return nil
	}
	// A login is saved by renaming a new file over it, which takes the real folder.
	// The rest of that folder then needs mounts of its own.
	entries, _ := os.ReadDir(folder) // It has just been made, if need be.
	if slices.ContainsFunc(entries, f.keeps) && !slices.Contains(f.Sessions, ".") {
		v[folder] = writable
		for _, entry := range entries {
			switch path := filepath.Join(folder, entry.Name()); {
			case f.keeps(entry) && entry.Type() == fs.ModeSymlink:
				// An earlier process may have made the link, to reach any other file.
				if target := paths.Resolve(path); strings.HasSuffix(target, strings.TrimPrefix(entry.Name(), ".")) && v.treatmentAt(target) != hidden {
					v.set(path, writable)
				}
			case f.keeps(entry), strings.HasSuffix(path, ".lock"): // Its other runs must see its locks.
			case entry.IsDir():
				v[path] = layered
			default:
				v.protect(path)
			}
		}
	}
	for _, name := range f.Sessions {
		v.set(filepath.Join(folder, name), writable)
	}
	for _, name := range f.Settings {
		if err := v.coverSetting(filepath.Join(folder, name), strings.HasSuffix(name, "/")); err != nil {
			return err
		}
	}
	for _, inside := range open {
		if paths.Within(folder, inside) {
			v.set(inside, writable, layered)
		}
	}
	return nil
}

func (f Folder) keeps(entry fs.DirEntry) bool {
	return slices.ContainsFunc(f.Kept, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, entry.Name())
		return matched
	})
}

// coverSetting keeps writes from an agent's setting. One that is missing is made first, since a mount needs it.
func (v view) coverSetting(path string, isFolder bool) error {
	if v.treatmentAt(path) != writable {
		return nil
	}
	if isFolder {
		err := os.MkdirAll(path, 0o700)
		v.set(path, layered)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		if filepath.Ext(path) == ".json" {
			_, err = file.WriteString("{}\n")
		}
		err = cmp.Or(err, file.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	v.protect(path)
	return nil
}
