// Package userfile reads the files that people write for reins, as their
// editors save them.
package userfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limit is the size of the largest file that is read.
const Limit = 64 << 20

// Read returns the text of the named file.
func Read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	defer file.Close()
	return ReadAll(name, file)
}

// ConfigPath returns the path of name in the user's configuration of reins, or ""
// when there is no such folder. A relative setting would point into the workspace,
// so it is ignored.
func ConfigPath(name ...string) string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(os.Getenv("HOME"), ".config")
	}
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, "reins", filepath.Join(name...))
}

// Absent reports whether err says that there is no such file, as under HOME=/dev/null.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Settings returns the text of a file of settings, or nothing if there is none
// to read. A checkout's may be a link to a device, which would never end.
func Settings(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := Read(path) // Programs go on without settings that they cannot read.
	return text
}

// ReadAll returns the text of r as UTF-8, without a byte-order mark. Errors call it name.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), Limit+1))
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(text) > Limit {
		return nil, tooLarge(name, Limit)
	}
	return text, nil
}

func tooLarge(name string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
}

// A DecodeError is a fault in a JSON document.
type DecodeError struct {
	Line int
	// Fault names the key and says what is wrong with it.
	Fault string
}

func (e *DecodeError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Fault) }

// remedyFor returns the end of a fault in JSON, if the text from there on shows one of the usual slips.
func remedyFor(rest []byte) string {
	for start, remedy := range map[string]string{
		",": "a comma goes only between two items", "//": "JSON has no comments", "/*": "JSON has no comments", "```": "leave out the Markdown fence",
	} {
		if bytes.HasPrefix(rest, []byte(start)) {
			return "; " + remedy
		}
	}
	return ""
}

// Decode reads one JSON value into v, leaving the fields that it does not
// mention as they are. Unknown and repeated keys are faults, and every fault is
// a [*DecodeError].
func Decode(text []byte, v any) error {
	err := json.Unmarshal(text, v, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	offset, fault := int64(0), err.Error()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, fault = syntax.ByteOffset, fmt.Sprintf("not valid JSON: %v", syntax.Err)
		if errors.Is(err, jsontext.ErrDuplicateName) {
			fault = fmt.Sprintf("the key %q is given twice", syntax.JSONPointer.LastToken())
		} else if offset < int64(len(text)) {
			fault += remedyFor(text[offset:])
		}
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, fault = meaning.ByteOffset, describe(meaning)
	}
	return &DecodeError{Line: 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")), Fault: fault}
}

func describe(err *json.SemanticError) string {
	dotted := func(p jsontext.Pointer) string {
		return strings.ReplaceAll(strings.TrimPrefix(string(p), "/"), "/", ".")
	}
	where := dotted(err.JSONPointer)
	if where == "" {
		where = "the value"
	}
	switch {
	case errors.Is(err.Err, json.ErrUnknownName):
		fault := fmt.Sprintf("unknown key %q", err.JSONPointer.LastToken())
		if parent := dotted(err.JSONPointer.Parent()); parent != "" {
			fault += " in " + parent
		}
		return fault
	case err.Err != nil && err.JSONValue == nil, err.GoType == nil:
		return fmt.Sprintf("%s: %v", where, err.Err)
	}
	return fmt.Sprintf("%s must be %s", where, cmp.Or(wanted[err.GoType.Kind()], "a whole number"))
}

var wanted = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Float64: "a number",
	reflect.Slice: "a list", reflect.Struct: "an object", reflect.Map: "an object",
}
