// Package mask finds secrets in plain text and in raw JSON: given values,
// however they are escaped, and tokens of well-known shapes. For a given set of
// secrets it takes time in proportion to its input, whatever that holds.
package mask

import (
	"slices"
	"strings"
	"unsafe"
)

// Mark stands in for a secret.
const Mark = "[masked]"

// A Span is the place of a secret. It never starts or ends inside an escape
// sequence.
type Span struct {
	Start, End int
	// Bytes is set for a run of a decimal byte list, from the first digit of its
	// first number to the last digit of its last.
	Bytes bool
}

// A Masker finds a fixed set of secrets. It is safe for concurrent use.
type Masker struct {
	values *values // nil without secrets
	shapes *shapeFilter
}

// New returns a Masker for secrets and the well-known token shapes. It ignores
// secrets of under 4 bytes.
func New(secrets []string) *Masker {
	patterns := make([]string, 0, len(secrets))
	for _, secret := range secrets {
		if len(secret) < minSecret {
			continue
		}
		patterns = appendSpellings(patterns, secret)
		if !strings.Contains(secret, "\n") {
			continue
		}
		// Tools number, indent and cut lines, so each counts by itself too,
		// unless it looks like the frame around the secret.
		for line := range strings.Lines(secret) {
			line = strings.TrimSpace(line)
			if len(line) >= minValue && !strings.ContainsAny(line, ` "`) {
				patterns = appendSpellings(patterns, line)
			}
		}
	}
	return &Masker{values: newValues(patterns), shapes: sharedShapeFilter()}
}

// Find appends to dst the spans of the secrets in b, sorted, with those that
// touch merged.
func (m *Masker) Find(b []byte, dst []Span) []Span {
	if len(b) < minSecret {
		return dst
	}
	base := len(dst)
	if m.values != nil {
		dst = m.values.find(b, dst)
	}
	dst = m.findShapes(b, dst)
	if len(dst) == base {
		return dst
	}
	found := dst[base:]
	for i := range found {
		found[i].Start, _ = escapeAround(b, found[i].Start)
		_, found[i].End = escapeAround(b, found[i].End)
	}
	return mergeAll(dst, base)
}

// mergeAll sorts spans[base:], and joins those that touch.
func mergeAll(spans []Span, base int) []Span {
	found := spans[base:]
	slices.SortFunc(found, func(x, y Span) int { return x.Start - y.Start })
	spans = spans[:base]
	for _, span := range found {
		spans = merge(spans, base, span)
	}
	return spans
}

// merge adds span to spans[base:], none of which starts after it, and joins it to the last if they touch.
func merge(spans []Span, base int, span Span) []Span {
	if len(spans) == base || spans[len(spans)-1].End < span.Start {
		return append(spans, span)
	}
	last := &spans[len(spans)-1]
	last.End = max(last.End, span.End)
	last.Bytes = last.Bytes && span.Bytes
	return spans
}

// String returns s with Mark in place of each span.
func (m *Masker) String(s string) string {
	spans := m.Find(unsafe.Slice(unsafe.StringData(s), len(s)), nil)
	if len(spans) == 0 {
		return s
	}
	var masked strings.Builder
	masked.Grow(len(s))
	done := 0
	for _, span := range spans {
		masked.WriteString(s[done:span.Start])
		masked.WriteString(Mark)
		done = span.End
	}
	masked.WriteString(s[done:])
	return masked.String()
}

// Partial returns the length of the longest suffix of b that could be the start
// of a secret, or a token that may still continue. That suffix never starts
// inside a span, so what precedes it can be masked by itself and released.
func (m *Masker) Partial(b []byte) int {
	if len(b) == 0 {
		return 0
	}
	cut := min(m.openWord(b), openKey(b), m.openList(b))
	if cut == len(b) {
		return 0
	}
	for _, span := range m.Find(b, nil) {
		if span.Start < cut && cut < span.End {
			cut = span.Start
		}
	}
	return len(b) - cut
}

// openWord returns the start of a value or a token that more text could begin or continue, or len(b).
func (m *Masker) openWord(b []byte) int {
	if m.values == nil {
		return m.shapes.openToken(b)
	}
	return min(m.shapes.openToken(b), m.values.open(b))
}

// FindInStart is Find for a text whose rest cannot be waited for. If that
// ends in much of the start of a value or a token, this counts as a secret too.
func (m *Masker) FindInStart(b []byte) []Span {
	const much = 12
	spans := m.Find(b, nil)
	if start := m.openWord(b); len(b)-start >= much {
		spans = mergeAll(append(spans, Span{Start: start, End: len(b)}), 0)
	}
	return spans
}
