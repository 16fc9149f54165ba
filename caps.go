package reins

import (
	"time"

	"github.com/reins/reins/event"
)

// count charges attempts to the run's caps.
func (r *run) count(attempts ...event.Attempt) {
	for _, attempt := range attempts {
		r.spent, r.turns = r.spent.Add(attempt.Spend), r.turns+attempt.Turns
	}
}

// overCap returns the cap that the run has passed, counting what the current
// attempt has used, or nil.
func (r *run) overCap(spend event.Spend, turns int) *Cause {
	s := &r.spec
	if used := r.spent.Tokens() + spend.Tokens(); s.MaxTokens > 0 && used > s.MaxTokens {
		return event.Failf(event.Budget, "the run used %d tokens, past its cap of %d", used, s.MaxTokens)
	}
	if used := r.spent.Cost() + spend.Cost(); s.Budget > 0 && used > s.Budget {
		return event.Failf(event.Budget, "the run cost $%.4f, past its budget of $%g", used, s.Budget)
	}
	if s.MaxTurns > 0 && r.turns+turns > s.MaxTurns {
		return event.Failf(event.MaxTurns, "the agent went past its cap of %d turns", s.MaxTurns)
	}
	return nil
}

// remaining returns the spec with its deadline and caps reduced by the attempts
// so far, or the cause if one of them is used up.
func (r *run) remaining() (Spec, *Cause) {
	s, used := r.spec, r.spent
	if s.Timeout = time.Until(r.deadline); s.Timeout <= 0 {
		return s, r.timedOut()
	}
	if s.MaxTurns > 0 {
		if s.MaxTurns -= r.turns; s.MaxTurns <= 0 {
			return s, event.Failf(event.MaxTurns, "the agent used its %d turns and has not finished", r.spec.MaxTurns)
		}
	}
	if s.MaxTokens > 0 {
		if s.MaxTokens -= used.Tokens(); s.MaxTokens <= 0 {
			return s, event.Failf(event.Budget, "the run used its %d tokens and has not finished", r.spec.MaxTokens)
		}
	}
	if s.Budget > 0 {
		if used.CostUSD == nil && (!used.Complete || used.Tokens() > 0) {
			return s, event.Failf(event.Budget, "the cost so far is unknown, so the budget of $%g allows no further attempt", s.Budget)
		}
		if s.Budget -= used.Cost(); s.Budget <= 0 {
			return s, event.Failf(event.Budget, "the run used its budget of $%g and has not finished", r.spec.Budget)
		}
	}
	return s, nil
}

func (r *run) timedOut() *Cause {
	return event.Failf(event.Timeout, "the agent was still working at its deadline, after %v", r.spec.Timeout.Round(100*time.Millisecond))
}
