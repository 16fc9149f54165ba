package cli

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
)

const (
	// remarkKept is how much of what the agent says between tools is shown.
	remarkKept = 400
)

// progress shows a run on standard error. A log gets the events' progress lines
// behind a clock. A terminal also gets the agent's remarks and a live status line,
// below a table of the candidates that are racing.
type progress struct {
	screen term.Screen
	began  time.Time

	mu     sync.Mutex
	buffer []byte
	broken bool
	// The rest serves the status line, which is drawn while ticker is set.
	ticker *time.Timer
	doing  string
	until  time.Time
	remark string
	tools  int
	tokens int64
	// place names the step and the round that are running.
	place string
	// racing has a row for each candidate that is running.
	racing []*candidateRow
	// erase is the text that takes the table and the status line off the screen.
	erase string
}

func newProgress(screen term.Screen) *progress {
	p := &progress{screen: screen, began: time.Now(), doing: "starting"}
	if screen.Styled {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ticker = time.AfterFunc(100*time.Millisecond, p.tick)
	}
	return p
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ticker != nil {
		p.flush()
		p.ticker.Reset(100 * time.Millisecond)
	}
}

// stop removes the status line for good.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ticker != nil {
		p.ticker.Stop()
		p.ticker = nil
		p.flush()
	}
}

func (p *progress) show(events []event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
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
		p.flush()
	}
}

// follow draws an event on a terminal, and notes what the agent is doing.
func (p *progress) follow(e *event.Event) {
	mark, style := "·", term.Dim
	p.until = e.Until
	if place := placeOf(e); place != p.place {
		p.place = place
		if place != "" {
			p.draw(term.Bold, "»", "", place)
		}
	}
	switch {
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
		if len(p.remark) < remarkKept {
			p.remark += e.Text[:min(len(e.Text), remarkKept)]
		}
	case e.Kind == event.KindUsage && e.Usage != nil:
		p.tokens += e.Usage.Tokens()
	case e.Kind == event.KindTool && e.Subtype == event.SubStart:
		// A remark is shown only now, because the last one is the final message.
		if line, _, _ := strings.Cut(strings.TrimSpace(p.remark), "\n"); line != "" {
			p.draw("", " ", "", line)
		}
		p.remark = ""
		p.doing = "running " + e.Tool.Name
		p.tools++
		mark, style = "▸", term.Cyan
	case e.Kind == event.KindTool:
		p.doing = "working"
		if code := e.Tool.ExitCode; code != nil && *code != 0 {
			p.draw(term.Dim, " ", e.Actor, fmt.Sprintf("└ exit %d", *code))
		} else if e.Tool.OK != nil && !*e.Tool.OK {
			p.draw(term.Dim, " ", e.Actor, "└ failed")
		}
		return // The mark above replaces its progress line.
	case e.Kind == event.KindWarning || e.Subtype == event.SubRetry:
		mark, style = "!", term.Yellow
	case e.Kind == event.KindError:
		mark, style = "✗", term.Red
	case e.Kind == event.KindDone || e.Subtype == event.SubStep || e.Subtype == event.SubStart:
		p.remark = ""
		p.doing = "working"
	}
	if e.Progress != "" {
		p.draw(style, mark, e.Actor, e.Progress)
	}
}

func (p *progress) draw(style term.Style, mark, actor, text string) {
	indent := ""
	if actor != "" {
		indent = "  "
	}
	text = term.Line(text)
	if style != term.Yellow && style != term.Red { // A warning or an error is shown whole.
		width, _ := p.screen.Size()
		text = term.Fit(text, width-len(indent)-3)
	}
	p.buffer = append(p.buffer, indent+p.screen.Paint(style, mark+" "+text)+"\n"...)
}

// flush writes the pending lines in place of the live ones, and draws those again below.
func (p *progress) flush() {
	p.buffer = slices.Insert(p.buffer, 0, []byte(p.erase)...)
	p.erase = ""
	if p.ticker != nil {
		p.erase = "\r" + strings.Repeat("\x1b[A", p.drawRacing()) + "\x1b[J"
		elapsed := time.Since(p.began)
		status := p.doing + " · " + term.Duration(elapsed)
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
		width, _ := p.screen.Size()
		p.buffer = append(p.buffer, p.screen.Paint(term.Cyan, spin(elapsed))+" "+
			p.screen.Paint(term.Dim, term.Fit(term.Line(status), width-3))...)
	}
	if !p.broken {
		_, err := p.screen.Write(p.buffer)
		p.broken = err != nil
	}
	p.buffer = p.buffer[:0]
}

// spin returns a spinner's frame.
func spin(elapsed time.Duration) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[int(elapsed.Milliseconds()/100)%len(frames)])
}
