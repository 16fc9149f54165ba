package jobstore_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
)

func TestChildrenAreBilledOnceAndPrunedWithTheirParent(t *testing.T) {
	store := newStore(t)
	parent := must(store.Start(jobstore.Job{}))
	attempts := []event.Attempt{{Agent: "grok", Spend: spent(4, 1)}}
	var children []string
	for _, cost := range []float64{1, 2} {
		id := finished(store, jobstore.Job{Parent: parent.ID()}, resultOf(event.Attempt{Agent: "claude", SessionID: "s", Spend: spent(cost, 1)}))
		children = append([]string{id}, children...)
		attempts = append(attempts, jobstore.ChildAttempts(*must(store.Get(id)).Result)...)
	}
	prune := func(letGo func(jobstore.Job) bool) []string { return idsOf(store.Prune(time.Now(), letGo)) }
	equal(t, "pruned while the parent runs", prune(nil), nil)
	check(parent.Finish(resultOf(attempts...)))
	equal(t, "pruned with one child spared", prune(func(j jobstore.Job) bool { return j.ID != children[1] }), nil)

	top := []string{parent.ID()}
	equal(t, "listed", idsOf(store.List(jobstore.Filter{})), top)
	equal(t, "children", idsOf(store.List(jobstore.Filter{Parent: parent.ID()})), children)
	equal(t, "last", must(store.Get("last")).ID, parent.ID())
	equal(t, "session", idsOf(store.BySession("s")), top)
	equal(t, "counts", must(store.Counts(jobstore.Filter{})), []jobstore.Count{{State: jobstore.Done, Agent: "claude", Jobs: 1}})
	total := []jobstore.Total{{Runs: 3, CostUSD: new(7.0), OutputTokens: 3}}
	equal(t, "spend", must(store.Spend(time.Time{}, jobstore.ByNothing)), total)

	equal(t, "pruned", prune(nil), top)
	equal(t, "folders left", len(must(os.ReadDir(filepath.Join(store.Home(), "jobs")))), 0)
	equal(t, "spend after pruning", must(store.Spend(time.Time{}, jobstore.ByNothing)), total)
	check(store.Close())
	check(os.Remove(filepath.Join(store.Home(), "index.db")))
	equal(t, "spend in a new index", must(store.Spend(time.Time{}, jobstore.ByNothing)), total)
}
