package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

// batchOwner marks the stored jobs of batches.
const batchOwner = "batch"

// batchSettings is what the state folder keeps of a batch besides its jobs.
type batchSettings struct {
	Version     int     `json:"version"`
	Jobs        int     `json:"jobs"`
	TotalBudget float64 `json:"total_budget,omitempty"`
	// Runs is how many jobs the batch was given.
	Runs int `json:"runs,omitempty"`
	// WrittenOff is what tries that were cut off may have cost, beyond what is known.
	WrittenOff float64 `json:"written_off,omitempty"`
	// Notify is the command that hears of the batch as a whole.
	Notify string `json:"notify,omitempty"`
	// Retried has the failed jobs that a later one has replaced.
	Retried map[string]bool `json:"retried,omitempty"`
	// Dir is the folder of a [Delegation], and Grants a digest of what it allows its jobs.
	Dir    string `json:"dir,omitempty"`
	Grants string `json:"grants,omitempty"`
}

const batchVersion = 1

func (s batchSettings) slots() int { return cmp.Or(s.Jobs, defaultSlots) }

func newBatchID() string { return "b-" + strings.ToLower(rand.Text()[:8]) }

// FindBatch returns the id of the batch that ref names: an id, or "last" in the sense of [runner.Runner.Last].
func (s Service) FindBatch(ref string) (id string, err error) {
	id = ref
	if ref == "last" {
		latest, err := s.Last("", job.Filter{Owner: batchOwner})
		if err != nil && !errors.Is(err, job.ErrNotFound) {
			return "", err
		}
		id = latest.Batch
	}
	if filepath.Base(id) != id || !paths.Exists(s.Jobs.BatchFile(id)) {
		return "", event.Failf(event.Usage, "there is no batch %q", ref).
			WithHint("give the id that reins batch printed when it began, or last in the repository where it ran")
	}
	return id, nil
}

func (s Service) readBatch(id string) (settings batchSettings, err error) {
	settings.Retried = map[string]bool{}
	text, err := os.ReadFile(s.Jobs.BatchFile(id))
	if err = cmp.Or(err, json.Unmarshal(text, &settings)); err != nil {
		return settings, fmt.Errorf("read batch %s: %w", id, err)
	}
	if settings.Version > batchVersion {
		return settings, event.Failf(event.Unsupported, "batch %s was stored by a newer reins", id).WithHint("upgrade reins")
	}
	return settings, nil
}

func (s Service) saveBatch(id string, settings batchSettings) error {
	settings.Version = batchVersion
	err := paths.ReplaceWith(s.Jobs.BatchFile(id), func(w io.Writer) error { return json.NewEncoder(w).Encode(settings) })
	if err != nil {
		return fmt.Errorf("store the batch: %w", err)
	}
	return nil
}

func (s Service) lockBatch(ctx context.Context, id string) (unlock func(), err error) {
	unlock, err = s.Jobs.Lock(ctx, jobstore.BatchKey(id), id, false)
	if err != nil && s.Jobs.Holder(jobstore.BatchKey(id)) != "" {
		err = event.Failf(event.Busy, "batch %s is running", id).WithHint("wait for it to end, or stop it first")
	}
	return unlock, err
}

// A BatchState says where a stored batch stands.
type BatchState struct {
	Summary
	// Jobs come oldest first. One that was run again is left out, but for its spend.
	Jobs []job.Job `json:"jobs"`
	// Running says that a process is running the batch.
	Running bool `json:"running"`
	// Delegated says that an agent adds its jobs, so that it cannot be continued.
	Delegated   bool    `json:"-"`
	TotalBudget float64 `json:"-"`
}

// Batch returns where the batch with this id stands.
func (s Service) Batch(id string) (BatchState, error) {
	state := BatchState{Summary: Summary{ID: id, Spend: event.Spend{Complete: true}}, Jobs: []job.Job{}}
	settings, err := s.readBatch(id)
	if err != nil {
		return state, err
	}
	state.Delegated = settings.Dir != ""
	state.TotalBudget = settings.TotalBudget
	state.Running = s.Jobs.Holder(jobstore.BatchKey(id)) != ""
	all, err := s.Jobs.List(job.Filter{Batch: id})
	for _, j := range slices.Backward(all) {
		cutOff := s.Jobs.CutOff(j.ID)
		if sofar := cmp.Or(cutOff, j.Result); sofar != nil {
			state.Spend = state.Spend.Add(sofar.Spend)
		}
		if settings.Retried[j.ID] {
			continue
		}
		state.Jobs = append(state.Jobs, j)
		state.Total++
		if j.Result != nil && cutOff == nil {
			state.count(*j.Result)
		}
	}
	return state, err
}

// StopBatch cancels a batch's jobs that are queued, running or cut off, and waits
// until they have ended. It returns how many there were.
func (s Service) StopBatch(ctx context.Context, id string) (int, error) {
	jobs, err := s.Jobs.List(job.Filter{Batch: id})
	if err != nil {
		return 0, err
	}
	jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return j.State.Ended() && s.Jobs.CutOff(j.ID) == nil })
	// The queued ones go first, so that none of them gets the slot of a running one.
	queued := slices.DeleteFunc(slices.Clone(jobs), func(j job.Job) bool { return j.State != job.Queued })
	for _, j := range slices.Concat(queued, jobs) {
		if err := s.Jobs.Cancel(j.ID); err != nil && !errors.Is(err, job.ErrState) {
			return 0, err
		}
	}
	for _, j := range jobs {
		if _, err := s.Wait(ctx, j.ID, cancelTimeout); err != nil {
			return 0, err
		}
	}
	return len(jobs), nil
}
