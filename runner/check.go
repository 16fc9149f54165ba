package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/environ"
	"github.com/reins/reins/internal/pipes"
	"github.com/reins/reins/internal/proc"
)

// checkKept is how much of the end of a failed check's output is reported.
const checkKept = 8 << 10

// Check returns why the work so far is not acceptable, or nil: it changed
// nothing although the spec expects changes, or the spec's check command fails.
// That command gets a deadline of its own, as long as the agent's.
func (w *Work) Check(ctx context.Context) *event.Cause {
	if w.spec.ExpectChanges && len(w.changes) == 0 {
		return event.Failf(event.NoChanges, "the agent finished without changing any file")
	}
	if w.spec.Check == "" {
		return nil
	}
	w.Step("check: %s", w.spec.Check)
	w.checked = true
	process, err := proc.Start(proc.Spec{
		Path: "/bin/sh", Args: []string{"-c", w.spec.Check}, Env: w.checkEnv(), Dir: w.spec.Dir, MergeOutput: true, Hold: w.run.Hold(), Grace: w.opts.Grace,
	})
	if err != nil {
		return event.Failf(event.CheckFailed, "the check could not start: %v", err)
	}
	defer process.Stdout.Close()
	limit := cmp.Or(time.Duration(w.spec.Timeout), reins.DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, event.Failf(event.Timeout, "the check was still running after %v", limit).
		WithHint("raise --timeout, or make the check quicker"))
	defer cancel()

	output, stopped := pipes.NewReader(process.Stdout), make(chan *event.Cause, 1)
	go func() {
		select {
		case <-process.Exited():
			stopped <- nil
		case <-ctx.Done():
			stopped <- event.Interruption(ctx)
			process.Stop()
		}
		process.Wait()
		output.Finish()
	}()
	tail := pipes.Tail{Size: checkKept}
	_, _ = io.Copy(&tail, output) // The exit code decides, whatever could be read.
	exit := process.Wait()
	switch cause := <-stopped; {
	case cause != nil:
		return cause
	case exit.Err != nil:
		return event.Failf(event.CheckFailed, "the check could not run: %v", exit.Err)
	case exit.Code != 0:
		w.Step("check failed with exit %d", exit.Code)
		text := strings.ToValidUTF8(w.masker().String(tail.String()), "\uFFFD")
		return event.Failf(event.CheckFailed, "%s", strings.TrimSpace(fmt.Sprintf("the check exited %d\n%s", exit.Code, text)))
	}
	w.Step("check passed")
	return nil
}

// overlookCheck keeps what the check wrote from counting as the next agent's work.
func (w *Work) overlookCheck(ctx context.Context) {
	if w.checked && w.tracker != nil {
		if err := w.tracker.Overlook(context.WithoutCancel(ctx)); err != nil {
			w.warn("what the check wrote counts among the changed files: " + err.Error())
		}
	}
	w.checked = false
}

// checkEnv returns the run's environment without any agent's credentials: the
// check runs code that the agent wrote, outside its sandbox.
func (w *Work) checkEnv() []string {
	var credentials []string
	for _, h := range harness.Builtin() {
		credentials = append(credentials, h.Describe().Credentials...)
	}
	for _, seat := range w.plan.seats {
		credentials = append(credentials, seat.agent.Credentials...)
	}
	env := environ.Merge(os.Environ(), w.spec.Env, []string{"PWD=" + w.spec.Dir})
	return slices.DeleteFunc(env, func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return slices.Contains(credentials, key)
	})
}
