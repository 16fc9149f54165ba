package harness

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/parse/classify"
	"github.com/reins/reins/internal/parse/jsonv"
)

// Qwen runs Qwen Code over ACP.
type Qwen struct{ Bin string }

// Describe implements [reins.Harness].
func (Qwen) Describe() reins.Agent {
	return reins.Agent{
		Name: "qwen", Dialect: event.ACP, Access: readOrFull(), Credentials: []string{"OPENAI_API_KEY", "DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY"},
		Confinable: true, Untrusted: true, Permissions: true, Model: true, Instructions: true, Resume: true, MaxTurns: true, MaxTokens: true, MCP: true, Images: true,
	}
}

// Command implements [reins.Harness].
func (q Qwen) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, q, req)
}

func (q Qwen) program() program {
	return program{"qwen", q.Bin, "npm install -g @qwen-code/qwen-code"}
}

func qwenPath(env variables, name string) string { return env.path("QWEN_HOME", ".qwen", name) }

// qwenActingTools can write, run commands or reach agents and tools that do, some without asking.
const qwenActingTools = "run_shell_command,exec,monitor,lsp,write_file,edit,notebook_edit,save_memory,image_gen,artifact,record_artifact," +
	"agent,skill,workflow,create_sub_session,team_create,send_message,cron_create,cron_delete,loop_wakeup," +
	"enter_worktree,exit_worktree,enter_plan_mode,exit_plan_mode,tool_search,tool_call"

func (Qwen) command(req *request) {
	req.reserve(reserved{
		always:    "--approval-mode --yolo -y --prompt -p --resume -r --continue -c --session-id --worktree",
		belowFull: "--allowed-tools --safe-mode --no-safe-mode --mcp-config",
	})
	startGeminiOrFork(req, "qwen", ".qwen .env .mcp.json .lsp.json")
	if r := req.Rehearsal; r != nil {
		req.Model = cmp.Or(req.Model, "rehearsal")
		req.env.unset("QWEN_* OPENAI_*")
		req.env.set("OPENAI_API_KEY="+dummyKey, "OPENAI_BASE_URL="+r.URL+"/v1", "QWEN_CODE_NO_RELAUNCH=true")
		req.pass("--auth-type=openai")
	}
	if len(req.servers) > 0 {
		req.env.setDefault("QWEN_CODE_LEGACY_MCP_BLOCKING", "1") // Otherwise the turn may begin without their tools.
	}
	if req.Access == event.AccessRead {
		// Safe mode drops the allow rules, hooks and MCP servers of every source.
		req.pass("--safe-mode", "--exclude-tools="+qwenActingTools)
	}
	req.option("--model", req.Model)
	req.pass(req.Args...)
	promptOverACP(req, req.allInstructions(!req.trusted || req.Access == event.AccessRead, "QWEN.md", "AGENTS.md"), req.servers)

	settings := append(req.trustedFiles(".qwen/settings.json"), qwenPath(req.env, "settings.json"), saveQwenSettings(req))
	needQwen(req, settings)
	req.setUpBash("QWEN_CODE")
	keepQwenSettings(req)
	telemetryFile := captureTelemetry(req, "QWEN", append(settings, req.env.get("QWEN_CODE_SYSTEM_DEFAULTS_PATH"))...)
	// The stream says nothing while it retries.
	req.cmd.Retrying = func(session string) string {
		return req.masked(field(lastRecord(qwenSession(req, session)), "systemPayload.uiEvent.error_message").Str())
	}
	req.after(func(result *reins.Result) { amendQwen(req, result, readTelemetry(telemetryFile)) })
}

// saveQwenSettings points Qwen Code at system settings for this run, and returns their path.
// They outrank the user's and the project's, and include the administrator's own.
func saveQwenSettings(req *request) string {
	system := "/etc/qwen-code/settings.json"
	if runtime.GOOS == "darwin" {
		system = "/Library/Application Support/QwenCode/settings.json"
	}
	system = cmp.Or(req.env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH"), system)
	settings := object{
		"security.folderTrust.enabled": !req.trusted,
		// These call the model in the background, and their tokens are never reported.
		"memory.enableManagedAutoMemory": false, "memory.enableManagedAutoDream": false, "memory.enableAutoSkill": false,
		"ui.enableFollowupSuggestions": false, "experimental.emitToolUseSummaries": false,
	}
	if !req.trusted {
		req.env.unset("QWEN_CODE_IDE_*") // An editor's word on trust would outrank the file.
		req.env.set("QWEN_CODE_TRUSTED_FOLDERS_PATH=" + req.save("qwen-trust.json", encode(object{req.Dir: "DO_NOT_TRUST"})))
	}
	if r := req.Rehearsal; r != nil {
		provider := object{"id": req.Model, "envKey": "OPENAI_API_KEY", "baseUrl": r.URL + "/v1", "generationConfig": object{"maxRetries": 0, "modalities": object{"image": true}}}
		settings["modelProviders.openai"] = []object{provider}
		settings["general.enableAutoUpdate"] = false
		settings["privacy.usageStatisticsEnabled"] = false
	}
	path := req.save("qwen-settings.json", req.extend(system, userfile.Settings(system), settings))
	req.env.set("QWEN_CODE_SYSTEM_SETTINGS_PATH=" + path)
	req.env.setDefault("QWEN_CODE_SYSTEM_DEFAULTS_PATH", filepath.Join(filepath.Dir(system), "system-defaults.json"))
	return path
}

func needQwen(req *request, settings []string) {
	folders := []reins.Folder{{
		Path: qwenPath(req.env, ""), Sessions: []string{"projects"}, Kept: []string{"oauth_creds.json"},
		Settings: strings.Fields("settings.json trustedFolders.json .env QWEN.md extensions/ extension-store/ commands/ skills/ agents/ rules/ locales/ updates/"),
		Absent:   []string{"mcpApprovals.json", "AGENTS.md"},
	}}
	if dir := req.env.get("QWEN_RUNTIME_DIR"); filepath.IsAbs(dir) {
		folders = append(folders, reins.Folder{Path: dir, Sessions: []string{"projects"}})
	}
	settings = slices.Concat(settings, req.trustedFiles(".qwen/.env .env"), []string{qwenPath(req.env, ".env")})
	req.need(vendor{hosts: modelVendors, variables: "QWEN_* OPENAI_* DASHSCOPE_* BAILIAN_*", settings: settings, args: req.Args}, folders...)
}

// keepQwenSettings takes back the version which Qwen Code writes into a checkout's settings, even those that it does not trust.
func keepQwenSettings(req *request) {
	path := filepath.Join(req.Dir, ".qwen", "settings.json")
	text, err := paths.ReadStart(path, userfile.Limit)
	if err != nil {
		return
	}
	before := readJSON(path)
	req.after(func(*reins.Result) {
		after := readJSON(path)
		// A change that leaves the version alone is someone else's, even at read access.
		if after == nil || at[float64](after, "$version") == at[float64](before, "$version") {
			return
		}
		delete(before, "$version")
		delete(after, "$version")
		if req.Access == event.AccessRead || encode(before) == encode(after) {
			_ = os.WriteFile(path, text, 0o600) // If it fails, the file is listed as changed.
		}
	})
}

// qwenSession returns the path of a session's file, or "".
func qwenSession(req *request, id string) string {
	return sessionFile(cmp.Or(req.env.get("QWEN_RUNTIME_DIR"), qwenPath(req.env, "")), "projects/*/chats/ID.jsonl", id)
}

// amendQwen corrects a result from the telemetry and the session's file.
func amendQwen(req *request, result *reins.Result, seen telemetry) {
	if !seen.closed {
		seen.main = nil
	}
	checkFinish(result, seen.lastReason())
	if spend := withoutCacheWrites(seen.used, false); spend.Tokens() > result.Spend.Tokens() { // It leaves some kinds of call out.
		result.Spend = spend
	}
	if result.SessionID == nil {
		return
	}
	var limitWords string
	var responses []string // those since the last prompt or tool result
	eachRecord(qwenSession(req, *result.SessionID), 0, func(record jsonv.Value) {
		switch kind := record.Get("type"); {
		case kind.Is("assistant"):
			responses = append(responses, "")
			for part := range field(record, "message.parts").Items() {
				if !part.Get("thought").True() {
					responses[len(responses)-1] += part.Get("text").Str()
				}
			}
		case kind.Exists() && !kind.Is("system"):
			responses = nil
		case count(record, "systemPayload.uiEvent.status_code") == 429 && req.wrote(record):
			limitWords = field(record, "systemPayload.uiEvent.error_message").Str()
		}
	})
	keepLastTry(result, strings.Join(withoutRestarted(responses, seen.main), ""))
	// The stream calls every 429 a rate limit, even when the credit has run out.
	if code, ok := classify.Status(429, limitWords); ok && limitWords != "" && failedAs(result, event.RateLimit) {
		result.Fail(event.Failf(code, "%s", req.masked(limitWords)))
		if at, ok := classify.ResetTime(limitWords, time.Now()); ok {
			result.Cause.RetryAt = &at
		}
	}
}

// withoutRestarted drops a response that ran out of output tokens, if Qwen Code then asked for it
// afresh with a higher limit. The responses are those of the last calls.
func withoutRestarted(responses []string, calls []modelCall) []string {
	calls = slices.DeleteFunc(calls, func(call modelCall) bool { return call.reason == "" })
	first := len(calls) - len(responses)
	if len(responses) > 1 && first >= 0 && calls[first].reason == "length" && calls[first+1].maxTokens > calls[first].maxTokens {
		return responses[1:]
	}
	return responses
}

func (Qwen) inspect(p prober, health *Health) {
	if p.key == "" && find("settings.json .env", qwenPath(p.env, "")) == "" { // Either may hold a key, under any name.
		health.signedOut("run `qwen` and use /auth, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL")
	}
}

// models returns those of the user's providers, since Qwen Code has no command that lists any.
func (Qwen) models(p prober) ([]string, error) {
	names := []string{p.env.get("OPENAI_MODEL")}
	providers := at[object](readJSON(qwenPath(p.env, "settings.json")), "modelProviders")
	for kind := range providers {
		names = append(names, texts(providers, kind, "id")...)
	}
	slices.Sort(names)
	if slices.Max(names) == "" {
		return nil, event.Failf(event.Unsupported, "qwen lists only the models that you have set up, and has none").WithHint("run `qwen` and use /auth, or set OPENAI_MODEL")
	}
	return names, nil
}
