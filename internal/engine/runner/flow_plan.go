package runner

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/process/sandbox"
)

// planStep checks a step that is not a group. A step that has no agent gets a seat that only says its access.
func (w *Work) planStep(s *flow.Step) (*plan, error) {
	spec, err := w.stepSpec(s)
	if err == nil {
		err = spec.scope().Validate()
	}
	if err != nil {
		return nil, err
	}
	p := &plan{spec: spec, seats: []*seat{noAgent(event.AccessRead)}}
	if s.Kind == flow.Command {
		p.seats[0].Access, err = w.commandAccess(s, spec)
	} else if runsAgent(s) {
		p, err = w.planAgent(s, spec)
	}
	if err == nil && s.SideBySide && p.writes() {
		return nil, event.Failf(event.Usage, "steps that run side by side must not write").WithHint("give it `access: read`")
	}
	return p, err
}

func (w *Work) planAgent(s *flow.Step, spec Spec) (*plan, error) {
	if s.SetsEnv() && w.spec.Access != event.AccessFull {
		return nil, widens("env")
	}
	spec.Prompt = "any"
	if w.flow.first == nil {
		spec.Resume = w.spec.Resume
	}
	if spec.Resume != "" && s.SideBySide {
		return nil, event.Failf(event.Usage, "the flow's first agents run side by side, and cannot continue one session").WithHint("drop --resume")
	}
	p, err := w.newPlan(spec)
	if err != nil {
		return p, err
	}
	chosen := !w.flow.BuiltIn && (spec.Seat != w.spec.Seat || p.race != nil)
	if chosen && w.spec.Access != event.AccessFull && slices.ContainsFunc(p.seats, func(s *seat) bool { return s.Access == event.AccessFull }) {
		return nil, widens("seat, which has full access,")
	}
	if !p.writes() && spec.Check != "" {
		return nil, event.Failf(event.Usage, "a step with read access cannot have a check, which may write").WithHint("make the check a step with run")
	}
	if s.Session != nil {
		for _, seat := range cmp.Or(w.flow.plans[s.Session], p).seats {
			if !seat.agent.Resume {
				return p, event.Failf(event.Unsupported, "%v cannot continue a session", seat).WithHint("drop session, or give " + s.Session.ID + " another agent")
			}
		}
	}
	return p, w.checkInstalled(p)
}

// commandAccess returns the access of a run step: that of a check, unless it may only read.
func (w *Work) commandAccess(s *flow.Step, spec Spec) (event.Access, error) {
	why := sandbox.Unavailable()
	switch {
	case why != "" && spec.CheckAccess == event.AccessWorkspace:
		return event.AccessWorkspace, cannotConfine("command", why)
	case spec.Access != event.AccessRead:
		return checkAccess(spec, spec.Access), eventops.CheckAccess(cmp.Or(spec.Access, event.AccessWorkspace))
	case why == "" || w.flow.BuiltIn:
		return event.AccessRead, nil
	case w.spec.Access == event.AccessRead || s.SideBySide:
		return event.AccessRead, event.Failf(event.Unsupported, "the command cannot be held to read access: %s", why).WithHint(sandbox.Remedy())
	}
	return event.AccessWorkspace, nil
}

// seatOptions say who does a step.
var seatOptions = []string{"agent", "dialect", "model", "effort", "args"}

// stepSpec returns a step's options, over the flow's defaults, over those of the job.
func (w *Work) stepSpec(s *flow.Step) (Spec, error) {
	spec := w.spec.clone()
	values := option.Of(&spec)
	// The job's guards judge the job as a whole.
	values.Clear("flow", "inputs", "prompt", "prompt_file", "resume", "only", "protect", "expect_changes", "check", "fix")
	if w.flow.given.Prompt != "" {
		values.Clear("attach") // They are in the input that the prompt fills.
	}
	own, ownErr := w.decodeOptions(s.Options)
	defaults, defaultsErr := w.decodeOptions(w.flow.Defaults)
	if err := cmp.Or(ownErr, defaultsErr); err != nil {
		return spec, err
	}
	access := cmp.Or(own.Access, defaults.Access, spec.Access)
	chosen := spec.Agent != "" && spec.Agent != defaults.Agent || spec.Preset != ""
	defaults.drop(func(o option.Option) bool {
		// The run's own choice of an agent takes the place of the defaults'.
		yields := slices.Contains(seatOptions, o.Key) && (chosen || values.IsSet(o.Key))
		return yields || !s.Kind.Takes(o.Key) || o.Has(option.ForWriting) && access == event.AccessRead
	})
	if access == event.AccessRead {
		values.Clear("writable", "network", "mcp")
		if spec.TrustProject != nil && *spec.TrustProject && w.spec.Access != access {
			values.Clear("trust_project")
		}
	}
	override(&spec, defaults)

	// The run's own agent and model are those of its own seat.
	role := func(seat string) string { return strings.Split(cmp.Or(seat, "coder"), ".")[0] }
	if spec.Preset != "" && role(cmp.Or(own.Seat, spec.Seat)) != role(w.spec.Seat) || own.Agent != "" && own.Agent != spec.Agent {
		values.Clear(seatOptions...)
	}
	if earlier := w.flow.plans[s.Session]; earlier != nil {
		values.Clear("best_of") // The defaults may have it.
		spec.take(earlier.spec, seatKeys...)
	}
	override(&spec, own)
	if spec.Preset == "" { // The run's agent then fills every seat.
		spec.Seat = w.spec.Seat
	}
	if earlier := w.flow.plans[s.Session]; earlier != nil && earlier.race != nil {
		spec.Agent = earlier.seats[0].agent.Name // It stands for the winner until there is one.
	}
	return spec, nil
}

// override gives spec the options that upper has.
func override(spec *Spec, upper Spec) {
	values, given := option.Of(spec), option.Of(&upper)
	for _, o := range option.Table {
		if o.HiddenBy != "" && given.Given(o.HiddenBy) && !given.Given(o.Key) {
			values.Clear(o.Key)
		} else if given.Given(o.Key) {
			values.Field(o.Key).Set(given.Field(o.Key))
			values.Give(o)
		}
	}
}

// decodeOptions reads the options of a step or of the defaults, and refuses any that would widen the run.
func (w *Work) decodeOptions(y userfile.YAML) (spec Spec, err error) {
	if len(y.Keys) == 0 {
		return spec, nil
	}
	if err := y.Decode(&spec); err != nil {
		return spec, err
	}
	values := option.Of(&spec)
	if err := values.Anchor(w.flow.Resolve); err != nil {
		return spec, err
	}
	for _, key := range y.Keys {
		o, _ := option.Find(key)
		if !values.Give(o) {
			return spec, y.At(key).Faultf("%s must not be empty or 0; leave it out", key)
		}
		if !w.allows(o, spec) {
			cause := widens(key)
			cause.Message = y.At(key).Faultf("%s", cause.Message).Error()
			return spec, cause
		}
		for _, file := range values.Texts(key) {
			if err := w.flow.CheckFile(*file); o.Has(option.File) && err != nil {
				return spec, y.At(key).Faultf("%v", err)
			}
		}
	}
	return spec, nil
}

func widens(key string) *event.Cause {
	return event.Failf(event.Usage, "this %s would widen the run", key).
		WithHint("a step gets no more than the run has; allow it on the command line, or take it out of the flow")
}

// allows reports whether a step's value for an option stays within what the job was given.
func (w *Work) allows(o option.Option, step Spec) bool {
	values, ceiling := option.Of(&step), option.Of(&w.spec)
	within := func(covers func(given, wanted string) bool) bool {
		return !slices.ContainsFunc(values.Texts(o.Key), func(wanted *string) bool {
			return !slices.ContainsFunc(ceiling.Texts(o.Key), func(given *string) bool { return covers(*given, *wanted) })
		})
	}
	switch {
	case o.Key == "sandbox" || o.Key == "trust_project" || o.Key == "check_access": // These may have been narrowed even under full access.
		same := values.IsSet(o.Key) && ceiling.IsSet(o.Key) && asText(values, o.Key) == asText(ceiling, o.Key)
		return same || values.IsSafe(o) || step.CheckAccess == event.AccessWorkspace && o.Key == "check_access" || w.spec.Access == event.AccessFull && !ceiling.IsSet(o.Key)
	case w.spec.Access == event.AccessFull || !values.IsSet(o.Key):
		return true
	case o.Key == "access":
		return step.Access != event.AccessFull && (step.Access == event.AccessRead || w.spec.Access != event.AccessRead)
	case o.Key == "network" || o.Key == "allow_net" && w.spec.Network:
		return w.spec.Network
	case o.Has(option.Path):
		return within(func(given, wanted string) bool { return paths.Within(paths.Resolve(given), paths.Resolve(wanted)) })
	case o.Key == "allow_net":
		return within(func(given, wanted string) bool { return given == wanted })
	}
	harmless := []string{"seat", "attach", "wait", "check"}
	return o.Has(option.Confined) || slices.Contains(harmless, o.Key) || asText(values, o.Key) == asText(ceiling, o.Key)
}

// asText returns an option's value in a form that can be compared.
func asText(values option.Values, key string) string {
	text, _ := json.Marshal(values.Field(key).Interface()) // It was read as JSON.
	return string(text)
}

// addStep notes the plan of one of the flow's steps.
func (w *Work) addStep(s *flow.Step, p *plan) {
	w.flow.plans[s] = p
	w.protected = append(w.protected, p.spec.Protect...)
	w.seats = append(w.seats, p.seats...)
	w.flow.needsGit = w.flow.needsGit || p.spec.gitOption() != ""
	if w.flow.first == nil && runsAgent(s) {
		w.flow.first = s
	}
}
