package harness

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// codexFiles are files of Codex's configuration, of which a later one outranks an earlier.
type codexFiles []object

// newCodexSetup reads the files that bear on one attempt.
func newCodexSetup(req *request) *codexSetup {
	s := &codexSetup{request: req, configured: find(".codex", req.project...) != ""}
	users := codexPath(req.env, "config.toml")
	own := []string{"/etc/codex/config.toml", users}
	if _, name := findFlag(req.Args, "--profile -p"); name != "" {
		own = append(own, codexPath(req.env, name+".config.toml"))
	}
	for _, path := range own {
		var file object
		if err := toml.Unmarshal(userfile.Settings(path), &file); err != nil {
			req.fail(event.Failf(event.StartFailed, "cannot read %s: %v", path, err).WithHint("correct that file"))
		}
		s.own = append(s.own, file)
	}
	s.all = slices.Clone(s.own)
	for _, path := range filesIn(".codex/config.toml", req.project...) {
		if path != paths.Resolve(users) {
			s.all = append(s.all, readTOML(path))
		}
	}
	s.loaded = s.own
	if req.trusted {
		s.loaded = s.all
	}
	return s
}

// text returns the value that the files give one setting.
func (files codexFiles) text(path string) (value string) {
	for _, file := range files {
		value = cmp.Or(at[string](file, path), value)
	}
	return value
}

// codexRules are the rules of a permission profile, with those of the profiles that it extends.
type codexRules struct {
	// access is read, write or deny, by absolute pattern or by special name, such as :root.
	access  map[string]string
	domains object
	// listed is set if commands may read only what access lists.
	listed bool
}

// rules returns those of the profile that the files select.
func (s *codexSetup) rules(files codexFiles) codexRules {
	var names []string
	var chain codexFiles // what each file says of each profile, with the weakest first
	name := files.text("default_permissions")
	for name != "" && !strings.HasPrefix(name, ":") && !slices.Contains(names, name) {
		var profile codexFiles
		for _, file := range files {
			part, _ := at[object](file, "permissions")[name].(object)
			profile = append(profile, part)
		}
		names = append(names, name)
		chain = append(profile, chain...)
		name = profile.text("extends")
	}
	rules := codexRules{access: map[string]string{}, domains: object{}}
	for _, part := range chain {
		maps.Copy(rules.domains, at[object](part, "network.domains"))
		for path, value := range at[object](part, "filesystem") {
			s.addRule(rules.access, path, value)
		}
	}
	rules.listed = name == "" && len(rules.access) > 0
	return rules
}

// addRule takes in one entry of a profile's table of files: a path's access, or a table of that for the paths below it.
func (s *codexSetup) addRule(access map[string]string, path string, value any) {
	switch {
	case path == ":workspace_roots" || path == ":project_roots":
		path = literal(s.Dir)
	case !strings.HasPrefix(path, ":"):
		path = s.absolutePattern(s.Dir, path)
	}
	switch value := value.(type) {
	case string:
		access[path] = strings.Replace(value, "none", "deny", 1) // That is its older name.
	case object:
		for below, level := range value {
			s.addRule(access, filepath.Join(path, below), level)
		}
	}
}

// pathLimits returns the paths that the user's profile or the project's denies.
func (s *codexSetup) pathLimits() (limits pathLimits) {
	for _, files := range []codexFiles{s.own, s.all} {
		for pattern, access := range s.rules(files).access {
			switch {
			case !filepath.IsAbs(pattern):
			case access == "deny":
				limits.unreadable = append(limits.unreadable, pattern)
			case access == "read" && s.canWrite(unescaped(pattern)):
				limits.unwritable = append(limits.unwritable, pattern)
			}
		}
	}
	return limits
}

// tomlString quotes text for TOML, which reads a JSON string once DEL is escaped too.
func tomlString(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // Bad UTF-8 is replaced.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// tomlValue returns a string, a number, a boolean or a table of them as TOML on one line.
func tomlValue(value any) string {
	switch value := value.(type) {
	case string:
		return tomlString(value)
	case object:
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entries = append(entries, tomlString(key)+"="+tomlValue(value[key]))
		}
		return "{" + strings.Join(entries, ",") + "}"
	}
	return fmt.Sprint(value)
}
