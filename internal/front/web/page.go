package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	"maragu.dev/gomponents/components"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/job"
)

//go:embed assets
var files embed.FS

// The most bytes of one line, and of one text, that a page shows.
const (
	maxLine = 1000
	maxText = 64 << 10
)

// oneLine makes text fit to show on a line.
func oneLine(text string) string { return term.Line(cut(text, maxLine)) }

// prose makes text fit to show as a block.
func prose(text string) string { return strings.Trim(fragment(text), "\n") }

// fragment makes text fit to show, and keeps the space at its ends.
func fragment(text string) string {
	return term.Text(strings.ReplaceAll(cut(text, maxText), "\r\n", "\n"))
}

// cut shortens a long text, and says so.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return jsonv.Cut(text, limit) + " [… " + term.Count(int64(len(text)-limit)) + " more bytes]"
}

// render sends a page.
func render(w http.ResponseWriter, status int, view g.Node) error {
	var page bytes.Buffer
	_ = view.Render(&page) // Only a writer can make it fail.
	return send(w, status, "text/html; charset=utf-8", page.Bytes())
}

// sendFile returns the handler of embedded files, whose paths are their addresses.
func sendFile(fsys embed.FS) handler {
	// The system's table of types is not to be relied on for these.
	types := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".json": "application/json"}
	return func(w http.ResponseWriter, r *http.Request) error {
		content, err := fsys.ReadFile(r.URL.Path[1:])
		if err != nil {
			return noRoute(w, r)
		}
		return send(w, http.StatusOK, types[path.Ext(r.URL.Path)], content)
	}
}

// link returns path with the query, changed by names and values given by turns.
// An empty value is left out. Views escape only HTML, so every address that
// holds a name is made here.
func link(path string, query url.Values, changes ...string) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	for i := 0; i < len(changes); i += 2 {
		changed.Set(changes[i], changes[i+1])
	}
	maps.DeleteFunc(changed, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: path, RawQuery: changed.Encode()}).String()
}

// day names t's day in the server's time zone, which is also that of the totals.
func day(t time.Time) string {
	t = t.Local()
	for offset, name := range []string{"Yesterday", "Today", "Tomorrow"} {
		if time.Now().AddDate(0, 0, offset-1).Format(time.DateOnly) == t.Format(time.DateOnly) {
			return name
		}
	}
	if t.Year() != time.Now().Year() {
		return t.Format("Mon 2 Jan 2006")
	}
	return t.Format("Mon 2 Jan")
}

func when(t time.Time) string { return day(t) + ", " + t.Local().Format("15:04 MST") }

//go:embed sprites.svg
var sprites string

// document is a whole page. Nothing puts white space between nodes, so a view
// gives each space that inline elements need.
func document(title string, head g.Group, body ...g.Node) g.Node {
	return components.HTML5(components.HTML5Props{Title: oneLine(title) + " · reins", Language: "en", Head: head, Body: body})
}

// layout is a page with the script, the icons and the bar.
func layout(title string, content, footer g.Node) g.Node {
	return document(title,
		g.Group{
			Link(Rel("icon"), Href("/assets/icon.svg")),
			Link(Rel("stylesheet"), Href("/assets/page.css")),
			Script(Type("module"), Src("/assets/page.js")),
		},
		g.Raw(sprites),
		Header(Class("bar"),
			A(Class("brand"), Href("/"), Img(Src("/assets/icon.svg"), Alt(""), Width("24"), Height("24")), g.Text("reins")),
			Span(ID("link"), Role("status")),
		),
		content, footer,
	)
}

// render sends the refusal as a page. That carries its own styles, since a
// browser without the token cannot fetch them.
func (r refusal) render(w http.ResponseWriter) error {
	style, _ := files.ReadFile("assets/page.css") // It is embedded.
	sum := sha256.Sum256(style)
	w.Header().Set("Content-Security-Policy", contentPolicy+" 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'")
	heading := http.StatusText(r.status)
	return render(w, r.status, document(heading, g.Group{StyleEl(g.Raw(string(style)))},
		Header(Class("bar"), A(Class("brand"), Href("/"), g.Text("reins"))),
		Main(Class("narrow"), Section(Class("card empty"),
			H1(g.Text(heading)),
			P(Class("sentence"), line(r.Cause.Message), g.Text(".")),
			P(Class("dim"), g.Text("Hint: "), line(r.Cause.Hint), g.Text(".")),
		)),
	))
}

// keys is the footer, given each key and what it does by turns.
func keys(pairs ...string) g.Node {
	all := g.Group{Kbd(g.Text("j")), space(), Kbd(g.Text("k")), g.Text(" move")}
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, space(), Kbd(g.Text(pairs[i])), space(), g.Text(pairs[i+1]))
	}
	return Footer(all)
}

func space() g.Node { return g.Text(" ") }

func line(text string) g.Node { return g.Text(oneLine(text)) }

func paragraph(text string) g.Node { return P(line(text)) }

func dim(text string) g.Node { return P(Class("dim"), line(text)) }

func number(n int) g.Node { return g.Textf("%d", n) }

func icon[Name ~string](name Name) g.Node {
	return SVG(Class("icon "+string(name)), Aria("hidden", "true"), g.El("use", Href("#i-"+string(name))))
}

func badge(code event.Code) g.Node { return Code(Class("code"), g.Text(string(code))) }

// stop marks an element that j and k move to.
func stop() g.Node { return g.Attr("data-stop") }

// more is a link that the script replaces with what it leads to.
func more(address string, words ...g.Node) g.Node {
	return A(Class("more"), Href(address), g.Attr("data-more"), stop(), g.Group(words))
}

// backLink leads to the list. The script sends it to the one that was left by the link with this id.
func backLink(from string) g.Node {
	return A(ID("back"), Href("/"), Data("from", from), g.Text("Jobs"))
}

func pill(state job.State, word string) g.Node {
	return Span(Class("pill "+string(state)), icon(state), Span(Class("sentence"), g.Text(word)))
}

// webLink leads to an address that a forge gave. Anything but a web address stays text.
func webLink(address string) g.Node {
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		return line(address)
	}
	return A(Href(address), Rel("noreferrer"), Target("_blank"), line(address))
}

// button has the script call a route of the API. The script's words for the outcome go by its id.
func button(id, route, label string, more ...g.Node) g.Node {
	return Button(ID(id), Type("button"), Data("route", link(route, nil)), g.Attr("data-keep"), g.Group(more), g.Text(label))
}

// asks makes a button put a question, and act only when it is pressed again.
func asks(question string) g.Node { return Data("asks", question) }

func primary() g.Node { return Class("primary") }

// told is where the script gives the outcome of an action.
func told() g.Node { return Div(ID("told"), Role("status"), g.Attr("data-keep")) }

// notice is a card in the tone of a state.
func notice(id, tone string, content ...g.Node) g.Node {
	return Section(Class("card pad outcome "+tone), ID(id), g.Group(content))
}

func stateTile(name string, state job.State, jobs int, address, note string) g.Node {
	class := "card tile"
	if jobs > 0 {
		class += " " + string(state)
	}
	return tile(class, address, name, strconv.Itoa(jobs), note)
}

func tile(class, address, name, figure, note string) g.Node {
	return A(Class(class), Href(address), Span(g.Text(name)), B(g.Text(figure)), Small(g.Text(note)))
}

// chip is one choice of a parameter's value.
func chip(address string, chosen bool, words ...g.Node) g.Node {
	return A(Href(address), g.If(chosen, Aria("current", "true")), g.Group(words))
}
