package harness

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/paths"
	"github.com/reins/reins/internal/userfile"
)

// checkClaudeProject refuses a trusted run whose project would let the editing
// tools out of the workspace. No flag takes such a rule back, and to skip the
// project's settings is to skip its skills, agents and servers too. What they say
// of commands needs no check: Claude Code ignores it once none may leave the sandbox.
func checkClaudeProject(req reins.Request, env environ) error {
	if req.Access != event.AccessWorkspace || !trusted(req) {
		return nil
	}
	folders := projectOf(req.Dir)
	places := folders.places()
	if main, _, ok := strings.Cut(places[len(places)-1], "/.git/worktrees/"); ok {
		folders = append(folders, main) // A worktree shares its repository's local settings.
	}
	for _, dir := range folders {
		for _, name := range []string{"settings.local.json", "settings.json"} {
			path := filepath.Join(dir, ".claude", name)
			if path == filepath.Join(paths.Resolve(claudeHome(env)), "settings.json") {
				continue // These are the user's.
			}
			if entry := outwardEntry(req, env, dir, path); entry != "" && (name != "settings.json" || claudeTrusts(env, places)) {
				return event.Failf(event.Unsupported, "claude cannot be kept to the workspace, because %q in %s lets it edit files elsewhere", entry, path).
					WithHint("narrow that entry, name its folder with --writable, or drop --trust-project")
			}
		}
	}
	return nil
}

// outwardEntry returns an entry of the settings at path, which belong to the
// folder dir, that allows edits where the run does not, or "".
func outwardEntry(req reins.Request, env environ, dir, path string) string {
	var settings struct {
		Permissions struct {
			Allow   []any `json:"allow"`
			Folders []any `json:"additionalDirectories"`
		} `json:"permissions"`
	}
	if text, err := userfile.Read(path); err != nil || !decode(text, &settings) {
		return "" // Claude Code, too, ignores a file that it cannot read.
	}
	outside := func(place string) bool {
		if rest, ok := strings.CutPrefix(place, "~"); ok {
			place = filepath.Join(env.get("HOME"), rest)
		} else if !filepath.IsAbs(place) {
			place = filepath.Join(paths.Resolve(req.Dir), place)
		}
		return !slices.ContainsFunc(append([]string{req.Dir}, req.Writable...), func(open string) bool { return within(paths.Resolve(open), paths.Resolve(place)) })
	}
	for _, entry := range settings.Permissions.Folders {
		if folder, _ := entry.(string); outside(folder) {
			return folder
		}
	}
	for _, entry := range settings.Permissions.Allow {
		rule, _ := entry.(string)
		tool, pattern, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
		// In a rule, an absolute path starts with two slashes, and one stands for the project.
		if strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "//") {
			pattern = dir + pattern
		}
		if namesEditingTool(tool) && (strings.Trim(pattern, "*") == "" || outside(pattern)) {
			return rule
		}
	}
	return ""
}

// claudeTrusts reports whether the user's saved grants may cover one of the
// places. Without one, Claude Code ignores what a project's shared settings allow.
func claudeTrusts(env environ, places []string) bool {
	var state struct {
		Projects map[string]struct {
			Trusted bool `json:"hasTrustDialogAccepted"`
		} `json:"projects"`
	}
	decodeFile(filepath.Join(cmp.Or(env.get("CLAUDE_CONFIG_DIR"), env.get("HOME")), ".claude.json"), &state)
	for folder, saved := range state.Projects {
		if saved.Trusted && holdsAny(paths.Resolve(folder), places) {
			return true
		}
	}
	return false
}
