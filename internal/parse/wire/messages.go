package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// messages holds the rules that the claude and grok-messages dialects share:
// both print frames modelled on Anthropic's Messages API.
type messages struct {
	b *builder
	// call and result read a tool's input and output in the agent's own terms.
	call   func(id, name string, input jsonv.Value) call
	result func(id string, ok bool, content jsonv.Value)

	begun        bool
	subscription bool
	// lastSummary is from the last result that gave both a turn count and a cost.
	lastSummary *string
	// counted holds what each response, which may span several frames, is known
	// to have used. writing holds the id of the one that each actor is streaming.
	counted table[amount]
	writing table[string]
	// streamed says which kinds of block have come as fragments, and from whom,
	// so that the whole block does not repeat them.
	streamed struct {
		actor         string
		text, thought bool
	}
	// spoke is set once the main agent has written text in this turn. modelText is
	// the last such text that is known to come from a model.
	spoke     bool
	modelText string
}

// frame reads the frames that need nothing from the dialect.
func (m *messages) frame(f, kind jsonv.Value) {
	switch string(kind.Word()) {
	case "assistant":
		m.assistant(f.Get("message"))
	case "user":
		for block := range f.Get("message").Get("content").Items() {
			if block.Get("type").Is("tool_result") {
				m.result(m.b.name(block.Get("tool_use_id")), !block.Get("is_error").True(), block.Get("content"))
			}
		}
	case "stream_event":
		m.streamEvent(f.Get("event"))
	case "system":
		switch subtype := f.Get("subtype"); string(subtype.Word()) {
		case "init":
			m.init(f)
		case "compact_boundary":
			m.b.compacted("context compacted")
		default:
			m.b.status(event.SubUnknown, "system/"+m.b.name(subtype))
		}
	default:
		m.b.unknown(kind)
	}
}

// enter notes whose frame f is, and returns its type.
func (m *messages) enter(f jsonv.Value) jsonv.Value {
	m.b.actor = m.b.name(f.Get("parent_tool_use_id"))
	return f.Get("type")
}

func (m *messages) init(f jsonv.Value) {
	b := m.b
	b.beginTurn()
	if m.begun {
		return
	}
	m.begun = true
	b.dir = cmp.Or(f.Get("cwd").Str(), b.dir)
	b.model = cmp.Or(b.name(f.Get("model")), b.model)
	text := "session started"
	switch source := f.Get("apiKeySource"); {
	case source.Is("none") && onCloud(f):
		text += " with a cloud provider's credentials"
	case source.Is("none"):
		m.subscription = true
		text += " with no API key, as on a subscription"
	case source.Is("oauth"):
		text += " with a saved login"
	case source.Str() != "":
		text += " with an API key (" + b.name(source) + ")"
	}
	b.started(cmp.Or(f.Get("session_id").Ptr(), b.sessionID), text)
}

// onCloud reports whether an init frame is that of a session on Bedrock, Vertex or the like.
func onCloud(init jsonv.Value) bool {
	model := init.Get("model").Str()
	return init.Get("fast_mode_disabled_reason").Is("not_first_party") ||
		strings.Contains(model, "anthropic.") || strings.Contains(model, "@") || strings.HasPrefix(model, "arn:")
}

func (m *messages) assistant(message jsonv.Value) {
	if !message.IsObject() {
		return
	}
	b := m.b
	model := b.name(message.Get("model"))
	synthetic := model == "<synthetic>" // the CLI's own words in the model's place
	streamed := m.streamed
	for block := range message.Get("content").Items() {
		switch string(block.Get("type").Word()) {
		case "text":
			var text string
			if synthetic || !streamed.text || streamed.actor != b.actor {
				text = b.say(block.Get("text"))
			} else {
				text = block.Get("text").Str()
				m.streamed.text = false
			}
			if b.actor == "" && text != "" {
				m.spoke, m.modelText = true, ""
				if model != "" && !synthetic {
					m.modelText = text
				}
			}
		case "thinking":
			if !streamed.thought || streamed.actor != b.actor {
				b.thought(block.Get("thinking"))
			} else {
				m.streamed.thought = false
			}
		case "tool_use":
			if name := block.Get("name"); name.IsString() {
				b.startTool(m.call(b.name(block.Get("id")), b.name(name), block.Get("input")))
			}
		}
	}
	if synthetic {
		return
	}
	if b.actor == "" {
		b.model = cmp.Or(model, b.model)
	}
	m.count(b.name(message.Get("id")), apiUsage(message.Get("usage")), model)
}

// count counts a response once, and then whatever a later report of it adds:
// the first one's output count is a placeholder.
func (m *messages) count(id string, used amount, model string) {
	before, seen := m.counted.get(id)
	if !seen || id == "" {
		m.counted.put(id, used)
		m.b.response(used, model)
	} else if more := used.beyond(before); !more.zero() {
		m.counted.put(id, before.plus(more))
		m.b.used(more, model)
	}
}

func (m *messages) streamEvent(e jsonv.Value) {
	b, delta := m.b, e.Get("delta")
	kind := e.Get("type")
	if m.streamed.actor != b.actor || kind.Is("message_start") {
		m.streamed.actor = b.actor
		m.streamed.text = false
		m.streamed.thought = false
	}
	switch string(kind.Word()) {
	case "message_start":
		m.writing.put(b.actor, b.name(e.Get("message").Get("id")))
	case "message_delta":
		if id, _ := m.writing.get(b.actor); id != "" {
			m.count(id, apiUsage(e.Get("usage")), "")
		}
	}
	switch string(delta.Get("type").Word()) {
	case "text_delta":
		m.streamed.text = true
		b.delta(event.SubText, delta.Get("text"))
	case "thinking_delta":
		m.streamed.thought = true
		b.delta(event.SubThought, delta.Get("thinking"))
	case "input_json_delta":
		b.hiddenDelta("input", delta.Get("partial_json"))
	}
}

// outcome reads what every result frame says. errs is its list of errors, if it has one.
func (m *messages) outcome(f jsonv.Value) (o outcome, errs *string) {
	b, subtype := m.b, f.Get("subtype")
	b.actor = ""
	m.lastSummary = cmp.Or(pricedTurns(f), m.lastSummary)
	for d := range f.Get("permission_denials").Items() {
		b.deny(b.name(d.Get("tool_use_id")), cmp.Or(b.name(d.Get("tool_name")), "a tool"), "")
	}
	var list []string
	for item := range f.Get("errors").Items() {
		if item.IsString() {
			list = append(list, item.Str())
		}
	}
	if list != nil {
		errs = new(strings.Join(list, "\n"))
	}

	o.final = f.Get("result").Ptr()
	o.failed = !subtype.Is("success") || f.Get("is_error").True()
	o.message = strings.TrimSpace(orEmpty(errs))
	if o.message == "" && o.failed && orEmpty(o.final) != m.modelText {
		o.message = orEmpty(o.final)
	}
	o.code = map[string]event.Code{
		"error_max_turns": event.MaxTurns, "error_max_budget_usd": event.Budget, "error_max_structured_output_retries": event.BadOutput,
	}[string(subtype.Word())]
	return o, errs
}

// checkAnswer warns of a good result that lacks the text which came before it.
func (m *messages) checkAnswer(o outcome) {
	if !o.failed && !o.silent && m.spoke && o.final != nil && *o.final == "" {
		m.b.warn("the final message is empty although the agent wrote text; the events have it")
	}
	m.spoke = false
}

// pricedSummary returns the kept turn count and cost.
func (m *messages) pricedSummary() *string {
	if m.lastSummary != nil && m.subscription {
		return new(*m.lastSummary + " at API prices")
	}
	return m.lastSummary
}
