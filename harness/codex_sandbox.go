package harness

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/sandbox"
)

const codexProfileName = "reins"

// confineItself sets up Codex's own sandbox, for read or workspace access. It
// makes a permission profile, since a sandbox mode can deny no path.
func (s *codexSetup) confineItself() {
	users := s.rules(s.own)
	access := map[string]string{}
	if !users.listed {
		access[":root"] = "read"
	}
	// The user's profile says what commands may read, and the run says where they write.
	for pattern, level := range users.access {
		if level != "deny" {
			access[unescaped(strings.TrimSuffix(pattern, "/**"))] = "read"
		} else if !codexTakesForPattern(pattern) {
			access[pattern] = level
		}
	}
	access[s.Dir] = "read"
	network := "{enabled=false}"
	if s.Access == event.AccessWorkspace {
		s.allowWrites(access)
		if s.Network {
			network = "{enabled=true,domains=" + tomlValue(users.domains) + "}"
		} else if s.proxyAllowsNothing() {
			// Only behind its proxy does Codex let a command open a socket, which tests need.
			network = "{enabled=true,allow_local_binding=true}"
			s.set("features.network_proxy=true")
		}
	}

	limits, home := s.pathLimits(), paths.Resolve(codexPath(s.env, ""))
	for _, path := range s.deniedPaths(limits.unwritable) {
		access[path] = "read"
	}
	for _, path := range slices.DeleteFunc(s.deniedPaths(append(limits.unreadable, s.credentials(home+"/auth.json", home)...)), closedToSandbox) {
		access[path] = "deny"
	}
	// While some path is denied, even one that is missing, a saved rule that allows a command does not let it out of the sandbox.
	access[home+"/auth.json"] = "deny"
	s.set("default_permissions="+tomlString(codexProfileName), "permissions."+codexProfileName+"={filesystem="+s.filesystem(access)+",network="+network+"}")
}

// allowWrites adds to access the folders in which commands may write, and points them at the private ones.
func (s *codexSetup) allowWrites(access map[string]string) {
	if !slices.Contains(s.Given, "TMPDIR") || !filepath.IsAbs(s.env.get("TMPDIR")) {
		// The sandbox makes an empty .git in each writable folder, which in a shared
		// one would mislead every tool that works below it.
		s.env.set("TMPDIR=" + s.scratch(""))
	}
	private, temp, repo := newCaches(s.request), s.env.get("TMPDIR"), sandbox.FindRepository(s.Dir)
	s.setForCommands(private.entries...)
	s.setForCommands("TMPDIR="+temp, "TMPPREFIX="+temp+"/zsh") // zsh puts its here-documents in /tmp, whatever TMPDIR says.
	s.allowCommits(access, repo)
	folders := append([]string{paths.Resolve(temp), private.dir}, s.writable...)
	for _, dir := range folders {
		access[dir] = "write"
	}
	absent := missing(".agents .aws .codex .git", append(folders, repo.Folders...)...)
	s.after(func(*reins.Result) { removePlaceholders(absent, false) })

	// Codex looks for the repository's root from inside the sandbox, where the workspace
	// has an empty .git, and would miss the instructions and skills above that.
	if len(s.project) > 1 && !slices.ContainsFunc(s.own, func(file object) bool { return file["project_root_markers"] != nil }) {
		// This path leads to the workspace from the root, and from no folder between.
		marker := filepath.Join("..", strings.TrimPrefix(s.Dir, filepath.Dir(s.project[0])))
		s.set("project_root_markers=[" + tomlString(marker) + "]")
	}
}

// allowCommits adds the access that lets commands commit, and keeps them from
// the files through which git would later run code outside the sandbox.
func (s *codexSetup) allowCommits(access map[string]string, repo sandbox.Repository) {
	if slices.ContainsFunc(repo.Folders, func(folder string) bool { return codexTakesForPattern(strings.TrimPrefix(folder, s.Dir)) }) {
		return
	}
	for _, folder := range repo.Folders {
		access[folder] = "write"
	}
	// For a missing path Codex would mount an empty file, which breaks git. Those are checked after the run.
	for _, path := range slices.Concat(repo.Guarded, repo.Watched, repo.Others) {
		if paths.Exists(path) && !paths.Within("/dev", path) {
			access[paths.Resolve(path)] = "read"
		}
	}
}

// codexTakesForPattern reports whether Codex would read a path as a pattern. It has no escapes.
func codexTakesForPattern(path string) bool { return strings.ContainsAny(path, "*?[]") }

// filesystem returns a profile's table of files. It names those in the
// workspace from there, so that the workspace's own name is never taken for a pattern.
func (s *codexSetup) filesystem(access map[string]string) string {
	inside := object{}
	outside := object{":workspace_roots": inside, "glob_scan_max_depth": 32}
	for path, level := range access {
		table, name := outside, path
		if paths.Within(s.Dir, path) {
			table = inside
			name, _ = filepath.Rel(s.Dir, path) // Both are absolute.
		}
		if level == "deny" && codexTakesForPattern(name) {
			pattern := strings.NewReplacer("*", "?", "[", "?", "]", "?").Replace(path)
			outside[pattern] = level
			outside[pattern+"/**"] = level // It may be a folder.
			continue
		}
		table[name] = level
	}
	return tomlValue(outside)
}

// proxyAllowsNothing reports whether Codex's network proxy can be turned on
// with no host allowed. The user's table of hosts cannot be taken back, and an
// administrator who turns the proxy off would leave the network open.
func (s *codexSetup) proxyAllowsNothing() bool {
	hasTable := slices.ContainsFunc(s.loaded, func(file object) bool { return at[object](file, "features.network_proxy") != nil })
	managed := mentions("network", "/etc/codex/requirements.toml", "/etc/codex/managed_config.toml", codexPath(s.env, "cloud-config-bundle-cache.json"))
	return !hasTable && !managed && !paths.Exists("/Library/Managed Preferences/com.openai.codex.plist")
}

// closedToSandbox reports whether path lies in a folder that root can enter only by its privilege.
// Codex's sandbox drops that privilege, and fails if it is to hide a path there.
func closedToSandbox(path string) bool {
	if runtime.GOOS != "linux" || os.Getuid() != 0 {
		return false
	}
	groups, _ := os.Getgroups() // It cannot fail on Linux.
	groups = append(groups, os.Getgid())
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) != nil || stat.Uid == 0 {
			continue
		}
		byGroup := stat.Mode&unix.S_IXGRP != 0 && slices.Contains(groups, int(stat.Gid))
		if !byGroup && stat.Mode&unix.S_IXOTH == 0 {
			return true
		}
	}
	return false
}
