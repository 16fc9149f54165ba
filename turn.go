package reins

// A turn is a place in a line of goroutines. The zero turn comes before the first.
type turn struct{ before, over chan struct{} }

// next returns the turn after t.
func (t turn) next() turn { return turn{t.over, make(chan struct{})} }

// await returns once the turn before has ended.
func (t turn) await() {
	if t.before != nil {
		<-t.before
	}
}

func (t turn) end() { close(t.over) }
