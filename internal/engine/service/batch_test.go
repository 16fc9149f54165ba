package service_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// storedBatch stores a batch that has started none of its jobs. Their agent is not installed.
func storedBatch(t *testing.T, jobs int) (service.Service, service.BatchState) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	s := service.On(must(runner.Open(t.TempDir())))
	t.Cleanup(func() { s.Close() })
	ctx, stop := context.WithCancel(t.Context())
	stop()
	tasks := slices.Repeat([]service.Task{{Spec: runner.Spec{Prompt: "x", Agent: "claude", Dir: t.TempDir()}}}, jobs)
	return s, must(s.Batch(must(s.RunBatch(ctx, tasks, service.BatchOptions{Jobs: 1})).ID))
}

func TestAJobCancelledAfterItWasCutOffIsChargedOnce(t *testing.T) {
	s, batch := storedBatch(t, 2)
	cutOff := event.NewResult()
	cutOff.Spend = event.Spend{CostUSD: new(6.0), Complete: true}
	cutOff.Fail(event.Failf(event.CancelledRun, "interrupted"))
	must(0, must(s.Jobs.Claim(batch.Jobs[0].ID)).Finish(cutOff))

	var started []string
	must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{TotalBudget: 10, Observer: service.Observer{
		Began:   func(service.Summary) { must(0, s.Jobs.Cancel(batch.Jobs[0].ID)) },
		Started: func(id, _ string) { started = append(started, id) },
	}}))
	if !slices.Equal(started, []string{batch.Jobs[1].ID}) {
		t.Errorf("with $4 left, %v started", started)
	}
}

func TestACutOffRaceUsesItsShareWhicheverCandidateWasLost(t *testing.T) {
	for lost := range 2 {
		s, batch := storedBatch(t, 1)
		run := must(s.Jobs.Claim(batch.Jobs[0].ID))
		run.Update(job.Job{Spec: []byte(`{"budget": 10}`)})
		race := event.NewResult()
		race.Spend = event.Spend{CostUSD: new(1.0)}
		race.Attempts = slices.Repeat([]event.Attempt{{Started: time.Now(), Spend: event.Spend{CostUSD: new(1.0), Complete: true}}}, 2)
		race.Attempts[lost] = event.Attempt{Started: time.Now(), Cause: event.Lost}
		race.Fail(event.Failf(event.Lost, "killed"))
		must(0, run.Finish(race))

		if summary := must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{TotalBudget: 10})); summary.Left() != 1 {
			t.Errorf("it ran again, though candidate %d may have spent all that was left", lost+1)
		}
	}
}

func TestAJobUsesItsShareUnlessItsCostIsKnown(t *testing.T) {
	won := event.Attempt{Job: "won", Reason: event.ReasonStart, Spend: event.Spend{CostUSD: new(1.0), Complete: true}}
	resumed := event.Attempt{Reason: event.ReasonResume, Spend: won.Spend}
	silent := event.Attempt{Reason: event.ReasonStart, Cause: event.CancelledRun}
	priced := event.Attempt{Reason: event.ReasonStart, Cause: event.CancelledRun, Spend: event.Spend{CostUSD: new(1.0)}}
	timedOut := event.Attempt{Reason: event.ReasonStart, Cause: event.Timeout, Spend: priced.Spend}
	for name, c := range map[string]struct {
		attempts []event.Attempt
		left     int
	}{
		"a silent loser first":      {[]event.Attempt{silent, won}, 1},
		"a silent loser last":       {[]event.Attempt{won, silent}, 1},
		"a priced loser first":      {[]event.Attempt{priced, won}, 0},
		"a priced loser last":       {[]event.Attempt{won, priced}, 0},
		"a loser that timed out":    {[]event.Attempt{timedOut, won}, 1},
		"interrupted for a message": {[]event.Attempt{silent, resumed}, 0},
		"cancelled as a whole":      {[]event.Attempt{priced}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, batch := storedBatch(t, 2)
			run := must(s.Jobs.Claim(batch.Jobs[0].ID))
			run.Update(job.Job{Spec: []byte(`{"budget": 10}`)})
			result := event.NewResult()
			for _, a := range c.attempts {
				a.Started = time.Now()
				result.Attempts = append(result.Attempts, a)
				result.Spend = result.Spend.Add(a.Spend)
			}
			if len(c.attempts) == 1 {
				result.Fail(event.Failf(event.CancelledRun, "cancelled"))
			}
			must(0, run.Finish(result))
			_ = s.Jobs.Cancel(run.ID()) // It has ended, and now is not continued either.

			if left := must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{TotalBudget: 10})).Left(); left != c.left {
				t.Errorf("%d jobs were left for want of budget, want %d", left, c.left)
			}
		})
	}
}

func TestABatchGoesOnWhileAJobThatItReplacedRunsAgain(t *testing.T) {
	s, batch := storedBatch(t, 1)
	must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{}))
	must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{Retry: true}))
	run, _, err := s.Jobs.Reopen(batch.Jobs[0].ID)
	must(0, err)
	if summary := must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{})); summary.Total != 1 || summary.Failed != 1 {
		t.Errorf("the summary is %+v", summary)
	}
	must(0, run.Finish(event.NewResult()))
}

func TestABatchsFileGoesWithItsLastJob(t *testing.T) {
	s, batch := storedBatch(t, 2)
	expect := func(when string, stored bool) {
		t.Helper()
		if _, err := os.Stat(filepath.Join(s.Jobs.Home(), "batches", batch.ID+".json")); (err == nil) != stored {
			t.Fatalf("%s, the look for its file gives %v", when, err)
		}
	}
	must(s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{}))
	must(0, s.Remove(t.Context(), must(s.Jobs.Get(batch.Jobs[0].ID)), false))
	expect("with one job left", true)
	_, _ = s.ContinueBatch(t.Context(), batch.ID, service.BatchOptions{Observer: service.Observer{ // It fails for the job that is gone.
		Began: func(service.Summary) { must(0, s.Remove(t.Context(), must(s.Jobs.Get(batch.Jobs[1].ID)), false)) },
	}})
	expect("after it lost its last job while it ran", true)
	must(s.Jobs.Prune(time.Time{}, nil))
	expect("after the next prune", false)
}
