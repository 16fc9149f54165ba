package mask

import "strings"

// This file splits the text of a shell script into commands and words. It is no full parser, so each
// line starts afresh: what it misreads, such as an apostrophe in a here-document, spoils no other line.

// A shellWord is a part of a script as it is written, and where that starts.
type shellWord struct {
	text  string
	start int
}

func (w shellWord) end() int { return w.start + len(w.text) }

// eachCommand calls visit with the words of each command in script from an offset on. Those in comments are not live.
func eachCommand(script string, at int, live bool, visit func(words []shellWord, live bool)) {
	var words []shellWord
	for ; at < len(script); at++ {
		isSet := len(words) > 0 && words[0].text == "set" // There, fish has (command) for $(command).
		switch c := script[at]; {
		case c == ' ' || c == '\t' || c == '\r':
		case strings.HasPrefix(script[at:], "\\\n"):
			at++
		case c == '#':
			end := lineEnd(script, at)
			comment := strings.TrimLeft(script[at:end], "#")
			if live && (strings.Contains(comment, "=") || strings.Contains(comment, "set")) {
				eachCommand(script[:end], end-len(comment), false, visit)
			}
			at = end - 1
		case endsWord(c) && (c != '(' || !isSet):
			visit(words, live)
			words = words[:0]
		default:
			// Only a secret's value may go on over several lines, as a private key does.
			name := assignedName(script[at:])
			end := wordEnd(script, at, isSet || name != "" && secretName(name))
			words = append(words, shellWord{script[at:end], at})
			at = end - 1
		}
	}
	visit(words, live)
}

func endsWord(c byte) bool {
	switch c {
	case ' ', '\t', '\r', '\n', ';', '&', '|', '(', ')':
		return true
	}
	return false
}

func lineEnd(script string, at int) int {
	if length := strings.IndexByte(script[at:], '\n'); length >= 0 {
		return at + length
	}
	return len(script)
}

// assignedName returns NAME if text starts with NAME=, or else "".
func assignedName(text string) string {
	for i := range len(text) {
		switch c := text[i]; {
		case c == '=':
			return text[:i]
		case c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9'):
			return ""
		}
	}
	return ""
}

func wordEnd(script string, start int, manyLines bool) int {
	if !manyLines {
		script = script[:lineEnd(script, start)]
	}
	at := start
	for at < len(script) && (at == start || !endsWord(script[at]) || script[at] == '(' && script[at-1] == '$') {
		at = max(at+1, partEnd(script, at))
	}
	return at
}

// partEnd returns the end of the character, escape, quotation or brackets at an offset, or 0 if they are not closed.
func partEnd(script string, at int) int {
	closer := script[at]
	switch {
	case closer == '\\':
		return min(at+2, len(script))
	case closer == '(':
		closer = ')'
	case closer == '{' && at > 0 && script[at-1] == '$':
		closer = '}'
	case closer != '\'' && closer != '"' && closer != '`':
		return at + 1
	}
	for at++; at > 0 && at < len(script); {
		switch c := script[at]; {
		case c == closer:
			return at + 1
		case closer == '\'', closer == '"' && (c == '\'' || c == '(' && script[at-1] != '$'):
			at++
		default:
			at = partEnd(script, at)
		}
	}
	return 0
}

// unquote returns a word without its quoting, and whether the shell would compute a part of it.
func unquote(text string) (value string, computed bool) {
	var plain []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == '\\' && i+1 < len(text) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
			plain = append(plain, text[i])
		default:
			computed = computed || quote != '\'' && (c == '$' || c == '`') || quote == 0 && c == '('
			plain = append(plain, c)
		}
	}
	return string(plain), computed
}

// withoutBraces returns the texts that a pattern such as .{path,exports} stands for.
func withoutBraces(pattern string) (texts []string) {
	const mostSteps = 500
	queue := []string{pattern}
	for i := 0; i < len(queue) && i < mostSteps; i++ {
		before, after, closed := strings.Cut(queue[i], "}")
		open := strings.LastIndexByte(before, '{')
		if !closed || open < 0 {
			texts = append(texts, queue[i])
			continue
		}
		for choice := range strings.SplitSeq(before[open+1:], ",") {
			queue = append(queue, before[:open]+choice+after)
		}
	}
	return texts
}
