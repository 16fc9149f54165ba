package paths

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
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

// NewTemporary makes one in parent, or if that is empty in [os.TempDir].
func NewTemporary(parent string) (Temporary, error) {
	dir, err := TempDir(parent, temporaryPrefix)
	if err != nil {
		return Temporary{}, err
	}
	parent = filepath.Dir(dir)
	if _, lately := searched.LoadOrStore(parent, true); !lately {
		time.AfterFunc(abandonedAfter, func() { searched.Delete(parent) })
		go removeAbandoned(parent)
	}
	t, _ := lockTemporary(dir) // Where there are no locks, nothing is taken for abandoned either.
	return t, nil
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

// removeAbandoned removes the user's own temporary folders whose process was killed.
func removeAbandoned(parent string) {
	for _, name := range NamesIn(parent) {
		if !strings.HasPrefix(name, temporaryPrefix) {
			continue
		}
		dir := filepath.Join(parent, name)
		info, err := os.Lstat(dir)
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() || time.Since(info.ModTime()) < abandonedAfter {
			continue
		}
		t, err := lockTemporary(dir)
		if err == nil {
			t.Remove()
		}
		t.lock.Close()
	}
}
