package jobstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins/reins/event"
)

// maxJoined is the size at which joined fragments become an entry.
const maxJoined = 32 << 10

// maxFile is the size at which a log or a transcript stops, so that an agent in
// a loop cannot fill the disk.
var maxFile int64 = 1 << 30

func checkSize(file *os.File, size int64) error {
	if size > maxFile {
		return fmt.Errorf("%s has reached the limit of %d MiB", filepath.Base(file.Name()), maxFile>>20)
	}
	return nil
}

// maxIdleBuffer is the most encoding space that a log keeps between writes.
const maxIdleBuffer = 512 << 10

// A logWriter numbers events and appends them to a log.
type logWriter struct {
	file    *os.File
	size    int64
	seq     int64
	dialect event.Dialect
	// fragment is the first of the fragments whose text waits in joined.
	fragment *event.Event
	joined   []byte
	buffer   []byte
	failed   bool
}

func openLog(path string) (*logWriter, error) {
	file, err := openFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	w := &logWriter{file: file}
	if err := w.repair(); err != nil {
		file.Close()
		return nil, err
	}
	return w, nil
}

// repair drops a torn last line and finds the last entry's number.
func (w *logWriter) repair() error {
	info, err := w.file.Stat()
	if err != nil {
		return err
	}
	w.size, err = lineStart(w.file, info.Size())
	if err != nil {
		return err
	}
	if w.size < info.Size() {
		if err := w.file.Truncate(w.size); err != nil {
			return err
		}
	}
	w.seq, err = lastSeq(w.file, w.size)
	return err
}

// write appends events in one system call. Trailing fragments wait for more,
// unless flush is set. After one failure it writes nothing, so that the log
// has no gap.
func (w *logWriter) write(events []event.Event, flush bool) error {
	if w.failed {
		return nil
	}
	buf := w.buffer[:0]
	for i := range events {
		ev := &events[i]
		if ev.Dialect != "" {
			w.dialect = ev.Dialect
		}
		if w.fragment != nil && !continues(ev, w.fragment) {
			buf = w.appendJoined(buf)
		}
		switch {
		case ev.Kind == event.KindStatus && ev.Subtype == event.SubResult:
			// Only close writes a result, so one in the log always means the end.
		case ev.Delta:
			if w.fragment == nil {
				w.fragment = new(*ev)
			}
			w.joined = append(w.joined, ev.Text...)
			if len(w.joined) >= maxJoined {
				buf = w.appendJoined(buf)
			}
		default:
			buf = w.appendEntry(buf, ev)
		}
	}
	if flush && w.fragment != nil {
		buf = w.appendJoined(buf)
	}
	err := checkSize(w.file, w.size+int64(len(buf)))
	if err == nil {
		err = w.add(buf)
	}
	w.failed = err != nil
	if cap(buf) <= maxIdleBuffer {
		w.buffer = buf
	}
	return err
}

// add appends whole lines to the file.
func (w *logWriter) add(lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	n, err := w.file.Write(lines)
	w.size += int64(n)
	return err
}

// isLarger reports whether the file has more than size bytes. The user may have emptied it, to free the disk.
func (w *logWriter) isLarger(size int64) bool {
	if w.size <= size {
		return false
	}
	info, err := w.file.Stat()
	return err == nil && info.Size() > size
}

func continues(ev, first *event.Event) bool {
	return ev.Delta && ev.Kind == first.Kind && ev.Subtype == first.Subtype && ev.Actor == first.Actor &&
		ev.Step == first.Step && ev.Round == first.Round
}

func (w *logWriter) appendJoined(buf []byte) []byte {
	ev := w.fragment
	ev.Text = string(w.joined)
	w.fragment, w.joined = nil, w.joined[:0]
	return w.appendEntry(buf, ev)
}

func (w *logWriter) appendEntry(buf []byte, ev *event.Event) []byte {
	w.seq++
	if ev.Seq != w.seq {
		renumbered := *ev
		renumbered.Seq = w.seq
		ev = &renumbered
	}
	return append(ev.AppendJSON(buf), '\n')
}

// close writes the log's last event. It tries even after a failure, when there
// may be room again.
func (w *logWriter) close(closing event.Event) error {
	err := w.write(nil, true)
	if w.failed {
		if err := w.repair(); err != nil {
			return err
		}
	}
	return errors.Join(err, w.add(w.appendEntry(nil, &closing)))
}
