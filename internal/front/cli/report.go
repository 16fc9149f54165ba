package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/parse/mask"
)

const (
	// reportsResult marks a command whose output is a run's, so that even a call that is refused prints a result.
	reportsResult = "reports-result"
	// filesShown is how many changed files are listed before the outcome.
	filesShown = 10
)

// reportFlags adds the --output and --quiet of a run to cmd.
func (a *App) reportFlags(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{reportsResult: "yes"}
	a.OutputFlag(cmd, FormatJSON, FormatEvents)
	cmd.Flags().BoolVarP(&a.quiet, "quiet", "q", false, "show no progress")
}

// A report shows one run: its output on standard output and its progress on standard error.
type report struct {
	*App
	progress *progress
	buffer   []byte
}

func (a *App) newReport() *report {
	a.quiet = a.quiet || a.detach
	return &report{App: a, progress: newProgress(a.stderr, a.quiet)}
}

// shows reports whether show would do anything with an event.
func (r *report) shows(e *event.Event) bool {
	return r.format == FormatEvents || !r.quiet && (r.stderr.Styled || e.Progress != "")
}

// show takes the run's events in order.
func (r *report) show(events []event.Event) {
	if r.format == FormatEvents {
		if r.stdout.Terminal {
			r.progress.stop()
		}
		r.buffer = r.buffer[:0]
		for i := range events {
			r.buffer = append(events[i].AppendJSON(r.buffer), '\n')
		}
		_, _ = exact{r.stdout}.Write(r.buffer) // The result tells of an error.
	}
	if !r.quiet {
		r.progress.show(events)
	}
}

// end shows the result, after its events, and returns the command's error.
func (r *report) end(result event.Result) error {
	r.progress.stop()
	return r.printResult(result)
}

// printResult returns the run's exit code, even if its output could not be written.
func (a *App) printResult(result event.Result) Exit {
	switch {
	case a.format == FormatJSON:
		_ = a.PrintJSON(result) // The error is told of below.
	case a.AsText() && result.FinalMessage != nil && *result.FinalMessage != "":
		fmt.Fprintln(exact{a.stdout}, strings.TrimSuffix(*result.FinalMessage, "\n"))
	}
	a.tellIfCutShort()
	if a.quiet && a.AsText() { // Nothing else would tell of a lost file or a refusal.
		for _, warning := range result.Warnings {
			fmt.Fprintln(a.stderr, "reins: warning:", term.Line(warning))
		}
	}
	if result.Cause != nil && (!a.quiet || a.AsText()) {
		a.tellCause(result.Cause)
	}
	if !a.quiet && (result.Job != nil || len(result.Attempts) > 0) {
		a.tellOutcome(result)
	}
	return Exit(result.ExitCode)
}

func (a *App) tellIfCutShort() {
	if a.written.err != nil {
		fmt.Fprintf(a.stderr, "reins: the output was cut short: %v\n", a.written.err)
	}
}

// refuse reports a command that ended before it had a result.
func (a *App) refuse(cmd *cobra.Command, args []string, cause *event.Cause) {
	// The message may quote any argument, and those of --env name their own secrets.
	masker := mask.New(mask.FromEnv(append(os.Environ(), args...)))
	cause.Message, cause.Hint = masker.String(cause.Message), masker.String(cause.Hint)
	a.tellCause(cause)
	if cmd.Annotations[reportsResult] == "" {
		return
	}
	// The parser may have stopped at a wrong flag before it came to --output.
	cmd.Flags().ParseErrorsAllowlist.UnknownFlags = true
	_ = cmd.Flags().ParseAll(args, func(flag *pflag.Flag, value string) error {
		if flag.Name == "output" {
			_ = flag.Value.Set(value)
		}
		return nil
	})
	result := event.NewResult()
	result.Fail(cause)
	last := eventops.Closing(result, event.Plain)
	last.Seq = 1
	switch a.format { // The exit code is the refusal's, whether or not this can be written.
	case FormatJSON:
		_ = a.PrintJSON(result)
	case FormatEvents:
		fmt.Fprintf(exact{a.stdout}, "%s\n", last.AppendJSON(nil))
	}
}

// tellCause says why something failed, and what to do. It returns the exit code for that.
func (a *App) tellCause(err error) int {
	cause, screen := event.CauseOf(err, event.AgentError), a.stderr
	// Further lines are marked, so that none can pass for a command to a CI system.
	message := strings.ReplaceAll(term.Text(strings.TrimSpace(cause.Message)), "\n", "\n  | ")
	fmt.Fprintln(screen, screen.Paint(term.Red, "reins:"), message)
	if cause.RetryAt != nil {
		fmt.Fprintln(screen, screen.Paint(term.Dim, "resets:"), cause.RetryAt.Local().Format("Mon 2 Jan 15:04:05 MST"))
	}
	if cause.Hint != "" {
		fmt.Fprintln(screen, screen.Paint(term.Dim, "hint:"), term.Line(cause.Hint))
	}
	return cause.ExitCode()
}

// tellOutcome lists a run's changed files, and ends with the line that gives its outcome, time, spend and job.
func (a *App) tellOutcome(result event.Result) {
	screen := a.stderr
	for i, file := range result.ChangedFiles {
		if i == filesShown {
			fmt.Fprintf(screen, "  and %d more\n", len(result.ChangedFiles)-i)
			break
		}
		fmt.Fprintf(screen, "  %s %s\n", screen.Paint(changeStyles[file.Change], term.Pad(string(file.Change), 8)), term.Line(file.Path))
	}

	mark := statusMarks[result.Status]
	outcome, separator := string(result.Status), ", "
	if screen.Styled {
		outcome, separator = mark.text+" "+outcome, " · "
	}
	if result.Status == event.Failed {
		outcome += " (" + string(result.Cause.Code) + ")"
	}
	line := screen.Paint(term.Bold+";"+mark.style, outcome)
	if result.DurationMS != nil {
		line += " in " + term.Duration(time.Duration(*result.DurationMS)*time.Millisecond)
	}
	details := []string{"", term.Spend(result.Spend)}
	if result.ChangedFiles != nil {
		details = append(details, term.Plural(len(result.ChangedFiles), "file")+" changed")
	}
	if result.Branch != "" {
		details = append(details, "branch "+result.Branch)
	}
	if result.PullRequest != nil {
		details = append(details, *result.PullRequest)
	}
	if result.Job != nil {
		details = append(details, "job "+*result.Job)
	}
	fmt.Fprintln(screen, line+screen.Paint(term.Dim, term.Line(strings.Join(details, separator))))
}

var (
	changeStyles = map[event.ChangeKind]term.Style{event.Added: term.Green, event.Modified: term.Yellow, event.Deleted: term.Red}
	statusMarks  = map[event.Status]cell{event.Succeeded: {"✓", term.Green}, event.Cancelled: {"■", term.Yellow}, event.Failed: {"✗", term.Red}}
)
