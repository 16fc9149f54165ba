package reins

import (
	"runtime"
	"time"
)

// A turn is a place in a line of goroutines. The zero turn comes before the first.
type turn struct{ before, over chan struct{} }

// next returns the turn after t.
func (t turn) next() turn { return turn{t.over, make(chan struct{})} }

// await returns once the turn before has ended.
func (t turn) await() {
	if t.before == nil {
		return
	}
	// Most waits are over sooner than a sleeping core would wake.
	const brief = 200 * time.Microsecond
	for began := time.Now(); time.Since(began) < brief; runtime.Gosched() {
		select {
		case <-t.before:
			return
		default:
		}
	}
	<-t.before
}

func (t turn) end() { close(t.over) }
