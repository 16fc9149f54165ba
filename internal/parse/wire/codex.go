package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/internal/parse/jsonv"
)

// codex reads `codex exec --json`.
type codex struct {
	b      *builder
	answer *string
	// responding is set from a response's first item until a tool's result.
	// Codex does not mark its responses, so this is how they are counted.
	responding bool
}

func openCodex(b *builder) dialect { return &codex{b: b} }

func (c *codex) frame(f jsonv.Value) {
	b := c.b
	switch kind := f.Get("type"); string(kind.Word()) {
	case "thread.started":
		b.started(cmp.Or(b.sessionID, f.Get("thread_id").Ptr()), "session started")
	case "turn.started":
		b.beginTurn()
		b.owesAnswer = true
	case "item.started", "item.updated":
		c.item(f.Get("item"), false)
	case "item.completed":
		c.item(f.Get("item"), true)
	case "error":
		message := f.Get("message").Str()
		b.retrying = failure{message: message}
		// A retry has its own progress line, and a final error comes again in turn.failed.
		b.warn(message).Progress = ""
		if strings.HasPrefix(message, "Reconnecting") {
			b.retry(b.retrying)
		}
	case "turn.completed":
		session := readAmount(f.Get("usage"), "input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens").withoutCached()
		own, exact := b.ownShare(session)
		b.setTotals(own, exact)
		b.usage(own, exact, "")
		b.summary = session.summary()
		b.endTurn(outcome{final: c.answer, silent: b.owesAnswer})
		b.ended("completed")
	case "turn.failed":
		message := cmp.Or(f.Get("error").Get("message").Str(), b.retrying.message)
		b.spending.inexact = true // a failed turn reports no usage
		b.endTurn(outcome{failed: true, failure: failure{message: message}})
		b.showError("turn_failed", message)
		b.ended("failed")
	default:
		b.unknown(kind)
	}
}

func (c *codex) item(item jsonv.Value, completed bool) {
	b := c.b
	switch kind := item.Get("type"); string(kind.Word()) {
	case "agent_message":
		if text := item.Get("text"); completed && text.IsString() {
			c.respond()
			c.answer = new(b.say(text))
		}
	case "reasoning":
		if completed {
			c.respond()
			b.thought(item.Get("text"))
		}
	case "todo_list":
		b.plan(item.Get("items"), "text")
	case "error":
		if completed {
			b.warn(b.output(item.Get("message")))
		}
	case "command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call":
		c.tool(item, completed)
	default:
		b.unknown(kind)
	}
}

func (c *codex) respond() {
	if !c.responding {
		c.responding = true
		c.b.response(amount{}, "")
	}
}

func (c *codex) tool(item jsonv.Value, completed bool) {
	b := c.b
	id := b.name(item.Get("id"))
	if _, open := b.tools.get(id); !open {
		c.respond()
		b.startTool(b.codexCall(id, item))
	}
	if !completed {
		b.advance()
		return
	}
	c.responding = false
	b.endCodexTool(id, item, item.Get("aggregated_output"), item.Get("exit_code"))
}
