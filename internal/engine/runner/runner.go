// Package runner is the one path by which every run becomes a job: it takes the
// workspace's lock, snapshots it, makes the attempts with fallback and waiting,
// records every event, checks the workspace, and stores the result. The public
// package of the same name is a thin layer over it.
package runner

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
)

// A Runner runs jobs in one state folder. It is safe for concurrent use.
type Runner struct {
	// Jobs is where the jobs are stored.
	Jobs *jobstore.Store
	// Settings has runs take their defaults from the settings files of the user and the checkout.
	Settings bool
}

// Open returns a Runner on the state folder home, or on [jobstore.DefaultHome] if home is empty.
func Open(home string) (*Runner, error) {
	store, err := jobstore.Open(home)
	if err != nil {
		return nil, err
	}
	r := &Runner{Jobs: store}
	store.OnChildrenLost = func(parent string) { _ = r.discardCandidates(context.Background(), parent, false) } // A prune tries again.
	return r, nil
}

// Close releases the store. Every run must have returned.
func (r *Runner) Close() error { return r.Jobs.Close() }

// Options are the parts of a run that only a program can give. All are optional.
type Options struct {
	// The public package describes these.
	OnStart      func(job string)
	OnEvents     func([]event.Event)
	Filter       func(*event.Event) bool
	OnPermission func(reins.Permission) bool
	Grace        time.Duration
	Transcript   io.Writer
	Harness      reins.Harness

	// RawText lets OnEvents get a thought or a tool's output as an
	// [event.Event.RawText], which saves time if it only writes them as JSON.
	RawText bool
	// SessionOnly takes the spec's Resume for a session id, even if it also names a job.
	SessionOnly bool
	// QueueLimit, unless zero, bounds each wait for a turn. The job then ends as busy.
	QueueLimit time.Duration
	// Own names files and folders that the caller writes during the run, and
	// that are therefore not among the job's changes.
	Own []string
	// AfterSnapshot is called with the workspace just before the first step. What it changes there counts as the job's work.
	AfterSnapshot func(dir string) error
	// OwnCheckout says that the workspace was made for this job, so that a race leaves its winner's changes there.
	OwnCheckout bool
	// ContinuesFlow names an earlier job whose flow this one goes on with, and Earlier has the attempts so far.
	ContinuesFlow string
	Earlier       []event.Attempt
	// Locked names the keys of [Needs.Locks] that the caller holds for the job.
	Locked []string
	// Budget, if above 0, takes the place of a queued job's.
	Budget float64
}

// Run carries out spec as a new job. Cancelling ctx, or the job, stops it.
//
// Run always returns the result. The error is nil exactly when the run
// succeeded, and is otherwise the result's [*event.Cause]. A spec that is
// wrong in itself (exit 2) leaves no job.
func (r *Runner) Run(ctx context.Context, spec Spec, opts Options) (event.Result, error) {
	w := r.newWork(spec, opts)
	defer w.close()
	err := w.prepare(ctx)
	if err != nil && event.CauseOf(err, event.Usage).ExitCode() == 2 {
		return w.refuse(err)
	}
	described := w.describe()
	described.StartedIn = currentFolder()
	run, startErr := r.Jobs.Start(described)
	if startErr != nil {
		return w.refuse(cmp.Or[error](err, event.CauseOf(startErr, event.StartFailed)))
	}
	return w.execute(ctx, run, err)
}

// Check returns the cause for which [Runner.Run] would refuse spec before it
// starts an agent, as far as that can be known beforehand. It is for a spec that
// runs later, so none of its files may be a pipe.
func (r *Runner) Check(spec Spec) error {
	w := r.newWork(spec, Options{})
	w.inputs.later = true
	if err := w.resolve(); err != nil {
		return w.masked(event.CauseOf(err, event.Usage))
	}
	return nil
}
