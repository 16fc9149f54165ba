package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// This file keeps the tokens of a login that is a link. Codex follows the link, and renames
// a new file over the one that it finds. That takes a writable folder, which is not the agent's
// own. So the folder is layered, and that one file is copied out of the layer when it changes.

// loginInterval is short since a vendor takes each refresh token once, and other runs need the new one.
const loginInterval = 50 * time.Millisecond

// A linkedLogin is a login in a layered folder.
type linkedLogin struct {
	// path is the real file, and changed is where the layer has the agent's version.
	path, changed string
	// stop saves the login for the last time.
	stop func() error
}

// linksToLogin reports whether a link in the folder stands for the agent's login. An earlier process
// may have made it, to reach any other file. So that file must be named like the login, or hold one.
func (f Folder) linksToLogin(link string) bool {
	name, target := filepath.Base(link), paths.Resolve(link)
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() || !slices.Contains(f.Kept, name) {
		return false
	}
	return strings.HasSuffix(target, strings.TrimPrefix(name, ".")) || isLogin(userfile.Settings(target))
}

// isLogin reports whether a file's text is JSON with a refresh token. OpenCode names that "refresh", beside a type.
func isLogin(text []byte) bool {
	has := func(pattern string) bool { return regexp.MustCompile(pattern).Match(text) }
	return json.Valid(text) && (has(`"refresh_?[tT]oken"\s*:\s*"`) || has(`"refresh"\s*:\s*"`) && has(`"type"\s*:\s*"oauth"`))
}

// addLinkedLogin lets the agent replace the file that link leads to.
func (b *Box) addLinkedLogin(link string) {
	v := b.view
	path := v.follow(link)
	folder := filepath.Dir(path)
	switch {
	case path == "" || v.treatmentAt(path) == hidden:
	case v.treatmentAt(folder) == writable:
		delete(v, path) // No file can be renamed over a mount.
	case !v.shows(folder) || hasMountBelow(mountPoints(), folder): // It cannot be layered.
		v[path] = writable
	default:
		delete(v, path)
		v[folder] = layered
		login := &linkedLogin{path: path, changed: filepath.Join(b.job.changes(folder), filepath.Base(path))}
		login.watch()
		b.logins = append(b.logins, login)
	}
}

// watch saves each new version of the login, until it is stopped.
func (l *linkedLogin) watch() {
	var saved []byte
	save := func() error {
		text := l.read()
		if len(text) == 0 || bytes.Equal(text, saved) {
			return nil
		}
		err := l.write(text)
		if err == nil {
			saved = text
		}
		return err
	}
	stopped := make(chan struct{})
	go func() {
		for ticks := time.Tick(loginInterval); ; {
			select {
			case <-ticks:
				_ = save() // It is tried again.
			case <-stopped:
				return
			}
		}
	}()
	l.stop = sync.OnceValue(func() error {
		stopped <- struct{}{}
		defer os.Remove(l.changed) // The job's next attempt must see the real file.
		return save()
	})
}

// read returns the agent's version, or nil. A link in its place could lead to a hidden file.
func (l *linkedLogin) read() []byte {
	file, err := os.OpenFile(l.changed, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, userfile.Limit)) // A folder has no text.
	return text
}

// write changes the real file in place. Replacing it would undo the mounts that hide it in other sandboxes.
func (l *linkedLogin) write(text []byte) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return cmp.Or(err, file.Truncate(int64(len(text))), file.Close())
}

// saveLogins saves the linked logins of a process that has ended.
func (b *Box) saveLogins() (err error) {
	for _, login := range b.logins {
		err = errors.Join(err, login.stop())
	}
	return err
}
