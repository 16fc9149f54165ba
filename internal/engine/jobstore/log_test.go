package jobstore_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/jobstore"
)

func TestLogReadsAsLines(t *testing.T) {
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	thought, aside := fragment("hm"), fragment("aside")
	thought.Subtype, aside.Actor = event.SubThought, "scout"
	shell := &event.Tool{Name: "Bash", Command: "make", ExitCode: new(2)}
	run.Record([]event.Event{thought, fragment("agent read")})
	run.Record([]event.Event{
		fragment(" source note"), aside,
		{Kind: event.KindTool, Text: "agent opened almanac/pages/a.md"},
		{Kind: event.KindTool, Subtype: event.SubStart, Tool: shell},
		{Kind: event.KindTool, Subtype: event.SubResult, Tool: shell, Text: "no\nrule\n"},
		{Kind: event.KindUsage, Usage: new(spent(1, 7))},
		{Kind: event.KindWarning, Text: "a\tb\r\n\x1b[2J\u009b\u202e"},
		{Kind: event.KindError, Error: &event.Error{Message: "overloaded"}},
		{Kind: event.KindDone, Text: "codex succeeded: updated wiki"},
		eventops.Closing(event.NewResult(), event.Codex),
	})
	check(run.Finish(event.NewResult()))
	run.Record([]event.Event{say("too late")})
	equal(t, "log", logOf(t, store, run.ID(), 0), []string{
		"1 output (thinking) hm",
		"2 output agent read source note",
		"3 output [scout] aside",
		"4 tool agent opened almanac/pages/a.md",
		"5 tool Bash make",
		"6 tool Bash exited 2: no rule",
		"7 tool used 7 tokens",
		"8 warning a b [2J",
		"9 error overloaded",
		"10 output codex succeeded: updated wiki",
		"11 status done",
	})
}

func TestJoiningAndSeekingLoseNothing(t *testing.T) {
	store := newStore(t)
	random := rand.New(rand.NewPCG(1, 2))
	run := must(store.Start(jobstore.Job{}))
	var want, got strings.Builder
	for range 60 {
		var events []event.Event
		for range random.IntN(5) {
			ev := say(fmt.Sprint(want.Len(), strings.Repeat("é\n", random.IntN(1<<random.IntN(15)))))
			ev.Delta = random.IntN(4) > 0
			want.WriteString(ev.Text)
			events = append(events, ev)
		}
		run.Record(events)
	}
	check(run.Finish(event.NewResult()))
	check(store.Events(t.Context(), run.ID(), 0, false, func(ev event.Event) error {
		got.WriteString(ev.Text)
		return nil
	}))
	if got.String() != want.String()+"done" {
		t.Error("the log's text differs from what was recorded")
	}
	last := must(store.LastSeq(run.ID()))
	for after := range last + 1 {
		next := after
		check(store.Lines(t.Context(), run.ID(), after, false, func(seq int64, _ []byte) error {
			next++
			equal(t, "number", seq, next)
			return nil
		}))
		equal(t, "last number", next, last)
	}
}

func TestTornLineIsIgnored(t *testing.T) {
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	defer run.Finish(event.NewResult()) //nolint:errcheck // only lets go of the job
	run.Record([]event.Event{say("whole")})
	for _, name := range []string{"events.jsonl", "job.jsonl"} {
		f := must(os.OpenFile(filepath.Join(run.Dir(), name), os.O_WRONLY|os.O_APPEND, 0))
		must(f.WriteString(`{"seq":2,"te`))
		check(f.Close())
	}
	equal(t, "log", logOf(t, store, run.ID(), 0), []string{"1 output whole"})
	equal(t, "last", must(store.LastSeq(run.ID())), 1)
}

func TestFollowersSeeAllAndThenAnEndedJob(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	id := must(store.Enqueue([]jobstore.Job{{}}, ""))[0]
	var followers, live sync.WaitGroup
	for range 50 {
		live.Add(1)
		followers.Go(func() {
			var texts []string
			check(store.Events(t.Context(), id, 1, true, func(ev event.Event) error {
				if ev.Delta {
					live.Done()
				}
				if ev.Result != nil {
					equal(t, "state", must(store.Get(id)).State, jobstore.Done)
				}
				texts = append(texts, ev.Text)
				return nil
			}))
			equal(t, "texts", texts, []string{"still typing", "last", "done"})
		})
	}
	run := must(store.Claim(id))
	run.Record([]event.Event{say("skipped"), fragment("still "), fragment("typing")})
	live.Wait() // fragments arrive though nothing follows them

	ctx, cancel := context.WithCancel(t.Context())
	err := store.Events(ctx, id, 0, true, func(event.Event) error { cancel(); return nil })
	equal(t, "stopped by its context", errors.Is(err, context.Canceled), true)

	run.Record([]event.Event{say("last")})
	check(run.Finish(event.NewResult()))
	followers.Wait()
}

func TestAFollowerLooksOnlyWhenThereIsNews(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	began, looks, lines := time.Now(), 0, 0
	time.AfterFunc(200*time.Millisecond, func() {
		run.Record([]event.Event{say("news")})
		check(run.Finish(event.NewResult()))
	})
	check(store.Follow(t.Context(), run.ID(), 0, func(int64, []byte) error { lines++; return nil }, func() error { looks++; return nil }))
	equal(t, "lines", lines, 2)
	if most := 4 + int(time.Since(began).Seconds()); looks > most {
		t.Errorf("it looked %d times", looks)
	}
}

func TestAFollowerOfALogThatWasEmptiedWaits(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	run.Record([]event.Event{say("old news")})
	check(os.Truncate(filepath.Join(store.Dir(run.ID()), "events.jsonl"), 0))
	began, looks := time.Now(), 0
	time.AfterFunc(200*time.Millisecond, func() { check(run.Finish(event.NewResult())) })
	check(store.Follow(t.Context(), run.ID(), 0, func(int64, []byte) error { return nil }, func() error { looks++; return nil }))
	if most := 4 + int(time.Since(began).Seconds()); looks > most {
		t.Errorf("it looked %d times", looks)
	}
}

func TestAJobThatIsBeingEndedIsReadWhenItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(t)
		id := must(store.Enqueue([]jobstore.Job{{}}, ""))[0]
		stoppedIn(t, filepath.Join(store.Dir(id), "job.jsonl"))
		time.AfterFunc(time.Second, func() { plant(store.Home(), id, jobstore.Job{}, time.Now(), event.NewResult()) })
		equal(t, "state", must(store.Get(id)).State, jobstore.Done)
	})
}

func TestTranscripts(t *testing.T) {
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	for _, agent := range []string{"claude", "grok"} {
		w := run.AttemptAt(jobstore.Place{}, agent, event.Dialect(agent))
		must(w.Write([]byte(agent)))
		check(w.Close())
	}
	run.SkipTranscripts = true
	equal(t, "writer", run.AttemptAt(jobstore.Place{}, "codex", event.Codex), nil)
	check(run.Finish(event.NewResult()))
	var got []string
	for _, tr := range must(store.Transcripts(run.ID())) {
		got = append(got, fmt.Sprintf("%d %s %s %s", tr.Attempt, tr.Agent, tr.Dialect, must(os.ReadFile(tr.Path))))
	}
	equal(t, "transcripts", got, []string{"1 claude claude claude", "2 grok grok grok"})
}

func TestLogAndTranscriptStopAtTheirLimit(t *testing.T) {
	jobstore.LimitFiles(t, 1500)
	store, text := newStore(t), strings.Repeat("x", 1000)
	run := must(store.Start(jobstore.Job{}))
	transcript := run.AttemptAt(jobstore.Place{}, "claude", event.Plain)
	for _, line := range []string{text, text, "short"} {
		run.Record([]event.Event{say(line)})
		must(transcript.Write([]byte(line)))
	}
	check(transcript.Close())
	if err := run.Err(); err == nil || !strings.Contains(err.Error(), "reached the limit") {
		t.Errorf("the run's error is %v", err)
	}
	check(run.Finish(event.NewResult()))
	equal(t, "log", logOf(t, store, run.ID(), 0), []string{"1 output " + text, "2 status done"})
	equal(t, "transcript", string(must(os.ReadFile(must(store.Transcripts(run.ID()))[0].Path))), text)
}
