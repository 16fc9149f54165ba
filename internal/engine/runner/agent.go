package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/live"
	"github.com/reins/reins/internal/engine/policy"
	"github.com/reins/reins/internal/engine/prompts"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/job"
)

// runSeat makes one seat's attempts, adds them to the job, and notes what they changed.
func (w *Work) runSeat(ctx context.Context, st *step, s *seat, reason event.Reason) event.Result {
	request := st.request(s)
	request.Dir = w.spec.Dir
	request.Prompt = prompts.Join(cmp.Or(s.followUp, st.journal.brief(st.prompt, s, w.changes)), w.missedMessages(st, s))
	s.followUp = ""
	if _, own := w.sessions[s.session]; own && !s.cutOff { // The session has them.
		request.Images = nil
	}
	request.Baseline = w.billed(s.session)
	request.OnPermission = w.opts.OnPermission
	noter := &recorder{Work: w, step: st, seat: s}
	request.Recorder = noter
	shared := live.Job{Hold: w.run.Hold(), Inbox: w.inbox, Secrets: slices.Concat(w.secrets(), mask.FromEnv(request.Env))}
	if st.spec.caps() != (policy.Caps{}) {
		shared.Earlier = w.earlier()
	}
	ctx = live.WithJob(ctx, shared)
	request.Grace = w.opts.Grace
	left := cmp.Or(request.Timeout, reins.DefaultTimeout) - w.worked
	if request.Timeout == 0 && s.timeout > 0 {
		left = s.timeout - s.worked
	}
	request.Timeout = max(left, 1)

	h, err := w.staged(s.harness)
	if err != nil {
		return failed(err)
	}
	w.dialect = s.agent.Dialect
	w.openInbox()
	stored := w.announce(st, s, reason)
	began := time.Now()
	result, _ := reins.Run(ctx, sessionNoter{h, noter}, request) // The result holds the error.
	s.messagesHeard = len(w.inbox.Delivered())
	st.lastSeat = s
	s.worked += time.Since(began)
	w.worked += time.Since(began)
	if len(result.Attempts) > 0 {
		result.Attempts[0].Reason = reason
	}
	w.run.EndAttempts(noter.place(), result.Attempts)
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
	if w.capsFrom != nil {
		return attempts[len(w.cutOff)+*w.capsFrom:]
	}
	return attempts
}

// announce logs that a seat starts, and stores and returns what a resume of the job must repeat.
func (w *Work) announce(st *step, s *seat, reason event.Reason) job.Job {
	stored := job.Job{Agent: s.agent.Name, Model: s.model, Dir: w.spec.Dir, SessionID: s.session, Spec: w.storedSpec(w.seated(st.plan, s))}
	w.run.Update(stored)
	w.storeConfinement()
	if st.pass != "" {
		w.flow.progress.NoteSeat(st.pass, flow.Seat{Name: st.spec.Seat, Agent: s.String(), Access: s.access})
	}
	verb := "starting"
	if s.session != "" {
		verb = "resuming"
	} else if reason == event.ReasonFallback {
		verb = "falling back to"
	}
	rehearsed := ""
	if !w.spec.Rehearse.IsZero() {
		rehearsed = ", rehearsed"
	}
	w.Step("job %s: %s %v with %s access%s%s", w.run.ID(), verb, s, s.access, rehearsed, inSandbox(s.enforcer))
	return stored
}

// inSandbox ends the sentence that announces an agent.
func inSandbox(s *event.Sandbox) string {
	switch {
	case s == nil || s.By == event.SandboxNone:
		return ""
	case s.By == event.SandboxReins:
		return ", in reins's sandbox"
	case s.Why == "":
		return ", enforced by the agent"
	}
	return ", enforced by the agent: " + s.Why
}
