package job

import (
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/userfile"
)

// A Spec describes one run. Its JSON keys are the flags of `reins run` with
// underscores, as spec/run.schema.json and docs/run.md describe them.
// Package runner carries it out, and describes the types Document and Duration.
type Spec struct {
	// Name labels the job and its result.
	Name string `json:"name,omitempty"`

	Prompt     string `json:"prompt,omitempty"`
	PromptFile string `json:"prompt_file,omitempty"`
	// Attach names text files and images to add to the prompt. "-" stands for Stdin.
	Attach []string `json:"attach,omitempty"`
	Stdin  *string  `json:"-"`
	// Images are the contents of further images.
	Images       [][]byte          `json:"images,omitempty"`
	MCP          userfile.Document `json:"mcp,omitzero"`
	Instructions string            `json:"instructions,omitempty"`
	Schema       userfile.Document `json:"schema,omitzero"`

	// Flow names the steps that take the place of the single prompt, and Inputs has their values.
	Flow   userfile.Document `json:"flow,omitzero"`
	Inputs map[string]string `json:"inputs,omitempty"`

	Agent   string        `json:"agent,omitempty"`
	Dialect event.Dialect `json:"dialect,omitempty"`
	Model   string        `json:"model,omitempty"`
	Effort  string        `json:"effort,omitempty"`
	Preset  string        `json:"preset,omitempty"`
	Seat    string        `json:"seat,omitempty"`
	// BestOf races several candidates. Pick is judge or first, and Judge an entrant as in BestOf.
	BestOf option.Entrants `json:"best_of,omitempty"`
	Pick   string          `json:"pick,omitempty"`
	Judge  string          `json:"judge,omitempty"`
	// Resume is a job id or an agent's session id.
	Resume   string            `json:"resume,omitempty"`
	Env      []string          `json:"env,omitempty"`
	Args     []string          `json:"args,omitempty"`
	Rehearse userfile.Document `json:"rehearse,omitzero"`

	Dir          string          `json:"dir,omitempty"`
	Access       event.Access    `json:"access,omitempty"`
	TrustProject *bool           `json:"trust_project,omitempty"`
	Writable     []string        `json:"writable,omitempty"`
	Network      bool            `json:"network,omitempty"`
	AllowNet     []string        `json:"allow_net,omitempty"`
	Readable     []string        `json:"readable,omitempty"`
	Sandbox      event.SandboxBy `json:"sandbox,omitempty"`

	Timeout     userfile.Duration `json:"timeout,omitempty"`
	IdleTimeout userfile.Duration `json:"idle_timeout,omitempty"`
	Wait        userfile.Duration `json:"wait,omitempty"`
	MaxTurns    int               `json:"max_turns,omitempty"`
	MaxRepeats  int               `json:"max_repeats,omitempty"`
	MaxTokens   int64             `json:"max_tokens,omitempty"`
	Budget      float64           `json:"budget,omitempty"`

	Only          []string     `json:"only,omitempty"`
	Protect       []string     `json:"protect,omitempty"`
	ExpectChanges bool         `json:"expect_changes,omitempty"`
	Check         string       `json:"check,omitempty"`
	Fix           int          `json:"fix,omitempty"`
	CheckAccess   event.Access `json:"check_access,omitempty"`
	Worktree      bool         `json:"worktree,omitempty"`
	Base          string       `json:"base,omitempty"`
	Setup         string       `json:"setup,omitempty"`
	Branch        string       `json:"branch,omitempty"`
	Message       string       `json:"message,omitempty"`
	Push          bool         `json:"push,omitempty"`
	PR            bool         `json:"pr,omitempty"`
	Commit        bool         `json:"commit,omitempty"`
	Queue         bool         `json:"queue,omitempty"`
	Notify        string       `json:"notify,omitempty"`
	NoTranscript  bool         `json:"no_transcript,omitempty"`

	// Config names a settings file to take defaults from, in place of the checkout's.
	// NoConfig skips the user's and the checkout's, which only the commands read.
	Config   string `json:"config,omitempty"`
	NoConfig bool   `json:"no_config,omitempty"`

	// Off has the keys that are given as false, so that they are not inherited.
	Off []string `json:"-"`
}
