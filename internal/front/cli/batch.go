package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/service"
)

func (a *App) batchCommand() *cobra.Command {
	cmd := a.withOptions(a.withJSON(&cobra.Command{
		Use:   "batch {FILE | --each DIR... | --continue BATCH}",
		Short: "Run many specs, a few at a time",
		Long: `Run the specs in FILE (- for standard input), one JSON object a line. Their keys are
the flags of run with underscores, and the flags given here are their defaults. The
whole file is checked before anything starts. With --each there is no file: one
--prompt or --prompt-file is run in each folder.

Runs that may write in one workspace take turns, unless they use --worktree. The
queue is stored: after a crash or Ctrl-C, --continue runs what is left.
It exits 0 when every run succeeded, and otherwise 1.`,
		Example: `  reins batch tasks.jsonl --jobs 8 --worktree
  reins batch tasks.jsonl --agent claude --total-budget 20 --output json >results.jsonl
  reins batch --each '~/src/*' --prompt "move to the new logger" --worktree
  reins batch --continue last --retry`,
	}))
	var options service.BatchOptions
	var each list
	flags := cmd.Flags()
	flags.Var(&each, "each", "run the prompt in this `DIR`, which may be a glob (repeats)")
	flags.IntVarP(&options.Jobs, "jobs", "j", 0, "run `N` at once (default 4)")
	flags.Float64Var(&options.TotalBudget, "total-budget", 0, "cap the whole batch at this cost in `USD`")
	flags.StringVar(&a.continues, "continue", "", "run what is left of the `BATCH` with this id, or the last one")
	flags.BoolVar(&options.Retry, "retry", false, "with --continue, also run the failed ones again")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "show no progress")
	flags.StringVar(&a.spec.Prompt, "prompt", "", "the `TEXT` of the prompt for --each")
	flags.StringVar(&a.spec.PromptFile, "prompt-file", "", "read the prompt for --each from this `FILE`")
	flags.StringVar(&a.spec.Flow.Path, "flow", "", "run this `FLOW` for each line or folder")
	a.inputFlag(cmd)
	cmd.RunE = a.withState(func(_ *cobra.Command, args []string) error {
		args, err := a.readOptions(cmd, args)
		if err = cmp.Or(err, aboveZero(cmd, "jobs", "total-budget"), a.checkBatchCall(cmd, args)); err != nil {
			return err
		}
		tasks, err := a.batchTasks(each, args, options.TotalBudget)
		if err != nil {
			return err
		}
		return a.runBatch(tasks, options)
	})
	return cmd
}

func (a *App) checkBatchCall(cmd *cobra.Command, args []string) (err error) {
	given := cmd.Flags().Changed
	switch each := given("each"); {
	case !each && (given("prompt") || given("prompt-file")):
		return wrongCall(cmd, "a prompt on the command line needs --each")
	case each && !slices.ContainsFunc([]string{"prompt", "prompt-file", "flow", "continue"}, given):
		return wrongCall(cmd, "--each needs --prompt, --prompt-file or --flow")
	case !each && ((a.continues == "") != (len(args) == 1) || len(args) > 1):
		return wrongCall(cmd, "batch takes one FILE, or --each, or --continue")
	case !each && slices.Contains(args, "-") && a.namesStdin():
		return wrongCall(cmd, "standard input cannot be both the specs and an attachment")
	case each && (given("dir") || given("resume")):
		return wrongCall(cmd, "--each starts a new run in each folder, so it takes no --dir or --resume")
	case given("retry") && a.continues == "":
		return wrongCall(cmd, "--retry needs --continue")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if a.continues != "" && !slices.Contains([]string{"continue", "retry", "jobs", "total-budget", "output", "quiet"}, flag.Name) {
			err = event.Failf(event.Usage, "a stored batch keeps its specs, so --%s would be ignored", flag.Name).WithHint("drop it, or start a new batch")
		}
	})
	return err
}

// batchTasks returns the tasks of a new batch.
func (a *App) batchTasks(each, args []string, totalBudget float64) ([]service.Task, error) {
	if err := a.readStdinIfNamed(); err != nil || a.continues != "" {
		return nil, err
	}
	if each == nil {
		name, text, err := a.ReadInput(args[0])
		if err != nil {
			return nil, err
		}
		return a.state.ReadBatch(name, text, a.spec, totalBudget)
	}
	// A shell makes further arguments of a glob that is not in quotes.
	tasks, files, err := a.state.Each(append(each, args...), a.spec, totalBudget)
	for _, file := range files {
		a.Remark("Skipping %s, which is not a folder.", file)
	}
	return tasks, err
}

func (a *App) runBatch(tasks []service.Task, options service.BatchOptions) (err error) {
	ctx := Interruptible()
	board := a.newBoard()
	options.Observer = board.observer()
	var summary service.Summary
	if a.continues == "" {
		summary, err = a.state.RunBatch(ctx, tasks, options)
	} else {
		summary, err = a.state.ContinueBatch(ctx, a.continues, options)
	}
	board.close(summary)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil && summary.Left() > 0:
		return Exit(eventops.Interruption(ctx).ExitCode())
	case summary.Succeeded < summary.Total:
		return Exit(1)
	}
	return Exit(0)
}
