package web_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/job"
)

// actOnJobs takes each action on a job, and has each refused.
func (s *site) actOnJobs() {
	t, dir := s.t, published(s.t)
	k := newTask(t, dir, "init apart; echo four >>notes.txt; result ok")
	k.Worktree = true
	id := s.await(s.post(k), job.Done).ID
	apart := "/v1/jobs/" + id
	contains(t, s.call(409, "DELETE "+apart, "").body, "merged nowhere")
	contains(t, s.call(200, "POST "+apart+"/pull-request", "").body, pullRequest)
	contains(t, shell(dir, "git ls-remote origin"), "reins/"+id)
	write(t, filepath.Join(dir, "notes.txt"), "one\ntwo\nthree\nmine\n")
	contains(t, s.call(409, "POST "+apart+"/apply", "").body, "notes.txt")
	shell(dir, "git checkout -q .")
	contains(t, s.call(200, "POST "+apart+"/apply", "").body, `"path":"notes.txt"`)
	contains(t, shell(dir, "cat notes.txt"), "four")
	s.call(200, "DELETE "+apart+"?force=true", "")
	s.call(404, "GET "+apart, "")

	k = newTask(t, dir, "gate; init here; echo new >new.txt; result 'REINS-BLOCKED: which?'")
	id = s.post(k)
	here := "/v1/jobs/" + id
	k.awaitGate(t)
	s.call(409, "POST "+here+"/undo", "")
	s.call(409, "POST /v1/jobs/"+s.post(newTask(t, dir, "result ok"))+"/resume", "{}")
	k.open(t)
	s.await(id, job.Failed)
	contains(t, s.call(409, "POST "+here+"/pull-request", "").body, "no branch")
	s.call(413, "POST "+here+"/resume", strings.Repeat(" ", 4<<20+1), "Expect", "100-continue")
	s.call(400, "POST "+here+"/resume", `{"prompt":"this"}`)
	answered := s.await(decode[struct{ Job string }](s.call(202, "POST "+here+"/resume", `{"text":"this one"}`).body).Job, job.Done)
	contains(t, string(answered.Spec), `"resume":"here"`, `"prompt":"this one"`)
	eventually(t, "the workspace is free", func() bool { return s.Jobs.Holder(dir) == "" })
	s.call(200, "POST "+here+"/undo", "")
	contains(t, shell(dir, "ls"), "!new.txt")
}

// stumblingFlow is a flow whose second step fails the first time. Each run of the first step leaves a line in steps.txt.
func stumblingFlow(t testing.TB) task {
	k := task{Spec: runner.Spec{Dir: repository(t), Agent: "claude", Access: event.AccessFull}}
	k.Flow.Inline = []byte(`{"version": "flow/v1", "steps": [{"run": "echo first >>steps.txt"}, {"run": "! mkdir tried"}]}`)
	return k
}

// continueAFlow goes on with a flow that failed.
func (s *site) continueAFlow() {
	k := stumblingFlow(s.t)
	id := s.await(s.post(k), job.Failed).ID
	route := "POST /v1/jobs/" + id + "/continue"
	s.call(400, route, `{"budgt":5}`)
	s.call(413, route, strings.Repeat(" ", 4<<20+1), "Expect", "100-continue")
	contains(s.t, s.call(409, route, `{"worktree":true}`).body, "cannot change")
	s.call(202, route, "")
	s.await(id, job.Done)
	if got := shell(k.Dir, "cat steps.txt"); got != "first\n" {
		s.t.Errorf("the first step left %q", got)
	}
	s.call(409, route, "")
}

// limitFor stores a limit on Claude, or with 0 lifts it.
func (s *site) limitFor(d time.Duration) {
	until := time.Now().Add(d)
	cause := event.Failf(event.UsageLimit, "the week's usage is spent")
	cause.RetryAt = &until
	if err := s.Jobs.SetLimit(jobstore.Limit{Agent: "claude", Cause: *cause, Until: until}); err != nil {
		s.t.Fatal(err)
	}
}

// actOnABatch continues, retries and cancels a batch, and returns its id.
func (s *site) actOnABatch() string {
	t := s.t
	k := newTask(t, t.TempDir(), "[ $run = 1 ] && fail broken; gate")
	id, jobs := s.stoppedBatch(k)
	batch := "/v1/batches/" + id
	idle := func() {
		eventually(t, "the batch has stopped", func() bool { return strings.Contains(s.get(batch), `"running":false`) })
	}
	s.limitFor(48 * time.Hour)
	contains(t, s.call(409, "POST "+batch+"/continue", "").body, `"code":"usage_limit"`)
	s.limitFor(0)
	s.call(202, "POST "+batch+"/continue", "")
	s.await(jobs[0].ID, job.Failed)
	idle()
	contains(t, s.call(409, "POST "+batch+"/continue", "").body, "no job left")
	s.call(202, "POST "+batch+"/retry", "")
	k.awaitGate(t)
	contains(t, s.call(409, "POST "+batch+"/retry", "").body, `"code":"busy"`)
	contains(t, s.call(200, "POST "+batch+"/cancel", "").body, `"cancelled":1`)
	idle()
	contains(t, s.get(batch), `"total":1`, `"state":"cancelled"`, "!"+jobs[0].ID)
	s.call(400, "GET /batches/"+id+"?from=x", "")
	return id
}
