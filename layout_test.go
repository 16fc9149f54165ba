package reins_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/reins/reins"

// listPackages returns one list that `go list` gives for each package of the product. The module's own start with a dot.
func listPackages(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	lists := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, ".")) {
		words := strings.Fields(line)
		if !regexp.MustCompile(`^\./(bench|docs|e2e|tmp)\b`).MatchString(words[0]) {
			lists[words[0]] = words[1:]
		}
	}
	return lists
}

// readLayers returns the packages of each row of the map in docs/architecture.md, from the top.
func readLayers(t *testing.T) (layers [][]string) {
	t.Helper()
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Layer |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range strings.Split(table, "\n")[2:] {
		var layer []string
		for _, match := range regexp.MustCompile("(\\[?)`(.+?)`").FindAllStringSubmatch(strings.Split(row, "|")[2], -1) {
			if public := match[1] != ""; public {
				layer = append(layer, strings.TrimSuffix("./"+match[2], "/."))
			} else {
				layer = append(layer, "./internal/"+match[2])
			}
		}
		layers = append(layers, layer)
	}
	return layers
}

func TestImportsFollowTheMap(t *testing.T) {
	t.Parallel()
	layers := readLayers(t)
	layerOf := func(pkg string) int {
		return slices.IndexFunc(layers, func(layer []string) bool {
			return slices.ContainsFunc(layer, func(entry string) bool {
				return pkg == entry || strings.HasSuffix(entry, "/") && strings.HasPrefix(pkg+"/", entry)
			})
		})
	}
	for pkg, imports := range listPackages(t, "Imports") {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is not on the map", pkg)
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, ".") && layerOf(imported) < layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}

func TestFewFoldersStandSideBySide(t *testing.T) {
	t.Parallel()
	const most = 14
	children := map[string]int{}
	for pkg := range listPackages(t, "Imports") {
		children[filepath.Dir(pkg)]++
	}
	for parent, count := range children {
		if count > most {
			t.Errorf("%s holds %d packages, which is more than %d", parent, count, most)
		}
	}
}

func TestLibrariesLinkOnlyWhatTheyNeed(t *testing.T) {
	t.Parallel()
	heavy := []string{"modernc.org/sqlite", "github.com/spf13/cobra"}
	forbidden := map[string][]string{
		".":           heavy,
		"./event":     {"github.com/", "golang.org/"},
		"./stream":    append([]string{"os/exec", "net/http"}, heavy...),
		"./harness":   heavy,
		"./workspace": append([]string{"net/http"}, heavy...),
		"./presets":   append([]string{"net/http"}, heavy...),
		"./job":       {"github.com/spf13/cobra"},
		"./runner":    {"github.com/spf13/cobra"},
		"./workflow":  {"github.com/spf13/cobra"},
	}
	for pkg, deps := range listPackages(t, "Deps") {
		banned := forbidden[pkg]
		if !strings.Contains(pkg, "fleet") && pkg != "./internal/front/manual" {
			banned = append(slices.Clone(banned), "go.temporal.io/")
		}
		for _, dep := range deps {
			if slices.ContainsFunc(banned, func(ban string) bool { return strings.HasPrefix(dep, ban) }) {
				t.Errorf("%s links %s", pkg, dep)
			}
		}
	}
}

// Templates call methods by name, so the linker would keep every exported method: megabytes in each run.
func TestNoTemplates(t *testing.T) {
	t.Parallel()
	for pkg, imports := range listPackages(t, "Imports") {
		if slices.Contains(imports, "html/template") || slices.Contains(imports, "text/template") {
			t.Errorf("%s imports a template package", pkg)
		}
	}
}

func TestThePublicAPIStaysSmall(t *testing.T) {
	t.Parallel()
	const mostNames, mostRootFiles = 280, 8
	sources := listPackages(t, "GoFiles")
	if len(sources["."]) > mostRootFiles {
		t.Errorf("the root has more than %d source files: %v", mostRootFiles, sources["."])
	}
	names := 0
	for pkg, files := range sources {
		if !strings.HasPrefix(pkg, "./internal/") && !strings.HasPrefix(pkg, "./cmd/") {
			names += countExports(t, pkg, files)
		}
	}
	if names > mostNames {
		t.Errorf("the public packages export %d names, which is more than %d", names, mostNames)
	}
}

// countExports counts a package's types, functions, methods, constants and variables.
func countExports(t *testing.T, dir string, names []string) int {
	t.Helper()
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(positions, filepath.Join(dir, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(positions, files, dir)
	if err != nil {
		t.Fatal(err)
	}
	count := len(pkg.Funcs)
	values := slices.Concat(pkg.Consts, pkg.Vars)
	for _, typ := range pkg.Types {
		count += 1 + len(typ.Funcs) + len(typ.Methods)
		values = slices.Concat(values, typ.Consts, typ.Vars)
	}
	for _, value := range values {
		count += len(value.Names)
	}
	return count
}
