package wire_test

import (
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
)

const (
	endTurn   = `{"stopReason":"end_turn"}`
	acpTokens = `{"inputTokens":900,"cachedReadTokens":600,"outputTokens":40,"totalTokens":940}`
	models    = `"configOptions":[{"id":"llm","category":"model","currentValue":"small(v)","options":[{"value":"small(v)","name":"small"},{"value":"big(v)","name":"big"}]}]`
)

func update(kind string, more ...string) string {
	return notice("session/update", `"sessionId":"s1","update":`+members(append(list{`"sessionUpdate":"` + kind + `"`}, more...)...))
}

func grokUpdate(kind string, more ...string) string {
	return strings.Replace(update(kind, more...), "session/update", "_x.ai/session_notification", 1)
}

func chunk(text string) string {
	return update("agent_message_chunk", `"content":{"type":"text","text":`+quote(text)+`}`)
}

func toolCall(id, kind string, more ...string) string {
	return update("tool_call", append(more, `"toolCallId":"`+id+`","kind":"`+kind+`"`)...)
}

func toolEnd(id, status string, more ...string) string {
	return update("tool_call_update", append(more, `"toolCallId":"`+id+`","status":"`+status+`"`)...)
}

func askFor(id, kind, input string) string {
	return request(0, "session/request_permission", `"sessionId":"s1","toolCall":`+members(`"toolCallId":"`+id+`","kind":"`+kind+`"`, input),
		`"options":[{"kind":"allow_always","optionId":"ever"},{"kind":"allow_once","optionId":"yes"},{"kind":"allow_once","optionId":"switch"},{"kind":"reject_once","optionId":"no"}]`)
}

func stop(reason string, more ...string) string {
	return reply(3, members(append(more, `"stopReason":"`+reason+`"`)...))
}

func named(product string) string {
	return lines(reply(1, `{"protocolVersion":1,"agentInfo":{"name":"`+product+`"}}`), reply(2, `{"sessionId":"s1"}`))
}

// openACP serves a new session, and returns the id of its prompt.
func (c *talk) openACP() int {
	c.Helper()
	c.serve(`{"protocolVersion":1}`, `"method":"initialize"`, `"protocolVersion":1`, `"jsonrpc":"2.0"`)
	c.serve(`{"sessionId":"s1"}`, `"method":"session/new"`, `"mcpServers":[]`)
	return c.hear(`"method":"session/prompt"`, `"sessionId":"s1"`, `fix it"`)
}

func acpCorpus() list {
	return list{
		reply(1, `{"protocolVersion":1}`), reply(2, `{"sessionId":"s1",`+models+`}`), reply(102, "null"), chunk("héllo"), chunk(secret[:7]), chunk(secret[7:]),
		toolCall("t", "execute", `"status":"pending","rawInput":{}`), toolEnd("t", "failed"), askFor("t", "edit", `"title":`+quote(secret)), request("x", "a/b"),
		grokUpdate("response_completed", tokens), update("usage_update", `"cost":{"amount":0.5,"currency":"USD"}`),
		stop("end_turn", `"usage":`+acpTokens), stop("cancelled"), fault(3, 429, "slow down"),
	}
}

func TestACP(t *testing.T) {
	spent := func(usage string) list { return list{chunk("ok"), stop("end_turn", `"usage":`+usage)} }
	cost := update("usage_update", `"used":5000,"cost":{"amount":0.5,"currency":"USD"}`)
	perCall := update("agent_message_chunk", `"content":{"text":""},"_meta":{"usage":`+acpTokens+`}`)
	scenarios := []scenario{
		{name: "a turn", frames: list{
			named("any"), update("agent_thought_chunk", `"content":{"text":"hm"}`), chunk("Look"), chunk("ing."),
			toolCall("a", "execute", `"title":"sh","status":"pending","rawInput":{}`), toolEnd("a", "in_progress", `"rawInput":{"command":"make test"}`),
			toolEnd("a", "in_progress", `"content":[{"content":{"text":"1 failed"}}]`), toolEnd("a", "completed", `"rawOutput":{"metadata":{"exit":2}}`),
			toolCall("b", "edit", `"title":"Editing x","status":"completed","locations":[{"path":"/src/x.go"}]`),
			chunk("Fix"), chunk("ed."), stop("end_turn", `"usage":`+acpTokens), chunk(" Too late."),
		}, config: wire.Config{Dir: "/src"}, want: want{
			"final_message": "Fixed.", "session_id": "s1", "progress": list{"session started", "$ make test", "failed with exit 2: make test", "edit x.go"}, "events": mentions("tool/result 1 failed"),
			"spend.input_tokens": 300, "spend.cache_read_tokens": 600, "spend.output_tokens": 40, "spend.complete": true, "attempt.turns": 3,
		}},
		{name: "nothing said or done", frames: list{update("agent_thought_chunk", `"content":{"text":"hm"}`), chunk("\n"), stop("end_turn")},
			want: want{"cause.code": "agent_error", "cause.message": mentions("no text and no tool call")}},
		{name: "only a tool call", frames: list{toolCall("a", "edit", `"status":"completed"`), stop("end_turn")}, want: want{"status": "succeeded", "final_message": nil}},
		{name: "no stop reason", frames: list{chunk("ok"), reply(3, "null")}, want: want{"cause.code": "incomplete"}},
		{name: "no reply", frames: list{named("any"), chunk("ok")}, want: want{"cause.code": "incomplete", "session_id": "s1"}},
		{name: "an error in the model's words", frames: list{chunk("Error: 429 is what it logs"), stop("end_turn")}, want: want{"status": "succeeded"}},
		{name: "Copilot's error as text", frames: list{named("Copilot"), chunk("Error: gave up. Last error: 429 Too Many Requests"), stop("end_turn")},
			want: want{"cause.code": "rate_limit"}},
		{name: "a sub-agent", frames: list{named("any"), chunk("Mine."), strings.Replace(chunk("Theirs."), "s1", "s2", 1), stop("end_turn")}, want: want{"final_message": "Mine."}},
		{name: "input without the cache", frames: spent(`{"inputTokens":900,"cachedReadTokens":600,"outputTokens":40,"totalTokens":1540}`), want: want{"spend.input_tokens": 900}},
		{name: "thoughts apart", frames: spent(`{"inputTokens":900,"cachedReadTokens":600,"outputTokens":40,"thoughtTokens":7,"totalTokens":947}`),
			want: want{"spend.input_tokens": 300, "spend.output_tokens": 47}},
		{name: "usage for some calls", frames: list{chunk("ok"), perCall, perCall, stop("end_turn")}, want: want{"spend.input_tokens": 600, "spend.complete": false}},
		{name: "usage for the last call", frames: append(list{named("OpenCode"), toolCall("a", "read", `"status":"completed"`), cost}, spent(acpTokens)...),
			want: want{"spend.cost_usd": 0.5, "spend.complete": false}},
		{name: "a resumed session's cost", config: wire.Config{Resumed: true, Baseline: &event.Spend{CostUSD: new(0.4), Complete: true}}, frames: append(list{cost}, spent(acpTokens)...),
			want: want{"spend.cost_usd": 0.1, "spend.complete": true, "attempt.session_total.cost_usd": 0.5}},
		{name: "Grok's totals replace its running sum", frames: list{
			grokUpdate("response_completed", tokens), fault(3, -32603, "Internal error", `"data":{"http_status":402,"promptUsage":{"inputTokens":530,"cachedReadTokens":500,"outputTokens":4,"costUsdTicks":300000000}}`),
		}, want: want{"cause.code": "credit", "spend.cost_usd": 0.03, "spend.input_tokens": 30, "spend.complete": true}},
		{name: "Grok's totals leave a compaction out", frames: append(list{grokUpdate("auto_compact_started")}, spent(acpTokens)...), want: want{"spend.complete": false}},
		{name: "Grok's background work", frames: list{
			grokUpdate("background_tasks", `"tasks":[{"status":"running","command":"make"},{"status":"completed","command":"ls"}]`), chunk("ok"), stop("end_turn"),
		}, want: want{"killed_work": list{"make"}}},
		{name: "a newer protocol", frames: list{reply(1, `{"protocolVersion":2}`)}, want: want{"cause.code": "unsupported"}},
	}
	for reason, code := range map[string]string{"max_tokens": "incomplete", "max_turn_requests": "max_turns", "refusal": "refused", "cancelled": "denied", "novel": "incomplete"} {
		scenarios = append(scenarios, scenario{name: reason, frames: list{chunk("partly"), stop(reason)}, want: want{"cause.code": code, "final_message": nil}})
	}
	for code, line := range map[string]string{
		"auth": fault(2, -32000, "Log in first"), "rate_limit": fault(3, -32003, "Not now"), "unavailable": fault(3, 503, "Oops"), "agent_error": fault(3, -32603, "Internal error"),
		"context_overflow": fault(3, -32603, "Internal error", `"data":{"details":"400 prompt is too long"}`), "unsupported": fault(3, -32601, "No such method"),
		"start_failed": fault(2, -32602, "Invalid params"),
	} {
		scenarios = append(scenarios, scenario{name: code, frames: list{line}, want: want{"cause.code": code}})
	}
	runAll(t, event.ACP, scenarios)
}

func TestACPHistoryIsNotThisRuns(t *testing.T) {
	history := list{
		update("user_message_chunk", `"content":{"text":"earlier"}`), toolCall("old", "execute", `"title":"ls"`), chunk("An old answer."),
		update("agent_message_chunk", `"content":{"text":""},"_meta":{"usage":`+acpTokens+`}`),
	}
	for final, code := range map[string]event.Code{"New.": "", "": event.AgentError} {
		c := converse(t, wire.Config{Dialect: event.ACP, Resumed: true, SessionID: "s1"}, wire.Turn{})
		c.serve(`{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{}}}}`, "initialize")
		c.say(fault(c.hear("session/resume"), -32601, "Method not found"))
		c.say(history...)
		c.serve("null", "session/load", `"sessionId":"s1"`, `"cwd":"/src"`)
		c.say(history...)
		c.tick()
		c.silent()
		c.tick()
		c.say(fault(c.hear("_reins/sync"), -32601, "Method not found"))
		c.say(chunk(final), reply(c.hear("session/prompt", `"sessionId":"s1"`), endTurn))
		c.tick()
		r := c.endAndReplay(code, final)
		equal(t, "this run", []any{r.joined(event.SubText), r.joined(event.SubStart), r.result.Spend.Tokens(), *r.result.SessionID}, []any{final, "session started", int64(0), "s1"})
	}
}

func TestACPPromptsAnAgentThatIgnoresUnknownRequests(t *testing.T) {
	c := converse(t, wire.Config{Dialect: event.ACP, Resumed: true, SessionID: "s1"}, wire.Turn{Instructions: "Be brief."})
	c.serve(`{"protocolVersion":1}`)
	c.serve("{}", "session/load")
	c.tick()
	c.hear("_reins/sync")
	c.tick()
	c.say(chunk("ok"), reply(c.hear("session/prompt", `Be brief.`), endTurn))
	c.endAndReplay("", "ok")
}

func TestACPUnknownSession(t *testing.T) {
	c := converse(t, wire.Config{Dialect: event.ACP, Resumed: true, SessionID: "s1"}, wire.Turn{})
	c.serve(`{"protocolVersion":1}`)
	c.say(fault(c.hear("session/load"), -32002, "Resource not found"))
	c.endAndReplay(event.UnknownSession, "")
}

func TestACPModelIsSetOrRefused(t *testing.T) {
	begin := func(turn wire.Turn, session string) *talk {
		c := converse(t, wire.Config{Dialect: event.ACP}, turn)
		c.serve(`{"protocolVersion":1}`)
		c.serve(members(`"sessionId":"s1"`, session))
		return c
	}
	finish := func(c *talk, model string) {
		t.Helper()
		c.say(chunk("ok"), reply(c.hear("session/prompt"), endTurn))
		equal(t, "model", *c.endAndReplay("", "ok").result.Model, model)
	}
	big := wire.Turn{Model: "big"}
	finish(begin(wire.Turn{Model: "small"}, models), "small(v)")

	c := begin(big, models)
	c.serve(members(strings.Replace(models, "small(v)", "big(v)", 1)), "set_config_option", `"configId":"llm"`, `"value":"big(v)"`)
	finish(c, "big(v)")

	c = begin(big, `"models":{"currentModelId":"small"}`)
	c.serve("{}", "session/set_model", `"modelId":"big"`)
	finish(c, "big")

	c = begin(big, `"modes":{}`)
	c.say(fault(c.hear("set_config_option"), -32601, "Method not found"))
	c.say(fault(c.hear("set_model"), -32601, "Method not found"))
	c.endAndReplay(event.Unsupported, "")

	c = begin(big, models)
	c.say(fault(c.hear("set_config_option"), -32602, "Invalid params"))
	c.endAndReplay(event.UnknownModel, "")

	c = begin(big, models)
	c.serve(members(models), "set_config_option")
	c.end(event.UnknownModel, "")

	begin(wire.Turn{Effort: "high"}, models).end(event.Unsupported, "")

	c = begin(wire.Turn{Effort: "high"}, `"models":{"currentModelId":"m"},"configOptions":[{"id":"think","category":"thought_level","currentValue":"low"}]`)
	c.serve("{}", `"configId":"think"`, `"value":"high"`)
	finish(c, "m")
}

func TestACPDenialDecidesOnlyIfLast(t *testing.T) {
	rejected := toolEnd("t", "failed", `"content":[{"content":{"text":"The user rejected this."}}]`)
	for _, test := range []struct {
		access event.Access
		after  list
		code   event.Code
	}{
		{event.AccessWorkspace, list{rejected}, event.Denied},
		{event.AccessWorkspace, nil, event.Denied},
		{event.AccessWorkspace, list{rejected, toolCall("u", "read", `"status":"completed"`)}, ""},
		{event.AccessRead, list{rejected}, ""},
		{event.AccessFull, list{toolEnd("t", "failed", `"rawOutput":{"exitCode":1,"output":"push rejected"}`)}, ""},
	} {
		c := converse(t, wire.Config{Dialect: event.ACP, Access: test.access}, wire.Turn{})
		prompt := c.openACP()
		c.say(askFor("t", "execute", `"title":"git push"`))
		c.hear("optionId")
		c.say(append(test.after, reply(prompt, endTurn))...)
		warned := len(c.endAndReplay(test.code, "").result.Warnings) > 0
		equal(t, "warned", warned, test.code == "" && test.access != event.AccessFull)
	}
}
