package runner

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/notify"
	"github.com/reins/reins/internal/engine/wiki"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/lend"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/internal/run/relay"
	"github.com/reins/reins/job"
	"github.com/reins/reins/rehearse"
)

// Work is a job in progress: its log, its locks and what its steps have used. It is for one goroutine.
type Work struct {
	runner   *Runner
	spec     Spec
	opts     Options
	began    time.Time
	events   *relay.Events
	notifier *notify.Notifier
	// dialect is that of the latest agent, which reins's own events also carry.
	dialect event.Dialect
	// stepID and round name the step that is running, for its events.
	stepID string
	round  int

	// A child job has a parent, and a kind. roles names its steps in a rehearsal's script, with the most exact name first.
	parent    *Work
	childKind string
	roles     []string
	// A job shares these with its children. inherited is the environment that the caller gave its agents.
	inputs    *inputs
	stages    *stages
	inherited []string

	// These are set by resolve.
	flow         *flowJob
	sources      wiki.Sources
	plan         *plan
	script       rehearse.Script
	root, branch string
	// namesDir is whether the request chose its folder, and did not just start there.
	namesDir bool
	// seats has those of all the job's steps, and protected the globs that it, its steps or its parent protect.
	seats     []*seat
	protected []string
	// origins has, for each option that settings files gave, the places where they did.
	origins map[string][]string
	// resumed is the latest job of the session that this one resumes, and sessionHolder too if it has not ended.
	resumed, sessionHolder string
	// carriedFrom is the job that the resume named, if it named one. resumedSpec is the spec that it inherits from.
	carriedFrom string
	resumedSpec Spec
	// history has, for each session that the job did not begin in this run, the attempts of its other jobs.
	history map[string][]event.Attempt
	// cutOff has this job's own attempts from before it was continued, or put back in the queue.
	cutOff []event.Attempt

	run       *jobstore.Run
	held      []func()
	inbox     *live.Inbox
	tracker   *workspace.Tracker
	sandboxes *sandbox.Job
	// masker hides knownSecrets. secretsRead is cleared when the workspace moves, or its files may have changed.
	masker       *mask.Masker
	knownSecrets []string
	secretsRead  bool
	// worktree says what the workspace is lent, if it is a job's worktree. base is the branch or ref that it started from.
	worktree lend.Worktree
	base     string
	// lentInGit has the lent folders in which git has begun to track files.
	lentInGit []string
	// newWorktree says that the job has just made it, and copied that it was given uncommitted files.
	// afterKill says that a job was killed in it, so that the branch may have commits which nobody has checked.
	newWorktree, copied, afterKill bool
	// checkedCommit is the last one before those that are held to the job's scope.
	checkedCommit string
	// destination is nil unless the job's branch is to be pushed.
	destination *destination
	// changes is the workspace's state after the last agent, if it is tracked.
	changes  []event.Change
	trackErr error
	// checked says that a check has run since the last agent, and checkPassed that the job's own holds.
	checked, checkPassed bool
	// flowFolder is set if the job goes on with the flow that it stored. The files that its steps name are relative to it.
	flowFolder string
	// steps has the passes of its flow.
	steps []event.Step
	// While a step has limits of its own, capsFrom is the first attempt that counts
	// against them, and workedBefore has the time that worked does not count.
	capsFrom     int
	workedBefore time.Duration
	// share is set while steps run side by side, to this one's part of the job's caps. noShare says why there was nothing to share.
	share   *policy.Caps
	noShare *event.Cause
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
	w.history = map[string][]event.Attempt{}
	w.inputs = newInputs()
	w.notifier = new(notify.Notifier)
	w.events = relay.NewEvents(func(events []event.Event) {
		if w.run != nil {
			w.run.Record(events)
		}
	}, opts.OnEvents, relay.Wanted{Filter: opts.Filter, RawText: opts.RawText})
	return w
}

// secrets returns the values that the job's records must not hold, and has [Work.mask] hide them
// from now on. It reads the usual files again only if they may have changed.
func (w *Work) secrets() []string {
	if w.secretsRead {
		return w.knownSecrets
	}
	w.secretsRead = true
	env := sandbox.WithHome(slices.Concat(os.Environ(), w.inherited))
	found := slices.Concat(mask.ForRun(slices.Concat(env, w.spec.Env), w.spec.Dir), w.inputs.serverSecrets(w.spec))
	if origins := w.worktree.Origins; len(origins) > 0 { // The agent is not given the origin's, but may come across them.
		found = slices.Concat(found, mask.ForRun(env, origins[0]+strings.TrimPrefix(w.spec.Dir, w.root)))
	}
	w.addSecrets(found)
	return w.knownSecrets
}

// addSecrets has [Work.mask] hide these values too.
func (w *Work) addSecrets(found []string) {
	found = slices.DeleteFunc(found, func(secret string) bool { return slices.Contains(w.knownSecrets, secret) })
	if w.masker == nil || len(found) > 0 {
		w.knownSecrets = slices.Clip(slices.Concat(w.knownSecrets, found))
		w.masker = mask.New(w.knownSecrets)
	}
}

// close returns when every event has been delivered.
func (w *Work) close() {
	w.sources.Scratch.Remove()
	w.events.Close()
	if w.parent == nil {
		for _, stage := range w.stages.started {
			_ = stage.Close() // Its agents have ended.
		}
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

// warnIf warns of what an error means for the user, unless it is nil.
func (w *Work) warnIf(err error, meaning string) {
	if err != nil {
		w.warn(meaning + ": " + err.Error())
	}
}

// warnOfFiles warns of some files, unless there are none.
func (w *Work) warnOfFiles(names []string, meaning string) {
	if len(names) > 0 {
		w.warn(meaning + ": " + workspace.NameFiles(names))
	}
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
	return eventops.Note(w.dialect, kind, w.mask(text))
}

// openInbox lets the job accept messages, and logs them as events of the step that is running.
func (w *Work) openInbox() {
	w.secrets()
	// The log is called on other goroutines, so it gets a copy.
	logger := &Work{masker: w.masker, events: w.events, dialect: w.dialect, stepID: w.stepID, round: w.round}
	w.inbox.Open(func(text string) { logger.Step("%s", text) })
}

// closeInbox refuses further messages, and warns of those that no agent got.
func (w *Work) closeInbox() {
	for _, warning := range w.inbox.Close() {
		w.warn(warning)
	}
}

// mask returns a text without the job's secrets.
func (w *Work) mask(text string) string {
	if w.masker == nil {
		w.secrets()
	}
	return w.masker.String(text)
}

// DelegatedOwner marks the stored jobs that an agent has handed to another.
const DelegatedOwner = "mcp"

// DelegatedAgain is the cause of a run that a delegated agent asks for.
func DelegatedAgain() *event.Cause {
	return event.Failf(event.Usage, "a delegated agent cannot delegate again").WithHint("do the work yourself")
}

func (w *Work) delegated() bool { return w.run.Job().Owner == DelegatedOwner }
