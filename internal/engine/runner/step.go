package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/workspace"
)

// A step is one task for an agent, with the seats that may do it and the guards
// that judge it. A plain run is a job of one step.
type step struct {
	plan
	journal journal
	// before is how the job's changes stood when the step began.
	before workspace.Versions
	// firstMessage counts the job's messages that were delivered before the step.
	firstMessage int
	// lastSeat made the step's latest attempt.
	lastSeat *seat
	// fixes counts its tries at a failed check.
	fixes int
	// In a flow, pass is this step's alone, and the same when the flow is continued.
	pass string
}

// runAgent has the step's seats try its task, and then holds the work to the
// job's scope and to the step's own guards. Every agent of a job runs through it.
func (w *Work) runAgent(ctx context.Context, st *step) event.Result {
	if st.race != nil { // Each candidate is checked and fixed by itself.
		winner, cause := w.race(ctx, st)
		if cause != nil {
			return failed(cause)
		}
		result := w.takeWork(ctx, st, winner)
		if result.Cause == nil && w.flow != nil { // Later steps work here, where the ignored files are not the winner's.
			if cause := w.check(ctx, st.spec, result.ChangedFiles); cause != nil {
				result.Fail(cause)
			}
		}
		return result
	}
	st.firstMessage = len(w.inbox.Delivered())
	return w.fix(ctx, st, w.runAndAnswer(ctx, st))
}

// runAndAnswer is runAndCheck, again and again while messages come during the check.
// Each time, the seat that did the work continues its session.
func (w *Work) runAndAnswer(ctx context.Context, st *step) event.Result {
	for {
		result := w.runAndCheck(ctx, st)
		s := st.lastSeat
		if s == nil || !s.agent.Resume || result.SessionID == nil || !w.inbox.ClaimResume(result.Cause) {
			return result
		}
		st.goOnWithLastSeat(result)
		s.followUp = "Carry on from where you ended."
	}
}

func (w *Work) runAndCheck(ctx context.Context, st *step) (result event.Result) {
	if home := w.homeOfSession(st.seats[0].session); home != "" {
		result = w.runInHome(ctx, st, home)
	} else {
		result = w.runSeats(ctx, st)
	}
	changes := w.changedSince(st.before)
	cause := w.checkStepScope(st, changes)
	if cause == nil && result.Cause == nil {
		cause = w.check(ctx, st.spec, changes)
	}
	if cause != nil {
		result.Fail(cause)
	}
	return result
}

// changedSince returns the files that the job has changed since then. Steps that run side by side change none.
func (w *Work) changedSince(then workspace.Versions) []event.Change {
	if w.share != nil {
		return nil
	} else if len(then) == 0 {
		return w.changes
	}
	return w.tracker.Versions().Since(then)
}

// remember notes a fact about a flow's step, for when the flow is continued.
func (w *Work) remember(st *step, what string, value any) {
	if st.pass != "" {
		w.flow.progress.Put(st.pass+" "+what, value)
	}
}

// recall reads such a fact into what pointer points to, and reports whether there is one.
func (w *Work) recall(st *step, what string, pointer any) bool {
	return st.pass != "" && w.flow.progress.Get(st.pass+" "+what, pointer)
}

const fixPrompt = `The check of the work on the task below has failed. The work is in the workspace. Make the check pass by correcting the work, never by weakening the check. Finish with a summary of the whole change.

<check>
%s
</check>

<failure>
%s
</failure>

<task>
%s
</task>`

// fix gives a failed check to the session that did the step's work, until the
// check passes, the step's tries are used up, or a try changes nothing.
func (w *Work) fix(ctx context.Context, st *step, result event.Result) event.Result {
	task := st.prompt
	for st.fixes < st.spec.Fix && hasCode(result.Err(), event.CheckFailed) {
		st.fixes++
		w.Step("fixing what the check found, try %d of %d", st.fixes, st.spec.Fix)
		before := w.versionsAfterCheck(ctx)
		st.prompt = fmt.Sprintf(fixPrompt, w.mask(st.spec.Check), result.Cause.Message, task)
		st.goOnWithLastSeat(result)
		result = w.runAndAnswer(ctx, st)
		if result.Cause != nil && w.tracker != nil && maps.Equal(before, w.tracker.Versions()) {
			w.Step("the try changed nothing, so there is no other")
			break
		}
	}
	return result
}

// goOnWithLastSeat has the seat that did the work make the step's next attempt, in the session of its result.
func (st *step) goOnWithLastSeat(result event.Result) {
	others := slices.DeleteFunc(slices.Clone(st.seats), func(s *seat) bool { return s == st.lastSeat })
	st.seats = slices.Insert(others, 0, st.lastSeat)
	st.lastSeat.cutOff = false
	st.keepSession(st.lastSeat, result)
}

// keepSession has a seat's next try go on in the session of its last result, if it can resume one.
func (st *step) keepSession(s *seat, last event.Result) {
	s.informed = st.journal.count
	if s.agent.Resume && last.SessionID != nil {
		s.session = *last.SessionID
	}
}

// versionsAfterCheck returns how the job's changes stand. What a check has done to them is not the next agent's work.
func (w *Work) versionsAfterCheck(ctx context.Context) workspace.Versions {
	if w.checked {
		w.overlookCheck(ctx)
		w.observe(ctx)
	}
	return w.tracker.Versions()
}
