package harness

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/process/sandbox"
)

// pathLimits are the paths that an agent's settings deny to it, as absolute
// patterns. A pattern that matches a folder covers all that is in it.
type pathLimits struct{ unreadable, unwritable []string }

// maxDeniedPaths is the most paths that deny rules may match. Each takes a mount.
const maxDeniedPaths = 5000

// limit has reins's sandbox enforce the limits. That holds the agent's own process
// too, so its login, sessions and settings are left out: the rules are among those.
func (req *request) limit(limits pathLimits) {
	needs := &req.cmd.Needs
	own := append([]string{"/etc/claude-code", "/etc/codex", "/etc/grok"}, needs.Readable...)
	for _, folder := range needs.Folders {
		own = slices.Concat(own, []string{folder.Path}, folder.Beside)
	}
	isOwn := func(path string) bool {
		return slices.ContainsFunc(own, func(file string) bool {
			file = paths.Resolve(file)
			return paths.Within(path, file) || paths.Within(file, path) && !req.canWrite(path)
		})
	}
	needs.Unreadable = slices.DeleteFunc(req.deniedPaths(limits.unreadable), isOwn)
	needs.Unwritable = slices.DeleteFunc(req.deniedPaths(limits.unwritable), isOwn)
}

// literal returns the pattern that matches only path.
func literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(path)
}

// unescaped undoes [literal].
func unescaped(pattern string) string {
	return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
}

// absolutePattern anchors a pattern that is relative to dir, or to the home folder by ~.
func (req *request) absolutePattern(dir, pattern string) string {
	return paths.From(literal(paths.Resolve(dir)), paths.ExpandHome(pattern, literal(paths.Resolve(req.env.get("HOME")))))
}

// deniedPaths returns the real paths of what the patterns match now, for a
// sandbox that takes no patterns. It leaves out any that holds the workspace.
func (req *request) deniedPaths(patterns []string) []string {
	var found []string
	searches := map[string][]string{}
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/**")
		if !strings.Contains(pattern, "**") {
			matches, _ := doublestar.FilepathGlob(pattern) // A malformed pattern matches nothing, for the agent too.
			found = append(found, matches...)
			continue
		}
		base, rest := doublestar.SplitPattern(pattern)
		base = paths.Resolve(base)
		pattern = filepath.Join(literal(base), rest)
		if paths.Within(base, req.Dir) {
			base = req.project[0] // To search the whole home or machine would take minutes.
		}
		searches[base] = append(searches[base], pattern)
	}
	for base, patterns := range searches {
		found = append(found, search(base, patterns)...)
	}
	var denied []string
	for _, path := range found {
		if path, err := paths.Real(path); err == nil && !holdsAny(path, req.writable) {
			denied = append(denied, path)
		}
	}
	slices.Sort(denied)
	denied = slices.Compact(denied)
	if len(denied) > maxDeniedPaths {
		req.refuse(fmt.Sprintf("the agent's deny rules match %d paths, such as %s, and a sandbox takes at most %d", len(denied), denied[0], maxDeniedPaths),
			"deny their folders in place of single files")
	}
	return denied
}

// search returns the topmost paths under base that match one of the patterns. It
// keeps out of installed packages, which builds need whole and which hold no secrets.
func search(base string, patterns []string) []string {
	var found []string
	_ = filepath.WalkDir(base, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // What we cannot list, the agent cannot either.
		}
		matched := path != base && slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) })
		if matched {
			found = append(found, path)
		}
		if entry.IsDir() && (matched || matches(".git node_modules site-packages", entry.Name())) {
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// credentials returns the patterns of the logins that an agent must keep from its tools by itself: below full
// access its own login, and outside reins's sandbox the user's other credentials too. It needs the files in own.
func (req *request) credentials(login string, own ...string) (patterns []string) {
	if req.Access == event.AccessFull {
		return nil
	}
	login = literal(paths.Resolve(login))
	if req.Confined {
		return []string{login}
	}
	// These tools fail on settings that they may not read, and such a sandbox cannot show them as empty.
	tools := filesIn(".bundle/config .hex/hex.config .m2/settings.xml .nuget/NuGet/NuGet.Config", req.env.get("HOME"))
	var needed []string
	for _, path := range slices.Concat(own, tools, req.Readable, req.writable, []string{req.project.gitDir(), req.env.get("TMPDIR")}) {
		if filepath.IsAbs(path) {
			needed = append(needed, paths.Resolve(path))
		}
	}
	for _, folder := range filepath.SplitList(req.env.get("PATH")) {
		needed = append(needed, filepath.Clean(folder))
	}
	credentials := sandbox.Credentials(req.env)
	if npmrc := req.env.home(".npmrc"); withoutLogins(npmrc) != nil {
		credentials = append(credentials, paths.Resolve(npmrc))
	}
	for _, path := range slices.DeleteFunc(credentials, req.madeReadable) {
		patterns = append(patterns, partsWithout(path, needed)...)
	}
	return append(patterns, login)
}

// madeReadable reports whether the request names path, or a folder above it, as readable.
func (req *request) madeReadable(path string) bool {
	return slices.ContainsFunc(req.Readable, func(shown string) bool { return paths.Within(paths.Resolve(shown), paths.Resolve(path)) })
}

// partsWithout returns patterns for as much of path as can be denied without denying a needed path: the
// whole, or else those of its entries that hold none, as when a worktree lies in reins's state folder.
func partsWithout(path string, needed []string) (patterns []string) {
	if !holdsAny(path, needed) {
		return []string{literal(path)}
	}
	if slices.Contains(needed, path) {
		return nil
	}
	entries, _ := os.ReadDir(path) // What we cannot list, the agent cannot either.
	for _, entry := range entries {
		if part := filepath.Join(path, entry.Name()); !holdsAny(part, needed) && entry.Type()&os.ModeSymlink == 0 {
			patterns = append(patterns, literal(part))
		}
	}
	return patterns
}

// withoutLogins returns the text of a tool's settings without its logins, or nil if it has none.
func withoutLogins(path string) []byte {
	text := userfile.Settings(path)
	if rest := sandbox.WithoutLogins(text); !bytes.Equal(rest, text) {
		return append([]byte{}, rest...)
	}
	return nil
}
