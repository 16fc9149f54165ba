package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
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

func (r *repo) indexStamp() stamp {
	s, _ := lstat(filepath.Join(r.gitDir, "index")) // a new repository has none
	return s
}

func (r *repo) readIndex(ctx context.Context) (*index, error) {
	x := &index{stamp: r.indexStamp()}
	if x.stamp == (stamp{}) {
		return x, nil
	}
	x.entries = make([]indexEntry, 0, min(x.stamp.size/80, 1<<20)) // about what an entry takes there
	return x, pipe(func(w io.Writer) error {
		return r.git().withEnv("GIT_FLUSH=0").run(ctx, w, "ls-files", "-z", "-t", "--stage", "--debug")
	}, x.parse)
}

// parse reads entries of the form "TAG MODE ID STAGE\tPATH\0", each followed
// by five lines of numbers: ctime, mtime, dev and ino, uid and gid, size and flags.
func (x *index) parse(r io.Reader) error {
	in := bufio.NewReaderSize(r, 64<<10)
	for {
		text, err := in.ReadString(0)
		if errors.Is(err, io.EOF) && text == "" {
			return nil
		} else if err != nil {
			return err
		}
		head, path, _ := strings.Cut(text[:len(text)-1], "\t")
		if len(head) < len("H 100644  0")+40 {
			return fmt.Errorf("git ls-files: unexpected output %q", text)
		}
		var n [5][2]int64
		for i, label := range [...]string{"  ctime: ", "  mtime: ", "  dev: ", "  uid: ", "  size: "} {
			line, err := in.ReadSlice('\n')
			if err != nil {
				return err
			}
			if !bytes.HasPrefix(line, []byte(label)) {
				return fmt.Errorf("git ls-files: unexpected output %q", line)
			}
			n[i] = numberPair(line[len(label):])
		}
		x.entries = append(x.entries, indexEntry{
			path: path, version: version{head[2:8], head[9 : len(head)-2]},
			ctime: n[0][0]*1e9 + n[0][1], mtime: n[1][0]*1e9 + n[1][1], size: uint32(n[4][0]),
			conflicted: head[len(head)-1] != '0', sparse: head[0] == 'S',
		})
	}
}

// numberPair reads "A" or "A:B" at the start of text.
func numberPair(text []byte) (pair [2]int64) {
	i := 0
	for _, c := range text {
		switch {
		case c == ':' && i == 0:
			i++
		case '0' <= c && c <= '9':
			pair[i] = pair[i]*10 + int64(c-'0')
		default:
			return pair
		}
	}
	return pair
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

// findNear is find for a path that is likely to be the i-th, as in a folder of tracked files alone.
func (x *index) findNear(i int, path string) *indexEntry {
	if i < len(x.entries) && x.entries[i].path[len(x.prefix):] == path && !x.entries[i].conflicted {
		return &x.entries[i]
	}
	return x.find(path)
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

// tree lists the files of a commit, which may be "", in folder ("" for all).
func (r *repo) tree(ctx context.Context, commit, folder string) (map[string]version, error) {
	files := map[string]version{}
	if commit == "" {
		return files, nil
	}
	out, err := r.git().output(ctx, "ls-tree", "-r", "-z", commit, "--", "./"+folder)
	if err != nil {
		return nil, err
	}
	for _, item := range fields(out) {
		head, path, _ := strings.Cut(item, "\t")
		files[path] = version{head[:len(modeFile)], head[strings.LastIndexByte(head, ' ')+1:]}
	}
	return files, nil
}
