package harness

import (
	"cmp"
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// Codex runs the Codex CLI.
type Codex struct {
	Bin string
	// Dialect is codex, the default.
	Dialect event.Dialect
}

// Describe implements [reins.Harness].
func (c Codex) Describe() reins.Agent {
	return reins.Agent{Name: "codex", Dialect: cmp.Or(c.Dialect, event.Codex), Access: everyAccess(), Untrusted: true, Model: true, Resume: true}
}

func (c Codex) program() program { return program{"codex", c.Bin, "npm install -g @openai/codex"} }

// Command implements [reins.Harness].
func (c Codex) Command(_ context.Context, req reins.Request) (reins.Command, error) {
	env := environ(req.Env)
	path, err := c.program().locate(env)
	mode := map[event.Access]string{event.AccessRead: "read-only", event.AccessWorkspace: "workspace-write", event.AccessFull: "danger-full-access"}[req.Access]
	args := []string{"exec", "--json", "-s", mode, "-C", req.Dir, "-c", `approval_policy="never"`}
	if req.Model != "" {
		args = append(args, "--model", req.Model)
	}
	if r := req.Rehearsal; r != nil {
		env = env.with("CODEX_API_KEY=rehearsal")
		args = append(args, "-c", `model_provider="rehearsal"`, "-c", `model_providers.rehearsal={name="rehearsal",base_url="`+r.URL+`/v1",env_key="CODEX_API_KEY",request_max_retries=1,stream_max_retries=0}`)
	}
	args = append(args, req.Args...)
	if req.Resume != "" {
		args = append(args, "resume", req.Resume)
	}
	return reins.Command{Path: path, Args: append(args, "-"), Env: env, Input: req.Prompt}, err
}
