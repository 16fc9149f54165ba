package workspace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Diff writes the stored changes as a patch for git apply. It needs neither the
// repository nor the workspace. Files whose content was not kept are left out of
// the patch and named in an error.
func Diff(ctx context.Context, store string, w io.Writer) error {
	a, err := openArchive(store)
	if err != nil {
		return err
	}
	defer a.Close()
	var kept []edit
	var lost []string
	for _, e := range a.Edits {
		if e.Before.lost() || e.After.lost() {
			lost = append(lost, string(e.Path))
		} else {
			kept = append(kept, e)
		}
	}
	if len(kept) > 0 {
		err = withTemp("", func(tmp string) error { return a.diff(ctx, tmp, kept, w) })
	}
	if err == nil && len(lost) > 0 {
		return notKept(lost)
	}
	return err
}

// diff has git compare the two sides as commits of a new repository in tmp.
func (a *archive) diff(ctx context.Context, tmp string, edits []edit, w io.Writer) error {
	err := errors.Join(
		os.Mkdir(filepath.Join(tmp, "objects"), 0o700),
		os.Mkdir(filepath.Join(tmp, "refs"), 0o700),
		os.WriteFile(filepath.Join(tmp, "HEAD"), []byte("ref: refs/heads/before\n"), 0o600),
		writeConfig(tmp, a.Format, false),
	)
	if err != nil {
		return err
	}
	git := isolated(tmp, nil, "GIT_DIR="+tmp).
		withConfig("core.bare=true", "core.compression=1", "core.fsync=none", "core.attributesfile="+os.DevNull, "fastimport.unpacklimit=0")
	err = pipe(func(w io.Writer) error {
		out := bufio.NewWriter(w)
		return errors.Join(
			a.export(out, "before", edits, func(e edit) *state { return e.Before }),
			a.export(out, "after", edits, func(e edit) *state { return e.After }),
			out.Flush(),
		)
	}, func(r io.Reader) error {
		importer := git
		importer.stdin = r
		return importer.run(ctx, nil, "fast-import", "--quiet")
	})
	if err != nil {
		return err
	}
	return git.run(ctx, w, "diff-tree", "--patch", "--binary", "--no-renames", "refs/heads/before", "refs/heads/after", "--")
}

// export writes one side of the edits as a commit in the language of git fast-import.
func (a *archive) export(w *bufio.Writer, branch string, edits []edit, side func(edit) *state) error {
	fmt.Fprintf(w, "commit refs/heads/%s\ncommitter reins <> 0 +0000\ndata 0\n", branch)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, e := range edits {
		if s := side(e); s != nil {
			fmt.Fprintf(w, "M %s inline \"%s\"\ndata %d\n", s.gitMode(), quote.Replace(string(e.Path)), s.Size)
			if err := a.copy(w, s.ID); err != nil {
				return err
			}
			fmt.Fprintln(w)
		}
	}
	return nil
}
