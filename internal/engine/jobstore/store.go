package jobstore

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// formatVersion is the version of the state folder's files. The index has its own.
const formatVersion = 1

// The names in the state folder.
const (
	formatFile = "format"
	indexFile  = "index.db"
	prunedFile = "pruned.jsonl"
	jobsDir    = "jobs"
	pendingDir = "pending"
	locksDir   = "locks"
	limitsDir  = "limits"
	batchesDir = "batches"
)

// The names in a job's folder.
const (
	recordFile = "job.jsonl"
	logFile    = "events.jsonl"
	specFile   = "spec.json"
	queuedFile = "queued.json"
	cancelFile = "cancel"
)

// A Store is an open state folder.
type Store struct {
	// NoSockets keeps jobs from listening. It is for tests on a fake clock, which an open socket would hold still.
	NoSockets bool

	// OnChildrenLost, if set before any use, is called in the background with a job
	// that had children when its supervisor died, once they have all been ended.
	OnChildrenLost func(parent string)

	home string
	// mu guards index, which is opened on first use, and lets one goroutine at a
	// time use it.
	mu         sync.Mutex
	index      *sql.DB
	background sync.WaitGroup
}

// DefaultHome returns $REINS_HOME, else $XDG_STATE_HOME/reins, else ~/.local/state/reins.
func DefaultHome() (string, error) {
	if home := os.Getenv("REINS_HOME"); home != "" {
		return filepath.Abs(home)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "reins"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", event.Failf(event.StartFailed, "no folder to keep jobs in: %v", err).WithHint("set REINS_HOME")
	}
	return filepath.Join(home, ".local", "state", "reins"), nil
}

// Open opens the state folder home, and creates it if need be. One that cannot
// be written can still be read. An empty home means [DefaultHome].
func Open(home string) (*Store, error) {
	locate := DefaultHome
	if home != "" {
		locate = func() (string, error) { return filepath.Abs(home) }
	}
	abs, err := locate()
	s := &Store{home: cmp.Or(abs, home)}
	if err == nil {
		err = s.checkFormat()
	}
	if err != nil {
		return nil, s.failure(err)
	}
	return s, nil
}

// checkFormat refuses a folder that this release cannot read, and sets up a new
// one. Many processes may do so at once.
func (s *Store) checkFormat() error {
	text, err := os.ReadFile(s.path(formatFile))
	if ignoreMissing(err) != nil {
		return err
	}
	if len(text) == 0 {
		for _, name := range []string{jobsDir, pendingDir, locksDir, limitsDir} {
			s.folder(name)
		}
		err := paths.Replace(s.path(formatFile), fmt.Appendln(nil, formatVersion))
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			return nil
		}
		return err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return errors.New("its format file holds no version number")
	}
	return s.checkVersion(version, formatVersion)
}

// Close releases the index. Finish every [Run] first.
func (s *Store) Close() error {
	s.background.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return nil
	}
	err := s.index.Close()
	s.index = nil
	return s.failure(err)
}

// Home returns the state folder's absolute path.
func (s *Store) Home() string { return s.home }

// Dir returns the private folder of the job with this full id. Files that a
// caller keeps there are pruned with the job.
func (s *Store) Dir(id string) string { return s.path(jobsDir, id) }

// BatchFile returns the path of what a batch keeps besides its jobs. A prune deletes the
// file once the batch has no jobs, so take the lock of [BatchKey] before making it.
func (s *Store) BatchFile(id string) string { return s.path(batchesDir, id+".json") }

// BatchKey names the lock of the process that makes or runs a batch.
func BatchKey(id string) string { return "batch " + id }

func (s *Store) path(names ...string) string {
	return filepath.Join(s.home, filepath.Join(names...))
}

// folder returns the path of one of the state folder's own folders. It puts it back
// if the user has deleted it, or a backup has dropped it for being empty.
func (s *Store) folder(name string) string {
	_ = os.MkdirAll(s.path(name), 0o700) // Its use fails in turn.
	return s.path(name)
}

func (s *Store) file(id, name string) string { return s.path(jobsDir, id, name) }

// failure turns an error of the file system into a cause. It keeps nil and causes.
func (s *Store) failure(err error) error {
	if _, ok := errors.AsType[*event.Cause](err); ok || err == nil {
		return err
	}
	return event.Failf(event.StartFailed, "cannot use the state folder %s: %v", s.home, err).
		WithHint("check its permissions and free space, or set REINS_HOME to another folder")
}

func (s *Store) checkVersion(found, known int) error {
	if found <= known {
		return nil
	}
	return event.Failf(event.StartFailed, "the state folder %s was written by a newer reins (version %d; this one reads up to %d)", s.home, found, known).
		WithHint("upgrade reins, or set REINS_HOME to another folder")
}

const idLength = 6

// newID returns an id that no job has, and reserves it by making its folder.
func (s *Store) newID() (string, error) {
	const alphabet = "abcdefghjkmnpqrstuvwxyz23456789" // none that look alike
	for {
		var id [idLength]byte
		for i := range id {
			id[i] = alphabet[rand.N(len(alphabet))]
		}
		err := os.Mkdir(filepath.Join(s.folder(jobsDir), string(id[:])), 0o700)
		if !errors.Is(err, fs.ErrExist) {
			return string(id[:]), err
		}
	}
}

// isID reports whether text has the form of an id, and so is safe in a path.
func isID(text string) bool {
	return len(text) == idLength && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}
