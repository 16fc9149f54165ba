package classify_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/classify"
)

func TestMessagesFromBugReports(t *testing.T) {
	reports := matches(t, "testdata/reports.tsv", `(?m)^(\w+)\t(\S+)\t(.+)$`)
	if len(reports) == 0 {
		t.Fatal("no reports were read")
	}
	for _, report := range reports {
		got, _ := classify.Text(strings.ReplaceAll(report[3], `\n`, "\n"))
		if want := event.Code(report[1]); cmp.Or(got, event.AgentError) != want {
			t.Errorf("%s: Text(%q) = %q, want %q", report[2], report[3], got, want)
		}
	}
}

// The words that CLIs and gateways put around every reason must not mix with it.
func TestFrameChangesNoCause(t *testing.T) {
	frames := []string{
		"Model call failed: %s (Request ID: 1A:2B)",
		"Request session/prompt failed with message: %s",
		"Error from provider (Acme): Upstream request failed: %s",
		"Failed to get response from the AI model; retried 5 times (total retry wait time: 6 seconds) Last error: %s",
		"unexpected status 400 Bad Request: %s",
		`API Error: 400 {"type":"error","error":{"type":"invalid_request_error","message":"%s"}}`,
	}
	reasons := map[string]event.Code{
		"Your account does not have access":       event.Auth,
		"Your IP is not allowed":                  event.Auth,
		"The team's budget has been exceeded":     event.Credit,
		"You have reached your weekly rate limit": event.UsageLimit,
		"You have exceeded your rate limit":       event.RateLimit,
		"The server is busy":                      event.Unavailable,
		"The chat was flagged by a safety check":  event.Refused,
	}
	for reason, want := range reasons {
		for _, frame := range frames {
			text := fmt.Sprintf(frame, reason)
			if got, _ := classify.Text(text); got != want {
				t.Errorf("Text(%q) = %q, want %q", text, got, want)
			}
		}
	}
}

func TestReasonOutweighsNameOfStatus(t *testing.T) {
	for text, want := range map[string]event.Code{
		"status 429 Too Many Requests: you have hit your usage limit": event.UsageLimit,
		"status 402 Payment Required: your weekly limit is used up":   event.UsageLimit,
		"status 401 Unauthorized: No provider available":              event.Unavailable,
		"status 404 Not Found: the conversation has a stray item":     "",
	} {
		if got, _ := classify.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
	if got, _ := classify.Status(502, "the upstream said 429 Too Many Requests"); got != event.RateLimit {
		t.Errorf("a 429 inside a 502 is %q", got)
	}
}
