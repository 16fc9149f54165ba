package fleet

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/presets"
)

// A flow or a race runs whole on one worker, which chooses among the seats. So its
// spec carries the preset's text in place of the name. An earlier worker takes
// that for a file, and refuses it.
type (
	// A sentPreset is a preset's file with nothing in it that names a program.
	sentPreset struct {
		Version string `json:"version"`
		Name    string `json:"name"`
		// Seats has the three tiers of each role.
		Seats map[string]map[string]sentSeat `json:"seats"`
	}
	sentSeat struct {
		sentBinding
		Fallback []sentBinding `json:"fallback,omitempty"`
	}
	sentBinding struct {
		Agent   string        `json:"agent"`
		Model   string        `json:"model"`
		Dialect event.Dialect `json:"dialect,omitempty"`
		Effort  string        `json:"effort,omitempty"`
		Access  event.Access  `json:"access,omitempty"`
		Timeout int64         `json:"timeout,omitempty"`
	}
)

// presetText returns what a spec carries of a preset.
func presetText(preset presets.Preset) (string, error) {
	sent := sentPreset{Version: "preset/v1", Name: preset.Name, Seats: map[string]map[string]sentSeat{}}
	for _, name := range preset.Seats {
		role, _, _ := strings.Cut(name, ".")
		sent.Seats[role] = map[string]sentSeat{}
		for _, tier := range []string{"low", "medium", "high"} {
			bindings, _ := preset.Seat(role + "." + tier) // A role has every tier.
			var all []sentBinding
			for _, b := range bindings {
				if b.Wrapper != "" {
					return "", event.Failf(event.Usage, "the preset's wrapper %s is a program on this machine", b.Wrapper).
						WithHint("add it to adapters.json here and on the workers, and name it as an agent")
				}
				all = append(all, sentBinding{b.Agent, b.Model, b.Dialect, b.Effort, b.Access, int64(b.Timeout.Seconds())})
			}
			sent.Seats[role][tier] = sentSeat{all[0], all[1:]}
		}
	}
	text, err := json.Marshal(sent)
	return string(text), err
}

// presetAccess checks the text that a spec carries, and returns full if a seat has that access.
func presetAccess(text string) (widest event.Access, err error) {
	var sent sentPreset
	if err := userfile.Decode([]byte(text), &sent); err != nil {
		return "", event.Failf(event.Usage, "the spec's preset cannot be used: %v", err).WithHint("submit it with reins-fleet submit")
	}
	for _, tiers := range sent.Seats {
		for _, seat := range tiers {
			for _, b := range append(seat.Fallback, seat.sentBinding) {
				if b.Access == event.AccessFull {
					widest = b.Access
				}
			}
		}
	}
	return widest, nil
}

// firstAgent returns an agent that spec needs, or "" if it names none. The preset may be zero.
func firstAgent(spec runner.Spec, preset presets.Preset) string {
	entrants, _ := spec.BestOf.Each() // The spec has been checked.
	entrant := append(entrants, "")[0]
	agent, _, _ := strings.Cut(cmp.Or(entrant, spec.Agent), ":")
	if bindings, err := preset.Seat(cmp.Or(agent, spec.Seat, "coder")); err == nil {
		return bindings[0].Agent
	}
	return agent
}
