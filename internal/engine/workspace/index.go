package workspace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"syscall"

	"github.com/reins/reins/internal/base/paths"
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

// No stable git command prints the times that the index has for a file, so we
// read it ourselves. The format is that of gitformat-index(5), versions 2 to 4.
const (
	indexHeaderSize = 12

	// These are offsets in an entry.
	ctimeAt = 0
	mtimeAt = 8
	modeAt  = 24
	sizeAt  = 36
	idAt    = 40

	extendedFlag     = 0x4000
	stageFlags       = 0x3000
	skipWorktreeFlag = 0x4000 // among the extended flags
)

var (
	errIndexDamaged = errors.New("it is damaged")
	// errIndexNotPlain is for a split or sparse index, or one of a later version.
	errIndexNotPlain = errors.New("its format is unknown")
)

func (r *repo) indexPath() string { return filepath.Join(r.gitDir, "index") }

func (r *repo) indexStamp() stamp {
	s, _ := lstat(r.indexPath()) // a new repository has none
	return s
}

// readIndex returns an empty index if the task fails.
func (g git) readIndex() *index {
	x := &index{stamp: g.indexStamp()}
	if x.stamp == (stamp{}) {
		return x
	}
	var err error
	x.entries, err = readIndexFile(g.indexPath(), g.format())
	if errors.Is(err, errIndexNotPlain) { // Git rewrites a copy with one entry for each file.
		plain := g.tempName()
		g.do(func() error { return g.copyIndex(plain) })
		g.withIndexFile(plain).withConfig("core.fsync=none").run("update-index", "--no-split-index", "--index-version=2", "--force-write-index")
		x.entries, err = readIndexFile(plain, g.format())
	}
	if err != nil {
		g.fail(fmt.Errorf("read %s: %w", g.indexPath(), err))
	}
	return x
}

// withIndexFile gives git another index, which has an entry for each file.
func (g git) withIndexFile(path string) git {
	return g.withEnv("GIT_INDEX_FILE="+path).withConfig("core.sparsecheckout=false", "index.sparse=false")
}

// copyIndex copies the index, if there is one, with its time: git tells from that which entries it may trust.
func (r *repo) copyIndex(to string) error {
	s := r.indexStamp()
	if s == (stamp{}) {
		return nil
	}
	return cmp.Or(paths.CopyFile(r.indexPath(), to), os.Chmod(to, permissions(s.mode)))
}

func readIndexFile(path string, format hashFormat) ([]indexEntry, error) {
	data, err := paths.ReadStart(path, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	idSize := len(format.zero()) / 2
	if len(data) < indexHeaderSize+idSize || string(data[:4]) != "DIRC" {
		return nil, errIndexDamaged
	}
	p := indexParser{rest: data[indexHeaderSize : len(data)-idSize], idSize: idSize, version: binary.BigEndian.Uint32(data[4:])}
	if p.version < 2 || p.version > 4 {
		return nil, errIndexNotPlain
	}
	count := int(binary.BigEndian.Uint32(data[8:]))
	if count > len(p.rest)/idAt {
		return nil, errIndexDamaged
	}
	entries := make([]indexEntry, count)
	for i := range entries {
		if !p.entry(&entries[i]) {
			return nil, errIndexDamaged
		}
	}
	return entries, p.skipExtensions()
}

type indexParser struct {
	rest    []byte
	idSize  int
	version uint32
	path    []byte // of the latest entry
}

// entry reads the next entry, and reports whether it is whole.
func (p *indexParser) entry(e *indexEntry) bool {
	b, nameAt := p.rest, idAt+p.idSize+2
	if len(b) < nameAt+2 {
		return false
	}
	flags := binary.BigEndian.Uint16(b[nameAt-2:])
	if flags&extendedFlag != 0 {
		e.sparse = binary.BigEndian.Uint16(b[nameAt:])&skipWorktreeFlag != 0
		nameAt += 2
	}
	shared := 0
	if p.version == 4 { // A path starts with a part of the one before it.
		dropped, size := indexNumber(b[nameAt:])
		shared = len(p.path) - dropped
		nameAt += size
	}
	nameSize := bytes.IndexByte(b[nameAt:], 0)
	end := nameAt + nameSize + 1
	if p.version < 4 { // An entry is padded to a multiple of 8 bytes.
		end = (end + 7) &^ 7
	}
	if shared < 0 || nameSize < 0 || end > len(b) {
		return false
	}
	p.path = append(p.path[:shared], b[nameAt:nameAt+nameSize]...)
	p.rest = b[end:]

	e.path = string(p.path)
	e.id = hex.EncodeToString(b[idAt : idAt+p.idSize])
	e.mode = gitMode(binary.BigEndian.Uint32(b[modeAt:]))
	e.ctime = indexTime(b[ctimeAt:])
	e.mtime = indexTime(b[mtimeAt:])
	e.size = binary.BigEndian.Uint32(b[sizeAt:])
	e.conflicted = flags&stageFlags != 0
	return true
}

// skipExtensions passes over the optional ones, whose names start with a capital.
func (p *indexParser) skipExtensions() error {
	for b := p.rest; len(b) > 0; {
		if len(b) < 8 || int(binary.BigEndian.Uint32(b[4:])) > len(b)-8 {
			return errIndexDamaged
		}
		if b[0] < 'A' || b[0] > 'Z' {
			return errIndexNotPlain
		}
		b = b[8+binary.BigEndian.Uint32(b[4:]):]
	}
	return nil
}

func indexTime(b []byte) int64 {
	return int64(binary.BigEndian.Uint32(b))*1e9 + int64(binary.BigEndian.Uint32(b[4:]))
}

// indexNumber reads a number of up to four bytes in git's offset encoding, and returns it with its size.
func indexNumber(b []byte) (n, size int) {
	for _, c := range b[:min(len(b), 4)] {
		n = n<<7 | int(c&0x7f)
		size++
		if c&0x80 == 0 {
			break
		}
		n++
	}
	return n, size
}

// gitMode returns git's mode for a mode as in stat, or as in the index.
func gitMode(mode uint32) string {
	switch {
	case mode&syscall.S_IFMT == syscall.S_IFLNK|syscall.S_IFDIR:
		return modeSubmodule
	case mode&syscall.S_IFMT == syscall.S_IFLNK:
		return modeLink
	case mode&0o100 != 0:
		return modeProgram
	}
	return modeFile
}
