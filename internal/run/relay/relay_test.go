package relay_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/reins/reins/internal/run/relay"
)

// A gate is a writer that takes nothing until it is opened.
type gate struct {
	open chan struct{}
	bytes.Buffer
}

func (g *gate) Write(p []byte) (int, error) {
	<-g.open
	return g.Buffer.Write(p)
}

func TestABacklogArrivesWholeAndInOrder(t *testing.T) {
	for name, spill := range map[string]string{"on disk": t.TempDir(), "with no disk": os.DevNull} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TMPDIR", spill)
			source := rand.NewChaCha8([32]byte{1})
			want := make([]byte, 8<<20)
			_, _ = source.Read(want)
			dst := &gate{open: make(chan struct{})}
			w, opened := relay.NewWriter(dst), false
			for rest := want; len(rest) > 0; {
				n, _ := w.Write(rest[:min(len(rest), rand.New(source).IntN(100_000))])
				if rest = rest[n:]; len(rest) < len(want)/2 && !opened {
					close(dst.open)
					opened = true
				}
			}
			if err := w.Close(); err != nil || !bytes.Equal(dst.Bytes(), want) {
				t.Errorf("got %d of %d bytes, and the error %v", dst.Len(), len(want), err)
			}
		})
	}
}

type broken struct{ calls int }

func (b *broken) Write([]byte) (int, error) {
	b.calls++
	return 0, os.ErrClosed
}

func TestWritingStopsAtTheFirstError(t *testing.T) {
	dst := &broken{}
	w := relay.NewWriter(dst)
	for range 100 {
		_, _ = w.Write(make([]byte, 100_000))
	}
	if err := w.Close(); !errors.Is(err, os.ErrClosed) || dst.calls != 1 {
		t.Errorf("got %v after %d writes", err, dst.calls)
	}
}
