package fleet

import (
	"reflect"
	"strings"

	"github.com/reins/reins/internal/engine/remote"
	"github.com/reins/reins/internal/parse/mask"
)

// secrets finds what must stay out of workflow history: this machine's own
// credentials, tokens of well-known shapes, and passwords in URLs.
type secrets struct {
	own    []string
	masker *mask.Masker
}

func newSecrets(env []string) secrets {
	own := mask.FromEnv(env)
	return secrets{own, mask.New(own)}
}

func urlPasswords(text string) []string {
	var urls []string
	for word := range strings.FieldsSeq(text) {
		if strings.Contains(word, "://") {
			urls = append(urls, "URL="+word)
		}
	}
	return mask.FromEnv(urls)
}

// in reports whether text holds a secret of any kind.
func (s secrets) in(text []byte) bool {
	return len(s.masker.Find(text, nil)) > 0 || len(urlPasswords(string(text))) > 0
}

// ownIn reports whether text holds one of this machine's credentials.
func (s secrets) ownIn(text []byte) bool { return remote.HoldsSecret(text, s.own) }

func (s secrets) hide(text string) string {
	text = s.masker.String(text)
	if passwords := urlPasswords(text); len(passwords) > 0 {
		return mask.New(passwords).String(text)
	}
	return text
}

// hideIn masks every plain string that a pointer leads to. A type of its own, such as a status, is not from outside.
func (s secrets) hideIn(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		s.hideIn(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			s.hideIn(v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				s.hideIn(field)
			}
		}
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(s.hide(v.String()))
		}
	}
}
