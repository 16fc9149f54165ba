package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/forge"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/job"
)

// A destination is where a job's branch goes.
type destination struct {
	remote *workspace.Remote
	// forge is nil unless a pull request is wanted.
	forge *forge.Repo
	// branch is the name that is pushed to. base is the branch or ref that the work started from.
	branch, base string
}

// openDestination finds all that would stop a push, or a pull request, of a job that works on branch.
func openDestination(ctx context.Context, j job.Job, spec Spec, branch, base string) (*destination, error) {
	if spec.Branch != "" || !strings.HasPrefix(branch, branchOf("")) { // The remote's name is never one that an agent chose.
		branch = cmp.Or(spec.Branch, branchOf(j.ID))
	}
	rm, err := workspace.OpenRemote(ctx, originOf(j))
	if err != nil {
		return nil, err
	}
	d := &destination{remote: rm, branch: branch, base: base}
	repo, err := signIn(ctx, rm)
	if spec.PR {
		if err == nil {
			err = repo.Check(ctx)
		}
		if err != nil {
			return nil, err
		}
		d.forge = repo
	}
	if err := rm.List(ctx); err != nil {
		return nil, err
	}
	return d, rm.CheckPush(ctx, branch)
}

// signIn lets git use the login of gh or glab, if the remote is on a forge, and returns the repository there.
func signIn(ctx context.Context, rm *workspace.Remote) (*forge.Repo, error) {
	repo, err := forge.Find(ctx, rm.URLs)
	if err == nil {
		rm.AddSetting(repo.CredentialHelper())
	}
	return repo, err
}

// prepareDelivery does, before any agent starts, all that --branch, --push and --pr need.
func (w *Work) prepareDelivery(ctx context.Context) error {
	if !w.spec.Worktree {
		return nil
	}
	j := w.run.Job()
	if w.spec.Branch != "" {
		if err := w.lock(ctx, "the branch "+w.spec.Branch+" of "+rootOf(originOf(j))); err != nil {
			return hintIfBusy(err, "wait for your turn with --queue, or give --branch another name")
		}
	}
	w.base = cmp.Or(w.runner.storedText(j.ID, baseFile), w.runner.storedText(w.resumed, baseFile), w.spec.Base)
	if w.base == "" {
		w.base = workspace.CurrentBranch(ctx, originOf(j))
	}
	err := w.store(baseFile, w.base)
	if err != nil || !w.spec.Push && !w.spec.PR {
		return err
	}
	w.destination, err = openDestination(ctx, j, w.spec, w.branch, w.base)
	if err != nil {
		return err
	}
	if count := w.destination.remote.Unpushed(ctx, cmp.Or(w.base, "HEAD")); count > 0 {
		w.warn(fmt.Sprintf("the branch starts after %s of yours that the remote lacks, which will be pushed with it", term.Plural(count, "commit")))
	}
	return nil
}

// deliver pushes the branch of a job that has succeeded, and opens its pull request, if the spec asks for them.
func (w *Work) deliver(ctx context.Context, result *event.Result) {
	d := w.destination
	if d == nil || result.Cause != nil {
		return
	}
	j := w.run.Job()
	j.Result = new(w.complete(*result))
	for _, attempt := range w.cutOff {
		j.Result.Spend = j.Result.Spend.Add(attempt.Spend)
	}
	commit, err := tipOf(ctx, j)
	if err == nil && (commit == "" || addsNothing(ctx, j, d.base, commit)) {
		w.Step("nothing was pushed, as nothing has changed")
		return
	}
	if err == nil {
		w.Step("pushing %s to %s", d.branch, d.remote.Name)
		result.PullRequest, err = w.runner.send(ctx, d, j, w.maskedSpec(w.spec), commit, w.secrets())
	}
	if err != nil {
		_ = w.store(answerFile, answerOf(*result)) // Without it, a later pull request only lacks the answer.
		result.Fail(deliveryFailure(ctx, err, j, w.spec.PR))
	} else if result.PullRequest != nil {
		w.Step("pull request %s", *result.PullRequest)
	}
}

// tipOf returns the newest commit of a job's branch, or else the job's own.
func tipOf(ctx context.Context, j job.Job) (string, error) {
	if j.Result.Branch == "" {
		return j.Result.Commit, nil
	}
	tip, err := workspace.Resolve(ctx, originOf(j), "refs/heads/"+j.Result.Branch)
	return cmp.Or(tip, j.Result.Commit), err
}

// addsNothing reports whether a job's commit is known to have the same files as where it left base.
func addsNothing(ctx context.Context, j job.Job, base, commit string) bool {
	files, err := workspace.FilesSince(ctx, originOf(j), base, commit)
	return err == nil && len(files) == 0
}

// send pushes a job's commit, and returns its pull request if one is wanted.
func (r *Runner) send(ctx context.Context, d *destination, j job.Job, spec Spec, commit string, secrets []string) (*string, error) {
	if err := r.checkEarlierScopes(ctx, j, d.base, commit); err != nil {
		return nil, err
	}
	secrets = slices.Concat(secrets, mask.ForRun(os.Environ(), originOf(j)))
	if err := d.remote.Push(ctx, commit, d.branch, workspace.Private{Secrets: secrets, Before: r.withResumed(j)[0].Created}); err != nil || d.forge == nil {
		return nil, err
	}
	masker := mask.New(secrets)
	title, _, _ := strings.Cut(cmp.Or(strings.TrimSpace(spec.Message), SubjectOf(j, spec)), "\n")
	url, err := d.forge.Open(ctx, forge.PullRequest{
		Head: d.branch, Base: d.remote.Target(d.base), Title: forge.Cut(masker.String(title), 200), Body: masker.String(pullRequestBody(j, spec)),
	})
	if err != nil {
		return nil, errors.New("the branch was pushed, but " + err.Error()) // Whatever its cause, jobs pr can try again.
	}
	return new(term.Line(url)), nil
}

// deliveryFailure returns the cause of a failed push, which says where the work is.
func deliveryFailure(ctx context.Context, err error, j job.Job, pullRequest bool) *event.Cause {
	if ctx.Err() != nil {
		return eventops.Interruption(ctx)
	}
	cause := event.CauseOf(err, event.PushFailed)
	if _, hasRemedy := errors.AsType[*event.Cause](err); !hasRemedy && pullRequest {
		cause.Hint = "fix what the message names, and run reins jobs pr " + j.ID
	}
	return cause.WithHint("the work is on the branch " + cmp.Or(j.Result.Branch, j.Result.Commit) + "; " + cause.Hint)
}

// PullRequest pushes the branch of a job that has ended, and returns the URL of
// its pull request: the open one, or else a new draft. A job that had failed
// only to push has then succeeded.
func (r *Runner) PullRequest(ctx context.Context, j job.Job) (string, error) {
	spec, err := DecodeSpec(j.Spec, Spec{})
	if err := cmp.Or(checkEnded(j), err); err != nil {
		return "", err
	}
	spec.PR = true
	result := j.Result
	switch {
	case !spec.Worktree || result.Branch == "" && result.Commit == "":
		return "", event.Failf(event.Usage, "job %s has no branch of its own", j.ID).WithHint("commit and push its changes with git; next time, run it with --worktree or --pr")
	case result.Cause != nil && result.Cause.Code != event.PushFailed:
		return "", event.Failf(event.Usage, "job %s did not succeed (%s)", j.ID, result.Cause.Code).
			WithHint("finish its work with reins run --resume " + j.ID + " --pr, or push its branch with git")
	case result.Commit == "" && len(result.ChangedFiles) > 0:
		return "", event.Failf(event.DirtyScope, "the changes of job %s are not committed, and its warnings say why", j.ID).
			WithHint("take them with reins jobs apply " + j.ID + ", and commit and push them with git")
	case result.Cause != nil:
		result.Status = event.Succeeded
		result.ExitCode = 0
		result.Cause = nil
		result.FinalMessage = new(r.storedText(j.ID, answerFile))
	}
	commit, err := tipOf(ctx, j)
	if err := cmp.Or(err, r.checkTipFinished(j, commit)); err != nil {
		return "", err
	}
	base := r.storedText(j.ID, baseFile)
	if result.Commit == "" && addsNothing(ctx, j, base, commit) {
		return "", event.Failf(event.NoChanges, "job %s changed nothing", j.ID)
	}
	d, err := openDestination(ctx, j, spec, result.Branch, base)
	if err != nil {
		return "", err
	}
	var secrets []string
	for _, j := range r.withResumed(j) {
		secrets = append(secrets, workspace.StoredSecrets(r.snapshots(j.ID))...)
	}
	result.PullRequest, err = r.send(ctx, d, j, spec, commit, secrets)
	if err != nil {
		return "", deliveryFailure(ctx, err, j, true)
	}
	return *result.PullRequest, r.Jobs.Amend(j, *result)
}

// checkTipFinished refuses the tip of a job's branch if a later job has left it unfinished.
func (r *Runner) checkTipFinished(j job.Job, tip string) error {
	others, err := r.othersOnBranch(j, j.Result.Branch)
	for _, other := range others {
		if cause := other.Result.Cause; cause != nil && cause.Code != event.PushFailed && other.Result.Commit == tip && tip != j.Result.Commit {
			return event.Failf(event.PushFailed, "nothing was pushed, because the branch ends with the work of job %s, which did not succeed (%s)", other.ID, cause.Code).
				WithHint("finish that work with reins run --resume " + other.ID + " --pr, or reset the branch with git")
		}
	}
	return err
}

// pullRequestBody returns the Markdown that describes an ended job.
func pullRequestBody(j job.Job, spec Spec) string {
	var body strings.Builder
	result := *j.Result
	if answer := answerOf(result); answer != "" {
		body.WriteString("The agent's answer:\n\n" + forge.Block(answer) + "\n\n")
	}
	check := "none"
	if spec.Check != "" {
		check = forge.Span(spec.Check) + " passed"
	}
	agent := *cmp.Or(result.Agent, &j.Agent)
	if result.Model != nil {
		agent += " (" + *result.Model + ")"
	}
	spend := term.Spend(result.Spend)
	if result.Rehearsed {
		spend += "; rehearsed, so not real"
	}
	fmt.Fprintf(&body, "- Check: %s\n- Agent: %s\n- Spend: %s\n- Job: `reins jobs show %s`\n", check, forge.Span(agent), spend, j.ID)
	return body.String()
}
