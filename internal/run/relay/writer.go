package relay

import (
	"bytes"
	"io"
)

// A Writer passes bytes on to a writer that may be slow, or gone. After that
// writer's first error it drops the rest. It is safe for concurrent use.
type Writer struct {
	queue *queue[byte]
	err   error
}

// NewWriter returns a Writer to dst.
func NewWriter(dst io.Writer) *Writer {
	w := &Writer{}
	w.queue = newQueue(byteCodec{}, func(data []byte) {
		if w.err == nil {
			_, w.err = dst.Write(data)
		}
	})
	return w
}

// Write queues p. It never fails.
func (w *Writer) Write(p []byte) (int, error) {
	w.queue.push(p)
	return len(p), nil
}

// Close waits until everything is written, and returns the first error.
func (w *Writer) Close() error {
	w.queue.close()
	return w.err
}

type byteCodec struct{}

func (byteCodec) keep(kept, data []byte) ([]byte, int) { return append(kept, data...), len(data) }
func (byteCodec) encode(data []byte) []byte            { return bytes.Clone(data) }
func (byteCodec) decode(data []byte) []byte            { return data }
