package command

import (
	"cmp"
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/fleet"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take runs for the agents on this machine",
		Long: `Take runs for the agents that are installed on this machine, until a signal
comes. The agents are then stopped, and their runs start again on other workers.

Below --max-access full, a spec may have nothing that reaches beyond the sandbox, such
as env, args, writable or network. Each worker needs a state folder of its own ($REINS_HOME).`,
		Example: "  reins-fleet worker\n  reins-fleet worker --jobs 8 --max-access read --address temporal.example.com:7233",
		Args:    cobra.NoArgs,
	}
	var options fleet.WorkerOptions
	cmd.Flags().IntVarP(&options.Jobs, "jobs", "j", 4, "work on up to `N` runs at once")
	cmd.Flags().StringVar(&options.Name, "name", "", "the worker's `NAME` in status (default: the host's)")
	cmd.Flags().StringVar((*string)(&options.MaxAccess), "max-access", string(event.AccessWorkspace), "the highest `LEVEL` to grant: read, workspace or full")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if options.Jobs < 1 {
			return event.Failf(event.Usage, "--jobs is %d", options.Jobs).WithHint("give 1 or more")
		}
		a.settings.Log = os.Stderr
		a.settings.Hidden, err = hideSettings()
		if err != nil {
			return event.Failf(event.StartFailed, "Temporal's settings could not be kept from the agents: %v", err).
				WithHint("give certificates by their paths, and not as data")
		}
		host, err := os.Hostname()
		options.Name = cmp.Or(options.Name, host)
		return cmp.Or(err, eventops.CheckAccess(options.MaxAccess))
	}
	cmd.RunE = a.connected(func(ctx context.Context, _ []string) error { return a.client.Work(ctx, options) })
	return cmd
}

// settingsVariable names the descriptor on which a worker finds Temporal's settings.
const settingsVariable = "REINS_FLEET_SETTINGS_FD"

// hideSettings takes Temporal's variables out of the process's environment, and
// returns them. Unsetting them would not do, since an agent can read what its
// ancestors started with, in /proc or with ps. So the process replaces itself,
// and passes them on in a pipe.
func hideSettings() ([]string, error) {
	if fd, err := strconv.Atoi(os.Getenv(settingsVariable)); err == nil {
		pipe := os.NewFile(uintptr(fd), "settings")
		defer pipe.Close()
		text, err := io.ReadAll(pipe)
		return strings.Split(string(text), "\x00"), cmp.Or(err, os.Unsetenv(settingsVariable))
	}
	var hidden, kept []string
	for _, pair := range os.Environ() {
		if strings.HasPrefix(pair, "TEMPORAL_") {
			hidden = append(hidden, pair)
		} else {
			kept = append(kept, pair)
		}
	}
	self, err := os.Executable()
	if err != nil || len(hidden) == 0 {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	_ = w.SetWriteDeadline(time.Now().Add(5 * time.Second)) // Nobody reads yet, so it must all fit.
	_, err = w.WriteString(strings.Join(hidden, "\x00"))
	if err = cmp.Or(err, w.Close()); err != nil {
		return nil, err
	}
	fd, err := syscall.Dup(int(r.Fd())) // The copy stays open across exec.
	if err != nil {
		return nil, err
	}
	return nil, syscall.Exec(self, os.Args, append(kept, settingsVariable+"="+strconv.Itoa(fd)))
}
