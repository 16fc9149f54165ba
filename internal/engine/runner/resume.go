package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/job"
)

// shortestPrefix keeps a short session id from being taken for the start of a job's.
const shortestPrefix = 4

// resolveResume turns the spec's Resume, if it has one, into a session id. A job's settings
// carry over where the spec has none. A bare session id brings only its agent
// and its guards, because its earlier access may be wider than its user now expects.
func (w *Work) resolveResume() error {
	spec := &w.spec
	if spec.Resume == "" {
		return nil
	}
	earlier, err := w.resumedJob()
	if err == nil && earlier != nil {
		err = w.carryOver(*earlier)
	}
	if err != nil {
		return err
	}
	latest, err := w.readSession(spec.Resume)
	if err != nil || latest == nil {
		return err
	}
	if earlier == nil && !w.opts.SessionOnly {
		if err := w.keepSessionGuards(latest.ID); err != nil {
			return err
		}
	}
	w.resumed = latest.ID
	if !latest.State.Ended() {
		w.sessionHolder = latest.ID
	}
	for _, attempt := range w.attemptsIn(spec.Resume) {
		latest.Agent = attempt.Agent
	}
	if spec.Preset == "" {
		spec.Agent = cmp.Or(spec.Agent, latest.Agent)
	}
	// Some agents compact a session that has overflowed, so it gets one resume on each model.
	history := w.history[spec.Resume]
	if n := len(history); n >= 2 && spec.Model == latest.Model && history[n-2].Cause == event.ContextOverflow && history[n-1].Cause == event.ContextOverflow {
		return event.Failf(event.ContextOverflow, "the session is unfit to resume: its last two attempts both overflowed the model's context").
			WithHint("start a new session, or resume it with a --model that has a larger context")
	}
	return nil
}

// resumedJob returns the job that the spec's Resume names, or nil if it names a session.
func (w *Work) resumedJob() (*job.Job, error) {
	ref := w.spec.Resume
	if w.opts.SessionOnly || len(ref) < shortestPrefix {
		return nil, nil
	}
	if ref == "last" {
		last, err := w.runner.Last(w.spec.Dir, job.Filter{})
		if errors.Is(err, job.ErrNotFound) && w.inputs.later && w.spec.Dir == "" {
			last, err = w.runner.Last(noRepository, job.Filter{}) // Submit knows whether its caller has a folder.
		}
		return &last, err
	}
	earlier, err := w.runner.Jobs.Get(ref)
	if errors.Is(err, job.ErrNotFound) {
		return nil, nil
	}
	return &earlier, err
}

// readSession notes the attempts that other jobs, which have ended, made in
// a session. It returns the latest of its other jobs, if it has one.
func (w *Work) readSession(session string) (*job.Job, error) {
	jobs, err := w.runner.Jobs.BySession(session)
	jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return w.run != nil && j.ID == w.run.ID() })
	w.history[session] = nil
	if len(jobs) == 0 {
		return nil, err
	}
	for _, j := range slices.Backward(jobs) {
		if j.Result != nil {
			w.history[session] = append(w.history[session], j.Result.Attempts...)
		}
	}
	return &jobs[0], nil
}

// catchUpWithSessions is for a job that has its locks. Other jobs may have
// used its sessions while it waited, or since it was cut off.
func (w *Work) catchUpWithSessions(ctx context.Context) error {
	for _, attempt := range w.cutOff {
		if _, known := w.history[attempt.SessionID]; !known && attempt.SessionID != "" {
			if _, err := w.readSession(attempt.SessionID); err != nil {
				return err
			}
		}
	}
	if w.spec.Resume == "" {
		return nil
	}
	latest, err := w.readSession(w.spec.Resume)
	if latest != nil && latest.State == job.Running {
		if err := w.awaitSession(ctx, latest.ID); err != nil {
			return err
		}
		latest, err = w.readSession(w.spec.Resume)
	}
	if latest != nil {
		w.resumed = latest.ID
	}
	return err
}

// billed returns what has been billed for a session so far, which must not be
// billed again when its agent gives a running total. It is nil if nothing has.
func (w *Work) billed(session string) (total *event.Spend) {
	for _, attempt := range w.attemptsIn(session) {
		switch {
		case attempt.SessionTotal != nil:
			total = attempt.SessionTotal
		case total != nil: // The attempt ended before the agent gave its total.
			total = new(total.Add(attempt.Spend))
		case attempt.Spend.CostUSD != nil || attempt.Spend.Tokens() > 0:
			total = &attempt.Spend
		}
	}
	return total
}

// attemptsIn returns the attempts that this job and others have made in a session, in the order in which they started.
func (w *Work) attemptsIn(session string) []event.Attempt {
	if session == "" {
		return nil
	}
	all := slices.Concat(w.history[session], w.opts.Earlier, w.cutOff, w.total.Attempts)
	all = slices.DeleteFunc(all, func(a event.Attempt) bool { return a.SessionID != session })
	slices.SortStableFunc(all, func(a, b event.Attempt) int { return a.Started.Compare(b.Started) })
	return all
}

func (w *Work) carryOver(earlier job.Job) error {
	spec := &w.spec
	apart := spec.needsWorktree()
	was, err := DecodeSpec(earlier.Spec, Spec{})
	switch {
	case earlier.SessionID == "" && !earlier.State.Ended():
		return checkEnded(earlier)
	case earlier.SessionID == "":
		return event.Failf(event.UnknownSession, "job %s has no session to resume", earlier.ID).WithHint("name an earlier job from reins jobs, or start a new run without --resume")
	case err != nil:
		return err
	case spec.Agent != "" && spec.Agent != earlier.Agent:
		return event.Failf(event.Usage, "job %s ran on %s, whose session %s cannot continue", earlier.ID, earlier.Agent, spec.Agent).
			WithHint("drop --agent, or start a new run without --resume")
	case apart && !was.Worktree:
		return event.Failf(event.Usage, "job %s did not run in a worktree, and its session stays in its folder", earlier.ID).WithHint("drop --worktree, --branch, --push and --pr")
	case spec.Branch != "" && spec.Branch != was.Branch:
		return event.Failf(event.Usage, "job %s stays on its own branch", earlier.ID).WithHint("drop --branch")
	case spec.Base != "":
		return event.Failf(event.Usage, "--base says where a new worktree starts, and job %s stays in its folder", earlier.ID).WithHint("drop --base")
	}
	w.carriedFrom = earlier.ID
	spec.Resume = earlier.SessionID
	spec.Agent = earlier.Agent
	if err := w.inheritFrom(earlier.ID, was, option.ByResume); err != nil {
		return err
	}
	if spec.Preset == "" && was.Preset != "" && was.Agent == "" { // Only the preset knows where an outside wrapper is.
		spec.Preset = was.Preset
		spec.Seat = was.Seat
		spec.Agent = ""
	}
	atOrigin := w.runner.isOriginOf(earlier, spec.Dir) && !option.Of(spec).Given("worktree")
	if was.Worktree && (spec.Dir == "" || apart || atOrigin) {
		spec.Dir = earlier.Dir
		spec.Worktree = true
		w.branch = w.runner.branchAfter(earlier, was)
	}
	spec.Dir = cmp.Or(spec.Dir, earlier.Dir)
	return nil
}

// isOriginOf reports whether dir is in the checkout that a job's worktree was made from.
func (r *Runner) isOriginOf(j job.Job, dir string) bool {
	_, root := locate(dir)
	return r.isWorktree(rootOf(j.Dir)) && r.CheckoutOf(j.Dir) == root
}

// branchAfter returns the branch on which a job with that spec has left its worktree.
func (r *Runner) branchAfter(last job.Job, spec Spec) string {
	jobs := r.withResumed(last)
	branch := cmp.Or(spec.Branch, branchOf(jobs[0].ID))
	for _, j := range jobs {
		if j.Result != nil { // That of a job that was killed names no branch.
			branch = cmp.Or(j.Result.Branch, branch)
		}
	}
	return branch
}

// keepSessionGuards has a resume by session id keep the guards of that session's
// latest job, if it works in the same workspace.
func (w *Work) keepSessionGuards(id string) error {
	latest, err := w.runner.Jobs.Get(id)
	dir, root := locate(w.spec.Dir)
	if err != nil || latest.Spec == nil || cmp.Or(root, dir) != cmp.Or(rootOf(latest.Dir), latest.Dir) {
		return err
	}
	was, err := DecodeSpec(latest.Spec, Spec{})
	if err != nil {
		return err
	}
	return w.inheritFrom(id, was, option.BySession)
}

// inheritFrom fills in the job's spec from was, the stored spec of the job id.
func (w *Work) inheritFrom(id string, was Spec, way option.Way) error {
	spec := &w.spec
	if spec.Check == "" && strings.Contains(was.Check, mask.Mark) {
		return event.Failf(event.Usage, "the check of job %s held a secret, which was not stored", id).WithHint("give --check again")
	}
	if len(spec.Only) == 0 {
		folder, err := os.ReadFile(w.runner.pathIn(id, confinedFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return event.CauseOf(err, event.StartFailed)
		}
		w.confined = string(folder)
	}
	if spec.isTask() {
		was.Fix = 0
	}
	w.resumedSpec = was
	option.Of(spec).Inherit(option.Of(&was), way)
	// Of the environment only the bare names pass on, since no value is stored.
	if way == option.ByResume && spec.Access == was.Access && !slices.ContainsFunc(spec.Env, passesOn) {
		names := slices.DeleteFunc(slices.Clone(was.Env), func(entry string) bool { return !passesOn(entry) })
		spec.Env = append(names, spec.Env...)
	}
	return nil
}

// joinSession leaves what a later job of the session needs to know of this one.
func (w *Work) joinSession() error {
	if w.resumed != "" && w.resumed != w.run.ID() {
		// A job that was cut off has the link already.
		if err := os.Symlink(w.resumed, filepath.Join(w.run.Dir(), resumesLink)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	if w.onlyReads() {
		return os.WriteFile(w.runner.pathIn(w.run.ID(), readerMark), nil, 0o600)
	}
	return nil
}
