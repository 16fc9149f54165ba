// Package workflow has the jobs that take several steps: keeping a wiki with
// [Ingest] and [Garden], coding under review with [Task], and many runs as a
// [Batch]. Each is prompts and options on top of package runner.
//
//	result, err := workflow.Garden(ctx, r, runner.Spec{Dir: repo, Commit: true}, workflow.Wiki{}, runner.Options{})
package workflow

import (
	"context"
	"strconv"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/runner"
)

// A Team says how a [Task] uses the seats of its preset.
type Team struct {
	// Tier is the coder's: low, medium (the default) or high.
	Tier string
	// Rounds is how often the work may be checked and reviewed. The default is 3.
	Rounds int
}

// Task has a coder carry out the spec's prompt, then runs the spec's check and
// has a reviewer read the diff. While either objects and rounds are left, a
// fixer gets the objection. It returns like [runner.Runner.Run].
//
// The seats are those of the spec's preset. Without one, the spec's agent fills
// all three, each in a session of its own. The reviewer can only read.
func Task(ctx context.Context, r *runner.Runner, spec runner.Spec, team Team, opts runner.Options) (event.Result, error) {
	spec.Flow = runner.Document{Path: "builtin:task"}
	spec.Inputs = map[string]string{}
	if team.Tier != "" {
		spec.Inputs["tier"] = team.Tier
	}
	if team.Rounds != 0 {
		spec.Inputs["rounds"] = strconv.Itoa(team.Rounds)
	}
	return r.Run(ctx, spec, opts)
}

// A Wiki is a folder of Markdown pages in a git repository. The folder must
// have no uncommitted changes, and a run may change nothing outside it.
type Wiki struct {
	// Dir is the folder, inside the workspace. The default is almanac.
	Dir string
	// Guidance is what the agent should attend to this time.
	Guidance string
}

// Ingest has an agent fold sources into the wiki. A source is a file, a folder,
// "git:diff", "git:A..B", or "-" for the spec's Stdin. It returns like [runner.Runner.Run].
func Ingest(ctx context.Context, r *runner.Runner, spec runner.Spec, wiki Wiki, sources []string, opts runner.Options) (event.Result, error) {
	spec.Flow = runner.Document{Path: "builtin:ingest"}
	spec.Inputs = map[string]string{"wiki": wiki.Dir, "guidance": wiki.Guidance, "sources": strings.Join(sources, "\n")}
	return r.Run(ctx, spec, opts)
}

// Garden has an agent tend the wiki: stale claims, duplicates, and the broken
// links and orphan pages that reins finds for it. It returns like [runner.Runner.Run].
func Garden(ctx context.Context, r *runner.Runner, spec runner.Spec, wiki Wiki, opts runner.Options) (event.Result, error) {
	spec.Flow = runner.Document{Path: "builtin:garden"}
	spec.Inputs = map[string]string{"wiki": wiki.Dir, "guidance": wiki.Guidance}
	return r.Run(ctx, spec, opts)
}
