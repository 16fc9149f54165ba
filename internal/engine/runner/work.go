package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/live"
	"github.com/reins/reins/internal/engine/notify"
	"github.com/reins/reins/internal/engine/policy"
	"github.com/reins/reins/internal/engine/relay"
	"github.com/reins/reins/internal/engine/wiki"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/lend"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/job"
	"github.com/reins/reins/rehearse"
)

// Work is a job in progress: its log, its locks and what its steps have used. It is for one goroutine.
type Work struct {
	runner   *Runner
	spec     Spec
	opts     Options
	began    time.Time
	masker   func() *mask.Masker
	events   *relay.Events
	notifier *notify.Notifier
	// dialect is that of the latest agent, which reins's own events also carry.
	dialect event.Dialect
	// stepID and round name the step that is running, for its events.
	stepID string
	round  int

	lineage

	// These are set by resolve.
	inputs        *inputs
	flow          *flowJob
	sources       *wiki.Sources
	plan          *plan
	script        rehearse.Script
	sessionHolder string
	root, branch  string
	// origins has, for each option that settings files gave, the places where they did.
	origins map[string][]string
	// resumed is the latest job of the session that this one resumes.
	resumed string
	// hadServers says that the resumed job was given MCP servers, which do not pass on.
	hadServers bool
	// carriedFrom is the job that the resume named, if it named one, and carriedRehearsal whether that had a script.
	carriedFrom      string
	carriedRehearsal bool
	// history has the attempts of that session's jobs, and cutOff this job's own
	// from before it was put back in the queue.
	history, cutOff []event.Attempt

	run     *jobstore.Run
	stages  *stages
	inbox   *live.Inbox
	tracker *workspace.Tracker
	// worktree says what the workspace is lent, if it is a job's worktree.
	worktree lend.Worktree
	// newWorktree says that the job has just made it, and copied that it was given uncommitted files.
	newWorktree, copied bool
	// destination is nil unless the job's branch is to be pushed.
	destination *destination
	// changes is the workspace's state after the last agent, if it is tracked.
	changes  []event.Change
	trackErr error
	// inherited is the environment that the caller gave the job's agents.
	inherited    []string
	knownSecrets *[]string
	// checked says that a check has run since the last agent, and checkPassed that the job's own holds.
	checked, checkPassed bool
	// continued says that the job goes on with the flow that it stored.
	continued bool
	// steps has the passes of its flow.
	steps []event.Step
	// capsFrom, if set, is the first attempt that counts against the caps of the step that is running.
	capsFrom *int
	// share, in a [branch], is its part of the job's caps.
	share *policy.Caps
	// confined is the prefix that a workflow allows changed paths to have.
	confined string
	// sessions has what the job must store to be resumed in each of its sessions.
	sessions map[string]job.Job
	// total adds up the agents so far, which worked and waited for so long.
	total          event.Result
	worked, waited time.Duration
}

func (r *Runner) newWork(spec Spec, opts Options) *Work {
	w := &Work{runner: r, spec: spec, opts: opts, began: time.Now(), dialect: event.Plain, total: event.NewResult(), sessions: map[string]job.Job{}}
	w.stages = &stages{started: map[string]*rehearse.Stage{}}
	w.inputs = newInputs()
	w.notifier = new(notify.Notifier)
	w.masker = sync.OnceValue(func() *mask.Masker { return mask.New(w.secrets()) })
	w.events = relay.NewEvents(func(events []event.Event) {
		if w.run != nil {
			w.run.Record(events)
		}
	}, opts.OnEvents, relay.Wanted{Filter: opts.Filter, RawText: opts.RawText})
	return w
}

// secrets returns the values that the job's records must not hold. It reads the
// usual files again only after [Work.forgetSecrets].
func (w *Work) secrets() []string {
	if w.knownSecrets == nil {
		env := sandbox.WithHome(slices.Concat(os.Environ(), w.inherited))
		found := slices.Concat(mask.ForRun(slices.Concat(env, w.spec.Env), w.spec.Dir), w.inputs.serverSecrets(w.spec))
		if origins := w.worktree.Origins; len(origins) > 0 { // The agent is not given the origin's, but may come across them.
			found = slices.Concat(found, mask.ForRun(env, origins[0]+strings.TrimPrefix(w.spec.Dir, w.root)))
		}
		w.knownSecrets = new(slices.Clip(found))
	}
	return *w.knownSecrets
}

// forgetSecrets is for when the workspace has moved, or its files may have changed.
func (w *Work) forgetSecrets() { w.knownSecrets = nil }

// resolve checks the spec and works out what it means. It changes nothing.
func (w *Work) resolve() error {
	if err := w.spec.resolveDelivery(); err != nil {
		return err
	}
	if os.Getenv(environ.Delegated) != "" {
		return DelegatedAgain()
	}
	if w.spec.Resume != "" {
		if err := w.resolveResume(); err != nil {
			return err
		}
	}
	w.spec.Dir, w.root = locate(w.spec.Dir)
	if err := w.applySettings(w.runner.checkoutAt(w.spec.Dir, w.root)); err != nil {
		return err
	}
	if err := w.keepRehearsalsApart(); err != nil {
		return err
	}
	if err := w.spec.resolveDelivery(); err != nil { // A settings file may have asked for it.
		return err
	}
	var err error
	w.spec, err = w.spec.anchored()
	if err != nil {
		return event.CauseOf(err, event.Usage)
	}
	if !w.spec.Rehearse.IsZero() {
		text, err := w.inputs.document(w.spec.Rehearse)
		if err != nil {
			return event.Failf(event.Usage, "%v", err).WithHint("give --rehearse a script file, as docs/rehearsal.md describes")
		}
		w.script, err = rehearse.Parse(cmp.Or(w.spec.Rehearse.Path, "the rehearsal script"), text)
		if err != nil {
			return err
		}
	}
	w.spec.Images = w.inputs.images(w.spec) // Every step gets them, whatever its prompt.
	if len(w.spec.BestOf) > 0 && w.spec.Flow.IsZero() && !w.opts.OwnCheckout {
		w.spec.Worktree = true
	}
	switch {
	case !w.spec.Flow.IsZero():
		w.plan, err = w.planFlow()
	case len(w.spec.Inputs) > 0:
		err = event.Failf(event.Usage, "inputs are for a flow").WithHint("name the flow, or drop them")
	default:
		w.plan, err = w.newPlan(w.spec)
	}
	if w.plan != nil {
		w.dialect = w.plan.seats[0].agent.Dialect
	}
	if err != nil && event.CauseOf(err, event.Usage).ExitCode() == 2 {
		return err
	}
	return cmp.Or(w.resolveWorkspace(), err)
}

// prepare is resolve for a job that starts now. It also reads what can be read only once.
func (w *Work) prepare(ctx context.Context) error {
	w.inherited = environ.Of(ctx)
	if err := w.resolve(); err != nil {
		return err
	}
	return w.sources.Gather(ctx)
}

// close returns when every event has been delivered.
func (w *Work) close() {
	w.sources.Remove()
	w.events.Close()
	if !w.isChild() {
		w.stages.close()
	}
}

// send logs events of the step that is running.
func (w *Work) send(events ...event.Event) {
	for i := range events {
		events[i].Step = w.stepID
		events[i].Round = w.round
	}
	w.events.Send(events...)
}

// Step logs one of the job's own steps.
func (w *Work) Step(format string, args ...any) {
	w.send(w.note(event.KindStatus, fmt.Sprintf(format, args...)))
}

// warn adds a warning to the job's log and result.
func (w *Work) warn(text string) {
	note := w.note(event.KindWarning, text)
	w.total.Warnings = append(w.total.Warnings, note.Text)
	w.send(note)
}

// warnOnce adds those of the warnings that the job does not have yet.
func (w *Work) warnOnce(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(w.total.Warnings, warning) {
			w.warn(warning)
		}
	}
}

func (w *Work) note(kind event.Kind, text string) event.Event {
	return eventops.Note(w.dialect, kind, w.masker().String(text))
}
