package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/job"
)

// A Spec describes one run. It is a [job.Spec] with the methods that the runner needs.
type Spec job.Spec

// Entrants say who races.
type Entrants = option.Entrants

// A Duration is a [time.Duration] above zero, written as 90s, 20m, 1h30m, 7d or
// bare seconds. It is also a [flag.Value].
type Duration = userfile.Duration

// A Document is JSON that is given by the Path of its file, or Inline. In a run
// spec it is a string or an object.
type Document = userfile.Document

func (s Spec) clone() Spec {
	option.Of(&s).Copy(option.Of(&s))
	return s
}

// anchor makes the paths absolute, so that s means the same to a process in another folder.
func (s *Spec) anchor() error {
	*s = s.clone()
	if s.Resume == "" { // A resumed job brings its own folder.
		s.Dir = cmp.Or(s.Dir, ".")
	}
	return option.Of(s).Anchor(filepath.Abs)
}

func (s Spec) needsWorktree() bool { return s.Worktree || s.Branch != "" || s.Push || s.PR }

// passesOn reports whether an entry of Env is the bare name of a variable that this process has.
func passesOn(entry string) bool {
	_, set := os.LookupEnv(entry)
	return set
}

// take gives s the values that from has for the keys, even if they are zero.
func (s *Spec) take(from Spec, keys ...string) {
	for _, key := range keys {
		option.Of(s).Field(key).Set(option.Of(&from).Field(key))
	}
}

// drop leaves out the options that unwanted selects.
func (s *Spec) drop(unwanted func(option.Option) bool) {
	for _, o := range option.Table {
		if unwanted(o) {
			option.Of(s).Clear(o.Key)
		}
	}
}

func (s Spec) caps() policy.Caps {
	return policy.Caps{Turns: s.MaxTurns, Tokens: s.MaxTokens, Budget: s.Budget}
}

func (s Spec) scope() workspace.Scope { return workspace.Scope{Only: s.Only, Protect: s.Protect} }

// DecodeSpec reads one JSON object, whose keys override defaults. A key whose
// value is null or empty counts as left out, so it never cancels a default. An
// unknown key is an error that names it.
func DecodeSpec(text []byte, defaults Spec) (Spec, error) {
	var members map[string]json.RawMessage
	if err := userfile.Decode(text, &members); err != nil {
		return Spec{}, malformed(err)
	}
	if members == nil {
		return Spec{}, malformed(errors.New("the value must be an object"))
	}
	s := defaults.clone()
	values := option.Of(&s)
	given := len(members)
	maps.DeleteFunc(members, s.leavesOut)
	if len(members) < given {
		text, _ = json.Marshal(members) // They were read as JSON.
	}
	if err := userfile.Decode(text, &s); err != nil {
		return Spec{}, malformed(err)
	}
	for _, o := range option.Table {
		if members[o.Key] != nil && !values.Give(o) {
			return Spec{}, event.Failf(event.Usage, "%s must be above 0", o.Key).WithHint("leave a cap out to have none")
		}
	}
	return s, nil
}

// leavesOut reports whether a member of a spec says nothing, where s has the defaults.
func (s *Spec) leavesOut(key string, value json.RawMessage) bool {
	if _, known := option.Find(key); !known {
		return false
	}
	inside := func() []byte { return bytes.TrimSpace(value[1 : len(value)-1]) }
	switch value[0] {
	case 'n': // null
		return true
	case '"':
		var text string
		return json.Unmarshal(value, &text) == nil && strings.TrimSpace(text) == ""
	case '[':
		return len(inside()) == 0
	case '{': // With no default to cancel, it is the schema that allows any JSON.
		return len(inside()) == 0 && option.Of(s).IsSet(key)
	}
	return false
}

func malformed(err error) error {
	if fault, ok := errors.AsType[*userfile.DecodeError](err); ok {
		err = errors.New(fault.Fault)
	}
	return event.Failf(event.Usage, "%v", err).
		WithHint("a run spec is one JSON object whose keys are the flags of reins run, with underscores")
}

// encode returns the text from which [DecodeSpec] gets s back, but for its Stdin.
func (s Spec) encode() ([]byte, error) {
	text, err := json.Marshal(s)
	if err != nil || len(s.Off) == 0 {
		return text, err
	}
	var members map[string]json.RawMessage
	err = json.Unmarshal(text, &members)
	for _, key := range s.Off {
		if field := option.Of(&s).Field(key); err == nil && field.IsValid() {
			members[key], err = json.Marshal(field.Interface())
		}
	}
	text, _ = json.Marshal(members) // They were read as JSON.
	return text, err
}
