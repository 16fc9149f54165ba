package wire

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/reins/reins/internal/parse/jsonv"
)

// A table is a map that forgets its oldest entries, so that no stream can grow
// it without end. It always holds the latest tableSize.
type table[V any] struct {
	recent, old map[string]V
}

const tableSize = 1024

func (t *table[V]) put(key string, value V) {
	if len(t.recent) >= tableSize {
		clear(t.old)
		t.recent, t.old = t.old, t.recent
	}
	if t.recent == nil {
		t.recent = map[string]V{}
	}
	delete(t.old, key)
	t.recent[key] = value
}

func (t *table[V]) get(key string) (V, bool) {
	if value, ok := t.recent[key]; ok {
		return value, true
	}
	value, ok := t.old[key]
	return value, ok
}

func (t *table[V]) remove(key string) {
	delete(t.recent, key)
	delete(t.old, key)
}

func (t *table[V]) clear() {
	clear(t.recent)
	clear(t.old)
}

func (t *table[V]) len() int { return len(t.recent) + len(t.old) }

// A joiner collects a message from its pieces, up to a limit.
type joiner struct {
	// limit is maxJoined unless it is set.
	limit int
	text  []byte
	cut   bool
}

func join[T string | []byte](j *joiner, piece T) {
	if j.cut {
		return
	}
	j.limit = cmp.Or(j.limit, maxJoined)
	if room := j.limit - len(j.text); len(piece) > room {
		piece, j.cut = jsonv.Cut(piece, room), true
	}
	if need := len(j.text) + len(piece); need > cap(j.text) {
		j.text = append(make([]byte, 0, min(2*need, j.limit)), j.text...)
	}
	j.text = append(j.text, piece...)
}

func (j *joiner) reset() { j.text, j.cut = j.text[:0], false }

// joined returns the message, with a warning if it was cut.
func (b *builder) joined(j *joiner) string {
	text := j.text
	if j.cut {
		b.warn(fmt.Sprintf("the final message was cut at %d MiB; the transcript has all of it", j.limit>>20))
		text = text[:len(text)-b.masker.Partial(text)] // half a secret could not be recognised later
	}
	return validText(text)
}

func validText(text []byte) string {
	return strings.ToValidUTF8(string(text), string(utf8.RuneError))
}
