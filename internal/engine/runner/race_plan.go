package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
)

const maxCandidates = 16

// Entrants say who races. Each is an agent, AGENT:MODEL, a seat of the preset, or
// a number, which stands for that many of the run's agent. It is a [flag.Value].
type Entrants []string

// Set adds entrants that are separated by commas.
func (e *Entrants) Set(text string) error {
	for entrant := range strings.SplitSeq(text, ",") {
		*e = append(*e, strings.TrimSpace(entrant))
	}
	return nil
}

func (e *Entrants) String() string { return strings.Join(*e, ",") }

// Type names the flag's value.
func (*Entrants) Type() string { return "list" }

// UnmarshalJSON reads a list, a number, or a text as the flag takes it.
func (e *Entrants) UnmarshalJSON(text []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		items = []json.RawMessage{text}
	}
	*e = nil
	for _, item := range items {
		word := string(item)
		if _, err := strconv.Atoi(word); err != nil && json.Unmarshal(item, &word) != nil {
			return errors.New("give a list of agents, or a number")
		}
		_ = e.Set(word) // It cannot fail.
	}
	return nil
}

// A racePlan says who takes part in a race. An empty entrant is the run's own agent.
type racePlan struct {
	entrants []string
	// judged is unset if the first candidate to qualify wins.
	judged bool
	// base and setup are the candidates', if they do not start from the job's files as they are.
	base, setup string
}

// planRace checks each candidate and the judge. The plan's seats are the candidates' first ones.
func (w *Work) planRace(p *plan) (*plan, error) {
	spec := p.spec
	entrants, err := spec.BestOf.Each()
	switch {
	case err != nil:
		return nil, err
	case w.runner.Jobs != nil && paths.Exists(w.spec.Dir) && w.root == "":
		return nil, needsGit("--best-of", w.spec.Dir)
	case spec.Resume != "":
		return nil, event.Failf(event.Usage, "a session cannot go on in several candidates").WithHint("drop --best-of to resume, or start a new run")
	case spec.Pick != "" && spec.Pick != "judge" && spec.Pick != "first":
		return nil, event.Failf(event.Usage, "unknown way to pick: %q", spec.Pick).WithHint("give --pick judge or first")
	}
	p.race = &racePlan{entrants: entrants, judged: spec.Pick != "first" && len(entrants) > 1}
	check := func(child *Work) error {
		defer child.close()
		if err := child.resolve(); err != nil {
			return err
		}
		return w.checkInstalled(child.plan)
	}
	if err := spec.shareCaps(p.race.shares(), nil); err != nil {
		return nil, event.Failf(event.Usage, "%s", event.CauseOf(err, event.Usage).Message).WithHint("raise the cap, or race fewer candidates")
	}
	for i := range entrants {
		child := w.newCandidate(p, event.Candidate{Number: i + 1}, nil)
		if err := check(child); err != nil {
			return nil, err
		}
		p.seats = append(p.seats, child.plan.seats[0])
	}
	unused := slices.DeleteFunc([]string{"dialect", "model", "args"}, func(key string) bool { return !option.Of(&spec).IsSet(key) })
	isRunsAgent := func(entrant string) bool { return entrant == "" || strings.HasPrefix(entrant+":", spec.Agent+":") }
	if len(unused) > 0 && !slices.ContainsFunc(entrants, isRunsAgent) {
		p.warnings = append(p.warnings, "no candidate uses the "+strings.Join(unused, " and ")+" of the run's own agent: name each one's model as AGENT:MODEL")
	}
	if !p.race.judged {
		return p, nil
	}
	if err := check(w.newJudge(p, "any", []string{}, nil)); err != nil {
		cause := event.CauseOf(err, event.Usage)
		return nil, event.Failf(cause.Code, "the judge cannot serve: %s", cause.Message).WithHint("name another with --judge, or use --pick first")
	}
	return p, nil
}

// Each returns one entrant for each candidate.
func (e Entrants) Each() (entrants []string, err error) {
	for _, entrant := range e {
		count, notNumber := strconv.Atoi(entrant)
		switch {
		case entrant == "" || strings.HasPrefix(entrant, ":") || notNumber == nil && count < 1:
			return nil, event.Failf(event.Usage, "%q cannot be a candidate", entrant).WithHint("give --best-of a list such as claude,codex:gpt-5.5, or a number")
		case notNumber != nil:
			entrants = append(entrants, entrant)
		default:
			entrants = append(entrants, make([]string, min(count, maxCandidates+1))...)
		}
		if len(entrants) > maxCandidates {
			return nil, event.Failf(event.Usage, "a race has at most %d candidates", maxCandidates).WithHint("give --best-of fewer")
		}
	}
	return entrants, nil
}

// shares counts those among whom the caps are divided.
func (r *racePlan) shares() int {
	if r.judged {
		return len(r.entrants) + 1
	}
	return len(r.entrants)
}

// seatKeys are the options that choose an agent.
var seatKeys = []string{"agent", "dialect", "model", "effort", "preset", "seat", "args"}

// withEntrant returns spec for an entrant. What was chosen for another agent is dropped.
func (w *Work) withEntrant(spec Spec, entrant string) Spec {
	if entrant == "" {
		return spec
	}
	agent, model, _ := strings.Cut(entrant, ":")
	chosen := Spec{Agent: agent, Model: model, Effort: spec.Effort}
	if agent == spec.Agent {
		chosen.Model = cmp.Or(model, spec.Model)
		chosen.Dialect = spec.Dialect
		chosen.Args = spec.Args
	}
	if spec.Preset != "" {
		preset, _ := w.inputs.preset(spec.Preset) // One that cannot be read has no seats.
		if _, err := preset.Seat(entrant); err == nil {
			chosen = Spec{Preset: spec.Preset, Seat: entrant, Effort: spec.Effort}
		}
	}
	spec.take(chosen, seatKeys...)
	return spec
}
