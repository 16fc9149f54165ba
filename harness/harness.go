// Package harness starts the built-in agents for [reins.Run]: it knows each
// one's flags, sandbox and traps.
//
//	result, err := reins.Run(ctx, harness.Claude{}, reins.Spec{Prompt: "fix the test"})
//
// The zero value of each harness works. Its program is its Bin, else
// $REINS_<NAME>_BIN, else the agent's name on PATH.
package harness

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

// A builtin is the harness of an agent that reins knows.
type builtin interface {
	reins.Harness
	installable
	// command builds the command of one attempt.
	command(req *request)
	// inspect adds the gaps, and corrects the sign-in, which starts as the first of its credentials that is set.
	inspect(p prober, health *Health)
	models(p prober) ([]string, error)
}

// An installable harness can say which program it starts.
type installable interface{ program() program }

// Builtin returns a harness for every built-in agent and dialect. Agents come
// in order of preference, and each one's default dialect first.
func Builtin() []reins.Harness {
	return []reins.Harness{
		Claude{},
		Codex{}, Codex{Dialect: event.CodexAppServer},
		Grok{}, Grok{Dialect: event.GrokMessages}, Grok{Dialect: event.ACP},
		Gemini{},
		Qwen{},
		Cursor{},
		OpenCode{},
		Copilot{},
	}
}

// Lookup returns the built-in harness for an agent and dialect. An empty
// dialect is the agent's default, and an empty agent the first one installed.
func Lookup(agent string, dialect event.Dialect) (reins.Harness, error) {
	if dialect != "" {
		if err := eventops.CheckDialect(dialect); err != nil {
			return nil, err
		}
	}
	var agents, dialects, installs []string
	for _, h := range Builtin() {
		is := h.Describe()
		agents = append(agents, is.Name)
		if agent != "" && is.Name != agent {
			continue
		}
		dialects = append(dialects, string(is.Dialect))
		if dialect != "" && is.Dialect != dialect {
			continue
		}
		if agent != "" {
			return h, nil
		}
		if _, err := Locate(h, os.Environ()); err == nil {
			return h, nil
		}
		installs = append(installs, h.(installable).program().install)
	}
	switch {
	case len(dialects) == 0:
		return nil, event.Failf(event.Usage, "unknown agent %q", agent).WithHint("use one of: " + list(agents))
	case agent != "":
		return nil, event.Failf(event.Usage, "%s does not speak the dialect %s", agent, dialect).WithHint("use one of: " + list(dialects))
	case len(installs) == 0:
		return nil, event.Failf(event.Usage, "no built-in agent speaks the dialect %s", dialect).WithHint("name the agent with --agent")
	}
	return nil, event.Failf(event.NotInstalled, "no agent is installed").WithHint("check PATH, which is short under cron, or install one: " + list(installs))
}

// Locate returns the absolute path of the program that h would start in the
// environment env.
func Locate(h reins.Harness, env []string) (string, error) {
	agent, ok := h.(installable)
	if !ok {
		return "", event.Failf(event.Unsupported, "%s has no program of its own", h.Describe().Name)
	}
	return agent.program().locate(env)
}

// A program is an agent's executable, before it has been found.
type program struct {
	// name is what to look for unless bin is set. Less any "-agent", it is the agent's.
	name, bin string
	// install is the command that installs it.
	install string
}

// locate returns the program's absolute path.
func (p program) locate(env variables) (string, error) {
	variable := "REINS_" + variableName(strings.TrimSuffix(p.name, "-agent")) + "_BIN"
	file := cmp.Or(p.bin, env.get(variable), p.name)
	path, err := env.lookPath(file)
	if err == nil {
		return path, nil
	}
	hint := "install it with `" + p.install + "`"
	switch {
	case p.install == "":
		hint = "install it, or give its full path"
	case p.bin == "" && env.get(variable) != "":
		hint = "correct " + variable + ", or " + hint
	default:
		hint += ", or set " + variable + " to its path"
	}
	return "", event.Failf(event.NotInstalled, "cannot run %s: %v", file, err).WithHint(hint)
}

func list(items []string) string { return strings.Join(slices.Compact(items), ", ") }

func everyAccess() []event.Access {
	return []event.Access{event.AccessRead, event.AccessWorkspace, event.AccessFull}
}

// readOrFull is the access of an agent that can be denied tools, but has no sandbox for its commands.
func readOrFull() []event.Access { return []event.Access{event.AccessRead, event.AccessFull} }
