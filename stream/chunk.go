package stream

import (
	"bytes"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/jsonv"
	"github.com/reins/reins/internal/mask"
)

// A Chunk carries bytes through a [Reader] in two steps that can run on two
// cores, for a caller that stores events and seldom reads them. It is meant to
// be reused.
type Chunk struct {
	// Data is the next bytes of the stream, which may end anywhere.
	Data []byte
	// Events are those of the lines that Data completes. A tool's output may
	// come undecoded, as a RawText that points into Data.
	Events []event.Event

	// hits and frames cover the lines that start and end in Data, but for the first.
	hits   []mask.Span
	frames jsonv.Reel
}

// split cuts data after its first newline and after its last.
func split(data []byte) (head, whole, tail []byte) {
	first := bytes.IndexByte(data, '\n') + 1 // far quicker than the search from the end
	if first == 0 {
		return nil, nil, data
	}
	last := bytes.LastIndexByte(data, '\n') + 1
	return data[:first], data[first:last], data[last:]
}

// Scan parses a chunk's lines and searches them for secrets. One goroutine may
// scan chunks while another calls the reader's other methods.
func (r *Reader) Scan(c *Chunk) {
	_, whole, _ := split(c.Data)
	c.hits = r.masker.Find(whole, c.hits[:0])
	c.frames.Reset()
	for line := range bytes.Lines(whole) {
		if start, end := frameBounds(line); start < end {
			c.frames.Add(r.scanning, line[start:end])
		}
	}
}

// Take is like [Reader.Feed] for a chunk that has been scanned. It sets its Events.
func (r *Reader) Take(c *Chunk) {
	if r.result != nil {
		c.Events = nil
		return
	}
	r.read(c.Data, c)
	c.Events, r.delivered = r.deliver(), c.Events
}
