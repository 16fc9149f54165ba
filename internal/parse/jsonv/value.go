package jsonv

import (
	"iter"
	"strconv"
)

// A Value is one value of a [Doc]. The zero Value is absent, and so is null.
type Value struct {
	doc *Doc
	at  int
}

func (v Value) node() *node { return &v.doc.nodes[v.at] }

func (v Value) startsWith(c byte) bool { return v.doc != nil && v.node().first == c }

// Span returns where v lies in the parsed bytes.
func (v Value) Span() (start, end int) {
	if v.doc == nil {
		return 0, 0
	}
	n := v.node()
	return int(n.start), int(n.end)
}

// Raw returns v as the frame spells it.
func (v Value) Raw() []byte {
	if v.doc == nil {
		return nil
	}
	n := v.node()
	return v.doc.src[n.start:n.end]
}

// Exists reports whether v is present and not null.
func (v Value) Exists() bool { return v.doc != nil && v.node().first != 'n' }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v.startsWith('{') }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.startsWith('"') }

// True reports whether v is true.
func (v Value) True() bool { return v.startsWith('t') }

// Get returns the first member of an object with exactly this key.
func (v Value) Get(key string) Value {
	if !v.IsObject() {
		return Value{}
	}
	d := v.doc
	nodes := d.nodes[:v.at+int(v.node().size)]
	for at := v.at + 1; at < len(nodes); at += int(nodes[at].size) {
		n := &nodes[at]
		if int(n.keyEnd-n.key) != len(key) && n.keySpelling == plain {
			continue
		}
		if string(d.text(d.src[n.key:n.keyEnd], n.keySpelling)) == key {
			n.keyRead = true
			return Value{d, at}
		}
	}
	return Value{}
}

// FirstString returns the first of the named members that is a string.
func (v Value) FirstString(keys ...string) Value {
	for _, key := range keys {
		if member := v.Get(key); member.IsString() {
			return member
		}
	}
	return Value{}
}

// Items yields the elements of an array, apart from numbers.
func (v Value) Items() iter.Seq[Value] { return v.children('[') }

// Members yields the members of an object.
func (v Value) Members() iter.Seq[Value] { return v.children('{') }

func (v Value) children(first byte) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.startsWith(first) {
			return
		}
		nodes := v.doc.nodes[:v.at+int(v.node().size)]
		for at := v.at + 1; at < len(nodes); at += int(nodes[at].size) {
			if !yield(Value{v.doc, at}) {
				return
			}
		}
	}
}

// Key returns the name of an object's member.
func (v Value) Key() string {
	if v.doc == nil {
		return ""
	}
	n := v.node()
	return v.doc.keep(v.doc.text(v.doc.src[n.key:n.keyEnd], n.keySpelling))
}

// inside returns a string's literal without its quotes.
func (v Value) inside() []byte {
	n := v.node()
	return v.doc.src[n.start+1 : n.end-1]
}

// text returns a string as valid UTF-8, or nil. It is good until the next call on the Doc's values.
func (v Value) text() []byte {
	if !v.IsString() {
		return nil
	}
	return v.doc.text(v.inside(), v.node().spelling)
}

// Word returns a string that belongs to the protocol, such as a frame's type,
// for use in a switch. It is good until the next call on the Doc's values.
func (v Value) Word() []byte {
	if !v.IsString() {
		return nil
	}
	n := v.node()
	n.wordRead = true
	return v.doc.text(v.inside(), n.spelling)
}

// Is reports whether v is the protocol word given, which must not be empty.
func (v Value) Is(word string) bool { return string(v.Word()) == word }

// Equals reports whether v is the string s, which need not be a protocol word.
func (v Value) Equals(s string) bool { return v.IsString() && string(v.text()) == s }

// Str returns a string as valid UTF-8, or "".
func (v Value) Str() string {
	if !v.IsString() {
		return ""
	}
	return v.doc.keep(v.text())
}

// Ptr is like Str, but tells an absent string from an empty one.
func (v Value) Ptr() *string {
	if !v.IsString() {
		return nil
	}
	return new(v.Str())
}

// Prefix returns Cut(v.Str(), limit), and decodes no more than that.
func (v Value) Prefix(limit int) string {
	if !v.IsString() {
		return ""
	}
	inside := v.inside()
	if len(inside) > limit {
		inside = cutEscaped(inside, limit)
	}
	return v.doc.keep(Cut(v.doc.text(inside, v.node().spelling), limit)) // Repairs may lengthen it.
}

// Literal returns v.Prefix(limit) as a string literal, without decoding it. That lies in the
// frame, or is appended to room if it is cut. It is nil if readers of JSON would disagree on it.
func (v Value) Literal(limit int, room *[]byte) []byte {
	if !v.IsString() || v.node().spelling&unportable != 0 {
		return nil
	}
	literal := v.Raw()
	kept := cutEscaped(v.inside(), limit)
	if len(kept)+2 == len(literal) {
		return literal
	}
	start := len(*room)
	*room = append(append(*room, literal[:1+len(kept)]...), '"')
	return (*room)[start:]
}

func (v Value) isNumber() bool {
	return v.doc != nil && (isDigit(v.node().first) || v.node().first == '-')
}

// Int returns a number written as an integer.
func (v Value) Int() (int64, bool) {
	if !v.isNumber() {
		return 0, false
	}
	n, err := strconv.Atoi(string(v.Raw()))
	if err != nil {
		return 0, false
	}
	return int64(n), true
}

// Count returns an integer of 0 or more.
func (v Value) Count() (int64, bool) {
	n, ok := v.Int()
	return max(n, 0), ok && n >= 0
}

// Float returns a finite number.
func (v Value) Float() (float64, bool) {
	if !v.isNumber() {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(v.Raw()), 64)
	if err != nil {
		return 0, false
	}
	return f, true
}
