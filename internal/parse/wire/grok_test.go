package wire_test

import (
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
)

func TestGrokBackgroundWorkAndSubAgents(t *testing.T) {
	const totals = `"num_turns":2,"total_cost_usd":0.5,"usage":{"input_tokens":60,"output_tokens":8,"cache_read_input_tokens":1000}`
	for dialect, g := range map[event.Dialect]struct {
		response, end, compacts string
		calls                   func(tool string) string
		returned                func(kind string) string
	}{
		event.Grok: {
			frame("usage", tokens), grokEnd("end_turn", totals), frame("auto_compact_started"),
			func(tool string) string {
				return frame("usage", tokens) + "\n" + frame("tool_call", `"toolCallId":"c","toolName":"`+tool+`"`)
			},
			func(kind string) string {
				return frame("tool_call_update", `"toolCallId":"c","status":"completed","rawOutput":`+frame(kind))
			},
		},
		event.GrokMessages: {
			frame("assistant", `"message":{`+tokens+`}`), result("success", totals), system("compact_boundary"),
			func(tool string) string {
				return frame("assistant", `"message":{`+tokens+`,"content":[{"type":"tool_use","id":"c","name":"`+tool+`"}]}`)
			},
			func(kind string) string { return returns("c", quote(frame(kind))) },
		},
	} {
		for _, c := range []struct {
			tool, output string
			waiting      bool
		}{
			{"run_terminal_command", "Bash", false}, {"run_terminal_command", "BackgroundTaskStarted", true},
			{"spawn_subagent", "SubagentCompleted", false}, {"spawn_subagent", "Text", true},
		} {
			r := open(t, wire.Config{Dialect: dialect})
			r.Feed([]byte(lines(g.calls(c.tool), g.returned(c.output), g.response)))
			equal(t, string(dialect)+" waits after "+c.output, r.State().Waiting, c.waiting)
			r.Feed([]byte(g.end + "\n"))
			equal(t, string(dialect)+" ends after "+c.output, r.State().Ended, true)
		}
		runAll(t, dialect, []scenario{
			{name: "a sub-agent's responses are no turns", frames: list{g.calls("spawn_subagent"), g.response, g.response, g.returned("SubagentCompleted"), g.response},
				want: want{"attempt.turns": 2, "spend.input_tokens": 120}},
			{name: "nor are they in the background", frames: list{g.calls("spawn_subagent"), g.returned("Text"), g.response, g.response, g.end}, want: want{"attempt.turns": 2}},
			{name: "a response that the totals leave out", frames: list{g.calls("bash"), g.returned("BackgroundTaskStarted"), g.response, g.response, g.end},
				want: want{"spend.input_tokens": 90, "spend.cost_usd": 0.5, "spend.complete": false}},
			{name: "its totals leave a compaction out", frames: list{g.response, g.compacts, g.response, g.end}, want: want{"spend.cost_usd": 0.5, "spend.complete": false}},
			{name: "background work that wakes nobody", frames: list{g.calls("bash"), g.returned("BackgroundTaskStarted"), g.response, g.end},
				want: want{"spend.input_tokens": 60, "spend.complete": true}},
		})
	}
}
