package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
)

const (
	// maxWait is below the 60 s after which clients give up on a call.
	maxWait          = 50 * time.Second
	progressInterval = time.Second
	// These keep an answer short enough for a model to read.
	maxAnswer = 16_000
	maxFiles  = 100
)

type runArgs struct {
	Prompt  string            `json:"prompt,omitempty" jsonschema:"the whole task, with the context that it needs"`
	Agent   string            `json:"agent,omitempty" jsonschema:"a name from agents"`
	Model   string            `json:"model,omitempty"`
	Access  string            `json:"access,omitempty" jsonschema:"read, to look at your checkout as it is; workspace (the default); or full"`
	Check   string            `json:"check,omitempty" jsonschema:"a shell command that must pass afterwards"`
	Fix     int               `json:"fix,omitempty" jsonschema:"how many times to give a failed check back to the agent"`
	BestOf  []string          `json:"best_of,omitempty" jsonschema:"agents or AGENT:MODEL pairs that each do the task; a judge picks the best"`
	Flow    string            `json:"flow,omitempty" jsonschema:"a flow of several steps, by name: task (code, then review), plan, review (of your uncommitted change, with access read) or one of the user's"`
	Inputs  map[string]string `json:"inputs,omitempty" jsonschema:"the flow's inputs; the prompt is its input task"`
	Resume  string            `json:"resume,omitempty" jsonschema:"an earlier job, whose session and worktree to continue"`
	Seconds *int              `json:"seconds,omitempty" jsonschema:"how long to wait: 0 to 50 (the default)"`
}

type waitArgs struct {
	jobArgs
	Seconds *int `json:"seconds,omitempty" jsonschema:"how long to wait: 0 to 50 (the default)"`
}

type status struct {
	Job      string    `json:"job"`
	State    job.State `json:"state" jsonschema:"queued, running, done, failed or cancelled"`
	Progress string    `json:"progress,omitempty"`
	Result   *result   `json:"result,omitempty" jsonschema:"present once the job has ended"`
}

type result struct {
	Status event.Status `json:"status"`
	Cause  *event.Cause `json:"cause,omitempty"`
	Agent  string       `json:"agent,omitempty"`
	Answer string       `json:"answer,omitempty"`
	changes
	Branch   string   `json:"branch,omitempty"`
	Spend    string   `json:"spend"`
	Warnings []string `json:"warnings,omitempty"`
}

type changes struct {
	ChangedFiles []event.Change `json:"changed_files,omitempty"`
	MoreFiles    int            `json:"more_files,omitempty" jsonschema:"how many are left out of changed_files"`
}

func changesOf(files []event.Change) changes {
	shown := min(len(files), maxFiles)
	return changes{files[:shown], len(files) - shown}
}

func statusOf(j job.Job) status {
	s := status{Job: j.ID, State: j.State}
	r := j.Result
	if r == nil {
		return s
	}
	whole := *cmp.Or(r.FinalMessage, new(""))
	answer := fmt.Sprintf("%.*s", maxAnswer, whole)
	if len(answer) < len(whole) {
		answer += "\n[cut here; reins jobs show " + j.ID + " has all of it]"
	}
	s.Result = &result{
		Status: r.Status, Cause: r.Cause, Agent: j.Agent, Answer: answer, changes: changesOf(r.ChangedFiles),
		Branch: r.Branch, Spend: term.Spend(r.Spend), Warnings: r.Warnings,
	}
	return s
}

func (s server) run(ctx context.Context, call *mcp.CallToolRequest, args runArgs) (status, error) {
	id, err := s.Start(ctx, service.Request{
		Prompt: args.Prompt, Agent: args.Agent, Model: args.Model, Access: event.Access(args.Access), Check: args.Check, Resume: args.Resume,
		Fix: args.Fix, BestOf: args.BestOf, Flow: args.Flow, Inputs: args.Inputs,
	})
	if err != nil {
		return status{}, err
	}
	return s.wait(ctx, call, waitArgs{jobArgs{id}, args.Seconds})
}

func (s server) wait(ctx context.Context, call *mcp.CallToolRequest, args waitArgs) (status, error) {
	deadline := time.Now().Add(maxWait)
	if args.Seconds != nil && *args.Seconds < int(maxWait.Seconds()) {
		deadline = time.Now().Add(time.Duration(max(*args.Seconds, 0)) * time.Second)
	}
	j, err := s.Find(args.Job)
	told := ""
	for count := 1.0; err == nil && ctx.Err() == nil && !j.State.Ended(); count++ {
		waiting := s.Waits(ctx, []job.Job{j})[0]
		if waiting.Stopped {
			return status{}, event.Failf(event.Lost, "job %s will not start, since the server that queued it was stopped", j.ID).
				WithHint("cancel it, and run the task again")
		}
		now := statusOf(j)
		now.Progress = cmp.Or(waiting.Why, s.Progress(ctx, j.ID))
		if time.Until(deadline) <= 0 {
			return now, nil
		}
		if token := call.Params.GetProgressToken(); token != nil && now.Progress != told {
			told = now.Progress
			// A client that has gone ends ctx.
			_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: told})
		}
		_, _ = s.Wait(ctx, j.ID, progressInterval) // The next line tells how far the job has come.
		j, err = s.Jobs.Get(j.ID)
	}
	return statusOf(j), err
}
