package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A task is a shell command to time. $N scales its input, and setup runs before each try.
type task struct{ name, setup, command string }

// workspace makes a repository of $N thousand files, with a wiki of $N hundred pages.
const workspace = `
git init -q . && mkdir -p almanac/pages
awk -v n=$N 'BEGIN {
	for (i = 0; i < 1000 * n; i++) { if (i % 100 == 0) system("mkdir d" i / 100); f = "d" int(i / 100) "/f" i; print "file " i >f; close(f) }
	for (i = 0; i < 100 * n; i++) { f = "almanac/pages/p" i ".md"; print "# Page\n[next](p" i + 1 ".md)" >f; close(f) }
	print "version: flow/v1\nsteps:" >"../flow.yaml"; for (i = 0; i < 10 * n; i++) print "- prompt: go" >"../flow.yaml"
	for (i = 0; i < 100 * n; i++) print "{\"prompt\":\"go\",\"access\":\"read\",\"dir\":\"/\"}" >"../batch.jsonl" }'
echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' >../hello.json
git config user.name bench && git config user.email bench@example.com && git add . && git commit -qm start && sleep 1 && git status --short
printf '#!/bin/sh\nfor f in d[0-%d]/*; do echo more >>$f; done; exec %s "$@"\n' $((N - 1)) "$REINS_CLAUDE_BIN" >../editor && chmod +x ../editor
`

const edit = `REINS_CLAUDE_BIN=$PWD/../editor reins run go`

var tasks = []task{
	{"`version`", "", "reins version"},
	{"`presets validate`", "", "reins presets validate"},
	{"`git status`, for comparison: 1,000 files", "", "git status"},
	{"`run` in git: 1,000 files", "", "reins run go"},
	{"`run --worktree`: 1,000 files", "", "reins run --worktree go"},
	{"`wrap`: 1,000 files", "", "reins wrap claude --workspace . --trust go --task-slug s --model m"},
	{"`garden`: 100 pages", "", "reins garden"},
	{"`ingest`: 100 files", "", "reins ingest almanac"},
	{"`run` that edits 100 files", "git checkout -q .", edit},
	{"`jobs diff`: 100 files", "", "reins jobs diff last"},
	{"`jobs undo`: 100 files", edit, "reins jobs undo last"},
	{"`jobs apply`: 100 files", "git checkout -q . && " + edit + " --worktree", "reins jobs apply last"},
	{"`jobs rm`: a worktree of 1,000 files", "git checkout -q . && reins run --worktree go", "reins jobs rm last"},
	{"`run --commit`: 100 files", "", edit + " --commit"},
	{"`run --check --fix`: 1,000 files", "", "reins run --check true --fix 1 go"},
	{"`run --best-of`, two candidates: 1,000 files", "", edit + " --best-of claude,claude --pick first"},
	{"`flow`: 10 steps", "", "reins flow ../flow.yaml"},
	{"`flow --dry-run`: 10 steps", "", "reins flow ../flow.yaml --dry-run"},
	{"`init`: 1,000 files", "rm -rf .reins*", "reins init"},
	{"`trust`", "", "reins trust"},
	{"`config`", "", "reins config"},
	{"`mcp`, to its first answer", "", "reins mcp <../hello.json"},
	{"`batch`: 100 runs", "", "reins batch ../batch.jsonl"},
	{"`jobs`: 500 jobs", "", "reins jobs"},
	{"`spend`: 500 jobs", "", "reins spend --by day"},
	{"`run --output events`: 10 MB", "", "BENCH_STREAM=../long reins run --dir / --output events go </dev/null"},
	{"`jobs logs`: 10 MB", "", "reins jobs logs last"},
	{"`jobs logs --output events`: 10 MB", "", "reins jobs logs last --output events"},
	{"`replay`: 10 MB", "", "reins replay --dialect claude ../long"},
	{"API, a job's events: 10 MB", "", "api /v1/jobs/last/events"},
	{"API, a job's page: 10 MB", "", "api /jobs/last"},
	{"API, the list: 500 jobs", "", "api /v1/jobs"},
	{"API, posting a run and following it", "", `api /v1/jobs -d '{"prompt":"go","dir":"/"}' && api /v1/jobs/last/events`},
}

// commands times each task on a usual input, and on one ten times its size.
func (b *bench) commands() error {
	var times [2][]time.Duration
	for i, scale := range []int{1, 10} {
		var err error
		if times[i], err = b.timeTasks(scale); err != nil {
			return err
		}
	}
	fmt.Println("\n| Command and input | Time | At ten times the input |\n|---|--:|--:|")
	for i, t := range tasks {
		fmt.Printf("| %s | %.0f ms | %.0f ms |\n", t.name, times[0][i].Seconds()*1000, times[1][i].Seconds()*1000)
	}
	return nil
}

func (b *bench) timeTasks(scale int) (times []time.Duration, err error) {
	dir := b.path(fmt.Sprint("scale", scale))
	shell := func(script string) *exec.Cmd {
		cmd := b.command("/bin/sh", "-ec", `api() { p=$1; shift; curl -fsS -H "Authorization: Bearer $REINS_TOKEN" "$(cut -d/ -f1-3 ../link)$p" "$@"; }`+"\n"+
			strings.ReplaceAll(script, "=../long", "="+dir+"/long"))
		cmd.Dir = filepath.Join(dir, "repo")
		cmd.Env = append(cmd.Env, "PATH="+b.dir+":/usr/bin:/bin", fmt.Sprint("N=", scale), "REINS_HOME="+dir+"/state", "REINS_TOKEN=the-benchmarks-token")
		return cmd
	}
	server := shell("exec reins serve --listen 127.0.0.1:0 >../link")
	if err := cmp.Or(os.MkdirAll(server.Dir, 0o755), writeStream(b.path("stream"), "claude", threeLines, 0),
		writeStream(dir+"/long", "claude", recorded, scale*10e6), shell(workspace).Run(), server.Start()); err != nil {
		return nil, fmt.Errorf("set up the commands: %w", err)
	}
	defer stop(server)
	for _, t := range tasks {
		var tries []time.Duration
		for range 5 {
			err := shell(t.setup).Run()
			began := time.Now()
			if err = cmp.Or(err, shell(t.command).Run()); err != nil {
				return nil, fmt.Errorf("%s: %w", t.command, err)
			}
			tries = append(tries, time.Since(began))
		}
		times = append(times, quantile(tries, 0.5))
	}
	return times, nil
}

func stop(cmd *exec.Cmd) {
	// It has done its part, however it ends.
	_ = cmd.Process.Signal(os.Interrupt)
	_ = cmd.Wait()
}

// liveRuns prints the memory that a batch takes for each of 200 runs in progress.
func (b *bench) liveRuns() error {
	const runs = 200
	agent := b.path("sleeper")
	script := "#!/bin/sh\nhead -n 20 $BENCH_STREAM; exec sleep 600\n"
	cmd := b.command(b.path("reins"), "batch", "-", "--access", "read", "--jobs", fmt.Sprint(runs))
	cmd.Env, cmd.Stdin = append(cmd.Env, "REINS_CLAUDE_BIN="+agent, "REINS_HOME="+b.path(".live")), strings.NewReader(strings.Repeat(`{"prompt":"go"}`+"\n", runs))
	if err := cmp.Or(writeStream(b.path("stream"), "claude", recorded, 1), os.WriteFile(agent, []byte(script), 0o700), cmd.Start()); err != nil {
		return err
	}
	defer stop(cmd)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		if begun, _ := filepath.Glob(b.path(".live/jobs/*/transcript-1.jsonl")); len(begun) == runs {
			time.Sleep(2 * time.Second) // The last agents have only just started.
			break
		} else if time.Now().After(deadline) {
			return fmt.Errorf("only %d of %d runs began", len(begun), runs)
		}
	}
	var kib float64
	for _, pid := range append(keepers(cmd.Process.Pid), fmt.Sprint(cmd.Process.Pid)) {
		kib += procFigure("/proc/"+pid+"/smaps_rollup", "Pss:")
	}
	fmt.Printf("\nA batch with %d runs in progress: %.2f MB (PSS) a run, keepers included and agents not.\n", runs, kib*1024/1e6/runs)
	return nil
}
