package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
)

// Commit commits what the latest call of [Tracker.Changes] found, on top of
// HEAD, and returns the commit, or "" when nothing is left to commit. Ignored
// files stay out, and so do edits from before the run, even in the same file.
// Where the run's changes cannot be committed exactly, it commits nothing and
// fails with [event.DirtyScope].
func (t *Tracker) Commit(ctx context.Context, message string) (commit string, err error) {
	if t.last == nil {
		if _, err := t.Changes(ctx); err != nil {
			return "", err
		}
	}
	c := &committer{Tracker: t, top: t.checkouts[0], edits: map[string]edit{}}
	if commit, err = c.commit(ctx, message); err != nil {
		return "", fmt.Errorf("commit in %s: %w", t.root, err)
	}
	return commit, nil
}

type committer struct {
	*Tracker
	top    *checkout
	parent string
	edits  map[string]edit
	// The files in HEAD when the run began, and now.
	start, head map[string]version
	// The edited files on either side of the run.
	old, new map[string]version
}

func (c *committer) commit(ctx context.Context, message string) (commit string, err error) {
	if c.parent, err = c.top.head(ctx); err != nil {
		return "", err
	}
	if c.head, err = c.top.tree(ctx, c.parent, ""); err != nil {
		return "", err
	}
	if c.start = c.head; c.parent != c.top.commit {
		if c.start, err = c.top.tree(ctx, c.top.commit, ""); err != nil {
			return "", err
		}
	}
	submodules, err := c.choose(ctx)
	if err != nil {
		return "", err
	}
	if err := c.convert(ctx); err != nil {
		return "", err
	}
	tree, staged, err := c.plan(ctx)
	if err != nil {
		return "", err
	}
	maps.Copy(tree, submodules)
	maps.Copy(staged, submodules)
	if len(tree) == 0 {
		return "", nil
	}
	if exists(filepath.Join(c.top.gitDir, "MERGE_HEAD")) {
		return "", refuse("a merge is in progress")
	}
	if commit, err = c.write(ctx, tree, message); err != nil {
		return "", err
	}
	return commit, c.publish(context.WithoutCancel(ctx), commit, staged)
}

func refuse(format string, args ...any) error {
	return event.Failf(event.DirtyScope, "nothing was committed: "+format, args...).
		WithHint("the changes are still in the workspace; commit them with git")
}

// choose picks the edits that belong in a commit, and returns the submodules that the run moved.
func (c *committer) choose(ctx context.Context) (map[string]version, error) {
	nested := map[string][]string{}
	ignored := c.top.ignoredNow()
	for _, e := range c.last.Edits {
		name := string(e.Path)
		switch inner := c.nestedAbove(name); {
		case c.head[name] != version{} || c.top.latest.find(name) != nil:
			c.edits[name] = e
		case e.ignored || e.checkout == c.top && ignored(name, false):
		case inner != "":
			nested[inner] = append(nested[inner], name)
		case e.After != nil:
			c.edits[name] = e
		}
	}
	moved := map[string]version{}
	for inner, names := range nested {
		v, err := c.submodule(ctx, inner, names)
		if err != nil {
			return nil, err
		}
		if v != c.head[inner] {
			moved[inner] = v
		}
	}
	return moved, nil
}

// nestedAbove returns the outermost submodule or nested repository that holds a file, if any.
func (c *committer) nestedAbove(name string) string {
	for i, char := range name {
		if dir := name[:i]; char == '/' && (c.head[dir].mode == modeSubmodule || exists(filepath.Join(c.root, dir, ".git"))) {
			return dir
		}
	}
	return ""
}

// submodule returns the commit of a submodule that holds the run's changes to names.
func (c *committer) submodule(ctx context.Context, dir string, names []string) (v version, err error) {
	if c.top.latest.version(dir).mode != modeSubmodule {
		if c.head[dir].mode == modeSubmodule && !exists(filepath.Join(c.root, dir)) {
			return version{}, nil
		}
	} else if root := filepath.Join(c.root, dir); exists(filepath.Join(root, ".git")) {
		var dirty []string
		if v.id, dirty, err = status(ctx, root); err != nil {
			return v, err
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			_, found := slices.BinarySearch(dirty, name[len(dir)+1:])
			return !found
		})
		if len(names) == 0 {
			return version{modeSubmodule, v.id}, nil
		}
	}
	return v, refuse("these files belong to the nested repository %s: %s", nameFiles([]string{dir}), nameFiles(names))
}

// ignoredNow returns a test by the ignore rules as the run left them.
func (r *repo) ignoredNow() func(name string, folder bool) bool {
	known := map[string]*rules{".": r.baseRules("").withFolder(r.root, "")}
	var ignored func(string, bool) bool
	ignored = func(name string, folder bool) bool {
		dir := path.Dir(name)
		if dir != "." && ignored(dir, true) {
			return true
		}
		if known[dir] == nil {
			known[dir] = known[path.Dir(dir)].withFolder(r.root, dir+"/")
		}
		return known[dir].ignore(name, folder)
	}
	return ignored
}

// convert turns both sides of the edits into blobs.
func (c *committer) convert(ctx context.Context) error {
	after := map[string]*state{}
	var lost, filtered, tracked []string
	for _, name := range slices.Sorted(maps.Keys(c.edits)) {
		e := c.edits[name]
		if e.After.lost() {
			lost = append(lost, name)
		} else if e.After != nil {
			after[name] = e.After
		}
		if e.Before != nil {
			tracked = append(tracked, name)
		}
	}
	if len(lost) > 0 {
		return refuse("these files are over 1 GiB or unreadable: %s", nameFiles(lost))
	}
	filters, err := c.top.filters(ctx, slices.Collect(maps.Keys(after)))
	if err != nil {
		return err
	}
	_, lfs := c.top.converting()
	for name, filter := range filters {
		// Skipping the filter could commit in the clear what it encrypts.
		if c.top.hasFilter(filter) && (filter != "lfs" || !lfs) {
			filtered = append(filtered, name)
		}
	}
	if slices.Sort(filtered); len(filtered) > 0 {
		return refuse("these files need a filter from git's configuration, which reins does not run: %s", nameFiles(filtered))
	}
	if c.old, err = c.original(ctx, c.top, tracked, true); err != nil {
		return err
	}
	c.new, err = c.top.convert(ctx, c.vault, c.parent, after, true)
	return err
}

// plan returns the updates to HEAD's tree and to the index.
func (c *committer) plan(ctx context.Context) (tree, staged map[string]version, err error) {
	tree, staged = map[string]version{}, map[string]version{}
	var tangled []string
	for name := range c.edits {
		v, ok, err := c.carry(ctx, name, c.start[name], c.head[name])
		if err != nil {
			return nil, nil, err
		} else if !ok {
			tangled = append(tangled, name)
			continue
		}
		if v != c.head[name] {
			tree[name] = v
		}
		// What was staged before the run stays staged, on top of the commit.
		if inIndex := c.top.latest.version(name); inIndex != c.head[name] {
			if v, ok, err = c.carry(ctx, name, c.top.index.version(name), inIndex); err != nil {
				return nil, nil, err
			} else if !ok {
				v = c.new[name]
			}
		}
		staged[name] = v
	}
	if slices.Sort(tangled); len(tangled) > 0 {
		return nil, nil, refuse("the run's changes build on uncommitted work in %s", nameFiles(tangled))
	}
	return tree, staged, nil
}

// carry applies the run's change of a file to its version in HEAD or the index,
// which was start when the run began and is now onto. It reports whether that was possible.
func (c *committer) carry(ctx context.Context, name string, start, onto version) (version, bool, error) {
	from, to := c.old[name], c.new[name]
	switch {
	case onto == from || onto == to || onto != start || to == (version{}) || c.edits[name].Before == nil:
		// When onto is not start, the run put it there itself.
		return to, true, nil
	case from == to:
		return onto, true, nil
	case !from.regular() || !to.regular() || !onto.regular():
		return onto, false, nil
	}
	if from.mode != to.mode {
		onto.mode = to.mode
	}
	var err error
	if from.id == onto.id {
		onto.id = to.id
	} else if from.id != to.id {
		onto.id, err = c.top.merge(ctx, onto.id, from.id, to.id)
	}
	return onto, onto.id != "", err
}

func (v version) regular() bool { return v.mode == modeFile || v.mode == modeProgram }

// merge returns the three-way merge of blobs, or "" if they conflict or are binary.
func (r *repo) merge(ctx context.Context, ours, base, theirs string) (id string, err error) {
	err = withTemp(r.private, func(tmp string) error {
		var files []string
		for _, blob := range []string{ours, base, theirs} {
			text, err := r.git().output(ctx, "cat-file", "blob", blob)
			if err != nil {
				return err
			}
			files = append(files, filepath.Join(tmp, blob))
			if err := os.WriteFile(filepath.Join(tmp, blob), []byte(text), 0o600); err != nil {
				return err
			}
		}
		err := r.git().run(ctx, nil, append([]string{"merge-file", "--quiet"}, files...)...)
		if err == nil {
			id, err = r.git().line(ctx, "hash-object", "-w", "--no-filters", files[0])
		} else if exitCode(err) > 0 {
			return nil
		}
		return err
	})
	return id, err
}

func (r *repo) updateIndex(ctx context.Context, git command, updates map[string]version) error {
	var removals, additions []string
	for name, v := range updates {
		if v == (version{}) {
			removals = append(removals, "0 "+r.format().zero()+"\t"+name)
		} else {
			additions = append(additions, v.mode+" "+v.id+"\t"+name)
		}
	}
	return git.withInput(append(removals, additions...), "\x00").run(ctx, nil, "update-index", "-z", "--index-info")
}

func (c *committer) write(ctx context.Context, updates map[string]version, message string) (commit string, err error) {
	err = c.top.withIndex(ctx, c.parent, func(git command, _ string) error {
		if err := c.top.updateIndex(ctx, git, updates); err != nil {
			return err
		}
		tree, err := git.line(ctx, "write-tree", "--missing-ok")
		if err != nil {
			return err
		}
		args := []string{"commit-tree", tree}
		if c.parent != "" {
			args = append(args, "-p", c.parent)
		}
		if c.top.config["user.name"] == "" {
			git = git.withConfig("user.name=reins")
		}
		if c.top.config["user.email"] == "" && os.Getenv("EMAIL") == "" {
			git = git.withConfig("user.email=reins@localhost")
		}
		message = strings.TrimSpace(strings.ReplaceAll(message, "\x00", ""))
		commit, err = git.withInput([]string{message}, "\n").line(ctx, args...)
		return err
	})
	return commit, err
}

// publish updates the index first, so that when another git holds its lock, HEAD has not moved.
func (c *committer) publish(ctx context.Context, commit string, staged map[string]version) error {
	git, _ := c.top.converting()
	if err := c.top.updateIndex(ctx, git, staged); err != nil {
		return err
	}
	if err := git.run(ctx, nil, "update-ref", "-m", "commit: reins", "HEAD", commit, c.parent); err != nil {
		return err
	}
	// This only saves the next git command from reading the files again.
	_ = git.run(ctx, nil, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	return nil
}
