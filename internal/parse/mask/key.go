package mask

import "bytes"

const (
	keyBegin = "-----BEGIN "
	// keyAnchor is where the filter's window lies in keyBegin, past the dashes
	// that any ruled line has.
	keyAnchor = 4
	maxLabel  = 40
	// A line of a key has at least minKeyLine characters, unless it is the last.
	minKeyLine = 40
	// maxKeyGap leaves room between lines for a line number, a file name, or the
	// headers of an encrypted key.
	maxKeyGap = 200
)

// appendKey appends the spans of the body of the PEM private key, if any, that
// starts at i, and reports whether more text could add to it. Only base64 and
// the line breaks within it are covered, so a span stays inside a JSON string.
func appendKey(dst []Span, b []byte, i int) (_ []Span, open bool) {
	if !hasPrefix(b[i:], keyBegin) {
		return dst, false
	}
	i += len(keyBegin)
	end := runEnd(b[:min(len(b), i+maxLabel)], i, upper|digit|separator)
	if len(b)-end < len("-----") {
		return dst, len(bytes.TrimLeft(b[end:], "-")) == 0
	}
	if !hasPrefix(b[end:], "-----") || !bytes.Contains(b[i:end], []byte("PRIVATE KEY")) {
		return dst, false
	}
	i = end + len("-----")

	var (
		last    = i  // the end of the header or of the latest line
		started bool // a line has been found
		blank   bool // only white space follows it
		breaks  int  // so many line breaks follow it
	)
	for i < len(b) {
		if i-last > maxKeyGap || b[i] == '-' && hasPrefix(b[i:], "-----") {
			return dst, false
		}
		end := base64End(b, i)
		if end == i {
			c, next := unescape(b, i)
			blank = blank && (c == '\n' || c == '\r' || c == '\t' || c == ' ')
			if c == '\n' {
				breaks++
			}
			i = next
			continue
		}
		// In a list of strings no line break shows that a short line is the last, but the footer does.
		beforeFooter := end-i >= 4 && bytes.Contains(b[end:min(len(b), end+minKeyLine)], []byte("-----END"))
		if end-i >= minKeyLine || started && (blank || breaks == 1 || beforeFooter) && endsLine(b, end) {
			if blank {
				dst[len(dst)-1].End = end
			} else {
				dst = append(dst, Span{Start: i, End: end})
			}
			last = end
			started = end-i >= minKeyLine
			blank = end-i >= minKeyLine
			breaks = 0
		} else {
			blank = false
		}
		i = end
	}
	return dst, true
}

func base64End(b []byte, i int) int {
	for {
		i = runEnd(b, i, base64)
		if i == len(b) || b[i] != '\\' {
			return i
		}
		c, next := unescape(b, i)
		if c != '/' {
			return i
		}
		i = next
	}
}

func endsLine(b []byte, i int) bool {
	if i == len(b) {
		return true
	}
	c, _ := unescape(b, i)
	return c == '\n' || c == '\r' || c == '"' || hasPrefix(b[i:], " -----") || hasPrefix(b[i:], "-----")
}

// unescape returns the character at i, through any depth of escaping, and
// where the next one starts. It returns 0 for escapes that no key has.
func unescape(b []byte, i int) (c byte, next int) {
	if b[i] != '\\' {
		return b[i], i + 1
	}
	for i+1 < len(b) && b[i+1] == '\\' {
		i++
	}
	length := escapeLen(b[i:])
	if length != 2 {
		return 0, i + max(length, 1)
	}
	switch c = b[i+1]; c {
	case 'n':
		c = '\n'
	case 'r':
		c = '\r'
	case 't':
		c = '\t'
	}
	return c, i + 2
}

// openKey returns the start of a private key that more text could begin or
// continue, or len(b).
func openKey(b []byte) int {
	floor := max(0, len(b)-maxToken)
	dash := bytes.IndexByte(b[floor:], '-')
	if dash < 0 {
		return len(b)
	}
	floor += dash
	if i := bytes.LastIndex(b[floor:], []byte(keyBegin)); i >= 0 {
		var room [4]Span
		if _, open := appendKey(room[:0], b, floor+i); open {
			return floor + i
		}
	}
	i := max(0, len(b)-len(keyBegin))
	for !hasPrefix(b[i:], keyBegin[:len(b)-i]) {
		i++
	}
	return i
}
