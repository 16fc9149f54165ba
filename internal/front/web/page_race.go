package web

import (
	"context"
	"encoding/json"
	"slices"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

// candidateLines is how much of each candidate's diff stands beside the others'.
const candidateLines = 80

func (s *server) candidates(ctx context.Context, _ *params, v jobView) (g.Node, error) {
	if len(v.Candidates) == 0 {
		return Section(Class("card empty"), ID("race"), H2(g.Text("This job has no candidates"))), nil
	}
	candidates := g.Map(s.cards(ctx, v.Candidates), func(c card) g.Node { return s.candidate(ctx, v, c) })
	return g.Group{g.Map(v.Judges, verdictOf), Div(Class("race"), ID("race"), candidates)}, nil
}

func verdictOf(judge job.Job) g.Node {
	c := cardOf(judge)
	words := dim("It is comparing the candidates.")
	var verdict struct{ Winner, Reason string }
	if r := c.Outcome; r.Cause != nil {
		words = P(badge(r.Cause.Code), space(), line(r.Cause.Message))
	} else if r.FinalMessage != nil && json.Unmarshal([]byte(*r.FinalMessage), &verdict) == nil {
		words = g.Group{P(Class("prose"), g.Text(prose(verdict.Reason))), dim("The judge saw letters, not names. The winner was solution " + verdict.Winner + ".")}
	}
	return Section(Class("card pad judge"), ID("judge-"+c.ID),
		Header(Class("spread"), H2(A(Href(link("/jobs/"+c.ID, nil)), Class("sentence"), line(c.Title())), space(), Small(line(c.Agent))), Small(g.Text(c.Cost()))),
		words,
	)
}

// candidate shows one candidate of a race, with its diff once the race has ended.
func (s *server) candidate(ctx context.Context, race jobView, c card) g.Node {
	whole, _ := s.store.Get(c.ID) // Without its spec, it is shown with no check.
	asked, _ := runner.DecodeSpec(whole.Spec, runner.Spec{})
	var diff patch
	if race.State.Ended() {
		diff = s.readPatch(ctx, c.Job, stretch{lines: candidateLines})
	}
	state, word := c.Standing()
	class := "card candidate"
	if slices.ContainsFunc(race.Outcome.Candidates, func(raced event.Candidate) bool { return raced.Winner && raced.Job == c.ID }) {
		class += " winner"
		word = "winner"
	}
	r := c.Outcome
	return Section(Class(class), ID("candidate-"+c.ID),
		Div(Class("pad"),
			Header(Class("spread"), H2(A(ID("job-"+c.ID), Href(link("/jobs/"+c.ID, nil)), stop(), line(c.Agent)), space(), Small(line(c.Model))), pill(state, word)),
			P(Class("dim fine sentence"), line(c.Title())),
			Dl(Class("facts"),
				g.If(asked.Check != "", fact("", "Check", c.checked())),
				g.If(c.Took() != "", fact("", "Time", g.Text(c.Took()))),
				g.If(c.Cost() != "", fact("", "Spend", g.Text(c.Cost()))),
				g.If(r.ChangedFiles != nil, fact("", "Changed", A(Href(link("/jobs/"+c.ID+"/changes", nil)), g.Text(term.Plural(len(r.ChangedFiles), "file"))))),
			),
			g.If(c.Wait.Why != "", P(Class("dim sentence"), line(c.Waiting()))),
			g.Iff(r.Cause != nil, func() g.Node { return Div(Class("outcome-of failed"), P(badge(r.Cause.Code)), causeText(r.Cause)) }),
			g.If(r.FinalMessage != nil, P(Class("clamp"), line(orZero(r.FinalMessage)))),
		),
		g.Map(diff.Files, patchFile.view),
		g.If(diff.Next > 0 || diff.Problem != "" && len(r.ChangedFiles) > 0, A(Class("more"), Href(link("/jobs/"+c.ID+"/changes", nil)), g.Text("See the whole diff"))),
	)
}

func (c card) checked() g.Node {
	switch cause := c.Outcome.Cause; {
	case c.State == job.Done:
		return Span(Class("verdict done"), g.Text("passed"))
	case cause == nil:
		return g.Text("not yet")
	case cause.Code == event.CheckFailed:
		return Span(Class("verdict failed"), g.Text("failed"))
	}
	return g.Text("not passed")
}
