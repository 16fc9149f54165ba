package supervise

import (
	"io"
	"math/bits"
	"sync"

	"github.com/reins/reins/internal/parse/wire"
)

const (
	// Blocks are small for the many runs that say little, and full in a flood.
	// They hold about blockEvents, since small frames take more room as events.
	smallBlock  = 16 << 10
	fullBlock   = 128 << 10
	blockEvents = 512
	// A flood is output that comes as fast as it is read. It begins once
	// floodSize has come in reads of a small block or more.
	floodSize = 512 << 10
	// maxCarried is the longest line that waits in a block for its end.
	maxCarried = 512 << 10
)

// A block is a chunk of the stream, and its turns to be read and to be recorded.
type block struct {
	wire.Chunk
	// midLine says that an earlier block has the start of its first line.
	midLine            bool
	reading, recording ticket
}

// A ticket is a place in a queue of goroutines. The zero ticket comes before the first.
type ticket struct{ before, ended chan struct{} }

// next returns the ticket after t.
func (t ticket) next() ticket { return ticket{t.ended, make(chan struct{})} }

// await returns once the ticket before has ended.
func (t ticket) await() {
	if t.before != nil {
		<-t.before
	}
}

func (t ticket) end() { close(t.ended) }

// A source cuts an agent's standard output into blocks, for any number of goroutines.
type source struct {
	pipe io.Reader
	// byLine ends a block with a line after a large read, so that every line of a
	// flood is read where it lies.
	byLine bool
	// flood is called when one begins.
	flood func()

	mu sync.Mutex
	// largeReads counts the bytes of large reads, up to floodSize.
	largeReads int
	// carried starts the next block. It lies in the last one, past its end.
	carried        []byte
	midLine, ended bool
	last           ticket
}

// fill puts the next bytes in b and gives it its ticket to be read, or reports that there are none.
func (s *source) fill(b *block) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	want := len(b.Data) * blockEvents / max(len(b.Events), 1)
	b.Data = append(b.Data[:0], s.carried...)
	s.carried = nil
	for !s.ended {
		had := len(b.Data)
		if large := s.read(b, want); !large || !s.byLine || len(b.Data) >= maxCarried {
			break
		}
		if end := had + len(wire.WholeLines(b.Data[had:])); end > had {
			b.Data, s.carried = b.Data[:end], b.Data[end:]
			break
		}
	}
	if len(b.Data) == 0 {
		return false
	}
	b.midLine = s.midLine
	s.midLine = b.Data[len(b.Data)-1] != '\n'
	s.last = s.last.next()
	b.reading = s.last
	return true
}

// read adds to b what the pipe has, up to about want bytes, and reports whether that was much.
func (s *source) read(b *block, want int) (large bool) {
	had, flooding := len(b.Data), s.largeReads >= floodSize
	size := 1 << bits.Len(uint(had+smallBlock-1))
	if flooding {
		size = max(size, fullBlock)
	}
	if cap(b.Data) < size {
		b.Data = append(make([]byte, 0, size), b.Data...)
	}
	n, err := s.pipe.Read(b.Data[had:min(cap(b.Data), had+max(want, had, smallBlock))])
	b.Data = b.Data[:had+n]
	s.ended = err != nil
	large = n >= smallBlock
	if large && !flooding {
		s.largeReads += n
		if s.largeReads >= floodSize {
			s.flood()
		}
	}
	return large
}
