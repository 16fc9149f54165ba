package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// These are the entries that reins makes in a branch's reflog. One that a job made starts with createdByReins.
const (
	createdByReins   = "branch: created by reins"
	continuedByReins = "branch: continued by reins"
	committedByReins = "commit: reins"
)

// BranchMark returns the words that end the message of a job's commit on a named
// branch. By them a clone that did not make the branch knows it for a job's.
func BranchMark(branch string) string { return " on the branch " + branch + "." }

// CurrentBranch returns the branch that is checked out in dir, or "".
func CurrentBranch(ctx context.Context, dir string) (branch string) {
	_ = withRepoOf(ctx, dir, func(g git) { branch = g.checkedOut(g.gitDir) }) // Without a repository there is no branch.
	return branch
}

// Resolve returns the commit that rev names in the repository that holds dir, or "" if it names none.
func Resolve(ctx context.Context, dir, rev string) (commit string, err error) {
	err = withRepoOf(ctx, dir, func(g git) { commit = g.resolve(rev) })
	return commit, err
}

// FilesSince returns the files that commit has changed since it left base.
func FilesSince(ctx context.Context, dir, base, commit string) (files []string, err error) {
	err = withRepoOf(ctx, dir, func(g git) {
		files = g.fields("diff", "-z", "--name-only", "--no-renames", cmp.Or(base, "HEAD")+"..."+commit, "--")
	})
	return files, err
}

// MadeByJob reports whether a job made a branch of the repository that holds dir.
func MadeByJob(ctx context.Context, dir, branch string) (made bool) {
	_ = withRepoOf(ctx, dir, func(g git) { made = g.madeByJob(branch, "HEAD") }) // Without a repository there is no branch.
	return made
}

// HolderOf returns the worktree that has a branch checked out, if reins was the last to move
// the branch, and else "". Nobody has checked the commits of an agent whose job was killed.
func HolderOf(ctx context.Context, dir, branch string) (root string) {
	_ = withRepoOf(ctx, dir, func(g git) { // Without a repository there is no branch.
		if slices.Contains([]string{createdByReins, continuedByReins, committedByReins}, g.reflog(branch)[0]) {
			root = g.checkedOutIn(branch)
		}
	})
	return root
}

func branchRef(branch string) string { return "refs/heads/" + branch }

// tip returns the commit of a branch, or "" if there is no such branch.
func (g git) tip(branch string) string { return g.resolve(branchRef(branch)) }

// moveBranch fails unless the branch is at the commit from, or is new and from is "".
func (g git) moveBranch(branch, from, to, reason string) {
	g.run("update-ref", "--create-reflog", "-m", reason, branchRef(branch), to, from)
}

// deleteBranch fails unless the branch is at the commit tip. For "" it does nothing.
func (g git) deleteBranch(branch, tip string) {
	if tip != "" {
		g.withConfig("core.packedrefstimeout=10000").run("update-ref", "-d", branchRef(branch), tip)
	}
}

func (g git) isAncestor(older, newer string) bool {
	_, is := g.try("merge-base", "--is-ancestor", older, newer)
	return is
}

// reflog returns the entries for a branch, newest first, or one that is empty.
func (g git) reflog(branch string) []string {
	entries, _ := g.try("log", "--walk-reflogs", "--format=%gs", branchRef(branch), "--")
	return strings.Split(entries, "\n")
}

// madeByJob reports whether the reflog, or a commit since base, says that a job made a branch.
func (g git) madeByJob(branch, base string) bool {
	entries := g.reflog(branch)
	return entries[len(entries)-1] == createdByReins || g.hasMark(branch, branchRef(branch), base)
}

// hasMark reports whether tip, or a commit between base and it, is a job's commit on branch.
func (g git) hasMark(branch, tip, base string) bool {
	return slices.ContainsFunc([]string{tip + "^!", base + ".." + tip}, func(commits string) bool {
		found, _ := g.try("rev-list", "-1", "--fixed-strings", "--all-match", "--grep=Made by reins job", "--grep="+BranchMark(branch), commits, "--")
		return found != ""
	})
}

// checkedOut returns the branch that a worktree's git folder has checked out, or "" for none.
func (g git) checkedOut(gitDir string) string {
	ref, attached := strings.CutPrefix(readLine(filepath.Join(gitDir, "HEAD")), "ref: ")
	if g.reftable() {
		ref, attached = g.withEnv("GIT_DIR="+gitDir).try("symbolic-ref", "--quiet", "HEAD")
	}
	if !attached {
		return ""
	}
	return strings.TrimPrefix(ref, branchRef(""))
}

// checkedOutIn returns the folder of a worktree that has a branch checked out, or is rebasing it, or else "".
func (g git) checkedOutIn(branch string) string {
	folders := map[string]string{g.common: filepath.Dir(g.common)}
	for _, name := range paths.NamesIn(filepath.Join(g.common, "worktrees")) {
		gitDir := filepath.Join(g.common, "worktrees", name)
		folders[gitDir] = filepath.Dir(linkOf(gitDir))
	}
	for gitDir, folder := range folders {
		rebasing := readLine(filepath.Join(gitDir, "rebase-merge", "head-name")) == branchRef(branch)
		if paths.Exists(folder) && (g.checkedOut(gitDir) == branch || rebasing) {
			return folder
		}
	}
	return ""
}

func (g git) checkFree(branch string) {
	if dir := g.checkedOutIn(branch); dir != "" {
		g.fail(event.Failf(event.Busy, "the branch %s is checked out in %s", branch, dir).
			WithHint("switch to another branch there, or give --branch another name; if that is the worktree of a job that was cut off, resume the job or remove it with reins jobs rm"))
	}
}

// ContinueBranch prepares a named branch for another job, and returns the base
// to give [AddWorktree]. That is base itself for a new branch. A branch that a
// job made, here or on the remote (which may be nil), goes on from its newest
// commit, or from base if that has all its work. Any other that exists is refused.
func ContinueBranch(ctx context.Context, dir, branch, base string, rm *Remote) (start string, err error) {
	start = base
	err = withRepoOf(ctx, dir, func(g git) {
		pushed, local := rm.fetch(g, branch), g.tip(branch)
		if local == "" && pushed == "" {
			return
		}
		from := g.resolve(cmp.Or(base, "HEAD"))
		if from == "" {
			return // AddWorktree refuses a base that is no commit.
		}
		start = g.newestOf(branch, local, pushed, from)
		if g.merged(start, []string{from}) {
			start = g.startAgain(branch, pushed, from)
		}
		reason := continuedByReins
		if local == "" {
			reason = createdByReins
		}
		g.moveBranch(branch, local, start, reason)
	})
	return start, err
}

// newestOf returns the newer of a branch's two tips, one of which may be "". It refuses a branch that a job may not continue.
func (g git) newestOf(branch, local, pushed, base string) string {
	inLocal := pushed == "" || local != "" && g.isAncestor(pushed, local)
	if local != "" && !g.madeByJob(branch, base) || !inLocal && !g.hasMark(branch, pushed, base) {
		g.fail(event.Failf(event.Usage, "the branch %s exists, and no job made it", branch).
			WithHint("give --branch another name; to build on that branch, give it as --base"))
	}
	g.checkFree(branch)
	if inLocal {
		return local
	}
	if local != "" && !g.isAncestor(local, pushed) {
		g.fail(event.Failf(event.Usage, "the branch %s has different commits here and on the remote", branch).
			WithHint("merge the two with git, or give --branch another name"))
	}
	return pushed
}

// startAgain returns where a branch whose work has been merged starts again: at
// base, or at a commit with base's files that can be pushed on top of pushed.
func (g git) startAgain(branch, pushed, base string) string {
	if pushed == "" || g.isAncestor(pushed, base) {
		return base
	}
	message := "Start again after the merge\n\nMade by reins job" + BranchMark(branch)
	return g.withIdentity().line("commit-tree", base+"^{tree}", "-p", pushed, "-p", base, "-m", message)
}

// Git lets only one worktree have a branch checked out. So a job's worktree has
// its branch only while a job works there. In between, this file in its git
// folder has the branch and the commit that it was on.
const freedName = "reins-freed"

// FreeBranch detaches the HEAD of the worktree at path, so that its branch can be checked out elsewhere.
func FreeBranch(ctx context.Context, path string) error {
	return withWorktree(ctx, path, func(g git) {
		note := filepath.Join(g.gitDir, freedName)
		branch, head := g.checkedOut(g.gitDir), g.head()
		if branch == "" || head == "" {
			g.fail(os.RemoveAll(note))
			return
		}
		g.fail(paths.Replace(note, []byte(branch+" "+head)))
		g.run("update-ref", "--no-deref", "HEAD", head)
	})
}

// RetakeBranch checks out again the branch that [FreeBranch] freed, as it is
// now, and returns its name, or "" if none was freed. Where that cannot be done,
// it puts the worktree on a new branch named after spare, and why is a clause that says so.
func RetakeBranch(ctx context.Context, path, spare string) (branch, why string, err error) {
	err = withWorktree(ctx, path, func(g git) {
		note := filepath.Join(g.gitDir, freedName)
		freed, freedAt, found := strings.Cut(readLine(note), " ")
		if !found || g.checkedOut(g.gitDir) != "" {
			return
		}
		commit, obstacle := g.catchUp(freed, freedAt)
		branch = freed
		if obstacle != "" {
			branch, why = g.unusedBranch(spare), "the branch "+freed+" "+obstacle
		}
		if g.tip(branch) != commit {
			g.moveBranch(branch, "", commit, createdByReins)
		}
		g.run("symbolic-ref", "HEAD", branchRef(branch))
		g.do(func() error { return os.Remove(note) })
	})
	return branch, why, err
}

// unusedBranch returns name, with a number if there is such a branch, as there is when a job is continued.
func (g git) unusedBranch(name string) string {
	branch := name
	for n := 2; g.tip(branch) != ""; n++ {
		branch = fmt.Sprint(name, "-", n)
	}
	return branch
}

// catchUp brings a detached worktree up to the branch that it left at the commit freedAt.
// It returns the commit that its files are then of, and why it cannot have the branch, if it cannot.
func (g git) catchUp(branch, freedAt string) (commit, why string) {
	head, tip := g.head(), g.tip(branch)
	switch {
	case tip == "": // A branch that was deleted is made again.
		return head, ""
	case tip != head && head != freedAt:
		return head, "lacks the commit that the worktree has been moved to"
	case tip != head && !g.moveFiles(head, tip):
		return head, "has new commits that clash with uncommitted files of the worktree"
	case g.checkedOutIn(branch) != "":
		return tip, "is checked out elsewhere"
	}
	return tip, ""
}

// moveFiles changes the files and the index from one commit to another, and reports
// whether it did. It does not if that would lose an uncommitted change.
func (g git) moveFiles(from, to string) bool {
	g = g.forCheckout()
	g.try("update-index", "-q", "--refresh") // It says no if files have changed.
	_, moved := g.try("read-tree", "-m", "-u", from, to)
	return moved
}

// MoveToBranch puts the worktree at path on the branch to, at its present commit, and
// deletes the branch from. It refuses unless to is still at the commit tip ("" if it is new).
func MoveToBranch(ctx context.Context, path, from, to, tip string) error {
	return withWorktree(ctx, path, func(g git) {
		g.checkFree(to)
		g.moveBranch(to, tip, g.head(), createdByReins)
		g.run("symbolic-ref", "HEAD", branchRef(to))
		g.deleteBranch(from, g.tip(from))
	})
}
