package proc

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// maxStopWait bounds the wait for a tree to stop. A process in the kernel may take any time.
const maxStopWait = time.Second

// keepers has the links of those that have a tree. It is locked while one is told what to run, and during a pause.
var keepers = struct {
	sync.Mutex
	links map[link]bool
}{links: map[link]bool{}}

// resumed is when the last pause ended, or the zero time while there is one.
var resumed atomic.Pointer[time.Time]

// LastPaused returns the last moment at which the trees were paused, or the zero time.
func LastPaused() time.Time {
	switch at := resumed.Load(); {
	case at == nil:
		return time.Time{}
	case at.IsZero():
		return time.Now()
	default:
		return *at
	}
}

// ShareSuspension makes SIGTSTP, which Ctrl-Z sends, stop every tree together
// with this process, until SIGCONT. The trees are in other sessions, where the
// terminal does not reach them. It is for a command to call, and not a library.
var ShareSuspension = sync.OnceFunc(func() {
	if self, _ := lookup(os.Getpid()); self.ignoresSuspension {
		return // As it does in a shell's $(...), which could not continue it.
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		for sig := range signals {
			// A signal that is waiting came later, and overrules this one.
			if sig == syscall.SIGTSTP && underJobControl() && len(signals) == 0 {
				suspend(signals)
			}
		}
	}()
})

// suspend stops the trees and this process, and returns once all have been continued.
func suspend(signals <-chan os.Signal) {
	keepers.Lock()
	defer keepers.Unlock()
	resumed.Store(new(time.Time))
	orderAllKeepers(orderPause)
	// Go cannot give SIGTSTP its default action back.
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	for sig := range signals {
		if sig == syscall.SIGCONT {
			break
		}
	}
	orderAllKeepers(orderResume)
	resumed.Store(new(time.Now()))
}

// underJobControl reports whether a shell could continue this process's group.
// Where none could, as under "ssh -t", the system too ignores SIGTSTP.
func underJobControl() bool {
	e, ok := lookup(os.Getpid())
	group, session := e.group, e.session
	for ok && e.group == group {
		e, ok = lookup(e.parent)
	}
	return ok && e.session == session
}

func orderAllKeepers(order string) {
	for l := range keepers.links {
		_ = l.send(message{kind: order}) // A link that is shut has a tree that is ending.
	}
}

// pause stops every member that is running. Parents stop before their children,
// so that a shell does not see its command stop and take it for finished.
func (t *tree) pause() {
	deadline := time.Now().Add(maxStopWait)
	told := map[identity]bool{}
	for more := true; more; { // A member may fork before it stops.
		more = false
		members := t.members()
		slices.SortFunc(members, func(a, b entry) int { return cmp.Or(cmp.Compare(a.start, b.start), a.pid-b.pid) })
		for _, e := range members {
			if e.dead || e.stopped || told[e.identity] {
				continue
			}
			told[e.identity] = true
			t.paused = append(t.paused, e.identity)
			send(e.identity, syscall.SIGSTOP)
			for e.running() && time.Now().Before(deadline) {
				time.Sleep(100 * time.Microsecond)
			}
			more = time.Now().Before(deadline)
		}
	}
}

// resume continues what pause stopped, children first.
func (t *tree) resume() {
	for _, id := range slices.Backward(t.paused) {
		send(id, syscall.SIGCONT)
	}
	t.paused = nil
}

func (id identity) running() bool {
	e, ok := lookup(id.pid)
	return ok && e.identity == id && !e.dead && !e.stopped
}
