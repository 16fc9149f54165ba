// Package wrap is the wrapper's side of spec/WRAPPER-CONTRACT.md, for every
// engine.
package wrap

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/parse/mask"
)

// A wrapper is a call in progress.
type wrapper struct {
	*Call
	// root is REPO_ROOT, or "" if there is none.
	root    string
	harness reins.Harness
	// env is the engine's environment: this process's, as its environment file left it.
	env []string

	out                 output
	stderr, log, rawLog io.Writer
	// own has the paths that the call writes to, which are not the engine's changes.
	own    []string
	atExit []func()
}

// Run carries the call out, and returns its exit code.
func (c *Call) Run(ctx context.Context, stdout, stderr io.Writer) int {
	w := &wrapper{Call: c, env: os.Environ(), stderr: stderr, log: io.Discard, rawLog: io.Discard}
	w.out.to = w.relayed(stdout, "the output was cut short")
	version, err := w.prepare(ctx)
	switch {
	case c.fault != nil:
	case c.health && err != nil:
		cause := w.masked(err)
		w.out.line(statusLine{Detail: cause.Message})
		return w.exit(cause)
	case c.health:
		w.out.line(healthLine{OK: true, Version: w.masker().String(version)})
		return w.exit(nil)
	case c.listModels && err == nil:
		if err = w.writeModels(ctx); err == nil {
			return w.exit(nil)
		}
	}

	if path := w.getenv("HARNESS_TRANSCRIPT_PATH"); path != "" {
		if err := w.openTranscript(path); err != nil {
			w.say("warning", "there will be no transcript: "+err.Error())
		}
	}
	result := event.NewResult()
	if err == nil {
		result, err = w.dispatch(ctx)
	}
	if err != nil {
		result.Fail(w.masked(err))
	}
	w.out.conclude(c, result)
	for _, warning := range result.Warnings {
		w.say("warning", warning)
	}
	return w.exit(result.Cause)
}

// prepare does all that comes before a dispatch, and returns the engine's version.
func (w *wrapper) prepare(ctx context.Context) (version string, err error) {
	if w.fault != nil {
		return "", w.fault
	}
	w.harness = harness.Grok{Contract: true}
	if w.agent() != "grok" {
		w.harness, err = runner.Harness(w.agent(), "")
	}
	if err == nil {
		w.root, err = w.repoRoot()
	}
	if err == nil {
		err = w.loadEnvironment(ctx)
	}
	if err != nil {
		return "", err
	}
	binVariable := "_" + upper(w.engine) + "_ENGINE_BIN"
	bin := cmp.Or(os.Getenv(binVariable), w.getenv(binVariable)) // The caller's outranks the file's.
	if bin != "" {
		w.env = append(w.env, "REINS_"+upper(w.agent())+"_BIN="+bin)
	}
	version, err = w.preflight(ctx)
	if err != nil && bin != "" && ctx.Err() == nil {
		err = event.CauseOf(err, event.StartFailed).WithHint("check " + binVariable)
	}
	return version, err
}

func (w *wrapper) getenv(name string) string { return environ.Get(w.env, name) }

// repoRoot returns $REPO_ROOT, or else the folder above the shim's own.
func (w *wrapper) repoRoot() (string, error) {
	if root := w.getenv("REPO_ROOT"); root != "" {
		return filepath.Abs(root)
	}
	if w.shim == "" {
		return "", nil
	}
	shim, err := paths.Real(w.shim)
	return filepath.Dir(filepath.Dir(shim)), err
}

// dispatch runs the engine as a job. An error means that there was none.
func (w *wrapper) dispatch(ctx context.Context) (event.Result, error) {
	r, err := runner.Open(cmp.Or(w.getenv(runner.SeatHomeVariable), w.getenv("REINS_HOME")))
	if err != nil {
		return event.NewResult(), err
	}
	defer r.Close()
	if err := w.openLogs(); err != nil {
		w.say("warning", "there will be no logs: "+err.Error())
	}
	// The seat's state folder is for this call, and not for what the engine starts.
	ctx = environ.With(ctx, environ.Without(w.env, runner.SeatHomeVariable))
	named := false
	result, _ := r.Run(ctx, runner.Spec{ // The result holds the error.
		Name: w.slug, Prompt: w.prompt, Model: w.model, Resume: w.resume, Dir: w.workspace, Access: event.AccessFull,
		Timeout: runner.Duration(w.timeout), Queue: true, Rehearse: runner.Document{Path: w.getenv("REINS_REHEARSE")},
	}, runner.Options{
		SessionOnly: true,
		QueueLimit:  w.timeout,
		Own:         w.own,
		Transcript:  io.MultiWriter(&w.out, w.rawLog),
		Harness:     watched{w.harness, w},
		OnEvents: func(events []event.Event) {
			for i := range events {
				named = named || events[i].SessionID != ""
				if events[i].Progress != "" {
					note(w.log, events[i].Progress)
				}
			}
		},
	})
	if result.Cause == nil && !named && w.agent() == "grok" {
		result.SessionID = nil // Only the end frame vouches for a resumed session.
	}
	w.noteOutcome(result)
	return result, nil
}

// watched tells the wrapper of each command of a harness just before it runs.
type watched struct {
	reins.Harness
	by *wrapper
}

// Describe leaves out instructions, so that the engine gets the caller's prompt and nothing else.
func (h watched) Describe() reins.Agent {
	agent := h.Harness.Describe()
	agent.Instructions = false
	return agent
}

func (h watched) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	command, err := h.Harness.Command(ctx, req)
	if err == nil {
		h.by.out.endLine()
		h.by.noteCommand(command)
	}
	return command, err
}

// exit waits for the output's readers, and returns the exit code for cause.
func (w *wrapper) exit(cause *event.Cause) int {
	for _, wait := range w.atExit {
		wait()
	}
	if cause == nil {
		return 0
	}
	w.say("reins", cause.Message)
	w.say("hint", cause.Hint)
	_, code := classify(cause)
	return code
}

// say tells a person who reads standard error.
func (w *wrapper) say(label, text string) {
	fmt.Fprintf(w.stderr, "%s: %.2000s\n", label, term.Line(text))
}

// masker returns one for the secrets of the engine's environment, of this process's, and of more.
func (w *wrapper) masker(more ...string) *mask.Masker {
	return mask.New(mask.FromEnv(slices.Concat(os.Environ(), w.env, more)))
}

// masked returns err as a cause that holds no secret.
func (w *wrapper) masked(err error) *event.Cause {
	cause := event.CauseOf(err, event.StartFailed)
	cause.Message = w.masker().String(cause.Message)
	return cause
}
