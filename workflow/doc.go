// Package workflow has the jobs that take several steps: keeping a wiki with
// [Ingest] and [Garden], coding under review with [Task], and many runs as a
// [Batch]. Each is prompts and options on top of package runner.
//
//	result, err := workflow.Garden(ctx, r, runner.Spec{Dir: repo, Commit: true}, workflow.Wiki{}, runner.Options{})
package workflow
