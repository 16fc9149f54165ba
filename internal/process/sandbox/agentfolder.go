package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// addAgentFolder lets an agent keep its sessions and login, and nothing else
// but what lies in the folders that the user has made writable.
func (b *Box) addAgentFolder(f Folder) error {
	if !filepath.IsAbs(f.Path) { // It lies in the workspace.
		return nil
	}
	if err := b.makeAgentFolders(f); err != nil {
		return err
	}
	v := b.view
	for _, path := range append([]string{f.Path}, f.Beside...) {
		if !b.mayBePlanted(path) {
			v.clear(paths.Resolve(path), hidden)
		}
	}
	folder := v.follow(f.Path)
	if withinAny(b.writable(), folder) {
		v[folder] = writable
	} else if v.treatmentAt(folder) != layered {
		v[folder] = layered
	}
	for _, name := range f.Settings {
		// A setting, or an entry of a folder of them, may be a link to another agent's.
		setting := filepath.Join(folder, name)
		for _, path := range slices.DeleteFunc(append(linksIn(setting), setting), b.mayBePlanted) {
			v.show(path)
		}
	}
	isOpen := v[folder] == writable
	if !isOpen && slices.ContainsFunc(paths.NamesIn(folder), f.keeps) && !slices.Contains(f.Sessions, ".") {
		v.shareLogin(f, folder)
	}
	for _, link := range linksIn(folder) {
		if !f.linksToLogin(link) {
			continue
		}
		if err := b.addLinkedLogin(link); err != nil {
			return err
		}
	}
	if isOpen {
		return nil
	}
	for _, name := range f.Sessions {
		v.set(filepath.Join(folder, name), writable)
	}
	for _, name := range f.Settings {
		setting := filepath.Join(folder, name)
		if b.mayBePlanted(setting) {
			v.protect(setting)
		} else if err := v.coverSetting(setting, strings.HasSuffix(name, "/")); err != nil {
			return err
		}
	}
	for _, inside := range b.writable() {
		if paths.Within(folder, inside) {
			v.set(inside, writable, layered)
		}
	}
	return nil
}

// makeAgentFolders makes the agent's folder, and those of its sessions.
func (b *Box) makeAgentFolders(f Folder) error {
	allowed := b.untrusted()
	if slices.Contains(f.Sessions, ".") { // All of it is to be writable.
		allowed = b.writable()
	}
	if err := b.makeFolder(f.Path, allowed); err != nil {
		return err
	}
	for _, name := range f.Sessions {
		if err := b.makeFolder(filepath.Join(paths.Resolve(f.Path), name), b.writable()); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder refuses a path that a planted link leads out of the allowed folders, or to one that is hidden.
func (b *Box) makeFolder(path string, allowed []string) error {
	if target := paths.Resolve(path); b.mayBePlanted(path) && (!withinAny(allowed, target) || !b.view.shows(target)) {
		return event.Failf(event.Unsupported, "the agent's folder %s leads to %s through a link in the workspace, which an agent may have made", path, target).
			WithHint("remove the link; if it is yours, give the agent the folder's real path, as in CODEX_HOME")
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return event.Failf(event.StartFailed, "cannot make the agent's folder %s: %v", path, err).
			WithHint("set HOME to a folder that you can write in, outside the workspace")
	}
	return nil
}

// shareLogin makes the real folder writable, since a login is saved by renaming
// a new file over it. The rest of that folder then needs mounts of its own.
func (v view) shareLogin(f Folder, folder string) {
	v[folder] = writable
	for path, entry := range entriesIn(folder) {
		switch {
		case f.keeps(entry.Name()), strings.HasSuffix(path, ".lock"): // Its other runs must see its locks.
		case entry.IsDir():
			v[path] = layered
		default:
			v.protect(path)
		}
	}
}

func (f Folder) keeps(name string) bool {
	return slices.ContainsFunc(f.Kept, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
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
