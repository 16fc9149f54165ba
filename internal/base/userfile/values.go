package userfile

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Document is a JSON document that is given by its file's name, or inline.
// In a run spec it is a string or an object.
type Document struct {
	Path   string
	Inline json.RawMessage
}

// IsZero reports whether no document was given.
func (d Document) IsZero() bool { return d.Path == "" && d.Inline == nil }

// MarshalJSON implements [json.Marshaler].
func (d Document) MarshalJSON() ([]byte, error) {
	if d.Inline != nil {
		return d.Inline, nil
	}
	return json.Marshal(d.Path)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Document) UnmarshalJSON(text []byte) error {
	*d = Document{}
	if text[0] == '{' {
		d.Inline = slices.Clone(text)
	} else if json.Unmarshal(text, &d.Path) != nil {
		return errors.New("give a file's name or an object")
	}
	return nil
}

// A Duration is written as 90s, 20m, 1h30m, 7d or bare seconds. It is also a
// [flag.Value].
type Duration time.Duration

func (d Duration) String() string {
	if d == 0 {
		return ""
	}
	return time.Duration(d).String()
}

// Set reads a duration above zero.
func (d *Duration) Set(text string) error {
	text = strings.TrimSpace(text)
	scale := time.Duration(1)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	} else if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed <= 0 || parsed > math.MaxInt64/scale {
		return errors.New("give a duration above zero, such as 90s, 20m, 2d or bare seconds")
	}
	*d = Duration(parsed * scale)
	return nil
}

// Type names the value in a command's help.
func (Duration) Type() string { return "duration" }

// MarshalText writes d as "1m30s".
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON reads a string or a number, and null as no duration.
func (d *Duration) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*d = 0
		return nil
	}
	return d.Set(strings.Trim(string(text), `"`))
}
