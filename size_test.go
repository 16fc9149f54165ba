package reins_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

func TestHugeLines(t *testing.T) {
	const output = `output() {
		printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"'
		yes "$(printf %01000d 0)" | tr -d '\n' | head -c $1; echo '"}]}}'
	}; `
	result, events := run(t.Context(), t, claude(output+`init; tool; output 100000000; output 135000000; result ok`), reins.Spec{})
	var sizes []int
	for _, e := range events {
		if e.Kind == event.KindTool && e.Subtype == event.SubResult {
			sizes = append(sizes, len(e.Text))
		}
	}
	if message(result) != "ok" || !slices.Equal(sizes, []int{4096}) || !slices.Equal(result.Warnings, []string{"skipped a line of more than 128 MiB"}) {
		t.Errorf("got %q, outputs of %v bytes and the warnings %q", message(result), sizes, result.Warnings)
	}
}

// It measures the whole process's heap, so it runs alone.
func TestMemoryStaysFlat(t *testing.T) {
	const lines, samples = 100_000, 5
	script := fmt.Sprintf(`init; yes "$(tool "$(printf %%0900d 0)"; tooldone)" | head -n %d; result ok`, lines)
	var heaps []uint64
	result, _ := reins.Run(t.Context(), claude(script), reins.Spec{Prompt: "do it", Dir: t.TempDir(), OnEvent: func(e reins.Event) {
		if e.Seq%(lines/samples) == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heaps = append(heaps, stats.HeapAlloc>>20)
		}
	}})
	// The events alone would take over 100 MiB.
	if message(result) != "ok" || len(heaps) != samples || slices.Max(heaps) > 32 {
		t.Errorf("got %q, with heaps of %v MiB", message(result), heaps)
	}
}
