package web

import (
	"encoding/json"
	"net/http"

	"github.com/reins/reins/event"
	"github.com/reins/reins/job"
)

// filesListed is how many changed files a page names.
const filesListed = 300

// A jobView is a job's page, with one of its two tabs.
type jobView struct {
	card
	// Asked is the part of the job's spec that the page shows.
	Asked struct {
		Prompt string       `json:"prompt"`
		Access event.Access `json:"access"`
	}
	Timeline *timeline
	Patch    *patch
}

func newJobView(j job.Job) jobView {
	v := jobView{card: card{j}}
	// A queued job has no stored spec yet, and a prompt may come from a file.
	if json.Unmarshal(j.Spec, &v.Asked) != nil || v.Asked.Prompt == "" {
		v.Asked.Prompt = j.Prompt
	}
	return v
}

// Tracked reports whether an ended job's changes are known.
func (v jobView) Tracked() bool { return v.Result.ChangedFiles != nil }

// Listed returns the first of an ended job's changed files.
func (v jobView) Listed() []event.Change { return v.Result.ChangedFiles[:min(v.Files(), filesListed)] }

func (s *server) timelinePage(w http.ResponseWriter, r *http.Request, j job.Job) error {
	after, err := position("after", r.URL.Query().Get("after"))
	if err != nil {
		return err
	}
	until, err := position("until", r.URL.Query().Get("until"))
	if err != nil {
		return err
	}
	v := newJobView(j)
	if v.Timeline, err = s.readTimeline(r.Context(), j.ID, after, until); err != nil {
		return err
	}
	return render(w, http.StatusOK, "job", v)
}

func (s *server) changesPage(w http.ResponseWriter, r *http.Request, j job.Job) error {
	from, err := position("from", r.URL.Query().Get("from"))
	if err != nil {
		return err
	}
	v := newJobView(j)
	v.Patch = s.readPatch(r.Context(), j, from, r.URL.Query().Get("file"))
	return render(w, http.StatusOK, "job", v)
}
