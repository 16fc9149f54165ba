package runner

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/presets"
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
	prompt, promptErr := w.inputs.fullPrompt(spec)
	schema, schemaErr := w.inputs.document(spec.Schema, "give --schema a file that holds a JSON Schema")
	mcp, mcpErr := w.inputs.document(spec.MCP, `give --mcp a JSON file with "mcpServers"`)
	if err := cmp.Or(promptErr, schemaErr, mcpErr); err != nil {
		return nil, err
	}
	p := &plan{spec: spec, prompt: prompt, schema: schema, mcp: mcp}
	p.spec.Images = w.inputs.images(spec)
	if len(spec.BestOf) > 0 {
		return w.planRace(p)
	}
	if err := w.findSeats(p); err != nil {
		// What is wrong with the call itself comes before a missing agent.
		if wrong := reins.Check(anyAgent{}, p.request(noAgent(spec.Access))); hasCode(wrong, event.Usage) {
			err = wrong
		}
		return nil, err
	}
	if w.flow != nil && !w.spec.MCP.IsZero() && !p.writes() { // A step that only reads does without the job's servers.
		p.mcp = nil
	}
	if !w.resumedSpec.MCP.IsZero() && spec.Resume != "" && p.mcp == nil && p.writes() {
		p.warnings = append(p.warnings, "the resumed job had MCP servers, and this one has none: give --mcp again to keep them")
	}
	first := p.seats[0]
	first.session = spec.Resume
	if err := cmp.Or(checkGuards(spec), w.checkSeat(p, first)); err != nil {
		return p, err
	}
	p.seats = slices.DeleteFunc(p.seats, func(s *seat) bool {
		if s == first {
			return false
		}
		err := w.checkSeat(p, s)
		if err != nil {
			p.warnings = append(p.warnings, policy.Skipped(s.String(), err))
		}
		return err != nil
	})
	return p, nil
}

// noAgent returns a seat that only says its access.
func noAgent(access event.Access) *seat {
	return &seat{Binding: presets.Binding{Access: access}, agent: anyAgent{}.Describe()}
}

func (w *Work) checkSeat(p *plan, s *seat) error {
	request := p.request(s)
	s.chooseDialect(request)
	request.OnPermission = w.opts.OnPermission
	request.Baseline = w.billed(s.session)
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
		if !hasCode(err, event.NotInstalled) {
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
	request.Model = s.Model
	request.Effort = s.Effort
	request.Resume = s.session
	request.Args = s.args
	request.Access = s.Access
	return request
}

// writes reports whether any of the plan's agents may write.
func (p *plan) writes() bool { return slices.ContainsFunc(p.seats, (*seat).writes) }

// continueSession starts the plan at the seat whose session was cut off.
func (p *plan) continueSession(agent, model, session string) {
	at := -1
	for i, seat := range p.seats {
		if seat.agent.Name == agent && seat.agent.Resume && (at < 0 || seat.Model == model && p.seats[at].Model != model) {
			at = i
		}
	}
	if at >= 0 {
		p.seats[at].session = session
		p.seats[at].cutOff = true
		p.seats[0], p.seats[at] = p.seats[at], p.seats[0]
	}
}

// resolve checks the spec and works out what it means. It changes nothing.
func (w *Work) resolve() error {
	if os.Getenv(environ.Delegated) != "" {
		return DelegatedAgain()
	}
	if err := w.resolveSpec(); err != nil {
		return err
	}
	var err error
	switch {
	case !w.spec.Flow.IsZero():
		w.plan, err = w.planFlow()
	case len(w.spec.Inputs) > 0:
		err = event.Failf(event.Usage, "inputs are for a flow").WithHint("name the flow, or drop them")
	default:
		w.plan, err = w.newPlan(w.spec)
	}
	if w.plan != nil {
		w.dialect = w.plan.seats[0].agent.Dialect
	}
	w.protected = slices.Concat(w.protected, w.spec.Protect, cmp.Or(w.parent, &Work{}).spec.Protect)
	if isWrongCall(err) {
		return err
	}
	if w.flow == nil && w.plan != nil {
		w.seats = w.plan.seats
	}
	return cmp.Or(w.checkWorkspace(), err)
}

// resolveSpec fills in the spec from the job that it resumes and from the settings, and reads the files that all its steps share.
func (w *Work) resolveSpec() error {
	w.namesDir = w.spec.Dir != "" || w.spec.Resume != ""
	if err := w.resolveResume(); err != nil {
		return err
	}
	if err := w.findSettings(); err != nil {
		return err
	}
	if w.carriedFrom != "" && w.resumedSpec.Rehearse.IsZero() != w.spec.Rehearse.IsZero() {
		return event.Failf(event.Usage, "rehearsed and real sessions are kept apart, and job %s is of the other kind", w.carriedFrom).
			WithHint("pass --rehearse exactly if the job had it")
	}
	if err := w.spec.anchor(); err != nil {
		return err
	}
	w.spec.Worktree = w.spec.needsWorktree() || len(w.spec.BestOf) > 0 && w.spec.Flow.IsZero() && !w.opts.OwnCheckout
	w.spec.Images = w.inputs.images(w.spec) // Every step gets them, whatever its prompt.
	if w.spec.Rehearse.IsZero() {
		return nil
	}
	text, err := w.inputs.document(w.spec.Rehearse, "give --rehearse a script file, as docs/rehearsal.md describes")
	if err == nil {
		w.script, err = rehearse.Parse(cmp.Or(w.spec.Rehearse.Path, "the rehearsal script"), text)
	}
	return err
}

// prepare is resolve for a job that starts now. It also reads what can be read only once.
func (w *Work) prepare(ctx context.Context) error {
	w.inherited = environ.Of(ctx)
	if err := w.resolve(); err != nil || w.spec.kind() != "ingest" {
		return err
	}
	return w.sources.Gather(ctx)
}
