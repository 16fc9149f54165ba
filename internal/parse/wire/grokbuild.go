package wire

import (
	"cmp"
	"math"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// This file holds what Grok Build does alike in both of its formats.

// A grokWork follows sub-agents and background tasks. Grok prints a sub-agent's
// frames as its own, and waits for a background task in silence before it ends.
type grokWork struct {
	b *builder
	// details names the inputs that may describe a call, best first.
	details []string
	// agents counts the sub-agents that have not reported back.
	agents                int
	delegated, background bool
	// compacted is set once Grok has asked for a summary of its context, which its totals leave out.
	compacted bool
}

func newGrokWork(b *builder, moreDetails ...string) grokWork {
	return grokWork{b: b, details: append([]string{"path", "file_path", "pattern", "description", "url", "query"}, moreDetails...)}
}

func (w *grokWork) call(id, name string, input jsonv.Value) call {
	c := call{id: id, name: name, class: classOf(name)}
	if c.class == event.ToolAgent {
		w.agents++
		w.delegated = true
	}
	return w.b.describe(c, input, w.details...)
}

// returned notes the result of a call that is still open, given the type of its output.
func (w *grokWork) returned(id string, ok bool, output string) {
	tool, _ := w.b.tools.get(id)
	w.b.tasks.remove(id)
	switch agent := tool.Class == event.ToolAgent; {
	case output == "BackgroundTaskStarted", agent && ok && output == "Text":
		w.background = true
		w.b.tasks.put(id, struct{}{})
	case agent:
		w.agents--
	}
}

// showError reports a failed turn in the agent's words, if it gave any.
func (w *grokWork) showError() {
	w.b.showError("grok_error", *cmp.Or(w.b.diagnostic, new("Grok's turn failed")))
}

// unanswered reports whether the turn ended on a tool's result, as it does when Grok's guard stops a loop.
func (w *grokWork) unanswered(o outcome) bool {
	return w.b.owesAnswer && w.b.tools.len() == 0 && orEmpty(o.final) == ""
}

func (w *grokWork) endTurn(o outcome) {
	o.silent = w.unanswered(o)
	w.agents = 0
	w.b.tasks.clear()
	w.b.endTurn(o)
}

// totals reads the spend and summary of a terminal frame. Grok writes 0 for a
// cost that it does not know.
func (w *grokWork) totals(f jsonv.Value, lastSummary *string) {
	b := w.b
	if turns, ok := f.Get("num_turns").Count(); ok && w.delegated {
		b.turns = int(min(turns, math.MaxInt32))
	}
	used := apiUsage(f.Get("usage")).withCost(f.Get("total_cost_usd"))
	used.hasCost = used.cost > 0
	b.summary = used.summary()
	if used.hasCost {
		b.summary = cmp.Or(lastSummary, b.summary)
	}
	exact := !w.compacted && !f.Get("cost_is_partial").True() && !f.Get("usage_is_incomplete").True()
	// Its totals leave out the responses that background work gave rise to.
	if missed := b.spending.since.beyond(used); w.background && !missed.zero() {
		used, exact = used.plus(missed), false
	}
	b.setTotals(used, exact)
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
		o.fail(failure{code: event.BadOutput, message: why.Str()})
	}
}
