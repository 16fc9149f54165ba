package jobstore_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
)

func TestDefaultHome(t *testing.T) {
	for _, c := range [][3]string{
		{"/own", "/xdg", "/own"},
		{"", "/xdg", "/xdg/reins"},
		{"", "relative", "/home/.local/state/reins"},
		{"", "", "/home/.local/state/reins"},
	} {
		t.Setenv("HOME", "/home")
		t.Setenv("REINS_HOME", c[0])
		t.Setenv("XDG_STATE_HOME", c[1])
		equal(t, "home", must(jobstore.DefaultHome()), c[2])
	}
}

func TestEverythingIsPrivate(t *testing.T) {
	store := newStore(t)
	run := must(store.Claim(must(store.Enqueue([]jobstore.Job{{Batch: "b", Spec: []byte(`{}`)}}, ""))[0]))
	run.Update(jobstore.Job{Spec: []byte(`{}`)})
	check(run.AttemptAt(jobstore.Place{}, "claude", event.Claude).Close())
	check(store.SetLimit(jobstore.Limit{Agent: "claude", Until: time.Now().Add(time.Hour)}))
	check(store.Cancel(run.ID()))
	defer must(store.Lock(t.Context(), "/repo", run.ID(), false))()
	must(os.Stat(filepath.Join(store.Home(), "index.db-wal")))
	walk(store.Home(), func(path string, info fs.FileInfo) {
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	})
	check(run.Finish(event.NewResult()))
}

func TestNewerVersionsAreRefused(t *testing.T) {
	store := newStore(t)
	db := must(sql.Open("sqlite", filepath.Join(t.TempDir(), "new.db")))
	must(db.Exec(`PRAGMA user_version = 99; VACUUM INTO ?`, filepath.Join(store.Home(), "index.db")))
	check(db.Close())
	_, err := store.List(jobstore.Filter{})
	wantCause(t, err, event.StartFailed, "newer reins (version 99")

	check(os.WriteFile(filepath.Join(store.Home(), "format"), []byte("2\n"), 0o600))
	_, err = jobstore.Open(store.Home())
	wantCause(t, err, event.StartFailed, "upgrade reins")
}

func TestHomeThatIsAFile(t *testing.T) {
	_, err := jobstore.Open("store_test.go")
	wantCause(t, err, event.StartFailed, "REINS_HOME")
}

func TestRunsAndCancelNeedNoIndex(t *testing.T) {
	store := newStore(t)
	index := filepath.Join(store.Home(), "index.db")
	check(os.WriteFile(index, []byte("this is not a database, though it is long enough to be one"), 0o600))
	run := must(store.Start(jobstore.Job{}))
	check(store.Cancel(run.ID()))
	<-run.Cancelled()
	check(run.Finish(failed(event.CancelledRun)))
	equal(t, "state", must(store.Get(run.ID())).State, jobstore.Cancelled)

	_, err := store.List(jobstore.Filter{})
	wantCause(t, err, event.StartFailed, "delete "+index)
	check(store.Close())
	check(os.Remove(index))
	equal(t, "rebuilt", idsOf(open(t, store.Home()).List(jobstore.Filter{})), []string{run.ID()})
}

func TestGet(t *testing.T) {
	store := newStore(t)
	_, err := store.Get("last")
	wantCause(t, err, event.Usage, "no jobs yet")

	home := t.TempDir()
	for i, id := range []string{"abc111", "abd222", "aaa333"} {
		plant(home, id, jobstore.Job{}, time.Unix(int64(i), 0), event.NewResult())
	}
	store = open(t, home)
	for ref, want := range map[string]string{"abc111": "abc111", "abd": "abd222", "last": "aaa333"} {
		equal(t, ref, must(store.Get(ref)).ID, want)
	}
	_, err = store.Get("ab")
	wantCause(t, err, event.Usage, "several jobs: abc111, abd222")
	for _, ref := range []string{"", "z", "%", "zzzzzz", "../../", "abc1111", "../jobs/abc111", "a\x00"} {
		if _, err := store.Get(ref); !errors.Is(err, jobstore.ErrNotFound) {
			t.Errorf("Get(%q): %v", ref, err)
		}
	}

	check(os.RemoveAll(store.Dir("aaa333")))
	equal(t, "last, once its folder is deleted", must(store.Get("last")).ID, "abd222")
}

func TestResultWithoutACauseGetsOne(t *testing.T) {
	store := newStore(t)
	for status, code := range map[event.Status]event.Code{"": event.AgentError, event.Failed: event.AgentError, event.Cancelled: event.CancelledRun} {
		j := must(store.Get(finished(store, jobstore.Job{}, event.Result{Status: status})))
		wantCause(t, j.Result.Err(), code, "no cause")
	}
}

func TestUpdateAndSessions(t *testing.T) {
	store := newStore(t)
	first := finished(store, jobstore.Job{}, resultOf(event.Attempt{Agent: "claude", SessionID: "s1"}, event.Attempt{Agent: "grok", SessionID: "s2"}))
	run := must(store.Start(jobstore.Job{Agent: "claude", Model: "opus", Spec: []byte(`1`)}))
	run.Update(jobstore.Job{Agent: "grok", SessionID: "s2", Spec: []byte(`2`)})
	equal(t, "an earlier attempt's session", must(store.BySession("s1"))[0].ID, first)
	got := must(store.Get(must(store.BySession("s2"))[0].ID))
	equal(t, "job", []string{got.ID, got.Agent, got.Model, string(got.Spec)}, []string{run.ID(), "grok", "", "2"})
	if jobs, err := store.BySession(""); len(jobs) > 0 || err != nil {
		t.Error(err)
	}
	check(run.Finish(event.NewResult()))
}

func TestList(t *testing.T) {
	store := newStore(t)
	a := finished(store, jobstore.Job{Agent: "claude", Dir: "/repo"}, event.NewResult())
	b := finished(store, jobstore.Job{Agent: "grok", Dir: "/repo/sub", Batch: "x"}, failed(event.Timeout))
	since := time.Now()
	c := must(store.Enqueue([]jobstore.Job{{Agent: "grok", Dir: "/repo-two", Owner: "serve"}}, ""))[0]
	for _, test := range []struct {
		filter jobstore.Filter
		want   []string
	}{
		{jobstore.Filter{}, []string{c, b, a}},
		{jobstore.Filter{State: jobstore.Failed}, []string{b}},
		{jobstore.Filter{Agent: "grok"}, []string{c, b}},
		{jobstore.Filter{Dir: "/repo"}, []string{b, a}},
		{jobstore.Filter{Dir: "/"}, []string{c, b, a}},
		{jobstore.Filter{Batch: "x"}, []string{b}},
		{jobstore.Filter{Owner: "serve", State: jobstore.Queued}, []string{c}},
		{jobstore.Filter{Since: since}, []string{c}},
		{jobstore.Filter{Limit: 1, After: must(store.Get(c)).Cursor()}, []string{b}},
	} {
		equal(t, fmt.Sprintf("%+v", test.filter), idsOf(store.List(test.filter)), test.want)
	}
	_, err := store.List(jobstore.Filter{State: "busy"})
	wantCause(t, err, event.Usage, "use queued")
	_, err = store.List(jobstore.Filter{After: "x"})
	wantCause(t, err, event.Usage, "cursor")

	check(store.Cancel(c))
	equal(t, "counts", must(store.Counts(jobstore.Filter{})), []jobstore.Count{
		{State: jobstore.Cancelled, Agent: "grok", Cause: event.CancelledRun, Jobs: 1},
		{State: jobstore.Done, Agent: "claude", Jobs: 1},
		{State: jobstore.Failed, Agent: "grok", Cause: event.Timeout, Jobs: 1},
	})
}

func TestWorktreeJobsBelongToTheirOrigin(t *testing.T) {
	store := open(t, filepath.Join(t.TempDir(), "jobs", "nightly", "state"))
	paid := resultOf(event.Attempt{Agent: "claude", Spend: spent(1, 1)})
	run := must(store.Start(jobstore.Job{Dir: "/repo"}))
	worktree := filepath.Join(run.Dir(), "worktree")
	run.Update(jobstore.Job{Dir: worktree})
	check(run.Finish(paid))
	resumed := finished(store, jobstore.Job{Dir: worktree}, paid)
	equal(t, "jobs", idsOf(store.List(jobstore.Filter{Dir: "/repo"})), []string{resumed, run.ID()})
	equal(t, "spend", must(store.Spend(time.Time{}, jobstore.ByDir)), []jobstore.Total{{Key: "/repo", Runs: 2, CostUSD: new(2.0), OutputTokens: 2}})
}

func TestPrune(t *testing.T) {
	store := newStore(t)
	paid := resultOf(event.Attempt{Agent: "claude", Spend: spent(1, 1)})
	old, spared := finished(store, jobstore.Job{}, paid), finished(store, jobstore.Job{Name: "unmerged"}, paid)
	run := must(store.Start(jobstore.Job{}))
	queued := must(store.Enqueue([]jobstore.Job{{}}, ""))[0]
	before := time.Now()
	recent := finished(store, jobstore.Job{}, paid)
	for _, id := range []string{"halfma", "making", "killed.pruned"} {
		check(os.Mkdir(store.Dir(id), 0o700))
	}
	check(os.MkdirAll(store.Dir("nobody/worktree/work"), 0o700))
	for _, id := range []string{"halfma", "nobody"} {
		check(os.WriteFile(store.Dir(id+"/job.jsonl"), nil, 0o600))
		check(os.Chtimes(store.Dir(id), time.Time{}, before.Add(-2*time.Hour)))
	}

	equal(t, "pruned", idsOf(store.Prune(before, func(j jobstore.Job) bool { return j.Name == "" })), []string{old})
	equal(t, "left", idsOf(store.List(jobstore.Filter{})), []string{recent, queued, run.ID(), spared})
	for id, want := range map[string]bool{old: false, "halfma": false, "killed.pruned": false, "making": true, "nobody/worktree/work": true} {
		_, err := os.Stat(store.Dir(id))
		equal(t, "the folder of "+id, err == nil, want)
	}
	equal(t, "spend", *must(store.Spend(time.Time{}, jobstore.ByNothing))[0].CostUSD, 3)
	check(run.Finish(event.NewResult()))
}

func TestLimits(t *testing.T) {
	store := newStore(t)
	soon := time.Now().Add(time.Hour).UTC().Round(0)
	opus := jobstore.Limit{Agent: "claude", Model: "a/opus", Cause: *event.Failf(event.UsageLimit, "weekly"), Until: soon.Add(time.Hour)}
	whole := jobstore.Limit{Agent: "claude", Until: soon}
	grok := jobstore.Limit{Agent: "grok", Model: "fast", Until: soon}
	for _, l := range []jobstore.Limit{opus, whole, grok, {Agent: "codex", Until: time.Now()}} {
		check(store.SetLimit(l))
	}
	other := open(t, store.Home())
	for key, want := range map[[2]string]jobstore.Limit{{"claude", "a/opus"}: opus, {"claude", "haiku"}: whole, {"grok", "slow"}: {}, {"codex", ""}: {}} {
		got, ok := other.Limit(key[0], key[1])
		equal(t, fmt.Sprint(key), got, want)
		equal(t, "found", ok, want.Agent != "")
	}
	equal(t, "cleared", must(other.ClearLimits("claude")), []jobstore.Limit{whole, opus})
	equal(t, "left", must(store.Limits()), []jobstore.Limit{grok})
}

func TestVersion1StillOpens(t *testing.T) {
	for _, indexed := range []bool{true, false} {
		home := t.TempDir()
		check(os.CopyFS(home, os.DirFS("testdata/v1")))
		if indexed {
			db := must(sql.Open("sqlite", filepath.Join(home, "index.db")))
			must(db.Exec(string(must(os.ReadFile("testdata/v1/index.sql")))))
			check(db.Close())
		}
		store := open(t, home)
		var states []jobstore.State
		jobs := must(store.List(jobstore.Filter{}))
		for _, j := range jobs {
			states = append(states, j.State)
		}
		equal(t, "states", states, []jobstore.State{jobstore.Failed, jobstore.Queued, jobstore.Done})
		equal(t, "log", logOf(t, store, jobs[2].ID, 0), []string{"1 output Fixed it.", "2 status done"})
		equal(t, "transcript", string(must(os.ReadFile(must(store.Transcripts(jobs[2].ID))[0].Path))), "{}\n")
		equal(t, "session", must(store.BySession("cut-off"))[0].Result.Cause.Code, event.Lost)
		equal(t, "spend", *must(store.Spend(time.Time{}, jobstore.ByAgent))[0].CostUSD, 0.5)
		equal(t, "key", must(store.Enqueue([]jobstore.Job{{}}, "once")), []string{jobs[1].ID})
		equal(t, "limits", len(must(store.Limits())), 1)
		run := must(store.Claim(jobs[1].ID))
		equal(t, "spec", string(run.Job().Spec), `{"prompt":"later"}`)
		check(run.Finish(event.NewResult()))
	}
}
