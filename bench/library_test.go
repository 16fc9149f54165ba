package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/runner"
	"github.com/reins/reins/stream"
)

// streams calls fn with a file of each shape in each one-way dialect.
func streams(b *testing.B, fn func(b *testing.B, dialect event.Dialect, path string)) {
	b.Chdir("..")
	b.Setenv("API_TOKEN", "dummy-3f9a1c07b2e84d56")
	for _, dialect := range []string{"claude", "codex"} {
		for _, shape := range []string{threeLines, recorded, deltas, outputs} {
			b.Run(dialect+"/"+shape, func(b *testing.B) {
				path := filepath.Join(b.TempDir(), "stream")
				if err := writeStream(path, dialect, shape, 100e6); err != nil {
					b.Fatal(err)
				}
				for b.Loop() {
					fn(b, event.Dialect(dialect), path)
				}
			})
		}
	}
}

func BenchmarkReader(b *testing.B) {
	streams(b, func(b *testing.B, dialect event.Dialect, path string) {
		reader, _ := stream.NewReader(stream.Config{Dialect: dialect, Secrets: []string{os.Getenv("API_TOKEN")}, Transcript: io.Discard})
		file, err := os.Open(path)
		for buffer := make([]byte, 64<<10); err == nil; {
			var n int
			n, err = file.Read(buffer)
			reader.Feed(buffer[:n])
		}
		if _, result := reader.Finish(stream.Ending{}); result.Cause != nil || file.Close() != nil {
			b.Fatal(result.Cause)
		}
	})
}

func BenchmarkRun(b *testing.B) {
	streams(b, func(b *testing.B, dialect event.Dialect, path string) {
		spec := reins.Spec{Prompt: "go", Access: event.AccessFull, OnEvent: func(reins.Event) {}}
		if _, err := reins.Run(b.Context(), harness.Custom{Argv: []string{"cat", path}, Dialect: dialect}, spec); err != nil {
			b.Fatal(err)
		}
	})
}

func BenchmarkRunner(b *testing.B) {
	streams(b, func(b *testing.B, dialect event.Dialect, path string) {
		home := filepath.Join(filepath.Dir(path), "state")
		r, err := runner.Open(home)
		if err == nil {
			_, err = r.Run(b.Context(), runner.Spec{Prompt: "go", Dir: filepath.Dir(path), Access: event.AccessFull},
				runner.Options{Harness: harness.Custom{Argv: []string{"cat", path}, Dialect: dialect}, OnEvents: func([]event.Event) {}})
		}
		b.StopTimer()
		if err != nil || r.Close() != nil || os.RemoveAll(home) != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	})
}
