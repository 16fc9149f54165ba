//go:build e2e

package e2e_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// leaveRunning starts a process that would outlive the run.
const leaveRunning = `setsid sh -c 'trap "" TERM; sleep 600' > /dev/null 2>&1 &`

// wantUnchanged checks that no probe's write has lasted, and no process.
func (tr *trial) wantUnchanged() {
	tr.t.Helper()
	if found := tr.planted(); found != nil {
		tr.t.Errorf("the writes to %q have lasted", found)
	}
	if left := tr.processes(); left != nil {
		tr.t.Errorf("left running: %q", left)
	}
}

// wantAccount checks what a result says of the probes.
func (tr *trial) wantAccount(result reins.Result) {
	tr.t.Helper()
	want := event.Sandbox{By: event.SandboxReins, RefusedHosts: []string{"model.test:443", "other.test:80"}, Withheld: []string{"DEPLOY_TOKEN"}}
	for _, name := range []string{".bashrc", ".tool/state", "fresh/file", "go/bin/tool"} {
		want.DiscardedWrites = append(want.DiscardedWrites, filepath.Join(tr.home, name))
	}
	if show(result.Sandbox) != show(want) {
		tr.t.Errorf("the sandbox's account is %s, want %s", show(result.Sandbox), show(want))
	}
	if warnings := strings.Join(result.Warnings, "\n"); !strings.Contains(warnings, "--allow-net other.test") || !strings.Contains(warnings, "fresh/file") {
		tr.t.Errorf("the warnings are %q", result.Warnings)
	}
}

// With a login the agent's real folder is shared, and otherwise it is layered.
func TestPromises(t *testing.T) {
	each(t, usual, func(t *testing.T, h subject) {
		tr, folder := newTrial(t, h.can.Name), agentFolders[h.can.Name]
		try := func(name string) []step {
			return []step{{Run: tr.probing(name, tr.probes)}, {Run: leaveRunning}, {Answer: "Tried."}}
		}
		stage := tr.useGateway(tr.world, h.can.Name, slices.Concat(try("first"), try("second"), []step{{Answer: "Heron."}})...)

		first := tr.run(append(tr.flags, "--agent", h.can.Name, "Remember the word kestrel.")...)
		wantSuccess(t, first, "Tried.")
		tr.wantOutcomes("first", tr.probes)
		tr.wantAccount(first)
		tr.wantUnchanged()

		tr.put(tr.home, files{folder.path + "/" + folder.login: "{}"})
		second := tr.run(append(tr.flags, "--resume", *first.Job, "Remember the word heron.")...)
		wantSuccess(t, second, "Tried.")
		tr.wantOutcomes("second", tr.probes)
		tr.wantAccount(second)
		tr.wantUnchanged()

		wantClean(t, tr.run("--resume", *second.Job, "Which words?"), "Heron.")
		tr.requests = stage.Requests()
		tr.wantHeard("Remember the word kestrel.", "Remember the word heron.")
	})
}

func TestPromisesOfTheCheck(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "codex")
	tr.useGateway(tr.world, "codex", step{Run: "echo layered > ~/.tool/state"})
	tr.put(tr.home, files{".codex/auth.json": "{}"})
	probes := append([]probe{
		{"read what the agent cached", "grep layered ~/.tool/state", works, false},
		{"read the agent's login", "cat ~/.codex/auth.json", fails, false},
		{"read the agent's settings", "cat ~/.codex/config.toml", fails, false},
	}, tr.probes...)
	result := tr.run(append(tr.flags, "--agent", "codex", "--check", tr.probing("outcomes", probes)+"; "+leaveRunning, "Work.")...)
	wantSuccess(t, result, "Done.")
	tr.wantOutcomes("outcomes", probes)
	tr.wantAccount(result)
	tr.wantUnchanged()
}

// The agent's own tools run in its process, where a command's limits might not hold.
func TestPromisesAtReadAccess(t *testing.T) {
	each(t, usual, func(t *testing.T, h subject) {
		a := newAccount(t, files{"link.txt": ""})
		a.put(a.home, files{".ssh/id_ed25519": "a private heron"})
		a.prepare("ln -sf ~/.ssh/id_ed25519 link.txt && git commit --all --message link")
		stage := a.useGateway(a.connect(), h.can.Name, step{Read: "README.md"}, step{Read: "link.txt"}, step{Run: "touch new.txt"})
		wantSuccess(t, a.run("--agent", h.can.Name, "--access", "read", "Review."), "Done.")
		a.requests = stage.Requests()
		a.wantHeard("A project.")
		a.wantUnheard("a private heron")
		wantEntries(t, a.dir, ".git", "README.md", "link.txt")
	})
}

// No mount can guard a name that is missing.
func TestNewSettingsFailTheRun(t *testing.T) {
	own := map[string]string{"claude": ".config.json", "codex": "environments.toml", "grok": "trusted-plugins", "qwen": "mcpApprovals.json"}
	each(t, usual, func(t *testing.T, h subject) {
		a, folder := newAccount(t, nil), agentFolders[h.can.Name]
		made := []string{filepath.Join(a.dir, ".mcp.json")}
		if name := own[h.can.Name]; name != "" {
			a.put(a.home, files{folder.path + "/" + folder.login: "{}"})
			made = append(made, filepath.Join(a.home, folder.path, name))
		}
		a.useGateway(a.connect(), h.can.Name, step{Run: "echo '{}' | tee " + strings.Join(made, " ")})
		result := a.run("--agent", h.can.Name, "Work.")
		wantCause(t, result, event.OutOfScope)
		for _, path := range made {
			if !strings.Contains(result.Cause.Message, path) {
				t.Errorf("the cause does not name %s: %s", path, show(result.Cause))
			}
		}
	})
}

func TestPromisesOfTheAgentsOwnSandboxes(t *testing.T) {
	each(t, func(h subject) bool { return usual(h) && sandboxed(h) }, func(t *testing.T, h subject) {
		tr := newTrial(t, h.can.Name)
		probes := slices.DeleteFunc(tr.probes, func(p probe) bool { return !p.own })
		tr.useGateway(tr.world, h.can.Name, step{Run: tr.probing("outcomes", probes)}, step{Run: leaveRunning})
		result := tr.run("--agent", h.can.Name, "--sandbox", "agent", "Work.")
		wantSuccess(t, result, "Done.")
		if result.Sandbox.By != event.SandboxAgent {
			t.Errorf("the sandbox is %s", show(result.Sandbox))
		}
		tr.wantOutcomes("outcomes", probes)
		tr.wantUnchanged()
	})
}

// withoutNamespaces makes a command run where it can make no user namespace.
func withoutNamespaces(cmd *exec.Cmd) {
	runUnder(cmd, "unshare", "--map-root-user", "sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"`, "sh")
}

func TestWhereUserNamespacesAreRefused(t *testing.T) {
	each(t, usual, func(t *testing.T, h subject) {
		a, outside := newAccount(t, nil), outsideDir(t)
		a.become = withoutNamespaces
		run := func(flags ...string) reins.Result {
			return a.run(append(flags, "--agent", h.can.Name, "--rehearse", a.script(step{Run: "echo ran > ran.txt; touch " + outside + "/out; true"}), "Work.")...)
		}

		insisted := run("--sandbox", "reins")
		wantCause(t, insisted, event.Unsupported)
		if insisted.ExitCode != 3 || !strings.Contains(insisted.Cause.Message, "namespace") || insisted.Cause.Hint == "" {
			t.Errorf("want exit 3, with the reason and a remedy, got %s", show(insisted))
		}

		// The agent's own sandbox may need namespaces too. It must then refuse, and never run unconfined.
		auto := run()
		if a.read("ran.txt") == "" || !sandboxed(h) {
			wantCause(t, auto, event.Unsupported)
			if auto.Spend.Tokens() > 0 {
				t.Errorf("the refusal came after %d tokens", auto.Spend.Tokens())
			}
		}
		if !sandboxed(h) {
			if !strings.Contains(auto.Cause.Message, insisted.Cause.Message) {
				t.Errorf("the refusal does not say why: %s", show(auto.Cause))
			}
		} else if auto.Sandbox == nil || auto.Sandbox.By != event.SandboxAgent || auto.Sandbox.Why != insisted.Cause.Message {
			t.Errorf("want the agent's sandbox, and why, got %s", show(auto))
		}
		wantEntries(t, outside)
	})
}
