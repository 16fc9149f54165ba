package jobstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
)

// Lock gives the job holder the sole use of key, among all goroutines and
// processes, until it calls unlock, or dies and its processes are gone. The key
// appears in messages: make it a workspace's real path, or "session ID". A path
// also covers the folders inside it, apart from the state folder.
//
// If key is taken or waited for, and wait is false, the error is a cause with the
// code busy that names the other job. With wait, it is like [Store.LockInOrder].
func (s *Store) Lock(ctx context.Context, key, holder string, wait bool) (unlock func(), err error) {
	if wait {
		return s.LockInOrder(ctx, key, holder, func() {})
	}
	unlock, _, err = s.tryLock(key, holder, noTicket)
	return unlock, err
}

// A job that waits has a ticket, whose name gives its place in the line. A job that is
// stopped, as by Ctrl-Z, holds nobody up, and has its place again when it goes on.
const (
	// ticketPrefix sorts after the names of locks, which are hexadecimal.
	ticketPrefix = "waiting-"
	// noTicket sorts after every ticket.
	noTicket = "~"
)

// LockInOrder waits until it can take key as [Store.Lock] does. Those who wait
// get it in the order in which they came; inLine is called once the caller has
// its place. Waiting ends early with ctx's error, or with [ErrParent].
func (s *Store) LockInOrder(ctx context.Context, key, holder string, inLine func()) (unlock func(), err error) {
	var ticket string
	var leave func()
	err = s.amongClaims(func(_, tickets []string) (err error) {
		last := 0
		if len(tickets) > 0 {
			last, _ = strconv.Atoi(strings.TrimPrefix(tickets[len(tickets)-1], ticketPrefix)) // A stray file is no ticket.
		}
		ticket = fmt.Sprintf("%s%012d", ticketPrefix, last+1)
		leave, err = claim{s.path(locksDir, ticket), key, holder}.take()
		return err
	})
	if err != nil {
		return nil, s.failure(err)
	}
	defer leave()
	inLine()
	var pace backoff
	var ahead *claim
	for {
		// Watching one ticket costs the same however long the line is.
		if ahead == nil || !ahead.waits() {
			unlock, ahead, err = s.tryLock(key, holder, ticket)
			if err == nil || event.CauseOf(err, "").Code != event.Busy || errors.Is(err, ErrParent) {
				return unlock, err
			}
		}
		pace.sleep(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		touch(s.path(locksDir, ticket))
	}
}

// tryLock takes key, unless another job holds it or is before ticket in the line.
// If a job is before it, ahead is the nearest.
func (s *Store) tryLock(key, holder, ticket string) (unlock func(), ahead *claim, err error) {
	var dead []string
	err = s.amongClaims(func(locks, tickets []string) (err error) {
		place, _ := slices.BinarySearch(tickets, ticket)
		if ahead, err = s.lastClaim(tickets[:place], key, claim.waits); err != nil {
			return err
		}
		taken, err := s.lastClaim(locks, key, func(c claim) bool {
			dead = append(dead, c.holder) // If any is alive, the list is not used.
			return c.held()
		})
		switch {
		case err != nil:
			return err
		case taken != nil:
			return cmp.Or[error](RefuseParent(taken.holder, taken.key), event.Failf(event.Busy, "%s is in use by job %s", taken.key, taken.holder))
		case ahead != nil:
			return event.Failf(event.Busy, "job %s is next to use %s", ahead.holder, ahead.key)
		}
		unlock, err = claim{s.path(locksDir, hashName(key)), key, holder}.take()
		return err
	})
	if err != nil {
		return nil, ahead, s.failure(err)
	}
	for _, id := range dead {
		_, _ = s.load(id) // It returns once a lost job's processes are gone.
	}
	return unlock, nil, nil
}

// Holder returns who has the lock on key, or on a key that overlaps it. It is "" if
// nobody is known to. It waits for nothing, and writes nothing.
func (s *Store) Holder(key string) string {
	files, _ := names(s.path(locksDir))
	locks := slices.DeleteFunc(files, func(name string) bool { return name >= ticketPrefix })
	if taken, _ := s.lastClaim(locks, key, claim.held); taken != nil {
		return taken.holder
	}
	return ""
}

// ErrParent is in a busy error that no waiting would cure, since the job that is
// in the way has started this process, and waits for it.
var ErrParent = errors.New("in use by the job that this process runs within")

// RefuseParent returns such an error if this process runs within the job holder, which is using what.
func RefuseParent(holder, what string) error {
	if !slices.Contains(strings.Fields(os.Getenv(environ.Inside)), holder) {
		return nil
	}
	cause := event.Failf(event.Busy, "%s is in use by job %s, which started this run and so cannot end first", what, holder)
	return refusal{cause.WithHint("give the nested run --worktree or --access read"), ErrParent}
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

// amongClaims calls fn with the names of the locks and of the tickets, oldest
// ticket first, while nobody else can make one.
func (s *Store) amongClaims(fn func(locks, tickets []string) error) error {
	dir, err := openLocked(s.folder(locksDir), os.O_RDONLY, syscall.LOCK_EX, patience)
	if err != nil {
		return err
	}
	defer release(dir)
	files, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(files)
	first, _ := slices.BinarySearch(files, ticketPrefix)
	return fn(files[:first], files[first:])
}

func (s *Store) removeDeadClaims() error {
	return s.amongClaims(func(locks, tickets []string) (err error) {
		for _, name := range slices.Concat(locks, tickets) {
			if path := s.path(locksDir, name); !isLocked(path) {
				err = errors.Join(err, ignoreMissing(os.Remove(path)))
			}
		}
		return err
	})
}

// A claim is the file of a lock or a ticket. One that nobody holds was left by a
// process that died.
type claim struct{ path, key, holder string }

// lastClaim returns the last of the named claims that overlaps key and that counts, or nil.
func (s *Store) lastClaim(files []string, key string, counts func(claim) bool) (*claim, error) {
	for _, name := range slices.Backward(files) {
		c := claim{path: s.path(locksDir, name)}
		text, err := os.ReadFile(c.path)
		if ignoreMissing(err) != nil { // A missing one has just been given up.
			return nil, err
		}
		c.holder, c.key, _ = strings.Cut(string(text), "\n")
		if s.overlap(key, c.key) && counts(c) {
			return &c, nil
		}
	}
	return nil, nil
}

func (c claim) held() bool { return isLocked(c.path) }

// waits reports whether the job of a ticket is alive, and is not stopped.
func (c claim) waits() bool { return c.held() && !stale(c.path) }

// take writes a claim that nobody holds, and holds it until giveUp is called.
func (c claim) take() (giveUp func(), err error) {
	file, err := openLocked(c.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, syscall.LOCK_EX, briefly)
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteString(c.holder + "\n" + c.key); err != nil {
		release(file)
		return nil, err
	}
	return sync.OnceFunc(func() {
		_ = syscall.Unlink(c.path) // A file that stays is used again.
		release(file)
	}), nil
}
