package jsonv

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/go-faster/jx"
)

// An agent prints the same few shapes of frame again and again. So a Doc keeps
// recent frames, and compares a new one with them: where the bytes are the same
// they need no checking, and the decoder is called only on the values that differ.
const (
	maxShapes = 24
	// In a frame longer than maxShaped the keys cost next to nothing.
	maxShaped = 16 << 10
	// shapeNodes keeps the shapes of a Doc to a few hundred KiB.
	shapeNodes = 256
	// tryCost is about what a try at a shape costs, in bytes decoded.
	tryCost = 24
)

// A shape is a frame that was valid, and its tape.
type shape struct {
	src  []byte
	tape []node
}

// learn keeps the frame just parsed, in place of the shape unused for longest.
func (d *Doc) learn() {
	if d.irregular || len(d.src) > maxShaped || len(d.tape) > shapeNodes {
		return
	}
	if len(d.shapes) < maxShapes {
		d.shapes = append(d.shapes, &shape{})
	}
	s := d.promote(len(d.shapes) - 1)
	s.src, s.tape = append(s.src[:0], d.src...), append(s.tape[:0], d.tape...)
}

func (d *Doc) promote(i int) *shape {
	s := d.shapes[i]
	if i > 0 {
		copy(d.shapes[1:i+1], d.shapes)
		d.shapes[0] = s
	}
	return s
}

// recognise fills in the tape from a known shape. It gives up when it has done
// about as much work as parsing would.
func (d *Doc) recognise() bool {
	if len(d.src) > maxShaped {
		return false
	}
	budget := 2*len(d.src) + 8*tryCost
	for i := 0; i < len(d.shapes) && budget > 0; i++ {
		decoded, fits := d.fit(d.shapes[i])
		if fits {
			d.promote(i)
			return true
		}
		budget -= decoded + tryCost
	}
	return false
}

// fit reports whether the frame is s with other values at its leaves, and how
// many bytes it decoded to find out.
func (d *Doc) fit(s *shape) (decoded int, fits bool) {
	if cap(d.tape) < len(s.tape) {
		d.tape = make([]node, shapeNodes)
	}
	d.tape = d.tape[:len(s.tape)]
	// Up to the offset same in s, the frame has the same bytes, moved by shift.
	same, shift := commonPrefix(d.src, s.src), int32(0)
	for i, n := range s.tape {
		end := n.start + n.length
		// A number may go on where the bytes begin to differ.
		differs := n.length > 0 && end >= same
		if differs && same < n.start || n.key > same {
			return decoded, false
		}
		if n.keyLen > 0 {
			n.key += shift
		}
		if n.length > 0 {
			n.start += shift
		}
		if differs {
			d.dec.ResetBytes(d.src[n.start:])
			kind := d.dec.Next()
			raw, err := d.dec.Raw()
			decoded += len(raw)
			if err != nil || d.offset(raw) != n.start || !s.takes(i, kind, raw) {
				return decoded, false
			}
			n.kind, n.length = uint8(kind), int32(len(raw))
			shift = n.start + n.length - end
			same = end + commonPrefix(d.src[end+shift:], s.src[end:])
		}
		d.tape[i] = n
	}
	return decoded, int(same) == len(s.src) && int(same+shift) == len(d.src)
}

// takes reports whether a valid value in place of leaf i leaves the rest of the tape as it is.
func (s *shape) takes(i int, kind jx.Type, raw []byte) bool {
	switch before := &s.tape[i-1]; kind {
	case jx.Object:
		return false
	case jx.Array: // Only a list of numbers is a leaf.
		return (raw[1] == '-' || raw[1]-'0' < 10) && bytes.IndexByte(raw, '"') < 0
	case jx.Number: // At the head of a list, it could make it one.
		return before.kind != uint8(jx.Array) || int(before.next) == i
	}
	return true
}

func commonPrefix(a, b []byte) int32 {
	n := min(len(a), len(b))
	a, b = a[:n], b[:n]
	i := 0
	for ; i+8 <= n; i += 8 {
		if x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); x != 0 {
			return int32(i + bits.TrailingZeros64(x)/8)
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return int32(i)
}
