package stream

import (
	"strings"

	"github.com/reins/reins/internal/jsonv"
)

// maxPlain is where a plain command's output is cut.
const maxPlain = 16 << 20

// plain reads any command: its output is the answer, and its exit code decides.
type plain struct {
	b      *builder
	output joiner
}

func openPlain(b *builder) dialect { return &plain{b: b, output: joiner{limit: maxPlain}} }

func (*plain) frame(jsonv.Value) {}

func (p *plain) text(line []byte) {
	p.b.advance()
	join(&p.output, line)
}

func (p *plain) finish(ending Ending) {
	// A command that exits without a word has still started.
	p.b.framed = ending.Stopped == nil
	text := strings.TrimPrefix(p.b.joined(&p.output), "\uFEFF")
	p.b.endTurn(outcome{final: new(strings.TrimRight(text, "\r\n"))})
}
