package proc_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/proc/proctest"
)

const (
	shortGrace = 50 * time.Millisecond
	// endless is a grace that a test must not have to wait out.
	endless = time.Hour
)

func TestMain(m *testing.M) {
	proctest.Main()
	if len(os.Args) == 3 && os.Args[1] == "supervise" {
		supervise(os.Args[2])
	}
	os.Exit(m.Run())
}

// supervise plays an untidy host, which ignores every signal that it can.
func supervise(script string) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTERM, syscall.SIGTSTP, syscall.SIGTTOU, syscall.SIGUSR1)
	spec := shell(script, shortGrace)
	spec.Scratch = os.Getenv("PROC_TEST_SCRATCH")
	p, err := proc.Start(spec)
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(os.Stdout, p.Stdout)
	syscall.Exit(p.Wait().Code)
}

func supervisor(script string) *exec.Cmd { return exec.Command(os.Args[0], "supervise", script) }

func shell(script string, grace time.Duration) proc.Spec {
	return proc.Spec{Path: "/bin/sh", Args: []string{"-c", script}, Grace: grace}
}

func start(t testing.TB, spec proc.Spec) *proc.Process {
	t.Helper()
	p, err := proc.Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Stop()
		p.Stdin.Close()
		p.Stdout.Close()
		p.Stderr.Close()
	})
	return p
}

func wait(t *testing.T, p *proc.Process) proc.Exit {
	t.Helper()
	done := make(chan proc.Exit, 1)
	go func() { done <- p.Wait() }()
	select {
	case exit := <-done:
		<-p.Exited()
		return exit
	case <-time.After(time.Minute):
		t.Fatal("Wait did not return")
		return proc.Exit{}
	}
}

func wantExit(t *testing.T, p *proc.Process, want proc.Exit) {
	t.Helper()
	if got := wait(t, p); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func killedBy(sig syscall.Signal) proc.Exit { return proc.Exit{Code: 128 + int(sig), Signal: sig} }

// readAll returns only when no process holds the pipe.
func readAll(t *testing.T, f *os.File) string {
	t.Helper()
	_ = f.SetReadDeadline(time.Now().Add(time.Minute))
	b, err := io.ReadAll(f)
	if err != nil {
		t.Error(err)
	}
	return string(b)
}

func readPid(t *testing.T, r io.Reader) (pid int) {
	t.Helper()
	if _, err := fmt.Fscanln(r, &pid); err != nil || pid <= 1 {
		t.Fatalf("read pid %d: %v", pid, err)
	}
	return pid
}

// eachMode runs test with a keeper and without.
func eachMode(t *testing.T, test func(*testing.T)) {
	t.Run("keeper", test)
	t.Run("session", func(t *testing.T) {
		*proc.Rerunnable = false
		defer func() { *proc.Rerunnable = true }()
		test(t)
	})
}

func TestStreamsAndExitCode(t *testing.T) {
	eachMode(t, func(t *testing.T) {
		spec := shell(`cat; echo "$A" >&2; ls; exit 3`, 0)
		spec.Stdin, spec.Dir, spec.Env = true, "proctest", append(os.Environ(), "A=first", "A=last")
		p := start(t, spec)
		if p.Contained != strings.HasSuffix(t.Name(), "keeper") {
			t.Errorf("Contained is %v", p.Contained)
		}
		_ = p.Stdout.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := p.Stdout.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("read past its deadline: %v", err)
		}
		fmt.Fprintln(p.Stdin, "in")
		p.Stdin.Close()
		if out, errs := readAll(t, p.Stdout), readAll(t, p.Stderr); out != "in\nproctest.go\n" || errs != "last\n" {
			t.Errorf("got %q and %q", out, errs)
		}
		wantExit(t, p, proc.Exit{Code: 3})
		wantExit(t, p, proc.Exit{Code: 3})

		spec = shell("cat; echo out; echo err >&2; kill -KILL 0", 0)
		spec.MergeOutput = true
		p = start(t, spec)
		if out := readAll(t, p.Stdout); out != "out\nerr\n" || p.Stderr != nil || p.Stdin != nil {
			t.Errorf("got %q from %+v", out, p)
		}
		wantExit(t, p, killedBy(syscall.SIGKILL))
	})
}

func TestArgumentsAndEnvironmentArriveUntouched(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	spec := shell(`printf '%s|' "$@" "$GOMEMLIMIT" "$GOMAXPROCS" "$BIG"`, 0)
	spec.Args = append(spec.Args, "sh", "", "a\n\xff", long)
	spec.Env = []string{"GOMEMLIMIT=fatal to Go", "BIG=" + long}
	p := start(t, spec)
	if got := readAll(t, p.Stdout); got != "|a\n\xff|"+long+"|fatal to Go||"+long+"|" {
		t.Errorf("got %q", strings.ReplaceAll(got, long, "LONG"))
	}
	wantExit(t, p, proc.Exit{})
}

func TestCannotStart(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(script, []byte("#!/no/such/interpreter\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	eachMode(t, func(t *testing.T) {
		for _, c := range []struct {
			spec  proc.Spec
			errno syscall.Errno
			words string
		}{
			{proc.Spec{Path: "/no/such/agent"}, syscall.ENOENT, "start /no/such/agent"},
			{proc.Spec{Path: script}, syscall.ENOENT, "interpreter of " + script},
			{proc.Spec{Path: "proc.go"}, syscall.EACCES, "start proc.go"},
			{proc.Spec{Path: "/bin/sh", Dir: "/no/such/folder"}, syscall.ENOENT, "chdir /no/such/folder"},
			{proc.Spec{Path: "/bin/sh", Dir: script}, syscall.ENOTDIR, "chdir " + script},
			{shell(strings.Repeat("x", 3<<20), 0), syscall.E2BIG, "start /bin/sh"},
			{shell("a\x00b", 0), syscall.EINVAL, "start /bin/sh"},
		} {
			p := start(t, c.spec)
			exit := wait(t, p)
			if exit.Code != -1 || !errors.Is(exit.Err, c.errno) || !strings.Contains(exit.Err.Error(), c.words) || readAll(t, p.Stdout) != "" {
				t.Errorf("got %+v, want %q and %v", exit, c.words, c.errno)
			}
		}
	})
}

func TestStopAtOnce(t *testing.T) {
	eachMode(t, func(t *testing.T) {
		for i := range 10 {
			p := start(t, proc.Spec{Path: "/bin/sleep", Args: []string{"100"}, Grace: endless})
			time.Sleep(time.Duration(i) * 300 * time.Microsecond)
			p.Stop()
			p.Stop()
			wantExit(t, p, killedBy(syscall.SIGTERM))
		}
	})
}

func TestGraceLetsCleanUpFinish(t *testing.T) {
	eachMode(t, func(t *testing.T) {
		p := start(t, shell(`trap 'sleep 0.3 && echo clean; exit 7' TERM; sh -c 'echo $$; exec sleep 100' & wait`, endless))
		child := readPid(t, p.Stdout)
		_ = syscall.Kill(child, syscall.SIGSTOP)
		p.Stop()
		wantExit(t, p, proc.Exit{Code: 7})
		proctest.Gone(t, child)
		if out := readAll(t, p.Stdout); out != "clean\n" {
			t.Errorf("got %q", out)
		}
	})
}

func TestExitedComesBeforeTheTreeIsGone(t *testing.T) {
	eachMode(t, func(t *testing.T) {
		spec := shell(`trap '' TERM; exec 3<&0; cat <&3 & echo $!`, endless)
		spec.Stdin = true
		p := start(t, spec)
		child := readPid(t, p.Stdout)
		if <-p.Exited(); !proc.Alive(child) {
			t.Error("the child got no grace")
		}
		p.Stdin.Close()
		wantExit(t, p, proc.Exit{})
		proctest.Gone(t, child)
	})
}

func TestRespawningChildren(t *testing.T) {
	for name, script := range map[string]string{
		"loop":  `trap '' TERM; echo $$; i=0; while [ $((i+=1)) -lt 3000 ]; do sleep 100 & kill -KILL $!; done; sleep 100`,
		"relay": `trap '' TERM; hop() { if [ $1 -lt 900 ]; then hop $(($1+1)) & else sleep 100; fi; }; hop 0; echo $$; sleep 100`,
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, shell(script, time.Millisecond))
			readPid(t, p.Stdout)
			p.Stop()
			wantExit(t, p, killedBy(syscall.SIGKILL))
			readAll(t, p.Stdout)
		})
	}
}

func TestKeeperKilled(t *testing.T) {
	p := start(t, shell(`trap '' TERM; sleep 100 & echo $!; echo $$; echo $PPID; wait`, endless))
	child, agent, keeper := readPid(t, p.Stdout), readPid(t, p.Stdout), readPid(t, p.Stdout)
	_ = syscall.Kill(keeper, syscall.SIGKILL)
	wantExit(t, p, proc.Exit{Code: -1, Err: proc.ErrLost})
	proctest.Gone(t, child)
	proctest.Gone(t, agent)
}

func TestAPreparedKeeperServesTheNextStartOrEnds(t *testing.T) {
	proc.Prepare(false)
	p := start(t, shell("echo first; exit 3", 0))
	proc.Unprepare()
	if out := readAll(t, p.Stdout); out != "first\n" {
		t.Errorf("got %q", out)
	}
	wantExit(t, p, proc.Exit{Code: 3})

	// A keeper holds what it inherits, so this pipe ends only when it has.
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(ends[0])
	proc.Prepare(false)
	proc.Unprepare()
	if err := errors.Join(syscall.Close(ends[1]), syscall.SetNonblock(ends[0], true)); err != nil {
		t.Fatal(err)
	}
	if n, err := syscall.Read(ends[0], make([]byte, 1)); n != 0 {
		t.Errorf("the unused keeper is still there: %v", err)
	}
}

func TestTheKeeperHoldsALockUntilTheTreeIsGone(t *testing.T) {
	dir := t.TempDir()
	lock := func() (*os.File, error) {
		f, err := os.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f, syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	spec := shell("sleep 600", shortGrace)
	spec.Hold, _ = lock()
	p := start(t, spec)
	spec.Hold.Close()
	if _, err := lock(); !errors.Is(err, syscall.EWOULDBLOCK) {
		t.Errorf("while it ran, locking gave %v", err)
	}
	p.Stop()
	wait(t, p)
	if _, err := lock(); err != nil {
		t.Errorf("once it had gone, locking gave %v", err)
	}
}

func BenchmarkStart(b *testing.B) {
	path, err := exec.LookPath("true")
	if err != nil {
		b.Fatal(err)
	}
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			if err := exec.Command(path).Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("kept", func(b *testing.B) {
		for b.Loop() {
			p, err := proc.Start(proc.Spec{Path: path})
			if err != nil || p.Wait() != (proc.Exit{}) {
				b.Fatal("failed: ", err)
			}
			p.Stdout.Close()
			p.Stderr.Close()
		}
	})
}
