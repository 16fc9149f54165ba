package event

import (
	"encoding/json"
	"math"
	"math/bits"
	"strconv"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

// AppendJSON appends e as one JSON object, with no newline. It means the same
// as encoding/json's form, and is several times quicker.
// U+2028 and U+2029 are escaped, and bad UTF-8 becomes U+FFFD.
func (e *Event) AppendJSON(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"seq":`...), e.Seq, 10)
	dst = appendTime(dst, `,"time":"`, e.Time)
	dst = appendString(dst, `,"dialect":"`, string(e.Dialect))
	dst = appendString(dst, `,"kind":"`, string(e.Kind))
	dst = appendOptional(dst, `,"subtype":"`, string(e.Subtype))
	dst = appendString(dst, `,"text":"`, e.Text)
	dst = appendOptional(dst, `,"progress":"`, e.Progress)
	if e.Delta {
		dst = append(dst, `,"delta":true`...)
	}
	dst = appendOptional(dst, `,"actor":"`, e.Actor)
	dst = appendOptional(dst, `,"session_id":"`, e.SessionID)
	if e.Tool != nil {
		dst = e.Tool.appendJSON(append(dst, `,"tool":`...))
	}
	if e.Usage != nil {
		dst = e.Usage.appendJSON(append(dst, `,"usage":`...))
	}
	dst = appendOptional(dst, `,"model":"`, e.Model)
	if e.Unknown {
		dst = append(dst, `,"unknown":true`...)
	}
	dst = appendTime(dst, `,"until":"`, e.Until)
	if e.Error != nil {
		dst = appendString(dst, `,"error":{"code":"`, e.Error.Code)
		dst = append(appendString(dst, `,"message":"`, e.Error.Message), '}')
	}
	dst = appendOptional(dst, `,"status":"`, string(e.Status))
	if e.Result != nil {
		// Only an infinite cost or a year past 9999 can fail, and reins reads neither.
		if result, err := json.Marshal(e.Result); err == nil {
			dst = append(append(dst, `,"result":`...), result...)
		}
	}
	return append(dst, '}')
}

func (t *Tool) appendJSON(dst []byte) []byte {
	dst = appendString(dst, `{"id":"`, t.ID)
	dst = appendString(dst, `,"name":"`, t.Name)
	dst = appendString(dst, `,"class":"`, string(t.Class))
	dst = appendOptional(dst, `,"path":"`, t.Path)
	dst = appendOptional(dst, `,"command":"`, t.Command)
	if t.OK != nil {
		dst = strconv.AppendBool(append(dst, `,"ok":`...), *t.OK)
	}
	if t.ExitCode != nil {
		dst = strconv.AppendInt(append(dst, `,"exit_code":`...), int64(*t.ExitCode), 10)
	}
	return append(dst, '}')
}

func (s *Spend) appendJSON(dst []byte) []byte {
	dst = append(dst, `{"cost_usd":`...)
	if s.CostUSD == nil || math.IsNaN(*s.CostUSD) || math.IsInf(*s.CostUSD, 0) {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendFloat(dst, *s.CostUSD, 'f', -1, 64)
	}
	dst = appendCount(dst, `,"input_tokens":`, s.InputTokens)
	dst = appendCount(dst, `,"cache_read_tokens":`, s.CacheReadTokens)
	dst = appendCount(dst, `,"cache_write_tokens":`, s.CacheWriteTokens)
	dst = appendCount(dst, `,"output_tokens":`, s.OutputTokens)
	return append(strconv.AppendBool(append(dst, `,"complete":`...), s.Complete), '}')
}

func appendCount(dst []byte, key string, n *int64) []byte {
	dst = append(dst, key...)
	if n == nil {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, *n, 10)
}

func appendTime(dst []byte, opening string, t time.Time) []byte {
	if t.IsZero() {
		return dst
	}
	last := lastTime.Load()
	if last == nil || last.time != t { // An equal time in another zone is spelled otherwise.
		last = &spelledTime{t, t.Format(time.RFC3339Nano)}
		lastTime.Store(last)
	}
	return append(append(append(dst, opening...), last.text...), '"')
}

// lastTime saves formatting the same time for each of the events that were read together.
var lastTime atomic.Pointer[spelledTime]

type spelledTime struct {
	time time.Time
	text string
}

func appendOptional(dst []byte, opening, s string) []byte {
	if s == "" {
		return dst
	}
	return appendString(dst, opening, s)
}

// appendString appends opening, which ends in a quote, then s escaped and the closing quote.
func appendString(dst []byte, opening, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, opening...)
	start := 0
	for i := plainRun(s, 0); i < len(s); i = plainRun(s, i) {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRuneInString(s[i:]); size > 1 && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		}
		dst = append(dst, s[start:i]...)
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, '\\', 'n')
		case '\r':
			dst = append(dst, '\\', 'r')
		case '\t':
			dst = append(dst, '\\', 't')
		default:
			dst = append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		i += size
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}

// plainRun returns the end of the run of ASCII at s[i:] that needs no escape.
// It tests eight bytes at a time.
func plainRun(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if found := (w | (w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}
