package cli

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/base/userfile"
)

// pipeWait is how long a pipe beside a prompt may stay silent. One that a
// scheduler left open would otherwise hang the run.
const pipeWait = 3 * time.Second

// takePrompt sets the spec's prompt from the command's arguments. Standard input
// is the prompt if there is no other, or else an attachment if anything is piped.
func (a *App) takePrompt(args []string) error {
	spec := &a.spec
	args = append(a.prompts, args...)
	if len(args) == 0 && spec.PromptFile == "" && len(spec.Args) == 1 && isProse(spec.Args[0]) {
		args, spec.Args = spec.Args, nil // As in: reins run -- "- fix this".
	}
	switch {
	case len(args) > 1:
		shortest := slices.MinFunc(args, func(a, b string) int { return len(a) - len(b) })
		return event.Failf(event.Usage, "the prompt must be one argument, but there are %d, such as %q", len(args), shortest).
			WithHint("put it in quotes, and so any flag's value that has a space or a *; the agent's own arguments go after --")
	case len(args) == 0 && spec.PromptFile == "" && isProse(spec.Resume):
		return event.Failf(event.Usage, "--resume takes a job, and was given the prompt").WithHint("write --resume last before the prompt")
	case len(args) == 1 && args[0] == "-":
		spec.PromptFile = "-"
	case len(args) == 1:
		spec.Prompt = args[0]
		if strings.TrimSpace(spec.Prompt) == "" {
			return nil // The runner refuses it; there is no need to wait for a pipe first.
		}
	}
	switch {
	case a.namesStdin() || term.IsTerminal(a.stdin):
		return a.readStdinIfNamed()
	case spec.Prompt == "" && spec.PromptFile == "":
		spec.PromptFile = "-"
		return a.readStdin()
	}
	return a.attachPiped()
}

func (a *App) namesStdin() bool {
	return a.spec.PromptFile == "-" || slices.Contains(a.spec.Attach, "-")
}

func (a *App) readStdinIfNamed() error {
	if !a.namesStdin() {
		return nil
	}
	return a.readStdin()
}

func (a *App) readStdin() error {
	data, err := userfile.ReadAll("standard input", a.stdin)
	if err != nil {
		return event.Failf(event.Usage, "%v", err).WithHint("leave large input in the workspace, and name it in the prompt")
	}
	a.spec.Stdin = new(string(data))
	return nil
}

// attachPiped attaches standard input if it is a file or a pipe, and not empty.
func (a *App) attachPiped() error {
	info, err := a.stdin.Stat()
	if err != nil || info.Mode().Type()&^(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return nil //nolint:nilerr // A closed input has nothing to attach.
	}
	ready := 0
	deadline := time.Now().Add(pipeWait)
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		ready, err = unix.Poll([]unix.PollFd{{Fd: int32(a.stdin.Fd()), Events: unix.POLLIN}}, int(max(time.Until(deadline).Milliseconds(), 0)))
	}
	if ready == 0 {
		return event.Failf(event.Usage, "standard input is a pipe that gave neither data nor an end within %v", pipeWait).
			WithHint("pass --attach - to wait for it, or add </dev/null to do without it")
	}
	if err = a.readStdin(); err == nil && *a.spec.Stdin != "" {
		a.spec.Attach = append(a.spec.Attach, "-")
	}
	return err
}

// ReadInput returns the text of a file, or of standard input for "-", and what to call it.
func (a *App) ReadInput(file string) (name string, text []byte, err error) {
	name = file
	if file == "-" {
		name = "standard input"
		text, err = userfile.ReadAll(name, a.stdin)
	} else {
		text, err = userfile.Read(file)
	}
	if err != nil {
		return name, nil, unreadable(err)
	}
	return name, text, nil
}

func unreadable(err error) *event.Cause {
	return event.Failf(event.Usage, "%v", err).WithHint("name a file that exists and can be read")
}

// isProse reports whether arg has a space before any "=", as no flag does.
func isProse(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return strings.ContainsAny(name, " \t\n")
}

// protectProse lets a prompt such as "- fix this" or "--help is wrong" pass the
// flag parser, by giving it as the value of --prompt.
func protectProse(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Flags().Lookup("prompt") == nil {
		return args
	}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, isFlag := strings.CutPrefix(args[i], "-")
		if !isFlag {
			continue
		}
		flag := cmd.Flags().Lookup(strings.TrimPrefix(name, "-"))
		if len(name) == 1 {
			flag = cmd.Flags().ShorthandLookup(name)
		}
		if flag != nil && flag.NoOptDefVal == "" {
			i++ // Its value may look like anything.
		} else if isProse(name) {
			args[i] = "--prompt=" + args[i]
		}
	}
	return args
}
