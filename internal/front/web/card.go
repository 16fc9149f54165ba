package web

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
)

// A card is a job with the words that the pages use for it.
type card struct {
	job.Job
	// Outcome is its result, which is empty until it has one.
	Outcome event.Result
	Wait    service.Wait
	// Folder is where it was asked to work. Place is the end of that, with as much as tells it from the other folders on the page.
	Folder, Place string
}

func cardOf(j job.Job) card {
	return card{Job: j, Outcome: orZero(j.Result), Folder: cmp.Or(j.Origin, j.Dir)}
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }

// cards returns the cards of the jobs on one page, with their waits and places.
func (s *server) cards(ctx context.Context, jobs []job.Job) (cards []card) {
	var folders []string
	for _, j := range jobs {
		cards = append(cards, cardOf(j))
		folders = append(folders, cardOf(j).Folder)
	}
	names := shortNames(folders)
	for i, wait := range s.service.Waits(ctx, jobs) {
		cards[i].Wait = wait
		cards[i].Place = names[folders[i]]
	}
	return cards
}

// shortNames returns, for each folder, the shortest end of its path that no other has.
func shortNames(folders []string) map[string]string {
	folders = slices.Compact(slices.Sorted(slices.Values(folders)))
	names := map[string]string{}
	for _, folder := range folders {
		names[folder] = folder
		for cut := strings.LastIndexByte(folder, '/'); cut >= 0; cut = strings.LastIndexByte(folder[:cut], '/') {
			if !slices.ContainsFunc(folders, func(other string) bool { return other != folder && strings.HasSuffix(other, folder[cut:]) }) {
				names[folder] = cmp.Or(folder[cut+1:], folder)
				break
			}
		}
	}
	return names
}

// isPathOf reports whether a job's name only repeats its folder, as in a batch over folders.
func isPathOf(name, folder string) bool {
	return name != "" && filepath.Base(name) == filepath.Base(folder)
}

func firstLine(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(first)
}

// Title says what the job is for.
func (c card) Title() string {
	if isPathOf(c.Name, c.Folder) && c.Batch != "" {
		return cmp.Or(firstLine(c.Prompt), c.Name)
	}
	return cmp.Or(c.Name, firstLine(c.Prompt), c.Kind)
}

// IsFlow reports whether the job has steps, each with an agent and an access of its own.
func (c card) IsFlow() bool { return c.Kind == "flow" || c.Kind == "task" }

// Agents names who did the work. For a flow, that is known once it has ended.
func (c card) Agents() string {
	if !c.IsFlow() {
		return c.Agent
	}
	var agents []string
	for _, a := range c.Outcome.Attempts {
		if !slices.Contains(agents, a.Agent) {
			agents = append(agents, a.Agent)
		}
	}
	return strings.Join(agents, ", ")
}

// Standing is the word for the job's state.
func (c card) Standing() (job.State, string) {
	if c.State == job.Running && c.Wait.Why != "" {
		return job.Queued, "waiting"
	}
	return c.State, string(c.State)
}

// Waiting says what the job waits for and until when, or is "".
func (c card) Waiting() string {
	text := c.Wait.Why
	if !c.Wait.Until.IsZero() {
		text += " until " + strings.NewReplacer("Today", "today", "Tomorrow", "tomorrow").Replace(when(c.Wait.Until))
	}
	if c.awaitsContinue() {
		text += "; continue the batch to run it"
	}
	return text
}

// awaitsContinue reports whether the job would run if its batch were continued. That of reins mcp cannot be.
func (c card) awaitsContinue() bool { return c.Wait.Stopped && c.Owner != runner.DelegatedOwner }

// Took is how long the job ran, or has been running.
func (c card) Took() string {
	if c.Started.IsZero() || c.State == job.Queued {
		return ""
	}
	return term.Duration(cmp.Or(c.Finished, time.Now()).Sub(c.Started))
}

// Cost is what an ended job cost, if it started an agent and that is real.
func (c card) Cost() string {
	if c.Rehearsed || !slices.ContainsFunc(c.Outcome.Attempts, jobstore.AgentRan) {
		return ""
	}
	return dollars(c.Outcome.Spend)
}

// dollars gives a cost and an estimate, either of which may be unknown. They may be only a part of the whole.
func dollars(spend event.Spend) string {
	if !spend.Complete && spend.Cost() == 0 { // Nothing of the cost is known.
		spend.CostUSD = nil
	}
	text := term.Cost(spend)
	if !spend.Complete && spend.CostUSD != nil && spend.EstimatedUSD == nil {
		text += "+"
	}
	return cmp.Or(text, "unknown")
}

// mentions reports whether the job's description holds all of the lower-case words, together with its whole prompt.
func (c card) mentions(words []string, prompt string) bool {
	cause := orZero(c.Outcome.Cause)
	parts := []string{c.ID, c.Name, prompt, c.Kind, c.Agent, c.Model, c.Folder, c.Batch, string(c.State), string(cause.Code), cause.Message}
	text := strings.ToLower(strings.Join(parts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (c card) rehearsedTag() g.Node {
	return g.If(c.Rehearsed, Span(Class("tag"), Title("The model was scripted, so nothing was spent"), g.Text("rehearsed")))
}

// rowWith is a link to the job, with more to say about it.
func (c card) rowWith(title string, about ...g.Node) g.Node {
	state, word := c.Standing()
	took, cost := c.Took(), c.Cost()
	if state == job.Queued || state == job.Cancelled {
		took = word
	}
	why := g.If(c.Wait.Why != "", Span(Class("why sentence"), line(c.Waiting())))
	if cause := c.Outcome.Cause; c.State == job.Failed {
		why = Span(Class("why"), badge(cause.Code), space(), line(cause.Message))
	}
	return A(Class("row"), ID("job-"+c.ID), Href(link("/jobs/"+c.ID, nil)), stop(), Data("state", word),
		icon(state), Span(Class("unseen"), g.Text(word)),
		Span(Class("what"),
			Span(Class("title"), B(line(title)), c.rehearsedTag()),
			Span(Class("about"),
				Code(g.Text(c.ID)),
				g.If(c.Kind != "run", Span(line(c.Kind))),
				g.If(c.Agents() != "", Span(line(c.Agents()))),
				g.If(len(c.Outcome.ChangedFiles) > 0, Span(g.Text(term.Plural(len(c.Outcome.ChangedFiles), "file")))),
				g.Group(about),
			),
			why,
		),
		Span(Class("figures"), Span(g.Text(took)), Small(g.If(cost == "unknown", g.Text("cost ")), g.Text(cost))),
	)
}
