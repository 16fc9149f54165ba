package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
)

// remarkKept is how much of what the agent says between tools is shown.
const remarkKept = 400

// progress shows a run on standard error. A log gets the events' progress lines
// behind a clock. A terminal also gets the agent's remarks and a live status line,
// below a table of the candidates that are racing.
type progress struct {
	liveArea
	// buffer has the lines that are yet to be written.
	buffer []byte

	doing, remark string
	until         time.Time
	tools         int
	tokens        int64
	// place names the step and the round that are running.
	place  string
	racing []*candidateRow
}

// A candidateRow is a running candidate in the live table.
type candidateRow struct {
	event.Candidate
	doing string
	began time.Time
}

func newProgress(screen term.Screen, quiet bool) *progress {
	p := &progress{liveArea: liveArea{screen: screen, began: time.Now()}, doing: "starting"}
	if !quiet {
		p.start(p.status)
	}
	return p
}

func (p *progress) show(events []event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffer = p.buffer[:0]
	seconds := int(time.Since(p.began).Seconds())
	clock := fmt.Sprintf("[%02d:%02d] ", seconds/60, seconds%60)
	for i := range events {
		switch e := &events[i]; {
		case p.screen.Styled:
			p.follow(e)
		case e.Progress != "":
			p.buffer = append(p.buffer, clock...)
			if place := placeOf(e); place != "" {
				p.buffer = append(p.buffer, "["+term.Line(place)+"] "...)
			}
			p.buffer = append(append(p.buffer, term.Line(e.Progress)...), '\n')
		}
	}
	if len(p.buffer) > 0 {
		p.draw(p.buffer)
	}
}

// placeOf names the step and the round of an event, or is empty outside a flow.
func placeOf(e *event.Event) string {
	if e.Round == 0 {
		return e.Step
	}
	return strings.TrimPrefix(fmt.Sprint(e.Step, ", round ", e.Round), ", ")
}

// follow prints an event on a terminal, and notes what the agent is doing.
func (p *progress) follow(e *event.Event) {
	mark := cell{"·", term.Dim}
	p.until = e.Until
	if place := placeOf(e); place != p.place {
		p.place = place
		p.print(cell{"»", term.Bold}, "", place)
	}
	switch {
	case e.Candidate != nil && e.Candidate.Winner:
		mark = cell{"★", term.Bold}
	case e.Candidate != nil:
		p.followCandidate(e)
		return
	case e.Kind == event.KindMessage && e.Subtype == event.SubThought:
		p.doing = "thinking"
	case e.Kind == event.KindMessage && e.Actor == "":
		p.doing = "writing"
		if !e.Delta {
			p.remark = ""
		}
		p.remark += e.Text[:min(len(e.Text), remarkKept-len(p.remark))]
	case e.Kind == event.KindUsage && e.Usage != nil:
		p.tokens += e.Usage.Tokens()
	case e.Kind == event.KindTool && e.Subtype == event.SubStart:
		// A remark is shown only now, because the last one is the final message.
		p.print(cell{text: " "}, "", firstLine(p.remark))
		p.remark = ""
		p.doing = "running " + e.Tool.Name
		p.tools++
		mark = cell{"▸", term.Cyan}
	case e.Kind == event.KindTool:
		p.doing = "working"
		if code := e.Tool.ExitCode; code != nil && *code != 0 {
			p.print(cell{" ", term.Dim}, e.Actor, fmt.Sprintf("└ exit %d", *code))
		} else if e.Tool.OK != nil && !*e.Tool.OK {
			p.print(cell{" ", term.Dim}, e.Actor, "└ failed")
		}
		return // That replaces its progress line.
	case e.Kind == event.KindWarning || e.Subtype == event.SubRetry:
		mark = cell{"!", term.Yellow}
	case e.Kind == event.KindError:
		mark = cell{"✗", term.Red}
	case e.Kind == event.KindDone || e.Subtype == event.SubStep || e.Subtype == event.SubStart:
		p.remark = ""
		p.doing = "working"
	}
	p.print(mark, e.Actor, e.Progress)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// print adds a line in the style of its mark, unless text is empty. That of a subagent is indented.
func (p *progress) print(mark cell, actor, text string) {
	if text == "" {
		return
	}
	indent := ""
	if actor != "" {
		indent = "  "
	}
	text = term.Line(text)
	if mark.style != term.Yellow && mark.style != term.Red { // A warning or an error is shown whole.
		width, _ := p.screen.Size()
		text = term.Fit(text, width-len(indent)-3)
	}
	p.buffer = append(p.buffer, indent+p.screen.Paint(mark.style, mark.text+" "+text)+"\n"...)
}

// followCandidate brings a candidate's row up to date. Once it has ended, a line takes the row's place.
func (p *progress) followCandidate(e *event.Event) {
	i := slices.IndexFunc(p.racing, func(row *candidateRow) bool { return row.Job == e.Candidate.Job })
	if i < 0 {
		i = len(p.racing)
		p.racing = append(p.racing, &candidateRow{began: time.Now()})
	}
	row := p.racing[i]
	p.tokens += e.Candidate.Spend.Tokens() - row.Spend.Tokens()
	row.Candidate = *e.Candidate
	_, row.doing, _ = strings.Cut(e.Progress, "): ")
	p.doing = "racing"
	if mark, ended := statusMarks[row.Status]; ended {
		width, _ := p.screen.Size()
		p.buffer = append(p.buffer, p.screen.Paint(mark.style, mark.text)+" "+term.Fit(row.text(width), width-3)+"\n"...)
		p.racing = slices.Delete(p.racing, i, i+1)
	}
}

func (row *candidateRow) text(width int) string {
	agent := term.Pad(term.Line(agentAndModel(row.Agent, row.Model)), min(18, width/5))
	return fmt.Sprintf("%2d %s %6s %6s tokens  %s", row.Number, agent, term.Duration(time.Since(row.began)), term.Count(row.Spend.Tokens()), term.Line(row.doing))
}

// status returns the table of candidates, as far as the screen has room, and the status line.
func (p *progress) status(width, height int) (lines []string) {
	for _, row := range p.racing[:min(len(p.racing), max(height-2, 0))] {
		lines = append(lines, p.spinning(row.began, "", row.text(width), width))
	}
	status := p.doing + " · " + term.Duration(time.Since(p.began))
	if left := time.Until(p.until); left > 0 {
		status = "waiting · " + term.Duration(left) + " left"
	}
	if p.place != "" {
		status = p.place + " · " + status
	}
	if p.tools > 0 {
		status += " · " + term.Plural(p.tools, "tool")
	}
	if p.tokens > 0 {
		status += " · " + term.Count(p.tokens) + " tokens"
	}
	return append(lines, p.spinning(p.began, term.Dim, status, width))
}
