package workspace

import (
	"sort"
	"strings"
)

// Git's modes.
const (
	modeFile      = "100644"
	modeProgram   = "100755"
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// A version is a file as git holds it. The zero version is no file.
type version struct{ mode, id string }

func (v version) exists() bool  { return v != version{} }
func (v version) regular() bool { return v.mode == modeFile || v.mode == modeProgram }

// An index is git's list of tracked files, sorted by path.
type index struct {
	entries []indexEntry
	stamp   stamp  // of the index file, taken before it was read
	prefix  string // what all the paths start with
}

type indexEntry struct {
	path string
	version
	ctime, mtime int64
	size         uint32
	conflicted   bool
	sparse       bool // left out of the working tree on purpose
}

// within returns the part of the index below a folder's prefix.
func (x *index) within(prefix string) *index {
	rest := x.entries[sort.Search(len(x.entries), func(i int) bool { return x.entries[i].path >= prefix }):]
	end := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].path, prefix) })
	return &index{entries: rest[:end], stamp: x.stamp, prefix: prefix}
}

// find looks up a path that is relative to the index's prefix.
func (x *index) find(path string) *indexEntry {
	i := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].path[len(x.prefix):] >= path })
	if i == len(x.entries) || x.entries[i].path[len(x.prefix):] != path {
		return nil
	}
	return &x.entries[i]
}

func (x *index) version(path string) version {
	if e := x.find(path); e != nil {
		return e.version
	}
	return version{}
}

// holds reports whether the folder is a submodule or has tracked files in it.
func (x *index) holds(folder string) bool {
	return len(x.within(x.prefix+folder+"/").entries) > 0 || x.version(folder).mode == modeSubmodule
}

// current reports whether the file is untouched since git made e from it. A file
// written in the same tick as the index may have been written again unnoticed.
func (x *index) current(e *indexEntry, s stamp) bool {
	return e != nil && !e.conflicted && s.size > 0 && e.size == uint32(s.size) &&
		e.ctime == s.ctime && e.mtime == s.mtime && s.ctime < x.stamp.mtime
}

// column returns one field of each entry.
func (x *index) column(field func(*indexEntry) string) []string {
	values := make([]string, len(x.entries))
	for i := range x.entries {
		values[i] = field(&x.entries[i])
	}
	return values
}

func (x *index) ids() []string { return x.column(func(e *indexEntry) string { return e.id }) }
