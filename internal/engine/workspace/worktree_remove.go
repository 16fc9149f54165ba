package workspace

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/lend"
)

// Unmerged reports whether the worktree at path holds work that exists nowhere
// else: uncommitted changes, or commits of its HEAD or of branch that are merged
// nowhere. A worktree that is gone holds no work.
func Unmerged(ctx context.Context, path, branch string) (unmerged bool, err error) {
	if !paths.Exists(path) {
		return false, nil
	}
	err = withWorktree(ctx, path, func(g git) {
		g.withSnapshot(g.root, nil, func(t *Tracker) {
			unmerged = slices.ContainsFunc(t.dirty(), func(name string) bool { return !isLeftover(g.root, name) })
		})
		head, tip := g.head(), g.tip(branch)
		if tip != "" && g.isAncestor(head, tip) {
			head = "" // The branch has its work, and may have changed that since.
		}
		unmerged = unmerged || g.unmerged(head, branch) || g.unmerged(tip, branch)
	})
	return unmerged, err
}

// BranchUnmerged reports whether a branch of the repository that holds dir has
// work that is merged nowhere. One that does not exist has none.
func BranchUnmerged(ctx context.Context, dir, branch string) (unmerged bool, err error) {
	err = withRepoOf(ctx, dir, func(g git) { unmerged = g.unmerged(g.tip(branch), branch) })
	return unmerged, err
}

// unmerged reports whether no ref has the work of commit, which belongs to branch and may
// be "". That branch does not count, nor its copies on remotes. Neither do the
// branches beside it (reins/b beside reins/a), as they may be removed next.
func (g git) unmerged(commit, branch string) bool {
	if commit == "" {
		return false
	}
	own := branchRef(branch)
	refs := strings.Fields(g.output("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags", "refs/remotes"))
	return !g.merged(commit, slices.DeleteFunc(refs, func(ref string) bool {
		if onRemote, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
			_, name, _ := strings.Cut(onRemote, "/")
			ref = branchRef(name)
		}
		return ref == own || strings.Contains(branch, "/") && path.Dir(ref) == path.Dir(own)
	}))
}

// merged reports whether the history of any of revs has the work of commit:
// that commit itself, or its changes, as after a squash merge or a rebase.
func (g git) merged(commit string, revs []string) bool {
	// These are the files that the commits which revs lack have changed.
	out, ok := g.beyond(revs).try("log", "-z", "--format=tformat:%x01", "--name-only", "--no-renames", "--stdin", commit, "--")
	if out == "" {
		return ok
	}
	files := strings.Split(strings.ReplaceAll(out, "\x00\n", "\x00"), "\x00")
	files = slices.DeleteFunc(files, func(name string) bool { return name == "\x01" || name == "" })

	// A commit has the changes if merging them into it changes nothing. Only one
	// that touches those files can have brought them, and later ones may have edited them again.
	const mostFiles, mostCommits = 200, 30
	out, _ = g.withInput(revs, "\n").try(append([]string{"log", "--format=%H %T", "--stdin", "^" + commit, "--"}, files[:min(len(files), mostFiles)]...)...)
	candidates := slices.Collect(strings.Lines(out))
	if len(candidates) > 2*mostCommits { // The newest and the oldest are the likely ones.
		candidates = slices.Delete(candidates, mostCommits, len(candidates)-mostCommits)
	}
	return slices.ContainsFunc(candidates, func(line string) bool {
		candidate, tree, _ := strings.Cut(strings.TrimSpace(line), " ")
		merged, _ := g.try("merge-tree", "--write-tree", candidate, commit)
		return merged == tree
	})
}

// leftoversMark returns the file whose time [MarkLeftovers] sets. No agent can write there.
func leftoversMark(root string) string { return filepath.Join(lend.StateOf(root), "leftovers") }

// MarkLeftovers says that what is uncommitted now in the worktree at root is nobody's work, until it changes again.
func MarkLeftovers(root string) error { return os.WriteFile(leftoversMark(root), nil, 0o600) }

// isLeftover reports whether a file has not changed since [MarkLeftovers]. For one that is gone, its folder tells.
func isLeftover(root, name string) bool {
	mark, err := lstat(leftoversMark(root))
	if err != nil {
		return false
	}
	path := filepath.Join(root, name)
	for path != root && !paths.Exists(path) {
		path = filepath.Dir(path)
	}
	s, err := lstat(path)
	return err == nil && s.ctime <= mark.ctime
}

// DeleteBranch deletes a branch of the repository that holds dir, whatever it holds, unless it is checked out.
func DeleteBranch(ctx context.Context, dir, branch string) error {
	return withRepoOf(ctx, dir, func(g git) {
		if g.checkedOutIn(branch) == "" {
			g.deleteBranch(branch, g.tip(branch))
		}
	})
}

// DiscardWorktree is [RemoveWorktree], but deletes branch whatever it holds. It also
// removes a worktree that a crash left half made, whose repository is the one that holds origin.
func DiscardWorktree(ctx context.Context, origin, path, branch string) error {
	drop := func(g git) { g.deleteBranch(branch, g.tip(branch)) }
	if paths.Exists(path) && withWorktree(ctx, path, drop) != nil && ctx.Err() == nil {
		return errors.Join(withRepoOf(ctx, origin, drop), paths.RemoveAll(path))
	}
	return RemoveWorktree(ctx, path, branch)
}

// RemoveWorktree removes the worktree at path with all that is in it, so ask
// [Unmerged] first. It deletes branch too, unless that has unmerged commits.
// A worktree that is gone is no error, and a second call finishes one that was killed.
func RemoveWorktree(ctx context.Context, path, branch string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	path = paths.Resolve(path)
	// What is half removed has another name, so that it never counts as unmerged work.
	aside := path + ".removing"
	if err := paths.RemoveAll(lend.StateOf(path)); err != nil {
		return err
	}
	if err := finishRemoval(ctx, aside, branch); err != nil || !paths.Exists(path) {
		return err
	}
	lock, err := paths.LockFolder(ctx, path)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := withWorktree(ctx, path, func(g git) { g.fail(os.Rename(path, aside)) }); err != nil {
		return err
	}
	return finishRemoval(ctx, aside, branch)
}

// finishRemoval removes a worktree that has been put aside, if there is one, and then what
// its repository has of it: its branch, unless that has unmerged commits, and its git folder.
func finishRemoval(ctx context.Context, aside, branch string) error {
	k := newTask(ctx)
	// The files go first, since git needs room to delete a branch.
	for _, name := range paths.NamesIn(aside) {
		if name != ".git" {
			k.fail(paths.RemoveAll(filepath.Join(aside, name)))
		}
	}
	gitDir, linked := strings.CutPrefix(readLine(filepath.Join(aside, ".git")), "gitdir: ")
	// Without this file git takes the git folder for stale, and clears it by itself.
	if link := filepath.Join(paths.From(aside, gitDir), "gitdir"); linked && paths.Exists(link) {
		_ = k.withRepo(aside, func(g git) { // The task has its error.
			if tip := g.tip(branch); tip != "" && g.checkedOutIn(branch) == "" && !g.unmerged(tip, branch) {
				g.deleteBranch(branch, tip)
			}
			g.do(func() error { return errors.Join(os.Remove(link), os.RemoveAll(g.gitDir)) })
		})
	}
	k.do(func() error { return os.RemoveAll(aside) })
	return k.err()
}
