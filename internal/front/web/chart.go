package web

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

const (
	chartDays = 14
	// colours is how many agents the style sheet has a colour for.
	colours = 6
	// all stands for every day, or every agent.
	all = "*"
)

// A spendSum adds up totals without taking an unknown cost for none.
type spendSum struct {
	Runs, Unknown, partial, tokens int64
	cost, estimate                 float64
}

func (t spendSum) plus(total job.Total) spendSum {
	t.Runs += total.Runs
	t.Unknown += total.UnknownCost
	t.partial += total.PartialCost
	t.tokens += total.Tokens()
	t.cost += orZero(total.CostUSD)
	t.estimate += orZero(total.EstimatedUSD)
	return t
}

// Cost gives the sum in dollars.
func (t spendSum) Cost() string {
	spend := event.Spend{Complete: t.Unknown+t.partial == 0, CostUSD: &t.cost}
	if t.estimate > 0 {
		spend.EstimatedUSD = &t.estimate
	}
	return dollars(spend)
}

// Tokens gives the sum of the tokens that were reported.
func (t spendSum) Tokens() string {
	if t.Runs > 0 && t.tokens == 0 {
		return "unknown"
	}
	return term.Count(t.tokens)
}

// Note counts the runs, and those that add nothing to the cost.
func (t spendSum) Note() string {
	note := term.Plural(int(t.Runs), "run")
	if t.Unknown > 0 && t.Unknown < t.Runs {
		note += fmt.Sprintf(", %d of unknown cost", t.Unknown)
	}
	return note
}

// A chart is spend by day and agent, as stacked bars.
type chart struct {
	query url.Values
	// tokens says that the bars measure tokens, not cost.
	tokens bool
	// days has the midday of each, oldest first.
	days   []time.Time
	agents []string
	sums   map[[2]string]spendSum
}

// startOfPeriod returns the midnight with which so many days, up to today, begin.
func startOfPeriod(days int) time.Time {
	now := time.Now()
	return time.Date(now.Year(), now.Month(), now.Day()-days+1, 0, 0, 0, 0, time.Local)
}

// readChart returns what one agent, or each if that is "", has spent in so many days.
func (s *server) readChart(p *params, days int, agent string) (chart, error) {
	c := chart{query: p.Values, tokens: p.Get("chart") == "tokens", sums: map[[2]string]spendSum{}}
	for left := days; left > 0; left-- {
		c.days = append(c.days, startOfPeriod(left).Add(12*time.Hour))
	}
	byAgent, err := s.store.Spend(startOfPeriod(days), jobstore.ByDayAndAgent)
	byAgent = slices.DeleteFunc(byAgent, func(t job.Total) bool { return agent != "" && t.Key != agent })
	byDay := byAgent
	if agent == "" && err == nil { // The agents' sum would count a job once for each that it used.
		byDay, err = s.store.Spend(startOfPeriod(days), jobstore.ByDay)
	}
	for _, t := range byAgent {
		c.agents = append(c.agents, t.Key)
		c.add(t.Key, t)
	}
	for _, t := range byDay {
		c.add(all, t)
	}
	slices.Sort(c.agents)
	c.agents = slices.Compact(c.agents)
	return c, err
}

// add counts one day's total for an agent, on that day and in the whole period.
func (c chart) add(agent string, t job.Total) {
	for _, key := range [][2]string{{t.Day, agent}, {all, agent}} {
		c.sums[key] = c.sums[key].plus(t)
	}
}

// lacksCost reports whether the bars measure cost, and an agent reported none for a run on a day, or on any.
func (c chart) lacksCost(day string) bool {
	return !c.tokens && slices.ContainsFunc(c.agents, func(agent string) bool { return c.sums[[2]string{day, agent}].Unknown > 0 })
}

func (c chart) on(day time.Time, agent string) spendSum {
	return c.sums[[2]string{day.Format(time.DateOnly), agent}]
}

func (c chart) of(agent string) spendSum { return c.sums[[2]string{all, agent}] }

func (c chart) measure(t spendSum) float64 {
	if c.tokens {
		return float64(t.tokens)
	}
	return t.cost + t.estimate
}

// amount gives a spendSum in the chart's measure.
func (c chart) amount(t spendSum) string {
	if c.tokens {
		return t.Tokens()
	}
	return t.Cost()
}

// card is the chart on the page at path, with a choice of cost or tokens.
func (c chart) card(path string, heading, below g.Node) g.Node {
	return Section(Class("card pad"), ID("spend"),
		Header(Class("spread"), H2(heading), Nav(Class("chips"), Aria("label", "Measure"),
			chip(link(path, c.query, "chart", ""), !c.tokens, g.Text("Cost")),
			chip(link(path, c.query, "chart", "tokens"), c.tokens, g.Text("Tokens")),
		)),
		c.figure(),
		below,
	)
}

func (c chart) figure() g.Node {
	if len(c.agents) == 0 {
		return dim("Nothing has been spent. Rehearsed jobs do not count.")
	}
	top, caption := c.scale()
	return g.Group{
		Figure(Class("chart"),
			FigCaption(g.Text(caption)),
			Div(Class("bars"), g.If(len(c.days) > chartDays, g.Attr("data-dense")), g.Map(c.days, func(day time.Time) g.Node { return c.stack(day, top) })),
		),
		Ul(Class("legend"), g.Map(c.agents, func(agent string) g.Node {
			return Li(I(c.colour(agent)), Span(line(agent), space(), Small(g.Text(c.of(agent).Note()))), B(g.Text(c.amount(c.of(agent)))))
		})),
		g.If(c.lacksCost(all), P(Class("dim fine"), g.Text("? marks days with runs that reported no cost."))),
		g.If(!c.tokens && c.of(all).estimate > 0, P(Class("dim fine"), g.Text("Pale bars and ~ are estimates from tokens and list prices."))),
	}
}

// scale returns the round figure at the chart's full height, and the words for it.
func (c chart) scale() (top float64, caption string) {
	for _, day := range c.days {
		top = max(top, c.measure(c.on(day, all)))
	}
	if top == 0 {
		return 1, "No figures were reported"
	}
	step := math.Pow(10, math.Floor(math.Log10(top/2)))
	top = math.Ceil(top/step) * step
	if c.tokens {
		return top, term.Count(int64(top))
	}
	return top, term.Dollars(top)
}

// stack draws one day. The part of a bar that is an estimate is pale, and on top.
func (c chart) stack(day time.Time, top float64) g.Node {
	total := c.on(day, all)
	tip := []string{day.Format("Mon 2 Jan: ") + total.Note()}
	var bars g.Group
	y := 100.0
	draw := func(agent string, amount float64, opacity g.Node) {
		height := amount / top * 100
		y -= height
		bars = append(bars, g.El("rect", c.colour(agent), Width("10"), g.Attr("y", fmt.Sprintf("%.2f", y)), Height(fmt.Sprintf("%.2f", height)), opacity))
	}
	for _, agent := range c.agents {
		spent := c.on(day, agent)
		if spent.Runs == 0 {
			continue
		}
		tip = append(tip, fmt.Sprintf("%s: %s, %s tokens", oneLine(agent), spent.Cost(), spent.Tokens()))
		if c.tokens || spent.estimate == 0 {
			draw(agent, c.measure(spent), nil)
		} else {
			draw(agent, spent.cost, nil)
			draw(agent, spent.estimate, g.Attr("fill-opacity", "0.4"))
		}
	}
	label := c.amount(total)
	if total.Runs == 0 {
		label = "no runs"
	} else if c.tokens {
		label += " tokens"
	}
	return Div(Title(strings.Join(tip, "\n")),
		SVG(g.Attr("viewBox", "0 0 10 100"), g.Attr("preserveAspectRatio", "none"), Role("img"), Aria("label", day.Format("2 January: ")+label), bars),
		Span(number(day.Day())),
		I(g.If(c.lacksCost(day.Format(time.DateOnly)), g.Text("?"))),
	)
}

func (c chart) colour(agent string) g.Node {
	return Class("c" + strconv.Itoa(slices.Index(c.agents, agent)%colours))
}
