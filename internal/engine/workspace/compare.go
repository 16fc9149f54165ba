package workspace

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/internal/base/paths"
)

// compare takes a second snapshot and returns how it differs from the first, and the snapshot.
func (t *Tracker) compare() (*record, snapshot) {
	t.damage = t.rereadIndexes()
	after := t.walk()
	rec := &record{Version: recordVersion, Root: rawPath(t.root), Format: t.top().format(), Excludes: rawPath(t.top().excludes)}
	var mu sync.Mutex
	for prefix, f := range after {
		if t.before[prefix] == nil {
			rec.Created = append(rec.Created, rawPath(strings.TrimSuffix(prefix, "/")))
		}
		t.spawn(func() {
			edits := t.compareFolder(f)
			mu.Lock()
			defer mu.Unlock()
			rec.Edits = append(rec.Edits, edits...)
		})
	}
	t.wait()
	if t.stopped() {
		return &record{}, after
	}
	for prefix, old := range t.before {
		now := after[prefix]
		if now == nil {
			rec.Removed = append(rec.Removed, removedFolder{rawPath(strings.TrimSuffix(prefix, "/")), old.mode})
		}
		for i := range old.files {
			if was := &old.files[i]; now.find(was.name) == nil {
				rec.Edits = append(rec.Edits, t.deletion(old.checkout, placedFile{prefix + was.name, was}))
			}
		}
	}
	t.compareIgnored(rec, after)
	t.addObstacles(rec)
	slices.SortFunc(rec.Edits, byPath)
	for i := range rec.Edits {
		rec.Edits[i].Base = t.top().commit
	}
	t.traceOrigins(rec.Edits, after)
	return rec, after
}

// rereadIndexes brings each repository's latest index up to date. It returns what
// the run has broken; the files can still be compared, by the last index that was read.
func (t *Tracker) rereadIndexes() (damage error) {
	if !t.top().exists() {
		return errors.New("the git repository is gone")
	}
	for _, c := range t.checkouts {
		if c.indexStamp() == c.latest.stamp || !c.exists() {
			continue
		}
		g := c.git(newTask(t.ctx))
		if latest := g.readIndex(); g.err() == nil {
			c.latest = latest
		} else {
			damage = g.err()
		}
	}
	return damage
}

// deletion returns the edit for a file that is gone.
func (t *Tracker) deletion(c *checkout, was placedFile) edit {
	t.fetchLFS(c, was.file)
	e := edit{Path: rawPath(was.path), Before: was.state(), Ignored: was.ignored, checkout: c}
	if c.hides(was.path[len(c.prefix):]) && !t.protect.cover(was.path) {
		e.Unlisted = becauseSparse
	}
	return e
}

// hides reports whether a sparse checkout leaves a file out of the working tree.
func (c *checkout) hides(path string) bool {
	e := c.latest.find(path)
	return e != nil && e.sparse && paths.Exists(c.sparsePatterns())
}

// traceOrigins finds the added files that are ignored ones under a new name.
func (t *Tracker) traceOrigins(edits []edit, after snapshot) {
	type place struct {
		path string
		stamp
	}
	gone := map[uint64]place{}
	for prefix, old := range t.before {
		for _, was := range old.skipped {
			if !after[prefix].skips(was.name) {
				gone[was.inode] = place{prefix + was.name, was.stamp}
			}
		}
	}
	for _, e := range edits {
		if was := t.ignored.find(string(e.Path)); was != nil {
			gone[was.inode] = place{string(e.Path), was.stamp}
		}
	}
	for i, e := range edits {
		if e.Before != nil || e.Unlisted != "" || len(gone) == 0 {
			continue
		}
		// Inodes are reused, so the times must also show that the file is an old one.
		path := string(e.Path)
		now := after.find(path)
		if was, ok := gone[now.inode]; ok && !was.folder() && was.mtime == now.mtime && was.size == now.size {
			edits[i].Origin = rawPath(was.path)
		}
		for end, c := range path {
			if c == '/' && t.settled(now.stamp) {
				if was, ok := gone[after[path[:end+1]].inode]; ok && was.folder() {
					edits[i].Origin = rawPath(was.path + path[end:])
				}
			}
		}
	}
}

// compareFolder returns the files that were added to f or modified in it.
func (t *Tracker) compareFolder(f *folder) (edits []edit) {
	old, format := t.before[f.prefix], f.checkout.format()
	for i := range f.files {
		now := &f.files[i]
		was := old.find(now.name)
		if was != nil && was.stamp == now.stamp && (was.id == "" || t.settled(was.stamp)) {
			continue
		}
		if was != nil && was.size > maxContent && was.id == "" && was.state().same(now.state()) {
			continue // Only its change time has moved, as it does when a link to it is made or removed.
		}
		t.fetchLFS(f.checkout, was)
		path := filepath.Join(t.root, f.prefix, now.name)
		alike := was != nil && was.id != "" && was.mode == now.mode && was.size == now.size
		if t.stopped() || alike && format.sumFile(path, now.stamp) == was.id {
			continue
		}
		now.id = t.blobs.putFile(t.task, format, path, now.stamp)
		edits = append(edits, edit{Path: rawPath(f.prefix + now.name), Before: was.state(), After: now.state(), Ignored: now.ignored, checkout: f.checkout})
	}
	return edits
}

// settled reports whether the file system's clock had moved on from a stamp when
// the run began, so that any write by the run shows in it.
func (t *Tracker) settled(s stamp) bool {
	tick := 50 * time.Millisecond
	if s.ctime%1e9 == 0 {
		tick = 3 * time.Second // a file system that counts whole seconds
	}
	return s.ctime < t.began-int64(tick)
}

// fetchOldContent gets from git the old content that capture left to it.
func (t *Tracker) fetchOldContent(rec *record) {
	wanted := map[*checkout][]string{}
	edits := slices.Concat(rec.Edits, rec.Checked, rec.Spared)
	for _, e := range edits {
		if e.Before != nil && e.Before.ID != "" && e.checkout != nil {
			wanted[e.checkout] = append(wanted[e.checkout], e.Before.ID)
		}
	}
	for c, ids := range wanted {
		t.fetchCommitted(c, ids)
	}
	for _, e := range edits {
		if e.Before == nil {
			continue
		}
		// A blob of another size was converted by settings that have since gone.
		if content := t.blobs.get(e.Before.ID); content == nil || content.Size() != e.Before.Size {
			e.Before.ID = ""
		}
	}
}
