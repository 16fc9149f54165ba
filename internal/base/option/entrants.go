package option

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/reins/reins/event"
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
