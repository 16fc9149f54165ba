package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/job"
)

// Ceilings are what a person allows the agent that delegates.
type Ceilings struct {
	MaxAccess event.Access
	// Jobs and TotalBudget are as for a batch.
	Jobs        int
	TotalBudget float64
}

// A Request is all that the delegating agent may say about a run.
type Request struct {
	Prompt, Agent, Model, Check string
	Access                      event.Access
	BestOf                      runner.Entrants
	Fix                         int
	// Flow is a flow's name, and never its file.
	Flow   string
	Inputs map[string]string
	// Resume names an earlier job, as [Delegation.Find] takes it.
	Resume string
}

// A Delegation runs the jobs that one agent hands to others. They form a batch
// that stays open for more until Close.
type Delegation struct {
	Service
	// defaults come from the person, and so may be wider than any request.
	defaults  runner.Spec
	maxAccess event.Access
	batch     *queue
	// nested says that the caller is itself a delegated agent.
	nested bool

	mu sync.Mutex
	// unlock is nil until the first job, which stores the batch and takes its lock.
	unlock func()
	last   string
}

// Delegate returns a delegation for the folder defaults.Dir. Call its Work.
func (s Service) Delegate(defaults runner.Spec, ceilings Ceilings) (*Delegation, error) {
	if err := cmp.Or(eventops.CheckAccess(ceilings.MaxAccess), eventops.CheckAccess(cmp.Or(defaults.Access, event.AccessRead))); err != nil {
		return nil, err
	}
	if defaults.Push || defaults.PR || defaults.Branch != "" || defaults.Resume != "" {
		return nil, event.Failf(event.Usage, "delegated jobs take no --push, --pr, --branch or --resume").
			WithHint("deliver a job's work yourself, with reins jobs pr")
	}
	dir, err := filepath.Abs(defaults.Dir)
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return nil, event.Failf(event.Usage, "%s is not a folder", dir).WithHint("give --dir the folder to work in")
	}
	defaults.Dir = paths.Resolve(dir)
	given, err := json.Marshal([]any{defaults, ceilings.MaxAccess})
	if err != nil {
		return nil, err
	}
	settings := batchSettings{Jobs: ceilings.Jobs, TotalBudget: ceilings.TotalBudget, Dir: defaults.Dir, Grants: fmt.Sprintf("%x", sha256.Sum256(given))}
	d := &Delegation{Service: s, defaults: defaults, maxAccess: ceilings.MaxAccess, batch: s.newQueue(newBatchID(), settings, Observer{})}
	d.batch.open = true
	// Some agents give their MCP servers only a few of their own variables.
	d.nested = proc.AncestorHas(environ.Delegated)
	return d, nil
}

// Work runs the jobs. It returns once they have ended and Close has been called, or ctx has ended.
func (d *Delegation) Work(ctx context.Context) {
	d.batch.run(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unlock != nil {
		d.unlock()
	}
}

// Close says that no more jobs will be started.
func (d *Delegation) Close() { d.batch.change(func() { d.batch.closed = true }) }

// Start queues a job for request, or says why it may not or cannot run.
func (d *Delegation) Start(ctx context.Context, request Request) (id string, err error) {
	if d.nested {
		return "", runner.DelegatedAgain()
	}
	spec, err := d.specFor(request)
	if err != nil {
		return "", err
	}
	b := d.batch
	if err := d.checkTask(spec, b.settings.TotalBudget); err != nil {
		return "", err
	}
	if limit, held := d.Held(spec); held && spec.Wait == 0 {
		return "", limit.Cause.WithHint("use another agent, or try again after " + limit.Until.Local().Format("Mon 15:04 MST"))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unlock == nil {
		d.unlock, err = d.lockBatch(ctx, b.summary.ID)
	}
	if err == nil && d.last == "" {
		err = d.saveBatch(b.summary.ID, b.settings)
	}
	if err != nil {
		return "", err
	}
	ids, err := d.Submit([]runner.Spec{spec}, runner.Origin{Owner: runner.DelegatedOwner, Batch: b.summary.ID})
	if err != nil {
		return "", err
	}
	d.last = ids[0]
	b.add(context.WithoutCancel(ctx), job.Job{ID: d.last})
	return d.last, nil
}

// refuse returns the cause if a request asks for more than the ceilings allow.
func (d *Delegation) refuse(request Request) error {
	// The run's own check reports a list that is wrong.
	candidates, _ := request.BestOf.Each()
	switch slots := d.batch.settings.slots(); {
	case above(request.Access, d.maxAccess):
		return beyondCeiling("--max-access", d.maxAccess, string(request.Access)+" access")
	case request.Check != "" && d.maxAccess == event.AccessRead:
		return beyondCeiling("--max-access", d.maxAccess, "a check, which may write")
	case len(candidates) > slots:
		return beyondCeiling("--jobs", slots, fmt.Sprint(len(candidates), " candidates"))
	case request.Fix < 0:
		return event.Failf(event.Usage, "fix must not be below 0").WithHint("leave it out")
	case strings.ContainsAny(request.Flow, "/.:") || request.Flow == "ingest":
		// A flow's file, like the sources of ingest, could name any file for reins to read.
		return event.Failf(event.Usage, "a call cannot run the flow %q", request.Flow).WithHint("give the bare name of a flow, other than ingest")
	}
	return eventops.CheckAccess(cmp.Or(request.Access, event.AccessRead))
}

// specFor returns the spec of a request, within the ceilings.
func (d *Delegation) specFor(request Request) (spec runner.Spec, err error) {
	if err := d.refuse(request); err != nil {
		return spec, err
	}
	spec = d.defaults
	if request.Resume != "" {
		spec, err = d.resuming(request)
	} else if request.Agent != "" && request.Agent != spec.Agent {
		spec.Model = ""
	}
	if err != nil {
		return spec, err
	}
	spec.Prompt = request.Prompt
	spec.Flow.Path, spec.Inputs = request.Flow, request.Inputs
	spec.Fix = cmp.Or(request.Fix, spec.Fix)
	spec.Agent = cmp.Or(request.Agent, spec.Agent)
	spec.Model = cmp.Or(request.Model, spec.Model)
	spec.Check = cmp.Or(request.Check, spec.Check)
	spec.Access = cmp.Or(request.Access, spec.Access)
	if len(request.BestOf) > 0 {
		spec.BestOf = request.BestOf
	}
	if d.maxAccess == event.AccessRead {
		spec.Access = event.AccessRead
	}
	if spec, err = d.withSettings(spec); err != nil {
		return spec, err
	}
	if spec.Access == "" || above(spec.Access, d.maxAccess) {
		spec.Access = event.AccessWorkspace
	}
	if request.Check != "" && spec.Access != event.AccessFull {
		spec.CheckAccess = event.AccessWorkspace
	}
	if spec.Resume == "" && (spec.Access != event.AccessRead || spec.Check != "") {
		spec.Worktree = true
	}
	return spec, nil
}

// withSettings adds the settings files' values, which were written for a person's
// own runs. It leaves out those that push or choose a base, and those that would run
// the checkout's code outside the sandbox, since the caller can change that code.
func (d *Delegation) withSettings(given runner.Spec) (runner.Spec, error) {
	spec, err := d.WithSettings(given)
	spec.Push, spec.PR = false, false
	spec.Branch = ""
	spec.Base = given.Base
	if d.maxAccess != event.AccessFull {
		spec.Setup = d.defaults.Setup
		spec.MCP = d.defaults.MCP
		spec.CheckAccess = cmp.Or(given.CheckAccess, event.AccessWorkspace) // Without a sandbox, a command is then refused.
		spec.TrustProject = d.defaults.TrustProject
	}
	return spec, err
}

// resuming returns the defaults for a request that continues an earlier job, from
// which it inherits its folders and network.
func (d *Delegation) resuming(request Request) (runner.Spec, error) {
	spec := d.defaults
	earlier, settings, err := d.find(request.Resume)
	if err != nil {
		return spec, err
	}
	if settings.Grants != d.batch.settings.Grants {
		return spec, event.Failf(event.Usage, "job %s was started by a server with other flags", earlier.ID).WithHint("start a new run")
	}
	was, err := runner.DecodeSpec(earlier.Spec, runner.Spec{})
	if err != nil {
		return spec, err
	}
	if was.Access == event.AccessRead && was.Check == "" && (above(request.Access, was.Access) || request.Check != "") {
		return spec, event.Failf(event.Usage, "job %s has no worktree, so it cannot go on to write or run a check", earlier.ID).WithHint("start a new run")
	}
	spec.Resume, spec.Access = earlier.ID, was.Access
	spec.CheckAccess = was.CheckAccess // The check that it inherits may be the caller's.
	spec.Queue = true
	for _, key := range []string{"dir", "agent", "model", "worktree", "base", "best_of"} {
		option.Of(&spec).Clear(key)
	}
	return spec, nil
}

func above(access, ceiling event.Access) bool {
	levels := []event.Access{event.AccessRead, event.AccessWorkspace, event.AccessFull}
	return slices.Index(levels, access) > slices.Index(levels, ceiling)
}

func beyondCeiling(flag string, value any, what string) error {
	return event.Failf(event.Usage, "this server has %s %v, which rules out %s", flag, value, what).
		WithHint("do without it; only the person who starts the server can allow more")
}

// Find returns a job that was delegated in this folder, by this server or an
// earlier one. "last" is the last that this one started.
func (d *Delegation) Find(ref string) (job.Job, error) {
	j, _, err := d.find(ref)
	return j, err
}

func (d *Delegation) find(ref string) (job.Job, batchSettings, error) {
	id := ref
	if ref == "last" {
		d.mu.Lock()
		id = d.last
		d.mu.Unlock()
	}
	if j, err := d.Jobs.Get(id); err == nil && j.Owner == runner.DelegatedOwner {
		if settings, err := d.readBatch(j.Batch); err == nil && settings.Dir == d.defaults.Dir {
			return j, settings, nil
		}
	}
	return job.Job{}, batchSettings{}, event.Failf(event.Usage, "no job %q was delegated in %s", ref, d.defaults.Dir).WithHint("give the job that run returned")
}

// Dir returns the folder in which the delegating agent works.
func (d *Delegation) Dir() string { return d.defaults.Dir }
