package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/versions"
	"github.com/reins/reins/internal/process/command"
	"github.com/reins/reins/internal/process/proc"
)

// Health says whether an agent is ready to run on this machine.
type Health struct {
	Agent string `json:"agent"`
	// Path is nil when the agent is not installed.
	Path    *string `json:"path"`
	Version *string `json:"version"`
	// SignedIn is nil when the agent does not tell. Only a run can show that the
	// vendor accepts the credential.
	SignedIn *bool `json:"signed_in"`
	// Credential names the login or variable that a run would use, never its value.
	Credential *string `json:"credential"`
	// Access lists the levels that work here.
	Access []event.Access `json:"access"`
	// Sandbox says who would enforce them.
	Sandbox event.SandboxBy `json:"sandbox"`
	Gaps    []Gap           `json:"gaps"`
	// Outdated says that the version is below the lowest that reins works with.
	Outdated bool `json:"outdated,omitempty"`
}

// A Gap is something that stops or may surprise a run.
type Gap struct {
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// lacks adds a gap, and takes away the access levels that it rules out.
func (h *Health) lacks(problem, remedy string, levels ...event.Access) {
	h.Gaps = append(h.Gaps, Gap{problem, remedy})
	h.Access = slices.DeleteFunc(h.Access, func(level event.Access) bool { return slices.Contains(levels, level) })
}

func (h *Health) signedIn(credential string) {
	h.SignedIn, h.Credential = new(true), &credential
}

func (h *Health) signedOut(remedy string) {
	h.SignedIn, h.Credential = new(false), nil
	h.lacks("not signed in", remedy)
}

func (h *Health) overridden(variable string) {
	h.lacks(variable+" overrides the login, so runs bill the key", "unset "+variable+" to use the login")
}

// findSandbox records whose sandbox a run of the agent would get.
func (h *Health) findSandbox(agent reins.Harness) {
	spec := reins.Spec{Prompt: "-", Dir: "/", Env: os.Environ()}
	if chosen := reins.SandboxOf(agent, spec); chosen != nil && chosen.By == event.SandboxReins {
		h.Sandbox, h.Access = chosen.By, everyAccess()
		return
	}
	if len(h.Access) == 1 {
		h.Sandbox = event.SandboxNone
	}
	if unconfinable := agent.Describe().Unconfinable; unconfinable != nil && unconfinable(spec) != "" {
		h.lacks(unconfinable(spec), "sign in with a key to use reins's sandbox")
	}
}

// Inspect examines an agent in this process's environment. It calls no model,
// and gives each command that it runs 20 seconds.
func Inspect(ctx context.Context, h reins.Harness) Health {
	is := h.Describe()
	health := Health{Agent: is.Name, Access: append([]event.Access{}, is.Access...), Sandbox: event.SandboxAgent, Gaps: []Gap{}}
	health.findSandbox(h)
	if _, ok := h.(installable); !ok {
		return health
	}
	p, err := newProber(ctx, h)
	if err != nil {
		cause := event.CauseOf(err, event.NotInstalled)
		health.Gaps = nil // Nothing else matters yet.
		health.lacks(cause.Message, cause.Hint, everyAccess()...)
		return health
	}
	health.Path = &p.path
	agent, ok := h.(builtin)
	if !ok {
		return health
	}
	found, err := p.list(`(?:^|\s)v?(\d\S*\.\S*\w)`, "--version")
	if err != nil {
		remedy := "install it again with `" + agent.program().install + "`"
		if strings.Contains(err.Error(), "exit 127") { // The interpreter on its first line was not found.
			remedy = "put the program that it lacks on PATH, which is short under cron; or " + remedy
		}
		health.lacks("it does not run: "+err.Error(), remedy, everyAccess()...)
		return health
	}
	if len(found) > 0 {
		health.Version = &found[0]
		health.Outdated = versions.Outdated(is.Name, found[0])
	}
	if health.Outdated {
		health.lacks("reins needs version "+versions.Lowest(is.Name)+" or later", "upgrade it with `"+agent.program().install+"`")
	}
	if p.key != "" {
		health.signedIn(p.key)
	}
	agent.inspect(p, &health)
	return health
}

// Models returns the names that an agent lists for [reins.Spec.Model].
func Models(ctx context.Context, h reins.Harness) ([]string, error) {
	name := h.Describe().Name
	agent, ok := h.(builtin)
	if !ok {
		return nil, event.Failf(event.Unsupported, "%s cannot list its models", name).WithHint("see the agent's own documentation")
	}
	p, err := newProber(ctx, h)
	if err != nil {
		return nil, err
	}
	listed, err := agent.models(p)
	if err != nil {
		return nil, event.CauseOf(fmt.Errorf("%s cannot list its models: %w", name, err), event.StartFailed)
	}
	var names []string
	for _, model := range listed {
		if model != "" && !slices.Contains(names, model) {
			names = append(names, model)
		}
	}
	if names == nil {
		return nil, event.Failf(event.StartFailed, "%s listed no models", name)
	}
	return names, nil
}

// A prober runs short commands of one program.
type prober struct {
	ctx  context.Context
	path string
	env  variables
	// key names the first of the agent's credentials that is set, if any is.
	key string
	// input goes to each command, and merged adds its standard error to its output.
	input  string
	merged bool
}

func newProber(ctx context.Context, h reins.Harness) (p prober, err error) {
	p = prober{ctx: ctx, env: environ.Without(environ.Of(ctx), "CLAUDECODE")}
	p.key = cmp.Or(p.env.present(h.Describe().Credentials...)...)
	p.path, err = Locate(h, p.env)
	return p, err
}

// run returns the command's output, even if it fails. It leaves no process behind.
func (p prober) run(args ...string) (string, error) {
	// In the root folder, no checkout's settings can take part.
	out, err := command.Run(p.ctx, proc.Spec{Path: p.path, Args: args, Env: p.env, Dir: "/"}, command.Options{Input: p.input, Limit: command.ShortLimit})
	if p.merged {
		out.Stdout += out.Stderr
	}
	return out.Stdout, err
}

// list returns the first group of each match of a pattern in the command's output.
func (p prober) list(pattern string, args ...string) ([]string, error) {
	output, err := p.run(args...)
	return captures(regexp.MustCompile("(?m)"+pattern), output), err
}

// checkBubblewrap rules out workspace access in the agent's own sandbox on Linux,
// unless the programs are installed and bwrap may make namespaces, which containers often forbid.
func (p prober) checkBubblewrap(health *Health, packages string, programs ...string) {
	if runtime.GOOS != "linux" || health.Sandbox == event.SandboxReins {
		return
	}
	absent := slices.DeleteFunc(programs, func(name string) bool {
		_, err := p.env.lookPath(name)
		return err == nil
	})
	if len(absent) > 0 {
		health.lacks("workspace access needs "+strings.Join(absent, " and "), sandboxRemedy(packages), event.AccessWorkspace)
		return
	}
	if fault := p.bubblewrapFault(); fault != "" {
		health.lacks(fault, sandboxRemedy(packages), event.AccessWorkspace)
	}
}

// bubblewrapFault returns why the bwrap on PATH cannot make a sandbox. It returns "" if it can, or there is none.
func (p prober) bubblewrapFault() string {
	p.path, _ = p.env.lookPath("bwrap")
	if _, err := p.run("--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"); err != nil && p.path != "" && p.ctx.Err() == nil {
		return "bwrap cannot make a sandbox: " + err.Error()
	}
	return ""
}

func sandboxRemedy(packages string) string {
	return "install the sandbox (on Debian: apt install " + packages + ") and allow user namespaces; on a disposable machine, use --access full"
}

// noSandbox is the cause of a run whose agent said that its sandbox cannot start.
func noSandbox(words string) *reins.Cause {
	return event.Failf(event.Unsupported, "%s", strings.TrimSpace(words)).WithHint(sandboxRemedy("bubblewrap"))
}
