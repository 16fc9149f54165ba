package event_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/reins/reins/event"
)

// fill sets a random choice of v's fields, so that a new field is tested without being listed.
func fill(rng *rand.Rand, v reflect.Value) {
	if rng.IntN(4) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.String:
		pieces := []string{"a", "plain text", `"`, `\`, "\n", "\r\t", "\x00", "\x1f", "\x7f", "<&>", "é", "\u2028", "\u2029", "\ufffd", "😀", "\xff", "\xe2\x80", "!#[]"}
		var text strings.Builder
		for range rng.IntN(12) {
			text.WriteString(pieces[rng.IntN(len(pieces))])
		}
		v.SetString(text.String())
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(rng.Int64N(1e12) - 5)
	case reflect.Float64:
		v.SetFloat(rng.ExpFloat64() / float64(1+rng.IntN(1e8)))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(rng, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(rng, v.Index(0))
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(rng.Int64N(4e9), rng.Int64N(1e9)).In(time.FixedZone("", 3600*rng.IntN(3)))))
			return
		}
		for _, field := range v.Fields() {
			fill(rng, field)
		}
	}
}

func TestAppendJSONMeansWhatEncodingJSONDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		var e event.Event
		fill(rng, reflect.ValueOf(&e).Elem())
		if e.RawText != nil {
			e.RawText, _ = json.Marshal(e.Text)
		}
		fast := e.AppendJSON([]byte(" "))
		slow, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		var got, want any
		if json.Unmarshal(fast, &got) != nil || json.Unmarshal(slow, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %s\nwant %s", fast, slow)
		}
		if fast[0] != ' ' || !utf8.Valid(fast) || bytes.ContainsAny(fast, "\n\u2028\u2029") {
			t.Fatalf("not one clean line after the prefix: %q", fast)
		}
	}
}

func toolResult() event.Event {
	return event.Event{
		Seq: 7, Time: time.Now(), Dialect: event.Claude, Kind: event.KindTool, Subtype: event.SubResult,
		Text:  strings.Repeat("func main() { fmt.Println(\"héllo, world\") } // and a comment\n", 64),
		Tool:  &event.Tool{ID: "t1", Name: "Read", Class: event.ToolRead, OK: new(true)},
		Usage: &event.Spend{CostUSD: new(0.5), InputTokens: new(int64(9))},
	}
}

func TestAppendJSONDoesNotAllocate(t *testing.T) {
	e, buffer := toolResult(), make([]byte, 0, 8<<10)
	if n := testing.AllocsPerRun(20, func() { buffer = e.AppendJSON(buffer[:0]) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAppendJSON(b *testing.B) {
	e := toolResult()
	buffer := e.AppendJSON(nil)
	b.SetBytes(int64(len(buffer)))
	for b.Loop() {
		buffer = e.AppendJSON(buffer[:0])
	}
}
