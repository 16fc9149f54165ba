package harness

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// grokTools are the names of the tools that Grok's rules can have. It refuses a flag with any other.
const grokTools = "Bash Read Edit Write Grep Glob MCPTool WebFetch WebSearch"

// grokLimits are the settings that only narrow a run of Grok.
type grokLimits struct {
	pathLimits
	// logins are the patterns of the credentials that Grok itself must keep from its tools.
	logins []string
	// skipped are the deny rules that Grok skips in an untrusted project.
	skipped []string
	// profile is its sandbox. For workspace access that is the user's own, if it allows no more.
	profile string
}

func readGrokLimits(req *request) grokLimits {
	users := readTOML(grokPath(req.env, "config.toml"))
	// Grok reads Claude Code's settings besides its own.
	own := []claudeFile{claudeUserFile(req, "settings.json"), grokRules(req.Dir, users)}
	projects := claudeProjectFiles(req)
	for _, dir := range req.project {
		projects = append(projects, grokRules(dir, readTOML(dir+"/.grok/config.toml")))
	}
	limits := grokLimits{pathLimits: claudePathLimits(req, append(own, projects...))}
	needed := append(filesIn(grokReadsOfClaude, req.env.home(".claude")), grokPath(req.env, ""))
	limits.logins = req.credentials(grokPath(req.env, "auth.json"), needed...)
	for _, file := range projects {
		for _, rule := range file.texts("permissions.deny") {
			if tool, argument := splitRule(rule); !req.trusted && matches(grokTools+" mcp__*", tool) && !strings.HasPrefix(argument, "!") {
				limits.skipped = append(limits.skipped, rule)
			}
		}
	}

	name := cmp.Or(req.env.get("GROK_SANDBOX"), at[string](users, "sandbox.profile"))
	profile := at[object](readTOML(grokPath(req.env, "sandbox.toml")), "profiles")[name]
	for _, pattern := range texts(profile, "deny", "") {
		limits.unreadable = append(limits.unreadable, req.absolutePattern(req.Dir, pattern))
	}
	custom := profile != nil && !matches("off none devbox read-only readonly strict", name)
	widens := cmp.Or(at[string](profile, "extends"), "workspace") != "workspace" ||
		slices.ContainsFunc(texts(profile, "read_write", ""), func(dir string) bool { return !req.canWrite(dir) })
	switch {
	case req.Access == event.AccessFull || req.Confined:
		limits.profile = "off"
	case !custom, widens, req.Network && at[bool](profile, "restrict_network"):
		limits.profile = "workspace"
	default:
		limits.profile = name
	}
	return limits
}

// grokRules returns the deny rules of one of Grok's files, which are about the
// folder dir, as Claude Code's settings. In Grok's, one slash starts an absolute path.
func grokRules(dir string, file object) claudeFile {
	settings := object{}
	add(settings, "permissions.deny", texts(file, "permission.deny", "")...)
	for _, rule := range at[[]any](file, "permission.rules") {
		for tool := range strings.FieldsSeq(grokTools) {
			if at[string](rule, "action") == "deny" && matches("any "+strings.ToLower(strings.TrimSuffix(tool, "Tool")), cmp.Or(at[string](rule, "tool"), "any")) {
				add(settings, "permissions.deny", tool+"("+at[string](rule, "pattern")+")")
			}
		}
	}
	return claudeFile{root: "/", dir: dir, settings: settings}
}

// pass gives Grok the rules, with those that keep the user's credentials from it.
func (l grokLimits) pass(req *request) {
	var rules []string
	for _, rule := range l.skipped {
		switch tool, argument := splitRule(rule); {
		case namesPaths(rule):
		case argument == "":
			rules = append(rules, tool)
		default: // A comma would end the rule.
			rules = append(rules, tool+"("+strings.ReplaceAll(argument, ",", "*")+")")
		}
	}
	unreadable := slices.Concat(l.unreadable, l.logins)
	// Its searches leave out only the paths that a rule names from the workspace.
	for _, path := range req.deniedPaths(l.unreadable) {
		if relative, inside := strings.CutPrefix(path, req.Dir+"/"); inside {
			unreadable = append(unreadable, literal(relative))
		}
	}
	// Its patterns have no escapes, so any character stands for a special one.
	plain := strings.NewReplacer(`\\`, "?", `\*`, "?", `\?`, "?", `\[`, "?", `\]`, "?", `\{`, "?", `\}`, "?", ",", "?")
	for tool, patterns := range map[string][]string{"Read": unreadable, "Edit": l.unwritable} {
		for _, pattern := range patterns {
			pattern = plain.Replace(strings.TrimSuffix(pattern, "/**"))
			rules = append(rules, tool+"("+pattern+")", tool+"("+pattern+"/**)")
		}
	}
	slices.Sort(rules)
	for _, rule := range slices.Compact(rules) {
		req.option("--deny", rule)
	}
}

// guardMentions keeps Grok from attaching a denied file that a prompt names as @PATH
// or @PATH:LINES, which it would do whatever its rules say.
func (l grokLimits) guardMentions(req *request, prompt string) string {
	patterns := slices.Concat(l.unreadable, l.logins)
	isDenied := func(path string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern+"/**", path) })
	}
	return regexp.MustCompile(`@+\S+`).ReplaceAllStringFunc(prompt, func(mention string) string {
		name, _, _ := strings.Cut(strings.TrimLeft(mention, "@"), ":")
		path := paths.From(req.Dir, name)
		if target, err := paths.Real(path); err == nil && (isDenied(path) || isDenied(target)) {
			return strings.ReplaceAll(mention, "@", "@"+guard)
		}
		return mention
	})
}

// checkACP refuses a run whose rules would not hold, since over ACP Grok takes none by flag.
func (l grokLimits) checkACP(req *request) {
	for _, rule := range l.skipped {
		if !req.Confined || !namesPaths(rule) { // reins's sandbox holds the rules about paths.
			req.refuse("over ACP, grok would skip the untrusted project's rule that denies "+rule, "use --dialect grok, or --trust-project")
		}
	}
}
