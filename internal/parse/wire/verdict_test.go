package wire_test

import (
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
)

func synthetic(class, text string) string {
	return frame("assistant", `"error":"`+class+`","message":{"model":"<synthetic>","content":[{"type":"text","text":`+quote(text)+`}]}`)
}

func TestClaudeVerdicts(t *testing.T) {
	const banner = "You've hit your weekly limit · resets 6pm (UTC)"
	ok := answer("ok")
	helper := system("task_started", `"task_id":"a","description":"Audit","task_type":"local_agent","is_backgrounded":true`)
	stopped := system("task_notification", `"task_id":"a","status":"stopped"`)
	write, deniedWrite := uses("w", "Write", `{}`), result("success", `"permission_denials":[{"tool_name":"Write","tool_use_id":"w"}]`)
	retry := system("api_retry", `"attempt":3,"max_retries":10,"error_status":529,"error":"server_error"`)
	limit := func(status string) string {
		return frame("rate_limit_event", `"rate_limit_info":{"status":"`+status+`","resetsAt":1804680000,"overageStatus":"rejected"}`)
	}
	throttled := frame("rate_limit_event", `"rate_limit_info":{"status":"rejected"}`)
	timeout := wire.Ending{ExitCode: 0, Stopped: event.Failf(event.Timeout, "out of time")}
	runAll(t, event.Claude, []scenario{
		{name: "the last result wins", frames: list{started, helper, answer("waiting"), started, says("real"), answer("real")},
			want: want{"final_message": "real", "events": mentions("done claude succeeded: real")}},
		{name: "a second turn is cut off", frames: list{started, answer("waiting"), started, says("so")}, want: want{"cause.code": "incomplete"}},
		{name: "a sub-agent is killed unheard", frames: list{helper, says("Launched"), stopped, ok}, want: want{"cause.code": "incomplete", "cause.message": mentions("Audit")}},
		{name: "a sub-agent is killed and the agent goes on", frames: list{helper, stopped, says("Did it myself"), ok}, want: want{"status": "succeeded"}},

		{name: "an error labelled success", frames: list{started, synthetic("rate_limit", "API Error: later"), apiError("API Error: later", `"api_error_status":429`)},
			want: want{"cause.code": "rate_limit", "cause.message": "API Error: later", "exit_code": 75, "final_message": nil, "session_id": "s1"}},
		{name: "an error with no flag at all", frames: list{synthetic("billing_error", "Oh no"), answer("Oh no")}, want: want{"cause.code": "credit"}},
		{name: "a sign-in that dies", frames: list{started, says("Working"), synthetic("authentication_failed", "No"), apiError("No")}, ending: exit(1),
			want: want{"cause.code": "auth", "cause.hint": mentions("claude auth login")}},
		{name: "a refusal", frames: list{result("success", `"stop_reason":"refusal","result":"No."`)}, want: want{"cause.code": "refused"}},

		{name: "no output", want: want{"cause.code": "incomplete", "spend.complete": false, "spend.input_tokens": nil, "session_id": nil}},
		{name: "no result", frames: list{started, says("half")}, want: want{"cause.code": "incomplete", "session_id": "s1"}},
		{name: "a cut result", frames: list{started, ok[:len(ok)-3]}, want: want{"cause.code": "incomplete"}},
		{name: "no frame and a bad exit", ending: wire.Ending{ExitCode: 1, Stderr: "it broke\n"}, want: want{"cause.code": "start_failed", "cause.message": "it broke"}},

		{name: "a warning of Node.js about the proxy", want: want{"cause.message": "it broke"},
			ending: wire.Ending{ExitCode: 1, Stderr: "(node:8) [UNDICI-EHPA] Warning: EnvHttpProxyAgent is experimental\n(Use `node --trace-warnings ...` to show where)\nit broke\n"}},
		{name: "a good result and a bad exit", frames: list{ok}, ending: wire.Ending{ExitCode: 1, Stderr: "a plug-in crashed"},
			want: want{"cause.code": "agent_error", "cause.message": "a plug-in crashed"}},
		{name: "our own clean-up", frames: list{started, ok}, ending: wire.Ending{ExitCode: 143, Lingered: true}, want: want{"final_message": "ok"}},
		{name: "a clean-up after a turn that really failed", frames: list{started, started, ok, result("error_during_execution")},
			ending: wire.Ending{ExitCode: 143, Lingered: true}, want: want{"status": "failed"}},
		{name: "a deadline outranks success", frames: list{says(banner), ok}, ending: timeout, want: want{"exit_code": 124, "final_message": nil}},
		{name: "a cancel keeps its signal", frames: list{started}, ending: wire.Ending{Stopped: &event.Cause{Code: event.CancelledRun, Signal: 2}},
			want: want{"status": "cancelled", "exit_code": 130, "attempt.status": "cancelled"}},
		{name: "an outside signal", frames: list{started}, ending: exit(137), want: want{"cause.code": "agent_error"}},
		{name: "an outside interrupt", frames: list{started, result("error_during_execution", `"terminal_reason":"aborted_tools"`)}, want: want{"cause.code": "incomplete"}},

		{name: "the last call is denied", frames: list{write, deniedWrite}, want: want{"cause.code": "denied", "cause.message": mentions("Write"), "warnings": list{}}},
		{name: "a denial that the result leaves out", frames: list{write, system("permission_denied", `"tool_use_id":"w","tool_name":"Write"`), ok}, want: want{"cause.code": "denied"}},
		{name: "an earlier call is denied", frames: list{write, uses("r", "Read", `{}`), deniedWrite}, want: want{"status": "succeeded", "warnings": mentions("Write")}},
		{name: "a denial at read access", config: wire.Config{Access: event.AccessRead}, frames: list{write, deniedWrite}, want: want{"status": "succeeded", "warnings": mentions("Write")}},
		{name: "no sandbox", frames: list{result("error_during_execution", `"startup_failure_reason":"sandbox_required_unavailable","errors":["Sandbox is missing"]`)},
			want: want{"cause.code": "unsupported", "cause.hint": mentions("bubblewrap")}},

		{name: "the budget", frames: list{started, result("error_max_budget_usd", `"errors":["Reached maximum budget ($2)"],"total_cost_usd":2.1`)}, ending: exit(1),
			want: want{"cause.code": "budget", "exit_code": 5, "spend.cost_usd": 2.1, "session_id": "s1"}},
		{name: "the turn cap", frames: list{result("error_max_turns")}, ending: exit(1), want: want{"cause.code": "max_turns"}},

		{name: "a deadline in a retry storm", frames: list{started, retry}, ending: timeout,
			want: want{"cause.code": "timeout", "progress": mentions("retrying: server_error (HTTP 529), attempt 3 of 10")}},
		{name: "a crash in a retry storm", frames: list{retry}, ending: exit(1), want: want{"cause.code": "unavailable"}},
		{name: "a crash after the storm", frames: list{retry, says("back")}, ending: exit(1), want: want{"cause.code": "agent_error"}},

		{name: "an answer that quotes a limit", frames: list{says(banner), answer(banner)}, want: want{"status": "succeeded"}},
		{name: "a crash after prose and output about limits", frames: list{says(banner), returns("1", `"401 Unauthorized"`)}, ending: exit(1), want: want{"cause.code": "agent_error"}},
		{name: "a failed result that repeats prose", frames: list{says(banner), apiError(banner)}, want: want{"cause.code": "agent_error"}},
		{name: "harmless telemetry", frames: list{limit("allowed_warning"), result("error_during_execution")}, want: want{"cause.code": "agent_error", "cause.retry_at": nil}},
		{name: "a rejection in a good run", frames: list{limit("rejected"), ok}, want: want{"status": "succeeded"}},
		{name: "a rejection gives the reset", frames: list{limit("rejected"), apiError(banner)}, want: want{"cause.code": "usage_limit", "cause.retry_at": "2027-03-10T12:00:00Z"}},
		{name: "a rejection with no window is a throttle", frames: list{throttled, apiError("API Error: not now")}, want: want{"cause.code": "rate_limit", "cause.retry_at": nil}},
		{name: "unless the words say more", frames: list{throttled, apiError(banner)}, want: want{"cause.code": "usage_limit", "cause.retry_at": "2027-03-10T18:00:00Z"}},
		{name: "or the result does", frames: list{throttled, apiError("x", `"api_error":"usage_limit_reached"`)}, want: want{"cause.code": "usage_limit"}},
		{name: "a rejection that was got past", frames: list{throttled, says("back"), apiError("x")}, want: want{"cause.code": "agent_error"}},
		{name: "an allowance gives no reset", frames: list{limit("allowed"), apiError(banner)}, want: want{"cause.code": "usage_limit", "cause.retry_at": "2027-03-10T18:00:00Z"}},
		{name: "an unknown reset", frames: list{apiError("You've hit your usage limit")}, want: want{"exit_code": 75, "cause.retry_at": nil}},

		{name: "a stale session", config: wire.Config{SessionID: "old", Resumed: true}, ending: wire.Ending{ExitCode: 1, Stderr: "No conversation found with session ID: old"},
			want: want{"cause.code": "unknown_session", "session_id": nil}},
		{name: "a poisoned session", frames: list{apiError("Prompt is too long")}, want: want{"cause.code": "context_overflow"}},
		{name: "a poisoned session that looks fine", frames: list{answer("Prompt is too long")}, want: want{"cause.code": "context_overflow"}},
		{name: "the caller amends", frames: list{ok}, ending: wire.Ending{Amend: func(r *event.Result) { r.Fail(event.Failf(event.BadOutput, "no\nmore")) }},
			want: want{"attempt.cause": "bad_output", "events": list{"status/end success", "done claude failed: no"}}},
	})
}

func TestGrokVerdicts(t *testing.T) {
	call := frame("tool_call", `"toolCallId":"c","toolName":"read_file","rawInput":{"target_file":"/src/a.go"}`)
	done := frame("tool_call_update", `"toolCallId":"c","status":"completed","content":[{"type":"content","content":{"type":"text","text":"package a"}}]`)
	runAll(t, event.Grok, []scenario{
		{name: "a whole run", config: wire.Config{Dir: "/src"},
			frames: list{
				frame("thought", `"data":"hm"`), grokText("Looking"), frame("usage", tokens), call, done, frame("plan", `"entries":[{"content":"Fix","status":"completed"}]`),
				grokText("All "), grokText("done"), frame("usage", tokens), frame("new"), grokEnd("end_turn", `"num_turns":2,"total_cost_usd":0.5,"modelUsage":{"g-1":{}}`, tokens),
			},
			want: want{"final_message": "All done", "session_id": "g1", "model": "g-1", "summary": "2 turns, $0.50", "attempt.turns": 2, "events": list{
				"message/thought hm", "message/text Looking", "usage 534 tokens", "tool/start read_file a.go", "tool/result package a", "status/plan [x] Fix",
				"message/text All ", "message/text done", "usage 534 tokens", "status/unknown new", "status/end end_turn", "done grok succeeded: All done",
			}}},
		{name: "a last response with no text", frames: list{grokText("Said"), call, done, frame("usage"), grokEnd("EndTurn")}, want: want{"final_message": "Said"}},
		{name: "a cancel", frames: list{grokText("Editing"), grokEnd("Cancelled")}, want: want{"cause.code": "denied", "session_id": "g1"}},
		{name: "a refusal", frames: list{grokEnd("refusal")}, want: want{"cause.code": "refused"}},
		{name: "the output limit", frames: list{grokEnd("max_tokens")}, want: want{"cause.code": "incomplete"}},
		{name: "the turn cap", frames: list{frame("max_turns_reached"), grokEnd("cancelled")}, ending: exit(1), want: want{"cause.code": "max_turns"}},
		{name: "a missed schema", frames: list{grokEnd("end_turn", `"structuredOutputError":"not JSON"`)}, want: want{"cause.code": "bad_output"}},
		{name: "no end", config: wire.Config{SessionID: "mine"}, frames: list{grokText("a")}, want: want{"cause.code": "incomplete", "session_id": "mine"}},
		{name: "a bare error", frames: list{frame("error")}, want: want{"cause.code": "agent_error", "events": mentions("error Grok's turn failed")}},
		{name: "an error before the end", frames: list{errorFrame("bang"), grokEnd("end_turn")}, want: want{"cause.message": "bang"}},
		{name: "spent credit behind a 403", frames: list{errorFrame(`Internal error: {"message": "Your team has run out of credits", "http_status": 403}`)}, ending: exit(1),
			want: want{"cause.code": "credit"}},
		{name: "a throttle with no status", frames: list{errorFrame("You’ve hit the rate limit. Try again in 2 minutes.")}, ending: exit(1),
			want: want{"exit_code": 75, "cause.retry_at": "2027-03-10T09:02:00Z"}},
		{name: "a stale session", ending: wire.Ending{ExitCode: 1, Stderr: "Error: Session does not exist"}, want: want{"cause.code": "unknown_session"}},
	})
	runAll(t, event.GrokMessages, []scenario{
		{name: "a cancel", frames: list{result("success", `"stop_reason":"cancelled"`)}, want: want{"cause.code": "denied"}},
		{name: "a failure after a tool", frames: list{result("error_during_execution", `"stop_reason":"tool_use","errors":["Too many requests"]`)}, want: want{"cause.code": "rate_limit"}},
		{name: "a command's result", frames: list{returns("c", quote(`{"type":"Bash","output":[110,111],"output_for_prompt":"no","exit_code":1}`))}, want: want{"events": mentions("[tool/result no done")}},
	})
}

func TestCodexVerdicts(t *testing.T) {
	const logLine = "2027-03-10T08:59:00.1Z ERROR codex_api: connection refused\n"
	command := func(id, script, output, code string) string {
		return item("completed", "command_execution", `"id":"`+id+`","command":`+quote(script), `"aggregated_output":`+quote(output), `"exit_code":`+code)
	}
	said := func(text string) string { return item("completed", "agent_message", `"text":`+quote(text)) }
	noSandbox := command("1", "ls", "bwrap: setting up uid map: Permission denied\n", "1")
	reconnect := errorFrame("Reconnecting... 2/5 (unexpected status 401 Unauthorized)")
	runAll(t, event.Codex, []scenario{
		{name: "a whole run", config: wire.Config{Dir: "/src"},
			frames: list{
				threadStarted, said("First"), command("1", `/bin/bash -lc 'echo '"'a'"' $HOME'`, "a", "0"), command("2", `sh -c a b`, "", "0"),
				item("completed", "file_change", `"id":"3","changes":[{"path":"/src/a"},{"path":"/src/b"}]`), item("started", "mcp_tool_call", `"id":"4","server":"db","tool":"query"`),
				said("Last"), turnCompleted,
			},
			want: want{"final_message": "Last", "session_id": "th1", "progress": list{"session started", "$ echo 'a' $HOME", "$ sh -c a b", "edit a, b", "db.query"}}},
		{name: "errors in a good run", frames: list{reconnect, item("completed", "error", `"message":"odd"`), turnCompleted}, ending: wire.Ending{Stderr: logLine},
			want: want{"status": "succeeded", "warnings": mentions("Unauthorized) odd")}},
		{name: "an error and no terminal frame", frames: list{threadStarted, reconnect}, ending: exit(1), want: want{"cause.code": "auth", "cause.hint": mentions("codex login")}},
		{name: "an error that was got past", frames: list{reconnect, said("a")}, ending: wire.Ending{ExitCode: 1, Stderr: logLine}, want: want{"cause.code": "agent_error"}},
		{name: "the terminal frame decides", frames: list{reconnect, turnFailed("You've hit your usage limit. Try again at 11:30 AM.")}, ending: exit(1),
			want: want{"cause.code": "usage_limit", "cause.retry_at": "2027-03-10T11:30:00Z"}},
		{name: "an interrupt that exits 0", frames: list{threadStarted, said("a")}, want: want{"cause.code": "incomplete"}},
		{name: "a coloured log", frames: list{threadStarted}, want: want{"cause.code": "agent_error", "cause.message": "Error: it broke"},
			ending: wire.Ending{ExitCode: 1, Stderr: "\x1b[2m2027-03-10T08:59:00.1Z\x1b[0m \x1b[31mERROR\x1b[0m mcp: 401 Unauthorized\n\x1b[1mError:\x1b[0m it broke\n"}},
		{name: "a log that quotes a tool's output", frames: list{threadStarted}, want: want{"cause.code": "agent_error", "cause.message": "Error: it broke"},
			ending: wire.Ending{ExitCode: 1, Stderr: "2027-03-10T08:59:00.1Z ERROR codex_core::tools::router: error=no such lines:\nthrow 'Rate limit exceeded'\n\nError: it broke\n"}},
		{name: "a coloured secret", config: wire.Config{Secrets: list{"open-sesame-now"}}, ending: wire.Ending{ExitCode: 1, Stderr: "bad open-\x1b[31msesame\x1b[0m-now"},
			want: want{"cause.message": "bad [masked]"}},
		{name: "a secret after a broken escape", config: wire.Config{Secrets: list{"open-sesame-now"}}, ending: wire.Ending{ExitCode: 1, Stderr: "bad \x1b[open-sesame-now"},
			want: want{"cause.message": "bad masked]"}},
		{name: "a sandbox that cannot start", frames: list{noSandbox, said("Done"), turnCompleted}, want: want{"cause.code": "unsupported", "cause.message": mentions("uid map")}},
		{name: "a sandbox inside a container", frames: list{command("1", "ls", "apply-seccomp: no nested namespace\n", "1"), turnCompleted}, want: want{"cause.code": "unsupported"}},
		{name: "a sandbox on a Mac", frames: list{command("1", "ls", "sandbox-exec: sandbox_apply: denied\n", "71"), turnCompleted}, want: want{"cause.code": "unsupported"}},
		{name: "a sandbox that fails without a frame", frames: list{turnCompleted}, ending: wire.Ending{Stderr: "bwrap: no namespaces\n"}, want: want{"cause.code": "unsupported"}},
		{name: "a sandbox that works after all", frames: list{noSandbox, command("2", "ls", "", "0"), turnCompleted}, want: want{"status": "succeeded"}},
		{name: "a stale session", ending: wire.Ending{ExitCode: 1, Stderr: "Error: no rollout found for thread id 1"}, want: want{"cause.code": "unknown_session"}},
	})
}

func TestRefusalsToStartKeepTheAgentsWords(t *testing.T) {
	for _, words := range (list{
		"Error: Input must be provided either through stdin or as a prompt argument when using --print",
		"Error: When using --print, --output-format=stream-json requires --verbose",
		"--dangerously-skip-permissions cannot be used with root/sudo privileges for security reasons",
		"Not inside a trusted directory and --skip-git-repo-check was not specified.",
		"Claude Code cannot be launched inside another Claude Code session.",
		"error: unexpected argument '--sandbox' found",
		"Error: Session ID 7 is already in use.",
	}) {
		scenario{name: words, ending: wire.Ending{ExitCode: 1, Stderr: words + "\n"}, want: want{"exit_code": 3, "cause.message": words}}.run(t, event.Claude)
	}
}

func TestPlain(t *testing.T) {
	runAll(t, event.Plain, []scenario{
		{name: "text", config: wire.Config{Agent: "mine"}, frames: list{"one", "", "two\r"},
			want: want{"final_message": "one\n\ntwo", "events": list{"done mine succeeded: one"}, "spend.complete": false}},
		{name: "a JSON answer", frames: list{`{"ok":true}`, answer("x")}, want: want{"final_message": `{"ok":true}` + "\n" + answer("x")}},
		{name: "silence", want: want{"final_message": "", "events": list{"done plain succeeded"}}},
		{name: "a bad exit", frames: list{"rate limit exceeded"}, ending: exit(9), want: want{"cause.code": "agent_error", "cause.message": mentions("code 9")}},
		{name: "a wrapper's lines", frames: list{"hi", `{"kind":"usage","unknown":true,"model":"m"}`, `{"ok":true,"session_id":"w"}`},
			want: want{"final_message": "hi", "model": "m", "session_id": "w"}},
	})
}

func TestWrapperLines(t *testing.T) {
	wrapped := func(members string, before ...string) list {
		return append(before, `{"kind":"error",`+members+`}`, `{"kind":"usage","unknown":true,"model":"m"}`, `{"ok":false,"detail":"x"}`)
	}
	for _, dialect := range dialects {
		runAll(t, dialect, []scenario{
			{name: "quota", frames: wrapped(`"errorKind":"quota","message":"x","retry_at":"2027-03-10T12:00:00+01:00"`),
				want: want{"exit_code": 75, "cause.retry_at": "2027-03-10T11:00:00Z", "cause.message": "x"}},
			{name: "quota in words", frames: wrapped(`"errorKind":"quota","message":"Your credit balance is too low"`), ending: exit(75), want: want{"cause.code": "credit"}},
			{name: "a timeout", frames: wrapped(`"errorKind":"timeout","message":"rate limit"`), want: want{"exit_code": 124}},
			{name: "a signal", frames: wrapped(`"errorKind":"cancelled"`), ending: exit(130), want: want{"exit_code": 130, "status": "cancelled"}},
			{name: "a cause's code", frames: wrapped(`"errorKind":"denied","message":"x"`), ending: exit(3), want: want{"cause.code": "denied"}},
			{name: "a foreign kind", frames: wrapped(`"errorKind":"engine","message":"x"`, frame("new")), want: want{"cause.code": "agent_error"}},
			{name: "usage", frames: list{`{"kind":"usage","unknown":false,"usage":{"cost_usd":0.25,"input_tokens":3,"complete":true}}`},
				want: want{"spend.cost_usd": 0.25, "spend.input_tokens": 3, "spend.complete": true}},
		})
	}
	scenario{name: "quota that the stream explains", frames: wrapped(`"errorKind":"quota","message":"x"`, synthetic("billing_error", "x"), apiError("x")),
		want: want{"cause.code": "credit"}}.run(t, event.Claude)
}
