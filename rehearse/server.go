package rehearse

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/reins/reins/internal/base/eventops"
)

// requestLimit is the size of the largest request that is read.
const requestLimit = 256 << 20

// An api answers requests in one vendor's terms.
type api struct {
	// refuse returns the status and body of a failure, and may add headers.
	refuse func(r reply, header http.Header) (int, object)
	// answer writes r. If r is unfinished, it leaves out the response's end.
	answer func(w http.ResponseWriter, q request, r reply)
}

// A request is a call to a model, in any of the APIs.
type request struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
	Tools  []tool `json:"tools"`
	// In the Responses API, Input may offer more tools, and ToolChoice is a word, or an object that forces one tool.
	Input []struct {
		Tools []tool `json:"tools"`
	} `json:"input"`
	ToolChoice jsontext.Value `json:"tool_choice"`
	// Gemini's API has a Config, and gives the model and the method in the path.
	Config struct {
		Type string `json:"responseMimeType"`
	} `json:"generationConfig"`
	method string
}

// A tool is a request's offer of one tool, or of a group of them.
type tool struct {
	Name      string `json:"name"`
	Function  *tool  `json:"function"`
	Functions []tool `json:"functionDeclarations"`
	Tools     []tool `json:"tools"`
}

// toolNames returns the names of the tools and of those within them.
func toolNames(tools ...tool) (names []string) {
	for _, t := range tools {
		names = slices.Concat(names, []string{cmp.Or(t.Function, &t).Name}, toolNames(t.Functions...), toolNames(t.Tools...))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// aside returns the answer to a request that is no turn of the agent, such as one for a title.
func (q request) aside() (reply, bool) {
	var forced tool
	switch {
	case json.Unmarshal(q.ToolChoice, &forced) == nil && forced.Name != "":
		return reply{side: true, calls: []call{{name: forced.Name, arguments: object{forced.Name: "Rehearsal"}}}}, true
	case q.Config.Type == "application/json":
		// One answer serves Gemini CLI's questions of which model to use and who speaks next.
		return reply{side: true, text: `{"reasoning": "Rehearsal", "model_choice": "flash", "next_speaker": "user", "complexity_reasoning": "Rehearsal", "complexity_score": 1}`}, true
	}
	return reply{side: true, text: "Rehearsal"}, len(toolNames(q.Tools...)) == 0 || q.method == "countTokens"
}

func (s *Stage) routes() http.Handler {
	mux := http.NewServeMux()
	for path, vendor := range map[string]api{
		"/v1/messages":          {refuseMessages, answerMessages},
		"/v1/responses":         {refuseResponses, answerResponses},
		"/v1/chat/completions":  {refuseChat, answerChat},
		"/v1beta/models/{call}": {refuseGemini, answerGemini},
	} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, req *http.Request) { s.serve(w, req, vendor) })
	}
	mux.HandleFunc("GET /v1/models", s.listModels)
	return mux
}

func (s *Stage) serve(w http.ResponseWriter, req *http.Request, vendor api) {
	var q request
	q.Model, q.method, _ = strings.Cut(req.PathValue("call"), ":")
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, requestLimit))
	if err == nil {
		err = json.Unmarshal(body, &q, lenient())
	}
	if err != nil {
		http.Error(w, "the scripted model cannot read this request: "+err.Error(), http.StatusBadRequest)
		return
	}
	for _, item := range q.Input {
		q.Tools = append(q.Tools, item.Tools...)
	}
	if r, ok := q.aside(); ok {
		vendor.answer(w, q, r)
		return
	}

	s.mu.Lock()
	s.requests = append(s.requests, string(body))
	r, dir := s.player.next(), s.dir
	s.mu.Unlock()

	if r.last.callsTool() {
		r.calls = callsFor(r.last, toolNames(q.Tools...), dir)
		if r.calls == nil {
			http.Error(w, fmt.Sprintf("the scripted model knows none of the tools %q", toolNames(q.Tools...)), http.StatusBadRequest)
			return
		}
	}
	if eventops.Sleep(req.Context(), r.pause) != nil {
		return
	}
	if r.last.Fail != "" {
		if wait := r.resetIn(); wait > 0 && r.last.Fail != failUsageLimit {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		}
		status, failure := vendor.refuse(r, w.Header())
		sendJSON(w, status, failure)
		return
	}
	vendor.answer(w, q, r)
	if r.last.Hang {
		<-req.Context().Done()
	}
}

// resetAt returns the second in which a reply's limit is said to end.
func (r reply) resetAt() int64 { return time.Now().Add(r.resetIn() + time.Second - 1).Unix() }

// usageLimitMessage gives the time of the reset, since some agents pass on only the message.
func (r reply) usageLimitMessage() string {
	return "This account has reached its usage limit. Try again at " + time.Unix(r.resetAt(), 0).UTC().Format(time.RFC3339) + "."
}

// lenient lets through the broken characters that tools can print.
func lenient() json.Options { return jsontext.AllowInvalidUTF8(true) }

func sendJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

// sendEvent writes a server-sent event whose data repeats its type.
func sendEvent(w http.ResponseWriter, kind string, data object) {
	data["type"] = kind
	send(w, "event: "+kind+"\ndata: "+encode(data))
}

// send writes the lines of a server-sent event.
func send(w http.ResponseWriter, lines string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, lines+"\n\n")
	_ = http.NewResponseController(w).Flush() // An agent that has gone needs no more.
}
