package relay

import (
	"bytes"
	"sync"
	"time"
	"unsafe"

	"github.com/go-json-experiment/json"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// Events numbers and times the events of one run, and passes them on.
// Any goroutine may send.
type Events struct {
	mu     sync.Mutex
	seq    int64
	record func([]event.Event)
	queue  *queue[event.Event]
}

// Wanted says what is to be delivered. Its zero value is every event, decoded.
type Wanted struct {
	Filter  func(*event.Event) bool
	RawText bool
}

// NewEvents returns a relay that calls record at once, and deliver from another
// goroutine at its own pace. Either may be nil, and neither may keep its slice.
func NewEvents(record, deliver func([]event.Event), wanted Wanted) *Events {
	r := &Events{record: record}
	if deliver != nil {
		r.queue = newQueue(eventCodec(wanted), deliver)
	}
	return r
}

// Send sets the events' Seq and Time, and passes them on.
func (r *Events) Send(events ...event.Event) {
	if len(events) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now().UTC()
	for i := range events {
		r.seq++
		events[i].Seq = r.seq
		events[i].Time = now
	}
	if r.queue != nil {
		r.queue.push(events)
	}
	if r.record != nil {
		r.record(events)
	}
}

// Close waits until every event has been delivered.
func (r *Events) Close() {
	if r.queue != nil {
		r.queue.close()
	}
}

type eventCodec Wanted

func (c eventCodec) keep(kept, events []event.Event) (_ []event.Event, size int) {
	var text []byte
	for i := range events {
		if c.Filter != nil && !c.Filter(&events[i]) {
			continue
		}
		kept = append(kept, events[i])
		e := &kept[len(kept)-1]
		switch {
		case e.RawText == nil:
		case c.RawText:
			e.RawText = bytes.Clone(e.RawText)
		case e.Text != "": // It has both.
			e.RawText = nil
		default:
			text = jsonv.AppendUnquoted(text[:0], e.RawText)
			e.Text = string(text)
			e.RawText = nil
		}
		size += int(unsafe.Sizeof(*e)) + len(e.Text) + len(e.RawText)
		if e.Tool != nil {
			size += len(e.Tool.Command)
		}
	}
	return kept, size
}

func (eventCodec) encode(events []event.Event) []byte {
	var data []byte
	for i := range events {
		data = append(events[i].AppendJSON(data), '\n')
	}
	return data
}

func (eventCodec) decode(data []byte) []event.Event {
	var events []event.Event
	for line := range bytes.Lines(data) {
		var e event.Event
		if err := json.Unmarshal(line, &e); err != nil {
			e = event.Event{Dialect: event.Plain, Kind: event.KindWarning, Text: "events were lost from the backlog on disk: " + err.Error()}
		}
		events = append(events, e)
	}
	return events
}
