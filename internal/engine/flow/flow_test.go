package flow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/spec"
)

// A host answers each prompt with itself, and fails those that start with "fail".
type host struct {
	mu    sync.Mutex
	asked []string
	// stopAt, if above 0, is the pass at which the job ends.
	stopAt int
}

func (h *host) Do(_ context.Context, pass flow.Pass) flow.Outcome {
	h.mu.Lock()
	defer h.mu.Unlock()
	o := flow.Outcome{Result: event.NewResult()}
	o.Result.Agent = new("echo")
	o.Result.FinalMessage = &pass.Prompt
	if h.stopAt--; h.stopAt == 0 {
		o.Result.Fail(event.Failf(event.CancelledRun, "stopped"))
		o.EndsJob = true
		return o
	}
	h.asked = append(h.asked, pass.Prompt)
	if strings.HasPrefix(pass.Prompt, "fail") {
		o.Result.Fail(event.Failf(event.CheckFailed, "it failed"))
	}
	return o
}

func (*host) Variable(_ context.Context, name string) string { return "the " + name }
func (*host) Step(string, ...any)                            {}

func (h *host) Split(_ context.Context, n int) ([]flow.Host, func() *event.Cause) {
	return slices.Repeat([]flow.Host{h}, n), func() *event.Cause { return nil }
}

func load(text string) (*flow.Flow, error) {
	return flow.Load(flow.Source{File: "/flows/f.yaml"}, nil, func(name string) ([]byte, error) {
		if name != "/flows/f.yaml" {
			return nil, fmt.Errorf("cannot read %s", name)
		}
		return []byte("version: flow/v1\n" + text), nil
	})
}

// run takes a flow's steps on h, and returns its final message or its cause.
func run(t *testing.T, f *flow.Flow, h *host, progressFile string) string {
	t.Helper()
	progress, err := flow.OpenProgress(progressFile)
	if err != nil {
		t.Fatal(err)
	}
	result := f.Run(t.Context(), h, progress).Result
	if _, err := progress.Close(); err != nil {
		t.Fatal(err)
	}
	if result.Cause != nil {
		return result.Cause.Error()
	}
	return *result.FinalMessage
}

var examples = map[string]struct{ text, want string }{
	"a missing value is nothing, and false": {`steps:
  - {id: a, if: false, prompt: a}
  - {id: b, if: "!steps.a.json.x.y && !steps.a.ok || steps.a.answer", prompt: "[${{ steps.a.answer }}${{ steps.a.json.x[0] }}] ${{ len(steps.a.changed_files) }}"}`, "[] 0"},
	"values keep their form": {`steps:
  - {id: a, prompt: '{"n": 12345678901234567, "f": 0.5, "list": [1, "<b>"]}'}
  - prompt: "${{ steps.a.json.n }} ${{ steps.a.json.f }} ${{ steps.a.json.list }} ${{ {a: {b: '}}'}}.a.b }} ${{ diff }}"`, `12345678901234567 0.5 [1,"<b>"] }} the diff`},
	"text is no condition": {`steps:
  - {id: a, prompt: '{"approved": "no"}'}
  - {if: steps.a.json.approved, prompt: merge}`, `usage: /flows/f.yaml, line 4: in ` + "`steps.a.json.approved`" + `: "no" is neither true nor false`},
	"a missing list is no empty one": {`steps:
  - {id: a, prompt: no JSON}
  - {for_each: steps.a.json.files, steps: [{prompt: b}]}`, "for_each needs a list"},
	"for_each gathers the answers in order": {`steps:
  - {id: a, prompt: '[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]'}
  - {id: all, for_each: steps.a.json, parallel: true, steps: [{id: b, prompt: "${{ item }}"}, {id: c, prompt: "${{ steps.b.json * 2 }}"}]}
answer: ${{ sum(steps.all.json) }} ${{ steps.all.json[:4] }} ${{ steps.c.answer }}`, "165 [1,2,2,4] 20"},
	"a list that is written out may hold expressions": {`steps:
  - {for_each: ["${{ 1 + 1 }} \"a\""], steps: [{prompt: "<${{ item }}>"}]}`, `<2 "a">`},
	"a version in a list stays as it is written": {`steps:
  - {id: all, for_each: [3.9, 3.10, 1.0, 20], steps: [{prompt: "v${{ item }}"}]}
answer: ${{ split(steps.all.answer, "\n\n") }}`, `["v3.9","v3.10","v1.0","v20"]`},
	"steps side by side": {`steps:
  - {parallel: true, steps: [{id: a, prompt: one}, {id: b, prompt: fail, allow_failure: true}]}
answer: ${{ steps.a.answer }} ${{ steps.b.cause }}`, "one check_failed"},
	"a failure beside others ends the flow": {`steps:
  - {parallel: true, steps: [{prompt: one}, {id: b, prompt: fail}]}
  - prompt: never`, "check_failed: b: it failed"},
	"an approval does not outlast its round": {`steps:
  - repeat: 2
    until: round == 2 && steps.review.ok
    steps:
      - allow_failure: true
        steps:
          - prompt: "${{ round == 2 ? 'fail' : 'pass' }}"
          - {id: review, prompt: approved}`, "rejected: step-1: after 2 rounds"},
	"a failure that was allowed stays": {`steps:
  - {id: try, allow_failure: true, steps: [{prompt: one}, {prompt: fail}, {prompt: never}]}
  - {repeat: 5, until: round == 3, steps: [{id: a, prompt: "${{ steps.try.cause }}${{ steps.a.answer }}."}]}`, "check_failedcheck_failedcheck_failed..."},
	"the passes have a limit": {`steps:
  - {for_each: 1..40, steps: [{for_each: 1..40, allow_failure: true, steps: [{prompt: a}]}]}`, "usage: a flow may make at most 1000 passes"},
}

func TestRun(t *testing.T) {
	for name, test := range examples {
		t.Run(name, func(t *testing.T) {
			f, err := load(test.text)
			if err != nil {
				t.Fatal(err)
			}
			whole := new(host)
			got := run(t, f, whole, filepath.Join(t.TempDir(), "progress"))
			if !strings.Contains(got, test.want) {
				t.Fatalf("got %s, want %s", got, test.want)
			}

			// Stopped anywhere, also within a line of its progress, its stored copy comes to the same, and asks nothing twice.
			stored, err := flow.Load(flow.Source{Inline: f.Whole}, nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			random := rand.New(rand.NewPCG(1, uint64(len(name))))
			for range min(len(whole.asked), 3000/len(whole.asked)) {
				progress := filepath.Join(t.TempDir(), "progress")
				h := &host{stopAt: 1 + random.IntN(len(whole.asked))}
				if run(t, f, h, progress); len(h.asked) > 0 && strings.HasPrefix(got, "check_failed") {
					continue // A step that has failed is tried again.
				}
				text, _ := os.ReadFile(progress)
				if err := os.WriteFile(progress, append(text, `{"key": "/a`...), 0o600); err != nil {
					t.Fatal(err)
				}
				again := run(t, stored, h, progress)
				if len(h.asked) != len(whole.asked) || again != got && !strings.HasPrefix(got, "usage") {
					t.Fatalf("continued, it asked %.300q and came to %s", h.asked, again)
				}
			}
		})
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"steps:\n  - prompt: a\n    acess: read":                                    `line 4: a step with prompt takes no key "acess"; did you mean "access"?`,
		"steps:\n  - run: a\n    model: b":                                          `line 4: a step with run takes no key "model"`,
		"steps:\n  - prompt: a\n    commit: true":                                   `line 4: a step with prompt takes no key "commit"`,
		"steps:\n  - prompt: a\n    check:":                                         "line 4: check has no value",
		"steps:\n  - {prompt: a, run: b}":                                           "line 3: a step must have exactly one of",
		"steps:\n  - builtin: check":                                                "line 3: a step must have exactly one of",
		"steps: []":                                                                 "line 2: steps must be a list of at least one step",
		"steps:\n  - {id: test, run: a}\n  - prompt: ${{ steps.tset.ok }}":          `line 4: in ` + "`steps.tset.ok`" + `: unknown step "tset"`,
		"steps:\n  - {id: a, run: a}\n  - {if: steps.a?.okay, run: b}":              `unknown value of a step "okay"`,
		"steps:\n  - prompt: ${{ inputs.task }}":                                    `unknown input "task"`,
		"steps:\n  - {if: round > 1, run: a}":                                       `unknown name "round"`,
		"steps:\n  - {if: 1 +, run: a}":                                             "line 3: in `1 +`: unexpected token",
		"steps:\n  - prompt: ${{ diff":                                              "line 3: ${{ has no }} after it",
		"steps:\n  - run: echo ${{ diff }}":                                         "line 3: a command cannot hold ${{",
		"steps:\n  - prompt: a\n    check: echo ${{ diff }}":                        "line 4: a command cannot hold ${{",
		"steps:\n  - prompt: a\n    model: ${{ diff }}":                             `unknown name "diff"`,
		"steps:\n  - {id: a, run: a}\n  - {id: a, run: b}":                          "line 4: the step on line 3 has the id a too",
		"steps:\n  - {id: a-b, run: a}":                                             "an id may have only letters",
		"steps:\n  - {session: b, prompt: a}\n  - {id: b, prompt: b}":               "line 3: session must be the id",
		"steps:\n  - {repeat: 3, steps: [{run: a}]}":                                "either repeat and until",
		"steps:\n  - {repeat: 0, until: true, steps: [{run: a}]}":                   "from 1 to 1000",
		"steps:\n  - prompt_file: gone.md":                                          "line 3: cannot read /flows/gone.md",
		"inputs:\n  task: {description: What to do}\nsteps: [{run: a}]":             "line 3: the input task is missing (What to do)",
		"inputs:\n  task: {fallback: a}\nsteps: [{run: a}]":                         "line 3: ",
		"steps:\n" + strings.Repeat("  - run: a\n", 201):                            "line 203: a flow may have at most 200 steps",
		"steps:\n  - {id: a, prompt: a}\n  - {session: a, agent: codex, prompt: b}": "a session stays with its agent",
		"steps:\n  - {parallel: true, steps: [{id: a, session: a, prompt: b}]}":     "cannot continue a session",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestTheSchemaAcceptsFlows(t *testing.T) {
	var schema jsonschema.Schema
	text, _ := spec.Files.ReadFile("flow.schema.json")
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		y, err := userfile.ParseYAML("flow", []byte("version: flow/v1\n"+text))
		var value any
		if err != nil || json.Unmarshal(y.JSON, &value) != nil {
			t.Fatal(err)
		}
		return resolved.Validate(value)
	}
	for name, test := range examples {
		if err := validate(test.text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if validate("steps: [{prompt: a, acess: read}]") == nil {
		t.Error("a wrong key is valid")
	}
}
