package jobstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/reins/reins/event"
)

// An attempt notes the start of one agent process, or with Ended the end of some.
// Each is a line of its own in the record file, so a record does not grow with its job.
type attempt struct {
	Agent      string        `json:"agent,omitempty"`
	Dialect    event.Dialect `json:"dialect,omitempty"`
	LogStart   int64         `json:"log_start"`
	Transcript string        `json:"transcript,omitempty"`
	Place
	// Ended has the outcomes of all those that had started at the same place.
	Ended []event.Attempt `json:"ended,omitempty"`
}

// A Place tells apart the attempts that a flow makes side by side. It is zero outside a flow.
type Place struct {
	// Pass is one pass's alone. Step and Round are those of its events.
	Pass  string `json:"pass,omitempty"`
	Step  string `json:"step,omitempty"`
	Round int    `json:"round,omitempty"`
}

type attemptLine struct {
	Attempt attempt `json:"attempt"`
}

// attemptsOf returns a job's notes of attempts in order, as far as they can be read.
func (s *Store) attemptsOf(r *record) []attempt {
	notes := slices.Clone(r.Attempts)
	text, _ := os.ReadFile(s.file(r.ID, recordFile))
	for line := range bytes.Lines(text) {
		var note attemptLine
		if bytes.HasPrefix(line, []byte(`{"attempt":`)) && json.Unmarshal(line, &note) == nil {
			notes = append(notes, note.Attempt)
		}
	}
	return notes
}

// startsOf is attemptsOf without the notes of ends.
func (s *Store) startsOf(r *record) []attempt {
	return slices.DeleteFunc(s.attemptsOf(r), func(a attempt) bool { return a.Ended != nil })
}

// AttemptAt notes that an agent is starting, and returns the file for its raw
// stream, or nil if none is kept. The file's failures go to [Run.Err] alone.
func (r *Run) AttemptAt(at Place, agent string, dialect event.Dialect) io.WriteCloser {
	var w io.WriteCloser
	r.change(func() error {
		err := r.log.write(nil, true)
		a := attempt{Agent: agent, Dialect: dialect, LogStart: r.log.size, Place: at}
		r.attempts++
		if !r.SkipTranscripts {
			name := fmt.Sprintf("transcript-%d.jsonl", r.attempts)
			file, openErr := openFile(r.store.file(r.id, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
			err = errors.Join(err, openErr)
			if openErr == nil {
				a.Transcript = name
				w = &transcriptWriter{run: r, file: file}
			}
		}
		return errors.Join(err, r.entry.appendLine(attemptLine{a}))
	})
	return w
}

// EndAttempts notes what the attempts at a place came to, so that their exact spend survives a crash.
func (r *Run) EndAttempts(at Place, ended []event.Attempt) {
	if len(ended) > 0 {
		r.change(func() error {
			return r.entry.appendLine(attemptLine{attempt{LogStart: r.log.size, Place: at, Ended: ended}})
		})
	}
}

// A Transcript is the raw stream of one attempt.
type Transcript struct {
	// Attempt counts from 1.
	Attempt int           `json:"attempt"`
	Agent   string        `json:"agent"`
	Dialect event.Dialect `json:"dialect"`
	Path    string        `json:"path"`
}

// Transcripts returns the transcripts that a job has kept, in order.
func (s *Store) Transcripts(id string) ([]Transcript, error) {
	r, err := s.load(id)
	var all []Transcript
	for i, a := range s.startsOf(&r) {
		if a.Transcript != "" {
			all = append(all, Transcript{i + 1, a.Agent, a.Dialect, s.file(id, a.Transcript)})
		}
	}
	return all, err
}
