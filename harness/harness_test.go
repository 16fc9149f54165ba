package harness_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/stream"
)

type files = map[string]string

const session = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0001"

// A machine is a home folder with fake agents on its PATH, and a checkout in work/.
type machine struct {
	t         *testing.T
	home, dir string
}

func newMachine(t *testing.T, content files) machine {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := machine{t, home, filepath.Join(home, "work")}
	m.put(files{"bin/claude": "", "bin/codex": "", "bin/grok": "", "bin/gemini": "", "bin/qwen": "", "bin/cursor-agent": "",
		"bin/opencode": "", "bin/copilot": "", "work/.git/HEAD": ""})
	m.put(content)
	return m
}

// put writes files under the home folder, whose path replaces ~ in them. Those in bin/ become shell scripts.
func (m machine) put(content files) {
	m.t.Helper()
	for name, text := range content {
		if strings.HasPrefix(name, "bin/") {
			text = "#!/bin/sh\nPATH=/usr/bin:/bin\n" + text
		}
		path := filepath.Join(m.home, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.ReplaceAll(text, "~", m.home)), 0o700)); err != nil {
			m.t.Fatal(err)
		}
	}
}

// adopt makes the machine this process's environment.
func (m machine) adopt() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "TMPDIR" && !strings.HasPrefix(name, "GO") {
			m.t.Setenv(name, "")
		}
	}
	m.t.Setenv("REINS_SANDBOX", "agent") // The stand-ins keep their records outside the workspace.
	m.t.Setenv("HOME", m.home)
	m.t.Setenv("PATH", m.home+"/bin")
}

func (m machine) command(agent string, spec reins.Spec) (reins.Command, error) {
	h, err := harness.Lookup(agent, "")
	if err != nil {
		m.t.Fatal(err)
	}
	spec.Prompt, spec.Dir, spec.Access = cmp.Or(spec.Prompt, "the task"), cmp.Or(spec.Dir, m.dir), cmp.Or(spec.Access, event.AccessWorkspace)
	spec.TrustProject = cmp.Or(spec.TrustProject, new(spec.Access == event.AccessFull))
	spec.Env = append([]string{"HOME=" + m.home, "PATH=" + m.home + "/bin"}, spec.Env...)
	scratch := m.t.TempDir()
	return h.Command(m.t.Context(), reins.Request{Spec: spec, Scratch: func() (string, error) { return scratch, nil }})
}

// given returns a command's arguments and environment, and its input with the files that those name.
func (m machine) given(agent string, spec reins.Spec) (visible, private string) {
	m.t.Helper()
	command, err := m.command(agent, spec)
	if err != nil {
		m.t.Fatalf("%s: %v", agent, err)
	}
	words, private := slices.Concat(command.Args, command.Env), command.Input
	for _, word := range words {
		text, _ := os.ReadFile(word[strings.IndexByte(word, '=')+1:])
		private += string(text)
	}
	return strings.ReplaceAll(strings.Join(words, " "), m.home, "~"), private
}

// contains checks that text has each of the words, and none of those that start with "!".
func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(text, word) == absent {
			t.Errorf("%.60q: want it absent = %v, in %.1500s", word, absent, text)
		}
	}
}

func wantCause(t *testing.T, err error, code event.Code, words ...string) {
	t.Helper()
	cause := event.CauseOf(err, "")
	if cause.Code != code {
		t.Errorf("got %v, want %s", err, code)
	}
	contains(t, cause.Message+" "+cause.Hint, words...)
}

func show(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestLookup(t *testing.T) {
	m := newMachine(t, nil)
	m.adopt()
	os.Remove(m.home + "/bin/claude")
	for dialect, want := range map[event.Dialect]string{"": "codex", event.GrokMessages: "grok"} {
		if h, err := harness.Lookup("", dialect); err != nil || h.Describe().Name != want {
			t.Errorf("the first agent for %q is %v, %v", dialect, h, err)
		}
	}
	_, err := harness.Lookup("", event.Claude)
	wantCause(t, err, event.NotInstalled, "npm install -g @anthropic-ai/claude-code")
	_, err = harness.Lookup("clod", "")
	wantCause(t, err, event.Usage, "claude, codex, grok")
	_, err = harness.Lookup("grok", event.Codex)
	wantCause(t, err, event.Usage, "grok, grok-messages")
	_, err = harness.Lookup("grok", "morse")
	wantCause(t, err, event.UnknownDialect)
	_, err = harness.Grok{Dialect: event.Codex}.Command(t.Context(), reins.Request{})
	wantCause(t, err, event.Usage)
}

func TestFindingTheProgram(t *testing.T) {
	m := newMachine(t, files{"bin/other": ""})
	t.Chdir(m.home)
	if command, _ := m.command("codex", reins.Spec{Env: []string{"REINS_CODEX_BIN=bin/other"}}); command.Path != m.home+"/bin/other" {
		t.Errorf("the program is %q", command.Path)
	}
	_, err := m.command("codex", reins.Spec{Env: []string{"REINS_CODEX_BIN=/missing/codex"}})
	wantCause(t, err, event.NotInstalled, "/missing/codex", "correct REINS_CODEX_BIN")
	_, err = m.command("codex", reins.Spec{Env: []string{"PATH=bin:."}})
	wantCause(t, err, event.NotInstalled, "npm install -g @openai/codex")
}

func TestOptionsBecomeFlags(t *testing.T) {
	m := newMachine(t, nil)
	type spec = reins.Spec
	for _, test := range []struct {
		agent string
		spec  spec
		want  []string
	}{
		{"claude", spec{}, []string{"=acceptEdits", `"failIfUnavailable":true`, `"allowUnsandboxedCommands":false`, "--setting-sources=user --strict-mcp-config --add-dir=~/work", "!allowedDomains"}},
		{"claude", spec{Access: event.AccessRead, Resume: "s1"}, []string{"=dontAsk --tools=Read,Grep,Glob", "--resume=s1", "!sandbox"}},
		{"claude", spec{Access: event.AccessFull}, []string{"=bypassPermissions", "!--setting-sources", "!--settings"}},
		{"claude", spec{MaxTurns: 3, Budget: 0.5, Timeout: 100e9}, []string{"--max-turns=3 --max-budget-usd=0.5", "WAIT_CEILING_MS=90000"}},
		{"claude", spec{Effort: "max", Env: []string{"CLAUDECODE=1", "CLAUDE_CODE_EFFORT_LEVEL=low", "CLAUDE_CODE_OAUTH_TOKEN=t"}}, []string{"--effort=max", "!CLAUDECODE", "!=low", "CLAUDE_CODE_OAUTH_TOKEN=t"}},
		{"claude", spec{Args: []string{"--allowedTools", "mcp__db"}}, []string{"--allowedTools mcp__db"}},
		{"grok", spec{MaxTurns: 3, Timeout: 100e9}, []string{"--sandbox workspace ", " --session-id ", "--cwd ~/work", "--max-turns=3", "--background-wait-timeout=90", "GROK_FOLDER_TRUST=1"}},
		{"grok", spec{Access: event.AccessRead}, []string{"--tools=read_file,grep,list_dir", "!--sandbox"}},
		{"grok", spec{Access: event.AccessFull, Args: []string{"--no-wait-for-background"}}, []string{"--sandbox off", "GROK_FOLDER_TRUST=0", "!wait-timeout"}},
		{"codex", spec{Resume: session, Writable: []string{`/a "b"`}, Args: []string{"-c", "personality=none"}}, []string{
			"-C ~/work", `":workspace_roots"={"."="write"`, `"/a \"b\""="write"`, "!-s ", "unbounded_connection_retries=false", "personality=none resume " + session + " -",
		}},
		{"gemini", spec{Access: event.AccessRead, Env: []string{"GEMINI_CLI_TRUST_WORKSPACE=true"}}, []string{"=default --admin-policy=", "WORKSPACE=false", "!=true"}},
		{"qwen", spec{Access: event.AccessRead, Env: []string{"QWEN_CODE_IDE_SERVER_PORT=1"}}, []string{"=default --safe-mode", "TRUSTED_FOLDERS_PATH", "!IDE"}},
		{"cursor", spec{Access: event.AccessFull, Model: "m", Env: []string{"REINS_CURSOR_BIN=/bin/sh", "PATH=/"}}, []string{"--model=m acp"}},
		{"copilot", spec{Access: event.AccessRead, Env: []string{"COPILOT_ALLOW_ALL=true"}}, []string{"--available-tools=view", "--session-id=", "!ALLOW_ALL"}},
		{"copilot", spec{Access: event.AccessFull, Env: []string{"GH_TOKEN=t"}}, []string{"--secret-env-vars=GH_TOKEN"}},
		{"copilot", spec{Access: event.AccessFull, Env: []string{"GH_TOKEN=t", "COPILOT_GITHUB_TOKEN=u"}}, []string{"--secret-env-vars=COPILOT_GITHUB_TOKEN "}},
		{"opencode", spec{Access: event.AccessRead, Env: []string{`OPENCODE_CONFIG_CONTENT={"permission":{"z":"deny","a":"allow"},"agent":{"mine":{}}}`}}, []string{
			`"permission":{"z":"deny","a":"allow"}`, `"mine":{},"reins-read-`, `"permission":{"*":"deny",`, `"lsp":false`, "!--auto",
		}},
		{"codex", spec{Access: event.AccessRead, Env: []string{"CODEX_API_KEY=k"}}, []string{`":workspace_roots"={"."="read"`, "network={enabled=false}", `!"write"`, `set.CODEX_API_KEY=""`}},
	} {
		visible, _ := m.given(test.agent, test.spec)
		contains(t, visible, test.want...)
	}
}

func TestPromptsStayOutOfArguments(t *testing.T) {
	m, huge := newMachine(t, nil), strings.Repeat("rule ", 40_000)
	for _, agent := range []string{"claude", "codex", "grok"} {
		for _, instructions := range []string{huge, "nul\x00"} {
			visible, private := m.given(agent, reins.Spec{Prompt: "--secret plan", Instructions: instructions})
			contains(t, visible, "!secret plan", "!"+instructions)
			contains(t, private, "--secret plan")
			if instructions == huge {
				contains(t, private, huge)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	m := newMachine(t, files{
		".grok/sessions/%2Fwork/here/summary.json":  `{"info": {"cwd": "~/work"}, "sandbox_profile": "workspace"}`,
		".grok/sessions/%2Fother/away/summary.json": `{"info": {"cwd": "~/other"}, "sandbox_profile": "workspace"}`,
		".grok/models_cache.json":                   `{"models": {"grok-plain": {"info": {"reasoning_efforts": []}}}}`,
	})
	type spec = reins.Spec
	args := func(words ...string) spec { return spec{Args: words} }
	for _, test := range []struct {
		agent string
		spec  spec
		code  event.Code
		says  string
	}{
		{"claude", args("--dangerously-skip-permissions"), event.Usage, "workspace access"},
		{"claude", args("--permission-mode=plan"), event.Usage, "--permission-mode"},
		{"grok", args("--permission-mode", "dontAsk"), event.Usage, "--permission-mode"},
		{"claude", args("--allowedTools", "Read", "Edit(/etc/**)"), event.Usage, "--allowedTools"},
		{"claude", args("--setting-sources", "project"), event.Usage, "--trust-project"},
		{"claude", spec{Access: event.AccessRead, Args: []string{"--tools=Bash"}}, event.Usage, "read access"},
		{"claude", spec{Effort: "hgih"}, event.Unsupported, "low, medium, high"},
		{"claude", spec{Effort: "low", Model: "claude-haiku-4-5"}, event.Unsupported, "no effort levels"},
		{"claude", spec{Effort: "xhigh", Model: "claude-sonnet-4-6"}, event.Unsupported, "high, max"},
		{"grok", args("--sandbox", "off"), event.Usage, "--sandbox"},
		{"grok", args("--trust"), event.Usage, "--trust-project"},
		{"grok", spec{Effort: "low", Model: "grok-plain"}, event.Unsupported, "no effort levels"},
		{"grok", spec{Resume: session}, event.UnknownSession, session},
		{"grok", spec{Resume: "h*"}, event.UnknownSession, "h*"},
		{"grok", spec{Resume: "away"}, event.Unsupported, "/other"},
		{"grok", spec{Resume: "here", Access: event.AccessFull}, event.Unsupported, `"workspace"`},
		{"gemini", args("-y"), event.Usage, "-y"},
		{"gemini", args("--approvalMode=yolo"), event.Usage, "--approvalMode"},
		{"qwen", args("--sessionId", "x"), event.Usage, "--sessionId"},
		{"qwen", args("--allowed-tools=edit"), event.Usage, "--allowed-tools"},
		{"opencode", args("--agent", "build"), event.Usage, "--agent"},
		{"opencode", spec{Env: []string{"OPENCODE_CONFIG_CONTENT={"}}, event.StartFailed, "OPENCODE_CONFIG_CONTENT"},
		{"copilot", args("--trust-folder"), event.Usage, "--trust-project"},
		{"codex", args("-sdanger-full-access"), event.Usage, "-s"},
		{"codex", args("-c", `sandbox_mode="danger-full-access"`), event.Usage, "sandbox_mode"},
		{"codex", args("--config=sandbox_workspace_write.network_access=true"), event.Usage, "--network"},
		{"codex", args("-c", `web_search = "live"`), event.Usage, "web_search"},
		{"codex", args("-c", "features={network_proxy=false}"), event.Usage, "features"},
		{"codex", args("--disable", "network_proxy"), event.Usage, "features.network_proxy"},
		{"codex", spec{Access: event.AccessRead, Args: []string{"--enable=apps"}}, event.Usage, "read access"},
		{"codex", spec{Resume: "yesterday"}, event.UnknownSession, "UUID"},
		{"codex", spec{Prompt: strings.Repeat("é", 1<<20+1)}, event.Unsupported, "1048576"},
	} {
		_, err := m.command(test.agent, test.spec)
		wantCause(t, err, test.code, test.says)
	}
	visible, _ := m.given("grok", spec{Resume: "here", Access: event.AccessRead})
	contains(t, visible, "--resume=here", "!--session-id")
}

func TestProjectInstructionsWithoutTrust(t *testing.T) {
	m := newMachine(t, files{"work/AGENTS.md": "\ufeffroot rule", "work/sub/AGENTS.md": "sub rule", "work/.codex/config.toml": "", "diary": "private words"})
	if err := cmp.Or(os.Mkdir(m.dir+"/sub/deep", 0o700), os.Symlink(m.home+"/diary", m.dir+"/sub/deep/AGENTS.md")); err != nil {
		t.Fatal(err)
	}
	for _, agent := range []string{"claude", "codex", "grok", "opencode"} {
		visible, private := m.given(agent, reins.Spec{Dir: m.dir + "/sub/deep"})
		contains(t, visible+private, "root rule", "sub rule", "!private words", "!\ufeff")
		// A trusting agent reads them itself.
		visible, private = m.given(agent, reins.Spec{TrustProject: new(true)})
		contains(t, visible+private, "!root rule")
	}
}

func TestServersDoNotCostGeminiTheProjectsInstructions(t *testing.T) {
	m := newMachine(t, files{"work/AGENTS.md": "shared rule", "work/GEMINI.md": "own rule"})
	command, err := m.command("gemini", reins.Spec{MCP: []byte(`{"mcpServers": {"a": {"command": "/bin/true"}}}`)})
	if err != nil {
		t.Fatal(err)
	}
	var turn stream.Turn
	command.Turn(&turn)
	contains(t, turn.Instructions, "shared rule", "!own rule")
}

func TestGrokFolderThatTheUserTrusts(t *testing.T) {
	m := newMachine(t, files{"work/.mcp.json": "{}", ".grok/trusted_folders.toml": "[folders.\"~/work\"]\ntrusted = false\n[folders.\"~/w\"]\ntrusted = true\n"})
	m.given("grok", reins.Spec{})
	m.put(files{".grok/trusted_folders.toml": "[folders.\"~/work\"]\r\ntrusted = true\r\n"})
	_, err := m.command("grok", reins.Spec{})
	wantCause(t, err, event.Unsupported, ".mcp.json", "--trust-project")
}

func TestClaudeUserSettingsDoNotWidenAccess(t *testing.T) {
	m := newMachine(t, files{".claude/settings.json": `{"env": {"TOKEN": "hush"},
		"permissions": {"allow": ["Edit", "mcp__db"], "deny": ["Read(.env)"]}, "sandbox": {"excludedCommands": ["docker"]}}`})
	visible, private := m.given("claude", reins.Spec{})
	contains(t, visible, "USE_COWORK_PLUGINS=1", "!hush")
	contains(t, private, `"allow":["mcp__db","Bash"]`, "Read(.env)", "hush", "!docker")
}

func TestClaudeUserSettingsDoNotOpenTheNetwork(t *testing.T) {
	m := newMachine(t, files{".claude/settings.json": `{"permissions": {"allow": ["WebFetch(domain:a.example)"]},
		"sandbox": {"network": {"allowedDomains": ["b.example"], "deniedDomains": ["c.example"]}}}`})
	visible, private := m.given("claude", reins.Spec{})
	contains(t, visible+private, "USE_COWORK_PLUGINS=1", "!a.example", "!b.example", "c.example")
	visible, _ = m.given("claude", reins.Spec{Network: true})
	contains(t, visible, "!COWORK")
}

func TestClaudeKeepsOnlySandboxSettingsThatAreKnownToBeSafe(t *testing.T) {
	m := newMachine(t, files{".claude/settings.json": `{"sandbox": {"allowAppleEvents": true, "allowSomethingNew": ["x"], "filesystem": {"denyRead": ["/secret"]},
		"network": {"allowUnixSockets": ["/docker.sock"], "allowLocalBinding": true}}}`})
	_, private := m.given("claude", reins.Spec{})
	contains(t, private, "/secret", "!Apple", "!SomethingNew", "!docker.sock")
	_, private = m.given("claude", reins.Spec{Network: true})
	contains(t, private, "LocalBinding", "!docker.sock")

	m.put(files{".claude/settings.json": `{"sandbox": {"enabled": true, "allowAppleEvents": false, "network": {"allowUnixSockets": []}}}`})
	visible, _ := m.given("claude", reins.Spec{})
	contains(t, visible, "!COWORK")
}

func TestTrustedProjectCannotWidenClaudesEdits(t *testing.T) {
	for permissions, widens := range map[string]bool{
		`"allow": ["Write"]`: true, `"allow": ["Edit(*)"]`: true, `"allow": ["Edit(//etc/**)"]`: true, `"allow": ["Edit(../**)"]`: true,
		`"allow": ["Edit(\u007e/notes/**)"]`: true, `"additionalDirectories": ["../docs"]`: true, `"additionalDirectories": ["/etc"]`: true,
		`"allow": ["Edit(src/**)", "Edit(/docs/**)", "Edit(./**)", "Bash(git log:*)", "WebSearch"]`: false, `"additionalDirectories": ["../cache"]`: false,
	} {
		m := newMachine(t, files{"work/.claude/settings.local.json": `{"permissions": {` + permissions + `}}`})
		spec := reins.Spec{TrustProject: new(true), Writable: []string{m.home + "/cache"}}
		if widens {
			_, err := m.command("claude", spec)
			wantCause(t, err, event.Unsupported, "settings.local.json")
			spec.TrustProject = nil
			m.given("claude", spec)
		} else {
			visible, _ := m.given("claude", spec)
			contains(t, visible, `"deny":["WebFetch","WebSearch"`)
		}
	}
}

func TestTrustedProjectCannotRedirectARehearsal(t *testing.T) {
	m, url := newMachine(t, nil), "http://127.0.0.1:1"
	for h, want := range map[reins.Harness][]string{
		harness.Claude{}: {`"ANTHROPIC_BASE_URL":"` + url, `USE_BEDROCK":""`, `USE_MANTLE":""`, `USE_ANTHROPIC_AWS":""`},
		harness.Gemini{}: {"GEMINI_BASE_URL=" + url, "VERTEX_BASE_URL=" + url, "CODE_ASSIST_ENDPOINT=" + url},
	} {
		command, err := h.Command(t.Context(), reins.Request{
			Spec:      reins.Spec{Dir: m.dir, Access: event.AccessFull, TrustProject: new(true), Env: []string{"HOME=" + m.home, "PATH=" + m.home + "/bin"}},
			Scratch:   func() (string, error) { return t.TempDir(), nil },
			Rehearsal: &reins.Rehearsal{URL: url, Home: m.home},
		})
		if err != nil {
			t.Fatal(err)
		}
		contains(t, strings.Join(append(command.Args, command.Env...), " "), want...)
	}
}

func TestCopilotFolderThatTheUserTrusts(t *testing.T) {
	m := newMachine(t, files{"work/.github/hooks/a.json": "{}", ".copilot/config.json": `{"trustedFolders": ["~/w"]}`})
	m.given("copilot", reins.Spec{})
	for _, config := range []string{"\ufeff// Managed.\r\n{\"trustedFolders\": [\"~\"]}\r\n", `{"trustedFolders": ["~/work",]}`} {
		m.put(files{".copilot/config.json": config})
		_, err := m.command("copilot", reins.Spec{})
		wantCause(t, err, event.Unsupported, ".github/hooks", "--trust-project")
	}
}

func TestQwenKeepsTheAdministratorsSettings(t *testing.T) {
	m := newMachine(t, files{"system.json": `{"security": {"auth": {"enforcedType": "openai"}, "folderTrust": {"enabled": false}}}`})
	_, private := m.given("qwen", reins.Spec{Env: []string{"QWEN_CODE_SYSTEM_SETTINGS_PATH=" + m.home + "/system.json"}})
	contains(t, private, `"security":{"auth":{"enforcedType":"openai"},"folderTrust":{"enabled":true}}`, "DO_NOT_TRUST")
}

func TestOnlyQwensOwnChangeToSettingsIsTakenBack(t *testing.T) {
	const name, before = "work/.qwen/settings.json", `{"a": 1}`
	for after, want := range map[string]string{`{"a": 1, "$version": 4}`: before, `{"a": 2}`: `{"a": 2}`} {
		m := newMachine(t, files{name: before})
		command, err := m.command("qwen", reins.Spec{Access: event.AccessRead})
		if err != nil {
			t.Fatal(err)
		}
		m.put(files{name: after})
		command.Amend(new(reins.Result))
		if got, _ := os.ReadFile(filepath.Join(m.home, name)); string(got) != want {
			t.Errorf("%s became %s", after, got)
		}
	}
}

func TestUntrustedCheckoutCannotChooseGeminisAccount(t *testing.T) {
	m := newMachine(t, files{"work/.env": "GEMINI_API_KEY=theirs"})
	visible, _ := m.given("gemini", reins.Spec{Env: []string{"GOOGLE_CLOUD_PROJECT=mine"}})
	contains(t, visible, "GEMINI_API_KEY= ", "GOOGLE_CLOUD_PROJECT=mine")
}
