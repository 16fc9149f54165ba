package event

import (
	"encoding/json"
	"fmt"
	"math"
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
	dst = appendString(append(dst, `,"dialect":"`...), string(e.Dialect))
	dst = appendString(append(dst, `,"kind":"`...), string(e.Kind))
	dst = appendOptional(dst, `,"subtype":"`, string(e.Subtype))
	if e.RawText != nil {
		dst = append(append(dst, `,"text":`...), e.RawText...)
	} else {
		dst = appendString(append(dst, `,"text":"`...), e.Text)
	}
	dst = appendOptional(dst, `,"progress":"`, e.Progress)
	if e.Delta {
		dst = append(dst, `,"delta":true`...)
	}
	dst = appendOptional(dst, `,"step":"`, e.Step)
	if e.Round != 0 {
		dst = strconv.AppendInt(append(dst, `,"round":`...), int64(e.Round), 10)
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
	if e.Candidate != nil {
		if candidate, err := json.Marshal(e.Candidate); err == nil { // It fails as little as a result.
			dst = append(append(dst, `,"candidate":`...), candidate...)
		}
	}
	dst = appendTime(dst, `,"until":"`, e.Until)
	if e.Error != nil {
		dst = appendString(append(dst, `,"error":{"code":"`...), e.Error.Code)
		dst = append(appendString(append(dst, `,"message":"`...), e.Error.Message), '}')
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
	dst = appendString(append(dst, `{"id":"`...), t.ID)
	dst = appendString(append(dst, `,"name":"`...), t.Name)
	dst = appendString(append(dst, `,"class":"`...), string(t.Class))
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
	if e := s.EstimatedUSD; e != nil && !math.IsNaN(*e) && !math.IsInf(*e, 0) {
		dst = strconv.AppendFloat(append(dst, `,"estimated_usd":`...), *e, 'f', -1, 64)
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
	return appendString(append(dst, opening...), s)
}

// appendString appends s escaped, and the quote that closes it.
func appendString(dst []byte, s string) []byte {
	for {
		plain := plainLen(s)
		dst = append(dst, s[:plain]...)
		s = s[plain:]
		if s == "" {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case shortEscapes[s[0]] != 0:
			dst = append(dst, '\\', shortEscapes[s[0]])
		case size > 1 && r != '\u2028' && r != '\u2029':
			dst = append(dst, s[:size]...)
		default:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		s = s[size:]
	}
}

// special marks the bytes that a string cannot simply copy.
var special = func() (marks [256]uint8) {
	for c := range marks {
		if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			marks[c] = 1
		}
	}
	return marks
}()

func plainLen(s string) int {
	i := 0
	for i+4 <= len(s) && special[s[i]]|special[s[i+1]]|special[s[i+2]]|special[s[i+3]] == 0 {
		i += 4
	}
	for i < len(s) && special[s[i]] == 0 {
		i++
	}
	return i
}

// shortEscapes has the letter that follows the backslash, for the bytes that have one.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}
