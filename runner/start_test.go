package runner_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/runner"
)

func TestHandleOfAJob(t *testing.T) {
	r, err := runner.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	waiting := make(chan struct{})
	agent := harness.Custom{Argv: []string{"echo", "done"}}
	spec := runner.Spec{Prompt: "go", Dir: t.TempDir(), Access: event.AccessFull, Check: "sleep 600"}
	job := r.Start(t.Context(), spec, runner.Options{Harness: agent, OnEvents: func(events []event.Event) {
		for _, e := range events {
			if e.Text == "check: sleep 600" {
				close(waiting)
			}
		}
	}})
	<-waiting
	if how, err := job.Send(t.Context(), "one more thing", false); how != event.Queued {
		t.Errorf("send said %q (%v)", how, err)
	}
	job.Cancel()
	if result, _ := job.Wait(); result.Status != event.Cancelled || !strings.Contains(strings.Join(result.Warnings, ""), "one more thing") {
		t.Errorf("the job %s, with the warnings %q", result.Status, result.Warnings)
	}

	refused := r.Start(t.Context(), runner.Spec{}, runner.Options{Harness: agent})
	if _, err := refused.Send(t.Context(), "hello", false); err == nil {
		t.Error("a run with no job accepted a message")
	}
}

func TestNoStepMayAllowTheCallersDeadline(t *testing.T) {
	r, err := runner.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	flow := runner.Document{Inline: []byte(`{"version": "flow/v1", "steps": [{"run": "sleep 600", "allow_failure": true}]}`)}
	result, _ := r.Run(ctx, runner.Spec{Flow: flow, Dir: t.TempDir(), Access: event.AccessFull}, runner.Options{OnEvents: func(events []event.Event) {
		for _, e := range events {
			if e.Text == "command: sleep 600" {
				cancel(context.DeadlineExceeded)
			}
		}
	}})
	if result.Cause == nil || result.Cause.Code != event.Timeout {
		t.Errorf("the flow %s, with the cause %v", result.Status, result.Cause)
	}
}
