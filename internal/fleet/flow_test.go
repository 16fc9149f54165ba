//go:build e2e

package fleet_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/reins/reins/event"
)

func passes(result event.Result) (all []string) {
	for _, pass := range result.Steps {
		all = append(all, pass.ID+":"+string(pass.Status))
	}
	return all
}

func TestTheExampleFlowRunsOnAWorker(t *testing.T) {
	s := newScene(t)
	page, err := os.ReadFile("../../docs/flows.md")
	s.must(err)
	script, err := filepath.Abs("../../e2e/testdata/flow.rehearsal.json")
	s.must(err)
	s.write("flows/build.yaml", string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]))
	s.write("flows/review.schema.json", `{"type": "object", "required": ["approved"], "properties": {"approved": {"type": "boolean"}, "findings": {"type": "string"}}}`)
	s.write("seed/go.mod", "module example.com/a\n\ngo 1.24\n")
	s.write("seed/a_test.go", "package a\n\nvar _ = [1]int{}[Answer-42]\n")
	s.sh("cd seed && git add . && git commit -qm test && git push -q ../origin.git main")
	env := []string{"PATH=" + os.Getenv("PATH"), "GOCACHE=" + os.Getenv("GOCACHE"), "REINS_SANDBOX=auto"}
	for _, agent := range []string{"claude", "codex"} {
		_, err := exec.LookPath(agent)
		s.must(err)
	}
	s.must(os.MkdirAll(s.path("one"), 0o700))
	s.start(worker{name: "one", agents: []string{}, env: env})

	run := s.submit(spec{"flow": "flows/build.yaml", "inputs": spec{"task": "the answer"}, "rehearse": script})
	result := s.result(run, "")
	s.equal("passes", passes(result), "[plan:succeeded build:succeeded test:failed mend:succeeded test:succeeded review:succeeded]")
	s.equal("the patch", s.apply(run, "tail -n 1 a.go"), "const Answer = 42")
}

func TestAFlowGoesOnAfterALimit(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "first"})
	run := s.submit(spec{"flow": spec{"version": "flow/v1", "steps": []spec{
		{"id": "one", "prompt": "init s0; echo one >>$SCENE/ran; echo one >one.txt; result one"},
		{"id": "two", "prompt": limited(3)},
	}}})
	result := s.result(run, "")
	s.equal("passes", passes(result), "[one:succeeded two:failed two:succeeded]")
	s.equal("times that the first step ran", s.read("ran"), "one")
	s.equal("cost", fmt.Sprint(*result.Spend.CostUSD), "0.75")
	s.contains("the agent's arguments", s.read("args"), "s1")
	s.equal("the patch", s.apply(run, "cat one.txt first.txt second.txt"), "one\nfirst\nsecond")
}

func TestAFlowThatNeedsNoAgentHasAPatch(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "w", args: []string{"--max-access", "full"}})
	flow := func(steps ...spec) spec { return spec{"version": "flow/v1", "steps": steps} }
	edit := spec{"id": "edit", "run": "echo two >a.txt"}
	pushed := s.submit(spec{"access": "full", "flow": flow(edit), "push_branch": "edited"})
	s.equal("the branch", s.result(pushed, "").Branch, "edited")
	s.equal("the pushed file", s.sh("git -C origin.git show edited:a.txt"), "two")

	failed := s.submit(spec{"access": "full", "flow": flow(edit, spec{"id": "stall", "run": "sleep 600", "timeout": "1s"})})
	s.equal("the hint", s.result(failed, event.Timeout).Cause.Hint,
		`raise "timeout", and submit the run again; reins-fleet patch `+failed+" has the work so far")
	s.equal("the patch", s.apply(failed, "cat a.txt"), "two")
}

// bySeat is a prompt on which each model writes a file of its own name.
const bySeat = `init; model=$(printf '%s\n' "$@" | sed -n 's/^--model=//p'); echo $model >$model.txt; result $model`

const team = `{"version": "preset/v1", "seats": {
	"coder": {"agent": "codex", "model": "missing", "fallback": [{"agent": "claude", "model": "sonnet"}]},
	"fixer": {"agent": "claude", "model": "opus"}}}`

func TestAFlowTakesItsPresetAlong(t *testing.T) {
	s := newScene(t)
	s.write("team.json", team)
	s.write("wide.json", `{"version": "preset/v1", "seats": {"coder": {"agent": "claude", "model": "opus", "access": "full"}}}`)
	s.start(worker{name: "w"})
	flow := spec{"version": "flow/v1", "steps": []spec{{"id": "one", "prompt": bySeat}, {"id": "two", "seat": "coder", "prompt": bySeat}}}
	run := s.submit(spec{"agent": "", "preset": "team.json", "seat": "fixer", "flow": flow})
	s.equal("passes", passes(s.result(run, "")), "[one:succeeded two:succeeded]")
	s.equal("the patch", s.apply(run, "cat opus.txt sonnet.txt"), "opus\nsonnet")

	refused := s.result(s.submit(spec{"preset": "wide.json", "flow": spec{"version": "flow/v1", "steps": []spec{{"prompt": "x"}}}}), event.Unsupported)
	s.contains("the refusal", refused.Cause.Message, "rules out full access")
	s.equal("what is left on the worker", s.sh("ls w/state/fleet/work"), "")
}

func TestARaceRunsOnAWorker(t *testing.T) {
	s := newScene(t)
	s.write("team.json", team)
	s.start(worker{name: "w"})
	waits := `init; case "$*" in *opus*) say waiting; sleep 600; esac; ` + bySeat
	run := s.submit(spec{"agent": "", "preset": "team.json", "best_of": "fixer,claude:haiku", "pick": "first", "prompt": waits, "push_branch": "raced"})
	result := s.result(run, "")
	s.equal("candidates", len(result.Candidates), 2)
	s.equal("the pushed files", s.sh("git -C origin.git show --name-only --format= raced"), "haiku.txt")
	s.contains("the log", s.fleet("logs", run), "candidate 2 (claude): wins")

	lost := s.result(s.submit(spec{"best_of": 2, "prompt": "init; echo x >>a.txt; result ok", "protect": []string{"a.txt"}}), event.OutOfScope)
	s.contains("the hint", lost.Cause.Hint, "on the worker w: see its work with reins jobs diff")
	s.equal("worktrees", s.sh("find w/state -name a.txt"), "")
}

func TestARaceStartsAgainAfterALimit(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "w"})
	run := s.submit(spec{"best_of": 2, "pick": "first", "prompt": `init; echo x >>$SCENE/starts; echo new >a.txt
		[ $(wc -l <$SCENE/starts) -gt 2 ] || fail "Claude AI usage limit reached|$(($(date +%s) + 3))"; result ok`})
	result := s.result(run, "")
	s.equal("the first attempts", attempts(result)[:2], "[start:failed start:failed]")
	s.equal("the patch", s.apply(run, "cat a.txt"), "new")
}

func TestALostRaceIsPaidFor(t *testing.T) {
	s := newScene(t)
	first := s.start(worker{name: "first"})
	run := s.submit(spec{"best_of": 2, "pick": "first", "prompt": `init; [ $WORKER = second ] || { say hello; tool; sleep 600; }; echo new >a.txt; result ok`})
	s.await("a heartbeat with both candidates' tokens", func() bool {
		described, err := s.temporal.DescribeWorkflow(s.Context(), run, "")
		return err == nil && strings.Contains(fmt.Sprint(described.RawResponse.GetPendingActivities()), `input_tokens\":200`)
	})
	first.stop(syscall.SIGKILL)
	s.start(worker{name: "second"})
	s.equal("the lost try's tokens", *s.result(run, "").Attempts[0].Spend.InputTokens, 200)
}
