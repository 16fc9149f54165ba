package runner

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/wiki"
	"github.com/reins/reins/internal/engine/workspace"
)

// findWiki finds the wiki of an ingest or a garden, and returns the job's title.
func (w *Work) findWiki() (title string, err error) {
	inputs := w.flow.Inputs
	w.flow.needsGit = true
	w.flow.wiki, err = wiki.Find(w.spec.Dir, inputs["wiki"], inputs["guidance"])
	if w.flow.Name == "garden" {
		return "Garden " + w.flow.wiki.Dir, err
	}
	names := strings.FieldsFunc(inputs["sources"], func(r rune) bool { return r == '\n' })
	w.sources = wiki.Sources{Names: names, Stdin: w.spec.Stdin, Dir: w.spec.Dir, Elsewhere: w.spec.Worktree || w.spec.Resume != ""}
	return "Ingest " + strings.Join(names, ", ") + " into " + w.flow.wiki.Dir, err
}

// wikiPass has an agent fold the sources into the wiki, or tend it.
func (w *Work) wikiPass(ctx context.Context, pass flow.Pass) flow.Outcome {
	pages := w.flow.wiki
	w.Step("%s: the wiki is %s", w.flow.Name, pages.Dir)
	path := paths.Resolve(filepath.Join(w.spec.Dir, pages.Dir))
	if w.spec.Worktree && !w.onlyReads() && w.tracker.Ignores(filepath.Join(path, "README.md")) { // Every wiki has that page.
		return flow.Outcome{Result: failed(event.Failf(event.Usage, "git ignores the wiki %s, so the worktree's branch would not get its pages", pages.Dir).
			WithHint("work in your checkout with --worktree=false, or have git stop ignoring the folder"))}
	}
	_, err := flow.Once(w.flow.progress, "wiki was clean", func() (bool, error) {
		if w.onlyReads() { // It changes nothing, and may have no snapshot.
			return true, nil
		}
		dirty, err := w.tracker.Dirty(ctx, path)
		if len(dirty) > 0 {
			err = event.Failf(event.DirtyScope, "%s has uncommitted changes: %s", pages.Dir, workspace.NameFiles(dirty))
		}
		return true, err
	})
	if err != nil {
		return flow.Outcome{Result: failed(err)}
	}
	w.confined = strings.TrimPrefix(path+"/", w.root+"/")
	w.Step("the wiki is clean, and only it may change")

	spec := w.flow.plans[pass.Step].spec
	var summary string
	if w.flow.Name == "ingest" {
		spec.Prompt, summary = pages.Ingest(&w.sources)
	} else {
		spec.Prompt, summary, err = pages.Garden(w.spec.Dir)
	}
	if err != nil {
		return flow.Outcome{Result: failed(err)}
	}
	// No agent has a flag that adds a folder only to read, and one that cannot add any reads there anyway.
	if folder := w.sources.Scratch.Path; folder != "" {
		wider := spec.clone()
		wider.Writable = append(wider.Writable, folder)
		if _, err := w.newPlan(wider); err == nil {
			spec = wider
		}
	}
	w.Step("%s", summary)
	w.Step("the prompt has %d bytes", len(spec.Prompt))
	o := w.runPass(ctx, pass, spec)
	if o.Result.Cause == nil {
		w.warnOnce(pages.Warnings(w.spec.Dir)...)
	}
	return o
}
