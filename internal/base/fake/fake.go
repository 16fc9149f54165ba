// Package fake gives tests stand-ins for the agents' programs: shell scripts
// that the real harnesses start.
package fake

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Words defines shell functions that print each agent's frames. Those without
// a prefix are Claude Code's. prompt, given an agent's arguments, prints what it was asked.
const Words = `
prompt() {
	case " $* " in
	*" --replay-user-messages "*) # The prompt is the text of one frame, and the input stays open.
		IFS= read -r frame
		printf '%b' "$(printf '%s' "$frame" | sed 's/^{"message":{"content":"//; s/","role":"user"}.*$//; s/\\"/"/g')" ;;
	*) cat ;;
	esac
}
init() { printf '{"type":"system","subtype":"init","session_id":"%s"}\n' "${1:-s1}"; }
result() { printf '{"type":"result","subtype":"success","result":"%s","num_turns":1,"total_cost_usd":%s,"usage":{"input_tokens":10,"output_tokens":5}}\n' "$1" "${2:-0.25}"; }
fail() { printf '{"type":"result","subtype":"success","is_error":true,"result":"%s","num_turns":1,"total_cost_usd":%s,"usage":{"input_tokens":10,"output_tokens":5}}\n' "$1" "${2:-0.25}"; exit 1; }
say() { printf '{"type":"assistant","message":{"id":"%s","content":[{"type":"text","text":"%s"}],"usage":{"input_tokens":100,"output_tokens":1}}}\n' "$1" "$1"; }
tool() { printf '{"type":"assistant","message":{"id":"m0","content":[{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"%s"}}]}}\n' "${1:-make}"; }
tooldone() { echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"ok"}]}}'; }
task() { printf '{"type":"system","subtype":"task_started","task_id":"%s","description":"%s","is_backgrounded":true}\n' "$1" "$2"; }
taskend() { printf '{"type":"system","subtype":"task_notification","task_id":"%s","status":"%s"}\n' "$1" "$2"; }
retry() { echo '{"type":"system","subtype":"api_retry","attempt":3,"max_retries":10,"error_status":529}'; }
codex_init() { echo '{"type":"thread.started","thread_id":"0199aaaa-bbbb-7ccc-8ddd-eeeeffff0001"}'; }
codex_result() { codex_init; printf '{"type":"item.completed","item":{"id":"i1","type":"agent_message","text":"%s"}}\n{"type":"turn.completed","usage":{"input_tokens":30,"cached_input_tokens":10,"output_tokens":5}}\n' "$1"; }
codex_fail() { codex_init; printf '{"type":"turn.failed","error":{"message":"%s"}}\n' "$1"; exit 1; }
`

// Install writes into dir a program for each named agent, and the sandbox tools
// that the harnesses look for. The agent NAME saves its arguments and input in
// $FAKE/NAME.args and $FAKE/NAME.prompt, counts its runs in $run, and then runs
// the script $FAKE/NAME.sh with [Words] defined.
func Install(dir string, agents ...string) error {
	const program = "#!/bin/sh" + Words + `printf '%s\n' "$@" >"$FAKE/NAME.args"
prompt "$@" >"$FAKE/NAME.prompt"
echo >>"$FAKE/NAME.runs"
run=$(($(wc -l <"$FAKE/NAME.runs")))
. "$FAKE/NAME.sh"
`
	err := os.MkdirAll(dir, 0o755)
	for _, tool := range []string{"bwrap", "socat"} {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, tool), []byte("#!/bin/sh\n"), 0o755))
	}
	for _, name := range agents {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(program, "NAME", name)), 0o755)
		}
	}
	return err
}
