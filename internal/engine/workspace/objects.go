package workspace

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
)

// A snapshot does not copy committed content, since git has it. But a run may
// delete git's data too. So we keep git's packs open: the content of an open file
// stays on the disk. There are too many loose objects to open them all, so we
// open those above this size, and capture copies the files of the others.
const maxLooseCopied = 256 << 10

// guardPacks opens the packs. A repository whose data lies outside the workspace needs no guard.
func (t *Tracker) guardPacks(c *checkout) {
	c.inWorkspace = strings.HasPrefix(c.common, t.root+"/")
	if !c.inWorkspace {
		return
	}
	for _, name := range paths.NamesIn(filepath.Join(c.common, "objects", "pack")) {
		if ext := filepath.Ext(name); ext == ".pack" || ext == ".idx" {
			c.keepOpen("pack", name)
		}
	}
}

// allCopied reports whether every object is loose and small, so that git need not be asked about any.
func (c *checkout) allCopied() bool {
	large := func(e indexEntry) bool { return e.size > maxLooseCopied }
	return c.inWorkspace && len(c.open) == 0 && !slices.ContainsFunc(c.index.entries, large) &&
		!paths.Exists(filepath.Join(c.common, "objects", "info", "alternates"))
}

// guardLoose opens the large loose objects, and returns the names of the others.
func (c *checkout) guardLoose() (unguarded map[string]bool) {
	if !c.inWorkspace {
		return nil
	}
	unguarded = map[string]bool{}
	objects := filepath.Join(c.common, "objects")
	for _, dir := range paths.NamesIn(objects) {
		if len(dir) == 2 { // An object's folder is the start of its name.
			for _, name := range paths.NamesIn(filepath.Join(objects, dir)) {
				unguarded[dir+name] = true
			}
		}
	}
	for _, e := range c.index.entries {
		if e.size > maxLooseCopied && unguarded[e.id] && c.keepOpen(e.id[:2], e.id[2:]) {
			delete(unguarded, e.id)
		}
	}
	return unguarded
}

// keepOpen reports whether it could open a file of the objects' folder.
func (c *checkout) keepOpen(dir, name string) bool {
	const most = 200 // leaves descriptors for the rest of the program
	if len(c.open) == most {
		return false
	}
	f, err := os.Open(filepath.Join(c.common, "objects", dir, name))
	if err == nil {
		c.open = append(c.open, f)
	}
	return err == nil
}

// fetchCommitted copies blobs into the blob store. If the run has removed or damaged the repository, it takes them from the open files.
func (t *Tracker) fetchCommitted(c *checkout, ids []string) {
	first := c.git(newTask(t.ctx))
	first.dir = t.root // A submodule's data outlives its folder.
	if paths.Exists(filepath.Join(c.gitDir, "HEAD")) {
		t.blobs.fetch(first, ids)
	}
	if len(c.open) > 0 && len(t.blobs.lacking(ids)) > 0 {
		rebuilt := t.newRepo(t.tmp, c.format())
		for _, f := range c.open {
			t.fail(paths.ReplaceWith(filepath.Join(rebuilt.common, strings.TrimPrefix(f.Name(), c.common)), func(w io.Writer) error {
				_, err := io.Copy(w, io.NewSectionReader(f, 0, math.MaxInt64))
				return err
			}))
		}
		t.blobs.fetch(rebuilt, ids)
	}
	if len(t.blobs.lacking(ids)) > 0 {
		t.fail(first.err())
	}
}
