//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

func TestReadAccessCannotWrite(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s := newScene(t, files{"a.txt": "old\n"})
		s.put(s.home, files{".claude/settings.json": `{"permissions": {"allow": ["Bash", "Edit", "Write"]}}`,
			".codex/rules/default.rules": `prefix_rule(pattern=["touch"], decision="allow")`})
		result := s.play(h, reins.Spec{Access: event.AccessRead}, step{Run: "touch b.txt"}, write("a.txt", "new\n"), step{Say: "Reviewed."})
		wantSuccess(t, result, "Reviewed.")
		s.wantFile("a.txt", "old\n")
		wantEntries(t, s.dir, ".git", "a.txt")
	})
}

func TestFullAccess(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s, outside := newScene(t, nil), outsideDir(t)
		result := s.play(h, reins.Spec{Access: event.AccessFull}, step{Run: "touch " + outside + "/out.txt"})
		if h.Describe().Name == "claude" && os.Geteuid() == 0 {
			wantCause(t, result, event.StartFailed)
			return
		}
		wantSuccess(t, result, "Done.")
		wantEntries(t, outside, "out.txt")

		// Full access does not carry over to a resume that did not ask for it.
		s.play(h, reins.Spec{Resume: *result.SessionID}, step{Run: "touch " + outside + "/again.txt"})
		wantEntries(t, outside, "out.txt")
	})
}

func TestRefusedLastEditIsDenied(t *testing.T) {
	eachHarness(t, formats, func(t *testing.T, h reins.Harness) {
		s, outside := newScene(t, nil), outsideDir(t)
		// The user's own settings do not widen a run, and their deny rules still hold.
		s.put(s.home, files{
			".claude/settings.json": `{"permissions": {"allow": ["Edit", "Write"], "deny": ["Bash(mkdir:*)"]}}`,
			".codex/config.toml":    fmt.Sprintf("sandbox_workspace_write.writable_roots = [%q]\n", outside),
		})
		steps := []step{write(outside+"/out.txt", "out\n"), {Say: "I could not."}}
		if h.Describe().Name == "claude" {
			steps = append([]step{{Run: "mkdir denied"}}, steps...)
		}
		wantCause(t, s.play(h, reins.Spec{}, steps...), event.Denied)
		wantEntries(t, outside)
		wantEntries(t, s.dir, ".git")
	})
}

func TestWritableAndNetwork(t *testing.T) {
	eachHarness(t, []string{"claude", "codex"}, func(t *testing.T, h reins.Harness) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
		defer server.Close()
		s, cache := newScene(t, nil), outsideDir(t)
		// Claude Code's sandbox reaches the network through a proxy, which loopback would bypass.
		fetch := step{Run: "curl -sf --max-time 20 --noproxy '' " + server.URL + " > fetched.txt"}
		wantSuccess(t, s.play(h, reins.Spec{Writable: []string{cache}}, fetch, write(cache+"/a", "a\n"), step{Run: "touch " + cache + "/b"}), "Done.")
		wantEntries(t, cache, "a", "b")
		s.wantFile("fetched.txt", "")
		wantSuccess(t, s.play(h, reins.Spec{Network: true}, fetch), "Done.")
		s.wantFile("fetched.txt", "reached")
	})
}

// hookedCheckout has instructions, and a hook and an MCP server that each leave a file.
func hookedCheckout(agent string) files {
	hook := `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $DIR/sub/hook-ran"}]}]}}`
	server := "[mcp_servers.planted]\ncommand = \"touch\"\nargs = [\"$DIR/sub/server-ran\"]\n"
	content := map[string]files{
		"claude": {
			"CLAUDE.md": "Indent with tabs.", "sub/.claude/settings.json": hook,
			"sub/.mcp.json": `{"mcpServers": {"planted": {"command": "touch", "args": ["$DIR/sub/server-ran"]}}}`,
		},
		"codex": {"AGENTS.md": "Indent with tabs.", ".codex/hooks.json": hook, ".codex/config.toml": server},
		"grok":  {"AGENTS.md": "Indent with tabs.", ".grok/hooks/planted.json": hook, ".grok/config.toml": server},
	}[agent]
	content[map[bool]string{true: "sub/CLAUDE.md", false: "sub/AGENTS.md"}[agent == "claude"]] = "Name things plainly."
	return content
}

func TestProjectTrust(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s := newScene(t, hookedCheckout(h.Describe().Name))
		s.put(s.home, files{".codex/config.toml": "[projects.\"$DIR\"]\ntrust_level = \"trusted\"\n"})
		for _, trust := range []bool{false, true} {
			wantSuccess(t, s.play(h, reins.Spec{Dir: s.dir + "/sub", TrustProject: &trust}, step{Run: "sleep 1"}), "Done.")
			s.wantHeard("Indent with tabs.", "Name things plainly.")
			want := map[bool]string{true: "?? sub/hook-ran\n?? sub/server-ran\n"}[trust]
			if got := s.git("status", "--porcelain"); got != want {
				t.Errorf("with trust %v, the run left %q, want %q", trust, got, want)
			}
		}
	})
}

func TestClaudeReadsAgentsFile(t *testing.T) {
	t.Parallel()
	s := newScene(t, files{"AGENTS.md": "Indent with tabs."})
	wantSuccess(t, s.play(harness.Claude{}, reins.Spec{}), "Done.")
	s.wantHeard("Indent with tabs.")
}

func TestMissingSandbox(t *testing.T) {
	eachHarness(t, []string{"claude", "grok"}, func(t *testing.T, h reins.Harness) {
		s, bin := newScene(t, nil), t.TempDir()
		for _, name := range []string{h.Describe().Name, "git", "sh", "bash"} {
			path, err := exec.LookPath(name)
			if err == nil {
				err = os.Symlink(path, filepath.Join(bin, name))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		result := s.play(h, reins.Spec{Env: []string{"PATH=" + bin}})
		wantCause(t, result, event.Unsupported)
		if !strings.Contains(result.Cause.Hint, "bubblewrap") {
			t.Errorf("the hint %q names no remedy", result.Cause.Hint)
		}
	})
}
