package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// AddWorktree checks out base ("" for HEAD) on a new branch, in a new worktree
// at path of the repository that holds dir. It returns the folder there that
// corresponds to dir. Any number of calls may run at once.
func AddWorktree(ctx context.Context, dir, path, branch, base string) (workdir string, err error) {
	base = cmp.Or(base, "HEAD")
	err = withRepoOf(ctx, dir, func(g git) {
		commit, _ := g.withConfig(g.upstreams...).try("rev-parse", "--verify", "--end-of-options", base+"^{commit}")
		if commit == "" {
			g.fail(event.Failf(event.Usage, "%q is not a commit in %s", base, g.root).
				WithHint("a worktree starts from a commit: make one, or give --base a branch, tag or commit"))
			return
		}
		if g.fail(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.Mkdir(path, 0o777))) {
			return
		}
		// Both folders are there.
		path, _ = paths.Real(path)
		dir, _ = paths.Real(dir)
		workdir = filepath.Join(path, strings.TrimPrefix(dir, g.root))
		g.addWorktree(path, branch, commit)
		g.do(func() error { return os.MkdirAll(workdir, 0o777) })
	})
	if err != nil {
		return "", fmt.Errorf("add a worktree: %w", err)
	}
	return workdir, nil
}

// addWorktree makes the empty folder root a worktree, or removes it with all that it made.
func (g git) addWorktree(root, branch, commit string) {
	// A branch that exists is one that [ContinueBranch] has put at commit.
	isNew := g.tip(branch) != commit
	if isNew {
		g.moveBranch(branch, "", commit, createdByReins)
	} else {
		g.checkFree(branch)
	}
	madeBranch := isNew && g.err() == nil
	linked := *g.repo
	linked.root = root
	linked.gitDir = filepath.Join(g.common, "worktrees", "reins-"+strings.ToLower(rand.Text()[:12]))
	g.do(func() error { return linked.link(branch) })
	if g.reftable() {
		linked.git(g.task).run("symbolic-ref", "HEAD", branchRef(branch))
	}
	g.do(func() error { return linked.git(g.task).checkOut(g.layout, commit) })
	if g.err() == nil {
		return
	}
	// The first error is the one to report.
	_ = errors.Join(os.RemoveAll(linked.gitDir), os.RemoveAll(root))
	if madeBranch {
		g.git(newTask(context.WithoutCancel(g.ctx))).deleteBranch(branch, commit)
	}
}

// link lays out a new worktree's files of gitrepository-layout(5). The command git worktree
// add would obey the repository's configuration, and it fails when it meets the half-written files of another.
func (r *repo) link(branch string) error {
	draft := filepath.Join(r.common, filepath.Base(r.gitDir))
	defer os.RemoveAll(draft)
	write := func(dir, name, line string) error {
		return os.WriteFile(filepath.Join(dir, name), []byte(line+"\n"), 0o666)
	}
	innermost := draft
	if r.reftable() {
		innermost = filepath.Join(draft, "reftable")
		branch = ".invalid" // The real one goes in the table.
	}
	err := cmp.Or(
		os.MkdirAll(innermost, 0o777),
		os.MkdirAll(filepath.Dir(r.gitDir), 0o777),
		write(draft, "HEAD", "ref: "+branchRef(branch)),
		write(draft, "commondir", "../.."),
		write(draft, "gitdir", filepath.Join(r.root, ".git")),
		write(r.root, ".git", "gitdir: "+r.gitDir),
	)
	if err != nil {
		return err
	}
	return os.Rename(draft, r.gitDir)
}

// checkOut gives a new worktree the files of commit. It shares the origin's sparse checkout, as git worktree add does.
func (g git) checkOut(origin layout, commit string) error {
	lock, err := paths.LockFolder(g.ctx, g.root)
	if err != nil {
		return err
	}
	defer lock.Close()
	patterns := readText(origin.sparsePatterns())
	sparse := patterns != "" && g.enabled("core.sparsecheckout", false)
	if sparse {
		config := fmt.Sprintf("[core]\n\tsparsecheckout = true\n\tsparsecheckoutcone = %t\n", g.enabled("core.sparsecheckoutcone", false))
		g.fail(os.MkdirAll(filepath.Dir(g.sparsePatterns()), 0o777))
		g.fail(os.WriteFile(g.sparsePatterns(), []byte(patterns), 0o666))
		g.fail(os.WriteFile(filepath.Join(g.gitDir, "config.worktree"), []byte(config), 0o666))
	}
	g.stdin = lock // Should we die, git holds the lock until it has finished.
	return g.forCheckout().withConfig(fmt.Sprint("core.sparsecheckout=", sparse), "index.sparse=false").call(nil, "read-tree", "--reset", "-u", commit)
}

// linkOf returns the .git file of the worktree that a git folder belongs to.
func linkOf(gitDir string) string {
	return paths.From(gitDir, readLine(filepath.Join(gitDir, "gitdir")))
}

// withWorktree is a task in the worktree at path. It refuses that unless it and a repository name each other as a linked worktree.
func withWorktree(ctx context.Context, path string, use func(git)) error {
	root, err := paths.Real(path)
	if err != nil {
		return err
	}
	return newTask(ctx).withRepo(root, func(g git) {
		if filepath.Dir(g.gitDir) != filepath.Join(g.common, "worktrees") || linkOf(g.gitDir) != filepath.Join(root, ".git") {
			g.fail(fmt.Errorf("%s is not a linked worktree", path))
			return
		}
		use(g)
	})
}

// WithFilesOfBase calls use while the worktree at path has the files of the commit at which
// its branch left base. Afterwards the branch's versions take the place of those that it has changed.
func WithFilesOfBase(ctx context.Context, path, base string, use func() error) error {
	return withWorktree(ctx, path, func(g git) {
		head := g.head()
		fork, _ := g.try("merge-base", base, head) // A shallow clone may lack it.
		fork = cmp.Or(fork, base)
		if fork != head && g.fail(g.forCheckout().call(nil, "read-tree", "--reset", "-u", head, fork)) {
			return
		}
		if g.err() == nil {
			g.fail(use())
		}
		if fork != head {
			g.fail(g.git(newTask(context.WithoutCancel(ctx))).forCheckout().call(nil, "read-tree", "--reset", "-u", fork, head))
		}
	})
}

// CopyUncommitted gives the new worktree at root the uncommitted files of the
// checkout from, whose HEAD it has. Ignored files and the caller's own stay behind.
func CopyUncommitted(ctx context.Context, from, root string, own ...string) (copied bool, err error) {
	k := newTask(ctx)
	var dirty []string
	k.withSnapshot(from, own, func(t *Tracker) { dirty = t.dirty() })
	k.withRoot(root, func(target *os.Root) {
		// All the old files go first, since a folder may have taken the place of one.
		for _, name := range slices.Backward(dirty) {
			if firstNonFolder(root, filepath.Dir(name)) == "" {
				k.fail(target.RemoveAll(name))
			}
		}
		for _, name := range dirty {
			k.do(func() error { return copyInto(target, from, name) })
		}
	})
	return len(dirty) > 0, k.err()
}

// copyInto copies a file or a link of the checkout from, if it has one of that name.
func copyInto(target *os.Root, from, name string) error {
	f, err := fileAt(from, name)
	if f == nil || !f.regular() && !f.link() {
		return err
	}
	content, err := openContent(filepath.Join(from, name), f.stamp)
	if err != nil {
		return err
	}
	defer content.Close()
	return cmp.Or(target.MkdirAll(filepath.Dir(name), 0o777), createFile(target, name, f.mode, content))
}
