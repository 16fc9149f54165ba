package jsonv

// A Reel holds frames that one [Doc] has parsed, for another to read.
type Reel struct {
	nodes []node
	// ends has where each frame's tape ends. One that was not kept has none.
	ends []int32
	read int
}

// Reset empties the reel.
func (r *Reel) Reset() { r.nodes, r.ends, r.read = r.nodes[:0], r.ends[:0], 0 }

// Add has d parse src, which may be anything, onto the reel.
func (r *Reel) Add(d *Doc, src []byte) {
	if d.Parse(src).Exists() && d.escapedKeys == nil {
		r.nodes = append(r.nodes, d.tape...)
	}
	r.ends = append(r.ends, int32(len(r.nodes)))
}

// Next is d.Parse(src), where src is what the reel was given next.
func (r *Reel) Next(d *Doc, src []byte) Value {
	var start int32
	if r.read > 0 {
		start = r.ends[r.read-1]
	}
	tape := r.nodes[start:r.ends[r.read]]
	if r.read++; len(tape) == 0 {
		return d.Parse(src)
	}
	d.src, d.tape, d.escapedKeys = src, append(d.tape[:0], tape...), nil
	return Value{d, 0}
}
