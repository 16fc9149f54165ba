package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/job"
)

// A page shows at most so many events, with about so many bytes of text.
const (
	eventsShown = 300
	textShown   = 1 << 20
)

// timeline shows the last of the events above "after", up to "until" or else the log's end.
func (s *server) timeline(ctx context.Context, p *params, v jobView) (g.Node, error) {
	after, until := p.position("after"), p.position("until")
	last, err := s.store.LastSeq(v.ID)
	if err != nil {
		return nil, err
	}
	last = min(cmp.Or(until, last), last)
	// The events up to skipped are left for another page.
	skipped := max(after, last-eventsShown)
	var entries []entry
	size := 0
	err = s.store.Events(ctx, v.ID, skipped, false, func(ev event.Event) error {
		if ev.Seq > last {
			return io.EOF
		}
		if e := (entry{ev}); e.Look() != "" {
			e.Text = strings.Clone(cut(e.Text, maxText/2))
			entries = append(entries, e)
			size += len(e.Text)
		}
		for ; size > textShown; entries = entries[1:] {
			size -= len(entries[0].Text)
			skipped = entries[0].Seq
		}
		return nil
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	state, _ := v.Standing()
	earlier := link("/jobs/"+v.ID, nil, "after", fmt.Sprint(after), "until", fmt.Sprint(skipped))
	return Section(Class("card"), ID("story"),
		Ol(Class("timeline"), ID("pieces"), g.Attr("data-keep"), Data("last", fmt.Sprint(last)),
			g.If(skipped > after, Li(Class("gap"),
				more(earlier, g.Text("Show earlier "), Small(g.Text(term.Plural(int(skipped-after), "more event")))),
			)),
			g.Map(entries, entry.view),
		),
		P(Class("tail"), ID("tail"), icon(state), v.lastWords()),
	), nil
}

func (c card) lastWords() g.Node {
	if c.Wait.Why != "" {
		return Span(Class("sentence"), line(c.Waiting()))
	} else if c.State == job.Running {
		return g.Text("Working…")
	}
	words := string(c.State)
	if c.State == job.Failed {
		words += ": " + string(c.Outcome.Cause.Code)
	}
	return Span(Class("sentence"), g.Text(words))
}

// An entry is an event on the timeline.
type entry struct{ event.Event }

// Look names how the entry is drawn. It is empty for bookkeeping, which the
// page leaves to the log.
func (e entry) Look() string {
	switch {
	case e.Tool != nil:
		return "tool"
	case e.Kind == event.KindMessage && (e.Delta || strings.TrimSpace(e.Text) != ""):
		return string(cmp.Or(e.Subtype, event.SubText))
	case e.Kind == event.KindWarning, e.Subtype == event.SubRetry:
		return "warning"
	case e.Kind == event.KindError:
		return "error"
	case e.Kind == event.KindDone:
		return "attempt"
	case e.Subtype == event.SubPlan:
		return "plan"
	case e.Subtype == event.SubStep, e.Subtype == event.SubTask, e.Subtype == event.SubCompact:
		return "step"
	}
	return ""
}

func (e entry) view() g.Node {
	var call, body g.Node
	switch {
	case e.Tool != nil:
		call = g.Group{Data("call", oneLine(e.Tool.ID)), Data("phase", string(e.Subtype))}
		body = e.toolUse()
	case e.Delta:
		body = P(Class("prose"), g.Text(fragment(e.Text)))
	default:
		body = P(Class("prose"), g.Text(prose(cmp.Or(e.Text, e.Progress, string(e.Subtype)))))
	}
	return Li(Class("entry "+e.Look()), g.If(e.Actor != "", Data("actor", oneLine(e.Actor))), g.If(e.Delta, g.Attr("data-fragment")), call,
		Time(g.If(!e.Time.IsZero(), g.Text(e.Time.Local().Format("15:04:05")))),
		Div(Class("body"), g.If(e.Actor != "", Span(Class("actor"), g.Text("sub-agent"))), body),
	)
}

func (e entry) toolUse() g.Node {
	output, detail := cmp.Or(prose(e.Text), "(no output)"), ""
	if e.Subtype == event.SubStart {
		output = "(no result)"
		detail = strings.TrimLeft(strings.TrimPrefix(e.Text, e.Tool.Name), ": ")
	}
	return Details(
		Summary(stop(), icon(e.Tool.Class), B(g.Text(cmp.Or(oneLine(e.Tool.Name), "tool"))), Code(line(cmp.Or(e.Tool.Command, detail, e.Tool.Path))), e.verdict()),
		g.If(e.Tool.Command != "", Pre(Class("input"), g.Text(prose(e.Tool.Command)))),
		Pre(Class("output"), g.Text(output)),
	)
}

func (e entry) verdict() g.Node {
	switch tool := e.Tool; {
	case e.Subtype == event.SubStart:
		return Span(Class("verdict pending"))
	case orZero(tool.ExitCode) != 0:
		return Span(Class("verdict failed"), g.Textf("exit %d", *tool.ExitCode))
	case tool.OK != nil && !*tool.OK:
		return Span(Class("verdict failed"), g.Text("failed"))
	}
	return Span(Class("verdict done"), Aria("label", "finished"), g.Text("✓"))
}
