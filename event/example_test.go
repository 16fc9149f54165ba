package event_test

import (
	"encoding/json"
	"fmt"

	"github.com/reins/reins/event"
)

// A program can read the output of `reins run --output json` into a Result.
func ExampleResult() {
	const printed = `{"status": "failed", "exit_code": 75, "spend": {"cost_usd": null, "input_tokens": 300, "output_tokens": 20},
		"cause": {"code": "usage_limit", "message": "limit reached", "retry_at": "2027-01-02T09:00:00Z"}}`
	var result event.Result
	if json.Unmarshal([]byte(printed), &result) == nil && result.Cause.Code.Temporary() {
		fmt.Println(result.Spend.Tokens(), "tokens; try again at", result.Cause.RetryAt.Format("15:04"))
	}
	// Output: 320 tokens; try again at 09:00
}
