// Package runner runs agents as jobs, as `reins run` does. It takes the
// workspace's lock, snapshots it, makes the attempts with fallback and waiting,
// records every event, checks the workspace, and stores the result.
//
//	r, err := runner.Open("")
//	defer r.Close()
//	result, err := r.Run(ctx, runner.Spec{Prompt: "fix the test", Only: []string{"src/**"}}, runner.Options{})
package runner

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/job"
)

type (
	// A Spec describes one run. [job.Spec] shows its fields.
	Spec = job.Spec
	// A Duration is a [time.Duration] above zero, written as 90s, 20m or 7d.
	Duration = runner.Duration
	// A Document is given by the string Path of its file, or as the JSON bytes Inline.
	Document = runner.Document
)

// Options are the parts of a run that only a program can give. All are optional.
type Options struct {
	// OnStart gets the job's id as soon as the job exists.
	OnStart func(job string)
	// OnEvents gets every event, in order, from one goroutine, before the run
	// returns. However slow it is, it loses none and holds up neither the agent
	// nor the job's record. It must not keep the slice.
	OnEvents func([]event.Event)
	// Filter picks the events that OnEvents gets, by anything but their text. It
	// is called as they are read, and saves the cost of passing the others on.
	Filter func(*event.Event) bool
	// OnPermission is as in [reins.Spec]. The candidates of a race may call it at the same time.
	OnPermission func(reins.Permission) bool
	// Grace is as in [reins.Spec], and holds for the check too.
	Grace time.Duration
	// Transcript gets the raw stream of each attempt, with its secrets masked.
	// It must not block. Agents that run side by side are left out.
	Transcript io.Writer
	// Harness takes the place of the spec's agent and seat.
	Harness reins.Harness
}

func (o Options) engine() runner.Options {
	return runner.Options{
		OnStart: o.OnStart, OnEvents: o.OnEvents, Filter: o.Filter, OnPermission: o.OnPermission,
		Grace: o.Grace, Transcript: o.Transcript, Harness: o.Harness,
	}
}

// A Runner runs jobs in one state folder. It is safe for concurrent use.
type Runner struct {
	// Jobs is where the jobs are stored.
	Jobs *job.Store
}

// Open returns a Runner on the state folder home, or on the usual one if home is empty.
func Open(home string) (*Runner, error) {
	r, err := runner.Open(home)
	if err != nil {
		return nil, err
	}
	return &Runner{Jobs: (*job.Store)(r.Jobs)}, nil
}

func (r *Runner) engine() *runner.Runner { return &runner.Runner{Jobs: (*jobstore.Store)(r.Jobs)} }

// Close releases the store. Every run must have returned.
func (r *Runner) Close() error { return r.engine().Close() }

// Run carries out spec as a new job. Cancelling ctx, or the job, stops it.
//
// Run always returns the result. The error is nil exactly when the run
// succeeded, and is otherwise the result's [*event.Cause]. A spec that is
// wrong in itself (exit 2) leaves no job.
func (r *Runner) Run(ctx context.Context, spec Spec, opts Options) (event.Result, error) {
	return r.engine().Run(ctx, runner.Spec(spec), opts.engine())
}

// Start begins what [Runner.Run] does, and returns at once. OnStart, in opts, gets the job's id.
func (r *Runner) Start(ctx context.Context, spec Spec, opts Options) reins.Handle {
	started := make(chan string, 1) // It gets the job's id, unless the run is refused without a job.
	id := sync.OnceValue(func() string { return <-started })
	onStart := opts.OnStart
	opts.OnStart = func(job string) {
		started <- job
		if onStart != nil {
			onStart(job)
		}
	}
	send := func(ctx context.Context, text string, now bool) (event.Delivery, error) {
		if id() == "" {
			return "", live.Ended()
		}
		return r.Jobs.Send(ctx, id(), text, now)
	}
	return live.Go(ctx, send, func(ctx context.Context) event.Result {
		defer close(started)
		result, _ := r.Run(ctx, spec, opts) // The result holds the error.
		return result
	})
}

// Check returns the cause for which [Runner.Run] would refuse spec before it starts an agent.
func (r *Runner) Check(spec Spec) error { return r.engine().Check(runner.Spec(spec)) }

// Diff writes what an ended job changed as a patch for git apply.
func (r *Runner) Diff(ctx context.Context, j job.Job, out io.Writer) error {
	return r.engine().Diff(ctx, j, out, workspace.DiffOptions{})
}

// Undo puts the files that an ended job changed back as they were just before
// it, and returns them. If one has changed since, it changes nothing.
func (r *Runner) Undo(ctx context.Context, j job.Job) ([]event.Change, error) {
	restored, err := r.engine().Restore(ctx, j, workspace.UndoOptions{})
	return restored.Changes, err
}

// Prune deletes the jobs that ended before a time, with their worktrees and
// branches. It spares a job whose worktree is in use or holds work that is not merged.
func (r *Runner) Prune(ctx context.Context, before time.Time) (pruned, spared []job.Job, err error) {
	return r.engine().Prune(ctx, before)
}

// DecodeSpec reads one JSON object, whose keys override defaults.
func DecodeSpec(text []byte, defaults Spec) (Spec, error) {
	spec, err := runner.DecodeSpec(text, runner.Spec(defaults))
	return Spec(spec), err
}

// Harness returns the harness of a built-in agent or of one in the user's
// catalog. An empty agent is the first one installed, and an empty dialect the
// agent's usual one.
func Harness(agent string, dialect event.Dialect) (reins.Harness, error) {
	return runner.Harness(agent, dialect)
}
