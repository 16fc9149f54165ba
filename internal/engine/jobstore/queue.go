package jobstore

import (
	"cmp"
	"context"
	"os"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// Enqueue stores jobs as queued, all or none, and returns their ids in order.
// If key is not empty and an earlier call gave it, Enqueue stores nothing and
// returns that call's ids.
//
// A queued Spec may hold secrets. It is kept in a private file, only [Store.Peek]
// and [Store.Claim] give it out, and it is deleted once the job cannot run again.
func (s *Store) Enqueue(jobs []Job, key string) ([]string, error) {
	// The folders are made first, so that the index is locked only for a moment.
	// They are jobs once it has them, and until then this lock keeps a prune away.
	making, err := openLocked(s.folder(jobsDir), os.O_RDONLY, syscall.LOCK_SH, patience)
	if err != nil {
		return nil, s.failure(err)
	}
	defer release(making)
	// A new index is filled from the folders, so it must exist before these do.
	if err := s.changeIndex(func(*indexTx) error { return nil }); err != nil {
		return nil, err
	}
	var ids, earlier []string
	records := make([]record, len(jobs))
	now := time.Now()
	for i := 0; i < len(jobs) && err == nil; i++ {
		var e *entry
		e, err = s.newEntry(jobs[i], now.Add(time.Duration(i)), queuedFile) // A nanosecond apart, so that listings keep their order.
		if err == nil {
			e.Key = key
			err = e.appendLine(&e.record)
			release(e.file)
			records[i] = e.record
			ids = append(ids, e.ID)
		}
	}
	if err == nil {
		err = s.changeIndex(func(tx *indexTx) (err error) {
			earlier, err = scan(tx, oneText, `SELECT id FROM jobs WHERE key = ? ORDER BY created`, key)
			for i := 0; i < len(records) && len(earlier) == 0; i++ {
				tx.put(&records[i])
			}
			return err
		})
	}
	if err == nil && len(earlier) == 0 {
		return ids, nil
	}
	for _, id := range ids {
		_ = os.RemoveAll(s.Dir(id)) // Prune clears what is left.
	}
	return earlier, s.failure(err)
}

// Peek returns the Spec that a job was queued with, and leaves it in the queue.
func (s *Store) Peek(id string) (spec []byte, err error) {
	if _, err := s.load(id); err != nil {
		return nil, err
	}
	spec, err = os.ReadFile(s.file(id, queuedFile))
	return spec, s.failure(err)
}

// Claim takes a queued job and makes it running. Of many callers exactly one
// gets it; the others get [ErrState].
func (s *Store) Claim(id string) (*Run, error) {
	r, err := s.take(id, func(e *entry) ([]byte, error) {
		if e.State != Queued || e.Held {
			return nil, wrongState(e.Job, "it has been taken from the queue")
		}
		return os.ReadFile(s.file(id, queuedFile))
	})
	if err == nil && r.Job().Batch == "" {
		_ = os.Remove(s.file(id, queuedFile)) // The job's end tries again.
	}
	return r, err
}

// Reopen makes a job that ended without success run again, and returns the result
// that it had. It keeps its log and its spend. Of many callers exactly one gets it.
func (s *Store) Reopen(id string) (r *Run, earlier *event.Result, err error) {
	r, err = s.take(id, func(e *entry) ([]byte, error) {
		if !e.State.Ended() || e.State == Done {
			return nil, wrongState(e.Job, "only a job that failed or was cancelled can be continued")
		}
		earlier = e.Result
		e.reopen()
		e.Withdrawn = !paths.Exists(s.file(id, queuedFile))
		return nil, ignoreMissing(syscall.Unlink(s.file(id, cancelFile)))
	})
	return r, earlier, err
}

// AllowRetry keeps the Spec that the job was queued with for [Store.Peek], if the
// job fails. It is for a Spec that holds no secret.
func (r *Run) AllowRetry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entry.retriable = true
}

// CutOff returns what a batch's job had come to when it was lost or interrupted,
// until it ends for good. For any other job, as for one that [Store.Cancel]
// ended, it returns nil.
func (s *Store) CutOff(id string) *event.Result {
	r, err := s.load(id)
	if err != nil || r.Result != nil && !r.resumable() {
		return nil
	}
	return r.outcome()
}

// Requeue puts a job that was cut off back in the queue, with the Spec that it
// was queued with. It keeps its log, session id and spend. For any other job
// the error is [ErrState].
func (s *Store) Requeue(id string) error {
	return s.edit(id, func(e *entry) error {
		if !e.resumable() {
			return wrongState(e.Job, "only a job of a batch that was cut off goes back in the queue")
		}
		e.reopen()
		return e.save()
	})
}

// RunAgainHint is for a job that was cancelled before it had a session to resume.
const RunAgainHint = "run it again if the work is still wanted"

// Cancel ends a queued job, or asks the supervisor of a running one to stop it;
// [Store.Wait] tells when it has. For an ended job the error is [ErrState], and
// its batch no longer continues it.
func (s *Store) Cancel(id string) error {
	return s.edit(id, func(e *entry) error {
		ended := wrongState(e.Job, "it has already ended")
		if e.Held {
			return e.askToStop()
		} else if e.State.Ended() && !e.resumable() {
			return ended
		}
		e.Withdrawn = true
		if e.State.Ended() {
			return cmp.Or(e.saveResult(*e.Result, e.Finished), ended)
		}
		cause := event.Failf(event.CancelledRun, "cancelled while it was queued").WithHint(RunAgainHint)
		return e.endUnheld(e.whole(e.unfinished(cause)), time.Now())
	})
}

// askToStop leaves a request for the job's supervisor, and has it look.
func (e *entry) askToStop() error {
	if err := writeFile(e.store.file(e.ID, cancelFile), nil); err != nil {
		return err
	}
	_, _ = e.store.ask(context.Background(), e.ID, "", 0) // A job with no socket looks for the file by itself.
	if e.Supervisor > 0 {
		_ = syscall.Kill(e.Supervisor, syscall.SIGCONT) // One that was stopped, as by Ctrl-Z, has to run to see the file.
	}
	return nil
}
