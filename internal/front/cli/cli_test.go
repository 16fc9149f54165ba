package cli_test

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reins/reins/internal/base/fake"
	"github.com/reins/reins/internal/front/cli"
	_ "github.com/reins/reins/internal/process/headstart"
	"github.com/reins/reins/internal/process/proc/proctest"
	"github.com/reins/reins/internal/process/sandbox"
)

func TestMain(m *testing.M) {
	proctest.Main()
	if strings.HasSuffix(os.Args[0], ".test") && len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		os.Exit(cli.Main()) // reins has started itself again.
	}
	_ = flag.Set("test.parallel", "8") // Many of these tests mostly wait for timers.
	testscript.Main(m, map[string]func(){"reins": func() { os.Exit(cli.Main()) }})
}

// TestScripts runs testdata/*.txtar. Claude Code and Codex are the programs of
// package fake, so a script gives them claude.sh and codex.sh to run.
func TestScripts(t *testing.T) {
	agents := t.TempDir()
	if err := fake.Install(agents, "claude", "codex"); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			reins, _, _ := strings.Cut(env.Getenv("PATH"), ":")
			git, err := exec.LookPath("git")
			env.Vars = append(env.Vars,
				"PATH="+strings.Join([]string{reins, agents, filepath.Dir(git), "/usr/bin", "/bin"}, ":"),
				"FAKE="+env.WorkDir, "HOME="+filepath.Join(env.WorkDir, ".home"), "REINS_HOME="+filepath.Join(env.WorkDir, ".state"),
				"REINS_SANDBOX=agent", // The fakes keep their records outside the workspace.
				"TZ=UTC", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0",
				"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
			return err
		},
		// [sandbox] holds where reins's own can start. In CI it must.
		Condition: func(name string) (bool, error) {
			if name != "sandbox" {
				return false, errors.New("unknown condition " + name)
			}
			return sandbox.Unavailable() == "" || os.Getenv("CI") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "repo": repo, "await": await, "capture": capture, "released": unpackReleased},
	})
}

// exits CODE PROGRAM ARGS... runs a program that must exit with the code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

// repo DIR makes a folder a git repository, with what it holds committed.
func repo(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-c", `mkdir -p "$0" && cd "$0" && git init -qb main && git add . && git commit -q --allow-empty -m start`, args[0]))
}

// await FILE waits until a file exists.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil {
			return
		}
	}
	ts.Fatalf("%s did not appear", args[0])
}

// capture NAME FILE PATTERN sets a variable to the pattern's group in a file, stdout or stderr.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}
