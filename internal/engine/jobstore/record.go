package jobstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
)

// A record is one line of a job's record file. The last whole line counts.
//
// Two locks guard a job. The one on its record file is held briefly, to read
// the state or to change it. The one on its log is held by the job's supervisor
// for as long as it lives.
type record struct {
	Job
	// Key is the idempotency key that the job was queued with.
	Key string `json:"key,omitempty"`
	// Held says that a supervisor took the job and has not finished it.
	Held bool `json:"held,omitempty"`
	// Supervisor is that supervisor's process id.
	Supervisor int `json:"supervisor,omitempty"`
	// LogStart is how long the log was when that supervisor took it.
	LogStart int64 `json:"log_start,omitempty"`
	// Attempts are here only in the records of release 0.1.0.
	Attempts []attempt `json:"attempts,omitempty"`
	// Children are the jobs that it has started. The first ChildrenStart are from before that supervisor took it.
	Children      []string `json:"children,omitempty"`
	ChildrenStart int      `json:"children_start,omitempty"`
	// Earlier is the result that the job had when it was put back in the queue.
	Earlier *event.Result `json:"earlier,omitempty"`
	// Withdrawn says that its batch never runs the job again: [Store.Cancel] was called on it, or its queued spec is gone.
	Withdrawn bool `json:"withdrawn,omitempty"`

	// revision grows with every change: it is where the line ends in the file.
	revision int64
	// torn says that the file may end in part of a line.
	torn bool
}

// An entry is a job's record with its file, which is locked at first.
type entry struct {
	record
	store *Store
	file  *os.File
	// pending says that the job has been marked for the index. The mark stays while the job is held.
	pending bool
	// retriable is set by [Run.AllowRetry].
	retriable bool
}

// newEntry makes the folder and the empty record file of a new job, and stores
// the job's Spec under the name specName. After a failure, nothing is left.
func (s *Store) newEntry(j Job, created time.Time, specName string) (*entry, error) {
	id, err := s.newID()
	if err != nil {
		return nil, err
	}
	e := &entry{record: record{Job: j}, store: s}
	e.ID = id
	e.State = Queued
	e.Created = created
	e.Origin = s.origin(j.Dir)
	e.Started = time.Time{}
	e.Finished = time.Time{}
	e.Spec = nil
	e.Result = nil
	if j.Spec != nil || specName == queuedFile {
		err = writeFile(s.file(id, specName), j.Spec)
	}
	if err == nil {
		e.file, err = openLocked(s.file(id, recordFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, syscall.LOCK_EX, patience)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.Dir(id)))
	}
	return e, nil
}

// origin returns dir, or the origin of the job in whose worktree dir lies.
func (s *Store) origin(dir string) string {
	for _, below := range strings.Split(dir, "/"+jobsDir+"/")[1:] {
		id, _, _ := strings.Cut(below, "/")
		if r, err := s.read(id); err == nil {
			return r.origin()
		}
	}
	return dir
}

func (r *record) origin() string { return cmp.Or(r.Origin, r.Dir) }

// read returns the last whole record in a job's file. It takes no lock.
func (s *Store) read(id string) (record, error) {
	if !isID(id) {
		return record{}, notFound("no job %q", id)
	}
	data, err := os.ReadFile(s.file(id, recordFile))
	if ignoreMissing(err) != nil {
		return record{}, s.failure(err)
	}
	for end := bytes.LastIndexByte(data, '\n') + 1; end > 0; {
		start := bytes.LastIndexByte(data[:end-1], '\n') + 1
		r := record{revision: int64(end), torn: data[len(data)-1] != '\n'}
		if json.Unmarshal(data[start:end], &r) == nil && r.ID == id {
			return r, nil
		}
		end = start
	}
	return record{}, notFound("no job %q", id)
}

// lockEntry locks and reads a job's record, and ends the job if its supervisor
// has died. The caller releases the entry's file.
func (s *Store) lockEntry(id string, limit time.Duration) (*entry, error) {
	if !isID(id) {
		return nil, notFound("no job %q", id)
	}
	file, err := openLocked(s.file(id, recordFile), os.O_WRONLY|os.O_APPEND, syscall.LOCK_EX, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound("no job %q", id)
	} else if err != nil {
		return nil, s.failure(err)
	}
	r, err := s.read(id)
	if err != nil {
		release(file)
		return nil, err
	}
	e := &entry{record: r, store: s, file: file}
	if e.Held && !s.supervised(id) {
		e.endLost()
	}
	return e, nil
}

// edit calls fn with the job's record locked.
func (s *Store) edit(id string, fn func(*entry) error) error {
	e, err := s.lockEntry(id, patience)
	if err != nil {
		return err
	}
	defer release(e.file)
	return s.failure(fn(e))
}

// supervised reports whether a live process holds the job.
func (s *Store) supervised(id string) bool { return isLocked(s.file(id, logFile)) }

// load returns a job's record as it is now.
func (s *Store) load(id string) (record, error) {
	if e, err := s.lockEntry(id, briefly); err == nil {
		release(e.file)
		return e.record, nil
	}
	// The record cannot be written or locked. A lost job reads as lost, and is left for another reader to end.
	supervised := s.supervised(id)
	r, err := s.read(id) // The supervisor may have ended the job just before it went.
	if !r.Held || supervised {
		return r, err
	}
	e := &entry{record: r, store: s}
	result, at, _ := e.lostResult()
	e.setResult(result, at)
	return e.record, nil
}

// save appends the record to its file, once the index has been told to read it again.
func (e *entry) save() error {
	if !e.pending {
		if err := e.store.markPending(e.ID); err != nil {
			return err
		}
		e.pending = true
	}
	return e.appendLine(&e.record)
}

func (e *entry) appendLine(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if e.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := e.file.Write(append(line, '\n'))
	e.revision += int64(n)
	e.torn = err != nil
	return err
}

// markPending tells the index to read the job again. It comes before the
// change that it announces, under the record's lock.
func (s *Store) markPending(id string) error {
	return writeFile(filepath.Join(s.folder(pendingDir), id), nil)
}

// end closes the log with the job's whole result, and then stores that. The caller
// holds the record's lock, so a reader who sees that event finds the job ended.
func (e *entry) end(log *logWriter, result event.Result, at time.Time) error {
	dialect := log.dialect
	if dialect == "" {
		dialect = event.Plain
		for _, a := range e.store.startsOf(&e.record) {
			dialect = a.Dialect
		}
	}
	closing := eventops.Closing(result, dialect)
	closing.Time = at
	return errors.Join(log.close(closing), e.saveResult(result, at))
}

// endUnheld is end for a job that has no supervisor, and so no open log.
func (e *entry) endUnheld(result event.Result, at time.Time) error {
	log, err := openLog(e.store.file(e.ID, logFile))
	if err != nil {
		return errors.Join(err, e.saveResult(result, at))
	}
	defer log.file.Close()
	return e.end(log, result, at)
}

// whole returns the job's result, given that of its last try.
func (r *record) whole(result event.Result) event.Result {
	if result.Cause == nil && result.Status != event.Succeeded { // A program's own result may lack one, and readers rely on it.
		code := event.AgentError
		if result.Status == event.Cancelled {
			code = event.CancelledRun
		}
		result.Fail(event.Failf(code, "the job's result gave no cause"))
	}
	if r.Earlier != nil {
		result = eventops.Then(*r.Earlier, result)
		if result.Cause == nil { // The last try may have had nothing more to commit.
			result.Commit = cmp.Or(result.Commit, r.Earlier.Commit)
		}
	}
	result.Job = new(r.ID)
	return result
}

func (e *entry) setResult(result event.Result, at time.Time) {
	e.Held = false
	e.Earlier = nil
	e.Result = &result
	e.Finished = at
	switch result.Status {
	case event.Succeeded:
		e.State = Done
	case event.Cancelled:
		e.State = Cancelled
	default:
		e.State = Failed
	}
	e.Withdrawn = e.Withdrawn || paths.Exists(e.store.file(e.ID, cancelFile))
	e.Rehearsed = e.Rehearsed || result.Rehearsed
	setIfKnown(&e.Agent, result.Agent)
	setIfKnown(&e.Model, result.Model)
	setIfKnown(&e.SessionID, result.SessionID)
}

// saveResult stores a result, and deletes the queued spec if the job cannot run again.
func (e *entry) saveResult(result event.Result, at time.Time) (err error) {
	e.setResult(result, at)
	if !e.resumable() && (e.State != Failed || !e.retriable) {
		err = ignoreMissing(syscall.Unlink(e.store.file(e.ID, queuedFile)))
	}
	return errors.Join(err, e.save())
}

// reopen makes an ended job queued again.
func (r *record) reopen() {
	r.State = Queued
	r.Earlier = r.Result
	r.Result = nil
	r.Finished = time.Time{}
}

// resumable reports whether the job was cut off in a batch, which may continue it.
func (r *record) resumable() bool {
	lost := r.Result != nil && r.Result.Cause != nil && r.Result.Cause.Code == event.Lost
	return r.Batch != "" && !r.Withdrawn && (lost || r.State == Cancelled)
}

// outcome returns what the job has come to so far, which is nil until it first ends.
func (r *record) outcome() *event.Result { return cmp.Or(r.Result, r.Earlier) }

// unfinished returns the result of a job that ends without a word from a supervisor.
func (r *record) unfinished(cause *event.Cause) event.Result {
	result := event.NewResult()
	result.Name = r.Name
	result.Rehearsed = r.Rehearsed
	result.Agent = known(r.Agent)
	result.Model = known(r.Model)
	result.SessionID = known(r.SessionID)
	result.Fail(cause)
	return result
}

func known(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func setIfKnown(field, value *string) {
	if value != nil && *value != "" {
		*field = *value
	}
}
