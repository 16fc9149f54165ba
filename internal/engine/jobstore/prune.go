package jobstore

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// Prune deletes the jobs that ended before a time, with their children, and returns
// them, oldest first. What they spent stays in the totals. A batch that still has jobs to run
// keeps the records of those that have ended, and all of one that was cut off.
//
// letGo, unless nil, is called before each deletion. It clears up what the job
// has outside its folder and returns true, or returns false to spare the job.
//
// Prune frees space before it needs any, and the next call finishes one that was killed.
func (s *Store) Prune(before time.Time, letGo func(Job) bool) ([]Job, error) {
	ids, err := s.selectIDs(`SELECT id FROM jobs WHERE finished < ? AND (parent IS NULL OR parent NOT IN (SELECT id FROM jobs)) ORDER BY created`, nanos(before))
	if err != nil {
		return nil, err
	}
	return s.Remove(ids, letGo)
}

// Remove is [Store.Prune] for the given jobs.
func (s *Store) Remove(ids []string, letGo func(Job) bool) ([]Job, error) {
	unfinished, err := s.selectSet(`SELECT DISTINCT batch FROM jobs WHERE state IN ('queued', 'running') AND batch IS NOT NULL`)
	if err != nil {
		return nil, err
	}
	parents, err := s.selectSet(`SELECT DISTINCT parent FROM jobs WHERE parent IS NOT NULL`)
	if err != nil {
		return nil, err
	}
	if s.diskIsFull() { // letGo may need a little room.
		for _, id := range ids {
			s.removeStreams(id)
		}
	}
	pruned := []Job{}
	for _, id := range ids {
		j, err := s.Get(id)
		batchGoesOn := unfinished[j.Batch]
		switch {
		case err != nil, !j.State.Ended(), batchGoesOn && s.CutOff(id) != nil, letGo != nil && !letGo(j), parents[id] && !s.pruneChildren(id, letGo):
		case batchGoesOn:
			err = s.ifUnchanged(j, (*entry).empty)
		default:
			if err = s.ifUnchanged(j, (*entry).remove); err == nil {
				pruned = append(pruned, j)
			}
		}
		// Another process may have got to the job first.
		if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrState) {
			return pruned, err
		}
	}
	return pruned, cmp.Or(s.sweep(), s.removeEmptyBatches())
}

// removeEmptyBatches deletes the files of the batches that have no jobs, and that no process is adding any to.
func (s *Store) removeEmptyBatches() error {
	var idle []string
	for _, name := range paths.NamesIn(s.path(batchesDir)) {
		if id, ok := strings.CutSuffix(name, ".json"); ok && s.Holder(BatchKey(id)) == "" {
			idle = append(idle, id)
		}
	}
	// This comes second, so that it has all the jobs of those batches.
	hasJobs, err := s.selectSet(`SELECT DISTINCT batch FROM jobs WHERE batch IS NOT NULL`)
	for _, id := range idle {
		if err == nil && !hasJobs[id] {
			err = ignoreMissing(os.Remove(s.BatchFile(id)))
		}
	}
	return s.failure(err)
}

// selectSet is selectIDs, as a set.
func (s *Store) selectSet(query string) (map[string]bool, error) {
	ids, err := s.selectIDs(query)
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set, err
}

// pruneChildren deletes all of a job's children or none, and reports whether they are gone.
func (s *Store) pruneChildren(id string, letGo func(Job) bool) bool {
	children, err := s.List(Filter{Parent: id})
	spared := func(child Job) bool { return !child.State.Ended() || letGo != nil && !letGo(child) }
	if err != nil || slices.ContainsFunc(children, spared) {
		return false
	}
	for _, child := range children {
		err = errors.Join(err, s.ifUnchanged(child, (*entry).remove))
	}
	return err == nil
}

func (s *Store) diskIsFull() bool {
	const room = 1 << 20
	var disk syscall.Statfs_t
	return syscall.Statfs(s.home, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < room
}

// removeStreams deletes an ended job's log and transcripts, as far as it can.
func (s *Store) removeStreams(id string) {
	_ = s.edit(id, func(e *entry) error {
		if !e.State.Ended() {
			return nil
		}
		for _, a := range s.startsOf(&e.record) {
			_ = syscall.Unlink(s.file(id, a.Transcript))
		}
		return syscall.Unlink(s.file(id, logFile))
	})
}

// ifUnchanged calls fn with the locked record of j, unless j has gone back in the queue.
func (s *Store) ifUnchanged(j Job, fn func(*entry) error) error {
	return s.edit(j.ID, func(e *entry) error {
		if !e.Finished.Equal(j.Finished) {
			return wrongState(e.Job, "it has gone back in the queue")
		}
		return fn(e)
	})
}

// Amend replaces the result of an ended job. Its log stays as it is.
func (s *Store) Amend(j Job, result event.Result) error {
	return s.ifUnchanged(j, func(e *entry) error { return e.saveResult(result, e.Finished) })
}

// empty deletes all that is in the job's folder, but for its record and its specs.
func (e *entry) empty() error {
	files, err := names(e.store.Dir(e.ID))
	for _, name := range files {
		if name != recordFile && name != specFile && name != queuedFile {
			err = errors.Join(err, discard(e.store.file(e.ID, name)))
		}
	}
	return err
}

// remove deletes the job. Its record goes last, once its spend is kept elsewhere.
func (e *entry) remove() error {
	if err := e.empty(); err != nil {
		return err
	}
	if err := errors.Join(e.store.keepSpend(&e.record), e.store.markPending(e.ID)); err != nil {
		return err
	}
	return discard(e.store.Dir(e.ID))
}

// discardedSuffix ends the name of a folder that is being deleted.
const discardedSuffix = ".pruned"

// discard deletes a file or a folder. It renames a folder first, so that half a snapshot
// is never taken for a whole one, unless the disk has no room even for that.
func discard(path string) error {
	if os.Remove(path) != nil && os.Rename(path, path+discardedSuffix) == nil {
		path += discardedSuffix
	}
	return paths.RemoveAll(path)
}

// sweep removes what killed processes left: locks, and the folders of jobs that
// were half made or half deleted.
func (s *Store) sweep() error {
	if err := s.removeDeadClaims(); err != nil {
		return s.failure(err)
	}
	idle, err := openLocked(s.path(jobsDir), os.O_RDONLY, syscall.LOCK_EX, 0)
	if err != nil {
		return nil //nolint:nilerr // Enqueue has the lock, and its folders are not in the index yet.
	}
	release(idle)
	folders, err := names(s.path(jobsDir))
	if err != nil {
		return s.failure(err)
	}
	indexed, err := s.selectSet(`SELECT id FROM jobs`)
	if err != nil {
		return err
	}
	for _, id := range folders {
		if strings.HasSuffix(id, discardedSuffix) {
			err = errors.Join(err, os.RemoveAll(s.Dir(id)))
		}
		if indexed[id] || !isID(id) {
			continue
		}
		// A young folder may be in the making.
		if info, err := os.Stat(s.Dir(id)); err != nil || time.Since(info.ModTime()) < time.Hour {
			continue
		}
		r, loadErr := s.load(id)
		if errors.Is(loadErr, ErrNotFound) || loadErr == nil && r.State == Queued && r.Started.IsZero() {
			removeFiles(s.Dir(id))
		} else {
			err = errors.Join(err, s.markPending(id)) // a real job, whose mark was lost
		}
	}
	return s.failure(err)
}

// removeFiles removes a folder that has only files. A folder within it stays:
// it may be the worktree of a job whose record a power cut has emptied.
func removeFiles(dir string) {
	files, _ := names(dir) // the next sweep tries again
	for _, name := range append(files, ".") {
		_ = os.Remove(filepath.Join(dir, name))
	}
}
