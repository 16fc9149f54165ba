package supervise

import (
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/prompts"
)

// forMessage is the message of an attempt that was stopped so that its session can take one at once.
const forMessage = "the turn was interrupted for a message"

// WasInterrupted reports whether an attempt with this cause was stopped for a message.
func WasInterrupted(cause *event.Cause) bool {
	return cause != nil && cause.Code == event.CancelledRun && cause.Message == forMessage
}

// listen offers the agent each message that is not in its prompt, until stop is called.
func (s *supervisor) listen() (stop func()) {
	offer := func(m *live.Message) {
		if !s.act(func() { s.offer(m) }) {
			m.Answer(event.Queued)
		}
	}
	for _, m := range s.Inbox.Listen(live.Listener{Offer: offer, Refusal: s.NoMessages}) {
		if !slices.Contains(s.InPrompt, m) && s.NoMessages == nil {
			offer(m)
		}
	}
	return func() {
		for _, m := range s.Inbox.Listen(live.Listener{}) {
			m.Answer(event.Queued)
		}
	}
}

// offer gives the agent a message in the soonest way that it allows. One that
// it does not take stays pending.
func (s *supervisor) offer(m *live.Message) {
	if m.Now && !s.state.Ended {
		s.stop(event.Failf(event.CancelledRun, forMessage))
	}
	switch {
	case m.Now && WasInterrupted(s.ending.Stopped):
		m.Answer(event.Interrupted)
	case s.exiting || s.ending.Stopped != nil:
		m.Answer(event.Queued)
	default:
		s.reader.Steer(prompts.Messages(m), func(receipt wire.Receipt) {
			if receipt == wire.Deferred {
				m.Answer(event.Queued)
				return
			}
			if receipt == wire.Taken {
				s.Inbox.MarkDelivered(m)
			}
			m.Answer(event.Steered)
		})
	}
}
