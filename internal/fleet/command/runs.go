package command

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/fleet"
	"github.com/reins/reins/internal/front/cli"
)

// watched is how many runs are waited for at once. Each is a long poll.
const watched = 200

func (a *app) submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit FILE",
		Short: "Queue the specs in a file",
		Long: `Queue the specs in FILE, one a line (- for standard input), and print each run's id.
A spec is that of reins batch, with repo, ref and push_branch in place of dir.
The whole file is checked first, and the files that it names are read here.

With --wait, it prints one result a line in place of the ids, as the runs end,
and exits 0 when every run succeeded, and otherwise 1.`,
		Example: `  echo '{"repo":"https://example.com/app.git","prompt":"fix the test"}' | reins-fleet submit - --wait`,
		Args:    cobra.ExactArgs(1),
	}
	wait := cmd.Flags().Bool("wait", false, "wait for the runs, and print their results")
	var orders []fleet.Order
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		name, text, err := a.ReadInput(args[0])
		if err == nil {
			orders, err = fleet.ReadOrders(name, text)
		}
		return err
	}
	cmd.RunE = a.connected(func(ctx context.Context, _ []string) error {
		var runs []string
		for _, order := range orders {
			for _, warning := range order.Warnings {
				a.Remark("Line %d: %s.", order.Line, warning)
			}
		}
		batch, err := a.client.Submit(ctx, orders, func(run string) {
			runs = append(runs, run)
			if !*wait {
				a.Print(run)
			}
		})
		if err != nil {
			return err
		}
		a.Remark("Queued %s as batch %s.", term.Plural(len(runs), "run"), batch)
		if !*wait {
			return nil
		}
		return a.await(ctx, runs, batch)
	})
	return cmd
}

func (a *app) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "wait RUN|BATCH...",
		Short:   "Wait for runs, and print their results",
		Long:    "Print one result a line, as the runs end. It exits 0 when every run succeeded,\nand otherwise 1.",
		Example: "  reins-fleet wait k3x9q2mfw7",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.connected(func(ctx context.Context, refs []string) error {
			found, whole, err := a.find(ctx, refs)
			var runs []string
			for _, status := range found {
				runs = append(runs, status.Run)
			}
			if err = cmp.Or(err, a.await(ctx, runs, strings.Join(refs, " "))); err != nil || whole {
				return err
			}
			return cli.Exit(1)
		}),
	}
}

// find returns the runs that refs name, and whether those are all that were submitted.
func (a *app) find(ctx context.Context, refs []string) (runs []fleet.Status, whole bool, err error) {
	whole = true
	for _, ref := range refs {
		found, missing, err := a.client.Find(ctx, ref)
		if err != nil {
			return nil, false, err
		}
		runs = append(runs, found...)
		if missing > 0 {
			a.Remark("The server lacks %s of batch %s: never queued, or no longer kept.", term.Plural(missing, "run"), ref)
			whole = false
		}
	}
	return runs, whole, nil
}

// await prints the results of runs, which refs names, as they end.
func (a *app) await(ctx context.Context, runs []string, refs string) (failed error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(watched)
	for _, run := range runs {
		group.Go(func() error {
			result, err := a.client.Wait(ctx, run)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if result.Cause != nil {
				failed = cli.Exit(1)
			}
			return a.PrintJSON(result)
		})
	}
	if err := group.Wait(); err != nil {
		return event.CauseOf(err, event.AgentError).WithHint("the runs go on: see reins-fleet wait " + refs + ", or reins-fleet cancel " + refs)
	}
	return failed
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [RUN|BATCH...]",
		Short: "Show where runs are, and what they wait for",
		Long: `Show where runs are. A queued one waits for a worker that has its agent, for a
free slot, or for a limit to reset. With no argument, show the runs that have
not ended and then the latest. --output json prints one object a line.`,
		Example: "  reins-fleet status\n  reins-fleet status k3x9q2mfw7 --output json",
	}
	limit := cmd.Flags().Uint16("limit", 50, "with no argument, show up to `N` runs; 0 for all")
	a.OutputFlag(cmd, cli.FormatJSON)
	cmd.RunE = a.connected(func(ctx context.Context, refs []string) error {
		runs, _, err := a.find(ctx, refs)
		if len(refs) == 0 {
			runs, err = a.client.List(ctx, int(*limit))
		}
		if err != nil {
			return err
		}
		var rows [][]string
		for _, s := range runs {
			rows = append(rows, []string{s.Run, string(s.State), s.Agent, s.Name, s.Detail})
			if !a.AsText() {
				err = cmp.Or(err, a.PrintJSON(s))
			}
		}
		if a.AsText() {
			a.PrintTable([]string{"RUN", "STATE", "AGENT", "NAME", "DETAIL"}, rows)
		}
		return err
	})
	return cmd
}

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs RUN",
		Short: "Print a run's events",
		Long: `Print the events of each try at a run, as reins jobs logs does. They stay on the
worker that made the try, which must be running to give them.`,
		Example: "  reins-fleet logs k3x9q2mfw7-1 --follow",
		Args:    cobra.ExactArgs(1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing until the run ends")
	a.OutputFlag(cmd, cli.FormatEvents)
	cmd.RunE = a.connected(func(ctx context.Context, args []string) error {
		return a.client.Logs(ctx, args[0], *follow, a.PrintEntry)
	})
	return cmd
}

func (a *app) patchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "patch RUN",
		Short:   "Print what a run changed, for git apply",
		Long:    "Print what an ended run changed, whatever its outcome. Standard error names the\ncommit that the patch applies to.",
		Example: "  reins-fleet patch k3x9q2mfw7-1 | git apply",
		Args:    cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			text, base, err := a.client.Patch(ctx, args[0])
			switch {
			case err != nil:
				return err
			case len(text) == 0:
				a.Remark("The run changed nothing.")
			default:
				a.Remark("The patch applies to commit %s.", base)
			}
			return a.PrintPatch(bytes.NewReader(text))
		}),
	}
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel RUN|BATCH...",
		Short:   "Stop runs",
		Long:    "Ask runs to stop. Those that have ended are left as they are. What an agent has\ndone so far stays in its run's patch, and is not pushed.",
		Example: "  reins-fleet cancel k3x9q2mfw7-1",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.connected(func(ctx context.Context, refs []string) error {
			runs, _, err := a.find(ctx, refs)
			asked := 0
			// Queued runs go first, or they would start in the slots that the others free.
			for _, queued := range []bool{true, false} {
				for _, s := range runs {
					if !s.State.Ended() && (s.WaitingFor != "") == queued {
						err = cmp.Or(err, a.client.Cancel(ctx, s.Run))
						asked++
					}
				}
			}
			if err == nil {
				a.Remark("Cancelling %s; %d had ended.", term.Plural(asked, "run"), len(runs)-asked)
			}
			return err
		}),
	}
}
