package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/internal/run/relay"
	"github.com/reins/reins/job"
)

// batchRowsShown is how many jobs the table at the end of a batch has.
const batchRowsShown = 50

// A board shows a batch: a line on standard output as each run ends, and on a
// terminal a live table of the running ones above a progress bar.
type board struct {
	*App
	liveArea
	// results stands for standard output. Both streams go through relays, so that no reader holds the batch up.
	results            term.Screen
	outRelay, errRelay *relay.Writer
	// said has the remarks so far, each of which is made once.
	said map[string]bool

	summary   service.Summary
	running   []*boardRow
	heldUntil time.Time
}

type boardRow struct {
	job, name, doing string
	began            time.Time
}

// nameWidth returns the columns that a run's name gets on a screen this wide.
func nameWidth(screen int) int { return min(22, screen/3) }

func (a *App) newBoard() *board {
	b := &board{App: a, results: a.stdout, outRelay: relay.NewWriter(a.stdout), errRelay: relay.NewWriter(a.stderr), said: map[string]bool{}}
	b.began = time.Now()
	b.screen = a.stderr
	b.screen.Writer = b.errRelay
	b.results.Writer = b.outRelay
	if a.stdout.Terminal && a.stderr.Terminal { // Lines and the table must reach it in order.
		b.results.Writer = &b.liveArea
	}
	return b
}

func (b *board) observer() service.Observer {
	return service.Observer{
		Began: func(summary service.Summary) {
			b.summary = summary
			b.say("batch %s: %d of %s to go", summary.ID, summary.Left(), term.Plural(summary.Total, "run"))
			if !b.quiet {
				b.start(b.status)
			}
		},
		Started: func(job, name string) {
			b.change(func() { b.running = append(b.running, &boardRow{job: job, name: name, began: time.Now()}) })
		},
		Progressed: func(job, line string) {
			if i := b.rowOf(job); i >= 0 {
				b.change(func() { b.running[i].doing = strings.TrimPrefix(line, "job "+job+": ") })
			}
		},
		Held: func(limit jobstore.Limit) {
			b.change(func() { b.heldUntil = limit.Until })
			b.say("holding back the runs on %s until %s: %s", limit.Agent, limit.Until.Local().Format("Mon 15:04:05"), limit.Cause.Code)
		},
		Waiting: func(why string) { b.say("waiting: %s", why) },
		Warned:  func(err error) { b.say("warning: %v", err) },
		Ended:   b.ended,
	}
}

func (b *board) rowOf(job string) int {
	return slices.IndexFunc(b.running, func(row *boardRow) bool { return row.job == job })
}

func (b *board) ended(result event.Result, summary service.Summary) {
	b.change(func() {
		b.summary = summary
		b.running = slices.DeleteFunc(b.running, func(row *boardRow) bool { return row.job == *result.Job })
	})
	words := firstLine(*cmp.Or(result.FinalMessage, new("")))
	if result.Cause != nil {
		words = firstLine(result.Cause.Error())
	}
	switch out, mark := b.results, statusMarks[result.Status]; {
	case !b.AsText():
		_ = writeJSON(out, result) // A relay never fails.
	case out.Styled:
		width, _ := out.Size()
		fmt.Fprintf(out, "%s %s %s  %s\n", out.Paint(mark.style, mark.text), term.Pad(term.Line(result.Name), nameWidth(width)),
			out.Paint(term.Dim, *result.Job), term.Fit(term.Line(words), width-nameWidth(width)-12))
	default:
		writeFields(out, string(result.Status), *result.Job, result.Name, words)
	}
}

func (b *board) say(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !b.quiet && !b.said[text] {
		b.said[text] = true
		fmt.Fprintln(&b.liveArea, b.screen.Paint(term.Dim, term.Line(text)))
	}
}

// status returns the table of the running jobs, as far as the screen has room, and the progress bar.
func (b *board) status(width, height int) (lines []string) {
	for i, row := range b.running {
		if i > 0 && i >= height-4 {
			lines = append(lines, b.screen.Paint(term.Dim, fmt.Sprintf("  and %d more", len(b.running)-i)))
			break
		}
		text := fmt.Sprintf("%s %s %6s %s", term.Pad(term.Line(row.name), nameWidth(width)), row.job, term.Duration(time.Since(row.began)), row.doing)
		lines = append(lines, b.spinning(row.began, "", text, width))
	}
	status := fmt.Sprintf("%d/%d", b.summary.Total-b.summary.Left(), b.summary.Total)
	if b.summary.Failed > 0 {
		status += fmt.Sprintf(" · %d failed", b.summary.Failed)
	}
	if cost := term.Cost(b.summary.Spend); cost != "" {
		status += " · " + cost
	}
	status += " · " + term.Duration(time.Since(b.began))
	if left := time.Until(b.heldUntil); left > 0 {
		status += " · held for " + term.Duration(left)
	}
	cells := max(min(30, width/3), 1)
	part := func(n int) int { return (n*cells + b.summary.Total - 1) / max(b.summary.Total, 1) }
	failed := part(b.summary.Failed)
	succeeded := part(b.summary.Failed+b.summary.Succeeded) - failed
	return append(lines, b.screen.Paint(term.Green, strings.Repeat("━", succeeded))+b.screen.Paint(term.Red, strings.Repeat("━", failed))+
		b.screen.Paint(term.Dim, strings.Repeat("─", cells-succeeded-failed))+" "+term.Fit(status, width-cells-2))
}

// close removes the live table, waits for the output, and sums the batch up.
func (b *board) close(summary service.Summary) {
	b.stop()
	_ = cmp.Or(b.errRelay.Close(), b.outRelay.Close()) // The app has kept the error of standard output.
	b.tellIfCutShort()
	if summary.Total > 0 && !b.quiet {
		stored, _ := b.state.Batch(summary.ID) // Without its jobs, the summary is all there is.
		jobs := stored.Jobs
		batchTable(jobs[:min(len(jobs), batchRowsShown)]).write(b.stderr)
		if len(jobs) > batchRowsShown {
			b.Remark("and %d more: reins jobs --batch %s", len(jobs)-batchRowsShown, summary.ID)
		}
		fmt.Fprintln(b.stderr, batchLine(summary, " in "+term.Duration(time.Since(b.began))))
		b.tellRemedies(jobs)
		if slices.ContainsFunc(jobs, func(j job.Job) bool { return j.State == job.Failed }) {
			b.Remark("run the failed ones again with reins batch --continue %s --retry", summary.ID)
		}
	}
	if summary.Left() > 0 {
		fmt.Fprintf(b.stderr, "%s left; go on with reins batch --continue %s\n", term.Plural(summary.Left(), "run"), summary.ID)
	}
}

// tellRemedies gives one hint for each kind of fault in the set-up, since a retry would meet it again.
func (b *board) tellRemedies(jobs []job.Job) {
	const setUpExit = 3
	told := map[event.Code]bool{}
	for _, j := range jobs {
		if j.State == job.Failed && j.Result.ExitCode == setUpExit && !told[j.Result.Cause.Code] {
			told[j.Result.Cause.Code] = true
			b.Remark("hint for job %s (%s): %s", j.ID, j.Result.Cause.Code, j.Result.Cause.Hint)
		}
	}
}

func batchLine(summary service.Summary, more string) string {
	return fmt.Sprintf("batch %s: %d succeeded, %d failed%s, %s", summary.ID, summary.Succeeded, summary.Failed, more, term.Spend(summary.Spend))
}

// batchTable says what became of each job of a batch. It names the jobs too, if several share a repository.
func batchTable(jobs []job.Job) *table {
	t := &table{headings: []string{"REPOSITORY", "OUTCOME", "BRANCH OR PULL REQUEST", ">SPEND", "JOB"}, uncut: true}
	repositories := map[string]bool{}
	for _, j := range jobs {
		repository := tilde(cmp.Or(j.Origin, j.Dir))
		repositories[repository] = true
		outcome, spend := outcomeCell(j), costCell(j)
		if j.State == job.Done && j.Result.ChangedFiles != nil && len(j.Result.ChangedFiles) == 0 && j.Result.PullRequest == nil {
			outcome.text += ", no changes"
		}
		if spend.text == "" && j.Result != nil && j.Result.Spend.Tokens() > 0 {
			spend.text = term.Count(j.Result.Spend.Tokens()) + " tokens"
		}
		t.add(cell{repository, term.Bold}, outcome, cell{text: deliveredTo(j)}, spend, cell{j.ID, term.Dim})
	}
	if len(repositories) < len(jobs) {
		t.headings = append(t.headings, "NAME")
		for i, j := range jobs {
			t.rows[i] = append(t.rows[i], cell{text: term.Fit(jobTitle(j), 40)})
		}
	}
	return t
}
