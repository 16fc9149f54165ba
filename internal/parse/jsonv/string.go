package jsonv

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// A spelling says what a string literal holds besides its text.
type spelling uint8

const (
	// plain is a literal whose inside is its text.
	plain spelling = 0
	// escaped is one that may have escapes.
	escaped spelling = 1
	// unportable is one that readers of JSON disagree on. It has bad UTF-8, half
	// of a surrogate pair, or a bare U+2028 or U+2029, which end a line for some.
	unportable spelling = 2
)

// These test eight bytes at a time.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// plainEnd passes ASCII that stands for itself in a literal, eight bytes at a time. It may stop early.
func plainEnd(src []byte, i int) int {
	for ; i+8 <= len(src); i += 8 {
		w := binary.LittleEndian.Uint64(src[i:])
		// Flipping one bit puts the quote right after the control characters.
		if found := (((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones) | w) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

// Source code has an escape every few bytes, and a branch for each would be
// mispredicted. So a state machine checks a literal without branches. A state
// is the place of its successor in a byte's entry of transitions.
const (
	// stopped is reached at the closing quote, and at whatever is rare or wrong. It is never left.
	stopped = 6 * iota
	inText
	afterBackslash
	// These await the last byte, or the last two, of a character.
	oneMissing
	twoMissing
	stateBits = 63
)

var transitions = func() (table [256]uint64) {
	allow := func(from, to uint64, first, last byte) {
		for c := first; c <= last; c++ {
			table[c] |= to << from
		}
	}
	allow(inText, inText, ' ', '"'-1)
	allow(inText, inText, '"'+1, '\\'-1)
	allow(inText, inText, '\\'+1, 0x7f)
	allow(inText, afterBackslash, '\\', '\\')
	for _, c := range []byte(`"\/bfnrt`) {
		allow(afterBackslash, inText, c, c)
	}
	// After these first bytes, any continuation bytes make a valid character, and a portable one.
	allow(inText, oneMissing, 0xc2, 0xdf)
	allow(inText, twoMissing, 0xe3, 0xec)
	allow(twoMissing, oneMissing, 0x80, 0xbf)
	allow(oneMissing, inText, 0x80, 0xbf)
	return table
}()

// stringEnd returns the end of the literal that goes on at i, and the spelling of that part.
func stringEnd(src []byte, i int) (int, spelling) {
	for i < len(src) && transitions[src[i]]>>inText&stateBits == inText {
		i++
	}
	if byteAt(src, i) == '"' {
		return i + 1, plain
	}
	s := escaped
	for {
		var state uint64
		i, state = nextStop(src, i)
		switch c := byteAt(src, i); {
		case state == afterBackslash:
			r, size := unicodeEscape(src[i-1:])
			if size == 0 {
				return invalid, s
			}
			if r == utf8.RuneError {
				s |= unportable
			}
			i += size - 1
		case state != inText:
			s |= unportable
		case c == '"':
			return i + 1, s
		case c < ' ':
			return invalid, s
		default:
			r, size := utf8.DecodeRune(src[i:])
			if size == 1 || r == '\u2028' || r == '\u2029' {
				s |= unportable
			}
			i += size
		}
	}
}

// nextStop returns where the state machine stops from i on, and its state before that byte.
func nextStop(src []byte, i int) (int, uint64) {
	t := &transitions
	state := uint64(inText)
	for ; i+8 <= len(src); i += 8 {
		c := src[i : i+8 : i+8]
		next := t[c[0]] >> (state & stateBits)
		next = t[c[1]] >> (next & stateBits)
		next = t[c[2]] >> (next & stateBits)
		next = t[c[3]] >> (next & stateBits)
		next = t[c[4]] >> (next & stateBits)
		next = t[c[5]] >> (next & stateBits)
		next = t[c[6]] >> (next & stateBits)
		next = t[c[7]] >> (next & stateBits)
		if next&stateBits == stopped {
			break
		}
		state = next
	}
	for ; i < len(src); i++ {
		next := t[src[i]] >> (state & stateBits)
		if next&stateBits == stopped {
			break
		}
		state = next
	}
	return i, state & stateBits
}

// unicodeEscape decodes the \u escape, or the surrogate pair, that s starts with. The size is 0 if there is none.
func unicodeEscape(s []byte) (r rune, size int) {
	const length = len(`\u0000`)
	unit := func(s []byte) rune {
		var b [2]byte
		if len(s) < length || s[0] != '\\' || s[1] != 'u' {
			return -1
		}
		if _, err := hex.Decode(b[:], s[2:length]); err != nil {
			return -1
		}
		return rune(binary.BigEndian.Uint16(b[:]))
	}
	switch r = unit(s); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, length
	}
	if r = utf16.DecodeRune(r, unit(s[length:])); r == utf8.RuneError {
		return r, length
	}
	return r, 2 * length
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the valid escape that s starts with.
func unescape(s []byte) (r rune, size int) {
	if s[1] == 'u' {
		return unicodeEscape(s)
	}
	return rune(shortEscapes[s[1]]), 2
}

// appendUnescaped appends the text of the inside of a valid literal.
func appendUnescaped(dst, inside []byte) []byte {
	for {
		at := bytes.IndexByte(inside, '\\')
		if at < 0 {
			return append(dst, inside...)
		}
		r, size := unescape(inside[at:])
		dst = utf8.AppendRune(append(dst, inside[:at]...), r)
		inside = inside[at+size:]
	}
}

// cutEscaped is Cut for the text that the inside of a valid literal stands for. It leaves that escaped.
func cutEscaped(inside []byte, limit int) []byte {
	// The limit becomes an offset in the literal, as each escape before it moves it on.
	for at := 0; at < limit && limit < len(inside); {
		if end := at + simpleLen(inside[at:limit+1]); end > at {
			limit += bytes.Count(inside[at:end], []byte{'\\'})
			at = end
			continue
		}
		r, size := unescape(inside[at:])
		if at+utf8.RuneLen(r) > limit {
			return inside[:at]
		}
		at += size
		limit += size - utf8.RuneLen(r)
	}
	return Cut(inside, limit)
}

// simpleLen returns where the first \\ or \u in s starts, or else the offset of its last byte.
// Before that, each backslash makes a text one byte shorter than its literal.
func simpleLen(s []byte) int {
	i := 0
	for ; i+9 <= len(s); i += 8 {
		nine := s[i : i+9 : i+9]
		first := binary.LittleEndian.Uint64(nine) ^ ones*'\\'
		second := binary.LittleEndian.Uint64(nine[1:])
		if (zeros(first|(second^ones*'\\'))|zeros(first|(second^ones*'u')))&highs != 0 {
			break
		}
	}
	for i+1 < len(s) && (s[i] != '\\' || s[i+1] != '\\' && s[i+1] != 'u') {
		i++
	}
	return i
}

// zeros returns a word in which some byte has its high bit set if some byte of w is zero.
func zeros(w uint64) uint64 { return (w - ones) &^ w }

// Cut returns at most limit bytes of s, without splitting a character.
func Cut[T string | []byte](s T, limit int) T {
	if len(s) <= limit {
		return s
	}
	for start := max(0, limit-utf8.UTFMax+1); start < limit; start++ {
		// A byte of bad UTF-8 has the size 1, so it moves no cut into the escape before it.
		_, size := utf8.DecodeRuneInString(string(s[start:min(start+utf8.UTFMax, len(s))]))
		if start+size > limit {
			return s[:start]
		}
	}
	return s[:limit]
}

// NextLiteral returns where the next string literal of valid JSON lies, quotes
// included, or len(src) twice. It looks from an offset that is outside any string.
func NextLiteral(src []byte, from int) (start, end int) {
	quote := bytes.IndexByte(src[from:], '"')
	if quote < 0 {
		return len(src), len(src)
	}
	end, _ = stringEnd(src, from+quote+1)
	return from + quote, end
}

// AppendUnquoted appends the text of a valid string literal.
func AppendUnquoted(dst, literal []byte) []byte {
	return appendUnescaped(dst, literal[1:len(literal)-1])
}
