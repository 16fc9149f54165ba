package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// An acpCall is a tool call as its updates have described it so far.
type acpCall struct {
	call
	title string
	// paths holds the files that it names, in full.
	paths     []string
	escalates bool
	output    string
	// started is set once its start is reported, and asked once it has asked for permission.
	started, asked bool
}

// acpClasses has the class of each of the protocol's kinds of tool.
var acpClasses = map[string]event.ToolClass{
	"read": event.ToolRead, "edit": event.ToolEdit, "delete": event.ToolEdit, "move": event.ToolEdit,
	"search": event.ToolSearch, "execute": event.ToolShell, "fetch": event.ToolWeb,
}

// merged returns the call that u is about, with what u adds to it.
func (a *acp) merged(u jsonv.Value) acpCall {
	b := a.b
	id := b.name(u.Get("toolCallId"))
	c, known := a.calls.get(id)
	c.title = cmp.Or(b.output(u.Get("title")), c.title)
	if !known {
		meta := u.Get("_meta")
		grokName := b.name(meta.Get("x.ai/tool").Get("name"))
		c.id = id
		c.name = cmp.Or(grokName, b.name(meta.Get("toolName")))
		c.class = classOf(grokName)
		// A title of one word is a name, unless it stands in for the input.
		if c.name == "" && u.Get("rawInput").Exists() && len(c.title) < 64 && !strings.ContainsAny(c.title, " /") {
			c.name = c.title
		}
		c.name = cmp.Or(c.name, b.name(u.Get("kind")), "tool")
	}
	// The protocol has no kind for a sub-agent or an MCP tool, which only the name tells.
	if kind := u.Get("kind").Word(); acpClasses[string(kind)] != "" || len(kind) > 0 && c.class != event.ToolAgent && c.class != event.ToolMCP {
		c.class = cmp.Or(acpClasses[string(kind)], event.ToolOther)
	}
	input := u.Get("rawInput")
	if c.class == event.ToolShell {
		c.command = cmp.Or(input.Get("command").Str(), c.command)
		c.escalates = c.escalates || input.Get("dangerouslyDisableSandbox").True() || input.Get("with_escalated_permissions").True() ||
			input.Get("additional_permissions").IsObject() || input.Get("sandbox_permissions").Equals("require_escalated")
		return c
	}
	// An agent that leaves out the input still shows an edit's diff.
	for item := range u.Get("content").Items() {
		if c.input == 0 && item.Get("type").Is("diff") {
			c.input = digestOf(item)
		}
	}
	c.input = cmp.Or(digestOf(input), c.input)
	for _, list := range [...]string{"locations", "content"} {
		for item := range u.Get(list).Items() {
			c.addPath(item.Get("path").Str())
		}
	}
	for _, key := range [...]string{"file_path", "filePath", "path", "target_file", "target_directory", "destination", "new_path"} {
		c.addPath(input.Get(key).Str())
	}
	c.path = cmp.Or(c.paths...)
	c.detail = cmp.Or(b.output(input.FirstString("pattern", "url", "query")), c.path, b.output(input.Get("description")), c.detail)
	return c
}

func (c *acpCall) addPath(path string) {
	switch {
	case path == "" || slices.Contains(c.paths, path):
	case len(c.paths) < maxListed && len(path) <= maxOutput:
		c.paths = append(c.paths, path)
	default: // A call with more paths than are kept cannot be judged by them.
		c.escalates = true
	}
}

// described returns the call with its title standing in for an input that the agent left out.
func (c *acpCall) described() call {
	shown := c.call
	if c.title != c.name {
		shown.detail = cmp.Or(c.detail, c.title)
	}
	if c.class == event.ToolShell {
		shown.command = cmp.Or(c.command, c.title)
	}
	shown.hasDetail = shown.detail != ""
	return shown
}

func (a *acp) start(c *acpCall) {
	if c.started {
		return
	}
	c.started = true
	a.respond()
	a.b.startTool(c.described())
	if a.b.actor == "" {
		a.closed, a.worked = true, true
		a.responded = false
		a.response = geminiResponse{}
	}
}

func (a *acp) tool(u jsonv.Value) {
	b := a.b
	c := a.merged(u)
	status := u.Get("status")
	b.advance()
	failed := status.Is("failed")
	over := failed || status.Is("completed")
	// Some agents announce a call while the model is still writing its input.
	if !c.started && status.Is("pending") && u.Get("rawInput").IsObject() && c.command == "" && c.detail == "" {
		b.tools.put(c.id, openTool{})
		a.calls.put(c.id, c)
		return
	}
	if c.started || over {
		c.output = cmp.Or(b.blockText(u.Get("content")), c.output)
	}
	a.start(&c)
	if !over {
		a.calls.put(c.id, c)
		return
	}
	a.calls.remove(c.id)
	if open, _ := b.tools.get(c.id); c.input != 0 { // Its input may have grown since its start.
		open.input = c.inputDigest()
		b.tools.put(c.id, open)
	}
	a.responding = a.responding && b.actor != ""
	raw := u.Get("rawOutput")
	if c.output == "" {
		c.output = cmp.Or(b.output(raw), b.output(raw.FirstString("output_for_prompt", "output", "text", "content", "message", "error")))
	}
	var exit jsonv.Value
	if c.class == event.ToolShell {
		exit = acpExitCode(raw)
	}
	if !a.live() && c.asked && failed && !exit.Exists() && speaksOfRefusal(c.output) {
		a.deny(&c)
	}
	b.endTool(c.id, !failed, exit, c.output)
}

func acpExitCode(raw jsonv.Value) jsonv.Value {
	code := cmp.Or(raw.Get("exit_code"), raw.Get("exitCode"), raw.Get("metadata").Get("exit"))
	for part := range raw.Get("contents").Items() {
		code = cmp.Or(code, part.Get("exitCode"))
	}
	return code
}

// speaksOfRefusal reports whether a failed call's output fits a denial. A saved
// stream lacks reins's answers, so this is how it shows one.
func speaksOfRefusal(output string) bool {
	output = strings.ToLower(output)
	return output == "" || slices.ContainsFunc([]string{"reject", "cancel", "declin", "refus", "user denied", "denied by"},
		func(word string) bool { return strings.Contains(output, word) })
}

// unanswered counts the last call of a saved stream as denied if it asked for permission and never ran.
func (a *acp) unanswered() {
	if c, open := a.calls.get(a.b.lastTool); open && c.asked && !a.live() {
		a.deny(&c)
	}
}

func (a *acp) deny(c *acpCall) {
	shown := c.described()
	a.b.deny(c.id, c.name, cmp.Or(shown.command, shown.detail))
}

func (a *acp) requested(id any, method, params jsonv.Value) bool {
	if !method.Is("session/request_permission") {
		return false
	}
	cancelled := object{"outcome": object{"outcome": "cancelled"}}
	if !a.inTurn {
		a.answer(id, cancelled)
		return true
	}
	a.attribute(params)
	c := a.merged(params.Get("toolCall"))
	c.id, c.asked = cmp.Or(c.id, "permission"), true
	a.start(&c)
	a.calls.put(c.id, c)
	// The first of a kind is the plain one: a second may also switch the agent's mode.
	pick := func(kind string, otherwise object) object {
		for option := range params.Get("options").Items() {
			if option.Get("kind").Is(kind) {
				return object{"outcome": object{"outcome": "selected", "optionId": option.Get("optionId").Str()}}
			}
		}
		return otherwise
	}
	a.ask(&question{
		id: id, call: c.described(), paths: c.paths, escalates: c.escalates, refused: func() { a.deny(&c) },
		yes: pick("allow_once", nil), no: pick("reject_once", cancelled), withdrawn: cancelled,
	})
	return true
}
