package stream

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/jsonv"
)

// This file holds what Grok Build does alike in both of its formats.

func grokClass(name string) event.ToolClass {
	switch name {
	case "run_terminal_command", "bash", "Bash":
		return event.ToolShell
	case "read_file":
		return event.ToolRead
	case "write", "search_replace", "edit":
		return event.ToolEdit
	case "grep", "list_dir":
		return event.ToolSearch
	case "web_search", "web_fetch":
		return event.ToolWeb
	case "spawn_subagent":
		return event.ToolAgent
	}
	if strings.Contains(name, "__") {
		return event.ToolMCP
	}
	return event.ToolOther
}

// grokError reports a failed turn in the agent's words, if it gave any.
func grokError(b *builder, message *string) {
	text := *cmp.Or(message, new("Grok's turn failed"))
	b.reportError("grok_error", text).Progress = b.progress("error: ", text)
}

// grokTotals reads the spend and summary of a terminal frame. Grok writes 0
// for a cost that it does not know.
func grokTotals(b *builder, f jsonv.Value, pair *string) {
	used := apiUsage(f.Get("usage")).withCost(f.Get("total_cost_usd"))
	used.hasCost = used.cost > 0
	b.summary = used.summary()
	if used.hasCost {
		b.summary = cmp.Or(pair, b.summary)
	}
	b.setTotals(used, !f.Get("cost_is_partial").True() && !f.Get("usage_is_incomplete").True())
}

// stoppedFor fails the turn unless reason, in any spelling, is the end of a turn.
func (o *outcome) stoppedFor(reason jsonv.Value) {
	var code event.Code
	var meaning string
	switch strings.ToLower(strings.ReplaceAll(string(reason.Word()), "_", "")) {
	case "", "endturn":
		return
	case "cancelled", "canceled":
		code, meaning = event.Denied, "the agent cancelled its turn, as it does when a tool needs approval"
	case "maxturns", "maxturnrequests", "maxturnsreached":
		code, meaning = event.MaxTurns, "the agent reached its limit of turns"
	case "refusal", "refused":
		code, meaning = event.Refused, "the model refused"
	default:
		// A turn that failed midway keeps its last response's reason, so its message comes first.
		o.fallback, meaning = event.Incomplete, "the turn stopped early: "+reason.Str()
	}
	o.failed, o.code = true, cmp.Or(o.code, code)
	if o.message == "" {
		o.code, o.message = cmp.Or(o.code, o.fallback), meaning
	}
}

// badOutput fails the turn if its terminal frame says that the answer missed the schema.
func (o *outcome) badOutput(f jsonv.Value) {
	if why := f.Get("structuredOutputError"); why.IsString() && !o.failed {
		o.failed, o.code, o.message = true, event.BadOutput, why.Str()
	}
}
