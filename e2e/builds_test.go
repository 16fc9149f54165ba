//go:build e2e

package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
)

// brokenProject has a Go test and a Node test. Each fails, and each needs a package from a registry.
var brokenProject = files{
	".gitignore": "node_modules\n*.log\n*.script\n",
	"go.mod":     "module example.test/sum\n\ngo 1.22\n",
	"sum.go":     "package sum\n\nconst Two = 3\n",
	"sum_test.go": `package sum

import (
	"testing"

	"example.test/number"
)

func TestTwo(t *testing.T) {
	if Two != number.One+number.One {
		t.Fatal("wrong sum")
	}
}
`,
	"package.json": `{"name": "sum", "version": "1.0.0", "scripts": {"test": "node test.js"}}`,
	"sum.js":       "module.exports = 3\n",
	"test.js":      `require("assert").equal(require("./sum"), require("number") * 2, "wrong sum")`,
}

// workedInHome returns a home whose user has built [brokenProject], in "project". The registries are gone since.
func workedInHome(t *testing.T) string {
	t.Helper()
	packages := t.TempDir()
	npm := httptest.NewServer(http.FileServer(http.Dir(packages)))
	defer npm.Close()
	modules := httptest.NewServer(http.HandlerFunc(moduleProxy))
	defer modules.Close()

	a := accountIn(t, outsideDir(t), "project", brokenProject)
	a.put(a.home, files{".gitconfig": gitIdentity, ".config/go/env": "GOPROXY=" + modules.URL + "\nGONOSUMDB=example.test\nGOTOOLCHAIN=local\n"})
	a.put(packages, files{"package/package.json": `{"name": "number", "version": "1.0.0"}`, "package/index.js": "module.exports = 1"})
	a.prepare(`tar -czf "$PACKAGES/number.tgz" -C "$PACKAGES" package
		npm install --no-audit --no-update-notifier "$REGISTRY/number.tgz"
		go get -modcacherw example.test/number@v1.0.0
		go test ./... | grep 'wrong sum'
		npm test --no-update-notifier 2>&1 | grep 'wrong sum'
		git add --all
		git commit --message 'Add the packages'`, "PACKAGES="+packages, "REGISTRY="+npm.URL)
	return a.home
}

// rehearse runs the steps with no other flags than those given, and checks that the command of [patiently] worked.
func (a account) rehearse(steps []step, flags ...string) reins.Result {
	a.t.Helper()
	// An ordinary user could not read the test's own folder.
	script := filepath.Join(a.dir, "steps.script")
	if err := os.WriteFile(script, []byte(show(object{"version": "rehearsal/v1", "steps": steps})), 0o644); err != nil {
		a.t.Fatal(err)
	}
	result := a.run(append(flags, "--rehearse", script, "Fix the test.")...)
	wantClean(a.t, result, "Done.")
	if log := a.read("work.log"); !strings.HasSuffix(log, "exit 0\n") {
		a.t.Errorf("the command printed:\n%s", log)
	}
	os.Remove(filepath.Join(a.dir, "work.log"))
	return result
}

func TestDefaultRunFixesTestsAndCommits(t *testing.T) {
	t.Parallel()
	rootsHome, usersHome := workedInHome(t), outsideDir(t)
	if output, err := exec.Command("cp", "-a", rootsHome+"/.", usersHome).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	handOver(t, usersHome)

	asUser := func(name, home string, become func(*exec.Cmd)) {
		t.Run(name, func(t *testing.T) {
			each(t, usual, func(t *testing.T, h subject) {
				a := account{&scene{t: t, home: home, dir: filepath.Join(home, h.label)}, become}
				clone := exec.Command("git", "clone", "--quiet", "project", h.label)
				clone.Dir, clone.Env = home, a.environment()
				become(clone)
				if output, err := clone.CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
				fixBoth(a, h)
			})
		})
	}
	asUser("root", rootsHome, asRoot)
	asUser("user", usersHome, asOrdinaryUser)
}

// fixBoth has an agent fix the Go test and commit, and then resumes it for the Node test.
func fixBoth(a account, h subject) {
	a.t.Helper()
	caches := []string{"go", ".cache/go-build", ".npm"}
	before := a.listing(caches...)
	fix := func(edit step, test string) []step {
		return slices.Concat([]step{edit}, patiently(test+" && git commit --all --message 'Fix the sum'", "work.log"))
	}
	job := a.rehearse(fix(write("sum.go", "package sum\n\nconst Two = 2\n"), "go test ./..."), "--agent", h.can.Name)
	resumed := a.rehearse(fix(write("sum.js", "module.exports = 2\n"), "npm ci && npm test"), "--resume", *job.Job)

	if *resumed.SessionID != *job.SessionID {
		a.t.Errorf("the session changed from %s to %s", *job.SessionID, *resumed.SessionID)
	}
	if got, want := a.git("log", "-2", "--format=%an: %s", "--name-only"), "Test: Fix the sum\n\nsum.js\nTest: Fix the sum\n\nsum.go\n"; got != want {
		a.t.Errorf("the last commits are %q, want %q", got, want)
	}
	if left := a.git("status", "--short"); left != "" {
		a.t.Errorf("the runs left %q", left)
	}
	if a.listing(caches...) != before {
		a.t.Error("the user's own caches changed")
	}
}

func TestDefaultRunHasCargoAndPytest(t *testing.T) {
	t.Parallel()
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	const crate = "[package]\nversion = \"1.0.0\"\nedition = \"2021\"\n"
	source := newScene(t, files{"Cargo.toml": crate + "name = \"number\"\n", "src/lib.rs": "pub const ONE: u8 = 1;\n"})
	a := newAccount(t, files{
		"Cargo.toml":  crate + "name = \"sum\"\n[dependencies]\nnumber = {git = \"file://" + source.dir + "\"}\n",
		"src/lib.rs":  "#[test]\nfn one() { assert_eq!(number::ONE, 1); }\n",
		"test_sum.py": "import number\n\ndef test_one(tmp_path):\n    (tmp_path / 'one').write_text('1')\n    assert number.ONE == 1\n",
	})
	a.env = []string{"RUSTUP_HOME=" + filepath.Join(me.HomeDir, ".rustup")}
	// The Python package goes where `pip install --user` would put it.
	a.prepare(`cargo fetch
		rm -rf "$SOURCE"
		echo 'import os, site; os.makedirs(site.USER_SITE); open(site.USER_SITE + "/number.py", "w").write("ONE = 1")' > ~/test_install.py
		pytest ~/test_install.py || true`, append(a.env, "SOURCE="+source.dir)...)
	before := a.listing(".cargo")
	a.rehearse(patiently("cargo test && pytest", "work.log"), "--agent", "claude")
	if a.listing(".cargo") != before {
		t.Error("the user's own cache changed")
	}
}

// A project's tests may compare all that a program prints.
func TestTheSandboxAddsNothingToWhatNodePrints(t *testing.T) {
	each(t, usual, func(t *testing.T, h subject) {
		const silent = `test -z "$(node -e 0 2>&1)"`
		a := accountIn(t, outsideDir(t), "project", files{".gitignore": "*.log\n*.script\n"})
		a.rehearse(patiently(silent, "work.log"), "--agent", h.can.Name, "--check", silent)
	})
}
