// Package option has the one table of a run's options, and what follows from it.
//
// To add an option, add a row to [Table], add a field of the same name to
// job.Spec, and use the field. A field of that name in reins.Spec gets its
// value too. Then run `go test ./internal/base/option -update`, which rewrites
// spec/run.schema.json and the tables in docs/run.md.
package option

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reins/reins/event"
)

// An Option is one row of the table. A row with only Key, Group and Help is the
// safe kind: nothing inherits it, a checkout needs trust to set it, and only a
// fleet's worker with full access accepts it.
type Option struct {
	// Key is its name in JSON and YAML. Its field has that name without the underscores.
	Key string
	// Short is the one-letter form of its flag, whose name is Key with dashes.
	Short string
	Group Group
	// Help is a phrase in lower case. A word in back quotes names the flag's value.
	Help string
	// Default says what holds when the option is left out. More is added in the manual, as Markdown.
	Default, More string
	// Choices lists its values, if they are fixed.
	Choices []string
	Is      Trait
	// Carried says in which ways a spec that leaves it out gets it from another.
	Carried Way
	// With names the option that it was chosen for. It is not inherited from a
	// resumed job or a settings file that has another value for that one.
	With string
	// HiddenBy names an option that answers the same question. A spec that gives that one does not inherit this.
	HiddenBy string
	// Safe is the one value, if any, that can only narrow a run.
	Safe string
	// NoFleet, if set, says that it has no meaning in a fleet, and what to do instead.
	NoFleet string
}

// A Group is a heading in the help and the manual.
type Group string

// A Trait is a set of facts about an option.
type Trait int

const (
	// Path says that its values are paths, which are made absolute before they are stored.
	Path Trait = 1 << iota
	// File is a Path whose content reins reads, and sends along to a fleet.
	File
	// Secret says that its text may hold a secret, which is masked before it is stored.
	Secret
	// MayBeEmpty lets its flag be given an empty text, or 0.
	MayBeEmpty
	// NoFlag says that the commands take it in some other way.
	NoFlag
	// NeedsSupport refuses it unless the agent's description has the field of the same name set.
	NeedsSupport
	// NeedsGit refuses it outside a git repository.
	NeedsGit
	// Confined says that it runs and widens nothing outside the sandbox, so any worker accepts it.
	Confined
	// Narrows lets a checkout that is not trusted set it, to its Safe value or to a tighter limit.
	Narrows
	// Command says that it is a shell command. One from a checkout's settings file runs at the checkout's root.
	Command
	// PerRun keeps it out of settings files.
	PerRun
	// UserOnly keeps it out of a checkout's settings file, even a trusted one, and out of a posted spec.
	UserOnly
	// AddsUp joins a settings file's list to the run's own.
	AddsUp
	// ForWriting says that a run with read access does not take it from a settings file.
	ForWriting
	// ForNewJobs says that a resume does not take it from a settings file.
	ForNewJobs
)

// A Way is a set of the ways in which one spec follows from another.
type Way int

const (
	// ByResume is from a job to the job that resumes it.
	ByResume Way = 1 << iota
	// BySession is from the latest job of a session that is resumed by its own id, in the same workspace.
	BySession
	// BySettings is from a settings file. It carries every option, so no row names it.
	BySettings
)

// Has reports whether o has any of the traits.
func (o Option) Has(traits Trait) bool { return o.Is&traits != 0 }

// FlagName returns the name of o's flag, without the leading dashes.
func (o Option) FlagName() string { return strings.ReplaceAll(o.Key, "_", "-") }

// Find returns the option with the given key.
func Find(key string) (Option, bool) {
	if i := slices.IndexFunc(Table, func(o Option) bool { return o.Key == key }); i >= 0 {
		return Table[i], true
	}
	return Option{}, false
}

// Reword returns a refusal of a spec with its texts as [AsKeys] words them.
func Reword(refusal *event.Cause) *event.Cause {
	return event.Failf(refusal.Code, "%s", AsKeys(refusal.Message)).WithHint(AsKeys(refusal.Hint))
}

// AsKeys words a text for someone who writes specs in JSON or YAML. Texts name
// options by their flags, and each of those becomes its key, in quotes.
func AsKeys(text string) string {
	return regexp.MustCompile(`--[a-z-]+`).ReplaceAllStringFunc(text, func(flag string) string {
		if i := slices.IndexFunc(Table, func(o Option) bool { return o.FlagName() == flag[2:] }); i >= 0 {
			return `"` + Table[i].Key + `"`
		}
		return flag
	})
}
