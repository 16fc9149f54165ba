package web

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

// An exposition is metrics in Prometheus's text format.
type exposition struct {
	bytes.Buffer
	name string
}

// metric starts the metric that the next samples belong to.
func (e *exposition) metric(name, kind, help string) {
	e.name = "reins_" + name
	fmt.Fprintf(e, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", e.name, help, kind)
}

// sample adds a value. labels are names and values by turns.
func (e *exposition) sample(value float64, labels ...string) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+escape.Replace(labels[i+1])+`"`)
	}
	e.WriteString(e.name)
	if pairs != nil {
		e.WriteString("{" + strings.Join(pairs, ",") + "}")
	}
	fmt.Fprintln(e, "", strconv.FormatFloat(value, 'f', -1, 64))
}

func (s *server) sendMetrics(w http.ResponseWriter, _ *http.Request) error {
	counts, countErr := s.store.Counts(job.Filter{})
	totals, spendErr := s.store.Spend(time.Time{}, jobstore.ByAgent)
	limits, limitErr := s.store.Limits()
	if err := errors.Join(countErr, spendErr, limitErr); err != nil {
		return err
	}
	var e exposition
	queued := 0
	e.metric("jobs", "gauge", "Stored jobs. Pruning lowers it.")
	for _, c := range counts {
		e.sample(float64(c.Jobs), "agent", c.Agent, "cause", string(c.Cause), "state", string(c.State))
		if c.State == job.Queued {
			queued += c.Jobs
		}
	}
	e.metric("queue_depth", "gauge", "Jobs on this machine that wait for their turn.")
	e.sample(float64(queued))
	e.metric("slots", "gauge", "Jobs that this server may run at once.")
	e.sample(float64(s.Jobs))
	e.metric("slots_busy", "gauge", "Jobs that this server is running.")
	e.sample(float64(s.service.Running()))

	byAgent := func(name, help string, value func(job.Total) *float64) {
		e.metric(name, "counter", help)
		for _, t := range totals {
			if known := value(t); known != nil {
				e.sample(*known, "agent", t.Key)
			}
		}
	}
	byAgent("runs_total", "Ended jobs that started the agent, rehearsals aside.", func(t job.Total) *float64 { return new(float64(t.Runs)) })
	byAgent("unknown_cost_runs_total", "Those that reported no cost.", func(t job.Total) *float64 { return new(float64(t.UnknownCost)) })
	byAgent("spend_usd_total", "Reported cost. An agent that has reported none has no sample.", func(t job.Total) *float64 { return t.CostUSD })
	byAgent("estimated_usd_total", "Estimates from tokens and prices, for the runs that reported no cost.", func(t job.Total) *float64 { return t.EstimatedUSD })
	e.metric("tokens_total", "counter", "Tokens, in buckets that do not overlap.")
	for _, t := range totals {
		e.sample(float64(t.InputTokens), "agent", t.Key, "bucket", "input")
		e.sample(float64(t.CacheReadTokens), "agent", t.Key, "bucket", "cache_read")
		e.sample(float64(t.CacheWriteTokens), "agent", t.Key, "bucket", "cache_write")
		e.sample(float64(t.OutputTokens), "agent", t.Key, "bucket", "output")
	}
	e.metric("limit_end_timestamp_seconds", "gauge", "When a vendor's limit that is in force ends.")
	for _, l := range limits {
		e.sample(float64(l.Until.Unix()), "agent", l.Agent, "cause", string(l.Cause.Code), "model", l.Model)
	}
	return send(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", e.Bytes())
}
