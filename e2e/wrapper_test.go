//go:build e2e

package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// models has a model that each agent knows.
var models = map[string]string{"claude": "sonnet", "codex": "gpt-6.2-sol", "grok": "grok-4.5"}

// shim runs a copy of an agent's shim on a script, and returns its output and exit code.
func (s *scene) shim(agent, script string, args ...string) ([]byte, int) {
	s.t.Helper()
	path := filepath.Join(s.home, "wrappers", agent+".sh")
	text, err := os.ReadFile("../wrappers/" + agent + ".sh")
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o755)); err != nil {
		s.t.Fatal(err)
	}
	cmd := s.command()
	cmd.Env = append(cmd.Env, "REINS_BIN="+cmd.Path, "REINS_REHEARSE="+script, "HOME="+s.home)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", path}, args...)
	if agent == "claude" && os.Geteuid() == 0 { // It refuses full access as root.
		handOver(s.t, filepath.Dir(s.dir))
		asOrdinaryUser(cmd)
	}
	output, err := cmd.Output()
	if cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return output, cmd.ProcessState.ExitCode()
}

// wrapped has a shim play the steps, checks its exit code and status line, and returns its output as replayed.
func (s *scene) wrapped(agent, resume string, exit int, steps ...step) reins.Result {
	s.t.Helper()
	output, code := s.shim(agent, s.script(steps...),
		"--workspace", ".", "--trust", "- Do the task.", "--task-slug", "task", "--model", models[agent], "--resume", resume)
	var status struct {
		OK      bool    `json:"ok"`
		Session *string `json:"session_id"`
	}
	lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	if err := json.Unmarshal(lines[len(lines)-1], &status); err != nil || code != exit || status.OK != (exit == 0) {
		s.t.Fatalf("exit %d, want %d (%v):\n%s", code, exit, err, output)
	}
	saved := filepath.Join(s.t.TempDir(), "output.jsonl")
	if err := os.WriteFile(saved, output, 0o600); err != nil {
		s.t.Fatal(err)
	}
	result := s.result("replay", "--dialect", agent, "--output", "json", saved)
	if show(result.SessionID) != show(status.Session) {
		s.t.Errorf("the stream names the session %s, and the status line %s", show(result.SessionID), show(status.Session))
	}
	return result
}

func TestShimRunsResumesAndReplays(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s, agent := newScene(t, nil), h.Describe().Name
		first := s.wrapped(agent, "", 0, write("a.txt", "a\n"), step{Say: "Written."})
		wantSuccess(t, first, "Written.")
		wantSpend(t, first, 2)
		s.wantFile("a.txt", "a\n")

		second := s.wrapped(agent, *first.SessionID, 0, step{Say: "Again."})
		wantSuccess(t, second, "Again.")
		wantSpend(t, second, 1)
		if *second.SessionID != *first.SessionID {
			t.Errorf("the session changed from %s to %s", *first.SessionID, *second.SessionID)
		}
	})
}

// A wrapper puts nothing ahead of the prompt, and Gemini CLI has commands that start with a dollar sign.
func TestWrappedPromptIsNoCommand(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	s.env = []string{"REINS_REHEARSE=" + s.script(write("fixed.txt", "yes\n"))}
	call := s.command("wrap", "gemini", "--workspace", s.dir, "--trust", "$memory is undefined", "--task-slug", "php", "--model", "gemini-2.5-pro")
	if err := call.Run(); err != nil {
		t.Fatal(err)
	}
	s.wantFile("fixed.txt", "yes\n")
}

func TestShimFailures(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s, agent := newScene(t, nil), h.Describe().Name
		limited := s.wrapped(agent, "", 75, step{Fail: "usage_limit"})
		if wantCause(t, limited, event.UsageLimit); limited.Cause.RetryAt == nil {
			t.Errorf("no reset in %s", show(limited.Cause))
		}
		wantCause(t, s.wrapped(agent, "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0001", 3, step{Say: "Never."}), event.UnknownSession)
	})
}

func TestShimHealthAndModels(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s, agent := newScene(t, nil), h.Describe().Name
		if output, code := s.shim(agent, "", "--health"); code != 0 || !bytes.HasPrefix(output, []byte(`{"ok":true,"version":"`)) || !bytes.Contains(output, []byte(".")) {
			t.Errorf("--health gave exit %d and %s", code, output)
		}
		if output, code := s.shim(agent, "", "--list-models"); code != 0 || !bytes.Contains(output, []byte(models[agent])) {
			t.Errorf("--list-models gave exit %d and %s", code, output)
		}
	})
}
