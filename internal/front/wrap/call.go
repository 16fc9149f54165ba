package wrap

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
)

// A Call is a wrapper's command line.
type Call struct {
	// Help is set when the caller only asks how to call.
	Help bool

	engine, shim                           string
	workspace, prompt, slug, model, resume string
	timeout                                time.Duration
	health, listModels                     bool
	// fault is the first thing wrong with the arguments.
	fault *event.Cause
}

// Parse reads the arguments after `reins wrap`. It reads on past a fault, which
// [Call.Run] reports, so that the usage line can still name the model.
func Parse(args []string) *Call {
	c := &Call{}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		c.engine, args = args[0], args[1:]
	}
	if c.engine == "" {
		c.refuse("the first argument must name the engine")
	}
	timeout := "360"
	switches := map[string]*bool{"--health": &c.health, "--list-models": &c.listModels, "--help": &c.Help, "-h": &c.Help}
	values := map[string]*string{
		"--workspace": &c.workspace, "--trust": &c.prompt, "--task-slug": &c.slug, "--model": &c.model,
		"--timeout": &timeout, "--resume": &c.resume, "--shim": &c.shim,
	}
	for i := 0; i < len(args); i++ {
		switch name, value, attached := strings.Cut(args[i], "="); {
		case switches[args[i]] != nil:
			*switches[name] = true
		case values[name] == nil:
			c.refuse("unknown argument %q", name)
		case attached:
			*values[name] = value
		case i+1 == len(args):
			c.refuse("%s needs a value", name)
		default:
			i++
			*values[name] = args[i]
		}
	}
	seconds, err := strconv.ParseInt(timeout, 10, 32)
	if err != nil || seconds < 1 {
		c.refuse("--timeout must be a whole number of seconds above 0, not %q", timeout)
	}
	c.timeout = time.Duration(seconds) * time.Second
	if c.health && c.listModels {
		c.refuse("--health and --list-models are separate calls")
	}
	if c.health || c.listModels {
		return c
	}
	for _, name := range []string{"--workspace", "--trust", "--task-slug", "--model"} {
		if strings.TrimSpace(*values[name]) == "" {
			c.refuse("%s is required", name)
		}
	}
	if info, err := os.Stat(c.workspace); err != nil || !info.IsDir() {
		c.refuse("--workspace must be an existing folder, and %s is not", c.workspace)
	}
	return c
}

func (c *Call) refuse(format string, args ...any) {
	c.fault = cmp.Or(c.fault, event.Failf(event.Usage, format, args...).WithHint("see reins wrap --help"))
}

// agent returns the name that the rest of reins has for the engine.
func (c *Call) agent() string {
	if c.engine == "ca" {
		return "cursor"
	}
	return c.engine
}

// upper returns a name as it appears in variables and files.
func upper(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
