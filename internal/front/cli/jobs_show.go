package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

// clockLayout is how a time is shown to a person.
const clockLayout = "Mon 2 Jan 2006 15:04:05 MST"

// A jobState stands for the result of a job that has none yet.
type jobState struct {
	Job   string    `json:"job"`
	State job.State `json:"state,omitempty"`
}

func (a *App) jobsShowCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "show JOB",
		Short: "Show how a job ended, what it spent and what it changed",
		Long: `Show a job's result. The exit code is 0 however the job ended.

--output json prints the result as reins run does. For a job that has none yet
it prints {"job":ID,"state":STATE}.`,
		Example: "  reins jobs show last\n  reins jobs show k3x9q2 --output json",
	})
	return a.onJob(cmd, func(j job.Job) error {
		switch {
		case a.AsText():
			a.printJob(j)
			return a.printChildren(j)
		case j.Result != nil:
			return a.PrintJSON(j.Result)
		}
		return a.PrintJSON(jobState{j.ID, j.State})
	})
}

// printField prints a labelled value, unless it is empty. Its further lines are marked, so that none can pass for another field.
func (a *App) printField(label string, style term.Style, value string) {
	label = term.Pad(label, 10)
	for line := range strings.Lines(strings.TrimSpace(term.Text(value))) {
		fmt.Fprintln(a.stdout, a.stdout.Paint(term.Dim, label)+a.stdout.Paint(style, strings.TrimSuffix(line, "\n")))
		label = "        | "
	}
}

func (a *App) printJob(j job.Job) {
	state, mark := string(j.State), stateMarks[j.State]
	if a.stdout.Styled {
		state = mark.text + " " + state
	}
	if j.State == job.Failed {
		state += " (" + causeCode(j) + ")"
	}
	a.printField("job", term.Bold, j.ID)
	a.printField("state", mark.style, state)
	if cause := resultOf(j).Cause; cause != nil {
		a.printField("cause", "", cause.Message)
		if cause.RetryAt != nil {
			a.printField("resets", "", cause.RetryAt.Local().Format(clockLayout))
		}
		a.printField("hint", "", cause.Hint)
	}
	if j.Kind != "run" {
		a.printField("kind", "", j.Kind)
	}
	a.printField("name", "", j.Name)
	a.printField("parent", "", j.Parent)
	a.printField("batch", "", j.Batch)
	a.printField("prompt", "", j.Prompt)
	a.printField("agent", "", agentAndModel(j.Agent, j.Model))
	a.printField("session", "", j.SessionID)
	a.printField("folder", "", j.Dir)
	a.printField("created", "", j.Created.Local().Format(clockLayout)+", "+roughly(time.Since(j.Created))+" ago")
	if j.Result != nil {
		a.printField("took", "", took(j))
		a.printResultFields(j.Result)
	}
}

// took says how long a job that has ended ran. One that was cancelled in the queue never started.
func took(j job.Job) string { return term.Duration(j.Finished.Sub(cmp.Or(j.Started, j.Finished))) }

func (a *App) printResultFields(result *event.Result) {
	spend := term.Spend(result.Spend)
	if result.Rehearsed {
		spend += "; rehearsed, so not real"
	}
	a.printField("spend", "", spend)
	for _, pass := range result.Steps {
		name := placeOf(&event.Event{Step: pass.ID, Round: pass.Round})
		a.printField("step", "", fmt.Sprintf("%s: %s; %s", name, cmp.Or(string(pass.Cause), string(pass.Status)), term.Spend(pass.Spend)))
	}
	for i, attempt := range result.Attempts {
		if len(result.Attempts) > 1 && len(result.Steps) < 2 && attempt.Job == "" { // The table of children has the others.
			a.printField(fmt.Sprint("attempt ", i+1), "", fmt.Sprintf("%s, %s: %s; %s", agentAndModel(attempt.Agent, attempt.Model),
				attempt.Reason, cmp.Or(string(attempt.Cause), string(attempt.Status)), term.Spend(attempt.Spend)))
		}
	}
	none := new("")
	a.printField("branch", "", result.Branch)
	a.printField("commit", "", result.Commit)
	a.printField("proposed", "", *cmp.Or(result.PullRequest, none))
	for _, file := range result.ChangedFiles {
		a.printField(string(file.Change), changeStyles[file.Change], term.Line(file.Path))
	}
	for _, work := range result.KilledWork {
		a.printField("killed", term.Yellow, work)
	}
	for _, warning := range result.Warnings {
		a.printField("warning", term.Yellow, warning)
	}
	a.printField("detail", "", *cmp.Or(result.Diagnostic, none))
	a.printField("message", "", *cmp.Or(result.FinalMessage, none))
}

// printChildren prints a table of a job's candidates and judges, if it has any.
func (a *App) printChildren(parent job.Job) error {
	children, err := a.state.Jobs.Children(parent.ID)
	if len(children) == 0 {
		return err
	}
	t := table{headings: []string{"JOB", "NAME", "AGENT", "OUTCOME", ">FILES", ">TOOK", "SPEND"}, uncut: !a.stdout.Terminal}
	for _, j := range children {
		row := []cell{{text: j.ID}, {text: j.Name}, {text: agentAndModel(j.Agent, j.Model)}}
		if j.Result == nil {
			t.add(append(row, cell{text: string(j.State)})...)
			continue
		}
		outcome := cell{cmp.Or(causeCode(j), string(j.Result.Status)), stateMarks[j.State].style}
		if slices.ContainsFunc(resultOf(parent).Candidates, func(c event.Candidate) bool { return c.Winner && c.Job == j.ID }) {
			outcome = cell{"winner", term.Bold}
		}
		t.add(append(row, outcome, cell{text: fmt.Sprint(len(j.Result.ChangedFiles))}, cell{text: took(j)}, cell{text: term.Spend(j.Result.Spend)})...)
	}
	a.Print("")
	t.write(a.stdout)
	return nil
}

func agentAndModel(agent, model string) string {
	if model == "" || model == agent {
		return agent
	}
	return agent + " (" + model + ")"
}

func (a *App) jobsLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print a job's log",
		Long: `Print a job's log, one entry a line: number, channel and text, between tabs.
The channels are output, tool, warning, error and status. --output events
prints the entries whole, as JSON.`,
		Example: "  reins jobs logs last --follow\n  reins jobs logs k3x9q2 --tail 20 --output events",
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing until the job ends")
	tail := cmd.Flags().Uint32("tail", 0, "start `N` entries from the end")
	a.OutputFlag(cmd, FormatEvents)
	return a.onJob(cmd, func(j job.Job) error {
		var after int64
		if cmd.Flags().Changed("tail") {
			last, err := a.state.Jobs.LastSeq(j.ID)
			if err != nil {
				return err
			}
			after = last - int64(*tail)
		}
		if *follow {
			go a.tellIfPaused(j.ID)
		} else {
			buffered := bufio.NewWriterSize(a.stdout.Writer, 64<<10)
			defer buffered.Flush()
			a.stdout.Writer = buffered
		}
		if a.AsText() {
			return a.state.Jobs.Events(cmd.Context(), j.ID, after, *follow, a.PrintEntry)
		}
		var whole []byte
		return a.state.Jobs.Lines(cmd.Context(), j.ID, after, *follow, func(_ int64, line []byte) error {
			whole = append(append(whole[:0], line...), '\n')
			_, err := exact{a.stdout}.Write(whole)
			return err
		})
	})
}

var channelStyles = map[string]term.Style{"output": term.Green, "tool": term.Cyan, "warning": term.Yellow, "error": term.Red, "status": term.Dim}

// PrintEntry prints one entry of a log, in the format of --output.
func (a *App) PrintEntry(e event.Event) error {
	if !a.AsText() {
		return a.PrintJSON(e)
	}
	channel := job.Channel(e)
	_, err := io.WriteString(a.stdout.Writer, a.stdout.Paint(term.Dim, strconv.FormatInt(e.Seq, 10))+"\t"+a.stdout.Paint(channelStyles[channel], channel)+"\t"+job.Text(e)+"\n")
	return err
}

func (a *App) jobsTranscriptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transcript JOB",
		Short: "Print the agent's raw stream",
		Long: `Print the raw stream of a job's last attempt, as the agent wrote it but with
secrets masked. reins replay reads it.`,
		Example: "  reins jobs transcript last | reins replay --dialect claude\n  reins jobs transcript k3x9q2 --attempt 1",
	}
	attempt := cmd.Flags().Int("attempt", 0, "print attempt `N`, counting from 1")
	return a.onJob(cmd, func(j job.Job) error {
		all, err := a.state.Jobs.Transcripts(j.ID)
		if err != nil {
			return err
		}
		if len(all) == 0 {
			return event.Failf(event.Usage, "job %s has no transcript: it has started no agent, or ran with --no-transcript", j.ID).
				WithHint("its log is in reins jobs logs " + j.ID)
		}
		last := all[len(all)-1].Attempt
		i := slices.IndexFunc(all, func(t jobstore.Transcript) bool { return t.Attempt == cmp.Or(*attempt, last) })
		if i < 0 {
			return event.Failf(event.Usage, "job %s has no attempt %d", j.ID, *attempt).WithHint(fmt.Sprintf("give --attempt from 1 to %d", last))
		}
		file, err := os.Open(all[i].Path)
		if err != nil {
			return err
		}
		defer file.Close()
		if len(all) > 1 {
			a.Remark("Attempt %d of %d: %s, in the dialect %s.", all[i].Attempt, last, all[i].Agent, all[i].Dialect)
		}
		a.stdout.Styled = false // It is no patch, but needs the same care.
		return a.PrintPatch(file)
	})
}
