package harness

import (
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// Gemini CLI and its fork Qwen Code tell only their telemetry why a response
// stopped, and what the responses that they threw away used.

// captureTelemetry sends the telemetry of the agent whose variables start with prefix to a file of the attempt's
// own, and returns its path. If the user's variables or settings collect it already, it is left alone and the path is "".
func captureTelemetry(req *request, prefix string, settings ...string) string {
	prefix += "_TELEMETRY_"
	if len(req.env.only(prefix+"*")) > 0 || slices.ContainsFunc(settings, func(file string) bool { return at[bool](readJSON(file), "telemetry.enabled") }) {
		return ""
	}
	path := req.scratch("telemetry.json")
	req.env.set(prefix+"ENABLED=1", prefix+"TARGET=local", prefix+"OUTFILE="+path, prefix+"LOG_PROMPTS=false")
	return path
}

// A telemetry is what one attempt's file holds.
type telemetry struct {
	// main lists the main agent's requests in order.
	main []modelCall
	// closed is set once Qwen Code has written the end of its turn, and so every request before it.
	closed bool
	used   tokens
	// unsettled counts the requests whose tokens are unknown, and broken is set if the file breaks off.
	unsettled int
	broken    bool
}

// A modelCall is one request to a model, with why its response stopped.
type modelCall struct {
	reason    string
	maxTokens int64
}

func readTelemetry(path string) (t telemetry) {
	readFrom(path, 0, func(content io.Reader) {
		var doc jsonv.Doc
		records := jsontext.NewDecoder(content, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		for {
			text, err := records.ReadValue()
			if err != nil {
				t.broken = err != io.EOF //nolint:errorlint // Only the bare error is a clean end.
				return
			}
			t.add(doc.Parse(text))
		}
	})
	return t
}

func (t *telemetry) add(record jsonv.Value) {
	t.closed = t.closed || record.Get("name").Is("qwen-code.interaction")
	call := record.Get("attributes")
	name, input := call.Get("event.name").Str(), count(call, "input_token_count")
	// The role is Gemini CLI's word for the caller, and the context is Qwen Code's.
	answered, main := strings.HasSuffix(name, ".api_response"), call.Get("role").Is("main")
	if answered && main || call.Get("llm_request.context").Is("interaction") {
		limit, _ := call.Get("gen_ai.request.max_tokens").Count()
		made := modelCall{call.Get("finish_reason").Str(), limit}
		for reason := range call.Get("finish_reasons").Items() {
			made.reason += reason.Str()
		}
		t.main = append(t.main, made)
	}
	if answered {
		t.used.add(call, "input_token_count", "cached_content_token_count", "", "output_token_count")
		t.used.output += max(count(call, "total_token_count")-input-count(call, "output_token_count"), 0) // Only some providers count thoughts as output.
	}
	switch {
	case strings.HasSuffix(name, ".api_request"):
		t.unsettled++
	case answered && (input > 0 || !main), strings.HasSuffix(name, ".api_error") && count(call, "status_code") >= 400:
		t.unsettled--
	}
}

// spend covers every response, and is complete unless one broke off or the file did.
func (t telemetry) spend() event.Spend {
	return withoutCacheWrites(t.used, t.unsettled == 0 && !t.broken)
}

// withoutCacheWrites returns the spend of an agent that does not count them.
func withoutCacheWrites(used tokens, complete bool) event.Spend {
	spend := used.spend(complete)
	spend.CacheWriteTokens = nil
	return spend
}

// lastReason returns why the main agent's last response stopped.
func (t telemetry) lastReason() string {
	if len(t.main) == 0 {
		return ""
	}
	return t.main[len(t.main)-1].reason
}
