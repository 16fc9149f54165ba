package fleet

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/remote"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/run/policy"
)

// An activeTry is a try in progress.
type activeTry struct {
	*worker
	run    string
	task   tryInput
	lease  *lease
	report report
}

// try is the activity that makes one try. However the agent fares, it returns a
// report; an error hands the task back.
func (w *worker) try(ctx context.Context, task tryInput) (report, error) {
	run, err := runOf(ctx)
	if err != nil {
		return report{}, err
	}
	if task.Resume == nil {
		if w.alive.Err() != nil || !w.slots.take() {
			return report{}, temporal.NewApplicationErrorWithOptions("the worker has no free slot", "reins.full",
				temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
		}
		defer w.slots.release()
	}
	t := &activeTry{worker: w, run: run, task: task, report: report{Try: try{Place: w.place}}}
	ctx, t.lease = w.lease(ctx, activity.GetInfo(ctx).TaskToken)
	defer t.lease.end()

	result, err := t.perform(ctx)
	if err != nil {
		if ctx.Err() != nil {
			err = eventops.Interruption(ctx)
		}
		result = event.NewResult()
		result.Fail(event.CauseOf(err, event.StartFailed))
	}
	if result.Cause != nil && result.Cause.Code != event.CancelledRun && w.alive.Err() != nil {
		result.Fail(event.Failf(event.Lost, "the worker was stopped")) // A shutdown may reach the agent first.
	}
	t.lease.confirm()
	t.conclude(ctx, result)
	w.log.Info("ended", "run", run, "job", t.report.Try.Job, "outcome", cmp.Or(string(t.report.Try.Code), string(event.Succeeded)))
	return t.report, nil
}

// perform runs the agent in a fresh checkout. An error means that none was started.
func (t *activeTry) perform(ctx context.Context) (result event.Result, err error) {
	spec, err := t.spec(ctx)
	if err != nil {
		return result, err
	}
	options := runner.Options{OnEvents: t.lease.observe, OnStart: t.started, Grace: stopGrace, OwnCheckout: true}
	ref := t.task.Source.Ref
	if earlier := t.task.Resume; earlier != nil {
		options.AfterSnapshot, err = t.prepareResume(ctx, &spec)
		if err != nil {
			return result, err
		}
		defer t.slots.release()
		defer t.remove(t.path("held", t.run, earlier.Job))
		ref = earlier.Base
		options.ContinuesFlow = earlier.Job
		options.Earlier = t.task.Earlier
	}
	dir, release, err := t.claim(ctx, t.run)
	if err != nil {
		return result, err
	}
	defer release()
	t.report.Try.Base, err = checkout(dir).create(ctx, t.task.Source.Repo, ref)
	if err != nil {
		code := event.StartFailed
		if t.task.Resume != nil { // Its commit may be gone, while the ref is still there.
			code = event.UnknownSession
		}
		return result, event.Failf(code, "the repository could not be checked out: %v", err).
			WithHint("check repo and ref, and that git on the worker " + t.Name + " can fetch them without asking for a password")
	}

	spec.Dir = dir
	if text := spec.Preset; text != "" {
		spec.Preset = dir + ".preset.json"
		defer t.remove(spec.Preset)
		if err := paths.Replace(spec.Preset, []byte(text)); err != nil {
			return result, err
		}
	}
	if t.task.Source.PushBranch != "" {
		// The try commits in its own checkout, which decides what its patch holds, or fails it. The push
		// repeats that in a checkout that no agent has been in. Neither has a filter for the files.
		spec.Commit = true
		if err := paths.Replace(filepath.Join(dir, ".git", "info", "attributes"), []byte("* -filter\n")); err != nil {
			return result, err
		}
	}
	result, _ = t.runner.Run(ctx, spec, options) // The result holds the error.
	if result.Cause != nil {
		result.Cause.Hint = remedy(result.Cause, t.run, t.Name)
	}
	if result.Cause != nil && result.Cause.Code.Temporary() && (result.SessionID != nil || !spec.Flow.IsZero()) && result.Agent != nil {
		h, err := runner.Harness(*result.Agent, spec.Dialect)
		t.report.Try.Resumable = err == nil && (h.Describe().Resume || !spec.Flow.IsZero()) &&
			cmp.Or(os.MkdirAll(t.path("held", t.run), 0o700), os.Rename(dir, t.path("held", t.run, t.report.Try.Job))) == nil
	}
	return result, nil
}

// spec returns the task's spec, if this worker may run it, with what is left of its caps.
func (t *activeTry) spec(ctx context.Context) (spec runner.Spec, err error) {
	if t.task.Version != wireVersion {
		return spec, event.Failf(event.Unsupported, "the run was submitted by a later version of reins-fleet").WithHint("upgrade the worker " + t.Name)
	}
	text, err := t.loadBlob(ctx, t.task.Spec)
	if err != nil {
		return spec, err
	}
	if spec, err = runner.DecodeSpec(text, runner.Spec{}); err != nil {
		return spec, err
	}
	if err := admit(spec, t.task.Source, t.MaxAccess); err != nil {
		return spec, err
	}
	prompt, err := t.loadBlob(ctx, t.task.Prompt)
	if err != nil {
		return spec, err
	}
	spec.Prompt = string(prompt)
	t.lease.update(func(p *heartbeat) { p.Agent = spec.Agent })

	left, cause := policy.Caps{Turns: spec.MaxTurns, Tokens: spec.MaxTokens, Budget: spec.Budget}.Left(t.task.Earlier)
	if cause != nil {
		return spec, cause.WithHint(remedy(cause, t.run, t.Name))
	}
	spec.MaxTurns = left.Turns
	spec.MaxTokens = left.Tokens
	spec.Budget = left.Budget
	return spec, nil
}

func (t *activeTry) started(job string) {
	t.report.Try.Job = job
	if err := os.WriteFile(t.jobFile(job, ownerFile), []byte(t.run), 0o600); err != nil {
		t.log.Warn("the job's log cannot be served", "run", t.run, "error", err)
	}
	stored, _ := t.runner.Jobs.Get(job) // Without it, a lost try has the spec's agent.
	t.lease.update(func(p *heartbeat) { p.Job, p.Agent = job, stored.Agent })
	t.lease.confirm() // The workflow takes a lost try with no job for one that cost nothing.
	t.log.Info("started", "run", t.run, "job", job, "agent", stored.Agent)
}

// prepareResume waits for a slot, and makes spec continue the earlier try. The
// job takes its first snapshot of a clean checkout, and afterSnapshot then puts
// the held one in its place. So the patch and the scope cover all the run's work.
func (t *activeTry) prepareResume(ctx context.Context, spec *runner.Spec) (afterSnapshot func(dir string) error, err error) {
	earlier := t.task.Resume
	held := t.path("held", t.run, earlier.Job)
	gone := event.Failf(event.UnknownSession, "the worker no longer has the earlier try")
	if _, err := os.Stat(held); err != nil || t.checkOwner(t.run, earlier.Job) != nil || !remote.IsRefName(earlier.Base) {
		return nil, gone
	}
	t.lease.update(func(p *heartbeat) { p.Waiting = true })
	if err := t.slots.await(ctx); err != nil {
		return nil, err
	}
	t.lease.update(func(p *heartbeat) { p.Waiting = false })

	if spec.Flow.IsZero() {
		spec.Resume = earlier.Job
		spec.Prompt = runner.CarryOn + spec.Prompt
	}
	return func(dir string) error {
		if cmp.Or(paths.RemoveAll(dir), os.Rename(held, dir)) != nil {
			return gone
		}
		return nil
	}, nil
}
