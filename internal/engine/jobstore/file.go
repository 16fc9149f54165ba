package jobstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

// openFile opens a private file.
func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o600) }

func writeFile(path string, data []byte) error { return os.WriteFile(path, data, 0o600) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// names lists a folder, in no order. A missing one is empty.
func names(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer f.Close()
	return f.Readdirnames(0)
}

// hashName returns a file name for any text.
func hashName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// These bound the wait for a lock that is held for a moment, unless its holder
// has been stopped: briefly where the caller can do without it, and otherwise patience.
const (
	briefly  = 2 * time.Second
	patience = 15 * time.Second
)

var errLocked = errors.New("the file stays locked")

func lockedTooLong(path string) error {
	return refusal{event.Failf(event.Busy, "another reins process keeps %s locked", path).
		WithHint("it may be stopped, as by Ctrl-Z: let it go on with fg, or end it, and try again"), errLocked}
}

// flock locks or unlocks a file, and gives up after limit.
func flock(f *os.File, how int, limit time.Duration) error {
	began := time.Now()
	var pace backoff
	for {
		err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return os.NewSyscallError("flock", err)
		}
		if time.Since(began) >= limit {
			return lockedTooLong(f.Name())
		}
		pace.sleep(context.Background())
	}
}

// openLocked opens a file or a folder, and locks it as flock does. The caller releases it.
func openLocked(path string, flag, how int, limit time.Duration) (*os.File, error) {
	f, err := openFile(path, flag)
	if err != nil {
		return nil, err
	}
	if err := flock(f, how, limit); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// isLocked reports whether a process holds the lock on a file. When that cannot
// be told it says yes, since taking a live holder for dead is the worse mistake.
func isLocked(path string) bool {
	f, err := openLocked(path, os.O_RDONLY, syscall.LOCK_SH, 0)
	if err == nil {
		release(f)
	}
	return ignoreMissing(err) != nil
}

// release unlocks and closes f. Closing alone would leave the lock with a
// child that has been forked and has not yet called exec.
func release(f *os.File) {
	_ = flock(f, syscall.LOCK_UN, 0) // Closing is the fallback.
	f.Close()
}

// A process shows that it is running by touching a file every touchInterval. One
// that has not done so for pausedAfter counts as stopped, as by Ctrl-Z.
const (
	touchInterval = time.Second
	pausedAfter   = 5 * time.Second
)

func touch(path string) {
	_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst, this process is taken for stopped.
}

// stale reports whether a file is there, and has not been touched for pausedAfter.
func stale(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) > pausedAfter
}

// A backoff paces a loop that polls: quick at first, then ten times a second.
type backoff time.Duration

const pollInterval = 100 * time.Millisecond

// sleep returns early if ctx ends.
func (b *backoff) sleep(ctx context.Context) {
	*b = min(*b*2+backoff(time.Millisecond), backoff(pollInterval))
	_ = eventops.Sleep(ctx, time.Duration(*b)) // The caller looks at ctx.
}
