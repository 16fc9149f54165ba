package proc

import (
	"errors"
	"sync"
	"syscall"
)

// A Sandbox gives a process its own users, files, processes and network. Its
// keeper is process 1 there, so the kernel ends the whole tree if the keeper dies.
type Sandbox struct {
	// Mounts are made in order. The first is the root, read-only or writable.
	Mounts []Mount
	// SharedNetwork keeps this machine's network, in place of an empty one.
	SharedNetwork bool
	// Ports get listeners on the sandbox's loopback before the process starts.
	Ports []int
	// Serve is given the descriptors of those listeners, and must close them. It must not block.
	Serve func(listeners []int)
}

// A Mount puts something at a path of the sandbox. Paths are absolute and real.
type Mount struct {
	Kind MountKind
	Path string
	// Source is the path on this machine, or the text of a link.
	Source string
	// Changes takes what is written to an overlay, and Work is its empty work
	// folder. An overlay with no Work shows the changes, and is read-only.
	Changes, Work string
}

// A MountKind says what a [Mount] puts at its path.
type MountKind string

// The kinds of mount.
const (
	ReadOnly  MountKind = "read-only" // Source, with the mounts below it
	Writable  MountKind = "writable"  // the same, for writing too
	Overlay   MountKind = "overlay"   // Source, whose changes go elsewhere
	Removable MountKind = "removable" // the same, but its folder can be removed once it is empty
	Temporary MountKind = "temporary" // a new folder in memory
	Empty     MountKind = "empty"     // a read-only folder, with only the later mounts in it
	Device    MountKind = "device"    // the device Source; no other mount allows one
	Terminals MountKind = "terminals" // a new set of pseudo-terminals
	Link      MountKind = "link"      // a symbolic link
)

// A SandboxError says that a sandbox could not be made.
type SandboxError struct {
	// Step is what was being done, such as "make the namespaces".
	Step string
	Err  error
}

func (e *SandboxError) Error() string { return "cannot " + e.Step + ": " + e.Err.Error() }
func (e *SandboxError) Unwrap() error { return e.Err }

// failed returns the error of a step, or nil.
func failed(step string, err error) error {
	if err == nil {
		return nil
	}
	return &SandboxError{step, err}
}

// An isolation is the set of namespaces that a keeper is started in.
type isolation byte

const (
	notIsolated isolation = iota
	isolatedButNetwork
	isolated
)

func (s *Sandbox) isolation() isolation {
	switch {
	case s == nil:
		return notIsolated
	case s.SharedNetwork:
		return isolatedButNetwork
	}
	return isolated
}

// CanSandbox returns a [*SandboxError] if this machine allows no [Sandbox]. It
// finds out once, by starting the keeper that the next sandbox then uses.
var CanSandbox = sync.OnceValue(func() error {
	if !canKeep() {
		return &SandboxError{"start a keeper", errors.New("this program is set-id, or is not a Go executable")}
	}
	h, err := takeKeeper(isolated)
	if err != nil {
		return &SandboxError{"make a user namespace", err}
	}
	report := h.receive()
	if report.kind == reportReady {
		intercepts = report.number == 1
		spares[isolated] <- func() (handle, error) { return h, nil }
		return nil
	}
	h.close()
	if report.kind == reportFailed {
		return &SandboxError{report.text, syscall.Errno(report.number)}
	}
	return &SandboxError{"start a keeper in a user namespace", syscall.EPIPE}
})

// intercepts is what the keeper of [CanSandbox] has found out with canIntercept.
var intercepts bool

// CanRemoveOverlays reports whether this machine allows a sandbox in which a [Removable] mount can be removed.
func CanRemoveOverlays() bool { return CanSandbox() == nil && intercepts }
