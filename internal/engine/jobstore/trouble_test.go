package jobstore_test

import (
	"context"
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
)

func paidJob(store *jobstore.Store, j jobstore.Job) string {
	return finished(store, j, resultOf(event.Attempt{Agent: "claude", Spend: spent(1, 1)}))
}

func totalCost(store *jobstore.Store) float64 {
	return *must(store.Spend(time.Time{}, jobstore.ByNothing))[0].CostUSD
}

func TestReadingNeedsNoWritableFolder(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	store := open(t, filepath.Join(top, "state"))
	paidJob(store, jobstore.Job{})
	must(store.Prune(time.Now(), nil))
	lost, _ := started(t, "hold", store.Home())
	paidJob(store, jobstore.Job{})
	check(store.Close())
	kill(t, lost) // Only now, since a new job may bring the index up to date, and so end a lost one.

	check(os.Chmod(filepath.Dir(top), 0o755))
	walk(top, func(path string, _ fs.FileInfo) { check(os.Chmod(path, 0o555)) })
	defer walk(top, func(path string, _ fs.FileInfo) { check(os.Chmod(path, 0o700)) })
	for home, want := range map[string]string{store.Home(): "done 1, failed 4, $3", filepath.Join(top, "none"): ""} {
		cmd, got := started(t, "read only", home)
		check(cmd.Wait())
		equal(t, "what is read", got, want)
	}
}

func TestReadingAndPruningPassALockedIndex(t *testing.T) {
	t.Parallel()
	store := open(t, t.TempDir())
	first := paidJob(store, jobstore.Job{})
	must(store.Counts(jobstore.Filter{}))
	db := must(sql.Open("sqlite", filepath.Join(store.Home(), "index.db")+"?_txlock=immediate"))
	defer db.Close()
	tx := must(db.Begin())
	second := paidJob(store, jobstore.Job{})
	equal(t, "pruned", idsOf(store.Prune(time.Now(), nil)), []string{first, second})
	check(tx.Rollback())
	equal(t, "jobs afterwards", idsOf(store.List(jobstore.Filter{})), nil)
	equal(t, "spend", totalCost(store), 2)
}

// Only the index of 0.1.0 knows what the jobs that it pruned had spent.
func TestACopyOfTheIndexHasWhatOnlyTheIndexKnows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := t.TempDir()
		db := must(sql.Open("sqlite", filepath.Join(home, "index.db")+"?_pragma=journal_mode(WAL)"))
		must(db.Exec(string(must(os.ReadFile("testdata/v1/index.sql")))))
		stoppedIn(t, home)
		equal(t, "while the index is open", totalCost(open(t, home)), 0.5)
		check(db.Close())
		equal(t, "once it is closed", totalCost(open(t, home)), 0.5)
	})
}

// stoppedIn locks a file as a process would that was stopped while it had it.
func stoppedIn(t *testing.T, path string) {
	file := must(os.Open(path))
	t.Cleanup(func() { file.Close() })
	check(syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
}

func TestNothingHangsBehindAStoppedProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(t)
		id := must(store.Enqueue([]jobstore.Job{{}}, ""))[0]
		check(store.Close())
		for _, name := range []string{".", "locks", "jobs", "jobs/" + id + "/job.jsonl"} {
			stoppedIn(t, filepath.Join(store.Home(), name))
		}
		began := time.Now()
		equal(t, "holder", store.Holder("/repo"), "")
		equal(t, "the wait to learn that", time.Since(began), 0)
		_, lockErr := store.Lock(t.Context(), "/repo", id, false)
		_, enqueueErr := store.Enqueue([]jobstore.Job{{}}, "")
		_, pruneErr := store.Prune(time.Now(), nil)
		for _, err := range []error{lockErr, enqueueErr, pruneErr, store.Cancel(id)} {
			wantCause(t, err, event.Busy, "Ctrl-Z")
		}
		equal(t, "jobs", idsOf(store.List(jobstore.Filter{})), []string{id})
	})
}

func TestAStoppedReaderDoesNotCostAResult(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	stoppedIn(t, filepath.Join(run.Dir(), "job.jsonl"))
	check(run.Finish(event.NewResult()))
	equal(t, "state", must(store.Get(run.ID())).State, jobstore.Done)
}

func TestOnlyAStoppedJobIsPaused(t *testing.T) {
	store := newStore(t)
	cmd, id := started(t, "hold", store.Home())
	defer kill(t, cmd)
	age := func() {
		check(os.Chtimes(filepath.Join(store.Home(), "pending", id), time.Time{}, time.Now().Add(-time.Minute)))
	}
	age()
	for deadline := time.Now().Add(time.Minute); store.Paused(id); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a running job stays paused")
		}
	}
	check(cmd.Process.Signal(syscall.SIGSTOP))
	must(syscall.Wait4(cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
	age()
	equal(t, "paused", store.Paused(id), true)
}

func TestLocksGoToThoseWhoCameFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(t)
		unlock := must(store.Lock(t.Context(), "/repo", "holder", false))
		var mu sync.Mutex
		var waiters sync.WaitGroup
		var got []int
		goOn := make(chan struct{})
		impatient, giveUp := context.WithCancel(t.Context())
		for i := range 8 {
			ctx, inLine := t.Context(), func() {}
			switch i {
			case 2:
				ctx = impatient
			case 4:
				inLine = func() { <-goOn } // as if it were stopped
			}
			waiters.Go(func() {
				if unlock, err := store.LockInOrder(ctx, []string{"/repo", "/repo/sub"}[i%2], strconv.Itoa(i), inLine); err == nil {
					mu.Lock()
					got = append(got, i)
					mu.Unlock()
					unlock()
				}
			})
			time.Sleep(37 * time.Millisecond)
		}
		giveUp()
		check(os.Chtimes(filepath.Join(store.Home(), "locks", "waiting-000000000005"), time.Time{}, time.Now()))
		synctest.Wait()
		unlock()
		_, err := store.Lock(t.Context(), "/repo", "pushy", false)
		wantCause(t, err, event.Busy, "is next to use")
		time.Sleep(time.Minute)
		close(goOn)
		waiters.Wait()
		equal(t, "order", got, []int{0, 1, 3, 5, 6, 7, 4})
	})
}

func TestPruneFreesSpaceBeforeItNeedsAny(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	id := paidJob(store, jobstore.Job{})
	check(os.MkdirAll(filepath.Join(store.Dir(id), "snapshot", "big"), 0o700))
	check(store.Close())
	cmd, failure := started(t, "prune with no room", store.Home())
	check(cmd.Wait())
	if left := must(os.ReadDir(store.Dir(id))); len(left) != 1 || failure == "<nil>" {
		t.Errorf("%v are left, and the error is %s", left, failure)
	}
	equal(t, "the next prune", idsOf(store.Prune(time.Now(), nil)), []string{id})
	equal(t, "spend", totalCost(store), 1)
}

func TestANewIndexHasTheSpendOfPrunedJobs(t *testing.T) {
	store := newStore(t)
	paidJob(store, jobstore.Job{Dir: "/one"})
	id := paidJob(store, jobstore.Job{Dir: "/two"})
	record := must(os.ReadFile(filepath.Join(store.Dir(id), "job.jsonl")))
	want := must(store.Spend(time.Time{}, jobstore.ByDir))
	rebuilt := func() []jobstore.Total {
		check(store.Close())
		check(os.Remove(filepath.Join(store.Home(), "index.db")))
		return must(store.Spend(time.Time{}, jobstore.ByDir))
	}
	must(store.Prune(time.Now(), nil))
	equal(t, "spend", rebuilt(), want)

	// A prune that is killed may have noted a job's spend, and left the job.
	check(os.Mkdir(store.Dir(id), 0o700))
	check(os.WriteFile(filepath.Join(store.Dir(id), "job.jsonl"), record, 0o600))
	equal(t, "after a kill", rebuilt(), want)
	must(store.Prune(time.Now(), nil))
	equal(t, "after the next prune", rebuilt(), want)
}

func TestPruneLeavesABatchWhatItNeedsToGoOn(t *testing.T) {
	store := newStore(t)
	queued := jobstore.Job{Batch: "b", Spec: []byte(`{}`)}
	ids := must(store.Enqueue([]jobstore.Job{queued, queued, queued}, ""))
	check(must(store.Claim(ids[0])).Finish(event.NewResult()))
	check(must(store.Claim(ids[1])).Finish(failed(event.CancelledRun)))
	equal(t, "pruned", idsOf(store.Prune(time.Now(), nil)), nil)
	equal(t, "the ended job's log", logOf(t, store, ids[0], 0), nil)
	equal(t, "that of the one cut off", logOf(t, store, ids[1], 0), []string{"1 status cancelled"})
	check(store.Cancel(ids[2]))
	equal(t, "pruned at its end", idsOf(store.Prune(time.Now(), nil)), ids)
}
