// Package command is the reins-fleet command.
package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/fleet"
	"github.com/reins/reins/internal/front/cli"
)

type app struct {
	*cli.App
	settings fleet.Settings
	// client is set for a command that has connected.
	client *fleet.Client
}

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	a := &app{App: cli.NewApp()}
	return a.Execute(a.root())
}

// Root returns the command tree, for generating manuals and completions.
func Root() *cobra.Command { return (&app{App: cli.NewApp()}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "reins-fleet",
		Short: "Run coding agents on many machines",
		Long: `reins-fleet runs the specs of reins batch on many machines, through Temporal.
A spec names a git repository in place of a folder. A worker checks it out, and
the outcome comes back as a result and a patch, or is pushed to a branch.

Temporal is found by --address, or else by its own settings: TEMPORAL_ADDRESS,
TEMPORAL_NAMESPACE, TEMPORAL_API_KEY, the TEMPORAL_TLS variables and temporal.toml.`,
		Example: `  reins-fleet worker --jobs 4
  reins-fleet submit specs.jsonl --wait
  reins-fleet status
  reins-fleet patch k3x9q2mfw7-1 | git apply`,
	}
	root.PersistentFlags().StringVar(&a.settings.Address, "address", "", "Temporal's `HOST:PORT` (default localhost:7233)")
	root.PersistentFlags().StringVar(&a.settings.Namespace, "namespace", "", "Temporal's namespace, by `NAME` (default \"default\")")
	root.AddCommand(a.workerCommand(), a.submitCommand(), a.waitCommand(), a.statusCommand(),
		a.logsCommand(), a.patchCommand(), a.cancelCommand(), a.VersionCommand(root))
	return root
}

// connected returns a command's function that runs fn with the client connected, and a context that signals cancel.
func (a *app) connected(fn func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) (err error) {
		ctx := cli.Interruptible()
		a.client, err = fleet.Dial(ctx, a.settings)
		if err != nil {
			return err
		}
		defer a.client.Close()
		return fn(ctx, args)
	}
}
