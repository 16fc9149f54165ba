// Package workflow has the jobs that take several steps: keeping a wiki with
// [Ingest] and [Garden], and coding under review with [Task]. Each is prompts
// and options on top of package runner, and ends like any other run.
//
//	result, err := workflow.Garden(ctx, r, runner.Spec{Dir: repo, Commit: true}, workflow.Wiki{}, runner.Options{})
package workflow
