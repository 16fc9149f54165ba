// Package presets says which agent and model does which job. [LoadCatalog]
// lists the agents, and a [Preset] binds them to seats such as coder.high and
// reviewer. Both are built in, and users add their own in
// $XDG_CONFIG_HOME/reins, by default ~/.config/reins.
//
// A wrong file or name gives an [*event.Cause] with the code [event.Usage],
// whose message names the file, the seat and the fault, one fault a line.
package presets

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
)

// A Preset binds seats to agents and models.
type Preset struct {
	Name string
	// File is where it was read from. It is empty for a built-in preset.
	File string
	// Warnings name what is allowed but may be a mistake.
	Warnings []string
	// Seats has the seats' names: coder, reviewer and fixer after any others, and tiers from low to high.
	Seats []string

	// seats has a key such as "reviewer", or one for each tier, such as "coder.low".
	seats map[string][]Binding
}

// Load reads and validates a preset. An argument that has a slash or ends in
// .json is a path. Any other is a name, which is looked for in the user's
// presets folder and then among the built-in presets, never in the current folder.
func Load(nameOrPath string) (Preset, error) {
	isPath := strings.Contains(nameOrPath, "/") || strings.HasSuffix(nameOrPath, ".json")
	file := nameOrPath
	if !isPath {
		file = userfile.ConfigPath("presets", nameOrPath+".json")
	}
	text, err := userfile.Read(file)
	switch {
	case err == nil:
		return parse(file, text)
	case isPath || !userfile.Absent(err):
		return Preset{}, event.Failf(event.Usage, "%v", err).WithHint("give a preset's file, or a name from reins presets list")
	case slices.Contains(builtinNames(), nameOrPath):
		return loadBuiltin(nameOrPath)
	}
	return Preset{}, event.Failf(event.Usage, "unknown preset %q", nameOrPath).
		WithHint("use one of " + strings.Join(Names(), ", ") + ", or a path such as ./team.json")
}

// Builtin returns the built-in presets, also those that a user's preset hides.
func Builtin() (all []Preset, err error) {
	for _, name := range builtinNames() {
		preset, err := loadBuiltin(name)
		if err != nil {
			return nil, err
		}
		all = append(all, preset)
	}
	return all, nil
}

// Names lists, sorted, the user's presets and the built-in ones.
func Names() []string {
	entries, _ := os.ReadDir(userfile.ConfigPath("presets")) // most users have no such folder
	names := append(builtinNames(), stems(entries)...)
	slices.Sort(names)
	return slices.Compact(names)
}

func builtinNames() []string {
	entries, _ := embedded.ReadDir(".") // an embedded root always lists
	return stems(slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == catalogFile }))
}

// stems returns the names of the JSON files among entries, without the hidden ones that editors leave.
func stems(entries []fs.DirEntry) (names []string) {
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !entry.IsDir() && entry.Name()[0] != '.' {
			names = append(names, name)
		}
	}
	return names
}

func loadBuiltin(name string) (Preset, error) {
	text, _ := embedded.ReadFile(name + ".json") // The name is that of a built-in file.
	preset, err := parse(name+".json", text)
	preset.File = ""
	return preset, err
}

func parse(path string, text []byte) (Preset, error) {
	catalog, err := LoadCatalog()
	if err != nil {
		return Preset{}, err
	}
	var file struct {
		header
		Name  string              `json:"name"`
		Seats map[string]seatJSON `json:"seats"`
	}
	r := resolver{report: report{file: path}, catalog: catalog, seats: map[string][]Binding{}}
	if !r.decode(text, &file, &file.header, "preset/v1") {
		return Preset{}, r.err()
	}
	if len(file.Seats) == 0 {
		r.faultf(`no seats; add "seats": {"coder": {"agent": "AGENT", "model": "MODEL"}}`)
	}
	for _, role := range slices.Sorted(maps.Keys(file.Seats)) {
		r.addRole(role, file.Seats[role])
	}
	if err := r.err(); err != nil {
		return Preset{}, err
	}
	slices.SortStableFunc(r.names, func(a, b string) int {
		return slices.Index(roles, strings.Split(a, ".")[0]) - slices.Index(roles, strings.Split(b, ".")[0])
	})
	name := cmp.Or(file.Name, strings.TrimSuffix(filepath.Base(path), ".json"))
	return Preset{Name: name, File: path, Warnings: r.warnings, Seats: r.names, seats: r.seats}, nil
}

// A Binding is one way to fill a seat. Exactly one of Agent and Wrapper is set.
type Binding struct {
	// Agent is an id in the catalog.
	Agent string
	// Wrapper is the absolute path of an outside program that obeys the wrapper contract.
	Wrapper string
	Model   string

	// The rest are zero where the preset leaves them to the run.
	Dialect event.Dialect
	Effort  string
	Access  event.Access
	Timeout time.Duration
}

var (
	roles = []string{"coder", "reviewer", "fixer"}
	tiers = []string{"low", "medium", "high"}
)

// Seat returns a seat's binding followed by its fallbacks, in the order to try
// them. The name is a role and perhaps a tier, as in "coder.high". The tier
// defaults to medium, and a role with one binding has it in every tier.
func (p Preset) Seat(name string) ([]Binding, error) {
	role, tier, hasTier := strings.Cut(name, ".")
	if !hasTier {
		tier = "medium"
	}
	for _, key := range []string{role, role + "." + tier} {
		if bindings, ok := p.seats[key]; ok && slices.Contains(tiers, tier) {
			return slices.Clone(bindings), nil
		}
	}
	return nil, event.Failf(event.Usage, "preset %s has no seat %q", p.Name, name).WithHint("use one of: " + strings.Join(p.Seats, ", "))
}
