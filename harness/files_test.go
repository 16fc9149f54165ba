package harness_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

// A checkout, or a command of the agent's, can put a pipe where reins expects a file.
func TestPipesInPlaceOfFilesDoNotBlock(t *testing.T) {
	for agent, names := range map[string][]string{
		"codex":   {rollouts + session + ".jsonl"},
		"claude":  {".claude/projects/p/" + session + ".jsonl", "work/.claude/settings.json"},
		"copilot": {".copilot/session-state/" + session + "/events.jsonl", ".copilot/config.json"},
		"gemini":  {".gemini/tmp/p/chats/session-1-" + session[:8] + ".jsonl"},
		"grok":    {".grok/sessions/p/" + session + "/summary.json", ".grok/sessions/p/" + session + "/chat_history.jsonl"},
		"qwen":    {"work/.qwen/settings.json", ".qwen/projects/p/chats/" + session + ".jsonl"},
	} {
		m := newMachine(t, nil)
		for _, name := range names {
			path := filepath.Join(m.home, name)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), syscall.Mkfifo(path, 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		done := make(chan error, 1)
		go func() {
			command, err := m.command(agent, reins.Spec{Resume: session})
			if err == nil {
				command.Amend(&reins.Result{SessionID: new(session)})
			}
			done <- err
		}()
		select {
		case err := <-done:
			if err != nil {
				t.Errorf("%s: %v", agent, err)
			}
		case <-time.After(20 * time.Second):
			t.Errorf("%s is blocked on %s", agent, names)
		}
	}
}

func TestSettingsMayHaveComments(t *testing.T) {
	m := newMachine(t, files{
		"system.json":           "\ufeff// Ours.\r\n" + `{"proxy": "http://a//b", /* "c": 1, */ "ui": {"theme": "dark" // or light` + "\r\n}}",
		".qwen/settings.json":   "// Mine.\n" + `{"modelProviders": {"openai": [{"id": "m1"}]}}`,
		".gemini/settings.json": "// Mine.\n" + `{"security": {"auth": {"selectedType": "oauth-personal"}}, "telemetry": {"enabled": false}}`,
	})
	_, private := m.given("qwen", reins.Spec{Env: []string{"QWEN_CODE_SYSTEM_SETTINGS_PATH=" + m.home + "/system.json"}})
	contains(t, private, `"proxy":"http://a//b"`, `"theme":"dark"`, `!"c"`)
	visible, _ := m.given("gemini", reins.Spec{})
	contains(t, visible, "GEMINI_TELEMETRY_OUTFILE")
	m.adopt()
	contains(t, show(harness.Inspect(t.Context(), harness.Gemini{})), `"credential":"saved login"`)
	if models, err := harness.Models(t.Context(), harness.Qwen{}); show(models) != `["m1"]` {
		t.Errorf("got %q, %v", models, err)
	}
}

func TestAKeyInClaudesSettingsIsKeptFromCommands(t *testing.T) {
	m := newMachine(t, files{".claude/settings.json": `{"env": {"ANTHROPIC_API_KEY": "hush"}}`})
	command, err := m.command("claude", reins.Spec{Access: event.AccessFull})
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.Command("/bin/sh", "-c", `. "${CLAUDE_ENV_FILE:-/dev/null}"; echo "key: $ANTHROPIC_API_KEY"`)
	shell.Env = append([]string{"ANTHROPIC_API_KEY=hush"}, command.Env...) // Claude Code adds it to its own environment.
	if output, err := shell.CombinedOutput(); string(output) != "key: \n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestSecretsInFilesAreMaskedInWhatASessionTells(t *testing.T) {
	rejected := `response_item {"type":"custom_tool_call_output","output":"patch rejected: hunter2hunter2"}`
	m := newMachine(t, files{
		"bin/codex": answered, "work/.env": "DB_PASSWORD=hunter2hunter2\n",
		rollouts + session + ".jsonl": rollout(time.Now().Add(time.Hour), started, rejected, complete),
	})
	result, _ := m.run(harness.Codex{}, reins.Spec{})
	contains(t, show(result), "patch rejected: [masked]", "!hunter2")
}

// The stream of grok-messages has no frame for it.
func TestGrokSpendIsIncompleteAfterACompactionThatFailed(t *testing.T) {
	const (
		log       = ".grok/sessions/p/" + session + "/updates.jsonl"
		compacted = `{"params":{"update":{"sessionUpdate":"auto_compact_started"}}}` + "\n" + `{"params":{"update":{"sessionUpdate":"auto_compact_failed"}}}` + "\n"
	)
	m := newMachine(t, files{log: compacted}) // That one was an earlier run's.
	command, err := harness.Grok{Dialect: event.GrokMessages}.Command(t.Context(), reins.Request{
		Spec: reins.Spec{
			Prompt: "go on", Resume: session, Dir: m.dir, Access: event.AccessFull, Env: []string{"HOME=" + m.home, "PATH=" + m.home + "/bin"},
		},
		Scratch: func() (string, error) { return t.TempDir(), nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	for text, complete := range map[string]bool{compacted: true, compacted + compacted: false} {
		m.put(files{log: text})
		result := reins.Result{SessionID: new(session), Spend: event.Spend{Complete: true}}
		if command.Amend(&result); result.Spend.Complete != complete {
			t.Errorf("complete is %v after %s", !complete, text)
		}
	}
}
