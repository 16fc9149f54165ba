package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/sandbox/proxy"
)

// toolFolders lists the variables that move a toolchain's files, with their usual place in the home folder.
var toolFolders = []struct{ variable, usual string }{
	{"GOPATH", "go"}, {"GOCACHE", ".cache/go-build"}, {"GOMODCACHE", ""},
	{"CARGO_HOME", ".cargo"}, {"RUSTUP_HOME", ".rustup"}, {"CARGO_TARGET_DIR", ""}, {"SCCACHE_DIR", ""}, {"CCACHE_DIR", ""},
	{"npm_config_cache", ".npm"}, {"NPM_CONFIG_CACHE", ""}, {"YARN_CACHE_FOLDER", ""}, {"PNPM_HOME", ".local/share/pnpm"},
	{"COREPACK_HOME", ".cache/node/corepack"}, {"VOLTA_HOME", ".volta"}, {"BUN_INSTALL", ".bun"}, {"DENO_DIR", ".cache/deno"},
	{"PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"}, {"NODE_COMPILE_CACHE", ""},
	{"PYENV_ROOT", ".pyenv"}, {"PYTHONUSERBASE", ".local"}, {"PIP_CACHE_DIR", ".cache/pip"}, {"UV_CACHE_DIR", ".cache/uv"},
	{"GRADLE_USER_HOME", ".gradle"}, {"NUGET_PACKAGES", ".nuget/packages"}, {"GEM_HOME", ""}, {"ASDF_DATA_DIR", ".asdf"},
	{"MISE_DATA_DIR", ".local/share/mise"}, {"XDG_CACHE_HOME", ""},
}

// movedToolFolders returns the toolchains' folders that the user has chosen, which may lie outside the home.
func movedToolFolders(env []string) (folders []string) {
	saved := savedGoSettings(env)
	for _, tool := range toolFolders {
		folders = append(folders, filepath.SplitList(cmp.Or(pathIn(env, tool.variable), pathIn(saved, tool.variable)))...)
	}
	return folders
}

func goSettingsFile(env []string) string {
	return cmp.Or(pathIn(env, "GOENV"), filepath.Join(configFolder(env), "go", "env"))
}

// savedGoSettings returns what `go env -w` has saved, as NAME=VALUE pairs.
func savedGoSettings(env []string) []string {
	text, _ := os.ReadFile(goSettingsFile(env)) // Most users have none.
	return strings.Split(string(text), "\n")
}

// toolsOf returns the variables that lead a process with another home folder,
// as in a rehearsal, to the toolchains, caches and git identity of the user of env.
func toolsOf(env []string) (pairs []string) {
	add := func(variable, usual string) {
		if path := cmp.Or(append([]string{pathIn(env, variable)}, pathsUnder(pathIn(env, "HOME"), usual)...)...); paths.Exists(path) {
			pairs = append(pairs, variable+"="+path)
		}
	}
	saved := savedGoSettings(env)
	for _, tool := range toolFolders {
		if !strings.HasPrefix(tool.variable, "XDG_") && pathIn(saved, tool.variable) == "" { // Agents keep files there too.
			add(tool.variable, tool.usual)
		}
	}
	add("NPM_CONFIG_USERCONFIG", ".npmrc")
	add("GIT_CONFIG_GLOBAL", ".config/git/config")
	add("GIT_CONFIG_GLOBAL", ".gitconfig")
	pairs = append(pairs, "GOENV="+goSettingsFile(env))
	for _, pair := range env {
		if strings.HasPrefix(pair, "GIT_AUTHOR_") || strings.HasPrefix(pair, "GIT_COMMITTER_") {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// environment returns what the process gets in place of env, and notes the names of the secrets that it does not.
func (b *Box) environment(env []string) []string {
	given := slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		if slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, strings.ToUpper(name)) {
			return !b.Network
		}
		// A value that is not the user's is the harness's own, such as a rehearsal's key.
		secret := slices.Contains(b.Env, pair) && len(mask.FromEnv([]string{pair})) > 0
		if secret && !slices.Contains(b.Given, name) && !slices.Contains(b.Agent.SignIn, name) {
			b.withheld = append(b.withheld, name)
			return true
		}
		return name == "SSH_AUTH_SOCK" || name == "DBUS_SESSION_BUS_ADDRESS"
	})
	slices.Sort(b.withheld)

	var defaults, fixed []string
	if b.repo.Root != b.Dir && b.repo.Root != "" { // The workspace is a mount of its own, at which git would stop looking.
		defaults = append(defaults, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
	}
	if b.processHome != b.home {
		defaults = append(defaults, toolsOf(b.Env)...)
	}
	if !b.Network {
		const local = "localhost,127.0.0.1,::1,0.0.0.0"
		port := proxy.CommandPort
		if len(b.Agent.Hosts) > 0 || len(b.Agent.Folders) > 0 { // A check has neither.
			port = proxy.AgentPort
		}
		fixed = append(proxyVariables(port), "NO_PROXY="+local, "no_proxy="+local, nodeProxy(port == proxy.AgentPort || len(b.AllowNet) > 0))
	}
	if !b.Network && len(b.AllowNet) == 0 { // npm would ask its registry even when its cache has everything.
		defaults = append(defaults, "npm_config_prefer_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
	}
	count := 0
	_, _ = fmt.Sscan(environ.Get(given, "GIT_CONFIG_COUNT"), &count) // Most users have none.
	for _, name := range b.withheld {
		if strings.HasPrefix(name, "GIT_CONFIG_") { // Git refuses to run with half of a setting missing.
			fixed = append(fixed, name+"=reins.withheld")
		}
	}
	// The key that signs commits is hidden.
	for _, key := range []string{"commit.gpgsign", "tag.gpgsign"} {
		fixed = append(fixed, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=false", count))
		count++
	}
	fixed = append(fixed, fmt.Sprint("GIT_CONFIG_COUNT=", count))
	return environ.Merge(defaults, given, fixed)
}
