package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// This file holds what particular agents add to ACP, or get wrong in it.

// These are the agents' names for themselves. Grok Build gives none, and is known by a mark.
const (
	geminiProduct = "gemini-cli"
	qwenProduct   = "qwen-code"
	grokProduct   = "grok-build"
)

// A geminiResponse is what is known of the response that Gemini CLI is waiting for.
// It ends a turn with end_turn even when every try at a response has failed.
type geminiResponse struct {
	// flaw is its word for what was wrong with the last try, such as SAFETY_BLOCKED.
	flaw string
	// retried is set if a try was thrown away, and finished once the latest try has reached its end.
	retried, finished bool
}

// geminiRetry reads the thoughts in which Gemini CLI tells of a retry, and reports whether u is one.
func (a *acp) geminiRetry(u jsonv.Value) bool {
	const opening = "[Retry " // as in "[Retry 1/4] NO_FINISH_REASON. Retrying in 1s..."
	b, text := a.b, u.Get("content").Get("text")
	switch {
	case text.Prefix(len(opening)) == opening:
		notice := b.output(text)
		_, rest, _ := strings.Cut(notice, "] ")
		a.response.flaw, _, _ = strings.Cut(rest, ". Retrying")
		b.retry(failure{message: notice})
	case u.Get("_meta").Get("retry").True():
		if !a.closed {
			a.text.reset()
		}
		a.closed = true
		a.response.retried = true
		a.response.finished = false
		a.uncounted = true
	default:
		return false
	}
	return true
}

// geminiStopped corrects the outcome of a turn that Gemini CLI ended for reason.
func (a *acp) geminiStopped(o *outcome, reason jsonv.Value) {
	r, spoke := a.response, !a.closed && len(a.text.text) > 0
	switch {
	case reason.Is("max_tokens"):
		o.failure = failure{code: event.ContextOverflow, message: "the next request would overflow the model's context"}
	case reason.Is("max_turn_requests"): // reins gives it no cap of its own
		a.uncounted = true
		o.failure = failure{code: event.AgentError, message: "Gemini CLI stopped the model, which was repeating itself or had reached the setting maxSessionTurns"}
	case !reason.Is("end_turn"):
	case r.retried && !spoke && strings.HasSuffix(r.flaw, "_BLOCKED"):
		o.fail(failure{code: event.Refused, message: "the provider blocked every try at a response: " + r.flaw})
	case r.retried && (!spoke || !r.finished):
		o.fail(failure{code: event.Incomplete, message: "every try at a response failed: " + r.flaw})
	case spoke && !r.finished && a.marksEnds:
		a.uncounted = true
		o.fail(failure{code: event.Incomplete, message: "the model's last response broke off"})
	}
}

// grokUpdate reads the notifications that Grok Build adds to the protocol.
func (a *acp) grokUpdate(u jsonv.Value) {
	b := a.b
	switch kind := u.Get("sessionUpdate"); string(kind.Word()) {
	case "tool_call_delta_chunk":
		b.hiddenDelta("input", u.Get("arguments_delta"))
	case "response_completed":
		a.closed = a.closed || b.actor == ""
		a.respond()
		b.used(apiUsage(u.Get("usage")), "")
	case "retry_state":
		if u.Get("type").Is("retrying") {
			a.closed = a.closed || b.actor == "" // the next try starts its text again
			b.retry(failure{message: b.output(u.Get("reason"))})
		}
	case "background_tasks":
		if b.actor != "" {
			return
		}
		// Over ACP Grok does not wait for these, so those left at the end are killed.
		b.killedWork = nil
		for task := range u.Get("tasks").Items() {
			if task.Get("status").Is("running") && len(b.killedWork) < maxListed {
				b.killedWork = append(b.killedWork, b.clean(cmp.Or(b.output(task.FirstString("description", "command")), "a background task")))
			}
		}
	case "auto_compact_started", "auto_compact_completed":
		a.uncounted = true
		b.compacted(kind.Str())
	default:
		b.unknown(kind)
	}
}

// grokTry ends the text of one try at a response when the next try begins. Grok's
// notice of the retry cannot serve, since more of the old text may follow it.
func (a *acp) grokTry(params jsonv.Value) {
	start, stamped := params.Get("_meta").Get("streamStartMs").Int()
	if stamped && start != a.tryStart && a.b.actor == "" {
		a.tryStart = start
		a.closed = true
	}
}

// forGrok adds Grok's own options to a request, if the agent is Grok.
func (a *acp) forGrok(params, options object) object {
	if a.product == grokProduct {
		params["_meta"] = options
	}
	return params
}

// errorAsText returns the failure that the turn's last piece of text reports, if
// the agent and not the model wrote it. Such a notice comes in one piece.
func (a *acp) errorAsText() (failure, bool) {
	if a.product == "Copilot" {
		return failure{message: a.last}, strings.HasPrefix(a.last, "Error: ")
	}
	// The rest are Cursor's, which does not name itself and starts each with a blank line.
	notice, parted := strings.CutPrefix(a.last, "\n\n")
	code, known := map[string]event.Code{
		"Please sign in to continue": event.Auth, "Upgrade your plan to continue": event.UsageLimit,
		"Add a payment method to continue": event.Credit, "Check your settings to continue": "",
	}[notice]
	f := failure{code: code, message: notice}
	if rest, isError := strings.CutPrefix(notice, "Error: "); isError {
		kind, _, _ := strings.Cut(rest, ": ")
		known = a.b.config.Agent == "cursor" || kind == "RetriableError" || kind == "NonRetriableError" || kind == "ActionRequiredError"
		if kind == "RetriableError" {
			f.fallback = event.Unavailable
		}
	}
	return f, parted && known
}
