package proc

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"syscall"
)

// A handle is the supervisor's end of a keeper.
type handle struct {
	pid              int
	control, reports *os.File
	// err says that the keeper could not be started.
	err error
}

// spare has the keeper that [Prepare] began, until it is taken.
var spare = make(chan func() handle, 1)

// Prepare begins to start the keeper of the next [Start]. A program may call it
// once, and then calls [Unprepare] before it exits.
func Prepare() {
	if canKeep() {
		launched := sync.OnceValue(launch)
		spare <- launched
		go launched()
	}
}

// Unprepare ends the keeper that [Prepare] began, if it was not needed.
func Unprepare() {
	select {
	case launched := <-spare:
		launched().close()
	default:
	}
}

// launch starts a keeper, which waits to be told what to run.
func launch() handle {
	var pipes plumbing
	pipes.null()
	pipes.repeat()
	pipes.repeat()
	h := handle{control: pipes.connect(socketPair, 0), reports: pipes.fromChild()}
	self, err := executable()
	if h.err = cmp.Or(pipes.err, err); h.err == nil {
		h.pid, h.err = syscall.ForkExec(self, []string{keeperName}, &syscall.ProcAttr{
			Env:   keeperEnv(),
			Files: pipes.child,
			Sys:   &syscall.SysProcAttr{Setsid: true},
		})
	}
	pipes.release(h.err != nil)
	return h
}

// close ends a keeper that has nothing left to do, even one that is stopped.
func (h handle) close() {
	if h.err == nil {
		_ = syscall.Kill(h.pid, syscall.SIGKILL)
		h.control.Close()
		h.reports.Close()
		reap(h.pid)
	}
}

// give sends the keeper its files, and closes h if it cannot.
func (h handle) give(files []uintptr) error {
	err := h.err
	if err == nil {
		err = sendFiles(h.control, files)
	}
	if err != nil {
		h.close()
	}
	return err
}

// engage returns a keeper that has been given files.
func engage(files []uintptr) (handle, error) {
	select {
	case launched := <-spare:
		// It may have waited for hours, and been killed or stopped meanwhile.
		if h := launched(); h.give(files) == nil {
			_ = syscall.Kill(h.pid, syscall.SIGCONT)
			return h, nil
		}
	default:
	}
	h := launch()
	return h, h.give(files)
}

func (p *Process) startKeeper(spec Spec, pipes *plumbing) error {
	files := slices.Clip(pipes.child)
	if spec.Hold != nil {
		files = append(files, spec.Hold.Fd())
	}
	h, err := engage(files)
	if err != nil {
		return os.NewSyscallError("start the process keeper", err)
	}
	var reaping sync.Once // after which the pid may be another process's
	p.stop = func() {
		h.control.Close()
		// A stopped keeper would never see the socket close.
		reaping.Do(func() { _ = syscall.Kill(h.pid, syscall.SIGCONT) })
	}
	go func() {
		// The write fails only if the keeper is stopped or lost, and its
		// reports tell which.
		_, _ = h.control.Write(encodeSpec(spec))
		p.follow(spec, h.pid, h.reports)
		close(p.gone)
		reaping.Do(func() {})
		h.close()
		close(p.reaped)
	}()
	return nil
}

// follow reads the keeper's reports until the tree is gone.
func (p *Process) follow(spec Spec, keeper int, reports *os.File) {
	exited := sync.OnceFunc(func() { close(p.exited) })
	defer exited()
	p.exit.Code = -1
	for {
		switch kind, value := readReport(reports); kind {
		case reportFailed:
			p.exit.Err = startError(spec, syscall.Errno(value))
			return
		case reportExited:
			p.exit = exitOf(syscall.WaitStatus(value))
			exited()
		case reportGone:
			return
		case reportSurvivors:
			p.exit.Err = ErrSurvivors
			return
		default:
			p.exit.Err = ErrLost
			t := &tree{session: keeper}
			t.kill(t.empty, nil)
			return
		}
	}
}
