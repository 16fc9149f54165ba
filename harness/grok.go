package harness

import (
	"cmp"
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// Grok runs Grok Build.
type Grok struct {
	Bin string
	// Dialect is grok, the default, or grok-messages.
	Dialect event.Dialect
}

// Describe implements [reins.Harness].
func (g Grok) Describe() reins.Agent {
	return reins.Agent{Name: "grok", Dialect: cmp.Or(g.Dialect, event.Grok), Access: everyAccess(), Untrusted: true, Model: true, Resume: true, MaxTurns: true, MaxTokens: true}
}

func (g Grok) program() program { return program{"grok", g.Bin, "npm install -g @xai-official/grok"} }

// Command implements [reins.Harness].
func (g Grok) Command(_ context.Context, req reins.Request) (reins.Command, error) {
	env := environ(req.Env)
	path, err := g.program().locate(env)
	if err != nil {
		return reins.Command{}, err
	}
	prompt, err := scratchFile(req, "prompt.txt", req.Prompt)
	format := "streaming-json"
	if g.Dialect == event.GrokMessages {
		format = "streaming-messages-json"
	}
	args := []string{"--prompt-file", prompt, "--verbatim", "--cwd", req.Dir, "--output-format", format, "--always-approve"}
	switch req.Access {
	case event.AccessRead:
		args = append(args, "--tools", "read_file,grep,list_dir")
	case event.AccessWorkspace:
		args = append(args, "--sandbox", "workspace")
	}
	if req.Model != "" {
		args = append(args, "--model", req.Model)
	}
	if req.Resume != "" {
		args = append(args, "--resume", req.Resume)
	}
	if r := req.Rehearsal; r != nil {
		env = env.with("XAI_API_KEY=rehearsal", "GROK_XAI_API_BASE_URL="+r.URL+"/v1", "GROK_CLI_CHAT_PROXY_BASE_URL="+r.URL+"/v1", "GROK_TURN_SUMMARY=0")
	}
	return reins.Command{Path: path, Args: append(args, req.Args...), Env: env}, err
}
