package workspace

import (
	"io"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
)

// A repository within both of these limits is copied whole. That is quicker
// than asking git which of its files it could give back.
const (
	smallFiles = 200
	smallBytes = 2 << 20
)

// capture names the content of every file of the first snapshot, and copies
// whatever git could not give back byte for byte after the run.
func (t *Tracker) capture() {
	folders := map[*checkout][]*folder{}
	for _, f := range t.before {
		folders[f.checkout] = append(folders[f.checkout], f)
	}
	for c, folders := range folders {
		safe := t.safeBlobs(c, folders)
		for _, f := range folders {
			t.spawn(func() { t.captureFolder(f, safe) })
		}
		t.wait()
	}
}

func (t *Tracker) captureFolder(f *folder, safe func(*indexEntry) bool) {
	c := f.checkout
	tracked := c.index.within(f.prefix[len(c.prefix):])
	for i := range f.files {
		file := &f.files[i]
		e := tracked.find(file.name)
		if e == nil && t.transient {
			continue
		}
		inGit, inLFS := e != nil && safe(e), e != nil && c.lfs[e.id] != ""
		if (inGit || inLFS) && c.index.current(e, file.stamp) {
			file.id, file.pointer = e.id, inLFS
			continue
		}
		path := filepath.Join(t.root, f.prefix, file.name)
		// After a copy or a touch, the index is out of date but its blobs are right.
		if inGit && !t.stopped() && c.format().sumFile(path, file.stamp) == e.id {
			file.id = e.id
		} else {
			file.id = t.blobs.putFile(t.task, c.format(), path, file.stamp)
		}
	}
}

// safeBlobs returns a test for index entries whose blob is committed, so that git gc
// spares it, is guarded, and is what was in the working tree, with no conversion.
func (t *Tracker) safeBlobs(c *checkout, folders []*folder) func(*indexEntry) bool {
	var count, size int64
	for _, f := range folders {
		for i := range f.files {
			count++
			size += f.files[i].size
		}
	}
	none := func(*indexEntry) bool { return false }
	if c.commit == "" || count <= smallFiles && size <= smallBytes {
		return none
	}
	t.guardPacks(c)
	if c.allCopied() {
		return none
	}
	g := c.git(t.task)
	var staged, resized []string
	var filtered map[string]string
	t.spawn(func() {
		staged = g.fields("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules", c.commit, "--")
	})
	if attributes := c.attributes(folders); attributes != "" || c.enabled("core.autocrlf", false) {
		var names, ids []string
		for _, e := range c.index.entries {
			names = append(names, e.path)
			ids = append(ids, e.id)
		}
		t.spawn(func() { resized = g.resized(c.index, ids) })
		if strings.Contains(attributes, "filter") {
			filtered = g.filters(names)
		}
	}
	loose := c.guardLoose()
	t.wait()
	unsafe := setOf(staged)
	var pointers []*indexEntry
	for path, filter := range filtered {
		if filter == "lfs" && !unsafe[path] {
			pointers = append(pointers, c.index.find(path))
		}
		unsafe[path] = true
	}
	maps.Copy(unsafe, setOf(resized))
	t.findLFS(c, pointers)
	return func(e *indexEntry) bool { return !unsafe[e.path] && !loose[e.id] }
}

// attributes returns the text of all the attribute files that apply to the folders.
func (c *checkout) attributes(folders []*folder) string {
	texts := []string{readText(c.userFile("core.attributesfile", "attributes")), readText(filepath.Join(c.common, "info", "attributes"))}
	for _, f := range folders {
		if f.find(".gitattributes") != nil {
			texts = append(texts, readText(filepath.Join(c.root, f.local(), ".gitattributes")))
		}
	}
	return strings.Join(texts, "")
}

// resized lists the files whose blob has another size than they had in the
// working tree. Converting line endings, an encoding or $Id$ shows in that.
func (g git) resized(x *index, ids []string) (paths []string) {
	out := g.withInput(ids, "\n").output("cat-file", "--batch-check=%(objectsize)", "--buffer")
	for _, e := range x.entries {
		size, rest, _ := strings.Cut(out, "\n")
		out = rest
		if size != strconv.FormatUint(uint64(e.size), 10) {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// findLFS notes where Git LFS keeps the content of the given entries, so that
// large files are copied only if the run touches them.
func (t *Tracker) findLFS(c *checkout, pointers []*indexEntry) {
	const longestPointer = 1024
	var ids []string
	for _, e := range pointers {
		ids = append(ids, e.id)
	}
	t.blobs.fetch(c.git(t.task), ids)
	c.lfs = map[string]string{}
	for _, e := range pointers {
		_, rest, _ := strings.Cut(t.text(e.id, longestPointer), "\noid sha256:")
		if oid, _, _ := strings.Cut(rest, "\n"); sha256Format.valid(oid) {
			object := filepath.Join(c.common, "lfs", "objects", oid[:2], oid[2:4], oid)
			if s, _ := lstat(object); s.regular() && uint32(s.size) == e.size {
				c.lfs[e.id] = object
			}
		}
	}
}

// fetchLFS replaces the name of a file's pointer with that of its content.
func (t *Tracker) fetchLFS(c *checkout, was *file) {
	if was == nil || !was.pointer {
		return
	}
	if id := t.blobs.putFile(t.task, c.format(), c.lfs[was.id], was.stamp); !t.stopped() {
		was.id, was.pointer = id, false
	}
}

// text returns content of the blob store, or "" if it is not there or is longer than limit.
func (t *Tracker) text(id string, limit int64) string {
	content := t.blobs.get(id)
	if content == nil || content.Size() > limit {
		return ""
	}
	text, err := io.ReadAll(content)
	t.fail(err)
	return string(text)
}
