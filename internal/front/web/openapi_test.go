package web_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reins/reins/internal/front/web"
	"github.com/reins/reins/job"
	"github.com/reins/reins/spec"
)

type media struct {
	Schema      json.RawMessage
	EventSchema json.RawMessage `json:"x-event-schema"`
}

type documentedResponse struct {
	Ref     string `json:"$ref"`
	Headers map[string]struct{}
	Content map[string]media
}

type operation struct {
	RequestBody documentedResponse
	Responses   map[string]documentedResponse
}

type document struct {
	Paths      map[string]map[string]operation
	Components struct {
		Schemas   json.RawMessage
		Responses map[string]documentedResponse
	}
	// routes finds a request's operation.
	routes *http.ServeMux
	ops    map[string]operation
}

var openAPI = sync.OnceValue(func() document {
	d := decode[document](string(must(spec.Files.ReadFile("openapi.json"))))
	d.routes, d.ops = http.NewServeMux(), map[string]operation{}
	for path, methods := range d.Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + path
			if d.ops[route] = op; path == "/" {
				route += "{$}"
			}
			d.routes.Handle(route, http.NotFoundHandler())
		}
	}
	return d
})

var resolved sync.Map

// validate holds a JSON text to one of the document's schemas. A property that the schema does not name is an error.
func validate(schema json.RawMessage, text string) error {
	ready, known := resolved.Load(string(schema))
	if !known {
		whole := `{"allOf":[` + string(schema) + `],"$defs":` + string(openAPI().Components.Schemas) + `}`
		root := decode[*jsonschema.Schema](strings.ReplaceAll(whole, "#/components/schemas/", "#/$defs/"))
		for _, def := range root.Defs {
			def.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		}
		ready = must(root.Resolve(&jsonschema.ResolveOptions{BaseURI: "file:///openapi.json", Loader: func(u *url.URL) (*jsonschema.Schema, error) {
			return decode[*jsonschema.Schema](string(must(spec.Files.ReadFile(path.Base(u.Path))))), nil
		}}))
		resolved.Store(string(schema), ready)
	}
	return ready.(*jsonschema.Resolved).Validate(decode[any](text))
}

// conform holds a response to the document.
func (s *site) conform(r *http.Response, body []byte) {
	s.t.Helper()
	d, status := openAPI(), strconv.Itoa(r.StatusCode)
	_, route := d.routes.Handler(r.Request)
	route = strings.TrimSuffix(route, "{$}")
	want, documented := d.ops[route].Responses[status]
	if route == "" && (r.StatusCode == http.StatusNotFound || r.StatusCode == http.StatusMethodNotAllowed) {
		want = d.Components.Responses["Failure"]
	} else if !documented {
		s.t.Fatalf("%s %s: status %s is not documented", r.Request.Method, r.Request.URL, status)
	}
	s.answered.Store(route+" "+status, true)
	if want.Ref != "" {
		want = d.Components.Responses[path.Base(want.Ref)]
	}
	for name := range want.Headers {
		if r.Header.Get(name) == "" {
			s.t.Errorf("%s: no header %s", route, name)
		}
	}
	kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	content, documented := want.Content[kind]
	if !documented && (len(body) > 0 || want.Content != nil) {
		s.t.Fatalf("%s %s: the type %q is not documented", route, status, kind)
	}
	check := func(schema json.RawMessage, text string) {
		if err := validate(schema, text); err != nil {
			s.t.Errorf("%s %s: %v\n%s", route, status, err, text)
		}
	}
	if kind == "application/json" {
		check(content.Schema, string(body))
	}
	for line := range strings.Lines(string(body)) {
		if data, ok := strings.CutPrefix(line, "data: "); ok && kind == "text/event-stream" {
			check(content.EventSchema, data)
		}
	}
}

func TestEveryRouteAndStatusIsAsDocumented(t *testing.T) {
	t.Parallel()
	s, d := serve(t), openAPI()
	routes := slices.Sorted(maps.Keys(d.ops))
	if served := slices.Sorted(slices.Values(web.Routes())); !slices.Equal(served, routes) {
		t.Fatalf("served %q\ndocumented %q", served, routes)
	}

	dir := repository(t)
	first := newTask(t, dir, "init; say hello; tool; tooldone; gate; echo four >>notes.txt; result finished")
	if err := validate(d.ops["POST /v1/jobs"].RequestBody.Content["application/json"].Schema, first.json()); err != nil {
		t.Error(err)
	}
	id := s.post(first, "Idempotency-Key", "a")
	first.awaitGate(t)
	second := s.post(newTask(t, dir, "result never"))
	contains(t, s.get("/v1/jobs/"+id), `"state":"running"`, `"result":null`)
	contains(t, s.call(409, "POST /v1/jobs", `{"prompt":"more","resume":"`+second+`"}`).body, `"code":"busy"`)
	s.call(409, "GET /v1/jobs/"+id+"/diff", "")
	s.call(202, "POST /v1/jobs/"+second+"/cancel", "")
	s.call(409, "POST /v1/jobs/"+second+"/cancel", "")
	contains(t, s.call(409, "GET /v1/jobs/"+second+"/diff", "").body, "ended before its agent started")
	first.open(t)
	contains(t, s.get("/v1/jobs/"+id+"/events"), `"text":"hello"`, `"final_message":"finished"`)
	s.call(204, "GET /v1/jobs/"+id+"/events?after=1000", "")
	contains(t, s.get("/v1/jobs/"+id+"/diff"), "+++ b/notes.txt", "+four\n")
	contains(t, s.get("/v1/jobs/"+id), `"state":"done"`, "!"+first.folder)
	talker := newTask(t, dir, `init; [ $run = 1 ] && gate; result "$(grep -o "stop there" "$FAKE/claude.prompt")"`)
	messages := "/v1/jobs/" + s.post(talker) + "/messages"
	talker.awaitGate(t)
	s.call(400, "POST "+messages, `{"text":" "}`)
	s.call(400, "POST "+messages, `{"txt":"hello"}`)
	s.call(413, "POST "+messages, strings.Repeat(" ", 4<<20+1), "Expect", "100-continue")
	contains(t, s.call(202, "POST "+messages, `{"text":"stop there","now":true}`).body, `"delivery":"interrupted"`)
	contains(t, s.get(strings.Replace(messages, "messages", "events", 1)), `"final_message":"stop there"`)
	s.call(409, "POST "+messages, `{"text":"too late"}`)
	s.call(400, "POST /v1/jobs", "{")
	s.call(413, "POST /v1/jobs", strings.Repeat(" ", 4<<20+1), "Expect", "100-continue")
	s.call(422, "POST /v1/jobs", `{"prompt":"another"}`, "Idempotency-Key", "a")
	s.call(400, "GET /v1/jobs?limit=0", "")
	s.call(400, "GET /?state=asleep", "")
	s.call(303, "GET /?token="+token, "")
	s.call(404, "GET /assets/none.js", "")
	s.call(404, "GET /v2/jobs", "")
	contains(t, s.call(405, "PUT /v1/jobs/"+id, "").header.Get("Allow"), "GET")

	s.call(400, "GET /spend?days=0", "")
	s.actOnJobs()
	s.continueAFlow()
	batch := s.actOnABatch()

	var shared string // The first letter of two ids.
	for seen := map[string]bool{}; !seen[shared]; shared = s.record(job.Job{}, 0)[:1] {
		seen[shared] = shared != ""
	}
	fill := func(route, id string) string {
		if strings.Contains(route, "/batches/") && id != "nosuchjob" {
			id = batch
		}
		return strings.NewReplacer("{id}", id, "{name}", "page.js").Replace(route)
	}
	for _, route := range routes {
		s.call(401, fill(route, id), "", "Authorization", "")
		s.call(403, fill(route, id), "", "Origin", "http://other.example")
		if strings.HasPrefix(route, "GET") {
			s.call(200, fill(route, id), "")
		}
		if strings.Contains(route, "{id}") {
			s.call(404, fill(route, "nosuchjob"), "")
		}
		if strings.Contains(route, "/jobs/{id}") {
			s.call(400, fill(route, shared), "")
		}
		if strings.HasPrefix(route, "GET /jobs/") {
			if got := s.call(303, fill(route, id[:5]), "").header.Get("Location"); "GET "+got != fill(route, id) {
				t.Errorf("%s sends on to %s", route, got)
			}
		}
	}

	broken := serve(t)
	damaged := broken.record(job.Job{}, 0)
	batch, _ = broken.stoppedBatch(first)
	broken.get("/v1/jobs")
	for _, name := range []string{"jobs", "limits"} { // A file takes each folder's place.
		folder := filepath.Join(broken.Jobs.Home(), name)
		if err := os.RemoveAll(folder); err != nil {
			t.Fatal(err)
		}
		write(t, folder, "")
	}
	for _, route := range routes {
		for status := range d.ops[route].Responses {
			if status == "500" && route == "GET /spend" {
				continue // It reads only the index, which is whole.
			} else if status == "500" {
				broken.call(500, fill(route, damaged), first.json())
			} else if _, seen := s.answered.Load(route + " " + status); !seen {
				t.Errorf("%s never answered %s", route, status)
			}
		}
	}
}
