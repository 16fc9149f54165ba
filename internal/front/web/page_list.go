package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

// searched is how many jobs one page of a search looks through.
const searched = 2000

// A listView is the list of jobs.
type listView struct {
	query url.Values
	// stored counts all the jobs. selected counts those that the filter selects, whatever its state and
	// words, and recent those of them that ended in the last 24 hours.
	stored, selected, recent counts
}

type counts []jobstore.Count

// in returns the number of jobs in a state, or of all for "".
func (cs counts) in(state job.State) (jobs int) {
	for _, c := range cs {
		if state == "" || c.State == state {
			jobs += c.Jobs
		}
	}
	return jobs
}

func (s *server) listPage(w http.ResponseWriter, r *http.Request) error {
	p := paramsOf(r)
	filter := p.filter()
	if p.err != nil {
		return p.err
	}
	v := listView{query: p.Values}
	countsErr := s.count(&v, filter)
	rows, rowsErr := s.listRows(r.Context(), v, filter)
	spent, spendErr := s.readChart(p, chartDays, filter.Agent)
	limits, limitsErr := s.store.Limits()
	if err := cmp.Or(rowsErr, countsErr, spendErr, limitsErr); err != nil {
		return err
	}
	title := "Jobs"
	if running := v.selected.in(job.Running); running > 0 {
		title = fmt.Sprintf("%d running", running)
	}
	return render(w, http.StatusOK, layout(title, Main(g.Attr("data-live"),
		H1(Class("unseen"), g.Text("Jobs")),
		v.tiles(spent.on(time.Now(), all)),
		told(),
		Div(Class("columns"),
			Section(Class("card"), Aria("label", "Jobs"), g.If(len(v.stored) > 0, v.filters()), rows),
			Aside(
				Section(Class("card pad"), ID("limits"),
					H2(g.Text("Limits")),
					g.Map(limits, limitNotice),
					g.If(len(limits) == 0, dim("No agent is held back by a limit.")),
				),
				spent.card("/", g.Group{g.Text("Spend "), Small(g.Textf("%d days", chartDays))}, P(A(Href("/spend"), g.Text("By day, agent and repository")))),
			),
		),
	), keys("Enter", "open", "/", "filter")))
}

func (s *server) count(v *listView, filter job.Filter) error {
	var storedErr, selectedErr, recentErr error
	v.stored, storedErr = s.store.Counts(job.Filter{})
	filter.State = ""
	filter.After = ""
	v.selected = v.stored
	if filter != (job.Filter{}) {
		v.selected, selectedErr = s.store.Counts(filter)
	}
	filter.EndedSince = time.Now().Add(-24 * time.Hour)
	v.recent, recentErr = s.store.Counts(filter)
	return cmp.Or(storedErr, selectedErr, recentErr)
}

// listRows returns the page's jobs, by day. Without a filter the running ones
// come first, however many are queued behind them.
func (s *server) listRows(ctx context.Context, v listView, filter job.Filter) (g.Node, error) {
	words, limit := strings.Fields(strings.ToLower(v.query.Get("q"))), pageSize
	var running []job.Job
	if len(words) > 0 {
		limit = searched
	} else if filter == (job.Filter{}) {
		running, _, _ = s.page(job.Filter{State: job.Running}, pageSize) // The next listing fails too.
	}
	jobs, next, err := s.page(filter, limit)
	jobs = slices.DeleteFunc(jobs, func(j job.Job) bool {
		if len(words) > 0 {
			return !cardOf(j).mentions(words, s.service.Prompt(j))
		}
		return slices.ContainsFunc(running, func(shown job.Job) bool { return shown.ID == j.ID })
	})
	if len(jobs) > pageSize {
		jobs = jobs[:pageSize]
		next = new(jobs[pageSize-1].Cursor())
	}
	var rows g.Group
	var above string
	for i, c := range s.cards(ctx, append(running, jobs...)) {
		heading := day(c.Created)
		if i < len(running) {
			heading = "Running now"
		}
		rows = append(rows, g.If(heading != above, H2(Class("day"), ID("day-"+heading), g.Text(heading))), c.row())
		above = heading
	}
	if len(rows) == 0 {
		rows = append(rows, v.noJobs(next != nil))
	}
	if next != nil {
		rows = append(rows, A(ID("older"), Class("more"), Href(link("/", v.query, "cursor", *next)), stop(), g.Text("Older jobs")))
	}
	return rows, err
}

func (v listView) tiles(today spendSum) g.Node {
	queued := "none queued"
	if n := v.selected.in(job.Queued); n > 0 {
		queued = fmt.Sprintf("%d queued", n)
	}
	within := func(state job.State, ended string) string {
		return link("/", v.query, "cursor", "", "q", "", "state", string(state), "ended", ended)
	}
	spent := today.Note()
	if v.query.Get("batch")+v.query.Get("dir") != "" {
		spent += ", on the whole machine"
	}
	return Section(Class("tiles"), Aria("label", "Summary"),
		stateTile("Running", job.Running, v.selected.in(job.Running), within(job.Running, ""), queued),
		stateTile("Done", job.Done, v.recent.in(job.Done), within(job.Done, "24h"), "in the last 24 hours"),
		stateTile("Failed", job.Failed, v.recent.in(job.Failed), within(job.Failed, "24h"), "in the last 24 hours"),
		tile("card tile", "/spend", "Spend today", today.Cost(), spent),
	)
}

func (v listView) filters() g.Node {
	agents := map[string]bool{}
	for _, c := range v.stored {
		agents[c.Agent] = true
	}
	delete(agents, "")
	return Form(ID("filters"), Class("filters"), Action("/"), Role("search"),
		Label(Class("finder"), icon("search"),
			Input(ID("q"), Name("q"), Type("search"), Value(v.query.Get("q")), Placeholder("Filter jobs"), Aria("label", "Filter jobs"), AutoComplete("off")),
			Kbd(g.Text("/")),
		),
		Select(ID("agent"), Name("agent"), Aria("label", "Agent"),
			Option(Value(""), g.Text("All agents")),
			g.Map(slices.Sorted(maps.Keys(agents)), func(agent string) g.Node {
				return Option(Value(agent), g.If(agent == v.query.Get("agent"), Selected()), line(agent))
			}),
		),
		Nav(Class("chips"), Aria("label", "State"),
			g.Map([]job.State{"", job.Running, job.Queued, job.Done, job.Failed, job.Cancelled}, v.stateChip),
			g.Map([]string{"batch", "dir", "since", "ended"}, v.narrowing),
		),
	)
}

// stateChip has no count during a search, which looks through only a part of the jobs.
func (v listView) stateChip(state job.State) g.Node {
	name := string(state)
	count := g.If(v.query.Get("q") == "", Small(number(v.selected.in(state))))
	return chip(link("/", v.query, "cursor", "", "state", name), name == v.query.Get("state"), Span(Class("sentence"), g.Text(cmp.Or(name, "all"))), count)
}

// narrowing shows a filter that has no control of its own, if it is in force.
func (v listView) narrowing(name string) g.Node {
	value := v.query.Get(name)
	return g.If(value != "", A(Class("narrowing"), Href(link("/", v.query, "cursor", "", name, "")), Title("Remove this filter"),
		g.Textf("%s %s ×", name, oneLine(filepath.Base(value)))))
}

func (v listView) noJobs(olderExist bool) g.Node {
	if len(v.stored) > 0 {
		return Div(Class("empty"),
			H2(g.Text("No jobs match"), g.If(olderExist, g.Text(" among the latest"))),
			P(A(Href("/"), g.Text("Clear the filters"))),
		)
	}
	return Div(Class("empty"),
		H2(g.Text("No jobs yet")),
		dim("Every run on this machine appears here as it happens. The first of these needs no agent and no account."),
		Pre(g.Text("reins demo\nreins run \"fix the failing test\"")),
	)
}

func (c card) row() g.Node {
	return Div(Class("listed"), ID("listed-"+c.ID),
		c.rowWith(c.Title(), Span(Class("place"), Title(oneLine(c.Folder)), line(c.Place)), Span(g.Text(c.Created.Local().Format("15:04")))),
		g.If(c.Batch != "", A(Class("batch"), ID("batch-of-"+c.ID), Href(link("/batches/"+c.Batch, nil)), g.Text("batch "), line(c.Batch))),
	)
}

func limitNotice(l jobstore.Limit) g.Node {
	lead := "Resets "
	if l.Cause.RetryAt == nil {
		lead = "No reset stated. Assumed until "
	}
	return Div(Class("limit"),
		P(B(line(l.Agent)), space(), Span(Class("dim"), line(l.Model)), space(), badge(l.Cause.Code)),
		P(Class("dim clamp"), line(l.Cause.Message)),
		P(g.Text(lead), B(g.Text(when(l.Until)))),
	)
}
