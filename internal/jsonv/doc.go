// Package jsonv reads JSON frames quickly and tolerantly. A [Doc] checks a
// frame once and notes where its values lie; a [Value] decodes only what is
// asked of it, and counts a value of the wrong type as absent.
package jsonv

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

const (
	// Containers below maxDepth are checked but read as empty.
	maxDepth = 10
	// maxNodes bounds the tape. Deep values stop being noted well before
	// shallow ones, so that a bulky payload cannot hide the fields after it.
	maxNodes = 1 << 17
)

// A Doc holds one parsed frame. The zero Doc is ready, and is meant to be reused.
type Doc struct {
	dec     jx.Decoder
	src     []byte
	tape    []node
	scratch []byte
	quoted  []byte
	slab    strings.Builder
}

// A node is one value. A container's descendants follow it, up to next.
type node struct {
	key, raw []byte
	next     int32
	kind     uint8
	// keyRead and wordRead record what the caller took for protocol words.
	keyRead, wordRead bool
}

// Parse reads src, which must be one JSON object, and returns an absent value
// if it is not. Values point into src and last until the next Parse.
func (d *Doc) Parse(src []byte) Value {
	d.src, d.tape = src, d.tape[:0]
	d.dec.ResetBytes(src)
	if d.dec.Next() != jx.Object || !d.value(nil, 0) || !d.atEnd() {
		return Value{}
	}
	return Value{d, 0}
}

func (d *Doc) atEnd() bool {
	// Next cannot tell the end from a stray byte, and Skip can.
	return d.dec.Skip() == io.EOF //nolint:errorlint // jx returns it bare, and wraps other errors around it
}

func (d *Doc) value(key []byte, depth int) bool {
	at := len(d.tape)
	if at >= maxNodes>>3 && at >= maxNodes>>min(depth, 3) {
		return d.dec.Skip() == nil
	}
	kind := d.dec.Next()
	d.tape = append(d.tape, node{})
	n := &d.tape[at]
	n.key, n.kind, n.next = key, uint8(kind), int32(at+1)
	if kind != jx.Object && kind != jx.Array || depth >= maxDepth {
		raw, err := d.dec.Raw()
		n.raw = raw
		return err == nil
	}
	var ok bool
	if kind == jx.Object {
		ok = d.members(depth + 1)
	} else {
		ok = d.elements(depth + 1)
	}
	d.tape[at].next = int32(len(d.tape))
	return ok
}

func (d *Doc) members(depth int) bool {
	members, err := d.dec.ObjIter()
	if err != nil {
		return false
	}
	for members.Next() {
		if !d.value(members.Key(), depth) {
			return false
		}
	}
	return members.Err() == nil
}

// elements leaves a list of numbers off the tape: agents send whole outputs as lists of bytes.
func (d *Doc) elements(depth int) bool {
	start := d.dec
	elements, err := d.dec.ArrIter()
	if err != nil {
		return false
	}
	if d.dec.Next() == jx.Number { // most likely numbers alone, which one call can pass
		if raw, err := start.Raw(); err != nil || bytes.IndexByte(raw, '"') < 0 {
			d.dec = start
			return err == nil
		}
	}
	for elements.Next() {
		if !d.value(nil, depth) {
			return false
		}
	}
	return elements.Err() == nil
}

// keep copies b into a string of valid UTF-8. Short strings share allocations.
func (d *Doc) keep(b []byte) string {
	const slabSize, short = 2048, 256
	if !utf8.Valid(b) {
		return strings.ToValidUTF8(string(b), "\uFFFD")
	}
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

// unquote returns the text of a valid string literal, good until the next call.
func (d *Doc) unquote(literal []byte) []byte {
	if bytes.IndexByte(literal, '\\') < 0 {
		return literal[1 : len(literal)-1]
	}
	d.scratch = AppendUnquoted(d.scratch[:0], literal)
	return d.scratch
}
