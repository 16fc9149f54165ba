package workspace

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// Commit commits what the latest call of [Tracker.Changes] found, and what
// [Tracker.BuildOn] added, on top of HEAD. It returns the commit, or "" when
// nothing is left to commit. Ignored files stay out, and so do other edits from
// before the run, even in the same file or under a new name.
// Where the run's changes cannot be committed exactly, it commits nothing and
// fails with [event.DirtyScope]. It waits for another git's lock, and fails with
// [event.Busy] if that stays. After any failure, the index is as it was.
func (t *Tracker) Commit(ctx context.Context, message string) (string, error) {
	if t.last == nil || t.unrecorded {
		if _, err := t.Changes(ctx); err != nil {
			return "", err
		}
	}
	if t.damage != nil {
		return "", refusal("the run has damaged the repository: %v", t.damage)
	}
	t.task = newTask(ctx)
	t.leftOut = nil
	c := &committer{Tracker: t, edits: map[string]edit{}, trees: map[string]map[string]version{}}
	commit := c.commit(message)
	if err := t.failureTo("commit in"); err != nil {
		return "", err
	}
	return commit, nil
}

// Supersede puts an empty commit on top of HEAD if HEAD's message is outdated, and returns it, or else "".
// It does not rewrite HEAD, on which the user may have built.
func (t *Tracker) Supersede(ctx context.Context, outdated func(message string) bool, message string) (string, error) {
	t.task = newTask(ctx)
	g := t.git()
	parent := g.head()
	if parent == "" || !outdated(g.output("log", "-1", "--format=%B", parent, "--")) {
		return "", t.failureTo("commit in")
	}
	commit := g.writeCommit(parent, nil, message)
	g.run("update-ref", "-m", committedByReins, "HEAD", commit, parent)
	if err := t.failureTo("commit in"); err != nil {
		return "", err
	}
	return commit, nil
}

// LeftOut returns the files that [Tracker.Commit] left out because they are
// ignored or untracked files from before the run, under new names.
func (t *Tracker) LeftOut() []string { return slices.Sorted(slices.Values(t.leftOut)) }

type committer struct {
	*Tracker
	parent string
	edits  map[string]edit
	head   map[string]version            // the files in parent
	trees  map[string]map[string]version // the files in other commits that HEAD has been
	// The edited files on either side of the run.
	old, new map[string]version
}

func refusal(format string, args ...any) error {
	return event.Failf(event.DirtyScope, format, args...).WithHint("the changes are still in the workspace; commit them with git")
}

// refuse fails the commit if there are files to name. The format ends with their list.
func (c *committer) refuse(format string, files []string) {
	if len(files) > 0 {
		c.fail(refusal(format, NameFiles(files)))
	}
}

func (c *committer) commit(message string) string {
	g := c.git()
	all := c.join(c.earlier, c.last)
	for _, p := range c.predecessors {
		all = c.join(p.record, all)
	}
	listed, undone := all.listed(), c.undone(all)
	if len(listed)+len(undone) == 0 {
		return ""
	}
	_ = g.awaitUnlocked() // A lock that stays matters only if there turns out to be something to commit.
	c.parent = g.head()
	c.head = c.treeOf(c.parent)
	submodules := c.choose(listed)
	c.settleInherited()
	c.makeBlobs()
	c.keepPrivateOut(all.Edits)
	c.storeUncommitted(listed)
	tree, staged := c.plan()
	for _, more := range []map[string]version{submodules, undone} {
		maps.Copy(tree, more)
		maps.Copy(staged, more)
	}
	if len(tree) == 0 {
		return ""
	}
	c.checkMerged()
	commit := g.writeCommit(c.parent, tree, message)
	c.do(func() error {
		return c.top().git(newTask(context.WithoutCancel(c.ctx))).publish(c.parent, commit, staged)
	})
	return commit
}

func (c *committer) treeOf(commit string) map[string]version {
	if c.trees[commit] == nil {
		c.trees[commit] = c.git().tree(commit)
	}
	return c.trees[commit]
}

// undone returns the first versions of the files that the run has changed in its own
// commits and then put back. Without them, the branch would not be what the check saw.
func (c *committer) undone(all *record) map[string]version {
	if !c.NewWorktree {
		return nil
	}
	committed := c.committed(c.top().commit)
	if len(committed) == 0 {
		return nil
	}
	start, dirty, changed := c.treeOf(c.top().commit), setOf(c.dirty()), all.byPath()
	undone := map[string]version{}
	for _, name := range committed {
		_, byRun := changed[name]
		_, byCheck := c.overlooked[name]
		if byRun || byCheck || dirty[name] || c.top().hides(name) || start[name].mode == modeSubmodule {
			continue
		}
		if start[name].exists() == paths.Exists(filepath.Join(c.root, name)) {
			undone[name] = start[name]
		}
	}
	return undone
}

// choose picks the edits that belong in a commit, and returns the submodules that the run moved.
func (c *committer) choose(edits []edit) map[string]version {
	top := c.top()
	nested := map[string][]string{}
	ignored := top.ignoredNow()
	for _, e := range edits {
		name := string(e.Path)
		switch inner := c.nestedAbove(name); {
		case e.After == nil && top.hides(name):
		case c.head[name].exists() || top.latest.find(name) != nil:
			c.edits[name] = e
		case e.Ignored || e.checkout == top && ignored(name, false):
		case inner != "":
			nested[inner] = append(nested[inner], name)
		case e.After != nil:
			c.edits[name] = e
		}
	}
	moved := map[string]version{}
	for inner, names := range nested {
		if v := c.submodule(inner, names); v != c.head[inner] {
			moved[inner] = v
		}
	}
	return moved
}

// nestedAbove returns the outermost submodule or nested repository that holds a file, if any.
func (c *committer) nestedAbove(name string) string {
	for i, char := range name {
		if dir := name[:i]; char == '/' && (c.head[dir].mode == modeSubmodule || paths.Exists(filepath.Join(c.root, dir, ".git"))) {
			return dir
		}
	}
	return ""
}

// submodule returns the commit of a submodule that holds the run's changes to names, or none if the run removed it.
func (c *committer) submodule(dir string, names []string) (v version) {
	root := filepath.Join(c.root, dir)
	inIndex := c.top().latest.version(dir).mode == modeSubmodule
	if !inIndex && c.head[dir].mode == modeSubmodule && !paths.Exists(root) {
		return v
	}
	if inIndex && paths.Exists(filepath.Join(root, ".git")) {
		c.withSnapshot(root, nil, func(inner *Tracker) {
			v = version{modeSubmodule, inner.top().commit}
			dirty := setOf(inner.dirty())
			names = slices.DeleteFunc(names, func(name string) bool { return !dirty[name[len(dir)+1:]] })
		})
	}
	if len(names) > 0 {
		c.fail(refusal("these files belong to the nested repository %s: %s", NameFiles([]string{dir}), NameFiles(names)))
	}
	return v
}

// settleInherited leaves out the earlier edits that were committed by the time
// of Begin, and refuses the others if they are not the run's to commit.
func (c *committer) settleInherited() {
	var names, shared, forbidden []string
	for name, e := range c.edits {
		if e.inherited {
			names = append(names, name)
		}
	}
	found, own := c.original(c.top(), names, false), c.last.byPath()
	for _, name := range names {
		if found[name] != c.treeOf(c.top().commit)[name] {
			if c.edits[name].Shared {
				shared = append(shared, name)
			}
		} else if e, ok := own[name]; ok {
			c.edits[name] = e
		} else {
			delete(c.edits, name)
		}
	}
	for _, p := range c.predecessors {
		pending := slices.DeleteFunc(p.changes(), func(change event.Change) bool {
			e := c.edits[change.Path]
			return !e.inherited || e.Before.same(e.After)
		})
		for _, scope := range p.scopes {
			forbidden = append(forbidden, scope.Violations(pending)...)
		}
	}
	c.refuse("an earlier run of the session changed files that are out of scope: %s", forbidden)
	c.refuse("someone else may have edited these files since the work on them began: %s", shared)
}

// makeBlobs turns both sides of the edits into blobs.
func (c *committer) makeBlobs() {
	g := c.git()
	inherited, after := map[string]*state{}, map[string]*state{}
	var lost, filtered, tracked []string
	for name, e := range c.edits {
		if e.After.lost() || e.inherited && e.Before.lost() {
			lost = append(lost, name)
		} else if e.After != nil {
			after[name] = e.After
		}
		if e.Before != nil && e.inherited {
			inherited[name] = e.Before
		} else if e.Before != nil {
			tracked = append(tracked, name)
		}
	}
	c.refuse("these files are over 1 GiB or unreadable: %s", lost)
	for name, filter := range g.filters(slices.Collect(maps.Keys(after))) {
		// Skipping the filter could commit in the clear what it encrypts.
		if g.hasFilter(filter) && (filter != "lfs" || g.lfsProgram() == "") {
			filtered = append(filtered, name)
		}
	}
	c.refuse("these files need a filter from git's configuration, which reins does not run: %s", filtered)
	c.old = c.original(c.top(), tracked, true)
	maps.Copy(c.old, g.convert(c.blobs, c.top().commit, inherited, true))
	c.new = g.convert(c.blobs, c.parent, after, true)
}

// storeUncommitted notes the new files that the commit will not hold, for [DiffOptions.Committed].
func (c *committer) storeUncommitted(edits []edit) {
	for _, e := range edits {
		if _, chosen := c.edits[string(e.Path)]; !chosen && e.Before == nil && !c.head[string(e.Path)].exists() && !c.stopped() {
			c.stored.Uncommitted = append(c.stored.Uncommitted, e.Path)
		}
	}
	if c.stored.Uncommitted != nil {
		c.do(c.save)
	}
}

// plan returns the updates to HEAD's tree and to the index.
func (c *committer) plan() (tree, staged map[string]version) {
	tree, staged = map[string]version{}, map[string]version{}
	var inseparable []string
	for name, e := range c.edits {
		v, ok := c.applyEdit(name, c.treeOf(e.Base)[name], c.head[name])
		if !ok && !c.NewWorktree {
			inseparable = append(inseparable, name)
		}
		if v != c.head[name] {
			tree[name] = v
		}
		// What was staged before the run stays staged, on top of the commit.
		if inIndex := c.top().latest.version(name); inIndex != c.head[name] {
			v, _ = c.applyEdit(name, c.top().index.version(name), inIndex)
		}
		staged[name] = v
	}
	c.refuse("the run's changes build on uncommitted work in %s", inseparable)
	return tree, staged
}

// applyEdit applies the run's change of a file to its version in HEAD or the index, which was start
// when the run began and is now onto. If that is not possible, it returns the file as the run left it.
func (c *committer) applyEdit(name string, start, onto version) (_ version, possible bool) {
	from, to := c.old[name], c.new[name]
	// When onto is not start, the run put it there itself.
	if onto == from || onto == to || onto != start || !to.exists() || c.edits[name].Before == nil {
		return to, true
	}
	if merged, ok := c.git().merge(onto, from, to); ok {
		return merged, true
	}
	return to, false
}

// checkMerged refuses the work of a merge, rebase or the like that has stopped halfway.
func (c *committer) checkMerged() {
	var conflicts []string
	for _, e := range c.top().latest.entries {
		if e.conflicted {
			conflicts = append(conflicts, e.path)
		}
	}
	c.refuse("these files have unresolved conflicts: %s", conflicts)
	if paths.Exists(filepath.Join(c.top().gitDir, "MERGE_HEAD")) {
		c.fail(refusal("a merge is in progress"))
	}
}
