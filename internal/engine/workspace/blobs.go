package workspace

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A blobStore holds content under its git name, in one file, while a run lasts.
type blobStore struct {
	file  *os.File // takes new content
	mu    sync.Mutex
	end   int64
	out   *bufio.Writer // appends at end, and keeps its first error
	spans map[string]span
}

type span struct {
	file        *os.File
	start, size int64
}

// maxBuffered is the size up to which content is written together with other content.
const maxBuffered = 16 << 10

func newBlobStore() *blobStore { return &blobStore{spans: map[string]span{}} }

// create makes the blob store's file, with room for the header that turns it into a start file.
func (v *blobStore) create(path string) (err error) {
	v.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	v.end = int64(binary.Size(startHeader{}))
	v.out = bufio.NewWriterSize(io.NewOffsetWriter(v.file, v.end), 64<<10)
	return err
}

// reserve writes out what is buffered, and returns the start of room for size bytes.
func (v *blobStore) reserve(size int64) (start int64, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.out.Flush(); err != nil {
		return 0, err
	}
	v.end += size
	v.out.Reset(io.NewOffsetWriter(v.file, v.end))
	return v.end - size, nil
}

func (v *blobStore) flush() error {
	_, err := v.reserve(0)
	return err
}

func (v *blobStore) put(format hashFormat, r io.Reader, size int64) (id string, err error) {
	var small bytes.Buffer
	var start int64
	if size <= maxBuffered {
		id, err = format.sum(&small, r, size)
	} else if start, err = v.reserve(size); err == nil {
		id, err = format.sum(io.NewOffsetWriter(v.file, start), r, size)
	}
	if err != nil {
		return "", err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if size <= maxBuffered {
		start = v.end
		v.end += size
		_, err = v.out.Write(small.Bytes())
	}
	v.spans[id] = span{v.file, start, size}
	return id, err
}

// putFile returns "" for a file that cannot be read. Any other error fails the task.
func (v *blobStore) putFile(k *task, format hashFormat, path string, s stamp) (id string) {
	k.do(func() (err error) {
		id, err = readContent(path, s, func(r io.Reader) (string, error) { return v.put(format, r, s.size) })
		return err
	})
	return id
}

// load copies a state's content from an archive, if it was kept and the blob store lacks it. It fails if that is damaged.
func (v *blobStore) load(a *archive, s *state) error {
	if s == nil || s.lost() || v.get(s.ID) != nil {
		return nil
	}
	content := a.content(s.ID)
	if found, err := v.put(formatOf(s.ID), content, content.Size()); found != s.ID {
		return fmt.Errorf("read the changes in %s: %w", filepath.Dir(a.file.Name()), cmp.Or(err, zip.ErrChecksum))
	}
	return nil
}

// get returns nil for content that the blob store does not hold.
func (v *blobStore) get(id string) *io.SectionReader {
	v.mu.Lock()
	defer v.mu.Unlock()
	s, ok := v.spans[id]
	if !ok {
		return nil
	}
	if s.file == v.file {
		_ = v.out.Flush() // Nothing is stored without [blobStore.flush], which reports the error.
	}
	return io.NewSectionReader(s.file, s.start, s.size)
}

// lacking returns those of ids whose content the blob store does not hold.
func (v *blobStore) lacking(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return v.get(id) != nil })
}

// fetch copies from a repository the blobs that the blob store lacks, leaving out those that git has lost.
func (v *blobStore) fetch(g git, ids []string) {
	ids = v.lacking(ids)
	if len(ids) == 0 {
		return
	}
	g.withInput(ids, "\n").stream(func(out io.Reader) error {
		in := bufio.NewReader(out)
		for range ids {
			line, err := in.ReadString('\n')
			if err != nil {
				return err
			}
			size, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
			if err != nil {
				continue // "ID missing"
			}
			if _, err := v.put(g.format(), in, size); err != nil {
				return err
			}
			if _, err := in.Discard(1); err != nil {
				return err
			}
		}
		return nil
	}, "cat-file", "--batch=%(objectsize)", "--buffer")
}
