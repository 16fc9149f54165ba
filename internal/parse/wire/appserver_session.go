package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/versions"
	"github.com/reins/reins/internal/parse/jsonv"
)

func (s *appServer) recognise(result jsonv.Value) request {
	switch {
	case result.Get("thread").IsObject():
		return requestNewSession
	case result.Get("turn").IsObject():
		return requestPrompt
	}
	return 0
}

func (s *appServer) replied(to request, result, fault jsonv.Value) {
	switch {
	case s.b.idle && s.root.id != "": // another client's, after the turn
	case fault.Exists():
		f := failure{message: cmp.Or(fault.Get("message").Str(), "Codex answered with an error")}
		switch to {
		case requestResume:
			f.fallback = event.UnknownSession
		case requestSignIn:
			f.fallback = event.Auth
		case requestInitialize, requestNewSession:
			f.fallback = event.StartFailed
		}
		if to != requestResume && f.classify() == event.UnknownSession { // No session was asked for.
			f.code = cmp.Or(f.fallback, event.AgentError)
		}
		s.failWith(fault, f)
	case to == requestInitialize:
		s.checkVersion(result.Get("userAgent").Str())
		s.send(object{"method": "initialized"})
		if s.turn.APIKey == "" {
			s.openThread()
		} else {
			s.call(requestSignIn, "account/login/start", object{"type": "apiKey", "apiKey": s.turn.APIKey})
		}
	case to == requestSignIn:
		s.openThread()
	case to == requestNewSession || to == requestResume:
		s.opened(result)
	case to == requestPrompt:
		s.turnID = cmp.Or(s.b.name(result.Get("turn").Get("id")), s.turnID)
	}
}

// checkVersion distrusts the counts of an old Codex, whose user agent is like "reins/0.128.0 (Debian)".
func (s *appServer) checkVersion(userAgent string) {
	_, rest, _ := strings.Cut(userAgent, "/")
	version, _, _ := strings.Cut(rest, " ")
	if versions.Outdated("codex", version) {
		s.uncounted = true
		s.b.warn("Codex " + version + " may miscount tokens; upgrade it to " + versions.Lowest("codex") + " or later")
	}
}

// policy returns the sandbox, in both of the protocol's forms, and when Codex must ask.
func (s *appServer) policy() (mode string, sandbox object, approval string) {
	switch access := s.b.config.Access; {
	case s.turn.Confined:
	case access == event.AccessRead:
		return "read-only", object{"type": "readOnly", "networkAccess": false}, "on-request"
	case access == event.AccessWorkspace:
		return "workspace-write", object{"type": "workspaceWrite", "writableRoots": s.turn.Writable, "networkAccess": s.turn.Network, "excludeSlashTmp": true}, "on-request"
	}
	// A command that is approved may leave the sandbox, so Codex is made to ask
	// about ordinary ones only where there is none.
	approval = "never"
	if s.turn.Permit != nil {
		approval = "untrusted"
	}
	return "danger-full-access", object{"type": "dangerFullAccess"}, approval
}

func (s *appServer) openThread() {
	config := &s.b.config
	mode, _, approval := s.policy()
	overrides := object{}
	addCodexServers(overrides, s.turn.Servers)
	params := object{"approvalPolicy": approval, "approvalsReviewer": "user", "config": overrides}
	if s.turn.Profile == "" {
		params["sandbox"] = mode
	} else { // Unless it is named again, a resumed thread keeps the sandbox that it had.
		overrides["default_permissions"] = s.turn.Profile
	}
	if s.turn.Model != "" {
		params["model"] = s.turn.Model
	}
	if s.turn.Instructions != "" {
		params["developerInstructions"] = s.turn.Instructions
	}
	if s.turn.TrustHooks {
		overrides["bypass_hook_trust"] = true
	}
	if !config.Resumed {
		// Given a cwd, Codex would save that folder as trusted. Its own is the workspace.
		s.call(requestNewSession, "thread/start", params)
		return
	}
	params["threadId"] = config.SessionID
	params["cwd"] = config.Dir
	params["excludeTurns"] = true
	s.call(requestResume, "thread/resume", params)
}

func (s *appServer) opened(result jsonv.Value) {
	b := s.b
	s.root = thread{id: b.name(result.Get("thread").Get("id")), model: b.name(result.Get("model"))}
	if s.root.id == "" {
		s.fail("no_session", failure{code: event.StartFailed, message: "Codex opened a thread without an id"})
		return
	}
	b.model, b.dir = s.root.model, cmp.Or(b.dir, b.output(result.Get("cwd")))
	b.started(new(s.root.id), "session started")
	b.beginTurn()
	_, sandbox, _ := s.policy()
	params := object{"threadId": s.root.id, "cwd": b.config.Dir, "input": s.turn.content(s.turn.Prompt, codexImage)}
	if s.turn.Profile == "" {
		params["sandboxPolicy"] = sandbox
	}
	if s.turn.Effort != "" {
		params["effort"] = s.turn.Effort
	}
	s.call(requestPrompt, "turn/start", params)
}

func (s *appServer) interrupt() bool {
	defer s.withdraw()
	if s.turnID == "" || s.b.idle {
		return false
	}
	s.callAside("turn/interrupt", object{"threadId": s.root.id, "turnId": s.turnID}, nil)
	return true
}

// requested answers Codex. Its sandbox already allows what the access level
// does, so whatever it asks for lies beyond that.
func (s *appServer) requested(id any, method, params jsonv.Value) bool {
	b := s.b
	s.enter(params)
	item := b.name(params.Get("itemId"))
	q := &question{
		id: id, escalates: true,
		yes: object{"decision": "accept"}, no: object{"decision": "decline"}, withdrawn: object{"decision": "cancel"},
	}
	switch string(method.Word()) {
	case "item/commandExecution/requestApproval":
		q.call = call{id: item, name: "shell", class: event.ToolShell, command: b.script(params.Get("command"))}
	case "item/fileChange/requestApproval":
		q.paths, _ = s.changes.get(item)
		q.call = b.edit(item, q.paths)
	case "item/permissions/requestApproval": // for the rest of the turn, and not for one call
		s.ask(&question{
			id: id, escalates: true, call: b.describe(call{id: item, name: "request_permissions", class: event.ToolOther}, params, "reason"),
			no: object{"permissions": object{}}, withdrawn: object{"permissions": object{}},
		})
		return true
	case "mcpServer/elicitation/request":
		q.call = b.describe(call{id: item, name: cmp.Or(b.name(params.Get("serverName")), "mcp"), class: event.ToolMCP}, params, "message")
		q.yes = nil
		q.no = object{"action": "decline"}
		q.withdrawn = object{"action": "cancel"}
		if params.Get("_meta").Get("codex_approval_kind").Is("mcp_tool_call") { // anything else is a form for a person
			q.yes = object{"action": "accept", "content": object{}}
			tool := b.lastTool // the request does not name its item
			q.refused = func() { b.deny(tool, q.call.name, q.call.detail) }
		}
	default:
		return false
	}
	s.ask(q)
	return true
}
