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

// The ways to pick a race's winner.
const (
	pickJudge = "judge"
	pickFirst = "first"
)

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
	case spec.Pick != "" && spec.Pick != pickJudge && spec.Pick != pickFirst:
		return nil, event.Failf(event.Usage, "unknown way to pick: %q", spec.Pick).WithHint("give --pick judge or first")
	}
	p.race = &racePlan{entrants: entrants, judged: spec.Pick != pickFirst && len(entrants) > 1}
	check := func(spec Spec, from lineage) (*plan, error) {
		if _, cause := w.shareOfCaps(spec, p.race.shares(), nil); cause != nil {
			return nil, event.Failf(event.Usage, "%s", cause.Message).WithHint("raise the cap, or race fewer candidates")
		}
		child, err := w.newChild(spec, from, nil)
		child.close()
		if err == nil {
			err = w.checkInstalled(child.plan)
		}
		return child.plan, err
	}
	for i := range entrants {
		own, err := check(w.candidateSpec(p, i), lineage{childKind: kindCandidate})
		if err != nil {
			return nil, err
		}
		p.seats = append(p.seats, own.seats[0])
	}
	if spec.Model != "" && spec.Agent == "" && !slices.Contains(entrants, "") {
		p.warnings = append(p.warnings, "no candidate uses the model "+spec.Model+": name each one's as AGENT:MODEL")
	}
	if p.race.judged {
		if _, err := check(w.judgeSpec(p, "any", nil), w.judgeLineage()); err != nil {
			cause := *event.CauseOf(err, event.Usage)
			cause.Message = "the judge cannot serve: " + cause.Message
			return nil, cause.WithHint("name another with --judge, or use --pick first")
		}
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

func (w *Work) candidateSpec(p *plan, index int) Spec {
	return w.withEntrant(w.childSpec(p), p.race.entrants[index])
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
	for _, key := range seatKeys {
		option.Of(&spec).Field(key).Set(option.Of(&chosen).Field(key))
	}
	return spec
}

// withShareOfCaps returns spec with one of n equal shares of what is left of its caps.
// Some agents report a cost only when they end, so a running total could not hold several to one budget.
func (w *Work) withShareOfCaps(spec Spec, n int) (Spec, *event.Cause) {
	return w.shareOfCaps(spec, n, w.earlier())
}

func (w *Work) shareOfCaps(spec Spec, n int, earlier []event.Attempt) (Spec, *event.Cause) {
	left, cause := spec.caps().Left(earlier)
	switch {
	case cause != nil:
		return spec, cause
	case spec.MaxTurns > 0 && left.Turns < n:
		return spec, event.Failf(event.MaxTurns, "%d turns are too few to share among %d agents", left.Turns, n)
	case spec.MaxTokens > 0 && left.Tokens < int64(n):
		return spec, event.Failf(event.Budget, "%d tokens are too few to share among %d agents", left.Tokens, n)
	}
	spec.MaxTurns = left.Turns / n
	spec.MaxTokens = left.Tokens / int64(n)
	spec.Budget = left.Budget / float64(n)
	return spec, nil
}
