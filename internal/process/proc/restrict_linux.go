package proc

import (
	"cmp"
	"errors"
	"slices"
	"syscall"
	"unsafe"
)

const (
	capChown, capDacOverride, capFowner, capKill = 0, 1, 3, 5
	capSetGID, capSetUID, capSetPcap             = 6, 7, 8
	capNetBindService, capNetAdmin               = 10, 12
	capSysPtrace, capSysAdmin                    = 19, 21
)

// rootCapabilities are what root keeps in a sandbox: enough to act as any user,
// and nothing that could change a mount. Other users keep none.
var rootCapabilities = []uintptr{capChown, capDacOverride, capFowner, capKill, capSetGID, capSetUID, capNetBindService}

// dropPrivileges takes them away from the calling thread, and from the programs that it starts.
func dropPrivileges() error {
	var kept uint32
	for capability := range uintptr(64) {
		if slices.Contains(rootCapabilities, capability) {
			kept |= 1 << capability
		} else if _, err := call(syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, capability); err != nil && !errors.Is(err, syscall.EINVAL) { // The kernel has fewer than 64.
			return err
		}
	}
	// A new keyring hides the session's. Containers refuse the call, and their keyrings with it.
	const joinSessionKeyring = 1
	_, _ = call(syscall.SYS_KEYCTL, joinSessionKeyring)

	// With none inheritable, none is ambient either.
	const version, noNewPrivileges = 0x20080522, 38
	header := struct{ version, pid uint32 }{version: version}
	sets := [2]struct{ effective, permitted, inheritable uint32 }{{effective: kept, permitted: kept}}
	_, capabilitiesErr := call(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)))
	_, privilegesErr := call(syscall.SYS_PRCTL, noNewPrivileges, 1)
	_, tracingErr := call(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0)
	return cmp.Or(capabilitiesErr, privilegesErr, tracingErr)
}

const (
	sysLandlockCreate, sysLandlockAddRule, sysLandlockRestrict = 444, 445, 446
	// These versions of Landlock first restrict abstract sockets and socket files.
	landlockAbstract, landlockSocketFiles = 6, 9
)

func landlockVersion() int {
	const askVersion = 1
	version, _ := call(sysLandlockCreate, 0, 0, askVersion) // It is -1 where the kernel has no Landlock.
	return version
}

// CanHideSockets reports whether a sandbox keeps its processes from every
// socket file that was made outside it.
func CanHideSockets() bool { return landlockVersion() >= landlockSocketFiles }

// hideSockets closes the sockets that were made outside the sandbox, as far as the kernel can.
func hideSockets() error {
	const moveFiles, connectToFiles, abstractSockets, beneathPath = 1 << 13, 1 << 16, 1, 1
	if landlockVersion() < landlockAbstract {
		return nil
	}
	handled := struct{ files, network, scopes uint64 }{files: moveFiles, scopes: abstractSockets}
	if CanHideSockets() {
		handled.files |= connectToFiles
	}
	rules, rulesErr := call(sysLandlockCreate, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled))
	root, rootErr := openPath("/")
	defer closeDescriptors([]int{rules, root})

	// Unless it is allowed, Landlock refuses to move a file to another folder.
	rule := struct {
		allowed uint64
		folder  int32
	}{moveFiles, int32(root)}
	_, ruleErr := call(sysLandlockAddRule, uintptr(rules), beneathPath, uintptr(unsafe.Pointer(&rule)))
	_, err := call(sysLandlockRestrict, uintptr(rules))
	return cmp.Or(rulesErr, rootErr, ruleErr, err)
}
