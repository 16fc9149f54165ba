package proc

import (
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	adoptsOrphans = false
	descriptorDir = "/dev/fd"
	receiveFlags  = 0
)

// Widen does nothing on macOS, which sizes pipes by itself.
func Widen(*os.File) {}

func executable() (string, error) { return os.Executable() }

func isGoProgram() bool {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "-buildmode" {
				return s.Value == "exe" || s.Value == "pie"
			}
		}
	}
	return true
}

// CanHideSockets is false, as only Linux has the sandbox.
func CanHideSockets() bool { return false }

func canIntercept() bool                            { return false }
func isolate(*syscall.SysProcAttr, isolation) error { return syscall.ENOSYS }
func mapIDs(int) error                              { return syscall.ENOSYS }
func prepareSandbox(isolation) error                { return syscall.ENOSYS }
func enterSandbox(*Sandbox, link, int) error        { return syscall.ENOSYS }

// becomeKeeper gives a handler to the signals that have none, so that exec
// resets them even if the supervisor ignored them.
func becomeKeeper(*syscall.SysProcAttr) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT)
}

// track returns a channel that fires when the tree needs a scan: soon after a
// member forks, and every second. An orphan goes to launchd, so one whose
// session is new and whose parent ends between two scans is left to the marker.
func (t *tree) track() <-chan time.Time {
	queue, err := unix.Kqueue()
	if err == nil {
		t.watch = func(pid int) {
			change := unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD | unix.EV_CLEAR, Fflags: unix.NOTE_FORK}
			_, _ = unix.Kevent(queue, []unix.Kevent_t{change}, nil, nil) // it may have ended already
		}
	}
	forked := make(chan time.Time)
	go func() {
		var events [64]unix.Kevent_t
		for {
			forked <- time.Now()
			if _, err := unix.Kevent(queue, nil, events[:], &unix.Timespec{Sec: 1}); err != nil && !errors.Is(err, unix.EINTR) {
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return forked
}

func table() (entries []entry) {
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range procs {
		if procs[i].Proc.P_pid > 0 {
			entries = append(entries, entryOf(&procs[i]))
		}
	}
	return entries
}

func lookup(pid int) (entry, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, false
	}
	return entryOf(info), true
}

// environmentOf returns a process's arguments and environment. again says that it showed none, and may do so later.
func environmentOf(pid int) (env []string, again bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(info.Eproc.Ucred.Uid) != os.Geteuid() {
		return nil, false
	}
	block, err := unix.SysctlRaw("kern.procargs2", pid)
	return split(block, 0), err != nil
}

func entryOf(info *unix.KinfoProc) entry {
	const stopped, zombie = 4, 5
	pid := int(info.Proc.P_pid)
	session, _ := unix.Getsid(pid) // a zombie has none
	return entry{
		identity: identity{pid, info.Proc.P_starttime.Nano()},
		parent:   int(info.Eproc.Ppid),
		group:    int(info.Eproc.Pgid),
		session:  session,
		dead:     info.Proc.P_stat == zombie,
		stopped:  info.Proc.P_stat == stopped,

		ignoresSuspension: info.Proc.P_sigignore&suspensionBit != 0,
	}
}
