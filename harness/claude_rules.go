package harness

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
)

// This file reads the permission rules in Claude Code's settings, which Grok Build heeds too.

// A claudeFile is one file of Claude Code's settings.
type claudeFile struct {
	path string
	// root is the folder that a rule's "/path" starts at, and dir the one that its "path" does.
	root, dir string
	settings  object
}

func claudeUserFile(req *request, name string) claudeFile {
	path := claudePath(req.env, name)
	return claudeFile{path, filepath.Dir(path), req.Dir, readJSON(path)}
}

// claudeProjectFiles returns the shared and the local settings of each of the project's folders.
func claudeProjectFiles(req *request) (files []claudeFile) {
	read := func(owner, dir string) {
		for _, path := range filesIn(".claude/settings.local.json .claude/settings.json", owner) {
			if paths.Exists(path) && path != paths.Resolve(claudePath(req.env, ""))+"/settings.json" { // These are the user's.
				files = append(files, claudeFile{path, dir, dir, readJSON(path)})
			}
		}
	}
	for _, dir := range req.project {
		read(dir, dir)
	}
	if main, _, ok := strings.Cut(req.project.gitDir(), "/.git/worktrees/"); ok {
		read(main, req.project[0]) // A worktree shares its repository's local settings.
	}
	return files
}

// texts returns the strings in the list at a path.
func (f claudeFile) texts(path string) []string { return texts(f.settings, path, "") }

// ruleWords splits a list of permission rules, so that each tool's name is a word.
func ruleWords(rules string) []string {
	return strings.FieldsFunc(rules, func(r rune) bool { return strings.ContainsRune(" ,=(", r) })
}

// namesEditingTool reports whether a list of permission rules has one for a tool that edits files.
func namesEditingTool(rules string) bool {
	return slices.ContainsFunc(ruleWords(rules), func(word string) bool { return matches("Edit Write MultiEdit NotebookEdit", word) })
}

// splitRule returns the tool and the argument of a permission rule such as Read(./.env).
func splitRule(rule string) (tool, argument string) {
	tool, argument, _ = strings.Cut(strings.TrimSuffix(strings.TrimSpace(rule), ")"), "(")
	return tool, argument
}

// namesPaths reports whether a rule denies or allows some files to a tool.
// One that starts with "!" only makes an exception to another.
func namesPaths(rule string) bool {
	tool, argument := splitRule(rule)
	return (tool == "Read" || namesEditingTool(tool)) && argument != "" && !strings.HasPrefix(argument, "!")
}

// pattern returns the absolute pattern for the argument of one of the file's rules.
func (f claudeFile) pattern(req *request, argument string) string {
	if strings.HasPrefix(argument, "/") && !strings.HasPrefix(argument, "//") {
		return req.absolutePattern(f.root, "."+argument)
	}
	// As in .gitignore, a single name matches at any depth.
	if name := filepath.Clean(strings.TrimSuffix(argument, "/**")); !strings.Contains(name, "/") && strings.Trim(name, ".~") != "" {
		argument = "**/" + name
	}
	return req.absolutePattern(f.dir, argument)
}

// rules returns the rules in the list at a path, worded so that they mean the same in the run's own settings.
func (f claudeFile) rules(req *request, path string) []string {
	rules := f.texts(path)
	for i, rule := range rules {
		if tool, argument := splitRule(rule); namesPaths(rule) && (strings.HasPrefix(argument, "/") || f.dir != req.Dir) {
			rules[i] = tool + "(/" + f.pattern(req, argument) + ")"
		}
	}
	return rules
}

// claudePathLimits returns the paths that the files deny, to the tools or to commands.
func claudePathLimits(req *request, files []claudeFile) (limits pathLimits) {
	for _, file := range files {
		for _, rule := range file.texts("permissions.deny") {
			switch tool, argument := splitRule(rule); {
			case !namesPaths(rule):
			case tool == "Read":
				limits.unreadable = append(limits.unreadable, file.pattern(req, argument))
			default:
				limits.unwritable = append(limits.unwritable, file.pattern(req, argument))
			}
		}
		for _, path := range append(file.texts("sandbox.filesystem.denyRead"), texts(file.settings, "sandbox.credentials.files", "path")...) {
			limits.unreadable = append(limits.unreadable, req.absolutePattern(file.root, path))
		}
		for _, path := range file.texts("sandbox.filesystem.denyWrite") {
			limits.unwritable = append(limits.unwritable, req.absolutePattern(file.root, path))
		}
	}
	return limits
}
