package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/mcpfile"
)

// OpenCode runs `opencode run`. Its models are named PROVIDER/MODEL.
type OpenCode struct{ Bin string }

// Describe implements [reins.Harness]. Effort is left out, since OpenCode drops
// a variant that the model lacks without a word.
func (OpenCode) Describe() reins.Agent {
	return reins.Agent{
		Name: "opencode", Dialect: event.OpenCode, Access: readOrFull(), Confinable: true, Unconfinable: openCodeUnconfinable,
		Credentials: []string{"OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		Untrusted:   true, Model: true, Instructions: true, Resume: true, MaxTurns: true, MaxTokens: true, MCP: true, Images: true,
	}
}

// Command implements [reins.Harness].
func (o OpenCode) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, o, req)
}

func (o OpenCode) program() program { return program{"opencode", o.Bin, "npm install -g opencode-ai"} }

func (OpenCode) command(req *request) {
	req.reserve(reserved{
		always:    "--format --session -s --continue -c --dir --attach --interactive -i --command",
		belowFull: "--agent --auto --yolo --dangerously-skip-permissions",
	})
	// It imports the plugins that these hold or name, whatever it is told.
	req.refuseToLoad(".opencode opencode.json opencode.jsonc", "opencode cannot be kept from loading plugins through", "use another agent")
	if req.Rehearsal != nil {
		req.Model = cmp.Or(req.Model, "rehearsal/scripted")
		req.env.unset("OPENCODE_*")
		req.env.set("OPENCODE_API_KEY="+dummyKey, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "npm_config_offline=true")
	}
	needOpenCode(req)
	req.pass("run", "--format=json", "--thinking", "--print-logs") // Only its log tells of a retry.
	if req.Resume == "" {
		req.pass("--title=reins") // Otherwise it asks a model for one, and reports no tokens for that.
	}
	configureOpenCode(req)
	req.passImages("--file")
	req.option("--model", req.Model)
	req.option("--session", req.Resume)
	req.pass(req.Args...)
	req.cmd.Input = withInstructions(req.Prompt, req.allInstructions(!req.trusted, "AGENTS.md", "CLAUDE.md"))
	followOpenCodeLog(req)
	if req.err == nil {
		createOpenCodeStore(req)
	}
}

// configureOpenCode adds the attempt's settings to any that the user has put in their variable.
func configureOpenCode(req *request) {
	config := object{} // by path
	// OpenCode expands {env:NAME} and {file:PATH} before it parses. The user's own
	// configuration may want that, so only our braces are escaped, once it is encoded.
	brace := uuid.NewString()
	escape := strings.NewReplacer("{", brace).Replace
	if r := req.Rehearsal; r != nil {
		provider, name, _ := strings.Cut(escape(req.Model), "/")
		scripted := object{"modalities": object{"input": []string{"text", "image"}, "output": []string{"text"}}}
		config = object{"enabled_providers": []string{provider}, "share": "disabled", "provider": object{provider: object{
			"npm": "@ai-sdk/openai-compatible", "options": object{"baseURL": r.URL + "/v1", "apiKey": "{env:OPENCODE_API_KEY}"}, "models": object{name: scripted},
		}}}
	}
	if req.Access == event.AccessRead {
		// An agent's own rules come last and win. No other configuration can know this one's name.
		name := "reins-read-" + uuid.NewString()
		config["agent."+name] = object{"mode": "primary", "permission": object{
			"*": "deny", "glob": "allow", "grep": "allow", "list": "allow", "read": object{"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
		}}
		req.option("--agent", name)
	} else {
		req.pass("--auto")
		// A plugin could do this too, but any plugin makes it wait for npm as it starts.
		if len(req.env.present(req.withheld...)) > 0 || req.Confined {
			config["shell"] = escape(req.wrapShell("", req.commandSetup()))
		}
	}
	if !req.trusted {
		req.env.set("OPENCODE_DISABLE_PROJECT_CONFIG=true")
		// Language servers and formatters run the checkout's own programs.
		config["lsp"] = false
		config["formatter"] = false
	}
	for _, server := range req.servers {
		config["mcp."+server.Name] = openCodeServer(req, server)
	}
	if len(config) > 0 {
		const variable = "OPENCODE_CONFIG_CONTENT"
		req.env.set(variable + "=" + strings.ReplaceAll(req.extend(variable, []byte(req.env.get(variable)), config), brace, `\u007b`))
	}
}

// openCodeServer returns an MCP server as OpenCode's configuration has it. That travels
// in a variable, which commands inherit, so each value is a reference to a file.
func openCodeServer(req *request, server mcpfile.Server) object {
	saved := 0
	s := server.MapValues(func(value string) string {
		saved++
		return "{file:" + req.save(fmt.Sprint("mcp-", server.Name, ".", saved), value) + "}"
	})
	if s.Type == mcpfile.Stdio {
		return object{"type": "local", "command": append([]string{s.Command}, s.Args...), "environment": s.Env, "enabled": true}
	}
	return object{"type": "remote", "url": s.URL, "headers": s.Headers, "oauth": false, "enabled": true}
}

func needOpenCode(req *request) {
	const files = "opencode.json opencode.jsonc config.json"
	config, named := req.env.path("XDG_CONFIG_HOME", ".config", "opencode"), req.env.get("OPENCODE_CONFIG")
	v := vendor{
		hosts:     modelVendors + " opencode.ai *.opencode.ai models.dev",
		variables: "OPENCODE_* ANTHROPIC_BASE_URL OPENAI_BASE_URL GEMINI_API_KEY XAI_API_KEY GROQ_API_KEY DEEPSEEK_API_KEY MISTRAL_API_KEY MOONSHOT_API_KEY ZHIPU_API_KEY",
		settings:  append(append(filesIn(files, config), named), req.trustedFiles(files+" .opencode/opencode.json")...),
	}
	if provider, _, _ := strings.Cut(req.Model, "/"); provider != "" {
		v.variables += " " + variableName(provider) + "_API_KEY"
	}
	req.need(v,
		reins.Folder{Path: openCodeData(req), Sessions: []string{"storage"}, Kept: []string{"auth.json", "*.db", "*.db-*"}, Settings: []string{"bin/", "snapshot/"}},
		reins.Folder{Path: req.env.path("XDG_STATE_HOME", ".local/state", "opencode")},
		reins.Folder{Path: config, Settings: strings.Fields(files + " plugin/ plugins/ tool/ tools/")})
	req.cmd.Needs.Bookkeeping = filesIn(".opencode", req.project...)
	req.cmd.Needs.Readable = []string{named, req.env.home(".claude/CLAUDE.md"), req.env.home(".claude/skills")}
}

func openCodeData(req *request) string {
	return req.env.path("XDG_DATA_HOME", ".local/share", "opencode")
}

func openCodeUnconfinable(spec reins.Spec) string {
	if matches("amazon-bedrock/* google-vertex*", spec.Model) {
		return signsInBy("opencode", "cloud credentials")
	}
	return ""
}

// followOpenCodeLog has the command's Retrying tell of the latest request in the log on standard error, if that has failed.
func followOpenCodeLog(req *request) {
	var failure atomic.Value
	failure.Store("")
	req.cmd.Retrying = func(string) string { return req.masked(failure.Load().(string)) }
	req.cmd.Watch = func(line string) *reins.Cause {
		switch {
		case !strings.HasPrefix(line, "timestamp="), !strings.Contains(line, " small=false "): // The small model only makes titles.
		case strings.Contains(line, ` message="stream error" `):
			quoted := captures(regexp.MustCompile(` error(?:\.error)?=("(?:[^"\\]|\\.)*")`), line)
			words, _ := strconv.Unquote(cmp.Or(quoted...)) // What cannot be read names no limit.
			failure.Store(strings.TrimPrefix(words, "AI_APICallError: "))
		case strings.Contains(line, " message=stream "):
			failure.Store("")
		}
		return nil
	}
}

// createOpenCodeStore has OpenCode make its database before its first run, since runs
// that race to make it fail. Only the end of the run's time is an error: the run explains any other.
func createOpenCodeStore(req *request) {
	ctx, cancel := context.WithTimeout(req.ctx, cmp.Or(req.Timeout, reins.DefaultTimeout))
	defer cancel()
	dir := openCodeData(req)
	_ = os.MkdirAll(dir, 0o700)
	if lock, err := paths.LockFolder(ctx, dir); err == nil {
		defer lock.Close()
		if ctx.Err() == nil && matching(dir, "*.db") == nil && req.env.get("OPENCODE_DB") == "" {
			_, _ = prober{ctx: ctx, path: req.cmd.Path, env: req.env}.run("db", "select 1")
		}
	}
	if ctx.Err() != nil {
		req.fail(eventops.Interruption(ctx))
	}
}

// inspect finds no gap in a missing sign-in, since some of OpenCode's models need none.
func (OpenCode) inspect(p prober, health *Health) {
	if logins, _ := p.list(`([1-9]\d*) credential`, "auth", "list"); len(logins) > 0 {
		health.signedIn("saved login")
	}
}

func (OpenCode) models(p prober) ([]string, error) { return p.list(`(\S+)`, "models") }
