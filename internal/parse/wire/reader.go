// Package wire speaks the agents' dialects. A [Reader] turns what an agent prints
// into events and a result, and conducts the turn of an agent that takes requests.
// It starts no process. Package stream is its public face.
package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/parse/mask"
)

const (
	// maxLine is the longest line that is read. Longer ones are skipped.
	maxLine = 128 << 20
	// maxIdleBuffer is the most that is kept of a long line's buffer.
	maxIdleBuffer = 4 << 20
	// maxScanned is how much Feed scans at a time.
	maxScanned = 128 << 10
)

// A Reader reads the stream of one agent process. It is not safe for concurrent use.
type Reader struct {
	b       builder
	dialect dialect
	// text is the dialect, if it reads text.
	text     textDialect
	wrapper  wrapper
	holdback holdback
	doc      jsonv.Doc
	// partial is the start of a line whose end has not come.
	partial  []byte
	skipping bool
	scanned  scannedLines
	seq      int64
	// delivered is apart from the builder's events, to which the answer to a
	// permission request may add between calls.
	delivered []event.Event
	result    *event.Result
}

// NewReader returns a reader of the stream that config describes. Its error is
// an [*event.Cause].
func NewReader(config Config) (*Reader, error) {
	config.Access = cmp.Or(config.Access, event.AccessWorkspace)
	if err := cmp.Or(eventops.CheckDialect(config.Dialect), eventops.CheckAccess(config.Access)); err != nil {
		return nil, err
	}
	config.Agent = cmp.Or(config.Agent, dialects[config.Dialect].agent)
	r := &Reader{b: builder{config: config, masker: mask.New(config.Secrets), dir: config.Dir}}
	r.holdback.b = &r.b
	r.dialect = dialects[config.Dialect].open(&r.b)
	r.text, _ = r.dialect.(textDialect)
	r.b.steerer, _ = r.dialect.(steerer)
	r.b.loops.began = time.Now()
	return r, nil
}

// Feed reads the next bytes of the stream, which may end anywhere, and returns
// the events of the lines that they complete. It does not keep chunk. The
// returned slice is good until the next call, and what its events hold for ever.
func (r *Reader) Feed(chunk []byte) []event.Event {
	if r.result != nil {
		return nil
	}
	for len(chunk) > maxScanned {
		r.read(chunk[:maxScanned], nil)
		chunk = chunk[maxScanned:]
	}
	r.read(chunk, nil)
	return r.deliver()
}

// State returns what the stream has shown so far.
func (r *Reader) State() State {
	b := &r.b
	return State{
		Advances:  b.advances,
		Waiting:   b.tools.len()+b.tasks.len()+b.deciding > 0,
		Ended:     b.idle && b.tasks.len() == 0,
		Worked:    b.worked,
		InputDone: b.inputDone(),
		Turns:     b.turns,
		Spend:     b.spending.spend(),
		Retrying:  b.masker.String(b.retrying.message),

		SessionID:  orEmpty(b.sessionID),
		Model:      b.model,
		Stuck:      b.stuck,
		Unanswered: b.unanswered(),
	}
}

// Interrupt asks an agent that speaks a two-way dialect to stop its turn. It
// reports false if there is no way to ask.
func (r *Reader) Interrupt() bool {
	driver, ok := r.dialect.(interrupter)
	return ok && r.b.config.Turn != nil && driver.interrupt()
}

// Finish reads a last line that lacks its newline, flushes the transcript and
// gives the verdict. The events end with the attempt's done event. Later calls
// return the same result and no events.
func (r *Reader) Finish(ending Ending) ([]event.Event, event.Result) {
	if r.result != nil {
		return nil, *r.result
	}
	r.endPartial()
	r.holdback.release(len(r.b.events))
	if d, ok := r.dialect.(finisher); ok {
		d.finish(ending)
	}
	r.result = new(r.b.conclude(ending))
	return r.deliver(), *r.result
}

// deliver writes the transcript so far, and returns the events so far.
func (r *Reader) deliver() []event.Event {
	r.writeTranscript()
	r.delivered = r.takeEvents(r.delivered)
	return r.delivered
}

func (r *Reader) writeTranscript() {
	for _, part := range r.holdback.transcript {
		_, _ = r.b.config.Transcript.Write(part) // A full disk must not cost the verdict.
	}
	clear(r.holdback.transcript)
	r.holdback.transcript = r.holdback.transcript[:0]
}

// takeEvents numbers and returns the events so far. The next ones go in the memory of spare.
func (r *Reader) takeEvents(spare []event.Event) []event.Event {
	events := r.b.events
	r.b.events = spare[:0]
	for i := range events {
		r.seq++
		events[i].Seq = r.seq
	}
	return events
}

// read reads data, which is that of the chunk if there is one.
func (r *Reader) read(data []byte, c *Chunk) {
	r.b.loops.clock = time.Since(r.b.loops.began)
	whole := WholeLines(data)
	tail := data[len(whole):]
	if (len(r.partial) > 0 || r.skipping) && len(whole) > 0 {
		first := bytes.IndexByte(whole, '\n') + 1
		r.extend(whole[:first])
		r.endPartial()
		whole = whole[first:]
		if c != nil || cap(r.partial) > maxIdleBuffer {
			r.partial = nil // The transcript points into it.
			r.scanned = scannedLines{}
		} else {
			r.writeTranscript()
		}
	}
	if c == nil {
		r.readLines(whole, &r.scanned)
	} else {
		r.b.literals = &c.literals
		r.readLines(whole, &c.scanned)
		r.b.literals = nil
	}
	r.extend(tail)
	r.b.offer()
}

func (r *Reader) extend(part []byte) {
	if len(part) > 0 && r.b.config.Dialect == event.Plain {
		r.b.advances++ // a plain command may show progress without ending a line
	}
	switch need := len(r.partial) + len(part); {
	case r.skipping:
	case need > maxLine:
		r.partial, r.skipping = nil, true
	case need > cap(r.partial):
		r.partial = append(slices.Grow(r.partial, min(2*need, maxLine)-len(r.partial)), part...)
	default:
		r.partial = append(r.partial, part...)
	}
}

func (r *Reader) endPartial() {
	if r.skipping {
		r.holdback.release(len(r.b.events))
		r.b.warn(fmt.Sprintf("skipped a line of more than %d MiB", maxLine>>20))
	}
	r.readLines(r.partial, &r.scanned)
	r.partial = r.partial[:0]
	r.skipping = false
}

// readLines reads the lines of text, and scans them first unless that is done.
func (r *Reader) readLines(text []byte, scanned *scannedLines) {
	if len(text) == 0 || scanned.size != len(text) {
		scanned.scan(text, r.b.masker)
	}
	scanned.size = 0
	for i := range scanned.lines {
		r.readLine(&scanned.lines[i])
	}
}

func (r *Reader) readLine(l *line) {
	b := &r.b
	first := len(b.events)
	b.secretInLine = l.hasSecret
	b.secretSeen = b.secretSeen || l.hasSecret
	b.loops.whole = jsonv.Value{}
	b.fragment = fragment{}
	b.disguised = b.disguised[:0]
	frame := r.doc.Open(l.frame)
	switch {
	case frame.Exists() && r.wrapper.frame(b, frame):
	case r.text != nil && !r.text.claims(frame):
		r.text.text(l.text)
		r.holdback.text(l.text, first)
		return
	case frame.Exists():
		b.framed = true
		r.dialect.frame(frame)
	default:
		if len(bytes.TrimSpace(l.text)) > 0 {
			b.status(event.SubUnknown, "") // the holdback fills in the text
		}
		r.holdback.text(l.text, first)
		return
	}
	r.holdback.frame(l, &r.doc, first)
}
