package supervise

import (
	"cmp"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/process/proc"
)

const (
	// lingerGrace is how long an agent may outlive its last result. With the
	// keeper's wait between TERM and KILL, it is gone within ten seconds.
	lingerGrace = 4500 * time.Millisecond
	// interruptGrace is how long a two-way agent has to end its turn when asked.
	interruptGrace = 2 * time.Second
	// A limit that is noticed later than catchUp shows that reins itself was
	// suspended. It then has as long again to read what the agent did meanwhile.
	catchUp = time.Second
	// firstRecount is how soon after the agent's last progress Used is asked again.
	firstRecount = time.Second / 2
)

// Limits say when a process is stopped.
type Limits struct {
	// At Deadline it is stopped with the cause that TimedOut gives.
	Deadline time.Time
	TimedOut func() *event.Cause
	// IdleTimeout and Grace are those of reins.Spec.
	IdleTimeout, Grace time.Duration
	// OverCap returns the cap that the attempt has passed by using so much of a model, or nil.
	OverCap func(spend event.Spend, turns int, model string) *event.Cause
}

// times are the moments that limits are counted from.
type times struct {
	// advanced is when the agent last showed progress, and ended when its turn ended.
	advanced, ended time.Time
	// interrupted is when it was asked to stop, and probed when Retrying was last called.
	interrupted, probed time.Time
	// counted is when Used was last called.
	counted time.Time
	// caughtUp is when reins will have caught up after it was last suspended.
	caughtUp time.Time
}

// observe acts on what the reader has just read.
func (s *supervisor) observe() {
	before, now := s.state, time.Now()
	s.state = s.reader.State()
	if s.state.Advances != before.Advances {
		s.advanced = now
	}
	if s.Used != nil && (s.state.Turns != before.Turns || s.state.Waiting != before.Waiting) {
		s.state.Spend = s.used()
	}
	if s.state.InputDone {
		s.closeInput()
	}
	if s.state.Ended {
		if !before.Ended || s.advanced.Equal(now) {
			s.ended = now
		}
	} else if cause := cmp.Or(s.state.Stuck, s.OverCap(s.state.Spend, s.state.Turns, s.state.Model)); cause != nil {
		s.stop(cause)
	}
}

func (s *supervisor) used() event.Spend {
	s.counted = time.Now()
	return s.Used(s.state.SessionID)
}

// nextRecount returns when to ask Used again, or zero for never. An agent may
// record a response's tokens well after it has shown that response. The pauses double while it is silent.
func (s *supervisor) nextRecount() time.Time {
	if s.Used == nil || s.counted.IsZero() || s.state.Ended || s.ending.Stopped != nil {
		return time.Time{}
	}
	return s.counted.Add(max(s.counted.Sub(s.advanced), firstRecount))
}

func (s *supervisor) recount() {
	if cause := s.OverCap(s.used(), s.state.Turns, s.state.Model); cause != nil {
		s.stop(cause)
	}
}

// stop ends the attempt for cause, unless it is already ending.
func (s *supervisor) stop(cause *event.Cause) {
	if s.exiting || s.ending.Stopped != nil {
		return
	}
	if cause.Code == event.Timeout || cause.Code == event.Stall {
		s.explainWait(cause)
	}
	s.ending.Stopped = cause
	if s.input != nil && s.reader.Interrupt() {
		s.interrupted = time.Now()
		return
	}
	s.terminate()
}

func (s *supervisor) terminate() {
	s.exiting = true
	s.Process.Stop()
}

// check acts on any limit that has passed, and returns the time until the next.
func (s *supervisor) check(now time.Time) time.Duration {
	if s.exiting {
		return time.Hour
	}
	if paused := proc.LastPaused(); paused.After(s.advanced) { // The agent could not work until then.
		s.advanced = paused
	}
	due, act := s.Deadline, func() { s.stop(s.TimedOut()) }
	switch silence := s.advanced.Add(s.IdleTimeout); {
	case !s.interrupted.IsZero():
		due, act = s.interrupted.Add(min(interruptGrace, cmp.Or(s.Grace/2, interruptGrace))), s.terminate
	case s.state.Ended && !s.Stream.Wrapper: // A wrapper gives its own verdict after its agent's last result.
		if grace := s.ended.Add(s.timeToExit()); grace.Before(due) {
			due = grace
		}
		act = func() {
			s.ending.Lingered = true
			s.terminate()
		}
	case !s.state.Waiting && silence.Before(due):
		due, act = silence, func() { s.stop(s.stalled()) }
	}
	if next := s.nextProbe(); !next.IsZero() && next.Before(due) {
		due, act = next, s.probe
	}
	if next := s.nextRecount(); !next.IsZero() && next.Before(due) {
		due, act = next, s.recount
	}
	if now.Sub(due) > catchUp && s.caughtUp.Before(due) {
		s.caughtUp = now.Add(catchUp)
	}
	if due.Before(s.caughtUp) {
		due = s.caughtUp
	}
	if now.Before(due) {
		return due.Sub(now)
	}
	act()
	return s.check(now)
}

// timeToExit returns how long the agent has to exit after its last result.
func (s *supervisor) timeToExit() time.Duration {
	if s.Stream.Agent == "gemini" && len(s.Turn.Servers) > 0 {
		return time.Second / 4 // Its MCP servers keep it alive. It saves its state on TERM too.
	}
	return lingerGrace
}

func (s *supervisor) stalled() *event.Cause {
	if s.state.Advances == 0 {
		return event.Failf(event.Stall, "the agent did not begin to work within the idle timeout of %v", s.IdleTimeout)
	}
	return event.Failf(event.Stall, "the agent made no progress for %v, the idle timeout, with no tool running", s.IdleTimeout)
}

// watchModelHost stops an agent that keeps asking for a model's host which the
// sandbox refuses. Most would retry in silence for minutes.
func (s *supervisor) watchModelHost() {
	time.AfterFunc(time.Second/2, func() {
		if cause := s.Box.ModelRefused(true); cause != nil {
			s.act(func() { s.stop(cause) })
		} else if s.act(func() {}) && !s.Box.Answered() {
			s.watchModelHost()
		}
	})
}
