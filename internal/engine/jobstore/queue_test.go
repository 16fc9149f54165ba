package jobstore_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/engine/jobstore"
)

func TestEachQueuedJobHasOneWinner(t *testing.T) {
	home := t.TempDir()
	var wins atomic.Int32
	var workers sync.WaitGroup
	for range 8 {
		store := open(t, home)
		workers.Go(func() {
			for _, id := range must(store.Enqueue(make([]jobstore.Job, 25), "the same key")) {
				if run, err := store.Claim(id); !errors.Is(err, jobstore.ErrState) {
					wins.Add(1)
					check(must(run, err).Finish(event.NewResult()))
				}
				must(store.Counts(jobstore.Filter{}))
			}
		})
	}
	workers.Wait()
	store := open(t, home)
	equal(t, "wins", wins.Load(), 25)
	want := must(store.Enqueue(nil, "the same key"))
	slices.Reverse(want)
	equal(t, "done", idsOf(store.List(jobstore.Filter{State: jobstore.Done})), want)
	equal(t, "counts", must(store.Counts(jobstore.Filter{})), []jobstore.Count{{State: jobstore.Done, Jobs: 25}})
}

func TestQueuedSecretsDoNotStay(t *testing.T) {
	store := newStore(t)
	secret := []byte(`"hunter2"`)
	ids := must(store.Enqueue([]jobstore.Job{{Spec: secret}, {Spec: secret}, {Spec: secret, Batch: "b"}}, ""))
	equal(t, "the spec that a reader gets", must(store.Get(ids[0])).Spec, nil)
	check(store.Cancel(ids[0]))
	runs := []*jobstore.Run{must(store.Claim(ids[1])), must(store.Claim(ids[2])), must(store.Start(jobstore.Job{Spec: secret}))}
	for _, run := range runs {
		equal(t, "the spec that the holder gets", run.Job().Spec, secret)
		run.Update(jobstore.Job{Spec: []byte(`"***"`)})
	}
	check(runs[1].Finish(failed(event.Timeout)))
	walk(store.Home(), func(path string, _ fs.FileInfo) {
		if data, _ := os.ReadFile(path); bytes.Contains(data, secret) {
			t.Errorf("%s holds the secret", path)
		}
	})
	for _, run := range runs {
		check(run.Finish(event.NewResult()))
	}
}

func TestRequeueKeepsLogSessionAndSpend(t *testing.T) {
	store := newStore(t)
	id := must(store.Enqueue([]jobstore.Job{{Batch: "b", Spec: []byte(`"whole"`)}}, ""))[0]
	run := must(store.Claim(id))
	run.Update(jobstore.Job{SessionID: "s", Spec: []byte(`"***"`)})
	run.Record([]event.Event{say("first")})
	check(run.Finish(failed(event.CancelledRun, event.Attempt{Agent: "claude", Spend: spent(1, 10)})))
	must(store.Counts(jobstore.Filter{}))

	check(store.Requeue(id))
	equal(t, "queued", idsOf(store.List(jobstore.Filter{State: jobstore.Queued})), []string{id})
	run = must(store.Claim(id))
	equal(t, "what carries over", []string{run.Job().SessionID, string(run.Job().Spec)}, []string{"s", `"whole"`})
	equal(t, "spend so far", store.CutOff(id).Spend, spent(1, 10))
	check(run.Finish(resultOf(event.Attempt{Agent: "claude", Spend: spent(2, 5)})))

	equal(t, "log", logOf(t, store, id, 0), []string{"1 output first", "2 status cancelled", "3 status done"})
	equal(t, "spend", must(store.Wait(t.Context(), id)).Result.Spend, spent(3, 15))
	equal(t, "totals", must(store.Spend(time.Time{}, jobstore.ByAgent)), []jobstore.Total{{Key: "claude", Runs: 1, CostUSD: new(3.0), OutputTokens: 15}})
	wantCause(t, store.Requeue(id), event.Usage, "is done")
	wantCause(t, store.Cancel(id), event.Usage, "already ended")
}

func TestWaitingJobIsQueuedButTaken(t *testing.T) {
	store := newStore(t)
	run := must(store.Start(jobstore.Job{}))
	run.SetWaiting(true)
	equal(t, "queued", idsOf(store.List(jobstore.Filter{State: jobstore.Queued})), []string{run.ID()})
	_, err := store.Claim(run.ID())
	equal(t, "refused", errors.Is(err, jobstore.ErrState), true)
	run.SetWaiting(false)
	equal(t, "running", idsOf(store.List(jobstore.Filter{State: jobstore.Running})), []string{run.ID()})
	check(run.Finish(event.NewResult()))
}

func TestLockAdmitsOneAtATime(t *testing.T) {
	store := newStore(t)
	unlock := must(store.Lock(t.Context(), "/repo", "first1", false))
	_, err := store.Lock(t.Context(), "/repo", "second", false)
	for _, words := range []string{"/repo is in use by job first1", "--worktree", "--queue"} {
		wantCause(t, err, event.Busy, words)
	}
	must(store.Lock(t.Context(), "/other", "second", false))()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = store.Lock(ctx, "/repo", "second", true)
	equal(t, "gave up", errors.Is(err, context.DeadlineExceeded), true)

	var inside atomic.Int32
	var waiters sync.WaitGroup
	for range 10 {
		waiters.Go(func() {
			for range 3 {
				unlock := must(store.Lock(t.Context(), "/repo", "waiter", true))
				equal(t, "holders", inside.Add(1), 1)
				time.Sleep(50 * time.Microsecond)
				inside.Add(-1)
				unlock()
			}
		})
	}
	unlock()
	waiters.Wait()
	equal(t, "lock files", len(must(os.ReadDir(filepath.Join(store.Home(), "locks")))), 0)
}

func TestNobodyWaitsForTheJobThatStartedIt(t *testing.T) {
	store := newStore(t)
	defer must(store.Lock(t.Context(), "/repo", "parent", false))()
	t.Setenv(environ.Inside, "parent")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err := store.Lock(ctx, "/repo", "nested", true)
	equal(t, "refused", errors.Is(err, jobstore.ErrParent), true)
}

func TestJobCancelledByIDIsNotCutOff(t *testing.T) {
	store := newStore(t)
	queued := jobstore.Job{Batch: "b", Spec: []byte(`"secret"`)}
	ids := must(store.Enqueue([]jobstore.Job{queued, queued, queued}, ""))
	check(must(store.Claim(ids[2])).Finish(failed(event.CancelledRun)))
	wantCause(t, store.Cancel(ids[2]), event.Usage, "already ended")
	run := must(store.Claim(ids[0]))
	check(store.Cancel(ids[0]))
	check(store.Cancel(ids[1]))
	<-run.Cancelled()
	check(run.Finish(failed(event.CancelledRun)))
	for _, id := range ids {
		wantCause(t, store.Requeue(id), event.Usage, "is cancelled")
		if spec, _ := store.Peek(id); spec != nil || store.CutOff(id) != nil {
			t.Errorf("job %s could still be continued, from %q", id, spec)
		}
	}
}

func TestABatchDoesNotTakeBackAJobWhoseSpecIsGone(t *testing.T) {
	store := newStore(t)
	id := must(store.Enqueue([]jobstore.Job{{Batch: "b", Spec: []byte(`"secret"`)}}, ""))[0]
	check(must(store.Claim(id)).Finish(failed(event.Timeout)))
	run, _, err := store.Reopen(id)
	check(must(run, err).Finish(failed(event.CancelledRun)))
	equal(t, "cut off", store.CutOff(id), nil)
	wantCause(t, store.Requeue(id), event.Usage, "is cancelled")
}

func TestLockOnAFolderCoversThoseInsideIt(t *testing.T) {
	store := newStore(t)
	for _, keys := range [][2]string{{"/a", "/a/b/c"}, {"/a/b/c", "/a"}, {"/", "/a"}} {
		unlock := must(store.Lock(t.Context(), keys[0], "first1", false))
		_, err := store.Lock(t.Context(), keys[1], "second", false)
		wantCause(t, err, event.Busy, keys[0]+" is in use by job first1")
		unlock()
	}
	home := must(filepath.EvalSymlinks(store.Home()))
	for _, key := range []string{"/a/b", "/a/bc", filepath.Dir(home), home + "/jobs/abcdef/worktree"} {
		defer must(store.Lock(t.Context(), key, "first1", false))()
	}
}
