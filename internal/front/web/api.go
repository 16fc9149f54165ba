package web

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

const (
	// The usual and the largest number of jobs on a page.
	pageSize    = 50
	maxPageSize = 1000
	// maxKey is the longest Idempotency-Key.
	maxKey = 255
)

// A receipt is the answer to an action. Each sets only the keys that its route has.
type receipt struct {
	Job         string         `json:"job,omitempty"`
	Batch       string         `json:"batch,omitempty"`
	Delivery    event.Delivery `json:"delivery,omitempty"`
	PullRequest string         `json:"pull_request,omitempty"`
	Cancelled   *int           `json:"cancelled,omitempty"`
	Dir         string         `json:"dir,omitempty"`
	Changes     []event.Change `json:"changes,omitzero"`
	Notes       []string       `json:"notes,omitempty"`
}

func (s *server) listJobs(w http.ResponseWriter, r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refuse(http.StatusBadRequest, "percent-encode its values", "the query cannot be read: %v", err)
	}
	known := []string{"state", "agent", "dir", "batch", "since", "ended", "cursor", "limit"}
	for name := range query {
		if !slices.Contains(known, name) {
			return refuse(http.StatusBadRequest, "use "+strings.Join(known, ", "), "unknown parameter %q", name)
		}
	}
	p := params{Values: query}
	filter, limit := p.filter(), p.number("limit", pageSize, maxPageSize)
	if p.err != nil {
		return p.err
	}
	var page struct {
		Jobs []job.Job `json:"jobs"`
		Next *string   `json:"next"`
	}
	page.Jobs, page.Next, err = s.page(filter, limit)
	return sendJSON(w, http.StatusOK, page, err)
}

// page returns up to limit jobs, and the cursor of the rest if there are more.
func (s *server) page(filter job.Filter, limit int) (jobs []job.Job, next *string, err error) {
	filter.Limit = limit + 1
	jobs, err = s.store.List(filter)
	if len(jobs) > limit {
		return jobs[:limit], new(jobs[limit-1].Cursor()), err
	}
	return jobs, nil, err
}

func showJob(w http.ResponseWriter, _ *http.Request, j job.Job) error {
	return sendJSON(w, http.StatusOK, j, nil)
}

func (s *server) submit(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	key := r.Header.Get("Idempotency-Key")
	if len(key) > maxKey {
		return refuse(http.StatusBadRequest, "use a UUID", "the Idempotency-Key is longer than %d bytes", maxKey)
	}
	id, err := s.service.Post(body, key)
	return sendQueued(w, id, err)
}

func (s *server) resumeJob(w http.ResponseWriter, r *http.Request, j job.Job) error {
	var message struct {
		Text string `json:"text"`
	}
	if err := readMessage(w, r, &message); err != nil {
		return err
	}
	id, err := s.service.Resume(j, message.Text)
	return sendQueued(w, id, err)
}

// sendQueued answers with a new job, or with why there is none.
func sendQueued(w http.ResponseWriter, id string, err error) error {
	if err == nil {
		w.Header().Set("Location", "/v1/jobs/"+id)
	}
	return sendJSON(w, http.StatusAccepted, receipt{Job: id}, err)
}

func (s *server) continueFlow(w http.ResponseWriter, r *http.Request, j job.Job) error {
	changes, err := readBody(w, r)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(changes)) == 0 {
		changes = []byte("{}")
	}
	return sendJSON(w, http.StatusAccepted, receipt{Job: j.ID}, s.service.StartFlow(j, changes))
}

func (s *server) postMessage(w http.ResponseWriter, r *http.Request, j job.Job) error {
	var message struct {
		Text string `json:"text"`
		Now  bool   `json:"now"`
	}
	if err := readMessage(w, r, &message); err != nil {
		return err
	}
	delivery, err := s.store.Send(r.Context(), j.ID, message.Text, message.Now)
	return sendJSON(w, http.StatusAccepted, receipt{Job: j.ID, Delivery: delivery}, err)
}

func (s *server) cancelJob(w http.ResponseWriter, _ *http.Request, j job.Job) error {
	return sendJSON(w, http.StatusAccepted, receipt{Job: j.ID}, s.store.Cancel(j.ID))
}

func (s *server) applyJob(w http.ResponseWriter, r *http.Request, j job.Job) error {
	applied, err := s.service.Apply(r.Context(), j, cardOf(j).Folder)
	return sendJSON(w, http.StatusOK, s.restored(j, applied), conflict(err))
}

func (s *server) undoJob(w http.ResponseWriter, r *http.Request, j job.Job) error {
	undone, err := s.service.Restore(r.Context(), j, workspace.UndoOptions{})
	return sendJSON(w, http.StatusOK, s.restored(j, undone), conflict(err))
}

func (s *server) restored(j job.Job, files workspace.Restored) receipt {
	return receipt{Job: j.ID, Dir: files.Root, Changes: append([]event.Change{}, files.Changes...), Notes: append(files.Notes(), s.service.Caveats(j)...)}
}

func (s *server) openPullRequest(w http.ResponseWriter, r *http.Request, j job.Job) error {
	address, err := s.service.PullRequest(r.Context(), j)
	return sendJSON(w, http.StatusOK, receipt{Job: j.ID, PullRequest: address}, conflict(err))
}

func (s *server) deleteJob(w http.ResponseWriter, r *http.Request, j job.Job) error {
	err := s.service.Remove(r.Context(), j, r.URL.Query().Get("force") == "true")
	return sendJSON(w, http.StatusOK, receipt{Job: j.ID}, conflict(err))
}

func (s *server) sendDiff(w http.ResponseWriter, r *http.Request, j job.Job) error {
	w.Header().Set("Content-Type", "text/x-diff")
	out := &watchedWriter{Writer: w}
	err := s.Runner.Diff(r.Context(), j, out, workspace.DiffOptions{})
	switch {
	case err == nil:
		return nil
	case out.written:
		panic(http.ErrAbortHandler) // A broken response, so that a part is not taken for the whole.
	case event.CauseOf(err, "").Code == event.Usage:
		return conflict(err)
	}
	return err
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}

func showBatch(w http.ResponseWriter, _ *http.Request, b service.BatchState) error {
	return sendJSON(w, http.StatusOK, b, nil)
}

func (s *server) continueBatch(w http.ResponseWriter, r *http.Request, b service.BatchState) error {
	err := s.service.StartBatch(b, path.Base(r.URL.Path) == "retry")
	return sendJSON(w, http.StatusAccepted, receipt{Batch: b.ID}, conflict(err))
}

func (s *server) cancelBatch(w http.ResponseWriter, r *http.Request, b service.BatchState) error {
	cancelled, err := s.service.StopBatch(r.Context(), b.ID)
	return sendJSON(w, http.StatusOK, receipt{Batch: b.ID, Cancelled: &cancelled}, err)
}
