package reins

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/images"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/parse/mcpfile"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/answer"
)

// Check returns the [*Cause] for which [Run] would refuse to start h on spec,
// or nil. It starts nothing.
func Check(h Harness, spec Spec) error {
	return (&run{agent: h.Describe(), spec: spec}).prepare(context.Background())
}

// prepare checks the spec and fills in its defaults.
func (r *run) prepare(ctx context.Context) error {
	s := &r.spec
	s.Access = cmp.Or(s.Access, event.AccessWorkspace)
	s.Timeout = cmp.Or(s.Timeout, DefaultTimeout)
	s.MaxRepeats = cmp.Or(s.MaxRepeats, 10)
	s.IdleTimeout = cmp.Or(s.IdleTimeout, 15*time.Minute)
	if err := cmp.Or(eventops.CheckDialect(r.agent.Dialect), eventops.CheckAccess(s.Access), s.checkValues(), s.resolveFolders(), sandbox.CheckAllowNet(s.AllowNet)); err != nil {
		return err
	}
	if s.Access == event.AccessFull {
		s.Writable = nil // There is nothing left to widen.
		s.Network = false
	}
	if s.Access == event.AccessFull || s.Network {
		s.AllowNet = nil
	}
	if len(s.Schema) > 0 {
		var err error
		r.schema, err = answer.NewSchema(s.Schema)
		if err != nil {
			return err
		}
	}
	s.Prompt = strings.ToValidUTF8(s.Prompt, "\uFFFD")
	s.Instructions = strings.ToValidUTF8(s.Instructions, "\uFFFD")
	s.Env, r.given = environ.ForRun(ctx, s.Env, s.Dir)
	s.Env = sandbox.WithHome(s.Env)
	if err := cmp.Or(images.Check(s.Images), r.resolveServers(), r.chooseSandbox()); err != nil {
		return err
	}
	if s.TrustProject == nil {
		// What an agent loads that cannot be told not to is confined with it.
		s.TrustProject = new(s.Access == event.AccessFull || r.confined() && !r.agent.Untrusted)
	}
	return r.agent.refuse(s, r.confined())
}

// resolveServers reads the spec's MCP servers, and rewrites them as a harness gets them.
func (r *run) resolveServers() error {
	s := &r.spec
	servers, err := mcpfile.Parse(s.MCP)
	if err != nil {
		return err
	}
	if len(servers) > 0 && s.Access == event.AccessRead {
		return event.Failf(event.Usage, "--mcp adds tools that may change things, but access is read").WithHint("drop it, or use --access workspace")
	}
	r.servers, err = servers.Resolve(s.Env, s.Dir)
	s.MCP = r.servers.Encode()
	return err
}

func (s *Spec) checkValues() error {
	switch {
	case strings.TrimSpace(s.Prompt) == "":
		return event.Failf(event.Usage, "the prompt is empty").
			WithHint("give it as the argument, with --prompt-file, or on standard input")
	case s.Timeout < 0 || s.IdleTimeout < 0 || s.Grace < 0:
		return event.Failf(event.Usage, "a timeout is negative").WithHint("give a duration such as 90s or 20m")
	case s.MaxTurns < 0 || s.MaxRepeats < 0 || s.MaxTokens < 0 || !(s.Budget >= 0) || math.IsInf(s.Budget, 0):
		return event.Failf(event.Usage, "a cap is not a positive number").
			WithHint("give --max-turns, --max-repeats, --max-tokens and --budget a value above 0, or leave them out")
	case s.Access == event.AccessRead && (len(s.Writable) > 0 || s.Network):
		return event.Failf(event.Usage, "--writable and --network widen workspace access, but access is read").
			WithHint("drop them, or use --access workspace")
	case strings.HasPrefix(s.Resume, "-") || strings.HasPrefix(s.Model, "-") || strings.HasPrefix(s.Effort, "-"):
		return event.Failf(event.Usage, "a session id, model or effort starts with a dash").
			WithHint("check for a flag whose value is missing; the agent's own flags go after --")
	}
	for i, pair := range s.Env {
		_, ours := os.LookupEnv(pair)
		if !ours && strings.IndexByte(pair, '=') < 1 || strings.ContainsRune(pair, 0) {
			// The pair may be a secret, so it is not repeated.
			return event.Failf(event.Usage, "environment entry %d is not KEY=VALUE, nor the name of a variable that is set", i+1).
				WithHint("write it as --env KEY=VALUE, or export the variable")
		}
	}
	return nil
}

func (s *Spec) resolveFolders() error {
	var err error
	s.Dir, err = folder(cmp.Or(s.Dir, "."), "workspace")
	if err != nil {
		return err
	}
	s.Writable = slices.Clone(s.Writable)
	for i, dir := range s.Writable {
		s.Writable[i], err = folder(dir, "writable folder")
		if err != nil {
			return err
		}
	}
	s.Readable = slices.Clone(s.Readable)
	for i, path := range s.Readable {
		s.Readable[i], err = filepath.Abs(path)
		if path == "" || err != nil || !paths.Exists(path) {
			return event.Failf(event.Usage, "the readable path %q does not exist", path).WithHint("name a file or a folder that does")
		}
	}
	return nil
}

// folder returns the absolute, real path of a folder that must exist.
func folder(name, role string) (string, error) {
	info, err := os.Stat(name)
	if err != nil {
		return "", event.Failf(event.Usage, "the %s %s: %v", role, name, errors.Unwrap(err)).WithHint("create it, or name a folder that exists")
	}
	if !info.IsDir() {
		return "", event.Failf(event.Usage, "the %s %s is not a folder", role, name).WithHint("name a folder")
	}
	return paths.Real(name)
}

// otherAccess is the hint for an agent that cannot enforce a run's access.
func (a Agent) otherAccess() string {
	return "use --access " + strings.Join(eventops.Names(a.Access), " or --access ") + " if that is safe here, or an agent with a sandbox of its own"
}

// refuse returns the first thing in s that neither the agent nor, if it is confined, reins can enforce.
func (a Agent) refuse(s *Spec, confined bool) error {
	if !confined && !slices.Contains(a.Access, s.Access) {
		return event.Failf(event.Unsupported, "%s cannot enforce %s access", a.Name, s.Access).WithHint(a.otherAccess())
	}
	if !confined && len(s.AllowNet) > 0 {
		return event.Failf(event.Unsupported, "--allow-net needs reins's sandbox, and this run has %s's own", a.Name).
			WithHint("use --network, which allows every host; reins doctor says whether reins's sandbox works here")
	}
	if !*s.TrustProject && !a.Untrusted {
		return event.Failf(event.Unsupported, "%s cannot be kept from loading the checkout's own hooks and settings", a.Name).
			WithHint("pass --trust-project if you trust this checkout, or use another agent")
	}
	for o := range option.Of(s).Set() {
		bySandbox := confined && o.Group == option.Access
		if o.Has(option.NeedsSupport) && !option.Of(&a).IsSet(o.Key) && !bySandbox {
			return a.cannotHonour("--" + o.FlagName())
		}
	}
	if len(s.Images) > 0 && !a.Images {
		return a.cannotHonour("an attached image")
	}
	if s.OnPermission != nil && !a.Permissions {
		return a.cannotHonour("a permission callback")
	}
	return a.checkBudget(s)
}

func (a Agent) cannotHonour(what string) error {
	return event.Failf(event.Unsupported, "%s cannot honour %s in the %s dialect", a.Name, what, a.Dialect)
}
