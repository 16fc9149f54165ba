package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/internal/run/prompts"
	"github.com/reins/reins/job"
	"github.com/reins/reins/rehearse"
)

// runSeat makes one seat's attempts, adds them to the job, and notes what they changed.
func (w *Work) runSeat(ctx context.Context, st *step, s *seat, reason event.Reason) event.Result {
	h, err := w.staged(s.harness)
	if err != nil {
		return failed(err)
	}
	recorded := &recorder{Harness: h, Work: w, step: st, seat: s}
	request := st.request(s)
	request.Dir = w.spec.Dir
	request.Prompt = prompts.Join(cmp.Or(s.followUp, st.journal.brief(st.prompt, s, w.changes)), w.missedMessages(st, s))
	s.followUp = ""
	if _, own := w.sessions[s.session]; own && !s.cutOff { // The session has them.
		request.Images = nil
	}
	request.Baseline = w.billed(s.session)
	request.OnPermission = w.opts.OnPermission
	request.Recorder = recorded
	request.Grace = w.opts.Grace
	left := cmp.Or(request.Timeout, reins.DefaultTimeout) - w.worked
	if request.Timeout == 0 && s.Timeout > 0 {
		left = s.Timeout - s.worked
	}
	request.Timeout = max(left, 1)
	shared := live.Job{Hold: w.run.Hold(), Inbox: w.inbox, Secrets: slices.Concat(w.secrets(), mask.FromEnv(request.Env))}
	if st.spec.caps() != (policy.Caps{}) {
		shared.Earlier = w.earlier()
	}

	w.dialect = s.agent.Dialect
	w.openInbox()
	stored := w.announce(st, s, reason)
	began := time.Now()
	result, _ := reins.Run(live.WithJob(sandbox.WithJob(ctx, w.sandboxes), shared), recorded, request) // The result holds the error.
	s.messagesHeard = len(w.inbox.Delivered())
	st.lastSeat = s
	s.worked += time.Since(began)
	w.worked += time.Since(began)
	if len(result.Attempts) > 0 {
		result.Attempts[0].Reason = reason
	}
	w.run.EndAttempts(recorded.place(), result.Attempts)
	if result.SessionID != nil {
		w.sessions[*result.SessionID] = stored
	}
	w.total = eventops.Then(w.total, result)
	w.observe(ctx)
	return result
}

// earlier returns the attempts that count against the job's caps. One that was cut
// off, or a child's, counts for what it was seen to use: its unknown cost must not
// keep the job from going on.
func (w *Work) earlier() []event.Attempt {
	attempts := slices.Concat(w.cutOff, w.total.Attempts)
	for i, a := range attempts {
		if i < len(w.cutOff) || a.Job != "" {
			attempts[i].Spend.CostUSD = new(a.Spend.Cost())
		}
	}
	return attempts[w.capsFrom:]
}

// announce logs that a seat starts, and stores and returns what a resume of the job must repeat.
func (w *Work) announce(st *step, s *seat, reason event.Reason) job.Job {
	stored := job.Job{Agent: s.agent.Name, Model: s.Model, Dir: w.spec.Dir, SessionID: s.session, Spec: w.storedSpec(w.seated(&st.plan, s))}
	w.run.Update(stored)
	if w.confined != "" {
		w.warnIf(w.store(confinedFile, w.confined), "a resume of this job will not be confined to "+w.confined)
	}
	if st.pass != "" {
		w.flow.progress.NoteSeat(st.pass, flow.Seat{Name: st.spec.Seat, Agent: s.String(), Access: s.Access})
	}
	verb := "starting"
	if s.session != "" {
		verb = "resuming"
	} else if reason == event.ReasonFallback {
		verb = "falling back to"
	}
	line := fmt.Sprintf("job %s: %s %v with %s access", w.run.ID(), verb, s, s.Access)
	if !w.spec.Rehearse.IsZero() {
		line += ", rehearsed"
	}
	switch s.enforcer.By {
	case event.SandboxReins:
		line += ", in reins's sandbox"
	case event.SandboxAgent:
		line += strings.TrimSuffix(", enforced by the agent: "+s.enforcer.Why, ": ")
	}
	w.Step("%s", line)
	return stored
}

// A recorder takes one seat's attempts into the job. It is that seat's harness too.
type recorder struct {
	reins.Harness
	*Work
	step    *step
	seat    *seat
	session string
}

// Command stores the session id that a harness assigns before the agent
// starts, since some agents name it only when they finish.
func (r *recorder) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	command, err := r.Harness.Command(ctx, req)
	if err == nil {
		r.noteSession(command.SessionID)
	}
	return command, err
}

func (r *recorder) Attempt(agent string, dialect event.Dialect) io.WriteCloser {
	file := r.run.AttemptAt(r.place(), agent, dialect)
	if r.opts.Transcript == nil {
		return file
	}
	if file == nil {
		return copiedTranscript{r.opts.Transcript, io.NopCloser(nil)}
	}
	return copiedTranscript{io.MultiWriter(file, r.opts.Transcript), file}
}

func (r *recorder) place() jobstore.Place {
	return jobstore.Place{Pass: r.step.pass, Step: r.stepID, Round: r.round}
}

func (r *recorder) Record(events []event.Event) {
	if last := len(events) - 1; events[last].Result != nil { // The job gives its own.
		events = events[:last]
	}
	for i := range events {
		e := &events[i]
		if e.Actor == "" {
			r.noteSession(e.SessionID)
		}
		if e.Kind == event.KindTool && e.Subtype == event.SubStart {
			r.step.journal.add(r.seat.agent.Name + ": " + e.Progress)
		}
	}
	r.send(events...)
}

// noteSession stores a session that is new, so that it can be resumed after a crash.
func (r *recorder) noteSession(id string) {
	if id != "" && id != r.session {
		r.session = id
		r.run.Update(job.Job{SessionID: id})
		r.remember(r.step, "session", job.Job{Agent: r.seat.agent.Name, Model: r.seat.Model, SessionID: id})
	}
}

// A copiedTranscript goes to the job's file, whose writes never fail, and to the caller.
type copiedTranscript struct {
	io.Writer
	io.Closer
}

// stages are the scripted models of a job and its children. Each starts when it is first needed.
type stages struct {
	mu      sync.Mutex
	started map[string]*rehearse.Stage
}

// staged returns h talking to the scripted model, if the job is a rehearsal.
func (w *Work) staged(h reins.Harness) (reins.Harness, error) {
	if scripted, ok := h.(rehearse.Agent); ok {
		scripted.Script, _ = w.partOf(scripted.Script)
		return scripted, nil
	}
	if w.spec.Rehearse.IsZero() {
		return h, nil
	}
	part, key := w.partOf(w.script)
	w.stages.mu.Lock()
	defer w.stages.mu.Unlock()
	if w.stages.started[key] == nil {
		stage, err := rehearse.Start(part, filepath.Join(w.runner.Jobs.Home(), "rehearsal"))
		if err != nil {
			return nil, err
		}
		w.stages.started[key] = stage
	}
	return w.stages.started[key].Harness(h), nil
}

// partOf returns what the next agent plays: the script's steps for its role or for the
// flow's step, or else the main ones. Agents with the same key use up one copy of them.
func (w *Work) partOf(script rehearse.Script) (part rehearse.Script, key string) {
	key = strings.Join(w.roles, " ")
	names := w.roles
	if names == nil {
		names = []string{w.stepID}
	}
	for _, name := range names {
		if steps, ok := script.For[name]; ok {
			return rehearse.Script{Steps: steps}, cmp.Or(key, name)
		}
	}
	return rehearse.Script{Steps: script.Steps}, key
}
