package workspace

import (
	"path/filepath"
	"slices"
	"strings"
)

// Rules are the patterns of one ignore file and, through outer, of those that
// it overrides. We match them ourselves, because git can only apply the files as
// they are now, and a run must be judged by the rules that it started with.
type rules struct {
	outer    *rules
	prefix   string // the folder that the patterns are relative to
	fold     bool   // ignore case
	patterns []pattern
}

type pattern struct {
	parts                         []string
	anchored, negated, folderOnly bool
}

// readExcludes returns the text of the rules that hold throughout a repository.
func (r *repo) readExcludes() string {
	global, local := readText(r.userFile("core.excludesfile", "ignore")), readText(filepath.Join(r.common, "info", "exclude"))
	return global + "\n" + strings.TrimPrefix(local, "\uFEFF")
}

// baseRules returns the outermost rules of a repository at prefix.
func (r *repo) baseRules(prefix, excludes string) *rules {
	return (&rules{fold: r.enabled("core.ignorecase", false)}).with(prefix, excludes)
}

// readGitignore reads the .gitignore of a folder. Like git, it follows no link to it.
func readGitignore(root, prefix string) string {
	path := filepath.Join(root, prefix, ".gitignore")
	if s, err := lstat(path); err != nil || !s.regular() {
		return ""
	}
	return readText(path)
}

func (r *rules) with(prefix, text string) *rules {
	if text == "" {
		return r
	}
	if r.fold {
		text = strings.ToLower(text)
	}
	inner := &rules{outer: r, prefix: prefix, fold: r.fold}
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		trimmed := strings.TrimRight(line, " ")
		if slashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); slashes%2 == 1 && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(trimmed, "!")
		line, p.folderOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.parts = splitGlob(strings.TrimPrefix(line, "/"))
		inner.patterns = append(inner.patterns, p)
	}
	return inner
}

// ignoredNow returns a test by the ignore rules as the run left them.
func (r *repo) ignoredNow() func(name string, folder bool) bool {
	known := map[string]*rules{"": r.baseRules("", r.readExcludes()).with("", readGitignore(r.root, ""))}
	var ignored func(string, bool) bool
	ignored = func(name string, folder bool) bool {
		prefix := parent(name)
		if prefix != "" && ignored(strings.TrimSuffix(prefix, "/"), true) {
			return true
		}
		if known[prefix] == nil {
			known[prefix] = known[parent(prefix)].with(prefix, readGitignore(r.root, prefix))
		}
		return known[prefix].ignore(name, folder)
	}
	return ignored
}

// Ignores reports whether git's rules now ignore the file at an absolute path, which need not exist.
func (t *Tracker) Ignores(path string) bool {
	name, inside := strings.CutPrefix(path, t.root+"/")
	return inside && t.top().ignoredNow()(name, false)
}

// splitGlob cuts a glob at each slash that is not inside a set.
func splitGlob(glob string) (parts []string) {
	for rest := glob; rest != ""; {
		if c, after := literal(rest); c == '/' {
			parts = append(parts, glob[:len(glob)-len(rest)])
			glob, rest = after, after
		} else {
			rest, _ = matchByte(rest, 0)
		}
	}
	return append(parts, glob)
}

// ignore reports whether the rules name path itself; its parents are the caller's business.
func (r *rules) ignore(path string, folder bool) bool {
	for ; r != nil; r = r.outer {
		rest := path[len(r.prefix):]
		if r.fold {
			rest = strings.ToLower(rest)
		}
		name := rest[strings.LastIndexByte(rest, '/')+1:]
		for _, p := range slices.Backward(r.patterns) {
			if (folder || !p.folderOnly) && (p.anchored && matchParts(p.parts, rest) || !p.anchored && matchName(p.parts[0], name)) {
				return !p.negated
			}
		}
	}
	return false
}

// matchParts matches a path, name by name. On a mismatch the latest "**" takes one more name.
func matchParts(parts []string, path string) bool {
	var retryParts []string
	var retryPath string
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case len(parts) > 0 && len(parts[0]) > 1 && strings.Trim(parts[0], "*") == "":
			if parts = parts[1:]; len(parts) == 0 {
				return true
			}
			retryParts, retryPath = parts, path
		case len(parts) > 0 && matchName(parts[0], name):
			parts, path = parts[1:], rest
		case retryParts != nil:
			_, retryPath, _ = strings.Cut(retryPath, "/")
			parts, path = retryParts, retryPath
		default:
			return false
		}
	}
	return len(parts) == 0
}

// matchName matches one name, byte by byte. On a mismatch the latest "*" takes one more byte.
func matchName(glob, name string) bool {
	var retryGlob, retryName string
	for name != "" {
		if strings.HasPrefix(glob, "*") {
			if glob = glob[1:]; glob == "" {
				return true
			}
			retryGlob, retryName = glob, name
		} else if rest, ok := matchByte(glob, name[0]); ok {
			glob, name = rest, name[1:]
		} else if retryName != "" {
			retryName = retryName[1:]
			glob, name = retryGlob, retryName
		} else {
			return false
		}
	}
	return strings.Trim(glob, "*") == ""
}

func matchByte(glob string, c byte) (rest string, ok bool) {
	switch {
	case glob == "" || glob == `\`:
		return "", false
	case glob[0] == '?':
		return glob[1:], true
	case glob[0] == '[':
		return matchSet(glob[1:], c)
	}
	want, rest := literal(glob)
	return rest, want == c
}

func literal(glob string) (c byte, rest string) {
	if glob[0] == '\\' && len(glob) > 1 {
		return glob[1], glob[2:]
	}
	return glob[0], glob[1:]
}

// matchSet matches c against the set whose "[" came just before glob.
func matchSet(glob string, c byte) (rest string, ok bool) {
	negated := strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "^")
	if negated {
		glob = glob[1:]
	}
	for first := true; glob != ""; first = false {
		if glob[0] == ']' && !first {
			return glob[1:], ok != negated
		}
		if class, after, found := strings.Cut(glob, ":]"); found && strings.HasPrefix(class, "[:") {
			ranges := classRanges(class[2:])
			for i := 0; i < len(ranges); i += 2 {
				ok = ok || ranges[i] <= c && c <= ranges[i+1]
			}
			glob = after
			continue
		}
		var low, high byte
		low, glob = literal(glob)
		if len(glob) > 1 && glob[0] == '-' && glob[1] != ']' {
			high, glob = literal(glob[1:])
		}
		ok = ok || c == low || low <= c && c <= high
	}
	return "", false
}

// classRanges returns a POSIX class as pairs of a first and a last byte.
func classRanges(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
		"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
}
