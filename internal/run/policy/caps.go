package policy

import "github.com/reins/reins/event"

// Caps bound all the attempts of a run together. Zero is no cap.
type Caps struct {
	Turns  int
	Tokens int64
	// Budget is in US dollars.
	Budget float64
}

// Left returns the caps for the attempt that follows these, or the cause for
// which there may be none. An attempt of unknown cost may have used any budget.
func (c Caps) Left(attempts []event.Attempt) (Caps, *event.Cause) {
	var used Caps
	costKnown := true
	for _, a := range attempts {
		used.Turns += a.Turns
		used.Tokens += a.Spend.Tokens()
		used.Budget += Charge(a.Spend)
		// One that was cancelled, as for a message, counts for what it was seen to use.
		free := a.Spend.Tokens() == 0 && (a.Spend.Complete || a.Status == event.Cancelled)
		costKnown = costKnown && (Priced(a.Spend) || free)
	}
	switch {
	case c.Turns > 0 && used.Turns >= c.Turns:
		return Caps{}, event.Failf(event.MaxTurns, "the agent used its %d turns and has not finished", c.Turns)
	case c.Tokens > 0 && used.Tokens >= c.Tokens:
		return Caps{}, event.Failf(event.Budget, "the run used its %d tokens and has not finished", c.Tokens)
	case c.Budget > 0 && !costKnown:
		return Caps{}, event.Failf(event.Budget, "the cost so far is unknown, so the budget of $%g allows no further attempt", c.Budget)
	case c.Budget > 0 && used.Budget >= c.Budget:
		return Caps{}, event.Failf(event.Budget, "the run used its budget of $%g and has not finished", c.Budget)
	}
	// A cap of zero stays zero.
	return Caps{Turns: max(c.Turns-used.Turns, 0), Tokens: max(c.Tokens-used.Tokens, 0), Budget: max(c.Budget-used.Budget, 0)}, nil
}

// Passed returns the cap that the earlier attempts and the current one have together gone past, or nil.
func (c Caps) Passed(earlier []event.Attempt, current event.Attempt) *event.Cause {
	spend, turns := current.Spend, current.Turns
	for _, attempt := range earlier {
		spend = spend.Add(attempt.Spend)
		turns += attempt.Turns
	}
	if used := spend.Tokens(); c.Tokens > 0 && used > c.Tokens {
		return event.Failf(event.Budget, "the run used %d tokens, past its cap of %d", used, c.Tokens)
	}
	if used := Charge(spend); c.Budget > 0 && used > c.Budget {
		if spend.EstimatedUSD != nil {
			return event.Failf(event.Budget, "the run cost an estimated $%.4f, past its budget of $%g", used, c.Budget)
		}
		return event.Failf(event.Budget, "the run cost $%.4f, past its budget of $%g", used, c.Budget)
	}
	if c.Turns > 0 && turns > c.Turns {
		return event.Failf(event.MaxTurns, "the agent went past its cap of %d turns", c.Turns)
	}
	return nil
}
