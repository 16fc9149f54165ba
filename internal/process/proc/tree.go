package proc

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/reins/reins/internal/base/environ"
)

// maxKillWait bounds the wait for processes that KILL does not end: another
// user's, or those stuck in the kernel.
const maxKillWait = 10 * time.Second

// An identity names one process for good, where a pid alone may be reused.
type identity struct {
	pid   int
	start int64
}

// hidden is the start of an unreaped child that the process table does not show.
const hidden = -1

// An entry is a row of the system's process table.
type entry struct {
	identity
	parent, group, session int
	dead, stopped          bool
	// ignoresSuspension says that it has set SIGTSTP to be ignored.
	ignoresSuspension bool
}

// suspensionBit is SIGTSTP in a mask of signals.
const suspensionBit = 1 << (syscall.SIGTSTP - 1)

// Alive reports whether pid is a process that has not ended. A zombie has.
func Alive(pid int) bool {
	e, ok := lookup(pid)
	return ok && !e.dead
}

// AncestorHas reports whether this process, or one above it whose environment can
// be read, was started with the variable set.
func AncestorHas(name string) bool {
	for pid := os.Getpid(); pid > 0; {
		if env, _ := environmentOf(pid); environ.Get(env, name) != "" {
			return true
		}
		process, _ := lookup(pid) // One that has gone has no parent.
		pid = process.parent
	}
	return false
}

// A tree is a session and everything seen to descend from it. The session's
// leader is this process or its unreaped child, so its id cannot be reused.
type tree struct {
	session int
	// known has the members at the last scan.
	known map[identity]bool
	// sessions has the members' sessions, which hold the orphans that were never
	// seen. Each has the number of scans since it last had a member.
	sessions map[int]int
	// marker, unless empty, is an entry of the agent's environment, which no process older than markedSince
	// can have. It finds the orphans of sessions that were never seen, where the keeper cannot adopt them.
	marker      string
	markedSince int64
	// strays has those orphans and their descendants, whose sessions may be those of other programs.
	strays map[identity]bool

	watch   func(pid int)  // is told of each new member
	changed chan os.Signal // fires when a child has ended, unless it is nil
	agent   int            // our unreaped child, or 0
	paused  []identity     // in the order in which they were stopped
}

func newTree(session int) *tree {
	return &tree{session: session, sessions: map[int]int{}, watch: func(int) {}}
}

// scan brings the tree up to date, and returns its members other than this process, zombies included.
func (t *tree) scan(rows []entry) []entry {
	t.forgetEndedSessions(rows)
	if t.agent != 0 && !slices.ContainsFunc(rows, func(e entry) bool { return e.pid == t.agent }) {
		// The table can be set to hide processes that forbid tracing.
		rows = append(rows, entry{identity: identity{t.agent, hidden}, session: t.session})
	}
	members := withDescendants(rows, func(e entry) bool {
		_, remembered := t.sessions[e.session]
		return e.session == t.session || remembered || t.known[e.identity]
	})
	for _, e := range members {
		if !t.known[e.identity] {
			t.watch(e.pid)
		}
		if e.session > 0 { // It is not always to be had.
			t.sessions[e.session] = 0
		}
	}
	t.known = identities(members)
	self := os.Getpid()
	return slices.DeleteFunc(members, func(e entry) bool { return e.pid == self })
}

func identities(rows []entry) map[identity]bool {
	set := make(map[identity]bool, len(rows))
	for _, e := range rows {
		set[e.identity] = true
	}
	return set
}

// forgetEndedSessions drops the sessions whose ids may pass, or have passed, to others.
func (t *tree) forgetEndedSessions(rows []entry) {
	for session := range t.sessions {
		t.sessions[session]++
		// One scan can miss a whole session, as a parent forks and ends.
		if t.sessions[session] > 2 {
			delete(t.sessions, session)
		}
	}
	for _, e := range rows {
		if e.pid == e.session && !t.known[e.identity] {
			delete(t.sessions, e.session)
		}
	}
}

// members is like scan, and looks for strays too, which costs more.
func (t *tree) members() []entry {
	rows := table()
	members := t.scan(rows)
	rows = slices.DeleteFunc(rows, func(e entry) bool { return t.known[e.identity] })
	strays := withDescendants(rows, func(e entry) bool { return t.strays[e.identity] || t.marks(e) })
	t.strays = identities(strays)
	return append(members, strays...)
}

// marks reports whether the process was started with the marker.
func (t *tree) marks(e entry) bool {
	if t.marker == "" || e.dead || e.start < t.markedSince {
		return false
	}
	// A process shows no environment in the middle of an exec, which is where
	// one that has just been started is likely to be.
	const tries = 50
	env, again := environmentOf(e.pid)
	for try := 1; again && try < tries && Alive(e.pid); try++ {
		time.Sleep(2 * time.Millisecond)
		env, again = environmentOf(e.pid)
	}
	return slices.Contains(env, t.marker)
}

// withDescendants returns the rows that are chosen, and all that descend from them.
func withDescendants(rows []entry, chosen func(entry) bool) (found []entry) {
	children := map[int][]entry{}
	for _, e := range rows {
		if chosen(e) {
			found = append(found, e)
		} else {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	for i := 0; i < len(found); i++ {
		for _, child := range children[found[i].pid] {
			// The table is not read in one instant. A child older than its
			// parent belonged to an earlier owner of that pid.
			if child.start >= found[i].start {
				found = append(found, child)
			}
		}
		delete(children, found[i].pid)
	}
	return found
}

func (t *tree) empty() bool {
	return !slices.ContainsFunc(t.members(), func(e entry) bool { return !e.dead })
}

// end sends TERM, and after grace KILL, until gone says that nothing is left.
// It reports the last answer of gone.
func (t *tree) end(grace time.Duration, gone func() bool) bool {
	self, warned := os.Getpid(), map[identity]bool{}
	first := true
	return t.repeat(grace, gone, func() {
		for _, e := range t.members() {
			// A later process is most likely its parent's clean-up, and is left
			// to finish. A later orphan was missed by the first round, so it gets TERM now.
			if !warned[e.identity] && (first || e.parent == self) {
				warned[e.identity] = true
				send(e.identity, syscall.SIGTERM, syscall.SIGCONT)
			}
		}
		first = false
	}) || t.kill(gone)
}

func (t *tree) kill(gone func() bool) bool {
	self := os.Getpid()
	return t.repeat(maxKillWait, gone, func() {
		for _, e := range t.members() {
			// A process that keeps forking and exiting is gone before the table shows
			// it, so its whole group is killed. Our unreaped child keeps that id from reuse.
			if e.parent == self && e.dead && e.group > 1 && e.group != self {
				_ = syscall.Kill(-e.group, syscall.SIGKILL)
			}
			send(e.identity, syscall.SIGKILL)
		}
	})
}

// repeat runs round at growing intervals, and when a child ends, until gone or
// until limit has passed since the first round.
func (t *tree) repeat(limit time.Duration, gone func() bool, round func()) bool {
	var deadline time.Time
	for pause := 5 * time.Millisecond; !gone(); pause = min(2*pause, 200*time.Millisecond) {
		if !deadline.IsZero() && time.Now().After(deadline) {
			return false
		}
		round()
		deadline = cmp.Or(deadline, time.Now().Add(limit))
		select {
		case <-t.changed:
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
	return true
}

// send signals the process unless its pid has passed to another. Where the
// system has process handles, FindProcess takes one, so the check cannot go stale.
func send(id identity, signals ...syscall.Signal) {
	p, err := os.FindProcess(id.pid)
	if err != nil {
		return
	}
	if e, _ := lookup(id.pid); e.identity == id || id.start == hidden {
		for _, sig := range signals {
			_ = p.Signal(sig) // what cannot be signalled is a survivor in the end
		}
	}
	_ = p.Release()
}

// split returns the parts of text between its separators, but for the empty ones. Package strings would delay the keeper.
func split(text []byte, separators ...byte) (parts []string) {
	start := 0
	for end, c := range append(text, separators[0]) {
		if slices.Contains(separators, c) {
			if end > start {
				parts = append(parts, string(text[start:end]))
			}
			start = end + 1
		}
	}
	return parts
}
