package classify

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// grace is how long ago a stated time may be and still mean "any moment
	// now": vendors round their times down, and limits outlast them.
	grace = time.Hour
	// horizon bounds a believable reset.
	horizon = 366 * 24 * time.Hour
	// reach is how many bytes after a cue can belong to its time.
	reach = 100
)

type resetPatterns struct{ cue, filler, epoch, span, seconds, countdown *regexp.Regexp }

var resets = sync.OnceValue(func() resetPatterns {
	return resetPatterns{
		cue: regexp.MustCompile(`(?i)(connection[ _]?reset|econnreset|retry wait)|(retry[-_ ]?after(?:[-_]?(?:ms|seconds))?|resets?[-_]?in[-_]?seconds)|` +
			`reset(?:s|ting)?(?:[-_]?(?:at|time(?:stamp)?|delay|date))?|reached\||try(?:ing)? again|\bretry(?:[-_]?(?:delay|at))?|` +
			`\b(?:renews?|refresh(?:es)?|until|wait|available|(?:come|check) back|regain access|resumes?|cycle ends)\b`),
		filler:    regexp.MustCompile(`(?i)^(?:[\s\p{Zs}"':=,~(]|(?:at|on|in|after|for|again|about|around|approximately|approx|roughly|least|another|the|next|this|of|is|time)\b)+`),
		epoch:     regexp.MustCompile(`^(\d{10})(\d{3})?\b`),
		span:      regexp.MustCompile(`(?i)^[\s,]*(?:and )?(\d+(?:\.\d+)?|an? |one )\s*(weeks?|w|days?|d|hours?|hrs?|h|milliseconds?|ms|minutes?|mins?|m|seconds?|secs?|s)(?:\(s\)|\b|(\d))`),
		countdown: regexp.MustCompile(`(?i)^\W*(?:again )?(?:in|for)\W+(\d+ days?, )?(\d+):(\d\d)(?::(\d\d))?`),
		seconds:   regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*(?:$|["',;)}\]]|\.(?:\s|$))`),
	}
})

// ResetTime returns, in UTC, the time at which text says that a limit resets.
// A time with no zone is in now's location. The result may be up to an hour
// before now, which means that the reset is due; an older one is unknown.
func ResetTime(text string, now time.Time) (time.Time, bool) {
	var found time.Time
	// Of several lines the last is the freshest; within one, the first time is the limit's own.
	for line := range strings.Lines(plain(text)) {
		cues := resets().cue.FindAllStringSubmatchIndex(line, -1)
		if cues == nil || aside.in(words(line[:cues[0][0]])) {
			continue
		}
		for _, cue := range cues {
			if cue[2] >= 0 {
				continue
			}
			var header string
			if cue[4] >= 0 {
				header = line[cue[4]:cue[5]]
			}
			at := timeAfter(header, line[cue[1]:min(cue[1]+reach, len(line))], now)
			if !at.Before(now.Add(-grace)) && at.Before(now.Add(horizon)) {
				found = at.UTC()
				break
			}
		}
	}
	return found, !found.IsZero()
}

// timeAfter reads the time that text starts with, or returns the zero time.
// After a header such as Retry-After, a bare number is a duration.
func timeAfter(header, text string, now time.Time) time.Time {
	re := resets()
	if match := re.countdown.FindStringSubmatch(text); match != nil {
		if match[4] == "" {
			return time.Time{} // It may be hours and minutes, or minutes and seconds.
		}
		text = match[1] + match[2] + "h" + match[3] + "m" + match[4] + "s"
	}
	text = skipFiller(text)
	if match := re.epoch.FindStringSubmatch(text); match != nil {
		return time.Unix(int64(number(match[1])), int64(number(match[2]))*int64(time.Millisecond))
	}
	if match := re.seconds.FindStringSubmatch(text); match != nil && header != "" {
		text = match[1] + "s"
		if strings.HasSuffix(strings.ToLower(header), "ms") {
			text = match[1] + "ms"
		}
	}
	if wait, ok := duration(text); ok {
		return now.Add(wait)
	}
	return readCalendar(text).resolve(now)
}

func skipFiller(text string) string { return text[len(resets().filler.FindString(text)):] }

// duration adds up the spans that text starts with, as in "2 days 17 hours" or "1h30m".
func duration(text string) (total time.Duration, ok bool) {
	for {
		match := resets().span.FindStringSubmatch(text)
		if match == nil {
			return total, ok
		}
		count, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			count = 1 // "an hour"
		}
		total += time.Duration(min(count*float64(unit(strings.ToLower(match[2]))), float64(horizon)))
		total, ok = min(total, horizon), true
		text = text[len(match[0])-len(match[3]):]
	}
}

func unit(name string) time.Duration {
	if name == "ms" || strings.HasPrefix(name, "mil") {
		return time.Millisecond
	}
	const day = 24 * time.Hour
	return map[byte]time.Duration{'w': 7 * day, 'd': day, 'h': time.Hour, 'm': time.Minute, 's': time.Second}[name[0]]
}

// number converts digits that a pattern matched; a group that matched nothing is 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
