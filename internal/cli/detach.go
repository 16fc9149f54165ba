package cli

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// detachedVar marks the process that carries out a detached job.
const detachedVar = "REINS_DETACHED"

// detach runs this same command in a new session. That process shares our input
// and output until its job exists, so it reads the prompt and reports a wrong
// call as we would. It then says so on descriptor 3.
func detach() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	started, signal, err := os.Pipe()
	if err != nil {
		return err
	}
	defer started.Close()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), detachedVar+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{signal}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = signal.Close() // The child has its own copy.
	if err != nil {
		return fmt.Errorf("detach: %w", err)
	}
	if n, _ := started.Read(make([]byte, 1)); n == 1 {
		return nil
	}
	_ = cmd.Wait() // The state below has the outcome.
	return exitWith(max(cmd.ProcessState.ExitCode(), 1))
}

// leaveTerminal returns what the detached process does once its job exists:
// print the id, and let go of the caller's input and output.
func (c *jobCommand) leaveTerminal() func(job string) {
	_ = os.Unsetenv(detachedVar) // The agent may run reins too.
	syscall.CloseOnExec(3)
	return func(job string) {
		// The job goes on whether or not the caller is still there to hear of it.
		if c.report.format.is(formatText) {
			fmt.Fprintln(c.stdout, job)
		} else {
			_ = writeJSON(c.stdout, struct {
				Job string `json:"job"`
			}{job})
		}
		if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
			defer null.Close()
			for fd := range 3 {
				_ = unix.Dup2(int(null.Fd()), fd)
			}
		}
		_, _ = unix.Write(3, []byte{1})
		_ = unix.Close(3)
	}
}
