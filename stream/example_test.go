package stream_test

import (
	"fmt"
	"log"

	"github.com/reins/reins/event"
	"github.com/reins/reins/stream"
)

func Example() {
	reader, err := stream.NewReader(stream.Config{Dialect: event.Grok})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range reader.Feed([]byte(`{"type":"text","data":"Editing now"}
{"type":"end","stopReason":"cancelled","sessionId":"s1"}
`)) {
		fmt.Println(e.Kind, e.Text)
	}
	_, result := reader.Finish(stream.Ending{ExitCode: 0})
	fmt.Println(result.Status, result.Cause.Code)
	// Output:
	// message Editing now
	// status cancelled
	// failed denied
}
