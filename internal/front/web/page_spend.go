package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// maxDays is the longest period that the page of spend shows.
const maxDays = 366

func (s *server) spendPage(w http.ResponseWriter, r *http.Request) error {
	p := paramsOf(r)
	days := p.number("days", 7, maxDays)
	if p.err != nil {
		return p.err
	}
	c, chartErr := s.readChart(p, days, "")
	byDir, dirErr := s.store.Spend(startOfPeriod(days), jobstore.ByDir)
	if err := cmp.Or(chartErr, dirErr); err != nil {
		return err
	}
	period := func(length int) g.Node {
		name := term.Plural(length, "day")
		if length == 1 {
			name = "Today"
		}
		return chip(link("/spend", p.Values, "days", strconv.Itoa(length)), length == days, g.Text(name))
	}
	newestFirst := slices.Clone(c.days)
	slices.Reverse(newestFirst)
	total := c.of(all)
	return render(w, http.StatusOK, layout("Spend", Main(Class("narrow"),
		Header(Class("job"),
			Div(
				P(Class("crumbs"), backLink(""), g.Text(" / Spend")),
				H1(ID("total"), g.Text(total.Cost())),
				P(Class("dim"), g.Textf("%s, %s tokens", total.Note(), total.Tokens())),
			),
			Nav(Class("chips"), ID("periods"), Aria("label", "Period"), g.Map([]int{1, 7, 30, 90}, period)),
		),
		c.card("/spend", g.Text("Each day"), nil),
		g.If(total.Runs > 0, g.Group{
			totalsTable("by-agent", "Agent", g.Map(c.agents, func(agent string) g.Node {
				return c.of(agent).row(A(Href(link("/", nil, "agent", agent)), line(agent)))
			})),
			totalsTable("by-repository", "Repository", c.repositoryRows(byDir)),
			totalsTable("by-day", "Day", g.Map(newestFirst, func(d time.Time) g.Node { return c.on(d, all).row(g.Text(day(d))) })),
		}),
	), keys("Esc", "all jobs")))
}

// repositoryRows adds up the folders of each repository, and lists the largest sum first.
func (c chart) repositoryRows(byDir []job.Total) g.Node {
	sums := map[string]spendSum{}
	for _, total := range byDir {
		root, _ := workspace.Root(total.Key)
		root = cmp.Or(root, total.Key)
		sums[root] = sums[root].plus(total)
	}
	dirs := slices.Sorted(maps.Keys(sums))
	slices.SortStableFunc(dirs, func(a, b string) int { return cmp.Compare(c.measure(sums[b]), c.measure(sums[a])) })
	names := shortNames(dirs)
	return g.Map(dirs, func(dir string) g.Node {
		return sums[dir].row(A(Href(link("/", nil, "dir", dir)), Title(oneLine(dir)), line(names[dir])))
	})
}

func totalsTable(id, by string, rows g.Node) g.Node {
	heading := func(name string) g.Node { return Th(g.Attr("scope", "col"), g.Text(name)) }
	return Section(Class("card"), ID(id),
		Table(Class("totals"), THead(Tr(g.Map([]string{by, "Runs", "Tokens", "Cost"}, heading))), TBody(rows)),
	)
}

func (t spendSum) row(name g.Node) g.Node {
	return g.If(t.Runs > 0, Tr(TabIndex("-1"), stop(), Th(g.Attr("scope", "row"), name), Td(number(int(t.Runs))), Td(g.Text(t.Tokens())), Td(g.Text(t.Cost()))))
}
