package sandbox

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// projectSettings are the files of a checkout through which an agent would run code later.
const projectSettings = `.mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks
	.codex/config.toml .codex/hooks.json .codex/rules .grok/config.toml .grok/lsp.json .grok/hooks .grok/plugins
	.gemini/settings.json .qwen/settings.json opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc
	.opencode/plugin .opencode/plugins .opencode/tool .opencode/tools .cursor/hooks.json .cursor/mcp.json
	.github/hooks .github/extensions .github/copilot/settings.json .github/mcp.json .github/lsp.json`

// A guard is a path that must not change, as it was before a process started.
// A read-only mount protects it, unless it is missing, someone outside replaces
// it, or its folder is renamed. So it is also compared afterwards.
type guard struct {
	path string
	// files has the text of the file, or of each file in the folder.
	files map[string][]byte
	// unmounted says that it gets no mount, and that a change is taken back instead.
	unmounted bool
}

// noteGuards makes the guards of the code that would run later, and that the box's
// process could otherwise write. Naming a folder with --writable frees the settings in it.
func (b *Box) noteGuards() {
	for _, f := range b.Agent.Folders {
		for _, name := range f.Absent {
			if path := filepath.Join(f.Path, name); !paths.Exists(path) {
				b.guards = append(b.guards, guard{path: path, unmounted: true})
			}
		}
	}
	if b.Access == event.AccessRead {
		return
	}
	settings := slices.Concat(userGitConfig(b.Env), pathsUnder(b.Dir, projectSettings))
	settings = slices.DeleteFunc(settings, func(path string) bool { return withinAny(b.Writable, path) })

	open := append(b.writable(), b.repo.Folders...)
	for _, path := range slices.Concat(b.repo.Guarded, b.repo.Watched, settings) {
		// A folder for hooks may be the null device, or the whole checkout.
		if withinAny(open, path) && !slices.Contains(open, path) {
			unmounted := slices.Contains(b.repo.Watched, path) || filepath.Base(path) == "commondir" && !paths.Exists(path)
			b.guards = append(b.guards, guard{path: path, files: filesAt(path), unmounted: unmounted})
		}
	}
}

// prepareGuards makes the folders that the box's mounts need. Git sees no empty folder.
func (b *Box) prepareGuards() {
	if b.Access == event.AccessRead {
		return
	}
	if len(b.repo.Folders) > 0 {
		for _, folder := range pathsUnder(b.repo.Folders[0], "hooks worktrees") {
			_ = os.Mkdir(folder, 0o777) // It may exist.
		}
	}
	// Husky rewrites this folder in each `npm ci`, which fails if it cannot.
	if husky := filepath.Join(b.repo.Root, ".husky", "_"); b.guardOf(husky) != "" && paths.Resolve(husky) == husky {
		_ = os.Mkdir(husky, 0o777) // It may exist.
		b.husky = husky
	}
	// The user's own Claude Code saves its approvals here at any time. With the whole
	// folder mounted, such a change is known not to be the agent's. In a home it is the agent's own.
	folder := filepath.Join(b.Dir, ".claude")
	if info, err := os.Lstat(folder); err == nil && info.IsDir() && b.guardOf(filepath.Join(folder, "settings.json")) != "" &&
		!paths.Exists(filepath.Join(folder, "projects")) {
		b.closedFolder = folder
	}
}

// guardOf returns the guarded path that holds path, or "".
func (b *Box) guardOf(path string) string {
	for _, g := range b.guards {
		if paths.Within(g.path, path) {
			return g.path
		}
	}
	return ""
}

// filesAt returns the text of each file at or below path that is not empty, or the start of one that is very long.
func filesAt(path string) map[string][]byte {
	if !paths.Exists(path) {
		return nil
	}
	files := map[string][]byte{}
	_ = filepath.WalkDir(paths.Resolve(path), func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || strings.HasSuffix(file, ".sample"): // Git never runs its sample hooks.
		case entry.Name() == "node_modules" && entry.IsDir():
			return filepath.SkipDir
		default:
			if text, _ := paths.ReadStart(file, userfile.Limit); len(text) > 0 {
				files[file] = text
			}
		}
		return nil
	})
	return files
}

// violations describes what has been added to g or changed in it. Taking code away is none.
func (g guard) violations() (found []string) {
	for file, text := range filesAt(g.path) {
		before := g.files[file]
		if bytes.Equal(before, text) {
			continue
		}
		description := file
		if name := filepath.Base(file); len(text) < userfile.Limit && (strings.HasSuffix(name, "config") || name == "config.worktree") {
			added := addedGitSettings(before, text)
			if len(added) == 0 {
				continue
			}
			description += " (" + strings.Join(added, ", ") + ")"
		}
		if g.unmounted && takeBack(g.path, before) == nil {
			description += " (now " + filepath.Base(g.path) + ".refused)"
		}
		found = append(found, description)
	}
	slices.Sort(found)
	return found
}

// takeBack sets a file aside, and gives its name the text that it had, if any.
func takeBack(path string, text []byte) error {
	if err := os.Rename(path, path+".refused"); err != nil || text == nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// checkGuards returns the cause if code that would run later has changed.
func (b *Box) checkGuards() *event.Cause {
	var found []string
	for _, g := range b.guards {
		if !paths.Within(b.closedFolder, g.path) {
			found = append(found, g.violations()...)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return event.Failf(event.OutOfScope, "settings or hooks that run outside the sandbox were changed: %.2000s", strings.Join(found, ", ")).
		WithHint("read them before you use git or an agent there; to let an agent edit its project's settings, name their folder with --writable")
}
