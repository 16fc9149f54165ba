package jsonv

import (
	"bytes"

	"github.com/go-faster/jx"
)

// NextLiteral returns where the first string literal of src lies, quotes
// included, or len(src) twice. src is a stretch of valid JSON that starts and
// ends outside any string.
func NextLiteral(src []byte) (start, end int) {
	start = bytes.IndexByte(src, '"')
	if start < 0 {
		return len(src), len(src)
	}
	var dec jx.Decoder
	dec.ResetBytes(src[start:])
	literal, _ := dec.Raw() // the caller has checked it
	return start, start + max(len(literal), 1)
}

// AppendUnquoted appends the text of a valid string literal.
func AppendUnquoted(dst, literal []byte) []byte {
	var dec jx.Decoder
	dec.ResetBytes(literal)
	dst, _ = dec.StrAppend(dst) // the caller has checked it
	return dst
}

// AppendQuoted appends text as a string literal.
func AppendQuoted(dst, text []byte) []byte {
	w := jx.Writer{Buf: dst}
	w.ByteStr(text)
	return w.Buf
}

// Keywords returns the offsets of the string literals in the parsed bytes that
// were read as protocol: keys that Get matched, and plain words that Word returned.
func (d *Doc) Keywords() map[int]bool {
	offsets := map[int]bool{}
	for at, n := range d.tape {
		// A key with escapes is a copy, and has no offset.
		if start := cap(d.src) - cap(n.key); n.keyRead && len(n.key) > 0 && start > 0 && start < len(d.src) && &d.src[start] == &n.key[0] {
			offsets[start-1] = true
		}
		if n.wordRead && !bytes.ContainsFunc(n.raw, outsideWords) {
			start, _ := Value{d, int32(at)}.Span()
			offsets[start] = true
		}
	}
	return offsets
}

func outsideWords(r rune) bool {
	return (r|0x20 < 'a' || r|0x20 > 'z') && !bytes.ContainsRune([]byte(`"_./`), r)
}
