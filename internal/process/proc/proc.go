// Package proc starts an agent so that no process of its tree outlives it or
// its supervisor.
//
// Each agent runs under a keeper: this executable run again, in a new session.
// The keeper adopts orphans and holds a socket whose other end only the
// supervisor has. When the agent exits, or that socket closes, it ends the tree.
//
// The keeper takes over in this package's init. On Linux the package imports
// nothing that depends on unicode (so no fmt, strings, bytes or reflect), which
// puts that init ahead of nearly every other in the executable.
package proc

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/reins/reins/internal/base/environ"
)

const defaultGrace = 5 * time.Second

// A Spec describes the process to start.
type Spec struct {
	// Path is the executable. It is not looked up in PATH.
	Path string
	// Args are the arguments after argv[0].
	Args []string
	// Env is the environment, in which the last entry for a name wins. When
	// nil, it is the caller's. REINS_TOKEN is always left out.
	Env []string
	Dir string
	// Stdin asks for a pipe on standard input, in place of the null device.
	Stdin bool
	// MergeOutput sends standard error to Stdout.
	MergeOutput bool
	// Grace is the time from TERM to KILL. The default is 5 seconds.
	Grace time.Duration
	// Hold, unless nil, is kept open by the keeper until the tree is gone, so that
	// a lock on it outlasts a supervisor that is killed. The process does not get it.
	Hold *os.File
	// Scratch, unless empty, is a private folder with the files made for the process. The keeper removes it if the supervisor is killed.
	Scratch string
	// Sandbox, unless nil, confines the whole tree. [CanSandbox] must have allowed it.
	Sandbox *Sandbox
}

// Errors in [Exit] from a process that did start.
var (
	ErrLost      = errors.New("the process keeper was killed")
	ErrSurvivors = errors.New("some processes could not be killed")
)

// An Exit says how the agent's own process ended.
type Exit struct {
	// Code is the exit code, 128 plus Signal, or -1 when there is neither.
	Code   int
	Signal syscall.Signal
	// Err is an [*os.PathError] or a [*SandboxError] if the process could not
	// start, and otherwise nil, [ErrLost] or [ErrSurvivors].
	Err error
}

// A Process is a running agent with all its descendants.
type Process struct {
	// The pipes support deadlines, and the caller closes them. Stdin is nil
	// unless asked for, and Stderr is nil with MergeOutput.
	Stdin, Stdout, Stderr *os.File
	// Contained is false when the host is not a Go executable and so cannot be
	// run again as a keeper. Processes that detach may then be left, as is the
	// whole tree if the host is killed.
	Contained bool

	stop, markExited     func()
	exited, gone, reaped chan struct{}
	exit                 Exit
}

// Start starts the process without waiting for it to be running. A failure to
// execute spec.Path is reported by [Process.Wait].
func Start(spec Spec) (*Process, error) {
	spec.Grace = cmp.Or(spec.Grace, defaultGrace)
	if spec.Env == nil {
		spec.Env = os.Environ()
	}
	// With the token of reins serve, a confined agent could start one that is not.
	spec.Env = environ.Without(environ.Merge(spec.Env), "REINS_TOKEN")

	p := &Process{Contained: canKeep(), exit: Exit{Code: -1}, exited: make(chan struct{}), gone: make(chan struct{}), reaped: make(chan struct{})}
	p.markExited = sync.OnceFunc(func() { close(p.exited) })
	stdio, err := p.openPipes(spec)
	defer closeAll(stdio...)
	switch {
	case err != nil:
	case p.Contained || spec.Sandbox != nil:
		err = p.startKeeper(spec, stdio)
	default:
		p.startSession(spec, stdio)
	}
	if err != nil {
		closeAll(p.Stdin, p.Stdout, p.Stderr)
		return nil, err
	}
	return p, nil
}

// openPipes returns the child's standard input, output and error, as far as it could open them.
func (p *Process) openPipes(spec Spec) ([]*os.File, error) {
	child := make([]*os.File, 3)
	var errs [3]error
	if spec.Stdin {
		child[0], p.Stdin, errs[0] = os.Pipe()
	} else {
		child[0], errs[0] = os.Open(os.DevNull)
	}
	p.Stdout, child[1], errs[1] = os.Pipe()
	child[2] = child[1]
	if !spec.MergeOutput {
		p.Stderr, child[2], errs[2] = os.Pipe()
	}
	return child, cmp.Or(errs[:]...)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close() // It may be nil, or closed already.
	}
}

// descriptors returns those of the files that are not nil. They then block, as programs expect.
func descriptors(files ...*os.File) (fds []int) {
	for _, f := range files {
		if f != nil {
			fds = append(fds, int(f.Fd()))
		}
	}
	return fds
}

// Stop sends TERM to the whole tree, and KILL to what is left after the grace
// period. It does not block, and may be called again.
func (p *Process) Stop() { p.stop() }

// Exited is closed when the agent's own process has ended or failed to start.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Gone returns once the whole tree is gone. Any goroutine may call it, any
// number of times.
func (p *Process) Gone() Exit {
	<-p.gone
	return p.exit
}

// Wait is like [Process.Gone], and waits for the keeper to end as well. Each
// process needs one call.
func (p *Process) Wait() Exit {
	<-p.reaped
	return p.Gone()
}

// startSession does what it can of the keeper's work from within the host.
func (p *Process) startSession(spec Spec, stdio []*os.File) {
	var stopped atomic.Bool
	p.stop = func() { stopped.Store(true) }
	close(p.reaped)
	pid, err := spawn(spec, descriptors(stdio...), &syscall.SysProcAttr{Setsid: true})
	go func() {
		defer close(p.gone)
		defer p.markExited()
		if err != nil {
			p.exit.Err = startError(spec, err)
			return
		}
		// Polling leaves the agent unreaped, which keeps its pid, the session's id,
		// from being used again while the tree is ended.
		for pause := time.Millisecond; Alive(pid) && !stopped.Load(); pause = min(2*pause, 50*time.Millisecond) {
			time.Sleep(pause)
		}
		t := newTree(pid)
		ended := t.end(spec.Grace, func() bool {
			if !Alive(pid) {
				p.markExited()
			}
			return t.empty()
		})
		if !Alive(pid) {
			p.exit = exitOf(reap(pid))
		}
		if !ended {
			p.exit.Err = ErrSurvivors
		}
	}()
}

func spawn(spec Spec, stdio []int, sys *syscall.SysProcAttr) (int, error) {
	argv := append([]string{spec.Path}, spec.Args...)
	files := []uintptr{uintptr(stdio[0]), uintptr(stdio[1]), uintptr(stdio[2])}
	return syscall.ForkExec(spec.Path, argv, &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Files: files, Sys: sys})
}

// reap collects a child that has ended or is about to.
func reap(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// startError names what is at fault, since one errno stands for the folder, the
// executable and its interpreter alike.
func startError(spec Spec, err error) error {
	if spec.Dir != "" {
		if _, dirErr := os.Stat(spec.Dir + "/."); dirErr != nil {
			return &os.PathError{Op: "chdir", Path: spec.Dir, Err: errors.Unwrap(dirErr)}
		}
	}
	op := "start"
	if _, statErr := os.Stat(spec.Path); statErr == nil && errors.Is(err, syscall.ENOENT) {
		op = "start the interpreter of"
	}
	return &os.PathError{Op: op, Path: spec.Path, Err: err}
}
