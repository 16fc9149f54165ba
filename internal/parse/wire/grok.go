package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// grok reads `grok --output-format streaming-json`.
type grok struct {
	b    *builder
	work grokWork
	// answer is the text of the last response that had any, and closed says
	// that this response is over.
	answer joiner
	closed bool
	// turn collects what the frames before the end say of the outcome.
	turn        outcome
	lastSummary *string
}

func openGrok(b *builder) dialect {
	return &grok{b: b, work: newGrokWork(b, "target_file", "target_directory")}
}

func (g *grok) frame(f jsonv.Value) {
	b := g.b
	b.delegating = g.work.agents > 0
	switch kind := f.Get("type"); string(kind.Word()) {
	case "text":
		text := b.delta(event.SubText, f.Get("data"))
		if g.closed && text != "" {
			g.answer.reset()
			g.closed = false
		}
		join(&g.answer, text)
	case "thought":
		b.delta(event.SubThought, f.Get("data"))
	case "usage":
		g.closed = true
		used := apiUsage(f.Get("usage"))
		b.response(used, "")
		if !used.known() {
			b.usage(used, false, "")
		}
	case "tool_call":
		g.closed = true
		name := b.name(f.FirstString("toolName", "title"))
		b.startTool(g.work.call(b.name(f.Get("toolCallId")), name, f.Get("rawInput")))
	case "tool_call_update":
		g.toolUpdate(f)
	case "plan":
		b.plan(f.Get("entries"), "content")
	case "auto_compact_started", "auto_compact_completed":
		g.work.compacted = true
		b.compacted(kind.Str())
	case "max_turns_reached":
		g.turn.fail(failure{code: event.MaxTurns, message: cmp.Or(g.turn.message, "Grok reached its limit of turns")})
		g.endTurn(g.turn)
		b.status(event.SubStep, kind.Str())
	case "error":
		b.diagnostic = f.Get("message").Ptr()
		g.turn.failed, g.turn.message = true, orEmpty(b.diagnostic)
		if f.Get("usage").IsObject() {
			g.totals(f)
		}
		g.endTurn(g.turn)
		g.work.showError()
	case "end":
		b.sessionID = cmp.Or(f.Get("sessionId").Ptr(), b.sessionID)
		o := g.turn
		o.stoppedFor(f.Get("stopReason"))
		o.badOutput(f)
		g.totals(f)
		g.endTurn(o)
		b.ended(b.name(f.Get("stopReason")))
	default:
		b.unknown(kind)
	}
}

func (g *grok) toolUpdate(f jsonv.Value) {
	b := g.b
	status := f.Get("status")
	raw := f.Get("rawOutput")
	id := b.name(f.Get("toolCallId"))
	if !status.Is("completed") && !status.Is("failed") {
		b.advance()
		b.status(event.SubStep, "tool running")
		return
	}
	g.work.returned(id, status.Is("completed"), string(raw.Get("type").Word()))
	output := b.blockText(f.Get("content"))
	if output == "" {
		output = b.output(raw.FirstString("output_for_prompt", "text"))
	}
	var exitCode jsonv.Value
	if !raw.Get("type").Is("GrepSearch") { // which exits 1 when nothing matches
		exitCode = raw.Get("exit_code")
	}
	b.endTool(id, status.Is("completed"), exitCode, output)
}

func (g *grok) totals(f jsonv.Value) {
	g.lastSummary = cmp.Or(pricedTurns(f), g.lastSummary)
	g.work.totals(f, g.lastSummary)
	for model := range f.Get("modelUsage").Members() {
		if g.b.model == "" || model.Key() == g.b.config.Model {
			g.b.model = model.Key()
		}
	}
}

func (g *grok) endTurn(o outcome) {
	g.closed = true
	g.work.endTurn(o)
}

func (g *grok) finish(Ending) {
	if o := g.b.outcome; o != nil && !o.failed && len(g.answer.text) > 0 {
		o.final = new(g.b.joined(&g.answer))
	}
}

// grokMessages reads `grok --output-format streaming-messages-json`.
type grokMessages struct {
	messages
	work  grokWork
	inner jsonv.Doc
}

func openGrokMessages(b *builder) dialect {
	g := &grokMessages{messages: messages{b: b}, work: newGrokWork(b)}
	g.call = g.work.call
	g.result = g.toolResult
	return g
}

func (g *grokMessages) frame(f jsonv.Value) {
	b := g.b
	b.delegating = g.work.agents > 0
	if b.sessionID == nil {
		b.sessionID = f.Get("session_id").Ptr()
	}
	switch kind := g.enter(f); string(kind.Word()) {
	case "error":
		b.diagnostic = f.Get("message").Ptr()
		g.work.endTurn(outcome{failed: true, failure: failure{message: orEmpty(b.diagnostic)}})
		g.work.showError()
	case "result":
		g.end(f)
	default:
		g.work.compacted = g.work.compacted || kind.Is("system") && f.Get("subtype").Is("compact_boundary")
		g.messages.frame(f, kind)
	}
}

// toolResult unpacks a tool's result, which comes as JSON inside a string.
func (g *grokMessages) toolResult(id string, ok bool, content jsonv.Value) {
	kind := ""
	if rest, typed := strings.CutPrefix(content.Prefix(40), `{"type":"`); typed {
		kind, _, _ = strings.Cut(rest, `"`)
	}
	g.work.returned(id, ok, kind)
	if kind == "Bash" {
		if inner := g.inner.Parse([]byte(content.Str())); inner.Exists() {
			g.b.endTool(id, ok, inner.Get("exit_code"), g.b.output(inner.Get("output_for_prompt")))
			return
		}
	}
	g.b.endToolWith(id, ok, jsonv.Value{}, content)
}

func (g *grokMessages) end(f jsonv.Value) {
	b := g.b
	o, errs := g.outcome(f)
	if o.failed {
		o.message = cmp.Or(o.message, orEmpty(b.diagnostic))
		if orEmpty(o.final) != "" {
			b.diagnostic = o.final
		}
	}
	b.diagnostic = cmp.Or(errs, b.diagnostic)
	if o.failed {
		g.work.showError()
	}
	o.stoppedFor(f.Get("stop_reason"))
	o.badOutput(f)
	o.silent = g.work.unanswered(o)
	g.checkAnswer(o)
	g.work.totals(f, g.pricedSummary())
	g.work.endTurn(o)
	b.ended(b.name(f.FirstString("stop_reason", "subtype")))
}
