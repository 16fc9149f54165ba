// Package classify reads the cause of a failure, and the time at which a limit
// resets, from text that an agent's CLI wrote. It must never be given a model's
// prose or a tool's output, which may quote any error.
//
// The evidence for a cause is, from the strongest: an error code that has one
// meaning, an HTTP status, wording, and the topic of a complaint.
// A status limits what wording can mean.
package classify

import (
	"cmp"
	"slices"
	"strings"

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
	whole := strings.Join(p.clauses, "")
	hasBadField := badField.in(whole)
	isMalformed := hasBadField || p.hasBadPart
	// Some gateways pass on a refusal, or a malformed request, as a fault of their own.
	if p.coded != "" && (p.coded != event.Unavailable || !isMalformed) {
		return p.coded
	}
	if status < 400 || status >= 500 && p.status != 0 {
		status = p.status
	}
	status = cmp.Or(status, p.impliedStatus)
	if status >= 500 && isMalformed {
		status = 400
	}
	usual, refinements := statusCauses(status)
	for _, f := range slices.Concat(families...) {
		if status != 0 && (f.withoutStatus || !slices.Contains(refinements, f.code)) {
			continue
		}
		if p.logged && f.finalOnly || f.vague && (isMalformed || usual != "" && status != 403) {
			continue
		}
		// A complaint about a field quotes the request, whose words say nothing of the account.
		if hasBadField && (f.code == event.Auth || f.code.Temporary()) {
			f.unless += "|" + badField
		}
		if slices.ContainsFunc(p.clauses, f.matches) && (f.context == "" || f.context.in(whole)) && !f.elsewhere.in(whole) {
			return f.code
		}
	}
	// The model is all that a request names, but a wrong base URL gives 404 too.
	const wrongAddress concept = "on route|no route|endpoint not found|page not found|provider id|invalid url|no handler|your url|upstream status|that support"
	if status == 404 && (model + "|entity|for account").in(whole) && !wrongAddress.in(whole) {
		return event.UnknownModel
	}
	return usual
}

// statusCauses returns what a status means alone, and what wording can make of it.
func statusCauses(status int) (usual event.Code, refinements []event.Code) {
	refinements = []event.Code{event.Credit, event.UsageLimit}
	switch status {
	case 401:
		return event.Auth, append(refinements, event.UnknownModel, event.Unavailable, event.ContextOverflow)
	case 402:
		return event.Credit, append(refinements, event.RateLimit, event.UnknownModel)
	case 403:
		return event.Auth, append(refinements, event.Auth, event.RateLimit, event.UnknownModel, event.Refused, event.Unsupported, event.Unavailable, event.ContextOverflow)
	case 429:
		return event.RateLimit, append(refinements, event.RateLimit, event.ContextOverflow, event.Unavailable, event.UnknownModel, event.Auth, event.Refused)
	case 413:
		return event.ContextOverflow, nil
	case 426:
		return event.Unsupported, nil
	case 451:
		return event.Refused, []event.Code{event.Auth}
	}
	// Gateways pass any refusal on under a status of their own choosing.
	refinements = append(refinements, event.RateLimit, event.UnknownModel, event.ContextOverflow, event.Refused, event.Unavailable, event.Incomplete)
	// Under a 503 they speak of their own accounts' keys, and the user's key is sound.
	if status != 503 {
		refinements = append(refinements, event.Auth)
	}
	if status == 407 || status == 408 || status == 499 || status >= 500 {
		return event.Unavailable, refinements
	}
	return "", append(refinements, event.UnknownSession, event.Busy, event.Unsupported)
}
