// Package pipes reads a child process's output without trusting it to end, or
// to be small.
package pipes

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// capacity is more than any pipe holds.
const capacity = 2 << 20

// A Reader reads a pipe that a process outside the supervised tree may also
// hold open.
type Reader struct {
	file *os.File
	// flushed counts what was read since Finish took effect. It is -1 before.
	flushed int
}

// NewReader returns a Reader of file, which must support deadlines.
func NewReader(file *os.File) *Reader { return &Reader{file: file, flushed: -1} }

// Finish says that the writers who matter have gone. Read then returns what is
// in the pipe, and ends instead of waiting for more.
func (r *Reader) Finish() {
	_ = r.file.SetReadDeadline(time.Unix(1, 0)) // It fails only if reading has ended.
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.flushed < 0 {
		n, err := r.file.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		r.flushed = 0
	}
	n := 0
	if raw, err := r.file.SyscallConn(); err == nil && r.flushed < capacity {
		// The descriptor does not block, and any error means that nothing is left.
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	r.flushed += n
	return n, nil
}

// StderrKept is how much of the end of standard error explains a failure.
const StderrKept = 64 << 10

// A Tail is a writer that keeps the last Size bytes written to it.
type Tail struct {
	Size int
	data []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if len(t.data) > 2*t.Size {
		t.trim()
	}
	return len(p), nil
}

func (t *Tail) trim() {
	t.data = append(t.data[:0], t.data[len(t.data)-t.Size:]...)
	t.cut = true
}

// String returns what was kept. If the start was dropped, so is the rest of its
// line, or else of its word: half a secret could not be recognised and masked.
func (t *Tail) String() string {
	if len(t.data) > t.Size {
		t.trim()
	}
	kept := t.data
	if t.cut {
		at := bytes.IndexByte(bytes.TrimRight(kept, "\n"), '\n')
		if at < 0 {
			at = max(bytes.IndexByte(kept, ' '), len(kept)/2)
		}
		kept = kept[at+1:]
	}
	return string(kept)
}
