package job_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
)

func Example() {
	home, _ := os.MkdirTemp("", "reins")
	defer os.RemoveAll(home)
	store, err := job.Open(home)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	run, err := store.Start(job.Job{Kind: "run", Agent: "codex", Prompt: "fix the test"})
	if err != nil {
		log.Panic(err)
	}
	run.Record([]event.Event{
		{Kind: event.KindMessage, Subtype: event.SubText, Text: "Fixed ", Delta: true},
		{Kind: event.KindMessage, Subtype: event.SubText, Text: "it.", Delta: true},
	})
	if err := run.Finish(event.NewResult()); err != nil {
		log.Panic(err)
	}

	last, err := store.Get("last")
	if err != nil {
		log.Panic(err)
	}
	_ = store.Events(context.Background(), last.ID, 0, false, func(ev event.Event) error {
		fmt.Println(ev.Seq, job.Channel(ev), job.Text(ev))
		return nil
	})
	// Output:
	// 1 output Fixed it.
	// 2 status done
}
