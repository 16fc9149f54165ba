package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/process/proc/proctest"
	"github.com/reins/reins/job"
)

func TestWritersTakeTurnsAndHoldNoSlotMeanwhile(t *testing.T) {
	t.Parallel()
	s, dir := serve(t), repository(t)
	outsider := newTask(t, dir, "gate; result ok")
	ended := make(chan error)
	go func() {
		_, err := s.Run(t.Context(), outsider.Spec, runner.Options{})
		ended <- err
	}()
	outsider.awaitGate(t)

	var waiting []string
	for _, name := range []string{"a", "b", "c"} {
		waiting = append(waiting, s.post(newTask(t, dir, "mkdir mine || exit 1; printf "+name+" >>order; rmdir mine; result ok")))
	}
	reader, apart, third := newTask(t, dir, "gate; result ok"), newTask(t, dir, "gate; result ok"), newTask(t, t.TempDir(), "result ok")
	reader.Access, apart.Worktree = event.AccessRead, true
	readerID, apartID := s.post(reader), s.post(apart)
	reader.awaitGate(t)
	apart.awaitGate(t)
	thirdID := s.post(third)
	s.expectState(thirdID, job.Queued) // Both slots are taken.
	s.call(202, "POST /v1/jobs/"+readerID+"/cancel", "")
	s.await(readerID, job.Cancelled)
	s.await(thirdID, job.Done)
	apart.open(t)
	s.await(apartID, job.Done)

	s.expectState(waiting[0], job.Queued)
	outsider.open(t)
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	for _, id := range waiting {
		s.await(id, job.Done)
	}
	if order := string(must(os.ReadFile(filepath.Join(dir, "order")))); order != "abc" {
		t.Errorf("they ran in the order %s", order)
	}
}

func TestALimitHoldsBackTheQueue(t *testing.T) {
	t.Parallel()
	s := serve(t)
	limit := jobstore.Limit{Agent: "claude", Cause: *event.Failf(event.UsageLimit, "used up"), Until: time.Now().Add(time.Hour)}
	if err := s.Jobs.SetLimit(limit); err != nil {
		t.Fatal(err)
	}
	held, free := s.post(newTask(t, t.TempDir(), "result ok")), newTask(t, t.TempDir(), "codex_result ok")
	free.Agent = "codex"
	first := s.await(s.post(free), job.Done)
	free.Agent, free.Resume = "", first.ID // Its agent is the session's, not the default.
	s.await(s.post(free), job.Done)
	s.expectState(held, job.Queued)

	if err := s.Jobs.SetLimit(jobstore.Limit{Agent: "claude"}); err != nil {
		t.Fatal(err)
	}
	s.await(held, job.Done)
}

// launch starts reins serve as a process of its own.
func (s *site) launch() *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), "serve", "--listen", "127.0.0.1:0", "--jobs", "2")
	cmd.Env = append(os.Environ(), "REINS_HOME="+s.Jobs.Home())
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended already.
		_ = cmd.Wait()
	})
	s.url = strings.TrimSuffix(must(bufio.NewReader(stdout).ReadString('\n')), "/?token="+token+"\n")
	return cmd
}

func TestALostJobsPageHasItsChangesAndTheirCaveats(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server, k := s.launch(), newTask(t, repository(t), "echo halfway >work.txt; gate")
	id, agent := s.post(k), k.awaitGate(t)
	if err := server.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	proctest.AwaitGone(t, agent)
	s.await(id, job.Failed)
	s.launch()
	eventually(t, "the keeper has let go of the workspace", func() bool {
		return !strings.Contains(s.get("/jobs/"+id+"/changes"), "The changes are unknown")
	})
	contains(t, s.get("/jobs/"+id+"/changes"), `data-path="work.txt"`, "halfway", "did not see the run stop", "Download the patch", "!0 files")
}

func TestARestartLosesNoQueuedJobAndLeavesNoAgent(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]struct {
		state job.State
		cause event.Code
	}{syscall.SIGTERM: {job.Cancelled, event.CancelledRun}, syscall.SIGKILL: {job.Failed, event.Lost}} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s, dir := newSite(t), t.TempDir()
			server := s.launch()
			first, second := newTask(t, dir, "gate"), newTask(t, t.TempDir(), "gate")
			running := s.post(first)
			forWorkspace, forSlot := newTask(t, dir, "result ok"), newTask(t, t.TempDir(), "result ok")
			queued := []string{s.post(forWorkspace, "Idempotency-Key", "k")}
			s.post(second)
			queued = append(queued, s.post(forSlot))
			agents := []int{first.awaitGate(t), second.awaitGate(t)}
			follower := s.open(http.MethodGet, "/v1/jobs/"+running+"/events", nil)
			defer follower.Body.Close()

			if err := server.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			stream, cut := io.ReadAll(follower.Body)
			exit, gone := server.Wait(), proctest.AwaitGone
			if signal == syscall.SIGTERM {
				contains(t, string(stream), `"code":"cancelled"`)
				if gone = proctest.Gone; cut != nil || exit != nil {
					t.Errorf("the stream ended with %v, and the server with %v", cut, exit)
				}
			}
			for _, pid := range agents {
				gone(t, pid)
			}
			if cause := s.await(running, want.state).Result.Cause; cause.Code != want.cause {
				t.Errorf("the running job ended with %v", cause)
			}
			for _, id := range queued {
				s.expectState(id, job.Queued)
			}

			s.launch()
			if again := s.post(forWorkspace, "Idempotency-Key", "k"); again != queued[0] {
				t.Errorf("the key made job %s after job %s", again, queued[0])
			}
			for _, id := range queued {
				s.await(id, job.Done)
			}
			for _, k := range []task{first, forWorkspace, forSlot} {
				if runs := len(must(os.ReadFile(filepath.Join(k.folder, "claude.runs")))); runs != 1 {
					t.Errorf("an agent ran %d times", runs)
				}
			}
		})
	}
}

func TestAStoppingServerFinishesTheActionsInProgress(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t), published(t)
	server, k := s.launch(), newTask(t, dir, "echo four >>notes.txt; result ok")
	k.Worktree = true
	// The push stops the server, and then outlasts the time that other requests get.
	hook := fmt.Sprintf("#!/bin/sh\nkill -TERM %d; sleep 4", server.Process.Pid)
	remote := strings.TrimSpace(shell(dir, "git remote get-url origin"))
	must(0, os.WriteFile(filepath.Join(remote, "hooks", "pre-receive"), []byte(hook), 0o700))
	id := s.await(s.post(k), job.Done).ID

	contains(t, s.call(200, "POST /v1/jobs/"+id+"/pull-request", "").body, pullRequest)
	must(0, server.Wait())
	if stored := must(s.Jobs.Get(id)).Result.PullRequest; stored == nil || *stored != pullRequest {
		t.Error("the job has no record of its pull request")
	}
}

func TestADelegatedBatchWhoseProcessDiedIsStopped(t *testing.T) {
	t.Parallel()
	s, k := serve(t), newTask(t, repository(t), "gate")
	cmd := exec.Command(must(os.Executable()), "mcp", "--agent", "claude", "--jobs", "1", "--dir", k.Dir, "--access", "full", "--max-access", "full")
	cmd.Env = append(os.Environ(), "REINS_HOME="+s.Jobs.Home(), "FAKE="+k.folder)
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil))
	defer session.Close()
	for range 2 {
		if answer := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run", Arguments: map[string]any{"prompt": "go", "seconds": 0}})); answer.IsError {
			t.Fatal(answer.Content[0])
		}
	}
	agent := k.awaitGate(t)
	queued := must(s.Jobs.List(job.Filter{State: job.Queued}))[0]
	page := "/batches/" + queued.Batch
	contains(t, s.get(page), `id="batch" data-state="running"`)

	worker := decode[int](shell("/", fmt.Sprintf("ps -A -o ppid= -o pid= | awk '$1 == %d {print $2}'", cmd.Process.Pid)))
	must(0, syscall.Kill(worker, syscall.SIGKILL))
	proctest.AwaitGone(t, agent)
	eventually(t, "the batch shows as stopped", func() bool { return strings.Contains(s.get(page), `id="batch" data-state="stopped"`) })
	contains(t, s.get(page), "0 of 2 jobs ended", "0 running", "its batch stopped", "Cancel the rest", "!/continue", "!continue the batch")
	contains(t, s.get("/jobs/"+queued.ID), "its batch stopped", "!--continue")
	s.call(200, "POST /v1"+page+"/cancel", "")
	contains(t, s.get(page), `id="batch" data-state="ended"`)
}
