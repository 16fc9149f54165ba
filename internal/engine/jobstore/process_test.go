package jobstore_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
)

// roles are what the test binary does as another process on a state folder.
var roles = map[string]func(*jobstore.Store){
	"spend": compareSpend,
	"one and list": func(store *jobstore.Store) {
		countTo(store, 20)
		must(store.List(jobstore.Filter{Limit: 1}))
	},
	"for ever": func(store *jobstore.Store) {
		fmt.Println("ready")
		for {
			countTo(store, 40)
			must(store.Counts(jobstore.Filter{}))
		}
	},
	"hold": func(store *jobstore.Store) {
		run := must(store.Claim(must(store.Enqueue([]jobstore.Job{{Batch: "b", Agent: "claude"}}, ""))[0]))
		must(store.Lock(context.Background(), "/repo", run.ID(), false))
		for _, agent := range []string{"claude", "grok"} {
			run.AttemptAt(jobstore.Place{}, agent, event.Dialect(agent))
			run.Update(jobstore.Job{Agent: agent, SessionID: agent + "-session"})
			usage := event.Event{Dialect: event.Dialect(agent), Time: time.Now(), Kind: event.KindUsage, Usage: new(spent(0.25, 10))}
			run.Record([]event.Event{usage, usage})
		}
		fmt.Println(run.ID())
		<-run.Cancelled()
		check(run.Finish(failed(event.CancelledRun)))
	},
	"prune with no room": func(store *jobstore.Store) {
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}))
		_, err := store.Prune(time.Now(), nil)
		fmt.Println(err)
	},
	"read only": func(store *jobstore.Store) {
		for _, j := range must(store.List(jobstore.Filter{})) {
			fmt.Print(j.State, " ", must(store.LastSeq(j.ID)), ", ")
		}
		for _, total := range must(store.Spend(time.Time{}, jobstore.ByNothing)) {
			fmt.Print("$", *total.CostUSD)
		}
		fmt.Println()
	},
	"full disk": func(store *jobstore.Store) {
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 8000, Max: 8000}))
		run := must(store.Start(jobstore.Job{}))
		transcript := run.AttemptAt(jobstore.Place{}, "claude", event.Claude)
		for _, size := range []int{1, 9000, 2} {
			must(transcript.Write(make([]byte, size)))
			run.Record([]event.Event{say(strings.Repeat("x", size))})
		}
		check(transcript.Close())
		fmt.Println(run.Err())
		check(run.Finish(event.NewResult()))
	},
}

func countTo(store *jobstore.Store, n int) {
	run := must(store.Start(jobstore.Job{Kind: "run", Spec: []byte(`{}`)}))
	for i := range n {
		run.Record([]event.Event{say(strconv.Itoa(i + 1))})
	}
	check(run.Finish(event.NewResult()))
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv("JOB_TEST_ROLE")]
	if role == nil {
		os.Exit(m.Run())
	}
	must(io.Copy(io.Discard, os.Stdin)) // the starting gun
	if os.Getenv("JOB_TEST_ROLE") == "read only" && os.Getuid() == 0 {
		const nobody = 65534 // Root may write anywhere.
		check(syscall.Setuid(nobody))
	}
	store := must(jobstore.Open(os.Args[1]))
	role(store)
	check(store.Close())
}

func child(t testing.TB, role, home string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), home)
	cmd.Env = append(os.Environ(), "JOB_TEST_ROLE="+role, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// started starts a child and returns its first line.
func started(t *testing.T, role, home string) (*exec.Cmd, string) {
	cmd := child(t, role, home)
	cmd.Stderr = os.Stderr
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	return cmd, strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))
}

func kill(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	check(cmd.Process.Kill())
	equal(t, "the child's end", fmt.Sprint(cmd.Wait()), "signal: killed")
}

// wantCounting checks that a log counts from 1 and closes with the job's state,
// and returns how far it counts.
func wantCounting(t *testing.T, store *jobstore.Store, j jobstore.Job) int {
	t.Helper()
	lines := logOf(t, store, j.ID, 0)
	var want []string
	for n := 1; n < len(lines); n++ {
		want = append(want, fmt.Sprintf("%d output %d", n, n))
	}
	equal(t, "log", lines, append(want, fmt.Sprintf("%d status %s", len(lines), j.State)))
	return len(want)
}

func TestProcessesStartingTogetherLoseNothing(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new", "state")
	gun, trigger, err := os.Pipe()
	check(err)
	defer gun.Close()
	var children []*exec.Cmd
	for range 64 {
		cmd := child(t, "one and list", home)
		cmd.Stdin, cmd.Stderr = gun, os.Stderr
		check(cmd.Start())
		children = append(children, cmd)
	}
	check(trigger.Close())
	for _, cmd := range children {
		check(cmd.Wait())
	}
	store := open(t, home)
	jobs := must(store.List(jobstore.Filter{State: jobstore.Done}))
	equal(t, "jobs", len(jobs), 64)
	for _, j := range jobs {
		equal(t, "events", wantCounting(t, store, j), 20)
	}
}

func TestKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	var home string
	checked := map[string]bool{}
	for i := range 100 {
		if i%10 == 0 {
			home = t.TempDir()
		}
		cmd, _ := started(t, "for ever", home)
		time.Sleep(time.Duration(random.Int64N(int64(time.Millisecond) << random.IntN(5))))
		kill(t, cmd)

		store := must(jobstore.Open(home))
		equal(t, "running", idsOf(store.List(jobstore.Filter{State: jobstore.Running})), nil)
		for _, j := range must(store.List(jobstore.Filter{})) {
			if checked[j.ID] {
				continue
			}
			checked[j.ID] = true
			if n := wantCounting(t, store, j); (j.State != jobstore.Done || n != 40) && j.Result.Cause.Code != event.Lost {
				t.Errorf("job %s is %s after %d events", j.ID, j.State, n)
			}
		}
		for _, folder := range must(os.ReadDir(filepath.Join(home, "jobs"))) {
			if _, err := store.Get(folder.Name()); err == nil && !checked[folder.Name()] {
				t.Errorf("job %s is not listed", folder.Name())
			}
		}
		check(store.Close())
	}
	if len(checked) == 0 {
		t.Error("no child got as far as a job")
	}
}

func TestLostJobKeepsSessionAndSpend(t *testing.T) {
	store := newStore(t)
	cmd, id := started(t, "hold", store.Home())
	equal(t, "running", idsOf(store.List(jobstore.Filter{State: jobstore.Running})), []string{id})
	_, err := store.Lock(t.Context(), "/repo", "second", false)
	wantCause(t, err, event.Busy, id)

	var logged []event.Event
	check(store.Events(t.Context(), id, 0, true, func(ev event.Event) error {
		if logged = append(logged, ev); ev.Seq == 4 {
			kill(t, cmd)
		}
		return nil
	}))
	j := must(store.Get(id))
	equal(t, "closing event", logged[len(logged)-1].Result, j.Result)
	equal(t, "starts", []time.Time{j.Result.Attempts[0].Started, j.Result.Attempts[1].Started}, []time.Time{logged[0].Time, logged[2].Time})
	equal(t, "job", []string{string(j.State), string(j.Result.Cause.Code), *j.Result.SessionID}, []string{"failed", "lost", "grok-session"})
	equal(t, "spend", j.Result.Spend, event.Spend{CostUSD: new(1.0), OutputTokens: new(int64(40))})
	equal(t, "totals", must(store.Spend(time.Time{}, jobstore.ByAgent)), []jobstore.Total{
		{Key: "claude", Runs: 1, PartialCost: 1, CostUSD: new(0.5), OutputTokens: 20},
		{Key: "grok", Runs: 1, PartialCost: 1, CostUSD: new(0.5), OutputTokens: 20},
	})
	must(store.Prune(time.Time{}, nil))
	equal(t, "lock files", len(must(os.ReadDir(filepath.Join(store.Home(), "locks")))), 0)
	check(store.Requeue(id))
}

func TestDeathBetweenLogAndRecordKeepsTheResult(t *testing.T) {
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	path := filepath.Join(run.Dir(), "job.jsonl")
	size := must(os.Stat(path)).Size()
	check(run.Finish(failed(event.Budget)))
	check(store.Close())
	check(os.Truncate(path, size+10))
	equal(t, "cause", must(store.Get(run.ID())).Result.Cause.Code, event.Budget)
	equal(t, "log", logOf(t, store, run.ID(), 0), []string{"1 status failed"})
}

func TestCancelReachesAnotherProcess(t *testing.T) {
	store := newStore(t)
	cmd, id := started(t, "hold", store.Home())
	check(store.Cancel(id))
	equal(t, "state", must(store.Wait(t.Context(), id)).State, jobstore.Cancelled)
	check(cmd.Wait())
}

func TestCancelReachesAStoppedProcess(t *testing.T) {
	store := newStore(t)
	cmd, id := started(t, "hold", store.Home())
	check(cmd.Process.Signal(syscall.SIGSTOP))
	must(syscall.Wait4(cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
	check(store.Cancel(id))
	equal(t, "state", must(store.Wait(t.Context(), id)).State, jobstore.Cancelled)
	check(cmd.Wait())
}

func TestFullDiskStopsTheWritingOnly(t *testing.T) {
	store := newStore(t)
	must(store.Counts(jobstore.Filter{}))
	check(store.Close())
	cmd, failure := started(t, "full disk", store.Home())
	check(cmd.Wait())
	equal(t, failure, strings.Contains(failure, "file too large"), true)
	equal(t, "log", logOf(t, store, must(store.Get("last")).ID, 0), []string{"1 output x", "2 status done"})
}
