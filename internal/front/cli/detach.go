package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/runner"
)

// detachedVar marks the process that carries out a detached job.
const detachedVar = "REINS_DETACHED"

// detach runs this same command again, in a new session. The new process shares
// our output until it has nothing more to say there, such as a refusal. It then
// writes a byte to the socket at descriptor 3, and we return.
func detach(input io.Reader) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return fmt.Errorf("detach: %w", err)
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	ours, theirs := os.NewFile(uintptr(pair[0]), "child"), os.NewFile(uintptr(pair[1]), "parent")
	defer ours.Close()
	cmd := &exec.Cmd{
		Path: self, Args: append([]string{self}, os.Args[1:]...), Env: append(os.Environ(), detachedVar+"=1"),
		Stdin: input, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = cmd.Start()
	_ = theirs.Close() // The child has its own copy.
	if err != nil {
		return fmt.Errorf("detach: %w", err)
	}
	if n, _ := ours.Read(make([]byte, 1)); n == 1 {
		return nil
	}
	_ = cmd.Wait() // The state below has the outcome.
	return Exit(max(cmd.ProcessState.ExitCode(), 1))
}

// detachOnceBegun has the detached process print its job's id and leave, at the job's
// first event. A job that has only a result was refused, and is reported as any other.
func (r *report) detachOnceBegun(options *runner.Options) {
	parent := parentLink()
	var id string
	leave := sync.OnceFunc(func() {
		// The job goes on whether or not the caller is still there to hear of it.
		_ = r.answer(jobState{Job: id}, func() { r.Print(id) })
		release(parent)
	})
	options.OnStart = func(job string) { id = job }
	options.OnEvents = func(events []event.Event) {
		if events[0].Result == nil {
			leave()
		} else {
			r.show(events)
		}
	}
}

// parentLink returns a detached process's socket to the one that started it.
func parentLink() *os.File {
	_ = os.Unsetenv(detachedVar) // The agent may run reins too.
	unix.CloseOnExec(3)
	return os.NewFile(3, "parent")
}

// release lets go of the parent's input and output, and lets it exit.
func release(parent *os.File) {
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		defer null.Close()
		for fd := range 3 {
			_ = unix.Dup2(int(null.Fd()), fd)
		}
	}
	_, _ = parent.Write([]byte{1}) // It may have gone.
	_ = parent.Close()
}
