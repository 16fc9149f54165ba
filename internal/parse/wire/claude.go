package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/versions"
	"github.com/reins/reins/internal/parse/jsonv"
)

// claude reads `claude -p --output-format stream-json --verbose`.
type claude struct {
	messages
	known  table[claudeTask]
	killed []string
	// apiError is the failed request that the main agent last reported.
	apiError *failure
	// halt is the notice of a hook that stopped the turn.
	halt string
	// cutText is the text of the responses that ran out of output tokens, which the next one continues.
	cutText joiner
	// wasEmpty is set from Claude Code's complaint about an empty response until the next response.
	wasEmpty bool
	// own sums what each result says was used since the one before.
	own     amount
	version string
}

type claudeTask struct {
	description *string
	subagent    bool
}

func openClaude(b *builder) dialect {
	c := &claude{messages: messages{b: b}}
	c.call = func(id, name string, input jsonv.Value) call {
		if b.actor == "" {
			b.reportAll(Accepted)
		}
		class := classOf(name)
		if class != event.ToolMCP && name == strings.ToLower(name) { // Its own tools' names have capitals.
			class = event.ToolOther
		}
		return b.describe(call{id: id, name: name, class: class}, input, "file_path", "pattern", "description", "url", "query")
	}
	c.result = func(id string, ok bool, content jsonv.Value) { b.endToolWith(id, ok, jsonv.Value{}, content) }
	if turn := b.config.Turn; turn != nil && turn.JSONInput {
		c.sendUser(object{}, turn.Prompt, turn.content(turn.Prompt, claudeImage)...)
		c.endInputIfSilent()
	}
	return c
}

func (c *claude) frame(f jsonv.Value) {
	b := c.b
	switch kind := c.enter(f); string(kind.Word()) {
	case "assistant":
		if f.Get("error").IsString() {
			c.failedRequest(f)
			return
		}
		if b.actor == "" && f.Get("message").IsObject() {
			c.apiError = nil
			b.limit = nil
			b.abandoned = ""
			c.halt, c.wasEmpty = "", false
		}
		c.assistant(f.Get("message"))
	case "user":
		if f.Get("isReplay").True() {
			b.took(f.Get("uuid").Str())
			return
		}
		if b.actor == "" {
			c.prompted(f)
		}
		c.messages.frame(f, kind)
	case "system":
		if !c.system(f) {
			c.messages.frame(f, kind)
		}
	case "result":
		c.end(f)
	case "rate_limit_event":
		c.rateLimit(f.Get("rate_limit_info"))
	case "control_request":
		c.refuseRequest(f)
	case "tool_progress", "command_lifecycle": // a heartbeat, and the progress of a message that reins sent
	default:
		c.messages.frame(f, kind)
	}
}

// prompted reads the prompts with which Claude Code has the model make up for a flawed response.
func (c *claude) prompted(f jsonv.Value) {
	var text string
	if f.Get("isSynthetic").True() {
		text = c.b.blockText(f.Get("message").Get("content"))
	}
	switch {
	case strings.HasPrefix(text, "Output token limit hit"):
		join(&c.cutText, c.modelText)
		c.modelText = ""
	case strings.HasPrefix(text, "[Your previous response had no visible output"):
		c.wasEmpty = true
	default:
		c.cutText.reset()
	}
}

// system reads the system frames that only Claude Code prints, and reports whether f was one.
func (c *claude) system(f jsonv.Value) bool {
	b := c.b
	switch string(f.Get("subtype").Word()) {
	case "init":
		b.checkServers(f.Get("mcp_servers"))
		c.version = cmp.Or(c.version, b.name(f.Get("claude_code_version")))
		return false
	case "api_retry":
		c.retry(f)
	case "task_started":
		c.taskStarted(f)
	case "task_updated":
		if status := f.Get("patch").Get("status"); status.Is("killed") || status.Is("completed") || status.Is("failed") {
			c.taskEnded(f, status, "killed")
		}
	case "task_notification":
		if status := f.Get("status"); status.IsString() && !status.Is("running") && !status.Is("pending") {
			c.taskEnded(f, status, "stopped")
		}
	case "task_progress", "thinking_tokens":
		b.advance()
	case "permission_denied":
		b.deny(b.name(f.Get("tool_use_id")), cmp.Or(b.name(f.Get("tool_name")), "a tool"), b.output(f.Get("message")))
	case "model_fallback", "model_consent_fallback":
		b.warn(cmp.Or(f.Get("content").Str(), "switched to the model "+f.Get("fallback_model").Str()))
	case "model_refusal_fallback":
		b.warn(cmp.Or(b.name(f.Get("original_model")), "the model") + " refused, so Claude Code switched to " + cmp.Or(b.name(f.Get("fallback_model")), "another"))
	case "informational":
		text := b.output(f.Get("content"))
		if f.Get("prevent_continuation").True() && b.actor == "" {
			text, _, _ = strings.Cut(text, "\n\nOriginal prompt:")
			text = strings.TrimSpace(text)
			c.halt = cmp.Or(text, "a hook stopped the turn")
		}
		if f.Get("level").Is("warning") {
			b.warn(text)
		} else {
			b.status(event.SubStep, text)
		}
	case "background_tasks_changed", "status":
	default:
		return false
	}
	return true
}

func (c *claude) retry(f jsonv.Value) {
	why := requestFailure(f.Get("error"), f.Get("error_status"))
	why.message = cmp.Or(c.b.name(f.Get("error")), "unknown")
	if why.message == "unknown" {
		why.message = "the request failed"
	}
	if status, ok := f.Get("error_status").Count(); ok {
		why.message += fmt.Sprintf(" (HTTP %d)", status)
	}
	if attempt, ok := f.Get("attempt").Count(); ok {
		why.message += fmt.Sprintf(", attempt %d", attempt)
	}
	if most, ok := f.Get("max_retries").Count(); ok {
		why.message += fmt.Sprintf(" of %d", most)
	}
	c.b.retry(why)
}

// failedRequest reads the message that stands in for a response that never came.
func (c *claude) failedRequest(f jsonv.Value) {
	why := requestFailure(f.Get("error"), f.Get("api_error_status"))
	why.refine(f)
	for block := range f.Get("message").Get("content").Items() {
		why.message = cmp.Or(why.message, block.Get("text").Str())
	}
	c.b.reportError(c.b.name(f.Get("error")), why.message)
	if c.b.actor == "" {
		c.apiError = &why
		c.b.retrying = why
	}
}

func (c *claude) rateLimit(info jsonv.Value) {
	status := info.Get("status")
	c.b.limit = nil
	seconds, resets := info.Get("resetsAt").Float()
	if status.Is("rejected") {
		// On a subscription a short throttle is rejected too, but names no window.
		brief := !resets && !info.Get("rateLimitType").IsString()
		c.b.limit = &limit{resetsAt: retryTime(time.Unix(int64(min(seconds, maxFigure)), 0)), brief: brief}
		c.b.limit.unpaid = info.Get("errorCode").Is("credits_required")
	}
	c.b.status(event.SubStep, "usage limit: "+c.b.name(status))
}

func (c *claude) taskStarted(f jsonv.Value) {
	b := c.b
	if !f.Get("task_id").IsString() {
		return
	}
	id := b.name(f.Get("task_id"))
	task := claudeTask{subagent: f.Get("task_type").Is("local_agent")}
	if description := f.Get("description"); description.IsString() {
		task.description = new(b.output(description))
	}
	c.known.put(id, task)
	b.tasks.put(id, struct{}{})
	b.advance()
	b.status(event.SubTask, "started: "+*cmp.Or(task.description, &id))
}

// taskEnded reads a task's last status, which is the word killed if it was stopped unfinished.
func (c *claude) taskEnded(f, status jsonv.Value, killed string) {
	b := c.b
	if !f.Get("task_id").IsString() {
		return
	}
	id := b.name(f.Get("task_id"))
	task, _ := c.known.get(id)
	text := b.clip(*cmp.Or(task.description, f.Get("summary").Ptr(), &id))
	if _, open := b.tasks.get(id); open {
		b.tasks.remove(id)
		b.advance()
		b.status(event.SubTask, b.name(status)+": "+text)
	}
	if !status.Is(killed) {
		return
	}
	if task.subagent {
		b.abandoned = cmp.Or(text, "unnamed")
	}
	if !slices.Contains(c.killed, id) && len(c.killed) < maxListed {
		c.killed = append(c.killed, id)
		b.killedWork = append(b.killedWork, text)
	}
}

func (c *claude) end(f jsonv.Value) {
	b := c.b
	o, _ := c.outcome(f)
	// Some versions pass off a failed request, or a refusal, as a good answer.
	answer := orEmpty(o.final)
	if !o.failed && answer != c.modelText && (answer == "Prompt is too long" || c.apiError != nil && answer == c.apiError.message) {
		o.failed, o.message = true, answer
	}
	if f.Get("stop_reason").Is("refusal") {
		o.failed = true
		o.code = cmp.Or(o.code, event.Refused)
		o.message = cmp.Or(o.message, answer)
	}
	if c.halt != "" && !o.failed {
		o.fail(failure{code: event.Denied, message: c.halt, hint: hookHint})
	}
	if _, early := terminalFailure(f.Get("terminal_reason")); early || o.failed {
		o.failed = true
		c.explain(&o, f)
	}
	o.silent = c.wasEmpty && answer == ""
	if len(c.cutText.text) > 0 {
		join(&c.cutText, answer)
		o.final = new(b.joined(&c.cutText))
		c.cutText.reset()
	}
	c.halt, c.wasEmpty = "", false
	c.checkAnswer(o)
	c.totals(f)
	c.killed = nil
	b.killedWork = nil
	c.apiError = nil
	b.summary = c.pricedSummary()
	b.endTurn(o)
	b.ended(cmp.Or(b.name(f.Get("terminal_reason")), b.name(f.Get("subtype"))))
}

// totals reads a result's spend. Its cost and modelUsage cover the whole
// session, sub-agents included, while usage covers the main agent's last turn.
func (c *claude) totals(f jsonv.Value) {
	b := c.b
	session := modelUsage(f.Get("modelUsage")).withCost(f.Get("total_cost_usd"))
	if delta := f.Get("model_usage_since_last_result"); delta.IsObject() {
		c.own = c.own.plus(modelUsage(delta))
		if !session.zero() {
			b.spending.session = session
		}
		if !c.own.known() { // no request was answered
			b.setTotals(amount{hasCost: true, has: [buckets]bool{true, true, true, true}}, true)
		}
		b.setTotals(c.own, true)
		return
	}
	own, exact := session, true
	if !versions.Before(c.version, "2.1.277") { // Older totals start from zero on a resume.
		own, exact = b.ownShare(session)
	}
	if own.has == [buckets]bool{} {
		turn := apiUsage(f.Get("usage"))
		own.tokens, own.has = turn.tokens, turn.has
	}
	b.setTotals(own, exact)
}

// modelUsage sums an object that holds each model's usage.
func modelUsage(models jsonv.Value) amount {
	var sum amount
	for m := range models.Members() {
		sum = sum.plus(readAmount(m, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens").withCost(m.Get("costUSD")))
	}
	return sum
}
