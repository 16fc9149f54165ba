package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/parse/jsonv"
)

// Copilot runs GitHub Copilot CLI.
type Copilot struct{ Bin string }

// Describe implements [reins.Harness].
func (c Copilot) Describe() reins.Agent {
	return reins.Agent{
		Name: "copilot", Dialect: event.Copilot, Access: readOrFull(), Confinable: true, Unconfinable: c.unconfinable,
		Credentials: []string{"COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"},
		Untrusted:   true, Model: true, Effort: true, Instructions: true, Resume: true, MaxTurns: true, MaxTokens: true, MCP: true, Images: true,
	}
}

// Command implements [reins.Harness].
func (c Copilot) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, c, req)
}

func (c Copilot) program() program {
	return program{"copilot", c.Bin, "npm install -g @github/copilot"}
}

func copilotPath(env variables, name string) string {
	return env.path("COPILOT_HOME", ".copilot", name)
}

func (Copilot) command(req *request) {
	if r := req.Rehearsal; r != nil {
		req.env.unset("COPILOT_* GH_* GITHUB_*")
		req.env.set("COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_PROVIDER_BASE_URL="+r.URL+"/v1",
			"COPILOT_PROVIDER_API_KEY="+dummyKey, "COPILOT_MODEL=rehearsal", "COPILOT_PROVIDER_MAX_PROMPT_TOKENS=1000000")
	}
	checkCopilot(req)
	usageFile := req.scratch("copilot-usage.json")
	req.pass("--output-format=json", "--no-ask-user", "--usage-output-file="+usageFile)
	if req.Access == event.AccessRead {
		req.pass("--available-tools=view,grep,rg,glob", "--deny-tool=shell", "--deny-tool=write", "--disable-builtin-mcps")
	} else {
		req.pass("--allow-all")
	}
	if req.trusted {
		req.env.set("COPILOT_ALLOW_ALL=true") // It trusts the folder too and, unlike --trust-folder, works on a resume.
	} else {
		req.env.unset("COPILOT_ALLOW_ALL GITHUB_COPILOT_PROMPT_MODE_*")
	}
	if req.Confined {
		needCopilot(req)
		req.setUpBash("COPILOT_CLI")
		req.pass("--bash-env=on") // It saves this in its settings, whose changes are thrown away.
		unpackCopilot(req)
	} else {
		// By itself it withholds only its own variables, and not one of gh's that signs it in.
		req.option("--secret-env-vars", cmp.Or(req.env.present(req.withheld...)...))
	}
	if req.Resume == "" {
		req.cmd.SessionID = uuid.NewString() // The stream names its session only when it ends.
	}
	req.option("--session-id", req.cmd.SessionID)
	req.option("--resume", req.Resume)
	req.option("--model", req.Model)
	req.option("--reasoning-effort", req.Effort)
	req.passServers("--additional-mcp-config=@")
	req.passImages("--attachment")
	req.pass(req.Args...)
	req.cmd.Input = notAsCommand(withInstructions(req.Prompt, req.Instructions))
	followCopilot(req, usageFile)
}

func checkCopilot(req *request) {
	req.reserve(reserved{
		always:    "--output-format --usage-output-file --prompt -p --interactive -i --resume -r --continue --session-id --connect --acp -C --worktree",
		belowFull: "--available-tools --agent",
		untrusted: "--trust-folder",
	})
	req.checkEffort("copilot", "none minimal low medium high xhigh max")
	// It would also take a name or a prefix, whose spend so far could not be found.
	if req.Resume != "" && !isUUID(req.Resume) {
		req.fail(event.Failf(event.UnknownSession, "%q is not the id of a copilot session, which is a UUID", req.Resume))
	}
	// No flag overrides the trust that the user has saved, and a list that cannot be read may hold anything.
	for _, file := range filesIn("config.json settings.json", copilotPath(req.env, "")) {
		saved := readJSON(file)
		if saved == nil && mentions("trustedFolders", file) || slices.ContainsFunc(texts(saved, "trustedFolders", ""), req.project.within) {
			req.refuseToLoad(".github/hooks .github/copilot .github/extensions .github/mcp.json .github/lsp.json .mcp.json .claude/settings.json .claude/settings.local.json",
				"Copilot has been told to trust this folder, so it would load", "take the folder out of trustedFolders in "+file)
		}
	}
}

func needCopilot(req *request) {
	v := vendor{variables: "COPILOT_*"}
	if req.env.get("COPILOT_PROVIDER_BASE_URL") == "" { // With a provider it needs nothing of GitHub's.
		v.hosts = "api.github.com *.githubcopilot.com *.ghe.com"
	}
	req.need(v, reins.Folder{
		Path: copilotPath(req.env, ""), Sessions: []string{"session-state"},
		Settings: strings.Fields("mcp-config.json lsp-config.json hooks/ extensions/ installed-plugins/ skills/ agents/"),
	})
}

// copilotLogins reports whether Copilot has a saved login, and whether it may borrow gh's.
func copilotLogins(env variables) (saved, borrowed bool) {
	_, err := env.lookPath("gh")
	return slices.ContainsFunc(filesIn("config.json settings.json", copilotPath(env, "")), func(file string) bool {
		return len(at[[]any](readJSON(file), "loggedInUsers")) > 0
	}), err == nil
}

func (c Copilot) unconfinable(spec reins.Spec) string {
	env := variables(spec.Env)
	if len(env.present(append(c.Describe().Credentials, "COPILOT_PROVIDER_BASE_URL")...)) > 0 || mentions(`okens"`, copilotPath(env, "config.json")) {
		return ""
	}
	if saved, borrowed := copilotLogins(env); saved || borrowed {
		return signsInBy("copilot", "a keyring or gh")
	}
	return "" // It is not signed in, and will say so.
}

// unpackCopilot has a newly installed Copilot unpack itself into the user's
// cache. In the sandbox it would do so for each run, which takes seconds.
func unpackCopilot(req *request) {
	var program unix.Stat_t
	if req.err != nil || unix.Stat(req.cmd.Path, &program) != nil {
		return
	}
	marker := req.env.path("XDG_CACHE_HOME", ".cache", fmt.Sprint("copilot/unpacked-for-reins-", program.Ino, "-", program.Ctim.Sec))
	if paths.Exists(marker) {
		return
	}
	if _, err := (prober{ctx: req.ctx, path: req.cmd.Path, env: req.env}).run("help", "config"); err == nil {
		_ = os.WriteFile(marker, nil, 0o600) // At worst it is asked again.
	}
}

// followCopilot gives the attempt its spend, which the stream lacks: the
// session's running total in the usage file, less that with which it last closed.
func followCopilot(req *request, usageFile string) {
	events := copilotPath(req.env, "session-state/"+cmp.Or(req.Resume, req.cmd.SessionID)+"/events.jsonl")
	logged := sizeOf(events)
	var before tokens
	closed := req.Resume == ""
	eachRecord(events, 0, func(record jsonv.Value) {
		if record.Get("type").Is("session.shutdown") {
			before, closed = copilotTotal(record.Get("data")), true
		} else if record.Get("type").Is("assistant.message") {
			closed = false
		}
	})
	req.cmd.Used = func(string) event.Spend {
		used, _ := copilotResponses(events, logged)
		return used.spend(false)
	}
	req.after(func(result *reins.Result) {
		if failedSaying(result, "No session, task, or name matched") {
			result.Fail(event.Failf(event.UnknownSession, "%s", result.Cause.Message))
		}
		used, reason := copilotResponses(events, logged)
		checkFinish(result, reason)
		if usage := parseRecord(userfile.Settings(usageFile)); usage.Get("modelMetrics").IsObject() {
			now := copilotTotal(usage)
			used = tokens{now.input - before.input, now.cacheRead - before.cacheRead, now.cacheWrite - before.cacheWrite, now.output - before.output}
			result.Spend = used.spend(closed && !stopped(result)) // A response that was cut off is not counted.
		} else if used != (tokens{}) { // An agent that is killed writes no usage file.
			result.Spend = used.spend(false)
		}
	})
}

func (t *tokens) addCopilot(usage jsonv.Value) {
	t.add(usage, "inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
}

// copilotTotal reads a session's running total.
func copilotTotal(report jsonv.Value) (total tokens) {
	for model := range report.Get("modelMetrics").Members() {
		total.addCopilot(model.Get("usage"))
	}
	return total
}

// copilotResponses returns what the responses in a session's events used from offset on, and why the main agent's last one stopped.
func copilotResponses(events string, offset int64) (used tokens, reason string) {
	eachRecord(events, offset, func(record jsonv.Value) {
		if !record.Get("type").Is("session.usage_record") {
			return
		}
		usage := field(record, "data.usage")
		used.addCopilot(usage)
		if record.Get("agentId").Str() == "" && matches("conversation-agent conversation-user", usage.Get("interactionType").Str()) {
			reason = usage.Get("finishReason").Str()
		}
	})
	return used, reason
}

func (Copilot) inspect(p prober, health *Health) {
	switch saved, borrowed := copilotLogins(p.env); {
	case p.key != "":
	case saved:
		health.signedIn("saved login")
	case !borrowed && p.env.get("COPILOT_PROVIDER_BASE_URL") == "":
		health.signedOut("run `copilot login`, or set COPILOT_GITHUB_TOKEN")
	}
}

func (Copilot) models(p prober) ([]string, error) {
	output, err := p.run("help", "config")
	_, section, _ := strings.Cut(output, "`model`:")
	section, _, _ = strings.Cut(section, "\n\n")
	return captures(regexp.MustCompile(`(?m)^\s*- "(.*)"`), section), err
}
