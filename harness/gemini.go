package harness

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/parse/mcpfile"
	"github.com/reins/reins/stream"
)

// Gemini runs Gemini CLI over ACP.
type Gemini struct{ Bin string }

// Describe implements [reins.Harness].
func (g Gemini) Describe() reins.Agent {
	return reins.Agent{
		Name: "gemini", Dialect: event.ACP, Access: readOrFull(), Credentials: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		Confinable: true, Unconfinable: g.unconfinable,
		Untrusted: true, Permissions: true, Model: true, Instructions: true, Resume: true, MaxTurns: true, MaxTokens: true, MCP: true, Images: true,
	}
}

// Command implements [reins.Harness].
func (g Gemini) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, g, req)
}

func (g Gemini) program() program {
	return program{"gemini", g.Bin, "npm install -g @google/gemini-cli"}
}

func geminiPath(env variables, name string) string {
	return env.path("GEMINI_CLI_HOME", "", ".gemini/"+name)
}

var geminiSystemFolders = []string{"/etc/gemini-cli", "/Library/Application Support/GeminiCli"}

// geminiReadPolicy outranks the rules of the user, the project and extensions.
const geminiReadPolicy = `[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
`

func (Gemini) command(req *request) {
	req.reserve(reserved{
		always:    "--approval-mode --yolo -y --prompt -p --resume -r --session-id --session-file --worktree -w",
		belowFull: "--admin-policy",
		untrusted: "--skip-trust",
	})
	untrusted := !req.trusted
	startGeminiOrFork(req, "gemini", ".gemini .env")
	setGeminiEnv(req)
	needGemini(req)
	// Its own redaction has no flag or variable, and would take every token of the user's too.
	req.setUpBash("GEMINI_CLI_IN_SHELL")
	if req.Access == event.AccessRead {
		if dir := geminiSystemPolicies(); dir != "" {
			req.refuse("gemini cannot enforce read access, because the policies in "+dir+" displace reins's own", "use another agent")
		}
		req.option("--admin-policy", req.save("gemini-read.toml", geminiReadPolicy))
	}
	req.option("--model", req.Model)
	req.pass(req.Args...)
	skipped := []string{"GEMINI.md", "AGENTS.md"}
	if req.trusted { // Even if that is only for its servers' sake, it reads the first itself.
		skipped = skipped[1:]
	}
	promptOverACP(req, req.allInstructions(untrusted, skipped...), escapedForGemini(req.servers))

	telemetryFile := captureTelemetry(req, "GEMINI", slices.Concat(
		req.trustedFiles(".gemini/settings.json"), filesIn("settings.json system-defaults.json", geminiSystemFolders...),
		[]string{geminiPath(req.env, "settings.json"), req.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), req.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")})...)
	req.cmd.Used = func(session string) event.Spend { return geminiSpend(req, session) }
	req.cmd.LastFailure = func(session string) string { return geminiLastFailure(req, session) }
	req.after(func(result *reins.Result) { amendGemini(req, result, readTelemetry(telemetryFile)) })
}

// startGeminiOrFork begins the command of Gemini CLI or of its fork Qwen Code, which
// would load the named files of a project that it trusts.
func startGeminiOrFork(req *request, agent, loaded string) {
	if len(req.servers) > 0 {
		req.refuseToLoad(loaded, agent+" starts MCP servers only in a project that it trusts, and would then load", "use another agent")
		req.trusted = true
	}
	// It asks before it acts, unless every answer would be yes.
	if req.needsNoApproval() && req.OnPermission == nil {
		req.pass("--acp", "--approval-mode=yolo")
	} else {
		req.pass("--acp", "--approval-mode=default")
	}
}

// promptOverACP gives its prompt, instructions and servers to an ACP agent that has its model by flag.
func promptOverACP(req *request, instructions string, servers mcpfile.Servers) {
	req.cmd.Input = notAsCommand(req.Prompt)
	req.cmd.Turn = func(turn *stream.Turn) { turn.Model, turn.Instructions, turn.Servers = "", instructions, servers }
}

// escapedForGemini keeps Gemini CLI from taking a $ in a server's variables and headers, as in a password, for a reference.
func escapedForGemini(servers mcpfile.Servers) mcpfile.Servers {
	servers = slices.Clone(servers)
	for i, server := range servers {
		escaped := server.MapValues(strings.NewReplacer("$", `\$`).Replace)
		servers[i].Env, servers[i].Headers = escaped.Env, escaped.Headers
	}
	return servers
}

// geminiSystemPolicies returns the folder of an administrator's policies, if it holds any.
func geminiSystemPolicies() string {
	for _, dir := range filesIn("policies", geminiSystemFolders...) {
		if matching(dir, "*.toml") != nil {
			return dir
		}
	}
	return ""
}

func setGeminiEnv(req *request) {
	if r := req.Rehearsal; r != nil {
		req.Model = cmp.Or(req.Model, "gemini-2.5-pro")
		req.env.unset("GEMINI_* GOOGLE_*")
		req.env.set("GEMINI_API_KEY="+dummyKey, "GOOGLE_GEMINI_BASE_URL="+r.URL, "GEMINI_CLI_NO_RELAUNCH=true")
		req.env.set("GOOGLE_VERTEX_BASE_URL="+r.URL, "CODE_ASSIST_ENDPOINT="+r.URL) // A trusted project's settings may choose another way to sign in.
		// No flag or variable carries these, and it ignores system settings that root does not own.
		if path := geminiPath(req.env, "settings.json"); !paths.Exists(path) {
			req.fail(paths.Replace(path, []byte(`{"security": {"auth": {"selectedType": "gemini-api-key"}},
"general": {"maxAttempts": 2, "enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}}`)))
		}
	}
	if !req.trusted && find(".env", req.project...) != "" {
		// It takes these even from a checkout that it distrusts, unless they are set, if only to nothing.
		for name := range strings.FieldsSeq("GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION") {
			req.env.setDefault(name, "")
		}
	}
	// This outranks the user's saved trust, either way.
	req.env.set("GEMINI_CLI_TRUST_WORKSPACE=" + strconv.FormatBool(req.trusted))
}

func needGemini(req *request) {
	home := geminiPath(req.env, "")
	v := vendor{
		hosts:     "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com accounts.google.com aiplatform.googleapis.com",
		variables: "GEMINI_* GOOGLE_GEMINI_* GOOGLE_VERTEX_* GOOGLE_CLOUD_ACCESS_TOKEN CODE_ASSIST_*",
		settings:  append(req.trustedFiles(".gemini/.env .env"), home+"/settings.json", home+"/.env"),
	}
	if location := req.env.get("GOOGLE_CLOUD_LOCATION"); location != "" {
		v.hosts += " " + location + "-aiplatform.googleapis.com"
	}
	req.need(v, reins.Folder{
		Path: home, Sessions: []string{"tmp"}, Kept: strings.Fields("oauth_creds.json google_accounts.json gemini-credentials.json projects.json"),
		Settings: strings.Fields("settings.json trustedFolders.json .env GEMINI.md extensions/ policies/ commands/ skills/ agents/ tmp/bin/"),
	})
}

// geminiSignIn returns the way to sign in that the user has chosen, or "".
func geminiSignIn(env variables) string {
	return at[string](readJSON(geminiPath(env, "settings.json")), "security.auth.selectedType")
}

func (g Gemini) unconfinable(spec reins.Spec) string {
	env := variables(spec.Env)
	switch method := geminiSignIn(env); {
	case len(env.present(g.Describe().Credentials...)) > 0:
	case env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" || matches("vertex-ai compute-default-credentials", method):
		return signsInBy("gemini", "cloud credentials")
	case method != "" && find("oauth_creds.json gemini-credentials.json", geminiPath(env, "")) == "" && !mentions("API_KEY", geminiPath(env, ".env")):
		return signsInBy("gemini", "a keyring")
	}
	return ""
}

// eachGeminiMessage visits what the attempt wrote to a session's files, and reports whether it could.
func eachGeminiMessage(req *request, session string, visit func(jsonv.Value)) (read bool) {
	if !isUUID(session) {
		return false
	}
	projects := geminiPath(req.env, "tmp")
	for _, name := range matching(projects, "*/chats/session-*-"+session[:8]+".jsonl") {
		read = eachRecord(filepath.Join(projects, name), 0, func(message jsonv.Value) {
			if req.wrote(message) {
				visit(message)
			}
		})
	}
	return read
}

// amendGemini corrects a result. The stream gives tokens only for a turn that
// ends well. The telemetry has them all, and else the session's file has most.
func amendGemini(req *request, result *reins.Result, seen telemetry) {
	// It writes in batches, so the last ones are lost if it is killed.
	if spend := seen.spend(); spend.Tokens() >= max(result.Spend.Tokens(), 1) && !stopped(result) {
		checkFinish(result, seen.lastReason())
		result.Spend = spend
		return
	}
	if result.SessionID == nil || !isUUID(*result.SessionID) {
		return
	}
	if !result.Spend.Complete || result.Cause != nil {
		// The file lacks the responses that were thrown away, so only a request that was refused leaves it whole.
		refused := result.Cause != nil && (result.Cause.Code.Temporary() || result.Cause.ExitCode() == 3)
		if spend := geminiSpend(req, *result.SessionID); spend.Tokens() >= result.Spend.Tokens() {
			spend.Complete = spend.Complete && (refused || result.Spend.Complete)
			result.Spend = spend
		}
	}
	// Neither counts sub-agents, or the calls with which auto chooses a model.
	routed := result.Model != nil && strings.HasPrefix(*result.Model, "auto")
	if routed || stopped(result) || sessionFile(geminiPath(req.env, "tmp"), "*/chats/ID", *result.SessionID) != "" {
		result.Spend.Complete = false
	}
}

// geminiSpend adds up the attempt's responses in a session.
func geminiSpend(req *request, session string) event.Spend {
	var used tokens
	seen := map[string]bool{}
	read := eachGeminiMessage(req, session, func(message jsonv.Value) {
		// A message is written again each time that it changes.
		if id := message.Get("id").Str(); count(message, "tokens.input") > 0 && !seen[id] {
			seen[id] = true
			used.add(message.Get("tokens"), "input", "cached", "", "output")
			used.output += count(message, "tokens.thoughts")
		}
	})
	if !read {
		return event.Spend{}
	}
	return withoutCacheWrites(used, true)
}

// geminiLastFailure returns the output of the attempt's last command if that failed. The
// stream calls every command completed, and only what the model was told has its exit code.
func geminiLastFailure(req *request, session string) string {
	var last string
	eachGeminiMessage(req, session, func(message jsonv.Value) {
		for part := range message.Get("content").Items() {
			if field(part, "functionResponse.name").Is("run_shell_command") {
				last = field(part, "functionResponse.response.output").Str()
			}
		}
	})
	if !regexp.MustCompile(`(?m)^Exit Code: [1-9]`).MatchString(last) {
		return ""
	}
	_, output, _ := strings.Cut(last, "Output: ")
	return output
}

func (Gemini) inspect(p prober, health *Health) {
	if geminiSignIn(p.env) == "oauth-personal" {
		health.signedIn("saved login")
	} else if p.key == "" && !paths.Exists(geminiPath(p.env, "settings.json")) { // With settings, it may have a key in the keychain or an env file.
		health.signedOut("run `gemini` and sign in, or set GEMINI_API_KEY")
	}
	if dir := geminiSystemPolicies(); dir != "" {
		health.lacks("the policies in "+dir+" displace the one for read access", "use another agent to read", event.AccessRead)
	}
}

func (Gemini) models(p prober) ([]string, error) { return p.list(`^(\S+) \(`, "--list-models") }
