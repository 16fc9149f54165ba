package job

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/reins/reins/event"
)

// Lock gives the job holder the sole use of key, among all goroutines and
// processes, until it calls unlock, or dies and its processes are gone. The key
// appears in messages: make it a workspace's real path, or "session ID". A path
// also covers the folders inside it, apart from the state folder.
//
// If key is taken and wait is false, the error is a cause with the code busy
// that names the other job. Waiting ends early with ctx's error.
func (s *Store) Lock(ctx context.Context, key, holder string, wait bool) (unlock func(), err error) {
	for pace := new(backoff); ; {
		var file *os.File
		var dead []string
		err := s.amongLocks(func(claims []claim) (err error) {
			for _, c := range claims {
				if !s.overlap(key, c.key) {
					continue
				} else if c.held() {
					return event.Failf(event.Busy, "%s is in use by job %s", c.key, c.holder)
				}
				dead = append(dead, c.holder)
			}
			file, err = claim{s.path(locksDir, hashName(key)), key, holder}.take()
			return err
		})
		if err == nil {
			for _, id := range dead {
				_, _ = s.load(id) // It returns once a lost job's processes are gone.
			}
			return sync.OnceFunc(func() {
				_ = syscall.Unlink(file.Name()) // a file that stays is used again
				release(file)
			}), nil
		}
		if !wait || event.CauseOf(err, "").Code != event.Busy {
			return nil, s.failure(err)
		}
		if err := pace.sleep(ctx); err != nil {
			return nil, err
		}
	}
}

// overlap reports whether two keys cannot be held together.
func (s *Store) overlap(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	if a == b || !inside(b, a) {
		return a == b
	}
	home, _ := filepath.EvalSymlinks(s.home) // It holds the locks, so it exists.
	return inside(a, home) || !inside(b, home)
}

func inside(path, dir string) bool {
	return filepath.IsAbs(dir) && strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// A claim is a lock's file. One that nobody holds was left by a process that died.
type claim struct{ path, key, holder string }

// amongLocks calls fn with the claims there are, while nobody else can make one.
func (s *Store) amongLocks(fn func([]claim) error) error {
	var dir *os.File
	err := inFolder(s.path(locksDir), func() (err error) {
		dir, err = openFile(s.path(locksDir), os.O_RDONLY)
		return err
	})
	if err != nil {
		return err
	}
	defer release(dir)
	if err := flock(dir, syscall.LOCK_EX); err != nil {
		return err
	}
	files, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	claims := make([]claim, len(files))
	for i, name := range files {
		c := &claims[i]
		c.path = s.path(locksDir, name)
		text, err := os.ReadFile(c.path)
		if ignoreMissing(err) != nil {
			return err
		}
		c.holder, c.key, _ = strings.Cut(string(text), "\n")
	}
	return fn(claims)
}

func (c claim) held() bool { return isLocked(c.path) }

// take writes a claim that nobody holds, and returns its locked file.
func (c claim) take() (*os.File, error) {
	file, err := openFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(c.holder + "\n" + c.key)
	if err = errors.Join(err, flock(file, syscall.LOCK_EX|syscall.LOCK_NB)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
