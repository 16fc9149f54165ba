package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
)

// A claudeSetup is what one attempt adds to the settings that Claude Code finds itself.
type claudeSetup struct {
	*request
	// files has the user's settings and then the project's, whether or not Claude Code loads them.
	files    []claudeFile
	settings object
	// copied is set if the settings began as a copy of the user's.
	copied bool
}

// passClaudeSettings gives an attempt its settings, and the environment that goes with them.
func passClaudeSettings(req *request) {
	s := &claudeSetup{request: req, files: append([]claudeFile{claudeUserFile(req, "settings.json")}, claudeProjectFiles(req)...), settings: object{}}
	if req.ownSandbox() {
		s.replaceUserSettings()
	}
	s.restateRules()
	s.withholdVariables()
	if req.Confined {
		s.confinedByReins()
	}
	script := req.commandSetup()
	if req.ownSandbox() {
		script = s.confineItself()
	}
	if req.Access != event.AccessRead {
		// This runs before each command. It does not reach hooks and servers, which
		// run outside Claude Code's sandbox and must not load what a command has cached.
		req.env.set("CLAUDE_ENV_FILE=" + req.save("claude-env.sh", script+string(userfile.Settings(req.env.get("CLAUDE_ENV_FILE")))))
	}
	// Claude Code's own sandbox applies these rules to commands too.
	for _, pattern := range req.credentials(claudePath(req.env, ".credentials.json"), claudePath(req.env, "")) {
		add(s.settings, "permissions.deny", "Read(/"+pattern+")")
	}
	for _, path := range req.Readable {
		add(s.settings, "permissions.allow", "Read(/"+literal(path)+")")
	}
	for _, server := range req.servers {
		add(s.settings, "permissions.allow", "mcp__"+server.Name)
	}
	if req.Rehearsal != nil && req.trusted {
		// The project's settings may name another endpoint, and these outrank them.
		put(s.settings, "env.ANTHROPIC_BASE_URL", req.Rehearsal.URL)
		for provider := range strings.FieldsSeq(claudeClouds + " GATEWAY") {
			put(s.settings, "env.CLAUDE_CODE_USE_"+provider, "")
		}
	}
	if len(s.settings) == 0 {
		return
	}
	text := encode(s.settings)
	if s.copied || !fitsArgument(text) { // The user's settings may hold secrets, which arguments would show.
		text = req.save("claude-settings.json", text)
	}
	req.option("--settings", text)
}

// restateRules adds the rules that can only narrow the run, from the files that Claude Code does not load.
func (s *claudeSetup) restateRules() {
	for _, kind := range []string{"deny", "ask"} {
		delete(at[object](s.settings, "permissions"), kind)
		// A rule can make exceptions to those before it, so the user's go last.
		for i, file := range slices.Backward(s.files) {
			if i == 0 && s.copied || i > 0 && !s.trusted {
				add(s.settings, "permissions."+kind, file.rules(s.request, "permissions."+kind)...)
			}
		}
	}
}

// withholdVariables keeps from commands the variables that the settings say they must not see.
func (s *claudeSetup) withholdVariables() {
	// This has Claude Code keep every secret from its commands. It also overrides
	// the permission mode, and leaves empty files such as package.json and ~/.bash_profile
	// behind. Below full access reins therefore turns it off, and withholds the secrets itself.
	const scrub = "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"
	scrubs := isOn(s.env.get(scrub))
	for _, file := range s.files {
		s.withheld = append(s.withheld, texts(file.settings, "sandbox.credentials.envVars", "name")...)
		scrubs = scrubs || isOn(at[any](file.settings, "env."+scrub))
	}
	switch {
	case !scrubs:
	case s.Access != event.AccessFull:
		s.withheld = append(s.withheld, s.env.secret()...)
		s.env.set(scrub + "=0")
		put(s.settings, "env."+scrub, "0")
	default:
		absent := slices.Concat(missing(claudeMountPoints+`
			.env .env.local .env.development .env.development.local .env.production .env.production.local .env.test .env.test.local
			.npmrc .yarnrc .yarnrc.yml bunfig.toml package.json package-lock.json pnpm-lock.yaml yarn.lock node_modules/.bin node_modules`, s.Dir),
			missing(".bash_aliases .bash_profile .bashrc .bunfig.toml .gitconfig .netrc .npmrc .profile .yarnrc .yarnrc.yml .zshrc", s.env.get("HOME")))
		s.after(func(*reins.Result) { removePlaceholders(absent, true) })
	}
}

// isOn reports whether Claude Code takes the value of a variable for true.
func isOn(value any) bool { return matches("1 true yes on", strings.ToLower(fmt.Sprint(value))) }

// confinedByReins turns Claude Code's own sandbox off, and says what it needs in reins's.
func (s *claudeSetup) confinedByReins() {
	home := claudePath(s.env, "")
	v := vendor{
		hosts: "*.anthropic.com claude.ai *.claude.ai claude.com *.claude.com", variables: "ANTHROPIC_* CLAUDE_CODE_*",
		settings: append(s.trustedFiles(".claude/settings.json .claude/settings.local.json"), home+"/settings.json", claudeManagedSettings),
	}
	switch claudeCloud(s.env, s.files[0].settings) {
	case "BEDROCK", "MANTLE", "ANTHROPIC_AWS":
		v.hosts += " *.amazonaws.com *.api.aws"
		v.variables += " AWS_*"
	case "VERTEX", "ANTHROPIC_GOOGLE_CLOUD":
		v.hosts += " *.googleapis.com"
	case "FOUNDRY":
		v.hosts += " *.azure.com login.microsoftonline.com"
		v.variables += " AZURE_*"
	}
	s.need(v, reins.Folder{
		Path: home, Sessions: []string{"projects"}, Kept: []string{".credentials.json"}, Beside: []string{s.env.home(".claude.json")},
		Settings: strings.Fields("settings.json CLAUDE.md plugins/ hooks/ skills/ agents/ commands/ rules/ output-styles/ workflows/ dev-mods/ shell-snapshots/ session-env/"),
		Absent:   []string{".config.json"}, // It would displace ~/.claude.json.
	})
	s.limit(claudePathLimits(s.request, s.files))
	put(s.settings, "sandbox.enabled", false)
	s.env.set("IS_SANDBOX=1") // Without it, root may not skip approvals.
	if s.Access == event.AccessWorkspace {
		// Where settings forbid skipping approvals, Claude Code falls back on rules.
		add(s.settings, "permissions.allow", "Bash", "Edit", "Write", "NotebookEdit", "Read", "WebFetch", "WebSearch")
	}
	if !s.Network {
		add(s.settings, "permissions.deny", "WebSearch") // It runs at the vendor, past our proxy.
	}
}

const (
	claudeManagedSettings = "/etc/claude-code/managed-settings.json"
	claudeClouds          = "BEDROCK MANTLE ANTHROPIC_AWS VERTEX ANTHROPIC_GOOGLE_CLOUD FOUNDRY"
)

// claudeCloud returns the cloud through which the variables or the user's settings have Claude Code reach its model, or "".
func claudeCloud(env variables, settings object) string {
	for cloud := range strings.FieldsSeq(claudeClouds) {
		if name := "CLAUDE_CODE_USE_" + cloud; isOn(env.get(name)) || isOn(at[any](settings, "env."+name)) {
			return cloud
		}
	}
	return ""
}

func claudeUnconfinable(spec reins.Spec) string {
	env := variables(spec.Env)
	users := claudePath(env, "settings.json")
	switch {
	case claudeCloud(env, readJSON(users)) != "" && len(env.present("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")) == 0:
		return signsInBy("claude", "cloud credentials")
	case mentions(`"apiKeyHelper"`, users, claudeManagedSettings):
		return signsInBy("claude", "a key helper")
	}
	return ""
}
