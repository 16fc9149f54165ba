package wire

import (
	"math"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
	"github.com/reins/reins/internal/parse/mask"
)

const (
	// maxOutput is where a tool's output, and other incidental text, is cut.
	maxOutput = 4 << 10
	// maxName is where ids and names are cut.
	maxName = 512
	// maxJoined is where a message joined from fragments is cut.
	maxJoined = 4 << 20
	// maxListed bounds the result's warnings, denials and killed work.
	maxListed = 100
)

// A builder is what a dialect reports to. It makes the events, masks them, and
// keeps the facts that the verdict reads.
type builder struct {
	facts
	config Config
	masker *mask.Masker
	// secretInLine says that the current line holds a secret. secretSeen says that
	// some line did, so any text that a dialect remembers may hold one.
	secretInLine, secretSeen bool
	// disguised has the offsets of the frame's strings that hold a secret in a spelling which the masker does not know.
	disguised []int
	// literals is set if the current line outlives its events, which may then have
	// raw texts. It has the memory for those that are cut.
	literals *[]byte
	// dir is the directory that progress lines show paths relative to.
	dir string
	// actor is the sub-agent whose frame is being read. The dialect sets it.
	actor string

	events   []event.Event
	fragment fragment

	advances int64
	turns    int
	// idle is set from a terminal frame until the next turn.
	idle bool
	// owesAnswer is set from the main agent's tool call until it next speaks.
	owesAnswer bool
	// tools and tasks hold the open tool calls and background tasks.
	tools table[openTool]
	tasks table[struct{}]
	// deciding counts the permission requests that await an answer.
	deciding int

	// worked is set once the model has said or done something.
	worked bool
	// steerer is the dialect, if it can steer its agent.
	steerer   steerer
	steerings []*steering
	loops     loops
	// inputEnded is set if the input was given up before the turn had an outcome.
	inputEnded bool
}

// clean masks text that came from the stream.
func (b *builder) clean(text string) string {
	if !b.secretSeen {
		return text
	}
	return b.masker.String(text)
}

// clip masks text and then cuts it, and lets go of the rest.
func (b *builder) clip(text string) string {
	text = b.clean(text)
	if len(text) > maxOutput {
		return strings.Clone(jsonv.Cut(text, maxOutput))
	}
	return text
}

// output is clip for a string that may be too long to be worth decoding.
func (b *builder) output(v jsonv.Value) string {
	if v.IsString() && len(v.Raw()) > maxOutput {
		b.loops.whole = v
	}
	if b.secretInLine {
		return b.clip(v.Str())
	}
	return v.Prefix(maxOutput)
}

// name returns an id or a name, unmasked unless it has to be cut.
func (b *builder) name(v jsonv.Value) string {
	if start, end := v.Span(); b.secretInLine && end-start > maxName {
		return strings.Clone(jsonv.Cut(b.clean(v.Str()), maxName))
	}
	return v.Prefix(maxName)
}

// emit adds an event. The pointer is good until the next one is added.
func (b *builder) emit(kind event.Kind, subtype event.Subtype, text string) *event.Event {
	b.events = append(b.events, event.Event{})
	e := &b.events[len(b.events)-1] // Filling it in here saves a copy.
	e.Dialect = b.config.Dialect
	e.Kind = kind
	e.Subtype = subtype
	e.Text = b.clean(text)
	e.Actor = b.clean(b.actor)
	return e
}

func (b *builder) status(subtype event.Subtype, text string) *event.Event {
	return b.emit(event.KindStatus, subtype, text)
}

// unknown reports a frame that the dialect has no rule for, by its type.
func (b *builder) unknown(kind jsonv.Value) { b.status(event.SubUnknown, b.name(kind)) }

// advance notes that the agent is at work.
func (b *builder) advance() {
	b.advances++
	b.retrying = failure{}
}

// act notes that the model said or did something.
func (b *builder) act() {
	b.advance()
	b.worked = true
	if b.actor == "" {
		b.idle = false
		b.cutOff = b.announced
	}
}

// started reports the start of the session.
func (b *builder) started(sessionID *string, text string) {
	b.advance()
	b.sessionID = sessionID
	e := b.status(event.SubStart, text)
	e.Progress = "session started"
	e.Model = b.clean(b.model)
	e.SessionID = b.clean(orEmpty(sessionID))
}

// beginTurn notes that the agent announced a turn, which needs a terminal frame of its own.
func (b *builder) beginTurn() {
	b.advance()
	b.idle = false
	b.announced = true
}

// endTurn records a terminal frame. The last one decides.
func (b *builder) endTurn(o outcome) {
	b.outcome = &o
	b.retrying = failure{}
	b.idle = true
	b.announced = false
	b.cutOff = false
	b.tools.clear()
	b.reportAll(Deferred)
}

// ended emits the event of a terminal frame.
func (b *builder) ended(text string) {
	e := b.status(event.SubEnd, text)
	e.SessionID = b.clean(orEmpty(b.sessionID))
}

// message reports a whole text or thought.
func (b *builder) message(subtype event.Subtype, text string) {
	b.act()
	b.spoke(subtype, text)
	b.emit(event.KindMessage, subtype, text)
}

// spoke notes that the main agent has said something since its last tool call, if it has.
func (b *builder) spoke(subtype event.Subtype, text string) {
	if b.owesAnswer && subtype == event.SubText && b.actor == "" && strings.TrimSpace(text) != "" {
		b.owesAnswer = false
	}
}

// say is message for a text in the frame, which it returns. Its event need not be encoded again.
func (b *builder) say(v jsonv.Value) string {
	text := v.Str()
	b.message(event.SubText, text)
	if e := &b.events[len(b.events)-1]; e.Text == text {
		e.RawText = b.rawText(v, math.MaxInt)
	}
	return text
}

// thought is message for a thought that no dialect needs to read.
func (b *builder) thought(v jsonv.Value) {
	literal := b.rawText(v, math.MaxInt)
	if literal == nil {
		b.message(event.SubThought, v.Str())
		return
	}
	b.act()
	b.emit(event.KindMessage, event.SubThought, "").RawText = literal
}

// rawText returns a string, cut at limit, as an event's RawText, or nil if it must be decoded.
func (b *builder) rawText(v jsonv.Value, limit int) []byte {
	if b.literals == nil || b.secretInLine {
		return nil
	}
	return v.Literal(limit, b.literals)
}

// delta reports the string v as a fragment of a text or thought, and returns
// it. A frame may hold one fragment.
func (b *builder) delta(subtype event.Subtype, v jsonv.Value) string {
	if !v.IsString() {
		return ""
	}
	text := b.hiddenDelta(subtype, v)
	b.spoke(subtype, text)
	b.fragment.event = len(b.events)
	b.emit(event.KindMessage, subtype, text).Delta = true
	return text
}

// hiddenDelta is delta for a fragment that gives no event, but could still
// carry part of a secret into the transcript.
func (b *builder) hiddenDelta(kind event.Subtype, v jsonv.Value) string {
	b.act()
	return b.noteFragment(kind, v)
}

// noteFragment returns the text of v, and notes that it is a piece of a longer text, so
// that a secret which is split between pieces is still masked. It gives no event.
func (b *builder) noteFragment(kind event.Subtype, v jsonv.Value) string {
	if !v.IsString() {
		return ""
	}
	b.fragment = fragment{of: splitTextKey{b.actor, kind}, text: v.Str(), event: -1}
	b.fragment.start, b.fragment.end = v.Span()
	return b.fragment.text
}

// plan reports a to-do list whose entries hold their words under key.
func (b *builder) plan(entries jsonv.Value, key string) {
	b.act()
	var lines []string
	for entry := range entries.Items() {
		box := "[ ] "
		if entry.Get("completed").True() || entry.Get("status").Is("completed") {
			box = "[x] "
		}
		lines = append(lines, box+entry.Get(key).Str())
	}
	b.status(event.SubPlan, b.clip(strings.Join(lines, "\n")))
}

// retry reports a failure that the agent is retrying. It becomes the cause if
// the agent dies before it advances again.
func (b *builder) retry(f failure) {
	b.retrying = f
	b.status(event.SubRetry, f.message).Progress = b.progress("retrying: ", f.message)
}

// warn adds a warning to the events and, once, to the result.
func (b *builder) warn(text string) *event.Event {
	text = b.clip(text)
	if len(b.warnings) < maxListed && !slices.Contains(b.warnings, text) {
		b.warnings = append(b.warnings, text)
	}
	e := b.emit(event.KindWarning, "", text)
	e.Progress = b.progress("warning: ", text)
	return e
}

// reportError emits an error event. It decides nothing.
func (b *builder) reportError(code, message string) *event.Event {
	e := b.emit(event.KindError, "", message)
	e.Error = &event.Error{Code: b.clean(code), Message: e.Text}
	return e
}

// showError is reportError with a progress line.
func (b *builder) showError(code, message string) {
	b.reportError(code, message).Progress = b.progress("error: ", message)
}

// compacted reports that the agent is summing up its context, which counts as work.
func (b *builder) compacted(text string) {
	b.advance()
	b.status(event.SubCompact, text)
}
