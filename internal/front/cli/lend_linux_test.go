package cli_test

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/internal/process/sandbox"
)

// A container's runtime may have a seccomp listener, and the kernel allows a process only one.
func TestLentFoldersAreCopiedUnderAnotherListener(t *testing.T) {
	if why := sandbox.Unavailable(); why != "" {
		t.Skip(why)
	}
	c := newCheckout(t)
	c.sh(`mkdir -p node_modules vendor ~/.config/reins; touch node_modules/lent vendor/lent
		printf 'node_modules\nvendor\n' >>.git/info/exclude
		echo '{"version": "adapters/v1", "adapters": [{"id": "shell", "command": ["sh"], "dialect": "plain", "hosts": [], "state": [], "env": []}]}' >~/.config/reins/adapters.json`)

	runtime.LockOSThread() // The filter is this thread's, which ends with the test.
	c.must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	allowAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&allowAll)))
	if errno != 0 {
		t.Skip("the test can have no listener:", errno)
	}
	defer unix.Close(int(listener))

	c.sh(`"$SELF" run --agent shell --sandbox reins --worktree 'rm -r node_modules'`)
	c.equal(c.sh(`cd "$REINS_HOME"/jobs/*/worktree; find . -name lent -o -name node_modules`), "./vendor/lent")
}
