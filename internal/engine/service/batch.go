package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

const defaultSlots = 4

// BatchOptions say how to run a batch. Jobs and TotalBudget are stored with it,
// and stay as they were while they are zero here.
type BatchOptions struct {
	// Jobs is how many run at once.
	Jobs int
	// TotalBudget caps the cost of the whole batch, in US dollars.
	TotalBudget float64
	// Retry runs the failed jobs again, each as a new job.
	Retry    bool
	Observer Observer
}

// A Task is one run of a batch. Its job has the label for a name, unless the spec gives one.
type Task struct {
	Spec  runner.Spec
	Label string
}

// A Summary says where a batch stands.
type Summary struct {
	ID        string      `json:"batch"`
	Total     int         `json:"total"`
	Succeeded int         `json:"succeeded"`
	Failed    int         `json:"failed"`
	Spend     event.Spend `json:"spend"`
}

// Left returns the number of jobs that have yet to end.
func (s Summary) Left() int { return s.Total - s.Succeeded - s.Failed }

func (s *Summary) count(result event.Result) {
	if result.Cause == nil {
		s.Succeeded++
	} else {
		s.Failed++
	}
}

// RunBatch stores tasks as a new batch and runs it. Cancelling ctx stops the running
// jobs and leaves them, and the rest, for [Service.ContinueBatch]. The error is
// about the batch itself; the summary says how its runs went.
func (s Service) RunBatch(ctx context.Context, tasks []Task, opts BatchOptions) (Summary, error) {
	id := newBatchID()
	origin := runner.Origin{Owner: batchOwner, Batch: id}
	var specs []runner.Spec
	for _, task := range tasks {
		spec, err := s.WithSettings(task.Spec)
		if err != nil {
			return Summary{}, err
		}
		specs = append(specs, spec)
		origin.Labels = append(origin.Labels, task.Label)
	}
	settings := batchSettings{Jobs: opts.Jobs, TotalBudget: opts.TotalBudget, Runs: len(specs)}
	// A notify command that all the specs have is for the batch as a whole.
	if !slices.ContainsFunc(specs, func(spec runner.Spec) bool { return spec.Notify != specs[0].Notify }) {
		for i := range specs {
			settings.Notify = specs[i].Notify
			specs[i].Notify = ""
		}
	}
	unlock, err := s.lockBatch(ctx, id)
	if err != nil {
		return Summary{}, err
	}
	defer unlock()
	if err := s.saveBatch(id, settings); err != nil {
		return Summary{}, err
	}
	if _, err := s.Submit(specs, origin); err != nil {
		return Summary{}, err
	}
	return s.runStored(ctx, id, opts)
}

// ContinueBatch runs what is left of a batch. It repeats nothing that has ended,
// and resumes the session of a job that was cut off.
func (s Service) ContinueBatch(ctx context.Context, ref string, opts BatchOptions) (Summary, error) {
	id, err := s.FindBatch(ref)
	if err != nil {
		return Summary{}, err
	}
	unlock, err := s.lockBatch(ctx, id)
	if err != nil {
		return Summary{}, err
	}
	defer unlock()
	return s.runStored(ctx, id, opts)
}

// runStored runs what is left of a batch whose lock the caller holds.
func (s Service) runStored(ctx context.Context, id string, opts BatchOptions) (Summary, error) {
	settings, err := s.readBatch(id)
	if err == nil && (opts.Jobs != 0 || opts.TotalBudget != 0) {
		settings.Jobs = cmp.Or(opts.Jobs, settings.Jobs)
		settings.TotalBudget = cmp.Or(opts.TotalBudget, settings.TotalBudget)
		err = s.saveBatch(id, settings)
	}
	q := s.newQueue(id, settings, opts.Observer)
	if err == nil && opts.Retry {
		err = q.retryFailed()
	}
	var left []job.Job
	if err == nil {
		left, err = q.load()
	}
	if err != nil {
		return q.summary, err
	}
	if q.observer.Began != nil {
		q.observer.Began(q.summary)
	}
	q.add(ctx, left...)
	q.closed = true
	q.runToContinue(ctx)
	q.warn(q.notifier.Ended(q.notice(time.Time{})))
	if missing := settings.Runs - q.summary.Total; missing > 0 {
		return q.summary, event.Failf(event.Lost, "%d of the %d jobs of batch %s are no longer stored", missing, settings.Runs, id).
			WithHint("they were pruned or deleted, or lost in a power cut; run the lines that have no result in a new batch")
	}
	return q.summary, nil
}

// retryFailed stores a new job in place of each that has failed.
func (q *queue) retryFailed() error {
	failed, err := q.Jobs.List(job.Filter{Batch: q.summary.ID, State: job.Failed})
	if err != nil {
		return err
	}
	for _, j := range slices.Backward(failed) {
		if q.settings.Retried[j.ID] || q.Jobs.CutOff(j.ID) != nil {
			continue
		}
		text, err := q.Jobs.Peek(j.ID)
		if err != nil {
			q.skip(waiter{id: j.ID, name: j.Name}, event.Failf(event.Usage, "it cannot be run again, since a spec that holds a secret is not kept").
				WithHint("run it in a new batch; one that gets its secrets by a bare --env NAME can be retried"))
			continue
		}
		spec, err := runner.DecodeSpec(text, runner.Spec{})
		if err != nil {
			return err
		}
		// With the key, a crash before the settings are saved leads to no second job.
		origin := runner.Origin{Owner: batchOwner, Batch: q.summary.ID, Key: "retry " + j.ID, Labels: []string{j.Name}}
		if _, err := q.Submit([]runner.Spec{spec}, origin); err != nil {
			return err
		}
		q.settings.Retried[j.ID] = true
		if err := q.saveBatch(q.summary.ID, q.settings); err != nil {
			return err
		}
	}
	return nil
}

// load returns the batch's jobs to run, oldest first, and counts the others.
func (q *queue) load() (left []job.Job, err error) {
	jobs, err := q.Jobs.List(job.Filter{Batch: q.summary.ID})
	for _, j := range slices.Backward(jobs) {
		cutOff := q.Jobs.CutOff(j.ID)
		if q.settings.Retried[j.ID] {
			j.Result = cmp.Or(j.Result, cutOff, &event.Result{}) // Its flow may be running again.
			q.charge(j, q.pastShare(j))
			continue
		}
		q.summary.Total++
		if cutOff != nil {
			q.begun[j.ID] = cutOff.Spend
		} else if j.State.Ended() {
			q.summary.count(*j.Result)
			q.charge(j, q.pastShare(j))
			continue
		}
		if j.State.Ended() {
			if err := q.requeue(j); err != nil {
				return nil, err
			}
		}
		left = append(left, j)
	}
	q.summary.Spend = q.spent()
	return left, err
}

// runToContinue is run for a batch. However ctx ends, the running jobs count as cancelled, and so can be continued.
func (q *queue) runToContinue(ctx context.Context) {
	jobs, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	stop := func() {
		cause := eventops.Interruption(ctx)
		cause.Code = event.CancelledRun
		cancel(cause.WithHint(q.continueHint()))
	}
	defer context.AfterFunc(ctx, stop)()
	if ctx.Err() == nil {
		q.run(jobs)
	}
}

func (q *queue) continueHint() string { return "go on with reins batch --continue " + q.summary.ID }

// notice returns a function that reads from the store what the batch's notify command gets.
func (q *queue) notice(retryAt time.Time) func() any {
	return func() any {
		state, _ := q.Batch(q.summary.ID) // The notice has what could be read.
		results := []event.Result{}
		for _, j := range state.Jobs {
			if j.Result != nil {
				results = append(results, *j.Result)
			}
		}
		return struct {
			Summary
			// RetryAt is set while the batch waits for a limit.
			RetryAt time.Time      `json:"retry_at,omitzero"`
			Results []event.Result `json:"results"`
		}{state.Summary, retryAt.UTC(), results}
	}
}
