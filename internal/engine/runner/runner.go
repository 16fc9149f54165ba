// Package runner is the one path by which every run becomes a job: it takes the
// workspace's lock, snapshots it, makes the attempts with fallback and waiting,
// records every event, checks the workspace, and stores the result. The public
// package of the same name is a thin layer over it.
package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/forge"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/process/sandbox"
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
	// ContinuesFlow names an earlier job whose flow this one goes on with.
	ContinuesFlow string
	// Earlier has the attempts that have been billed in the sessions which the job goes on with.
	Earlier []event.Attempt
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
	if isWrongCall(err) {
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

// environment returns what the job's processes inherit. By it they can tell which jobs
// they are inside, and whether one of those was delegated. A job that pushes passes on no forge's token.
func (w *Work) environment(ctx context.Context) []string {
	env := environ.Of(ctx)
	marks := []string{environ.Inside + "=" + strings.TrimSpace(environ.Get(env, environ.Inside)+" "+w.run.ID())}
	if w.delegated() {
		marks = append(marks, environ.Delegated+"=1")
	}
	if w.spec.Push || w.spec.PR {
		env = environ.Without(env, forge.TokenVariables...)
	}
	return environ.Merge(env, marks)
}

// failed returns the result of work that was refused for err.
func failed(err error) event.Result { return resultOf(event.CauseOf(err, event.Usage)) }

// resultOf returns a result that has only its cause, which may be nil.
func resultOf(cause *event.Cause) event.Result {
	result := event.NewResult()
	if cause != nil {
		result.Fail(cause)
	}
	return result
}

// hasCode reports whether err holds a cause with that code.
func hasCode(err error, code event.Code) bool {
	cause, ok := errors.AsType[*event.Cause](err)
	return ok && cause.Code == code
}

// isWrongCall reports whether err is about the spec itself, which then leaves no job.
func isWrongCall(err error) bool {
	return err != nil && event.CauseOf(err, event.Usage).ExitCode() == 2
}

// refuse ends a run that has no job.
func (w *Work) refuse(err error) (event.Result, error) {
	result := w.complete(failed(err))
	w.events.Send(eventops.Closing(result, w.dialect))
	return result, result.Err()
}

// execute carries out the job that run holds, unless it has been refused already.
func (w *Work) execute(ctx context.Context, run *jobstore.Run, refusal error) (event.Result, error) {
	w.run = run
	run.SkipTranscripts = w.spec.NoTranscript
	w.notifier.Command = w.spec.Notify
	w.inbox = run.Inbox()
	w.openInbox()
	if w.opts.OnStart != nil {
		w.opts.OnStart(run.ID())
	}
	ctx, cancel := context.WithCancelCause(environ.With(ctx, w.environment(ctx)))
	defer cancel(nil)
	go func() {
		select {
		case <-run.Cancelled():
			cancel(event.Failf(event.CancelledRun, "job %s was cancelled", run.ID()))
		case <-ctx.Done():
		}
	}()

	var result event.Result
	if refusal == nil {
		result, refusal = w.perform(ctx)
	}
	if refusal != nil && ctx.Err() != nil {
		result = failed(eventops.Interruption(ctx))
	} else if refusal != nil {
		result = failed(event.CauseOf(refusal, event.StartFailed))
	}
	w.closeInbox()
	w.warnIf(run.Err(), "the job's log or transcript is incomplete")
	result = w.complete(result)
	nothingToContinue := len(result.Attempts)+len(w.cutOff)+len(w.steps) == 0 && run.Job().Batch == ""
	if result.Status == event.Cancelled && nothingToContinue {
		result.Cause.Hint = jobstore.RunAgainHint
	}
	if err := run.Finish(result); err != nil {
		w.warn("the job's result could not be stored: " + err.Error())
		result.Warnings = w.total.Warnings
	} else {
		result = *run.Job().Result
	}
	if err := w.notifier.Ended(func() any { return result }); err != nil {
		w.events.Send(w.note(event.KindWarning, err.Error()))
	}
	w.events.Send(eventops.Closing(result, w.dialect))
	return result, result.Err()
}

// perform does the work under the job's locks. An error means that no agent was started.
func (w *Work) perform(ctx context.Context) (result event.Result, err error) {
	defer func() {
		for _, release := range slices.Backward(w.held) {
			release()
		}
	}()
	w.storePrompt()
	if err := w.prepareDelivery(ctx); err != nil {
		return result, err
	}
	if w.racesForWorktree() {
		result = w.raceForWorktree(ctx)
	} else {
		result, err = w.runInWorkspace(ctx)
	}
	if err == nil {
		w.deliver(ctx, &result)
	}
	return result, err
}

// hold has the job keep something, such as a lock, until its work is delivered.
func (w *Work) hold(release func()) { w.held = append(w.held, release) }

// runInWorkspace takes the job's steps between its first snapshot and its commit.
func (w *Work) runInWorkspace(ctx context.Context) (result event.Result, err error) {
	if err := w.enterWorkspace(ctx); err != nil {
		return result, err
	}
	w.openSandboxes()
	w.hold(w.sandboxes.Close)
	if w.opts.AfterSnapshot != nil {
		if err := w.opts.AfterSnapshot(w.spec.Dir); err != nil {
			return result, err
		}
	}
	if w.flow != nil {
		result = w.runFlow(ctx)
	} else {
		result = w.runAgent(ctx, &step{plan: *w.plan})
	}
	w.closeInbox()
	if result.SessionID != nil && (w.flow != nil || len(w.total.Attempts) > 1) { // It may not be the last agent's.
		w.run.Update(w.sessions[*result.SessionID])
	}
	if w.tracker != nil {
		w.leaveWorkspace(context.WithoutCancel(ctx), &result)
	}
	return result, nil
}

func (w *Work) openSandboxes() {
	w.sandboxes = &sandbox.Job{Worktree: w.worktree}
	w.sandboxes.Hide(w.runner.Jobs.Home())
}

// complete adds to an outcome what the job as a whole knows.
func (w *Work) complete(result event.Result) event.Result {
	result.Name = w.mask(w.spec.Name)
	if w.parent == nil { // A child's branch does not last.
		result.Branch = w.branch
	}
	result.Candidates = w.total.Candidates
	result.ChangedFiles = slices.Clone(w.changes)
	for i, file := range result.ChangedFiles {
		result.ChangedFiles[i].Path = w.mask(file.Path)
	}
	result.Spend = w.total.Spend
	result.Attempts = w.total.Attempts
	result.Steps = w.steps
	result.Warnings = slices.Clone(w.total.Warnings)
	result.DurationMS = new(time.Since(w.began).Milliseconds())
	result.Sandbox = w.total.Sandbox
	result.Rehearsed = w.rehearsed()
	if w.run != nil {
		result.Job = new(w.run.ID())
		result.Name = cmp.Or(result.Name, w.run.Job().Name)
	}
	if result.Agent == nil && w.plan != nil && w.plan.seats[0].agent.Name != "" {
		result.Agent = new(w.plan.seats[0].agent.Name)
	}
	if result.Cause != nil {
		result.Cause = w.masked(result.Cause)
	}
	return result
}

func (w *Work) masked(cause *event.Cause) *event.Cause {
	cause = new(*cause)
	cause.Message = w.mask(cause.Message)
	cause.Hint = w.mask(cause.Hint + w.whereSet(cause))
	return cause
}
