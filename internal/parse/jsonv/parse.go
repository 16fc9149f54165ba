package jsonv

import "math"

const (
	maxDepth = 10_000
	// maxNodes bounds the nodes of one frame. Deep values stop being noted well before
	// shallow ones, so that a bulky payload cannot hide the fields after it.
	maxNodes = 1 << 17
	// invalid is the end of a value that is not JSON. It lies past the end of any
	// frame, so whatever is expected there is missing too.
	invalid = math.MaxInt32
)

// A node is one value. A container's descendants follow it.
type node struct {
	// These are offsets in the frame. The key's leave out its quotes.
	key, keyEnd, start, end int32
	// size counts the node and its descendants.
	size int32
	// first is the value's first byte, which tells its type.
	first                 byte
	spelling, keySpelling spelling
	// keyRead and wordRead record what the caller took for protocol words.
	keyRead, wordRead bool
}

// A Frame is JSON that has been parsed, perhaps by another goroutine, for a [Doc] to open.
type Frame struct {
	src   []byte
	nodes []node
}

// Frames parses frames, and has the memory that they use. The zero value is ready.
type Frames struct {
	nodes []node
	// src is the frame that is being parsed, and root the index of its first node.
	src  []byte
	root int
}

// Reset ends the life of the frames so far.
func (f *Frames) Reset() { f.nodes = f.nodes[:0] }

// Add parses src, which may be anything. The frame points into it.
func (f *Frames) Add(src []byte) Frame {
	f.src = src
	f.root = len(f.nodes)
	start := skipSpace(src, 0)
	if byteAt(src, start) != '{' || skipSpace(src, f.value(start, 0, 0, 0, plain)) != len(src) {
		f.nodes = f.nodes[:f.root]
	}
	return Frame{src, f.nodes[f.root:]}
}

// value notes the value at start, with its key if it has one, and returns its end.
func (f *Frames) value(start, depth, key, keyEnd int, keySpelling spelling) (end int) {
	src := f.src
	at := len(f.nodes)
	f.nodes = append(f.nodes, node{})
	first := byteAt(src, start)
	var s spelling
	switch {
	case first == '"':
		if end = plainEnd(src, start+1); byteAt(src, end) == '"' {
			end++
		} else {
			end, s = stringEnd(src, end)
		}
	case depth > maxDepth:
		return invalid
	case first == '{':
		end = f.members(start+1, depth+1)
	case first == '[':
		end = f.elements(start+1, depth+1)
	case first == 'n':
		end = wordEnd(src, start, "null")
	case first == 't':
		end = wordEnd(src, start, "true")
	case first == 'f':
		end = wordEnd(src, start, "false")
	default:
		end = numberEnd(src, start)
	}
	n := &f.nodes[at]
	n.key, n.keyEnd = int32(key), int32(keyEnd)
	n.start, n.end = int32(start), int32(end)
	n.size = int32(len(f.nodes) - at)
	n.first = first
	n.spelling, n.keySpelling = s, keySpelling
	if noted := at - f.root; noted >= maxNodes>>3 && noted >= maxNodes>>min(depth, 3) {
		f.nodes = f.nodes[:at]
	}
	return end
}

// members reads an object from after its opening brace, and returns its end.
func (f *Frames) members(i, depth int) int {
	src := f.src
	if i = skipSpace(src, i); byteAt(src, i) == '}' {
		return i + 1
	}
	for byteAt(src, i) == '"' {
		key := i + 1
		var s spelling
		if i = plainEnd(src, key); byteAt(src, i) == '"' {
			i++
		} else {
			i, s = stringEnd(src, i)
		}
		colon := skipSpace(src, i)
		if byteAt(src, colon) != ':' {
			break
		}
		i = skipSpace(src, f.value(skipSpace(src, colon+1), depth, key, i-1, s))
		if byteAt(src, i) != ',' {
			return wordEnd(src, i, "}")
		}
		i = skipSpace(src, i+1)
	}
	return invalid
}

// elements reads a list from after its opening bracket, and returns its end.
// It does not note numbers, since agents send whole outputs as lists of bytes.
func (f *Frames) elements(i, depth int) int {
	src := f.src
	if i = skipSpace(src, i); byteAt(src, i) == ']' {
		return i + 1
	}
	for {
		if c := byteAt(src, i); isDigit(c) || c == '-' {
			i = numberEnd(src, i)
		} else {
			i = f.value(i, depth, 0, 0, plain)
		}
		if i = skipSpace(src, i); byteAt(src, i) != ',' {
			return wordEnd(src, i, "]")
		}
		i = skipSpace(src, i+1)
	}
}

// byteAt returns 0 past the end.
func byteAt(src []byte, i int) byte {
	if uint(i) < uint(len(src)) {
		return src[i]
	}
	return 0
}

func skipSpace(src []byte, i int) int {
	for uint(i) < uint(len(src)) && src[i] <= ' ' && (src[i] == ' ' || src[i] == '\t' || src[i] == '\n' || src[i] == '\r') {
		i++
	}
	return i
}

func wordEnd(src []byte, i int, word string) int {
	if len(src)-i < len(word) || string(src[i:i+len(word)]) != word {
		return invalid
	}
	return i + len(word)
}

func numberEnd(src []byte, i int) int {
	if byteAt(src, i) == '-' {
		i++
	}
	if byteAt(src, i) == '0' {
		i++
	} else {
		i = digitsEnd(src, i)
	}
	if byteAt(src, i) == '.' {
		i = digitsEnd(src, i+1)
	}
	if c := byteAt(src, i); c != 'e' && c != 'E' {
		return i
	}
	if c := byteAt(src, i+1); c == '+' || c == '-' {
		i++
	}
	return digitsEnd(src, i+1)
}

func digitsEnd(src []byte, start int) int {
	i := start
	for isDigit(byteAt(src, i)) {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func isDigit(c byte) bool { return c-'0' < 10 }
