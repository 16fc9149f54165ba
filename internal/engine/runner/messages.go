package runner

import (
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/prompts"
)

// openInbox lets the job accept messages, and logs them as events of the step that is running.
func (w *Work) openInbox() {
	dialect, masker := w.dialect, w.masker() // The log is called on other goroutines, so it gets copies.
	stepID, round := w.stepID, w.round
	w.inbox.Open(func(text string) {
		note := eventops.Note(dialect, event.KindStatus, masker.String(text))
		note.Step = stepID
		note.Round = round
		w.events.Send(note)
	})
}

// closeInbox refuses further messages, and warns of those that no agent got.
func (w *Work) closeInbox() {
	for _, warning := range w.inbox.Close() {
		w.warn(warning)
	}
}

// missedMessages passes on what the step's other sessions were told, and the seat's was not.
func (w *Work) missedMessages(st *step, s *seat) string {
	first := st.firstMessage
	if s.session != "" {
		first = max(first, s.messagesHeard)
	}
	return prompts.Messages(w.inbox.Delivered()[first:]...)
}

// resumesForMessages reports whether a message came while the step's work was
// checked. If so, it has the seat that did the work continue its session.
func (w *Work) resumesForMessages(st *step, result event.Result) bool {
	s := st.lastSeat
	if s == nil || !s.agent.Resume || result.SessionID == nil || !w.inbox.ClaimResume(result.Cause) {
		return false
	}
	s.session = *result.SessionID
	s.followUp = "Carry on from where you ended."
	return true
}
