package option

import (
	"fmt"
	"iter"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
)

// Values reads and sets the options in a struct, such as a runner.Spec. A zero
// field is an option that was left out, unless the struct's list Off has its key.
type Values struct{ fields reflect.Value }

// Of returns the values of the struct that pointer points to.
func Of[T any](pointer *T) Values { return Values{reflect.ValueOf(pointer).Elem()} }

// fieldIndexes has, for each struct type, the index of each field by its name in lower case.
var fieldIndexes sync.Map

// Field returns the field for a key. It is not valid if the struct has none.
func (v Values) Field(key string) reflect.Value {
	indexes, known := fieldIndexes.Load(v.fields.Type())
	if !known {
		byName := map[string]int{}
		for field := range v.fields.Type().Fields() {
			byName[strings.ToLower(field.Name)] = field.Index[0]
		}
		indexes, _ = fieldIndexes.LoadOrStore(v.fields.Type(), byName)
	}
	if i, ok := indexes.(map[string]int)[strings.ReplaceAll(key, "_", "")]; ok {
		return v.fields.Field(i)
	}
	return reflect.Value{}
}

// IsSet reports whether the field for a key is neither zero nor empty.
func (v Values) IsSet(key string) bool {
	field := v.Field(key)
	if field.Kind() == reflect.Slice || field.Kind() == reflect.Map {
		return field.Len() > 0
	}
	return field.IsValid() && !field.IsZero()
}

// Given reports whether an option has a value, which may be false or 0.
func (v Values) Given(key string) bool { return v.IsSet(key) || slices.Contains(*v.off(), key) }

// Give records that an option was given the value that its field now has. It
// reports false for an empty text or a number that is not above 0, unless the
// option may be empty: an unset shell variable must not turn a limit or a check off.
func (v Values) Give(o Option) (valid bool) {
	field := v.Field(o.Key)
	*v.off() = slices.DeleteFunc(slices.Clone(*v.off()), func(key string) bool { return key == o.Key })
	if field.IsZero() && (field.Kind() == reflect.Bool || field.CanInt()) {
		*v.off() = append(*v.off(), o.Key)
	}
	switch document, isDocument := reflect.TypeAssert[userfile.Document](field); {
	case field.CanInt():
		return field.Int() > 0 || field.Int() == 0 && o.Has(MayBeEmpty)
	case field.CanFloat():
		return field.Float() > 0 && !math.IsInf(field.Float(), 0)
	case field.Kind() == reflect.String:
		return strings.TrimSpace(field.String()) != "" || o.Has(MayBeEmpty)
	case isDocument:
		return strings.TrimSpace(document.Path) != "" || document.Inline != nil
	}
	return true
}

// Clear makes options left out.
func (v Values) Clear(keys ...string) {
	for _, key := range keys {
		v.Field(key).SetZero()
	}
	*v.off() = slices.DeleteFunc(slices.Clone(*v.off()), func(key string) bool { return slices.Contains(keys, key) })
}

func (v Values) off() *[]string { return v.Field("off").Addr().Interface().(*[]string) }

// Set yields the options that are set.
func (v Values) Set() iter.Seq[Option] {
	return func(yield func(Option) bool) {
		for _, o := range Table {
			if v.IsSet(o.Key) && !yield(o) {
				return
			}
		}
	}
}

// IsSafe reports whether o has the value that can only narrow a run.
func (v Values) IsSafe(o Option) bool {
	return o.Safe != "" && v.IsSet(o.Key) && fmt.Sprint(reflect.Indirect(v.Field(o.Key))) == o.Safe
}

// Copy takes every option that is set in from, and that v has a field of the same kind for.
func (v Values) Copy(from Values) {
	for o := range from.Set() {
		if to, value := v.Field(o.Key), from.Field(o.Key); to.Kind() == value.Kind() {
			to.Set(cloned(value).Convert(to.Type()))
		}
	}
}

// cloned returns a value that shares no list, map or pointer with the given one.
func cloned(value reflect.Value) reflect.Value {
	switch {
	case value.IsZero():
	case value.Kind() == reflect.Slice:
		return reflect.AppendSlice(reflect.Zero(value.Type()), value)
	case value.Kind() == reflect.Map:
		entries := reflect.MakeMap(value.Type())
		for key, entry := range value.Seq2() {
			entries.SetMapIndex(key, entry)
		}
		return entries
	case value.Kind() == reflect.Pointer:
		pointer := reflect.New(value.Type().Elem())
		pointer.Elem().Set(value.Elem())
		return pointer
	}
	return value
}

// Texts returns the strings of an option that are not empty. That of a document is its path.
func (v Values) Texts(key string) (texts []*string) {
	switch field := v.Field(key).Addr().Interface().(type) {
	case *string:
		texts = append(texts, field)
	case *userfile.Document:
		texts = append(texts, &field.Path)
	case *[]string:
		for i := range *field {
			texts = append(texts, &(*field)[i])
		}
	}
	return slices.DeleteFunc(texts, func(text *string) bool { return *text == "" })
}

// Documents returns the options that are given as a file or inline.
func (v Values) Documents() (documents []*userfile.Document) {
	for o := range v.Set() {
		if document, ok := reflect.TypeAssert[*userfile.Document](v.Field(o.Key).Addr()); ok && o.Has(File) {
			documents = append(documents, document)
		}
	}
	return documents
}

// Anchor replaces each path with what absolute makes of it.
func (v Values) Anchor(absolute func(path string) (string, error)) error {
	for o := range v.Set() {
		for _, path := range v.Texts(o.Key) {
			isName := (o.Key == "preset" || o.Key == "flow") && !strings.ContainsRune(*path, filepath.Separator) &&
				!slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(*path))
			if !o.Has(Path|File) || *path == "-" || isName {
				continue
			}
			whole, err := absolute(*path)
			if err != nil {
				return fmt.Errorf("find %s: %w", *path, err)
			}
			*path = whole
		}
	}
	return nil
}

// Inherit gives v the options that it leaves out, and that a lower layer passes
// on in this way. It returns them. All precedence is a series of such calls.
func (v Values) Inherit(lower Values, way Way) (taken []Option) {
	for _, o := range Table {
		if lower.Given(o.Key) && v.takes(o, lower, way) {
			taken = append(taken, o)
		}
	}
	for _, o := range taken {
		v.Field(o.Key).Set(cloned(lower.Field(o.Key)))
		v.Give(o)
	}
	return taken
}

func (v Values) takes(o Option, lower Values, way Way) bool {
	switch {
	case v.Given(o.Key), v.Given(o.HiddenBy):
		return false
	case o.With == "access" && lower.IsSafe(o):
		// It narrows any access, but full access has no sandbox.
		return o.Key != "sandbox" || v.Field("access").String() != "full"
	case o.Carried&way == 0 && way != BySettings:
		return false
	case !lower.Given(o.With):
		return true
	case v.Given(o.With):
		return v.Field(o.With).Equal(lower.Field(o.With))
	}
	with, _ := Find(o.With)
	return !v.Given(with.HiddenBy)
}

// A Confinement has the options that say what a run's processes may reach. The
// sandbox, the check and the reader of a two-way agent each get it whole.
type Confinement struct {
	Access event.Access
	// Dir is the workspace.
	Dir                string
	Writable, Readable []string
	// AllowNet has the hosts that may be reached. Network shares the machine's whole network instead.
	AllowNet []string
	Network  bool
}

// Confinement returns that part of a spec's values.
func (v Values) Confinement() (c Confinement) {
	Of(&c).Copy(v)
	return c
}
