package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/policy"
	"github.com/reins/reins/presets"
)

// A seat is one agent that may do a run's work, and how it has fared so far.
type seat struct {
	harness       reins.Harness
	agent         reins.Agent
	model, effort string
	access        event.Access
	timeout       time.Duration
	// outside is set for a wrapper that is not in the catalog.
	outside bool

	// anyDialect is set for a built-in agent whose dialect nobody chose.
	anyDialect bool
	prices     map[string]event.Price
	// enforcer is its sandbox, once it has been checked.
	enforcer *event.Sandbox

	// args are the spec's, unless they were meant for another agent.
	args []string

	// session is the one that its next attempt continues.
	// cutOff says that this session was interrupted in the run's own task.
	session string
	cutOff  bool
	// informed counts the entries of the journal that its session knows of.
	informed int
	// messagesHeard counts the job's messages that had been delivered when it last ran.
	messagesHeard int
	// followUp, if set, is its next prompt, in a session that has done the task.
	followUp string
	worked   time.Duration
	// Seat is what the policy knows of it, once its plan runs.
	*policy.Seat
}

// findBindings returns the agents that spec may use, in order, and its preset's
// warnings. The spec's access overrides that of each binding, and its agent,
// dialect, model and effort those of the first.
func (in *inputs) findBindings(spec Spec, given reins.Harness) (bindings []presets.Binding, warnings []string, err error) {
	bindings = []presets.Binding{{}}
	if spec.Preset != "" && given == nil {
		preset, err := in.preset(spec.Preset)
		if err != nil {
			return nil, nil, err
		}
		if bindings, err = preset.Seat(cmp.Or(spec.Seat, "coder")); err != nil {
			return nil, nil, err
		}
		warnings = slices.Clone(preset.Warnings)
	} else if spec.Seat != "" && given == nil {
		return nil, nil, event.Failf(event.Usage, "--seat needs a preset").WithHint("add --preset NAME; reins presets list shows them")
	}
	first := &bindings[0]
	if spec.Agent != "" && spec.Agent != first.Agent { // Another agent's model would mean nothing to it.
		*first = presets.Binding{Agent: spec.Agent, Access: first.Access, Timeout: first.Timeout}
	}
	first.Dialect = cmp.Or(spec.Dialect, first.Dialect)
	first.Model = cmp.Or(spec.Model, first.Model)
	first.Effort = cmp.Or(spec.Effort, first.Effort)
	for i := range bindings {
		bindings[i].Access = cmp.Or(spec.Access, bindings[i].Access)
	}
	return bindings, warnings, nil
}

// findSeats returns a seat for each of spec's bindings, and its preset's warnings.
func (in *inputs) findSeats(spec Spec, given reins.Harness) ([]*seat, []string, error) {
	bindings, warnings, err := in.findBindings(spec, given)
	if err != nil {
		return nil, nil, err
	}
	seats := make([]*seat, len(bindings))
	for i, binding := range bindings {
		h := given
		if h == nil {
			if h, err = in.harness(binding); err != nil {
				return nil, nil, err
			}
		}
		seats[i] = &seat{
			harness: h, agent: h.Describe(), model: binding.Model, effort: binding.Effort,
			access: cmp.Or(binding.Access, event.AccessWorkspace), timeout: binding.Timeout, outside: binding.Wrapper != "",
		}
		_, custom := h.(harness.Custom)
		seats[i].anyDialect = given == nil && !custom && binding.Dialect == ""
		seats[i].prices, err = in.pricesOf(seats[i].agent)
		if err != nil {
			return nil, nil, err
		}
		if seats[i].agent.Name == seats[0].agent.Name {
			seats[i].args = spec.Args
		}
	}
	return seats, warnings, nil
}

// pricesOf returns the catalog's prices for an agent. Its own entry's outrank the others'.
func (in *inputs) pricesOf(agent reins.Agent) (map[string]event.Price, error) {
	if agent.Budget { // It reports its cost.
		return nil, nil
	}
	catalog, err := in.catalog()
	prices := map[string]event.Price{}
	for _, adapter := range catalog {
		for model, price := range adapter.Prices {
			if _, known := prices[model]; !known || adapter.ID == agent.Name {
				prices[model] = price
			}
		}
	}
	return prices, err
}

// chooseDialect moves the seat to the first of its agent's dialects that has all that request asks for, if it may and one does.
func (s *seat) chooseDialect(request reins.Spec) {
	for _, h := range harness.Builtin() {
		a := h.Describe()
		lacking := (request.MaxTokens > 0 || request.Budget > 0) && !a.MaxTokens || request.MaxTurns > 0 && !a.MaxTurns ||
			len(request.MCP) > 0 && !a.MCP || len(request.Images) > 0 && !a.Images
		if s.anyDialect && a.Name == s.agent.Name && !lacking {
			s.harness = h
			s.agent = a
			return
		}
	}
}

// harness returns that of a binding's wrapper, of an agent in the user's catalog, or of a built-in one.
func (in *inputs) harness(b presets.Binding) (reins.Harness, error) {
	if err := eventops.CheckDialect(cmp.Or(b.Dialect, event.Plain)); err != nil {
		return nil, err
	}
	if b.Wrapper != "" {
		return wrapper{harness.Custom{Name: b.Wrapper, Argv: []string{b.Wrapper}, Dialect: b.Dialect}}, nil
	}
	if b.Agent == "" || !paths.Exists(userfile.ConfigPath("adapters.json")) { // Most runs need not read the catalog.
		return harness.Lookup(b.Agent, b.Dialect)
	}
	own, err := in.adapter(b.Agent)
	if err != nil {
		return nil, err
	}
	if len(own.Command) == 0 {
		return harness.Lookup(b.Agent, b.Dialect)
	}
	custom := harness.Custom{Name: own.ID, Argv: own.Command, Dialect: cmp.Or(b.Dialect, own.Dialect)}
	if own.Hosts != nil { // Its entry says what it needs in the sandbox.
		custom.Needs = &reins.Needs{Hosts: own.Hosts, SignIn: own.Env}
		for _, path := range own.State {
			custom.Needs.Folders = append(custom.Needs.Folders, reins.Folder{Path: path, Sessions: []string{"."}})
		}
	}
	return custom, nil
}

// adapter returns an agent's entry in the catalog, which is zero if it has none.
func (in *inputs) adapter(agent string) (presets.Adapter, error) {
	catalog, err := in.catalog()
	if i := slices.IndexFunc(catalog, func(a presets.Adapter) bool { return a.ID == agent }); i >= 0 {
		return catalog[i], nil
	}
	return presets.Adapter{}, err
}

// Harness returns the harness of a built-in agent or of one in the user's
// catalog. An empty agent is the first one installed, and an empty dialect the
// agent's usual one.
func Harness(agent string, dialect event.Dialect) (reins.Harness, error) {
	return newInputs().harness(presets.Binding{Agent: agent, Dialect: dialect})
}

// Models returns the names that an agent accepts for a model. They come from
// the agent itself, or from the catalog if it cannot list them.
func Models(ctx context.Context, agent string) ([]string, error) {
	h, err := Harness(agent, "")
	if err != nil {
		return nil, err
	}
	// Harness has read the catalog, so there is no error.
	if adapter, _ := newInputs().adapter(agent); !adapter.ListModels && len(adapter.Models) > 0 {
		return adapter.Models, nil
	}
	return harness.Models(ctx, h)
}

// limitName is the agent's name among the remembered limits. A scripted limit
// must not hold back real runs.
func (s *seat) limitName(spec Spec) string {
	if spec.Rehearse.IsZero() {
		return s.agent.Name
	}
	return s.agent.Name + " (rehearsed)"
}

func (s *seat) String() string {
	if s.model == "" {
		return s.agent.Name
	}
	return s.agent.Name + " (" + s.model + ")"
}
