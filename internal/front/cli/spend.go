package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

// A spendReport is the answer of reins spend.
type spendReport struct {
	By     jobstore.Grouping `json:"by"`
	Groups []job.Total       `json:"groups"`
	Total  job.Total         `json:"total"`
}

func (a *App) spendCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "spend",
		Short: "Add up what jobs have spent",
		Long: `Add up what ended jobs have spent, as their agents reported it. Each attempt is
billed to its own agent and model. Runs that reported no cost are counted
apart, with an estimate where their model has a price. Rehearsals are left out.

Off a terminal each line has these fields between tabs: group, cost in dollars,
tokens, runs, runs of unknown cost, and their estimate if any run has one. The
last line is the total.`,
		Example: "  reins spend\n  reins spend --since 7d --by day\n  reins spend --by model --output json",
		Args:    cobra.NoArgs,
	})
	var age runner.Duration
	var r spendReport
	cmd.Flags().Var(&age, "since", "only jobs that ended within this time, such as 12h or 7d")
	choiceFlag(cmd, (*string)(&r.By), "by", "", "what to add up by", "agent", "model", "day", "dir")
	cmd.RunE = a.withState(func(*cobra.Command, []string) (err error) {
		since := ago(age)
		r.Groups, err = a.state.Jobs.Spend(since, r.By)
		if err != nil {
			return err
		}
		all, err := a.state.Jobs.Spend(since, jobstore.ByNothing)
		if err != nil {
			return err
		}
		r.Total = cmp.Or(all...)
		return a.answer(r, func() { a.printSpend(r) })
	})
	return cmd
}

func (a *App) printSpend(r spendReport) {
	r.Total.Key = "total"
	switch {
	case len(r.Groups) == 0:
		a.Remark("Nothing spent. Rehearsals and jobs that are still running are not counted.")
	case !a.stdout.Terminal:
		for _, t := range append(r.Groups, r.Total) {
			fields := []string{t.Day + t.Key, plainCost(t.CostUSD), fmt.Sprint(t.Tokens()), fmt.Sprint(t.Runs), fmt.Sprint(t.UnknownCost)}
			if r.Total.EstimatedUSD != nil {
				fields = append(fields, plainCost(t.EstimatedUSD))
			}
			writeFields(a.stdout, fields...)
		}
	default:
		r.table().write(a.stdout)
		if n := r.Total.UnknownCost; n > 0 {
			a.Remark("+ leaves out %s of unknown cost.", term.Plural(int(n), "run"))
		}
		if n := r.Total.PartialCost; n > 0 {
			a.Remark("+ %s may have cost more than reported.", term.Plural(int(n), "run"))
		}
		if r.Total.EstimatedUSD != nil {
			a.Remark("~ is an estimate from tokens and list prices, for runs that reported no cost.")
		}
	}
}

func (r spendReport) table() *table {
	var highest float64
	for _, t := range r.Groups {
		highest = max(highest, costOf(t))
	}
	out := &table{headings: []string{strings.ToUpper(string(r.By)), ">COST ", ">TOKENS", ">RUNS", ""}}
	if r.Total.EstimatedUSD != nil {
		out.headings = slices.Insert(out.headings, 2, ">ESTIMATE")
	}
	add := func(t job.Total, style term.Style, bar string) {
		cost := cell{term.Dollars(costOf(t)) + " ", style}
		if t.CostUSD == nil {
			cost = cell{"unknown ", term.Dim}
		} else if t.UnknownCost+t.PartialCost > 0 {
			cost.text = term.Dollars(costOf(t)) + "+"
		}
		row := []cell{{cmp.Or(t.Day, tilde(t.Key), "(unknown)"), style}, cost}
		if t.EstimatedUSD != nil {
			row = append(row, cell{"~" + term.Dollars(*t.EstimatedUSD), style})
		} else if r.Total.EstimatedUSD != nil {
			row = append(row, cell{})
		}
		out.add(append(row, cell{term.Count(t.Tokens()), style}, cell{fmt.Sprint(t.Runs), style}, cell{bar, term.Cyan})...)
	}
	for _, t := range r.Groups {
		add(t, "", bar(max(costOf(t), 0)/cmp.Or(highest, 1)))
	}
	add(r.Total, term.Bold, "")
	return out
}

func costOf(t job.Total) float64 { return *cmp.Or(t.CostUSD, new(0.0)) }

// bar draws a share from 0 to 1, in eighths of a column.
func bar(share float64) string {
	const columns = 20
	eighths := int(math.Ceil(share * columns * 8))
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func (a *App) limitsCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "limits",
		Short: "List the vendors' limits that are in force",
		Long: `List the limits that runs have met and that have not reset yet. Until one does,
runs that have a fallback or --wait do not try that agent.

Off a terminal each line has these fields between tabs: agent, model, cause,
time of the reset, and the agent's message.`,
		Example: "  reins limits\n  reins limits clear claude",
		Args:    cobra.NoArgs,
		RunE: a.withState(func(*cobra.Command, []string) error {
			limits, err := a.state.Jobs.Limits()
			if err != nil {
				return err
			}
			return a.answer(limits, func() { a.printLimits(limits) })
		}),
	})
	cmd.AddCommand(&cobra.Command{
		Use:               "clear [AGENT]",
		Short:             "Forget the limits on one agent, or on all",
		Long:              "Forget the limits on one agent, or on all, as after changing accounts.",
		Example:           "  reins limits clear\n  reins limits clear claude",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeAgents,
		RunE: a.withState(func(_ *cobra.Command, args []string) error {
			cleared, err := a.state.Jobs.ClearLimits(cmp.Or(args...))
			if err == nil {
				a.Remark("Cleared %s.", term.Plural(len(cleared), "limit"))
			}
			return err
		}),
	})
	return cmd
}

func (a *App) printLimits(limits []jobstore.Limit) {
	switch {
	case len(limits) == 0:
		a.Remark("No limits are in force.")
	case !a.stdout.Terminal:
		for _, l := range limits {
			writeFields(a.stdout, l.Agent, l.Model, string(l.Cause.Code), l.Until.Local().Format(time.RFC3339), l.Cause.Message)
		}
	default:
		t := table{headings: []string{"AGENT", "MODEL", "CAUSE", "RESETS", ">IN", "MESSAGE"}}
		for _, l := range limits {
			t.add(cell{l.Agent, term.Bold}, cell{text: cmp.Or(l.Model, "all")}, cell{string(l.Cause.Code), term.Yellow},
				cell{text: l.Until.Local().Format("Mon 15:04")}, cell{text: term.Duration(time.Until(l.Until))}, cell{l.Cause.Message, term.Dim})
		}
		t.write(a.stdout)
	}
}
