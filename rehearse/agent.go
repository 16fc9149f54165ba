package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

const (
	agentName = "scripted"
	// agentArgument makes this program the scripted agent.
	agentArgument = "--reins-scripted-agent"
)

// hosted says that running this program again would reach [AgentMain].
var hosted atomic.Bool

// Agent is the harness of a built-in agent that needs no CLI and no account. It
// is this program run again, so main must call [AgentMain]. Whatever the prompt,
// it plays its script in the workspace, up to the end of the first turn.
//
// It has no sandbox, and so runs only at full access, or at read access if its one tool is read.
type Agent struct{ Script Script }

// Describe implements [reins.Harness].
func (a Agent) Describe() reins.Agent {
	access := []event.Access{event.AccessFull}
	if !slices.ContainsFunc(a.Script.Steps, func(s Step) bool { return s.callsTool() && s.Read == "" }) {
		access = append(access, event.AccessRead)
	}
	return reins.Agent{
		Name: agentName, Dialect: event.Claude, Access: access,
		Untrusted: true, MaxTurns: true, MaxTokens: true,
	}
}

// Command implements [reins.Harness].
func (a Agent) Command(context.Context, reins.Request) (reins.Command, error) {
	if _, err := a.Script.check(); err != nil {
		return reins.Command{}, badScript("%v", err)
	}
	if !hosted.Load() {
		return reins.Command{}, event.Failf(event.StartFailed, "this program cannot act as the scripted agent").
			WithHint("call rehearse.AgentMain at the top of main")
	}
	self, err := os.Executable()
	return reins.Command{Path: self, Args: []string{agentArgument}, Input: encode(a.Script)}, err
}

// AgentMain plays the script and exits if [Agent] started this process, and
// otherwise returns at once. Call it at the top of main, or of TestMain.
func AgentMain() {
	hosted.Store(true)
	if len(os.Args) != 2 || os.Args[1] != agentArgument {
		return
	}
	var script Script
	dir, err := os.Getwd()
	if err == nil {
		err = json.UnmarshalRead(os.Stdin, &script)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the scripted agent cannot start:", err)
		os.Exit(2)
	}
	a := actor{dir: dir, session: newID("session")}
	os.Exit(a.play(player{steps: script.Steps}))
}

// An actor carries out a script, and tells of it in the claude dialect.
type actor struct {
	dir, session string
	responses    int
}

func (a *actor) emit(frame object) {
	frame["session_id"] = a.session
	fmt.Println(encode(frame))
}

// play returns the process's exit code.
func (a *actor) play(p player) int {
	a.emit(object{"type": "system", "subtype": "init", "model": agentName, "cwd": a.dir})
	for {
		r := p.next()
		time.Sleep(r.pause)
		if r.last.Fail != "" {
			if r.last.Times == 0 {
				a.fail(r)
				return 1
			}
			a.emit(object{"type": "system", "subtype": "api_retry", "attempt": cmp.Or(p.served, r.last.Times), "max_retries": r.last.Times, "error_status": r.last.Fail.status()})
			continue
		}
		if r.last.callsTool() {
			calls := callsFor(r.last, []string{"Bash"}, a.dir)
			r.calls = calls[len(calls)-1:] // It need not read a file before it replaces it.
		}
		whole, content := message(r, agentName)
		if len(content) > 0 {
			a.responses++
			a.emit(object{"type": "assistant", "message": whole})
		}
		for r.last.Hang {
			time.Sleep(time.Hour)
		}
		if r.last.Flaw == flawCut {
			return 0
		}
		if r.calls == nil {
			a.finish(object{"result": r.text, "stop_reason": whole["stop_reason"]})
			return 0
		}
		output, err := a.perform(r.last)
		if err != nil {
			output += err.Error()
		}
		result := object{"type": "tool_result", "tool_use_id": content[len(content)-1]["id"], "content": output, "is_error": err != nil}
		a.emit(object{"type": "user", "message": object{"role": "user", "content": []object{result}}})
	}
}

func (a *actor) perform(step Step) (string, error) {
	switch {
	case step.Read != "":
		content, err := os.ReadFile(paths.From(a.dir, step.Read))
		return string(content), err
	case step.Write != nil:
		path := paths.From(a.dir, step.Write.Path)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return "", err
		}
		return "", os.WriteFile(path, []byte(step.Write.Content), 0o666)
	case step.Call != nil:
		return "", fmt.Errorf("the scripted agent has no tool %s", step.Call.Name)
	case step.Background != "":
		return "", exec.Command("sh", "-c", step.Background).Start()
	}
	output, err := exec.Command("sh", "-c", step.Run).CombinedOutput()
	return string(output), err
}

func (a *actor) fail(r reply) {
	status := r.last.Fail.status()
	result := object{"is_error": true, "terminal_reason": "api_error", "api_error_status": status, "result": fmt.Sprint("API Error: ", status, " ", http.StatusText(status))}
	if r.last.Fail == failUsageLimit {
		a.emit(object{"type": "rate_limit_event", "rate_limit_info": object{"status": "rejected", "rateLimitType": "five_hour", "resetsAt": r.resetAt()}})
		result["result"] = "The usage limit has been reached"
		result["api_error"] = "usage_limit_reached"
	}
	a.finish(result)
}

func (a *actor) finish(result object) {
	n := a.responses
	result["type"] = "result"
	result["subtype"] = "success"
	result["num_turns"] = n
	result["total_cost_usd"] = float64(n) * costUSD
	result["is_error"] = result["is_error"] == true
	result["usage"] = messageUsage(n*inputTokens, n*cacheReadTokens, n*outputTokens)
	a.emit(result)
}
