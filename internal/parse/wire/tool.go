package wire

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/printable"
	"github.com/reins/reins/internal/parse/jsonv"
)

// A call is the start of a tool call.
type call struct {
	id, name      string
	class         event.ToolClass
	path, command string
	// detail follows the name in the progress line, if hasDetail is set. A
	// shell call shows its command instead, and label stands in for the name.
	label, detail string
	hasDetail     bool
	// input stands for the whole input of a call that is not a command.
	input digest
	// elapsed is how long the call had run before the agent reported it.
	elapsed time.Duration
}

// An openTool is a call that has no result yet.
type openTool struct {
	event.Tool
	input digest
	began time.Duration
}

// classOf returns the class of a tool by its name. It knows the names of every agent.
func classOf(name string) event.ToolClass {
	switch name {
	case "Bash", "bash", "powershell", "run_terminal_command":
		return event.ToolShell
	case "Read", "NotebookRead", "read", "read_file", "view":
		return event.ToolRead
	case "Edit", "MultiEdit", "Write", "NotebookEdit", "write", "create", "edit", "multiedit", "search_replace", "patch", "apply_patch":
		return event.ToolEdit
	case "Grep", "Glob", "LS", "grep", "rg", "glob", "list", "list_dir":
		return event.ToolSearch
	case "WebFetch", "WebSearch", "webfetch", "websearch", "web_fetch", "web_search":
		return event.ToolWeb
	case "Agent", "Task", "task", "spawn_subagent":
		return event.ToolAgent
	}
	if strings.Contains(name, "__") { // as in mcp__SERVER__TOOL
		return event.ToolMCP
	}
	return event.ToolOther
}

// describe fills in c from a tool's input. The detail is the first of
// detailKeys that is a string.
func (b *builder) describe(c call, input jsonv.Value, detailKeys ...string) call {
	if c.class == event.ToolShell {
		c.command = input.Get("command").Str()
		return c
	}
	c.input = digestOf(input)
	c.path = b.output(input.FirstString("file_path", "notebook_path", "target_file", "target_directory", "path"))
	detail := input.FirstString(detailKeys...)
	if c.name == "Skill" {
		c.label = "skill"
		c.detail = "?"
		c.hasDetail = true
		detail = input.Get("skill")
	}
	if detail.IsString() {
		c.detail, c.hasDetail = b.output(detail), true
	}
	return c
}

// masked returns a call as an event shows it.
func (b *builder) masked(c call) event.Tool {
	return event.Tool{ID: b.clean(c.id), Name: b.clean(c.name), Class: c.class, Path: b.clean(c.path), Command: b.clean(c.command)}
}

func (b *builder) startTool(c call) {
	b.act()
	tool := new(b.masked(c))
	line := b.toolProgress(c)
	e := b.emit(event.KindTool, event.SubStart, line)
	e.Tool, e.Progress = tool, line
	// The open call is a copy, because the event belongs to the caller.
	open := openTool{Tool: *tool, input: c.inputDigest(), began: b.loops.clock - c.elapsed}
	open.Command = b.clip(tool.Command)
	b.tools.put(c.id, open)
	b.lastTool = c.id
	b.owesAnswer = b.owesAnswer || b.actor == ""
	b.offer()
	b.tellOfLoop()
}

// endToolWith is endTool for output that is a string or a list of content blocks.
func (b *builder) endToolWith(id string, ok bool, exitCode, output jsonv.Value) {
	var literal []byte
	var text string
	if code, _ := exitCode.Int(); ok && code == 0 { // A failed call's output is searched for the sandbox's faults.
		literal = b.rawText(onlyText(output), maxOutput)
	}
	if literal == nil {
		text = b.blockText(output)
	}
	b.loops.whole = output
	b.endTool(id, ok, exitCode, text)
	b.events[len(b.events)-1].RawText = literal
}

// onlyText returns the text of a list's only block, and any other content as it is.
func onlyText(content jsonv.Value) jsonv.Value {
	text, blocks := content, 0
	for block := range content.Items() {
		text = block.Get("text")
		blocks++
	}
	if blocks > 1 {
		return content
	}
	return text
}

// endTool reports a call's result. output comes from [builder.output] or [builder.clip].
func (b *builder) endTool(id string, ok bool, exitCode jsonv.Value, output string) {
	b.advance()
	open, known := b.tools.get(id)
	if known {
		b.tools.remove(id)
	} else {
		open.Tool = event.Tool{ID: b.clean(id), Class: event.ToolOther}
	}
	// The tool and what it points to take one allocation.
	ended := &struct {
		event.Tool
		ok   bool
		code int
	}{Tool: open.Tool}
	if code, known := exitCode.Int(); known {
		ended.code = int(code)
		ended.ExitCode = &ended.code
	}
	ended.ok = ok && ended.code == 0
	ended.OK = &ended.ok
	b.noteResult(&open, ended.ok, ended.code, output)
	e := b.emit(event.KindTool, event.SubResult, output)
	e.Tool = &ended.Tool
	if ended.Class != event.ToolShell {
		return
	}
	var fault string
	if !ended.ok {
		e.Progress = b.failedCommand(e.Tool)
		fault = sandboxFault(output)
	}
	if fault != "" && !namesSandbox(ended.Command) {
		b.sandboxFault = fault
	} else {
		b.commandRan = true
	}
}

// sandboxFault returns the line of text in which an agent's sandbox says that it could not start.
func sandboxFault(text string) string {
	starts := [...]string{"bwrap: ", "apply-seccomp: ", "sandbox-exec: ", "error building bubblewrap command", "Sandbox is required but failed to initialize: "}
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(starts[:], func(start string) bool { return strings.HasPrefix(line, start) }) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// namesSandbox reports whether a command starts a sandbox of its own, whose faults are not the agent's.
func namesSandbox(command string) bool {
	return strings.Contains(command, "bwrap") || strings.Contains(command, "sandbox-exec")
}

// blockText returns a tool's output from a string or from a list of content blocks.
func (b *builder) blockText(content jsonv.Value) string {
	text := b.output(content)
	for block := range content.Items() {
		if inner := block.Get("content"); inner.IsObject() {
			block = inner
		}
		switch part := b.output(block.Get("text")); {
		case text == "":
			text = part
		case part != "":
			text += "\n" + part
		}
		if len(text) >= maxOutput {
			return jsonv.Cut(text, maxOutput)
		}
	}
	return text
}

// A denial is a tool call that was refused permission.
type denial struct{ id, message string }

// deny records that a call was refused permission. reason is the agent's own words, if any.
func (b *builder) deny(id, name, reason string) {
	if id != "" && slices.ContainsFunc(b.denials, func(d denial) bool { return d.id == id }) {
		return
	}
	message := "permission to use " + name + " was denied"
	if reason != "" {
		message += ": " + reason
	}
	if len(b.denials) == maxListed {
		// The last call's denial decides the verdict, so it is never the one to go.
		oldest := slices.IndexFunc(b.denials, func(d denial) bool { return d.id == "" || d.id != b.lastTool })
		b.denials = slices.Delete(b.denials, oldest, oldest+1)
	}
	b.denials = append(b.denials, denial{id, b.clip(message)})
}

func (b *builder) toolProgress(c call) string {
	label := b.clean(cmp.Or(c.label, c.name))
	switch {
	case c.class == event.ToolShell:
		if action := gitAction(c.command); action != "" {
			return action
		}
		first, _, _ := strings.Cut(b.clean(c.command), "\n")
		return b.progress("$ ", first)
	case !c.hasDetail:
		return b.progress(label, "")
	}
	return b.progress(label+" ", b.relative(b.clean(c.detail)))
}

// failedCommand returns the progress line of a command that failed. It repeats the command, since several may be running.
func (b *builder) failedCommand(tool *event.Tool) string {
	first, _, _ := strings.Cut(tool.Command, "\n")
	if code := tool.ExitCode; code != nil && *code != 0 {
		return b.progress("failed with exit "+strconv.Itoa(*code)+": ", first)
	}
	return b.progress("failed: ", first)
}

// relative drops the working directory from the front of path.
func (b *builder) relative(path string) string {
	if rest, ok := strings.CutPrefix(path, b.dir); ok && b.dir != "" && strings.HasPrefix(rest, "/") {
		return rest[1:]
	}
	return path
}

// gitAction names what a command does to the repository's history, if anything.
func gitAction(command string) string {
	if !strings.Contains(command, "commit") && !strings.Contains(command, "push") {
		return ""
	}
	var actions []string
	for part := range strings.FieldsFuncSeq(command, func(r rune) bool { return r == '\n' || r == ';' || r == '&' || r == '|' }) {
		if words := strings.Fields(part); len(words) > 1 && words[0] == "git" && (words[1] == "commit" || words[1] == "push") {
			actions = append(actions, words[1])
		}
	}
	slices.Sort(actions)
	return strings.Join(slices.Compact(actions), " and ")
}

// progress returns a line for a person: prefix, then text masked and
// shortened, with a space for each control character.
func (b *builder) progress(prefix, text string) string {
	const width = 100
	text = b.clean(text)
	if len(text) > width {
		count := 0
		for at := range text {
			count++
			if count > width {
				text = text[:at] + "…"
				break
			}
		}
	}
	return printable.Line(prefix + text)
}
