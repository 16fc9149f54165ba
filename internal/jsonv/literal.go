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

var shortEscapes = [256]byte{'n': '\n', 't': '\t', 'r': '\r', '"': '"', '\\': '\\'}

// AppendUnquoted appends the text of a valid string literal.
func AppendUnquoted(dst, literal []byte) []byte {
	// A tool's output is mostly lines, whose escapes stand for one byte each.
	text, rest := dst, literal[1:len(literal)-1]
	for {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			return append(text, rest...)
		}
		c := shortEscapes[rest[at+1]]
		if c == 0 {
			break
		}
		text, rest = append(append(text, rest[:at]...), c), rest[at+2:]
	}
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
		if n.keyRead && n.keyLen > 0 {
			offsets[int(n.key)-1] = true
		}
		if n.wordRead && !bytes.ContainsFunc(Value{d, int32(at)}.raw(), outsideWords) {
			offsets[int(n.start)] = true
		}
	}
	return offsets
}

func outsideWords(r rune) bool {
	return (r|0x20 < 'a' || r|0x20 > 'z') && !bytes.ContainsRune([]byte(`"_./`), r)
}
