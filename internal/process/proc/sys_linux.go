package proc

import (
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

const (
	descriptorDir = "/proc/self/fd"
	receiveFlags  = syscall.MSG_CMSG_CLOEXEC
)

// adoptsOrphans is false only in tests, which then meet what macOS does.
var adoptsOrphans = true

// Widen enlarges a pipe to 1 MiB if the system allows. Each user has a budget
// of pipe pages, past which all their new pipes are tiny, so call it only for a
// pipe that has been seen to fill.
func Widen(f *os.File) {
	const setPipeSize = 1031
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = call(syscall.SYS_FCNTL, fd, setPipeSize, 1<<20) })
	}
}

// executable works even after the file has been replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

// isGoProgram must be called from init, which a Go library in a C program runs
// off the main thread.
func isGoProgram() bool { return syscall.Gettid() == syscall.Getpid() }

// call makes a system call that does not block.
//
//go:uintptrescapes
func call(number uintptr, args ...uintptr) (int, error) {
	var all [6]uintptr
	copy(all[:], args)
	result, _, errno := syscall.RawSyscall6(number, all[0], all[1], all[2], all[3], all[4], all[5])
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

func cString(text string) unsafe.Pointer { return unsafe.Pointer(&append([]byte(text), 0)[0]) }

// becomeKeeper prepares the calling thread to start the agent with sys. None of its calls can fail.
func becomeKeeper(sys *syscall.SysProcAttr) {
	const setChildSubreaper, setMask, maskSize = 36, 2, 8
	sys.Pdeathsig = syscall.SIGKILL
	if adoptsOrphans {
		_, _ = call(syscall.SYS_PRCTL, setChildSubreaper, 1)
	}
	_, _ = call(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(cString(keeperName))) // in place of "exe"

	// Exec resets the signals that have a handler. These have none, and would
	// stay ignored if the supervisor ignored them. The mask is inherited too.
	var zero [8]uint64
	for _, sig := range [...]syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT} {
		_, _ = call(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&zero)), 0, maskSize)
	}
	_, _ = call(syscall.SYS_RT_SIGPROCMASK, setMask, uintptr(unsafe.Pointer(&zero)), 0, maskSize)
}

// track returns a channel that fires when the tree needs a scan. A subreaper
// needs none, since every orphan comes back to it.
func (*tree) track() <-chan time.Time {
	if adoptsOrphans {
		return nil
	}
	return time.Tick(50 * time.Millisecond)
}

func table() (entries []entry) {
	for _, pid := range numberedFiles("/proc") {
		if e, ok := lookup(pid); ok {
			entries = append(entries, e)
		}
	}
	return entries
}

// environmentOf returns a process's environment. again says that it showed none, and may do so later.
func environmentOf(pid int) (env []string, again bool) {
	block, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return split(block, 0), err == nil && len(block) == 0
}

func lookup(pid int) (entry, bool) {
	const state, parent, group, session, threads, start, ignored = 0, 1, 2, 3, 17, 19, 30
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, false
	}
	defer syscall.Close(fd)
	stat := make([]byte, 1024)
	n, _ := syscall.Read(fd, stat) // A process that has gone has no fields.
	stat = stat[:max(n, 0)]
	// The name, in brackets, may hold anything, so fields count from its end.
	at := len(stat)
	for at > 0 && stat[at-1] != ')' {
		at--
	}
	fields := split(stat[at:], ' ')
	if len(fields) <= ignored {
		return entry{}, false
	}
	return entry{
		identity: identity{pid, int64(numberIn(fields[start]))},
		parent:   numberIn(fields[parent]),
		group:    numberIn(fields[group]),
		session:  numberIn(fields[session]),
		// A process whose first thread has ended shows as a zombie too.
		dead:    (fields[state] == "Z" || fields[state] == "X") && numberIn(fields[threads]) <= 1,
		stopped: fields[state] == "T" || fields[state] == "t",

		ignoresSuspension: numberIn(fields[ignored])&suspensionBit != 0,
	}, true
}
