package runner

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/presets"
)

// A seat is one agent that may do a run's work, and how it has fared so far.
type seat struct {
	presets.Binding
	harness reins.Harness
	agent   reins.Agent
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
		bindings, err = preset.Seat(cmp.Or(spec.Seat, "coder"))
		if err != nil {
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

// findSeats gives a plan a seat for each of its spec's bindings, and its preset's warnings.
func (w *Work) findSeats(p *plan) error {
	given := w.opts.Harness
	bindings, warnings, err := w.inputs.findBindings(p.spec, given)
	p.warnings = warnings
	for _, binding := range bindings {
		s := &seat{Binding: binding, harness: given}
		if given == nil {
			s.harness, err = w.inputs.harness(binding)
		}
		if err != nil {
			return err
		}
		_, custom := s.harness.(harness.Custom)
		s.anyDialect = given == nil && !custom && binding.Dialect == ""
		s.agent = s.harness.Describe()
		s.Access = cmp.Or(s.Access, event.AccessWorkspace)
		s.prices, err = w.inputs.pricesOf(s.agent)
		if err != nil {
			return err
		}
		p.seats = append(p.seats, s)
		if s.agent.Name == p.seats[0].agent.Name {
			s.args = p.spec.Args
		}
	}
	return err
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
	if s.Model == "" {
		return s.agent.Name
	}
	return s.agent.Name + " (" + s.Model + ")"
}

func (s *seat) writes() bool { return s.Access != event.AccessRead }

// SeatHomeVariable gives a wrapper a state folder for the length of one attempt.
// If that wrapper is itself reins, the workspace's lock and the bill thereby
// stay with the run that started it.
const SeatHomeVariable = "REINS_SEAT_HOME"

// maxWrapperPrompt is the longest text that goes in one argument on every system.
const maxWrapperPrompt = 64 << 10

// A wrapper is an outside program that obeys spec/WRAPPER-CONTRACT.md. The
// contract gives the agent full access, and requires a model.
type wrapper struct{ harness.Custom }

func (w wrapper) Describe() reins.Agent {
	return reins.Agent{Name: w.Name, Dialect: cmp.Or(w.Dialect, event.Plain), Access: []event.Access{event.AccessFull}, Model: true, Resume: true}
}

func (w wrapper) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	switch {
	case eventops.TwoWay(w.Dialect):
		return reins.Command{}, event.Failf(event.Usage, "a wrapper has no input, so it cannot speak %s", w.Dialect).WithHint("name the dialect that it prints, or none")
	case req.Model == "":
		return reins.Command{}, event.Failf(event.Usage, "the wrapper %s needs a model", w.Name).WithHint("add --model")
	case len(req.Prompt) > maxWrapperPrompt || strings.ContainsRune(req.Prompt, 0):
		return reins.Command{}, event.Failf(event.Unsupported, "a wrapper takes its prompt as one argument of at most %d KiB with no NUL byte, and this one has %d bytes", maxWrapperPrompt>>10, len(req.Prompt)).
			WithHint("leave long text in the workspace and name it in the prompt, or use a built-in agent")
	}
	seconds := int(math.Ceil(cmp.Or(req.Timeout, reins.DefaultTimeout).Seconds()))
	args := []string{"--workspace", req.Dir, "--trust", req.Prompt, "--task-slug", "reins", "--model", req.Model, "--timeout", strconv.Itoa(seconds)}
	if req.Resume != "" {
		args = append(args, "--resume", req.Resume)
	}
	home, scratchErr := req.Scratch()
	found, err := w.Custom.Command(ctx, req)
	env := environ.Merge(req.Env, []string{SeatHomeVariable + "=" + home})
	return reins.Command{Path: found.Path, Args: append(args, req.Args...), Env: env, Wrapper: true}, cmp.Or(err, scratchErr)
}
