package reins_test

import (
	"context"
	"fmt"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

// Any command can stand in for an agent; harness.Claude{} is used the same way.
func ExampleRun() {
	agent := harness.Custom{Name: "shouter", Argv: []string{"tr", "a-z", "A-Z"}}
	result, err := reins.Run(context.Background(), agent, reins.Spec{
		Prompt:  "fix the test",
		Access:  event.AccessFull,
		OnEvent: func(e reins.Event) { fmt.Println(e.Kind, "-", e.Text) },
	})
	if err != nil {
		fmt.Println(err, "-", result.Cause.Hint)
		return
	}
	fmt.Println(*result.FinalMessage)
	// Output:
	// done - shouter succeeded: FIX THE TEST
	// status - done
	// FIX THE TEST
}
