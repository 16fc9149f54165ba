package jobstore

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sort"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/reins/reins/event"
)

// Events calls fn with each entry of a job's log whose number is above after.
// With follow it goes on until the job has ended and its log is read. It stops
// early with fn's error, or ctx's. A slow fn holds up nobody else.
func (s *Store) Events(ctx context.Context, id string, after int64, follow bool, fn func(event.Event) error) error {
	return s.Lines(ctx, id, after, follow, func(seq int64, line []byte) error {
		var ev event.Event
		if err := json.Unmarshal(line, &ev); err != nil {
			return s.failure(fmt.Errorf("entry %d in the log of job %s is damaged: %w", seq, id, err))
		}
		return fn(ev)
	})
}

// Lines is [Store.Events] without the decoding. A line is one event as JSON,
// with no newline, and is valid only during the call.
func (s *Store) Lines(ctx context.Context, id string, after int64, follow bool, fn func(seq int64, line []byte) error) error {
	err := s.Follow(ctx, id, after, fn, func() error {
		if follow {
			return nil
		}
		return errCaughtUp
	})
	if errors.Is(err, errCaughtUp) {
		return nil
	}
	return err
}

var errCaughtUp = errors.New("the log has been read as far as it goes")

// Follow is [Store.Lines] with follow. It calls caughtUp whenever it has given all
// that is in the log, and about once a second while nothing more comes.
func (s *Store) Follow(ctx context.Context, id string, after int64, fn func(seq int64, line []byte) error, caughtUp func() error) error {
	var offset int64
	_, err := s.untilEnded(ctx, id, func() (int64, error) {
		log, err := s.readLog(id)
		if err != nil {
			return 0, err
		}
		defer log.Close()
		if offset == 0 && after > 0 {
			offset = log.seek(after)
		}
		err = log.lines(offset, log.end, func(line []byte) error {
			if seq := seqOf(line); seq > after && ctx.Err() == nil {
				return fn(seq, line)
			}
			return ctx.Err()
		})
		if err != nil {
			return 0, err
		}
		offset = log.end
		return log.size, caughtUp()
	})
	return err
}

// Wait returns the job once it has ended, or else ctx's error.
func (s *Store) Wait(ctx context.Context, id string) (Job, error) {
	r, err := s.untilEnded(ctx, id, func() (int64, error) { return math.MaxInt64, nil })
	if err != nil {
		return Job{}, err
	}
	return s.withSpec(r)
}

// untilEnded calls look, and again whenever the job's log has grown beyond the size that
// look returned. The last call comes after the job has ended, when the log is whole.
func (s *Store) untilEnded(ctx context.Context, id string, look func() (size int64, err error)) (record, error) {
	var pace backoff
	r, err := s.load(id)
	for err == nil {
		var size int64
		if size, err = look(); err != nil || r.State.Ended() {
			break
		}
		if s.awaitLog(ctx, id, size) {
			pace = 0
		} else {
			pace.sleep(ctx)
		}
		if err = ctx.Err(); err == nil && !s.supervised(id) {
			r, err = s.load(id)
		}
	}
	return r, err
}

// LastSeq returns the number of the last entry in a job's log, or 0. Reading
// from there, or from any other number, costs the same however long the log is.
func (s *Store) LastSeq(id string) (int64, error) {
	if _, err := s.load(id); err != nil {
		return 0, err
	}
	log, err := s.readLog(id)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	seq, err := lastSeq(log.File, log.end)
	return seq, s.failure(err)
}

// A logReader is a job's log as it was when it was opened. The zero value is an empty one.
type logReader struct {
	*os.File
	// end is where its last whole line ends.
	size, end int64
}

func (s *Store) readLog(id string) (logReader, error) {
	f, err := os.Open(s.file(id, logFile))
	if err != nil {
		return logReader{}, s.failure(ignoreMissing(err))
	}
	log := logReader{File: f}
	log.size, err = f.Seek(0, io.SeekEnd)
	if err == nil {
		log.end, err = lineStart(f, log.size)
	}
	if err != nil {
		f.Close()
		return logReader{}, s.failure(err)
	}
	return log, nil
}

// lines calls fn with each line between two offsets at which lines start.
func (l logReader) lines(from, to int64, fn func(line []byte) error) error {
	if from >= to {
		return nil
	}
	lines := bufio.NewScanner(io.NewSectionReader(l, from, to-from))
	lines.Buffer(make([]byte, min(to-from+1, 64<<10)), math.MaxInt)
	for lines.Scan() {
		if err := fn(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// lineStart returns the offset just past the last newline before offset, or 0.
func lineStart(f *os.File, offset int64) (int64, error) {
	var block [4096]byte
	for offset > 0 {
		from := max(0, offset-int64(len(block)))
		n, err := f.ReadAt(block[:offset-from], from)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		offset = from
	}
	return 0, nil
}

// lastSeq returns the number of the line that holds the byte before end.
func lastSeq(f *os.File, end int64) (int64, error) {
	if end == 0 {
		return 0, nil
	}
	start, err := lineStart(f, end-1)
	if err != nil {
		return 0, err
	}
	var head [32]byte
	n, err := f.ReadAt(head[:], start)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return seqOf(head[:n]), err
}

// seek returns the offset of the first line numbered above after. If a read
// fails it errs towards the start, and the caller meets the failure itself.
func (l logReader) seek(after int64) int64 {
	return int64(sort.Search(int(l.end), func(offset int) bool {
		seq, err := lastSeq(l.File, int64(offset)+1)
		return err != nil || seq > after
	}))
}

// seqOf returns the number that opens a line of the log, or 0 if there is none.
func seqOf(line []byte) int64 {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(`{"seq":`)), []byte{','})
	seq, _ := strconv.ParseInt(string(digits), 10, 64)
	return seq
}
