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
	// logged marks log records and warnings, which healthy runs print too.
	logged bool
}

type linePatterns struct{ escape, stack, level, link, flag, statusName, frame, opaque, modelID, stop, status *regexp.Regexp }

var patterns = sync.OnceValue(func() linePatterns {
	const (
		failure = `([45]\d\d)`
		// common is for the places where another number may stand.
		common = `(40[0-48]|413|429|50[0234]|52\d)`
	)
	statuses := []string{
		// After a label: "HTTP 503", "status_code=429".
		`\b(?:http(?:/[\d.]+)?|(?:http|response|error)?[ _]?(?:status|code)(?:[ _]?code)?|(?:\w*api_?|http)?error|returned|responded with)["':=( ]+` + failure + `(?:$|[^\w.:-]|[.:](?:\D|$))`,
		// In brackets: "(429)", "<400>".
		`[(<]` + failure + `[)>]`,
		`(?:^|\s)\[` + common + `\]`,
		// Before its name or a body: "502 Bad Gateway".
		`(?:^|[\s\[(])` + failure + `:? (?:bad |request entity|internal server|service unav|gateway time|overloaded|status code|\{)`,
		// As the reason for a failure: "Failed to list models: 403".
		`\bfail(?:ed|ure)\b[^:]*(?::| with) ` + common + `(?:$|[\s"',)])`,
		// Before a sentence, as the vendors' SDKs write it: "401 User not found".
		`(?:^|: |["'])` + common + `:? (?-i:[A-Z"<])`,
		// Before a sentence in lower case, or its source: "503: try later", "got 429 from the API".
		`^` + common + `:\D`,
		`\b(?:got|received) ` + common + ` from\b`,
	}
	return linePatterns{
		escape: regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`),
		stack:  regexp.MustCompile(`^\s+(at |File ")|^\s*\d+: +(0x|\S+::)|^\s*\d+ \| `),
		level:  regexp.MustCompile(`(?i)^(?:\W*(\d[\d:./TZ+ -]{7,}\W*)?(trace|debug|info|notice|warn|warning|error)\b(\s+\d{4}-)?)?`),
		// A link to a page on rate limits stands for the word "ratelink", and any flag for "cliflag".
		link: regexp.MustCompile(`https?://[^\s"')]*[/#](rate-limits|token-limit)\b`),
		flag: regexp.MustCompile(`(^|[\s'"(\x60])--[\w-]+`),
		// The name of a status says no more than its number, and must not mix with the reason.
		statusName: regexp.MustCompile(`(?i)\b([45]\d\d):? (bad request|unauthorized|payment required|forbidden|not found|too many requests)\b`),
		// Nor must the words that a CLI puts in front of every reason.
		frame: regexp.MustCompile(`(?i)\b(call failed|request failed|before completion|last error|with message|from provider[^:]*|BadRequestError): ([^\d])`),
		// Addresses, paths, file names, the names of permissions and the keys of every error body hold words that say nothing.
		opaque: regexp.MustCompile(`\w+://[^\s"')]+|[\w.~@-]*(/[\w.@-]+){2,}[:\d]*|[\w/.-]+\.(m?js|cjs|tsx?|rs|go|py)\b[:\d]*|'[a-z]+(\.\w+){2,}'|"type": ?"error"|"message":|[Rr]equest[ _](ID|id)`),
		// A model's id stands for the word "model", whatever words it is made of.
		modelID: regexp.MustCompile(`(?i)\b(gpt|claude|gemini|grok|qwen\d?|glm|kimi|deepseek|minimax)-([a-z]+-)?[a-z]?\d([\w.-]*\w)?|\b(gemini|grok) [2-9](\.\d)?\b`),
		stop:    regexp.MustCompile(`[.!?;](\s|$)|[·∙•—]| - |",\s*"`),
		status:  regexp.MustCompile(`(?i)` + strings.Join(statuses, "|")),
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
		line = re.link.ReplaceAllString(line, " ratelink ")
		line = re.opaque.ReplaceAllString(strings.TrimSpace(line), " ")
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
		p.clauses = append(p.clauses, clause)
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
