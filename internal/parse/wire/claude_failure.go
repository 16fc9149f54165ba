package wire

import (
	"cmp"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// This file reads the fields in which Claude Code says why a turn failed.

const (
	hookHint    = "a hook in Claude Code's settings stopped it; satisfy the hook or change it"
	cloudHint   = "refresh the credentials of the cloud provider or gateway that Claude Code uses, and check that they may use the model"
	accountHint = "the account or its organisation does not allow this; follow the message or ask the admin, since signing in again will not help"
)

// requestFailure reads Claude Code's class of error, and the HTTP status if there was one.
func requestFailure(class, status jsonv.Value) failure {
	var f failure
	switch string(class.Word()) {
	case "authentication_failed":
		f.status = 401
	case "rate_limit":
		f.status = 429
	case "server_error", "overloaded":
		f.status = 500
	case "billing_error":
		f.code = event.Credit
	case "model_not_found":
		f.code = event.UnknownModel
	case "max_output_tokens":
		f.code = event.Incomplete
	case "account_on_hold", "verification_required", "oauth_org_not_allowed":
		f = failure{code: event.Auth, hint: accountHint}
	case "cloud_credential_error":
		f = failure{code: event.Auth, hint: cloudHint}
	}
	if code, ok := status.Count(); ok {
		f.status = int(code)
	}
	return f
}

// refine applies the finer kind of error that a frame may give in api_error.
func (f *failure) refine(frame jsonv.Value) {
	params := frame.Get("api_error_params")
	switch string(frame.Get("api_error").Word()) {
	case "model_requires_usage_credits", "long_context_credits_required", "consent_unanswered":
		f.code = event.Credit
		f.hint = "this model needs usage credits; turn them on, or choose another with --model"
	case "provider_credentials", "gateway_signin_required", "gateway_session_expired":
		f.code = event.Auth
		f.hint = cloudHint
		if params.Get("remedy").Is("model_access") {
			f.code = event.UnknownModel
			f.hint = "enable the model for this cloud account and region, or choose another with --model"
		}
	case "api_key_auth_disabled", "org_disabled_credential", "invalid_credential_header":
		f.code = event.Auth
	case "empty_completion":
		f.code = event.Incomplete
	case "max_output_tokens":
		if params.Get("cut").Is("context_window") {
			f.code = event.ContextOverflow
		}
	}
}

// terminalFailure reads why the turn ended, and reports false if it ran to its end.
func terminalFailure(reason jsonv.Value) (failure, bool) {
	f := failure{message: "the turn stopped early: " + reason.Prefix(maxName)}
	switch string(reason.Word()) {
	case "", "completed":
		return failure{}, false
	case "prompt_too_long", "blocking_limit", "rapid_refill_breaker":
		f.code = event.ContextOverflow
	case "hook_stopped", "stop_hook_prevented", "tool_deferred":
		f.code = event.Denied
		f.hint = hookHint
	case "max_turns":
		f.code = event.MaxTurns
	case "budget_exhausted":
		f.code = event.Budget
	case "structured_output_retry_exhausted":
		f.code = event.BadOutput
	case "aborted_tools", "aborted_streaming":
		f.code = event.Incomplete
	case "api_error", "model_error", "image_error", "turn_setup_failed": // the failed request has the evidence
	default:
		f.fallback = event.Incomplete
	}
	return f, true
}

// explain adds the structured evidence for a failed turn.
func (c *claude) explain(o *outcome, f jsonv.Value) {
	reason, startup := f.Get("terminal_reason"), f.Get("startup_failure_reason")
	terminal, _ := terminalFailure(reason)
	switch {
	case o.code != "":
	case reason.Is("aborted_tools"), reason.Is("aborted_streaming"):
		o.code = terminal.code
		o.message = "the turn was interrupted: " + cmp.Or(o.message, reason.Str())
	case terminal.code != "":
		o.code, o.hint = terminal.code, terminal.hint
	case startup.Is("resume_target_not_found"):
		o.code = event.UnknownSession
	case startup.Is("sandbox_required_unavailable"):
		o.code = event.Unsupported
	case startup.IsString():
		o.fallback = event.StartFailed
	case f.Get("api_error").Is("usage_limit_reached"):
		o.status = 429
		c.b.limit = cmp.Or(c.b.limit, &limit{})
		c.b.limit.brief = false
	}
	why := *cmp.Or(c.apiError, &failure{})
	if why.code == "" {
		why.refine(f)
	}
	if o.code == "" {
		o.code, o.hint = why.code, why.hint
	}
	o.status = cmp.Or(o.status, why.status)
	o.message = cmp.Or(o.message, why.message, terminal.message)
	o.fallback = cmp.Or(o.fallback, terminal.fallback)
	if status, ok := f.Get("api_error_status").Count(); ok {
		o.status = int(status)
	}
}
