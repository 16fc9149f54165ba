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
	latest, err := store.BySession(spec.Resume)
	if errors.Is(err, job.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if w.resumed = latest.ID; !latest.State.Ended() {
		w.sessionHolder = latest.ID
	} else {
		for _, attempt := range slices.Backward(latest.Result.Attempts) {
			if attempt.SessionID == spec.Resume {
				latest.Agent, w.baseline = attempt.Agent, attempt.SessionTotal
				break
			}
		}
	}
	if spec.Preset == "" {
		spec.Agent = cmp.Or(spec.Agent, latest.Agent)
	}
	return nil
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
		spec.Dir, spec.Worktree, spec.Base = earlier.Dir, true, ""
		w.branch = branchOf(earlier.ID)
		if earlier.Result != nil && earlier.Result.Branch != "" {
			w.branch = earlier.Result.Branch
		}
	}
	spec.Dir = cmp.Or(spec.Dir, earlier.Dir)
	return nil
}
