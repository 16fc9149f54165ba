package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
)

// filters returns the name of the filter of each path that has one.
func (g git) filters(paths []string) map[string]string {
	names := map[string]string{}
	for item := range slices.Chunk(g.withEnv("GIT_FLUSH=0").withInput(paths, "\x00").fields("check-attr", "-z", "--stdin", "filter"), 3) {
		if name := item[2]; name != "unspecified" && name != "unset" {
			names[item[0]] = name
		}
	}
	return names
}

func (r *repo) hasFilter(name string) bool {
	return r.config["filter."+name+".clean"] != "" || r.config["filter."+name+".process"] != ""
}

// lfsProgram returns Git LFS, the one filter that we allow, or "" if it is not
// set up. The program comes from PATH, not from the configuration.
func (r *repo) lfsProgram() string {
	if program, err := exec.LookPath("git-lfs"); err == nil && r.hasFilter("lfs") {
		return program
	}
	return ""
}

// withLFS lets git run Git LFS.
func (g git) withLFS() git {
	program := g.lfsProgram()
	if program == "" {
		return g
	}
	return g.withConfig(
		"filter.lfs.process="+shell.Quote(program)+" filter-process", "filter.lfs.required=true",
		"lfs.storage="+filepath.Join(g.common, "lfs"), "lfs.skipdownloaderrors=true",
	)
}

// withIndexOf gives git a temporary index with the files of commit, which may be "".
func (g git) withIndexOf(commit string) git {
	g = g.withLFS().withIndexFile(g.tempName())
	if commit != "" {
		g.run("read-tree", commit)
	}
	return g
}

// convert returns what git add would make of files from the blob store on top of
// commit, with line endings and modes as the repository wants them. The blobs
// go into the repository only if write is set.
func (g git) convert(v *blobStore, commit string, files map[string]*state, write bool) map[string]version {
	versions := map[string]version{}
	if len(files) == 0 {
		return versions
	}
	g = g.withIndexOf(commit)
	g.dir = g.tempName()
	defer os.RemoveAll(g.dir)
	g.layOut(v, files)
	args := []string{"update-index", "--add", "--replace", "-z"}
	if !write {
		args = append(args, "--info-only")
	}
	g.withInput(slices.Collect(maps.Keys(files)), "\x00").run(append(args, "--stdin")...)
	for _, item := range g.fields("ls-files", "--stage", "-z") {
		if head, name, _ := strings.Cut(item, "\t"); files[name] != nil {
			parts := strings.Fields(head)
			versions[name] = version{parts[0], parts[1]}
		}
	}
	return versions
}

// layOut makes git's temporary working tree of files, and of the attribute files that govern them.
func (g git) layOut(v *blobStore, files map[string]*state) {
	g.fail(os.Mkdir(g.dir, 0o700))
	g.withRoot(g.dir, func(root *os.Root) {
		folders := map[string]bool{}
		for name, s := range files {
			g.do(func() error {
				return cmp.Or(root.MkdirAll(path.Dir(name), 0o700), createFile(root, name, s.Mode, v.get(s.ID)))
			})
			for folder := path.Dir(name); !folders[folder]; folder = path.Dir(folder) {
				folders[folder] = true
			}
		}
		for folder := range folders {
			name := path.Join(folder, ".gitattributes")
			if text := readText(filepath.Join(g.root, name)); text != "" && files[name] == nil {
				g.fail(root.WriteFile(name, []byte(text), 0o600))
			}
		}
	})
}

// original returns, for each of the given files of c, the version that git
// would have made of it when the run began. It is zero if that cannot be told.
func (t *Tracker) original(c *checkout, paths []string, write bool) map[string]version {
	versions, unknown := map[string]version{}, map[string]*state{}
	for _, name := range paths {
		f, e := t.before.find(c.prefix+name), c.index.find(name)
		if f == nil {
			continue
		}
		s := f.state()
		if e != nil && (f.id == e.id || c.index.current(e, f.stamp)) {
			v := version{s.gitMode(), e.id}
			if f.regular() && (e.mode == modeLink && !c.enabled("core.symlinks", true) || e.mode != modeLink && !c.enabled("core.filemode", true)) {
				v.mode = e.mode
			}
			versions[name] = v
		} else if t.blobs.get(f.id) != nil {
			unknown[name] = s
		}
	}
	maps.Copy(versions, c.git(t.task).convert(t.blobs, c.commit, unknown, write))
	return versions
}

// Dirty lists the files in a folder that were untracked, or differed from HEAD
// in the working tree or the index, at [Begin]. The folder is absolute or relative
// to the repository's root, and need not exist. The paths are relative to the root, and sorted.
func (t *Tracker) Dirty(ctx context.Context, folder string) ([]string, error) {
	folder = paths.Resolve(paths.From(t.root, folder))
	if !paths.Within(t.root, folder) {
		return nil, fmt.Errorf("%s is outside the repository %s", folder, t.root)
	}
	t.task = newTask(ctx)
	dirty := slices.DeleteFunc(t.dirty(), func(path string) bool { return !paths.Within(folder, filepath.Join(t.root, path)) })
	if err := t.failureTo("compare HEAD with"); err != nil {
		return nil, err
	}
	return dirty, nil
}

// dirty is [Tracker.Dirty] for the whole workspace.
func (t *Tracker) dirty() (dirty []string) {
	for _, c := range t.checkouts {
		head := c.git(t.task).tree(c.commit)
		var present []string
		for _, e := range c.index.entries {
			switch path := c.prefix + e.path; {
			case e.conflicted || e.version != head[e.path]:
				dirty = append(dirty, path)
			case t.before.find(path) != nil:
				present = append(present, e.path)
			case !e.sparse && (e.mode != modeSubmodule || t.before[path+"/"] == nil):
				dirty = append(dirty, path)
			}
		}
		versions := t.original(c, present, false)
		for path, committed := range head {
			if c.index.find(path) == nil || t.before.find(c.prefix+path) != nil && versions[path] != committed {
				dirty = append(dirty, c.prefix+path)
			}
		}
	}
	for f := range t.before.files() {
		if c := t.before[parent(f.path)].checkout; !f.ignored && c.index.find(f.path[len(c.prefix):]) == nil {
			dirty = append(dirty, f.path)
		}
	}
	slices.Sort(dirty)
	return slices.Compact(dirty)
}
