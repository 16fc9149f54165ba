package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins"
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

// Agent has an agent, or its fallbacks, carry out spec in the job's workspace,
// and then checks the job's scope. Start from [Work.Spec]: the prompt, agent,
// seat, access and schema may differ, while the deadline and the caps cover all
// of the job's calls together.
func (w *Work) Agent(ctx context.Context, spec Spec) event.Result {
	spec.Dir = w.spec.Dir
	p, err := w.newPlan(spec)
	if err != nil {
		result := event.NewResult()
		result.Fail(event.CauseOf(err, event.Usage))
		return result
	}
	return w.runPlan(ctx, p)
}

// Ready returns the cause for which [Work.Agent] would refuse spec, or nil.
func (w *Work) Ready(spec Spec) *event.Cause {
	if _, err := w.newPlan(spec); err != nil {
		return event.CauseOf(err, event.Usage)
	}
	return nil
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

// runSeat makes one seat's attempts, adds them to the job, and notes what they changed.
func (w *Work) runSeat(ctx context.Context, p *plan, s *seat, reason event.Reason) event.Result {
	request := p.request(s)
	request.Dir, request.Prompt = w.spec.Dir, w.journal.brief(p.prompt, s, w.changes)
	request.Earlier, request.OnPermission, request.Recorder = w.total.Attempts, w.opts.OnPermission, &recorder{Work: w}
	left := cmp.Or(s.timeout, reins.DefaultTimeout) - s.worked
	if request.Timeout > 0 {
		left = request.Timeout - w.worked
	}
	request.Timeout = max(left, 1)

	h := s.harness
	if w.stage != nil {
		h = w.stage.Harness(h)
	}
	w.dialect = s.agent.Dialect
	w.announce(p, s, reason)
	began := time.Now()
	result, _ := reins.Run(ctx, sessionNoter{h, w.run}, request) // The result holds the error.
	s.worked += time.Since(began)
	w.worked += time.Since(began)
	if len(result.Attempts) > 0 {
		result.Attempts[0].Reason = reason
	}
	w.total = w.total.Then(result)
	w.observe(ctx)
	return result
}

// announce logs that a seat starts, and stores what a resume of the job must repeat.
func (w *Work) announce(p *plan, s *seat, reason event.Reason) {
	spec := p.spec
	spec.Dir, spec.Agent, spec.Dialect, spec.Model, spec.Effort, spec.Access = w.spec.Dir, s.agent.Name, s.agent.Dialect, s.model, s.effort, s.access
	if s.outside {
		spec.Agent = ""
	}
	w.run.Update(job.Job{Agent: s.agent.Name, Model: s.model, Dir: spec.Dir, SessionID: s.session, Spec: w.storedSpec(spec)})
	verb := "starting"
	if s.session != "" {
		verb = "resuming"
	} else if reason == event.ReasonFallback {
		verb = "falling back to"
	}
	rehearsed := ""
	if w.stage != nil {
		rehearsed = ", rehearsed"
	}
	w.Step("job %s: %s %v with %s access%s", w.run.ID(), verb, s, s.access, rehearsed)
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
	if s.agent.Resume && result.SessionID != nil && len(result.Attempts) > 0 {
		s.session, s.baseline = *result.SessionID, result.Attempts[len(result.Attempts)-1].SessionTotal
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
