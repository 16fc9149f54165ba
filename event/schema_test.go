package event_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reins/reins/event"
	"github.com/reins/reins/spec"
)

// constants returns the values of the package's string constants, by type.
func constants(t *testing.T) map[string][]string {
	values := map[string][]string{}
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if v, ok := node.(*ast.ValueSpec); ok && len(v.Values) == 1 {
				kind, typed := v.Type.(*ast.Ident)
				if literal, ok := v.Values[0].(*ast.BasicLit); ok && typed {
					values[kind.Name] = append(values[kind.Name], strings.Trim(literal.Value, `"`))
				}
			}
		}
	}
	return values
}

type comparison struct {
	*testing.T
	defs  map[string]*jsonschema.Schema
	enums map[string][]string
}

func (c comparison) same(path string, got, want []string) {
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.Errorf("%s: the schema has %q, and Go has %q", path, got, want)
	}
}

func (c comparison) check(path string, s *jsonschema.Schema, typ reflect.Type) {
	if len(s.AnyOf) > 0 {
		s = s.AnyOf[1] // the first is null
	}
	if s.Ref != "" {
		s = c.defs[strings.TrimPrefix(s.Ref, "#/$defs/")]
	}
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	name := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
		reflect.Float64: "number", reflect.Slice: "array", reflect.Struct: "object",
	}[typ.Kind()]
	if typ == reflect.TypeFor[time.Time]() {
		name = "string"
	}
	switch {
	case c.enums[typ.Name()] != nil:
		var listed []string
		for _, value := range s.Enum {
			listed = append(listed, value.(string))
		}
		c.same(path, listed, c.enums[typ.Name()])
	case s.Const != nil:
	case s.Type != name && !slices.Contains(s.Types, name):
		c.Errorf("%s is not of type %s", path, name)
	case name == "array":
		c.check(path+"[]", s.Items, typ.Elem())
	case name == "object":
		var all, always []string
		for field := range typ.Fields() {
			key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key == "-" {
				continue
			}
			if all = append(all, key); options == "" {
				always = append(always, key)
			}
			if property := s.Properties[key]; property != nil {
				c.check(path+"."+key, property, field.Type)
			}
		}
		c.same(path+" properties", slices.Collect(maps.Keys(s.Properties)), all)
		c.same(path+" required", s.Required, always)
	}
}

func TestSchemasMatchTheTypes(t *testing.T) {
	for name, typ := range map[string]reflect.Type{
		"events.schema.json": reflect.TypeFor[event.Event](),
		"result.schema.json": reflect.TypeFor[event.Result](),
	} {
		var schema jsonschema.Schema
		data, err := spec.Files.ReadFile(name)
		if err == nil {
			err = json.Unmarshal(data, &schema)
		}
		if err != nil {
			t.Fatal(err)
		}
		comparison{t, schema.Defs, constants(t)}.check(name, &schema, typ)
	}
}
