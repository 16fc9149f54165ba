// Package relay stands between an agent's stream and a consumer that may be
// slow. The consumer gets everything in order, the producer is never held up
// for long, and what does not fit in memory waits on disk.
package relay

import (
	"os"
	"sync"
	"time"
)

const (
	// memoryLimit is the size of the backlog that is held in memory.
	memoryLimit = 64 << 10
	// maxWait is how long a producer waits for room before it turns to the
	// disk. Without it, a fast consumer that lost the processor for a moment
	// would pay for decoding the rest of the stream.
	maxWait = 50 * time.Millisecond
)

// A codec moves lists of T to and from the disk.
type codec[T any] interface {
	// keep appends to kept what it should of items, and says how many bytes those take.
	keep(kept, items []T) ([]T, int)
	encode(items []T) []byte
	decode(data []byte) []T
}

// A page is a part of the backlog that did not fit in memory. It is in the spill file, or
// in data if the disk would not take it.
type page struct {
	offset int64
	length int
	data   []byte
}

// A queue delivers what is pushed from a goroutine of its own. Pages are
// always older than items.
type queue[T any] struct {
	codec   codec[T]
	deliver func([]T)
	// pushed wakes the consumer, and taken the producer. done is closed after the last delivery.
	pushed, taken, done chan struct{}

	mu     sync.Mutex
	items  []T
	bytes  int
	pages  []page
	spill  *os.File
	end    int64
	closed bool
}

func newQueue[T any](c codec[T], deliver func([]T)) *queue[T] {
	q := &queue[T]{
		codec: c, deliver: deliver,
		pushed: make(chan struct{}, 1), taken: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go q.consume()
	return q
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// push copies items into the queue.
func (q *queue[T]) push(items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes > memoryLimit && len(q.pages) == 0 {
		q.awaitRoom()
	}
	if q.bytes > memoryLimit {
		q.pageOut()
	}
	var size int
	q.items, size = q.codec.keep(q.items, items)
	if size > 0 {
		q.bytes += size
		signal(q.pushed)
	}
}

func (q *queue[T]) awaitRoom() {
	select {
	case <-q.taken:
	default:
	}
	q.mu.Unlock()
	defer q.mu.Lock()
	select {
	case <-q.taken:
	case <-time.After(maxWait):
	}
}

// pageOut turns the backlog in memory into a page.
func (q *queue[T]) pageOut() {
	p := page{offset: q.end, data: q.codec.encode(q.items)}
	clear(q.items)
	q.items = q.items[:0]
	q.bytes = 0
	if q.spill == nil {
		if file, err := os.CreateTemp("", "reins-backlog-"); err == nil {
			_ = os.Remove(file.Name()) // Unnamed, the file goes with the process.
			q.spill = file
		}
	}
	if _, err := q.spill.WriteAt(p.data, p.offset); err == nil {
		p.length = len(p.data)
		p.data = nil
		q.end += int64(p.length)
	}
	q.pages = append(q.pages, p)
}

func (q *queue[T]) consume() {
	defer close(q.done)
	var spare []T
	for {
		q.mu.Lock()
		switch {
		case len(q.pages) > 0:
			data := q.pageIn()
			q.mu.Unlock()
			q.deliver(q.codec.decode(data))
		case len(q.items) > 0:
			spare, q.items = q.items, spare[:0]
			q.bytes = 0
			signal(q.taken)
			q.mu.Unlock()
			q.deliver(spare)
			clear(spare)
		case q.closed:
			q.mu.Unlock()
			return
		default:
			q.mu.Unlock()
			<-q.pushed
		}
	}
}

// pageIn takes the oldest page.
func (q *queue[T]) pageIn() []byte {
	p := q.pages[0]
	q.pages[0] = page{}
	q.pages = q.pages[1:]
	if p.data == nil {
		p.data = make([]byte, p.length)
		n, _ := q.spill.ReadAt(p.data, p.offset) // The codec reports a short page.
		p.data = p.data[:n]
	}
	if len(q.pages) == 0 {
		q.end = 0
	}
	return p.data
}

// close waits until everything has been delivered.
func (q *queue[T]) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	signal(q.pushed)
	<-q.done
	_ = q.spill.Close() // There may be none.
}
