package proc

import (
	"os"
	"slices"
	"sync"
	"syscall"
)

// A handle is the supervisor's end of a keeper.
type handle struct {
	pid int
	link
}

// spares has the keepers that were started ahead of need, by isolation.
var spares = [...]chan func() (handle, error){
	notIsolated: make(chan func() (handle, error), 1),
	isolated:    make(chan func() (handle, error), 1),
}

// Prepare begins to start the keeper of the next [Start], which will have a
// sandbox or not. A program may call it once, and then calls [Unprepare] before it exits.
func Prepare(sandboxed bool) {
	level := notIsolated
	if sandboxed {
		level = isolated
	}
	if canKeep() {
		launched := sync.OnceValues(func() (handle, error) { return launch(level) })
		spares[level] <- launched
		go launched() //nolint:errcheck // Its taker gets the error.
	}
}

// Unprepare ends the keepers that were started and not needed.
func Unprepare() {
	for _, spare := range spares {
		select {
		case launched := <-spare:
			if h, err := launched(); err == nil {
				h.close()
			}
		default:
		}
	}
}

// takeKeeper returns a spare keeper, or else a new one.
func takeKeeper(level isolation) (handle, error) {
	select {
	case launched := <-spares[level]:
		return launched()
	default:
		return launch(level)
	}
}

// loaderVariables are what the dynamic loader needs to run this executable again.
var loaderVariables = []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH"}

// launch starts a keeper, which waits to be told what to run.
func launch(level isolation) (h handle, err error) {
	env := []string{"GOMAXPROCS=1", "GODEBUG=containermaxprocs=0,updatemaxprocs=0"} // These keep the Go runtime small.
	for _, name := range loaderVariables {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	sys := &syscall.SysProcAttr{Setsid: true}
	self, err := executable()
	if err == nil && level != notIsolated {
		err = isolate(sys, level)
	}
	if err != nil {
		return h, err
	}
	ends, err := socketPair()
	if err != nil {
		return h, err
	}
	h.link = newLink(ends[0])
	// The Go runtime opens the null device in place of a standard descriptor that is closed.
	const closed = ^uintptr(0)
	files := slices.Repeat([]uintptr{closed}, max(descriptorsFor(level), linkFD+1))
	files[linkFD] = uintptr(ends[1])
	h.pid, err = syscall.ForkExec(self, []string{keeperName}, &syscall.ProcAttr{Env: env, Files: files, Sys: sys})
	syscall.Close(ends[1])
	if err != nil {
		h.file.Close()
		return h, err
	}
	if level != notIsolated {
		err = mapIDs(h.pid)
	}
	if err == nil {
		_, err = h.file.Write([]byte{byte(level)})
	}
	if err != nil {
		h.close()
	}
	return h, err
}

// descriptorsFor returns how many descriptors a keeper's table must have room for from its start. It holds
// one for each mount, and once it has several threads, the kernel takes many milliseconds to enlarge the table.
func descriptorsFor(level isolation) int {
	var limit syscall.Rlimit
	if level == notIsolated || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur/2, 256))
}

// socketPair opens two connected descriptors that no child inherits.
func socketPair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	return ends, err
}

// close ends a keeper that has nothing left to do, even one that is stopped.
func (h handle) close() {
	_ = syscall.Kill(h.pid, syscall.SIGKILL)
	h.file.Close()
	reap(h.pid)
}

// start gives a keeper the order to start, or closes it. From then on it shares in a pause.
func (h handle) start(order message) error {
	_ = syscall.Kill(h.pid, syscall.SIGCONT) // A spare may have been stopped.
	keepers.Lock()
	defer keepers.Unlock()
	if err := h.send(order); err != nil {
		h.close()
		return err
	}
	keepers.links[h.link] = true
	return nil
}

func (p *Process) startKeeper(spec Spec, stdio []*os.File) error {
	level := spec.Sandbox.isolation()
	order := message{kind: orderStart, text: encodeSpec(spec), files: descriptors(append(stdio, spec.Hold)...)}
	h, err := takeKeeper(level)
	if err != nil || h.start(order) != nil { // A spare may have waited for hours, and been killed meanwhile.
		if h, err = launch(level); err == nil {
			err = h.start(order)
		}
	}
	if err != nil {
		return os.NewSyscallError("start the process keeper", err)
	}
	// Once the keeper is reaped its pid may be another process's, so this is used up first.
	var stop sync.Once
	p.stop = func() {
		stop.Do(func() {
			h.shut()
			_ = syscall.Kill(h.pid, syscall.SIGCONT) // A stopped keeper would never notice.
		})
	}
	go func() {
		p.exit.Err = p.follow(spec, h)
		p.markExited()
		close(p.gone)
		stop.Do(func() {})
		keepers.Lock()
		delete(keepers.links, h.link)
		keepers.Unlock()
		h.close()
		close(p.reaped)
	}()
	return nil
}

// follow reads the keeper's reports until the tree is gone, and returns the error for its [Exit].
func (p *Process) follow(spec Spec, h handle) error {
	for {
		switch report := h.receive(); report.kind {
		case reportReady:
		case reportListeners:
			spec.Sandbox.Serve(report.files)
		case reportExited:
			p.exit = exitOf(syscall.WaitStatus(report.number))
			p.markExited()
		case reportFailed:
			if report.text != "" {
				return &SandboxError{report.text, syscall.Errno(report.number)}
			}
			return startError(spec, syscall.Errno(report.number))
		case reportGone:
			return nil
		case reportSurvivors:
			return ErrSurvivors
		default:
			t := newTree(h.pid)
			t.kill(t.empty)
			return ErrLost
		}
	}
}
