package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/fake"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/internal/front/cli"
	"github.com/reins/reins/internal/front/web"
	"github.com/reins/reins/job"
)

const (
	token       = "the-token-of-this-test"
	pullRequest = "https://localhost/team/app/pull/7"
)

// afterAll ends what the tests share.
var afterAll = func() {}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "serve" || os.Args[1] == "mcp") {
		os.Exit(cli.Main())
	}
	agents, err := os.MkdirTemp("", "agents")
	if err == nil {
		err = fake.Install(agents, "claude", "codex")
	}
	for name, script := range map[string]string{
		// A resumed job does not get its first job's FAKE.
		"claude.sh": "init; result resumed",
		"codex.sh":  "codex_result resumed",
		"gh":        "#!/bin/sh\n" + `case $2 in *pulls) echo '{"html_url":"` + pullRequest + `"}';; *pulls*) echo [];; *) echo '{"permissions":{}}';; esac`,
	} {
		if err == nil {
			err = os.WriteFile(filepath.Join(agents, name), []byte(script), 0o700)
		}
	}
	for name, value := range map[string]string{
		"PATH": agents + ":" + os.Getenv("PATH"), "HOME": agents, "FAKE": agents, "GH_HOST": "localhost", "REINS_SANDBOX": "agent", "REINS_TOKEN": token,
	} {
		if err == nil {
			err = os.Setenv(name, value)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(agents)
	m.Run()
	afterAll()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A site is a server on a state folder of its own.
type site struct {
	t testing.TB
	*runner.Runner
	url string
	// stop ends the server, and waits for it.
	stop func()
	// answered holds each documented route and status that has been seen.
	answered sync.Map
}

func newSite(t testing.TB) *site {
	s := &site{t: t, Runner: must(runner.Open(t.TempDir()))}
	t.Cleanup(func() { s.Close() })
	return s
}

func serve(t testing.TB, adjust ...func(*web.Config)) *site {
	s := newSite(t)
	config := web.Config{Runner: s.Runner, Token: token, Jobs: 2, Log: log.New(t.Output(), "", 0)}
	for _, change := range adjust {
		change(&config)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- web.Serve(ctx, listener, config) }()
	s.url, s.stop = "http://"+listener.Addr().String(), sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

// open sends a request with the token, and with headers given as names and values by turns.
func (s *site) open(method, path string, body io.Reader, headers ...string) *http.Response {
	request := must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, body))
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	return must(http.DefaultTransport.RoundTrip(request))
}

type answer struct {
	header http.Header
	body   string
}

// call sends a request such as "GET /metrics", and holds the answer to a status and to the OpenAPI document.
func (s *site) call(status int, request, body string, headers ...string) answer {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	response := s.open(method, path, strings.NewReader(body), headers...)
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		s.t.Fatalf("%s: status %d, want %d: %.500s", request, response.StatusCode, status, text)
	}
	s.conform(response, text)
	return answer{response.Header, string(text)}
}

func (s *site) get(path string) string {
	s.t.Helper()
	return s.call(http.StatusOK, "GET "+path, "").body
}

func decode[T any](text string) (v T) {
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		panic(fmt.Errorf("%w: %.200s", err, text))
	}
	return v
}

// A task is a spec for a fake agent, which runs a shell script. In it, gate waits for [task.open].
type task struct {
	runner.Spec
	folder string
}

func newTask(t testing.TB, dir, script string) task {
	folder := t.TempDir()
	script = `gate() { echo $$ >"$FAKE/pid"; mv "$FAKE/pid" "$FAKE/waiting"; until rm "$FAKE/open" 2>/dev/null; do sleep 0.03; done; }` + "\n" + script
	for _, name := range []string{"claude.sh", "codex.sh"} {
		write(t, filepath.Join(folder, name), script)
	}
	return task{runner.Spec{Prompt: "go", Agent: "claude", Dir: dir, Access: event.AccessFull, Env: []string{"FAKE=" + folder}}, folder}
}

func (k task) json() string { return string(must(json.Marshal(k.Spec))) }

func (k task) open(t testing.TB) { write(t, filepath.Join(k.folder, "open"), "") }

// awaitGate returns the agent's process id once it waits at its gate.
func (k task) awaitGate(t testing.TB) int {
	var pid []byte
	eventually(t, "the agent is at its gate", func() bool {
		pid, _ = os.ReadFile(filepath.Join(k.folder, "waiting"))
		return pid != nil
	})
	return decode[int](string(pid))
}

func (s *site) post(k task, headers ...string) string {
	s.t.Helper()
	return decode[struct{ Job string }](s.call(http.StatusAccepted, "POST /v1/jobs", k.json(), headers...).body).Job
}

// await waits for a job to end, which it must do in the given state.
func (s *site) await(id string, state job.State) job.Job {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	j, err := s.Jobs.Wait(ctx, id)
	if err != nil || j.State != state {
		s.t.Fatalf("job %s is %s, want %s: %v %+v", id, j.State, state, err, j.Result)
	}
	return j
}

func (s *site) expectState(id string, state job.State) {
	s.t.Helper()
	if j := must(s.Jobs.Get(id)); j.State != state {
		s.t.Fatalf("job %s is %s, want %s", id, j.State, state)
	}
}

// record stores an ended job with so many messages, as another process would.
func (s *site) record(j job.Job, messages int) string {
	j.Kind = "run"
	run := must(s.Jobs.Start(j))
	events := make([]event.Event, messages)
	for i := range events {
		events[i] = event.Event{Dialect: event.Claude, Kind: event.KindMessage, Subtype: event.SubText, Text: fmt.Sprintf("message %d.", i+1)}
	}
	run.Record(events)
	if err := run.Finish(event.NewResult()); err != nil {
		s.t.Fatal(err)
	}
	return run.ID()
}

func repository(t testing.TB) string {
	return repositoryAt(t.TempDir(), "")
}

// repositoryAt makes a repository with notes.txt, and with the files that a script writes.
func repositoryAt(dir, script string) string {
	shell("/", `mkdir -p '`+dir+`'`)
	shell(dir, `printf 'one\ntwo\nthree\n' >notes.txt; `+script+`
git init -qb main && git add . && git -c user.name=test -c user.email=test@example.com commit -qm start`)
	return dir
}

// published returns a repository whose remote is a folder that passes for one on a forge.
func published(t testing.TB) string {
	dir, remote := repository(t), t.TempDir()
	shell(dir, `git init -q --bare `+remote+` && git remote add origin https://localhost/team/app &&
git config url.`+remote+`.insteadOf https://localhost/team/app && git push -q origin main`)
	return dir
}

func shell(dir, script string) string {
	sh := exec.Command("sh", "-c", script)
	sh.Dir = dir
	return string(must(sh.Output()))
}

// batch runs tasks one at a time until the batch stops, and returns its id and its jobs.
func (s *site) batch(ctx context.Context, tasks ...task) (string, []job.Job) {
	var all []service.Task
	for _, k := range tasks {
		all = append(all, service.Task{Spec: k.Spec, Label: k.Dir})
	}
	id := must(service.On(s.Runner).RunBatch(ctx, all, service.BatchOptions{Jobs: 1})).ID
	return id, must(service.On(s.Runner).Batch(id)).Jobs
}

// stoppedBatch stores a batch that was stopped before any of its jobs started.
func (s *site) stoppedBatch(tasks ...task) (string, []job.Job) {
	ctx, stop := context.WithCancel(s.t.Context())
	stop()
	return s.batch(ctx, tasks...)
}

func write(t testing.TB, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// contains checks that text has each part, and none of those that start with "!".
func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, banned := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == banned {
			t.Errorf("want %q in:\n%.3000s", part, text[max(0, strings.Index(text, "<main")):])
		}
	}
}
