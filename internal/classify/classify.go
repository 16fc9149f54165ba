// Package classify reads the cause of a failure, and the time at which a limit
// resets, from text that an agent's CLI wrote. It must never be given a model's
// prose or a tool's output, which may quote any error.
package classify

import (
	"slices"

	"github.com/reins/reins/event"
)

// Text returns the cause that an error message or a process's standard error
// names, if it names one.
func Text(text string) (event.Code, bool) { return Status(0, text) }

// Status returns the cause of an HTTP status, refined by the text that came
// with it. A status below 400 is no evidence, and leaves the text to decide.
func Status(httpStatus int, text string) (event.Code, bool) {
	for _, p := range read(text) {
		if code := p.cause(httpStatus); code != "" {
			return code, true
		}
	}
	return "", false
}

func (p *passage) cause(status int) event.Code {
	if status < 400 {
		status = p.status
	}
	usual, refinements := meaning(status)
	whole := p.whole()
	for _, f := range families {
		if status != 0 && !slices.Contains(refinements, f.code) || p.logged && f.finalOnly {
			continue
		}
		if (f.context == "" || f.context.in(whole)) && slices.ContainsFunc(p.clauses, f.matches) {
			return f.code
		}
	}
	if status == 404 && concept("model|models|deployment").in(whole) {
		return event.UnknownModel
	}
	return usual
}

// meaning returns what a status means alone, and what wording can make of it.
func meaning(status int) (usual event.Code, refinements []event.Code) {
	refinements = []event.Code{event.Credit, event.UsageLimit}
	switch status {
	case 401:
		return event.Auth, append(refinements, event.UnknownModel)
	case 402:
		return event.Credit, refinements
	case 403:
		return event.Auth, append(refinements, event.RateLimit, event.UnknownModel, event.Refused)
	case 429:
		return event.RateLimit, append(refinements, event.RateLimit, event.ContextOverflow)
	case 413:
		return event.ContextOverflow, nil
	}
	// Gateways pass any refusal on under a status of their own choosing.
	refinements = append(refinements, event.RateLimit, event.Auth, event.UnknownModel, event.ContextOverflow, event.Refused)
	if status == 408 || status >= 500 {
		return event.Unavailable, refinements
	}
	return "", append(refinements, event.UnknownSession, event.Busy, event.Unavailable)
}
