package harness

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/stream"
)

// Claude runs Claude Code.
type Claude struct{ Bin string }

// Describe implements [reins.Harness].
func (Claude) Describe() reins.Agent {
	return reins.Agent{
		Name: "claude", Dialect: event.Claude, Access: everyAccess(), Credentials: []string{"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"},
		Untrusted: true, Model: true, Effort: true, Instructions: true, Writable: true, Network: true,
		Confinable: true, Unconfinable: claudeUnconfinable, Resume: true, MaxTurns: true, MaxTokens: true, Budget: true, MCP: true, Images: true,
	}
}

// Command implements [reins.Harness].
func (c Claude) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, c, req)
}

func (c Claude) program() program {
	return program{"claude", c.Bin, "npm install -g @anthropic-ai/claude-code"}
}

func claudePath(env variables, name string) string {
	return env.path("CLAUDE_CONFIG_DIR", ".claude", name)
}

func (Claude) command(req *request) {
	checkClaude(req)
	setClaudeEnv(req)
	req.pass("-p", "--output-format", "stream-json", "--verbose", "--input-format", "stream-json", "--replay-user-messages")
	switch {
	case req.Access == event.AccessRead:
		// Without --tools the user's allow rules would still grant the others. That list has only built-in tools.
		req.pass("--permission-mode=dontAsk", "--tools=Read,Grep,Glob", "--disallowedTools=mcp__*")
	case req.needsNoApproval():
		req.pass("--permission-mode=bypassPermissions", claudeWithheldTools(req))
	default:
		req.pass("--permission-mode=acceptEdits", claudeWithheldTools(req))
	}
	if !req.trusted {
		// As an added folder, the workspace still supplies its CLAUDE.md.
		req.pass("--setting-sources=user", "--strict-mcp-config", "--add-dir="+req.Dir)
		req.env.set("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1")
	}
	for _, dir := range req.Writable {
		req.option("--add-dir", dir)
	}
	passClaudeSettings(req)
	if text := paragraphs(claudeSkippedInstructions(req), req.Instructions); text != "" {
		req.option("--append-system-prompt-file", req.save("claude-instructions.md", text))
	}
	req.passServers("--mcp-config=")
	req.option("--model", req.Model)
	req.option("--effort", req.Effort)
	req.option("--resume", req.Resume)
	if req.Resume != "" && req.Instructions != "" {
		// A resumed session would replay the system prompt that it began with.
		req.pass("--system-prompt-snapshot=off")
	}
	if req.MaxTokens > 0 { // Only these frames count a response's output before the result does.
		req.pass("--include-partial-messages")
	}
	if req.MaxTurns > 0 {
		req.option("--max-turns", strconv.Itoa(req.MaxTurns))
	}
	if req.Budget > 0 {
		req.option("--max-budget-usd", strconv.FormatFloat(req.Budget, 'f', -1, 64))
	}
	req.pass(req.Args...)

	req.cmd.Input = notAsCommand(req.Prompt)
	req.cmd.Turn = func(turn *stream.Turn) { turn.JSONInput = true }
	req.after(func(result *reins.Result) {
		amendClaudeSpend(req, result)
		// No field marks the refusal of an id that is not a UUID.
		if result.SessionID == nil && failedSaying(result, "--resume requires a valid session") {
			result.Fail(event.Failf(event.UnknownSession, "%s", result.Cause.Message))
		}
	})
}

func checkClaude(req *request) {
	// Claude Code learns that namespaces are refused only at its first command, when it has spent tokens.
	if req.ownSandbox() && sandbox.Unavailable() != "" {
		if fault := (prober{ctx: req.ctx, env: req.env}).bubblewrapFault(); fault != "" {
			req.fail(noSandbox(fault))
		}
	}
	req.reserve(reserved{
		always:    "--permission-mode --output-format --input-format --resume -r --continue -c --worktree -w --bg --background --cloud --",
		belowFull: "--dangerously-skip-permissions --allow-dangerously-skip-permissions --add-dir --settings --permission-prompt-tool",
		atRead:    "--tools",
		untrusted: "--setting-sources",
	})
	// A rule that allows an editing tool holds outside the workspace too.
	if slices.ContainsFunc(claudeAllowedTools(req.Args), namesEditingTool) {
		req.reserve(reserved{belowFull: "--allowedTools"})
	}
	// Claude Code drops or lowers an effort that an older model lacks.
	switch {
	case containsAny(req.Model, "claude-3", "haiku-4", "sonnet-4-5", "sonnet-4-0", "sonnet-4-2025"):
		req.checkEffort(req.Model, "")
	case containsAny(req.Model, "opus-4-5"):
		req.checkEffort(req.Model, "low medium high")
	case containsAny(req.Model, "-4-6"):
		req.checkEffort(req.Model, "low medium high max")
	default:
		req.checkEffort("claude", "low medium high xhigh max")
	}
}

func setClaudeEnv(req *request) {
	req.env.unset("CLAUDECODE CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SSE_PORT")
	req.env.setDefault("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", strconv.FormatInt(req.backgroundWait().Milliseconds(), 10))
	if req.Effort != "" {
		req.env.unset("CLAUDE_CODE_EFFORT_LEVEL") // It outranks the flag.
	}
	if r := req.Rehearsal; r != nil {
		req.env.unset("ANTHROPIC_* CLAUDE_CODE_USE_* CLAUDE_CODE_OAUTH_* CLAUDE_CONFIG_DIR")
		// Only a subscription's token meets usage limits.
		req.env.set("ANTHROPIC_BASE_URL="+r.URL, "CLAUDE_CODE_OAUTH_TOKEN="+dummyKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1")
		req.env.setDefault("CLAUDE_CODE_MAX_RETRIES", "2")
	}
}

// claudeWithheldTools returns the flag that denies the tools, and the uses of tools, which make no
// sense in an unattended run. A tool that one of the agent's arguments allows by name is left to it.
func claudeWithheldTools(req *request) string {
	withheld := []string{
		// These wait for a person.
		"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "OfferChromeSetup", "ProposeGoal", "ProposeSkills", "ShowOnboardingRolePicker",
		// These put work off until after the run.
		"CronCreate", "CronDelete", "CronList", "RemoteTrigger", "ScheduleWakeup",
		// These move the work out of the workspace.
		"EnterWorktree", "ExitWorktree", "Agent(isolation:worktree)", "Agent(isolation:remote)",
		// These deliver the answer somewhere other than the final message.
		"Artifact", "Projects", "PushNotification", "ReportFindings", "SendUserFile", "SendUserMessage",
		// These reach the user's other sessions, which are outside the run's access.
		"ListAgents", "ReadNotifications", "SendMessage",
	}
	allowed := claudeAllowedTools(req.Args)
	return "--disallowedTools=" + strings.Join(slices.DeleteFunc(withheld, func(tool string) bool { return slices.Contains(allowed, tool) }), ",")
}

// claudeAllowedTools returns the words of the rules that follow --allowedTools in args.
func claudeAllowedTools(args []string) (words []string) {
	var listing string
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			listing, _ = findFlag(args[i:i+1], "--allowedTools")
		}
		if listing != "" {
			words = append(words, ruleWords(arg)...)
		}
	}
	return words
}

// claudeSkippedInstructions returns those which Claude Code skips in an untrusted project.
func claudeSkippedInstructions(req *request) string {
	if req.trusted {
		return ""
	}
	return req.instructions(func(dir string) []string {
		switch {
		case dir != req.Dir:
			return append([]string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "CLAUDE.local.md"}, matching(dir, ".claude/rules/*.md")...)
		case find("CLAUDE.md .claude/CLAUDE.md", dir) == "":
			return []string{"AGENTS.md", "CLAUDE.local.md"}
		}
		return []string{"CLAUDE.local.md"}
	})
}

// eachClaudeRecord visits the lines of the file of a result's session, if it has one.
func eachClaudeRecord(req *request, result *reins.Result, visit func(jsonv.Value)) {
	if result.SessionID != nil {
		eachRecord(sessionFile(claudePath(req.env, "projects"), "*/ID.jsonl", *result.SessionID), 0, visit)
	}
}

// amendClaudeSpend gives a stopped attempt its cost and output tokens, which the stream has only in a result.
// Claude Code adds a running total to the session's file as it exits. That still lacks a response that was under way.
func amendClaudeSpend(req *request, result *reins.Result) {
	if !stopped(result) || result.Spend.Complete {
		return
	}
	type total struct {
		cost   float64
		output int64
	}
	var before, after total
	latest := &before
	eachClaudeRecord(req, result, func(record jsonv.Value) {
		if record.Get("type").Is("cost-state") {
			*latest = total{}
			latest.cost, _ = record.Get("totalCostUSD").Float()
			for model := range record.Get("modelUsage").Members() {
				latest.output += count(model, "outputTokens")
			}
		} else if req.wrote(record) {
			latest = &after
		}
	})
	spend := &result.Spend
	if cost := after.cost - before.cost; cost > spend.Cost() {
		spend.CostUSD = &cost
	}
	if output := after.output - before.output; spend.OutputTokens != nil && output > *spend.OutputTokens {
		spend.OutputTokens = &output
	}
}

func (Claude) inspect(p prober, health *Health) {
	status := func() jsonv.Value {
		output, _ := p.run("auth", "status") // It exits 1 when signed out.
		return parseRecord(output)
	}
	if auth := status(); auth.Get("loggedIn").True() {
		health.signedIn(cmp.Or(auth.Get("apiKeySource").Str(), auth.Get("authMethod").Str()))
	} else if auth.Exists() {
		health.signedOut("run `claude auth login`, or set ANTHROPIC_API_KEY")
	}
	if matches("ANTHROPIC_*", p.key) {
		p.env.unset("ANTHROPIC_AUTH_TOKEN ANTHROPIC_API_KEY")
		if status().Get("loggedIn").True() {
			health.overridden(p.key)
		}
	}
	p.checkBubblewrap(health, "bubblewrap socat", "bwrap", "socat")
	if os.Geteuid() == 0 && p.env.get("IS_SANDBOX") != "1" {
		health.lacks("Claude Code refuses full access as root", "run as another user, or keep to workspace access", event.AccessFull)
	}
}

func (Claude) models(p prober) ([]string, error) {
	p.input = `{"type":"control_request","request_id":"models","request":{"subtype":"initialize"}}` + "\n"
	output, err := p.run("-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose", "--setting-sources=user", "--strict-mcp-config")
	var aliases, ids []string
	for line := range strings.Lines(output) {
		for model := range field(parseRecord(line), "response.response.models").Items() {
			aliases = append(aliases, model.Get("value").Str())
			ids = append(ids, model.Get("resolvedModel").Str())
		}
	}
	return append(aliases, ids...), err
}
