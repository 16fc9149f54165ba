package classify

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // containers often have no zone files
)

// A calendar holds the parts of a date and time that a text gave.
type calendar struct {
	year, month, day     int
	hour, minute, second int
	hasClock             bool
	// dayName is "today", "tomorrow" or the first three letters of a weekday.
	dayName string
	zone    *time.Location
	invalid bool
}

// A part is one way to write a piece of a calendar. It is matched in any case.
type part struct {
	pattern *regexp.Regexp
	set     func(c *calendar, match []string)
}

var parts = sync.OnceValue(func() []part {
	const (
		month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?`
		day   = `(\d\d?)(?:st|nd|rd|th)?\b`
		year  = `(?:,? (\d{4})\b)?`
	)
	re := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + pattern + `)`) }
	return []part{
		{re(`(\d{4})[-/](\d\d)[-/](\d\d)T?`), func(c *calendar, m []string) { c.setDate(m[1], number(m[2]), m[3]) }},
		{re(`(\d\d?)/(\d\d?)/(\d{4})`), func(c *calendar, m []string) {
			// Countries differ on which number is the month, so only one may fit.
			month, day := min(number(m[1]), number(m[2])), max(number(m[1]), number(m[2]))
			c.setDate(m[3], month, strconv.Itoa(day))
			c.invalid = c.invalid || day <= 12 && day != month
		}},
		{re(month + ` ` + day + year), func(c *calendar, m []string) { c.setDate(m[3], monthNumber(m[1]), m[2]) }},
		{re(day + ` (?:of )?` + month + year), func(c *calendar, m []string) { c.setDate(m[3], monthNumber(m[2]), m[1]) }},
		{re(`(\d\d?)(?:[:.](\d\d))?(?::(\d\d))?[\s\p{Zs}]*([ap])\.?m\b\.?`), func(c *calendar, m []string) {
			hour := number(m[1])
			c.invalid = c.invalid || hour > 12
			if hour %= 12; strings.EqualFold(m[4], "p") {
				hour += 12
			}
			c.setClock(hour, m[2], m[3])
		}},
		{re(`(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?`), func(c *calendar, m []string) { c.setClock(number(m[1]), m[2], m[3]) }},
		{re(`(?:12 )?(?:noon|midday)\b`), func(c *calendar, _ []string) { c.setClock(12, "", "") }},
		{re(`(?:12 )?midnight\b`), func(c *calendar, _ []string) { c.setClock(0, "", "") }},
		{re(`(today|tomorrow)\b|(mon|tue|wed|thu|fri|sat|sun)(?:s|nes|r|rs|ur)?(?:day)?\b\.?`), func(c *calendar, m []string) { c.dayName = strings.ToLower(m[1] + m[2]) }},
		{re(`(?:utc|gmt)? ?([+-])(\d\d?)(?::?(\d\d))?\b`), func(c *calendar, m []string) {
			c.zone = time.FixedZone("", number(m[1]+"1")*(number(m[2])*3600+number(m[3])*60))
		}},
		{re(`(?-i:[A-Z])[a-z]+(?:/[a-z_-]+){1,2}(?:[+-]?\d\d?)?`), func(c *calendar, m []string) { c.setZone(m[0]) }},
		// What has a log level after it was a log record's own time.
		{re(`\W*(?-i:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\b`), func(c *calendar, _ []string) { c.invalid = true }},
		{re(`(?:z|utc|gmt|pacific|mountain|central european|central|eastern|(?-i:[A-Z]{1,4}T|MSK))\b`), func(c *calendar, m []string) { c.setAbbreviation(m[0]) }},
	}
})

// readCalendar reads the parts that text starts with, in any order.
func readCalendar(text string) (c calendar) {
	for {
		i := slices.IndexFunc(parts(), func(p part) bool { return p.pattern.MatchString(text) })
		if i < 0 {
			return c
		}
		match := parts()[i].pattern.FindStringSubmatch(text)
		parts()[i].set(&c, match)
		text = skipFiller(text[len(match[0]):])
	}
}

func monthNumber(name string) int {
	return strings.Index("jan feb mar apr may jun jul aug sep oct nov dec", strings.ToLower(name))/4 + 1
}

func (c *calendar) setDate(year string, month int, day string) {
	c.year = number(year)
	c.month = month
	c.day = number(day)
	c.invalid = c.invalid || c.month == 0
}

func (c *calendar) setClock(hour int, minute, second string) {
	c.hour = hour
	c.minute = number(minute)
	c.second = number(second)
	c.hasClock = true
	c.invalid = c.invalid || c.hour > 24 || c.minute > 59 || c.second > 60
}

func (c *calendar) setZone(name string) {
	zone, err := time.LoadLocation(name)
	c.zone, c.invalid = zone, c.invalid || err != nil
}

func (c *calendar) setAbbreviation(name string) {
	if c.zone != nil {
		return // "+0800 CST": the offset is the exact one
	}
	name = strings.ToUpper(name)
	regions := map[string]string{
		"PT": "America/Los_Angeles", "PACIFIC": "America/Los_Angeles", "MT": "America/Denver", "MOUNTAIN": "America/Denver",
		"CT": "America/Chicago", "CENTRAL": "America/Chicago", "ET": "America/New_York", "EASTERN": "America/New_York",
		"CENTRAL EUROPEAN": "Europe/Paris",
	}
	if region, ok := regions[name]; ok {
		c.setZone(region)
		return
	}
	hours, ok := map[string]float64{
		"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3, "IST": 5.5,
		"SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3,
		"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10,
	}[name]
	c.zone, c.invalid = time.FixedZone(name, int(hours*3600)), c.invalid || !ok
}

// resolve returns the first time that fits c and is not long past, or the zero time.
func (c calendar) resolve(now time.Time) time.Time {
	if c.invalid || !c.hasClock && c.month == 0 && (c.dayName == "" || c.dayName == "today") {
		return time.Time{}
	}
	if c.zone == nil {
		c.zone = now.Location()
	} else if own, _ := now.Zone(); own == c.zone.String() {
		c.zone = now.Location() // CST and IST each name several zones
	}
	year, month, day := now.In(c.zone).Date()
	today := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	clock := time.Duration(c.hour*3600+c.minute*60+c.second) * time.Second
	for _, date := range c.dates(today) {
		if at := instant(date.Add(clock), c.zone, now); !at.Before(now.Add(-grace)) {
			return at
		}
	}
	return time.Time{}
}

// dates lists, in order, the days that c may mean. They and today are midnights in UTC.
func (c calendar) dates(today time.Time) (dates []time.Time) {
	switch {
	case c.month != 0:
		// A date of the last month is stale, not eleven months away.
		for year := today.Year() - 1; year <= today.Year()+1; year++ {
			date := time.Date(year, time.Month(c.month), c.day, 0, 0, 0, 0, time.UTC)
			exists := date.Day() == c.day && int(date.Month()) == c.month
			if exists && (c.year == year || c.year == 0 && date.After(today.AddDate(0, -1, 0))) {
				return []time.Time{date}
			}
		}
	case c.dayName == "today":
		return []time.Time{today}
	case c.dayName == "tomorrow":
		return []time.Time{today.AddDate(0, 0, 1)}
	default:
		for days := -1; days <= 7; days++ {
			date := today.AddDate(0, 0, days)
			if strings.HasPrefix(strings.ToLower(date.Weekday().String()), c.dayName) {
				dates = append(dates, date)
			}
		}
	}
	return dates
}

// instant returns when the clocks in zone show wall, which is given as if in UTC.
// If they show it twice, that is the first time unless it is past. If they skip
// it, it is when they would have shown it.
func instant(wall time.Time, zone *time.Location, now time.Time) time.Time {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(wall.AddDate(0, 0, -1)), offset(wall.AddDate(0, 0, 1))
	first, second := wall.Add(-before), wall.Add(-after)
	if offset(second) == after && (offset(first) != before || first.Before(now)) {
		return second
	}
	return first
}
