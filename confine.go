package reins

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox"
)

// SandboxOf returns the sandbox that [Run] would put around h for spec, or nil
// if it would refuse to start. It starts no agent.
func SandboxOf(h Harness, spec Spec) *event.Sandbox {
	r := &run{agent: h.Describe(), spec: spec}
	if r.prepare(context.Background()) != nil {
		return nil
	}
	return &r.sandbox
}

// chooseSandbox decides who enforces the run's access.
func (r *run) chooseSandbox() error {
	s := &r.spec
	asked := cmp.Or(s.Sandbox, event.SandboxBy(os.Getenv("REINS_SANDBOX")), "auto")
	if !slices.Contains([]event.SandboxBy{"auto", event.SandboxReins, event.SandboxAgent}, asked) {
		return event.Failf(event.Usage, "unknown sandbox %q", asked).WithHint("give --sandbox or REINS_SANDBOX auto, reins or agent")
	}
	if s.Access == event.AccessFull {
		if s.Sandbox == event.SandboxReins {
			return event.Failf(event.Usage, "full access has no sandbox").WithHint("drop --sandbox, or use --access workspace")
		}
		r.sandbox.By = event.SandboxNone
		return nil
	}
	r.sandbox.By = event.SandboxAgent
	if asked == event.SandboxAgent {
		return nil
	}

	var why, remedy string
	if !r.agent.Confinable {
		why = r.agent.Name + " does not say what it needs in a sandbox"
		remedy = `list its "hosts", "state" and "env" in adapters.json`
	} else if why = sandbox.Unavailable(); why != "" {
		remedy = sandbox.Remedy()
	} else if asked == "auto" && r.agent.Unconfinable != nil {
		why = r.agent.Unconfinable(*s)
		remedy = "sign in with a key, or use --sandbox reins and show what it needs with --readable"
	}
	switch {
	case why == "":
		r.sandbox.By = event.SandboxReins
	case asked == event.SandboxReins:
		return event.Failf(event.Unsupported, "%s", why).WithHint(remedy)
	case !slices.Contains(r.agent.Access, s.Access):
		return event.Failf(event.Unsupported, "%s cannot enforce %s access, and %s", r.agent.Name, s.Access, why).
			WithHint(remedy + "; or " + r.agent.otherAccess())
	}
	r.sandbox.Why = why
	return nil
}

func (r *run) confined() bool { return r.sandbox.By == event.SandboxReins }

// policy returns what the run's processes may do.
func (r *run) policy() sandbox.Policy {
	return sandbox.Policy{Confinement: option.Of(&r.spec).Confinement(), Env: r.spec.Env, Given: r.given, Fixed: !r.confined() && !r.agent.Writable}
}

// enclose returns the box that watches over an attempt's process, or nil at full
// access. If the sandbox is ours, it changes process to start inside.
func (r *run) enclose(ctx context.Context, process *proc.Spec, needs Needs) (box *sandbox.Box, err error) {
	if !r.confined() {
		process.Env, err = r.sandboxes.Worktree.Outside(ctx, process.Env)
	}
	if err != nil || r.sandbox.By == event.SandboxNone {
		return nil, err
	}
	policy := r.policy()
	policy.Agent = needs
	policy.ServerHosts = r.servers.Hosts()
	policy.ServerPrograms = r.servers.Programs()
	policy.Agent.SignIn = slices.Concat(needs.SignIn, r.agent.Credentials)
	box = sandbox.New(policy)
	if r.confined() {
		err = box.Confine(r.sandboxes, process)
	}
	return box, err
}

// account adds to an attempt's result what its sandbox refused.
func (r *run) account(result *Result, box *sandbox.Box, lastFailure func(sessionID string) string) {
	result.Sandbox = eventops.AddRefusals(&r.sandbox, nil)
	if box == nil {
		return
	}
	if lastFailure != nil && result.SessionID != nil {
		if output := lastFailure(*result.SessionID); output != "" {
			box.ObserveFailure(output)
		}
	}
	report := box.Report(r.mask)
	result.Sandbox = eventops.AddRefusals(&r.sandbox, &report.Sandbox)
	was := func(codes ...event.Code) bool {
		return result.Cause != nil && slices.Contains(codes, result.Cause.Code)
	}
	// Agents take a refused host for an outage or a bad key.
	if r.agent.Dialect != event.Plain && was(event.AgentError, event.Auth, event.Incomplete, event.StartFailed, event.Unavailable, event.Stall, event.Timeout) {
		if cause := box.ModelRefused(false); cause != nil {
			result.Fail(cause)
		}
	}
	switch {
	case report.Tampered != nil:
		result.Fail(report.Tampered)
	case report.Denied != nil && (result.Cause == nil || was(event.Blocked, event.Denied)):
		result.Fail(report.Denied)
	}
	if report.Denied != nil && result.Cause != report.Denied {
		result.Warnings = append(result.Warnings, report.Denied.Message)
	}
	result.Warnings = append(result.Warnings, report.Warnings...)
}
