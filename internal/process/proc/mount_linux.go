package proc

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"
)

// The calls that make a mount first and attach it later. Package unix has them
// too, but importing it would delay the keeper.
const (
	sysOpenTree, sysMoveMount          = 428, 429
	sysFsopen, sysFsconfig, sysFsmount = 430, 431, 432
	sysMountSetattr                    = 442

	absolute                             = 0 // An absolute path needs no folder to start from.
	closeOnExec                          = 1
	atNoFollow, atEmptyPath, atRecursive = 0x100, 0x1000, 0x8000

	attrReadOnly, attrNoSetID, attrNoDevices = 1, 2, 4
)

// noMount stands in for the descriptor of a mount that needs none, or whose source has gone.
const noMount = -1

// checkMounting fails on a kernel that is too old for makeMounts, or has no overlays.
func checkMounting() error {
	overlay, err := call(sysFsopen, uintptr(cString("overlay")), closeOnExec)
	syscall.Close(overlay)
	return cmp.Or(err, setAttributes(absolute, "/proc", 0, attrNoDevices))
}

// makeMounts changes the keeper's view of the files to the one given.
func makeMounts(mounts []Mount) error {
	detached := slices.Repeat([]int{noMount}, len(mounts))
	defer closeDescriptors(detached)
	// Every source is taken first, since an earlier mount may cover it.
	take := func(i int, m Mount) (err error) {
		if m.Path != "/" {
			detached[i], err = detach(m)
		}
		return err
	}
	put := func(i int, m Mount) error { return attach(m, detached[i]) }
	seal := func(i int, m Mount) error {
		if m.Kind != Empty {
			return nil
		}
		return setAttributes(detached[i], "", atEmptyPath, attrReadOnly)
	}
	for _, step := range []func(int, Mount) error{take, put, seal} {
		for i, m := range mounts {
			if err := step(i, m); err != nil {
				return failed("mount "+strconv.Quote(m.Path)+" ("+string(m.Kind)+")", err)
			}
		}
	}
	return nil
}

func attributes(kind MountKind) uint64 {
	switch kind {
	case ReadOnly:
		return attrNoSetID | attrNoDevices | attrReadOnly
	case Device:
		return attrNoSetID | attrReadOnly
	case Terminals:
		return attrNoSetID
	}
	return attrNoSetID | attrNoDevices
}

// detach makes m without attaching it, and returns its descriptor.
func detach(m Mount) (fd int, err error) {
	switch m.Kind {
	case Link:
		return noMount, nil
	case Temporary:
		return newFileSystem(m.Kind, "tmpfs", "mode", "1777")
	case Empty:
		return newFileSystem(m.Kind, "tmpfs", "mode", "755")
	case Terminals:
		return newFileSystem(m.Kind, "devpts", "ptmxmode", "666")
	case Overlay, Removable:
		fd, err = newOverlay(m)
	default:
		fd, err = cloneTree(m)
	}
	if errors.Is(err, syscall.ENOENT) && m.Source == m.Path { // It was deleted just now, which leaves nothing to show or guard.
		return noMount, nil
	}
	return fd, err
}

func cloneTree(m Mount) (int, error) {
	const clone = 1
	fd, err := call(sysOpenTree, absolute, uintptr(cString(m.Source)), clone|syscall.O_CLOEXEC|atRecursive|atNoFollow)
	if err != nil {
		return noMount, err
	}
	return fd, setAttributes(fd, "", atEmptyPath|atRecursive, attributes(m.Kind))
}

func newOverlay(m Mount) (int, error) {
	// An option cannot hold every path, but can name a descriptor.
	var names []string
	for _, folder := range [...]string{m.Source, m.Changes, m.Work} {
		if folder == "" {
			return newFileSystem(ReadOnly, "overlay", "userxattr", "", "lowerdir", names[1]+":"+names[0])
		}
		fd, err := openPath(folder)
		if err != nil {
			return noMount, err
		}
		defer syscall.Close(fd)
		names = append(names, descriptorDir+"/"+strconv.Itoa(fd))
	}
	// Without volatile, leaving the sandbox would wait for the whole disk to be written out.
	return newFileSystem(m.Kind, "overlay", "userxattr", "", "volatile", "", "lowerdir", names[0], "upperdir", names[1], "workdir", names[2])
}

// newFileSystem takes its options as names and values in turn. A flag has an empty value.
func newFileSystem(kind MountKind, name string, options ...string) (int, error) {
	const setFlag, setString, create = 0, 1, 6
	system, err := call(sysFsopen, uintptr(cString(name)), closeOnExec)
	defer syscall.Close(system)
	for ; err == nil && len(options) > 0; options = options[2:] {
		if options[1] == "" {
			_, err = call(sysFsconfig, uintptr(system), setFlag, uintptr(cString(options[0])))
		} else {
			_, err = call(sysFsconfig, uintptr(system), setString, uintptr(cString(options[0])), uintptr(cString(options[1])))
		}
	}
	if err == nil {
		_, err = call(sysFsconfig, uintptr(system), create)
	}
	if err != nil {
		return noMount, err
	}
	return call(sysFsmount, uintptr(system), closeOnExec, uintptr(attributes(kind)))
}

// setAttributes also keeps what this machine mounts later from appearing there, writable.
func setAttributes(dir int, path string, flags uintptr, set uint64) error {
	change := struct{ set, clear, propagation, userNamespace uint64 }{set: set, propagation: syscall.MS_PRIVATE}
	_, err := call(sysMountSetattr, uintptr(dir), uintptr(cString(path)), flags, uintptr(unsafe.Pointer(&change)), unsafe.Sizeof(change))
	return err
}

// attach puts the detached mount at m's path, which it creates if need be.
func attach(m Mount, detached int) error {
	switch {
	case m.Path == "/":
		return setAttributes(absolute, "/", atRecursive, attributes(m.Kind))
	case m.Kind == Link:
		return cmp.Or(os.MkdirAll(parent(m.Path), 0o755), os.Symlink(m.Source, m.Path))
	case detached == noMount:
		return nil
	}
	err := moveMount(detached, m.Path)
	if !errors.Is(err, syscall.ENOENT) {
		return err
	}
	var stat syscall.Stat_t
	if err := syscall.Fstat(detached, &stat); err != nil {
		return err
	}
	if stat.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		err = os.MkdirAll(m.Path, 0o755)
	} else if err = os.MkdirAll(parent(m.Path), 0o755); err == nil {
		err = syscall.Mknod(m.Path, syscall.S_IFREG|0o644, 0)
	}
	if errors.Is(err, syscall.EEXIST) && m.Source == m.Path {
		return nil // It was replaced from outside just now, which would take the mount off a moment later too.
	}
	if errors.Is(err, syscall.EROFS) && (m.Kind == ReadOnly || m.Kind == Empty) {
		return nil // It was deleted from outside just now, which leaves nothing to hide.
	}
	if err != nil && !errors.Is(err, syscall.EEXIST) {
		return err
	}
	return moveMount(detached, m.Path)
}

func moveMount(detached int, path string) error {
	const fromDescriptor = 4
	_, err := call(sysMoveMount, uintptr(detached), uintptr(cString("")), absolute, uintptr(cString(path)), fromDescriptor)
	return err
}

func openPath(path string) (int, error) {
	const pathOnly = 0x200000
	return syscall.Open(path, pathOnly|syscall.O_CLOEXEC, 0)
}

// parent returns the folder of an absolute path, with its slash.
func parent(path string) string {
	for path[len(path)-1] != '/' {
		path = path[:len(path)-1]
	}
	return path
}
