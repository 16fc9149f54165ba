package classify

import (
	"cmp"
	"strings"
	"sync"
	"unicode"

	"github.com/reins/reins/event"
)

// exactCodes are the vendors' and CLIs' error codes that have one cause, whatever
// status and sentence come with them. They are matched as whole names, in their
// own case, so that prose and the operating system's errors are not taken for them.
var exactCodes = map[event.Code][]string{
	event.Auth: {
		"account_on_hold oauth_org_not_allowed cloud_credential_error",                                                                               // Anthropic
		"invalid_api_key invalid_organization account_deactivated deactivated_workspace unsupported_country_region_territory",                        // OpenAI
		"refresh_token_expired refresh_token_reused refresh_token_invalidated token_expired token_invalidated token_revoked chatgpt_account_missing", // Codex
		"invalid_grant invalid_client unauthorized_client invalid_rapt insufficient_scope",                                                           // OAuth
		"API_KEY_INVALID API_KEY_SERVICE_BLOCKED ACCESS_TOKEN_SCOPE_INSUFFICIENT CONSUMER_INVALID CONSUMER_SUSPENDED",                                // Google
		"SERVICE_DISABLED VALIDATION_REQUIRED",
		"FatalAuthenticationError IneligibleTierError ProjectIdRequiredError AccountSuspendedError ValidationRequiredError", // Gemini CLI
		"ExpiredToken ExpiredTokenException UnrecognizedClientException InvalidSignatureException IncompleteSignature",      // AWS
		"InvalidClientTokenId CredentialsProviderError",
		"AuthenticationTypeDisabled CredentialUnavailableError", // Azure
		"InvalidApiKey Workspace.AccessDenied",                  // DashScope
		"ProviderAuthError AI_LoadAPIKeyError",                  // OpenCode
	},
	event.Credit: {
		"credits_required enforced_spend_limit_reached",                                                                      // Anthropic
		"credit_balance_exhausted organization_spend_limit_exceeded project_spend_limit_exceeded billing_hard_limit_reached", // OpenAI
		"billing_not_active usage_not_included",
		"BILLING_DISABLED INVALID_PAYMENT_INSTRUMENT",                                                                                      // Google, AWS
		"Arrearage PrepaidBillOverdue PostpaidBillOverdue CommodityNotPurchased AllocationQuota.FreeTierOnly",                              // DashScope
		"billing_not_configured additional_spend_limit_reached overage_limit_reached",                                                      // GitHub
		"CreditsError insufficient_user_quota budget_exceeded InvalidSubscription ExceededBudget AccountOverdueError insufficient_balance", // gateways
	},
	event.UsageLimit: {
		"usage_limit_reached", // Codex
		"QUOTA_EXHAUSTED",     // Google
		"user_weekly_rate_limited session_quota_exceeded", // GitHub
		"FreeUsageLimitError GoUsageLimitError",           // OpenCode
	},
	event.RateLimit: {
		"Throttling.RateQuota Throttling.BurstRate Throttling.Concurrency limit_requests limit_burst_rate", // DashScope
		"user_model_rate_limited agent_mode_limit_exceeded integration_rate_limited",                       // GitHub
	},
	event.Unavailable: {
		"overloaded_error server_is_overloaded",                                                 // Anthropic, OpenAI
		"MODEL_CAPACITY_EXHAUSTED NoCapacity ModelNotReadyException",                            // Google, Azure, AWS
		"provider_overloaded provider_unavailable upstream_unavailable engine_overloaded_error", // gateways
	},
	event.UnknownModel: {
		"model_not_found model_not_supported unsupported_api_for_model unavailable_model unknown_model", // OpenAI, GitHub
		"DeploymentNotFound FTUFormNotFilled",                               // Azure, AWS
		"ModelNotFound Model.AccessDenied",                                  // DashScope
		"ModelNotFoundError ProviderModelNotFoundError AI_NoSuchModelError", // Gemini CLI, OpenCode
	},
	event.ContextOverflow: {
		"prompt_too_long request_too_large model_context_window_exceeded",                             // Anthropic
		"context_length_exceeded context_too_large",                                                   // OpenAI
		"model_max_prompt_tokens_exceeded tokens_limit_reached",                                       // GitHub
		"ContextOverflowError ContextWindowExceededError payload_too_large exceed_context_size_error", // OpenCode, gateways
	},
	event.Unsupported: {"FatalSandboxError claude_code_version_too_old"},
	event.Refused: {
		"content_filter content_policy_violation cyber_policy misalignment_policy_violation moderation_blocked",                          // OpenAI
		"ResponsibleAIPolicyViolation guardrail_intervened",                                                                              // Azure, AWS
		"PROHIBITED_CONTENT RECITATION BLOCKLIST SAFETY_BLOCKED RECITATION_BLOCKED",                                                      // Google
		"DataInspectionFailed data_inspection_failed IPInfringementSuspect",                                                              // DashScope
		"ContentFilterError new_sensitive SensitiveContentDetected InputTextSensitiveContentDetected OutputTextSensitiveContentDetected", // OpenCode, MiniMax, Ark
	},
}

// statusCodes are the error codes that say no more than an HTTP status does.
// They stand in for it where a CLI prints the code alone.
var statusCodes = map[int][]string{
	400: {"invalid_request_error INVALID_ARGUMENT FAILED_PRECONDITION ValidationException InvalidParameter invalid_parameter_error BadRequestError"},
	401: {"authentication_error UNAUTHENTICATED AuthenticationError UnauthorizedError"},
	402: {"billing_error payment_required"},
	403: {"permission_error permission_denied PERMISSION_DENIED AccessDeniedException AccessDenied PermissionDeniedError ForbiddenError forbidden_error Forbidden"},
	404: {"not_found_error NOT_FOUND ResourceNotFoundException"},
	429: {
		"rate_limit_error rate_limit_exceeded rate_limited insufficient_quota RESOURCE_EXHAUSTED RetryableQuotaError TerminalQuotaError",
		"ThrottlingException ServiceQuotaExceededException RateLimitReached RateLimitError model_cooldown",
	},
	500: {
		"api_error timeout_error server_error service_unavailable_error UNAVAILABLE DEADLINE_EXCEEDED InternalServerError ServiceUnavailableError",
		"InternalServerException InternalFailure ServiceUnavailableException ModelTimeoutException ModelStreamErrorException ModelServiceFailed",
		"APITimeoutError BadGatewayError stream_read_error INTERNAL",
	},
}

// A meaning is what an error code says: a cause, or else a status.
type meaning struct {
	cause  event.Code
	status int
}

var meanings = sync.OnceValue(func() map[string]meaning {
	all := map[string]meaning{}
	add := func(lines []string, m meaning) {
		for code := range strings.FieldsSeq(strings.Join(lines, " ")) {
			all[code] = m
		}
	}
	for cause, lines := range exactCodes {
		add(lines, meaning{cause: cause})
	}
	for status, lines := range statusCodes {
		add(lines, meaning{status: status})
	}
	return all
})

// addCodes notes what the error codes in text mean. A code may
// be one part or two of a dotted name, such as InternalError.Algo.DataInspectionFailed.
func (p *passage) addCodes(text string) {
	endsName := func(r rune) bool { return r != '_' && r != '.' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for name := range strings.FieldsFuncSeq(text, endsName) {
		previous := ""
		for part := range strings.SplitSeq(name, ".") {
			m := cmp.Or(meanings()[previous+"."+part], meanings()[part])
			p.coded = cmp.Or(m.cause, p.coded)
			p.impliedStatus = cmp.Or(m.status, p.impliedStatus)
			previous = part
		}
	}
}
