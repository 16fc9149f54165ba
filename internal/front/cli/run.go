package cli

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/runner"
)

// runsJob makes cmd run one job, with the flags and the output of run. prepare completes the spec from its arguments.
func (a *App) runsJob(cmd *cobra.Command, prepare func(args []string) error) *cobra.Command {
	a.reportFlags(a.withOptions(cmd))
	cmd.Flags().BoolVar(&a.detach, "detach", false, "print the job's id and let it run in the background")
	cmd.RunE = a.withState(func(_ *cobra.Command, args []string) error {
		args, err := a.readOptions(cmd, args)
		if err == nil {
			err = prepare(args)
		}
		switch {
		case err != nil:
			return err
		case a.dryRun:
			lines, err := a.state.Outline(a.spec)
			a.Print(lines...)
			return err
		case a.detach && os.Getenv(detachedVar) == "":
			// It gets the text that we have read, so that Ctrl-C on a slow pipe starts no job on half a prompt.
			return detach(strings.NewReader(*cmp.Or(a.spec.Stdin, new(""))))
		}
		return a.runJob(runner.Options{})
	})
	return cmd
}

// runJob runs the spec, or goes on with the job of --continue, and reports it.
func (a *App) runJob(options runner.Options) error {
	ctx := Interruptible()
	r := a.newReport()
	if a.detach {
		r.detachOnceBegun(&options)
	} else {
		options.OnEvents = r.show
		options.Filter = r.shows
		options.RawText = true
	}
	if a.continues == "" {
		result, _ := a.state.Run(ctx, a.spec, options) // The result holds the error.
		return r.end(result)
	}
	j, err := a.state.Find(a.continues, false)
	if err != nil {
		r.progress.stop()
		return err
	}
	result, _ := a.state.Continue(ctx, j, a.spec, options)
	return r.end(result)
}

// withPrompt adds the flags of a command that takes a prompt.
func (a *App) withPrompt(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.spec.PromptFile, "prompt-file", "", "read the prompt from this `FILE`")
	cmd.Flags().Var(&a.prompts, "prompt", "the prompt, for `TEXT` that looks like a flag")
	return cmd
}

func (a *App) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PROMPT] [-- AGENT-ARGS]",
		Short: "Run an agent on a prompt",
		Long: `Run an agent on a prompt, which is the argument, --prompt-file or standard input.
Input piped beside a prompt is attached to it. Standard output gets the final
message, and standard error the progress.

Exit codes: 0 succeeded, 1 the agent failed, 2 wrong call, 3 set-up or sign-in,
4 a scope, check or push failed, 5 a cap was reached, 75 try again later, 124 timed out,
128+N cancelled by signal N.`,
		Example: `  reins run --agent claude "fix the failing test"
  git diff | reins run --access read "review this"
  reins run --only 'docs/**' --check 'make docs' --commit "document the new flag"
  reins run --resume last "now add a test for it"
  reins run --preset mixed --seat coder.high --wait 6h --output json --prompt-file task.md`,
	}
	return a.runsJob(a.withPrompt(cmd), a.takePrompt)
}

func (a *App) flowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flow FLOW [PROMPT]",
		Short: "Run a file of steps as one job",
		Long: `Run a flow: agents and commands in order, in loops or side by side, as one job in
one workspace. FLOW is a YAML file, or the name of one of your flows, of a built-in
one (task, plan, review) or of one in the checkout's .reins/flows. A PROMPT is the
input named task.

The whole file is checked before anything is spent. After a crash, a limit or a
failure, --continue repeats no step that has finished.`,
		Example: `  reins flow plan --check 'go test ./...' "add a --json flag"
  reins flow review --input base=main
  reins flow ./release.yaml --input version=1.4 --dry-run
  reins flow --continue last --budget 20`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return flow.Names(userfile.ConfigPath("flows"), ".reins/flows"), cobra.ShellCompDirectiveDefault
		},
	}
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "check the flow, print its steps, and run nothing")
	cmd.Flags().StringVar(&a.continues, "continue", "", "go on with the flow of this `JOB`")
	a.inputFlag(cmd)
	a.runsJob(a.withPrompt(cmd), func(args []string) error {
		if len(args) > 0 {
			a.spec.Flow.Path, args = args[0], args[1:]
		}
		switch {
		case a.spec.Flow.Path == "" && a.continues == "":
			return event.Failf(event.Usage, "no flow is named").WithHint("name a YAML file, or one of " + strings.Join(flow.Names(userfile.ConfigPath("flows")), ", "))
		case len(args)+len(a.prompts) == 0:
			return a.readStdinIfNamed()
		}
		return a.takePrompt(args)
	})
	cmd.MarkFlagsMutuallyExclusive("dry-run", "continue")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "detach")
	return cmd
}

func (a *App) taskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task [PROMPT]",
		Short: "Code, check, review and fix, as one job",
		Long: `A coder does the task, --check runs, and a reviewer reads the diff. While either
objects and rounds are left, a fixer gets the objection. It exits 0 only when the
check passes and the reviewer approves.

The seats are those of --preset. Without one, --agent fills all three.`,
		Example: `  reins task --preset mixed --check 'go test ./...' "add a --json flag"
  reins task --agent claude --rounds 2 --worktree --prompt-file issue.md`,
	}
	tier := cmd.Flags().String("tier", "medium", "the coder's `TIER`: low, medium or high")
	rounds := cmd.Flags().Int("rounds", 3, "check and review at most `N` times")
	completeWith(cmd, "tier", "low", "medium", "high")
	return a.runsJob(a.withPrompt(cmd), func(args []string) error {
		if err := aboveZero(cmd, "rounds"); err != nil {
			return err
		}
		a.spec.Flow.Path = flow.BuiltinPrefix + "task"
		a.spec.Inputs = map[string]string{"tier": *tier, "rounds": strconv.Itoa(*rounds)}
		return a.takePrompt(args)
	})
}

func (a *App) ingestCommand() *cobra.Command {
	return a.tendsWiki(&cobra.Command{
		Use:   "ingest SOURCE...",
		Short: "Fold sources into the repository's wiki",
		Long: `Have an agent fold sources into the repository's wiki. A source is a file, a folder,
git:diff (what is not committed), git:A..B (those commits), or - (standard input).`,
		Example: `  reins ingest docs/incident.md
  reins ingest git:v1.2.0..HEAD --guidance "only the storage layer" --commit
  gh pr view 42 --comments | reins ingest -`,
	})
}

func (a *App) gardenCommand() *cobra.Command {
	return a.tendsWiki(&cobra.Command{
		Use:   "garden",
		Short: "Tend the repository's wiki",
		Long: `Have an agent tend the repository's wiki: stale claims, duplicates, and the broken
links and orphan pages that reins finds for it. Links that stay broken are warned of.`,
		Example: "  reins garden\n  reins garden -C ~/src/app --commit --wait 4h --quiet",
	})
}

// tendsWiki makes cmd run the built-in flow of its own name.
func (a *App) tendsWiki(cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nThe wiki must have no uncommitted changes, and a change outside it fails the run."
	dir := cmd.Flags().String("wiki", "almanac", "the wiki's `DIR`, inside the workspace")
	guidance := cmd.Flags().String("guidance", "", "`TEXT` that says what to attend to this time")
	return a.runsJob(cmd, func(sources []string) error {
		a.spec.Flow.Path = flow.BuiltinPrefix + cmd.Name()
		a.spec.Inputs = map[string]string{"wiki": *dir, "guidance": *guidance}
		if cmd.Name() == "ingest" {
			a.spec.Inputs["sources"] = strings.Join(sources, "\n")
		} else if len(sources) > 0 {
			return event.Failf(event.Usage, "garden takes no arguments").WithHint("say what to attend to with --guidance")
		}
		if slices.Contains(sources, "-") {
			return a.readStdin()
		}
		return a.readStdinIfNamed()
	})
}
