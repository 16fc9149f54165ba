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
// own. So the folder is layered, and the layer gets a copy of that one file. A change to either
// version is copied to the other, since any run of the agent may refresh the tokens.

// loginInterval is short since a vendor takes each refresh token once, and other runs need the new one.
const loginInterval = 50 * time.Millisecond

// A linkedLogin is a login in a layered folder.
type linkedLogin struct {
	// path is the real file, and changed is where the layer has the agent's version.
	path, changed string
	// agreed is the text that both had last.
	agreed []byte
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
func (b *Box) addLinkedLogin(link string) error {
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
		if err := login.watch(); err != nil {
			return err
		}
		b.logins = append(b.logins, login)
	}
	return nil
}

// watch makes the agent's version, and keeps the two alike until it is stopped.
// Without a copy from the start, an overlay would go on showing a file that has been replaced.
func (l *linkedLogin) watch() error {
	l.agreed = readLogin(l.path)
	folder, err := os.Stat(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	// An earlier process may have left anything in its place.
	if err := cmp.Or(os.MkdirAll(filepath.Dir(l.changed), folder.Mode().Perm()|0o700), paths.RemoveAll(l.changed)); err != nil {
		return err
	}
	if err := os.WriteFile(l.changed, l.agreed, 0o600); err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		for ticks := time.Tick(loginInterval); ; {
			select {
			case <-ticks:
				_ = l.copyIfNew(l.changed, l.path) // Each is tried again.
				_ = l.copyIfNew(l.path, l.changed)
			case <-stopped:
				return
			}
		}
	}()
	l.stop = sync.OnceValue(func() error {
		stopped <- struct{}{}
		defer os.Remove(l.changed) // The job's later processes must not find it.
		return l.copyIfNew(l.changed, l.path)
	})
	return nil
}

// copyIfNew gives one version's text to the other, if it has changed. It writes in place, since
// replacing the real file would undo the mounts that hide it in other sandboxes.
func (l *linkedLogin) copyIfNew(from, to string) error {
	text := readLogin(from)
	if len(text) == 0 || bytes.Equal(text, l.agreed) {
		return nil
	}
	file, err := os.OpenFile(to, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	resizeErr := file.Truncate(int64(len(text)))
	_, writeErr := file.Write(text)
	if err := cmp.Or(resizeErr, writeErr, file.Close()); err != nil {
		return err
	}
	l.agreed = text
	return nil
}

// readLogin returns a version's text, or nil. A link in its place could lead to a hidden file.
func readLogin(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, userfile.Limit)) // A folder has no text.
	return text
}

// saveLogins saves the linked logins of a process that has ended.
func (b *Box) saveLogins() (err error) {
	for _, login := range b.logins {
		err = errors.Join(err, login.stop())
	}
	return err
}
