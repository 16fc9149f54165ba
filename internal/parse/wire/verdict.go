package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/versions"
	"github.com/reins/reins/internal/parse/classify"
	"github.com/reins/reins/internal/parse/jsonv"
)

// facts is what a stream has established. Its text may hold secrets until the
// result is made.
type facts struct {
	// framed is set once the agent has printed a frame.
	framed     bool
	sessionID  *string
	model      string
	summary    *string
	diagnostic *string
	warnings   []string
	spending   spending

	// outcome is that of the last terminal frame.
	outcome *outcome
	// announced is set when a turn has begun, and cutOff once the model has
	// worked in it, until its terminal frame.
	announced, cutOff bool
	// delegating is set while a response may be that of a sub-agent which the stream does not mark.
	delegating bool
	// retrying is the last failure that the agent has not yet got past.
	retrying failure
	// limit is one that the agent said was reached, and has not got past.
	limit *limit
	// stuck is set if the agent would go on failing for ever.
	stuck *event.Cause
	// exitExplained says that the exit code is bad only because of an error that the agent recovered from.
	exitExplained bool
	// wrapped is the failure that a wrapper around the agent reported.
	wrapped *wrapperError

	lastTool string
	denials  []denial
	// sandboxFault is the sandbox's own complaint, which matters if no command ran.
	sandboxFault string
	commandRan   bool
	killedWork   []string
	// abandoned names a sub-agent that was killed after the main agent last spoke.
	abandoned string
}

// An outcome is what a terminal frame says of its turn.
type outcome struct {
	failed bool
	failure
	final *string
	// silent is set if the model wrote nothing after its last tool call, so final is not its answer.
	silent bool
}

func (o *outcome) fail(f failure) { o.failed, o.failure = true, f }

// stoppedEarly is the outcome of a turn that ended for a reason which no rule knows.
func (b *builder) stoppedEarly(reason jsonv.Value) outcome {
	return outcome{failed: true, failure: failure{code: event.Incomplete, message: "the turn stopped early: " + cmp.Or(b.name(reason), "unknown")}}
}

// A failure is the evidence for a cause, strongest first.
type failure struct {
	// code is set when a structured field names the cause.
	code event.Code
	// status is the HTTP status of the request that failed.
	status int
	// message is what the CLI wrote, and never the model's own text.
	message string
	// fallback is the cause if the message names none.
	fallback event.Code
	// hint is a better remedy than the usual one of code.
	hint string
}

// A limit is a usage limit, a short throttle if it is brief, or a lack of credit if it is unpaid.
type limit struct {
	resetsAt      *time.Time
	brief, unpaid bool
}

func (l *limit) code() event.Code {
	switch {
	case l.unpaid:
		return event.Credit
	case l.brief:
		return event.RateLimit
	}
	return event.UsageLimit
}

func (f failure) classify() event.Code {
	if f.code != "" {
		return f.code
	}
	if code, ok := classify.Status(f.status, f.message); ok {
		return code
	}
	return f.fallback
}

// verdict returns why the attempt did not succeed, or nil. The first rule that applies decides.
func (b *builder) verdict(ending Ending) *event.Cause {
	o, agent := b.outcome, b.config.Agent
	switch {
	case ending.Stopped != nil:
		return new(*ending.Stopped)
	case b.wrapped != nil:
		return b.wrapped.cause(b.failureCause(ending), ending)
	case b.config.Wrapper && ending.ExitCode != 0:
		return new(wrapperError).cause(b.failureCause(ending), ending)
	case o != nil && o.failed, ending.ExitCode != 0 && !b.exitExplained:
		return b.failureCause(ending)
	case o == nil && !b.framed && b.failureCause(ending).Code != event.StartFailed: // its standard error names a cause
		return b.failureCause(ending)
	case o == nil || b.cutOff:
		if b.retrying.message != "" {
			return event.Failf(event.Incomplete, "%s exited before it finished its turn: %s", agent, b.retrying.message)
		}
		return event.Failf(event.Incomplete, "%s exited before it finished its turn", agent)
	case b.sandboxFault != "" && !b.commandRan && b.config.Access != event.AccessFull:
		return event.Failf(event.Unsupported, "the sandbox could not start, so no command ran: %s", b.sandboxFault).WithHint(sandboxHint)
	case b.lastDenial() >= 0:
		return event.Failf(event.Denied, "%s", b.denials[b.lastDenial()].message)
	case len(b.killedWork) == 0 && b.abandoned != "":
		return event.Failf(event.Incomplete, "the sub-agent %q was stopped before it reported back", b.abandoned)
	}
	return b.blocked()
}

// unanswered reports whether the turn ended without an answer. It does not if
// background work was killed, since the run is then resumed for that reason.
func (b *builder) unanswered() bool {
	return b.outcome != nil && !b.outcome.failed && b.outcome.silent && len(b.killedWork) == 0
}

// lastDenial returns the index of the denial that fails the run, or -1.
func (b *builder) lastDenial() int {
	if b.config.Access == event.AccessRead || b.lastTool == "" {
		return -1
	}
	return slices.IndexFunc(b.denials, func(d denial) bool { return d.id == b.lastTool })
}

// failureCause explains a failed turn or a bad exit code.
func (b *builder) failureCause(ending Ending) *event.Cause {
	turnFailed := b.outcome != nil && b.outcome.failed
	f := b.retrying
	if turnFailed {
		f = b.outcome.failure
	}
	// An escape may run through a secret, or swallow its start, so both forms are masked.
	stderr := b.stderrEnd(b.masker.String(withoutEscapes(b.masker.String(ending.Stderr))))
	code, message := f.classify(), cmp.Or(f.message, stderr)
	if code == "" {
		code, _ = classify.Text(b.stderrEnd(withoutEscapes(ending.Stderr)))
		if code != "" && !strings.Contains(message, stderr) {
			message += "\n" + stderr
		}
	}
	if b.limit != nil && (code == "" || code == event.RateLimit) {
		code = b.limit.code()
	}
	if code == "" && !b.framed {
		code = event.StartFailed
	}
	switch {
	case message != "":
	case b.diagnostic != nil && *b.diagnostic != "":
		message = *b.diagnostic
	case turnFailed:
		message = b.config.Agent + "'s turn failed"
	default:
		message = fmt.Sprintf("%s exited with code %d", b.config.Agent, ending.ExitCode)
	}
	cause := event.Failf(cmp.Or(code, event.AgentError), "%s", message)
	if cause.Code.Temporary() {
		if b.limit != nil && cause.Code != event.Unavailable {
			cause.RetryAt = b.limit.resetsAt
		}
		cause.RetryAt = cmp.Or(cause.RetryAt, resetTime(message, ending.Now))
	}
	return cause.WithHint(cmp.Or(f.hint, hint(cause.Code, b.config.Agent, message), cause.Hint))
}

func resetTime(message string, now time.Time) *time.Time {
	at, _ := classify.ResetTime(message, now)
	return retryTime(at)
}

// retryTime returns at in UTC, or nil if no limit could reset then.
func retryTime(at time.Time) *time.Time {
	at = at.UTC()
	if at.Year() <= 1970 || at.Year() > 9999 {
		return nil
	}
	return &at
}

// stderrEnd returns the end of standard error. Once the agent has
// printed frames its timestamped log lines are left out: healthy runs log
// errors too, and some quote tool output.
func (b *builder) stderrEnd(stderr string) string {
	var kept strings.Builder
	quoting := false
	for line := range strings.Lines(stderr) {
		stamp, _, _ := strings.Cut(line, " ")
		if strings.HasPrefix(stamp, "timestamp=") && b.config.Dialect == event.OpenCode {
			continue
		}
		if strings.Contains(line, "[UNDICI-EHPA] Warning") || strings.HasPrefix(line, "(Use `node --trace-warnings") {
			continue // Node.js 22 says this of the sandbox's proxy, ahead of whatever went wrong.
		}
		if _, err := time.Parse(time.RFC3339, stamp); err == nil && b.framed && b.config.Dialect != event.Plain {
			quoting = strings.Contains(line, "::tools::") // Codex goes on with the tool's output
		} else if !quoting || strings.HasPrefix(line, "Error: ") {
			quoting = false
			kept.WriteString(line)
		}
	}
	text := strings.TrimSpace(kept.String())
	if len(text) > maxOutput {
		text = text[len(jsonv.Cut(text, len(text)-maxOutput)):]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

const sandboxHint = "install bubblewrap (and socat for Claude Code) and allow user namespaces, or use --access full in a disposable machine"

// hint returns a remedy that is better than the code's usual one, or "".
func hint(code event.Code, agent, message string) string {
	switch {
	case code == event.Unsupported && strings.Contains(strings.ToLower(message), "sandbox"):
		return sandboxHint
	case code == event.StartFailed && versions.Lowest(agent) != "":
		return "fix what the message names; if it is a flag that you did not pass, upgrade " + agent + " to " + versions.Lowest(agent) + " or later; reins doctor checks the set-up"
	case code != event.Auth:
		return ""
	}
	return map[string]string{
		"claude": "sign in with `claude auth login`, or check ANTHROPIC_API_KEY, which overrides a login",
		"grok":   "sign in with `grok login --device-code`, or check XAI_API_KEY, which a saved login overrides",
		"codex":  "sign in with `codex login`, or check CODEX_API_KEY",
	}[agent]
}

// BlockedMark starts the last line of an agent that could not finish its task.
const BlockedMark = "REINS-BLOCKED:"

// blocked returns the cause of a turn whose final message ends with the mark, or nil.
func (b *builder) blocked() *event.Cause {
	if b.config.IgnoreBlocked || b.config.Dialect == event.Plain {
		return nil
	}
	// Models like to set such a line in bold, as code or in a fence.
	text := strings.TrimRight(orEmpty(b.outcome.final), " \t\r\n")
	text = strings.TrimRight(strings.TrimSuffix(text, "\n```"), " \t\r\n")
	line := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	if strings.Count(line, "`") == 2 && strings.HasPrefix(line, "`") && strings.HasSuffix(line, "`") {
		line = strings.Trim(line, "`")
	}
	why, marked := strings.CutPrefix(strings.TrimLeft(line, "*"), BlockedMark)
	if !marked {
		return nil
	}
	return event.Failf(event.Blocked, "%s", cmp.Or(b.clip(strings.Trim(why, "* \t")), "the agent gave up, and did not say why"))
}
