package wire

import (
	"cmp"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// appServer conducts and reads `codex app-server`. This file follows its
// threads, and appserver_session.go holds the requests.
type appServer struct {
	rpc
	root thread
	// turnID is the root thread's turn.
	turnID string
	// prompted is set once that turn has shown its prompt. Later messages from the user are steered ones.
	prompted bool
	// agents holds the sub-agents' threads, and working counts those in a turn.
	agents  table[*thread]
	working int
	final   *string
	// changes holds the paths of the edits under way.
	changes table[[]string]
	// resetsAt is when the last of the account's exhausted limits resets.
	resetsAt *time.Time
	// uncounted is set once Codex has used tokens that it does not report.
	uncounted bool
}

// A thread is the main agent or a sub-agent.
type thread struct {
	id, actor, model string
	// active is set during a turn, and responding from a response's first item until its usage.
	active, responding bool
	// streamed is set once the open text or thought has come in fragments.
	streamed bool
	// called is set once the response has been seen to call a tool.
	called bool
	// total is the last running total, by which a repeated report is known.
	total amount
}

func openAppServer(b *builder) dialect {
	s := &appServer{}
	s.rpc = newRPC(b, s)
	s.call(requestInitialize, "initialize", object{"clientInfo": clientInfo()})
	return s
}

// enter returns the thread that a message is about, and makes it the actor.
func (s *appServer) enter(params jsonv.Value) *thread {
	id := params.Get("threadId")
	if !id.IsString() || s.root.id == "" || id.Equals(s.root.id) {
		return &s.root
	}
	t := s.agent(s.b.name(id))
	s.b.actor = t.actor
	return t
}

func (s *appServer) agent(id string) *thread {
	t, known := s.agents.get(id)
	if !known {
		t = &thread{id: id, actor: cmp.Or(id, "agent")}
		s.agents.put(id, t)
	}
	return t
}

func (s *appServer) notified(method, params jsonv.Value) {
	b, t := s.b, s.enter(params)
	if b.idle { // nothing after the root's turn belongs to the run
		b.noteFragment(event.Subtype(cmp.Or(b.name(params.Get("itemId")), "late")), params.Get("delta"))
		return
	}
	switch string(method.Word()) {
	case "item/agentMessage/delta":
		s.delta(t, event.SubText, params)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		s.delta(t, event.SubThought, params)
	case "item/commandExecution/outputDelta", "item/fileChange/outputDelta", "item/plan/delta":
		b.advance()
		b.noteFragment(event.Subtype(cmp.Or(b.name(params.Get("itemId")), "output")), params.Get("delta"))
	case "item/started", "item/completed":
		s.item(t, params.Get("item"), method.Is("item/completed"))
	case "turn/started":
		s.turnStarted(t, params)
	case "turn/completed":
		s.turnEnded(t, params.Get("turn"))
	case "turn/plan/updated":
		b.plan(params.Get("plan"), "step")
	case "thread/tokenUsage/updated":
		s.usage(t, params.Get("tokenUsage"))
	case "account/rateLimits/updated":
		s.limits(params.Get("rateLimits"))
	case "model/rerouted":
		t.model = cmp.Or(b.name(params.Get("toModel")), t.model)
		b.model = s.root.model
		b.warn("Codex switched to the model " + t.model)
	case "error":
		s.trouble(t, params)
	case "warning", "guardianWarning":
		b.warn(params.Get("message").Str())
	case "configWarning", "deprecationNotice":
		b.status(event.SubStep, b.output(params.Get("summary")))
	case "thread/started", "thread/status/changed", "thread/goal/cleared", "turn/diff/updated", "serverRequest/resolved",
		"item/reasoning/summaryPartAdded", "remoteControl/status/changed", "account/updated", "account/login/completed":
	default:
		b.unknown(method)
	}
}

func (s *appServer) delta(t *thread, kind event.Subtype, params jsonv.Value) {
	s.respond(t)
	t.streamed = true
	s.b.delta(kind, params.Get("delta"))
}

func (s *appServer) item(t *thread, item jsonv.Value, completed bool) {
	b := s.b
	switch kind := item.Get("type"); string(kind.Word()) {
	case "userMessage":
		if completed || t != &s.root {
			return
		}
		for part := range item.Get("content").Items() {
			if s.prompted { // reins sends each message as one part
				b.took(part.Get("text").Str())
			}
		}
		s.prompted = true
	case "agentMessage":
		s.respond(t)
		if text := item.Get("text").Ptr(); completed && text != nil {
			if t == &s.root {
				s.final = text
			}
			if !t.streamed {
				b.message(event.SubText, *text)
			}
		}
		t.streamed = false
	case "reasoning":
		s.respond(t)
		if completed && !t.streamed {
			for part := range item.Get("summary").Items() {
				b.thought(part)
			}
		}
		t.streamed = false
	case "subAgentActivity":
		agent := s.agent(b.name(item.Get("agentThreadId")))
		agent.actor = cmp.Or(strings.TrimPrefix(b.name(item.Get("agentPath")), "/root/"), agent.actor)
		agent.model = cmp.Or(b.name(item.Get("model")), agent.model)
		b.advance()
		if completed {
			e := b.status(event.SubTask, "sub-agent "+agent.actor+" "+b.name(item.Get("kind")))
			e.Progress = b.progress("", e.Text)
		}
	case "contextCompaction":
		s.uncounted = true
		b.advance()
		if completed {
			b.status(event.SubCompact, "context compacted")
		}
	case "commandExecution", "fileChange", "mcpToolCall", "webSearch", "collabAgentToolCall", "imageView":
		s.tool(t, item, completed)
	default:
		b.advance()
		b.unknown(kind)
	}
}

func (s *appServer) tool(t *thread, item jsonv.Value, completed bool) {
	b := s.b
	id := b.name(item.Get("id"))
	if _, open := b.tools.get(id); !open {
		s.respond(t)
		t.called = true
		b.startTool(b.codexCall(id, item))
		s.changes.put(id, b.changedPaths(item))
	}
	if completed {
		s.changes.remove(id)
		b.endCodexTool(id, item, item.Get("aggregatedOutput"), item.Get("exitCode"))
	}
}

// respond counts a model response at its first item, since its usage comes only after its tools have run.
func (s *appServer) respond(t *thread) {
	if t.responding {
		return
	}
	// Only a tool call makes a turn go on, but Codex does not report them all.
	if !t.called && t == &s.root {
		s.b.lastTool = ""
	}
	t.responding, t.called = true, false
	s.b.response(amount{}, "")
}

func (s *appServer) turnStarted(t *thread, params jsonv.Value) {
	b := s.b
	switch {
	case t == &s.root:
		s.root.id = cmp.Or(s.root.id, b.name(params.Get("threadId")))
		s.turnID = b.name(params.Get("turn").Get("id"))
		b.beginTurn()
		b.owesAnswer = true
	case !t.active:
		s.working++
		b.advance()
	}
	t.active = true
}

func codexUsage(v jsonv.Value) amount {
	return readAmount(v, "inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens").withoutCached()
}

// usage counts a response. Codex repeats its last report when a thread is
// resumed and when only the rate limits have changed.
func (s *appServer) usage(t *thread, report jsonv.Value) {
	total, last := codexUsage(report.Get("total")), codexUsage(report.Get("last"))
	repeated := total.known() && total == t.total
	t.total = total
	if t == &s.root {
		s.b.spending.session = total
	}
	if t.active && !repeated && !last.zero() {
		s.respond(t)
		s.b.used(last, t.model)
		t.responding = false
	}
}

func (s *appServer) limits(limits jsonv.Value) {
	var latest int64
	for _, window := range [...]jsonv.Value{limits.Get("primary"), limits.Get("secondary")} {
		if used, _ := window.Get("usedPercent").Float(); used >= 100 {
			at, _ := window.Get("resetsAt").Count()
			latest = max(latest, min(at, maxFigure))
		}
	}
	// A report may be about another limit, and say nothing of these.
	if limits.Get("primary").Exists() || limits.Get("secondary").Exists() {
		s.resetsAt = retryTime(time.Unix(latest, 0))
	}
}

func (s *appServer) trouble(t *thread, params jsonv.Value) {
	f := codexFailure(params.Get("error"))
	s.uncounted = s.uncounted || t.responding // a response that breaks off is never reported
	switch {
	case params.Get("willRetry").True():
		s.b.retry(f)
	case t == &s.root:
		s.b.retrying = f // the end of the turn repeats it
	}
}

func (s *appServer) turnEnded(t *thread, turn jsonv.Value) {
	b, status := s.b, turn.Get("status")
	s.uncounted = s.uncounted || t.responding || status.Is("interrupted")
	if t != &s.root {
		if t.active {
			s.working--
		}
		t.active, t.responding = false, false
		b.advance()
		if status.Is("failed") {
			b.warn("the sub-agent " + t.actor + " failed: " + codexFailure(turn.Get("error")).message)
		}
		return
	}
	if s.working > 0 {
		b.warn("Codex ended its turn while a sub-agent was still at work")
	}
	used := b.spending.since
	if b.turns == 0 && !s.uncounted && status.Is("failed") { // no response even began
		used.has = [buckets]bool{true, true, true, true}
	}
	b.setTotals(used, !s.uncounted && s.working == 0)
	b.summary = b.spending.totals.summary()
	switch {
	case status.Is("completed"):
		b.endTurn(outcome{final: s.final, silent: b.owesAnswer})
		b.ended("completed")
	case status.Is("failed"):
		f := b.retrying
		if turn.Get("error").IsObject() {
			f = codexFailure(turn.Get("error"))
		}
		if s.resetsAt != nil && f.classify() == event.UsageLimit {
			b.limit = &limit{resetsAt: s.resetsAt}
		}
		s.fail("turn_failed", f)
	default:
		b.endTurn(b.stoppedEarly(status))
		b.ended(b.name(status))
	}
}

// codexFailure reads a turn's error.
func codexFailure(fault jsonv.Value) failure {
	f := failure{message: fault.Get("message").Str()}
	if details := fault.Get("additionalDetails").Str(); details != "" {
		f.message += ": " + details
	}
	info := fault.Get("codexErrorInfo")
	for variant := range info.Members() { // those with members are failures to connect
		status, _ := variant.Get("httpStatusCode").Count()
		f.status = int(min(status, 999))
		if f.status == 0 {
			f.fallback = event.Unavailable
		}
	}
	f.code = codexErrors[string(info.Word())]
	// Codex has one error for a usage limit and for an empty account, which only the words tell apart.
	if f.code == event.UsageLimit && (failure{message: f.message}).classify() == event.Credit {
		f.code = event.Credit
	}
	return f
}

var codexErrors = map[string]event.Code{
	"usageLimitExceeded": event.UsageLimit, "rateLimitExceeded": event.RateLimit, "sessionBudgetExceeded": event.Budget,
	"apiKeySpendLimitExceeded": event.Credit, "projectSpendLimitExceeded": event.Credit, "organizationSpendLimitExceeded": event.Credit,
	"serverOverloaded": event.Unavailable, "internalServerError": event.Unavailable,
	"flexUnavailable": event.Unavailable, "policyCapacityUnavailable": event.Unavailable,
	"contextWindowExceeded": event.ContextOverflow, "modelNotFound": event.UnknownModel, "unauthorized": event.Auth,
	"cyberPolicy": event.Refused, "bioPolicy": event.Refused, "misalignmentPolicyViolation": event.Refused,
	"tooManyDenials": event.Denied, "inferenceHookDenied": event.Denied,
}
