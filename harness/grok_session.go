package harness

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/jsonv"
)

// A grokSession follows the files in which Grok keeps one attempt's session.
type grokSession struct {
	req *request
	refusals
	id string
	// profile is its sandbox.
	profile string
	// logged is the length of its log before the attempt.
	logged int64
}

// grokFile returns the path of one of a session's files, or "".
func grokFile(env variables, id, name string) string {
	return sessionFile(grokPath(env, "sessions"), "*/ID"+name, id)
}

func grokSummary(env variables, id string) object {
	return readJSON(grokFile(env, id, "/summary.json"))
}

// openGrokSession names a new session, or checks that Grok would resume an old one as asked.
func openGrokSession(req *request, profile string) *grokSession {
	s := &grokSession{req: req, id: cmp.Or(req.Resume, uuid.NewString()), profile: profile}
	if req.Resume != "" {
		// With no store at all, the program keeps its sessions elsewhere, and its own words must tell.
		if store := grokPath(req.env, "sessions"); grokFile(req.env, s.id, "") == "" && (paths.Exists(store) || req.Rehearsal != nil) {
			req.fail(event.Failf(event.UnknownSession, "grok has no session %q in %s", s.id, store))
		}
		s.profile = checkGrokResume(req, profile)
		s.logged = sizeOf(grokFile(req.env, s.id, "/updates.jsonl"))
	}
	req.cmd.Retrying = s.retrying
	req.cmd.LastFailure = func(string) string { return s.failure }
	req.after(s.amend)
	return s
}

// checkGrokResume refuses to resume a session in another folder or sandbox, and returns the sandbox to name.
func checkGrokResume(req *request, profile string) string {
	summary := grokSummary(req.env, req.Resume)
	if summary == nil {
		return profile
	}
	if dir := at[string](summary, "info.cwd"); dir != "" && paths.Resolve(dir) != req.Dir {
		req.refuse("grok would go on working in "+dir+", where this session began", "resume it in that folder, or start a new session")
	}
	began := cmp.Or(at[string](summary, "sandbox_profile"), "off")
	if began == "workspace" && profile != "off" {
		return began // The user may have chosen a profile of their own since.
	}
	if req.Access != event.AccessRead && began != profile {
		req.refuse(fmt.Sprintf("grok cannot give %s access to a session that began with the sandbox %q", req.Access, began),
			"resume it with the access and --sandbox that it began with, or start a new session")
	}
	return profile
}

// retrying is the command's Retrying, since the stream says nothing of retries.
func (s *grokSession) retrying(string) string {
	update := field(lastRecord(grokFile(s.req.env, s.id, "/updates.jsonl")), "params.update")
	if !update.Get("type").Is("retrying") {
		return ""
	}
	return s.req.masked(update.Get("reason").Str())
}

// amendSpend marks the spend incomplete after a compaction, which Grok's totals leave out.
// The stream of grok-messages shows only one that succeeds.
func (s *grokSession) amendSpend(result *reins.Result) {
	eachRecord(grokFile(s.req.env, s.id, "/updates.jsonl"), s.logged, func(record jsonv.Value) {
		if field(record, "params.update.sessionUpdate").Is("auto_compact_started") {
			result.Spend.Complete = false
		}
	})
}

// amend adds what only the session's files tell: the answer, the model, a dropped
// effort, and the edits that the sandbox refused, after which Grok reports success.
func (s *grokSession) amend(result *reins.Result) {
	req, id := s.req, *cmp.Or(result.SessionID, &s.id) // Over ACP, Grok chooses it.
	summary := grokSummary(req.env, id)
	if result.SessionID == nil || summary == nil {
		return
	}
	if last := lastRecord(grokFile(req.env, id, "/chat_history.jsonl")); last.Get("type").Is("assistant") {
		keepLastTry(result, last.Get("content").Str())
	}
	model := at[string](summary, "current_model_id")
	if result.Model == nil && model != "" {
		result.Model = &model
	}
	if req.Effort != "" && at[string](summary, "reasoning_effort") == "" && result.Cause == nil {
		result.Warnings = append(result.Warnings, "grok ignored the effort level, since "+model+" has none")
	}
	if req.Access != event.AccessWorkspace {
		return
	}
	var edited []string
	eachRecord(grokFile(req.env, id, "/updates.jsonl"), s.logged, func(record jsonv.Value) {
		update := field(record, "params.update")
		if update.Get("sessionUpdate").Is("tool_call") {
			s.nextCall()
			edited = nil
		}
		for location := range update.Get("locations").Items() {
			if update.Get("kind").Is("edit") {
				edited = append(edited, location.Get("path").Str())
			}
		}
		words := field(update, "rawOutput.message").Str()
		// These are EPERM, EACCES and EROFS.
		if field(update, "rawOutput.error").Is("tool_execution_failed") && containsAny(words, "(os error 1)", "(os error 13)", "(os error 30)") {
			s.failEdit(edited, words)
		}
	})
	s.report(req, result)
}
