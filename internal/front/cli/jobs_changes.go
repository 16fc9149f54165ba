package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// onChanges is onJob for a command that works on the job's changes. It ends by saying what those may lack.
func (a *App) onChanges(cmd *cobra.Command, fn func(job.Job) error) *cobra.Command {
	return a.onJob(cmd, func(j job.Job) error {
		err := fn(j)
		for _, caveat := range a.state.Caveats(j) {
			a.Remark("Note: %s.", caveat)
		}
		return err
	})
}

func (a *App) jobsDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff JOB",
		Short: "Print what a job changed, as a patch",
		Long: `Print what a job changed, as a patch for git apply. It holds the job's own
changes alone, whatever was uncommitted before it and whatever has changed
since. On a terminal its secrets are masked; in a pipe or a file it is exact.`,
		Example: "  reins jobs diff last\n  reins jobs diff last --stat\n  reins jobs diff k3x9q2 | git apply --check",
	}
	stat := cmd.Flags().Bool("stat", false, "sum up the change: each file with its number of changed lines")
	return a.onChanges(cmd, func(j job.Job) error {
		patch, w := io.Pipe()
		defer patch.Close()
		go func() {
			w.CloseWithError(a.state.Diff(cmd.Context(), j, w, workspace.DiffOptions{Stat: *stat, Masked: a.stdout.Terminal}))
		}()
		return a.PrintPatch(patch)
	})
}

func (a *App) jobsUndoCommand() *cobra.Command {
	return a.restores(workspace.UndoOptions{}, &cobra.Command{
		Use:   "undo JOB",
		Short: "Take a job's changes back",
		Long: `Put the files that a job changed back as they were just before it, uncommitted
edits and ignored files included. Commits and the index stay as they are. If one
of the files has changed since, nothing is touched and the exit code is 4.

Nothing is lost: reins jobs redo takes the undo back.`,
		Example: "  reins jobs undo last\n  reins jobs undo k3x9q2 --partial",
	})
}

func (a *App) jobsRedoCommand() *cobra.Command {
	return a.restores(workspace.UndoOptions{Redo: true}, &cobra.Command{
		Use:   "redo JOB",
		Short: "Take an undo back",
		Long: `Put the files that reins jobs undo restored as the job had left them. If one of
them has changed since, nothing is touched and the exit code is 4.`,
		Example: "  reins jobs redo last",
	})
}

// restores makes cmd undo or redo a job.
func (a *App) restores(opts workspace.UndoOptions, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&opts.Partial, "partial", false, "restore the files that can be, and name the others")
	removed, summary := event.Added, "Took back the changes of job %s to %s in %s."
	if opts.Redo {
		removed, summary = event.Deleted, "Made the changes of job %s again, to %s in %s."
	}
	return a.onChanges(a.withJSON(cmd), func(j job.Job) error {
		restored, err := a.state.Restore(Interruptible(), j, opts)
		if err != nil {
			return err
		}
		err = a.answer(restored.Changes, func() {
			for _, file := range restored.Changes {
				did := "restored"
				if file.Change == removed {
					did = "removed"
				}
				writeFields(a.stdout, did, file.Path)
			}
			a.tellChanged(summary, j, restored.Changes, restored.Root)
		})
		for _, note := range restored.Notes() {
			a.Remark("%s%s.", strings.ToUpper(note[:1]), note[1:])
		}
		return err
	})
}

// tellChanged sums up an undo, a redo or an apply. summary takes the job, the count of files and the folder.
func (a *App) tellChanged(summary string, j job.Job, changes []event.Change, root string) {
	if len(changes) == 0 {
		a.Remark("No file in %s was changed for job %s.", root, j.ID)
		return
	}
	a.Remark(summary, j.ID, term.Plural(len(changes), "file"), root)
}

func (a *App) jobsApplyCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "apply JOB",
		Short: "Merge a job's changes into the current checkout",
		Long: `Merge what a job changed, three-way, into the files of the current checkout. Nothing
is staged or committed. If any file conflicts, none is touched and the exit code is 4.

A job that resumed others in a worktree brings their changes too. For a job that was
undone, this is a redo.`,
		Example: "  reins jobs apply last",
	})
	return a.onChanges(cmd, func(j job.Job) error {
		applied, err := a.state.Apply(Interruptible(), j, ".")
		if err != nil {
			return err
		}
		return a.answer(applied.Changes, func() {
			for _, file := range applied.Changes {
				writeFields(a.stdout, string(file.Change), file.Path)
			}
			a.tellChanged("Applied job %s to %s in %s.", j, applied.Changes, applied.Root)
			if j.State != job.Done && j.Result.Cause != nil {
				a.Remark("Note: the job did not succeed (%s).", j.Result.Cause.Code)
			}
		})
	})
}

func (a *App) jobsPRCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pr JOB",
		Short: "Push a job's branch and open its pull request",
		Long: `Push the branch of a job that succeeded in a worktree, and open a draft pull request
through gh or glab, as --pr would have. If the branch has an open one, that is reused.
Standard output gets its URL. A job that had failed only to push has then succeeded.`,
		Example: "  reins jobs pr last",
	}
	return a.onJob(cmd, func(j job.Job) error {
		url, err := a.state.PullRequest(Interruptible(), j)
		if url != "" {
			a.Print(url)
		}
		return err
	})
}
