// Package fleet runs specs on many machines, through Temporal.
//
// Each run is one workflow. Each try at it is one activity, in which a worker
// checks the repository out and calls the runner. A push is a second activity,
// which the workflow orders once it has accepted a try's patch.
//
// A submitter calls [ReadOrders] and the methods of [Client]; a machine that has
// agents calls [Client.Work].
package fleet

import (
	"time"

	"github.com/reins/reins/event"
)

// The names and types in this file are stored in workflow histories, which
// every later version must read.
const (
	wireVersion = 1

	runWorkflow   = "reins.run"
	partWorkflow  = "reins.part"
	filesWorkflow = "reins.desk"
	tryActivity   = "reins.try"
	pushActivity  = "reins.push"
	filesQuery    = "read"
	progressMemo  = "reins"
	// batchMemo is the number of runs that were submitted together.
	batchMemo = "reins.batch"

	// commonQueue has every run's workflow, and the tries that any agent may make.
	commonQueue = "reins"
	pushQueue   = "reins/push"
)

func agentQueue(agent string) string {
	if agent == "" {
		return commonQueue
	}
	return "reins/agent/" + agent
}

func workerQueue(worker string) string { return "reins/worker/" + worker }

// An Order is one checked spec, ready to submit. It names no file.
type Order struct {
	Version int `json:"version"`
	// Line is where the spec is in its file.
	Line   int    `json:"line"`
	Name   string `json:"name,omitempty"`
	Source source `json:"source"`
	// Subject is that of the commit to push.
	Subject string `json:"subject,omitempty"`
	// Wait bounds the time spent waiting for limits to reset.
	Wait   time.Duration `json:"wait"`
	Prompt blob          `json:"prompt"`
	Seats  []seat        `json:"seats"`
	// Warnings name the fallbacks that were left out.
	Warnings []string `json:"warnings,omitempty"`
}

// A seat is one agent that may do the work, and its run spec without the prompt.
type seat struct {
	Agent string `json:"agent"`
	Spec  blob   `json:"spec"`
}

// A tryInput is the input of one try.
type tryInput struct {
	Version int    `json:"version"`
	Source  source `json:"source"`
	Prompt  blob   `json:"prompt"`
	Spec    blob   `json:"spec"`
	// Earlier attempts count against the spec's caps.
	Earlier []event.Attempt `json:"earlier,omitempty"`
	// Resume is the try, on the same worker, whose session to continue.
	Resume *try `json:"resume,omitempty"`
}

// A Place says where a try was made. Job is its id in that worker's state folder.
type Place struct {
	Worker string `json:"worker"`
	Host   string `json:"host"`
	Job    string `json:"job,omitempty"`
}

// A heartbeat is what a worker tells the server of a try in progress.
type heartbeat struct {
	Place
	// Waiting is set while a resume waits for a slot.
	Waiting bool        `json:"waiting,omitempty"`
	Agent   string      `json:"agent,omitempty"`
	Session string      `json:"session,omitempty"`
	Spend   event.Spend `json:"spend,omitzero"`
}

// A try is what the workflow knows of one try.
type try struct {
	Place
	// Base is the commit that was checked out.
	Base     string          `json:"base,omitempty"`
	Code     event.Code      `json:"code,omitempty"`
	RetryAt  *time.Time      `json:"retry_at,omitempty"`
	Attempts []event.Attempt `json:"attempts,omitempty"`
	// Worked says that the try succeeded or changed files, which a flow's commands can do without any attempt.
	Worked bool `json:"worked,omitempty"`
	// Resumable says that the worker keeps the checkout and the session.
	Resumable bool `json:"resumable,omitempty"`
	// Ignored says that the run's result and patch are those of an earlier try,
	// since the fallback that made this one could not be used.
	Ignored bool `json:"ignored,omitempty"`
}

// worked reports whether the try did some of the run's work, or may have.
func (t try) worked() bool { return t.Worked || len(t.Attempts) > 0 }

// A report is the output of one try. One that was lost has no Result.
type report struct {
	Try    try   `json:"try"`
	Result blob  `json:"result,omitzero"`
	Patch  patch `json:"patch,omitzero"`
}

// A patch is a try's changes. It is zero when there are none.
type patch struct {
	Text blob `json:"text,omitzero"`
	// OnWorker says that the text must stay out of history, and the worker has it.
	OnWorker bool `json:"on_worker,omitempty"`
	// Missing says why there is no patch to give.
	Missing *event.Cause `json:"missing,omitempty"`
}

// A pushInput is the input of a push, whose output is the commit.
type pushInput struct {
	Source  source `json:"source"`
	Subject string `json:"subject"`
	From    Place  `json:"from"`
	Base    string `json:"base"`
	Patch   patch  `json:"patch"`
}

// An outcome is the output of a run's workflow.
type outcome struct {
	Name  string `json:"name,omitempty"`
	Tries []try  `json:"tries"`
	// Of the tries that are not ignored, Result is the last one's, and Patch that
	// of the last one that worked.
	Result blob  `json:"result,omitzero"`
	Patch  patch `json:"patch,omitzero"`
	// Cause, if set, overrides the result's.
	Cause   *event.Cause  `json:"cause,omitempty"`
	Branch  string        `json:"branch,omitempty"`
	Commit  string        `json:"commit,omitempty"`
	Elapsed time.Duration `json:"elapsed"`
	// Warnings are added to the result's.
	Warnings []string `json:"warnings,omitempty"`
}

// progress is the workflow's memo, from which status reads without any worker.
type progress struct {
	Name  string `json:"name,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Tries are those that have ended.
	Tries []Place `json:"tries,omitempty"`
	// Until is set while the run waits for the limit Code to reset.
	Until time.Time `json:"until,omitzero"`
	// Code is otherwise the cause with which the run ended.
	Code event.Code `json:"code,omitempty"`
}
