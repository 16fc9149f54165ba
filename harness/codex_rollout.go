package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// amendCodex has an attempt's result corrected from the words of its failure, and from its rollouts.
func amendCodex(req *request) {
	s := &rollouts{req: req, responses: map[string]bool{}}
	req.cmd.LastFailure = func(string) string { return s.failure }
	req.after(func(result *reins.Result) {
		if failedSaying(result, codexOutsideGit) {
			result.Cause.Hint = codexGitHint
		}
		// Codex reads the project's instructions inside its sandbox, before the turn.
		if failedSaying(result, "fs sandbox helper failed") {
			_, words, _ := strings.Cut(result.Cause.Message, "fs sandbox helper")
			result.Fail(noSandbox("codex's sandbox" + firstLine(words)))
		}
		if result.SessionID != nil {
			s.amend(result)
		}
	})
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// rollouts holds what the files of a thread and of its sub-agents say of one attempt.
type rollouts struct {
	req *request
	refusals
	// threads starts with the main one.
	threads   []string
	responses map[string]bool
	used      tokens
	// started is set if the main thread began a turn, and unfinished if any thread left one open.
	started, unfinished bool
	model               string
	resetsAt            int64
	// call is the input of the latest tool call, and framed is set once the stream has told of a command in it.
	call                string
	calledTools, framed bool
	// brokenSandbox is set while the latest command could not even start.
	brokenSandbox string
}

// amend corrects a result. The stream's own usage is a running total for the
// thread, leaves out sub-agents and compaction, and is missing from a turn that fails.
func (s *rollouts) amend(result *reins.Result) {
	s.threads = []string{*result.SessionID}
	for i := 0; i < len(s.threads); i++ {
		s.read(sessionFile(codexPath(s.req.env, "sessions"), "*/*/*/rollout-*-ID.jsonl", s.threads[i]), i == 0)
	}
	if !s.started {
		return
	}
	// Older versions record no responses, so none means nothing spent only if nothing happened.
	if len(s.responses) > 0 || result.Cause != nil && !s.calledTools && !s.unfinished {
		result.Spend = s.used.spend(!s.unfinished)
		result.Warnings = slices.DeleteFunc(result.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "the spend is") })
	}
	if s.model != "" {
		result.Model = &s.model
	}
	if failedAs(result, event.UsageLimit) && s.resetsAt > 0 {
		result.Cause.RetryAt = new(time.Unix(s.resetsAt, 0).UTC())
	}
	if s.req.Access == event.AccessFull {
		return
	}
	if result.Cause == nil && s.brokenSandbox != "" {
		result.Fail(noSandbox(s.req.masked(s.brokenSandbox)))
	}
	s.report(s.req, result)
}

func (s *rollouts) read(path string, main bool) {
	open := false
	whole := eachRecord(path, 0, func(record jsonv.Value) {
		if !s.req.wrote(record) {
			return
		}
		p := record.Get("payload")
		item, response := p.Get("item"), p.Get("response_id").Str()
		for _, thread := range append(slices.Collect(item.Get("receiver_thread_ids").Items()), item.Get("agent_thread_id")) {
			if id := thread.Str(); id != "" && !slices.Contains(s.threads, id) {
				s.threads = append(s.threads, id)
			}
		}
		switch kind := p.Get("type").Str(); {
		// A forked sub-agent's file repeats its parent's responses.
		case record.Get("type").Is("token_usage_record") && (response == "" || !s.responses[response]):
			s.responses[response] = true
			s.used.add(p.Get("usage"), "input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
		case kind == "task_started":
			open = true
			s.started = s.started || main
		case kind == "task_complete":
			open = false
		case !main:
		case record.Get("type").Is("turn_context"):
			s.model = p.Get("model").Str()
		case kind == "token_count":
			s.resetsAt = 0
			for window := range p.Get("rate_limits").Members() {
				if used, _ := window.Get("used_percent").Float(); used >= 100 {
					s.resetsAt = max(s.resetsAt, count(window, "resets_at"))
				}
			}
		case kind == "custom_tool_call" || kind == "function_call":
			s.call, s.framed = p.FirstString("input", "arguments").Str(), false
		case item.Get("type").Is("CommandExecution"):
			s.framed = true
		case strings.HasSuffix(kind, "_call_output"):
			s.toolOutput(p.Get("output"))
		}
	})
	s.unfinished = s.unfinished || open || !whole
}

// toolOutput notes a refusal by the sandbox, for which the stream often has no frame.
func (s *rollouts) toolOutput(output jsonv.Value) {
	s.calledTools = true
	s.brokenSandbox = ""
	// The sandbox's own account has the last command, and those that the stream told of.
	for line := range strings.Lines(s.failure) {
		if line = strings.TrimSpace(line); strings.HasSuffix(line, ": Read-only file system") {
			s.note(line)
		}
	}
	s.nextCall()
	// The output is one string, or a list of parts.
	s.outputText(output.Str())
	for part := range output.Items() {
		s.outputText(part.Get("text").Str())
	}
}

func (s *rollouts) outputText(text string) {
	if words := strings.TrimPrefix(text, "Script error:\n"); strings.HasPrefix(words, "patch rejected") {
		s.failEdit(patchedFiles(s.call), firstLine(words))
	} else if containsAny(text, "Failed to write file ", "Failed to create parent directories ", "Failed to delete file ") {
		s.failEdit(patchedFiles(s.call), "")
	}
	// A command's result is JSON, or else text under a heading.
	command := parseRecord(text)
	exitCode, _ := command.Get("exit_code").Int()
	output := command.Get("output").Str()
	if !command.Exists() {
		var heading string
		heading, output, _ = strings.Cut(text, "\nOutput:\n")
		_, code, _ := strings.Cut(heading, "Process exited with code ")
		_, _ = fmt.Sscan(code, &exitCode) // A command that is still running has none.
	}
	switch {
	case exitCode == 0:
	case matches("bwrap:* sandbox-exec:*", output), strings.HasPrefix(output, "error building bubblewrap command"):
		s.brokenSandbox = firstLine(output)
	case !s.framed:
		s.failure += output + "\n"
	}
}

// patchedFiles returns the files that a patch names. It may be quoted, so that its lines end at a backslash.
func patchedFiles(call string) []string {
	return captures(regexp.MustCompile(`\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\\"\n]+)`), call)
}
