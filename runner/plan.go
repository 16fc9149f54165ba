package runner

import (
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// A plan is a spec with its files read and its agents found.
type plan struct {
	spec   Spec
	prompt string
	schema []byte
	seats  []*seat
}

// newPlan checks spec against every agent that it may use, so that a fallback
// which could not work is found now, and not when it is needed.
func (w *Work) newPlan(spec Spec) (*plan, error) {
	p := &plan{spec: spec}
	var err error
	if p.prompt, err = w.inputs.fullPrompt(spec); err != nil {
		return nil, err
	}
	if p.schema, err = w.inputs.document(spec.Schema); err != nil {
		return nil, event.Failf(event.Usage, "%v", err).WithHint("give --schema a file that holds a JSON Schema")
	}
	if p.seats, err = w.inputs.findSeats(spec, w.opts.Harness); err != nil {
		// What is wrong with the call itself comes before a missing agent.
		if wrong := reins.Check(anyAgent{}, p.request(&seat{access: spec.Access})); event.CauseOf(wrong, "").Code == event.Usage {
			err = wrong
		}
		return nil, err
	}
	p.seats[0].session = spec.Resume
	for _, seat := range p.seats {
		request := p.request(seat)
		request.OnPermission, request.Baseline = w.opts.OnPermission, w.billed(seat.session)
		if err := reins.Check(seat.harness, request); err != nil {
			return p, err
		}
	}
	return p, nil
}

// anyAgent stands in for an agent that could not be found.
type anyAgent struct{ reins.Harness }

func (anyAgent) Describe() reins.Agent { return reins.Agent{Dialect: event.Plain} }

// request returns what the plan asks of one seat.
func (p *plan) request(s *seat) reins.Spec {
	spec := p.spec
	return reins.Spec{
		Prompt: p.prompt, Instructions: spec.Instructions, Schema: p.schema, Env: spec.Env,
		Model: s.model, Effort: s.effort, Resume: s.session, Args: s.args,
		Dir: spec.Dir, Access: s.access, Writable: spec.Writable, Network: spec.Network, TrustProject: spec.TrustProject,
		Timeout: time.Duration(spec.Timeout), IdleTimeout: time.Duration(spec.IdleTimeout),
		MaxTurns: spec.MaxTurns, MaxTokens: spec.MaxTokens, Budget: spec.Budget,
	}
}

// writes reports whether any of the plan's agents may write.
func (p *plan) writes() bool {
	for _, seat := range p.seats {
		if seat.access != event.AccessRead {
			return true
		}
	}
	return false
}

// continueSession starts the plan at the seat whose session was cut off.
func (p *plan) continueSession(agent, model, session string) {
	at := -1
	for i, seat := range p.seats {
		if seat.agent.Name == agent && seat.agent.Resume && (at < 0 || seat.model == model && p.seats[at].model != model) {
			at = i
		}
	}
	if at >= 0 {
		p.seats[at].session, p.seats[at].cutOff = session, true
		p.seats[0], p.seats[at] = p.seats[at], p.seats[0]
	}
}
