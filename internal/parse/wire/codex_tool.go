package wire

import (
	"cmp"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// This file reads the tool items that both of Codex's formats have, each in its own spelling.

func (b *builder) codexCall(id string, item jsonv.Value) call {
	switch string(item.Get("type").Word()) {
	case "command_execution", "commandExecution":
		return call{id: id, name: "shell", class: event.ToolShell, command: b.script(item.Get("command"))}
	case "file_change", "fileChange":
		c := b.edit(id, b.changedPaths(item))
		for change := range item.Get("changes").Items() {
			if change.Get("diff").Exists() { // Without it, two edits of one file cannot be told apart.
				c.input = c.input.addValue(change)
			}
		}
		return c
	case "mcp_tool_call", "mcpToolCall":
		return call{id: id, name: b.name(item.Get("server")) + "." + b.name(item.Get("tool")), class: event.ToolMCP, input: digestOf(item.Get("arguments"))}
	case "web_search", "webSearch":
		return b.describe(call{id: id, name: "web_search", class: event.ToolWeb}, item, "query")
	case "imageView":
		return b.describe(call{id: id, name: "view_image", class: event.ToolRead}, item, "path")
	}
	return b.describe(call{id: id, name: cmp.Or(b.name(item.Get("tool")), "agent"), class: event.ToolAgent}, item, "prompt")
}

func (b *builder) changedPaths(item jsonv.Value) (paths []string) {
	for change := range item.Get("changes").Items() {
		paths = append(paths, b.output(change.Get("path")))
		if to := change.Get("kind").Get("move_path"); to.IsString() {
			paths = append(paths, b.output(to))
		}
	}
	return paths
}

func (b *builder) edit(id string, paths []string) call {
	shown := make([]string, len(paths))
	for i, path := range paths {
		shown[i] = b.relative(path)
	}
	return call{id: id, name: "edit", class: event.ToolEdit, path: cmp.Or(paths...), detail: strings.Join(shown, ", "), hasDetail: len(paths) > 0}
}

func (b *builder) endCodexTool(id string, item, output, exitCode jsonv.Value) {
	b.script(item.Get("command")) // The transcript has it a second time.
	ok := false
	switch string(item.Get("status").Word()) {
	case "declined":
		tool, _ := b.tools.get(id)
		b.deny(id, tool.Name, cmp.Or(tool.Command, tool.Path))
	case "failed":
	default:
		ok = true
	}
	if output.IsString() {
		b.endToolWith(id, ok, exitCode, output)
	} else {
		b.endTool(id, ok, exitCode, cmp.Or(b.blockText(item.Get("result").Get("content")), b.output(item.Get("error").Get("message"))))
	}
}
