// Package mask finds secrets in text and in raw JSON.
package mask

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// Mark stands in for a secret.
const Mark = "[masked]"

const minSecret = 8

// A Span is the place of a secret.
type Span struct {
	Start, End int
	// Bytes is set for a run of a decimal byte list, from the first digit of its
	// first number to the last digit of its last.
	Bytes bool
}

// A Masker finds a fixed set of secrets. It is safe for concurrent use.
type Masker struct{ text, lists [][]byte }

// New returns a Masker for secrets.
func New(secrets []string) *Masker {
	m := new(Masker)
	for _, s := range secrets {
		if len(s) < minSecret {
			continue
		}
		quoted, _ := json.Marshal(s)
		var list []byte
		for _, c := range []byte(s) {
			list = append(strconv.AppendInt(list, int64(c), 10), ',')
		}
		m.text = append(m.text, []byte(s), quoted[1:len(quoted)-1])
		m.lists = append(m.lists, list[:len(list)-1])
	}
	return m
}

// Find appends to dst the spans of the secrets in b, sorted and merged.
func (m *Masker) Find(b []byte, dst []Span) []Span {
	var all []Span
	for i, p := range slices.Concat(m.text, m.lists) {
		for at := 0; ; {
			n := bytes.Index(b[at:], p)
			if n < 0 {
				break
			}
			at += n + len(p)
			all = append(all, Span{at - len(p), at, i >= len(m.text)})
		}
	}
	slices.SortFunc(all, func(a, b Span) int { return a.Start - b.Start })
	for i, s := range all {
		if last := len(dst) - 1; i > 0 && s.Start <= dst[last].End {
			dst[last].End = max(dst[last].End, s.End)
		} else {
			dst = append(dst, s)
		}
	}
	return dst
}

// String returns s with Mark in place of each secret.
func (m *Masker) String(s string) string {
	for _, span := range slices.Backward(m.Find([]byte(s), nil)) {
		s = s[:span.Start] + Mark + s[span.End:]
	}
	return s
}

// Partial returns the length of the longest suffix of b that could be the start of a secret.
func (m *Masker) Partial(b []byte) (longest int) {
	for _, p := range m.text {
		for n := min(len(b), len(p)-1); n > longest; n-- {
			if bytes.HasSuffix(b, p[:n]) {
				longest = n
			}
		}
	}
	return longest
}
