package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

func (a *App) jobsSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send JOB TEXT",
		Short: "Give a running job a message",
		Long: `Give a message to the agent of a running job, and print how it is delivered:

  steered      the agent takes it within its turn
  queued       the session is resumed with it when the turn ends
  interrupted  with --now, the turn is stopped and the session resumed with it

A message that the job ends without delivering is named in its warnings.`,
		Example: `  reins jobs send last "leave the migrations alone"
  reins jobs send last --now "stop: that is the wrong branch"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return event.Failf(event.Usage, "%s takes a job and a message, but got %d arguments", cmd.CommandPath(), len(args)).
					WithHint(`put the message in quotes: reins jobs send last "use the new API"`)
			}
			return nil
		},
	}
	now := cmd.Flags().Bool("now", false, "stop the agent's turn, and resume its session with the message")
	return a.onJob(cmd, func(j job.Job) error {
		how, err := a.state.Jobs.Send(cmd.Context(), j.ID, cmd.Flags().Arg(1), *now)
		if err == nil {
			a.Print(string(how))
		}
		return err
	})
}

func (a *App) jobsCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel {JOB | --batch BATCH}",
		Short: "Stop a job, or what is left of a batch",
		Long: `Stop a queued or running job, and wait until it has ended. A job that has ended
already is left as it is. Its session and its changes stay.

With --batch, stop all the jobs of a batch that are queued, running or cut off.`,
		Example:           "  reins jobs cancel last\n  reins jobs cancel --batch last",
		ValidArgsFunction: a.completeJobs,
	}
	batch := cmd.Flags().String("batch", "", "stop what is left of this `BATCH`, or of the last one")
	cmd.RunE = a.withState(func(_ *cobra.Command, args []string) error {
		switch {
		case *batch == "" && len(args) == 1:
			return a.cancelJob(cmd.Context(), args[0])
		case *batch == "" || len(args) > 0:
			return event.Failf(event.Usage, "cancel takes one job, or --batch").WithHint(nameAJob)
		}
		id, err := a.state.FindBatch(*batch)
		if err != nil {
			return err
		}
		stopped, err := a.state.StopBatch(cmd.Context(), id)
		if err == nil {
			a.Remark("Cancelled %s of batch %s.", term.Plural(stopped, "job"), id)
		}
		return err
	})
	return cmd
}

func (a *App) cancelJob(ctx context.Context, ref string) error {
	j, err := a.state.Find(ref, false)
	if err != nil {
		return err
	}
	j, stopped, err := a.state.Stop(ctx, j.ID)
	if stopped {
		a.tellOutcome(*j.Result)
	} else if err == nil {
		a.Remark("Job %s had already ended: %s.", j.ID, j.State)
	}
	return err
}

func (a *App) jobsWaitCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "wait JOB",
		Short: "Wait for a job, and exit with its code",
		Long: `Wait until a job has ended, then print what reins run would have, and exit with
the job's code. Interrupting the wait leaves the job running.`,
		Example: `  job=$(reins run --detach "update the dependencies")
  reins jobs wait "$job" --output json`,
	})
	cmd.Flags().BoolVarP(&a.quiet, "quiet", "q", false, "leave out the line that gives the outcome")
	var timeout runner.Duration
	cmd.Flags().Var(&timeout, "timeout", "give up after this long, with exit 124, and leave the job running")
	return a.onJob(cmd, func(j job.Job) error {
		go a.tellIfPaused(j.ID)
		j, err := a.state.Wait(cmd.Context(), j.ID, time.Duration(timeout))
		if err != nil {
			return err
		}
		return a.printResult(*j.Result)
	})
}

// tellIfPaused says so, once, if the job is paused before the command ends.
func (a *App) tellIfPaused(id string) {
	for !a.state.Jobs.Paused(id) {
		time.Sleep(time.Second)
	}
	a.Remark("Job %[1]s is paused, as by Ctrl-Z. Let it go on with fg, or end it with reins jobs cancel %[1]s.", id)
}

func (a *App) jobsRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm JOB... | --batch BATCH",
		Short: "Delete jobs, with their worktrees and branches",
		Long: `Delete ended jobs and their child jobs, with their logs, worktrees and branches.
What they spent stays in reins spend, and branches on a remote stay too.

A job whose work is merged nowhere is kept, and the exit code is 4. A squash merge
counts as a merge. For a branch that was pushed, reins fetches from the remote to see.`,
		Example:           "  reins jobs rm k3x9q2 --force\n  reins jobs rm --batch last",
		ValidArgsFunction: a.completeJobs,
	}
	force := cmd.Flags().BoolP("force", "f", false, "also delete work that is merged nowhere")
	batch := cmd.Flags().String("batch", "", "delete the jobs of this `BATCH`")
	cmd.RunE = a.withState(func(_ *cobra.Command, refs []string) error {
		jobs, err := a.jobsToRemove(refs, *batch)
		if err != nil {
			return err
		}
		ctx := Interruptible()
		removed := 0
		for _, j := range jobs {
			if ctx.Err() != nil {
				return eventops.Interruption(ctx)
			}
			if kept := a.state.Remove(ctx, j, *force); kept != nil {
				err = Exit(a.tellCause(kept))
			} else {
				removed++
			}
		}
		a.Remark("Removed %s.", term.Plural(removed, "job"))
		return err
	})
	return cmd
}

// jobsToRemove returns the jobs that refs name, or those of a batch, newest first.
func (a *App) jobsToRemove(refs []string, batch string) (jobs []job.Job, err error) {
	if (len(refs) == 0) == (batch == "") {
		return nil, event.Failf(event.Usage, "reins jobs rm takes either jobs or --batch").WithHint(nameAJob)
	}
	if batch != "" {
		if batch, err = a.state.FindBatch(batch); err == nil {
			jobs, err = a.state.Jobs.List(job.Filter{Batch: batch})
		}
		return slices.DeleteFunc(jobs, func(j job.Job) bool { return j.Parent != "" }), err
	}
	for _, ref := range refs {
		j, err := a.state.Find(ref, false)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(jobs, func(other job.Job) bool { return other.ID == j.ID }) {
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}

func (a *App) jobsPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old jobs",
		Long: `Delete ended jobs with their logs, transcripts, snapshots and worktrees. They
can no longer be undone, but what they spent stays in reins spend. A job is
spared while its worktree holds work that is not merged, and a batch that has
runs to go keeps what it needs to continue.`,
		Example: "  reins jobs prune\n  reins jobs prune --older-than 7d",
		Args:    cobra.NoArgs,
	}
	age := runner.Duration(30 * 24 * time.Hour)
	cmd.Flags().Var(&age, "older-than", "delete the jobs that ended longer ago than this")
	cmd.Flags().Lookup("older-than").DefValue = "30d"
	all := cmd.Flags().Bool("all", false, "delete ended jobs of any age")
	cmd.MarkFlagsMutuallyExclusive("older-than", "all")
	cmd.RunE = a.withState(func(*cobra.Command, []string) error {
		before := ago(age)
		if *all {
			before = time.Now()
		}
		pruned, spared, err := a.state.Prune(cmd.Context(), before)
		for _, j := range spared {
			a.Remark("Spared job %s: its worktree is in use, or holds work that is not merged.", j.ID)
		}
		a.Remark("Pruned %s.", term.Plural(len(pruned), "job"))
		return err
	})
	return cmd
}
