package job

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// Prune deletes the jobs that ended before a time, and returns them, oldest
// first. What they spent stays in the totals.
//
// letGo, unless nil, is called before each deletion. It clears up what the job
// has outside its folder and returns true, or returns false to spare the job.
func (s *Store) Prune(before time.Time, letGo func(Job) bool) ([]Job, error) {
	ids, err := s.selectIDs(`SELECT id FROM jobs WHERE finished < ? ORDER BY created`, nanos(before))
	if err != nil {
		return nil, err
	}
	pruned := []Job{}
	for _, id := range ids {
		j, err := s.Get(id)
		if err == nil && j.State.Ended() && (letGo == nil || letGo(j)) {
			if err = s.remove(j); err == nil {
				pruned = append(pruned, j)
			}
		}
		if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrState) {
			return pruned, err
		}
	}
	return pruned, s.sweep()
}

func (s *Store) remove(j Job) error {
	return s.edit(j.ID, func(e *entry) error {
		if !e.Finished.Equal(j.Finished) {
			return wrongState(e.Job, "it has gone back in the queue")
		}
		if err := s.markPending(j.ID); err != nil {
			return err
		}
		// An empty record is no job, even to a reader who has opened it already.
		if err := e.file.Truncate(0); err != nil {
			return err
		}
		return os.RemoveAll(s.Dir(j.ID))
	})
}

// sweep removes what killed processes left: locks, and the folders of jobs that
// were half made or half deleted.
func (s *Store) sweep() error {
	err := s.amongLocks(func(claims []claim) (err error) {
		for _, c := range claims {
			if !c.held() {
				err = errors.Join(err, ignoreMissing(os.Remove(c.path)))
			}
		}
		return err
	})
	if err != nil {
		return s.failure(err)
	}
	folders, err := names(s.path(jobsDir))
	if err != nil {
		return s.failure(err)
	}
	ids, err := s.selectIDs(`SELECT id FROM jobs`)
	if err != nil {
		return err
	}
	indexed := make(map[string]bool, len(ids))
	for _, id := range ids {
		indexed[id] = true
	}
	for _, id := range folders {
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
