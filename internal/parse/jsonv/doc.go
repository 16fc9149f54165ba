// Package jsonv reads JSON frames quickly and tolerantly. A [Doc] checks a
// frame once and notes where its values lie; a [Value] decodes only what is
// asked of it, and counts a value of the wrong type as absent.
package jsonv

import (
	"bytes"
	"strings"
)

// maxScratch is the most memory that a Doc keeps after it has decoded a long string.
const maxScratch = 4 << 20

// A Doc holds one parsed frame. The zero Doc is ready, and is meant to be reused.
type Doc struct {
	src   []byte
	nodes []node
	// own has the nodes of the last frame that Parse was given.
	own     Frames
	scratch []byte
	slab    strings.Builder
}

// Parse reads src, which must be one JSON object of under 2 GiB, and returns an
// absent value if it is not. Values point into src and last until the next frame.
func (d *Doc) Parse(src []byte) Value {
	d.own.Reset()
	return d.Open(d.own.Add(src))
}

// Open is Parse for a frame that has been parsed already.
func (d *Doc) Open(f Frame) Value {
	d.src = f.src
	d.nodes = f.nodes
	if cap(d.scratch) > maxScratch {
		d.scratch = nil
	}
	if len(d.nodes) == 0 {
		return Value{}
	}
	return Value{d, 0}
}

// Keywords returns the offsets of the string literals in the parsed bytes that
// were read as protocol: keys that Get matched, and plain words that Word returned.
func (d *Doc) Keywords() map[int]bool {
	offsets := map[int]bool{}
	for at, n := range d.nodes {
		if n.keyRead {
			offsets[int(n.key)-1] = true
		}
		if n.wordRead && !bytes.ContainsFunc(Value{d, at}.Raw(), outsideWords) {
			offsets[int(n.start)] = true
		}
	}
	return offsets
}

func outsideWords(r rune) bool {
	return (r|0x20 < 'a' || r|0x20 > 'z') && !strings.ContainsRune(`"_./`, r)
}

// text returns what the inside of a string literal stands for, good until the next call.
func (d *Doc) text(inside []byte, s spelling) []byte {
	if s == plain {
		return inside
	}
	return d.decode(inside, s)
}

func (d *Doc) decode(inside []byte, s spelling) []byte {
	d.scratch = appendUnescaped(d.scratch[:0], inside)
	if s&unportable != 0 {
		return bytes.ToValidUTF8(d.scratch, []byte("\uFFFD"))
	}
	return d.scratch
}

// keep copies b into a string. Short strings share allocations.
func (d *Doc) keep(b []byte) string {
	const slabSize, short = 2048, 256
	if len(b) > short {
		return string(b)
	}
	if d.slab.Cap()-d.slab.Len() < len(b) {
		d.slab.Reset()
		d.slab.Grow(slabSize)
	}
	at := d.slab.Len()
	d.slab.Write(b)
	return d.slab.String()[at:]
}
