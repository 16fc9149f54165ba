package rehearse

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
)

// An object is JSON on its way to an agent.
type object map[string]any

func encode(v any) string {
	// Nothing that the package builds can fail to marshal once bad UTF-8 is allowed.
	text, _ := json.Marshal(v, json.Deterministic(true), lenient())
	return string(text)
}

// A call is the use of one tool. It has arguments, or else free-form text.
type call struct {
	name      string
	arguments any
	text      string
}

// A toolset is one family of tools, recognised in a request by any of its marks.
type toolset struct {
	marks []string
	run   func(Step) call
	// read names the tool that reads a file, and then the key of its path. write names the same, and then the key of the content.
	read, write []string
	// readsFirst marks a write that refuses to replace a file unread, and onlyCreates one that replaces no file and makes no folder.
	readsFirst, onlyCreates bool
}

// toolsets are those of Claude Code, Gemini CLI and Qwen Code, Grok Build, OpenCode and Copilot.
func toolsets() []toolset {
	words := strings.Fields
	return []toolset{
		{marks: words("Bash Read"), run: bash, read: words("Read file_path"), write: words("Write file_path content"), readsFirst: true},
		{marks: words("run_shell_command grep_search"), run: shellCommand, read: words("read_file file_path"), write: words("write_file file_path content"), readsFirst: true},
		{marks: words("run_terminal_command read_file"), run: terminalCommand, read: words("read_file target_file"), write: words("write file_path content")},
		{marks: words("read"), run: openCodeBash, read: words("read filePath"), write: words("write filePath content")},
		{marks: words("view"), run: copilotBash, read: words("view path"), write: words("create path file_text"), onlyCreates: true},
	}
}

// callsFor returns the calls that carry out a step, or nil if the offered
// tools are of no known family. A tool that the agent withholds, as at read
// access, is called all the same, so that its refusal is rehearsed too.
func callsFor(step Step, offered []string, dir string) []call {
	has := func(name string) bool { return slices.Contains(offered, name) }
	if step.Call != nil {
		var members map[string]jsontext.Value
		_ = json.Unmarshal(step.Call.Input, &members) // It was checked with the script, and may be missing.
		return []call{call{name: step.Call.Name, arguments: members}.among(offered)}
	}
	for _, set := range toolsets() {
		if slices.ContainsFunc(set.marks, has) {
			return set.calls(step, has, dir)
		}
	}
	if slices.ContainsFunc([]string{"apply_patch", "exec_command", "exec"}, has) {
		return []call{codexCall(step, has("apply_patch") || !has("exec_command"), dir).among(offered)}
	}
	return nil
}

func (set toolset) calls(step Step, has func(tool string) bool, dir string) []call {
	read := func(path string) call { return call{name: set.read[0], arguments: object{set.read[1]: path}} }
	if step.Read != "" {
		return []call{read(paths.From(dir, step.Read))}
	}
	if step.Write == nil {
		return []call{set.run(step)}
	}
	path := paths.From(dir, step.Write.Path)
	write := call{name: set.write[0], arguments: object{set.write[1]: path, set.write[2]: step.Write.Content}}
	switch {
	case set.onlyCreates && (paths.Exists(path) || !paths.Exists(filepath.Dir(path))),
		!has(write.name) && has("apply_patch"): // Some models get a tool for patches in its place.
		return []call{set.run(shellWrite(path, step.Write.Content))}
	case set.readsFirst && paths.Exists(path):
		return []call{read(path), write}
	}
	return []call{write}
}

// codexCall carries out a step with the shell, or with apply_patch if the model has that.
func codexCall(step Step, patches bool, dir string) call {
	if step.Read != "" {
		return execCommand(Step{Run: "cat " + shell.Quote(paths.From(dir, step.Read))})
	}
	if step.Write == nil {
		return execCommand(step)
	}
	path := paths.From(dir, step.Write.Path)
	lines, ended := strings.CutSuffix(step.Write.Content, "\n")
	if !patches || !ended || strings.Contains(lines, "\r") { // A patch holds whole lines that end in LF.
		return execCommand(shellWrite(path, step.Write.Content))
	}
	return call{name: "apply_patch", text: "*** Begin Patch\n*** Add File: " + path + "\n+" + strings.ReplaceAll(lines, "\n", "\n+") + "\n*** End Patch"}
}

// among returns the call as a model with the offered tools would make it. Some reach their tools by JavaScript, through exec.
func (c call) among(offered []string) call {
	if !slices.Contains(offered, "exec") || slices.Contains(offered, c.name) {
		return c
	}
	argument := encode(c.text)
	if c.arguments != nil {
		argument = encode(c.arguments)
	}
	return call{name: "exec", text: "text(await tools." + c.name + "(" + argument + "))"}
}

func bash(step Step) call {
	arguments := object{"command": step.command()}
	if step.Background != "" {
		arguments["run_in_background"] = true
	}
	if step.Timeout > 0 {
		arguments["timeout"] = time.Duration(step.Timeout).Milliseconds()
	}
	return call{name: "Bash", arguments: arguments}
}

func shellCommand(step Step) call {
	return call{name: "run_shell_command", arguments: object{"command": step.command(), "is_background": step.Background != ""}}
}

func openCodeBash(step Step) call {
	command := step.Run
	if step.Background != "" { // The tool has no such mode.
		command = "(" + step.Background + "\n) >/dev/null 2>&1 &"
	}
	return call{name: "bash", arguments: object{"command": command, "description": "Run a command"}}
}

func copilotBash(step Step) call {
	arguments := object{"command": step.command(), "description": "Run a command", "mode": "sync", "initial_wait": 600}
	if step.Background != "" {
		arguments["mode"] = "async"
	}
	return call{name: "bash", arguments: arguments}
}

func terminalCommand(step Step) call {
	return call{name: "run_terminal_command", arguments: object{"command": step.command(), "description": step.command(), "background": step.Background != ""}}
}

func execCommand(step Step) call {
	// These are the longest and the shortest waits that the tool takes.
	wait := 30000
	if step.Background != "" {
		wait = 250
	}
	return call{name: "exec_command", arguments: object{"cmd": step.command(), "yield_time_ms": wait}}
}

func shellWrite(path, content string) Step {
	return Step{Run: "mkdir -p " + shell.Quote(filepath.Dir(path)) + " && printf %s " + shell.Quote(content) + " > " + shell.Quote(path)}
}
