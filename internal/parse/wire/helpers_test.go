package wire_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/wire"
	"github.com/reins/reins/spec"
)

var now = time.Date(2027, 3, 10, 9, 0, 0, 0, time.UTC)

// A reading is everything that came of one stream.
type reading struct {
	events     []event.Event
	result     event.Result
	transcript string
}

// read feeds input in chunks of the sizes that next gives, or whole if it is nil.
func read(tb testing.TB, config wire.Config, input string, ending wire.Ending, next func() int) reading {
	tb.Helper()
	var transcript bytes.Buffer
	config.Transcript, ending.Now = &transcript, now
	r := open(tb, config)
	var events []event.Event
	for input != "" {
		n := len(input)
		if next != nil {
			n = min(n, next())
		}
		chunk := []byte(input[:n])
		if input = input[n:]; next == nil || n%3 == 0 {
			events = append(events, r.Feed(chunk)...)
		} else {
			events = append(events, scanAndTake(tb, r, chunk, &transcript)...)
		}
		clear(chunk) // the reader must not keep it
	}
	last, result := r.Finish(ending)
	events = append(events, last...)
	for i, e := range events {
		if e.Seq != int64(i+1) || (e.Kind == event.KindDone) != (i == len(events)-1) {
			tb.Fatalf("event %d of %d is out of place: %+v", i+1, len(events), e)
		}
	}
	return reading{events, result, transcript.String()}
}

// scanAndTake reads a chunk in two steps, and decodes what is left raw as strictly as any reader might.
func scanAndTake(tb testing.TB, r *wire.Reader, data []byte, transcript io.Writer) []event.Event {
	chunk := wire.Chunk{Data: data}
	r.Scan(&chunk)
	r.Take(&chunk)
	_, _ = transcript.Write(bytes.Join(chunk.Transcript, nil))
	for i := range chunk.Events {
		if e := &chunk.Events[i]; e.RawText != nil {
			text, err := jsontext.AppendUnquote(nil, e.RawText)
			if err != nil || bytes.ContainsAny(e.RawText, "\u2028\u2029") {
				tb.Fatalf("the raw text %q is not safe to copy: %v", e.RawText, err)
			}
			e.Text, e.RawText = string(text), nil
		}
	}
	return chunk.Events
}

func open(tb testing.TB, config wire.Config) *wire.Reader {
	tb.Helper()
	r, err := wire.NewReader(config)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func (r reading) lines(pick func(event.Event) string) []string {
	lines := []string{}
	for _, e := range r.events {
		if line := pick(e); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// joined returns the text of the events of one subtype.
func (r reading) joined(subtype event.Subtype) string {
	var text strings.Builder
	for _, e := range r.events {
		if e.Subtype == subtype {
			text.WriteString(e.Text)
		}
	}
	return text.String()
}

// printed returns the events and the result as a caller would write them.
func (r reading) printed() []string {
	last := eventops.Closing(r.result, r.events[0].Dialect)
	last.Seq = int64(len(r.events) + 1)
	return append(r.lines(func(e event.Event) string { return string(e.AppendJSON(nil)) }), string(last.AppendJSON(nil)))
}

var schemas = sync.OnceValue(func() map[string]*jsonschema.Resolved {
	resolved := map[string]*jsonschema.Resolved{}
	for _, name := range []string{"events", "result"} {
		var schema jsonschema.Schema
		data, err := spec.Files.ReadFile(name + ".schema.json")
		if err = cmp.Or(err, json.Unmarshal(data, &schema)); err == nil {
			resolved[name], err = schema.Resolve(nil)
		}
		if err != nil {
			panic(err)
		}
	}
	return resolved
})

// validate holds the reading to the published schemas, and returns its result as plain JSON values.
func (r reading) validate(tb testing.TB) map[string]any {
	tb.Helper()
	var object map[string]any
	for _, line := range r.printed() {
		object = nil
		err := json.Unmarshal([]byte(line), &object)
		if err = cmp.Or(err, schemas()["events"].Validate(object)); err != nil {
			tb.Fatalf("%.300s: %v", line, err)
		}
	}
	if err := schemas()["result"].Validate(object["result"]); err != nil {
		tb.Fatal(err)
	}
	return object["result"].(map[string]any)
}

// want maps dotted paths in the result to their values. The path progress is
// the progress lines, and events is each event as "kind/subtype text".
type want map[string]any

// mentions matches a value that holds the text.
type mentions string

type list = []string

// A scenario is a stream, its ending, and what must come of them.
type scenario struct {
	name   string
	config wire.Config
	frames list
	ending wire.Ending
	want   want
}

func (s scenario) run(t *testing.T, dialect event.Dialect) {
	t.Run(string(dialect)+"/"+s.name, func(t *testing.T) {
		s.config.Dialect = dialect
		r := read(t, s.config, lines(s.frames...), s.ending, nil)
		result := r.validate(t)
		result["attempt"] = result["attempts"].([]any)[0]
		result["progress"] = r.lines(func(e event.Event) string { return e.Progress })
		result["events"] = r.lines(func(e event.Event) string {
			return strings.TrimSuffix(string(e.Kind)+"/"+string(e.Subtype), "/") + " " + e.Text
		})
		for path, expected := range s.want {
			var got any = result
			for key := range strings.SplitSeq(path, ".") {
				object, _ := got.(map[string]any)
				got = object[key]
			}
			if part, ok := expected.(mentions); ok && strings.Contains(fmt.Sprint(got), string(part)) {
				continue
			}
			if quote(got) != quote(expected) {
				t.Errorf("%s is %s, want %s", path, quote(got), quote(expected))
			}
		}
	})
}

func runAll(t *testing.T, dialect event.Dialect, scenarios []scenario) {
	for _, s := range scenarios {
		s.run(t, dialect)
	}
}

func quote(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func lines(frames ...string) string {
	if len(frames) == 0 {
		return ""
	}
	return strings.Join(frames, "\n") + "\n"
}

func equal[T any](tb testing.TB, what string, got, expected T) {
	tb.Helper()
	if !reflect.DeepEqual(got, expected) {
		tb.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, quote(got), quote(expected))
	}
}

func exit(code int) wire.Ending { return wire.Ending{ExitCode: code} }

// The frames below take further members as JSON text.

func frame(kind string, members ...string) string {
	return "{" + strings.Join(slices.Insert(members, 0, `"type":"`+kind+`"`), ",") + "}"
}

func system(subtype string, members ...string) string {
	return frame("system", append(list{`"subtype":"` + subtype + `"`}, members...)...)
}

func result(subtype string, members ...string) string {
	return frame("result", append(list{`"subtype":"` + subtype + `"`}, members...)...)
}

func answer(text string) string { return result("success", `"result":`+quote(text)) }

func apiError(text string, members ...string) string {
	return result("success", append(list{`"is_error":true,"result":` + quote(text)}, members...)...)
}

func says(text string) string {
	return frame("assistant", `"message":{"model":"m1","content":[{"type":"text","text":`+quote(text)+`}]}`)
}

func uses(id, name, input string) string {
	return frame("assistant", fmt.Sprintf(`"message":{"content":[{"type":"tool_use","id":%q,"name":%q,"input":%s}]}`, id, name, input))
}

func returns(id, content string, members ...string) string {
	block := frame("tool_result", append(list{`"tool_use_id":"` + id + `","content":` + content}, members...)...)
	return frame("user", `"message":{"content":[`+block+`]}`)
}

func streams(kind, key, text string) string {
	return frame("stream_event", `"event":{"type":"content_block_delta","index":0,"delta":{"type":"`+kind+`","`+key+`":`+quote(text)+`}}`)
}

func grokText(text string) string { return frame("text", `"data":`+quote(text)) }

func grokEnd(reason string, members ...string) string {
	return frame("end", append(list{`"sessionId":"g1","stopReason":"` + reason + `"`}, members...)...)
}

func errorFrame(message string) string { return frame("error", `"message":`+quote(message)) }

func item(phase, kind string, members ...string) string {
	return frame("item."+phase, `"item":`+frame(kind, members...))
}

func turnFailed(message string) string {
	return frame("turn.failed", `"error":{"message":`+quote(message)+`}`)
}

const (
	started       = `{"type":"system","subtype":"init","session_id":"s1","cwd":"/src"}`
	threadStarted = `{"type":"thread.started","thread_id":"th1"}`
	turnCompleted = `{"type":"turn.completed","usage":{"input_tokens":1800,"cached_input_tokens":1200,"output_tokens":90}}`
	tokens        = `"usage":{"input_tokens":30,"output_tokens":4,"cache_read_input_tokens":500}`
	tokenSummary  = "30 input tokens, 500 cache read tokens, 0 cache creation tokens, 4 output tokens"
)
