package workspace

import (
	"bufio"
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"path/filepath"
	"strings"
)

const (
	// minLine is the length below which a line says nothing about where it came from.
	minLine = 4
	// maxLine is the length of the pieces into which a longer line is cut.
	maxLine = 4 << 10
	// maxScanned is how much of a file is enough to recognise it by.
	maxScanned = 8 << 20
)

// A line is known by its hash, to save memory.
type (
	line    uint64
	lineSet = map[line]bool
)

var lineSeed = maphash.MakeSeed()

// scanLines calls use with each line that is long enough, without the space around it.
func scanLines(r io.Reader, use func(line)) error {
	for in := bufio.NewReaderSize(r, maxLine); ; {
		text, _, err := in.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if text = bytes.TrimSpace(text); len(text) >= minLine {
			use(line(maphash.Bytes(lineSeed, text)))
		}
	}
}

// eachLine scans the start of a file in the state s. One that was missing, or is neither kept nor unchanged, has no lines.
func (t *Tracker) eachLine(path string, s *state, use func(line)) {
	if s == nil {
		return
	}
	if content := t.blobs.get(s.ID); content != nil {
		t.fail(scanLines(io.LimitReader(content, maxScanned), use))
		return
	}
	for _, place := range []string{heldPath(t.store, path, s), filepath.Join(t.root, path)} {
		if now, _ := lstat(place); now.regular() && now.size == s.Size && now.mtime == s.Mtime {
			if content, err := openContent(place, now); err == nil {
				defer content.Close()
				t.fail(scanLines(io.LimitReader(content, maxScanned), use))
				return
			}
		}
	}
}

func (t *Tracker) linesOf(path string, s *state) lineSet {
	lines := lineSet{}
	t.eachLine(path, s, func(l line) { lines[l] = true })
	return lines
}

// dropCommittedLines takes out of lines those that a file has in the commit that the run began on.
func (t *Tracker) dropCommittedLines(lines lineSet) {
	if len(lines) == 0 || t.top().commit == "" {
		return
	}
	// Of a partial clone, only the content that is here can be read.
	list := t.git().output("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=allow-any", t.top().commit)
	t.git().withInput(strings.Fields(list), "\n").stream(func(r io.Reader) error {
		return scanLines(r, func(l line) { delete(lines, l) })
	}, "cat-file", "--batch=", "--buffer")
}
