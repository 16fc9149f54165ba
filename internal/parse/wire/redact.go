package wire

import (
	"slices"
	"strconv"

	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/parse/mask"
)

// secretsInFrame returns what to mask in a line that holds a frame, so that it stays
// valid JSON and replays to the same verdict. That is the parts of its secrets in
// strings, in lists of bytes and around the frame, but not in the protocol's words.
func (b *builder) secretsInFrame(l *line, doc *jsonv.Doc) (parts []mask.Span) {
	secrets := b.masker.Find(l.text, nil)
	take := func(from, to int, listsOnly bool) {
		for len(secrets) > 0 && secrets[0].End <= from {
			secrets = secrets[1:]
		}
		for _, s := range secrets {
			if s.Start >= to || from >= to {
				break
			}
			if !listsOnly || s.Bytes && s.Start >= from && s.End <= to {
				parts = append(parts, mask.Span{Start: max(s.Start, from), End: min(s.End, to), Bytes: s.Bytes})
			}
		}
	}
	take(0, l.start, false)
	keywords := doc.Keywords()
	for at := l.start; at < l.end; {
		start, end := jsonv.NextLiteral(l.text[:l.end], at)
		take(at, start, true)
		if slices.Contains(b.disguised, start-l.start) {
			parts = append(parts, mask.Span{Start: start + 1, End: end - 1})
		} else if !keywords[start-l.start] {
			take(start+1, end-1, false)
		}
		at = end
	}
	take(l.end, len(l.text), false)
	return parts
}

// withoutSecrets returns a copy of text[from:to] in which each secret is marked where it starts.
func withoutSecrets(text []byte, from, to int, secrets []mask.Span) []byte {
	dst := make([]byte, 0, to-from)
	at := from
	for _, s := range secrets {
		if s.End <= from || s.Start >= to {
			continue
		}
		if s.Start >= from {
			dst = appendMark(append(dst, text[at:s.Start]...), s)
		}
		at = min(s.End, to)
	}
	return append(dst, text[at:to]...)
}

// appendMark appends what stands for a secret, as a list of bytes if the secret was one.
func appendMark(dst []byte, secret mask.Span) []byte {
	if !secret.Bytes {
		return append(dst, mask.Mark...)
	}
	for _, c := range []byte(mask.Mark) {
		dst = append(strconv.AppendInt(dst, int64(c), 10), ',')
	}
	return dst[:len(dst)-1]
}
