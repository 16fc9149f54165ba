package harness

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/mcpfile"
	"github.com/reins/reins/stream"
)

// Codex runs the Codex CLI. It refuses a workspace outside git unless
// [reins.Spec.Args] has --skip-git-repo-check.
type Codex struct {
	Bin string
	// Dialect is codex, the default, or codex-app-server.
	Dialect event.Dialect
}

const (
	// codexPromptLimit is the most characters that Codex takes in one prompt.
	codexPromptLimit = 1 << 20
	codexOutsideGit  = "--skip-git-repo-check"
	codexGitHint     = "run it in a git repository, or pass `-- " + codexOutsideGit + "` to let it change files that git cannot restore"
)

// Describe implements [reins.Harness]. Only the app-server can be capped, since
// exec gives usage only when the turn is over. Only it takes MCP servers, since exec
// would need their secrets on its command line.
func (c Codex) Describe() reins.Agent {
	server := c.Dialect == event.CodexAppServer
	return reins.Agent{
		Name: "codex", Dialect: cmp.Or(c.Dialect, event.Codex), Access: everyAccess(), Credentials: []string{"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"},
		Untrusted: true, Model: true, Effort: true, Instructions: true, Writable: true, Network: true, Resume: true,
		Confinable: true, Unconfinable: c.unconfinable, Permissions: server, MaxTurns: server, MaxTokens: server, MCP: server, Images: true,
	}
}

// Command implements [reins.Harness].
func (c Codex) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, c, req)
}

func (c Codex) program() program { return program{"codex", c.Bin, "npm install -g @openai/codex"} }

func codexPath(env variables, name string) string { return env.path("CODEX_HOME", ".codex", name) }

// A codexSetup builds the command of one attempt.
type codexSetup struct {
	*request
	// own are the machine's and the user's files. loaded has the project's too, if it is trusted, and all has them anyway.
	own, loaded, all codexFiles
	// configured says that the project has a configuration of its own.
	configured bool
}

func (c Codex) command(req *request) {
	checkCodex(req)
	req.env.unset("CODEX_THREAD_ID CODEX_SESSION_ID")
	if req.Rehearsal != nil {
		req.env.unset("CODEX_* OPENAI_*")
		req.env.set("CODEX_API_KEY=" + dummyKey)
	}
	s := newCodexSetup(req)
	if c.Dialect == event.CodexAppServer {
		s.appServer()
	} else {
		s.exec()
	}
	amendCodex(req)
}

func checkCodex(req *request) {
	req.reserve(reserved{
		always:    "--sandbox -s --cd -C --worktree --last --cloud --remote --listen --",
		belowFull: "--dangerously-bypass-approvals-and-sandbox --yolo --full-auto --approve-for-me --add-dir",
		untrusted: "--trust --dangerously-bypass-hook-trust",
	})
	keys := reserved{
		belowFull: "sandbox* approval* permissions* default_permissions* features features.network_proxy*",
		atRead:    "mcp_servers* features.apps features.plugins",
		untrusted: "projects*",
	}
	if !req.Network {
		keys.belowFull += " web_search"
	}
	for i := range req.Args {
		flag, setting := findFlag(req.Args[i:], "--config -c --enable --disable")
		key := strings.TrimSpace(nameOf(setting))
		if flag == "--enable" || flag == "--disable" {
			key = "features." + key
		}
		req.checkReserved(keys, func(patterns string) (string, bool) { return key, matches(patterns, key) })
	}
	// Codex takes anything but a UUID for a name, and starts a new thread if it has none by that name.
	if req.Resume != "" && req.Baseline == nil && !isUUID(req.Resume) {
		req.fail(event.Failf(event.UnknownSession, "%q is not the id of a codex session, which is a UUID", req.Resume))
	}
	req.checkEffort("codex", "none minimal low medium high xhigh max ultra persistent")
}

func (s *codexSetup) exec() {
	// These flags must come before resume, which forgets whatever is not restated.
	s.pass("exec", "--json", "-C", s.Dir)
	if s.Access == event.AccessFull || s.Confined {
		s.pass("-s", "danger-full-access")
	}
	s.configure()
	if s.trusted && s.configured {
		s.pass("--dangerously-bypass-hook-trust")
	}
	s.option("--model", s.Model)
	s.pass(s.Args...)
	if s.Resume != "" {
		s.pass("resume", s.Resume)
	}
	s.passImages("--image")
	s.pass("-")
}

// appServer takes the same settings as exec, but few of its flags.
func (s *codexSetup) appServer() {
	if find(".git", s.project[0]) == "" && !slices.Contains(s.Args, codexOutsideGit) {
		s.fail(event.Failf(event.StartFailed, "%s is not in a git repository", s.Dir).WithHint(codexGitHint))
	}
	if slices.ContainsFunc(s.servers, func(server mcpfile.Server) bool { return server.Type == mcpfile.SSE }) {
		s.refuse("codex does not take MCP servers of the type sse", `use the server's "http" address, or another agent`)
	}
	s.pass("app-server")
	s.configure()
	key := s.env.get("CODEX_API_KEY")
	if key != "" { // The sign-in must not replace the user's saved one.
		s.set(`cli_auth_credentials_store="ephemeral"`)
	}
	s.pass(slices.DeleteFunc(slices.Clone(s.Args), func(arg string) bool { return arg == codexOutsideGit })...)
	s.cmd.Turn = func(turn *stream.Turn) {
		turn.Instructions = "" // The settings or the prompt have them.
		turn.APIKey = key
		turn.TrustHooks = s.trusted && s.configured
		if s.Access != event.AccessFull && !s.Confined {
			turn.Profile = codexProfileName
		}
	}
}

// set passes settings, each KEY=VALUE in TOML.
func (s *codexSetup) set(settings ...string) {
	for _, setting := range settings {
		s.pass("-c", setting)
	}
}

// setForCommands gives the agent's commands NAME=VALUE entries.
func (s *codexSetup) setForCommands(entries ...string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		s.set("shell_environment_policy.set." + name + "=" + tomlString(value))
	}
}

// configure passes the attempt's settings, and gives it its prompt.
func (s *codexSetup) configure() {
	// On Debian a login shell resets PATH, and commands would lose the user's toolchains.
	s.set(`approval_policy="never"`, "allow_login_shell=false", "features.unbounded_connection_retries=false")
	if s.Effort != "" {
		s.set("model_reasoning_effort=" + tomlString(s.Effort))
	}
	if r := s.Rehearsal; r != nil {
		s.set(`model_provider="rehearsal"`,
			`model_providers.rehearsal={name="rehearsal",base_url="`+r.URL+`/v1",env_key="CODEX_API_KEY",request_max_retries=2,stream_max_retries=0}`,
			`chatgpt_base_url="`+r.URL+`/backend-api/"`, `cli_auth_credentials_store="file"`, "check_for_update_on_startup=false",
			"analytics.enabled=false", "features.plugins=false", "features.apps=false")
	}
	s.withholdTools()
	s.withheld = s.env.present(s.withheld...)
	if s.Confined {
		s.confinedByReins()
	} else if s.Access != event.AccessFull {
		s.confineItself()
	}
	for _, name := range s.withheldNames() {
		s.setForCommands(name + "=") // Blanking a key leaves the user's own list of variables to withhold in force.
	}
	s.setForCommands(s.commandEnv()...)

	added := paragraphs(s.setTrust(), s.Instructions)
	// This setting replaces the user's own.
	instructions := paragraphs(s.loaded.text("developer_instructions"), added)
	s.cmd.Input = s.Prompt
	switch {
	case s.Resume != "": // A resumed thread keeps the instructions that it began with.
		s.cmd.Input = withInstructions(s.Prompt, s.Instructions)
	case !fitsArgument(tomlString(instructions)):
		s.cmd.Input = withInstructions(s.Prompt, added)
	case instructions != "":
		s.set("developer_instructions=" + tomlString(instructions))
	}
	if length := utf8.RuneCountInString(s.cmd.Input); length > codexPromptLimit {
		s.refuse(fmt.Sprintf("the prompt has %d characters, and codex takes at most %d", length, codexPromptLimit),
			"put the bulk in a file for the agent to read, or use another agent")
	}
}

// withholdTools takes away the tools which act outside the sandbox, or outside
// this machine, where the run's access does not allow that.
func (s *codexSetup) withholdTools() {
	if s.Access != event.AccessFull && !s.Network {
		s.set(`web_search="disabled"`) // With its own sandbox off, Codex makes a cached search live.
	}
	if s.Access != event.AccessRead {
		return
	}
	servers := object{}
	for _, file := range s.loaded {
		for name := range at[object](file, "mcp_servers") {
			servers[name] = object{"enabled": false}
		}
	}
	s.set("mcp_servers="+tomlValue(servers), "features.apps=false", "features.plugins=false") // Plugins bring servers of their own.
}

// setTrust trusts or distrusts a project with a configuration of its own, whatever
// the user has saved, and returns the instructions that Codex skips in a distrusted one.
func (s *codexSetup) setTrust() (skipped string) {
	if !s.configured {
		return ""
	}
	level := "trusted"
	if !s.trusted {
		level = "untrusted"
		s.after(s.warnOfRules)
		skipped = s.instructions(func(dir string) []string {
			return []string{filepath.Base(cmp.Or(find("AGENTS.override.md", dir), "AGENTS.md"))}
		})
	}
	projects := object{}
	for _, dir := range s.project {
		projects[dir] = object{"trust_level": level}
	}
	s.set("projects=" + tomlValue(projects))
	return skipped
}

// warnOfRules warns of each of an untrusted project's files that forbids a
// command. Codex skips them, and takes rules in no other way.
func (s *codexSetup) warnOfRules(result *reins.Result) {
	for _, dir := range s.project {
		for _, name := range matching(dir, ".codex/rules/*.rules") {
			if path := filepath.Join(dir, name); mentions("forbidden", path) {
				result.Warnings = append(result.Warnings, "codex skipped the rules in "+path+", which hold only with --trust-project")
			}
		}
	}
}

// confinedByReins says what Codex needs in reins's sandbox.
func (s *codexSetup) confinedByReins() {
	home := codexPath(s.env, "")
	v := vendor{
		hosts: "*.openai.com chatgpt.com *.chatgpt.com", variables: "CODEX_* OPENAI_BASE_URL", args: slices.Concat(s.cmd.Args, s.Args),
		settings: append(s.trustedFiles(".codex/config.toml"), home+"/config.toml", home+"/.env", "/etc/codex/config.toml"),
	}
	for _, name := range matching(home, "*.config.toml") {
		v.settings = append(v.settings, filepath.Join(home, name))
	}
	if s.given("--oss") { // Ollama and LM Studio listen there.
		v.hosts += " localhost:11434 localhost:1234"
	}
	s.need(v, reins.Folder{
		Path: home, Sessions: []string{"sessions"}, Kept: strings.Fields("auth.json *.sqlite *.sqlite-* installation_id"),
		Settings: strings.Fields("config.toml hooks.json AGENTS.md AGENTS.override.md .env rules/ skills/ plugins/ agents/ prompts/ tmp/ shell_snapshots/"),
		Absent:   []string{"environments.toml", "managed_config.toml"},
	})
	s.limit(s.pathLimits())
}

func (c Codex) unconfinable(spec reins.Spec) string {
	env := variables(spec.Env)
	config := readTOML(codexPath(env, "config.toml"))
	provider, store := at[string](config, "model_provider"), at[string](config, "cli_auth_credentials_store")
	switch {
	case at[string](at[object](config, "model_providers")[provider], "auth.command") != "":
		return signsInBy("codex", "a key helper")
	case provider == "amazon-bedrock" && env.get("AWS_BEARER_TOKEN_BEDROCK") == "":
		return signsInBy("codex", "cloud credentials")
	case len(env.present(c.Describe().Credentials...)) > 0:
	case store == "keyring", store == "auto" && !paths.Exists(codexPath(env, "auth.json")):
		return signsInBy("codex", "a keyring")
	}
	return ""
}

func (Codex) inspect(p prober, health *Health) {
	p.merged = true
	switch output, err := p.run("login", "status"); {
	case p.key != "":
		if err == nil && strings.Contains(output, "ChatGPT") {
			health.overridden(p.key)
		}
	case err == nil && strings.Contains(output, "API key"):
		health.signedIn("saved API key")
	case err == nil:
		health.signedIn("saved login")
	case strings.Contains(output, "Not logged in"):
		health.signedOut("run `codex login`, or set CODEX_API_KEY (it ignores OPENAI_API_KEY)")
	}
	if health.Sandbox == event.SandboxReins {
		return
	}
	if _, err := p.run("sandbox", "--", "true"); err != nil {
		health.lacks("its sandbox does not start: "+err.Error(), sandboxRemedy("bubblewrap"), event.AccessRead, event.AccessWorkspace)
	}
}

func (Codex) models(p prober) (names []string, err error) {
	output, err := p.run("debug", "models", "--bundled")
	for model := range parseRecord(output).Get("models").Items() {
		if model.Get("visibility").Is("list") {
			names = append(names, model.Get("slug").Str())
		}
	}
	return names, err
}
