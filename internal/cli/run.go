package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/runner"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PROMPT] [-- AGENT-ARGS]",
		Short: "Run an agent on a prompt",
		Long: `Run an agent on a prompt, which is the argument, --prompt-file or standard input.
Input piped beside a prompt is attached to it. Standard output gets the final
message, and standard error the progress.

Exit codes: 0 succeeded, 1 the agent failed, 2 wrong call, 3 set-up or sign-in,
4 a scope or check failed, 5 a cap was reached, 75 try again later, 124 timed out,
128+N cancelled by signal N.`,
		Example: `  reins run --agent claude "fix the failing test"
  git diff | reins run --access read "review this"
  reins run --only 'docs/**' --check 'make docs' --commit "document the new flag"
  reins run --resume last "now add a test for it"
  reins run --preset mixed --seat coder.high --wait 6h --output json --prompt-file task.md`,
	}
	job := a.jobFlags(cmd)
	job.promptFlag()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return job.run(cmd.Context(), args, a.takePrompt, plainRun)
	}
	return cmd
}

// takePrompt sets the spec's prompt from the command's arguments and standard input.
func (a *app) takePrompt(spec *runner.Spec, args []string) error {
	if len(args) > 1 {
		return event.Failf(event.Usage, "the prompt must be one argument, but there are %d", len(args)).
			WithHint("put it in quotes; the agent's own arguments go after --")
	}
	if len(args) == 0 && spec.PromptFile == "" && len(spec.Args) == 1 && isProse(spec.Args[0]) {
		args, spec.Args = spec.Args, nil // As in: reins run -- "- fix this".
	}
	if len(args) == 1 && args[0] == "-" {
		args, spec.PromptFile = nil, "-"
	}
	if len(args) == 1 {
		if spec.Prompt = args[0]; strings.TrimSpace(spec.Prompt) == "" {
			return nil // The runner refuses it; there is no need to wait for a pipe first.
		}
	}
	return a.takeStdin(spec, len(args) == 1 || spec.PromptFile != "")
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

// A jobCommand is a command that runs one job: it has run's flags and output.
type jobCommand struct {
	*app
	flags  *specFlags
	report *report
	detach bool
	prompt []string
	// options are passed to the runner, with the command's own added.
	options runner.Options
}

// jobFlags adds the flags of run to cmd.
func (a *app) jobFlags(cmd *cobra.Command) *jobCommand {
	c := &jobCommand{app: a, flags: addSpecFlags(cmd), report: a.reportFlags(cmd)}
	cmd.Flags().BoolVar(&c.detach, "detach", false, "print the job's id and let it run in the background")
	return c
}

// promptFlag adds the flags of a command that takes a prompt.
func (c *jobCommand) promptFlag() {
	flags := c.flags.cmd.Flags()
	flags.StringVar(&c.flags.spec.PromptFile, "prompt-file", "", "read the prompt from this `FILE`")
	flags.StringArrayVar(&c.prompt, "prompt", nil, "the prompt, for `TEXT` that looks like a flag")
}

// A jobFunc carries out one job, like [runner.Runner.Run].
type jobFunc func(context.Context, *runner.Runner, runner.Spec, runner.Options) (event.Result, error)

func plainRun(ctx context.Context, r *runner.Runner, spec runner.Spec, opts runner.Options) (event.Result, error) {
	return r.Run(ctx, spec, opts)
}

// run has prepare complete the spec from the command's arguments, and do carry it out.
func (c *jobCommand) run(ctx context.Context, args []string, prepare func(*runner.Spec, []string) error, do jobFunc) error {
	spec, args, err := c.flags.parse(args)
	if err != nil {
		return err
	}
	if c.detach && os.Getenv(detachedVar) == "" {
		return detach()
	}
	if err := prepare(&spec, append(c.prompt, args...)); err != nil {
		return err
	}
	if c.detach {
		c.options.OnStart = c.leaveTerminal()
		c.report.quiet = true
	}
	return c.start(ctx, spec, do)
}

// start runs spec and reports it.
func (c *jobCommand) start(ctx context.Context, spec runner.Spec, do jobFunc) error {
	ctx = interruptible(ctx)
	r, err := runner.Open("")
	if err != nil {
		return err
	}
	defer r.Close()
	c.report.begin()
	c.options.OnEvents = c.report.show
	result, _ := do(ctx, r, spec, c.options) // The result holds the error.
	return c.report.end(result)
}
