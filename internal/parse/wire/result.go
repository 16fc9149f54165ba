package wire

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/printable"
	"github.com/reins/reins/internal/parse/jsonv"
)

// conclude makes the result from the facts, and emits the last events.
func (b *builder) conclude(ending Ending) event.Result {
	b.actor, b.secretSeen = "", true // facts may hold secrets that no one line did
	if ending.Now.IsZero() {
		ending.Now = time.Now()
	}
	stderr := ending.Stderr
	if ending.Lingered {
		ending.ExitCode, ending.Stderr = 0, ""
	}
	if b.config.Dialect == event.Codex || b.config.Dialect == event.CodexAppServer { // Its sandbox can fail before it reports a command.
		b.sandboxFault = cmp.Or(b.sandboxFault, sandboxFault(stderr))
	}
	cause := b.verdict(ending)
	for i, d := range b.denials {
		if cause == nil || cause.Code != event.Denied || i != b.lastDenial() {
			b.warn(d.message)
		}
	}

	if cause == nil && b.unanswered() {
		b.warn("the turn ended without an answer from the model")
	}

	result := event.NewResult()
	result.Agent = new(b.config.Agent)
	result.Model = orNil(b.clean(cmp.Or(b.model, b.config.Model)))
	if b.sessionID == nil && b.config.SessionID != "" && b.advances > 0 {
		b.sessionID = &b.config.SessionID
	}
	result.SessionID = b.cleanPtr(b.sessionID)
	result.Summary = b.summary
	result.Diagnostic = b.cleanPtr(b.diagnostic)
	result.Warnings = append(result.Warnings, b.warnings...)
	result.Spend = b.spending.spend()
	switch {
	case b.neverStarted(ending):
		result.Spend.Complete = true
	case b.announced, ending.Stopped != nil && b.tasks.len() > 0:
		result.Spend.Complete = false
	}
	if cause != nil {
		cause.Message = b.clean(cause.Message)
		result.Fail(cause)
	} else {
		result.FinalMessage = b.cleanPtr(b.outcome.final)
		result.KilledWork = append(result.KilledWork, b.killedWork...)
	}
	if ending.Amend != nil {
		ending.Amend(&result)
		// What it adds may come from the agent's own files.
		result.FinalMessage = b.cleanPtr(result.FinalMessage)
		if result.Cause != nil {
			result.Cause.Message = b.clean(result.Cause.Message)
		}
		for i := range result.Warnings {
			text := b.clean(result.Warnings[i])
			result.Warnings[i] = text
			if !slices.Contains(b.warnings, text) {
				b.emit(event.KindWarning, "", text).Progress = printable.Line("warning: " + text)
			}
		}
	}
	result.Attempts = []event.Attempt{b.attempt(&result)}
	b.done(&result)
	return result
}

func (b *builder) cleanPtr(text *string) *string {
	if text == nil {
		return nil
	}
	return new(b.clean(*text))
}

// neverStarted reports whether the supervisor gave up before there was an agent to spend anything.
func (b *builder) neverStarted(ending Ending) bool {
	if ending.Stopped == nil || b.framed || b.advances > 0 {
		return false
	}
	exit := ending.Stopped.ExitCode()
	return exit == 2 || exit == 3
}

func (b *builder) attempt(result *event.Result) event.Attempt {
	attempt := event.Attempt{
		Agent: b.config.Agent, Reason: event.ReasonStart, Status: result.Status,
		Model: orEmpty(result.Model), SessionID: orEmpty(result.SessionID), Turns: b.turns, Spend: result.Spend,
	}
	if result.Cause != nil {
		attempt.Cause = result.Cause.Code
	}
	if l := &b.spending; l.session.known() {
		total := l.session
		if total.hasCost { // A cost that an amendment added will be in the agent's next total.
			total.cost += max(result.Spend.Cost()-l.spend().Cost(), 0)
		}
		attempt.SessionTotal = total.spend(l.since.zero() && !b.announced)
	} else if spend := result.Spend; spend.Complete && spend.Tokens() == 0 && spend.Cost() == 0 {
		attempt.SessionTotal = b.config.Baseline // the session is as it was
	}
	return attempt
}

// done emits the attempt's last event, which quotes the answer or the cause.
func (b *builder) done(result *event.Result) {
	output := orEmpty(result.FinalMessage)
	if result.Cause != nil {
		output = result.Cause.Message
	}
	text := b.config.Agent + " " + string(result.Status)
	if first, _, _ := strings.Cut(strings.TrimSpace(output), "\n"); first != "" {
		text += ": " + jsonv.Cut(strings.TrimSpace(first), maxOutput)
	}
	b.emit(event.KindDone, "", text).Status = result.Status
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
