package jobstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/reins/reins/event"
)

// endLost ends a job whose supervisor has died. If that cannot be written, as
// on a full disk, the job still reads as lost and the next reader tries again.
func (e *entry) endLost() {
	result, at, logged := e.lostResult()
	if logged {
		_ = e.saveResult(result, at)
	} else {
		_ = e.endUnheld(result, at)
	}
	if id, lost := e.ID, e.store.OnChildrenLost; lost != nil && len(e.Children) > 0 {
		e.store.background.Go(func() { lost(id) })
	}
}

// lastProcess bounds the wait for a dead supervisor's processes, which get TERM
// at once and KILL 5 seconds later. One that outlasts it cannot be killed.
const lastProcess = 8 * time.Second

// dying reports whether a job's supervisor has died and its processes have not, so that load would wait for them.
func (s *Store) dying(id string) bool {
	folder, err := openLocked(s.Dir(id), os.O_RDONLY, syscall.LOCK_EX, 0)
	if err == nil {
		release(folder)
	}
	return errors.Is(err, errLocked) && !s.supervised(id)
}

// awaitLost returns once the jobs whose supervisors have died read as lost.
func (s *Store) awaitLost() {
	pending, _ := names(s.path(pendingDir)) // The index meets any failure here.
	for _, id := range pending {
		if r, _ := s.read(id); r.Held && !s.supervised(id) {
			_, _ = s.load(id)
		}
	}
}

// lostResult waits until nothing has the file of [Run.Hold] open. It then returns the
// whole result of a job whose supervisor has died, and its last sign of life. If
// logged, the supervisor had closed the log with that result.
func (e *entry) lostResult() (result event.Result, at time.Time, logged bool) {
	s := e.store
	if folder, err := openLocked(s.Dir(e.ID), os.O_RDONLY, syscall.LOCK_EX, lastProcess); err == nil {
		release(folder)
	}
	at = e.Started
	for _, path := range []string{s.file(e.ID, recordFile), s.file(e.ID, logFile), s.path(pendingDir, e.ID)} {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(at) {
			at = info.ModTime()
		}
	}
	result = e.unfinished(event.Failf(event.Lost, "the reins process that ran this job died before the job ended"))
	log, err := s.readLog(e.ID)
	if err != nil {
		result.Spend.Complete = false
	}
	defer log.Close()
	var last event.Event
	if start, err := lineStart(log.File, log.end-1); err == nil && start >= e.LogStart {
		log.observe(start, log.end, func(ev event.Event) { last = ev })
	}
	if last.Result != nil {
		return *last.Result, at, true
	}
	e.salvage(log, &result)
	for _, id := range e.Children[e.ChildrenStart:] {
		if child, err := s.load(id); err == nil && child.Result != nil {
			result.Attempts = append(result.Attempts, ChildAttempts(*child.Result)...)
			result.Spend = result.Spend.Add(child.Result.Spend)
		}
	}
	return e.whole(result), at, false
}

// salvage adds to result the attempts that the dead supervisor noted or logged.
func (e *entry) salvage(log logReader, result *event.Result) {
	notes := slices.DeleteFunc(e.store.attemptsOf(&e.record), func(a attempt) bool { return a.LogStart < e.LogStart })
	noted := len(notes) > 0
	if !noted {
		notes = []attempt{{Agent: e.Agent, LogStart: e.LogStart}}
	}
	for i, note := range notes {
		attempts := note.Ended
		later := notes[i+1:]
		if attempts == nil && !slices.ContainsFunc(later, func(a attempt) bool { return a.Place == note.Place && a.Ended != nil }) {
			end := log.end
			if next := slices.IndexFunc(later, func(a attempt) bool { return a.Place == note.Place }); next >= 0 {
				end = later[next].LogStart
			}
			a := log.cutOffAttempt(note, end)
			a.Reason = reasonAfter(result.Attempts, note)
			if a.Agent == e.Agent {
				a.Model = cmp.Or(a.Model, e.Model)
			}
			if noted || a.SessionID != "" || a.Spend != (event.Spend{}) { // Otherwise there is no sign that an agent started.
				attempts = append(attempts, a)
			}
		}
		for _, a := range attempts {
			result.Attempts = append(result.Attempts, a)
			result.Spend = result.Spend.Add(a.Spend)
			result.SessionID = known(cmp.Or(e.SessionID, a.SessionID))
		}
	}
}

// reasonAfter guesses why an attempt that was cut off was made.
func reasonAfter(earlier []event.Attempt, start attempt) event.Reason {
	switch {
	case len(earlier) == 0 || start.Pass != "":
		return event.ReasonStart
	case earlier[len(earlier)-1].Agent != start.Agent:
		return event.ReasonFallback
	}
	return event.ReasonResume
}

// observe calls use with the events between two offsets, apart from the bulk of a log:
// messages and tool calls. What cannot be read is left out of a spend that is marked incomplete anyway.
func (l logReader) observe(from, to int64, use func(event.Event)) {
	_ = l.lines(from, min(to, l.end), func(line []byte) error {
		head := line[:min(len(line), 160)]
		bulk := bytes.Contains(head, []byte(`"kind":"message"`)) || bytes.Contains(head, []byte(`"kind":"tool"`))
		var ev event.Event
		if !bulk && json.Unmarshal(line, &ev) == nil {
			use(ev)
		}
		return nil
	})
}

// cutOffAttempt returns what the log tells of an attempt, from its start up to an offset.
func (l logReader) cutOffAttempt(start attempt, end int64) event.Attempt {
	a := event.Attempt{Agent: start.Agent, Status: event.Failed, Cause: event.Lost}
	l.observe(start.LogStart, end, func(ev event.Event) {
		if ev.Step != start.Step || ev.Round != start.Round {
			return
		}
		a.Started = cmp.Or(a.Started, ev.Time)
		if ev.Kind == event.KindUsage && ev.Usage != nil {
			a.Spend = a.Spend.Add(*ev.Usage)
		}
		if ev.Actor != "" {
			return
		}
		a.Model = cmp.Or(ev.Model, a.Model)
		a.SessionID = cmp.Or(ev.SessionID, a.SessionID)
		if ev.Kind == event.KindDone && ev.Status != "" {
			a.Status = ev.Status
			a.Cause = ""
		}
	})
	return a
}
