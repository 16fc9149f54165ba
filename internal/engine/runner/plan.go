package runner

import (
	"cmp"
	"os"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/policy"
	"github.com/reins/reins/rehearse"
)

// A plan is a spec with its files read and its agents found.
type plan struct {
	spec   Spec
	prompt string
	schema []byte
	mcp    []byte
	seats  []*seat
	// race is nil unless several candidates do the task.
	race *racePlan
	// warnings are about its preset, and the servers and fallbacks that were left out.
	warnings []string
}

// newPlan checks spec against every agent that it may use. A fallback that could
// not honour it is left out, with a warning now and not when it is needed.
func (w *Work) newPlan(spec Spec) (*plan, error) {
	p := &plan{spec: spec}
	var err error
	p.prompt, err = w.inputs.fullPrompt(spec)
	if err != nil {
		return nil, err
	}
	p.schema, err = w.inputs.document(spec.Schema)
	if err != nil {
		return nil, event.Failf(event.Usage, "%v", err).WithHint("give --schema a file that holds a JSON Schema")
	}
	p.spec.Images = w.inputs.images(spec)
	p.mcp, err = w.inputs.document(spec.MCP)
	if err != nil {
		return nil, event.Failf(event.Usage, "%v", err).WithHint(`give --mcp a JSON file with "mcpServers"`)
	}
	if len(spec.BestOf) > 0 {
		return w.planRace(p)
	}
	p.seats, p.warnings, err = w.inputs.findSeats(spec, w.opts.Harness)
	if err != nil {
		// What is wrong with the call itself comes before a missing agent.
		if wrong := reins.Check(anyAgent{}, p.request(&seat{access: spec.Access})); event.CauseOf(wrong, "").Code == event.Usage {
			err = wrong
		}
		return nil, err
	}
	if err := checkGuards(spec); err != nil {
		return p, err
	}
	if w.plan != nil && !p.writes() { // A step that only reads does without the job's servers.
		p.mcp = nil
	}
	if w.hadServers && spec.Resume != "" && p.mcp == nil && p.writes() {
		p.warnings = append(p.warnings, "the resumed job had MCP servers, and this one has none: give --mcp again to keep them")
	}
	p.seats[0].session = spec.Resume
	if err := w.checkSeat(p, p.seats[0]); err != nil {
		return p, err
	}
	fallbacks := p.seats[1:]
	p.seats = []*seat{p.seats[0]}
	for _, s := range fallbacks {
		if err := w.checkSeat(p, s); err != nil {
			p.warnings = append(p.warnings, policy.Skipped(s.String(), err))
		} else {
			p.seats = append(p.seats, s)
		}
	}
	return p, nil
}

func (w *Work) checkSeat(p *plan, s *seat) error {
	request := p.request(s)
	s.chooseDialect(request)
	request.OnPermission, request.Baseline = w.opts.OnPermission, w.billed(s.session)
	h := s.harness
	if !p.spec.Rehearse.IsZero() {
		h = new(rehearse.Stage).Harness(h)
	}
	s.enforcer = reins.SandboxOf(h, request)
	if s.enforcer == nil {
		return reins.Check(h, request)
	}
	return nil
}

// checkInstalled returns the cause if none of a plan's agents is installed. In a job of several
// agents, the others would be paid for before that showed. A spec for another machine passes.
func (w *Work) checkInstalled(p *plan) (missing error) {
	if w.runner.Jobs == nil {
		return nil
	}
	for _, s := range p.seats {
		_, err := harness.Locate(s.harness, slices.Concat(os.Environ(), w.inherited, p.spec.Env))
		if err == nil || event.CauseOf(err, "").Code != event.NotInstalled {
			return nil
		}
		missing = cmp.Or(missing, err)
	}
	return missing
}

// mayTryAgain reports whether a limit need not end the plan's run.
func (p *plan) mayTryAgain() bool { return len(p.seats) > 1 || p.spec.Wait > 0 }

// anyAgent stands in for an agent that could not be found.
type anyAgent struct{ reins.Harness }

func (anyAgent) Describe() reins.Agent { return reins.Agent{Dialect: event.Plain} }

// request returns what the plan asks of one seat.
func (p *plan) request(s *seat) reins.Spec {
	var request reins.Spec
	option.Of(&request).Copy(option.Of(&p.spec))
	request.Prompt = p.prompt
	request.Schema = p.schema
	request.MCP = p.mcp
	request.Prices = s.prices
	request.Model = s.model
	request.Effort = s.effort
	request.Resume = s.session
	request.Args = s.args
	request.Access = s.access
	return request
}

// writes reports whether any of the plan's agents may write.
func (p *plan) writes() bool {
	return slices.ContainsFunc(p.seats, func(s *seat) bool { return s.access != event.AccessRead })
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
