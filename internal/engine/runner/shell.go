package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/command"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox"
)

// checkKept is how much of the end of a failed check's output is reported.
const checkKept = 8 << 10

// check returns why changes are not acceptable, or nil: there are none although
// spec expects some, or its check command fails.
func (w *Work) check(ctx context.Context, spec Spec, changes []event.Change) *event.Cause {
	if spec.ExpectChanges && len(changes) == 0 {
		return event.Failf(event.NoChanges, "the agent finished without changing any file")
	}
	if spec.Check == "" {
		return nil
	}
	w.checked = true
	access := checkAccess(spec, w.plan.seats[0].Access)
	_, cause := w.runShell(ctx, shellCommand{what: "check", text: spec.Check, spec: spec, access: access, timeout: spec.Timeout})
	return cause
}

// notFoundExit is the shell's exit code for a program that it cannot find.
const notFoundExit = 127

// A shellCommand is a check, a flow's run step or a set-up.
type shellCommand struct {
	// what names it in messages.
	what, text string
	spec       Spec
	access     event.Access
	// timeout, if set, takes the place of the job's.
	timeout Duration
	// env is added last, so that it has no say in how the command is confined.
	env []string
	// apart keeps its standard error out of its standard output.
	apart bool
}

// runShell runs a command with its access, and returns the end of its output with the secrets masked.
func (w *Work) runShell(ctx context.Context, c shellCommand) (output command.Output, cause *event.Cause) {
	env, given := environ.ForRun(ctx, c.spec.Env, w.spec.Dir)
	env, err := w.keepCheckFromOrigin(ctx, sandbox.WithHome(env), c.access)
	if err != nil {
		return output, event.CauseOf(err, event.CheckFailed)
	}
	launch := w.shell(c.text, w.withoutSignIn(env))
	if c.access != event.AccessFull && sandbox.Unavailable() != "" {
		w.Step("%s, not confined since %s: %s", c.what, sandbox.Unavailable(), c.text)
		return w.runProcess(ctx, c, launch)
	}
	w.Step("%s: %s", c.what, c.text)
	if c.access == event.AccessFull {
		return w.runProcess(ctx, c, launch)
	}

	confinement := option.Of(&c.spec).Confinement()
	confinement.Access = c.access
	confinement.Dir = w.spec.Dir
	for i, folder := range confinement.Writable {
		confinement.Writable[i] = paths.Resolve(folder)
	}
	box := sandbox.New(sandbox.Policy{Confinement: confinement, Env: env, Given: given})
	defer box.Close()
	if err := box.Confine(w.sandboxes, &launch); err != nil {
		return output, event.Failf(event.CheckFailed, "the %s could not start: %s", c.what, event.CauseOf(err, event.Unsupported).Message).WithHint(unconfinedCheckHint)
	}
	output, cause = w.runProcess(ctx, c, launch)
	return output, w.accountForCheck(box, c.what, cause)
}

const unconfinedCheckHint = "--check-access full runs the check outside the sandbox"

// checkAccess returns the access of a check. Beside an agent that may do anything, confining it would protect nothing.
func checkAccess(spec Spec, seat event.Access) event.Access {
	if cmp.Or(spec.Access, seat) == event.AccessFull {
		return cmp.Or(spec.CheckAccess, event.AccessFull)
	}
	return cmp.Or(spec.CheckAccess, event.AccessWorkspace)
}

// checkGuards returns the cause if the check cannot be run as spec asks.
func checkGuards(spec Spec) error {
	switch {
	case spec.Fix > 0 && spec.Check == "":
		return event.Failf(event.Usage, "--fix needs a check to fix").WithHint("add --check COMMAND, or drop --fix")
	case spec.CheckAccess == "" || spec.CheckAccess == event.AccessFull:
	case spec.CheckAccess != event.AccessWorkspace:
		return event.Failf(event.Usage, "a check cannot have %q access", spec.CheckAccess).WithHint("give --check-access workspace or full")
	case spec.Check != "" && sandbox.Unavailable() != "":
		return cannotConfine("check", sandbox.Unavailable())
	}
	return nil
}

// cannotConfine is the cause of a command that must be confined where there is no sandbox.
func cannotConfine(what, why string) *event.Cause {
	return event.Failf(event.Unsupported, "the %s cannot be confined: %s", what, why).WithHint(sandbox.Remedy())
}

// accountForCheck adds to the job what the sandbox refused a check, and returns the check's cause with that in mind.
func (w *Work) accountForCheck(box *sandbox.Box, what string, cause *event.Cause) *event.Cause {
	failed := cause != nil && cause.Code == event.CheckFailed
	if failed {
		box.ObserveFailure(cause.Message)
	}
	report := box.Report(w.mask)
	report.By = event.SandboxReins // If an agent has run, the result names its sandbox instead.
	report.Withheld = nil          // The result lists what the agent did not get.
	w.total.Sandbox = eventops.AddRefusals(w.total.Sandbox, &report.Sandbox)
	w.warnOnce(report.Warnings...)
	switch {
	case report.Tampered != nil:
		return report.Tampered
	case report.Denied != nil:
		w.warn(strings.Replace(report.Denied.Message, "the last command", "the "+what, 1))
		return cause.WithHint(report.Denied.Hint + "; " + unconfinedCheckHint)
	case failed && strings.Contains(strings.ToLower(cause.Message), "docker"):
		return cause.WithHint("Docker is out of reach in the sandbox; " + unconfinedCheckHint)
	}
	return cause
}

// shell returns the process for a command of the user's in the workspace.
func (w *Work) shell(line string, env []string) proc.Spec {
	return proc.Spec{Path: "/bin/sh", Args: []string{"-c", line}, Dir: w.spec.Dir, Env: env, Hold: w.run.Hold(), Grace: w.opts.Grace}
}

// runProcess runs a command's process to its end, and returns the end of what it printed, with the secrets masked.
func (w *Work) runProcess(ctx context.Context, c shellCommand, launch proc.Spec) (out command.Output, cause *event.Cause) {
	limit := cmp.Or(time.Duration(c.timeout), time.Duration(w.spec.Timeout), reins.DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, event.Failf(event.Timeout, "the %s was still running after %v", c.what, limit).
		WithHint("raise --timeout, or make the "+c.what+" quicker"))
	defer cancel()
	launch.Env = environ.Merge(launch.Env, c.env)
	launch.MergeOutput = !c.apart

	out, err := command.Run(ctx, launch, command.Options{Keep: textKept})
	w.secretsRead = false
	w.secrets() // The command may have written some, and printed them.
	w.addSecrets(mask.FromEnv(slices.Concat(c.spec.Env, c.env)))
	for _, text := range []*string{&out.Stdout, &out.Stderr} {
		wasCut := len(*text) >= textKept
		*text = w.mask(*text)
		if err != nil {
			*text = (*text)[max(len(*text)-checkKept, 0):]
		} else if wasCut {
			*text = "[The start of the output is left out.]\n" + *text
		}
		*text = strings.ToValidUTF8(strings.ReplaceAll(*text, "\x00", "\uFFFD"), "\uFFFD")
	}
	if exit, ok := errors.AsType[*command.ExitError](err); ok {
		w.Step("%s failed with exit %d", c.what, exit.Code)
		cause = event.Failf(event.CheckFailed, "%s", strings.TrimSpace(fmt.Sprintf("the %s exited %d\n%s%s", c.what, exit.Code, out.Stdout, out.Stderr)))
		if cmp.Or(w.parent, w).spec.kind() == "flow" { // A resume would leave out the steps that remain.
			cause.Hint = "mend what failed"
			if !w.onlyReads() {
				cause.Hint = "take the changes back with reins jobs undo, or " + cause.Hint
			}
		} else if exit.Code == notFoundExit {
			cause.Hint = "it names a program that was not found: correct it, check PATH, or install the project's tools with --setup"
		}
		return out, cause
	}
	if errors.Is(err, syscall.E2BIG) {
		return out, event.Failf(event.Usage, "the %s could not run, as a value in its environment is too long", c.what).WithHint("pass a long text through a file")
	} else if err != nil {
		return out, event.CauseOf(fmt.Errorf("the %s could not run: %w", c.what, err), event.CheckFailed)
	}
	w.Step("%s passed", c.what)
	return out, nil
}

// overlookCheck keeps what the check wrote from counting as the next agent's work.
func (w *Work) overlookCheck(ctx context.Context) {
	if w.checked && w.tracker != nil {
		w.warnIf(w.tracker.Overlook(context.WithoutCancel(ctx)), "what the check wrote counts among the changed files")
	}
	w.checked = false
}

// withoutSignIn returns env without any agent's credentials, since the check runs code that an agent wrote.
func (w *Work) withoutSignIn(env []string) []string {
	var credentials []string
	for _, h := range harness.Builtin() {
		credentials = append(credentials, h.Describe().Credentials...)
	}
	for _, seat := range w.seats {
		credentials = append(credentials, seat.agent.Credentials...)
	}
	return environ.Without(env, credentials...)
}

// keepCheckFromOrigin sees to it that a check tests the worktree's code, and returns its environment.
func (w *Work) keepCheckFromOrigin(ctx context.Context, env []string, access event.Access) ([]string, error) {
	if w.tracker != nil {
		if err := w.tracker.OutdateBuilds(); err != nil {
			return nil, err
		}
	}
	if access != event.AccessFull && sandbox.Unavailable() == "" {
		return env, nil
	}
	if link := w.worktree.LinkToOrigin(); link != "" {
		return nil, event.Failf(event.CheckFailed, "the check was not run, because the link %s leads out of the worktree to the origin's code", link).
			WithHint("commit it as a relative link, or run without --worktree")
	}
	return w.worktree.Outside(ctx, env)
}

// setUp runs the spec's set-up command. The command is not confined, so it never runs
// on files that the job's agents have had, nor on what earlier jobs have put on its branch.
func (w *Work) setUp(ctx context.Context) (err error) {
	if w.spec.Setup == "" {
		return nil
	}
	if w.spec.Resume != "" || w.hasBegun() {
		w.Step("set-up: not run, since the agent has already worked here")
		return nil
	}
	w.Step("set-up: %s", w.spec.Setup)
	w.changes = []event.Change{}
	if owner := w.owner(); owner.spec.Branch == "" {
		err = w.runSetup(ctx)
	} else if commit, resolveErr := workspace.Resolve(ctx, originOf(owner.run.Job()), cmp.Or(owner.base, "HEAD")); resolveErr != nil {
		err = resolveErr
	} else {
		err = workspace.WithFilesOfBase(ctx, w.root, commit, func() error { return w.runSetup(ctx) })
	}
	if err != nil {
		w.markLeftovers()
	}
	return err
}

// hasBegun reports whether an earlier run of this job got as far as its work. Outside git it has left no snapshot.
func (w *Work) hasBegun() bool {
	id := w.run.ID()
	return len(w.cutOff) > 0 || paths.Exists(w.runner.snapshots(id)) || paths.Exists(w.runner.pathIn(id, flowFile))
}

func (w *Work) runSetup(ctx context.Context) error {
	env, _ := environ.ForRun(ctx, w.spec.Env, w.spec.Dir)
	env, err := w.worktree.Outside(ctx, env)
	if err != nil {
		return err
	}
	_, cause := w.runProcess(ctx, shellCommand{what: "set-up"}, w.shell(w.spec.Setup, env))
	if cause == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	failure := event.Failf(event.SetupFailed, "%s", cause.Message)
	if cause.Code == event.Timeout {
		failure.Hint = cause.Hint
	}
	return failure.WithHint(failure.Hint + "; what it wrote is still in " + w.spec.Dir)
}
