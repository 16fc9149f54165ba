package wire

import "bytes"

// frameBounds returns where a JSON object would lie in line, once white space,
// a byte order mark and terminal escapes around it are set aside. The bounds
// are equal if there can be none.
func frameBounds(line []byte) (start, end int) {
	if n := len(line); n > 2 && line[0] == '{' && line[n-2] == '}' && line[n-1] == '\n' {
		return 0, n - 1
	}
	start = noise(line)
	if start == len(line) || line[start] != '{' {
		return 0, 0
	}
	end = bytes.LastIndexByte(line, '}') + 1
	if end <= start || end+noise(line[end:]) < len(line) {
		return 0, 0
	}
	return start, end
}

// noise returns the length of the white space, byte order marks and terminal
// escapes that s starts with.
func noise(s []byte) int {
	const bom = "\uFEFF"
	at := 0
	for at < len(s) {
		switch rest := s[at:]; {
		case rest[0] == 0x1b && len(rest) > 1:
			at += escapeLen(rest)
		case rest[0] <= ' ':
			at++
		case bytes.HasPrefix(rest, []byte(bom)):
			at += len(bom)
		default:
			return at
		}
	}
	return at
}

// withoutEscapes returns text without its colours and other terminal escapes.
func withoutEscapes(text string) string {
	var kept []byte
	for line := range bytes.Lines([]byte(text)) {
		for {
			at := bytes.IndexByte(line, 0x1b)
			if at < 0 || at+1 == len(line) {
				break
			}
			kept = append(kept, line[:at]...)
			line = line[at+escapeLen(line[at:]):]
		}
		kept = append(kept, line...)
	}
	return string(kept)
}

func escapeLen(s []byte) int {
	var last int
	switch s[1] {
	case '[': // parameters, then a letter
		last = bytes.IndexFunc(s[2:], func(r rune) bool { return r >= '@' })
	case ']': // a title, up to BEL or to ESC \, which is an escape of its own
		last = bytes.IndexAny(s[2:], "\a\x1b")
		if last >= 0 {
			last--
		} else {
			return len(s)
		}
	case '(', ')': // a character set
	default:
		return 2
	}
	return min(last+3, len(s))
}
