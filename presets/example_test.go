package presets_test

import (
	"fmt"
	"log"

	"github.com/reins/reins/presets"
)

func ExamplePreset_Seat() {
	preset, err := presets.Load("mixed")
	if err != nil {
		log.Fatal(err)
	}
	bindings, err := preset.Seat("reviewer")
	if err != nil {
		log.Fatal(err)
	}
	for _, b := range bindings {
		fmt.Println(b.Agent, b.Model, b.Access, b.Timeout)
	}
	// Output:
	// codex gpt-6.3-astra read 20m0s
	// grok grok-4.5 read 20m0s
	// claude opus read 20m0s
}
