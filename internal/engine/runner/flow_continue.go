package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/job"
)

// wholeFlow returns a form of the flow that needs none of its files.
func wholeFlow(f *flow.Flow) Document {
	if f.BuiltIn {
		return Document{Path: flow.BuiltinPrefix + f.Name}
	}
	return Document{Inline: f.Whole}
}

// flowToStore returns the spec by which the job would be continued.
func (w *Work) flowToStore() Spec {
	spec := w.flow.given
	spec.Flow = wholeFlow(w.flow.Flow)
	return w.maskedSpec(spec)
}

func (w *Work) storeFlow() error {
	text, err := w.flowToStore().encode()
	if err == nil {
		folder, _ := w.flow.Resolve(".") // Without a current folder, no file was named from it.
		err = cmp.Or(w.store(flowFolderFile, folder), w.store(flowFile, string(text)))
	}
	if earlier := w.opts.ContinuesFlow; earlier != "" && err == nil {
		text, err = os.ReadFile(w.runner.pathIn(earlier, progressFile))
		err = cmp.Or(err, w.store(progressFile, string(text)))
	}
	return err
}

// storedFlow returns the spec that a job's flow began with.
func (r *Runner) storedFlow(id string) (Spec, error) {
	text, err := os.ReadFile(r.pathIn(id, flowFile))
	if err != nil {
		return Spec{}, err
	}
	spec, err := DecodeSpec(text, Spec{})
	// An entry that is masked whole named no variable, and so gave the flow nothing.
	spec.Env = slices.DeleteFunc(spec.Env, func(entry string) bool { return entry == mask.Mark })
	return spec, err
}

// FlowEnv returns the Env that a job's flow was given, with its values masked. A job that is no flow has none.
func (r *Runner) FlowEnv(id string) []string {
	was, _ := r.storedFlow(id)
	return was.Env
}

// Passes returns the passes of a job's flow, as far as it has come. A job that is no flow has none.
func (r *Runner) Passes(id string) []flow.PassState {
	return flow.ReadPasses(r.storedText(id, progressFile))
}

// useStoredFlow has a job that was put back in the queue go on with the flow that it began, whatever its file holds now.
func (w *Work) useStoredFlow(id string) {
	was, err := w.runner.storedFlow(id)
	if err == nil && !bytes.Contains(was.Flow.Inline, []byte(mask.Mark)) {
		w.spec.Flow = was.Flow
		w.flowFolder = w.runner.storedText(id, flowFolderFile)
	}
}

// Continue goes on with a flow that did not succeed, in the same job, and returns
// like [Runner.Run]. The options that changes has, such as a higher budget, replace the job's.
func (r *Runner) Continue(ctx context.Context, j job.Job, changes Spec, opts Options) (event.Result, error) {
	was, err := r.storedFlow(j.ID)
	spec := was.clone()
	override(&spec, changes)
	spec.Protect = slices.Concat(was.Protect, changes.Protect) // As with settings, these add up.
	spec.Stdin = changes.Stdin
	spec.NoConfig = true // Its settings are in its spec.
	if changes.PromptFile != "" {
		spec.Prompt = ""
	}
	if len(changes.Inputs) > 0 && len(was.Inputs) > 0 {
		spec.Inputs = maps.Clone(was.Inputs)
		maps.Copy(spec.Inputs, changes.Inputs)
	}
	opts.SessionOnly = true // Its spec has what it took from a job that it resumed.
	w := r.newWork(spec, opts)
	if was.Worktree && was.Resume != "" && was.Dir == j.Dir { // It works in that job's worktree.
		w.branch = r.branchAfter(j, was)
		if r.isOriginOf(j, spec.Dir) {
			w.spec.Dir = was.Dir
		}
	}
	if changes.Flow.IsZero() {
		w.flowFolder = r.storedText(j.ID, flowFolderFile)
	}
	defer w.close()
	switch {
	case !j.State.Ended():
		err = checkEnded(j)
	case errors.Is(err, fs.ErrNotExist):
		err = event.Failf(event.Usage, "job %s did not begin a flow", j.ID).WithHint("start it again, or resume its session with reins run --resume " + j.ID)
	case err == nil:
		err = cmp.Or(checkUnmasked(j.ID, spec, changes), w.prepare(ctx))
	}
	if err == nil {
		err = checkSameFlow(j.ID, was, w.flowToStore())
	}
	if err != nil {
		return w.refuse(err)
	}
	run, earlier, err := r.Jobs.Reopen(j.ID)
	if err != nil {
		return w.refuse(err)
	}
	w.cutOff = earlier.Attempts
	return w.execute(ctx, run, nil)
}

// workKey is the key in a flow's progress of the paths that its finished steps have changed.
const workKey = "work"

// checkFinishedWork refuses to go on with a flow whose work has all been taken
// back, since the steps that did it would not run again.
func (w *Work) checkFinishedWork() error {
	if w.flow == nil {
		return nil
	}
	progress, err := flow.OpenProgress(filepath.Join(w.run.Dir(), progressFile))
	if err != nil {
		return err
	}
	defer progress.Close()
	var work []string
	progress.Get(workKey, &work)
	work = slices.DeleteFunc(work, func(path string) bool { return strings.Contains(path, mask.Mark) })
	gone, err := w.tracker.TakenBack(work)
	switch {
	case len(gone) == 0:
		return err
	case len(gone) == len(work):
		return event.Failf(event.Usage, "the work of the finished steps is no longer in the workspace: %s", workspace.NameFiles(gone)).
			WithHint("put it back, or start the flow again without --continue")
	}
	w.warn("some work of the finished steps is no longer in the workspace: " + workspace.NameFiles(gone))
	return nil
}

// checkUnmasked refuses to run with the mark that was stored in place of a secret.
func checkUnmasked(id string, spec, changes Spec) error {
	for o := range option.Of(&spec).Set() {
		given := option.Of(&changes).IsSet(o.Key) && asText(option.Of(&spec), o.Key) == asText(option.Of(&changes), o.Key)
		if strings.Contains(asText(option.Of(&spec), o.Key), mask.Mark) && !given {
			return event.Failf(event.Usage, "the %s of job %s may have held a secret, which was not stored", o.Key, id).
				WithHint("give the same " + o.Key + " again, with --continue")
		}
	}
	return nil
}

// checkSameFlow refuses a change after which the finished steps would no longer be this flow's.
func checkSameFlow(id string, was, now Spec) error {
	for _, key := range []string{"flow", "inputs", "prompt", "dir", "worktree", "base", "branch", "resume"} {
		if asText(option.Of(&was), key) != asText(option.Of(&now), key) {
			return event.Failf(event.Usage, "the %s of job %s cannot change, since its finished steps depend on it", key, id).
				WithHint("leave it out, or start the flow again without --continue")
		}
	}
	if was.Rehearse.IsZero() != now.Rehearse.IsZero() {
		return event.Failf(event.Usage, "job %s was not a rehearsal", id).WithHint("drop --rehearse")
	}
	return nil
}
