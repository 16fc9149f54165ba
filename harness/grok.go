package harness

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/images"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/stream"
)

// Grok runs Grok Build. Its workspace sandbox always lets commands use the
// network, and takes no further writable folders.
type Grok struct {
	Bin string
	// Dialect is grok, the default, grok-messages or acp.
	Dialect event.Dialect
	// Contract runs it with exactly the arguments that spec/WRAPPER-CONTRACT.md
	// promises, which allow only full access and the default dialect.
	Contract bool
}

// Describe implements [reins.Harness].
func (g Grok) Describe() reins.Agent {
	credentials := []string{"XAI_API_KEY", "GROK_CODE_XAI_API_KEY"}
	if g.Contract {
		return reins.Agent{Name: "grok", Dialect: event.Grok, Access: []event.Access{event.AccessFull}, Credentials: credentials, Model: true, Resume: true}
	}
	access, acp := everyAccess(), g.Dialect == event.ACP
	if acp { // There it ignores the flags that withhold tools.
		access = []event.Access{event.AccessWorkspace, event.AccessFull}
	}
	return reins.Agent{
		Name: "grok", Dialect: cmp.Or(g.Dialect, event.Grok), Access: access, Credentials: credentials,
		Untrusted: true, Model: true, Effort: true, Instructions: true, Network: true, Resume: true, MaxTurns: true, MaxTokens: true,
		Confinable: true, Unconfinable: grokUnconfinable, Permissions: acp, MCP: acp, Images: !acp,
	}
}

// Command implements [reins.Harness].
func (g Grok) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, g, req)
}

func (g Grok) program() program { return program{"grok", g.Bin, "npm install -g @xai-official/grok"} }

func grokPath(env variables, name string) string { return env.path("GROK_HOME", ".grok", name) }

// grokReadsOfClaude is what Grok heeds in Claude Code's folder, besides the rules in its settings.
const grokReadsOfClaude = "CLAUDE.md skills agents rules"

func (g Grok) command(req *request) {
	setGrokEnv(req)
	req.cmd.Watch = watchGrok
	if g.Contract {
		setUpGrokCommands(req)
		passGrokContract(req)
		return
	}
	checkGrok(req)
	limits := readGrokLimits(req)
	session := openGrokSession(req, limits.profile)
	instructions := grokInstructions(req)
	if req.Confined {
		needGrok(req)
		req.limit(limits.pathLimits)
	} else if req.ownSandbox() {
		req.env.set(newCaches(req).entries...)
	}
	setUpGrokCommands(req)
	if g.Dialect == event.ACP {
		limits.checkACP(req)
		passGrokACP(req, limits.guardMentions(req, withInstructions(req.Prompt, instructions)), session.profile)
		return
	}

	prompt := req.Prompt
	// A resumed session keeps the instructions that it began with.
	if req.Resume != "" || !fitsArgument(instructions) {
		prompt, instructions = withInstructions(prompt, instructions), ""
	}
	prompt = limits.guardMentions(req, prompt)
	format := "streaming-json"
	if g.Dialect == event.GrokMessages {
		format = "streaming-messages-json"
		req.after(session.amendSpend)
	}
	req.pass("--prompt-file", saveGrokPrompt(req, notAsCommand(prompt)), "--verbatim", "--cwd", req.Dir, "--output-format", format, "--always-approve")
	if req.Access == event.AccessRead {
		// The read-only sandbox would leave a workspace under /tmp writable.
		req.pass("--tools=read_file,grep,list_dir", "--disallowed-tools=search_tool,use_tool", "--deny=Bash", "--deny=Edit", "--deny=Write")
	} else {
		req.pass("--sandbox", session.profile)
	}
	if req.Access != event.AccessRead && !req.given("--disallowed-tools") {
		// These wait for a person, or put work off until after the run.
		req.pass("--disallowed-tools=ask_user_question,enter_plan_mode,exit_plan_mode,send_feedback,scheduler_create,scheduler_delete,scheduler_list")
	}
	if req.Resume == "" {
		// The native stream names its session only when it ends well.
		req.pass("--session-id", session.id)
		req.cmd.SessionID = session.id
	}
	req.option("--resume", req.Resume)
	req.option("--model", req.Model)
	req.option("--effort", req.Effort)
	req.option("--rules", instructions)
	limits.pass(req)
	if req.Confined && !req.Network && !req.given("--disable-web-search") {
		req.pass("--disable-web-search") // It runs at the vendor, past our proxy.
	}
	if req.MaxTurns > 0 {
		req.option("--max-turns", strconv.Itoa(req.MaxTurns))
	}
	if !req.given("--background-wait-timeout --no-wait-for-background") {
		req.option("--background-wait-timeout", strconv.Itoa(int(req.backgroundWait().Seconds())))
	}
	req.pass(req.Args...)
}

// passGrokACP completes a command for `grok agent stdio`.
func passGrokACP(req *request, prompt, profile string) {
	// A shared leader process would run the tools outside this run's sandbox and process tree.
	req.pass("--sandbox", profile, "agent", "--no-leader")
	if req.OnPermission == nil {
		req.pass("--always-approve")
	}
	req.option("--model", req.Model)
	req.pass(req.Args...)
	req.pass("stdio")
	req.cmd.Input = notAsCommand(prompt)
	req.cmd.Turn = func(turn *stream.Turn) {
		turn.Instructions = ""
		turn.Network = true
		turn.Sandboxed = req.Access == event.AccessWorkspace
	}
}

// passGrokContract passes the arguments that spec/WRAPPER-CONTRACT.md promises.
func passGrokContract(req *request) {
	if strings.HasPrefix(req.Prompt, "-") {
		req.option("--single", req.Prompt)
	} else {
		req.pass("-p", req.Prompt)
	}
	req.pass("-m", req.Model, "--cwd", req.Dir, "--output-format", "streaming-json", "--always-approve")
	if req.Resume != "" {
		// The program may keep its sessions elsewhere, so it decides whether it knows one.
		checkGrokResume(req, "off")
		req.pass("--resume", req.Resume)
	}
}

// saveGrokPrompt saves a prompt with the request's images. Grok reads a .json file as blocks of content.
func saveGrokPrompt(req *request, prompt string) string {
	if len(req.Images) == 0 {
		return req.save("grok-prompt.txt", prompt)
	}
	blocks := []object{{"type": "text", "text": prompt}}
	for _, image := range req.Images {
		blocks = append(blocks, object{"type": "image", "mimeType": images.Type(image), "data": images.Base64(image)})
	}
	return req.save("grok-prompt.json", encode(object{"type": "acp", "content": blocks}))
}

func checkGrok(req *request) {
	req.reserve(reserved{
		always: `--permission-mode --sandbox --output-format --json-schema --cwd --worktree -w --resume -r
			--continue -c --session-id -s --single -p --prompt-file --prompt-json --leader`,
		atRead:    "--tools --disallowed-tools --allow --allowedTools --agent",
		untrusted: "--trust",
	})
	if req.Effort == "" {
		return
	}
	// Grok refuses a level that is not on a model's menu, but drops any level for a model that has no menu.
	model := at[object](readJSON(grokPath(req.env, "models_cache.json")), "models")[req.Model]
	if model != nil && len(at[[]any](model, "info.reasoning_efforts")) == 0 && !at[bool](model, "info.supports_reasoning_effort") {
		req.checkEffort(req.Model, "")
	}
}

func setGrokEnv(req *request) {
	req.env.unset("GROK_SESSION_ID")
	if r := req.Rehearsal; r != nil {
		req.env.unset("GROK_* XAI_*")
		req.env.set("XAI_API_KEY="+dummyKey, "GROK_XAI_API_BASE_URL="+r.URL+"/v1", "GROK_CLI_CHAT_PROXY_BASE_URL="+r.URL+"/v1",
			"GROK_CODE_BACKEND_URL="+r.URL, "GROK_OAUTH2_ISSUER="+r.URL, "GROK_OAUTH2_CLIENT_ID=rehearsal",
			"GROK_DISABLE_AUTOUPDATER=1", "GROK_TELEMETRY_ENABLED=0", "GROK_ERROR_REPORTING=0",
			"GROK_MAX_RETRIES=2", "GROK_TURN_TRANSIENT_RETRY=0",
			// These requests look like turns, and would use up steps.
			"GROK_TURN_SUMMARY=0", "GROK_TITLE_REFRESH=0", "GROK_SESSION_RECAP=0")
	}
	req.env.set("GROK_FOLDER_TRUST=1")
	if req.trusted {
		req.env.set("GROK_FOLDER_TRUST=0") // Turning the gate off trusts the project for this process alone.
	}
}

// setUpGrokCommands keeps the agent's keys from its commands. It prefers a setting to
// a shell of ours where that is enough, since TMPDIR may allow no program.
func setUpGrokCommands(req *request) {
	keys := req.env.present(req.withheld...)
	// Our setting would replace the user's own list of variables to withhold.
	hasOwn := len(req.env.present("GROK_CONFIG", "GROK_CONFIG_PATH")) > 0 || mentions("shell_environment_policy", grokPath(req.env, "config.toml"))
	if len(keys) > 0 && !hasOwn {
		req.env.set("GROK_CONFIG=" + encode(object{"shell_environment_policy": object{"exclude": keys}}))
	}
	setup := req.commandSetup()
	switch {
	case req.Confined || req.ownSandbox():
		// Its settings can take variables from commands, but give them none. It also puts
		// a login shell's PATH first, where the system's toolchains would hide the user's.
		setup += "export PATH=" + shell.Quote(cmp.Or(req.env.get("PATH"), "/usr/bin")) + `:"$PATH"` + "\n"
	case req.Access == event.AccessRead || len(keys) == 0 || !hasOwn:
		return
	}
	req.env.set("GROK_SHELL=" + req.wrapShell(req.env.get("GROK_SHELL"), setup))
}

// grokInstructions returns what to add to the system prompt: the request's
// instructions, and the project's, which Grok skips in an untrusted folder.
func grokInstructions(req *request) string {
	// No flag overrides the trust that the user has saved.
	if !req.trusted && req.project.trustedIn(at[object](readTOML(grokPath(req.env, "trusted_folders.toml")), "folders"), "trusted") {
		req.refuseToLoad(`.grok/hooks .grok/config.toml .grok/plugins .grok/lsp.json .mcp.json .envrc
			.claude/settings.json .claude/settings.local.json .claude/plugins .cursor/hooks.json .cursor/mcp.json`,
			"Grok has been told to trust this folder, so it would load", "take the trust back with /hooks-untrust in grok")
	}
	if req.trusted || req.Resume != "" {
		return req.Instructions
	}
	skipped := req.instructions(func(dir string) []string {
		return slices.Concat([]string{"CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENT.md", "AGENTS.md"},
			matching(dir, ".grok/rules/*.md"), matching(dir, ".claude/rules/*.md"))
	})
	return paragraphs(skipped, req.Instructions)
}

func needGrok(req *request) {
	settings := append(req.trustedFiles(".grok/config.toml"), grokPath(req.env, "config.toml"))
	req.need(vendor{hosts: "*.x.ai grok.com *.grok.com", variables: "GROK_* XAI_*", settings: settings}, reins.Folder{
		Path: grokPath(req.env, ""), Sessions: []string{"sessions"}, Kept: []string{"auth.json"},
		Settings: strings.Fields(`config.toml managed_config.toml requirements.toml sandbox.toml trusted_folders.toml hooks-paths lsp.json
			hooks/ installed-plugins/ plugins/ skills/ agents/ commands/ rules/ workflows/ bundled/ vendor/ bin/`),
		Absent: strings.Fields("trusted-hook-projects trusted-plugins AGENT.md AGENTS.md Agents.md CLAUDE.md CLAUDE.local.md Claude.md"),
	})
	req.cmd.Needs.Readable = filesIn("settings.json "+grokReadsOfClaude, req.env.home(".claude"))
}

func grokUnconfinable(spec reins.Spec) string {
	env := variables(spec.Env)
	if env.get("GROK_AUTH_PROVIDER_COMMAND") != "" || mentions("auth_provider_command", grokPath(env, "config.toml")) {
		return signsInBy("grok", "a key helper")
	}
	if began := at[string](grokSummary(env, spec.Resume), "sandbox_profile"); began != "" && began != "off" {
		return "the session began in grok's own sandbox, which it cannot leave"
	}
	return ""
}

func watchGrok(line string) *reins.Cause {
	switch {
	case strings.Contains(line, "not found locally"):
		// Grok would go on to wait for a sign-in in a browser.
		return event.Failf(event.UnknownSession, "%s", line)
	case strings.Contains(line, "sandbox could not"):
		// After some of these it would go on unconfined.
		return noSandbox(line)
	case strings.Contains(line, "unknown effort level"):
		return event.Failf(event.Unsupported, "%s", line).WithHint("use a level that the model has, or drop --effort")
	}
	return nil
}

func (Grok) inspect(p prober, health *Health) {
	if paths.Exists(grokPath(p.env, "auth.json")) {
		health.signedIn("saved login")
		if p.key != "" {
			health.lacks("the saved login overrides "+p.key, "run `grok logout` if runs should bill the key")
		}
	} else if p.key == "" {
		// Its configuration may supply a key in other ways.
		if output, err := p.run("models"); err == nil && strings.Contains(output, "not authenticated") {
			health.signedOut("run `grok login`, or set XAI_API_KEY")
		}
	}
	p.checkBubblewrap(health, "bubblewrap", "bwrap")
}

func (Grok) models(p prober) ([]string, error) { return p.list(`^\s*[*-] +(\S+)`, "models") }
