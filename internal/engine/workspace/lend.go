package workspace

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/process/lend"
)

// includeFile, at an origin's root, names the ignored files that its worktrees get, in the syntax of .gitignore.
const includeFile = ".worktreeinclude"

// lentNames are those of the dependency folders. A Python environment may have any name.
var lentNames = []string{"node_modules", ".venv", "vendor", buildFolder}

// buildFolder is the lent folder that also holds builds of the project's own code.
const buildFolder = "target"

// Lend gives the new worktree at root the ignored dependency folders of origin,
// and copies of the ignored files that origin's .worktreeinclude names. It gives
// only what the worktree ignores too, so that no commit there takes it in.
// The origin needs only its Root, unless it is a job's worktree itself.
func Lend(ctx context.Context, origin lend.Worktree, root string) error {
	if err := origin.Copy(ctx, nil); err != nil {
		return err
	}
	return withWorktree(ctx, root, func(g git) {
		inOrigin := *g.repo // Only the .gitignore files differ.
		inOrigin.root = origin.Root
		s := &lendSearch{task: g.task, origin: origin.Root, ignoredInOrigin: inOrigin.ignoredNow(), ignoredInWorktree: g.ignoredNow()}
		s.found = lend.Worktree{Root: g.root, Origins: append([]string{origin.Root}, origin.Origins...)}
		if text := userfile.Settings(filepath.Join(origin.Root, includeFile)); text != nil {
			s.include = g.baseRules("", strings.ReplaceAll(string(text), "\r", "\n"))
		}
		s.search("", false)
		for _, e := range g.readIndex().entries {
			if name := filepath.Base(e.path); name == "pyproject.toml" || name == "setup.py" {
				s.found.PythonHook = filepath.Join(g.gitDir, "reins-python")
			} else if e.mode == modeLink {
				s.found.Links = append(s.found.Links, e.path)
			}
		}
		for _, name := range s.included {
			g.do(func() error { return s.found.Include(ctx, name) })
		}
		g.do(s.found.Create)
	})
}

// A lendSearch looks through an origin for what its worktree is to get.
type lendSearch struct {
	*task
	origin                             string
	ignoredInOrigin, ignoredInWorktree func(name string, folder bool) bool
	include                            *rules // nil without a .worktreeinclude

	found    lend.Worktree
	included []string
}

// search goes through the folder with a prefix. With all, .worktreeinclude names the whole of it.
func (s *lendSearch) search(prefix string, all bool) {
	entries, _ := os.ReadDir(filepath.Join(s.origin, prefix)) // A folder that cannot be read has nothing to give.
	isRepository := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" })
	if prefix != "" && isRepository || s.stopped() {
		return
	}
	for _, entry := range entries {
		name, isFolder := prefix+entry.Name(), entry.IsDir()
		if entry.Name() == ".git" || isFolder && paths.Within(filepath.Join(s.origin, name), s.found.Root) {
			continue
		}
		dependency := s.isDependency(name, entry)
		named := all || s.include.ignore(name, isFolder)
		switch give := (dependency || named) && s.mayGive(name, isFolder); {
		case give && dependency && isFolder:
			s.found.Folders = append(s.found.Folders, name)
		case give:
			s.included = append(s.included, name)
		case isFolder && (s.include != nil || paths.Exists(filepath.Join(s.found.Root, name))):
			s.search(name+"/", named)
		}
	}
}

// isDependency reports whether name is a dependency folder, or a link in its place, of a folder that the worktree has.
func (s *lendSearch) isDependency(name string, entry fs.DirEntry) bool {
	if entry.Type().IsRegular() {
		return false
	}
	known := slices.Contains(lentNames, entry.Name()) || paths.Exists(filepath.Join(s.origin, name, "pyvenv.cfg"))
	return known && firstNonFolder(s.found.Root, name) == name
}

// mayGive reports whether name is ignored on both sides, and its place in the worktree is free.
func (s *lendSearch) mayGive(name string, isFolder bool) bool {
	missing := firstNonFolder(s.found.Root, name)
	if missing == "" || paths.Exists(filepath.Join(s.found.Root, missing)) {
		return false
	}
	// A Python environment often has a .gitignore of its own in place of a rule outside.
	ignoresItself := isFolder && slices.Contains(strings.Fields(readGitignore(s.origin, name)), "*") && s.ignoredInOrigin(name+"/.gitignore", false)
	return ignoresItself || s.ignoredInOrigin(name, isFolder) && s.ignoredInWorktree(name, isFolder)
}

// LentInGit returns the lent folders in which git has begun to track files, as after an agent has committed vendor.
func LentInGit(ctx context.Context, w lend.Worktree) (folders []string, err error) {
	if len(w.Folders) == 0 {
		return nil, nil
	}
	err = withRepoOf(ctx, w.Root, func(g git) {
		tracked := g.readIndex()
		folders = slices.DeleteFunc(slices.Clone(w.Folders), func(folder string) bool { return !tracked.holds(folder) })
	})
	return folders, err
}

// ProtectsLent reports whether a glob protects the whole of a lent folder, or spells
// out its name. One such as **/*_test.go is about the project, and not about what it installs.
func (s Scope) ProtectsLent(folder string) bool {
	return slices.ContainsFunc(newGlobs(s.Protect), func(glob string) bool {
		g := globs{glob}
		return g.cover(folder) || g.reach(folder) && strings.Contains(glob, filepath.Base(folder))
	})
}

// WatchLent has [Tracker.Changes] also list the protected files that the run modifies or deletes
// in the lent folders that the tracker leaves out. They are in no diff, and are not undone.
// A run that was cut off goes on from how it first found them.
func (t *Tracker) WatchLent(w lend.Worktree) error {
	t.lent = w
	t.lentNow = t.alteredInLent()
	if text, err := os.ReadFile(filepath.Join(t.store, lentName)); err == nil {
		return json.Unmarshal(text, &t.lentBefore)
	}
	t.lentBefore = t.lentNow
	return t.saveLent()
}

// lentName is the store's file for the run's starting point in the lent folders.
const lentName = "lent.json"

func (t *Tracker) saveLent() error {
	if !slices.ContainsFunc(t.lent.Folders, t.protect.reach) {
		return nil
	}
	text, _ := json.Marshal(t.lentBefore) // Strings cannot fail.
	return paths.Replace(filepath.Join(t.store, lentName), text)
}

func (t *Tracker) alteredInLent() Versions {
	altered := Versions{}
	for _, folder := range t.lent.Folders {
		if slices.Contains(t.own, folder) && t.protect.reach(folder) {
			maps.Copy(altered, t.lent.Altered(folder, t.protect.cover))
		}
	}
	return altered
}

// overlookLent takes what a check has altered for the run's starting point, where the run had changed nothing.
func (t *Tracker) overlookLent() {
	now := t.alteredInLent()
	for _, c := range now.Since(t.lentNow) {
		if t.lentNow[c.Path] == t.lentBefore[c.Path] {
			t.lentBefore[c.Path] = now[c.Path]
		}
	}
	t.lentNow = now
	t.do(t.saveLent)
}

// changesInLent returns those that the latest call of [Tracker.Changes] found.
func (t *Tracker) changesInLent() (changes []event.Change) {
	for _, c := range t.lentNow.Since(t.lentBefore) {
		switch now := t.lentNow[c.Path]; {
		case now == lend.Deleted:
			c.Change = event.Deleted
		case now == "" && t.lentBefore[c.Path] == lend.Deleted:
			continue // It has been installed again, as it was lent.
		default:
			c.Change = event.Modified
		}
		changes = append(changes, c)
	}
	return changes
}

// OutdateBuilds gives the files beside each lent build folder the current time.
// Cargo and Maven take a build that is newer than its sources for up to date,
// and the user may have built the origin's code there since the worktree was made.
func (t *Tracker) OutdateBuilds() error {
	k := newTask(context.Background())
	for _, folder := range t.lent.Folders {
		if filepath.Base(folder) != buildFolder {
			continue
		}
		k.withRoot(t.root, func(root *os.Root) {
			for f := range t.before.files() {
				if strings.HasPrefix(f.path, parent(folder)) && !f.ignored && f.regular() && f.id != "" { // A file with no id is compared by its time.
					_ = root.Chtimes(f.path, time.Time{}, time.Now()) // The run may have deleted it.
				}
			}
		})
	}
	return k.err()
}
