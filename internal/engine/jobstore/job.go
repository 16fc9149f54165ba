// Package jobstore stores runs: what each was asked, its log of events, its
// transcripts and its result. It also holds what runs on one machine share: a
// queue, workspace locks and the vendors' limits.
//
// A job's folder is the truth about it, and a running job writes only there. A
// SQLite index, brought up to date whenever it is read, answers the listings
// and totals. So no run waits for the database. A [Store] may be used by many
// goroutines, and its folder by many processes.
package jobstore

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/reins/reins/event"
)

// A Job is the stored record of a run, or of a workflow made of several.
type Job struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Kind is the command that made the job: run, ingest, garden or task.
	Kind string `json:"kind"`
	// Owner names what takes the job from the queue, such as the server.
	Owner string `json:"owner,omitempty"`
	// Batch is the id of the batch that the job belongs to.
	Batch string `json:"batch,omitempty"`
	// Parent is the id of the job that started this one. The parent's result
	// includes this job's attempts, and the two are pruned together.
	Parent string `json:"parent,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Model  string `json:"model,omitempty"`
	Dir    string `json:"dir"`
	// Origin is the folder that the job was given. It is listed and billed
	// there, even if its work moves to a worktree. The store sets it.
	Origin string `json:"origin,omitempty"`
	// StartedIn is the current folder of the command that started the job, if one did.
	StartedIn string `json:"started_in,omitempty"`
	// Prompt is a short excerpt, with its secrets masked by the caller.
	Prompt    string    `json:"prompt"`
	State     State     `json:"state"`
	SessionID string    `json:"session_id,omitempty"`
	Created   time.Time `json:"created"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
	// Rehearsed says that the model is scripted, so that the job's spend is not
	// real and stays out of the totals. A rehearsed result sets it too.
	Rehearsed bool `json:"rehearsed,omitempty"`
	// Spec is the run spec, which the store does not read. Listings leave it out.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Result is nil until the job has ended.
	Result *event.Result `json:"result"`
}

// A State is where a job is in its life.
type State string

// The states. A job that waits for its workspace is queued.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether a job in this state has a result.
func (s State) Ended() bool { return s == Done || s == Failed || s == Cancelled }

// Check returns a usage error unless s is one of the states.
func (s State) Check() error {
	if s == Queued || s == Running || s.Ended() {
		return nil
	}
	return event.Failf(event.Usage, "unknown job state %q", s).WithHint("use queued, running, done, failed or cancelled")
}

// Errors to test for with [errors.Is]. Each comes with an [*event.Cause].
var (
	// ErrNotFound means that no job has the id.
	ErrNotFound = errors.New("no such job")
	// ErrState means that the job's state rules out what was asked, as when
	// another process claimed it first.
	ErrState = errors.New("the job is in the wrong state")
)

// A refusal is a cause that also matches one of the package's errors.
type refusal struct {
	*event.Cause
	kind error
}

func (r refusal) Unwrap() []error { return []error{r.Cause, r.kind} }

func notFound(format string, args ...any) error {
	return refusal{event.Failf(event.Usage, format, args...).WithHint("reins jobs lists the jobs"), ErrNotFound}
}

func stateError(hint, format string, args ...any) error {
	return refusal{event.Failf(event.Usage, format, args...).WithHint(hint), ErrState}
}

func wrongState(j Job, rule string) error {
	return stateError("see reins jobs show "+j.ID, "job %s is %s: %s", j.ID, j.State, rule)
}
