// Package event holds the vocabulary that every agent is translated into: the
// events of a run, its result, what it spent and why it failed.
//
// The types marshal with encoding/json into the forms that
// spec/events.schema.json and spec/result.schema.json describe. A nil pointer
// means unknown, which is never written as 0 or "".
package event

import "time"

// An Event is one thing that happened in a run.
type Event struct {
	// Seq counts the events of a run from 1.
	Seq int64 `json:"seq"`
	// Time is when reins read the event. It is zero in a replay.
	Time    time.Time `json:"time,omitzero"`
	Dialect Dialect   `json:"dialect"`
	Kind    Kind      `json:"kind"`
	Subtype Subtype   `json:"subtype,omitempty"`
	// Text is the event in words. A tool's output is cut at 4 KiB.
	Text string `json:"text"`
	// RawText is the text as a JSON string. Only the events that a recorder gets may
	// have it, and then Text may be empty. It is good only during the call.
	RawText []byte `json:"-"`
	// Progress, when set, is one line for a person, free of control characters.
	Progress string `json:"progress,omitempty"`
	// Delta marks a fragment of a message, which the next fragment continues.
	Delta bool `json:"delta,omitempty"`
	// Step is the id of the flow's step that the event belongs to. Round counts the passes of the loop around it, from 1.
	Step  string `json:"step,omitempty"`
	Round int    `json:"round,omitempty"`
	// Actor names the sub-agent that acted. It is empty for the main agent.
	Actor     string `json:"actor,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	Tool      *Tool  `json:"tool,omitempty"`
	// Usage is what one model response used, or what a later report adds to
	// that. Only the result has the run's total.
	Usage *Spend `json:"usage,omitempty"`
	Model string `json:"model,omitempty"`
	// Unknown marks a usage event for which the agent gave no figures.
	Unknown bool `json:"unknown,omitempty"`
	// Candidate is set on a step that tells of one, to how it stands.
	Candidate *Candidate `json:"candidate,omitempty"`
	// Until is set on a step in which reins waits, to when it will go on.
	Until  time.Time `json:"until,omitzero"`
	Error  *Error    `json:"error,omitempty"`
	Status Status    `json:"status,omitempty"`
	Result *Result   `json:"result,omitempty"`
}

// A Kind says which fields of an [Event] are set.
type Kind string

// The kinds of event. Each attempt ends with exactly one KindDone.
const (
	KindMessage Kind = "message"
	KindTool    Kind = "tool"
	KindUsage   Kind = "usage"
	KindStatus  Kind = "status"
	KindWarning Kind = "warning"
	KindError   Kind = "error"
	KindDone    Kind = "done"
)

// A Subtype refines a [Kind].
type Subtype string

// Messages are text or thought, tool events are start or result, and status
// events are any of the rest, start and result too. The last event of every
// run is a status with SubResult.
const (
	SubText    Subtype = "text"
	SubThought Subtype = "thought"
	SubStart   Subtype = "start"
	SubResult  Subtype = "result"
	SubEnd     Subtype = "end"
	SubPlan    Subtype = "plan"
	SubRetry   Subtype = "retry"
	SubCompact Subtype = "compact"
	SubTask    Subtype = "task"
	SubStep    Subtype = "step"
	SubUnknown Subtype = "unknown"
)

// A Tool is one tool call. Its start and its result share an ID.
type Tool struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Class   ToolClass `json:"class"`
	Path    string    `json:"path,omitempty"`
	Command string    `json:"command,omitempty"`
	// OK and ExitCode are set on a result, where the agent reports them.
	OK       *bool `json:"ok,omitempty"`
	ExitCode *int  `json:"exit_code,omitempty"`
}

// A ToolClass says what a tool does, whatever its agent calls it.
type ToolClass string

// The classes of tool.
const (
	ToolRead   ToolClass = "read"
	ToolEdit   ToolClass = "edit"
	ToolShell  ToolClass = "shell"
	ToolSearch ToolClass = "search"
	ToolWeb    ToolClass = "web"
	ToolAgent  ToolClass = "agent"
	ToolMCP    ToolClass = "mcp"
	ToolOther  ToolClass = "other"
)

// An Error is an error as the agent reported it. It need not end the run: the
// result's [Cause] says what did.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// An Access level bounds what an agent may do.
type Access string

// The access levels, from the narrowest.
const (
	// AccessRead lets the agent read and nothing else.
	AccessRead Access = "read"
	// AccessWorkspace lets it edit and run commands, writing only in the
	// workspace and scratch folders.
	AccessWorkspace Access = "workspace"
	// AccessFull lets it do whatever the user can.
	AccessFull Access = "full"
)

// A Delivery says how a message to a running agent reaches it.
type Delivery string

// The ways of delivery.
const (
	// Steered is within the agent's turn.
	Steered Delivery = "steered"
	// Queued is when the turn has ended, or with the prompt of the next.
	Queued Delivery = "queued"
	// Interrupted is by stopping the turn and resuming the session.
	Interrupted Delivery = "interrupted"
)

// A Dialect names a stream format.
type Dialect string

// The formats that reins reads.
const (
	Claude         Dialect = "claude"
	Grok           Dialect = "grok"
	GrokMessages   Dialect = "grok-messages"
	Codex          Dialect = "codex"
	CodexAppServer Dialect = "codex-app-server"
	ACP            Dialect = "acp"
	OpenCode       Dialect = "opencode"
	Copilot        Dialect = "copilot"
	Plain          Dialect = "plain"
)
