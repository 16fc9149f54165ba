package harness_test

import (
	"context"
	"fmt"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

func ExampleLookup() {
	h, _ := harness.Lookup("grok", event.GrokMessages)
	fmt.Println(h.Describe().Name, h.Describe().Access)
	// Output: grok [read workspace full]
}

func ExampleCustom() {
	shout := harness.Custom{Argv: []string{"tr", "a-z", "A-Z"}}
	result, err := reins.Run(context.Background(), shout, reins.Spec{Prompt: "hello", Access: event.AccessFull})
	fmt.Println(*result.FinalMessage, err)
	// Output: HELLO <nil>
}
