package harness

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// Claude runs Claude Code.
type Claude struct{ Bin string }

// Describe implements [reins.Harness].
func (Claude) Describe() reins.Agent {
	return reins.Agent{Name: "claude", Dialect: event.Claude, Access: everyAccess(), Untrusted: true, Model: true, Resume: true, MaxTurns: true, MaxTokens: true}
}

func (c Claude) program() program {
	return program{"claude", c.Bin, "npm install -g @anthropic-ai/claude-code"}
}

// Command implements [reins.Harness].
func (c Claude) Command(_ context.Context, req reins.Request) (reins.Command, error) {
	env := environ(req.Env)
	path, err := c.program().locate(env)
	args := []string{"-p", "--output-format", "stream-json", "--verbose"}
	switch req.Access {
	case event.AccessRead:
		args = append(args, "--permission-mode=dontAsk", "--tools=Read,Grep,Glob")
	case event.AccessFull:
		args = append(args, "--permission-mode=bypassPermissions")
	default:
		args = append(args, "--permission-mode=acceptEdits", `--settings={"sandbox":{"enabled":true,"failIfUnavailable":true,"autoAllowBashIfSandboxed":true,"allowUnsandboxedCommands":false}}`)
	}
	if !trusted(req) {
		args = append(args, "--setting-sources=user", "--strict-mcp-config")
	}
	if req.Model != "" {
		args = append(args, "--model", req.Model)
	}
	if req.Resume != "" {
		args = append(args, "--resume", req.Resume)
	}
	if r := req.Rehearsal; r != nil {
		env = env.with("ANTHROPIC_BASE_URL="+r.URL, "CLAUDE_CODE_OAUTH_TOKEN=rehearsal", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=1")
	}
	return reins.Command{Path: path, Args: append(args, req.Args...), Env: env, Input: req.Prompt}, err
}
