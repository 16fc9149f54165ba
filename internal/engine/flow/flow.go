// Package flow is the language of docs/flows.md. It reads and checks a flow's
// file, evaluates its expressions, and takes its steps in order. It starts no
// process: a [Host] does each step's work.
//
// To add a kind of step, add it to the table kinds, and give the runner's
// doPass a case that does it.
package flow

import (
	"iter"
	"slices"

	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/userfile"
)

// The limits of a file, and of a run.
const (
	maxSteps  = 200
	maxPasses = 1000
)

// A Flow is a file that has been checked, with the values of its inputs.
type Flow struct {
	Source
	Inputs map[string]string
	// InputEnv has, as KEY=VALUE, the steps' variables that are made from inputs. Their names may show an input to be a secret.
	InputEnv []string
	// Defaults has the options that every step starts from.
	Defaults userfile.YAML
	Steps    []*Step
	// Whole is the file as JSON, with the prompts and schemas that it names in it.
	Whole []byte
	// ReadsChanges says that an expression needs to know what was changed.
	ReadsChanges bool

	answer template
}

// A Kind of step is named by the key that makes a step one.
type Kind string

// The kinds of step.
const (
	Agent   Kind = "prompt"
	Command Kind = "run"
	Group   Kind = "steps"
	// Builtin is work that reins does itself. Only the built-in flows have it.
	Builtin Kind = "builtin"
)

// kinds has the keys that each kind of step takes besides id, if and
// allow_failure: its own, and those options of a run.
var kinds = map[Kind]struct{ keys, options []string }{
	Agent:   {[]string{"prompt", "prompt_file", "instructions", "session", "env"}, agentOptions()},
	Command: {[]string{"run", "env"}, []string{"access", "writable", "readable", "network", "allow_net", "timeout", "only", "protect", "expect_changes"}},
	Group:   {[]string{"steps", "repeat", "until", "for_each", "parallel"}, nil},
	Builtin: {[]string{"builtin", "with"}, nil},
}

// agentOptions returns the options that are one agent's, and not the whole job's.
func agentOptions() (keys []string) {
	others := []string{"prompt", "prompt_file", "env", "flow", "inputs", "images", "preset", "rehearse"}
	for _, o := range option.Table {
		if o.Group != option.Delivery && o.Group != option.Job && !slices.Contains(others, o.Key) {
			keys = append(keys, o.Key)
		}
	}
	return keys
}

// Takes reports whether a step of this kind takes an option of a run.
func (k Kind) Takes(key string) bool { return slices.Contains(kinds[k].options, key) }

// A Step is one entry of a list of steps.
type Step struct {
	Kind Kind
	// ID is the step's own, or else one that no expression can name.
	ID string
	// Options has the options that the step gives. Its line is the step's.
	Options userfile.YAML
	// Run is a Command's text, and Builtin names the work of a Builtin.
	Run, Builtin string
	// Session is the step whose session this one continues.
	Session *Step
	// SideBySide says that other steps run at the same time.
	SideBySide bool
	Steps      []*Step

	condition, allowFailure *expression
	prompt, instructions    template
	env                     map[string]template
	repeat                  int
	until, forEach          *expression
	parallel                bool
}

// SetsEnv reports whether the step has variables of its own.
func (s *Step) SetsEnv() bool { return len(s.env) > 0 }

// All yields steps and the steps within them, in the order of the file.
func All(steps []*Step) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, s := range steps {
			if !yield(s) {
				return
			}
			for inner := range All(s.Steps) {
				if !yield(inner) {
					return
				}
			}
		}
	}
}
