package workspace

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// Until a run's changes are recorded, its store holds the start file: a header,
// the blob store's content and the first snapshot. The file's modification time is
// the last moment at which the tracker is known to have been alive.
const (
	startName    = "start"
	startVersion = 2
	// aliveInterval is how often a live tracker sets that time.
	aliveInterval = 200 * time.Millisecond
)

type startHeader struct {
	Version, Checksum uint32
	Offset, Size      int64 // of the snapshot
}

// saveStart appends the first snapshot to the blob store's file, moves that into the
// store, and keeps its time fresh until the tracker is closed.
func (t *Tracker) saveStart() error {
	v, sum := t.blobs, crc32.NewIEEE()
	offset, err := v.reserve(0)
	w := io.NewOffsetWriter(v.file, offset)
	c := &codec{out: bufio.NewWriterSize(io.MultiWriter(w, sum), 64<<10)}
	if err := cmp.Or(err, t.code(c, v.file), c.out.Flush()); err != nil {
		return err
	}
	size, _ := w.Seek(0, io.SeekCurrent) // it only counts
	_, _ = v.reserve(size)               // Nothing is buffered.
	header := startHeader{startVersion, sum.Sum32(), offset, size}
	if err := binary.Write(io.NewOffsetWriter(v.file, 0), binary.LittleEndian, header); err != nil {
		return err
	}
	path := filepath.Join(t.store, startName)
	if err := os.Rename(v.file.Name(), path); err != nil {
		return err
	}
	t.closed = make(chan struct{})
	go markAlive(path, t.closed)
	return nil
}

// markAlive keeps setting a file's time to now.
func markAlive(path string, stop <-chan struct{}) {
	for ticks := time.Tick(aliveInterval); ; {
		select {
		case now := <-ticks:
			_ = os.Chtimes(path, now, now) // a time that is too early only makes Recover more careful
		case <-stop:
			return
		}
	}
}

// withStart calls use with the tracker that wrote a store's start file, as Begin left it but
// without git's index, and with the time when it was last alive. Its blob store can only be read.
func withStart(store string, use func(t *Tracker, alive time.Time) error) error {
	f, err := os.Open(filepath.Join(store, startName))
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	var header startHeader
	_ = binary.Read(f, binary.LittleEndian, &header) // One that is cut short stays zero.
	if header.Version > startVersion {
		return tooNew(store, int(header.Version))
	}
	data, err := io.ReadAll(io.NewSectionReader(f, header.Offset, header.Size))
	t := &Tracker{store: store, blobs: newBlobStore(), before: snapshot{}, ignored: snapshot{}}
	if err != nil || len(data) == 0 || crc32.ChecksumIEEE(data) != header.Checksum || t.code(&codec{in: data}, f) != nil {
		return fmt.Errorf("%s is damaged", f.Name())
	}
	return use(t, info.ModTime())
}

// code is the format of the snapshot in the start file f.
func (t *Tracker) code(c *codec, f *os.File) error {
	var earlier string
	if t.earlier != nil {
		text, err := json.Marshal(t.earlier)
		if err != nil {
			return err
		}
		earlier = string(text)
	}
	c.text(&t.root, &earlier)
	number(c, &t.began)
	c.texts((*[]string)(&t.protect))
	c.texts(&t.own)
	table(c, &t.blobs.spans, func(s *span) {
		s.file = f
		number(c, &s.start)
		number(c, &s.size)
	})
	list(c, &t.checkouts, c.checkout)
	folders := c.snapshot(t.before)
	c.snapshot(t.ignored) // version 1 ends before it, so that it reads as empty
	if !c.reading() {
		return nil
	}
	if earlier != "" {
		if err := json.Unmarshal([]byte(earlier), &t.earlier); err != nil {
			return err
		}
	}
	return t.relink(folders)
}

// snapshot codes the folders of s, and returns them with the outer ones first.
func (c *codec) snapshot(s snapshot) (folders []*folder) {
	for _, prefix := range slices.Sorted(maps.Keys(s)) {
		folders = append(folders, s[prefix])
	}
	list(c, &folders, func(f **folder) {
		if c.reading() {
			*f = new(folder)
		}
		c.folder(*f)
		s[(*f).prefix] = *f
	})
	return folders
}

func (c *codec) checkout(p **checkout) {
	if c.reading() {
		*p = &checkout{repo: new(repo), latest: new(index)}
	}
	k := *p
	c.text(&k.prefix, &k.root, &k.gitDir, &k.common, &k.commit, &k.excludes)
	table(c, &k.config, func(s *string) { c.text(s) })
	table(c, &k.lfs, func(s *string) { c.text(s) })
}

func (c *codec) folder(f *folder) {
	c.text(&f.prefix, &f.gitignore)
	c.flags(&f.ignored, &f.unreadable)
	c.stamp(&f.stamp)
	list(c, &f.files, c.file)
	list(c, &f.skipped, c.file)
}

func (c *codec) file(f *file) {
	c.text(&f.name, &f.id)
	c.flags(&f.ignored, &f.pointer)
	c.stamp(&f.stamp)
}

func (c *codec) stamp(s *stamp) {
	number(c, &s.ctime)
	number(c, &s.mtime)
	number(c, &s.size)
	number(c, &s.inode)
	number(c, &s.mode)
}

// relink gives each folder, outer ones first, its repository and its ignore rules.
func (t *Tracker) relink(folders []*folder) error {
	for _, f := range folders {
		f.checkout = t.checkoutOf(f.prefix)
		if outer := t.before[parent(f.prefix)]; f.checkout != nil && f.checkout.prefix == f.prefix {
			f.rules = f.checkout.outerRules()
		} else if outer != nil {
			f.rules = outer.rules
		} else {
			return errors.New("a folder has no parent")
		}
		f.rules = f.rules.with(f.prefix, f.gitignore)
	}
	return nil
}
