package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// acp conducts and reads version 1 of the Agent Client Protocol. This file
// reads the turn, and acp_session.go leads up to it.
type acp struct {
	rpc
	// product is the agent's own name for itself.
	product string
	session string
	setup   acpSetup
	// historyUpdates counts the updates that belong to the session's history.
	historyUpdates int
	acpTurn
}

// An acpTurn is what the updates have shown of the turn.
type acpTurn struct {
	// inTurn is set while updates belong to this run, and not to the session's history.
	inTurn bool
	// text is that of the last response that had any. closed says that this
	// response is over, and message is its id, if it has one.
	text    joiner
	closed  bool
	message string
	// last is the last piece of that text.
	last string
	// worked is set once the turn has had text or a tool call.
	worked bool
	// responding is set from a response's first update until a tool's result.
	responding bool
	// marksEnds is set once the agent has marked the end of a response, and response follows Gemini CLI's.
	marksEnds bool
	response  geminiResponse
	// responded is set once a response has ended after the last tool call began.
	responded bool
	// tryStart is when the try that Grok is streaming began.
	tryStart int64
	// uncounted is set once the agent has used tokens that it does not report.
	uncounted bool
	calls     table[acpCall]
	// cost is this run's share of the session's cost.
	cost      amount
	costExact bool
}

func openACP(b *builder) dialect {
	a := &acp{}
	a.rpc = newRPC(b, a)
	a.inTurn = !a.live() // a saved stream may begin anywhere
	a.call(requestInitialize, "initialize", object{
		"protocolVersion": acpVersion, "clientInfo": clientInfo(),
		"clientCapabilities": object{"fs": object{"readTextFile": false, "writeTextFile": false}, "terminal": false},
	})
	return a
}

func (a *acp) interrupt() bool {
	defer a.withdraw()
	if a.awaited != requestPrompt {
		return false
	}
	a.send(object{"method": "session/cancel", "params": object{"sessionId": a.session}})
	return true
}

func (a *acp) notified(method, params jsonv.Value) {
	standard := method.Is("session/update")
	if !standard && !method.Is("_x.ai/session_notification") {
		a.b.unknown(method)
		return
	}
	a.attribute(params)
	switch update := params.Get("update"); {
	case !a.inTurn || params.Get("_meta").Get("isReplay").True():
		a.historyUpdates++
		a.b.noteFragment("history", update.Get("content").Get("text"))
	case standard:
		a.grokTry(params)
		a.update(update)
	default:
		a.grokUpdate(update)
	}
}

// attribute makes a sub-agent the actor if the message is about another session.
func (a *acp) attribute(params jsonv.Value) {
	switch id := params.Get("sessionId"); {
	case a.session == "":
		a.session = a.b.name(id)
	case id.IsString() && !id.Equals(a.session):
		a.b.actor = a.b.name(id)
	}
}

func (a *acp) update(u jsonv.Value) {
	b := a.b
	switch kind := u.Get("sessionUpdate"); string(kind.Word()) {
	case "agent_message_chunk":
		a.chunk(u)
	case "agent_thought_chunk":
		if a.product == geminiProduct && a.geminiRetry(u) {
			return
		}
		a.respond()
		b.delta(event.SubThought, u.Get("content").Get("text"))
	case "user_message_chunk":
		a.closed = true
		b.noteFragment("prompt", u.Get("content").Get("text"))
	case "tool_call", "tool_call_update":
		a.tool(u)
	case "plan":
		b.plan(u.Get("entries"), "content")
	case "usage_update": // its token count is the size of the context, and not what was used
		a.sessionCost(u.Get("cost"))
		if b.actor == "" && (a.product == geminiProduct || a.product == qwenProduct) {
			// These report it at the end of each response.
			a.marksEnds = true
			a.response.finished = true
			a.responded = true
		}
	case "available_commands_update", "current_mode_update", "config_option_update", "session_info_update":
	default:
		b.unknown(kind)
	}
}

func (a *acp) chunk(u jsonv.Value) {
	b := a.b
	if v := u.Get("content").Get("text"); v.IsString() && !v.Equals("") {
		a.respond()
		if text := b.delta(event.SubText, v); b.actor == "" {
			a.said(text, u.Get("messageId"))
		}
	}
	if usage := u.Get("_meta").Get("usage"); usage.IsObject() {
		b.used(acpUsage(usage), "")
	}
}

// said adds a piece of the main agent's text.
func (a *acp) said(text string, message jsonv.Value) {
	if message.IsString() && !message.Equals(a.message) {
		a.message, a.closed = a.b.name(message), true
	}
	if strings.TrimSpace(text) != "" { // a blank response must not displace the answer
		if a.closed {
			a.text.reset()
		}
		a.closed = false
		a.worked = true
		a.last = text
	}
	if !a.closed {
		join(&a.text, text)
	}
}

// respond counts a model response, since the protocol does not mark them.
func (a *acp) respond() {
	if !a.responding && a.b.actor == "" {
		a.responding = true
		a.b.response(amount{}, "")
	}
}

func (a *acp) sessionCost(cost jsonv.Value) {
	if session := (amount{}).withCost(cost.Get("amount")); session.hasCost && cost.Get("currency").Is("USD") && a.b.actor == "" {
		a.cost, a.costExact = a.b.ownShare(session)
		a.b.spending.totals, a.b.spending.inexact = a.cost, true
	}
}

// acpUsage reads token counts. Agents differ on whether the input includes the
// cached tokens and the output the thoughts, which their total gives away.
func acpUsage(v jsonv.Value) amount {
	write := "cachedWriteTokens"
	if !v.Get(write).Exists() {
		write = "cacheCreationTokens"
	}
	t := readAmount(v, "inputTokens", "cachedReadTokens", write, "outputTokens")
	total, _ := v.Get("totalTokens").Count()
	thoughts, _ := v.Get("thoughtTokens").Count()
	cached := t.tokens[cacheRead] + t.tokens[cacheWrite]
	rest := min(total, maxFigure) - t.tokens[freshInput] - t.tokens[outputTokens]
	if thoughts > 0 && (rest == thoughts || rest-cached == thoughts) {
		t.tokens[outputTokens] += thoughts
		rest -= thoughts
	}
	if rest >= cached || t.tokens[freshInput] < cached {
		return t
	}
	return t.withoutCached()
}

// totals reads the spend in the reply to the prompt.
func (a *acp) totals(usage jsonv.Value, exact bool) {
	b, t := a.b, acpUsage(usage)
	exact = exact && !a.uncounted && !usage.Get("costIsPartial").True() && !usage.Get("usageIsIncomplete").True()
	if a.product == "OpenCode" && b.turns > 1 { // it gives its last response's tokens alone
		exact = false
	}
	if ticks, _ := usage.Get("costUsdTicks").Count(); ticks > 0 {
		t.cost, t.hasCost = float64(ticks)/1e10, true
	} else if a.cost.hasCost {
		t.cost, t.hasCost = a.cost.cost, true
		exact = exact && a.costExact
	}
	if b.spending.since.zero() && (t.known() || exact) {
		b.usage(t, exact, "")
	}
	b.setTotals(t, exact)
	b.summary = b.spending.totals.plus(b.spending.since).summary()
}

// promptEnded reads the reply to the prompt.
func (a *acp) promptEnded(result, fault jsonv.Value) {
	b := a.b
	// In another client's stream, this id may have been that of an earlier request.
	a.inTurn = !a.live() && !a.worked && !result.Get("stopReason").Exists()
	a.unanswered()
	if fault.Exists() {
		usage := fault.Get("data").Get("promptUsage")
		a.totals(usage, usage.IsObject())
		a.failWith(fault, acpFailure(fault))
		return
	}
	usage, reason := result.Get("usage"), result.Get("stopReason")
	if !usage.IsObject() {
		usage = result.Get("_meta").Get("usage")
	}
	o := outcome{silent: b.owesAnswer && (a.product == grokProduct || a.responded)}
	o.stoppedFor(reason)
	if a.product == geminiProduct {
		a.geminiStopped(&o, reason)
	}
	// A cancel may cut off a response, whose tokens nobody then counts.
	a.totals(usage, !reason.Is("cancelled") || len(b.denials) > 0)
	notice, noticed := a.errorAsText()
	switch {
	case o.code == event.Denied && len(b.denials) > 0:
		o.message = b.denials[len(b.denials)-1].message
	case o.failed:
	case !reason.IsString():
		o.fail(failure{code: event.Incomplete, message: "the agent ended its turn without a stop reason"})
	case noticed:
		o.fail(notice)
	case !a.worked:
		o.fail(failure{message: "the agent ended its turn with no text and no tool call, as some do when the model's provider fails"})
	case len(a.text.text) > 0:
		o.final = new(b.joined(&a.text))
	}
	b.endTurn(o)
	b.ended(b.name(reason))
}

// acpFailure reads a JSON-RPC error. Agents put the cause in its code, its data or its words.
func acpFailure(fault jsonv.Value) failure {
	data := fault.Get("data")
	f := failure{message: cmp.Or(fault.Get("message").Str(), fault.Str(), "the agent answered with an error")}
	if detail := cmp.Or(data.Str(), data.FirstString("details", "message", "error").Str()); !strings.Contains(f.message, detail) {
		f.message += ": " + detail
	}
	status, _ := data.Get("http_status").Count()
	switch code, _ := fault.Get("code").Int(); {
	case code == signInRequired:
		f.fallback = event.Auth
	case code == -32003:
		status = 429
	case code == methodNotFound:
		f.code = event.Unsupported
	case code >= 400:
		status = code
	}
	if status < 600 {
		f.status = int(status)
	}
	return f
}
