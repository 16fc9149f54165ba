package jobstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/reins/reins/event"
)

// A Grouping says what [Store.Spend] adds up by.
type Grouping string

// The groupings. Days are those of the local time zone.
const (
	ByNothing     Grouping = ""
	ByAgent       Grouping = "agent"
	ByModel       Grouping = "model"
	ByDir         Grouping = "dir"
	ByDay         Grouping = "day"
	ByDayAndAgent Grouping = "day,agent"
)

// A Total is what a group of runs spent.
type Total struct {
	// Day is a date such as 2027-01-31, when the grouping has days.
	Day string `json:"day,omitempty"`
	// Key is the agent, model or folder. It is empty where that is not known.
	Key string `json:"key,omitempty"`
	// Runs counts the jobs that started an agent. One that used two agents
	// counts once for each, with what it spent on that agent.
	Runs int64 `json:"runs"`
	// UnknownCost counts the runs that reported no cost, and so add nothing to CostUSD.
	UnknownCost int64 `json:"unknown_cost_runs"`
	// PartialCost counts the runs that may have cost more than they add.
	PartialCost int64 `json:"partial_cost_runs"`
	// CostUSD is nil when none of the runs reported a cost.
	CostUSD *float64 `json:"cost_usd"`
	// EstimatedUSD adds up the estimates of the attempts that reported no cost, if any has one.
	EstimatedUSD     *float64 `json:"estimated_usd,omitempty"`
	InputTokens      int64    `json:"input_tokens"`
	CacheReadTokens  int64    `json:"cache_read_tokens"`
	CacheWriteTokens int64    `json:"cache_write_tokens"`
	OutputTokens     int64    `json:"output_tokens"`
}

// Tokens returns the sum of the four buckets.
func (t Total) Tokens() int64 {
	return t.InputTokens + t.CacheReadTokens + t.CacheWriteTokens + t.OutputTokens
}

// Spend adds up the jobs that ended at or after since, pruned ones included and
// rehearsed ones not. Totals come by day, oldest first, and then by cost, highest first.
func (s *Store) Spend(since time.Time, by Grouping) ([]Total, error) {
	facet := by
	switch by {
	case ByNothing, ByAgent, ByModel, ByDir:
	case ByDay:
		facet = ByNothing
	case ByDayAndAgent:
		facet = ByAgent
	default:
		return nil, event.Failf(event.Usage, "cannot add up spend by %q", by).WithHint("use agent, model, day or dir")
	}
	const query = `SELECT iif(?, date(at / 1000000000, 'unixepoch', 'localtime'), '') AS day, key, count(*), sum(unknown), sum(partial),
		iif(count(*) > sum(unknown), sum(cost) / 1e9, NULL), sum(estimate) / 1e9, sum(input), sum(cache_read), sum(cache_write), sum(output)
		FROM spend WHERE facet = ? AND at >= ? GROUP BY day, key ORDER BY day, sum(cost) DESC, sum(estimate) DESC, key`
	return selectRows(s, func(t *Total) []any {
		return []any{&t.Day, &t.Key, &t.Runs, &t.UnknownCost, &t.PartialCost, &t.CostUSD, &t.EstimatedUSD, &t.InputTokens, &t.CacheReadTokens, &t.CacheWriteTokens, &t.OutputTokens}
	}, query, facet != by, string(facet), nanos(since))
}

// putSpend replaces the rows for what a job has spent.
func (tx *indexTx) putSpend(r *record) {
	if r.outcome() == nil {
		return
	}
	job := fmt.Sprint(r.Created.UnixNano(), r.ID) // After a prune, a later job may have its id.
	at := cmp.Or(r.Finished, r.Started, r.Created)
	tx.run(`DELETE FROM spend WHERE job = ?`, job)
	for share, spend := range r.shares() {
		tx.run(`INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, round(? * 1e9), round(? * 1e9), ifnull(?, 0), ifnull(?, 0), ifnull(?, 0), ifnull(?, 0))`,
			job, string(share.facet), share.key, at.UnixNano(), spend.CostUSD == nil && !free(spend), spend.CostUSD != nil && !spend.Complete,
			spend.Cost(), spend.EstimatedUSD, spend.InputTokens, spend.CacheReadTokens, spend.CacheWriteTokens, spend.OutputTokens)
	}
}

// keepSpend adds a job that is about to be pruned to the file from which the
// index learns what it spent. The line is a record that says nothing else.
func (s *Store) keepSpend(r *record) error {
	if len(r.shares()) == 0 {
		return nil
	}
	result := &event.Result{Spend: r.Result.Spend}
	for _, a := range r.Result.Attempts {
		result.Attempts = append(result.Attempts, event.Attempt{Job: a.Job, Agent: a.Agent, Model: a.Model, Cause: a.Cause, Spend: a.Spend})
	}
	file, err := openFile(s.path(prunedFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	pruned := entry{file: file, record: record{torn: true}} // The last write may have been cut short.
	err = pruned.appendLine(Job{ID: r.ID, Agent: r.Agent, Model: r.Model, Dir: r.origin(), Created: r.Created, Finished: r.Finished, Result: result})
	return errors.Join(err, file.Close())
}

// putPrunedSpend reads the part of that file which is new to the index.
func (s *Store) putPrunedSpend(tx *indexTx) error {
	file, err := os.Open(s.path(prunedFile))
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	var offset int64
	if err := tx.QueryRow(`SELECT bytes FROM pruned_read`).Scan(&offset); err != nil {
		return err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64))
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var r record
		if json.Unmarshal(line, &r) == nil {
			tx.putSpend(&r)
		}
		tx.run(`UPDATE pruned_read SET bytes = bytes + ?`, len(line))
	}
	return err
}

type share struct {
	facet Grouping
	key   string
}

// ChildAttempts returns the attempts of a child job as its parent's result lists them.
func ChildAttempts(child event.Result) []event.Attempt {
	attempts := slices.Clone(child.Attempts)
	for i := range attempts {
		attempts[i].Job = *child.Job
	}
	return attempts
}

// shares bills each attempt of a job that has an outcome to its own agent and model.
// A child job is billed for its own, and a rehearsal for none.
func (r *record) shares() map[share]event.Spend {
	result := r.outcome()
	attempts := result.Attempts
	if len(attempts) == 0 && !free(result.Spend) {
		attempts = []event.Attempt{{Agent: r.Agent, Model: r.Model, Spend: result.Spend}}
	}
	all := map[share]event.Spend{}
	for _, a := range attempts {
		if r.Rehearsed || a.Job != "" || !AgentRan(a) {
			continue
		}
		if a.Agent == r.Agent {
			a.Model = cmp.Or(a.Model, r.Model)
		}
		for _, s := range [...]share{{ByNothing, ""}, {ByAgent, a.Agent}, {ByModel, a.Model}, {ByDir, r.origin()}} {
			if sum, ok := all[s]; ok {
				all[s] = sum.Add(a.Spend)
			} else {
				all[s] = a.Spend
			}
		}
	}
	return all
}

// AgentRan reports whether an attempt got as far as running its agent.
func AgentRan(a event.Attempt) bool {
	failedToStart := a.Cause == event.NotInstalled || a.Cause == event.StartFailed
	return !failedToStart || a.Spend.Tokens() > 0 || a.Spend.Cost() > 0
}

// free reports whether it is certain that nothing was used.
func free(s event.Spend) bool { return s.Complete && s.Tokens() == 0 && s.CostUSD == nil }
