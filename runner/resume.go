package runner

import (
	"cmp"
	"errors"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
)

// shortestPrefix keeps a short session id from being taken for the start of a job's.
const shortestPrefix = 4

// resolveResume turns the spec's Resume into a session id. A job's settings
// carry over where the spec has none. A bare session id brings only its agent,
// because its earlier access may be wider than its user now expects.
func (w *Work) resolveResume() error {
	spec, store := &w.spec, w.runner.Jobs
	if !w.opts.SessionOnly && len(spec.Resume) >= shortestPrefix {
		earlier, err := store.Get(spec.Resume)
		if err == nil {
			err = w.carryOver(earlier)
		} else if errors.Is(err, job.ErrNotFound) && spec.Resume != "last" {
			err = nil
		}
		if err != nil {
			return err
		}
	}
	latest, err := w.readSession()
	if err != nil || latest == nil {
		return err
	}
	if w.resumed = latest.ID; !latest.State.Ended() {
		w.sessionHolder = latest.ID
	}
	for _, attempt := range w.history {
		if attempt.SessionID == spec.Resume {
			latest.Agent = attempt.Agent
		}
	}
	if spec.Preset == "" {
		spec.Agent = cmp.Or(spec.Agent, latest.Agent)
	}
	// Some agents compact a session that has overflowed, so it gets one resume on each model.
	if n := len(w.history); n >= 2 && spec.Model == latest.Model && !slices.ContainsFunc(w.history[n-2:], func(a event.Attempt) bool {
		return a.Cause != event.ContextOverflow
	}) {
		return event.Failf(event.ContextOverflow, "the session is unfit to resume: its last two attempts both overflowed the model's context").
			WithHint("start a new session, or resume it with a --model that has a larger context")
	}
	return nil
}

// readSession notes the attempts of the jobs that have ended in the resumed
// session, and returns its latest job, if it has one.
func (w *Work) readSession() (*job.Job, error) {
	jobs, err := w.runner.Jobs.BySession(w.spec.Resume)
	if len(jobs) == 0 {
		return nil, err
	}
	w.history = nil
	for _, j := range slices.Backward(jobs) {
		if j.Result != nil {
			w.history = append(w.history, j.Result.Attempts...)
		}
	}
	return &jobs[0], nil
}

// billed returns what has been billed for a session so far, which must not be
// billed again when its agent gives a running total. It is nil if nothing has.
func (w *Work) billed(session string) (total *event.Spend) {
	for _, attempt := range slices.Concat(w.history, w.cutOff, w.total.Attempts) {
		switch {
		case session == "" || attempt.SessionID != session:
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

func (w *Work) carryOver(earlier job.Job) error {
	spec := &w.spec
	was, err := DecodeSpec(earlier.Spec, Spec{})
	switch {
	case earlier.SessionID == "" && !earlier.State.Ended():
		return event.Failf(event.Busy, "job %s is %s", earlier.ID, earlier.State).WithHint("wait for it with reins jobs wait " + earlier.ID)
	case earlier.SessionID == "":
		return event.Failf(event.UnknownSession, "job %s has no session to resume", earlier.ID).WithHint("start a new run without --resume")
	case err != nil:
		return err
	case spec.Agent != "" && spec.Agent != earlier.Agent:
		return event.Failf(event.Usage, "job %s ran on %s, whose session %s cannot continue", earlier.ID, earlier.Agent, spec.Agent).
			WithHint("drop --agent, or start a new run without --resume")
	case was.Rehearse.IsZero() != spec.Rehearse.IsZero():
		return event.Failf(event.Usage, "rehearsed and real sessions are kept apart, and job %s is of the other kind", earlier.ID).
			WithHint("pass --rehearse exactly if the job had it")
	case spec.Worktree && !was.Worktree:
		return event.Failf(event.Usage, "job %s did not run in a worktree, and its session stays in its folder", earlier.ID).WithHint("drop --worktree")
	case spec.Base != "":
		return event.Failf(event.Usage, "--base says where a new worktree starts, and job %s stays in its folder", earlier.ID).WithHint("drop --base")
	}
	spec.Resume, spec.Agent, spec.Dialect = earlier.SessionID, earlier.Agent, cmp.Or(spec.Dialect, was.Dialect)
	spec.Model, spec.Effort = cmp.Or(spec.Model, was.Model), cmp.Or(spec.Effort, was.Effort)
	if spec.Preset == "" && was.Preset != "" && was.Agent == "" { // Only the preset knows where an outside wrapper is.
		spec.Preset, spec.Seat, spec.Agent = was.Preset, was.Seat, ""
	}
	if spec.Access = cmp.Or(spec.Access, was.Access); spec.Access == was.Access {
		spec.Network, spec.TrustProject = spec.Network || was.Network, cmp.Or(spec.TrustProject, was.TrustProject)
		if spec.Writable == nil {
			spec.Writable = was.Writable
		}
	}
	if was.Worktree && (spec.Dir == "" || spec.Worktree) {
		spec.Dir, spec.Worktree = earlier.Dir, true
		w.branch = branchOf(earlier.ID)
		if earlier.Result != nil && earlier.Result.Branch != "" {
			w.branch = earlier.Result.Branch
		}
	}
	spec.Dir = cmp.Or(spec.Dir, earlier.Dir)
	return nil
}
