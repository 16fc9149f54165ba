package harness

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/internal/parse/jsonv"
)

// This file holds Claude Code to workspace access by its own sandbox.

// claudeMountPoints are the names in a writable folder that the sandbox mounts over while a command runs.
const claudeMountPoints = `
	.bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc .git/config.lock
	.claude/.cc-writes .claude/agents .claude/commands .claude/hooks .claude/launch.json .claude/loop.md .claude/output-styles
	.claude/routines .claude/scheduled_tasks.json .claude/settings.json .claude/settings.local.json .claude/skills
	.claude/workflows .claude`

// confineItself turns the sandbox on, and returns the lines of shell to run before each command.
func (s *claudeSetup) confineItself() string {
	private := newCaches(s.request)
	put(s.settings, "sandbox.enabled", true)
	put(s.settings, "sandbox.failIfUnavailable", true)
	put(s.settings, "sandbox.autoAllowBashIfSandboxed", true)
	put(s.settings, "sandbox.allowUnsandboxedCommands", false)
	add(s.settings, "permissions.allow", "Bash") // Even in the sandbox, a command with a variable in it would need approval.
	add(s.settings, "sandbox.filesystem.allowWrite", private.dir)
	add(s.settings, "sandbox.filesystem.allowRead", s.Readable...) // It hides some credentials by itself.
	if runtime.GOOS == "darwin" {
		put(s.settings, "sandbox.network.allowLocalBinding", true) // On Linux each command has a loopback of its own.
	}
	switch {
	case s.Network:
		add(s.settings, "permissions.allow", "WebFetch", "WebSearch")
		add(s.settings, "sandbox.network.allowedDomains", "*")
	case s.trusted:
		add(s.settings, "permissions.deny", "WebFetch", "WebSearch") // The project's rules may allow them.
	}
	for _, file := range s.files[1:] {
		s.checkProjectFile(file)
		add(s.settings, "sandbox.network.deniedDomains", file.texts("sandbox.network.deniedDomains")...)
	}
	for _, name := range s.env.present(s.withheldNames()...) {
		add(s.settings, "sandbox.credentials.envVars", object{"name": name, "mode": "deny"})
	}
	// For its tools Read(.env) holds at any depth, but for commands only at the top.
	limits := claudePathLimits(s.request, s.files)
	add(s.settings, "sandbox.filesystem.denyRead", s.deniedPaths(limits.unreadable)...)
	add(s.settings, "sandbox.filesystem.denyWrite", s.deniedPaths(limits.unwritable)...)

	absent := missing(claudeMountPoints, s.writable...)
	s.after(func(result *reins.Result) {
		removePlaceholders(absent, false)
		// The sandbox makes a folder of its own in each one that the shell moves to.
		visited := map[string]bool{}
		eachClaudeRecord(s.request, result, func(record jsonv.Value) { visited[record.Get("cwd").Str()] = true })
		for dir := range visited {
			if s.canWrite(dir) && find(".claude/.cc-writes", dir) != "" {
				removePlaceholders(filesIn(".claude/.cc-writes .claude", dir), false)
			}
		}
	})
	return s.commandSetup(private.entries...) + s.ignorePlaceholders(absent, private.dir+"/gitignore")
}

// ignorePlaceholders returns lines of shell that make git ignore what the sandbox mounts at
// the absent paths, on which `git add -A` would fail. They write the patterns to the file ignored.
func (s *claudeSetup) ignorePlaceholders(absent []string, ignored string) string {
	gitDir := s.project.gitDir()
	if runtime.GOOS != "linux" || gitDir == "" {
		return ""
	}
	var patterns strings.Builder
	for _, path := range absent {
		// .claude is a real folder, in which the agent may make files of its own.
		if relative, inside := strings.CutPrefix(path, s.project[0]+"/"); inside && filepath.Base(path) != ".claude" {
			patterns.WriteString("\n/" + literal(relative))
		}
	}
	config := s.save("gitconfig", "[core]\nexcludesFile = "+tomlString(ignored)+"\n")
	// The new file takes the place of the user's own, and so starts as a copy of that.
	const usersOwn = `"$(git config --path core.excludesFile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")"`
	// Other repositories, such as those that tests make, are left alone.
	setting := shell.Quote("includeIf.gitdir:"+literal(gitDir)+".path") + "=" + shell.Quote(config)
	return "[ -e " + shell.Quote(ignored) + " ] || { command cat " + usersOwn + "; printf '%s\\n' " + shell.Quote(patterns.String()) + "; } >" + shell.Quote(ignored) + " 2>/dev/null\n" +
		`export GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }"` + shell.Quote(setting) + "\n"
}

// checkProjectFile refuses a trusted run whose project would let the editing
// tools out of the workspace. No flag takes such a rule back, and to skip the
// project's settings is to skip its skills, agents and servers too. What they say
// of commands needs no check: Claude Code ignores it once none may leave the sandbox.
func (s *claudeSetup) checkProjectFile(file claudeFile) {
	entry := s.outwardEntry(file)
	if !s.trusted || entry == "" {
		return
	}
	// Unless the user has saved trust for the folder, Claude Code ignores what its shared settings allow.
	saved := readJSON(s.env.path("CLAUDE_CONFIG_DIR", "", ".claude.json"))
	if filepath.Base(file.path) != "settings.json" || s.project.trustedIn(at[object](saved, "projects"), "hasTrustDialogAccepted") {
		s.refuse(fmt.Sprintf("claude cannot be kept to the workspace, because %q in %s lets it edit files elsewhere", entry, file.path),
			"narrow that entry, name its folder with --writable, or drop --trust-project")
	}
}

// outwardEntry returns an entry of a project's settings that allows edits where the run does not, or "".
func (s *claudeSetup) outwardEntry(file claudeFile) string {
	outside := func(place string) bool {
		place = paths.ExpandHome(place, s.env.get("HOME"))
		return strings.HasPrefix(place, "~") || !s.canWrite(paths.From(s.Dir, place)) // The first is another user's home.
	}
	for _, folder := range file.texts("permissions.additionalDirectories") {
		if outside(folder) {
			return folder
		}
	}
	for _, rule := range file.texts("permissions.allow") {
		tool, pattern := splitRule(rule)
		// In a rule, an absolute path starts with two slashes, and one stands for the project.
		if strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "//") {
			pattern = filepath.Dir(filepath.Dir(file.path)) + pattern
		}
		if namesEditingTool(tool) && (strings.Trim(pattern, "*") == "" || outside(pattern)) {
			return rule
		}
	}
	return ""
}

// replaceUserSettings gives Claude Code a copy of the user's settings without the
// entries that would widen its access, if there are any: no flag takes one back.
func (s *claudeSetup) replaceUserSettings() {
	const otherName = "cowork_settings.json"
	s.env.unset("CLAUDE_CODE_USE_COWORK_PLUGINS")
	narrowed := readJSON(s.files[0].path)
	if !narrow(narrowed, s.Network) {
		return
	}
	if other := claudePath(s.env, otherName); narrow(readJSON(other), s.Network) {
		s.refuse("claude cannot be kept to the workspace, because both "+s.files[0].path+" and "+other+" allow more",
			"take the allow rules and the sandbox's settings out of "+otherName)
	}
	s.settings, s.copied = narrowed, true
	// To leave the user out of --setting-sources would drop their skills, agents and
	// rules too. This variable only changes the names of their settings and of their plugins' folder.
	s.env.set("CLAUDE_CODE_USE_COWORK_PLUGINS=1")
	s.env.setDefault("CLAUDE_CODE_PLUGIN_CACHE_DIR", claudePath(s.env, "plugins"))
}

// narrow removes the entries of settings that reach outside the workspace, and reports whether there were any.
func narrow(settings object, network bool) bool {
	before := encode(settings)
	if allowed := at[[]any](settings, "permissions.allow"); allowed != nil {
		put(settings, "permissions.allow", slices.DeleteFunc(allowed, func(entry any) bool {
			rule, _ := entry.(string)
			return namesEditingTool(rule) || !network && matches("WebFetch* WebSearch*", rule) // A rule for WebFetch opens its domain to commands too.
		}))
	}
	if at[[]any](settings, "permissions.additionalDirectories") != nil {
		put(settings, "permissions.additionalDirectories", []any{})
	}
	// New ways out of the sandbox keep coming, so only those keys stay that reins overrides, or that are known to be none.
	safe := `enabled failIfUnavailable autoAllowBashIfSandboxed allowUnsandboxedCommands filesystem network credentials
		deny* denied* allowManaged* strictAllowlist allowRead ignoreViolations ripgrep bwrapPath socatPath
		enableWeakerNestedSandbox` // Many containers have no sandbox without the last.
	if network {
		safe += " allowedDomains allowLocal* httpProxyPort socksProxyPort tlsTerminate enableWeakerNetworkIsolation"
	}
	for _, path := range []string{"sandbox", "sandbox.filesystem", "sandbox.network"} {
		maps.DeleteFunc(at[object](settings, path), func(key string, value any) bool {
			list, isList := value.([]any)
			empty := value == false || isList && len(list) == 0
			return !empty && !matches(safe, key)
		})
	}
	return encode(settings) != before
}
