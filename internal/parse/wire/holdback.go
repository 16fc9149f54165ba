package wire

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/parse/mask"
)

const (
	// minHeld is the shortest start of a secret that holds a fragment back.
	minHeld = 4
	// maxHeld bounds the lines held back, and maxWindow the text searched across them.
	maxHeld       = 1 << 20
	maxWindow     = 32 << 10
	maxSplitTexts = 16
	// heldOverhead is about what holding a line costs besides its bytes.
	heldOverhead = 256
)

// A fragment is a piece of a longer text, whose secrets may be split between pieces.
type fragment struct {
	of   splitTextKey
	text string
	// start and end locate its string literal in the frame.
	start, end int
	// event is the index of its event, or -1.
	event int
}

// A splitTextKey names a text that comes in fragments. Its kind is empty for none.
type splitTextKey struct {
	actor string
	kind  event.Subtype
}

// A splitText follows one such text.
type splitText struct {
	key splitTextKey
	// window is the end of the text: first the bytes that were sent already, then the
	// fragments held back. sent counts the former, and open the last bytes, which may begin a secret.
	window     []byte
	sent, open int
	secrets    []mask.Span
}

// A heldLine waits until it is known whether a secret runs through it.
type heldLine struct {
	// before and after are masked, and surround the fragment, if there is one.
	before, after []byte
	events        []event.Event
	of            *splitText
	// from and to locate the fragment in the window of its text.
	from, to int
	// literal is the fragment as the frame spelled it, or nil in a line of text.
	literal []byte
	event   int
}

// A holdback makes the transcript. It holds back lines and their events while
// the last fragment of some text ends in the start of a secret.
type holdback struct {
	b *builder
	// transcript has the parts that are yet to be handed over.
	transcript [][]byte
	texts      []*splitText
	held       []heldLine
	heldSize   int
}

// frame passes on a line that holds a frame at line[start:end], and the events from first on.
func (hb *holdback) frame(l *line, doc *jsonv.Doc, first int) {
	line, start := l.text, l.start
	b, f := hb.b, &hb.b.fragment
	h := heldLine{event: -1}
	cut, resume := len(line), len(line)
	if f.of.kind != "" {
		t := hb.find(f.of)
		h.from = len(t.window)
		t.window = append(t.window, f.text...)
		if !hb.settled(t) {
			cut, resume = start+f.start, start+f.end
			h.of = t
			h.literal = bytes.Clone(line[cut:resume])
			h.event = f.event - first
		}
	} else if len(hb.held) > 0 && slices.ContainsFunc(b.events[first:], cannotWait) {
		hb.release(first)
	}
	var secrets []mask.Span
	if b.secretInLine && b.config.Transcript != nil {
		secrets = b.secretsInFrame(l, doc)
	}
	if h.of == nil && len(hb.held) == 0 {
		if secrets != nil {
			line = withoutSecrets(line, 0, len(line), secrets)
		}
		hb.write(line)
		return
	}
	h.before = withoutSecrets(line, 0, cut, secrets)
	h.after = withoutSecrets(line, resume, len(line), secrets)
	hb.hold(h, first, len(line))
}

// text passes on a line that is no frame. Such lines form one text, as a secret may hold newlines.
func (hb *holdback) text(line []byte, first int) {
	b := hb.b
	if len(b.events) == first && b.config.Transcript == nil {
		return
	}
	t := hb.find(splitTextKey{kind: event.SubUnknown})
	h := heldLine{of: t, from: len(t.window), event: len(b.events) - first - 1}
	t.window = append(t.window, line...)
	if !hb.settled(t) {
		hb.hold(h, first, len(line))
		return
	}
	if h.event >= 0 {
		b.events[first].Text = lineText(line)
	}
	hb.write(line)
}

func lineText(line []byte) string {
	return jsonv.Cut(validText(jsonv.Cut(bytes.TrimSpace(line), maxOutput)), maxOutput)
}

// cannotWait reports whether e shows that the model has moved on from its text.
func cannotWait(e event.Event) bool {
	return e.Subtype != event.SubUnknown && e.Subtype != event.SubStep
}

func (hb *holdback) find(key splitTextKey) *splitText {
	for _, t := range hb.texts {
		if t.key == key {
			return t
		}
	}
	// The bound on held lines also bounds the texts that they use.
	if len(hb.texts) >= maxSplitTexts && len(hb.held) == 0 {
		hb.texts = slices.Delete(hb.texts, 0, len(hb.texts)-maxSplitTexts+1)
	}
	t := &splitText{key: key}
	hb.texts = append(hb.texts, t)
	return t
}

// settled reports whether the fragment that was just added to t can go out now, unchanged.
func (hb *holdback) settled(t *splitText) bool {
	t.open = hb.b.masker.Partial(t.window)
	if len(hb.held) > 0 || t.open >= minHeld || hb.b.secretInLine {
		return false
	}
	if t.sent > 0 && len(hb.b.masker.Find(t.window, nil)) > 0 {
		return false
	}
	t.slide()
	return true
}

// slide forgets all of the window but what may begin a secret.
func (t *splitText) slide() {
	if t.open > maxWindow/2 {
		t.open = 0
	}
	rest := t.window[len(t.window)-t.open:]
	if cap(t.window) > maxHeld {
		t.window = nil
	}
	t.window = append(t.window[:0], rest...)
	t.sent = t.open
}

func (hb *holdback) hold(h heldLine, first, size int) {
	b := hb.b
	h.events = slices.Clone(b.events[first:])
	b.events = b.events[:first]
	for i := range h.events {
		h.events[i].RawText = bytes.Clone(h.events[i].RawText)
	}
	full := false
	if h.of != nil {
		h.to = len(h.of.window)
		full = h.to > maxWindow
	}
	hb.held = append(hb.held, h)
	hb.heldSize += size + heldOverhead
	waiting := slices.ContainsFunc(hb.texts, func(t *splitText) bool { return t.open >= minHeld && len(t.window) > t.sent })
	if !waiting || full || hb.heldSize > maxHeld {
		hb.release(first)
	}
}

// release masks the held lines and lets them go, with their events inserted at first.
func (hb *holdback) release(first int) {
	if len(hb.held) == 0 {
		return
	}
	for _, t := range hb.texts {
		t.secrets = hb.b.masker.FindInStart(t.window)
		for i := range t.secrets { // One that began in what was sent is marked where the rest begins.
			t.secrets[i].Start = max(t.secrets[i].Start, t.sent)
		}
	}
	var lines []byte
	var events []event.Event
	for _, h := range hb.held {
		lines = append(lines, h.before...)
		lines = append(lines, h.maskFragment()...)
		lines = append(lines, h.after...)
		events = append(events, h.events...)
	}
	hb.write(lines)
	hb.b.events = slices.Insert(hb.b.events, first, events...)
	for _, t := range hb.texts {
		t.slide()
	}
	hb.held, hb.heldSize = nil, 0
}

// maskFragment masks the fragment in its event, and returns it as the transcript is to spell it.
func (h *heldLine) maskFragment() []byte {
	if h.of == nil || h.from == h.to {
		return h.literal
	}
	text := withoutSecrets(h.of.window, h.from, h.to, h.of.secrets)
	if h.literal == nil {
		if h.event >= 0 {
			h.events[h.event].Text = lineText(text)
		}
		return text
	}
	if bytes.Equal(text, h.of.window[h.from:h.to]) {
		return h.literal
	}
	if h.event >= 0 {
		h.events[h.event].Text = validText(text)
	}
	literal, _ := jsontext.AppendQuote(nil, text) // It repairs the bad UTF-8 that it complains of.
	return literal
}

// write adds data, which must stay as it is, to the transcript.
// Lines that follow one another in memory, as most do, become one part.
func (hb *holdback) write(data []byte) {
	if hb.b.config.Transcript == nil || len(data) == 0 {
		return
	}
	if len(hb.transcript) > 0 {
		last := &hb.transcript[len(hb.transcript)-1]
		if n := len(*last); n+len(data) <= cap(*last) && &(*last)[:n+1][n] == &data[0] {
			*last = (*last)[:n+len(data)]
			return
		}
	}
	hb.transcript = append(hb.transcript, data)
}
