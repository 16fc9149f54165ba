package harness

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/userfile"
)

// settings is a JSON object of an agent's configuration.
type settings map[string]any

// parseSettings reads the settings that a run's own must be added to. Errors call them name.
func parseSettings(name string, text []byte) (settings, error) {
	var members map[string]jsontext.Value
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) > 0 {
		if err := userfile.Decode(text, &members); err != nil {
			return nil, event.Failf(event.StartFailed, "cannot add this run's settings to %s: %v", name, err).
				WithHint("make it a plain JSON object, without comments")
		}
	}
	// What is not merged into stays as written, since the order of rules can matter.
	parsed := settings{}
	for key, value := range members {
		parsed[key] = value
	}
	return parsed, nil
}

// merge adds more to s, object by object.
func (s settings) merge(more settings) {
	for key, value := range more {
		if inner, ok := value.(settings); ok {
			old, _ := s[key].(settings)
			if text, ok := s[key].(jsontext.Value); ok {
				old, _ = parseSettings(key, text) // What is no object is replaced.
			}
			if old != nil {
				old.merge(inner)
				value = old
			}
		}
		s[key] = value
	}
}

// String returns the JSON, with each object's keys in order.
func (s settings) String() string {
	text, _ := json.Marshal(s, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // It holds only what JSON can.
	return string(text)
}
