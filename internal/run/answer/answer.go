// Package answer holds a run's final message to a JSON Schema.
package answer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
)

// A Schema is what a run's final message must satisfy. It travels in
// the prompt, because the agents' own flags accept only some schemas and none
// of them guarantees the answer.
type Schema struct {
	text     string
	resolved *jsonschema.Resolved
	// rejected is the last answer that did not satisfy it.
	rejected string
}

// NewSchema reads a JSON Schema. Its error is an [*event.Cause].
func NewSchema(text []byte) (*Schema, error) {
	var schema jsonschema.Schema
	s := &Schema{text: strings.TrimSpace(string(text))}
	err := json.Unmarshal(text, &schema)
	if !json.Valid(text) {
		err = userfile.Decode(text, new(any)) // It names the line.
	}
	if err == nil {
		s.resolved, err = schema.Resolve(nil)
	}
	if err == nil {
		err = checkTypes(&schema)
	}
	if err == nil {
		// The validator checks the draft only when it validates.
		if probe := s.resolved.Validate(nil); probe != nil && strings.HasPrefix(probe.Error(), "cannot validate version") {
			err = probe
		}
	}
	if err != nil {
		return nil, event.Failf(event.Usage, "the schema is not usable: %v", err).
			WithHint("give a JSON Schema of draft 2020-12 or draft-07, with no reference to another file")
	}
	return s, nil
}

// checkTypes finds a misspelt type, which the validator takes for one that no answer has.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	known := []string{"", "null", "boolean", "object", "array", "number", "integer", "string"}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the type %q is none of %s", name, strings.Join(known[1:], ", "))
		}
	}
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, []*jsonschema.Schema{s.Items, s.AdditionalProperties, s.Contains, s.Not, s.If, s.Then, s.Else})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		parts = slices.AppendSeq(parts, maps.Values(named))
	}
	for _, part := range parts {
		if err := checkTypes(part); err != nil {
			return err
		}
	}
	return nil
}

// Ask adds the demand for a valid answer to prompt.
func (s *Schema) Ask(prompt string) string {
	return prompt + "\n\nYour final message must be one JSON value and nothing else, valid against this JSON Schema:\n\n" + s.text
}

// AskAgain returns the prompt for a second answer. A new session needs the task too, but
// must not repeat its work.
func (s *Schema) AskAgain(fault *event.Cause, task string, resuming bool) string {
	prompt := fmt.Sprintf("Your answer was not accepted: %s\nDo not repeat the work. Give the answer again, corrected.", fault.Message)
	if resuming {
		return prompt
	}
	return fmt.Sprintf("You were given this task:\n\n%s\n\nYou answered:\n\n%s\n\n%s", task, s.rejected, prompt)
}

// Judge fails a result whose final message is not valid, and strips a valid one
// of any code fence.
func (s *Schema) Judge(result *event.Result) {
	s.rejected = ""
	if result.FinalMessage != nil {
		s.rejected = *result.FinalMessage
	}
	answer := strings.TrimSpace(s.rejected)
	if body, fenced := strings.CutPrefix(answer, "```"); fenced && strings.HasSuffix(body, "```") {
		answer = strings.TrimSpace(strings.TrimPrefix(strings.TrimSuffix(body, "```"), "json"))
	}
	var value any
	if err := json.Unmarshal([]byte(answer), &value); err != nil {
		result.Fail(event.Failf(event.BadOutput, "the answer is not JSON: %v", err))
	} else if err := s.resolved.Validate(value); err != nil {
		result.Fail(event.Failf(event.BadOutput, "the answer does not satisfy the schema: %.2000v", err))
	} else {
		result.FinalMessage = &answer
	}
}
