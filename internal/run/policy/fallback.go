// Package policy decides what a run does after an attempt: which agent to try
// next, how long to wait for one, and what is left of its caps.
//
// It reads no clock and no file, so the runner and the fleet's workflow share it.
// A fleet run in progress is replayed through it: where it now chooses a seat or
// a wait, a later version must choose the same.
package policy

import (
	"slices"
	"time"

	"github.com/reins/reins/event"
)

// A Backoff is how long a seat rests when its vendor states no reset: First,
// and twice as long each time, up to Max.
type Backoff struct{ First, Max time.Duration }

func (b Backoff) after(failures int) time.Duration {
	const doublings = 16 // enough to pass any Max, and too few to overflow
	return min(b.First<<min(failures, doublings), b.Max)
}

// A Seat says how one of a run's agents has fared.
type Seat struct {
	// Until is when the seat is free again, and Limit is why it was not.
	Until time.Time
	Limit event.Code
	// Failures counts the times that its vendor turned this run away.
	Failures int

	// reset is the time before which a try is known to be useless.
	reset time.Time
	// out says that no wait would help.
	out bool
}

// A Fallback chooses among the seats of one task. Seats are named by their
// index, in the order of preference.
type Fallback struct {
	Seats   []Seat
	Backoff Backoff
	// Wait bounds all the waits together, of which Waited has been used. With
	// no Wait, a seat that was turned away is not tried again.
	Wait, Waited time.Duration

	// limited is the seat whose limit is the run's outcome so far, if one is.
	limited *Seat
}

// A Choice is what to do next.
type Choice struct {
	// Seat is the one to try, or None if the run is over.
	Seat int
	// Until, unless zero, is the time to wait for first.
	Until time.Time
	// TooLate is the seat that would be free soonest, if waiting for it takes
	// longer than what is left of Wait. Otherwise it is None.
	TooLate int
}

// None stands for no seat.
const None = -1

// Next chooses the seat to try, and counts any wait for it as used.
func (f *Fallback) Next(now time.Time) Choice {
	choice := Choice{Seat: None, TooLate: None}
	soonest := f.soonest(func(s Seat) bool { return s.Failures == 0 || f.Wait > 0 })
	if soonest == None {
		return choice
	}
	seat := f.Seats[soonest]
	wait := seat.Until.Sub(now)
	left := f.Wait - f.Waited
	switch {
	case wait <= 0:
		choice.Seat = soonest
	case wait <= left || left > 0 && !seat.reset.After(now.Add(left)):
		// A rest that is only a guess is cut short, for one last try.
		wait = min(wait, left)
		f.Waited += wait
		choice.Seat = soonest
		choice.Until = now.Add(wait)
	default:
		if left > 0 {
			choice.TooLate = soonest
		}
		// A limit that another run met may have been lifted.
		choice.Seat = slices.IndexFunc(f.Seats, func(s Seat) bool { return !s.out && s.Failures == 0 })
	}
	return choice
}

// soonest returns the usable seat that is free first, among those that want selects.
func (f *Fallback) soonest(want func(Seat) bool) int {
	found := None
	for i, s := range f.Seats {
		if !s.out && want(s) && (found == None || s.Until.Before(f.Seats[found].Until)) {
			found = i
		}
	}
	return found
}

// FirstReset returns when the first of the seats that were turned away is free
// again, and whether there is such a seat.
func (f *Fallback) FirstReset() (time.Time, bool) {
	seat := f.soonest(func(s Seat) bool { return s.Failures > 0 })
	if seat == None {
		return time.Time{}, false
	}
	return f.Seats[seat].Until, true
}

// Recall notes a limit that another run met on a seat, and that is taken to last until then.
func (f *Fallback) Recall(seat int, cause event.Cause, until time.Time) {
	s := &f.Seats[seat]
	s.Limit = cause.Code
	if cause.RetryAt == nil && len(f.Seats) == 1 {
		return // With no other seat to use meanwhile, a guess is not worth waiting for.
	}
	s.Until, s.reset = until, until
}

// Postpone puts a seat that could not be tried behind those that are free by now.
func (f *Fallback) Postpone(seat int, now time.Time) { f.Seats[seat].Until = now }

// A Verdict says what a try means for its run.
type Verdict struct {
	// Again says to ask [Fallback.Next] for another try.
	Again bool
	// Ignore says that the run's outcome stays as it was. That a fallback could
	// not be used says less than the limit which led to it.
	Ignore bool
}

// Record notes how a seat's try ended. The cause is nil if it succeeded.
func (f *Fallback) Record(seat int, cause *event.Cause, now time.Time) Verdict {
	s := &f.Seats[seat]
	switch {
	case cause == nil:
		return Verdict{}
	case cause.Code.Temporary():
		f.limited = s
		f.rest(s, cause, now)
		return Verdict{Again: true}
	case cause.Code == event.NotInstalled, cause.Code == event.Auth, cause.Code == event.Unsupported && seat > 0:
		s.out = true
		if f.limited == s {
			f.limited = nil
		}
		return Verdict{Again: true, Ignore: f.limited != nil}
	}
	return Verdict{}
}

// rest notes that the vendor turned a seat away.
func (f *Fallback) rest(s *Seat, cause *event.Cause, now time.Time) {
	s.Until = now.Add(f.Backoff.after(s.Failures))
	s.reset = time.Time{}
	if reset := cause.RetryAt; reset != nil && reset.After(now) {
		s.reset = reset.Add(time.Second)
		// A limit can outlast its stated reset, so each one after the first also backs off.
		if s.Failures == 0 || reset.After(s.Until) {
			s.Until = s.reset
		}
	}
	s.Limit = cause.Code
	s.out = Hopeless(*cause)
	s.Failures++
}

// Skipped returns the warning for a fallback that cannot honour its run's spec.
func Skipped(fallback string, why error) string {
	return "the fallback " + fallback + " is skipped: " + event.CauseOf(why, event.Unsupported).Message
}

// Hopeless reports whether cause is a limit that waiting does not lift.
func Hopeless(cause event.Cause) bool { return cause.Code == event.Credit && cause.RetryAt == nil }

// LimitEnd returns until when other runs should expect the limit that cause
// tells of. That is now, if they should not.
func LimitEnd(cause event.Cause, now time.Time) time.Time {
	switch {
	case cause.RetryAt != nil && cause.RetryAt.After(now):
		return *cause.RetryAt
	case cause.Code == event.RateLimit:
		return now.Add(30 * time.Second)
	case cause.Code == event.UsageLimit, cause.Code == event.Credit:
		return now.Add(15 * time.Minute)
	}
	return now
}
