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
	portInText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)(?::|["'),]* port[ =])(\d+)`)
	})
)

// refusalsIn returns those that a failed command's output tells of. Each is
// checked against the policy and the machine, since commands fail for other reasons too.
func (b *Box) refusalsIn(output string) (found []refusal) {
	add := func(r refusal, ok bool) {
		if ok && !slices.Contains(found, r) {
			found = append(found, r)
		}
	}
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		read, unreadable := refusal{}, false
		if holdsAny(lower, missingWords) {
			read, unreadable = firstRefusal(b.pathsIn(line), b.refusedRead)
		}
		add(read, unreadable)
		if !unreadable && holdsAny(lower, writeWords) { // Some words fit both.
			add(firstRefusal(b.pathsIn(line), func(path string) (refusal, bool) { return b.refusedWrite(path, lower) }))
		}
		if b.Network || b.Fixed {
			continue
		}
		if port := portInText().FindStringSubmatch(line); port != nil && holdsAny(lower, portWords) {
			add(b.refusedPort(port[1]))
		}
		// Our proxy keeps its own account. These are the programs that ignore it.
		told := slices.ContainsFunc(found, func(r refusal) bool { return r.flag == "--network" })
		if !told && holdsAny(lower, networkWords) && (!b.confined() || !strings.Contains(lower, "tunnel")) {
			add(refusal{what: fmt.Sprintf("the network (%.200s)", strings.TrimSpace(line)), flag: "--network"}, true)
		}
	}
	return found
}

// firstRefusal tries the last path first, since a line often starts with the program's own.
func firstRefusal(candidates []string, refused func(string) (refusal, bool)) (refusal, bool) {
	for _, path := range slices.Backward(candidates) {
		if r, ok := refused(path); ok {
			return r, true
		}
	}
	return refusal{}, false
}

// pathsIn returns the real paths that a line may name.
func (b *Box) pathsIn(line string) (found []string) {
	for _, match := range pathInText().FindAllStringSubmatchIndex(line, -1) {
		if match[0] == 0 && strings.Count(line, ": ") > 1 && (strings.Contains(line[:match[1]], "/bin/") || strings.HasSuffix(line[:match[1]], ".sh")) {
			continue // It names the program that complains.
		}
		group := match[2:4]
		if group[0] < 0 { // It is not in quotes.
			group = match[4:6]
		}
		path := paths.ExpandHome(line[group[0]:group[1]], b.home)
		found = append(found, resolveFrom(b.Dir, path))
	}
	return found
}

func (b *Box) refusedRead(path string) (refusal, bool) {
	if !paths.Exists(path) || withinAny(b.Readable, path) || paths.Within("/dev", path) {
		return refusal{}, false
	}
	refused := withinAny(Credentials(b.Env), path) && !withinAny(b.writable(), path)
	if b.confined() {
		t := b.view.treatmentAt(path)
		_, inWorktree := b.job.Worktree.Counterpart(path)
		refused = t == hidden || t == private && b.view[path] == "" || t == emptied && !inWorktree
	}
	return refusal{what: "to show " + path, flag: "--readable " + shell.Word(path)}, refused
}

// refusedWrite takes the line that names path, in lower case.
func (b *Box) refusedWrite(path, line string) (refusal, bool) {
	r := refusal{what: "a write to " + path, write: true}
	for _, g := range b.guards {
		if paths.Within(g.path, path) {
			r.flag = "--access full"
			if !slices.Contains(b.repo.Guarded, g.path) && !withinAny(b.repo.Folders, g.path) {
				r.flag = "--writable " + shell.Word(filepath.Dir(g.path))
			}
			return r, true
		}
	}
	folder := path
	for info, err := os.Stat(folder); err != nil || !info.IsDir(); info, err = os.Stat(folder) {
		folder = filepath.Dir(folder)
	}
	r.flag = "--writable " + shell.Word(folder)
	if b.Fixed {
		r.flag = "--access full"
	}
	const mayWrite = 2
	if syscall.Access(folder, mayWrite) != nil || withinAny([]string{"/dev", "/proc", "/sys"}, path) {
		return r, false // It would have failed anyway.
	}
	if !b.confined() {
		inGit := withinAny(b.repo.Folders, path)
		return r, inGit || !withinAny(b.writable(), path)
	}
	t := b.view.treatmentAt(path)
	return r, t != writable && t != layered && t != private && holdsAny(line, readOnlyWords) && !withinAny(b.Agent.Unwritable, path)
}

// refusedPort reports a port that the machine listens on, and the sandbox does not.
func (b *Box) refusedPort(text string) (refusal, bool) {
	port, _ := strconv.Atoi(text)
	r := refusal{what: "localhost:" + text, flag: "--network"}
	if b.confined() {
		r.flag = "--allow-net localhost:" + text
		if slices.Contains(b.proxy.Ports(), port) {
			return r, false
		}
	}
	listening := regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port))
	four, _ := os.ReadFile("/proc/net/tcp") // Only Linux has these.
	six, _ := os.ReadFile("/proc/net/tcp6")
	return r, listening.Match(four) || listening.Match(six)
}
