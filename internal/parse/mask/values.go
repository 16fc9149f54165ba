package mask

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// minSecret is the shortest secret that the filter can sample.
const minSecret = 4

const (
	filterBits = 15
	maxStride  = 12
	hashFactor = 0x9e3779b97f4a7c15
)

// values finds fixed patterns. Any occurrence covers one of the short grams
// sampled at every stride, so a table of hashed grams rules out nearly all input.
type values struct {
	stride int
	// factor is shifted so that the bytes beyond a gram's width drop out.
	factor uint64
	// filter marks the grams that some pattern has near its start.
	filter [1 << filterBits]uint8
	// starting has the patterns by their first byte, longest first.
	starting [256][]string
	longest  int
}

func newValues(patterns []string) *values {
	if len(patterns) == 0 {
		return nil
	}
	slices.SortFunc(patterns, func(a, b string) int { return len(b) - len(a) })
	shortest := len(patterns[len(patterns)-1])
	gram := min(max(shortest/2, minSecret), 8)
	v := &values{
		stride:  min(shortest-gram+1, maxStride),
		factor:  uint64(hashFactor) << (64 - 8*gram),
		longest: len(patterns[0]),
	}
	for _, p := range patterns {
		v.starting[p[0]] = append(v.starting[p[0]], p)
		for i := range v.stride {
			v.filter[hash(load([]byte(p[i:i+gram])), v.factor)] = 1
		}
	}
	return v
}

func hash(x, factor uint64) uint64 { return x * factor >> (64 - filterBits) }

// load returns the first 8 bytes of b, with zeros past its end.
func load(b []byte) uint64 {
	if len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)
	}
	var padded [8]byte
	copy(padded[:], b)
	return binary.LittleEndian.Uint64(padded[:])
}

func (v *values) find(b []byte, dst []Span) []Span {
	base := len(dst)
	for sample := v.nextSample(b, v.stride-1); sample < len(b); sample = v.nextSample(b, sample+v.stride) {
		for i := sample - v.stride + 1; i <= sample; i++ {
			for _, p := range v.starting[b[i]] {
				if hasPrefix(b[i:], p) {
					dst = merge(dst, base, Span{Start: i, End: i + len(p)})
					break
				}
			}
		}
	}
	return dst
}

// nextSample returns the first of i, i+stride and so on that passes the filter,
// or one past the end of b.
func (v *values) nextSample(b []byte, i int) int {
	filter := &v.filter
	factor := v.factor
	stride := v.stride
	// Bounds checks would double the cost of a sample, so the loop's condition
	// is the one check for all four.
	data := unsafe.Pointer(unsafe.SliceData(b))
	sample := func(i int) uint8 {
		return filter[hash(binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(data, i))[:]), factor)]
	}
	for last := len(b) - 8 - 3*stride; i <= last; i += 4 * stride {
		if sample(i)|sample(i+stride)|sample(i+2*stride)|sample(i+3*stride) != 0 {
			break
		}
	}
	for i < len(b) && filter[hash(load(b[i:]), factor)] == 0 {
		i += stride
	}
	return i
}

// open returns the start of the longest suffix of b that starts a pattern, or len(b).
func (v *values) open(b []byte) int {
	for i := max(0, len(b)-v.longest); i < len(b); i++ {
		for _, p := range v.starting[b[i]] {
			if rest := b[i:]; len(rest) <= len(p) && string(rest) == p[:len(rest)] {
				return i
			}
		}
	}
	return len(b)
}
