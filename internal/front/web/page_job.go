package web

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

// A jobView is what all the tabs of a job's page show.
type jobView struct {
	card
	// Asked is its spec, which is empty until it has started, and Whole is its whole prompt.
	Asked  runner.Spec
	Whole  string
	Passes []flow.PassState
	// FlowEnv is the --env of its flow, as it is stored.
	FlowEnv []string
	// Candidates and Judges are its children.
	Candidates, Judges []job.Job
}

// onJobPage returns the handler of a job's page, whose tab has what content returns. It sends
// "last" and the start of an id on to the full id, so that the page stays with one job.
func (s *server) onJobPage(tab string, content func(context.Context, *params, jobView) (g.Node, error)) handler {
	return s.onJob(func(w http.ResponseWriter, r *http.Request, j job.Job) error {
		p := paramsOf(r)
		if ref := r.PathValue("id"); ref != j.ID {
			w.Header().Set("Location", link("/jobs/"+j.ID+strings.TrimPrefix(r.URL.Path, "/jobs/"+ref), p.Values))
			w.WriteHeader(http.StatusSeeOther)
			return nil
		}
		v, jobErr := s.readJob(r.Context(), j)
		shown, err := content(r.Context(), p, v)
		if err := cmp.Or(p.err, jobErr, err); err != nil {
			return err
		}
		return render(w, http.StatusOK, v.page(tab, shown))
	})
}

func (s *server) readJob(ctx context.Context, j job.Job) (jobView, error) {
	if orZero(orZero(j.Result).Cause).Code == event.Lost {
		j.Result.ChangedFiles, _ = s.service.ChangedFiles(ctx, j) // The tab of changes says why they are unknown.
	}
	v := jobView{card: s.cards(ctx, []job.Job{j})[0], Whole: s.service.Prompt(j), Passes: s.service.Passes(j.ID)}
	v.Asked, _ = runner.DecodeSpec(j.Spec, runner.Spec{})
	v.FlowEnv = s.service.FlowEnv(j.ID)
	children, err := s.store.Children(j.ID)
	for _, child := range children {
		if child.Kind == "judge" {
			v.Judges = append(v.Judges, child)
		} else {
			v.Candidates = append(v.Candidates, child)
		}
	}
	return v, err
}

// page is the job with the content of one of its tabs: "timeline", "changes" or "candidates".
func (v jobView) page(tab string, content g.Node) g.Node {
	state, word := v.Standing()
	tabLink := func(name, path string, count int) g.Node {
		return A(ID("to-"+name), Href(link("/jobs/"+v.ID+path, nil)), g.If(name == tab, Aria("current", "page")),
			Span(Class("sentence"), g.Text(name)), g.If(count > 0, Small(number(count))))
	}
	// An ended job may run again, as when its batch is continued. The script looks for that.
	follow := g.Group{Data("watch", link("/v1/jobs/"+v.ID, nil)), Data("finished", v.Finished.Format(time.RFC3339Nano))}
	if !v.State.Ended() {
		follow = g.Group{g.Attr("data-live")}
	}
	return layout(word+": "+v.Title(), Main(Class("narrow"), follow,
		Header(Class("job"), ID("job"), Data("state", word),
			Div(
				P(Class("crumbs"), backLink("job-"+v.ID), g.Text(" / "),
					g.If(v.Parent != "", g.Group{A(Href(link("/jobs/"+v.Parent+"/candidates", nil)), Code(g.Text(v.Parent))), g.Text(" / ")}),
					Code(g.Text(v.ID)),
				),
				H1(Class("clamp"), line(v.Title())),
				P(Class("status"), pill(state, word), v.rehearsedTag(), Span(Class("dim"), g.Text(when(v.Created)))),
			),
			v.actions(),
		),
		told(),
		v.waiting(),
		outcome(v.Outcome),
		refusals(v.Outcome.Sandbox),
		warnings(v.Outcome),
		g.If(v.canContinue() && len(v.FlowEnv) > 0, variables(v.FlowEnv)),
		v.composer(),
		v.facts(),
		v.steps(),
		Nav(Class("tabs"), ID("tabs"), Aria("label", "Views of the job"),
			tabLink("timeline", "", 0),
			tabLink("changes", "/changes", len(v.Outcome.ChangedFiles)),
			g.If(len(v.Candidates) > 0, tabLink("candidates", "/candidates", len(v.Candidates))),
		),
		content,
	), keys("Enter", "unfold", "t", "timeline", "c", "changes", "Esc", "back"))
}

// actions are the buttons for what can be done with the job as it stands.
func (v jobView) actions() g.Node {
	api := "/v1/jobs/" + v.ID
	r := v.Outcome
	changed := len(v.Outcome.ChangedFiles) > 0
	apart := v.Asked.Worktree || v.Dir != v.Folder
	finished := v.State == job.Done || orZero(r.Cause).Code == event.PushFailed
	return Div(Class("actions"), ID("actions"),
		g.If(v.canContinue(), button("continue-flow", api+"/continue", "Continue", Title("Go on with the steps that have not finished"))),
		g.If(changed && apart, button("apply", api+"/apply", "Apply to checkout", primary(), Title("Merge the changes into "+oneLine(v.Folder)))),
		g.If(finished && r.Branch != "" && r.PullRequest == nil, button("pull-request", api+"/pull-request", "Open pull request", asks("Push and open?"))),
		g.If(changed && !apart, g.Group{button("undo", api+"/undo", "Undo"), button("redo", api+"/apply", "Redo")}),
		g.If(v.State.Ended() && v.Parent == "", button("delete", api, "Delete", Data("method", "DELETE"), asks("Really delete?"))),
		g.If(!v.State.Ended(), button("cancel", api+"/cancel", "Cancel job", asks("Really cancel?"))),
	)
}

func (v jobView) canContinue() bool {
	return v.IsFlow() && len(v.Passes) > 0 && v.Outcome.Cause != nil && v.Parent == ""
}

// variables asks for the values of a flow's --env that neither the store nor the server has.
// The script continues the flow with one entry for each input: its name, and then its value.
func variables(stored []string) g.Node {
	var known, asked g.Group
	for _, entry := range stored {
		name, value, isPair := strings.Cut(entry, "=")
		_, inherited := os.LookupEnv(name)
		if isPair && value == "" || !isPair && inherited {
			known = append(known, Input(Type("hidden"), Name(entry)))
		} else {
			asked = append(asked, Label(Code(line(name)), Input(Type("password"), Name(name+"="), Required(), AutoComplete("off"))))
		}
	}
	return Section(Class("card pad"), ID("variables"),
		H2(g.Text("Variables")),
		dim("The values of --env are not stored. Give them again to continue the flow."),
		asked, known,
	)
}

// composer is the box for a message to a running job, or for the next prompt of an ended one.
func (v jobView) composer() g.Node {
	api := "/v1/jobs/" + v.ID
	box := func(invitation string, buttons ...g.Node) g.Node {
		return Section(Class("composer"), ID("composer"),
			Textarea(ID("text"), Rows("1"), Placeholder(invitation), Aria("label", invitation)),
			g.Group(buttons),
		)
	}
	cause := v.Outcome.Cause
	switch {
	case v.State == job.Running:
		return box("Tell the agent something",
			button("send", api+"/messages", "Send"),
			button("interrupt", api+"/messages", "Interrupt", Title("Stop the agent's turn, and resume it with the message")),
		)
	case !v.State.Ended() || v.SessionID == "" || v.Parent != "" || v.Rehearsed:
		return nil
	case cause == nil:
		return box("Ask for more in the same session", button("follow-up", api+"/resume", "Resume"))
	case cause.Code == event.Blocked:
		return box("Answer the agent", button("answer", api+"/resume", "Answer", primary()))
	}
	return box("Say what to do next, or leave it empty to carry on", button("resume", api+"/resume", "Resume"))
}

func (v jobView) facts() g.Node {
	r, took := v.Outcome, v.Took()
	spent := term.Spend(r.Spend)
	if r.Rehearsed {
		spent = "none: the model was scripted"
	}
	return Section(Class("card pad"), ID("facts"),
		Dl(Class("facts"),
			g.If(v.IsFlow(), fact("flow", "Flow", line(cmp.Or(strings.TrimPrefix(v.Asked.Flow.Path, flow.BuiltinPrefix), v.Kind)))),
			g.If(!v.IsFlow(), fact("who", "Agent", g.Text(cmp.Or(oneLine(v.Agent), "not chosen yet")), space(), Span(Class("dim"), line(v.Model)))),
			g.If(!v.IsFlow() && v.Asked.Access != "", fact("access", "Access", g.Text(string(v.Asked.Access)))),
			g.If(took != "", fact("took", "Time", g.Text(took))),
			g.If(v.Result != nil, fact("spent", "Spend", g.Text(spent))),
			fact("folder", "Folder", A(Href(link("/", nil, "dir", v.Folder)), line(v.Folder))),
			g.If(v.Batch != "", fact("batch", "Batch", A(Href(link("/batches/"+v.Batch, nil)), line(v.Batch)))),
			g.If(r.Branch != "", fact("", "Branch", Code(line(r.Branch)))),
			g.If(r.Commit != "", fact("", "Commit", Code(g.Textf("%.12s", r.Commit)))),
			g.If(r.PullRequest != nil, fact("proposed", "Pull request", webLink(orZero(r.PullRequest)))),
			g.If(v.SessionID != "" && !v.IsFlow(), fact("session", "Session", Code(line(v.SessionID)))),
		),
		g.If(len(r.Attempts) > 1 && len(v.Passes) < 2 && len(v.Candidates) == 0,
			Ol(Class("attempts"), ID("attempts"), Aria("label", "Attempts"), g.Map(r.Attempts, v.attempt))),
		g.If(v.Whole != "", fold("prompt", "Prompt", v.Whole, P(Class("prose"), g.Text(prose(v.Whole))))),
		withheld(r.Sandbox),
		g.If(r.Diagnostic != nil, fold("diagnostic", "Detail", orZero(r.Diagnostic), Pre(g.Text(prose(orZero(r.Diagnostic)))))),
	)
}

func (v jobView) steps() g.Node {
	return g.If(v.IsFlow() && len(v.Passes) > 0, Section(Class("card pad"), ID("steps"),
		H2(g.Text("Steps")),
		Ol(Class("steps"), g.Map(v.Passes, v.pass)),
	))
}

func (v jobView) pass(p flow.PassState) g.Node {
	state, note := job.State(p.Status), ""
	switch {
	case p.Status == event.Succeeded:
		state = job.Done
	case p.Status == "" && v.State == job.Running:
		state = job.Running
	case p.Status == "":
		state = job.Cancelled
		note = "cut off"
	}
	if p.Status != "" && !v.Rehearsed && (len(p.Seats) > 0 || p.Spend.Tokens() > 0) {
		note = dollars(p.Spend)
	}
	var seats []string
	for _, seat := range p.Seats {
		seats = append(seats, strings.TrimPrefix(seat.Name+": ", ": ")+seat.Agent+", "+string(seat.Access)+" access")
	}
	return Li(Data("state", string(state)), icon(state), Span(Class("unseen"), g.Text(string(state))),
		Span(B(line(p.ID)), g.If(p.Round > 0, Small(g.Textf(" round %d", p.Round))), space(), g.If(p.Cause != "", badge(p.Cause))),
		Span(Class("dim seats"), line(strings.Join(seats, ", then "))),
		Small(g.Text(note)),
	)
}

func fact(id, name string, value ...g.Node) g.Node {
	return Div(g.If(id != "", ID(id)), Dt(g.Text(name)), Dd(value...))
}

func fold(id, name, preview string, whole g.Node) g.Node {
	return Details(Class("fold"), ID(id), Summary(stop(), B(g.Text(name)), Span(line(preview))), whole)
}

func (c card) attempt(a event.Attempt) g.Node {
	sign, verdict := icon(a.Status), g.Text(string(a.Status))
	if a.Status == event.Succeeded {
		sign = icon("done")
	}
	if a.Cause != "" {
		verdict = badge(a.Cause)
	}
	return Li(sign, Span(B(line(a.Agent)), g.Textf(" %s: ", a.Reason), verdict), g.If(!c.Rehearsed, Small(g.Text(term.Spend(a.Spend)))))
}
