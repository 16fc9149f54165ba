package harness

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// SeatHomeVariable gives a wrapper a state folder for the length of one attempt.
// If that wrapper is itself reins, the workspace's lock and the bill thereby
// stay with the run that started it.
const SeatHomeVariable = "REINS_SEAT_HOME"

// Wrapper runs an outside program that obeys spec/WRAPPER-CONTRACT.md. The
// contract gives the agent full access, and requires a model.
type Wrapper struct {
	Path string
	// Dialect is that of the stream which it passes on. The default is plain.
	Dialect event.Dialect
}

// Describe implements [reins.Harness].
func (w Wrapper) Describe() reins.Agent {
	return reins.Agent{Name: w.Path, Dialect: cmp.Or(w.Dialect, event.Plain), Access: []event.Access{event.AccessFull}, Model: true, Resume: true}
}

func (w Wrapper) program() program { return program{name: w.Path, bin: w.Path} }

// Command implements [reins.Harness].
func (w Wrapper) Command(_ context.Context, req reins.Request) (reins.Command, error) {
	switch {
	case w.Dialect.TwoWay():
		return reins.Command{}, event.Failf(event.Usage, "a wrapper has no input, so it cannot speak %s", w.Dialect).WithHint("name the dialect that it prints, or none")
	case req.Model == "":
		return reins.Command{}, event.Failf(event.Usage, "the wrapper %s needs a model", w.Path).WithHint("add --model")
	case !fitsArgument(req.Prompt):
		return reins.Command{}, event.Failf(event.Unsupported, "a wrapper takes its prompt as one argument of at most %d KiB with no NUL byte, and this one has %d bytes", argumentLimit>>10, len(req.Prompt)).
			WithHint("leave long text in the workspace and name it in the prompt, or use a built-in agent")
	}
	path, err := w.program().locate(req.Env)
	if err != nil {
		return reins.Command{}, err
	}
	home, err := req.Scratch()
	if err != nil {
		return reins.Command{}, err
	}
	seconds := int(math.Ceil(cmp.Or(req.Timeout, reins.DefaultTimeout).Seconds()))
	args := []string{"--workspace", req.Dir, "--trust", req.Prompt, "--task-slug", "reins", "--model", req.Model, "--timeout", strconv.Itoa(seconds)}
	if req.Resume != "" {
		args = append(args, "--resume", req.Resume)
	}
	return reins.Command{Path: path, Args: slices.Concat(args, req.Args), Env: environ(req.Env).with(SeatHomeVariable + "=" + home), Wrapper: true}, nil
}
