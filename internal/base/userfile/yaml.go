package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The limits of a YAML file. The parser's time grows with the square of its keys and of its depth.
const (
	maxYAML       = 1 << 20
	maxYAMLTokens = 20_000
	maxYAMLDepth  = 100
)

// A YAML is a file's value, or a part of it, that knows where it was written.
type YAML struct {
	// File and Line say where it is. The line of a mapping's value is that of its key.
	File string
	Line int
	// JSON is the same value in JSON. That of an empty file is null.
	JSON jsontext.Value
	// Keys has a mapping's keys, or a list's indexes from "0", in order.
	Keys   []string
	values []YAML
}

// ReadYAML reads the named file, which holds one YAML document.
func ReadYAML(name string) (YAML, error) {
	text, err := Read(name)
	if err != nil {
		return YAML{}, err
	}
	return ParseYAML(name, text)
}

// ParseYAML is [ReadYAML] for a text that [Read] has returned. Faults call it name.
func ParseYAML(name string, text []byte) (YAML, error) {
	if len(text) > maxYAML {
		return YAML{}, tooLarge(name, maxYAML)
	}
	c := converter{file: name, anchors: map[string]YAML{}}
	tokens, err := c.tokenize(string(text))
	if err != nil {
		return YAML{}, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[syntaxError](err); ok && syntax.GetToken() != nil {
		return YAML{}, c.at(syntax.GetToken()).Faultf("not valid YAML: %s; check the indentation, and put text that has special characters in quotes", syntax.GetMessage())
	} else if err != nil {
		return YAML{}, fmt.Errorf("%s is not valid YAML: %w", name, err)
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	switch len(documents) {
	case 0:
		return YAML{File: name, Line: 1, JSON: jsontext.Value("null")}, nil
	case 1:
		return c.convert(documents[0].Body)
	}
	return YAML{}, c.at(documents[1].Body.GetToken()).Faultf("this starts a second document; take out the --- before it")
}

type syntaxError interface {
	error
	GetToken() *token.Token
	GetMessage() string
}

// At returns the value at a path of keys and indexes. If there is none, it
// returns null at the line of the nearest value that there is.
func (y YAML) At(path ...string) YAML {
	for _, key := range path {
		i := slices.Index(y.Keys, key)
		if i < 0 {
			return YAML{File: y.File, Line: y.Line, JSON: jsontext.Value("null")}
		}
		y = y.values[i]
	}
	return y
}

// Only returns a mapping with just the keys that keep accepts.
func (y YAML) Only(keep func(key string) bool) YAML {
	if y.JSON.Kind() != '{' {
		return y
	}
	kept := YAML{File: y.File, Line: y.Line}
	for i, key := range y.Keys {
		if keep(key) {
			kept.Keys = append(kept.Keys, key)
			kept.values = append(kept.values, y.values[i])
		}
	}
	kept.join("{}")
	return kept
}

// Faultf returns an error that names the value's file and line.
func (y YAML) Faultf(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s", y.File, y.Line, fmt.Sprintf(format, args...))
}

// Decode is like the function [Decode], and reads the same struct tags. A number,
// true and false also fit a string, as they were written. A fault names the file,
// the line and the key, and for an unknown key the one that may have been meant.
func (y YAML) Decode(v any) error {
	err := json.Unmarshal(y.JSON, v, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(scalarAsText)))
	meaning, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	fault := strings.NewReplacer("must be an object", "must be a mapping of keys to values", "must be a list", "must be a list, such as [a, b]").Replace(describe(meaning))
	if errors.Is(err, json.ErrUnknownName) {
		fault += DidYouMean(meaning.JSONPointer.LastToken(), keysOf(meaning.GoType))
	}
	return y.At(slices.Collect(meaning.JSONPointer.Tokens())...).Faultf("%s", fault)
}

func scalarAsText(decoder *jsontext.Decoder, text *string) error {
	if kind := decoder.PeekKind(); kind != '0' && kind != 't' && kind != 'f' {
		return errors.ErrUnsupported // The usual rules then apply.
	}
	value, err := decoder.ReadValue()
	*text = string(value)
	return err
}

// join sets the JSON of a mapping or a list from its values, between the two brackets.
func (y *YAML) join(brackets string) {
	parts := make([][]byte, len(y.values))
	for i, value := range y.values {
		if brackets == "{}" {
			parts[i] = append(quoted(y.Keys[i]), ':')
		}
		parts[i] = append(parts[i], value.JSON...)
	}
	y.JSON = fmt.Appendf(nil, "%c%s%c", brackets[0], bytes.Join(parts, []byte(",")), brackets[1])
}

func quoted(text string) []byte {
	value, _ := jsontext.AppendQuote(nil, text) // The file is valid UTF-8.
	return value
}

// A converter turns a file's syntax tree into values.
type converter struct {
	file    string
	anchors map[string]YAML
	// repeated counts the bytes that aliases have stood for.
	repeated int
}

func (c *converter) at(t *token.Token) YAML { return YAML{File: c.file, Line: t.Position.Line} }

// tokenize splits a text, and refuses one that would keep the parser busy.
func (c *converter) tokenize(text string) (token.Tokens, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, YAML{File: c.file, Line: i + 1}.Faultf("not UTF-8 text; save the file as UTF-8")
		}
	}
	tokens := lexer.Tokenize(text)
	if len(tokens) > maxYAMLTokens {
		return nil, c.at(tokens[maxYAMLTokens]).Faultf("the file has more than %d keys, values and marks", maxYAMLTokens)
	}
	brackets := 0
	for _, t := range tokens {
		indents := 0
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			indents = t.Position.Column / 2
		}
		if brackets+indents > maxYAMLDepth {
			return nil, c.at(t).Faultf("values are nested more than %d deep", maxYAMLDepth)
		}
	}
	return tokens, nil
}

func (c *converter) convert(node ast.Node) (YAML, error) {
	y := c.at(node.GetToken())
	switch node := node.(type) {
	case *ast.MappingNode:
		return c.convertMapping(y, node)
	case *ast.SequenceNode:
		for i, item := range node.Values {
			value, err := c.convert(item)
			if err != nil {
				return y, err
			}
			y.Keys = append(y.Keys, strconv.Itoa(i))
			y.values = append(y.values, value)
		}
		y.join("[]")
	case *ast.AnchorNode:
		value, err := c.convert(node.Value)
		c.anchors[node.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		return c.expand(y, node.Value.GetToken().Value)
	case *ast.TagNode:
		return y, y.Faultf("%s is a YAML tag; put the text in quotes", node.Start.Value)
	case *ast.LiteralNode:
		y.JSON = quoted(node.Value.Value)
	case *ast.StringNode:
		y.JSON = quoted(node.Value)
	case *ast.NullNode:
		y.JSON = jsontext.Value("null")
	case *ast.BoolNode:
		y.JSON = strconv.AppendBool(nil, node.Value)
	default: // A number stays as it was written, so that the text 1.10 does not become 1.1.
		y.JSON = jsontext.Value(node.GetToken().Value)
		if !y.JSON.IsValid() {
			y.JSON = quoted(node.GetToken().Value)
		}
	}
	return y, nil
}

func (c *converter) convertMapping(y YAML, node *ast.MappingNode) (YAML, error) {
	for _, pair := range node.Values {
		key := pair.Key.GetToken()
		if _, plain := pair.Key.(ast.ScalarNode); !plain || slices.Contains(y.Keys, key.Value) {
			return y, c.at(key).Faultf("a key must be plain text, and given once")
		}
		value, err := c.convert(pair.Value)
		if err != nil {
			return y, err
		}
		value.Line = key.Position.Line
		y.Keys = append(y.Keys, key.Value)
		y.values = append(y.values, value)
	}
	y.join("{}")
	return y, nil
}

// expand returns the value that an alias stands for.
func (c *converter) expand(alias YAML, anchor string) (YAML, error) {
	value, known := c.anchors[anchor]
	if !known {
		return alias, alias.Faultf("*%s is an alias with no anchor; put text that starts with * in quotes", anchor)
	}
	c.repeated += len(value.JSON)
	if c.repeated > maxYAML {
		return alias, alias.Faultf("the file's aliases stand for more than %d MiB", maxYAML>>20)
	}
	return value, nil
}
