package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
)

// batchRows is how many jobs one page of a batch has.
const batchRows = 200

type batchView service.BatchState

func (s *server) batchPage(w http.ResponseWriter, r *http.Request, b service.BatchState) error {
	p := paramsOf(r)
	from := min(int(p.position("from")), len(b.Jobs))
	if p.err != nil {
		return p.err
	}
	next := min(from+batchRows, len(b.Jobs))
	v := batchView(b)
	state, word := v.state()
	api := "/v1/batches/" + v.ID
	retriable := slices.ContainsFunc(v.Jobs, func(j job.Job) bool { return j.State == job.Failed }) && v.Failed > 0
	idle := !v.Running && !v.Delegated
	return render(w, http.StatusOK, layout(word+": batch "+v.ID, Main(Class("narrow"), g.Attr("data-live"),
		Header(Class("job"), ID("batch"), Data("state", word),
			Div(
				P(Class("crumbs"), backLink(""), g.Text(" / "), Code(line(v.ID))),
				H1(Class("clamp"), line(v.title())),
				P(Class("status"), pill(state, word), Span(Class("dim"), g.Textf("%d of %s ended", v.Total-v.Left(), term.Plural(v.Total, "job")))),
			),
			Div(Class("actions"), ID("actions"),
				g.If(idle && v.Left() > 0, button("continue", api+"/continue", "Continue", primary())),
				g.If(idle && retriable, button("retry", api+"/retry", "Retry the failed")),
				g.If(v.Left() > 0, button("cancel-batch", api+"/cancel", "Cancel the rest", asks("Really cancel?"))),
			),
		),
		told(),
		Progress(ID("progress"), Max(strconv.Itoa(v.Total)), Value(strconv.Itoa(v.Total-v.Left())), Aria("label", "Jobs that have ended")),
		v.tiles(),
		Section(Class("card rows"), ID("rows"), Aria("label", "Jobs"),
			g.Map(s.cards(r.Context(), b.Jobs[from:next]), card.batchRow),
			g.If(from == next, Div(Class("empty"), H2(g.Text("Its jobs are no longer stored")))),
			g.If(next < len(b.Jobs), A(ID("older"), Class("more"), Href(link("/batches/"+v.ID, nil, "from", strconv.Itoa(next))), stop(), g.Text("Later jobs"))),
		),
	), keys("Enter", "open", "Esc", "all jobs")))
}

// state returns the tone of the batch as a whole, and the word for it.
func (v batchView) state() (job.State, string) {
	switch {
	case v.Running:
		return job.Running, "running"
	case v.Left() > 0:
		return job.Cancelled, "stopped"
	case v.Failed > 0:
		return job.Failed, "ended"
	}
	return job.Done, "done"
}

// title is the prompt that all the jobs share, if they do.
func (v batchView) title() string {
	if len(v.Jobs) == 0 || slices.ContainsFunc(v.Jobs, func(j job.Job) bool { return j.Prompt != v.Jobs[0].Prompt }) {
		return "A batch of " + term.Plural(v.Total, "job")
	}
	return firstLine(v.Jobs[0].Prompt)
}

func (v batchView) tiles() g.Node {
	inState := map[job.State]int{}
	rehearsed := len(v.Jobs) > 0
	for _, j := range v.Jobs {
		inState[j.State]++
		rehearsed = rehearsed && j.Rehearsed
	}
	count := func(name string, state job.State, jobs int, note string) g.Node {
		return stateTile(name, state, jobs, link("/", nil, "batch", v.ID, "state", string(state)), note)
	}
	cost := dollars(v.Spend)
	note := term.Count(v.Spend.Tokens()) + " tokens"
	if v.TotalBudget > 0 {
		note = "of a budget of " + term.Dollars(v.TotalBudget)
	}
	if rehearsed {
		cost = "none"
		note = "the model was scripted"
	} else if v.Spend.Complete && v.Spend.Tokens() == 0 && v.Spend.CostUSD == nil {
		cost = term.Dollars(0)
	}
	return Section(Class("tiles"), ID("counts"), Aria("label", "Summary"),
		count("Done", job.Done, v.Succeeded, fmt.Sprint("of ", v.Total)),
		count("Failed", job.Failed, v.Failed, "or cancelled"),
		count("Left", job.Queued, v.Left(), fmt.Sprint(inState[job.Running], " running")),
		tile("card tile", "/spend", "Spend", cost, note),
	)
}

// batchRow is a job's row with its repository first, and below it where its work went.
func (c card) batchRow() g.Node {
	r := c.Outcome
	title := c.Place
	if !isPathOf(c.Name, c.Folder) {
		title += ": " + c.Title()
	}
	return Div(Class("delivery"), ID("delivery-"+c.ID),
		c.rowWith(title,
			g.If(c.State == job.Done && r.ChangedFiles != nil && len(r.ChangedFiles) == 0, Span(g.Text("no changes"))),
			g.If(r.Branch != "", Span(line(r.Branch))),
		),
		g.If(r.PullRequest != nil, P(webLink(orZero(r.PullRequest)))),
	)
}
