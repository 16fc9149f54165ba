package jsonv_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/internal/parse/jsonv"
)

// checkFrame holds the parser, and the strings that it passes on undecoded, to two other readers of JSON.
func checkFrame(t *testing.T, doc *jsonv.Doc, frame string) {
	t.Helper()
	v := doc.Parse([]byte(frame))
	if want := json.Valid([]byte(frame)) && strings.TrimSpace(frame)[0] == '{'; v.Exists() != want {
		t.Fatalf("%q: parsed is %v", frame, v.Exists())
	}
	var check func(v jsonv.Value)
	check = func(v jsonv.Value) {
		if !json.Valid(v.Raw()) {
			t.Fatalf("%q has the value %q", frame, v.Raw())
		}
		if v.IsString() {
			text, err := jsontext.AppendUnquote(nil, v.Raw())
			portable := err == nil && !bytes.ContainsAny(v.Raw(), "\u2028\u2029")
			raw := v.Literal(len(frame), new([]byte)) != nil
			if err == nil && v.Str() != string(text) || raw != portable && !bytes.ContainsRune(text, '\uFFFD') || raw && !portable {
				t.Fatalf("%q reads as %q, and is passed on: %v", v.Raw(), v.Str(), raw)
			}
			for limit := range min(len(text), 40) {
				if start := v.Prefix(limit); len(start) > limit || !strings.HasPrefix(v.Str(), start) {
					t.Fatalf("%q cut at %d gave %q", v.Raw(), limit, start)
				}
			}
		}
		for member := range v.Members() {
			check(member)
		}
		for item := range v.Items() {
			check(item)
		}
	}
	if v.Exists() {
		check(v)
	}
}

func TestAgreesWithOtherReaders(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	shapes := []string{
		`{"type":_,"n":_}`, `{"type":_,"m":{"a":[_,_],"b":{},"":_},"z":[]}`, "{ \"type\" :\t_ ,\r\"n\" : _ }",
		`{"t\u0079pe":_}`, `{"a":[{"b":_},{"b":_}],"c":_}`, `{"s":"~~~"}`, `{"~":"~~~~~~~~~~~~","more than eight":1}`,
	}
	values := []string{
		`1`, `12`, `1.5`, `1e3`, `1E+3`, `1e`, `-1`, `-`, `-0`, `01`, `1.`, `""`, `"~"`, `"a`, `"a","k":"b"`, `null`, `nul`, `true`, `false`,
		`[]`, `[1]`, `[1,-2]`, `[1,"a"]`, `[1,[2]]`, `["a"]`, `[ 1]`, `{}`, `{"k":1}`, ` 1`, `1 `, ``, `1}`,
	}
	pieces := []string{
		"a", "a", "a", " !#", "plain words", `\n`, `\"`, `\\`, `\/`, `\u00e9`, `\u2028`, `\ud83d\ude00`, "é", "日", "→", "😀", "\u0800", "\ud7ff", "\x7f",
	}
	flaws := []string{
		`\x`, `\u12`, `\ud83d`, `\ude00`, "\u2028", "\u2029", "\xff", "\xbb\xbb\xbb", "\xc3", "\xe6\x97", "\xc0\x80", "\xed\xa0\x80", "\xe0\x80\x80", "\t", "\x00", `\`, `"`,
	}
	var doc jsonv.Doc
	for range 30_000 {
		frame := shapes[rng.IntN(len(shapes))]
		for strings.Contains(frame, "_") {
			frame = strings.Replace(frame, "_", values[rng.IntN(len(values))], 1)
		}
		for strings.Contains(frame, "~") {
			from := pieces
			if rng.IntN(12) == 0 {
				from = flaws
			}
			frame = strings.Replace(frame, "~", from[rng.IntN(len(from))], 1)
		}
		if at := rng.IntN(len(frame)); rng.IntN(8) == 0 {
			frame = frame[:at] + []string{"", "x", "}", frame[at:] + "1"}[rng.IntN(4)] + frame[min(at+rng.IntN(3), len(frame)):]
		}
		checkFrame(t, &doc, frame)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a":1,"b":{"c":"d\n\u00e9 é","e":[1,2]},"f":[]}`)
	f.Fuzz(func(t *testing.T, frame string) { checkFrame(t, new(jsonv.Doc), frame) })
}
