//go:build e2e

package fleet_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/fleet"
	"github.com/reins/reins/internal/process/proc"
)

// This test comes before the parallel ones, whose timers its load would upset.
func TestHundredSpecsOnThreeWorkers(t *testing.T) {
	s := newSceneAt(t, shared.address, "default")
	codex, err := exec.LookPath("codex")
	s.must(err)
	workers := []*worker{
		s.start(worker{name: "one"}), s.start(worker{name: "two"}),
		s.start(worker{name: "three", env: []string{"REINS_CODEX_BIN=" + codex}}),
	}
	s.write("script.json", `{"version":"rehearsal/v1","steps":[{"run":"echo 0 >>a.txt; echo 0 >new.txt"},{"say":"done"}]}`)
	specs := []spec{{"name": "0", "repo": "file://" + s.origin, "agent": "codex", "prompt": "add a line", "rehearse": "script.json"}}
	for i := 1; i < 100; i++ {
		specs = append(specs, spec{"name": fmt.Sprint(i), "repo": "file://" + s.origin, "ref": "main",
			"prompt": fmt.Sprintf(`init; echo x >>$SCENE/starts-%d; echo %[1]d >>a.txt; echo %[1]d >new.txt; result $WORKER`, i)})
	}
	began := time.Now()
	stdout, stderr, code := s.call(lines(specs...), "submit", "-", "--wait")
	t.Logf("100 runs took %v", time.Since(began))
	results := decodeLines[event.Result](s, stdout)
	if code != 0 || len(results) != 100 {
		t.Fatalf("exit %d with %d results: %s\n%s", code, len(results), stderr, stdout)
	}
	names, served := map[string]bool{}, map[string]int{}
	for _, result := range results {
		names[result.Name] = true
		served[*result.FinalMessage]++
		// A server that is starved for 20 s costs the runs in progress a try each. Nothing else may start one again.
		// The agents count their own starts, since a second one would leave the same patch.
		lost := strings.Count(fmt.Sprint(result.Warnings), "lost its worker")
		starts := len(strings.Fields(s.read("starts-" + result.Name)))
		if starts == 0 && !result.Rehearsed || starts > len(result.Attempts) || len(result.Attempts) > 1+lost {
			t.Errorf("run %s started %d agents, and reports %v and %d lost tries", result.Name, starts, attempts(result), lost)
		}
		s.equal("rehearsed", result.Rehearsed, result.Name == "0")
		s.equal("the patched files", s.apply(*result.Job, "cat a.txt new.txt"), "one\n"+result.Name+"\n"+result.Name)
	}
	s.equal("distinct results", len(names), 100)
	for _, w := range workers {
		if served[w.name] == 0 {
			t.Errorf("worker %s took no run: %v", w.name, served)
		}
		s.equal("checkouts left", s.checkouts(w.name), "[]")
	}
	batch, _, _ := strings.Cut(*results[0].Job, "-")
	s.await("the listing", func() bool { return strings.Count(s.fleet("status", batch), "\tdone\t") == 100 })
}

func TestDevelopmentScript(t *testing.T) {
	s, port := newScene(t), freePort()
	output, err := os.Create(s.path("log"))
	s.must(err)
	defer output.Close()
	dev := worker{cmd: exec.Command("../../scripts/fleet-dev.sh", "--jobs", "1")}
	dev.cmd.Stderr = output
	dev.cmd.Env = append(os.Environ(), "REINS_FLEET_DIR="+s.dir, "REINS_FLEET_PORT="+port, "REINS_HOME="+s.path("state"))
	s.must(dev.cmd.Start())
	defer dev.stop(syscall.SIGTERM)
	s.await("the worker", func() bool { return strings.Contains(s.read("log"), "msg=ready") })

	s.address, s.namespace = "127.0.0.1:"+port, "default"
	s.write("script.json", `{"version":"rehearsal/v1","steps":[{"write":{"path":"b.txt","content":"hello"}},{"say":"done"}]}`)
	run := s.submit(spec{"repo": s.origin, "prompt": "write it", "rehearse": "script.json"})
	s.result(run, "")
	s.equal("the patch", s.apply(run, "cat b.txt"), "hello")
	s.sh("test -s temporal.db")
	dev.stop(syscall.SIGTERM)
	_, _, code := s.call("", "status")
	s.equal("exit once the server has stopped", code, 75)
}

func TestRunWaitsForItsAgentAndThenForASlot(t *testing.T) {
	s := newScene(t)
	needsCodex := s.submit(spec{"agent": "codex", "prompt": "codex_result $WORKER"})
	s.start(worker{name: "claude-only", args: []string{"--jobs", "1"}})
	blocker := s.submit(spec{"prompt": `init; echo $$ >$SCENE/pid; until [ -e $SCENE/go ]; do sleep 0.1; done; result ok`})
	s.pid()
	behind, anyAgent := s.submit(spec{"prompt": "init; result ok"}), s.submit(spec{"agent": "", "prompt": "init; result ok"})

	s.equal("what the run on codex waits for", s.status(needsCodex).WaitingFor, fleet.ForWorker)
	s.contains("status", s.fleet("status", needsCodex), "queued\tcodex\tline 1\twaiting for a worker: none has codex")
	s.await("a run to wait for a slot", func() bool { return s.status(behind).WaitingFor == fleet.ForSlot })
	s.await("a run to show its worker", func() bool { return s.status(blocker).Detail == "on claude-only" })
	s.write("go", "")
	s.result(behind, "")
	s.result(anyAgent, "")
	s.equal("the run on codex", s.status(needsCodex).State, "queued")

	s.start(worker{name: "has-codex", agents: []string{"codex"}})
	s.equal("who ran it", *s.result(needsCodex, "").FinalMessage, "has-codex")
}

func TestJobsBoundsAllAgentsTogether(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "w", agents: []string{"claude", "codex"}, args: []string{"--jobs", "1"}})
	const alone = `mkdir $SCENE/busy || exit 9; sleep 0.3; rmdir $SCENE/busy; `
	var specs []spec
	for range 4 {
		specs = append(specs, spec{"prompt": alone + "init; result ok"}, spec{"agent": "codex", "prompt": alone + "codex_result ok"})
	}
	stdout, stderr, code := s.call(lines(specs...), "submit", "-", "--wait")
	if code != 0 {
		t.Fatalf("exit %d: %s\n%s", code, stderr, stdout)
	}
	for _, result := range decodeLines[event.Result](s, stdout) {
		s.equal("activities", s.count(*result.Job, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED), 1)
	}
}

func TestCancel(t *testing.T) {
	s := newScene(t)
	queued := s.submit(spec{"prompt": "touch $SCENE/ran"})
	s.fleet("cancel", queued)
	s.contains("status with no worker", s.status(queued).Detail, "cancelling")
	s.start(worker{name: "w"})
	s.equal("attempts of the queued run", attempts(s.result(queued, event.CancelledRun)), "[]")

	run := s.submit(spec{"push_branch": "half", "prompt": `trap "" TERM; init; say hi; echo half >b.txt; echo $$ >$SCENE/pid; sleep 600`})
	pid := s.pid()
	s.fleet("cancel", run)
	asked := time.Now()
	s.await("the agent to die", func() bool { return !proc.Alive(pid) })
	t.Logf("the agent stopped after %v", time.Since(asked))
	if time.Since(asked) > 5*time.Second {
		t.Error("that is more than the promised 5 s")
	}
	s.equal("input tokens", *s.result(run, event.CancelledRun).Spend.InputTokens, 100)
	s.equal("the work so far", s.apply(run, "cat b.txt"), "half")
	s.equal("branches", s.sh("git -C origin.git branch --list half"), "")
	s.record("cancelled", run)
}

func TestWaitRefusesAnOutcomeThatItCannotRead(t *testing.T) {
	s := newScene(t)
	other := sdk.New(s.temporal, "other", sdk.Options{})
	other.RegisterWorkflowWithOptions(func(workflow.Context) (string, error) { return "text", nil }, workflow.RegisterOptions{Name: fleet.RunWorkflow})
	s.must(other.Start())
	defer other.Stop()
	_, err := s.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "other-1", TaskQueue: "other"}, fleet.RunWorkflow)
	s.must(err)
	_, stderr, code := s.call("", "wait", "other-1")
	s.equal("exit", code, 3)
	s.contains("the refusal", stderr, "cannot be read")
}

func TestAgentsFailureIsFinal(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "w"})
	stdout, _, code := s.call(lines(
		spec{"push_branch": "broken", "prompt": `echo run >>$SCENE/runs; init; echo x >b.txt; fail "it broke"`},
		spec{"ref": "no-such-branch", "prompt": "init; result ok"},
	), "submit", "-", "--wait")
	s.equal("exit", code, 1)
	causes := map[string]string{}
	for _, result := range decodeLines[event.Result](s, stdout) {
		causes[result.Name] = fmt.Sprint(result.Cause)
		s.equal("activities", s.count(*result.Job, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED), 1)
	}
	s.contains("the agent's failure", causes["line 1"], "agent_error: it broke")
	s.contains("its hint", stdout, "reins-fleet logs ")
	s.contains("the missing ref", causes["line 2"], "couldn't find remote ref no-such-branch")
	s.equal("runs", s.read("runs"), "run")
	batch, _, _ := strings.Cut(*decodeLines[event.Result](s, stdout)[0].Job, "-")
	again, _, code := s.call("", "wait", batch)
	s.equal("wait's results and exit", fmt.Sprint(strings.Count(again, "\n"), code), "2 1")
	s.equal("branches", s.sh("git -C origin.git branch --list broken"), "")
}

// limited meets a limit on its first run, which resets after so many seconds.
func limited(seconds int) string {
	return fmt.Sprintf(`init; if mkdir $SCENE/met 2>/dev/null; then
		echo first >first.txt; mkdir built; echo cached >built/cache; fail "Claude AI usage limit reached|$(($(date +%%s) + %d))"
	fi
	echo second >second.txt; echo "$*" >$SCENE/args; result "$WORKER $(cat built/cache)" 0.5`, seconds)
}

func TestLimitFreesTheSlotAndResumesWhereTheSessionIs(t *testing.T) {
	s := newScene(t)
	first := s.start(worker{name: "first", args: []string{"--jobs", "1"}})
	run := s.submit(spec{"prompt": limited(15), "budget": 2, "expect_changes": true})
	s.await("the timer", func() bool { return s.status(run).WaitingFor == fleet.ForLimit })
	s.contains("status", s.fleet("status", run), "waiting for usage_limit to reset, until ")
	s.result(s.submit(spec{"prompt": "init; test ! -e $SCENE/args && result ok"}), "")
	first.stop(syscall.SIGTERM)
	s.start(*first)
	s.start(worker{name: "second"})

	result := s.result(run, "")
	s.equal("where it resumed, and what git ignores", *result.FinalMessage, "first cached")
	s.equal("attempts", attempts(result), "[start:failed resume:succeeded]")
	s.contains("the agent's arguments", s.read("args"), "s1")
	s.contains("the budget that is left", s.read("args"), "1.75")
	s.equal("the patch", s.apply(run, "cat first.txt second.txt"), "first\nsecond")
	s.equal("timers", s.count(run, enums.EVENT_TYPE_TIMER_FIRED), 1)
	s.equal("checkouts left", s.checkouts("first"), "[]")
	s.record("limit-resumed", run)
}

func TestASignedOutFallbackHidesNeitherTheLimitNorTheWork(t *testing.T) {
	s := newScene(t)
	s.write("two.json", `{"name": "two", "version": "preset/v1", "seats": {"coder":
		{"agent": "claude", "model": "opus", "fallback": [{"agent": "gemini", "model": "g"}, {"agent": "claude", "model": "haiku"}]}}}`)
	s.start(worker{name: "w"})
	prompt := `case "$*" in *haiku*) init; fail "Invalid API key. Please run /login" ;; esac; ` + limited(3600)
	run := s.submit(spec{"preset": s.path("two.json"), "agent": nil, "wait": "1m", "budget": 5, "prompt": prompt})
	result := s.result(run, event.UsageLimit)
	s.equal("attempts", len(result.Attempts), 2)
	s.contains("warnings", strings.Join(result.Warnings, "\n"), "the fallback gemini is skipped")
	s.contains("warnings", strings.Join(result.Warnings, "\n"), "the fallback claude is skipped: auth")
	s.equal("the first try's work", s.apply(run, "cat first.txt"), "first")
	s.record("fallback-signed-out", run)
}

func TestWorkOutlivesATryThatNeverStarts(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "w"})
	run := s.submit(spec{"max_turns": 1, "prompt": "init; say hi; " + strings.TrimPrefix(limited(2), "init; ")})
	s.equal("attempts", attempts(s.result(run, event.MaxTurns)), "[start:failed]")
	s.equal("the first try's work", s.apply(run, "cat first.txt"), "first")
}

func TestLimitStartsCleanWhenItsWorkerIsGone(t *testing.T) {
	s := newScene(t)
	first := s.start(worker{name: "first"})
	run := s.submit(spec{"prompt": limited(10)})
	s.await("the timer", func() bool { return s.status(run).WaitingFor == fleet.ForLimit })
	first.stop(syscall.SIGTERM)
	s.start(worker{name: "second"})

	result := s.result(run, "")
	s.equal("where it ran", *result.FinalMessage, "second ")
	s.equal("cost", *result.Spend.CostUSD, 0.75)
	s.equal("the patch", s.apply(run, "ls"), "a.txt\nsecond.txt")
	s.record("limit-worker-gone", run)

	s.equal("held checkouts", len(s.checkouts("first")), 1)
	s.start(*first)
	s.await("the held checkout to be swept", func() bool { return len(s.checkouts("first")) == 0 })
}

func TestPresetFallsBackToAnotherWorker(t *testing.T) {
	s := newScene(t)
	s.start(worker{name: "one"})
	s.start(worker{name: "two", agents: []string{"codex"}})
	s.write("team.json", `{"version":"preset/v1","seats":{"coder":{"agent":"claude","model":"sonnet","fallback":[{"agent":"codex","model":"m2"}]}}}`)
	s.write("task.md", `case $WORKER in one) init; fail "Claude AI usage limit reached|$(($(date +%s) + 3600))" ;; esac; codex_result ok`)
	run := s.submit(spec{"agent": "", "preset": "team.json", "prompt_file": "task.md"})
	result := s.result(run, "")
	s.equal("attempts", attempts(result), "[start:failed fallback:succeeded]")
	s.equal("agent", *result.Agent, "codex")
	s.record("fallback", run)
}

func TestLogs(t *testing.T) {
	s := newScene(t)
	w := s.start(worker{name: "w"})
	run := s.submit(spec{"prompt": `init; say early$((6*7)); until [ -e $SCENE/go ]; do sleep 0.1; done
		i=0; while [ $((i+=1)) -le 3000 ]; do tool "step$((1000*7+i))"; tooldone; done; result ok`})
	followed := make(chan string, 1)
	go func() {
		stdout, _, _ := s.call("", "logs", run, "--follow", "--output", "events")
		followed <- stdout
	}()
	s.await("a live log", func() bool { return strings.Contains(s.fleet("logs", run), "output\tearly42") })
	s.write("go", "")
	text := <-followed
	s.equal("the followed log is the whole log", text == s.fleet("logs", run, "--output", "events"), true)
	events := decodeLines[event.Event](s, text)
	s.equal("the last event", events[len(events)-1].Result.Status, event.Succeeded)
	calls := slices.DeleteFunc(events, func(e event.Event) bool { return e.Tool == nil || e.Subtype != event.SubStart })
	s.equal("tool calls", len(calls), 3000)

	for _, id := range []string{run, "reins/worker/" + s.status(run).Tries[0].Worker} {
		if stored := s.stored(id); strings.Contains(stored, "early42") || strings.Contains(stored, "step7001") {
			t.Errorf("the history of %s holds events", id)
		}
	}
	s.record("done", run)

	w.stop(syscall.SIGTERM)
	_, stderr, code := s.call("", "logs", run)
	s.equal("exit with the worker gone", code, 75)
	s.contains("the error", stderr, "start that worker again")
}

func TestLargePayloads(t *testing.T) {
	s := newScene(t)
	w := s.start(worker{name: "w"})
	s.sh(`head -c 5000000 /dev/urandom >big.bin; head -c 2400000 /dev/urandom | od -An -tx1 | tr -d ' \n' >big.txt`)
	s.write("prompt.txt", `n=$(cat $SCENE/big.txt); cp $SCENE/big.bin .; init; result "$n"; exit`+strings.Repeat("\n# padding", 400_000))
	run := s.submit(spec{"prompt_file": "prompt.txt", "push_branch": "big"})
	result := s.result(run, "")
	s.equal("the final message is whole", *result.FinalMessage == s.read("big.txt"), true)
	huge := s.submit(spec{"prompt": `init; yes "$(head -c 9999 $SCENE/big.txt)" | head -c 135000000 >huge.txt; result ok`})
	s.contains("the remedy for a patch that is too large", s.result(huge, event.BadOutput).Cause.Hint, "reins jobs diff")
	w.stop(syscall.SIGTERM)
	s.apply(run, "cmp big.bin ../big.bin")
	s.sh("git -C origin.git show big:big.bin | cmp - big.bin")

	_, stderr, code := s.call(lines(spec{"prompt": "see this", "attach": []string{"big.txt"}}), "submit", "-")
	s.equal("exit for a prompt that cannot fit", code, 2)
	s.contains("the remedy", stderr, "commit the large text to the repository")
}
