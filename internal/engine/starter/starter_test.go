package starter_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/starter"
)

func TestTheCommandsSuitTheProject(t *testing.T) {
	const node = `{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}`
	type files map[string]string
	for _, test := range []struct {
		files        files
		setup, check string
	}{
		{files{}, "", ""},
		{files{"go.mod": "", "go.sum": "", "Makefile": "test:\n"}, "go mod download", "go test ./..."},
		{files{"Makefile": "all:\ntest: all\n"}, "", "make test"},
		{files{"Makefile": "test := a.out\nall:\n"}, "", ""},
		{files{"Cargo.toml": ""}, "cargo fetch", "cargo test --workspace"},
		{files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, "", ""},
		{files{"package.json": "\uFEFF" + node + "}"}, "|| npm install --no-package-lock", "CI=true npm run test"},
		{files{"package.json": node + "}", "package-lock.json": ""}, "|| npm ci", "CI=true npm run test"},
		{files{"package.json": node + "}", "pnpm-lock.yaml": ""}, "|| pnpm install --frozen-lockfile", "CI=true pnpm run test"},
		{files{"package.json": node + "}", "bun.lock": ""}, "|| bun install --frozen-lockfile", "CI=true bun run test"},
		{files{"package.json": node + "}", "yarn.lock": "", ".yarnrc.yml": ""}, "|| yarn install --immutable", "CI=true yarn run test"},
		{files{"package.json": node + `, "packageManager": "pnpm@9.0.0"}`, "package-lock.json": ""}, "|| pnpm install", "CI=true pnpm run test"},
		{files{"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, "|| uv sync --frozen", ".venv/bin/python -m pytest"},
		{files{"pyproject.toml": "pytest", "poetry.lock": ""}, "poetry install", "poetry run python -m pytest"},
		{files{"requirements.txt": "pytest"}, "pip install -r requirements.txt pytest || { rm -rf .venv; false; }; }", ".venv/bin/python -m pytest"},
		{files{"pyproject.toml": "dependencies = []", "tests/test_a.py": ""}, "", "python3 -m unittest discover -s tests"},
		{files{"go.mod": "", "go.sum": "", "package.json": node + "}"}, "(go mod download) && (test -d node_modules || npm install --no-package-lock)", "go test ./... && CI=true npm run test"},
	} {
		root := t.TempDir()
		for name, text := range test.files {
			path := filepath.Join(root, name)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		var got struct {
			Setup string `json:"setup"`
			Check string `json:"check"`
		}
		if _, err := starter.Write(root, "config.yaml"); err != nil {
			t.Fatal(err)
		}
		y, err := userfile.ReadYAML(filepath.Join(root, "config.yaml"))
		if err == nil {
			err = y.Decode(&got)
		}
		if err == nil {
			err = exec.Command("sh", "-n", "-c", got.Setup+"\n"+got.Check).Run()
		}
		if err != nil || got.Check != test.check || !strings.HasSuffix(got.Setup, test.setup) || (got.Setup == "") != (test.setup == "") {
			t.Errorf("%v: got %+v, %v", test.files, got, err)
		}
	}
}
