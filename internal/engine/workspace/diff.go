package workspace

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
)

// DiffOptions say what patch [Diff] writes.
type DiffOptions struct {
	// Committed leaves out the files that [Tracker.Commit] left out.
	Committed bool
	// AsText shows binary files byte for byte like text, for searching.
	AsText bool
	// Stat gives the number of changed lines in each file, in place of the patch.
	Stat bool
	// Masked makes a patch for display, which cannot be applied. It hides well-known
	// tokens, the values in Secrets and those given to [Tracker.MarkSecrets].
	Masked  bool
	Secrets []string
}

// DiffWith writes the stored changes as a patch for git apply. It needs neither the
// repository nor the workspace. Files whose content was not kept are left out of
// the patch and named in an error.
func DiffWith(ctx context.Context, store string, w io.Writer, opts DiffOptions) error {
	a, err := openArchive(store)
	if err != nil {
		return err
	}
	defer a.Close()
	var kept []edit
	var lost []string
	for _, e := range a.listed() {
		switch {
		case opts.Committed && slices.Contains(a.Uncommitted, e.Path):
		case e.Before.lost() || e.After.lost():
			lost = append(lost, string(e.Path))
		default:
			kept = append(kept, e)
		}
	}
	if len(kept) > 0 {
		k := newTask(ctx)
		k.withTemp(func(tmp string) { a.patch(k.newRepo(tmp, a.Format), kept, w, opts) })
		err = k.err()
	}
	if err == nil && len(lost) > 0 {
		return event.Failf(event.DirtyScope, "the content of these files was not kept: %s", NameFiles(lost)).
			WithHint("a file is not kept if it is over 1 GiB or unreadable")
	}
	return err
}

// patch has git compare the two sides of the edits, as commits of its empty repository.
func (a *archive) patch(g git, edits []edit, w io.Writer, opts DiffOptions) {
	importer := g.withConfig("core.compression=1", "core.fsync=none", "fastimport.unpacklimit=0")
	importer.stdin = bufio.NewReader(io.MultiReader(
		a.export(g.task, "before", edits, func(e edit) *state { return e.Before }),
		a.export(g.task, "after", edits, func(e edit) *state { return e.After }),
	))
	importer.run("fast-import", "--quiet")
	form := []string{"--patch", "--binary"}
	if opts.Stat {
		form = []string{"--stat", "--summary"}
	} else if opts.AsText {
		form = []string{"--patch", "--text"}
	}
	args := slices.Concat([]string{"diff-tree"}, form, []string{"--no-renames", "refs/heads/before", "refs/heads/after", "--"})
	if !opts.Masked {
		g.fail(g.call(w, args...))
	} else if masker, err := a.masker(opts.Secrets); !g.fail(err) {
		g.stream(func(patch io.Reader) error { return maskPatch(w, patch, masker) }, args...)
	}
}

// export returns one side of the edits as a commit in the language of git fast-import.
func (a *archive) export(k *task, branch string, edits []edit, side func(edit) *state) io.Reader {
	parts := []io.Reader{strings.NewReader("commit refs/heads/" + branch + "\ncommitter reins <> 0 +0000\ndata 0\n")}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, e := range edits {
		if s := side(e); s != nil {
			header := fmt.Sprintf("M %s inline \"%s\"\ndata %d\n", s.gitMode(), quote.Replace(string(e.Path)), s.Size)
			content, err := a.Open(s.ID) // It needs no closing, and fails at its end if it is damaged.
			k.fail(err)
			parts = append(parts, strings.NewReader(header), content, strings.NewReader("\n"))
		}
	}
	return io.MultiReader(parts...)
}

// Uncommitted writes, for reading, how the tracked files of the repository that
// holds dir differ from HEAD. It returns the paths of the untracked ones.
func Uncommitted(ctx context.Context, dir string, w io.Writer) (untracked []string, err error) {
	err = withRepoOf(ctx, dir, func(g git) {
		base := g.head()
		if base == "" {
			base = g.line("hash-object", "-t", "tree", "--stdin")
		}
		g = g.withConfig("core.excludesfile=" + g.userFile("core.excludesfile", "ignore"))
		for _, path := range g.fields("ls-files", "-z", "--others", "--exclude-standard") {
			untracked = append(untracked, filepath.Join(g.root, path))
		}
		g.fail(g.call(w, "diff-index", "--patch", "--find-renames", "--ignore-submodules=dirty", base, "--"))
	})
	return untracked, err
}

// History writes, for reading, the commits of a range such as A..B with their
// patches, oldest first.
func History(ctx context.Context, dir, revisions string, w io.Writer) error {
	if !strings.Contains(revisions, "..") {
		return event.Failf(event.Usage, "%q is not a range of commits", revisions).WithHint("write it as A..B")
	}
	return withRepoOf(ctx, dir, func(g git) {
		g.fail(g.withConfig(g.upstreams...).call(w, "log", "--reverse", "--patch", "--date=short", "--end-of-options", revisions, "--"))
	})
}
