package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/runner"
)

func Example() {
	home, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(home)
	r, err := runner.Open(home)
	if err != nil {
		log.Print(err)
		return
	}
	defer r.Close()

	spec := runner.Spec{Prompt: "hello", Dir: home, Access: event.AccessFull, Check: "test -s answer.txt"}
	result, err := r.Run(context.Background(), spec, runner.Options{Harness: harness.Custom{Argv: []string{"tee", "answer.txt"}}})
	stored, _ := r.Jobs.Get(*result.Job)
	fmt.Println(stored.State, *result.FinalMessage, err)
	// Output: done hello <nil>
}
