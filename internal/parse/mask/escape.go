package mask

import (
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// A style is the set of optional escapes that a JSON encoder uses. Node and
// Rust use none of them.
type style uint8

const (
	escapesHTML    style = 1 << iota // Go: <, >, &, U+2028 and U+2029
	escapesUnicode                   // Python: all but printable ASCII
	escapesSlash                     // PHP, Swift

	allStyles = escapesHTML | escapesUnicode | escapesSlash
)

// appendSpellings appends secret as it is, and escaped once and twice in every
// style. A third round, in the plain style, covers JSON printed by a tool whose
// result is itself JSON in a string.
func appendSpellings(dst []string, secret string) []string {
	spellings := []string{secret}
	if runEnd([]byte(secret), 0, word|dot) == len(secret) { // As most are.
		return append(dst, secret)
	}
	for _, lastStyle := range [...]style{allStyles, allStyles, 0} {
		for _, s := range spellings {
			for st := range lastStyle + 1 {
				if escaped := escape(s, st); !slices.Contains(spellings, escaped) {
					spellings = append(spellings, escaped)
				}
			}
		}
	}
	return append(dst, spellings...)
}

// optional returns the styles that escape r although JSON lets it stand.
func optional(r rune) style {
	switch {
	case r == '/':
		return escapesSlash
	case r == '<' || r == '>' || r == '&':
		return escapesHTML
	case r == '\u2028' || r == '\u2029':
		return escapesHTML | escapesUnicode
	case r > '~':
		return escapesUnicode
	}
	return 0
}

func escape(s string, st style) string {
	const short, hex = "btn-fr", "0123456789abcdef"
	b := make([]byte, 0, len(s)+len(s)/8+8)
	for _, r := range s {
		switch {
		case r < utf8.RuneSelf && classes[r]&word != 0:
			b = append(b, byte(r))
		case r == '"' || r == '\\' || r == '/' && st&escapesSlash != 0:
			b = append(b, '\\', byte(r))
		case r >= '\b' && r <= '\r' && r != '\v':
			b = append(b, '\\', short[r-'\b'])
		case r < ' ' || optional(r)&st != 0:
			for _, u := range utf16.AppendRune(make([]uint16, 0, 2), r) {
				b = append(b, '\\', 'u', hex[u>>12], hex[u>>8&15], hex[u>>4&15], hex[u&15])
			}
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return string(b)
}

// escapeAround returns the bounds of the JSON escape that a cut at i would
// split, or i and i.
func escapeAround(b []byte, i int) (start, end int) {
	for start = i - 1; start >= max(0, i-5); start-- {
		if b[start] != '\\' {
			continue
		}
		first := start
		for first > 0 && b[first-1] == '\\' {
			first--
		}
		end = start + escapeLen(b[start:])
		if end > i && (start-first)%2 == 0 {
			return start, end
		}
		break
	}
	return i, i
}

// escapeLen returns the length of the JSON escape that b starts with, or 0.
func escapeLen(b []byte) int {
	if len(b) < 2 || b[0] != '\\' {
		return 0
	}
	switch b[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(b) >= 6 && runEnd(b[:6], 2, hexDigit) == 6 {
			return 6
		}
	}
	return 0
}
