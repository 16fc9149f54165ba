// Bench runs reins beside the Claude Agent SDK, the Codex SDK and acpx, on the
// same fake agent and streams, in turn, and prints the ratios. Run it on Linux,
// from the repository's root:
//
//	go run ./bench
//
// It installs the peers, and the Node.js that they run on, into .tools/bench with npm.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

func main() {
	megabytes := flag.Int("mb", 100, "the size of a stream")
	rounds := flag.Int("rounds", 5, "the runs of each side on a stream; the 3-line run gets ten times as many")
	only := flag.String("only", "", "run only what this regular expression matches: a row, latency, live runs, commands, sandbox or worktree")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*megabytes*1e6, *rounds, *only); err != nil {
		log.Fatal(err)
	}
}

// A row compares reins with a dialect's peer on one shape of stream. An ACP agent has no sandbox, and so needs full access.
type row struct {
	dialect, shape string
	fullAccess     bool
}

var rows = []row{
	{"claude", threeLines, false}, {"claude", threeLines, true},
	{"claude", recorded, false}, {"claude", deltas, false}, {"claude", outputs, false}, {"claude", source, false},
	{"codex", threeLines, false}, {"codex", recorded, false}, {"codex", deltas, false}, {"codex", outputs, false},
	{"acp", threeLines, true}, {"acp", recorded, true}, {"acp", deltas, true}, {"acp", outputs, true},
}

func (r row) String() string {
	if r.fullAccess {
		return r.dialect + ", " + r.shape + ", full access"
	}
	return r.dialect + ", " + r.shape
}

func run(size, rounds int, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	b := &bench{}
	b.dir, err = os.MkdirTemp("", "reins-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.install(); err != nil {
		return err
	}

	fmt.Println("| Dialect, stream | Peer | reins | Faster | Peer, MiB | reins, MiB | Share |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, r := range rows {
		if wanted.MatchString(r.String()) {
			if err := b.printRow(r, size, rounds); err != nil {
				return fmt.Errorf("%s: %w", r, err)
			}
		}
	}
	for _, part := range []struct {
		name string
		run  func() error
	}{{"latency", b.latency}, {"live runs", b.liveRuns}, {"commands", b.commands}, {"sandbox", b.sandbox}, {"worktree", b.worktree}} {
		if err == nil && wanted.MatchString(part.name) {
			err = part.run()
		}
	}
	return err
}

func (b *bench) printRow(r row, size, rounds int) error {
	if err := writeStream(b.path("stream"), r.dialect, r.shape, size); err != nil {
		return err
	}
	if r.shape == threeLines {
		rounds *= 10
	}
	peer, ours, err := b.compare(r, rounds)
	if err != nil {
		return err
	}
	fmt.Printf("| %s | %.0f ms | %.1f ms | %.1fx | %.0f | %.1f | %.2f |\n", r,
		peer.ms(), ours.ms(), peer.ms()/ours.ms(), peer.mib, ours.mib, ours.mib/peer.mib)
	return nil
}

// A bench is a scratch folder with the programs to compare.
type bench struct{ dir, peers string }

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) install() (err error) {
	b.peers, err = filepath.Abs(".tools/bench")
	if err != nil {
		return err
	}
	const agents = `{"version": "adapters/v1", "adapters": [{"id": "acp", "dialect": "acp", "command": [%q, "--acp"]},
		{"id": "shell", "dialect": "plain", "command": ["/bin/sh"], "hosts": [], "state": [], "env": []}]}`
	err = cmp.Or(os.MkdirAll(b.peers, 0o755), os.MkdirAll(b.path("work"), 0o755), os.MkdirAll(b.path(".config/reins"), 0o755),
		os.WriteFile(b.path(".config/reins/adapters.json"), fmt.Appendf(nil, agents, b.path("agent")), 0o644))
	for _, args := range [][]string{
		{"go", "build", "-o", b.dir, "./cmd/reins", "./bench/agent"},
		{"cp", "-R", "bench/peers/.", b.peers},
		{"npm", "install", "--prefix", b.peers, "--no-package-lock", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"},
	} {
		if err == nil {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
			err = cmd.Run()
		}
	}
	return err
}

// command returns a program in the benchmark's environment, which has secrets
// to mask and none of the user's own.
func (b *bench) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = b.path("work"), []string{
		"PATH=/usr/bin:/bin", "HOME=" + b.dir, "BENCH_STREAM=" + b.path("stream"),
		"REINS_CLAUDE_BIN=" + b.path("agent"), "REINS_CODEX_BIN=" + b.path("agent"),
		"ANTHROPIC_API_KEY=dummy-3f9a1c07b2e84d56", "CODEX_API_KEY=dummy-8e21d4a6c9b07f35", "GITHUB_TOKEN=dummy-5b7e0a93d1c2468f",
		"AWS_SECRET_ACCESS_KEY=dummy/Qm4Zt8Kc2Xw6Lp0Vn3Hr7Jd1Fs5Gy9B", "DATABASE_URL=postgres://app:dummy-c4e7a1f0@localhost/app",
	}
	return cmd
}

func (b *bench) reins(r row, flags ...string) *exec.Cmd {
	if r.fullAccess {
		flags = append(flags, "--access", "full")
	}
	return b.command(slices.Concat([]string{b.path("reins"), "run", "--agent", r.dialect}, flags, []string{"go"})...)
}

func (b *bench) peer(dialect string) *exec.Cmd {
	node := filepath.Join(b.peers, "node_modules/node/bin/node")
	if dialect == "acp" {
		return b.command(node, filepath.Join(b.peers, "node_modules/.bin/acpx"), "--agent", b.path("agent")+" --acp", "--approve-all", "--format", "quiet", "exec", "go")
	}
	return b.command(node, filepath.Join(b.peers, dialect+".mjs"), b.path("agent"))
}
