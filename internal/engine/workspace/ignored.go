package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
)

// The limits on the ignored files that are kept before a run.
const (
	// maxIgnoredFiles bounds the listing. A folder that would pass it is left out whole.
	maxIgnoredFiles = 100_000
	// maxIgnoredBytes bounds the copies, which go to the smallest files first. The rest are linked.
	maxIgnoredBytes = 1 << 30
	// maxIgnoredInBlobs is the size above which a file is held, and never read.
	maxIgnoredInBlobs = 1 << 20
)

// PastLimit returns the files and folders that were too large to copy at
// [Begin]. [Restore] may be unable to bring them back.
func (t *Tracker) PastLimit() []string { return slices.Sorted(slices.Values(t.pastLimit)) }

// listIgnored fills in t.ignored with what the first snapshot skipped and no tool can rebuild. The run works in dir.
func (t *Tracker) listIgnored(dir string, mostFiles int) {
	t.ignored = snapshot{}
	l := ignoredLister{Tracker: t, room: mostFiles}
	// A repository of dotfiles ignores the rest of the home folder, which is no project's.
	if t.root == paths.Resolve(os.Getenv("HOME")) {
		dir, _ = paths.Real(dir) // It has led to the root.
		l.under = strings.TrimPrefix(dir+"/", t.root+"/")
	}
	rebuildable := map[string]bool{} // the ignored folders that the snapshot entered
	for _, prefix := range slices.Sorted(maps.Keys(t.before)) {
		f := t.before[prefix]
		if f.ignored {
			rebuildable[prefix] = rebuildable[parent(prefix)] || rebuildableFolder(filepath.Join(t.root, prefix), !t.before[parent(prefix)].ignored)
		}
		if rebuildable[prefix] {
			continue
		}
		kept := &folder{prefix: prefix, stamp: f.stamp}
		for _, skipped := range f.skipped {
			room := l.room
			l.found = snapshot{}
			l.add(kept, skipped, !f.ignored)
			if l.room < 0 {
				t.pastLimit = append(t.pastLimit, prefix+skipped.name)
				l.room = room
			} else {
				maps.Copy(t.ignored, l.found)
			}
		}
		if kept.files != nil {
			t.ignored[prefix] = kept
		}
	}
}

type ignoredLister struct {
	*Tracker
	under string   // the prefix of the files to list
	room  int      // how many more files and folders it may list
	found snapshot // the outermost ignored folder at hand, and all that are in it
}

// add lists an entry of the folder in. It is outermost if that folder is not ignored.
func (l *ignoredLister) add(in *folder, entry file, outermost bool) {
	path := in.prefix + entry.name
	dir := filepath.Join(l.root, path)
	switch {
	case l.room < 0, slices.Contains(l.own, path), l.isOutput(in.prefix, entry):
	case !strings.HasPrefix(path+"/", l.under) && !strings.HasPrefix(l.under, path+"/"):
	case (entry.regular() || entry.link()) && !rebuildableFile(entry.name):
		entry.ignored = true
		in.files = append(in.files, entry)
	case entry.folder() && !l.stopped() && !rebuildableFolder(dir, outermost):
		names := paths.NamesIn(dir) // A folder that cannot be read is passed over, as in the snapshot.
		slices.Sort(names)
		l.room -= len(names)
		f := &folder{prefix: path + "/", stamp: entry.stamp, ignored: true}
		l.found[f.prefix] = f
		for i := 0; i < len(names) && l.room >= 0; i++ {
			s, _ := lstat(filepath.Join(dir, names[i])) // One that has just gone is neither a file nor a folder.
			l.add(f, file{name: names[i], stamp: s}, false)
		}
	}
}

// keepUncaptured keeps the files that were too large for [Tracker.capture], and those in t.ignored.
func (t *Tracker) keepUncaptured() {
	for f := range t.before.files() {
		if f.id == "" && f.size > maxContent && t.hold(f, paths.CloneFile) != nil {
			t.link(f)
		}
	}
	bySize := slices.SortedFunc(t.ignored.files(), func(a, b placedFile) int {
		return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.path, b.path))
	})
	room := int64(maxIgnoredBytes)
	for _, f := range bySize {
		if f.size > maxIgnoredInBlobs && t.hold(f, paths.CloneFile) == nil {
			continue
		}
		room -= f.size
		if room < 0 {
			t.link(f)
		} else {
			t.spawn(func() { t.copyIgnored(f) })
		}
	}
	t.wait()
}

// copyIgnored passes over a file that cannot be read, as the snapshot does.
func (t *Tracker) copyIgnored(f placedFile) {
	if f.size <= maxIgnoredInBlobs {
		f.id = t.blobs.putFile(t.task, t.top().format(), filepath.Join(t.root, f.path), f.stamp)
	} else if err := t.hold(f, paths.CopyFile); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
		t.fail(err)
	}
}

// compareIgnored adds to rec the kept files that are gone or have changed. New ignored files are not looked for.
func (t *Tracker) compareIgnored(rec *record, after snapshot) {
	present, inUse := map[string]bool{}, map[string]bool{}
	for _, prefix := range slices.Sorted(maps.Keys(t.ignored)) {
		old, dir := t.ignored[prefix], strings.TrimSuffix(prefix, "/")
		now, _ := lstat(filepath.Join(t.root, dir)) // a missing one is no folder
		present[prefix] = now.folder() && (prefix == "" || present[parent(prefix)] || after[parent(prefix)] != nil)
		inUse[prefix] = prefix != "" && inUse[parent(prefix)] || present[prefix] && t.intactDatabase(old)
		if inUse[prefix] || t.stopped() {
			continue
		}
		if !present[prefix] && old.ignored {
			rec.Removed = append(rec.Removed, removedFolder{rawPath(dir), old.mode})
		}
		for i := range old.files {
			was := placedFile{prefix + old.files[i].name, &old.files[i]}
			if after.find(was.path) != nil {
				continue // the snapshot has it now
			}
			if is := t.ignoredState(was, present[prefix]); !was.state().same(is) {
				rec.Edits = append(rec.Edits, edit{Path: rawPath(was.path), Before: was.state(), After: is, Unlisted: becauseIgnored})
			}
		}
	}
}

// intactDatabase reports whether an ignored folder is a repository's or a database server's
// own, and still whole. To put back some of its files would only damage it.
func (t *Tracker) intactDatabase(f *folder) bool {
	marks := []string{"PG_VERSION", "ibdata1", "WiredTiger"}
	if strings.HasSuffix(f.prefix, "/.git/") {
		marks = []string{"HEAD"}
	}
	return f.ignored && slices.ContainsFunc(marks, func(mark string) bool {
		return f.find(mark) != nil && paths.Exists(filepath.Join(t.root, f.prefix, mark))
	})
}

// ignoredState returns the state that a kept file is in now, or nil if it is gone.
func (t *Tracker) ignoredState(was placedFile, folderPresent bool) *state {
	path := filepath.Join(t.root, was.path)
	s, err := lstat(path)
	switch {
	case errors.Is(err, fs.ErrPermission), folderPresent && s == was.stamp && t.settled(s):
		return was.state()
	case !folderPresent || !s.regular() && !s.link():
		return nil
	}
	now := file{stamp: s}
	if s.size <= maxIgnoredInBlobs {
		now.id = t.blobs.putFile(t.task, t.top().format(), path, s)
	}
	return now.state()
}

// addObstacles adds to rec the new ignored files that stand where a deleted file was, for undo to clear away.
func (t *Tracker) addObstacles(rec *record) {
	known := rec.byPath()
	searched := map[string]bool{}
	for _, e := range rec.Edits {
		if e.After != nil {
			continue
		}
		obstacle := placeOf(t.root, string(e.Path))
		if searched[obstacle] {
			continue
		}
		searched[obstacle] = true
		for path, isFolder := range entriesAt(t.root, obstacle) {
			if _, edited := known[path]; isFolder {
				rec.Created = append(rec.Created, rawPath(path))
			} else if !edited {
				if now := t.ignoredState(placedFile{path, &file{}}, true); now != nil {
					rec.Edits = append(rec.Edits, edit{Path: rawPath(path), After: now, Unlisted: becauseIgnored})
				}
			}
		}
	}
}
