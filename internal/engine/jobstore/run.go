package jobstore

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/run/live"
)

// joinDelay is how long a fragment waits for the rest of its message.
const joinDelay = time.Second

// A Run is a job that this process holds, from [Store.Start] or [Store.Claim]
// until [Run.Finish]. If the process dies first, the job reads as lost. A Run
// is safe for concurrent use.
type Run struct {
	// SkipTranscripts, if set before the first attempt, keeps raw streams out of the job.
	SkipTranscripts bool

	id        string
	store     *Store
	folder    *os.File
	inbox     *live.Inbox
	cancelled chan struct{}
	// cancel closes cancelled.
	cancel func()
	// listener is nil if the job has no socket.
	listener *net.UnixListener
	// replying is read-locked from taking a message until the reply, and locked
	// for good by Finish. So the process does not end with a reply unsent.
	replying sync.RWMutex

	mu sync.Mutex
	// changed wakes those who follow the job.
	changed sync.Cond
	entry   *entry
	log     *logWriter
	spec    json.RawMessage
	// specStored says that spec is in the job's folder, as a queued one is not.
	specStored bool
	// attempts counts those that have started, under any supervisor.
	attempts int
	watch    *time.Timer
	flush    *time.Timer
	finished bool
	err      error
}

// Start stores j as a new running job. It fills in the id, state and times.
func (s *Store) Start(j Job) (*Run, error) {
	e, err := s.newEntry(j, time.Now(), specFile)
	if err != nil {
		return nil, s.failure(err)
	}
	r, err := e.hold(j.Spec)
	if err != nil {
		release(e.file)
		return nil, s.failure(errors.Join(err, os.RemoveAll(s.Dir(e.ID))))
	}
	r.specStored = true
	return r, nil
}

// take makes this process the supervisor of a stored job, unless prepare refuses. That returns the job's spec.
func (s *Store) take(id string, prepare func(*entry) ([]byte, error)) (r *Run, err error) {
	e, err := s.lockEntry(id, patience)
	if err != nil {
		return nil, err
	}
	spec, err := prepare(e)
	if err == nil {
		r, err = e.hold(spec)
	}
	if err != nil {
		release(e.file)
	}
	return r, s.failure(err)
}

// hold makes this process the supervisor of a locked entry, and unlocks it.
func (e *entry) hold(spec json.RawMessage) (*Run, error) {
	s := e.store
	log, err := openLog(s.file(e.ID, logFile))
	if err != nil {
		return nil, err
	}
	e.Held = true
	e.State = Running
	e.Started = time.Now()
	e.LogStart = log.size
	e.Supervisor = os.Getpid()
	e.ChildrenStart = len(e.Children)
	folder, err := openLocked(s.Dir(e.ID), os.O_RDONLY, syscall.LOCK_SH, patience)
	if err = errors.Join(err, flock(log.file, syscall.LOCK_EX, patience)); err == nil {
		err = errors.Join(e.save(), flock(e.file, syscall.LOCK_UN, 0))
	}
	if err != nil {
		release(log.file)
		release(folder)
		return nil, err
	}
	r := &Run{id: e.ID, store: s, folder: folder, inbox: live.NewInbox(), cancelled: make(chan struct{}), entry: e, log: log, spec: spec}
	if log.size > 0 {
		r.attempts = len(s.startsOf(&e.record))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed.L = &r.mu
	r.cancel = sync.OnceFunc(func() { close(r.cancelled) })
	r.watch = time.AfterFunc(touchInterval, r.heartbeat)
	r.listen()
	if rand.N(catchUpEvery) == 0 {
		s.background.Go(func() { _ = s.onIndex(func(*sql.DB) error { return nil }) }) // The next listing meets a failure.
	}
	return r, nil
}

// ID returns the job's id.
func (r *Run) ID() string { return r.id }

// Dir returns the job's private folder.
func (r *Run) Dir() string { return r.store.Dir(r.id) }

// Hold returns a file to give to the keeper of the job's processes. If this process
// dies, others wait for the keeper to close it before they call the job lost or take its locks.
func (r *Run) Hold() *os.File { return r.folder }

// Job returns the job as it stands. After [Store.Claim] its Spec is the one
// that was queued, secrets included, and its SessionID is set if an earlier try
// was cut off.
func (r *Run) Job() Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := r.entry.Job
	j.Spec = r.spec
	return j
}

// Cancelled is closed once [Store.Cancel] has been called on the job, in any process.
func (r *Run) Cancelled() <-chan struct{} { return r.cancelled }

// heartbeat shows once every touchInterval that the job is not paused.
func (r *Run) heartbeat() {
	r.lookForCancel()
	r.change(func() error {
		touch(r.store.path(pendingDir, r.id))
		r.watch.Reset(touchInterval)
		return nil
	})
}

// Paused reports whether the process that runs a job has been stopped, as by
// Ctrl-Z, for some seconds. Such a job does not end until the process goes on.
func (s *Store) Paused(id string) bool {
	r, err := s.load(id)
	return err == nil && r.Held && r.Supervisor != 0 && stale(s.path(pendingDir, id))
}

// Err returns the first failure to write. The file that failed is left as it
// is, and the run goes on.
func (r *Run) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// change calls fn under the lock, unless the run has finished, and notes its failure.
func (r *Run) change(fn func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return
	}
	if err := fn(); r.err == nil {
		r.err = err
	}
	r.changed.Broadcast()
}

// Update stores those of j's Agent, Model, Dir, Prompt, SessionID and Spec that
// are set. A new Agent clears the model and the session of the one before. What
// Update has stored survives the death of the process.
func (r *Run) Update(j Job) {
	r.change(func() error {
		var err error
		if j.Spec != nil && (!r.specStored || !bytes.Equal(j.Spec, r.spec)) {
			r.spec = j.Spec
			r.specStored = true
			err = paths.Replace(r.store.file(r.id, specFile), j.Spec)
		}
		e := r.entry
		fields := func() [5]string { return [...]string{e.Agent, e.Model, e.Dir, e.Prompt, e.SessionID} }
		before := fields()
		if j.Agent != "" && e.Agent != "" && j.Agent != e.Agent {
			e.Model, e.SessionID = "", ""
		}
		setIfKnown(&e.Agent, &j.Agent)
		setIfKnown(&e.Model, &j.Model)
		setIfKnown(&e.Dir, &j.Dir)
		setIfKnown(&e.Prompt, &j.Prompt)
		setIfKnown(&e.SessionID, &j.SessionID)
		if fields() == before {
			return err
		}
		return errors.Join(err, e.save())
	})
}

// AddChild notes a child job. If this process dies, the job's result then has what the child spent.
func (r *Run) AddChild(id string) {
	r.change(func() error {
		r.entry.Children = append(r.entry.Children, id)
		return r.entry.save()
	})
}

// SetWaiting shows the job as queued while it waits in line, or as running
// again. Nobody else can claim it meanwhile.
func (r *Run) SetWaiting(waiting bool) {
	r.change(func() error {
		r.entry.State = Running
		if waiting {
			r.entry.State = Queued
		}
		return r.entry.save()
	})
}

// Record appends events to the log, which numbers them afresh and joins runs of
// fragments. It leaves out result events: [Run.Finish] writes the job's own.
func (r *Run) Record(events []event.Event) {
	r.change(func() error {
		err := r.log.write(events, false)
		if r.log.fragment != nil && r.flush == nil {
			r.flush = time.AfterFunc(joinDelay, r.flushFragments)
		} else if r.log.fragment == nil && r.flush != nil {
			r.flush.Stop()
			r.flush = nil
		}
		return err
	})
}

func (r *Run) flushFragments() {
	r.change(func() error {
		r.flush = nil
		return r.log.write(nil, true)
	})
}

type transcriptWriter struct {
	run  *Run
	file *os.File
	size int64
	err  error
}

func (w *transcriptWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return len(p), nil
	}
	w.size += int64(len(p))
	w.err = checkSize(w.file, w.size)
	if w.err == nil {
		_, w.err = w.file.Write(p)
	}
	if w.err != nil {
		w.run.change(func() error { return w.err })
	}
	return len(p), nil
}

func (w *transcriptWriter) Close() error {
	err := w.file.Close()
	w.run.change(func() error { return err })
	return nil
}

// worthSyncing is the length of a job beside which it costs nothing to keep its result safe from a power cut.
const worthSyncing = 2 * time.Second

// Finish ends the job and its log with result, and lets go of it. For a job
// that was put back in the queue, the stored result also has the earlier spend
// and attempts; [Run.Job] returns it. Later calls do nothing.
func (r *Run) Finish(result event.Result) error {
	r.inbox.Close() // Whoever opened it has closed it, and has its warnings.
	var err error
	r.change(func() error {
		r.finished = true
		r.watch.Stop()
		if r.flush != nil {
			r.flush.Stop()
		}
		e := r.entry
		defer e.file.Close()
		// Nobody else changes a held job's record, so a reader that is stopped must not cost the result.
		_ = flock(e.file, syscall.LOCK_EX, briefly)
		err = e.end(r.log, e.whole(result), time.Now())
		r.stopListening()
		release(r.folder)
		release(r.log.file)
		err = errors.Join(err, flock(e.file, syscall.LOCK_UN, 0))
		if e.Finished.Sub(e.Started) >= worthSyncing {
			err = errors.Join(err, e.file.Sync())
		}
		return err
	})
	return r.store.failure(err)
}
