package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

const (
	// jobsShown is how many jobs are listed unless --limit says otherwise.
	jobsShown = 20
	// nameAJob is the hint for a call that names too few or too many.
	nameAJob = `give an id from reins jobs, or "last"`
)

func (a *App) jobsCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "jobs",
		Short: "List jobs, and read, undo or cancel one",
		Long: `List jobs, newest first. Every run is a job.

A JOB is an id, the start of exactly one id, or "last". Inside a repository,
"last" is the last job that worked there or was started from there.

Off a terminal the list has no headings, and these fields between tabs: id,
state, cause, agent, time created, cost in dollars, folder, and name or prompt.
With --batch, a ninth field has the pull request or the branch.`,
		Example: `  reins jobs
  reins jobs --state failed --since 12h
  reins jobs --dir . --limit 0 --output json
  reins jobs --batch last
  reins jobs show last
  reins jobs logs k3x --follow`,
		Args:       cobra.NoArgs,
		SuggestFor: []string{"list", "ls", "status"},
	})
	var filter job.Filter
	var age runner.Duration
	flags := cmd.Flags()
	flags.StringVar((*string)(&filter.State), "state", "", "`STATE`: queued, running, done, failed or cancelled")
	flags.StringVar(&filter.Agent, "agent", "", "only jobs on the agent of this `NAME`")
	flags.StringVarP(&filter.Dir, "dir", "C", "", "only jobs in this `DIR` or below it")
	flags.StringVar(&filter.Batch, "batch", "", "only the jobs of this `BATCH`, or of the last one")
	flags.StringVar(&filter.Parent, "parent", "", "the child jobs of this `JOB`, which are otherwise left out")
	flags.Var(&age, "since", "only jobs younger than this, such as 12h or 7d")
	flags.IntVarP(&filter.Limit, "limit", "n", jobsShown, "list at most `N` jobs; 0 lists all")
	completeWith(cmd, "state", "queued", "running", "done", "failed", "cancelled")
	completeBy(cmd, "agent", completeAgents)
	cmd.RunE = a.withState(func(*cobra.Command, []string) error {
		filter.Since = ago(age)
		if err := a.resolveFilter(&filter); err != nil {
			return err
		}
		switch {
		case filter.Batch != "" && flags.NFlag() == 1 && a.stdout.Terminal:
			return a.printBatch(filter.Batch)
		case filter.Batch != "" && !flags.Changed("limit"):
			filter.Limit = 0
		}
		return a.listJobs(filter)
	})
	cmd.AddCommand(
		a.jobsShowCommand(), a.jobsLogsCommand(), a.jobsTranscriptCommand(), a.jobsDiffCommand(),
		a.jobsApplyCommand(), a.jobsPRCommand(), a.jobsUndoCommand(), a.jobsRedoCommand(),
		a.jobsSendCommand(), a.jobsCancelCommand(), a.jobsWaitCommand(), a.jobsRemoveCommand(), a.jobsPruneCommand(),
	)
	return cmd
}

// onJob makes cmd take a JOB as its first argument, and run fn on it. Unless cmd says otherwise, that is the only one.
func (a *App) onJob(cmd *cobra.Command, fn func(job.Job) error) *cobra.Command {
	cmd.ValidArgsFunction = a.completeJobs
	cmd.RunE = a.withState(func(_ *cobra.Command, args []string) error {
		if cmd.Args == nil && len(args) != 1 {
			return event.Failf(event.Usage, "%s takes one job, but got %d", cmd.CommandPath(), len(args)).WithHint(nameAJob)
		}
		onlyReads := slices.Contains([]string{"show", "logs", "transcript", "diff", "wait"}, cmd.Name())
		j, err := a.state.Find(args[0], onlyReads)
		if err != nil {
			return err
		}
		return fn(j)
	})
	return cmd
}

func (a *App) completeJobs(cmd *cobra.Command, args []string, _ string) (choices []string, _ cobra.ShellCompDirective) {
	// A shell has no place to show a failure.
	_ = a.withState(func(*cobra.Command, []string) error {
		jobs, err := a.state.Jobs.List(job.Filter{Limit: jobsShown})
		for _, j := range jobs {
			choices = append(choices, cobra.CompletionWithDesc(j.ID, string(j.State)+": "+term.Fit(jobTitle(j), 60)))
		}
		return err
	})(cmd, args)
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// ago returns the time that long before now, or the zero time for no age.
func ago(age runner.Duration) time.Time {
	if age == 0 {
		return time.Time{}
	}
	return time.Now().Add(-time.Duration(age))
}

// resolveFilter replaces what a person calls a job, a batch and a folder with what the store does.
func (a *App) resolveFilter(filter *job.Filter) (err error) {
	if filter.Limit < 0 {
		return event.Failf(event.Usage, "--limit is %d", filter.Limit).WithHint("give a number of jobs, or 0 for all")
	}
	if filter.Parent != "" {
		parent, err := a.state.Find(filter.Parent, true)
		if err != nil {
			return err
		}
		filter.Parent = parent.ID
	}
	if filter.Dir != "" {
		dir, err := filepath.Abs(filter.Dir)
		if err != nil {
			return err
		}
		filter.Dir = paths.Resolve(dir) // A folder that is gone may still have jobs.
	}
	if filter.Batch != "" {
		filter.Batch, err = a.state.FindBatch(filter.Batch)
	}
	return err
}

// printBatch prints the table and the summary with which a batch ended.
func (a *App) printBatch(id string) error {
	batch, err := a.state.Batch(id)
	if err != nil {
		return err
	}
	left := ""
	if batch.Left() > 0 {
		left = fmt.Sprintf(", %d left", batch.Left())
	}
	batchTable(batch.Jobs).write(a.stdout)
	a.Remark("%s", batchLine(batch.Summary, left))
	return nil
}

func (a *App) listJobs(filter job.Filter) error {
	limit := filter.Limit
	if limit > 0 {
		filter.Limit++ // One more tells whether any are left out.
	}
	jobs, err := a.state.Jobs.List(filter)
	if err != nil {
		return err
	}
	if limit > 0 && len(jobs) > limit {
		jobs = jobs[:limit]
		defer a.Remark("There are older jobs; --limit 0 lists all.")
	}
	switch {
	case !a.AsText():
		return a.PrintJSON(jobs)
	case len(jobs) == 0:
		a.Remark("No jobs.")
	case a.stdout.Terminal:
		jobsTable(jobs).write(a.stdout)
	default:
		for _, j := range jobs {
			cost := plainCost(resultOf(j).Spend.CostUSD)
			fields := []string{j.ID, string(j.State), causeCode(j), j.Agent, j.Created.Local().Format(time.RFC3339), cost, j.Dir, jobTitle(j)}
			if filter.Batch != "" {
				fields = append(fields, deliveredTo(j))
			}
			writeFields(a.stdout, fields...)
		}
	}
	return nil
}

func jobsTable(jobs []job.Job) *table {
	t := &table{headings: []string{"JOB", "STATE", "AGENT", ">AGE", ">TOOK", ">COST", ">FILES", "PROMPT"}}
	for _, j := range jobs {
		var took, files cell
		if !j.Started.IsZero() && j.State != job.Queued {
			took.text = term.Duration(cmp.Or(j.Finished, time.Now()).Sub(j.Started))
		}
		if n := len(resultOf(j).ChangedFiles); n > 0 {
			files.text = strconv.Itoa(n)
		}
		t.add(cell{j.ID, term.Bold}, outcomeCell(j), cell{text: j.Agent}, cell{roughly(time.Since(j.Created)), term.Dim}, took, costCell(j), files, cell{text: jobTitle(j)})
	}
	return t
}

// resultOf returns a job's result, or an empty one.
func resultOf(j job.Job) *event.Result { return cmp.Or(j.Result, &event.Result{}) }

func causeCode(j job.Job) string { return string(cmp.Or(resultOf(j).Cause, &event.Cause{}).Code) }

// deliveredTo returns a job's pull request, or else its branch.
func deliveredTo(j job.Job) string { return *cmp.Or(resultOf(j).PullRequest, &resultOf(j).Branch) }

func costCell(j job.Job) cell {
	if j.Rehearsed {
		return cell{"rehearsed", term.Dim}
	}
	return cell{text: term.Cost(resultOf(j).Spend)}
}

var stateMarks = map[job.State]cell{
	job.Queued: {"○", term.Dim}, job.Running: {"●", term.Cyan}, job.Done: {"✓", term.Green}, job.Failed: {"✗", term.Red}, job.Cancelled: {"■", term.Yellow},
}

// outcomeCell gives a job's state, or the cause of its failure.
func outcomeCell(j job.Job) cell {
	mark := stateMarks[j.State]
	if j.State == job.Failed {
		return cell{mark.text + " " + causeCode(j), mark.style}
	}
	return cell{mark.text + " " + string(j.State), mark.style}
}

// jobTitle says in one line what a job was for.
func jobTitle(j job.Job) string {
	title := cmp.Or(j.Name, j.Prompt)
	if j.Kind != "run" && j.Kind != "" {
		title = j.Kind + ": " + title
	}
	return strings.Join(strings.Fields(term.Line(title)), " ")
}

func plainCost(cost *float64) string {
	if cost == nil {
		return ""
	}
	return strconv.FormatFloat(*cost, 'f', 6, 64)
}

// roughly gives an age in its largest unit.
func roughly(age time.Duration) string {
	switch {
	case age < time.Minute:
		return fmt.Sprintf("%ds", max(0, age/time.Second))
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	}
	return fmt.Sprintf("%dd", age/(24*time.Hour))
}

// tilde shortens a path in the user's home folder.
func tilde(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", home+"/") {
		return "~" + path[len(home):]
	}
	return path
}
