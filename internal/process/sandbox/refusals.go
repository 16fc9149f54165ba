package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
)

// A refusal is something that a sandbox kept a command from doing.
type refusal struct {
	// what completes "the sandbox refused", and flag would have allowed it.
	what, flag string
	write      bool
}

// The words in which programs report a refusal, in lower case. The kernel tells nobody else.
var (
	// The last two are from the editing tools of Gemini CLI and OpenCode.
	readOnlyWords = []string{"read-only file system", "erofs", "path not in workspace", "filesystem.writefile"}
	writeWords    = append([]string{
		"resource busy", "ebusy", "operation not permitted", "eperm", "permission denied", "eacces", "requested permissions to write",
	}, readOnlyWords...)
	missingWords = []string{"no such file", "enoent", "permission denied", "eacces", "operation not permitted"}
	networkWords = []string{
		"could not resolve host", "couldn't resolve host", "failure in name resolution", "enotfound", "eai_again", "network is unreachable", "enetunreach",
		"dial udp", "dial tcp: lookup", "not on the allowlist", "blocked by network allowlist", "connect tunnel failed, response 403", "sandbox_violations",
	}
	portWords = []string{"connection refused", "econnrefused", "couldn't connect to server", "could not connect to server"}
)

// holdsAny reports whether text has one of the words, and not as part of a longer one such as "modulenotfounderror".
func holdsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		for before, rest, found := strings.Cut(text, word); found; before, rest, found = strings.Cut(rest, word) {
			if strings.TrimRight(before, "abcdefghijklmnopqrstuvwxyz") == before {
				return true
			}
		}
		return false
	})
}

func mayTellOfRefusal(output string) bool {
	return holdsAny(strings.ToLower(output), slices.Concat(writeWords, missingWords, networkWords, portWords))
}

var (
	// A path is in quotes, or else a word with a slash or a leading dot.
	pathInText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("['\"‘`]([^'\"’`]*/[^'\"’`]*)['\"’`]|(?:^|[\\s(=])([\\w.~-]*/[^\\s:'\",)]+|\\.\\w[^\\s:'\",)]*)")
	})
	hostOfNode = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`getaddrinfo (?:EAI_AGAIN|ENOTFOUND) ([\w-]+(?:\.[\w-]+)+)`)
	})
	portInText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)(?::|["'),]* port[ =])(\d+)`)
	})
)

// refusalsIn returns those that a failed command's output tells of. Each is
// checked against the policy and the machine, since commands fail for other reasons too.
func (b *Box) refusalsIn(output string) (found []refusal) {
	add := func(r refusal) {
		if r.flag != "" && !slices.Contains(found, r) {
			found = append(found, r)
		}
	}
	toldOfNetwork := false
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		add(b.refusedFile(line, lower))
		if b.Network || b.Fixed {
			continue
		}
		if port := portInText().FindStringSubmatch(line); port != nil && holdsAny(lower, portWords) {
			add(refusal{what: "localhost:" + port[1], flag: b.flagToConnect(port[1])})
		}
		// Our proxy keeps its own account. These are the programs that ignore it.
		if host := hostOfNode().FindStringSubmatch(line); host != nil && b.confined() && len(b.AllowNet) == 0 {
			add(refusal{what: host[1], flag: "--allow-net " + host[1]}) // With that flag, Node.js is told to use the proxy.
			toldOfNetwork = true
		}
		if !toldOfNetwork && holdsAny(lower, networkWords) && (!b.confined() || !strings.Contains(lower, "tunnel")) {
			add(refusal{what: fmt.Sprintf("the network (%.200s)", strings.TrimSpace(line)), flag: "--network"})
			toldOfNetwork = true
		}
	}
	return found
}

// refusedFile returns the refusal that a line tells of, or one with no flag. Some words fit both a read and a write.
func (b *Box) refusedFile(line, lower string) refusal {
	if holdsAny(lower, missingWords) {
		for _, path := range b.pathsIn(line) {
			if b.hides(path) {
				return refusal{what: "to show " + path, flag: "--readable " + shell.Word(path)}
			}
		}
	}
	if holdsAny(lower, writeWords) {
		for _, path := range b.pathsIn(line) {
			if flag := b.flagToWrite(path, holdsAny(lower, readOnlyWords)); flag != "" {
				return refusal{what: "a write to " + path, flag: flag, write: true}
			}
		}
	}
	return refusal{}
}

// pathsIn returns the real paths that a line may name. The last comes first, since a line often starts with the program's own.
func (b *Box) pathsIn(line string) (found []string) {
	for _, match := range slices.Backward(pathInText().FindAllStringSubmatch(line, -1)) {
		isProgram := strings.Contains(match[0], "/bin/") || strings.HasSuffix(match[0], ".sh")
		if !isProgram || !strings.HasPrefix(line, match[0]) || strings.Count(line, ": ") < 2 { // Otherwise it is the one that complains.
			found = append(found, resolveFrom(b.Dir, paths.ExpandHome(match[1]+match[2], b.home)))
		}
	}
	return found
}

// hides reports whether the sandbox hides a file that the machine has.
func (b *Box) hides(path string) bool {
	if !paths.Exists(path) || withinAny(b.Readable, path) || paths.Within("/dev", path) {
		return false
	}
	if !b.confined() {
		return withinAny(Credentials(b.Env), path) && !withinAny(b.writable(), path)
	}
	t := b.view.treatmentAt(path)
	_, inWorktree := b.job.Worktree.Counterpart(path)
	return t == hidden || t == private && b.view[path] == "" || t == emptied && !inWorktree
}

// flagToWrite returns what would allow a write that failed, or "" if the sandbox was not the reason.
func (b *Box) flagToWrite(path string, saidReadOnly bool) string {
	if guarded := b.guardOf(path); guarded != "" {
		if slices.Contains(b.repo.Guarded, guarded) || withinAny(b.repo.Folders, guarded) {
			return "--access full"
		}
		return "--writable " + shell.Word(filepath.Dir(guarded))
	}
	refused := withinAny(b.repo.Folders, path) || !withinAny(b.writable(), path)
	if b.confined() {
		t := b.view.treatmentAt(path)
		refused = t != writable && t != layered && t != private && saidReadOnly && !withinAny(b.Agent.Unwritable, path)
	}
	folder := path
	for info, err := os.Stat(folder); err != nil || !info.IsDir(); info, err = os.Stat(folder) {
		folder = filepath.Dir(folder)
	}
	const mayWrite = 2
	switch {
	case !refused || syscall.Access(folder, mayWrite) != nil || withinAny([]string{"/dev", "/proc", "/sys"}, path): // It would have failed anyway.
		return ""
	case b.Fixed:
		return "--access full"
	}
	return "--writable " + shell.Word(folder)
}

// flagToConnect returns what would allow a port that the machine listens on and the sandbox does not, or "".
func (b *Box) flagToConnect(text string) string {
	port, _ := strconv.Atoi(text)
	four, _ := os.ReadFile("/proc/net/tcp") // Only Linux has these.
	six, _ := os.ReadFile("/proc/net/tcp6")
	switch {
	case !regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port)).Match(append(four, six...)) || slices.Contains(b.proxy.Ports(), port):
		return ""
	case b.confined():
		return "--allow-net localhost:" + text
	}
	return "--network"
}
