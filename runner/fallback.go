package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
)

// With no reset stated, the wait starts at firstBackoff and doubles up to maxBackoff.
const (
	firstBackoff = 5 * time.Second
	maxBackoff   = 15 * time.Minute
)

// assumedLimit is how long a limit with no stated reset is remembered.
var assumedLimit = map[event.Code]time.Duration{
	event.RateLimit:  30 * time.Second,
	event.UsageLimit: 15 * time.Minute,
	event.Credit:     15 * time.Minute,
}

func (w *Work) runPlan(ctx context.Context, p *plan) event.Result {
	w.journal = journal{}
	for _, s := range p.seats {
		for _, warning := range s.warnings {
			if !slices.Contains(w.total.Warnings, warning) { // A workflow uses its preset many times.
				w.warn(warning)
			}
		}
	}
	if len(p.seats) > 1 || p.spec.Wait > 0 {
		for _, s := range p.seats {
			if limit, ok := w.runner.Jobs.Limit(s.limitName(p.spec), s.model); ok {
				s.until, s.limit = limit.Until, limit.Cause.Code
				if limit.Cause.RetryAt == nil && p.spec.Wait > 0 && len(p.seats) == 1 {
					s.until = time.Time{} // A guess is not worth waiting for.
				}
			}
		}
	}
	var outcome event.Result
	var last *seat
	for {
		s, err := w.nextSeat(ctx, p)
		if err != nil {
			if last == nil {
				outcome = event.NewResult()
			}
			outcome.Fail(event.CauseOf(err, event.CancelledRun))
		}
		if s == nil {
			break
		}
		reason := event.ReasonStart
		switch {
		case s.failures > 0 && s.session != "" || s.cutOff:
			reason = event.ReasonResume
		case s.failures > 0:
			reason = event.ReasonRetry
		case last != nil || s != p.seats[0]:
			reason = event.ReasonFallback
		}
		result := w.runSeat(ctx, p, s, reason)
		// That a fallback is missing says less than the limit which led to it.
		if last == nil || !unusable(result.Cause) || !outcome.Cause.Code.Temporary() {
			outcome = result
		}
		if last = s; !w.setAside(p, s, result) {
			break
		}
		if len(p.seats) > 1 || p.spec.Wait > 0 {
			w.Step("%v stopped: %.200v", s, result.Cause)
		}
	}
	if cause := w.checkScope(); cause != nil {
		outcome.Fail(cause)
	}
	return outcome
}

// unusable reports whether cause means that the agent is missing or signed out.
func unusable(cause *event.Cause) bool {
	return cause != nil && (cause.Code == event.NotInstalled || cause.Code == event.Auth)
}

// nextSeat returns the seat to try next, after any wait, or nil if there is none.
func (w *Work) nextSeat(ctx context.Context, p *plan) (*seat, error) {
	var earliest, untried *seat
	var skipped []*seat
	for _, s := range p.seats {
		if s.out {
			continue
		}
		if s.failures == 0 && !s.until.After(time.Now()) {
			for _, other := range skipped {
				w.Step("skipping %v: %s until %s", other, other.limit, clock(other.until))
			}
			return s, nil
		}
		if s.failures == 0 {
			untried, skipped = cmp.Or(untried, s), append(skipped, s)
		}
		if earliest == nil || s.until.Before(earliest.until) {
			earliest = s
		}
	}
	left := time.Duration(p.spec.Wait) - w.waited
	if earliest == nil || left <= 0 {
		return untried, nil // A remembered limit may have been lifted.
	}
	if time.Until(earliest.until) > left {
		w.Step("not waiting: %v is not free until %s, which is beyond --wait", earliest, clock(earliest.until))
		return untried, nil
	}
	if err := w.sleep(ctx, earliest); err != nil {
		return nil, err
	}
	return earliest, nil
}

// sleep waits by the wall clock, which also runs while the machine is suspended.
func (w *Work) sleep(ctx context.Context, s *seat) error {
	until := s.until.Round(0)
	w.waited += max(time.Until(until), 0)
	note := w.note(event.KindStatus, "waiting until "+clock(until)+" for "+s.String()+": "+string(s.limit))
	note.Until = until.UTC()
	w.events.Send(note)
	for left := time.Until(until); left > 0; left = time.Until(until) {
		select {
		case <-ctx.Done():
			return event.Interruption(ctx)
		case <-time.After(min(left, time.Minute)):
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

// setAside notes what a seat's result means for its next use, and reports
// whether the run should look for another try.
func (w *Work) setAside(p *plan, s *seat, result event.Result) bool {
	cause, now := result.Cause, time.Now()
	switch {
	case cause == nil:
		if s.limit != "" { // It has been lifted, and must not hold back later runs.
			_ = w.runner.Jobs.SetLimit(job.Limit{Agent: s.limitName(p.spec), Model: s.model}) // At worst it runs out by itself.
		}
		return false
	case unusable(cause):
		s.out = true
		return true
	case cause.Code == event.UnknownSession && s.cutOff && s.failures == 0:
		w.Step("the session that was cut off is gone, so the task starts in a new one")
		s.session, s.cutOff = "", false
		return true
	case !cause.Code.Temporary():
		return false
	}
	if s.agent.Resume && result.SessionID != nil {
		s.session = *result.SessionID
	}
	s.informed = w.journal.count

	limit := job.Limit{Agent: s.limitName(p.spec), Model: s.model, Cause: *cause, Until: now.Add(assumedLimit[cause.Code])}
	// A limit can outlast its stated reset, so each failure also backs off.
	backoff := min(firstBackoff<<min(s.failures, 10), maxBackoff)
	s.until, s.limit = now.Add(backoff), cause.Code
	if reset := cause.RetryAt; reset != nil && reset.After(now) {
		if limit.Until = *reset; s.failures == 0 || reset.After(s.until) {
			s.until = reset.Add(time.Second)
		}
	} else if left := time.Duration(p.spec.Wait) - w.waited; left > 0 && left < backoff {
		s.until = now.Add(left)
	}
	s.out = cause.Code == event.Credit && cause.RetryAt == nil
	s.failures++
	if limit.Until.After(now) {
		if err := w.runner.Jobs.SetLimit(limit); err != nil {
			w.warn("the limit could not be remembered: " + err.Error())
		}
	}
	return true
}
