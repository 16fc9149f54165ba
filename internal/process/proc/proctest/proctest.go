// Package proctest makes processes that resist being ended, and checks that
// they are gone. Its processes are the test binary run again, so a package that
// uses it calls [Main] first in its TestMain.
package proctest

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/internal/process/proc"
)

const (
	daemonArg = "proctest-daemon"
	// patience is generous, for a loaded machine.
	patience = 30 * time.Second
)

// Main plays a stubborn child if this process was started as one, and otherwise
// returns at once.
func Main() {
	if len(os.Args) != 3 || os.Args[1] != daemonArg {
		return
	}
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if _, err := syscall.Setsid(); err == nil && os.WriteFile(os.Args[2], []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600) == nil {
		time.Sleep(4 * patience) // so that even a failed test leaves nothing for long
	}
	syscall.Exit(1)
}

// A Stubborn is a child that forks twice, starts its own session, clears its
// environment, ignores TERM, INT and HUP, and holds standard output and error open.
type Stubborn struct {
	// Command is a shell command that starts the child, and returns once it is
	// running as an orphan.
	Command string
	pidFile string
}

// NewStubborn prepares a child for the process under test to start.
func NewStubborn(t testing.TB) Stubborn {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pidFile := filepath.Join(t.TempDir(), "pid")
	const script = "(env -i %s %s %s &); until [ -s %[3]s ]; do sleep 0.01; done"
	return Stubborn{Command: fmt.Sprintf(script, shell.Quote(self), daemonArg, shell.Quote(pidFile)), pidFile: pidFile}
}

// Pid waits until the child has started.
func (s Stubborn) Pid(t testing.TB) (pid int) {
	t.Helper()
	await(func() bool {
		text, _ := os.ReadFile(s.pidFile) // It is written at one go.
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	if pid == 0 {
		t.Fatal("the stubborn child never started")
	}
	return pid
}

// Gone fails the test unless the process has already ended.
func Gone(t testing.TB, pid int) {
	t.Helper()
	if proc.Alive(pid) {
		t.Errorf("process %d is still running", pid)
	}
}

// AwaitGone is like [Gone], but gives the process time to end.
func AwaitGone(t testing.TB, pid int) {
	t.Helper()
	await(func() bool { return !proc.Alive(pid) })
	Gone(t, pid)
}

func await(done func() bool) {
	for deadline := time.Now().Add(patience); !done() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}
