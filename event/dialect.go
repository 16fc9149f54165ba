package event

import (
	"slices"
	"strings"
)

// A Dialect names a stream format.
type Dialect string

// The formats that reins reads.
const (
	Claude         Dialect = "claude"
	Grok           Dialect = "grok"
	GrokMessages   Dialect = "grok-messages"
	Codex          Dialect = "codex"
	CodexAppServer Dialect = "codex-app-server"
	ACP            Dialect = "acp"
	OpenCode       Dialect = "opencode"
	Copilot        Dialect = "copilot"
	Plain          Dialect = "plain"
)

// Dialects lists every dialect.
func Dialects() []Dialect {
	return []Dialect{Claude, Grok, GrokMessages, Codex, CodexAppServer, ACP, OpenCode, Copilot, Plain}
}

// Check returns a [*Cause] with the code [UnknownDialect] unless d is one of [Dialects].
func (d Dialect) Check() error {
	if slices.Contains(Dialects(), d) {
		return nil
	}
	var names []string
	for _, known := range Dialects() {
		names = append(names, string(known))
	}
	return Failf(UnknownDialect, "unknown dialect %q", d).WithHint("use one of: " + strings.Join(names, ", "))
}

// TwoWay reports whether the agent takes requests on standard input while it runs.
func (d Dialect) TwoWay() bool { return d == CodexAppServer || d == ACP }
