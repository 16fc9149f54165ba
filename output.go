package reins

import (
	"bufio"
	"io"

	"github.com/reins/reins/internal/pipes"
	"github.com/reins/reins/internal/proc"
	"github.com/reins/reins/stream"
)

// output drains both of a process's pipes until its tree is gone.
type output struct {
	// batches carries standard output, and is closed at its end.
	batches chan *batch
	// stderr may be read once stderrEnded is closed. Until then noise ticks as
	// it is written, and verdicts has the first cause that a line of it gave.
	stderr      pipes.Tail
	stderrEnded chan struct{}
	noise       chan struct{}
	verdicts    chan *Cause
}

// readOutput reads standard output into the batches that empty gives, and has reader scan them.
func readOutput(process *proc.Process, reader *stream.Reader, empty <-chan *batch, watch func(string) *Cause) *output {
	out := &output{
		batches: make(chan *batch, batches),
		stderr:  pipes.Tail{Size: pipes.StderrKept}, stderrEnded: make(chan struct{}),
		noise: make(chan struct{}, 1), verdicts: make(chan *Cause, 1),
	}
	stdout, stderr := pipes.NewReader(process.Stdout), pipes.NewReader(process.Stderr)
	go func() {
		process.Wait()
		stdout.Finish()
		stderr.Finish()
	}()
	go func() {
		defer close(out.batches)
		defer process.Stdout.Close()
		out.readStdout(stdout, reader, empty, func() { proc.Widen(process.Stdout) })
	}()
	go func() {
		defer close(out.stderrEnded)
		defer process.Stderr.Close()
		out.readStderr(stderr, watch)
	}()
	return out
}

func (o *output) readStdout(r io.Reader, reader *stream.Reader, empty <-chan *batch, widen func()) {
	for size := firstChunk; ; {
		b := <-empty
		if cap(b.Data) < size {
			b.Data = make([]byte, size)
		}
		n, err := r.Read(b.Data[:min(size, max(len(b.Data), firstChunk))])
		if err != nil {
			return
		}
		b.Data = b.Data[:n]
		reader.Scan(&b.Chunk)
		o.batches <- b
		if n == size && size < maxChunk {
			if size *= 2; size == 4*firstChunk {
				widen()
			}
		}
	}
}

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
