package stream

import (
	"cmp"
	"strings"

	"github.com/reins/reins/internal/jsonv"
)

// grokMessages reads `grok --output-format streaming-messages-json`.
type grokMessages struct {
	messages
	inner jsonv.Doc
}

func openGrokMessages(b *builder) dialect {
	g := &grokMessages{messages: messages{b: b}}
	g.call = func(id, name string, input jsonv.Value) call {
		return b.describe(call{id: id, name: name, class: grokClass(name)}, input, "path", "file_path", "pattern", "description", "url", "query")
	}
	g.result = g.toolResult
	return g
}

func (g *grokMessages) frame(f jsonv.Value) {
	b := g.b
	if b.sessionID == nil {
		b.sessionID = f.Get("session_id").Ptr()
	}
	switch kind := g.enter(f); string(kind.Word()) {
	case "error":
		b.diagnostic = f.Get("message").Ptr()
		b.endTurn(outcome{failed: true, failure: failure{message: orEmpty(b.diagnostic)}})
		grokError(b, b.diagnostic)
	case "result":
		g.end(f)
	default:
		g.messages.frame(f, kind)
	}
}

// toolResult unpacks a command's result, which comes as JSON inside a string.
func (g *grokMessages) toolResult(id string, ok bool, content jsonv.Value) {
	const command = `{"type":"Bash"`
	if strings.HasPrefix(content.Prefix(len(command)), command) {
		if inner := g.inner.Parse([]byte(content.Str())); inner.Exists() {
			g.b.endTool(id, ok, inner.Get("exit_code"), g.b.output(inner.Get("output_for_prompt")))
			return
		}
	}
	g.b.endTool(id, ok, jsonv.Value{}, g.b.blockText(content))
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
		grokError(b, b.diagnostic)
	}
	o.stoppedFor(f.Get("stop_reason"))
	o.badOutput(f)
	grokTotals(b, f, g.pricedSummary())
	b.endTurn(o)
	b.ended(b.name(f.FirstString("stop_reason", "subtype")))
}
