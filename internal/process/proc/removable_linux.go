package proc

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"unsafe"
)

// The kernel removes no folder that is a mount point, so rm -r would empty a
// [Removable] overlay and then fail. A seccomp filter therefore has each removal
// of a folder wait for the keeper, which first takes such an overlay off.
// The filter guards nothing: every call that the keeper does not understand goes ahead.

// sysRmdir is amd64's older call for removing a folder. Arm64 has only unlinkat.
const sysRmdir = 84

// The instructions of a filter, and its answers.
const (
	load, jumpIfEqual, jumpIfSet, answer = 0x20, 0x15, 0x45, 0x06
	notify, allow                        = 0x7fc00000, 0x7fff0000
)

// canIntercept reports whether the kernel lets calls wait for the keeper. It does not
// if some already wait for another program, such as a container's runtime or an outer keeper.
func canIntercept() bool {
	if mode, _ := call(syscall.SYS_PRCTL, syscall.PR_GET_SECCOMP); mode == 0 { // There is no filter yet.
		return true
	}
	listener, err := addFilter([]syscall.SockFilter{{Code: answer, K: allow}})
	syscall.Close(listener)
	return err == nil
}

// allowRemovals intercepts the removals of what the calling thread starts next, if a mount needs that.
func allowRemovals(mounts []Mount) {
	var overlays []*os.File // The process could change where their paths lead.
	for _, m := range mounts {
		if m.Kind != Removable {
			continue
		}
		if overlay, err := os.Open(m.Path); err == nil {
			overlays = append(overlays, overlay)
		}
	}
	if len(overlays) == 0 {
		return
	}
	listener, err := addFilter(removalFilter())
	if err != nil {
		return // The overlays still work, and can be emptied.
	}
	ready := make(chan struct{})
	go func() {
		runtime.LockOSThread() // A thread that is made later would lack the privilege to unmount.
		close(ready)
		for {
			answerRemoval(listener, overlays)
		}
	}()
	<-ready
}

// removalFilter has rmdir wait, and unlinkat if it is for a folder. A jump says how many instructions to skip.
func removalFilter() []syscall.SockFilter {
	const numberAt, thirdArgumentAt, atRemoveDir = 0, 32, 0x200
	var rmdirJump uint8
	if runtime.GOARCH == "amd64" {
		rmdirJump = 3
	}
	return []syscall.SockFilter{
		{Code: load, K: numberAt},
		{Code: jumpIfEqual, K: sysRmdir, Jt: rmdirJump},
		{Code: jumpIfEqual, K: syscall.SYS_UNLINKAT, Jf: 3},
		{Code: load, K: thirdArgumentAt},
		{Code: jumpIfSet, K: atRemoveDir, Jf: 1},
		{Code: answer, K: notify},
		{Code: answer, K: allow},
	}
}

// addFilter puts a filter on the calling thread, and returns the descriptor at which its calls wait.
func addFilter(filter []syscall.SockFilter) (listener int, err error) {
	const setFilter, noSlowdown, newListener, holdSignals = 1, 4, 8, 32
	sysSeccomp, known := map[string]uintptr{"amd64": 317, "arm64": 277}[runtime.GOARCH]
	if !known {
		return -1, syscall.ENOSYS
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// A signal whose handler lacks SA_RESTART fails a waiting call with EINTR.
	// Since Linux 5.19 that can be ruled out, but only from when the keeper has received the call.
	listener, err = call(sysSeccomp, setFilter, noSlowdown|newListener|holdSignals, uintptr(unsafe.Pointer(&program)))
	if errors.Is(err, syscall.EINVAL) {
		return call(sysSeccomp, setFilter, noSlowdown|newListener, uintptr(unsafe.Pointer(&program)))
	}
	return listener, err
}

// A removal is the kernel's seccomp_notif.
type removal struct {
	id            uint64
	thread, _     uint32
	number, _     uint32
	_             uint64
	first, second uint64 // its arguments
	_             [4]uint64
}

// answerRemoval waits for one, and lets it go ahead unless it is of an overlay that holds something.
func answerRemoval(listener int, overlays []*os.File) {
	const receive, send, goAhead = 0xc0502100, 0xc0182101, 1
	var r removal
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(listener), receive, uintptr(unsafe.Pointer(&r))); errno != 0 {
		return // A signal has interrupted it, or us.
	}
	reply := struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}{id: r.id, flags: goAhead}
	folder, _ := os.Lstat(r.path()) // A missing one is the same as no overlay.
	for _, overlay := range overlays {
		if info, err := overlay.Stat(); err == nil && os.SameFile(info, folder) && !takeOffIfEmpty(overlay) {
			reply.errno = -int32(syscall.ENOTEMPTY) // On this, and not on EBUSY, tools go on to empty it.
			reply.flags = 0
		}
	}
	_, _ = call(syscall.SYS_IOCTL, uintptr(listener), send, uintptr(unsafe.Pointer(&reply))) // The caller may have gone.
}

// path returns one by which the keeper reaches the folder, or "" if it may not read the caller's memory.
func (r removal) path() string {
	const atWorkingFolder = -100
	thread := "/proc/" + strconv.Itoa(int(r.thread))
	start, address := "/cwd/", r.first
	if r.number != sysRmdir {
		address = r.second
		if fd := int32(r.first); fd != atWorkingFolder {
			start = "/fd/" + strconv.Itoa(int(fd)) + "/"
		}
	}
	memory, err := os.Open(thread + "/mem")
	if err != nil {
		return ""
	}
	defer memory.Close()
	text := make([]byte, syscall.PathMax)
	_, _ = memory.ReadAt(text, int64(address)) // The memory may end after the path.
	switch end := slices.Index(text, 0); {
	case end <= 0:
		return ""
	case text[0] == '/':
		return string(text[:end])
	default:
		return thread + start + string(text[:end])
	}
}

func takeOffIfEmpty(overlay *os.File) (empty bool) {
	path := descriptorDir + "/" + strconv.Itoa(int(overlay.Fd()))
	if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
		return false
	}
	_ = syscall.Unmount(path, syscall.MNT_DETACH) // If it stays, the removal says so.
	return true
}
