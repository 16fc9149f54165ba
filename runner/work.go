package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/mask"
	"github.com/reins/reins/internal/relay"
	"github.com/reins/reins/job"
	"github.com/reins/reins/rehearse"
	"github.com/reins/reins/workspace"
)

// Work is a job in progress, as a [Workflow] sees it. It is for one goroutine.
type Work struct {
	runner *Runner
	spec   Spec
	opts   Options
	began  time.Time
	masker func() *mask.Masker
	events *relay.Events
	// dialect is that of the latest agent, which reins's own events also carry.
	dialect event.Dialect

	// These are set by resolve.
	plan          *plan
	script        rehearse.Script
	baseline      *event.Spend
	sessionHolder string
	root, branch  string
	// resumed is the latest job of the session that this one resumes.
	resumed string

	run     *job.Run
	stage   *rehearse.Stage
	tracker *workspace.Tracker
	// changes is the workspace's state after the last agent, if it is tracked.
	changes  []event.Change
	trackErr error
	// confined is the prefix that a workflow allows changed paths to have.
	confined string
	journal  journal
	// total adds up the agents so far, which worked and waited for so long.
	total          event.Result
	worked, waited time.Duration
}

func (r *Runner) newWork(spec Spec, opts Options) *Work {
	w := &Work{runner: r, spec: spec, opts: opts, began: time.Now(), dialect: event.Plain, total: event.NewResult()}
	w.masker = sync.OnceValue(func() *mask.Masker { return mask.New(mask.FromEnv(append(os.Environ(), spec.Env...))) })
	w.events = relay.NewEvents(func(events []event.Event) {
		if w.run != nil {
			w.run.Record(events)
		}
	}, opts.OnEvents)
	return w
}

// resolve checks the spec and works out what it means. It changes nothing.
func (w *Work) resolve() error {
	if w.spec.Resume != "" {
		if err := w.resolveResume(); err != nil {
			return err
		}
	}
	w.spec.Dir = cmp.Or(w.spec.Dir, ".")
	var err error
	if w.spec, err = w.spec.anchored(); err != nil {
		return event.CauseOf(err, event.Usage)
	}
	if !w.spec.Rehearse.IsZero() {
		text, err := w.spec.Rehearse.read()
		if err != nil {
			return event.Failf(event.Usage, "%v", err).WithHint("give --rehearse a script file, as docs/rehearsal.md describes")
		}
		if w.script, err = rehearse.Parse(cmp.Or(w.spec.Rehearse.Path, "the rehearsal script"), text); err != nil {
			return err
		}
	}
	if w.plan, err = w.newPlan(w.spec); w.plan != nil {
		w.dialect = w.plan.seats[0].agent.Dialect
	}
	if err != nil && event.CauseOf(err, event.Usage).ExitCode() == 2 {
		return err
	}
	return cmp.Or(w.resolveWorkspace(), err)
}

// describe returns the job's record, which holds no secret.
func (w *Work) describe() job.Job {
	j := job.Job{Name: w.spec.Name, Kind: "run", Agent: w.spec.Agent, Model: w.spec.Model, Dir: w.spec.Dir, Rehearsed: w.rehearsed()}
	if w.opts.Workflow != nil {
		j.Kind = w.opts.Workflow.Kind
	}
	prompt := w.spec.Prompt
	if w.plan != nil {
		prompt, j.Agent, j.Model = w.plan.prompt, w.plan.seats[0].agent.Name, w.plan.seats[0].model
	}
	const excerpt = 300
	j.Name = w.masker().String(j.Name)
	j.Prompt = fmt.Sprintf("%.*s", excerpt, w.masker().String(strings.TrimSpace(prompt)))
	j.Spec = w.storedSpec(w.spec)
	return j
}

func (w *Work) rehearsed() bool {
	_, scripted := w.opts.Harness.(rehearse.Agent)
	return scripted || !w.spec.Rehearse.IsZero()
}

// storedSpec returns spec as the job keeps it.
func (w *Work) storedSpec(spec Spec) json.RawMessage {
	spec = spec.clone()
	for i, pair := range spec.Env {
		key, _, _ := strings.Cut(pair, "=")
		spec.Env[i] = key + "=" + mask.Mark
	}
	texts := []*string{&spec.Name, &spec.Prompt, &spec.Instructions, &spec.Check}
	for i := range spec.Args {
		texts = append(texts, &spec.Args[i])
	}
	for _, text := range texts {
		*text = w.masker().String(*text)
	}
	for _, document := range []*Document{&spec.Schema, &spec.Rehearse} {
		if document.Inline != nil {
			document.Inline = json.RawMessage("{}")
		}
	}
	text, _ := json.Marshal(spec) // Only a cap that is not a number fails, and such a spec is refused.
	return text
}

// refuse ends a run that has no job.
func (w *Work) refuse(err error) (event.Result, error) {
	result := event.NewResult()
	result.Fail(event.CauseOf(err, event.Usage))
	result = w.complete(result)
	w.events.Send(result.Event(w.dialect))
	return result, result.Err()
}

// execute carries out the job that run holds, unless it has been refused already.
func (w *Work) execute(ctx context.Context, run *job.Run, refusal error) (event.Result, error) {
	w.run, run.SkipTranscripts = run, w.spec.NoTranscript
	if w.opts.OnStart != nil {
		w.opts.OnStart(run.ID())
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-run.Cancelled():
			cancel(event.Failf(event.CancelledRun, "job %s was cancelled", run.ID()))
		case <-ctx.Done():
		}
	}()

	outcome := event.NewResult()
	if refusal == nil {
		outcome, refusal = w.perform(ctx)
	}
	if refusal != nil {
		if ctx.Err() != nil {
			refusal = event.Interruption(ctx)
		}
		outcome.Fail(event.CauseOf(refusal, event.StartFailed))
	}
	if err := run.Err(); err != nil {
		w.warn("the job's log or transcript is incomplete: " + err.Error())
	}
	result := w.complete(outcome)
	if err := run.Finish(result); err != nil {
		w.warn("the job's result could not be stored: " + err.Error())
		result.Warnings = w.total.Warnings
	} else {
		result = *run.Job().Result
	}
	w.events.Send(result.Event(w.dialect))
	return result, result.Err()
}

// perform does the work under the workspace's lock. An error means that no agent was started.
func (w *Work) perform(ctx context.Context) (event.Result, error) {
	release, err := w.enterWorkspace(ctx)
	defer release()
	if err != nil {
		return event.NewResult(), err
	}
	if !w.spec.Rehearse.IsZero() {
		if w.stage, err = rehearse.Start(w.script, filepath.Join(w.runner.Jobs.Home(), "rehearsal")); err != nil {
			return event.NewResult(), err
		}
		defer w.stage.Close()
	}
	var result event.Result
	if w.opts.Workflow != nil {
		result = w.opts.Workflow.Run(ctx, w)
	} else if result = w.runPlan(ctx, w.plan); result.Cause == nil {
		if cause := w.Check(ctx); cause != nil {
			result.Fail(cause)
		}
	}
	w.leaveWorkspace(ctx, &result)
	return result, nil
}

// complete adds to an outcome what the job as a whole knows.
func (w *Work) complete(result event.Result) event.Result {
	result.Name, result.Branch, result.ChangedFiles = w.masker().String(w.spec.Name), w.branch, w.changes
	result.Spend, result.Attempts, result.Warnings = w.total.Spend, w.total.Attempts, slices.Clone(w.total.Warnings)
	result.DurationMS = new(time.Since(w.began).Milliseconds())
	result.Rehearsed = w.rehearsed()
	if w.run != nil {
		result.Job = new(w.run.ID())
	}
	if result.Agent == nil && w.plan != nil {
		result.Agent = new(w.plan.seats[0].agent.Name)
	}
	if result.Cause != nil {
		result.Cause.Message = w.masker().String(result.Cause.Message)
	}
	return result
}

// Spec returns the job's spec, with absolute paths. In a worktree, Dir is there.
func (w *Work) Spec() Spec { return w.spec.clone() }

// Prompt returns the job's prompt with its attachments.
func (w *Work) Prompt() string { return w.plan.prompt }

// Step logs one of the job's own steps.
func (w *Work) Step(format string, args ...any) {
	w.events.Send(w.note(event.KindStatus, fmt.Sprintf(format, args...)))
}

func (w *Work) warn(text string) {
	note := w.note(event.KindWarning, text)
	w.total.Warnings = append(w.total.Warnings, note.Text)
	w.events.Send(note)
}

func (w *Work) note(kind event.Kind, text string) event.Event {
	return event.Note(w.dialect, kind, w.masker().String(text))
}
