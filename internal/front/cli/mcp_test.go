package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/fake"
	"github.com/reins/reins/internal/process/sandbox"
)

// A checkout is a repository with a state folder, and a Claude Code that runs its prompt as a shell script.
type checkout struct {
	*testing.T
	dir string
	env []string
}

func newCheckout(t *testing.T) *checkout {
	t.Parallel()
	top := t.TempDir()
	c := &checkout{T: t, dir: filepath.Join(top, "app"), env: []string{
		"PATH=" + top + ":" + os.Getenv("PATH"), "FAKE=" + top, "HOME=" + top, "REINS_HOME=" + top + "/state", "SELF=" + os.Args[0],
		"REINS_SANDBOX=agent", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0",
	}}
	c.must(fake.Install(top, "claude"))
	c.must(os.WriteFile(filepath.Join(top, "claude.sh"), []byte(`args=$*
flag() { echo "$args" | grep -o -- "$1.[^ ]*"; }
init; eval "$(grep -v "^</" $FAKE/claude.prompt | tail -n 1)"`), 0o700))
	c.must(os.Mkdir(c.dir, 0o700))
	c.sh("git init -qb main; echo one >a.txt; git add .; git -c user.name=test -c user.email=test@example.com commit -qm start")
	return c
}

func (c *checkout) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *checkout) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

func (c *checkout) sh(script string) string {
	c.Helper()
	out, err := c.command(script).CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (c *checkout) equal(got, want any) {
	c.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.Errorf("got %v, want %v", got, want)
	}
}

func (c *checkout) contains(got any, want string) {
	c.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		c.Errorf("%.500q lacks %q", fmt.Sprint(got), want)
	}
}

// A caller is an MCP client of one server.
type caller struct {
	*checkout
	server   *exec.Cmd
	session  *mcp.ClientSession
	progress chan string
}

func (c *checkout) connect(flags string) *caller {
	return c.connectTo(`exec "$SELF" mcp --agent claude ` + flags)
}

func (c *checkout) connectTo(script string) *caller {
	c.Helper()
	m := &caller{checkout: c, server: c.command(script), progress: make(chan string, 100)}
	m.server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { m.progress <- r.Params.Message },
	})
	var err error
	m.session, err = client.Connect(c.Context(), &mcp.CommandTransport{Command: m.server}, nil)
	c.must(err)
	c.Cleanup(func() { m.session.Close() })
	return m
}

type args = map[string]any

// An answer has the fields of every tool's, or the text of a refusal.
type answer struct {
	Refusal, Job, State, Progress, Patch, Delivery string
	NextOffset                                     int `json:"next_offset"`
	Result                                         struct {
		Answer, Branch string
		Cause          *event.Cause
		ChangedFiles   []event.Change `json:"changed_files"`
	}
	Agents []struct {
		Name         string
		LimitedUntil time.Time `json:"limited_until"`
	}
}

func (m *caller) call(tool string, arguments args) (a answer) {
	m.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	params.SetProgressToken("p")
	got, err := m.session.CallTool(m.Context(), params)
	m.must(err)
	text := got.Content[0].(*mcp.TextContent).Text
	if got.IsError {
		return answer{Refusal: text}
	}
	m.must(json.Unmarshal([]byte(text), &a))
	return a
}

const untilOpen = `tool working; while [ -e $FAKE/app -a ! -e $FAKE/open ]; do sleep 0.02; done; tooldone; `

func TestMCPRunsInAWorktreeAndApplies(t *testing.T) {
	m := newCheckout(t).connect("")
	started := m.call("run", args{"prompt": untilOpen + "echo two >a.txt; seq 20000 >long.txt; result changed", "seconds": 0})
	waited := make(chan answer)
	go func() { waited <- m.call("wait", args{"job": started.Job}) }()
	for line := ""; !strings.Contains(line, "working"); {
		select {
		case line = <-m.progress:
		case got := <-waited:
			t.Fatalf("no progress came before %+v", got)
		}
	}
	m.contains(m.call("wait", args{"job": "last", "seconds": 0}).Progress, "working")
	m.contains(m.call("diff", args{"job": "last"}).Refusal, "still running")
	m.sh("touch $FAKE/open")
	ended := <-waited
	m.equal([]any{ended.State, ended.Result.Answer, ended.Result.ChangedFiles}, "[done changed [{a.txt modified} {long.txt added}]]")
	m.equal(m.sh("cat a.txt"), "one")

	patch := ""
	for page := m.call("diff", args{"job": "last"}); ; page = m.call("diff", args{"job": "last", "offset": page.NextOffset}) {
		if patch += page.Patch; len(page.Patch) > 25_000 {
			t.Fatalf("a page has %d bytes", len(page.Patch))
		} else if page.NextOffset == 0 {
			break
		}
	}
	m.equal(patch == m.sh(`"$SELF" jobs diff `+started.Job)+"\n", true)

	resumed := m.call("run", args{"prompt": `echo more >>a.txt; result "$(flag resume)"`, "resume": "last"})
	m.contains(resumed.Result.Answer, "s1")
	m.equal(m.sh("cat a.txt; echo mine >a.txt"), "one")
	m.contains(m.call("apply", args{"job": "last"}).Refusal, "a.txt")
	m.sh("git checkout -q a.txt")
	m.equal(m.call("apply", args{"job": "last"}).Refusal, "")
	m.equal(m.sh("cat a.txt; tail -n 1 long.txt"), "two\nmore\n20000")
}

func TestMCPJobsOutliveTheClient(t *testing.T) {
	c := newCheckout(t)
	first := c.connect("--jobs 1")
	running := first.call("run", args{"prompt": untilOpen + "result first", "seconds": 0})
	queued := first.call("run", args{"prompt": "result second", "seconds": 1})
	c.equal(queued.State, "queued")
	dropped := first.call("run", args{"prompt": "result third", "seconds": 0})
	c.equal(first.call("cancel", args{"job": dropped.Job}).State, "cancelled")
	c.must(syscall.Kill(-first.server.Process.Pid, syscall.SIGKILL))
	_ = first.session.Wait() // The server has been killed.

	c.sh("touch $FAKE/open")
	second := c.connect("")
	c.equal(second.call("wait", args{"job": running.Job}).Result.Answer, "first")
	c.equal(second.call("wait", args{"job": queued.Job}).Result.Answer, "second")
	c.contains(c.sh(`"$SELF" jobs`), queued.Job+"\tdone")
}

func TestMCPSaysThatAJobWillNeverStart(t *testing.T) {
	c := newCheckout(t)
	first := c.connect("--jobs 1")
	running := first.call("run", args{"prompt": "touch $FAKE/up; " + untilOpen + "result first", "seconds": 0})
	queued := first.call("run", args{"prompt": "result second", "seconds": 0})
	c.sh("until [ -e $FAKE/up ]; do sleep 0.02; done")
	c.contains(first.call("wait", args{"job": queued.Job, "seconds": 0}).Progress, "free slot")
	c.sh(`kill -9 $(sed -n 's/.*"supervisor":\([0-9]*\).*/\1/p' $REINS_HOME/jobs/` + running.Job + `/job.jsonl | tail -n 1)`)
	_ = first.session.Wait() // The process that had the jobs has been killed.

	second := c.connect("")
	c.equal(second.call("wait", args{"job": running.Job}).Result.Cause.Code, event.Lost)
	c.contains(second.call("wait", args{"job": queued.Job, "seconds": 2}).Refusal, "will not start")
	c.equal(second.call("cancel", args{"job": queued.Job}).State, "cancelled")
}

func TestMCPSends(t *testing.T) {
	m := newCheckout(t).connect("")
	m.call("run", args{"prompt": "touch $FAKE/up; " + untilOpen + "result first", "seconds": 0})
	m.sh("until [ -e $FAKE/up ]; do sleep 0.02; done")
	m.equal(m.call("send", args{"job": "last", "text": "result second", "now": true}).Delivery, "interrupted")
	m.equal(m.call("wait", args{"job": "last"}).Result.Answer, "second")
	m.contains(m.call("send", args{"job": "last", "text": "late"}).Refusal, "has ended")
}

func TestMCPRaces(t *testing.T) {
	m := newCheckout(t).connect("--jobs 2 --pick first")
	m.sh(`echo 'init; echo won >a.txt; result ok' >$FAKE/claude.sh`)
	m.contains(m.call("run", args{"prompt": "x", "best_of": []string{"claude", "2"}}).Refusal, "--jobs 2")
	m.equal(m.call("run", args{"prompt": "x", "best_of": []string{"claude", "claude:haiku"}}).State, "done")
	m.equal(m.sh(`"$SELF" jobs --parent "$("$SELF" jobs | cut -f1)" | wc -l; cat a.txt`), "2\none")
	m.contains(m.call("diff", args{"job": "last"}).Patch, "+won")
	m.call("apply", args{"job": "last"})
	m.equal(m.sh("cat a.txt"), "won")
}

func TestMCPFixesAndRunsFlows(t *testing.T) {
	m := newCheckout(t).connect("--check 'test -f second' --check-access full") // So that it needs no sandbox.
	m.sh(`echo 'init; touch first; [ $run = 1 ] || touch second; result "$(grep -o "Greet .*" $FAKE/claude.prompt)"' >$FAKE/claude.sh`)
	m.equal(m.call("run", args{"prompt": "x", "fix": 1}).Result.ChangedFiles, "[{first added} {second added}]")

	m.sh(`mkdir -p ~/.config/reins/flows .reins/flows
printf 'version: flow/v1\ninputs: {who: {}}\nsteps:\n  - prompt: Greet ${{ inputs.who }}\n' | tee ~/.config/reins/flows/greet.yaml >.reins/flows/planted.yaml`)
	inputs := args{"who": "all"}
	got := m.call("run", args{"flow": "greet", "inputs": inputs})
	m.equal([]any{got.Refusal, got.Result.Answer, got.Result.Branch}, "[ Greet all reins/"+got.Job+"]")
	m.contains(m.call("run", args{"flow": "planted", "inputs": inputs}).Refusal, "reins trust")
	for _, flow := range []string{".reins/flows/planted.yaml", m.dir + "/.reins/flows/planted.yaml", "ingest", "builtin:ingest"} {
		m.contains(m.call("run", args{"flow": flow}).Refusal, "a call cannot run the flow")
	}
}

func TestMCPAccessCeiling(t *testing.T) {
	c := newCheckout(t)
	usual := c.connect("")
	c.contains(usual.call("run", args{"prompt": "x", "access": "full"}).Refusal, "--max-access workspace")
	c.contains(usual.call("run", args{"prompt": "x", "access": "root"}).Refusal, "root")
	for _, key := range []string{"dir", "network", "writable", "check_access", "notify", "push", "setup", "env", "config"} {
		c.contains(usual.call("run", args{"prompt": "x", key: "x"}).Refusal, key)
	}
	c.contains(c.sh(`! "$SELF" mcp --pr </dev/null`), "take no --push")
	read := usual.call("run", args{"prompt": `result $PWD`, "access": "read"})
	c.equal(read.Result.Answer, c.dir)
	c.contains(usual.call("run", args{"prompt": "x", "resume": read.Job, "access": "workspace"}).Refusal, "has no worktree")

	narrow := c.connect("--max-access read")
	c.contains(narrow.call("run", args{"prompt": "x", "access": "workspace"}).Refusal, "--max-access read")
	c.contains(narrow.call("run", args{"prompt": "x", "check": "true"}).Refusal, "--max-access read")
	c.contains(c.sh("cat $REINS_HOME/jobs/"+narrow.call("run", args{"prompt": "result ok"}).Job+"/spec.json"), `"access":"read"`)

	full := c.connect("--max-access full").call("run", args{"prompt": "result ok", "access": "full"})
	c.equal(full.State, "done")
	c.contains(usual.call("run", args{"prompt": "x", "resume": full.Job}).Refusal, "other flags")
}

func TestMCPConfinesTheCallersCheck(t *testing.T) {
	m := newCheckout(t).connect("--check-access full")
	got := m.call("run", args{"prompt": "result ok", "check": "echo x >$FAKE/outside; true"})
	if sandbox.Unavailable() != "" {
		m.contains(got.Refusal, "cannot be confined")
	} else {
		m.equal(got.State == "done" || got.State == "failed", true)
	}
	m.call("run", args{"prompt": "result ok", "resume": "last"}) // It inherits the check.
	m.sh("test ! -e $FAKE/outside")
}

func TestMCPRunsNoCommandWithoutASandbox(t *testing.T) {
	c := newCheckout(t)
	// In a user namespace that maps no user, no further one can be made.
	unboxed := "unshare -U "
	if sandbox.Unavailable() != "" {
		unboxed = ""
	} else if c.command(unboxed+"true").Run() != nil {
		t.Skip("the sandbox cannot be taken away here")
	}
	connect := func(flags string) *caller {
		return c.connectTo("exec " + unboxed + `"$SELF" mcp --agent claude ` + flags)
	}
	c.sh(`mkdir -p ~/.config/reins/flows
printf 'version: flow/v1\nsteps:\n  - run: touch $FAKE/outside\n' >~/.config/reins/flows/touch.yaml`)
	m := connect("")
	c.equal(m.call("run", args{"prompt": "result ok"}).State, "done")
	c.contains(m.call("run", args{"flow": "touch"}).Refusal, "cannot be confined")
	c.contains(m.call("run", args{"flow": "review", "access": "read"}).Refusal, "cannot be confined")
	c.sh(`echo 'check: touch $FAKE/outside' >~/.config/reins/config.yaml`)
	c.contains(m.call("run", args{"prompt": "result ok"}).Refusal, "cannot be confined")
	c.sh("test ! -e $FAKE/outside")

	c.equal(connect("--check-access full").call("run", args{"prompt": "result ok"}).State, "done")
	c.sh("test -e $FAKE/outside")
}

func TestMCPStartsFromTheCallersFiles(t *testing.T) {
	m := newCheckout(t).connect("--pick first")
	m.sh("echo mine >a.txt; echo new >b.txt")
	apart := m.call("run", args{"prompt": "cat a.txt b.txt >c.txt; result ok"})
	m.equal([]any{apart.State, apart.Result.ChangedFiles}, "[done [{c.txt added}]]")

	m.sh(`echo 'init; echo "$(cat a.txt)+" >a.txt; result ok' >$FAKE/claude.sh`)
	for _, more := range []args{{}, {"resume": "last"}, {"best_of": []string{"claude", "claude:haiku"}}} {
		more["prompt"] = "x"
		got := m.call("run", more)
		m.equal([]any{got.State, got.Result.ChangedFiles}, "[done [{a.txt modified}]]")
		m.equal(m.sh("git show "+got.Result.Branch+":a.txt"), "one")
		m.contains(m.sh(`! "$SELF" jobs pr `+got.Job), "are not committed")
		m.equal(m.call("apply", args{"job": "last"}).Refusal, "")
	}
	m.equal(m.sh("cat a.txt b.txt"), "mine+++\nnew")
}

func TestMCPTakesSettingsWithinItsCeilings(t *testing.T) {
	m := newCheckout(t).connect("")
	m.sh(`git init -q --bare ../origin; git remote add origin ../origin; git push -q origin main; mkdir -p ~/.config/reins
printf 'model: haiku\naccess: full\npush: true\nbranch: mine\nsetup: touch $FAKE/set-up\n' >~/.config/reins/config.yaml`)
	got := m.call("run", args{"prompt": `echo two >a.txt; result "$(flag model)"`})
	m.equal([]any{got.Result.Answer, got.Result.Branch}, "[model=haiku reins/"+got.Job+"]")
	m.contains(m.sh("cat $REINS_HOME/jobs/"+got.Job+"/spec.json"), `"access":"workspace"`)
	m.equal(m.sh("test ! -e $FAKE/set-up; git -C ../origin branch --format='%(refname)'"), "refs/heads/main")

	m.sh(`mkdir .reins; echo 'network: true' >.reins/config.yaml`)
	m.contains(m.call("run", args{"prompt": "result ok"}).Refusal, "reins trust")
}

func TestMCPKeepsToItsOwnJobs(t *testing.T) {
	c := newCheckout(t)
	own := c.sh(`"$SELF" run -q --agent claude 'result ok' </dev/null >/dev/null; "$SELF" jobs | cut -f1; git clone -q . ../other`)
	other := c.connect("--dir ../other").call("run", args{"prompt": "result ok"})
	c.equal(other.State, "done")
	m := c.connect("")
	for _, id := range []string{own, other.Job, "last", "../x"} {
		for _, tool := range []string{"wait", "cancel", "diff", "apply"} {
			c.contains(m.call(tool, args{"job": id}).Refusal, "was delegated in")
		}
		c.contains(m.call("send", args{"job": id, "text": "x"}).Refusal, "was delegated in")
		c.contains(m.call("run", args{"prompt": "x", "resume": id}).Refusal, "was delegated in")
	}
}

func TestMCPBudgetAndLimits(t *testing.T) {
	m := newCheckout(t).connect("--total-budget 0.5 --jobs 1")
	m.contains(m.call("run", args{"prompt": `result "$(flag budget-usd)"`}).Result.Answer, "budget-usd=0.5")
	m.contains(m.call("run", args{"prompt": `result "$(flag budget-usd)"`}).Result.Answer, "budget-usd=0.25")
	m.contains(m.call("run", args{"prompt": "touch $FAKE/ran"}).Result.Cause, "total budget of $0.5")
	m.sh("test ! -e $FAKE/ran")

	m = m.connect("")
	m.contains(m.call("run", args{"prompt": `fail "Claude AI usage limit reached|$(($(date +%s) + 3600))"`}).Result.Cause, "usage_limit")
	m.contains(m.call("run", args{"prompt": "result ok"}).Refusal, "use another agent")
	for _, agent := range m.call("agents", nil).Agents {
		m.equal(agent.LimitedUntil.After(time.Now()), agent.Name == "claude")
	}
}

func TestADelegatedAgentCannotDelegate(t *testing.T) {
	c := newCheckout(t)
	nested := c.connect("").call("run", args{"prompt": `result "$REINS_DELEGATED $("$SELF" run --agent claude x 2>&1 </dev/null | head -n 1)"`})
	c.contains(nested.Result.Answer, "cannot delegate again")

	// Codex starts a server with few of its own variables.
	inner := c.connectTo(`export REINS_DELEGATED=1; exec sh -c 'env -u REINS_DELEGATED "$SELF" mcp; exit'`)
	c.contains(inner.call("run", args{"prompt": "result ok"}).Refusal, "cannot delegate again")
}

func TestANestedRunDoesNotWaitForItsParent(t *testing.T) {
	c := newCheckout(t)
	for _, nested := range []string{`run --queue x </dev/null`, `batch --each . --prompt x`} {
		got := c.sh(`"$SELF" run -q --agent claude --access full </dev/null 'result "$("$SELF" ` + nested + ` --agent claude 2>&1 | grep -o "which started this run" | head -n 1)"'`)
		c.equal(got, "which started this run")
	}
}
