package supervise

import (
	"bufio"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/process/pipes"
	"github.com/reins/reins/internal/process/proc"
)

// drain reads both of the process's pipes until its tree is gone, and returns
// the end of its standard error.
func (s *supervisor) drain() string {
	process := s.Process
	defer process.Stdout.Close()
	defer process.Stderr.Close()
	stdout, stderr := pipes.NewReader(process.Stdout), pipes.NewReader(process.Stderr)
	tail := &pipes.Tail{Size: pipes.StderrKept}

	var busy sync.WaitGroup
	busy.Go(func() {
		<-process.Exited()
		s.act(func() { s.exiting = true })
		process.Gone()
		stdout.Finish()
		stderr.Finish()
	})
	busy.Go(func() { s.readStderr(io.TeeReader(stderr, tail)) })
	from := &source{pipe: stdout, byLine: s.Stream.Dialect != event.Plain}
	from.flood = func() {
		proc.Widen(process.Stdout)
		for range floodPumps - 1 {
			busy.Go(func() { s.pump(from) })
		}
	}
	s.pump(from)
	busy.Wait()
	return tail.String()
}

// floodPumps keeps two cores busy while one pump waits for its block's turn.
const floodPumps = 3

// pump takes blocks all the way from the pipe to the log.
func (s *supervisor) pump(from *source) {
	for b := new(block); from.fill(b); {
		if !b.midLine {
			s.reader.Scan(&b.Chunk)
		}
		b.reading.await()
		s.act(func() { s.read(b) })
		b.reading.end()
		s.record(b)
		// The events' consumer runs now, when no other pump waits for this one.
		runtime.Gosched()
	}
}

// read has the reader take b, which the caller must then record.
func (s *supervisor) read(b *block) {
	s.recording = s.recording.next()
	b.recording = s.recording
	if s.ending.Lingered { // What the agent prints because reins is ending it is not part of its turn.
		b.Data = b.Data[:0]
	}
	s.reader.Take(&b.Chunk)
	s.observe()
}

// record passes on what b gave, after the blocks that were read before it. Another can be read meanwhile.
func (s *supervisor) record(b *block) {
	b.recording.await()
	defer b.recording.end()
	s.send(b.Events)
	for _, part := range b.Transcript {
		_, _ = s.Stream.Transcript.Write(part) // Its owner keeps the error.
	}
}

func (s *supervisor) send(events []event.Event) {
	if s.Box != nil {
		s.Box.Observe(events)
	}
	s.Events.Send(events...)
}

func (s *supervisor) readStderr(r io.Reader) {
	if s.Stream.Dialect == event.Plain { // It has no other way to show progress.
		r = io.TeeReader(r, progressWriter{s})
	}
	lines := bufio.NewReader(r)
	for s.Watch != nil {
		line, _, err := lines.ReadLine() // A long line comes in pieces.
		if err != nil {
			return
		}
		if cause := s.Watch(string(line)); cause != nil {
			s.act(func() { s.stop(cause) })
			break
		}
	}
	_, _ = lines.WriteTo(io.Discard) // An error is its end too.
}

// A progressWriter counts whatever is written to it as progress.
type progressWriter struct{ *supervisor }

func (w progressWriter) Write(p []byte) (int, error) {
	w.act(func() { w.advanced = time.Now() })
	return len(p), nil
}
