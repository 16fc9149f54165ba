package reins

import (
	"io"

	"github.com/reins/reins/internal/relay"
	"github.com/reins/reins/stream"
)

const (
	// batches is how many go round between the pipe, the reader and the sink, so
	// that each can run ahead while another is off the processor.
	batches = 5
	// Chunks start small, for the many runs that say little, and grow while
	// reads fill them. They shrink to give about batchEvents, since small frames
	// take more room as events.
	firstChunk  = 16 << 10
	maxChunk    = 128 << 10
	batchEvents = 512
)

// A batch is a chunk of the stream, and what reading it gave.
type batch struct {
	stream.Chunk
	// parts is the transcript. Each lies in Data, or else in copies.
	parts  [][]byte
	copies []byte
	// written, if set, is closed once the batch is recorded, in place of its going round again.
	written chan struct{}
}

// A sink records an attempt from a goroutine of its own, so that one core can
// read the stream while another writes it. Only a slow disk makes it wait.
type sink struct {
	// current is the batch that is being read.
	current     *batch
	full, empty chan *batch
}

// newSink returns a sink that has events to itself until it is closed.
func newSink(events *relay.Events, transcript io.Writer) *sink {
	s := &sink{current: &batch{}, full: make(chan *batch, batches), empty: make(chan *batch, batches)}
	for range batches {
		s.empty <- &batch{}
	}
	go func() {
		for b := range s.full {
			events.Send(b.Events...)
			for _, part := range b.parts {
				_, _ = transcript.Write(part) // Its owner keeps the error.
			}
			if b.written != nil {
				close(b.written)
				continue
			}
			b.Data = b.Data[:min(cap(b.Data), len(b.Data)*batchEvents/max(len(b.Events), 1))]
			clear(b.Events)
			b.parts, b.copies = b.parts[:0], b.copies[:0]
			s.empty <- b
		}
	}()
	return s
}

// read has reader read a batch, and passes it on.
func (s *sink) read(reader *stream.Reader, b *batch) {
	idle := s.current
	s.current = b
	reader.Take(&b.Chunk)
	s.current = idle
	s.full <- b
}

// Write takes part of the transcript from the reader.
func (s *sink) Write(p []byte) (int, error) {
	b := s.current
	switch at := cap(b.Data) - cap(p); {
	case len(p) == 0:
	case at >= 0 && at < len(b.Data) && &b.Data[at] == &p[0]:
		b.parts = append(b.parts, p)
	case len(p) <= 2*maxChunk:
		b.copies = append(b.copies, p...)
		b.parts = append(b.parts, b.copies[len(b.copies)-len(p):])
	default: // A long line is written where it lies.
		b.parts = append(b.parts, p)
		s.flush(nil)
	}
	return len(p), nil
}

// flush records events and the transcript so far, and waits for all that came before.
func (s *sink) flush(events []Event) {
	b := &batch{Chunk: stream.Chunk{Events: events}, parts: s.current.parts, written: make(chan struct{})}
	s.full <- b
	<-b.written
	s.current.parts = nil
}

// close records the last events, and ends the sink.
func (s *sink) close(events []Event) {
	s.flush(events)
	close(s.full)
}
