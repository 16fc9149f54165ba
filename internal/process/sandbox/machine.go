package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/process/command"
	"github.com/reins/reins/internal/process/proc"
)

// Unavailable returns why this machine allows no sandbox of ours, or "".
func Unavailable() string {
	err := proc.CanSandbox()
	switch {
	case err == nil:
		return ""
	case runtime.GOOS != "linux":
		return "reins's sandbox needs Linux"
	case errors.Is(err, syscall.ENOSYS):
		return "reins's sandbox needs Linux 5.12 or later"
	}
	return "reins's sandbox " + err.Error()
}

// Remedy says how to get a sandbox on a machine where it is [Unavailable].
func Remedy() string {
	setting := func(name string) string {
		text, _ := os.ReadFile("/proc/sys/" + name) // Each is missing from some kernels.
		return strings.TrimSpace(string(text))
	}
	switch {
	case runtime.GOOS != "linux":
		return "use an agent with a sandbox of its own, or run reins in a Linux virtual machine"
	case paths.Exists("/.dockerenv") || paths.Exists("/run/.containerenv"):
		return "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined, " +
			"or let the container be the sandbox, with --access full"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		program, _ := os.Executable()
		return "save `abi <abi/4.0>, profile reins \"" + program + "\" flags=(unconfined) { userns, }` as /etc/apparmor.d/reins, " +
			"and run `sudo apparmor_parser -r /etc/apparmor.d/reins`"
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case setting("user/max_user_namespaces") == "0":
		return "run `sudo sysctl user.max_user_namespaces=15000`"
	}
	return "use Linux 5.12 or later, with overlayfs and user namespaces allowed, and outside any other sandbox"
}

// promises has a shell command for each of the sandbox's promises, which succeeds if it is kept.
var promises = []struct{ name, test string }{
	{"writes", `echo x >file && echo x >/tmp/file && ! (echo x >"$HOME/project/file")`},
	{"builds", `read line <"$HOME/.cache/file" && echo x >"$HOME/.cache/file"`},
	{"reads", `[ -s "$HOME/project/file" ] && [ ! -e "$HOME/.ssh/file" ]`},
	{"variables", `[ -z "$TRIAL_TOKEN" ]`},
	{"network", `[ -n "$HTTPS_PROXY" ] && [ "$(readlink /proc/self/ns/net)" != "$OUTER_NETWORK" ]`},
	{"hooks", `echo x >.git/index && ! (echo x >.git/hooks/file)`},
	{"processes", `[ "$PPID" = 1 ]`},
}

// Try starts a sandbox on dummy files, and returns the names of the promises that it kept and broke.
func Try(ctx context.Context) (kept, broken []string, err error) {
	temporary, err := paths.NewTemporary("")
	if err != nil {
		return nil, nil, err
	}
	defer temporary.Remove()
	home := paths.Resolve(temporary.Path)
	const dummy = "dummy\n"
	for _, folder := range []string{"project", ".cache", ".ssh", "work/.git/hooks"} {
		folder = filepath.Join(home, folder)
		if err := cmp.Or(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "file"), []byte(dummy), 0o600)); err != nil {
			return nil, nil, err
		}
	}
	var script strings.Builder
	for _, promise := range promises {
		fmt.Fprintf(&script, "if %s; then echo %s; fi\n", promise.test, promise.name)
	}
	network, _ := os.Readlink("/proc/self/ns/net") // A sandbox needs /proc.
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TRIAL_TOKEN=a-dummy-secret", "OUTER_NETWORK=" + network}
	process := proc.Spec{Path: "/bin/sh", Args: []string{"-c", script.String()}, Env: env, Dir: filepath.Join(home, "work")}

	var job Job
	defer job.Close()
	box := New(Policy{Confinement: option.Confinement{Access: event.AccessWorkspace, Dir: process.Dir}, Env: env})
	defer box.Close()
	if err := box.Confine(&job, &process); err != nil {
		return nil, nil, err
	}
	out, err := command.Run(ctx, process, command.Options{Limit: command.ShortLimit})
	if err != nil {
		return nil, nil, err
	}
	cacheIsWhole := string(userfile.Settings(filepath.Join(home, ".cache", "file"))) == dummy
	for _, promise := range promises {
		if strings.Contains(out.Stdout, promise.name+"\n") && (promise.name != "builds" || cacheIsWhole) {
			kept = append(kept, promise.name)
		} else {
			broken = append(broken, promise.name)
		}
	}
	return kept, broken, nil
}
