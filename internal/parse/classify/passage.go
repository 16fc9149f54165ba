package classify

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/reins/reins/event"
)

// A passage is text reduced to what can name a cause.
type passage struct {
	// clauses hold lower-case words, each with a space on either side.
	clauses []string
	// status is the last HTTP error status that the text gave.
	status int
	// coded and impliedStatus are what the text's last error codes mean.
	coded         event.Code
	impliedStatus int
	// hasBadPart marks a complaint about a part of the request, with no other error after it.
	hasBadPart bool
	// logged marks log records and warnings, which healthy runs print too.
	logged bool
}

type linePatterns struct{ escape, stack, level, link, flag, statusName, frame, signIn, field, opaque, modelID, stop, status *regexp.Regexp }

var patterns = sync.OnceValue(func() linePatterns {
	const (
		failure = `([45]\d\d)`
		// common is for the places where another number may stand.
		common = `(40[0-578]|41[03]|42[269]|451|499|50[0234]|52\d|530)`
	)
	statuses := []string{
		// After a label: "HTTP 503", "status_code=429".
		`\b(?:http(?:/[\d.]+)?|(?:http|response|error)?[ _]?(?:status|code)(?:[ _]?code)?|(?:\w*api_?|http)?error|returned|responded with|provider)["':=( ]+` + failure + `(?:$|[^\w.:-]|[.:](?:\D|$))`,
		// After a request: "GET /config -> 400".
		`(?:->|→) ` + common + `\b`,
		// In brackets: "(429)", "<400>".
		`[(<]` + failure + `[)>]`,
		`(?:^|\s)\[` + common + `\]`,
		// Before its name or a body: "502 Bad Gateway".
		`(?:^|[\s\[(])` + failure + `:? (?:bad |request entity|internal server|service unav|gateway time|overloaded|status code|\{)`,
		// As the reason for a failure: "Failed to list models: 403".
		`\bfail(?:ed|ure)\b[^:]*(?::| with) ` + common + `(?:$|[\s"',)])`,
		// Before a sentence, as the vendors' SDKs write it: "401 User not found".
		`(?:^|[:|] |["'])` + common + `:? (?-i:[A-Z"<\p{Han}])`,
		// Before a sentence in lower case, or its source: "503: try later", "got 429 from the API".
		`^` + common + `:\D`,
		`^(40[1-3]|413|429|50[234]|529) [a-z]`,
		`\b(?:got|received) ` + common + ` from\b`,
	}
	return linePatterns{
		escape: regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`),
		// A crash prints its stack and a line of the CLI's source, and Node prints notices of its own.
		stack: regexp.MustCompile(`^\s+(at |File ")|^\s*\d+: +(0x|\S+::)|^\s*\d+ \| |\)(=>)?\{(let|const|var|return|if)\b|^\(node:\d+\) `),
		level: regexp.MustCompile(`(?i)^(?:\W*(\d[\d:./TZ+ -]{7,}\W*)?(trace|debug|info|notice|warn|warning|error)\b(\s+\d{4}-)?)?`),
		// A link to a page on rate limits stands for the word "ratelink", and any flag for "cliflag".
		link: regexp.MustCompile(`https?://[^\s"')]*[/#](rate-limits|token-limit)\b`),
		flag: regexp.MustCompile(`(^|[\s'"(\x60])--[\w-]+`),
		// The name of a status says no more than its number, and must not mix with the reason.
		statusName: regexp.MustCompile(`(?i)\b([45]\d\d):? (bad request|unauthorized|payment required|forbidden|not found|too many requests)\b`),
		// Nor must the words that a CLI puts in front of every reason.
		frame: regexp.MustCompile(`(?i)\b(call failed|request failed|before completion|last error|with message|from provider[^:]*|BadRequestError): ([^\d])`),
		// Claude Code says this of every 401 and 403.
		signIn: regexp.MustCompile(`(?:Failed to authenticate\.|Please run /login ·) (API Error: 40[13])`),
		// The place of a field in a request, such as tools[0].name, stands for the word "field".
		field: regexp.MustCompile(`\b[A-Za-z][\w.]*(\[\d+\]\.|\.\d+\.[a-z])[\w.\[\]]*\w`),
		// These hold words that say nothing: addresses, paths, file names, the names of permissions and routes,
		// a response's headers, an echo of the request, and what every error of a kind has.
		opaque: regexp.MustCompile(`\w+://[^\s"')]+|\b[A-Za-z]:\\[^\s"')]+|[\w.~@-]*(/[\w.@-]+){2,}[:\d]*|[\w/.-]+\.(m?js|cjs|tsx?|rs|go|py)\b[:\d]*|'[a-z]+(\.\w+){2,}'|` +
			`\([\w.-]+,[\w./-]+: |"responseHeaders": ?\{[^}]*\}|"input": ?[\[{].*|"invalid_type"|ActionRequiredError|"type": ?"error"|["'](message|param)["']:|[Rr]equest[ _](ID|id)`),
		// A model's id stands for the word "model", whatever words it is made of.
		modelID: regexp.MustCompile(`(?i)\b(gpt|claude|gemini|grok|qwen\d?|glm|kimi|deepseek|minimax)-([a-z]+-)?[a-z]?\d([\w.-]*\w)?|` +
			`\b(qwen\d|gemma-?\d|llama-?\d|o[134]-|gpt-oss|deepseek-(chat|reasoner))([\w.-]*\w)?|\b(gemini|grok) [2-9](\.\d)?\b`),
		stop:   regexp.MustCompile(`[.!?;](\s|$)|[·∙•—]| - |",\s*"|', '\w+':`),
		status: regexp.MustCompile(`(?i)` + strings.Join(statuses, "|")),
	}
})

// aside names the parts of a CLI whose trouble is not the model service's.
const aside concept = "mcp|rmcp|telemetry|analytics|otel|opentelemetry|statsig|sentry|clearcut|update check|for updates|auto update*|" +
	"hook|hooks|plugin|plugins|marketplace refresh|anthropic marketplace|lsp|ide|ideclient|ideconnection*|npm|git clone|git fetch|git push|models manager|ripgrep|executing tool|tools router"

// notAside names the troubles of those parts that do end a run.
const notAside concept = "ide token|invalid mcp config*|required mcp"

// read splits text, from the strongest evidence to the weakest, into what the
// CLI gave as its verdict, what it said that it would retry, and what it logged.
func read(text string) []passage {
	verdict, retried, logged := passage{}, passage{}, passage{logged: true}
	re := patterns()
	inAside := false
	for line := range strings.Lines(strings.ReplaceAll(plain(text), `\n`, "\n")) {
		indented := line[0] == ' ' || line[0] == '\t'
		if inAside && indented || re.stack.MatchString(line) {
			continue
		}
		line = strings.ReplaceAll(line, "Node.js", "Node") // It is no file name.
		line = re.signIn.ReplaceAllString(line, "$1")
		line = re.link.ReplaceAllString(line, " ratelink ")
		line = re.opaque.ReplaceAllString(strings.TrimSpace(line), " ")
		line = re.field.ReplaceAllString(line, "field")
		line = re.flag.ReplaceAllString(line, " cliflag ")
		line = re.statusName.ReplaceAllString(line, "($1). ")
		line = re.frame.ReplaceAllString(line, "$1. $2")
		line = re.modelID.ReplaceAllString(line, "model")
		all := words(line)
		start := re.level.FindStringSubmatch(line)
		isRecord := start[1]+start[3] != "" // It has a time before or after its level.
		level := strings.ToLower(start[2])
		into := &verdict
		switch {
		case isRecord && level != "error", level == "debug", level == "trace":
			into = &passage{}
		case isRecord && concept("fatal").in(all):
		case isRecord, level != "" && level != "error", concept("falling back").in(all):
			into = &logged
		case concept("retrying|reconnecting").in(all) && !concept("before retrying|after retrying").in(all):
			into = &retried
		case concept("error|fatal|panic*").in(all) && !aside.in(all):
			// The CLI outlived its earlier trouble, and then failed for this.
			retried, logged = passage{}, passage{logged: true}
			verdict.hasBadPart = false
		}
		inAside = !into.add(line)
	}
	return []passage{verdict, retried, logged}
}

// add appends a line's clauses. It stops, and reports false, where the line turns to an aside.
func (p *passage) add(line string) bool {
	re := patterns()
	for _, raw := range re.stop.Split(line, -1) {
		clause := words(raw)
		if aside.in(clause) && !notAside.in(clause) {
			return false
		}
		// Names from the CLI's code, such as apiKey, say nothing of the cause.
		if codeFault.in(clause) && !unfit.in(clause) {
			clause = " reference error "
		}
		p.clauses = append(p.clauses, clause)
		p.hasBadPart = p.hasBadPart || badPart.matches(clause)
		for _, match := range re.status.FindAllStringSubmatch(raw, -1) {
			p.status = number(strings.Join(match[1:], ""))
		}
		// Healthy runs log codes too, as of a model that they did without.
		if !p.logged {
			p.addCodes(raw)
		}
	}
	return true
}

// plain removes a terminal's escape codes and one level of JSON's quoting.
func plain(text string) string {
	return strings.ReplaceAll(patterns().escape.ReplaceAllString(text, ""), `\"`, `"`)
}

// words turns "You’ve hit rateLimit_exceeded" into " youve hit rate limit exceeded ".
func words(text string) string {
	var out strings.Builder
	out.WriteByte(' ')
	last := ' '
	for _, r := range text {
		if r == '\'' || r == '’' {
			continue
		}
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = ' '
		}
		if r == ' ' && last != ' ' || unicode.IsUpper(r) && unicode.IsLower(last) {
			out.WriteByte(' ')
		}
		if r != ' ' {
			out.WriteRune(unicode.ToLower(r))
		}
		last = r
	}
	if last != ' ' {
		out.WriteByte(' ')
	}
	return out.String()
}
