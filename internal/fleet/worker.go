package fleet

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
)

const cleanUpInterval = time.Minute

// WorkerOptions are what a worker's owner decides.
type WorkerOptions struct {
	// Name is what status calls the worker.
	Name string
	// Jobs bounds the runs in progress.
	Jobs int
	// MaxAccess is the highest access that a spec gets.
	MaxAccess event.Access
}

// A worker has this part of the state folder:
//
//	fleet/id              names the worker across restarts
//	fleet/work/RUN        the checkout of a try or a push in progress
//	fleet/held/RUN/JOB    the checkout of a try that waits for a limit to reset
type worker struct {
	*Client
	WorkerOptions
	place  Place
	runner *runner.Runner
	slots  *slots
	// alive ends when the worker is to stop.
	alive context.Context
}

// Work takes runs for the agents on this machine until ctx ends. It then stops
// its agents, whose runs start again on other workers.
func (c *Client) Work(ctx context.Context, options WorkerOptions) error {
	installed, err := service.Installed()
	if err != nil {
		return err
	}
	var agents []string
	for _, h := range installed {
		agents = append(agents, h.Describe().Name)
	}
	if len(agents) == 0 {
		return event.Failf(event.NotInstalled, "no agent is installed, so this worker could take no run")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return event.Failf(event.NotInstalled, "git is not on PATH").WithHint("install git")
	}
	r, err := runner.Open("")
	if err != nil {
		return err
	}
	defer r.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &worker{Client: c, WorkerOptions: options, runner: r, slots: newSlots(options.Jobs), alive: ctx}
	unlock, err := r.Jobs.Lock(ctx, "fleet worker", "worker", false)
	if event.CauseOf(err, "").Code == event.Busy {
		return event.Failf(event.Busy, "another worker is using %s", r.Jobs.Home()).
			WithHint("raise that one's --jobs, or give this one a state folder of its own with REINS_HOME")
	} else if err != nil {
		return err
	}
	defer unlock()
	w.remove(w.path("work")) // A worker that died may have left some.
	if err := w.findPlace(); err != nil {
		return err
	}

	// Histories are short, and so no run waits for the one worker that cached it.
	sdk.SetStickyWorkflowCacheSize(0)
	fatal := func(err error) { stop(event.Failf(event.StartFailed, "the worker cannot go on: %v", err)) }
	var stopped sync.WaitGroup
	defer stopped.Wait()
	for _, poller := range w.pollers(agents, fatal) {
		if err := poller.Start(); err != nil {
			stop(nil)
			return c.failure(err)
		}
		stopped.Go(func() {
			<-ctx.Done()
			poller.Stop()
		})
	}
	c.log.Info("ready", "name", options.Name, "agents", strings.Join(agents, ","), "jobs", options.Jobs, "max_access", options.MaxAccess)

	for ctx.Err() == nil {
		w.removeHeld(ctx)
		_ = eventops.Sleep(ctx, cleanUpInterval) // The loop sees why it ended.
	}
	if cause := eventops.Interruption(ctx); cause.Code == event.StartFailed {
		return cause
	}
	return nil
}

// pollers returns one of Temporal's workers for each queue that this one serves.
func (w *worker) pollers(agents []string, fatal func(error)) []sdk.Worker {
	base := sdk.Options{
		Identity: w.Name + "/" + w.place.Worker, OnFatalError: fatal, WorkerStopTimeout: heartbeatTimeout,
		DisableEagerActivities: true, DeadlockDetectionTimeout: queryTimeout,
		WorkflowTaskPollerBehavior: sdk.NewPollerBehaviorSimpleMaximum(sdk.PollerBehaviorSimpleMaximumOptions{MaximumNumberOfPollers: 2}),
		ActivityTaskPollerBehavior: sdk.NewPollerBehaviorSimpleMaximum(sdk.PollerBehaviorSimpleMaximumOptions{MaximumNumberOfPollers: 1}),
	}
	try, push := activity.RegisterOptions{Name: tryActivity}, activity.RegisterOptions{Name: pushActivity}
	own := sdk.New(w.temporal, workerQueue(w.place.Worker), base)
	own.RegisterWorkflowWithOptions(w.serveFiles, workflow.RegisterOptions{Name: filesWorkflow})
	own.RegisterActivityWithOptions(w.try, try)
	all := []sdk.Worker{own}

	if w.MaxAccess != event.AccessRead {
		options := base
		options.DisableWorkflowWorker, options.MaxConcurrentActivityExecutionSize = true, w.Jobs
		pusher := sdk.New(w.temporal, pushQueue, options)
		pusher.RegisterActivityWithOptions(w.push, push)
		own.RegisterActivityWithOptions(w.push, push)
		all = append(all, pusher)
	}

	// An agent's queue has no workflows. Its workflow pollers, which go on while
	// the worker is full, are how status tells a busy fleet from a missing agent.
	for _, agent := range append(agents, "") {
		others, _ := sdk.NewFixedSizeSlotSupplier(16) // Neither call fails for these arguments.
		options := base
		options.Tuner, _ = sdk.NewCompositeTuner(sdk.CompositeTunerOptions{
			ActivitySlotSupplier: w.slots, WorkflowSlotSupplier: others,
			LocalActivitySlotSupplier: others, NexusSlotSupplier: others, SessionActivitySlotSupplier: others,
		})
		poller := sdk.New(w.temporal, agentQueue(agent), options)
		poller.RegisterWorkflowWithOptions(runOrder, workflow.RegisterOptions{Name: runWorkflow})
		poller.RegisterWorkflowWithOptions(keepPart, workflow.RegisterOptions{Name: partWorkflow})
		poller.RegisterActivityWithOptions(w.try, try)
		all = append(all, poller)
	}
	return all
}

func (w *worker) path(names ...string) string {
	return filepath.Join(w.runner.Jobs.Home(), "fleet", filepath.Join(names...))
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }

// findPlace reads the worker's id, or gives it one.
func (w *worker) findPlace() error {
	text, _ := os.ReadFile(w.path("id")) // A new worker has none.
	w.place = Place{Worker: strings.TrimSpace(string(text)), Host: w.Name}
	if w.place.Worker != "" {
		return nil
	}
	w.place.Worker = newID()
	return paths.Replace(w.path("id"), []byte(w.place.Worker+"\n"))
}

// claim returns the place for a run's checkout, which release removes. It is the
// same for every try, since agents file their sessions by folder. So it waits
// for an earlier try that is still being stopped.
func (w *worker) claim(ctx context.Context, run string) (dir string, release func(), err error) {
	unlock, err := w.runner.Jobs.Lock(ctx, "fleet run "+run, run, true)
	dir = w.path("work", run)
	return dir, func() {
		w.remove(dir)
		unlock()
	}, err
}

// removeHeld removes the held checkouts of the runs that the server says are over.
func (w *worker) removeHeld(ctx context.Context) {
	for _, run := range paths.NamesIn(w.path("held")) {
		described, err := w.describe(ctx, run)
		if notFound(err) || err == nil && described.GetWorkflowExecutionInfo().GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
			w.remove(w.path("held", run))
		}
	}
}

func (w *worker) remove(dir string) {
	if err := paths.RemoveAll(dir); err != nil {
		w.log.Warn("a checkout could not be removed", "error", err)
	}
}

// runOf returns the id of the run that an activity belongs to.
func runOf(ctx context.Context) (string, error) {
	run := activity.GetInfo(ctx).WorkflowExecution.ID
	if !isID(run) {
		return "", refuse("that is not the id of a run")
	}
	return run, nil
}

// refuse returns an activity's error that no retry would cure.
func refuse(why string) error { return temporal.NewNonRetryableApplicationError(why, refusal, nil) }

// isID reports whether text can be the id of a run, a batch or a job, and so is
// safe in a path, a pattern and a query.
func isID(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
