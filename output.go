package reins

import (
	"bufio"
	"io"

	"github.com/reins/reins/internal/pipes"
	"github.com/reins/reins/internal/proc"
)

const (
	// Read buffers start small, for the many runs that say little, and grow
	// while reads fill them.
	firstChunk = 16 << 10
	maxChunk   = 256 << 10
	buffers    = 3
)

// output drains both of a process's pipes until its tree is gone.
type output struct {
	// chunks carries standard output, and is closed at its end.
	chunks chan []byte
	free   chan []byte
	// stderr may be read once stderrEnded is closed. Until then noise ticks as
	// it is written, and verdicts has the first cause that a line of it gave.
	stderr      pipes.Tail
	stderrEnded chan struct{}
	noise       chan struct{}
	verdicts    chan *Cause
}

func readOutput(process *proc.Process, watch func(string) *Cause) *output {
	out := &output{
		chunks: make(chan []byte, buffers), free: make(chan []byte, buffers),
		stderr: pipes.Tail{Size: pipes.StderrKept}, stderrEnded: make(chan struct{}),
		noise: make(chan struct{}, 1), verdicts: make(chan *Cause, 1),
	}
	for range buffers {
		out.free <- nil
	}
	stdout, stderr := pipes.NewReader(process.Stdout), pipes.NewReader(process.Stderr)
	go func() {
		process.Wait()
		stdout.Finish()
		stderr.Finish()
	}()
	go func() {
		defer close(out.chunks)
		defer process.Stdout.Close()
		out.readStdout(stdout, func() { proc.Widen(process.Stdout) })
	}()
	go func() {
		defer close(out.stderrEnded)
		defer process.Stderr.Close()
		out.readStderr(stderr, watch)
	}()
	return out
}

func (o *output) readStdout(r io.Reader, widen func()) {
	size := firstChunk
	for {
		buffer := <-o.free
		if cap(buffer) < size {
			buffer = make([]byte, size)
		}
		n, err := r.Read(buffer[:size])
		if err != nil {
			return
		}
		o.chunks <- buffer[:n]
		if n == size && size < maxChunk {
			if size *= 4; size == maxChunk {
				widen()
			}
		}
	}
}

// recycle hands back a chunk that has been read.
func (o *output) recycle(chunk []byte) { o.free <- chunk }

func (o *output) readStderr(r io.Reader, watch func(string) *Cause) {
	lines := bufio.NewReader(io.TeeReader(r, o))
	for watch != nil {
		line, _, err := lines.ReadLine() // A long line comes in pieces.
		if err != nil {
			return
		}
		if cause := watch(string(line)); cause != nil {
			o.verdicts <- cause
			break
		}
	}
	_, _ = lines.WriteTo(io.Discard) // An error is its end too.
}

// Write takes standard error as it is read.
func (o *output) Write(p []byte) (int, error) {
	select {
	case o.noise <- struct{}{}:
	default:
	}
	return o.stderr.Write(p)
}
