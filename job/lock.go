package job

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reins/reins/event"
)

// Lock gives the job holder the sole use of key, among all goroutines and
// processes, until it calls unlock or dies. The key appears in messages: make it
// a workspace's real path, or "session ID".
//
// If key is taken and wait is false, the error is a cause with the code busy
// that names the other job. Waiting ends early with ctx's error.
func (s *Store) Lock(ctx context.Context, key, holder string, wait bool) (unlock func(), err error) {
	path := s.path(locksDir, hashName(key))
	var pace backoff
	for start := time.Now(); ; {
		file, err := s.tryLock(path)
		if err != nil {
			return nil, s.failure(err)
		}
		if file != nil {
			_, _ = file.WriteString(holder + "\n") // the lock holds without the name
			return sync.OnceFunc(func() { removeLock(file) }), nil
		}
		if !wait {
			// The name is written a moment after the lock is taken.
			text, _ := os.ReadFile(path)
			if other, _, named := strings.Cut(string(text), "\n"); named || time.Since(start) > time.Second {
				return nil, busy(key, other)
			}
		}
		if err := pace.sleep(ctx); err != nil {
			return nil, err
		}
	}
}

func busy(key, other string) error {
	if other == "" {
		return event.Failf(event.Busy, "%s is in use by another run", key)
	}
	return event.Failf(event.Busy, "%s is in use by job %s", key, other)
}

// tryLock returns the locked file at path, or nil if another has it.
func (s *Store) tryLock(path string) (*os.File, error) {
	for {
		var file *os.File
		err := inFolder(s.path(locksDir), func() (err error) {
			file, err = openFile(path, os.O_RDWR|os.O_CREATE)
			return err
		})
		if err != nil {
			return nil, err
		}
		if err := flock(file, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			file.Close()
			if errors.Is(err, syscall.EWOULDBLOCK) {
				return nil, nil
			}
			return nil, err
		}
		// The holder before may have removed the file since it was opened.
		held, heldErr := file.Stat()
		current, err := os.Stat(path)
		if heldErr == nil && err == nil && os.SameFile(held, current) {
			return file, nil
		}
		release(file)
		if err = errors.Join(heldErr, ignoreMissing(err)); err != nil {
			return nil, err
		}
	}
}

func removeLock(file *os.File) {
	_ = syscall.Unlink(file.Name()) // a file that stays is used again
	release(file)
}
