package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

// An Origin says where queued jobs come from. Owner and Batch are as in
// [job.Job]. A Key that was given before returns that call's jobs.
type Origin struct {
	Owner, Batch, Key string
	// Labels name the jobs whose specs give no name, in the order of the specs.
	Labels []string
}

// Submit stores specs as queued jobs, all or none, and returns their ids in
// order. It does not [Runner.Check] them. A spec that uses its Stdin has its
// prompt and attachments read now, and any other when its turn comes.
func (r *Runner) Submit(specs []Spec, origin Origin) ([]string, error) {
	jobs := make([]job.Job, len(specs))
	startedIn := ""
	if origin.Batch != "" { // A server's own folder says nothing of its jobs.
		startedIn = currentFolder()
	}
	for i, spec := range specs {
		spec, err := r.forLater(spec, startedIn)
		if err != nil {
			return nil, err
		}
		jobs[i] = r.newWork(spec, Options{}).describe()
		jobs[i].Owner, jobs[i].Batch = origin.Owner, origin.Batch
		jobs[i].StartedIn = startedIn
		if jobs[i].Name == "" && origin.Labels != nil {
			jobs[i].Name = origin.Labels[i]
		}
		jobs[i].Spec, err = spec.encode()
		if err != nil {
			return nil, err
		}
	}
	return r.Jobs.Enqueue(jobs, origin.Key)
}

// forLater returns spec in a form that means the same at another time, to another process.
func (r *Runner) forLater(spec Spec, startedIn string) (Spec, error) {
	spec, err := spec.anchored()
	if err != nil {
		return spec, err
	}
	if spec.PromptFile == "-" || slices.Contains(spec.Attach, "-") {
		in := newInputs()
		spec.Images = in.images(spec)
		spec.Prompt, err = in.fullPrompt(spec)
		if err != nil {
			return spec, err
		}
		spec.PromptFile, spec.Attach = "", nil
	}
	if spec.Resume == "last" { // By the time it runs, the last job may be itself.
		last, err := r.Last(cmp.Or(spec.Dir, startedIn, noRepository), job.Filter{})
		if err != nil {
			return spec, err
		}
		spec.Resume = last.ID
	}
	return r.WithSettings(spec)
}

// Needs are what a queued job would wait for. A scheduler that secures them
// first claims only jobs that can start, so waiting takes none of its slots and
// its death loses no job that was waiting.
type Needs struct {
	// Locks are keys for [jobstore.Store.Lock]. Pass those taken in [Options.Locked].
	Locks []string
	// After, if set, is a job that must have ended, since it has the session.
	After string
}

// Needs returns what a queued job needs before it can start. A job that will
// be refused needs nothing: [Runner.RunQueued] says why.
func (r *Runner) Needs(id string) Needs {
	text, err := r.Jobs.Peek(id)
	if err != nil {
		return Needs{}
	}
	spec, err := DecodeSpec(text, Spec{})
	w := r.newWork(spec, Options{})
	if err != nil || w.resolve() != nil {
		return Needs{}
	}
	if w.sessionHolder == id {
		w.sessionHolder = ""
	}
	return Needs{Locks: w.lockKeys(), After: w.sessionHolder}
}

// RunQueued claims a queued job and carries it out like [Runner.Run]. A job
// that was cut off and put back resumes its session, and what it had used
// counts against its caps. If the job cannot be claimed, the result is zero and
// the error is that of [jobstore.Store.Claim].
func (r *Runner) RunQueued(ctx context.Context, id string, opts Options) (event.Result, error) {
	run, err := r.Jobs.Claim(id)
	if err != nil {
		return event.Result{}, err
	}
	spec, err := DecodeSpec(run.Job().Spec, Spec{})
	spec.Budget = cmp.Or(opts.Budget, spec.Budget)
	w := r.newWork(spec, opts)
	defer w.close()
	w.useStoredFlow(id)
	if err == nil {
		err = w.prepare(ctx)
	}
	if sofar := r.Jobs.CutOff(id); sofar != nil && err == nil {
		w.cutOff = sofar.Attempts
		if claimed := run.Job(); claimed.SessionID != "" {
			w.plan.continueSession(claimed.Agent, claimed.Model, claimed.SessionID)
		}
	}
	if queued := string(run.Job().Spec); run.Job().Batch != "" && w.masker().String(queued) == queued {
		run.AllowRetry()
	}
	described := w.describe() // A prompt file has been read only now.
	run.Update(job.Job{Spec: described.Spec, Prompt: described.Prompt})
	return w.execute(ctx, run, err)
}

// Held returns the remembered limit that ends first, if one is in force on every
// agent that spec could use.
func (r *Runner) Held(spec Spec) (first jobstore.Limit, held bool) {
	if limits, _ := r.Jobs.Limits(); len(limits) == 0 { // One that cannot be read is met again.
		return jobstore.Limit{}, false
	}
	// What is asked has no bearing on who may do it.
	if spec.Flow.IsZero() {
		spec.Prompt = "any"
		option.Of(&spec).Clear("prompt_file", "attach")
	}
	w := r.newWork(spec, Options{})
	if w.resolve() != nil {
		return jobstore.Limit{}, false
	}
	for _, seat := range w.plan.seats {
		limit, limited := r.Jobs.Limit(seat.limitName(spec), seat.model)
		if !limited {
			return jobstore.Limit{}, false
		}
		if !held || limit.Until.Before(first.Until) {
			first, held = limit, true
		}
	}
	return first, held
}
