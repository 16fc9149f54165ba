package classify

import (
	"strings"

	"github.com/reins/reins/event"
)

// A concept lists the ways to say one thing, between bars. Each is whole words,
// unless a final star lets its last word run on.
type concept string

// in reports whether the output of [words] expresses c.
func (c concept) in(text string) bool {
	for phrase := range strings.SplitSeq(string(c), "|") {
		phrase, open := strings.CutSuffix(phrase, "*")
		for at := 1; phrase != "" && at < len(text); at++ {
			next := strings.Index(text[at:], phrase)
			if next < 0 {
				break
			}
			at += next
			if text[at-1] == ' ' && (open || text[at+len(phrase)] == ' ') {
				return true
			}
		}
	}
	return false
}

// A family is a set of concepts that name a cause when one clause has them all.
type family struct {
	code event.Code
	all  []concept
	// unless rules a clause out.
	unless concept
	// context must be somewhere in the text too.
	context concept
	// finalOnly marks wording that healthy runs log.
	finalOnly bool
}

func (f family) matches(clause string) bool {
	for _, c := range f.all {
		if !c.in(clause) {
			return false
		}
	}
	return !f.unless.in(clause)
}

const (
	spent   concept = "hit|reach*|exceed*|exhaust*|out of|used up|used all|used your|deplet*|over your|over the|no remaining|no more|none left|no quota"
	absent  concept = "not found|not exist|doesnt exist|no such|unknown|could not find|couldnt find|cannot find|unable to find|no longer exists"
	tooBig  concept = "too long|too large|too big|exceed*|overflow*|longer than|larger than|greater than"
	money   concept = "credit|credits|balance|funds|wallet|prepaid"
	quota   concept = "limit|limits|quota|quotas|allowance|allocation|cap"
	session concept = "session|sessions|conversation|thread|rollout|chat"
	secret  concept = "api key|apikey|subscription key|access key|access token|auth token|refresh token|security token|session token|credential*|bearer|oauth|login|jwt"
	brief   concept = "per min*|per second|per sec|rpm|tpm|itpm|otpm|qps|concurren*"
	window  concept = "hour|hourly|day|daily|week|weekly|month|monthly|rpd|tpd"
	// offer is advice on getting more, which says nothing of what ran out.
	offer concept = "purchase more|buy more|to purchase|to buy|for higher|for more"
	// local is a limit of the machine or of the CLI.
	local concept = "disk|file|files|recursion|memory|heap|stack|depth|size limit|retry limit|time limit|output|inotify|watchers|" +
		"buffer|storage|process|listeners|redirect*|character*|line|lines|turn|turns|step|steps|tool|tools|image|images|loop|edquot"
)

// families is in order of precedence: the first that matches decides.
var families = []family{
	{code: event.Busy, all: []concept{session, "active writer|locked|another process|another instance|is busy|already running|already active"}},
	// An id that was used before is a wrong call, which no waiting will fix.
	{code: event.StartFailed, all: []concept{"session id", "already in use|already exists"}},
	{code: event.UnknownSession, finalOnly: true, all: []concept{session, absent + "|no conversation|no rollout|no session|no thread|no previous|no saved|invalid session id*"},
		unless: "method|model|token|error unknown|unknown error|option|argument|flag|field|parameter|variant|command|chat completion*"},
	{code: event.Unsupported, finalOnly: true, all: []concept{"sandbox*|bwrap|bubblewrap|landlock|seatbelt|seccomp",
		"unavailable|not available|not installed|not supported|unsupported|missing|could not|couldnt|cannot|unable|fail*|not permitted|no permissions|not found|refusing"},
		unless: "argument|option"},
	{code: event.StartFailed, finalOnly: true, all: []concept{"unknown option*|unknown argument*|unknown flag|unknown command|unexpected argument|unrecognized option|" +
		"unrecognized argument*|unrecognized subcommand|invalid option|flag provided but|required arguments|cannot be used with|no prompt provided|inside another"}},
	{code: event.StartFailed, finalOnly: true, all: []concept{"untrusted|not trusted|a trusted|trust required", "directory|folder|workspace|project"}},
	{code: event.StartFailed, finalOnly: true, all: []concept{"as root|sudo|root privileges", "cannot|refus*|not allowed|must not"}},

	{code: event.MaxTurns, all: []concept{"max turns|maximum turns|number of turns|turn limit|session turns|max steps|step limit", spent + "|error"}},
	{code: event.Budget, all: []concept{"max budget|maximum budget|usd budget", spent + "|error"}, unless: "team|key|user"},
	{code: event.Refused, all: []concept{"safeguards|usage policy|usage policies|content policy|content filter*|content management policy|safety|moderation|prohibited content|cybersecurity|guardrail*",
		"flagged|violat*|block*|trigger*|filtered|reject*|refus*|declin*"}},

	// A request larger than a whole minute's allowance never gets through.
	{code: event.ContextOverflow, all: []concept{"request too large"}},
	{code: event.UsageLimit, all: []concept{quota, "per day|daily|rpd|tpd"}, unless: local + "|spend*", context: spent},
	{code: event.RateLimit, all: []concept{quota + "|too many", brief}, unless: local},
	{code: event.RateLimit, all: []concept{"current quota|quota exceeded"}, context: "retry in|retry delay"},
	{code: event.ContextOverflow, all: []concept{"context window|context length|context limit|context size|maximum context|prompt length|input length|token count",
		tooBig + "|" + spent + "|maximum|full"}, unless: "rate limit|quota"},
	{code: event.ContextOverflow, all: []concept{"prompt budget|context budget|input budget|prompt token budget|input token budget|prompt token limit|input token limit",
		tooBig + "|" + spent + "|not fit|doesnt fit"}, unless: "rate limit|quota|resets|" + window + "|" + money},
	{code: event.ContextOverflow, all: []concept{"prompt|input|conversation|context|request|payload|messages|history", "too long|too large|too big|overflow*"}, unless: "argument list|took|taking"},
	{code: event.ContextOverflow, all: []concept{"prompt|input|conversation|messages", tooBig, "tokens|length|token limit"}, unless: "rate limit|quota|output|credits"},
	{code: event.ContextOverflow, all: []concept{"input length|input tokens|prompt tokens|total tokens|tokens in request|seq len|sequence length",
		"more than|less than|at most|should be|must be"}, unless: "rate limit|quota|credits"},

	{code: event.UsageLimit, all: []concept{money + "|spend*|budget|usage", spent}, unless: local + "|rate limit", context: "resets|will reset|try again at"},
	{code: event.Credit, all: []concept{money, "too low|insufficient|not enough|enough credits|exhaust*|deplet*|out of|used all|used up|no credits|negative|requires more|expired|doesnt include|not include|any credits|required"}},
	{code: event.Credit, all: []concept{"spend*|budget|billing|" + money, spent}, unless: local + "|rate limit|usage limit|thinking|retry|token budget|" + offer},
	{code: event.Credit, all: []concept{"insufficient quota|payment required|billing error|plan and billing|add funds|past due|payment method|out of usage|out of extra usage"}},
	{code: event.Credit, all: []concept{"bill|billing|payment|subscription|trial", "disabled|not active|inactive|not enabled|issue with|payment failed|overdue|expired|ended|lapsed"}},
	{code: event.Credit, all: []concept{"usage", "disabled|set to 0"}, unless: "statistics|stats|data|reporting|tracking"},
	{code: event.UsageLimit, all: []concept{quota, spent, window + "|usage|session|plan|subscription|free|premium|tier"}, unless: local + "|rate limit|rate limits"},
	{code: event.UsageLimit, all: []concept{"rate limit", spent, window}, unless: "try again|retry|wait"},
	{code: event.RateLimit, all: []concept{"rate limit*|ratelimit*|too many requests|too many tokens|too quickly|slow down|throttl*|limiting requests"},
		unless: "approaching|remaining|fetch|allowed|event|type error|undefined"},
	{code: event.RateLimit, all: []concept{"resource exhausted|resource has been exhausted"}, unless: local},
	{code: event.UsageLimit, all: []concept{"your|youve|you have|youre|you are", quota + "|capacity|usage", spent}, unless: local},
	{code: event.UsageLimit, all: []concept{"quota|allowance", spent}, unless: local},
	{code: event.UsageLimit, all: []concept{"limit", spent}, unless: local, context: "resets|will reset"},
	{code: event.Credit, all: []concept{"upgrade to|requires|only available", "plan|subscription"}, unless: offer},

	{code: event.UnknownModel, all: []concept{"unknown model|invalid model|unsupported model|unrecognized model|no such model|not a valid model|no endpoints found|cannot use this model|issue with the selected model"}, finalOnly: true, unless: "output|response"},
	{code: event.UnknownModel, finalOnly: true, all: []concept{"model|models|deployment", "not found|not exist|doesnt exist|not supported|isnt supported|not available|isnt available|no longer|deactivated|deprecated|decommissioned|retired|not have access|dont have access|no access|is invalid"},
		unless: "metadata|parameter|temporarily|currently|right now|tool|tools|image*|file|with this model|for this model|by this model"},

	{code: event.Auth, all: []concept{"not logged in|not signed in|logged out|signed out|not authenticated|unauthenticated|unauthorized|unauthorised|reauthenticat*|re authenticat*|invalid grant|" +
		"sign in again|log in again|login again|please log in|please login|please sign in|run login|auth method"}, unless: "switch to"},
	{code: event.Auth, all: []concept{"auth|authenticat*|authoriz*|login|sign in", "fail*|error|required|invalid|missing|expired|no authentication|no auth|unable|could not"}},
	{code: event.Auth, all: []concept{secret, "invalid|incorrect|not valid|expired|revoked|missing|rejected|not set|not found|no api key|no credentials|refreshed|required|could not load|unable to locate|leaked|disabled"},
		unless: "property|schema"},
	{code: event.Auth, all: []concept{"key|token", "expired|revoked|key rejected|token rejected|invalid token|token is invalid"}, unless: "syntax|json|cache|page"},
	{code: event.Auth, all: []concept{"session expired|session has expired|missing environment variable"}},
	{code: event.Auth, all: []concept{"account|organization|organisation|org", "disabled|suspended|deactivated|banned|not have access"}},

	{code: event.Unavailable, all: []concept{"overload*|at capacity|over capacity|no capacity|high demand|high load|heavy load|service unavailable|temporarily unavailable|currently unavailable|" +
		"server error|bad gateway|gateway time*|no healthy upstream|upstream connect|outage|under maintenance|model not ready|model is not ready"}, unless: "resource temporarily|type error"},
	{code: event.Unavailable, finalOnly: true, all: []concept{"econnreset|econnrefused|etimedout|enotfound|eai again|enetunreach|ehostunreach|socket hang up|fetch failed|error sending request|" +
		"network error|network is unreachable|dns error|name resolution|no such host|stream disconnected|unable to connect|cannot connect|could not connect|failed to connect"}},
	{code: event.Unavailable, finalOnly: true, all: []concept{"connection|socket|stream", "reset|refused|dropped|closed|lost|failed|connection error|terminated|interrupted"}, unless: "stdin|stdout|permission"},
	{code: event.Unavailable, finalOnly: true, all: []concept{"request|connect*|api|stream|response|upstream|server|service", "timed out|timeout|deadline exceeded|took too long|not respond*"}, unless: "command|tool|shell|permission|set|invalid"},
}
