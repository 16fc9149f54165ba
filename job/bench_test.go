package job_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
)

// BenchmarkWholeJob includes the share of indexing that runs take on.
func BenchmarkWholeJob(b *testing.B) {
	home := b.TempDir()
	for b.Loop() {
		store := must(job.Open(home))
		countTo(store, 3)
		check(store.Close())
	}
}

func BenchmarkRecord(b *testing.B) {
	run := must(newStore(b).Start(job.Job{}))
	events := slices.Repeat([]event.Event{say(strings.Repeat("some words ", 30))}, 100)
	b.SetBytes(int64(len(events) * len(events[0].Text)))
	for b.Loop() {
		run.Record(events)
	}
	check(run.Finish(event.NewResult()))
}

func BenchmarkTailOf100000Events(b *testing.B) {
	store := newStore(b)
	countTo(store, 100_000)
	id := must(store.Get("last")).ID
	for b.Loop() {
		logOf(b, store, id, must(store.LastSeq(id))-200)
	}
}

func BenchmarkEnqueue5000(b *testing.B) {
	store := newStore(b)
	for b.Loop() {
		must(store.Enqueue(make([]job.Job, 5000), ""))
	}
}

// Benchmark100000Jobs opens the store for each question, as a command does. The
// jobs span a year, 3 agents, 6 models and 40 folders.
func Benchmark100000Jobs(b *testing.B) {
	const jobs, year = 100_000, 365 * 24 * time.Hour
	home, now := b.TempDir(), time.Now()
	for i := range jobs {
		a := event.Attempt{Agent: fmt.Sprint("agent", i%3), Model: fmt.Sprint("model", i%6), SessionID: fmt.Sprint(i), Spend: spent(0.1, 100)}
		j := job.Job{Agent: a.Agent, Dir: fmt.Sprint("/src/project", i%40)}
		plant(home, fmt.Sprintf("j%05d", i), j, now.Add(-year/jobs*time.Duration(i)), resultOf(a))
	}
	ask := func(name string, question func(*job.Store)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				store := must(job.Open(home))
				question(store)
				check(store.Close())
			}
		})
	}
	store := must(job.Open(home))
	must(store.Counts())
	check(store.Close())
	for name, f := range map[string]job.Filter{
		"all": {}, "state": {State: job.Done}, "no state": {State: job.Failed}, "agent": {Agent: "agent1"},
		"dir": {Dir: "/src/project7"}, "parent dir": {Dir: "/src"}, "no dir": {Dir: "/tmp"},
		"state and no agent": {State: job.Done, Agent: "none"}, "state and no dir": {State: job.Done, Dir: "/tmp"},
		"agent and dir": {Agent: "agent1", Dir: "/src/project7"},
	} {
		f.Limit = 20
		ask("list "+name, func(store *job.Store) { must(store.List(f)) })
	}
	for _, by := range []job.Grouping{job.ByAgent, job.ByModel, job.ByDir, job.ByDay, job.ByDayAndAgent} {
		ask("spend by "+string(by), func(store *job.Store) { must(store.Spend(now.Add(-year), by)) })
	}
	ask("counts", func(store *job.Store) { must(store.Counts()) })
	ask("session", func(store *job.Store) { must(store.BySession("77")) })
}
