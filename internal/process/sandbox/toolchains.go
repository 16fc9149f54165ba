package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/internal/base/paths"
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
