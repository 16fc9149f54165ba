package reins_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// soon is a limit that a test means to reach, and that a shell's first lines beat on a busy machine.
const soon = 1500 * time.Millisecond

func TestEndings(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup // These mostly sleep, so they need not share the few parallel slots.
	for name, c := range map[string]struct {
		script  string
		spec    reins.Spec
		code    event.Code
		message string
		warning string
	}{
		"lingers after its result": {script: `init; result ok; sleep 600`, message: "ok", warning: "did not exit"},
		"lingers into the deadline": {
			script: `init; result ok; sleep 600`, spec: reins.Spec{Timeout: soon}, message: "ok", warning: "did not exit",
		},
		"fails in answer to our clean-up": {
			script: `trap 'echo "{\"type\":\"result\",\"subtype\":\"error_during_execution\"}"; exit 143' TERM; init; result ok; sleep 600 & wait`,
			spec:   reins.Spec{Timeout: soon}, message: "ok", warning: "did not exit",
		},
		"its first result is not the last": {
			script: `init; task b1 build; result waiting; sleep 5.5; taskend b1 completed; init; result built`, message: "built",
		},
		"chooses a bad exit after a good result": {
			script: `init; result ok; echo 'MCP server crashed' >&2; exit 1`, code: event.AgentError, message: "MCP server crashed",
		},
		"exits 0 with no result":  {script: `init; say hello`, code: event.Incomplete},
		"is killed from outside":  {script: `init; kill -KILL $$`, code: event.AgentError},
		"has no last newline":     {script: `init; result ok | tr -d '\n'`, message: "ok"},
		"never prints":            {script: `sleep 600`, spec: reins.Spec{IdleTimeout: soon}, code: event.Stall, message: "did not begin"},
		"stalls after a tool":     {script: `init; tool; tooldone; sleep 600`, spec: reins.Spec{IdleTimeout: soon}, code: event.Stall, message: "no progress"},
		"is silent inside a tool": {script: `init; tool; sleep 3; tooldone; result ok`, spec: reins.Spec{IdleTimeout: soon}, message: "ok"},
		"outlasts the deadline inside a tool": {
			script: `init; tool; sleep 600`, spec: reins.Spec{Timeout: soon}, code: event.Timeout, message: "deadline",
		},
		"looks fine when stopped": {
			script: `trap 'result ok; exit 0' TERM; init; sleep 600 & wait`, spec: reins.Spec{Timeout: soon}, code: event.Timeout,
		},
		"ignores TERM": {script: `trap '' TERM; init; sleep 600`, spec: reins.Spec{Timeout: soon}, code: event.Timeout},
		"only retries": {
			script: `init; while :; do retry; sleep 0.2; done`, spec: reins.Spec{IdleTimeout: soon}, code: event.Stall, message: "529",
		},
		"retries into the deadline": {
			script: `init; while :; do retry; sleep 0.2; done`, spec: reins.Spec{Timeout: soon}, code: event.Timeout, message: "529",
		},
		"talks of limits, then times out": {
			script: `init; say "usage limit reached, 429"; sleep 600`, spec: reins.Spec{Timeout: soon}, code: event.Timeout,
		},
		"leaves a grandchild on the pipes": {script: `init; sleep 600 & result ok`, message: "ok"},
		"leaves a stubborn grandchild into the deadline": {
			script: `init; trap '' TERM; sleep 600 & result ok`, spec: reins.Spec{Timeout: 2 * soon}, message: "ok",
		},
		"reads its input to the end": {script: `init; result "$(cat)"`, message: "do it"},
		"floods standard error":      {script: `init; head -c 20000000 /dev/zero >&2; result ok`, message: "ok"},
		"writes much before it reads a large prompt": {
			script: `init; yes '{}' | head -n 100000; result "$(wc -c | tr -d ' ')"`,
			spec:   reins.Spec{Prompt: strings.Repeat("x", 3_000_000)}, message: "3000000",
		},
		"dies before it reads a large prompt": {
			script: `echo "error: unknown option '--frob'" >&2; exit 1`,
			spec:   reins.Spec{Prompt: strings.Repeat("x", 3_000_000)}, code: event.StartFailed, message: "--frob",
		},
		"cannot start with so large an environment": {
			script: `init`, spec: reins.Spec{Env: []string{"BIG=" + strings.Repeat("x", 3_000_000)}}, code: event.StartFailed, message: "too long",
		},
		"passes the cap on tokens": {
			script: `init; say a; say b; say c; sleep 600`, spec: reins.Spec{MaxTokens: 250}, code: event.Budget, message: "cap of 250",
		},
		"passes the cap on turns": {
			script: `init; say a; say b; say c; sleep 600`, spec: reins.Spec{MaxTurns: 2}, code: event.MaxTurns,
		},
		"finishes past its budget":   {script: `init; result ok 1.5`, spec: reins.Spec{Budget: 1}, code: event.Budget, message: "$1.5"},
		"finishes within its budget": {script: `init; result ok 0.5`, spec: reins.Spec{Budget: 1}, message: "ok"},
		"gives no tokens for its cap": {
			script: `init; echo '{"type":"result","subtype":"success"}'`, spec: reins.Spec{MaxTokens: 9}, code: event.Budget, message: "no tokens",
		},
		"passes the cap on tokens with its output": {
			script: `init; echo '{"type":"stream_event","event":{"type":"message_start","message":{"id":"a"}}}'; say a
				echo '{"type":"stream_event","event":{"type":"message_delta","usage":{"output_tokens":900}}}'; sleep 600`,
			spec: reins.Spec{MaxTokens: 250}, code: event.Budget, message: "used 1000 tokens",
		},
		"is silent while a task runs": {
			script: `init; task b1 build; result waiting; sleep 3; taskend b1 completed; init; result built`, spec: reins.Spec{IdleTimeout: soon}, message: "built",
		},
		"is cut off in its last line": {script: `init; result "$(printf %070000d 0)" | head -c 65536`, code: event.Incomplete},
		"gives no cost for its budget": {
			script: `init; result ok null`, spec: reins.Spec{Budget: 1}, code: event.Budget, message: "no cost",
		},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				result, _ := run(t.Context(), t, claude(c.script), c.spec)
				if code(result) != c.code || !strings.Contains(message(result), c.message) {
					t.Errorf("got %q, %q; want %q, %q", code(result), message(result), c.code, c.message)
				}
				if !strings.Contains(strings.Join(result.Warnings, "\n"), c.warning) {
					t.Errorf("the warnings %q lack %q", result.Warnings, c.warning)
				}
			})
		})
	}
	all.Wait()
}

func TestEveryDialectStallsAndTimesOut(t *testing.T) {
	t.Parallel()
	const acp = `{"id":1,"result":{}}\n{"id":2,"result":{"sessionId":"s"}}\n`
	const server = `{"id":1,"result":{}}\n{"id":2,"result":{"thread":{"id":"t"}}}\n`
	const tool = `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"x"}]}}`
	var all sync.WaitGroup
	// After its first frames the agent should be working, and after its second it may be silent.
	for dialect, frames := range map[event.Dialect][2]string{
		event.Claude:         {`{"type":"system","subtype":"init"}`, tool},
		event.GrokMessages:   {`{"type":"system","subtype":"init"}`, tool},
		event.Grok:           {`{"type":"text","data":"a"}`, `{"type":"tool_call","toolCallId":"t"}`},
		event.Codex:          {`{"type":"turn.started"}`, `{"type":"item.started","item":{"type":"command_execution"}}`},
		event.CodexAppServer: {server, server + `{"method":"item/started","params":{"item":{"type":"commandExecution"}}}`},
		event.ACP:            {acp, acp + `{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"t"}}}`},
		event.OpenCode:       {`{"type":"step_finish","sessionID":"s","part":{"reason":"tool-calls"}}`, `{"type":"step_start"}`},
		event.Copilot:        {`{"type":"assistant.turn_start"}`, `{"type":"tool.execution_start","data":{"toolCallId":"t"}}`},
	} {
		for i, want := range []event.Code{event.Stall, event.Timeout} {
			all.Go(func() {
				agent := &shell{dialect: dialect, scripts: []string{`printf '` + frames[i] + `\n'; exec sleep 600`}}
				result, _ := run(t.Context(), t, agent, reins.Spec{IdleTimeout: 2 * soon, Timeout: 4 * soon})
				if code(result) != want || result.Spend.Complete {
					t.Errorf("%s got %v and %+v; want %s, and an incomplete spend", dialect, result.Cause, result.Spend, want)
				}
			})
		}
	}
	all.Wait()
}

// suspended makes a run whose agent suspends this process past the idle timeout, and finishes meanwhile.
func suspended() {
	script := fmt.Sprintf(`init; sleep 0.3; kill -STOP %d; sleep 3.5; result ok; kill -CONT %[1]d`, os.Getpid())
	result, _ := reins.Run(context.Background(), claude(script), reins.Spec{Prompt: "do it", IdleTimeout: soon})
	fmt.Print(message(result))
}

func TestOurOwnSuspensionIsNoStall(t *testing.T) {
	t.Parallel()
	if out, err := exec.CommandContext(t.Context(), os.Args[0], "suspended").Output(); err != nil || string(out) != "ok" {
		t.Errorf("got %q and %v", out, err)
	}
}

func TestCancelStopsTheTreeAndKeepsTheSpend(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	result, _ := run(ctx, t, claude(`trap 'exit 0' TERM; sleep 600 & echo $! >pid; init; say a; wait`), reins.Spec{
		Dir: dir,
		OnEvent: func(e reins.Event) {
			if e.Kind == event.KindMessage {
				cancel()
			}
		},
	})
	if result.Status != event.Cancelled || result.ExitCode != 143 || *result.SessionID != "s1" {
		t.Errorf("got %+v", result)
	}
	if result.Spend.Complete || *result.Spend.InputTokens != 100 || result.Spend.CostUSD != nil {
		t.Errorf("the spend is %+v; want the 100 tokens seen, incomplete, at an unknown cost", result.Spend)
	}
	if err := syscall.Kill(readPid(t, dir), 0); err == nil {
		t.Error("the agent's child outlived Run")
	}
}

func TestAContextThatHasEndedStartsNothing(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithDeadline(t.Context(), time.Unix(1, 0))
	defer cancel()
	agent := claude(`init; result ok`)
	if result, _ := run(ctx, t, agent, reins.Spec{}); code(result) != event.Timeout || len(agent.requests) > 0 {
		t.Errorf("got %v after %d attempts", result.Cause, len(agent.requests))
	}
}

func TestAPipeHeldOutsideTheTreeEndsNothing(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		t.Skip("the test reaches the pipe through /proc")
	}
	dir := t.TempDir()
	result, _ := run(t.Context(), t, claude(`echo $$ >pid; init; until [ -e held ]; do sleep 0.05; done; result ok`), reins.Spec{
		Dir: dir,
		OnEvent: func(e reins.Event) {
			if e.Seq == 1 {
				pipe, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", readPid(t, dir)), os.O_WRONLY, 0)
				if err != nil || os.WriteFile(filepath.Join(dir, "held"), nil, 0o600) != nil {
					t.Error("cannot hold the pipe:", err)
				}
				t.Cleanup(func() { _ = pipe.Close() })
			}
		},
	})
	if message(result) != "ok" {
		t.Errorf("got %+v", result)
	}
}

func TestAWatchedLineStopsTheAgent(t *testing.T) {
	t.Parallel()
	agent := claude(`echo 'Opening a browser' >&2; sleep 600`)
	agent.watch = func(line string) *reins.Cause { return event.Failf(event.UnknownSession, "%s", line) }
	if result, _ := run(t.Context(), t, agent, reins.Spec{}); code(result) != event.UnknownSession || message(result) != "Opening a browser" {
		t.Errorf("got %v", result.Cause)
	}
}

func TestAStuckConsumerStallsNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	const lines = 30_000
	dir := t.TempDir()
	script := fmt.Sprintf(`init; awk 'BEGIN { for (i = 0; i < %d; i++) printf "{\"type\":\"assistant\",\"message\":{\"content\":[{\"type\":\"text\",\"text\":\"%%0100d\"}]}}\n", i }'; result ok; : >ended`, lines)
	next := 0
	result, _ := run(t.Context(), t, claude(script), reins.Spec{Dir: dir, OnEvent: func(e reins.Event) {
		for e.Seq == 1 { // The agent must reach its end while this call has not returned.
			if _, err := os.Stat(filepath.Join(dir, "ended")); err == nil {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		if e.Kind == event.KindMessage && e.Text == fmt.Sprintf("%0100d", next) {
			next++
		}
	}})
	if message(result) != "ok" || next != lines {
		t.Errorf("got %q and %d messages in order", message(result), next)
	}
}

func TestManyRunsAtOnce(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for i := range 30 {
		all.Go(func() {
			prompt := fmt.Sprint("run ", i)
			if result, _ := run(t.Context(), t, claude(`init; result "$(cat)"`), reins.Spec{Prompt: prompt}); message(result) != prompt {
				t.Errorf("%s got %q", prompt, message(result))
			}
		})
	}
	all.Wait()
}
