package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/sandbox"
)

// This file holds the agent's environment, and how that of its commands differs from it.

// variables are NAME=VALUE entries, of which the last of a name counts.
type variables []string

func (v variables) get(name string) string { return environ.Get(v, name) }

func (v *variables) set(entries ...string) { *v = environ.Merge(*v, entries) }

// setDefault sets a variable unless the user has.
func (v *variables) setDefault(name, value string) { v.set(name + "=" + cmp.Or(v.get(name), value)) }

// unset removes the variables whose names fit the patterns.
func (v *variables) unset(patterns string) {
	*v = slices.DeleteFunc(slices.Clone(*v), func(entry string) bool { return matches(patterns, nameOf(entry)) })
}

// only returns the variables whose names fit the patterns.
func (v variables) only(patterns string) variables {
	return slices.DeleteFunc(slices.Clone(v), func(entry string) bool { return !matches(patterns, nameOf(entry)) })
}

// present returns those of the named variables that are set.
func (v variables) present(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return v.get(name) == "" })
}

// secret returns the names of the variables that count as secrets.
func (v variables) secret() (names []string) {
	for _, entry := range v {
		if len(mask.FromEnv([]string{entry})) > 0 {
			names = append(names, nameOf(entry))
		}
	}
	return names
}

// home returns a path in the home folder.
func (v variables) home(name string) string { return filepath.Join(v.get("HOME"), name) }

// path returns a path in the folder that a variable names, or else in the usual one under the home folder.
func (v variables) path(variable, usual, name string) string {
	return filepath.Join(cmp.Or(v.get(variable), v.home(usual)), name)
}

func (v variables) lookPath(file string) (string, error) { return paths.LookPath(file, v.get("PATH")) }

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// variableName returns a name as it is spelt within that of a variable.
func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// withheldNames returns the variables that commands must not see, each once, less those that no shell could name.
func (req *request) withheldNames() []string {
	const letters, digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_", "0123456789"
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(req.withheld))), func(name string) bool {
		return strings.IndexAny(name, letters) != 0 || strings.Trim(name, letters+digits) != ""
	})
}

// commandEnv returns the variables that keep the agent's commands from its vendor's hosts, if reins's proxy stands between.
func (req *request) commandEnv() []string {
	if !req.Confined || req.Network {
		return nil
	}
	return sandbox.CommandEnv(req.AllowNet...)
}

// commandSetup returns the lines of shell that take the agent's keys and hosts from a command, and give it
// the entries. A key is unset even if the agent starts without it, since the agent's settings may supply it.
func (req *request) commandSetup(entries ...string) string {
	lines := []string{"unset " + strings.Join(req.withheldNames(), " ")}
	for _, entry := range append(req.commandEnv(), entries...) {
		lines = append(lines, "export "+shell.Quote(entry))
	}
	return strings.Join(lines, "\n") + "\n"
}

// setUpBash applies commandSetup for an agent that runs each command with `bash -c` and the variable marker set.
func (req *request) setUpBash(marker string) {
	if req.Access == event.AccessRead {
		return
	}
	// The user's own start-up file still runs, and takes over again below the command's shell.
	own := paths.ExpandHome(os.Expand(req.env.get("BASH_ENV"), req.env.get), req.env.get("HOME"))
	restore := "unset BASH_ENV"
	if own != "" {
		restore = "BASH_ENV=" + shell.Quote(own)
	}
	// The agent's launcher may be a bash script too, and needs the keys.
	script := "[ ! -r " + shell.Quote(own) + " ] || . " + shell.Quote(own) + "\n" +
		`if [ -n "${BASH_EXECUTION_STRING-}" ] && [ -n "${` + marker + `-}" ]; then ` + req.commandSetup() + restore + "; fi\n"
	req.env.set("BASH_ENV=" + req.save("bash-env.sh", script))
	if level := req.env.get("SHLVL"); level == "" || level == "0" {
		req.env.set("SHLVL=1") // Under ssh, the outermost bash skips BASH_ENV.
	}
}

// wrapShell returns a program that runs the lines of setup, and then the user's shell: the chosen one, or else
// that of SHELL. It has that shell's name. Bash stands in for any but zsh: models write for it, and Grok takes no other.
func (req *request) wrapShell(chosen, setup string) string {
	program, err := req.env.lookPath(cmp.Or(chosen, req.env.get("SHELL")))
	if err != nil || !matches("bash zsh", filepath.Base(program)) {
		bash, _ := req.env.lookPath("bash")
		program = cmp.Or(bash, "/bin/sh")
	}
	path := req.save(filepath.Base(program), "#!/bin/sh\n"+setup+"exec "+shell.Quote(program)+` "$@"`+"\n")
	req.fail(os.Chmod(path, 0o700))
	if _, err := req.env.lookPath(path); err != nil {
		req.fail(event.Failf(event.StartFailed, "cannot keep the API key from the agent's commands, because %s cannot be run: %v", path, err).
			WithHint("set TMPDIR to a folder that is not mounted noexec"))
	}
	return path
}
