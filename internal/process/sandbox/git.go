package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// A Repository says which of git's files a commit in a workspace needs, and which must stay as they are.
type Repository struct {
	// Root is the top of the checkout, or "" outside git.
	Root string
	// Folders are git's own, which a commit writes in.
	Folders []string
	// Guarded has what could make git run code later. Some of it may not exist.
	Guarded []string
	// Watched has more of that, which git rewrites in ordinary use: the configuration of submodules.
	Watched []string
	// Settings has every file of configuration.
	Settings []string
	// Others has the state of the repository's other checkouts.
	Others []string
}

// FindRepository returns the repository that dir, a real path, lies in.
func FindRepository(dir string) Repository {
	dir = paths.FromRoot(dir)[0]
	entry := filepath.Join(dir, ".git")
	if !paths.Exists(entry) {
		return Repository{}
	}
	r := Repository{Root: dir}
	own := paths.Resolve(entry)
	if target := pathInFile(entry, "gitdir:"); target != "" {
		r.Guarded = append(r.Guarded, entry)
		own = target
		// An earlier agent may have written that file, to reach another repository.
		if pathInFile(filepath.Join(own, "gitdir"), "") != entry && checkoutOf(own) != dir {
			return r
		}
	} else if own != entry { // The same goes for a link.
		return r
	}

	common := own
	if filepath.Base(filepath.Dir(own)) == "worktrees" {
		common = filepath.Dir(filepath.Dir(own))
		r.Others = pathsUnder(common, "HEAD index")
		r.Guarded = append(r.Guarded, pathsUnder(own, "commondir gitdir config.worktree")...)
		r.guardSubmodules(filepath.Join(own, "modules"))
	}
	r.Folders = slices.Compact([]string{common, own})
	r.guard(common, dir)
	r.Guarded = append(r.Guarded, filepath.Join(common, "config"))
	// Inside, another worktree may seem to be gone, and `git worktree prune` would delete its record.
	r.Others = append(r.Others, filepath.Join(common, "worktrees"))
	return r
}

// guard adds the hooks and settings of one git folder, whose checkout is at root.
func (r *Repository) guard(folder, root string) {
	config := filepath.Join(folder, "config")
	included := includedBy(config, "")
	r.Settings = slices.Concat(r.Settings, []string{config}, included)
	r.Guarded = slices.Concat(r.Guarded, pathsUnder(folder, "config.worktree commondir hooks"), included)
	for _, hooks := range gitValues(config, "core.hookspath") {
		if root != "" {
			// Husky's hooks only call those in the folder above.
			r.Guarded = append(r.Guarded, strings.TrimSuffix(resolveFrom(root, hooks), "/_"))
		}
	}
	r.guardSubmodules(filepath.Join(folder, "modules"))
}

// guardSubmodules guards each git folder at or below folder.
func (r *Repository) guardSubmodules(folder string) {
	if paths.Exists(filepath.Join(folder, "HEAD")) {
		root := checkoutOf(folder)
		if root != "" {
			r.Guarded = append(r.Guarded, filepath.Join(root, ".git"))
		}
		r.Watched = append(r.Watched, filepath.Join(folder, "config"))
		r.guard(folder, root)
		return
	}
	entries, _ := os.ReadDir(folder) // Most repositories have no submodules.
	for _, entry := range entries {
		if entry.IsDir() {
			r.guardSubmodules(filepath.Join(folder, entry.Name()))
		}
	}
}

// includedBy returns the files that a file of git's configuration includes.
func includedBy(config, home string) (files []string) {
	for _, file := range gitValues(config, "include.path", "includeif.path") {
		files = append(files, resolveFrom(filepath.Dir(config), paths.ExpandHome(file, home)))
	}
	return files
}

// userGitConfig returns the files of the user's own git configuration, which may not exist.
func userGitConfig(env []string) (files []string) {
	home := pathIn(env, "HOME")
	for _, file := range []string{pathIn(env, "GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"), filepath.Join(configFolder(env), "git", "config")} {
		if filepath.IsAbs(file) {
			files = slices.Concat(files, []string{file}, includedBy(file, home))
		}
	}
	return files
}

// trackedFiles returns the files at or below the given paths that the checkout at root tracks.
func trackedFiles(root string, below []string) (files []string) {
	if len(below) == 0 {
		return nil
	}
	args := append([]string{"-C", root, "-c", "core.fsmonitor=", "--literal-pathspecs", "ls-files", "-z", "--"}, below...)
	output, _ := exec.Command("git", args...).Output() // Where git fails here, it commits nothing inside either.
	for name := range strings.FieldsFuncSeq(string(output), func(r rune) bool { return r == 0 }) {
		files = append(files, filepath.Join(root, name))
	}
	return files
}

// checkoutOf returns the checkout that a submodule's git folder names, or "".
func checkoutOf(folder string) string {
	if checkouts := gitValues(filepath.Join(folder, "config"), "core.worktree"); len(checkouts) > 0 {
		return resolveFrom(folder, checkouts[0])
	}
	return ""
}

// pathInFile returns the real path that a small file holds after a prefix, or "".
func pathInFile(file, prefix string) string {
	text, found := strings.CutPrefix(string(userfile.Settings(file)), prefix)
	if text = strings.TrimSpace(text); !found || text == "" {
		return ""
	}
	return resolveFrom(filepath.Dir(file), text)
}

func resolveFrom(folder, path string) string { return paths.Resolve(paths.From(folder, path)) }

// A gitSetting is one line of git's configuration. The section has no subsection.
type gitSetting struct{ section, key, value string }

// gitValues returns those that a file gives to any of the names, which are SECTION.KEY in lower case.
func gitValues(file string, names ...string) (values []string) {
	for _, setting := range parseGitConfig(userfile.Settings(file)) {
		if slices.Contains(names, setting.section+"."+setting.key) {
			values = append(values, setting.value)
		}
	}
	return values
}

// parseGitConfig reads the form that git itself writes. Any other line comes
// out as a setting that is not known to be harmless.
func parseGitConfig(text []byte) (settings []gitSetting) {
	section := ""
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if line[0] == '[' && strings.IndexByte(line, ']') == len(line)-1 {
			section, _, _ = strings.Cut(strings.ToLower(line[1:len(line)-1]), " ")
			continue
		}
		key, value, _ := strings.Cut(line, "=")
		setting := gitSetting{section, strings.ToLower(strings.TrimSpace(key)), strings.Trim(value, " \t\"")}
		if line[0] == '[' || strings.HasSuffix(line, `\`) { // Git may read the next lines in another way.
			section = ""
			setting.section = ""
		}
		settings = append(settings, setting)
	}
	return settings
}

// harmless reports whether s is one that people's daily use of git adds, and that runs nothing.
func (s gitSetting) harmless() bool {
	switch s.section {
	case "branch", "user", "pull", "push", "index", "color", "rerere", "maintenance":
		return true
	case "remote", "submodule":
		return slices.Contains([]string{"url", "pushurl", "fetch", "active", "gh-resolved", "promisor"}, s.key) && !strings.Contains(s.value, "::")
	case "core":
		return strings.HasPrefix(s.key, "sparsecheckout")
	case "extensions":
		return s.key == "worktreeconfig" // The file that it turns on is guarded too.
	case "lfs":
		return s.key == "repositoryformatversion" || s.key == "access"
	}
	return false
}

// addedGitSettings names the settings in after that were not in before and could run code.
func addedGitSettings(before, after []byte) (names []string) {
	old := parseGitConfig(before)
	for _, setting := range parseGitConfig(after) {
		if !setting.harmless() && !slices.Contains(old, setting) {
			names = append(names, cmp.Or(setting.section, "?")+"."+setting.key)
		}
	}
	return names
}
