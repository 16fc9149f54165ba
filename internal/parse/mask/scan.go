package mask

import (
	"math/bits"
	"sync"
)

// The filter's buckets are those of shapes, then these.
const (
	keyBucket  = len(shapes)
	listBucket = keyBucket + 1
)

// window is how many characters the filter sees of whatever it looks for.
const window = 5

// A shapeFilter is a shift-or matcher for the starts of tokens, private keys
// and byte lists. Byte k of its state has a bit for each of 8 buckets, clear
// while the last k+1 characters could start a member. It takes 4 characters a
// step, from tables shifted beforehand, so the top 4 bytes hold the results.
type shapeFilter [4][256]uint64

var sharedShapeFilter = sync.OnceValue(func() *shapeFilter {
	var allowed [256]uint64
	allow := func(bucket int, prefix string, rest ...class) {
		for k := range window {
			bit := uint64(1) << (8*k + bucket)
			if k < len(prefix) {
				allowed[prefix[k]] |= bit
				continue
			}
			for c := ' '; c <= '~'; c++ {
				if classes[c]&rest[min(k-len(prefix), len(rest)-1)] != 0 {
					allowed[c] |= bit
				}
			}
		}
	}
	for bucket, members := range &shapes {
		for _, s := range members {
			allow(bucket, s.prefix, s.body)
		}
	}
	allow(keyBucket, keyBegin[keyAnchor:])
	allow(listBucket, "0,", listed, digit, listed)
	allow(listBucket, "", digit, 0)

	f := new(shapeFilter)
	for c, ok := range &allowed {
		for i := range f {
			f[i][c] = (^ok & (1<<(8*window) - 1)) << (8 * (3 - i))
		}
	}
	return f
})

// startsToken reports whether the prefix of some shape starts with c.
func (f *shapeFilter) startsToken(c byte) bool { return ^f[3][c]&(1<<len(shapes)-1) != 0 }

// next steps from i until a step has a result, and returns the new i and state.
// It leaves out the last few bytes, in which nothing can be long enough.
func (f *shapeFilter) next(b []byte, i int, state uint64) (int, uint64) {
	const quiet = 0xffffffff << 32
	for ; i < len(b)-15; i += 16 {
		c := b[i : i+16 : i+16]
		state = state<<32 | (f[0][c[0]] | f[1][c[1]] | f[2][c[2]] | f[3][c[3]])
		if state < quiet {
			return i + 4, state
		}
		state = state<<32 | (f[0][c[4]] | f[1][c[5]] | f[2][c[6]] | f[3][c[7]])
		if state < quiet {
			return i + 8, state
		}
		state = state<<32 | (f[0][c[8]] | f[1][c[9]] | f[2][c[10]] | f[3][c[11]])
		if state < quiet {
			return i + 12, state
		}
		state = state<<32 | (f[0][c[12]] | f[1][c[13]] | f[2][c[14]] | f[3][c[15]])
		if state < quiet {
			return i + 16, state
		}
	}
	for ; i < len(b)-3; i += 4 {
		state = state<<32 | (f[0][b[i]] | f[1][b[i+1]] | f[2][b[i+2]] | f[3][b[i+3]])
		if state < quiet {
			return i + 4, state
		}
	}
	return len(b), ^uint64(0)
}

// findShapes appends the spans of tokens and private keys, and of all that byte
// lists hold.
func (m *Masker) findShapes(b []byte, dst []Span) []Span {
	var failed [tests]int
	done := 0 // the end of the last token or list
	for i, state := 0, ^uint64(0); i < len(b); {
		if i < done {
			i, state = done, ^uint64(0)
		}
		i, state = m.shapes.next(b, i, state)
		for hits := ^uint32(state >> 32); hits != 0; {
			bit := bits.Len32(hits) - 1
			hits &^= 1 << bit
			switch at, bucket := i-window-bit/8, bit%8; {
			case at < done:
			case bucket == listBucket:
				done, dst = m.findInList(b, runStart(b, done, at, listed), dst)
			case bucket == keyBucket:
				if at >= keyAnchor {
					dst, _ = appendKey(dst, b, at-keyAnchor)
				}
			default:
				if end := tokenEnd(b, at, shapes[bucket], &failed); end > 0 {
					done = end
					dst = append(dst, Span{Start: at, End: end})
				}
			}
		}
	}
	return dst
}
