// Package cli is the reins command. Its [App] gives reins-fleet the same
// errors, exit codes, signals and forms of output.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/build"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/rehearse"
)

// An App is the process that one command runs in.
type App struct {
	stdin          *os.File
	stdout, stderr term.Screen
	// written is behind stdout. A command fails if a write there did, so it need not check each one.
	written checkedWriter
	// state is the user's state folder, for a command that has opened it.
	state service.Service

	// options has a flag for each option of a run, which sets it in spec.
	options *cobra.Command
	spec    runner.Spec
	// The rest are the values of other flags that several commands have.
	format, continues     string
	prompts               list
	quiet, detach, dryRun bool
}

// NewApp returns an App on the process's standard streams.
func NewApp() *App {
	a := &App{stdin: os.Stdin, stdout: term.NewScreen(os.Stdout), stderr: term.NewScreen(os.Stderr), written: checkedWriter{file: os.Stdout}}
	a.stdout.Writer = &a.written
	return a
}

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	rehearse.AgentMain()
	defer proc.Unprepare()
	a := NewApp()
	return a.Execute(a.root())
}

// Root returns the command tree, for generating manuals and completions.
func Root() *cobra.Command { return NewApp().root() }

func (a *App) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "reins",
		Short: "Run coding agents unattended, and know what happened",
		Long: `reins runs coding agents (Claude Code, Codex, Grok Build and others) unattended,
behind one contract. It supervises the process, turns each agent's stream into one
event stream, and reports the outcome, spend and changed files truthfully.`,
		Example: `  reins demo
  reins doctor
  reins run --agent claude "fix the failing test"
  git diff | reins run --access read "review this"
  reins jobs show last`,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	a.makeOptionFlags()
	group("Run agents:", a.runCommand(), a.flowCommand(), a.taskCommand(), a.batchCommand(), a.ingestCommand(), a.gardenCommand(),
		a.wrapCommand(), a.serveCommand(), a.mcpCommand(), a.demoCommand())
	group("See what happened:", a.jobsCommand(), a.spendCommand(), a.limitsCommand(), a.replayCommand())
	group("Set up:", a.initCommand(), a.trustCommand(), a.configCommand(), a.doctorCommand(), a.modelsCommand(), a.presetsCommand(),
		a.VersionCommand(root))
	return root
}

// VersionCommand gives root its --version, and returns the command that says the same.
func (a *App) VersionCommand(root *cobra.Command) *cobra.Command {
	root.Version = build.Read().String()
	return a.withJSON(&cobra.Command{
		Use:     "version",
		Short:   "Show which build this is",
		Example: fmt.Sprintf("  %[1]s version\n  %[1]s version --output json", root.Use),
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.answer(build.Read(), func() { a.Print(root.Use + " " + root.Version) })
		},
	})
}

// An Exit is the error of a command that has said all there is to say. It is the exit code, which may be 0.
type Exit int

func (e Exit) Error() string { return fmt.Sprint("exit ", int(e)) }

// Execute runs the command that the arguments of the process name, and returns its exit code.
func (a *App) Execute(root *cobra.Command) int {
	cobra.EnableCommandSorting = false
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.DisableSuggestions = true
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		parsed = err == nil
		return err
	}
	args := protectProse(root, slices.Clone(os.Args[1:]))
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	err = cmp.Or(err, a.written.err)
	if code, said := errors.AsType[Exit](err); said || err == nil {
		return int(code)
	}
	cause, ok := errors.AsType[*event.Cause](err)
	switch {
	case !ok && parsed:
		cause = &event.Cause{Code: event.AgentError, Message: err.Error()}
	case !ok:
		cause = explainMistake(cmd, err)
	}
	a.refuse(cmd, args, cause)
	return cause.ExitCode()
}

// wrongCall returns a refusal whose remedy is in the command's help.
func wrongCall(cmd *cobra.Command, format string, args ...any) *event.Cause {
	return event.Failf(event.Usage, format, args...).WithHint("see " + cmd.CommandPath() + " --help")
}

// withState returns a command's function that runs fn with the state folder open. Its runs read the settings files.
func (a *App) withState(fn func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := runner.Open("")
		if err != nil {
			return err
		}
		defer r.Close()
		r.Settings = true
		a.state = service.On(r)
		return fn(cmd, args)
	}
}

// exitDeadline is how long after a signal the process exits whatever it is doing,
// such as waiting for a reader of its output. The agent has been killed by then.
const exitDeadline = 30 * time.Second

// Interruptible returns a context that INT, TERM or HUP cancels, with a cause
// that names the signal. From then on, writing to a closed output returns an
// error instead of killing the process, and Ctrl-Z pauses the agents too.
func Interruptible() context.Context {
	proc.ShareSuspension()
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		cause := event.Failf(event.CancelledRun, "reins got signal %d (%v)", number, number)
		cause.Signal = int(number)
		cancel(cause)
		time.Sleep(exitDeadline)
		os.Exit(cause.ExitCode())
	}()
	return ctx
}
