package rehearse_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/rehearse"
)

func TestMain(m *testing.M) {
	rehearse.AgentMain()
	m.Run()
}

func ExampleAgent() {
	script, _ := rehearse.Parse("example", []byte(`{"version": "rehearsal/v1", "steps": [{"run": "true"}, {"say": "It passes."}]}`))
	result, err := reins.Run(context.Background(), rehearse.Agent{Script: script}, reins.Spec{Prompt: "test it", Access: event.AccessFull})
	fmt.Println(*result.FinalMessage, *result.Spend.CostUSD, err)
	// Output: It passes. 0.02 <nil>
}
