package harness

import (
	"context"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// Cursor runs Cursor's cursor-agent over ACP. It follows Cursor's documentation,
// and has not been tested on the real program.
type Cursor struct{ Bin string }

// Describe implements [reins.Harness].
func (Cursor) Describe() reins.Agent {
	return reins.Agent{
		Name: "cursor", Dialect: event.ACP, Access: []event.Access{event.AccessFull}, Credentials: []string{"CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"},
		Confinable: true, Permissions: true, Model: true, Instructions: true, Resume: true, MaxTurns: true, MCP: true, Images: true,
	}
}

// Command implements [reins.Harness].
func (c Cursor) Command(ctx context.Context, req reins.Request) (reins.Command, error) {
	return build(ctx, c, req)
}

func (c Cursor) program() program {
	return program{"cursor-agent", c.Bin, "curl https://cursor.com/install -fsS | bash"}
}

func (Cursor) command(req *request) {
	req.option("--model", req.Model)
	req.pass(req.Args...)
	req.pass("acp") // Its options belong to the root command.
	req.env.set("NO_OPEN_BROWSER=1")
	promptOverACP(req, req.Instructions, req.servers)
	sessions := []string{"chats", "acp-sessions"}
	req.need(vendor{hosts: "cursor.com *.cursor.com *.cursor.sh *.cursorapi.com", variables: "CURSOR_*"},
		reins.Folder{Path: req.env.path("CURSOR_CONFIG_DIR", ".cursor", ""), Sessions: sessions, Settings: []string{"mcp.json", "hooks.json"}},
		reins.Folder{Path: req.env.path("XDG_CONFIG_HOME", ".config", "cursor"), Sessions: sessions, Kept: []string{"auth.json"}})
}

func (Cursor) inspect(p prober, health *Health) {
	if p.key != "" {
		return
	}
	p.merged = true
	output, _ := p.run("status") // Its words tell, whatever its exit code.
	if words := strings.ToLower(output); containsAny(words, "not logged in", "not authenticated") {
		health.signedOut("run `cursor-agent login`, or set CURSOR_API_KEY")
	} else if strings.Contains(words, "logged in") {
		health.signedIn("saved login")
	}
}

func (Cursor) models(p prober) ([]string, error) {
	p.env.set("NO_COLOR=1")
	return p.list(`^\s*(\S+) +- +\S`, "models")
}
