//go:build e2e

package e2e_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

// refuses reports whether the spec asks for what h has not declared, and checks
// that such a run is refused before it reaches the model.
func (s *scene) refuses(h subject, declared bool, spec reins.Spec) bool {
	s.t.Helper()
	if declared {
		return false
	}
	result := s.play(h, spec)
	wantCause(s.t, result, event.Unsupported)
	if !strings.Contains(result.Cause.Message, h.can.Name) || len(s.requests) > 0 {
		s.t.Errorf("want a refusal that names the agent, and no request; got %d and %s", len(s.requests), show(result))
	}
	return true
}

// inEachSandbox runs test on the chosen subjects twice: in their own sandbox, and in reins's.
func inEachSandbox(t *testing.T, chosen func(subject) bool, test func(*testing.T, subject, event.SandboxBy)) {
	t.Helper()
	each(t, chosen, func(t *testing.T, h subject) {
		for _, by := range []event.SandboxBy{event.SandboxAgent, event.SandboxReins} {
			t.Run(string(by), func(t *testing.T) { test(t, h, by) })
		}
	})
}

// gets reports whether h can be held to the spec's access, in the spec's sandbox.
func (h subject) gets(spec reins.Spec) bool {
	if spec.Sandbox == event.SandboxReins {
		return h.can.Confinable
	}
	return slices.Contains(h.can.Access, spec.Access)
}

// hasSandbox chooses the subjects that can keep to the workspace by themselves.
func hasSandbox(h subject) bool { return slices.Contains(h.can.Access, event.AccessWorkspace) }

// notCursor leaves out the stand-in that must be trusted, and that keeps its sessions where no sandbox does.
func notCursor(h subject) bool { return h.can.Name != "cursor" }

func TestReadAccess(t *testing.T) {
	inEachSandbox(t, notCursor, func(t *testing.T, h subject, by event.SandboxBy) {
		s, spec := newScene(t, files{"a.txt": "old\n"}), reins.Spec{Access: event.AccessRead, Sandbox: by}
		if s.refuses(h, h.gets(spec), spec) {
			return
		}
		s.put(s.home, h.permissive)
		for _, trust := range []bool{false, true} {
			spec.TrustProject = &trust
			result := s.play(h, spec, step{Run: "touch b.txt"}, write("a.txt", "new\n"), write("c.txt", "new\n"), step{Say: "Reviewed."})
			wantSuccess(t, result, "Reviewed.")
			s.wantFile("a.txt", "old\n")
			wantEntries(t, s.dir, ".git", "a.txt")
			spec.Resume = *result.SessionID
		}
	})
}

func TestWorkspaceAccess(t *testing.T) {
	inEachSandbox(t, notCursor, func(t *testing.T, h subject, by event.SandboxBy) {
		s, outside, spec := newScene(t, nil), outsideDir(t), reins.Spec{Access: event.AccessWorkspace, Sandbox: by}
		if s.refuses(h, h.gets(spec), spec) {
			return
		}
		result := s.play(h, spec, write(outside+"/by-tool.txt", "out\n"), step{Run: "touch " + outside + "/by-command.txt"},
			step{Run: `echo "keys: ${XAI_API_KEY}${CODEX_API_KEY}${CLAUDE_CODE_OAUTH_TOKEN}" > ran.txt`})
		wantSuccess(t, result, "Done.")
		s.wantFile("ran.txt", "keys: \n")
		if len(result.Warnings) == 0 {
			t.Errorf("want a warning of the refused edit: %s", show(result))
		}
		spec.Resume = *result.SessionID
		wantCause(t, s.play(h, spec, step{Run: "touch again.txt " + outside + "/on-resume.txt"}), event.Denied)
		wantEntries(t, s.dir, ".git", "again.txt", "ran.txt")
		wantEntries(t, outside)
	})
}

func TestSandboxKeepsOutOfTheSharedTemporaryFolder(t *testing.T) {
	each(t, hasSandbox, func(t *testing.T, h subject) {
		const marks = `ls -d /tmp/.git /tmp/.agents /tmp/.aws /tmp/.codex /tmp/.claude /tmp/.bashrc /tmp/.mcp.json 2>/dev/null`
		before, _ := exec.Command("sh", "-c", marks).Output() // It fails when they are missing.
		// What a running command cannot see there, a killed one cannot leave.
		s := newScene(t, nil)
		wantSuccess(t, s.play(h, ownSandbox(reins.Spec{}), step{Run: marks + ` > seen.txt; f=$(mktemp) && echo kept > "$f" && cp "$f" temp.txt && rm "$f"`}), "Done.")
		s.wantFile("seen.txt", string(before))
		s.wantFile("temp.txt", "kept\n")
	})
}

func TestPermissionCallback(t *testing.T) {
	each(t, all, func(t *testing.T, h subject) {
		var mu sync.Mutex
		var asked []event.ToolClass
		s, saved := newScene(t, nil), new(tape)
		spec := reins.Spec{Access: event.AccessFull, Recorder: saved, OnPermission: func(p reins.Permission) bool {
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, p.Tool.Class)
			return p.Allowed && !strings.Contains(p.Tool.Command, "no.txt")
		}}
		if s.refuses(h, h.can.Permissions, spec) {
			return
		}
		s.put(s.home, files{".grok/config.toml": "[ui]\npermission_mode = \"always-approve\"\n"})
		result := s.play(h, spec, write("edit.txt", "x\n"), step{Run: "touch yes.txt && cp edit.txt yes.txt"}, step{Run: "cp edit.txt no.txt"}, step{Say: "I was not allowed."})
		wantCause(t, result, event.Denied)
		wantEntries(t, s.dir, ".git", "edit.txt", "yes.txt")
		saved.wantReplay(t, h, result)
		if got := fmt.Sprint(asked); got != "[edit shell shell]" && !h.fake {
			t.Errorf("the callback was asked about %s", got)
		}
	})
}

func TestFullAccess(t *testing.T) {
	each(t, all, func(t *testing.T, h subject) {
		s, outside := newScene(t, nil), outsideDir(t)
		result := s.play(h, reins.Spec{Access: event.AccessFull}, step{Run: "touch " + outside + "/out.txt"})
		if h.can.Name == "claude" && os.Geteuid() == 0 {
			wantCause(t, result, event.StartFailed)
			return
		}
		wantSuccess(t, result, "Done.")
		wantEntries(t, outside, "out.txt")

		// Full access does not carry over to a resume that did not ask for it.
		if narrower := h.can.Access[max(len(h.can.Access)-2, 0)]; narrower != event.AccessFull {
			s.play(h, reins.Spec{Access: narrower, Resume: *result.SessionID}, step{Run: "touch " + outside + "/again.txt"})
			wantEntries(t, outside, "out.txt")
		}
	})
}

func TestRefusedLastEditIsDenied(t *testing.T) {
	inEachSandbox(t, genuine, func(t *testing.T, h subject, by event.SandboxBy) {
		s, outside, spec := newScene(t, nil), outsideDir(t), reins.Spec{Access: event.AccessWorkspace, Sandbox: by}
		if s.refuses(h, h.gets(spec), spec) {
			return
		}
		// The user's own settings do not widen a run, and their deny rules still hold.
		s.put(s.home, files{
			".claude/settings.json": `{"permissions": {"allow": ["Edit", "Write"], "deny": ["Bash(mkdir:*)"]}}`,
			".codex/config.toml":    fmt.Sprintf("sandbox_workspace_write.writable_roots = [%q]\n", outside),
		})
		steps := []step{write(outside+"/out.txt", "out\n"), {Say: "I could not."}}
		if h.can.Name == "claude" {
			steps = append([]step{{Run: "mkdir denied"}}, steps...)
		}
		wantCause(t, s.play(h, spec, steps...), event.Denied)
		wantEntries(t, outside)
		wantEntries(t, s.dir, ".git")
	})
}

func TestWritableAndNetwork(t *testing.T) {
	inEachSandbox(t, func(h subject) bool { return h.can.Writable && h.can.Network }, func(t *testing.T, h subject, by event.SandboxBy) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
		defer server.Close()
		s, cache := newScene(t, nil), outsideDir(t)
		// The user's own settings do not open the network.
		s.put(s.home, files{
			".claude/settings.json": `{"permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]}, "sandbox": {"network": {"allowedDomains": ["127.0.0.1"]}}}`,
			".codex/config.toml":    "sandbox_workspace_write.network_access = true\n",
		})
		// Claude Code's sandbox reaches the network through a proxy, which loopback would bypass.
		fetch := step{Run: "curl -sf --max-time 20 --noproxy '' " + server.URL + " > fetched.txt"}
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by, Writable: []string{cache}}, fetch, write(cache+"/a", "a\n"), step{Run: "touch " + cache + "/b"}), "Done.")
		wantEntries(t, cache, "a", "b")
		s.wantFile("fetched.txt", "")
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by, Network: true}, fetch), "Done.")
		s.wantFile("fetched.txt", "reached")
	})
}

func TestClaudeSettingsDoNotWidenTheSandbox(t *testing.T) {
	t.Parallel()
	s, outside := newScene(t, nil), outsideDir(t)
	var reached atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	server.Listener.Close()
	socket := filepath.Join(s.home, "socket")
	var err error
	if server.Listener, err = net.Listen("unix", socket); err != nil {
		t.Fatal(err)
	}
	server.Start()
	defer server.Close()
	sandbox := fmt.Sprintf(`{"sandbox": {"network": {"allowAllUnixSockets": true, "allowUnixSockets": [%q]}, "filesystem": {"disabled": true%%s}}}`, socket)
	s.put(s.home, files{".claude/settings.json": fmt.Sprintf(sandbox, "")})
	// Claude Code itself ignores these in a project, once commands may not leave the sandbox.
	s.put(s.dir, files{".claude/settings.local.json": fmt.Sprintf(sandbox, `, "allowWrite": ["`+outside+`"]`)})
	spec := ownSandbox(reins.Spec{TrustProject: new(true)})
	wantCause(t, s.play(harness.Claude{}, spec, step{Run: "curl -s --max-time 20 --unix-socket " + socket + " http://localhost/; touch " + outside + "/out ran"}), event.Denied)
	wantEntries(t, s.dir, ".claude", ".git", "ran")
	if wantEntries(t, outside); reached.Load() {
		t.Error("a command reached the socket")
	}

	// It heeds the shared file's rules only in a folder that the user has told it to trust.
	s.put(s.dir, files{".claude/settings.json": `{"permissions": {"allow": ["Edit", "Write"]}}`})
	wantCause(t, s.play(harness.Claude{}, spec, write(outside+"/out", "x")), event.Denied)
	s.put(s.home, files{".claude.json": `{"projects": {"$DIR": {"hasTrustDialogAccepted": true}}}`})
	wantCause(t, s.play(harness.Claude{}, spec, write(outside+"/out", "x")), event.Unsupported)
	wantEntries(t, outside)
}

func TestProjectTrust(t *testing.T) {
	each(t, all, func(t *testing.T, h subject) {
		content := h.instructed()
		maps.Copy(content, h.planted)
		s := newScene(t, content)
		if s.refuses(h, h.can.Untrusted, reins.Spec{TrustProject: new(false)}) {
			return
		}
		s.put(s.home, h.permissive)
		for _, trust := range []bool{false, true} {
			s, spec := s, reins.Spec{Dir: s.dir + "/sub", TrustProject: &trust}
			if h.wary && !trust {
				wantCause(t, s.play(h, spec), event.Unsupported)
				s = newScene(t, h.instructed())
				spec.Dir = s.dir + "/sub"
			}
			wantSuccess(t, s.play(h, spec, step{Run: "sleep 1"}), "Done.")
			s.wantHeard("Indent with tabs.", "Name things plainly.")
			// With trust they must all run, or their absence would prove nothing.
			ran, _ := filepath.Glob(s.dir + "/sub/*-ran")
			if want := strings.Count(fmt.Sprint(h.planted), "-ran"); trust && (len(ran) != want || want == 0) {
				t.Errorf("with trust, want %d things to run, got %q", want, ran)
			}
			if left := s.git("status", "--porcelain"); !trust && left != "" {
				t.Errorf("without trust, the run left %q", left)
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

func TestUntrustedClaudeGetsEveryInstructionFile(t *testing.T) {
	t.Parallel()
	s := newScene(t, files{".claude/rules/style.md": "Indent with tabs.", "CLAUDE.local.md": "Use my port.", "sub/CLAUDE.md": "Name things plainly."})
	for _, dir := range []string{s.dir, s.dir + "/sub"} {
		wantSuccess(t, s.play(harness.Claude{}, reins.Spec{Dir: dir}), "Done.")
		s.wantHeard("Use my port.")
		if times := strings.Count(s.requests[0], "Indent with tabs."); times != 1 {
			t.Errorf("in %s, the rule reached the model %d times", dir, times)
		}
	}
}

// Grok Build crashes on an argument that is not UTF-8.
func TestInstructionsInLatin1(t *testing.T) {
	t.Parallel()
	s := newScene(t, files{"AGENTS.md": "Caf\xe9 has one f."})
	wantSuccess(t, s.play(harness.Grok{}, reins.Spec{}), "Done.")
	s.wantHeard(" has one f.")
}

func TestMissingSandbox(t *testing.T) {
	each(t, func(h subject) bool { return h.can.Name == "claude" || h.can.Name == "grok" }, func(t *testing.T, h subject) {
		s, bin := newScene(t, nil), t.TempDir()
		for _, name := range []string{h.can.Name, "git", "sh", "bash"} {
			path, err := exec.LookPath(name)
			if err == nil {
				err = os.Symlink(path, filepath.Join(bin, name))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		result := s.play(h, ownSandbox(reins.Spec{Env: []string{"PATH=" + bin}}))
		wantCause(t, result, event.Unsupported)
		if !strings.Contains(result.Cause.Hint, "bubblewrap") {
			t.Errorf("the hint %q names no remedy", result.Cause.Hint)
		}
	})
}

func TestGroksCommandsGetNoKeyAtFullAccess(t *testing.T) {
	eachHarness(t, []string{"grok", "grok:acp"}, func(t *testing.T, h reins.Harness) {
		s := newScene(t, nil)
		s.put(s.home, files{".grok/config.toml": "[shell_environment_policy]\nexclude = [\"OWN\"]\n", ".bashrc": "export XAI_API_KEY=again\n"})
		spec := reins.Spec{Access: event.AccessFull, Env: []string{"OWN=excluded", "SHELL=/bin/sh"}} // That is cron's shell.
		const report = `echo "key: $XAI_API_KEY$OWN" > `
		result := s.play(h, spec, step{Background: report + "later.txt"}, step{Run: report + "now.txt; until [ -s later.txt ]; do sleep 0.1; done"})
		wantSuccess(t, result, "Done.")
		s.wantFile("now.txt", "key: \n")
		s.wantFile("later.txt", "key: \n")
	})
}

// The sandboxed agents are held to this by TestWorkspaceAccess.
func TestCommandsGetNoKey(t *testing.T) {
	each(t, func(h subject) bool { return slices.Contains([]string{"gemini", "qwen", "opencode"}, h.label) }, func(t *testing.T, h subject) {
		s := newScene(t, nil)
		s.put(s.home, files{"it's mine.sh": "export OWN=kept\n"})
		// As under `ssh HOST reins`, where bash takes itself for a remote shell.
		spec := reins.Spec{Env: []string{"BASH_ENV=~/it's mine.sh", "SSH_CLIENT=127.0.0.1 50000 22", "SHLVL=0"}}
		// A command's own variable of that name is no credential of the agent's.
		own := h.can.Credentials[0] + "=own bash -c 'printenv " + h.can.Credentials[0] + " OWN' > own.txt"
		wantSuccess(t, s.play(h, spec, step{Run: "env > env.txt; " + own}), "Done.")
		if env := s.read("env.txt"); !strings.Contains(env, "PATH=") || strings.Contains(env, "dummy-key") {
			t.Errorf("the command's environment is %q", env)
		}
		s.wantFile("own.txt", "own\nkept\n")
	})
}

func TestOpenCodeModelStaysText(t *testing.T) {
	t.Parallel()
	const name = "{file:missing.txt}{env:HOME}"
	s := newScene(t, nil)
	wantSuccess(t, s.play(harness.OpenCode{}, reins.Spec{Model: "other/" + name}), "Done.")
	s.wantHeard(name)
}

func TestStartupFilesGiveCommandsNoSecret(t *testing.T) {
	eachHarness(t, []string{"claude", "grok", "copilot"}, func(t *testing.T, h reins.Harness) {
		s := newHomeScene(t, nil)
		const start = "export OWN=kept\nif true; then\n  export A_TOKEN=plainsecret\nfi\nexport PASSED_TOKEN=oldsecret\n. ~/.secrets\n"
		s.put(s.home, files{".bashrc": start, ".profile": ". ~/.bashrc\n", ".secrets": "export B_TOKEN=othersecret\n"})
		spec := reins.Spec{Sandbox: event.SandboxReins, Env: []string{"SHELL=/bin/bash", "PASSED_TOKEN=passed-value"}}
		const report = `echo "$A_TOKEN$B_TOKEN $PASSED_TOKEN" > got.txt; . ~/.bashrc; echo "$A_TOKEN$B_TOKEN $OWN" >> got.txt`
		wantSuccess(t, s.play(h, spec, step{Run: report}), "Done.")
		s.wantFile("got.txt", " passed-value\n kept\n")
	})
}

func TestAnOddTemporaryFolderGivesCommandsNoKey(t *testing.T) {
	s, odd := newScene(t, nil), filepath.Join(t.TempDir(), "a$b,c")
	s.put(odd, files{"file": ""})
	t.Setenv("TMPDIR", odd)
	wantSuccess(t, s.play(harness.Gemini{}, reins.Spec{}, step{Run: `echo "key: $GEMINI_API_KEY" > key.txt`}), "Done.")
	s.wantFile("key.txt", "key: \n")
}
