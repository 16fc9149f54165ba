package reins

import (
	"io"

	"github.com/reins/reins/internal/relay"
)

// A sink records an attempt from a goroutine of its own, so that one core can
// read the stream while another writes it. Only a slow disk makes it wait.
type sink struct {
	transcript io.Writer
	events     *relay.Events
	// next is being filled. Of the two batches, the other is in full or empty.
	next        *batch
	full, empty chan *batch
}

// A batch is what one chunk of the stream gave.
type batch struct {
	raw    []byte
	events []Event
}

// newSink returns a sink that has events to itself until it is closed.
// The transcript may be nil.
func newSink(events *relay.Events, transcript io.Writer) *sink {
	s := &sink{transcript: transcript, events: events, next: &batch{}, full: make(chan *batch, 1), empty: make(chan *batch, 1)}
	s.empty <- &batch{}
	go func() {
		defer close(s.empty)
		for b := range s.full {
			s.events.Send(b.events...)
			if len(b.raw) > 0 {
				_, _ = s.transcript.Write(b.raw) // Its owner keeps the error.
			}
			clear(b.events)
			b.raw, b.events = b.raw[:0], b.events[:0]
			s.empty <- b
		}
	}()
	return s
}

// Write takes part of the transcript.
func (s *sink) Write(p []byte) (int, error) {
	if len(p) <= 2*maxChunk {
		s.next.raw = append(s.next.raw, p...)
		return len(p), nil
	}
	s.send(nil) // A huge line is written where it lies, after all that came before.
	idle := <-s.empty
	defer func() { s.empty <- idle }()
	return s.transcript.Write(p)
}

// send passes on a copy of events, with the transcript that came with them.
func (s *sink) send(events []Event) {
	if s.next.events = append(s.next.events, events...); len(events)+len(s.next.raw) > 0 {
		s.full <- s.next
		s.next = <-s.empty
	}
}

// close waits until everything is recorded.
func (s *sink) close() {
	s.send(nil)
	close(s.full)
	for range s.empty { // Its end is what is awaited.
	}
}
