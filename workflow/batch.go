package workflow

import (
	"context"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	engine "github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/runner"
)

// A Batch runs many specs, each as a job, from a queue that outlives the
// process. Runs that may write in one workspace take turns, and a limit that
// one meets holds back the others on that agent. Every field is optional.
type Batch struct {
	// Jobs is how many run at once. The default is 4.
	Jobs int
	// TotalBudget caps the cost of the whole batch, in US dollars. Each run gets
	// an equal share of what is left, and gives back what it does not use.
	TotalBudget float64
	// OnResult gets each job's result as it ends, one at a time. It must not block.
	// A job that could not be started, or was cut off, has a result but stays queued.
	OnResult func(event.Result)
}

// A Summary says how a batch's runs went.
type Summary struct {
	// ID names the batch to [Batch.Continue].
	ID                       string
	Total, Succeeded, Failed int
	Spend                    event.Spend
}

// Run stores specs as a new batch and runs it. Cancelling ctx stops the running
// jobs and leaves them, and the rest, for [Batch.Continue]. The error is about
// the batch itself, and not its runs.
func (b Batch) Run(ctx context.Context, r *runner.Runner, specs []runner.Spec) (Summary, error) {
	tasks := make([]service.Task, len(specs))
	for i, spec := range specs {
		tasks[i].Spec = engine.Spec(spec)
	}
	summary, err := serviceOf(r).RunBatch(ctx, tasks, b.options())
	return Summary(summary), err
}

// Continue runs what is left of the batch with this id, or of the repository's "last".
// It repeats nothing that has ended, and resumes the session of a job that was
// cut off. Jobs and TotalBudget stay as they were unless b sets them.
func (b Batch) Continue(ctx context.Context, r *runner.Runner, id string) (Summary, error) {
	summary, err := serviceOf(r).ContinueBatch(ctx, id, b.options())
	return Summary(summary), err
}

func (b Batch) options() service.BatchOptions {
	opts := service.BatchOptions{Jobs: b.Jobs, TotalBudget: b.TotalBudget}
	if b.OnResult != nil {
		opts.Observer.Ended = func(result event.Result, _ service.Summary) { b.OnResult(result) }
	}
	return opts
}

func serviceOf(r *runner.Runner) service.Service {
	return service.On(&engine.Runner{Jobs: (*jobstore.Store)(r.Jobs)})
}
