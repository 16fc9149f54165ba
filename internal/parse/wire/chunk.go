package wire

import (
	"bytes"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/parse/mask"
)

// A Chunk carries bytes through a [Reader] for a caller that stores events and
// seldom reads them. It is meant to be reused.
type Chunk struct {
	// Data is the next bytes of the stream, which may end anywhere.
	Data []byte
	// Events are those of the lines that Data completes. A text may come
	// undecoded, as a RawText that lasts until the chunk is used again.
	Events []event.Event
	// Transcript has, in parts, what [Reader.Feed] would have written to that of [Config]. It lasts as long.
	Transcript [][]byte

	scanned scannedLines
	// literals has the raw texts that are not whole in Data.
	literals []byte
}

// Scan does part of [Reader.Take]'s work beforehand, which saves time if the
// chunk starts a line. Any goroutines may scan chunks while another calls the
// reader's other methods.
func (r *Reader) Scan(c *Chunk) {
	c.scanned.scan(WholeLines(c.Data), r.b.masker) // The masker never changes, and is all that is used of r.
}

// Take is like [Reader.Feed] for a chunk, and must come before [Reader.Finish]. It sets Events and Transcript.
func (r *Reader) Take(c *Chunk) {
	c.literals = c.literals[:0]
	r.read(c.Data, c)
	c.Events = r.takeEvents(c.Events)
	clear(c.Transcript)
	c.Transcript, r.holdback.transcript = r.holdback.transcript, c.Transcript[:0]
}

// WholeLines returns data up to its last newline.
func WholeLines(data []byte) []byte {
	const step = 512
	// Searching forwards is many times quicker, so it passes over a long line.
	for len(data) > step && bytes.IndexByte(data[len(data)-step:], '\n') < 0 {
		data = data[:len(data)-step]
	}
	return data[:bytes.LastIndexByte(data, '\n')+1]
}

// scannedLines is what can be known of some lines without the rest of their stream.
type scannedLines struct {
	lines []line
	// size is the length of their text, until they have been read.
	size    int
	secrets []mask.Span
	frames  jsonv.Frames
}

// A line is one line of the stream, with its newline.
type line struct {
	text []byte
	// frame is what text[start:end] holds, if that is JSON.
	frame      jsonv.Frame
	start, end int
	hasSecret  bool
}

func (s *scannedLines) scan(text []byte, masker *mask.Masker) {
	s.lines = s.lines[:0]
	s.size = 0
	s.secrets = masker.Find(text, s.secrets[:0])
	s.frames.Reset()
	secrets := s.secrets
	for one := range bytes.Lines(text) {
		for len(secrets) > 0 && secrets[0].End <= s.size {
			secrets = secrets[1:]
		}
		s.lines = append(s.lines, line{})
		l := &s.lines[len(s.lines)-1]
		l.text = text[s.size:][:len(one)] // Its capacity shows what follows it.
		s.size += len(one)
		l.hasSecret = len(secrets) > 0 && secrets[0].Start < s.size
		l.start, l.end = frameBounds(one)
		l.frame = s.frames.Add(one[l.start:l.end])
	}
}
