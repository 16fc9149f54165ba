package jobstore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
)

// BenchmarkWholeJob includes the share of indexing that runs take on.
func BenchmarkWholeJob(b *testing.B) {
	home := b.TempDir()
	for b.Loop() {
		store := must(jobstore.Open(home))
		countTo(store, 3)
		check(store.Close())
	}
}

func BenchmarkRecord(b *testing.B) {
	run := must(newStore(b).Start(jobstore.Job{}))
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
		must(store.Enqueue(make([]jobstore.Job, 5000), ""))
	}
}

// Benchmark100000Jobs opens the store for each question, as a command does. The
// jobs span a year, 3 agents, 6 models and 40 folders.
func Benchmark100000Jobs(b *testing.B) {
	const jobs, year = 100_000, 365 * 24 * time.Hour
	home, now := b.TempDir(), time.Now()
	for i := range jobs {
		a := event.Attempt{Agent: fmt.Sprint("agent", i%3), Model: fmt.Sprint("model", i%6), SessionID: fmt.Sprint(i), Spend: spent(0.1, 100)}
		j := jobstore.Job{Agent: a.Agent, Dir: fmt.Sprint("/src/project", i%40)}
		plant(home, fmt.Sprintf("j%05d", i), j, now.Add(-year/jobs*time.Duration(i)), resultOf(a))
	}
	ask := func(name string, question func(*jobstore.Store)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				store := must(jobstore.Open(home))
				question(store)
				check(store.Close())
			}
		})
	}
	store := must(jobstore.Open(home))
	must(store.Counts(jobstore.Filter{}))
	check(store.Close())
	for name, f := range map[string]jobstore.Filter{
		"all": {}, "state": {State: jobstore.Done}, "no state": {State: jobstore.Failed}, "agent": {Agent: "agent1"},
		"dir": {Dir: "/src/project7"}, "parent dir": {Dir: "/src"}, "no dir": {Dir: "/tmp"},
		"state and no agent": {State: jobstore.Done, Agent: "none"}, "state and no dir": {State: jobstore.Done, Dir: "/tmp"},
		"agent and dir": {Agent: "agent1", Dir: "/src/project7"},
	} {
		f.Limit = 20
		ask("list "+name, func(store *jobstore.Store) { must(store.List(f)) })
	}
	for _, by := range []jobstore.Grouping{jobstore.ByAgent, jobstore.ByModel, jobstore.ByDir, jobstore.ByDay, jobstore.ByDayAndAgent} {
		ask("spend by "+string(by), func(store *jobstore.Store) { must(store.Spend(now.Add(-year), by)) })
	}
	ask("counts", func(store *jobstore.Store) { must(store.Counts(jobstore.Filter{})) })
	ask("session", func(store *jobstore.Store) { must(store.BySession("77")) })
}
