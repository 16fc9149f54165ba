package wire

import (
	"bytes"
	"cmp"
	"path"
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
				c.input = c.input.add(change.Raw())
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
	for i := range paths {
		shown[i] = b.relative(paths[i])
	}
	return call{id: id, name: "edit", class: event.ToolEdit, path: cmp.Or(paths...), detail: strings.Join(shown, ", "), hasDetail: len(paths) > 0}
}

func (b *builder) endCodexTool(id string, item, output, exitCode jsonv.Value) {
	b.checkQuoting(item.Get("command")) // The transcript has it a second time.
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

// script is unwrapShell for a string of the frame.
func (b *builder) script(command jsonv.Value) string {
	b.checkQuoting(command)
	return unwrapShell(command.Str())
}

// checkQuoting looks for a secret in a command's script. Quoting may split one, so that the search of the line missed it.
func (b *builder) checkQuoting(command jsonv.Value) {
	if !command.IsString() || bytes.IndexByte(command.Raw(), '\\') < 0 { // It has no quotes but a pair of single ones.
		return
	}
	quoted := command.Str()
	if script := unwrapShell(quoted); !strings.Contains(quoted, script) && b.masker.String(script) != script {
		start, _ := command.Span()
		b.disguised = append(b.disguised, start)
		b.secretInLine = true
		b.secretSeen = true
	}
}

// unwrapShell returns the script of a command such as `/bin/sh -lc 'make test'`,
// and any other command as it is.
func unwrapShell(command string) string {
	shell, rest, _ := strings.Cut(command, " ")
	flag, word, _ := strings.Cut(rest, " ")
	switch path.Base(shell) {
	case "sh", "bash", "zsh", "dash":
		if script, ok := unquoteWord(word); ok && (flag == "-lc" || flag == "-c") {
			return script
		}
	}
	return command
}

// unquoteWord removes the quoting from exactly one shell word, and expands nothing.
func unquoteWord(word string) (string, bool) {
	if last := len(word) - 1; last > 0 && (word[0] == '\'' || word[0] == '"' && !strings.Contains(word, `\`)) &&
		strings.IndexByte(word[1:], word[0]) == last-1 { // Most are one pair of quotes around their text.
		return word[1:last], true
	}
	text := make([]byte, 0, len(word))
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == ' ':
			return "", false
		case c == '\\' && i+1 < len(word) && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", word[i+1]) >= 0):
			i++
			text = append(text, word[i])
		default:
			text = append(text, c)
		}
	}
	return string(text), quote == 0 && word != ""
}
