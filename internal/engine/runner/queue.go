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
		jobs[i].Owner = origin.Owner
		jobs[i].Batch = origin.Batch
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
	err := spec.anchor()
	if err == nil && (spec.PromptFile == "-" || slices.Contains(spec.Attach, "-")) {
		err = newInputs().inline(&spec)
	}
	if err == nil && spec.Resume == "last" { // By the time it runs, the last job may be itself.
		var last job.Job
		last, err = r.Last(cmp.Or(spec.Dir, startedIn, noRepository), job.Filter{})
		spec.Resume = last.ID
	}
	if err != nil {
		return spec, err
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
	text, _ := r.Jobs.Peek(id) // No text is no spec.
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
	if queued := string(run.Job().Spec); run.Job().Batch != "" && w.mask(queued) == queued {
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
		limit, limited := r.Jobs.Limit(seat.limitName(spec), seat.Model)
		if !limited {
			return jobstore.Limit{}, false
		}
		if !held || limit.Until.Before(first.Until) {
			first = limit
			held = true
		}
	}
	return first, held
}

// Portable returns s in a form that another machine can run: its prompt file,
// attachments, schema and rehearsal script are read now, and its preset is
// resolved. There is one spec for each agent that s may use, in the order to
// try them.
func (s Spec) Portable() ([]Spec, error) {
	in := newInputs()
	if err := s.inlineFlow(); err != nil {
		return nil, err
	}
	bindings, _, err := in.findBindings(s, nil)
	if err := cmp.Or(err, in.inline(&s)); err != nil {
		return nil, err
	}
	if len(in.serverSecrets(s)) > 0 {
		return nil, event.Failf(event.Usage, "the MCP servers' file holds a secret, which would be stored with the run").
			WithHint("write ${NAME} in its place, and set that variable on the machines that run it")
	}
	for _, document := range option.Of(&s).Documents() {
		text, err := in.document(*document, "name a readable JSON file, or give the object itself")
		if err != nil {
			return nil, err
		}
		*document = Document{Inline: text}
	}
	s.Stdin = nil
	option.Of(&s).Clear("preset", "seat", "dialect", "model", "effort")

	specs := make([]Spec, len(bindings))
	for i, b := range bindings {
		if b.Wrapper != "" {
			return nil, event.Failf(event.Usage, "the preset's wrapper %s is a program on this machine", b.Wrapper).
				WithHint("add it to adapters.json here and on the machines that run it, and name it as an agent")
		}
		specs[i] = s.clone()
		option.Of(&specs[i]).Copy(option.Of(&b))
		specs[i].Timeout = cmp.Or(s.Timeout, specs[i].Timeout)
		if b.Agent != bindings[0].Agent { // Another agent would not know them.
			specs[i].Args = nil
		}
	}
	return specs, nil
}

// inlineFlow puts the spec's flow in it, if it has one. A bare name is never a checkout's, since there is none yet.
func (s *Spec) inlineFlow() error {
	if s.Flow.IsZero() {
		return nil
	}
	w := new(Runner).newWork(*s, Options{})
	w.spec.Dir = noRepository
	if err := w.spec.anchor(); err != nil {
		return err
	}
	f, _, err := w.loadFlow()
	if err == nil {
		s.Flow = wholeFlow(f)
	}
	return err
}
