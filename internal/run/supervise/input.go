package supervise

import (
	"io"
	"time"

	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/wire"
	"github.com/reins/reins/internal/run/relay"
)

// connect gives the agent its prompt, or lets the reader conduct a two-way dialect.
func (s *supervisor) connect() {
	stdin := s.Process.Stdin
	if stdin == nil {
		return
	}
	if !eventops.TwoWay(s.Stream.Dialect) && !s.Turn.JSONInput {
		go func() {
			// An agent that dies before it has read the prompt explains itself better than this error.
			_, _ = io.WriteString(stdin, s.Turn.Prompt)
			_ = stdin.Close()
		}()
		return
	}
	s.input = relay.NewWriter(stdin)
	s.Stream.Turn = &s.Turn
	s.Turn.After = func(delay time.Duration, f func()) { time.AfterFunc(delay, func() { s.post(f) }) }
	s.Turn.Send = func(line []byte) {
		if s.input != nil {
			_, _ = s.input.Write(line) // It never fails.
		}
	}
	if s.OnPermission != nil {
		s.Turn.Permit = func(request wire.Permission, answer func(bool)) {
			go func() {
				allow := s.OnPermission(request)
				s.post(func() { answer(allow) })
			}()
		}
	}
}

// post calls one of the reader's callbacks, and records the events that it gives.
func (s *supervisor) post(f func()) {
	b := new(block)
	if s.act(func() { f(); s.read(b) }) {
		s.record(b)
	}
}

// closeInput closes a two-way agent's input after what is queued, which tells it to exit.
func (s *supervisor) closeInput() {
	if input := s.input; input != nil {
		s.input = nil
		go func() {
			_ = input.Close() // The agent may have gone first.
			_ = s.Process.Stdin.Close()
		}()
	}
}
