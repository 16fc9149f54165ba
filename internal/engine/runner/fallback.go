package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/internal/run/prompts"
)

var backoff = policy.Backoff{First: 5 * time.Second, Max: 15 * time.Minute}

// runSeats has the step's seats try its task, until the policy has none left to try.
func (w *Work) runSeats(ctx context.Context, st *step) event.Result {
	w.warnOnce(st.warnings...)
	fallback := w.newFallback(st)
	outcome := event.NewResult()
	for tries := 0; ; tries++ {
		choice := fallback.Next(time.Now())
		w.waited = fallback.Waited
		w.explain(st, choice)
		if choice.Seat == policy.None {
			break
		}
		s := st.seats[choice.Seat]
		if err := w.sleep(ctx, s, choice.Until); err != nil {
			outcome.Fail(event.CauseOf(err, event.CancelledRun))
			break
		}
		result := w.trySeat(ctx, st, s, s.reason(tries == 0 && choice.Seat == 0, st.fixes > 0))
		verdict := fallback.Record(choice.Seat, result.Cause, time.Now())
		w.noteLimit(st, s, result)
		if !verdict.Ignore {
			outcome = result
		}
		if !verdict.Again {
			break
		}
		if result.Cause.Code == event.Unsupported {
			w.warn(policy.Skipped(s.String(), result.Cause))
		} else if st.mayTryAgain() {
			w.Step("%v stopped: %.200v", s, result.Cause)
		}
	}
	return outcome
}

// newFallback returns the policy for a plan, which knows the limits that other runs have met.
func (w *Work) newFallback(st *step) *policy.Fallback {
	fallback := &policy.Fallback{Seats: make([]policy.Seat, len(st.seats)), Backoff: backoff, Wait: time.Duration(st.spec.Wait), Waited: w.waited}
	for i, s := range st.seats {
		s.Seat = &fallback.Seats[i]
		if !st.mayTryAgain() {
			continue
		}
		if limit, ok := w.runner.Jobs.Limit(s.limitName(st.spec), s.Model); ok {
			fallback.Recall(i, limit.Cause, limit.Until)
		}
	}
	return fallback
}

// explain logs which seats a choice passes over.
func (w *Work) explain(st *step, choice policy.Choice) {
	if choice.TooLate != policy.None {
		s := st.seats[choice.TooLate]
		w.Step("not waiting: %v is not free until %s, which is beyond --wait", s, clock(s.Until))
	}
	for _, s := range st.seats[:max(choice.Seat, 0)] {
		if s.Failures == 0 && s.Until.After(time.Now()) {
			w.Step("skipping %v: %s until %s", s, s.Limit, clock(s.Until))
		}
	}
}

// reason says why the seat's next attempt is made.
func (s *seat) reason(first, fixing bool) event.Reason {
	again := s.Failures > 0 || first && fixing
	switch {
	case again && s.session != "" || s.cutOff || s.followUp != "":
		return event.ReasonResume
	case again:
		return event.ReasonRetry
	case first:
		return event.ReasonStart
	}
	return event.ReasonFallback
}

// trySeat is runSeat, which starts afresh if the session that was cut off is gone.
func (w *Work) trySeat(ctx context.Context, st *step, s *seat, reason event.Reason) event.Result {
	result := w.runSeat(ctx, st, s, reason)
	// A session that the user asked for must not be replaced.
	if !hasCode(result.Err(), event.UnknownSession) || s.session == "" || s.session == st.spec.Resume {
		return result
	}
	w.Step("the session that was cut off is gone, so the task starts in a new one")
	s.session = ""
	s.cutOff = false
	return w.runSeat(ctx, st, s, event.ReasonRetry)
}

// sleep waits by the wall clock, which also runs while the machine is suspended.
func (w *Work) sleep(ctx context.Context, s *seat, until time.Time) error {
	if until.IsZero() {
		return nil
	}
	until = until.Round(0)
	note := w.note(event.KindStatus, "waiting until "+clock(until)+" for "+s.String()+": "+string(s.Limit))
	note.Until = until.UTC()
	w.notifier.Waiting(until, func() any {
		return w.complete(failed(&event.Cause{Code: s.Limit, Message: note.Text, RetryAt: &note.Until}))
	})
	w.send(note)
	for left := time.Until(until); left > 0; left = time.Until(until) {
		if err := eventops.Sleep(ctx, min(left, time.Minute)); err != nil {
			return err
		}
	}
	return nil
}

func clock(t time.Time) string {
	if time.Until(t) > 20*time.Hour {
		return t.Local().Format("Mon 2 Jan 15:04 MST")
	}
	return t.Local().Format("15:04:05 MST")
}

// noteLimit tells later runs that a seat has met a limit, or that it has been
// lifted. A seat that met one keeps its session for its next try.
func (w *Work) noteLimit(st *step, s *seat, result event.Result) {
	limit := jobstore.Limit{Agent: s.limitName(st.spec), Model: s.Model}
	if result.Cause == nil && s.Limit != "" {
		_ = w.runner.Jobs.SetLimit(limit) // At worst it runs out by itself.
	}
	if result.Cause == nil || !result.Cause.Code.Temporary() {
		return
	}
	st.keepSession(s, result)
	now := time.Now()
	limit.Cause = *result.Cause
	limit.Until = policy.LimitEnd(limit.Cause, now)
	if !limit.Until.After(now) {
		return
	}
	w.warnIf(w.runner.Jobs.SetLimit(limit), "the limit could not be remembered")
}

// CarryOn goes before the task in the prompt of a session that was interrupted.
const CarryOn = "You were interrupted. Carry on with the task below from where you stopped, and do not repeat what is done.\n\n"

// A hand-over names at most so many tool calls and files.
const (
	callsNamed = 50
	filesNamed = 200
)

// A journal remembers the latest tool calls made for one prompt, so that an
// agent which takes the work over does not repeat it.
type journal struct {
	count  int
	latest []string
}

func (j *journal) add(call string) {
	j.count++
	j.latest = append(j.latest[max(len(j.latest)+1-callsNamed, 0):], call)
}

// brief returns the prompt for a seat's next attempt at task.
func (j *journal) brief(task string, s *seat, changes []event.Change) string {
	unknown := j.count
	if s.session != "" {
		unknown -= s.informed
		if s.cutOff || s.Failures > 0 {
			task = CarryOn + task
		}
	}
	if unknown == 0 {
		return task
	}
	prompt := task + "\n\n<hand-over>\nAn earlier attempt at this task was cut off. Its work is in the workspace: check it, and do not repeat it.\n\nIts tool calls:\n"
	if unknown > callsNamed {
		prompt += fmt.Sprintf("- (%d earlier calls)\n", unknown-callsNamed)
	}
	prompt += "- " + strings.Join(j.latest[max(len(j.latest)-unknown, 0):], "\n- ") + "\n"
	if len(changes) > 0 {
		prompt += "\nFiles changed so far, from the repository's root:\n" + listChanges(changes, filesNamed)
	}
	return prompt + "</hand-over>"
}

// listChanges returns a line for each of the first changes, for a prompt.
func listChanges(changes []event.Change, limit int) string {
	var list strings.Builder
	for _, file := range changes[:min(len(changes), limit)] {
		fmt.Fprintf(&list, "- %s %q\n", file.Change, file.Path)
	}
	if len(changes) > limit {
		fmt.Fprintf(&list, "- (%d more)\n", len(changes)-limit)
	}
	return list.String()
}

// missedMessages passes on what the step's other sessions were told, and the seat's was not.
func (w *Work) missedMessages(st *step, s *seat) string {
	first := st.firstMessage
	if s.session != "" {
		first = max(first, s.messagesHeard)
	}
	return prompts.Messages(w.inbox.Delivered()[first:]...)
}
