package proc

import (
	"cmp"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

// isolate has sys start a keeper in new namespaces, with the privileges there that making a sandbox takes.
//
// The child shares our memory until it executes, which saves copying it. So it cannot
// wait for sys to give it ids, and gets them afterwards from mapIDs.
func isolate(sys *syscall.SysProcAttr, level isolation) error {
	sys.Cloneflags = syscall.CLONE_VM | syscall.CLONE_VFORK | syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC
	if level == isolated {
		sys.Cloneflags |= syscall.CLONE_NEWNET
	}
	sys.AmbientCaps = append([]uintptr{capSetPcap, capNetAdmin, capSysPtrace, capSysAdmin}, rootCapabilities...)
	return nil
}

// mapIDs makes a keeper the same user in its namespace. Root can use other users' files only if they exist there too.
func mapIDs(keeper int) error {
	write := func(name, text string) error {
		return os.WriteFile("/proc/"+strconv.Itoa(keeper)+"/"+name, []byte(text), 0)
	}
	same := func(first, count string) string { return first + " " + first + " " + count + "\n" }
	if os.Getuid() != 0 {
		return cmp.Or(write("setgroups", "deny"), write("uid_map", same(strconv.Itoa(os.Getuid()), "1")), write("gid_map", same(strconv.Itoa(os.Getgid()), "1")))
	}
	copyMap := func(name string) error {
		ours, err := os.ReadFile("/proc/self/" + name)
		var ranges []byte
		for numbers := split(ours, ' ', '\n'); len(numbers) >= 3; numbers = numbers[3:] {
			ranges = append(ranges, same(numbers[0], numbers[2])...)
		}
		return cmp.Or(err, write(name, string(ranges)))
	}
	return cmp.Or(copyMap("uid_map"), copyMap("gid_map"))
}

// prepareSandbox does what every sandbox needs, and so shows whether the machine allows one.
func prepareSandbox(level isolation) error {
	err := cmp.Or(syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""), checkMounting())
	if err == nil && level == isolated {
		err = raiseLoopback()
	}
	return failed("mount in a user namespace", err)
}

func raiseLoopback() error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	request := struct {
		name  [syscall.IFNAMSIZ]byte
		flags uint16
		_     [22]byte
	}{name: [syscall.IFNAMSIZ]byte{'l', 'o'}, flags: syscall.IFF_UP}
	_, err = call(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request)))
	return err
}

// enterSandbox completes the sandbox for what the calling thread starts next, with the given standard input.
func enterSandbox(s *Sandbox, supervisor link, stdin int) error {
	if err := makeMounts(s.Mounts); err != nil {
		return err
	}
	if err := sendListeners(s.Ports, supervisor); err != nil {
		return failed("listen on the sandbox's loopback", err)
	}
	reopenNull(stdin)
	allowRemovals(s.Mounts)
	return failed("give up the sandbox's privileges", cmp.Or(dropPrivileges(), hideSockets()))
}

// sendListeners listens on each port, over IPv4 and any IPv6, and gives the sockets to the supervisor.
func sendListeners(ports []int, supervisor link) error {
	if len(ports) == 0 {
		return nil
	}
	var listeners []int
	listen := func(family int, address syscall.Sockaddr) error {
		fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		if err == nil {
			err = syscall.Bind(fd, address)
		}
		if err != nil {
			return err
		}
		listeners = append(listeners, fd)
		return syscall.Listen(fd, 4096)
	}
	for _, port := range ports {
		if err := listen(syscall.AF_INET, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
			return err
		}
		_ = listen(syscall.AF_INET6, &syscall.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}})
	}
	defer closeDescriptors(listeners)
	return supervisor.send(message{kind: reportListeners, files: listeners})
}

// reopenNull swaps this machine's null device, whose mode root could change, for the sandbox's.
func reopenNull(fd int) {
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFCHR {
		return
	}
	if null, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err == nil {
		_ = syscall.Dup3(null, fd, syscall.O_CLOEXEC) // Both are open.
		syscall.Close(null)
	}
}
