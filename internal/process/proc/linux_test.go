//go:build linux

package proc_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/proc/proctest"
)

func TestStubbornChildIsGone(t *testing.T) {
	signalKeeper := func(sig syscall.Signal) func(*proc.Process, int) {
		return func(_ *proc.Process, keeper int) { _ = syscall.Kill(keeper, sig) }
	}
	for name, end := range map[string]func(p *proc.Process, keeper int){
		"exit":           func(p *proc.Process, _ int) { p.Stdin.Close() },
		"Stop":           func(p *proc.Process, _ int) { p.Stop() },
		"TERM to keeper": signalKeeper(syscall.SIGTERM),
		"INT to keeper":  signalKeeper(syscall.SIGINT),
		"HUP to keeper":  signalKeeper(syscall.SIGHUP),
		"stopped keeper": func(p *proc.Process, keeper int) {
			_ = syscall.Kill(keeper, syscall.SIGSTOP)
			p.Stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child := proctest.NewStubborn(t)
			spec := shell(child.Command+"; echo $PPID; exec cat", shortGrace)
			spec.Stdin = true
			p := start(t, spec)
			end(p, readPid(t, p.Stdout))
			if name == "exit" {
				wantExit(t, p, proc.Exit{})
			} else {
				wantExit(t, p, killedBy(syscall.SIGTERM))
			}
			proctest.Gone(t, child.Pid(t))
		})
	}
}

func TestSupervisorKilled(t *testing.T) {
	child := proctest.NewStubborn(t)
	host := supervisor(child.Command + "; : >$PROC_TEST_SCRATCH/file; echo $$; echo $PPID; sleep 100")
	scratch := t.TempDir()
	host.Env = append(os.Environ(), "PROC_TEST_SCRATCH="+scratch)
	out, err := host.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	agent, keeper := readPid(t, out), readPid(t, out)
	_ = host.Process.Kill()
	_ = host.Wait()
	proctest.AwaitGone(t, keeper)
	proctest.Gone(t, agent)
	proctest.Gone(t, child.Pid(t))
	if _, err := os.Stat(scratch); err == nil {
		t.Error("the scratch folder is left")
	}
}

// listDescriptors prints the shell's open descriptors.
const listDescriptors = `ls /proc/$$/fd; `

func TestAgentInheritsNoSignalsOrDescriptors(t *testing.T) {
	lock, err := os.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	host := supervisor(listDescriptors + "exec grep -E '^Sig(Blk|Ign)' /proc/self/status")
	host.ExtraFiles = slices.Repeat([]*os.File{lock}, 8)
	out, err := host.Output()
	if want := "0\n1\n2\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestManyAtOnce(t *testing.T) {
	const n = 200
	var running, finished sync.WaitGroup
	counted := make(chan struct{})
	running.Add(n)
	for i := range n {
		finished.Go(func() {
			spec := shell(listDescriptors+fmt.Sprintf("read line; exit %d", i), endless)
			spec.Stdin = true
			p := start(t, spec)
			var a, b, c int
			if _, err := fmt.Fscan(p.Stdout, &a, &b, &c); err != nil || a != 0 || b != 1 || c != 2 {
				t.Errorf("descriptors %d, %d, %d: %v", a, b, c, err)
			}
			running.Done()
			go func() {
				<-counted
				p.Stdin.Close()
			}()
			wantExit(t, p, proc.Exit{Code: i})
			if more := readAll(t, p.Stdout); strings.TrimSpace(more) != "" {
				t.Errorf("leaked descriptors %q", more)
			}
		})
	}
	running.Wait()
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	if pinned := strings.Count(stacks.String(), " [syscall"); pinned > n/10 {
		t.Errorf("%d live processes pin %d threads", n, pinned)
	}
	close(counted)
	finished.Wait()
}

func TestKeeperShowsNothingOfTheAgent(t *testing.T) {
	t.Setenv("PRIVATE", "private")
	out := readAll(t, start(t, shell("cat /proc/$PPID/cmdline /proc/$PPID/environ # private", 0)).Stdout)
	if !strings.HasPrefix(out, "reins-keeper\x00") || strings.Contains(out, "private") {
		t.Errorf("got %q", out)
	}
}

// The initialisers that run before the keeper's cost time at every start, and
// run without the host's environment.
func TestKeeperInitialisesEarly(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".", "../headstart").Output()
	if err != nil || slices.Contains(strings.Fields(string(out)), "unicode") {
		t.Errorf("the package depends on unicode (%v):\n%s", err, out)
	}
}

func TestWiden(t *testing.T) {
	p := start(t, shell("", 0))
	proc.Widen(p.Stdout)
	if err := p.Stdout.SetReadDeadline(time.Time{}); err != nil {
		t.Error(err)
	}
	if size, err := unix.FcntlInt(p.Stdout.Fd(), unix.F_GETPIPE_SZ, 0); size != 1<<20 {
		t.Errorf("the pipe holds %d bytes (%v)", size, err)
	}
}

// keepers returns this process's children that have become keepers.
func keepers() (pids []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		var pid, parent int
		var state string
		text, _ := os.ReadFile(path) // It may have ended.
		if _, err := fmt.Sscanf(string(text), "%d (reins-keeper) %s %d", &pid, &state, &parent); err == nil && parent == os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// A run may wait for hours before it needs its keeper.
func TestAPreparedKeeperThatWasSignalledCostsNothing(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP} {
		prepare := func(t *testing.T) {
			earlier := keepers()
			proc.Prepare(false)
			var added []int
			for ; len(added) == 0; time.Sleep(time.Millisecond) {
				added = slices.DeleteFunc(keepers(), func(pid int) bool { return slices.Contains(earlier, pid) })
			}
			if _ = syscall.Kill(added[0], sig); sig != syscall.SIGSTOP {
				proctest.AwaitGone(t, added[0])
			}
		}
		t.Run(sig.String(), func(t *testing.T) {
			prepare(t)
			wantExit(t, start(t, shell("exit 3", 0)), proc.Exit{Code: 3})
			prepare(t)
			proc.Unprepare() // It must return.
		})
	}
}
