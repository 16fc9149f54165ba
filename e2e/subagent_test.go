//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

// pointed is a harness that talks to a model of the test's own.
type pointed struct {
	reins.Harness
	to reins.Rehearsal
}

func (p pointed) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	req.Env, req.Rehearsal = append(req.Env, "HOME="+p.to.Home), &p.to
	return p.Harness.Command(ctx, req)
}

// delegatingModel has the main agent start a sub-agent and wait for it, which no script can say.
func delegatingModel(t *testing.T) http.HandlerFunc {
	var responses, steps atomic.Int64
	text := func(words string) string {
		return `"type":"message","role":"assistant","content":[{"type":"output_text","text":"` + words + `"}]`
	}
	call := func(name, arguments string) string {
		return fmt.Sprintf(`"type":"function_call","namespace":"collaboration","call_id":%q,"name":%[1]q,"arguments":%q`, name, arguments)
	}
	main := []string{call("spawn_agent", `{"task_name":"scout","message":"Look around.","fork_turns":"none"}`), call("wait_agent", `{"timeout_ms":60000}`), text("Mine.")}
	return func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, "/responses") {
			w.WriteHeader(http.StatusUpgradeRequired) // This makes Codex give up on WebSockets.
			return
		}
		if !strings.Contains(req.Header.Get("Authorization"), "dummy") {
			t.Error("the key in the environment did not sign Codex in")
		}
		item := text("Theirs.")
		if req.Header.Get("X-Openai-Subagent") == "" {
			item = main[min(int(steps.Add(1)), len(main))-1]
		} else {
			eventually(func() bool { return steps.Load() > 1 })
			time.Sleep(time.Second) // The main agent is to be waiting when the report comes.
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"type":"response.output_item.done","item":{"id":"item%d",%s}}`+"\n\n"+
			`data: {"type":"response.completed","response":{"id":"response%[1]d","usage":{"input_tokens":90,"output_tokens":10,"total_tokens":100}}}`+"\n\n", responses.Add(1), item)
	}
}

func TestAppServerSubAgent(t *testing.T) {
	t.Parallel()
	model := httptest.NewServer(delegatingModel(t))
	defer model.Close()
	s, saved := newScene(t, nil), new(tape)
	h := pointed{harness.Codex{Dialect: event.CodexAppServer}, reins.Rehearsal{URL: model.URL, Home: s.home}}
	// Unlike a rehearsal's provider, the usual one needs the app-server to be signed in.
	args := []string{"-c", `model_provider="openai"`, "-c", `openai_base_url="` + model.URL + `/v1"`}
	result, _ := reins.Run(t.Context(), h, reins.Spec{Prompt: "Delegate.", Dir: s.dir, Args: args, Recorder: saved, Timeout: 3 * time.Minute})
	wantSuccess(t, result, "Mine.")
	saved.wantReplay(t, h, result)
	var theirs []string
	for _, e := range saved.events {
		if e.Actor == "scout" && (e.Kind == event.KindMessage || e.Kind == event.KindUsage) {
			theirs = append(theirs, e.Text)
		}
	}
	if !slices.Equal(theirs, []string{"Theirs.", "100 tokens"}) || result.Spend.Tokens() != 400 || !result.Spend.Complete {
		t.Errorf("the sub-agent gave %q, and the run spent %s", theirs, show(result.Spend))
	}
}
