package cli

import (
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/internal/base/term"
)

const redrawInterval = 100 * time.Millisecond

// A liveArea is the last lines of a terminal, which are redrawn all the time. What
// is written to it goes above them. On any other screen it only passes that on.
type liveArea struct {
	screen term.Screen
	began  time.Time

	// mu also guards all that lines reads.
	mu sync.Mutex
	// lines returns what to show on a screen of that size. It is nil unless the area is shown.
	lines func(width, height int) []string
	// drawn is the number of lines on the screen. The cursor is at the end of the last.
	drawn int
	frame []byte
}

// start shows the area, if the screen is styled.
func (l *liveArea) start(lines func(width, height int) []string) {
	if !l.screen.Styled {
		return
	}
	l.change(func() { l.lines = lines })
	go func() {
		for shown := true; shown; {
			time.Sleep(redrawInterval)
			l.change(func() {
				shown = l.lines != nil
				l.draw(nil)
			})
		}
	}()
}

// stop removes the area for good.
func (l *liveArea) stop() {
	l.change(func() {
		l.lines = nil
		l.draw(nil)
	})
}

// change calls fn while nothing is being drawn.
func (l *liveArea) change(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

// Write prints whole lines above the area.
func (l *liveArea) Write(text []byte) (int, error) {
	l.change(func() { l.draw(text) })
	return len(text), nil
}

func (l *liveArea) draw(above []byte) {
	const lineUp, clearLine, clearBelow = "\x1b[A", "\x1b[K", "\x1b[J"
	frame := l.frame[:0]
	if l.drawn > 0 {
		frame = append(frame, "\r"+strings.Repeat(lineUp, l.drawn-1)...)
		if len(above) > 0 || l.lines == nil { // Otherwise it is drawn over, which does not flicker.
			frame = append(frame, clearBelow...)
		}
	}
	frame = append(frame, above...)
	l.drawn = 0
	if l.lines != nil {
		lines := l.lines(l.screen.Size())
		frame = append(frame, strings.Join(lines, clearLine+"\n")+clearBelow...)
		l.drawn = len(lines)
	}
	if len(frame) > 0 {
		_, _ = l.screen.Write(frame) // There is nowhere left to report a failure.
	}
	l.frame = frame
}

// spinning returns a line of the area: a spinner, and text that is cut to fit the width.
func (l *liveArea) spinning(since time.Time, style term.Style, text string, width int) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	frame := frames[int(time.Since(since)/redrawInterval)%len(frames)]
	return l.screen.Paint(term.Cyan, string(frame)) + " " + l.screen.Paint(style, term.Fit(term.Line(text), width-3))
}
