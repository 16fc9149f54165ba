package classify_test

import (
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/classify"
)

// The messages in this file are written in the manner of the vendors' and CLIs', and model-labelled.

func TestMalformedRequestNamesNoCause(t *testing.T) {
	complaints := []string{
		"messages: text content blocks must be non-empty",
		"tiny-1 does not support tools",
		"Invalid 'input[3].name': the string does not match the pattern",
		"Invalid schema for function 'get_rate_limit'",
		"tools[0].properties[credentials].items: missing field",
		"Model gpt-9: the system role is not supported",
	}
	frames := []string{"status 400: ", "status 502: ", "api_error: ", "stream disconnected before completion: "}
	for _, complaint := range complaints {
		for _, frame := range frames {
			if got, ok := classify.Text(frame + complaint); ok {
				t.Errorf("Text(%q) = %q, want no cause", frame+complaint, got)
			}
		}
	}
}

func TestEarlierComplaintHidesNoOutage(t *testing.T) {
	for _, last := range []string{"Error: fetch failed", "Error: status 503"} {
		text := "Skipping a tool, whose schema has missing types.\n" + last
		if got, _ := classify.Text(text); got != event.Unavailable {
			t.Errorf("Text(%q) = %q, want %q", text, got, event.Unavailable)
		}
	}
}

func TestQuotedWordsNameNoCause(t *testing.T) {
	for _, text := range []string{
		"TypeError: Cannot read properties of undefined (reading 'apiKey')",
		`Error: EPERM: operation not permitted, rename 'C:\Users\a\oauth_creds.json'`,
		"function a(b){if(b)return\"Rate limit reached\"}\n   ^\nError: boom",
		"(node:7) Warning: NODE_TLS_REJECT_UNAUTHORIZED is set to '0'\nError: boom",
		`{"statusCode":400,"responseHeaders":{"x-ratelimit-limit-requests":"500"}}`,
		`status 422: {"msg":"Not a string","input":[{"text":"fix the rate limit"}]}`,
		"Invalid value: 'payment required'",
		"JSON Parse error: Unexpected EOF",
	} {
		if got, ok := classify.Text(text); ok {
			t.Errorf("Text(%q) = %q, want no cause", text, got)
		}
	}
}

func TestReasonOutweighsStatus(t *testing.T) {
	for text, want := range map[string]event.Code{
		"status 402: rate limit exceeded":                                     event.RateLimit,
		"status 403: service temporarily unavailable":                         event.Unavailable,
		"status 403: the prompt is too long":                                  event.ContextOverflow,
		"status 403: you must be a named user of the subscription":            event.Auth,
		"Failed to authenticate. API Error: 403 This needs a paid plan":       event.Credit,
		"tunnel connection failed: 403 Forbidden":                             event.Unavailable,
		"407 Proxy Authentication Required":                                   event.Unavailable,
		"status 429: your account has been suspended":                         event.Auth,
		"status 429: token quota exceeded. Please retry after 20 seconds.":    event.RateLimit,
		"status 400: upstream timed out":                                      event.Unavailable,
		"ActionRequiredError: the connection was closed by the other machine": event.Unavailable,
	} {
		if got, _ := classify.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestUnfinishedResponseIsNoOutage(t *testing.T) {
	for text, want := range map[string]event.Code{
		"The model returned an empty response. This may be transient.": event.Incomplete,
		"The stream ended without a terminal finish reason":            event.Incomplete,
		"The model's tool call could not be parsed":                    event.Incomplete,
		"The response was cut off at the token limit":                  event.Incomplete,
		"The gateway returned an empty response":                       event.Unavailable,
	} {
		if got, _ := classify.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
