package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/notify"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/schedule"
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

// An Observer hears how a batch goes. Its functions are optional, are called
// from one goroutine at a time, and must not block.
type Observer struct {
	// Began is called with the jobs that had ended before.
	Began func(Summary)
	// Started and Progressed tell of a running job.
	Started    func(job, name string)
	Progressed func(job, line string)
	// Held and Waiting are called again and again while jobs wait: for a limit to
	// reset, or for a job outside the batch.
	Held    func(jobstore.Limit)
	Waiting func(why string)
	// Ended gives each job's result. A job that could not be started, or was cut
	// off, has a result here but stays queued.
	Ended func(event.Result, Summary)
	// Warned tells of a failure that changes no outcome.
	Warned func(error)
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
	if err := s.saveBatch(id, settings); err != nil {
		return Summary{}, err
	}
	if _, err := s.Submit(specs, origin); err != nil {
		return Summary{}, err
	}
	return s.ContinueBatch(ctx, id, opts)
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
	settings, err := s.readBatch(id)
	if err == nil && (opts.Jobs != 0 || opts.TotalBudget != 0) {
		settings.Jobs = cmp.Or(opts.Jobs, settings.Jobs)
		settings.TotalBudget = cmp.Or(opts.TotalBudget, settings.TotalBudget)
		err = s.saveBatch(id, settings)
	}
	b := s.newBatch(id, settings, opts.Observer)
	if err == nil && opts.Retry {
		err = b.retryFailed()
	}
	if err == nil {
		err = b.load()
	}
	if err != nil {
		return b.summary, err
	}
	if b.observer.Began != nil {
		b.observer.Began(b.summary)
	}
	b.queue.Close()
	b.run(ctx)
	if err := b.notifier.Ended(b.notice(time.Time{})); err != nil && b.observer.Warned != nil {
		b.observer.Warned(err)
	}
	if missing := settings.Runs - b.summary.Total; missing > 0 {
		return b.summary, event.Failf(event.Lost, "%d of the %d jobs of batch %s are no longer stored", missing, settings.Runs, id).
			WithHint("they were pruned or deleted, or lost in a power cut; run the lines that have no result in a new batch")
	}
	return b.summary, nil
}

// A batch is one that this process is running.
type batch struct {
	service  Service
	observer Observer
	queue    *schedule.Queue
	notifier notify.Notifier
	// open says that more jobs may come, and that nobody will continue one that is left.
	open bool

	mu       sync.Mutex
	settings batchSettings
	summary  Summary
	// endedSpend is that of the jobs that this process will not run, or has run.
	endedSpend event.Spend
	// charged is what those jobs count for against the total budget.
	charged float64
	// shares is what each running job may spend.
	shares map[string]float64
	// begun is what each job that was cut off had used, which its result will include.
	begun map[string]event.Spend
	// waiting has the names of the jobs that have not started.
	waiting map[string]string
}

func (s Service) newBatch(id string, settings batchSettings, observer Observer) *batch {
	b := &batch{
		service: s, observer: observer, settings: settings, summary: Summary{ID: id}, endedSpend: event.Spend{Complete: true},
		waiting: map[string]string{}, shares: map[string]float64{}, begun: map[string]event.Spend{},
	}
	b.notifier.Command = settings.Notify
	b.queue = schedule.New(schedule.Config{
		Runner: s.Runner, Slots: settings.slots(), Admit: b.admit, Starting: b.starting, Ended: b.ended,
		Held: b.held, Waiting: b.waits,
	})
	return b
}

// retryFailed stores a new job in place of each that has failed.
func (b *batch) retryFailed() error {
	store := b.service.Jobs
	failed, err := store.List(job.Filter{Batch: b.summary.ID, State: job.Failed})
	if err != nil {
		return err
	}
	for _, j := range slices.Backward(failed) {
		if b.settings.Retried[j.ID] || store.CutOff(j.ID) != nil {
			continue
		}
		text, err := store.Peek(j.ID)
		if err != nil {
			b.skip(j.ID, j.Name, event.Failf(event.Usage, "it cannot be run again, since a spec that holds a secret is not kept").
				WithHint("run it in a new batch; one that gets its secrets by a bare --env NAME can be retried"))
			continue
		}
		spec, err := runner.DecodeSpec(text, runner.Spec{})
		if err != nil {
			return err
		}
		// With the key, a crash before the settings are saved leads to no second job.
		origin := runner.Origin{Owner: batchOwner, Batch: b.summary.ID, Key: "retry " + j.ID, Labels: []string{j.Name}}
		if _, err := b.service.Submit([]runner.Spec{spec}, origin); err != nil {
			return err
		}
		b.settings.Retried[j.ID] = true
		if err := b.service.saveBatch(b.summary.ID, b.settings); err != nil {
			return err
		}
	}
	return nil
}

// load queues the jobs to run, oldest first, and counts the others.
func (b *batch) load() error {
	store := b.service.Jobs
	jobs, err := store.List(job.Filter{Batch: b.summary.ID})
	if err != nil {
		return err
	}
	for _, j := range slices.Backward(jobs) {
		cutOff := store.CutOff(j.ID)
		if b.settings.Retried[j.ID] {
			j.Result = cmp.Or(j.Result, cutOff, &event.Result{}) // Its flow may be running again.
			b.charge(j.ID, j.Result.Spend, b.pastShare(j))
			continue
		}
		b.summary.Total++
		if cutOff != nil {
			b.begun[j.ID] = cutOff.Spend
		} else if j.State.Ended() {
			b.summary.count(*j.Result)
			b.charge(j.ID, j.Result.Spend, b.pastShare(j))
			continue
		}
		if j.State.Ended() {
			if err := b.writeOff(j); err != nil {
				return err
			}
			if err := store.Requeue(j.ID); err != nil {
				return err
			}
		}
		b.waiting[j.ID] = j.Name
		b.queue.Add(j.ID)
	}
	b.addUp()
	return nil
}

// run runs the queue. However ctx ends, the running jobs count as cancelled, and so can be continued.
func (b *batch) run(ctx context.Context) {
	jobs, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	stop := func() {
		cause := eventops.Interruption(ctx)
		cause.Code = event.CancelledRun
		cancel(cause.WithHint(b.continueHint()))
	}
	defer context.AfterFunc(ctx, stop)()
	if ctx.Err() == nil {
		b.queue.Run(jobs)
	}
}

func (b *batch) continueHint() string { return "go on with reins batch --continue " + b.summary.ID }

// admit leaves a job for later if it would meet a limit, or no budget is left for it.
func (b *batch) admit(id string, limit *event.Cause) schedule.Decision {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case limit != nil && !b.open:
		b.skip(id, b.waiting[id], limit.WithHint("the run was not started; when the limit has lifted, "+b.continueHint()))
	case b.settings.TotalBudget == 0 || b.available() >= leastShare:
		return schedule.Start
	case len(b.shares) > 0:
		return schedule.Later
	case b.open:
		b.fail(id, b.usedUp().WithHint("only the person who starts the server can raise its --total-budget"))
	default:
		b.skip(id, b.waiting[id], b.usedUp())
	}
	return schedule.Skip
}

func unstarted(id, name string, cause *event.Cause) event.Result {
	result := event.NewResult()
	result.Job = &id
	result.Name = name
	result.Fail(cause)
	return result
}

// skip reports a job that stays queued.
func (b *batch) skip(id, name string, cause *event.Cause) {
	delete(b.waiting, id)
	b.report(unstarted(id, name, cause))
}

// fail ends a job without starting it, unless it has been cancelled.
func (b *batch) fail(id string, cause *event.Cause) {
	if run, err := b.service.Jobs.Claim(id); err == nil {
		_ = run.Finish(unstarted(id, "", cause)) // Otherwise it reads as lost.
	}
}

func (b *batch) held(limit jobstore.Limit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notifier.Waiting(limit.Until, b.notice(limit.Until))
	if b.observer.Held != nil {
		b.observer.Held(limit)
	}
}

func (b *batch) waits(why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.observer.Waiting != nil {
		b.observer.Waiting(why)
	}
}

func (b *batch) report(result event.Result) {
	if b.observer.Ended != nil {
		b.observer.Ended(result, b.summary)
	}
}

func (b *batch) starting(id string) (opts runner.Options) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.settings.TotalBudget > 0 {
		opts.Budget = b.setAside(id)
	}
	if b.observer.Started != nil {
		b.observer.Started(id, b.waiting[id])
	}
	delete(b.waiting, id)
	opts.Filter = func(e *event.Event) bool { return e.Progress != "" }
	opts.OnEvents = func(events []event.Event) {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, e := range events {
			if !e.Until.IsZero() {
				b.notifier.Waiting(e.Until, b.notice(e.Until))
			}
			if e.Progress != "" && b.observer.Progressed != nil {
				b.observer.Progressed(id, e.Progress)
			}
		}
	}
	return opts
}

func (b *batch) ended(id string, result event.Result, err error) {
	cutOff := result.Status == event.Cancelled && b.service.Jobs.CutOff(id) != nil

	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.waiting, id) // One that was cancelled while it waited has not started.
	if result.Job == nil {
		b.charge(id, cmp.Or(b.begun[id], event.Spend{Complete: true}), 0)
		b.skip(id, b.waiting[id], event.CauseOf(err, event.StartFailed))
		return
	}
	if !cutOff {
		b.summary.count(result)
	}
	least := b.shares[id]
	if costKnown(result) {
		least = 0
	}
	b.charge(id, result.Spend, least)
	b.addUp()
	b.report(result)
}

// notice returns a function that reads from the store what the batch's notify command gets.
func (b *batch) notice(retryAt time.Time) func() any {
	return func() any {
		state, _ := b.service.Batch(b.summary.ID) // The notice has what could be read.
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
