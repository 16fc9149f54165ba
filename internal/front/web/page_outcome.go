package web

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	g "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/process/sandbox"
)

func (c card) waiting() g.Node {
	return g.If(c.Wait.Why != "", notice("waiting", "queued",
		P(Class("sentence"), line(c.Waiting()), g.Text(".")),
		g.If(c.awaitsContinue(), P(A(Href(link("/batches/"+c.Batch, nil)), g.Text("Go to the batch")), g.Text(", or run "), Code(Class("flag"), line("reins batch --continue "+c.Batch)))),
	))
}

func outcome(r event.Result) g.Node {
	if cause := r.Cause; cause != nil {
		return notice("outcome", string(r.Status),
			H2(g.Text("Cause "), badge(cause.Code), space(), Small(g.Textf("exit %d", cause.ExitCode()))),
			causeText(cause),
			g.If(cause.RetryAt != nil, P(g.Text("Resets "), B(g.Text(when(orZero(cause.RetryAt)))))),
			g.If(cause.Hint != "", P(Class("hint"), B(g.Text("What to do")), space(), Span(line(cause.Hint)))),
		)
	}
	if r.FinalMessage == nil {
		return nil
	}
	return notice("outcome", "done", H2(g.Text("Final message")), P(Class("prose"), TabIndex("0"), g.Text(cmp.Or(prose(*r.FinalMessage), "(empty)"))))
}

// failureLine matches the lines by which the usual test runners and compilers report a failure.
var failureLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(.*\bFAIL(ED|URES?)?\b|\s*(not ok |panic: |Traceback )|.*[eE]rror(\[|:| TS)).*$`)
})

// causeText is a cause's message. In a check's output, the script scrolls to the
// marked line: the first that tells of a failure, or else the last.
func causeText(cause *event.Cause) g.Node {
	text := prose(cause.Message)
	if cause.Code != event.CheckFailed || !strings.Contains(text, "\n") {
		return P(Class("prose"), TabIndex("0"), g.Text(text))
	}
	at := failureLine().FindStringIndex(text)
	if at == nil {
		at = []int{strings.LastIndexByte(text, '\n') + 1, len(text)}
	}
	return Pre(Class("prose"), TabIndex("0"), g.Text(text[:at[0]]), Mark(Class("failure"), g.Text(text[at[0]:at[1]])), g.Text(text[at[1]:]))
}

func warnings(r event.Result) g.Node {
	r.Warnings = slices.DeleteFunc(slices.Clone(r.Warnings), func(warning string) bool { return isRefusal(r.Sandbox, warning) })
	return g.If(len(r.Warnings)+len(r.KilledWork) > 0, notice("warnings", "cancelled",
		H2(g.Text("Warnings")),
		g.Map(r.Warnings, paragraph),
		g.Map(r.KilledWork, func(work string) g.Node { return P(g.Text("Stopped unfinished: "), line(work)) }),
	))
}

// refusals says what the sandbox kept from a job, each with the flag that would allow it.
func refusals(box *event.Sandbox) g.Node {
	if box == nil || len(box.RefusedHosts)+len(box.DiscardedWrites) == 0 {
		return nil
	}
	return notice("sandbox", "cancelled", H2(g.Text("The sandbox refused")),
		Ul(Class("refusals"),
			g.Map(box.RefusedHosts, func(address string) g.Node {
				if sandbox.CheckAllowNet([]string{address}) != nil {
					return allowedBy("A connection to ", address, "--network")
				}
				return allowedBy("A connection to ", address, "--allow-net "+shell.Word(address))
			}),
			g.Map(box.DiscardedWrites, func(file string) g.Node {
				return allowedBy("A write to ", file, "--writable "+shell.Word(filepath.Dir(file)))
			}),
		),
	)
}

// withheld is folded away, since nearly every run has some.
func withheld(box *event.Sandbox) g.Node {
	if box == nil || len(box.Withheld) == 0 {
		return nil
	}
	return fold("withheld", "Withheld", term.Plural(len(box.Withheld), "secret variable"),
		Ul(Class("refusals"), g.Map(box.Withheld, func(name string) g.Node { return allowedBy("", name, "--env "+shell.Word(name)) })),
	)
}

func allowedBy(lead, name, flag string) g.Node {
	return Li(Span(g.Text(lead), B(line(name))), Code(Class("flag"), line(flag)))
}

// isRefusal reports whether a warning only repeats what refusals shows.
func isRefusal(box *event.Sandbox, warning string) bool {
	what, _, _ := strings.Cut(strings.TrimPrefix(warning, "the sandbox refused "), ";")
	return box != nil && (slices.Contains(box.RefusedHosts, what) || len(box.DiscardedWrites) > 0 && strings.HasPrefix(warning, "the sandbox threw away"))
}
