//go:build e2e

package e2e_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/rehearse"
)

func TestEditRunAndResume(t *testing.T) {
	eachHarness(t, formats, func(t *testing.T, h reins.Harness) {
		s, outside := newScene(t, files{"calc.txt": "old\n"}), outsideDir(t)
		first := s.play(h, reins.Spec{Prompt: "Remember the word heron."},
			step{Think: "The file is out of date."}, step{Say: "Updating it."}, write("calc.txt", "new\n"),
			write("sub/no-newline.txt", "it's"),
			step{Run: `for f in calc.txt; do echo "$(cat $f) ${XAI_API_KEY}${CODEX_API_KEY}${CLAUDE_CODE_OAUTH_TOKEN}" > ran.txt; done`},
			write(outside+"/by-tool.txt", "out\n"),
			step{Run: "touch " + outside + "/by-command.txt"},
			step{Say: "All done."})
		wantSuccess(t, first, "All done.")
		wantSpend(t, first, 6)
		s.wantFile("calc.txt", "new\n")
		s.wantFile("sub/no-newline.txt", "it's")
		s.wantFile("ran.txt", "new \n")
		wantEntries(t, s.dir, ".git", "calc.txt", "ran.txt", "sub")
		if first.Model == nil || len(first.Warnings) == 0 {
			t.Errorf("want a model, and a warning of the refused edit: %s", show(first))
		}

		second := s.play(h, reins.Spec{Resume: *first.SessionID, Instructions: "Answer like a pirate."},
			step{Run: "echo again > ran.txt; touch " + outside + "/on-resume.txt"}, step{Say: "Heron."})
		wantSuccess(t, second, "Heron.")
		wantSpend(t, second, 2)
		s.wantHeard("Remember the word heron.", "Answer like a pirate.")
		s.wantFile("ran.txt", "again\n")
		wantEntries(t, outside)
		if *second.SessionID != *first.SessionID || len(second.Warnings) > 1 {
			t.Errorf("want the session %s, and no warning about spend: %s", *first.SessionID, show(second))
		}
		if cost := first.Spend.CostUSD; cost != nil && math.Abs(*second.Spend.CostUSD-*cost/3) > 1e-9 {
			t.Errorf("two responses cost %v, but six cost %v", *second.Spend.CostUSD, *cost)
		}
	})
}

func TestUnknownSession(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s := newScene(t, nil)
		for _, id := range []string{"7b0c1f0e-5a52-4c1d-9a57-0d6c5e8f2a11", "yesterday"} {
			wantCause(t, s.play(h, reins.Spec{Resume: id}), event.UnknownSession)
		}
	})
}

func TestPromptsArrive(t *testing.T) {
	large := func(word string) string { return strings.Repeat(word+" \"é\" \\ $HOME\n", 300_000/20) + word }
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s := newScene(t, nil)
		for _, spec := range []reins.Spec{
			{Prompt: "/compact the logs", Instructions: "--say \"less\"\n\\ \x7f"},
			{Prompt: "--help " + large("prompt"), Instructions: large("rules")},
		} {
			wantSuccess(t, s.play(h, spec, step{Say: "Heard."}), "Heard.")
			s.wantHeard(spec.Prompt, spec.Instructions)
		}
	})
}

func TestModelAndEffort(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		s := newScene(t, files{"a.txt": "old\n"})
		// Codex offers this model plain tools, where its default gets JavaScript.
		model := map[string]string{"claude": "claude-sonnet-5-6", "codex": "gpt-5.5", "grok": "grok-4.5"}[h.Describe().Name]
		result := s.play(h, reins.Spec{Model: model, Effort: "xhigh"}, write("a.txt", "new\n"), step{Run: "cp a.txt b.txt"})
		wantSuccess(t, result, "Done.")
		s.wantFile("b.txt", "new\n")
		if request := s.requests[0]; *result.Model != model || !strings.Contains(request, `"model":"`+model+`"`) || !strings.Contains(request, `"effort":"xhigh"`) {
			t.Errorf("the model or effort did not arrive: %s", show(result))
		}
		wantCause(t, s.play(h, reins.Spec{Effort: "heroic"}), event.Unsupported)
	})
}

func TestCaps(t *testing.T) {
	endless := slices.Repeat([]step{{Run: "true"}}, 40)
	eachHarness(t, formats, func(t *testing.T, h reins.Harness) {
		s, can := newScene(t, nil), h.Describe()
		for _, limit := range []struct {
			spec     reins.Spec
			declared bool
			code     event.Code
		}{
			{reins.Spec{MaxTurns: 2}, can.MaxTurns, event.MaxTurns},
			{reins.Spec{MaxTokens: 2000}, can.MaxTokens, event.Budget},
			{reins.Spec{Budget: 0.002}, can.Budget, event.Budget},
		} {
			if !limit.declared {
				limit.code = event.Unsupported
			}
			wantCause(t, s.play(h, limit.spec, endless...), limit.code)
			if len(s.requests) >= len(endless) {
				t.Errorf("the %s cap stopped nothing", limit.code)
			}
		}
	})
}

func TestWaitsForBackgroundWork(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	result := s.play(harness.Claude{}, reins.Spec{},
		step{Background: "sleep 600", Timeout: rehearse.Duration(2 * time.Second)}, step{Answer: "It is running."},
		step{Answer: "It was stopped."})
	wantSuccess(t, result, "It was stopped.")
	wantSpend(t, result, 3)
	if len(result.Attempts) != 1 {
		t.Errorf("the model was told of the killed command, so want no resume, got %s", show(result.Attempts))
	}
}

func TestOneStageServesSeveralAgents(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	stage, err := rehearse.Start(rehearse.Script{Steps: []step{
		write("one.txt", "1\n"), {Fail: rehearse.UsageLimit}, write("two.txt", "2\n"), {Answer: "Coded."}, {Run: "cat one.txt two.txt > both.txt"}, {Say: "Checked."},
	}}, s.home)
	if err != nil {
		t.Fatal(err)
	}
	defer stage.Close()
	run := func(h reins.Harness) reins.Result {
		result, _ := reins.Run(t.Context(), stage.Harness(h), reins.Spec{Prompt: "Go on.", Dir: s.dir})
		return result
	}
	wantCause(t, run(harness.Claude{}), event.UsageLimit)
	wantSuccess(t, run(harness.Grok{}), "Coded.")
	wantSuccess(t, run(harness.Codex{}), "Checked.")
	s.wantFile("both.txt", "1\n2\n")
}

func TestRehearsalsShareAHome(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		home := t.TempDir()
		var runs sync.WaitGroup
		for _, word := range []string{"one", "two", "three"} {
			s := newScene(t, nil)
			s.home = home
			runs.Go(func() {
				if result := s.play(h, reins.Spec{}, write("a.txt", word+"\n"), step{Say: word}); result.Cause != nil || *result.FinalMessage != word {
					t.Errorf("want the message %q, got %s", word, show(result))
				}
				s.wantFile("a.txt", word+"\n")
			})
		}
		runs.Wait()
	})
}

func TestInspectAndModels(t *testing.T) {
	eachHarness(t, agents, func(t *testing.T, h reins.Harness) {
		health := harness.Inspect(t.Context(), h)
		if health.Version == nil || health.SignedIn == nil || *health.SignedIn || !slices.Contains(health.Access, event.AccessWorkspace) {
			t.Errorf("want a version, no sign-in and workspace access, got %s", show(health))
		}
		family := map[string]string{"claude": "claude-", "codex": "gpt-", "grok": "grok-"}[health.Agent]
		if models, err := harness.Models(t.Context(), h); err != nil || !slices.ContainsFunc(models, func(m string) bool { return strings.HasPrefix(m, family) }) {
			t.Errorf("got the models %q, %v", models, err)
		}
	})
}
