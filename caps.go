package reins

import (
	"fmt"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/run/policy"
)

// overCap returns the cap that the run has passed, counting what the current
// attempt has used, or nil. Model is the one that the agent has named, if any.
func (r *run) overCap(spend event.Spend, turns int, model string) *Cause {
	prices := policy.Prices(r.spec.Prices)
	if r.spec.Budget > 0 && !r.agent.Budget && model != "" {
		if _, priced := prices.Find(model, r.spec.Model); !priced {
			return r.agent.unpriced(model)
		}
	}
	if !policy.Priced(spend) {
		spend = prices.Estimate(spend, model, r.spec.Model)
	}
	return policy.Caps{Turns: r.spec.MaxTurns, Tokens: r.spec.MaxTokens, Budget: r.spec.Budget}.Passed(r.attempts, event.Attempt{Spend: spend, Turns: turns})
}

// remaining returns the spec with its deadline and caps reduced by the attempts
// so far, or the cause if one of them is used up.
func (r *run) remaining() (Spec, *Cause) {
	s := r.spec
	s.Timeout = time.Until(r.deadline)
	if s.Timeout <= 0 {
		return s, r.timedOut()
	}
	left, cause := policy.Caps{Turns: s.MaxTurns, Tokens: s.MaxTokens, Budget: s.Budget}.Left(r.attempts)
	s.MaxTurns = left.Turns
	s.MaxTokens = left.Tokens
	s.Budget = left.Budget
	return s, cause
}

func (r *run) timedOut() *Cause {
	return event.Failf(event.Timeout, "the agent was still working at its deadline, after %v", r.spec.Timeout.Round(100*time.Millisecond))
}

// checkBudget refuses a budget that neither the agent nor an estimate can hold.
func (a Agent) checkBudget(s *Spec) error {
	_, priced := policy.Prices(s.Prices).Find(s.Model)
	switch {
	case s.Budget == 0 || a.Budget:
	case !a.MaxTokens: // It gives no tokens until it ends.
		return a.cannotHonour("--budget")
	case s.Model == "" && a.Dialect == event.CodexAppServer: // It names its model as the session starts.
	case s.Model == "":
		return event.Failf(event.Unsupported, "%s reports no cost as it works, so --budget needs a model whose price is known", a.Name).
			WithHint("add --model, or cap the run with --max-tokens")
	case !priced:
		return a.unpriced(s.Model)
	}
	return nil
}

// unpriced is the cause of a budget for a model that has no price.
func (a Agent) unpriced(model string) *Cause {
	return event.Failf(event.Unsupported, "%s reports no cost as it works, and the model %s has no price, so --budget cannot be held", a.Name, model).
		WithHint(fmt.Sprintf(`add its dollars for a million tokens to "adapters" in ~/.config/reins/adapters.json: {"id": %q, "prices": {%q: {"input": N, "cache_read": N, "output": N}}}`, a.Name, model))
}
