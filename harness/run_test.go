package harness_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

func (m machine) run(h reins.Harness, spec reins.Spec) (reins.Result, error) {
	m.adopt()
	spec.Prompt, spec.Dir = "the task", m.dir
	return reins.Run(m.t.Context(), h, spec)
}

func TestGrokIsStoppedBeforeItGoesWrong(t *testing.T) {
	for words, code := range map[string]event.Code{
		`Session "x" not found locally, restoring conversation from remote...`: event.UnknownSession,
		"warning: sandbox could not be applied: no Landlock":                   event.Unsupported,
	} {
		_, err := newMachine(t, files{"bin/grok": "echo '" + words + "' >&2; exec sleep 600"}).run(harness.Grok{}, reins.Spec{Resume: "x"})
		wantCause(t, err, code, words)
	}
}

func TestPlaceholdersAreRemoved(t *testing.T) {
	m := newMachine(t, files{"work/.zshrc": "", "bin/claude": `mkdir -p .claude/.cc-writes; touch .bashrc .claude/hooks .profile
		chmod 444 .bashrc .claude/hooks .zshrc; echo mine > .gitmodules; kill -9 $$`})
	_, _ = m.run(harness.Claude{}, reins.Spec{})
	entries, _ := os.ReadDir(m.dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != ".git .gitmodules .profile .zshrc" {
		t.Errorf("the workspace holds %s", got)
	}
}

func TestCodexLeavesNothingInTheTemporaryFolder(t *testing.T) {
	shared, given := t.TempDir(), t.TempDir()
	m := newMachine(t, files{"bin/codex": `mkdir "$TMPDIR/.git" && echo "$TMPDIR" > temp; kill -9 $$`})
	t.Setenv("TMPDIR", shared)
	for within, env := range map[string][]string{shared + "/reins-": nil, given + "\n": {"TMPDIR=" + given}} {
		_, _ = m.run(harness.Codex{}, reins.Spec{Env: env})
		temp, _ := os.ReadFile(m.dir + "/temp")
		contains(t, string(temp), within)
	}
	for _, dir := range []string{shared + "/reins-" + strconv.Itoa(os.Getuid()), given} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s holds %v", dir, left)
		}
	}
}

// rollout returns the lines of a thread's file from TYPE PAYLOAD pairs, stamped at.
func rollout(at time.Time, entries ...string) string {
	var text strings.Builder
	for _, entry := range entries {
		kind, payload, _ := strings.Cut(entry, " ")
		text.WriteString(`{"timestamp":` + show(at) + `,"type":"` + kind + `","payload":` + payload + "}\n")
	}
	return text.String()
}

const (
	rollouts = ".codex/sessions/2027/01/02/rollout-2027-01-02T08-00-00-"
	started  = `event_msg {"type":"task_started"}`
	complete = `event_msg {"type":"task_complete"}`
	thread   = `echo '{"type":"thread.started","thread_id":"` + session + `"}';`
	answered = thread + `echo '{"type":"turn.completed","usage":{"input_tokens":9000,"cached_input_tokens":0,"output_tokens":900}}'`
)

func response(id string) string {
	return `token_usage_record {"response_id":"` + id + `","usage":{"input_tokens":100,"cached_input_tokens":60,"cache_write_input_tokens":30,"output_tokens":5}}`
}

func TestCodexRolloutCorrectsTheResult(t *testing.T) {
	earlier, later := rollout(time.Now().Add(-time.Minute), started, response("old"), complete), time.Now().Add(time.Hour)
	output := func(text string) string {
		return `response_item {"type":"custom_tool_call_output","output":[{"type":"input_text","text":` + show(text) + `}]}`
	}
	rejected := output("Script error:\npatch rejected: writing outside of the project")
	for name, test := range map[string]struct {
		stream  string
		entries []string
		want    []string
	}{
		"a resume with a sub-agent": {
			answered,
			[]string{started, `turn_context {"model":"gpt-x"}`, response("a"), `event_msg {"item":{"agent_thread_id":"child"}}`, complete},
			[]string{`"model":"gpt-x"`, `"spend":{"cost_usd":null,"input_tokens":20,"cache_read_tokens":120,"cache_write_tokens":60,"output_tokens":10,"complete":true}`, `"warnings":[]`},
		},
		"a usage limit": {
			thread + `echo '{"type":"turn.failed","error":{"message":"You have hit your usage limit."}}'; exit 1`,
			[]string{started, response("a"), `event_msg {"type":"token_count","rate_limits":{"primary":{"used_percent":100,"resets_at":1900000000},"secondary":{"used_percent":5,"resets_at":1999999999}}}`, complete},
			[]string{`"retry_at":"2030-03-17T17:46:40Z"`, `"output_tokens":5,"complete":true`},
		},
		"a killed turn":    {thread + "kill -9 $$", []string{started, response("a"), "cut {"}, []string{`"output_tokens":5,"complete":false`}},
		"an older version": {answered, []string{started, complete}, []string{`"output_tokens":900,"complete":false`}},
		"a refused edit":   {answered, []string{started, rejected, complete}, []string{`"code":"denied"`}},
		"refusals on the way": {
			answered,
			[]string{started, rejected, output(`{"exit_code":1,"output":"touch: /hunter2hunter2: Read-only file system\n"}`), output(`{"exit_code":0}`), complete},
			[]string{`"cause":null`, "patch rejected", "touch: /[masked]: Read-only"},
		},
		"a file that quotes a refusal": {answered, []string{started, output(`{"exit_code":0,"output":"patch rejected: a: Read-only file system"}`), complete}, []string{`"cause":null`, "!sandbox refused"}},
		"a sandbox that cannot be built": {
			answered,
			[]string{started, `response_item {"type":"function_call_output","output":"Process exited with code 101\nOutput:\nerror building bubblewrap command: no"}`, complete},
			[]string{`"code":"unsupported"`},
		},
		"a sandbox that cannot start": {answered, []string{started, output(`{"exit_code":1,"output":"bwrap: no namespaces"}`), complete}, []string{`"code":"unsupported"`}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, files{
				"bin/codex":                   test.stream,
				rollouts + session + ".jsonl": earlier + rollout(later, test.entries...),
				rollouts + "child.jsonl":      rollout(later, response("a"), started, `turn_context {"model":"gpt-small"}`, response("b"), complete),
			})
			result, _ := m.run(harness.Codex{}, reins.Spec{Resume: session, Env: []string{"MY_PASSWORD=hunter2hunter2"}})
			contains(t, show(result), test.want...)
		})
	}
}

func TestInspect(t *testing.T) {
	m := newMachine(t, files{
		"bin/claude": `[ "$1" = --version ] && exec echo '2.1.0 (Claude Code)'
			echo '{"loggedIn": true, "authMethod": "claude.ai", "apiKeySource": "'${ANTHROPIC_API_KEY:+ANTHROPIC_API_KEY}'"}'`,
		"bin/codex": `case $1 in --version) echo codex-cli 0.1.2;; login) echo Not logged in >&2; exit 1;; sandbox) echo 'bwrap: no' >&2; exit 1;; esac`,
	})
	os.Remove(m.home + "/bin/grok")
	m.adopt()
	t.Setenv("ANTHROPIC_API_KEY", "hush")
	inspect := func(h reins.Harness) string { return show(harness.Inspect(t.Context(), h)) }
	contains(t, inspect(harness.Claude{}), `"version":"2.1.0","signed_in":true,"credential":"ANTHROPIC_API_KEY"`, "overrides the login", "!hush")
	contains(t, inspect(harness.Claude{}), `"outdated":true`, "reins needs version 2.", "upgrade it with `npm install")
	contains(t, inspect(harness.Codex{}), `"version":"0.1.2","signed_in":false`, `"access":["full"]`, "codex login", "bwrap: no")
	contains(t, inspect(harness.Grok{}), `"path":null`, `"signed_in":null`, `"access":[]`, "npm install")
}

func TestModels(t *testing.T) {
	newMachine(t, files{
		"bin/grok":   `printf 'Default model: b\n\nAvailable models:\n  * b (default)\n  - a\n'`,
		"bin/codex":  "echo out of order >&2; exit 3",
		"bin/claude": "exec sleep 600",
	}).adopt()
	if models, err := harness.Models(t.Context(), harness.Grok{}); show(models) != `["b","a"]` {
		t.Errorf("got %q, %v", models, err)
	}
	_, err := harness.Models(t.Context(), harness.Codex{})
	wantCause(t, err, event.StartFailed, "out of order")
	_, err = harness.Models(t.Context(), harness.Qwen{})
	wantCause(t, err, event.Unsupported, "OPENAI_MODEL")
	_, err = harness.Models(t.Context(), harness.Custom{Argv: []string{"cat"}})
	wantCause(t, err, event.Unsupported)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = harness.Models(ctx, harness.Claude{})
	wantCause(t, err, event.Timeout)
}

func TestCopilotResumeSpendsOnlyItsShare(t *testing.T) {
	total := func(input string) string {
		return `{"modelMetrics":{"m":{"usage":{"inputTokens":` + input + `,"cacheReadTokens":50,"outputTokens":7}}}}`
	}
	closed := `{"type":"session.shutdown","data":` + total("100") + "}\n"
	for log, want := range map[string]string{
		closed: `"input_tokens":200,"cache_read_tokens":0,"cache_write_tokens":0,"output_tokens":0,"complete":true`,
		// The last run was killed, so the total may hold some of its tokens.
		closed + `{"type":"assistant.message"}`: `"input_tokens":200,"cache_read_tokens":0,"cache_write_tokens":0,"output_tokens":0,"complete":false`,
	} {
		m := newMachine(t, files{
			".copilot/session-state/" + session + "/events.jsonl": log,
			"bin/copilot": `echo '` + total("300") + `' > "${3#*=}"; echo '{"type":"result","exitCode":0}'`,
		})
		result, _ := m.run(harness.Copilot{}, reins.Spec{Access: event.AccessFull, Resume: session})
		contains(t, show(result.Spend), want)
	}
}

func TestCursorHealthAndModels(t *testing.T) {
	newMachine(t, files{"bin/cursor-agent": `case $1 in --version) echo 2026.01.02-abc;; status) echo Not logged in;;
		models) printf 'Available models\n\nauto - Auto\ngpt-6 - GPT 6 (current)\n';; esac`}).adopt()
	contains(t, show(harness.Inspect(t.Context(), harness.Cursor{})), `"signed_in":false`, `"access":["full"]`, "cursor-agent login")
	if models, err := harness.Models(t.Context(), harness.Cursor{}); show(models) != `["auto","gpt-6"]` {
		t.Errorf("got %q, %v", models, err)
	}
}

func TestWaitForOpenCodesFirstRunEndsWithTheRun(t *testing.T) {
	m, data := newMachine(t, files{"bin/opencode": "exit 1"}), t.TempDir()
	dir := filepath.Join(data, "opencode")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	lock, err := os.Open(dir)
	if err != nil || syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) != nil {
		t.Fatal("cannot take the lock", err)
	}
	defer lock.Close()
	_, err = m.run(harness.OpenCode{}, reins.Spec{Access: event.AccessFull, Timeout: 50 * time.Millisecond, Env: []string{"XDG_DATA_HOME=" + data}})
	wantCause(t, err, event.Timeout)
}

func TestALauncherInBashKeepsTheKey(t *testing.T) {
	m := newMachine(t, files{"bin/qwen": `exec bash ~/launcher.sh`, "launcher.sh": `
		echo "launcher: $OPENAI_API_KEY" >~/seen
		QWEN_CODE=1 bash -c 'echo "command: $OPENAI_API_KEY"' >>~/seen`})
	_, _ = m.run(harness.Qwen{}, reins.Spec{Access: event.AccessFull, Env: []string{"OPENAI_API_KEY=key", "QWEN_CODE=1"}}) // It speaks no ACP.
	if seen, _ := os.ReadFile(m.home + "/seen"); string(seen) != "launcher: key\ncommand: \n" {
		t.Errorf("got %q", seen)
	}
}
