package web

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/parse/jsonv"
)

// filesListed is how many changed files a page names.
const filesListed = 10_000

func (s *server) changes(ctx context.Context, query *params, v jobView) (g.Node, error) {
	p := s.readPatch(ctx, v.Job, stretch{query.position("from"), query.Get("file"), linesShown})
	doubts := s.service.Caveats(v.Job)
	caveats := g.If(len(doubts) > 0, notice("caveats", "cancelled", H2(g.Text("In doubt")), g.Map(doubts, paragraph)))
	if len(v.Outcome.ChangedFiles) == 0 && len(p.Files) == 0 {
		return g.Group{caveats, Section(Class("card empty"), ID("no-changes"), p.whyEmpty(v.card))}, nil
	}
	next := link("/jobs/"+v.ID+"/changes", nil, "from", fmt.Sprint(p.Next))
	return g.Group{caveats, v.fileList(), Div(ID("pieces"),
		g.Map(p.Files, patchFile.view),
		g.If(p.Problem != "", P(Class("card pad outcome cancelled"), g.Text("This is not the whole patch: "), line(p.Problem))),
		g.If(p.Next > 0, Div(Class("card gap"), more(next, g.Text("Show more of the diff")))),
	)}, nil
}

func (p patch) whyEmpty(c card) g.Node {
	switch {
	case !c.State.Ended():
		return g.Group{H2(g.Text("Not yet")), dim("The changes appear here when the job ends.")}
	case c.Outcome.ChangedFiles != nil:
		return g.Group{H2(g.Text("No file changed")), dim("The workspace is as the job found it.")}
	case p.Problem != "":
		return g.Group{H2(g.Text("The changes are unknown")), dim(p.Problem)}
	}
	return H2(g.Text("No change was found"))
}

func (c card) fileList() g.Node {
	files := len(c.Outcome.ChangedFiles)
	return Section(Class("card"), ID("files"),
		g.If(files > 0, Ul(Class("files"), g.Map(c.Outcome.ChangedFiles[:min(files, filesListed)], func(file event.Change) g.Node {
			return Li(A(Href(link("/jobs/"+c.ID+"/changes", nil, "file", file.Path)+"#pieces"), stop(), Data("file", file.Path),
				Span(Class("change "+string(file.Change)), g.Text(string(file.Change))),
				Code(exact(file.Path)),
			))
		}))),
		P(Class("tail spread"),
			Span(g.If(files > filesListed, g.Textf("The first %d of ", filesListed)), g.If(files > 0, g.Text(term.Plural(files, "file")))),
			A(Href(link("/v1/jobs/"+c.ID+"/diff", nil)), Download(c.ID+".patch"), g.Text("Download the patch")),
		),
	)
}

func (f patchFile) view() g.Node {
	if len(f.Lines) == 0 {
		f.Lines = []patchLine{{Kind: "note", Text: "Empty file"}}
	}
	f.pairLines()
	return Section(Class("card diff"), Data("path", f.Path),
		H2(TabIndex("-1"), stop(), Code(exact(f.Path))),
		Div(Class("lines"), g.Map(f.Lines, func(l patchLine) g.Node {
			return Div(Class(l.Kind), I(g.If(l.Old > 0, number(l.Old))), I(g.If(l.New > 0, number(l.New))), Code(l.view()))
		})),
	)
}

// view marks what differs from the line's counterpart. Of a long line it leaves out what the two share.
func (l patchLine) view() g.Node {
	const context = 200
	lead, middle, tail := l.Text[:l.Lead], l.Text[l.Lead:len(l.Text)-l.Tail], l.Text[len(l.Text)-l.Tail:]
	differs := startOf(middle, maxText, "more")
	if l.Lead+l.Tail > 0 && middle != "" {
		differs = Mark(differs)
	}
	if len(l.Text) <= maxLine {
		return g.Group{exact(lead), differs, exact(tail)}
	}
	skipped := len(jsonv.Cut(lead, max(len(lead)-context, 0)))
	return g.Group{leftOut(skipped, "unchanged"), exact(lead[skipped:]), differs, startOf(tail, context, "unchanged"), leftOut(l.Unread, "more")}
}

func startOf(text string, limit int, rest string) g.Node {
	start := jsonv.Cut(text, limit)
	return g.Group{exact(start), leftOut(len(text)-len(start), rest)}
}

func leftOut(size int, what string) g.Node {
	return g.If(size > 0, Span(Class("sign"), g.Textf("%s %s bytes", term.Count(int64(size)), what)))
}

// exact shows a file's text as it is. A character that would be invisible, or
// would reorder the others, gets a sign with its name.
func exact(text string) g.Node {
	const mostSigns = 100
	var nodes g.Group
	for len(nodes) < 2*mostSigns {
		at := strings.IndexFunc(text, needsSign)
		if at < 0 {
			return append(nodes, g.Text(text))
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		name := fmt.Sprintf("%U", r)
		if r == '\r' {
			name = "CR"
		} else if r == utf8.RuneError && size == 1 {
			name = fmt.Sprintf("0x%02X", text[at])
		}
		nodes = append(nodes, g.Text(text[:at]), Span(Class("sign"), g.Text(name)))
		text = text[at+size:]
	}
	return append(nodes, g.Textf("%q", text)) // Escapes take less room than signs.
}

func needsSign(r rune) bool {
	return r != '\t' && (r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp))
}
