// Package starter writes a repository's first settings file, to suit the projects at its root.
package starter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

const layout = `# Defaults for reins in this repository. The keys are the flags of "reins run",
# with underscores, and a flag overrides its key. "reins config" shows what holds.
# After you change a key that widens a run or runs a command, run "reins trust".

# This must pass after the agent has finished, or the run fails.
%s

# This runs before the agent, as you and outside the sandbox.
%s

# The agent. The default is the first one installed.
# agent: claude

# Work on a new branch, in a worktree, and leave this checkout as it is.
# worktree: true

# A change to these files fails the run.
# protect: [".github/**"]

# Let the agent and the check download packages.
# allow_net: [registries]

# The longest that the agent may work.
# timeout: 30m
`

// Write makes the file of that name under root. It returns the end of a sentence that says what was written.
func Write(root, name string) (summary string, err error) {
	all := find(folder(root))
	err = createInside(root, name, fmt.Sprintf(layout, line("check", all.check, "make test"), line("setup", all.setup, "make deps")))
	switch path := filepath.Join(root, name); {
	case errors.Is(err, fs.ErrExist):
		return "", event.Failf(event.Usage, "%s exists already", path).WithHint("edit it, or delete it to start again")
	case err != nil:
		return "", event.Failf(event.StartFailed, "cannot write %s: %v", path, err).WithHint("see that .reins is a folder which you may write in")
	case all.check == "":
		return ". No tests were found, so give it a check yourself", nil
	}
	return " for " + all.name, nil
}

// line returns a key with its command, or without one a comment that shows an example.
func line(key, command, example string) string {
	if command == "" {
		return "# " + key + ": " + example
	}
	return key + ": " + command
}

// createInside writes a new file, and follows no link that leads out of dir.
func createInside(dir, name, text string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = root.MkdirAll(filepath.Dir(name), 0o777) // Opening the file gives the better error.
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// A project is the code of one language, or of several. Either of its commands may be empty.
type project struct{ name, setup, check string }

// A folder is a repository's root.
type folder string

func (f folder) has(name string) bool { return paths.Exists(filepath.Join(string(f), name)) }

// text returns the contents of those of the files that exist.
func (f folder) text(names ...string) (text string) {
	for _, name := range names {
		text += string(userfile.Settings(filepath.Join(string(f), name)))
	}
	return text
}

// find returns the projects in f as one. A Makefile counts only if no other has a check.
func find(f folder) (all project) {
	found := slices.DeleteFunc([]project{findGo(f), findNode(f), findPython(f), findRust(f)}, func(p project) bool { return p.name == "" })
	if !slices.ContainsFunc(found, func(p project) bool { return p.check != "" }) && regexp.MustCompile(`(?m)^test\s*::?($|[^:=])`).MatchString(f.text("Makefile", "GNUmakefile")) {
		found = append(found, project{name: "make", check: "make test"})
	}
	for _, p := range found {
		if p.setup != "" && len(found) > 1 {
			p.setup = "(" + p.setup + ")"
		}
		all = project{join(all.name, " and ", p.name), join(all.setup, " && ", p.setup), join(all.check, " && ", p.check)}
	}
	return all
}

// join puts a word between two texts, unless one is empty.
func join(first, word, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + word + second
}

func findGo(f folder) (p project) {
	if f.has("go.mod") {
		p = project{name: "Go", check: "go test ./..."}
		if f.has("go.sum") && !f.has("vendor") {
			p.setup = "go mod download"
		}
	}
	return p
}

func findRust(f folder) (p project) {
	if f.has("Cargo.toml") {
		p = project{name: "Rust", setup: "cargo fetch", check: "cargo test --workspace"}
	}
	return p
}

// nodeManagers has each package manager's lock file, and the command that installs what that says.
var nodeManagers = []struct{ name, lock, install string }{
	{"pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"},
	{"yarn", "yarn.lock", "yarn install --frozen-lockfile"},
	{"bun", "bun.lock", "bun install --frozen-lockfile"},
	{"bun", "bun.lockb", "bun install --frozen-lockfile"},
	{"npm", "package-lock.json", "npm ci"},
}

func findNode(f folder) project {
	var manifest struct {
		PackageManager                         string
		Scripts, Dependencies, DevDependencies map[string]json.RawMessage
		Workspaces                             json.RawMessage
	}
	if json.Unmarshal([]byte(f.text("package.json")), &manifest) != nil {
		return project{}
	}
	declared, _, _ := strings.Cut(manifest.PackageManager, "@")
	manager := "npm"
	install := "npm install --no-package-lock"
	for _, m := range nodeManagers {
		if m.name == declared && m.name != "npm" {
			manager = m.name
			install = m.name + " install"
		}
		if f.has(m.lock) && cmp.Or(declared, m.name) == m.name {
			manager = m.name
			install = m.install
			break
		}
	}
	if manager == "yarn" && f.has(".yarnrc.yml") { // Yarn 2 renamed the flag.
		install = strings.Replace(install, "--frozen-lockfile", "--immutable", 1)
	}
	p := project{name: "Node with " + manager}
	if len(manifest.Dependencies)+len(manifest.DevDependencies)+len(manifest.Workspaces) > 0 {
		p.setup = "test -d node_modules || " + install
	}
	if test := string(manifest.Scripts["test"]); test != "" && !strings.Contains(test, "no test specified") {
		p.check = "CI=true " + manager + " run test" // Some test runners would otherwise watch for changes.
	}
	return p
}

func findPython(f folder) project {
	described := f.text("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
	usesPytest := strings.Contains(described, "pytest") || f.has("pytest.ini") || f.has("conftest.py") || f.has("tests/conftest.py")
	tests := "-m unittest"
	if usesPytest {
		tests = "-m pytest"
	} else if f.has("tests") && !f.has("tests/__init__.py") {
		tests += " discover -s tests"
	}
	var wanted []string
	for _, name := range []string{"requirements.txt", "requirements-dev.txt"} {
		if f.has(name) {
			wanted = append(wanted, "-r", name)
		}
	}
	if f.has("setup.py") || f.has("pyproject.toml") && (f.has("src") || regexp.MustCompile(`(?m)^dependencies\s*=\s*\[\s*[^\]\s]`).MatchString(described)) {
		wanted = append(wanted, "-e", ".")
	}
	if usesPytest {
		wanted = append(wanted, "pytest")
	}
	switch {
	case f.has("uv.lock"):
		return project{"Python with uv", "test -d .venv || uv sync --frozen", ".venv/bin/python " + tests}
	case f.has("poetry.lock"):
		return project{"Python with Poetry", "poetry install", "poetry run python " + tests}
	case wanted != nil:
		install := "python3 -m venv .venv && echo '*' >.venv/.gitignore && .venv/bin/pip install " + strings.Join(wanted, " ")
		return project{"Python with pip", "test -d .venv || { " + install + " || { rm -rf .venv; false; }; }", ".venv/bin/python " + tests}
	case f.has("pyproject.toml") || f.has("setup.cfg"):
		return project{name: "Python", check: "python3 " + tests}
	}
	return project{}
}
