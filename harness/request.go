package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/images"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/parse/mcpfile"
)

// dummyKey is the credential of a rehearsal.
const dummyKey = "reins-rehearsal-dummy-key"

// A request is a [reins.Request] whose command is being built. The building goes on
// after a failure, and the first one is returned in the command's place.
type request struct {
	reins.Request
	ctx   context.Context
	start time.Time
	// project is the checkout, and trusted says that its own settings may be loaded.
	project project
	trusted bool
	// writable has the real paths of the workspace and of the other writable folders.
	writable []string
	servers  mcpfile.Servers

	// cmd is the command so far, and env is its environment.
	cmd reins.Command
	env variables
	// withheld names the variables that the agent's commands must not see.
	withheld []string
	err      error
}

// build returns the command of one attempt of a built-in agent.
func build(ctx context.Context, h builtin, asked reins.Request) (reins.Command, error) {
	is := h.Describe()
	if _, err := Lookup(is.Name, is.Dialect); err != nil {
		return reins.Command{}, err
	}
	path, err := h.program().locate(asked.Env)
	if err != nil {
		return reins.Command{}, err
	}
	asked.Dir = paths.Resolve(asked.Dir)
	req := &request{
		Request: asked, ctx: ctx, start: time.Now().Truncate(time.Millisecond), // Session files count in milliseconds.
		project: paths.FromRoot(asked.Dir), trusted: asked.TrustProject != nil && *asked.TrustProject, writable: []string{asked.Dir},
		cmd: reins.Command{Path: path, Amend: func(*reins.Result) {}}, env: slices.Clone(asked.Env), withheld: is.Credentials,
	}
	for _, dir := range asked.Writable {
		req.writable = append(req.writable, paths.Resolve(dir))
	}
	req.servers, req.err = mcpfile.Parse(asked.MCP)
	h.command(req)
	if req.err != nil {
		return reins.Command{}, req.err
	}
	req.cmd.Env = req.env
	return req.cmd, nil
}

// fail records err, unless it is nil or something has failed already.
func (req *request) fail(err error) { req.err = cmp.Or(req.err, err) }

// refuse fails a request that the agent cannot honour.
func (req *request) refuse(problem, hint string) {
	req.fail(event.Failf(event.Unsupported, "%s", problem).WithHint(hint))
}

// after has amend correct the attempt's result, following the amendments that were added before it.
func (req *request) after(amend func(*reins.Result)) {
	earlier := req.cmd.Amend
	req.cmd.Amend = func(result *reins.Result) {
		earlier(result)
		amend(result)
	}
}

// ownSandbox reports whether the agent must keep to workspace access by itself.
func (req *request) ownSandbox() bool { return req.Access == event.AccessWorkspace && !req.Confined }

// needsNoApproval reports whether the agent may use every tool, since it has full access or reins confines it.
func (req *request) needsNoApproval() bool {
	return req.Access != event.AccessRead && !req.ownSandbox()
}

// canWrite reports whether path lies in the workspace or in another writable folder.
func (req *request) canWrite(path string) bool {
	path = paths.Resolve(path)
	return slices.ContainsFunc(req.writable, func(dir string) bool { return paths.Within(dir, path) })
}

// backgroundWait returns how long an agent may wait for its background work:
// nearly all the time left, so that it can still report before the deadline.
func (req *request) backgroundWait() time.Duration {
	if req.Timeout <= 0 {
		return reins.DefaultTimeout
	}
	return max(req.Timeout-req.Timeout/10, time.Second)
}

// masked readies text from a session's files, which the reader has not seen, for a result.
func (req *request) masked(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%.500s", mask.New(append(mask.ForRun(req.Env, req.Dir), req.servers.Secrets()...)).String(text))
}

// scratch returns a path in the attempt's private folder. If there is no such folder, nothing can be made at the path.
func (req *request) scratch(name string) string {
	dir, err := req.Scratch()
	req.fail(err)
	return filepath.Join(cmp.Or(dir, os.DevNull), name)
}

// save keeps text for the length of the attempt, and returns its path. Secrets go there, and in no argument.
func (req *request) save(name, text string) string {
	path := req.scratch(name)
	req.fail(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// passImages saves each image, and passes the flag with its path.
func (req *request) passImages(flag string) {
	for i, image := range req.Images {
		name := fmt.Sprintf("image-%d.%s", i+1, strings.TrimPrefix(images.Type(image), "image/"))
		req.option(flag, req.save(name, string(image)))
	}
}

// passServers saves any MCP servers in the usual format, and passes that file's path after prefix.
func (req *request) passServers(prefix string) {
	if len(req.MCP) > 0 {
		req.pass(prefix + req.save("mcp.json", string(req.MCP)))
	}
}

// paragraphs joins the texts that are not empty.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// withInstructions puts instructions that cannot go in the system prompt ahead of the prompt.
func withInstructions(prompt, instructions string) string {
	if instructions == "" {
		return prompt
	}
	return "<instructions>\n" + instructions + "\n</instructions>\n\n" + prompt
}

// guard keeps an agent from taking a sign in a prompt as its own. It is
// a zero-width space, since Grok Build looks past ordinary ones.
const guard = "\u200b"

// notAsCommand keeps an agent from running a prompt as one of its commands. They start with /, and Gemini CLI's with $ too.
func notAsCommand(prompt string) string {
	if strings.IndexAny(strings.TrimSpace(prompt), "/$") == 0 {
		return guard + prompt
	}
	return prompt
}
