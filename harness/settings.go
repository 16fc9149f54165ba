package harness

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
)

// An object holds an agent's settings, most of which are not ours to know.
// A path names one of them by its keys, between dots.
type object = map[string]any

// readJSON returns a file's settings, or nil if it is missing or malformed, as its agent will then say.
func readJSON(path string) (settings object) {
	text := withoutComments(userfile.Settings(path))
	if len(text) == 0 || json.Unmarshal(text, &settings, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return nil
	}
	return settings
}

// readTOML is readJSON for TOML.
func readTOML(path string) (settings object) {
	_ = toml.Unmarshal(userfile.Settings(path), &settings)
	return settings
}

// withoutComments returns JSON less the comments that most agents allow in their settings.
func withoutComments(text []byte) []byte {
	if len(text) == 0 || jsontext.Value(text).IsValid() {
		return text
	}
	return regexp.MustCompile(`("(?:[^"\\]|\\.)*")|//.*|(?s:/\*.*?\*/)`).ReplaceAll(text, []byte("$1"))
}

// mentions reports whether any of the files holds text.
func mentions(text string, files ...string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return bytes.Contains(userfile.Settings(file), []byte(text)) })
}

// at returns the setting at a path, or zero if it is missing or no T.
func at[T any](settings any, path string) T {
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := settings.(object)
		settings = parent[key]
	}
	value, _ := settings.(T)
	return value
}

// texts returns the strings in the list at a path. Given a key, the list holds objects, which have the strings there.
func texts(settings any, path, key string) (all []string) {
	for _, entry := range at[[]any](settings, path) {
		text, _ := entry.(string)
		if key != "" {
			text = at[string](entry, key)
		}
		if text != "" {
			all = append(all, text)
		}
	}
	return all
}

// put sets the setting at a path.
func put(settings object, path string, value any) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		settings[key] = value
		return
	}
	if _, isObject := settings[key].(object); !isObject {
		text, _ := settings[key].(jsontext.Value)
		settings[key], _ = members(text) // What is no object is replaced.
	}
	put(settings[key].(object), rest, value)
}

// add appends items to the list at a path.
func add[T any](settings object, path string, items ...T) {
	for _, item := range items {
		put(settings, path, append(at[[]any](settings, path), item))
	}
}

// extend returns the text of some settings with the run's own put in, each at its path. Errors call them name.
func (req *request) extend(name string, text []byte, own object) string {
	settings, err := members(withoutComments(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err != nil {
		req.fail(event.Failf(event.StartFailed, "cannot add this run's settings to %s: %v", name, err).WithHint("make it a JSON object"))
	}
	for path, value := range own {
		put(settings, path, value)
	}
	return encode(settings)
}

// members returns those of a JSON object as they were written, since the order of rules can matter.
func members(text []byte) (settings object, err error) {
	var written map[string]jsontext.Value
	if len(bytes.TrimSpace(text)) > 0 {
		err = userfile.Decode(text, &written)
	}
	settings = object{}
	for key, value := range written {
		settings[key] = value
	}
	return settings, err
}

// encode returns settings as JSON, with each object's keys in order.
func encode(settings object) string {
	text, _ := json.Marshal(settings, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // It holds only what JSON can.
	return string(text)
}
