package event

import "time"

// A Result says how a run ended.
type Result struct {
	// Schema is "result/v1".
	Schema string `json:"schema"`
	// Name is the label that the run's spec gave it.
	Name string `json:"name,omitempty"`
	// Job is nil for a run that was not stored.
	Job *string `json:"job"`
	// Agent and Model are those of the last attempt.
	Agent    *string `json:"agent"`
	Model    *string `json:"model"`
	Status   Status  `json:"status"`
	ExitCode int     `json:"exit_code"`
	// Cause is nil exactly when the run succeeded.
	Cause     *Cause  `json:"cause"`
	SessionID *string `json:"session_id"`
	// FinalMessage is nil unless the run succeeded.
	FinalMessage *string `json:"final_message"`
	// Summary repeats the totals that the agent reported, which may cover
	// earlier runs of its session. Spend covers this run alone.
	Summary    *string `json:"summary"`
	Diagnostic *string `json:"diagnostic"`
	// KilledWork names background work that was stopped unfinished.
	KilledWork []string `json:"killed_work"`
	Spend      Spend    `json:"spend"`
	// ChangedFiles is nil when changes were not tracked, as outside git.
	ChangedFiles []Change  `json:"changed_files"`
	Warnings     []string  `json:"warnings"`
	Attempts     []Attempt `json:"attempts"`
	// Candidates are those of the run's races, if it had any.
	Candidates []Candidate `json:"candidates,omitempty"`
	// Steps has the passes of a flow's steps, in the order in which they ended.
	Steps []Step `json:"steps,omitempty"`
	// DurationMS is nil in a replay.
	DurationMS *int64 `json:"duration_ms"`
	// Sandbox is that of the last attempt, with what all of them were refused.
	// It is nil in a replay, and if no agent was started.
	Sandbox *Sandbox `json:"sandbox,omitempty"`
	// Rehearsed is set when the model was scripted, so that the spend is not real.
	Rehearsed bool `json:"rehearsed,omitempty"`
	// Branch has the work of a run in a worktree.
	Branch string `json:"branch,omitempty"`
	// Commit holds the work of a run that was to commit: the commit that reins
	// made, or HEAD if the agent had committed all of it.
	Commit string `json:"commit,omitempty"`
	// PullRequest is the URL of the branch's pull request, if the run was to open one.
	PullRequest *string `json:"pull_request"`
}

// NewResult returns the result of a run that has succeeded without starting
// an agent, and so has spent nothing.
func NewResult() Result {
	return Result{
		Schema: "result/v1", Status: Succeeded, Spend: Spend{Complete: true},
		KilledWork: []string{}, Warnings: []string{}, Attempts: []Attempt{},
	}
}

// Fail makes cause the reason why the run ended. The session id, summary,
// diagnostic and spend stay.
func (r *Result) Fail(cause *Cause) {
	r.Cause = cause
	r.Status = Failed
	if cause.Code == CancelledRun {
		r.Status = Cancelled
	}
	r.ExitCode = cause.ExitCode()
	r.FinalMessage, r.KilledWork = nil, []string{}
}

// Err returns the cause as an error, or nil if the run succeeded.
func (r Result) Err() error {
	if r.Cause == nil {
		return nil
	}
	return r.Cause
}

// A Status is the outcome of a run or an attempt.
type Status string

// The outcomes.
const (
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// An Attempt is one agent process.
type Attempt struct {
	// Job is the child job that made the attempt, if the result's own job did not.
	Job    string `json:"job,omitempty"`
	Agent  string `json:"agent"`
	Reason Reason `json:"reason"`
	Status Status `json:"status"`
	// Cause is why the attempt did not succeed.
	Cause     Code   `json:"cause,omitempty"`
	Model     string `json:"model,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	// Started and Finished are zero in a replay.
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// Turns counts the main agent's model responses, where the stream shows them.
	Turns int   `json:"turns,omitempty"`
	Spend Spend `json:"spend"`
	// SessionTotal is the agent's own running total for the session, if it
	// keeps one across resumes.
	SessionTotal *Spend `json:"session_total,omitempty"`
}

// A Candidate is one of the child jobs that race to do a task.
type Candidate struct {
	// Number is its place in the race's list, from 1. Step is the id of the flow's step that raced.
	Number int    `json:"number"`
	Step   string `json:"step,omitempty"`
	Job    string `json:"job"`
	Agent  string `json:"agent"`
	Model  string `json:"model,omitempty"`
	// Status is empty in an event while it runs.
	Status Status `json:"status,omitempty"`
	Cause  Code   `json:"cause,omitempty"`
	Spend  Spend  `json:"spend"`
	Winner bool   `json:"winner"`
}

// A Step is one pass of a flow's step.
type Step struct {
	ID string `json:"id"`
	// Round counts the rounds or the items of the loop around it, from 1.
	Round  int    `json:"round,omitempty"`
	Status Status `json:"status"`
	Cause  Code   `json:"cause,omitempty"`
	Spend  Spend  `json:"spend"`
}

// A Reason says why an attempt was made.
type Reason string

// The reasons for an attempt.
const (
	ReasonStart    Reason = "start"
	ReasonResume   Reason = "resume"
	ReasonFallback Reason = "fallback"
	ReasonRetry    Reason = "retry"
)

// A Change is one file that a run changed. A rename is a deletion and an addition.
type Change struct {
	// Path is relative to the repository's root.
	Path   string     `json:"path"`
	Change ChangeKind `json:"change"`
}

// A ChangeKind says what happened to a file.
type ChangeKind string

// The kinds of change.
const (
	Added    ChangeKind = "added"
	Modified ChangeKind = "modified"
	Deleted  ChangeKind = "deleted"
)

// A SandboxBy names who enforces a run's access level.
type SandboxBy string

// The enforcers.
const (
	SandboxReins SandboxBy = "reins"
	SandboxAgent SandboxBy = "agent"
	// SandboxNone is that of full access.
	SandboxNone SandboxBy = "none"
)

// A Sandbox says what confined a run, and what the run was refused. Only reins's own fills in the lists.
type Sandbox struct {
	By SandboxBy `json:"by"`
	// Why says what kept reins's sandbox from serving.
	Why string `json:"why,omitempty"`
	// RefusedHosts has each HOST:PORT that was asked for in vain.
	RefusedHosts []string `json:"refused_hosts"`
	// DiscardedWrites has the files whose changes were thrown away, apart from caches.
	DiscardedWrites []string `json:"discarded_writes"`
	// Withheld names the secret variables that the agent did not get.
	Withheld []string `json:"withheld"`
}
