package supervise

import (
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/classify"
)

// probeInterval is how often a silent agent's own records are asked what it is waiting for.
const probeInterval = 5 * time.Second

// explainWait adds the failure that the agent was retrying to the cause of a stall or a timeout.
// A stall on a vendor's limit is noted as that limit, which allows a fallback or a wait.
func (s *supervisor) explainWait(cause *event.Cause) {
	words := s.state.Retrying
	if words == "" && s.Retrying != nil {
		words = s.Retrying(s.state.SessionID)
	}
	if words == "" {
		return
	}
	cause.Message += "; it was retrying after: " + words
	if cause.Code == event.Stall {
		s.vendorLimit = limitIn(words)
	}
}

// nextProbe returns when to call probe, or zero if never.
func (s *supervisor) nextProbe() time.Time {
	if s.Retrying == nil || s.state.Ended || s.ending.Stopped != nil {
		return time.Time{}
	}
	if s.probed.After(s.advanced) {
		return s.probed.Add(probeInterval)
	}
	return s.advanced.Add(probeInterval)
}

// probe stops an agent that sleeps in silence on a usage limit which will outlast the idle timeout.
func (s *supervisor) probe() {
	s.probed = time.Now()
	limit := limitIn(s.Retrying(s.state.SessionID))
	if limit == nil || limit.Code != event.UsageLimit {
		return
	}
	if limit.RetryAt == nil || time.Until(*limit.RetryAt) > s.IdleTimeout {
		s.stop(s.stalled())
	}
}

// limitIn returns the vendor's limit that an error's words name, or nil.
func limitIn(words string) *event.Cause {
	code, _ := classify.Text(words)
	if !code.Temporary() || code == event.Unavailable {
		return nil
	}
	limit := event.Failf(code, "%s", words)
	if at, ok := classify.ResetTime(words, time.Now()); ok {
		limit.RetryAt = new(at.UTC())
	}
	return limit
}
