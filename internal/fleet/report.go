package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/workspace"
)

// sendDeadline bounds the storing of a try's result and patch.
const sendDeadline = 10 * time.Minute

// conclude fills in the report. A cancelled try has a result and a patch too.
func (t *activeTry) conclude(ctx context.Context, result event.Result) {
	t.report.Try.Attempts = result.Attempts
	t.report.Try.Worked = result.Cause == nil || len(result.ChangedFiles) > 0
	t.report.Try.Code = event.Lost // unless all of it can be sent
	if result.Cause != nil && result.Cause.Code == event.Lost {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendDeadline)
	defer cancel()
	changes, err := t.patch(ctx, &result)
	var text []byte
	if err == nil {
		t.secrets.hideIn(reflect.ValueOf(&result))
		text, err = json.Marshal(result)
	}
	if err == nil {
		t.report.Result, err = t.storeBlob(ctx, t.run, text)
	}
	if err != nil {
		t.log.Warn("the outcome could not be sent", "run", t.run, "error", err)
		return
	}
	t.report.Patch, t.report.Try.Code = changes, ""
	if cause := result.Cause; cause != nil {
		t.report.Try.Code, t.report.Try.RetryAt = cause.Code, cause.RetryAt
	}
}

// patch sends the job's changes. If they cannot leave the worker, the run has
// not succeeded, and result says so.
func (t *activeTry) patch(ctx context.Context, result *event.Result) (patch, error) {
	result.Commit = "" // Only the pushed one is of any use.
	if !t.report.Try.worked() {
		return patch{}, nil
	}
	// A patch encodes binary files, so secrets are looked for in a second one that does not.
	var text, plain boundedBuffer
	job, err := t.runner.Jobs.Get(t.report.Try.Job)
	options := workspace.DiffOptions{Committed: result.Cause == nil}
	if err == nil {
		err = t.runner.Diff(ctx, job, &text, options)
	}
	if err == nil && bytes.Contains(text.bytes, []byte("\nGIT binary patch\n")) {
		options.AsText = true
		err = t.runner.Diff(ctx, job, &plain, options)
	}
	var missing *event.Cause
	switch {
	case text.full || plain.full:
		missing = event.Failf(event.BadOutput, "the patch is larger than the limit of %d MiB", maxBlob>>20)
	case err != nil:
		missing = event.Failf(event.BadOutput, "the patch could not be made: %s", t.secrets.hide(event.CauseOf(err, event.BadOutput).Message))
	case len(text.bytes) == 0:
		return patch{}, nil
	case t.secrets.ownIn(text.bytes) || t.secrets.ownIn(plain.bytes):
		missing = event.Failf(event.OutOfScope, "the patch holds one of the worker's credentials")
	case t.secrets.in(text.bytes) || t.secrets.in(plain.bytes):
		result.Warnings = append(result.Warnings, "the patch seems to hold a credential, so it stays out of Temporal: fetch it while the worker "+t.Name+" is running")
		return patch{OnWorker: true}, os.WriteFile(t.jobFile(job.ID, patchFile), text.bytes, 0o600)
	default:
		sent, err := t.storeBlob(ctx, t.run, text.bytes)
		return patch{Text: sent}, err
	}
	missing.Hint = "see the changes on the worker " + t.Name + ", with reins jobs diff " + t.report.Try.Job
	if result.Cause == nil {
		result.Fail(new(*missing))
	}
	return patch{Missing: missing}, nil
}

// remedy returns the hint for a cause that the runner gave on a worker. The
// runner's own is for someone on that machine, who has the job and its session.
func remedy(cause *event.Cause, run, worker string) string {
	const again = ", and submit the run again"
	work := "; reins-fleet patch " + run + " has the work so far"
	hint := option.AsKeys(regexp.MustCompile(`(,? (and|or) )?continue with --resume(; )?|(; |,? (and|or) )?continue with reins flow --continue \w+`).ReplaceAllString(cause.Hint, ""))
	// A race that nobody won has no patch.
	if furthest := regexp.MustCompile(`see its work with reins jobs diff \w+`).FindString(hint); furthest != "" {
		return "on the worker " + worker + ": " + furthest
	}
	switch cause.Code {
	case event.NotInstalled, event.StartFailed, event.Auth, event.UnknownModel, event.Unsupported:
		return "on the worker " + worker + ": " + hint
	case event.Refused, event.BadOutput, event.Credit:
		return hint
	case event.Usage, event.UnknownDialect:
		return "correct the spec" + again
	case event.ContextOverflow:
		return "make the prompt or the task smaller" + again + work
	case event.Blocked:
		return "put the answer in the prompt" + again + work
	case event.Denied:
		return hint + "; that needs a worker with --max-access full"
	case event.OutOfScope, event.CheckFailed:
		return "inspect the changes with reins-fleet patch " + run + "; nothing was pushed"
	case event.Budget, event.MaxTurns, event.Timeout, event.Stall:
		return hint + again + work
	case event.RateLimit, event.UsageLimit, event.Unavailable:
		return `raise "wait" or use another agent` + again + work
	}
	return "see what happened with reins-fleet logs " + run + ", and submit it again if the work is still wanted"
}
