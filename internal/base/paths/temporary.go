package paths

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	temporaryPrefix = "reins-tmp-"
	// abandonedAfter allows for a new folder that is not locked yet, and for the processes of a killed run to end.
	abandonedAfter = time.Minute
)

// A Temporary is a private folder that does not stay for good if its process is
// killed. It is locked while it is in use, and a later process removes one that is not.
type Temporary struct {
	// Path is absolute. It is empty in the zero value, which has no folder.
	Path string
	lock *os.File
}

// searched has the folders in which this process has lately looked for abandoned ones.
var searched sync.Map

// NewTemporary makes one under parent, or if that is empty under [plainTempDir]. All of a
// user's are in one folder there, so that finding the abandoned ones costs the same however full parent is.
func NewTemporary(parent string) (Temporary, error) {
	parent = cmp.Or(parent, plainTempDir())
	own := filepath.Join(parent, "reins-"+strconv.Itoa(os.Getuid()))
	_ = os.Mkdir(own, 0o700) // It is usually there.
	// Another user may have taken the name. Where a namespace maps no user, all owners look alike.
	if isPrivate(own) && unix.Access(own, unix.W_OK) == nil {
		parent = own
		if _, lately := searched.LoadOrStore(own, true); !lately {
			time.AfterFunc(abandonedAfter, func() { searched.Delete(own) })
			go removeAbandoned(own)
		}
	}
	dir, err := TempDir(parent, temporaryPrefix)
	if err != nil {
		return Temporary{}, err
	}
	t, _ := lockTemporary(dir) // Where there are no locks, nothing is taken for abandoned either.
	return t, nil
}

// plainTempDir returns [os.TempDir], or /tmp if its path has a character that an agent would take for
// syntax: bash expands BASH_ENV, and Codex splits the path of an image at commas.
func plainTempDir() string {
	dir, _ := filepath.Abs(os.TempDir()) // Without a working folder, making the folder fails too.
	if strings.ContainsAny(dir, "$`\\\"',:\n") {
		return "/tmp"
	}
	return os.TempDir()
}

// isPrivate reports whether path is a folder, and no link, that only this user can enter.
func isPrivate(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && info.Mode().Perm() == 0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}

// Remove removes the folder, if there is one.
func (t *Temporary) Remove() {
	_ = RemoveAll(t.Path) // A later process tries again.
	t.lock.Close()
	*t = Temporary{}
}

func lockTemporary(dir string) (Temporary, error) {
	lock, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	return Temporary{dir, lock}, cmp.Or(err, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
}

// removeAbandoned removes the temporary folders whose process was killed.
func removeAbandoned(own string) {
	for _, name := range NamesIn(own) {
		dir := filepath.Join(own, name)
		info, err := os.Lstat(dir)
		if err != nil || !strings.HasPrefix(name, temporaryPrefix) || time.Since(info.ModTime()) < abandonedAfter {
			continue
		}
		t, err := lockTemporary(dir)
		if err == nil {
			t.Remove()
		}
		t.lock.Close()
	}
}
