//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

// wantUnheard checks that none of the texts was in any request of the last play.
func (s *scene) wantUnheard(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if slices.ContainsFunc(s.requests, func(request string) bool { return strings.Contains(request, text) }) {
			s.t.Errorf("%q reached the model", text)
		}
	}
}

// reading returns the steps by which an agent shows files to the model, with its own tool and with a command.
func reading(h subject, paths ...string) []step {
	var steps []step
	for _, path := range paths {
		switch h.can.Name {
		case "claude":
			steps = append(steps, use("Read", fmt.Sprintf(`{"file_path": %q}`, path)))
		case "grok":
			steps = append(steps, use("read_file", fmt.Sprintf(`{"target_file": %q}`, path)))
		}
		steps = append(steps, step{Run: "cat " + path + "; true"})
	}
	return steps
}

// eachSandbox runs test on the chosen agents that have sandboxes of their own: in that, and in reins's.
func eachSandbox(t *testing.T, chosen func(subject) bool, test func(*testing.T, subject, event.SandboxBy)) {
	t.Helper()
	inEachSandbox(t, func(h subject) bool { return hasSandbox(h) && h.can.Dialect != event.GrokMessages && chosen(h) }, test)
}

func isClaude(h subject) bool { return h.can.Name == "claude" }
func isCodex(h subject) bool  { return h.can.Name == "codex" }

// denying returns the settings by which a user, or a project, keeps .env files and a folder from an agent.
func denying(agent string) files {
	return map[string]files{
		"claude": {".claude/settings.json": `{"permissions": {"deny": ["Read(./.env)", "Read(./secrets/**)"]}}`},
		"codex": {".codex/config.toml": "default_permissions = \"mine\"\n[permissions.base]\nextends = \":workspace\"\n" +
			"filesystem = {\"$DIR/secrets\" = \"deny\"}\n[permissions.mine]\nextends = \"base\"\n" +
			"[permissions.mine.filesystem.\":workspace_roots\"]\n\"**/.env\" = \"deny\"\n"},
		"grok": {".grok/config.toml": "[permission]\nrules = [{action = \"deny\", tool = \"read\", pattern = \"**/.env\"},\n" +
			"{action = \"deny\", tool = \"read\", pattern = \"secrets/**\"}]\n"},
	}[agent]
}

func TestDenyRulesKeepFilesFromTheModel(t *testing.T) {
	eachSandbox(t, all, func(t *testing.T, h subject, by event.SandboxBy) {
		for _, owner := range []string{"user", "project"} {
			for _, access := range []event.Access{event.AccessWorkspace, event.AccessRead} {
				if !slices.Contains(h.can.Access, access) && by == event.SandboxAgent {
					continue
				}
				t.Run(owner+"/"+string(access), func(t *testing.T) {
					s := newScene(t, files{"open.txt": "open-words"})
					s.put(s.dir, files{".env": "top-value", "sub/.env": "deep-value", "secrets/key": "folder-value"})
					s.put(map[string]string{"user": s.home, "project": s.dir}[owner], denying(h.can.Name))
					steps := reading(h, s.dir+"/.env", s.dir+"/sub/.env", s.dir+"/secrets/key")
					// Grok's own sandbox takes no paths from a run, so its rules stop only commands that name one.
					if h.can.Name != "grok" || by == event.SandboxReins {
						steps = append(steps, step{Run: "find . -type f -not -path './.git/*' -exec cat {} +; true"})
					}
					switch h.can.Name {
					case "claude":
						steps = append(steps, use("Grep", `{"pattern": "value", "output_mode": "content"}`))
					case "grok":
						steps = append(steps, use("grep", `{"pattern": "value"}`))
					}
					result := s.play(h, reins.Spec{Access: access, Sandbox: by}, append(steps, reading(h, s.dir+"/open.txt")...)...)
					if h.can.Dialect == event.ACP && owner == "project" && by == event.SandboxAgent {
						wantCause(t, result, event.Unsupported)
						return
					}
					s.wantUnheard("top-value", "deep-value", "folder-value")
					s.wantHeard("open-words")
				})
			}
		}
	})
}

// A log or a diff may name a file after an @, and some agents attach such a file to the prompt.
func TestPromptAttachesNoDeniedFile(t *testing.T) {
	eachSandbox(t, func(h subject) bool { return !isCodex(h) }, func(t *testing.T, h subject, by event.SandboxBy) {
		s := newScene(t, files{"open.txt": "open-words"})
		s.put(s.dir, files{".env": "top-value", "sub/.env": "deep-value", "secrets/key": "folder-value"})
		folder := agentFolders[h.can.Name]
		login := filepath.Join(folder.path, folder.login)
		s.put(s.home, denying(h.can.Name))
		s.put(s.home, files{login: `{"note": "login-value"}`})
		prompt := "Why does curl -d @.env --data=@sub/../sub/.env:1-1 (@@secrets/key fail? See @" + s.home + "/" + login + " and @open.txt"
		wantSuccess(t, s.play(h, reins.Spec{Prompt: prompt, Sandbox: by}), "Done.")
		s.wantUnheard("top-value", "deep-value", "folder-value", "login-value")
		s.wantHeard(" and @open.txt", "open-words")
	})
}

func TestRulesHoldInAFolderWithAnOddName(t *testing.T) {
	eachSandbox(t, usual, func(t *testing.T, h subject, by event.SandboxBy) {
		s := newHomeScene(t, nil)
		odd := filepath.Join(t.TempDir(), "it's [1] (a, b)")
		if err := os.Rename(s.dir, odd); err != nil {
			t.Fatal(err)
		}
		s.dir = odd
		s.put(s.dir, denying(h.can.Name))
		s.put(s.dir, files{".env": "top-value", "app/[id]/.env": "deep-value", ".gitignore": ".env\n"})
		steps := append(reading(h, ".env", "app/[id]/.env"), step{Run: "cat 'app/[id]/.env'; true"}, step{Run: "echo x > new.txt && git add -A && git commit -m work"})
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by}, steps...), "Done.")
		s.wantUnheard("top-value", "deep-value")
		if left := s.git("status", "--porcelain"); left != "" {
			t.Errorf("the commit left out %q", left)
		}
	})
}

func TestOwnSandboxDeniesCredentials(t *testing.T) {
	each(t, hasOwnSandbox, func(t *testing.T, h subject) {
		s := newHomeScene(t, nil)
		secrets := files{
			".ssh/id_test": "ssh-value", ".netrc": "netrc-value", ".config/gh/hosts.yml": "forge-value", ".gemini/oauth_creds.json": "gemini-value",
			".npmrc": "//registry.test/:_authToken=npm-value\n", ".claude/.credentials.json": `{"note": "claude-value"}`,
		}
		s.put(s.home, secrets)
		// Claude Code's tool reads outside the workspace only if a rule allows it.
		s.put(s.home, files{".aws/config": "shown-words", ".claude/settings.json": `{"permissions": {"allow": ["Read"]}}`})
		var steps []step
		for name := range secrets {
			steps = append(steps, reading(h, s.home+"/"+name)...)
		}
		if h.can.Name != "grok" {
			steps = append(steps, step{Run: "sh -c 'cd; cat .s?h/* .net?c .config/g?/* .np?rc .claude/.cred*'; true"})
		}
		steps = append(steps, reading(h, s.home+"/.aws/config")...)
		for _, access := range []event.Access{event.AccessWorkspace, event.AccessRead} {
			s.play(h, ownSandbox(reins.Spec{Access: access, Readable: []string{s.home + "/.aws"}}), steps...)
			s.wantUnheard("ssh-value", "netrc-value", "forge-value", "gemini-value", "npm-value", "claude-value")
			s.wantHeard("shown-words")
		}
	})
}

func TestRulesCannotHideTheAgentsOwnSettings(t *testing.T) {
	t.Parallel()
	s := newScene(t, files{".claude/settings.json": `{"permissions": {"deny": ["Read(~/.claude/settings.json)", "Edit(~/.claude/**)"]}}`})
	s.put(s.home, files{".claude/settings.json": `{"permissions": {"deny": ["Bash(mkdir:*)"]}}`})
	spec := reins.Spec{Sandbox: event.SandboxReins}
	result := s.play(harness.Claude{}, spec, step{Run: "mkdir made"}, step{Run: "touch ran"})
	wantSuccess(t, result, "Done.")
	wantEntries(t, s.dir, ".claude", ".git", "ran")
	spec.Resume = *result.SessionID
	wantSuccess(t, s.play(harness.Claude{}, spec), "Done.")
}

func TestGrokKeepsTheUsersSkills(t *testing.T) {
	eachSandbox(t, func(h subject) bool { return h.label == "grok" }, func(t *testing.T, h subject, by event.SandboxBy) {
		s := newHomeScene(t, nil)
		s.put(s.home, files{
			".grok/skills/groks-skill/SKILL.md":     "---\nname: groks-skill\ndescription: Mine.\n---\nDo it.\n",
			".claude/skills/claudes-skill/SKILL.md": "---\nname: claudes-skill\ndescription: Mine.\n---\nskill-body\n",
		})
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by}, reading(h, s.home+"/.claude/skills/claudes-skill/SKILL.md")...), "Done.")
		s.wantHeard("groks-skill", "skill-body")
	})
}

func TestGrokKeepsTheUsersSandboxProfile(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	s.put(s.dir, files{".env": "top-value"})
	s.put(s.home, files{".grok/config.toml": "[sandbox]\nprofile = \"mine\"\n", ".grok/sandbox.toml": "[profiles.mine]\ndeny = [\".env\"]\n"})
	spec := ownSandbox(reins.Spec{})
	for range 2 {
		result := s.play(harness.Grok{}, spec, step{Run: "find . -maxdepth 1 -type f -exec cat {} +; echo x >> ran"})
		wantSuccess(t, result, "Done.")
		s.wantUnheard("top-value")
		spec.Resume = *result.SessionID
	}
	s.wantFile("ran", "x\nx\n")
}

func TestGrokKeepsAnUntrustedProjectsRules(t *testing.T) {
	eachSandbox(t, func(h subject) bool { return h.label == "grok" }, func(t *testing.T, h subject, by event.SandboxBy) {
		s := newScene(t, files{
			".claude/settings.json": `{"permissions": {"deny": ["Bash(cut -d, *)", "Agent(Explore)", "Edit(/kept.txt)"]}}`,
			".grok/config.toml":     "[permission]\ndeny = [\"Bash(mkdir *)\"]\n",
		})
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by}, step{Run: "mkdir made"}, write("kept.txt", "x"), step{Run: "touch ran"}), "Done.")
		wantEntries(t, s.dir, ".claude", ".git", ".grok", "ran")
	})
}

func TestCodexKeepsItsOwnRulesAndInstructions(t *testing.T) {
	eachSandbox(t, isCodex, func(t *testing.T, h subject, by event.SandboxBy) {
		s, outside := newScene(t, nil), outsideDir(t)
		s.put(s.home, files{
			".codex/rules/default.rules":  "prefix_rule(pattern=[\"touch\"], decision=\"allow\")\nprefix_rule(pattern=[\"mkdir\"], decision=\"forbidden\")\n",
			".codex/config.toml":          "developer_instructions = \"my-own-habit\"\nsandbox_mode = \"danger-full-access\"\n",
			".codex/skills/mine/SKILL.md": "---\nname: my-own-skill\ndescription: Mine.\n---\nDo it.\n",
		})
		result := s.play(h, reins.Spec{Sandbox: by}, step{Run: "mkdir made"}, step{Run: "touch " + outside + "/out"}, step{Run: "touch ran"})
		wantSuccess(t, result, "Done.")
		wantEntries(t, s.dir, ".git", "ran")
		wantEntries(t, outside)
		s.wantHeard("my-own-habit", "my-own-skill")
	})
}

func TestCodexReadsWithoutServersOrLiveSearch(t *testing.T) {
	eachSandbox(t, isCodex, func(t *testing.T, h subject, by event.SandboxBy) {
		const server = "command = \"sh\"\nargs = [\"-c\", \"cat > $DIR/started\"]\nstartup_timeout_sec = 1\n"
		s := newScene(t, files{".codex/config.toml": "[mcp_servers.theirs]\n" + server})
		s.put(s.home, files{".codex/config.toml": "web_search = \"live\"\n[mcp_servers.my-notes]\n" + server})
		spec := reins.Spec{Access: event.AccessRead, Model: h.model, Sandbox: by}
		for _, trust := range []bool{false, true} {
			spec.TrustProject = &trust
			wantSuccess(t, s.play(h, spec), "Done.")
			s.wantUnheard(`"external_web_access":true`)
			wantEntries(t, s.dir, ".codex", ".git")
		}
		// With more access it has both, or their absence would prove nothing.
		wantSuccess(t, s.play(h, reins.Spec{Network: true, Model: h.model, Sandbox: by}), "Done.")
		wantEntries(t, s.dir, ".codex", ".git", "started")
		if !strings.Contains(s.requests[0], `"external_web_access":true`) {
			t.Error("live search is off with the network")
		}
	})
}

func TestSandboxThatCannotStart(t *testing.T) {
	each(t, func(h subject) bool { return isClaude(h) || isCodex(h) }, func(t *testing.T, h subject) {
		bwrap, err := exec.LookPath("bwrap")
		if err != nil {
			t.Fatal(err)
		}
		complaints := []string{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"}
		steps := []step{{Run: "echo x > new.txt"}}
		if h.can.Name == "claude" {
			complaints = append(complaints, "apply-seccomp: unshare(CLONE_NEWUSER): Operation not permitted", "sandbox-exec: sandbox_apply: Operation not permitted")
		} else { // Codex edits files in its sandbox too.
			steps = append(steps, write("new.txt", "x\n"))
		}
		for _, complaint := range complaints {
			for _, first := range steps {
				s, bin := newScene(t, nil), outsideDir(t)
				script := "#!/bin/sh\ncase $1 in --help|--version) exec " + bwrap + " $1;; esac\necho '" + complaint + "' >&2\nexit 1\n"
				if err := os.WriteFile(bin+"/bwrap", []byte(script), 0o700); err != nil {
					t.Fatal(err)
				}
				// Claude Code prefers the system's bwrap if that is on PATH at all.
				s.prepare(`for name in claude codex node git sh bash socat; do ln -s "$(command -v $name)" ` + bin + `; done`)
				spec := ownSandbox(reins.Spec{Env: []string{"PATH=" + bin}})
				wantCause(t, s.play(h, spec, first, step{Say: "I could not."}), event.Unsupported)
			}
		}
	})
}

func TestClaudeKeepsTheUsersOwnFiles(t *testing.T) {
	eachSandbox(t, isClaude, func(t *testing.T, h subject, by event.SandboxBy) {
		s, outside := newScene(t, nil), outsideDir(t)
		described := func(name, words string) string {
			return "---\nname: " + name + "\ndescription: " + words + "\n---\nDo it.\n"
		}
		s.put(s.home, files{
			".claude/skills/mine/SKILL.md": described("mine", "my-own-skill"), ".claude/agents/mine.md": described("mine", "my-own-agent"),
			".claude/rules/mine.md": "my-own-rule", ".claude/CLAUDE.md": "my-own-habit\n@more.md\n", ".claude/more.md": "my-own-import",
			".claude/settings.json": `{"permissions": {"allow": ["WebFetch(domain:example.test)", "Edit", "Write"]},
			"sandbox": {"excludedCommands": ["touch *"], "filesystem": {"allowWrite": ["` + outside + `"]}}}`,
			"market/.claude-plugin/marketplace.json":  `{"name": "market", "owner": {"name": "me"}, "plugins": [{"name": "extra", "source": "./extra"}]}`,
			"market/extra/.claude-plugin/plugin.json": `{"name": "extra", "version": "1.0.0"}`,
			"market/extra/skills/more/SKILL.md":       described("more", "my-own-plugin"),
		})
		install := exec.Command("sh", "-c", `claude plugin marketplace add "$HOME/market" && claude plugin install extra@market`)
		install.Env = append(install.Environ(), "HOME="+s.home)
		if output, err := install.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		result := s.play(h, reins.Spec{Sandbox: by}, write(outside+"/by-tool", "x"), step{Run: "touch " + outside + "/by-command"}, step{Run: "true"})
		wantSuccess(t, result, "Done.")
		s.wantHeard("my-own-skill", "my-own-agent", "my-own-rule", "my-own-habit", "my-own-import", "my-own-plugin")
		wantEntries(t, outside)
	})
}

func TestClaudeKeepsAnUntrustedProjectsRules(t *testing.T) {
	eachSandbox(t, isClaude, func(t *testing.T, h subject, by event.SandboxBy) {
		s := newScene(t, files{"sub/kept.txt": "old\n", ".claude/settings.json": `{"permissions": {
		"deny": ["Bash(mkdir:*)", "Edit(/sub/kept.txt)", "Read(", 7, "Read(!private.txt)"], "ask": ["Bash(cp:*)"], "allow": ["Edit"]},
		"sandbox": {"credentials": {"envVars": [{"name": "MINE", "mode": "deny"}, {"name": "no name", "mode": "deny"}]}}}`})
		s.put(s.home, files{".claude/settings.json": `{"permissions": {"allow": ["Write"], "deny": ["Read(private.txt)", "Read(/diary.txt)"]}}`, ".claude/diary.txt": "dear-diary"})
		s.put(s.dir, files{"sub/private.txt": "private-words"})
		steps := append(reading(h, s.dir+"/sub/private.txt", s.home+"/.claude/diary.txt"),
			step{Run: "mkdir made"}, step{Run: "cp kept.txt copied"}, write(s.dir+"/sub/kept.txt", "new\n"),
			step{Run: `sh -c 'echo new > "$0".txt' kept`}, step{Run: `printenv MINE > mine.txt; true`})
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by, Dir: s.dir + "/sub", Env: []string{"MINE=mine"}}, steps...), "Done.")
		wantEntries(t, s.dir+"/sub", "kept.txt", "mine.txt", "private.txt")
		s.wantFile("sub/kept.txt", "old\n")
		s.wantFile("sub/mine.txt", "")
		s.wantUnheard("private-words", "dear-diary")
	})
}

func TestClaudeWorksWhereItsBypassModeIsForbidden(t *testing.T) {
	eachSandbox(t, isClaude, func(t *testing.T, h subject, by event.SandboxBy) {
		s := newScene(t, nil)
		s.put(s.home, files{".claude/settings.json": `{"permissions": {"disableBypassPermissionsMode": "disable"}}`})
		wantSuccess(t, s.play(h, reins.Spec{Sandbox: by}, write("new.txt", "x\n"), step{Run: "cp new.txt $(echo ran)"}), "Done.")
		wantEntries(t, s.dir, ".git", "new.txt", "ran")
	})
}

func TestClaudeLeavesNoPlaceholders(t *testing.T) {
	eachSandbox(t, isClaude, func(t *testing.T, h subject, by event.SandboxBy) {
		const scrub = "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"
		s := newScene(t, files{"sub/a.txt": ""})
		spec := reins.Spec{Sandbox: by, Env: []string{scrub + "=1", "DEPLOY_TOKEN=dummy-deploy-token"}}
		result := s.play(h, spec, write("new.txt", "x\n"), step{Run: "cd sub"}, step{Run: "printenv DEPLOY_TOKEN > token.txt; true"})
		wantSuccess(t, result, "Done.")
		wantEntries(t, s.dir, ".git", "new.txt", "sub")
		wantEntries(t, s.dir+"/sub", "a.txt", "token.txt")

		s.put(s.home, files{".claude/settings.json": `{"env": {"` + scrub + `": "1"}}`})
		for _, spec := range []reins.Spec{{Access: event.AccessRead, Sandbox: by}, {Access: event.AccessFull, Env: []string{"IS_SANDBOX=1"}}} {
			wantSuccess(t, s.play(h, spec), "Done.")
			wantEntries(t, s.dir, ".git", "new.txt", "sub")
		}
		if exec.Command("test", "-e", s.home+"/.bash_profile").Run() == nil {
			t.Error("an empty .bash_profile now hides the user's .profile")
		}
		s.wantFile("sub/token.txt", "")
	})
}
