package proc

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/reins/reins/internal/base/environ"
)

// keeperName is the argv[0] that makes this executable a keeper.
const keeperName = "reins-keeper"

// linkFD is the keeper's end of its link. Its descriptors 0 to 2 are the null device.
const linkFD = 3

// rerunnable says that running this executable again reaches the init below.
var rerunnable bool

func init() {
	if len(os.Args) > 0 && os.Args[0] == keeperName {
		// The supervisor sends the isolation once it has given a new user namespace its ids.
		var level [1]byte
		if n, _ := syscall.Read(linkFD, level[:]); n == 1 && !privileged() {
			keep(isolation(level[0]))
		}
		syscall.Exit(0) // skips the exit hooks of race and coverage builds
	}
	rerunnable = isGoProgram() && !inPlugin()
}

func canKeep() bool { return rerunnable && !privileged() }

// privileged reports a set-id executable, which must not run whatever a caller
// writes to its link.
func privileged() bool {
	return os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid()
}

// inPlugin reports whether plugin.Open is running the caller's init. The stack
// is then deeper than init, doInit1, doInit, main and goexit.
func inPlugin() bool {
	var callers [16]uintptr
	const skip, depthInProgram, slack = 2, 5, 1
	return runtime.Callers(skip, callers[:]) > depthInProgram+slack
}

// A keeper is this process, when it runs as one.
type keeper struct {
	*tree
	supervisor link
	orders     chan message
	signalled  chan os.Signal
}

// keep is the keeper's whole life. It runs on the main thread, as every init does.
func keep(level isolation) {
	k := keeper{tree: newTree(os.Getpid()), supervisor: newLink(linkFD), orders: make(chan message), signalled: make(chan os.Signal, 1)}
	if level != notIsolated { // This comes first, since the supervisor waits for the answer.
		if err := prepareSandbox(level); err != nil {
			k.report(failure(err))
			return
		}
		ready := message{kind: reportReady}
		if canIntercept() {
			ready.number = 1
		}
		k.report(ready)
	}
	k.changed = make(chan os.Signal, 1)
	signal.Notify(k.signalled, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(k.changed, syscall.SIGCHLD)
	// The agent gets a group of its own so that its "kill 0" misses the keeper.
	sys := &syscall.SysProcAttr{Setpgid: true}
	becomeKeeper(sys)
	// It inherits neither the link nor what the supervisor inherited.
	for _, fd := range append(numberedFiles(descriptorDir), linkFD) {
		syscall.CloseOnExec(fd)
	}

	go func() {
		for {
			k.orders <- k.supervisor.receive()
		}
	}()
	var order message
	select {
	case order = <-k.orders:
	case <-k.signalled:
	}
	if order.kind != orderStart {
		return
	}
	spec := decodeSpec(order.text)
	var last message
	if err := k.start(spec, level, order.files, sys); err != nil {
		last = failure(err)
	} else {
		last = k.hold(spec.Grace)
	}
	if k.supervisor.send(last) != nil {
		_ = os.RemoveAll(spec.Scratch) // In a sandbox that only empties it, and a later run removes it.
	}
}

// report ignores errors: the keeper's work goes on without the supervisor.
func (k keeper) report(m message) { _ = k.supervisor.send(m) }

// failure is the report of an error that keeps the agent from starting.
func failure(err error) message {
	errno, _ := errors.AsType[syscall.Errno](err)
	report := message{kind: reportFailed, number: int(errno)}
	if inSandbox, ok := errors.AsType[*SandboxError](err); ok {
		report.text = inSandbox.Step
	}
	return report
}

// start makes any sandbox, and starts the agent with the first three of the files.
func (k keeper) start(spec Spec, level isolation, files []int, sys *syscall.SysProcAttr) (err error) {
	if len(files) < 3 {
		return syscall.EMFILE
	}
	if level != notIsolated {
		if err := enterSandbox(spec.Sandbox, k.supervisor, files[0]); err != nil {
			return err
		}
	}
	if !adoptsOrphans {
		self, _ := lookup(os.Getpid())
		k.marker = "REINS_TREE=" + strconv.Itoa(os.Getpid()) + "." + strconv.FormatInt(self.start, 10)
		k.markedSince = self.start
		spec.Env = environ.Merge(spec.Env, []string{k.marker}) // It takes the place of any outer keeper's.
	}
	k.agent, err = spawn(spec, files, sys)
	closeDescriptors(files[:3])
	return err
}

func closeDescriptors(fds []int) {
	for _, fd := range fds {
		syscall.Close(fd)
	}
}

// hold obeys orders until the agent exits or must stop. Then it ends the tree, and returns the last report.
func (k keeper) hold(grace time.Duration) message {
	forked := k.track()
	for running := true; running; {
		select {
		case <-forked:
			k.scan(table())
		case order := <-k.orders:
			switch order.kind {
			case orderPause:
				k.pause()
			case orderResume:
				k.resume()
			default:
				running = false
			}
		case <-k.changed:
			k.reapAll()
			running = k.agent != 0
		case <-k.signalled:
			running = false
		}
	}
	if k.end(grace, func() bool { return k.reapAll() && (adoptsOrphans || k.empty()) }) {
		return message{kind: reportGone}
	}
	return message{kind: reportSurvivors}
}

// reapAll collects the children that have ended, and reports whether none is
// left. If the agent is among them, it tells the supervisor.
func (k keeper) reapAll() bool {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return errors.Is(err, syscall.ECHILD)
		case pid == k.agent:
			k.report(message{kind: reportExited, number: int(status)})
			k.agent = 0
		}
	}
}

// numberedFiles lists the names in dir that are numbers.
func numberedFiles(dir string) (numbers []int) {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0) // a partial list is the best there is
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
