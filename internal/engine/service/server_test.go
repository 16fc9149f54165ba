package service_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/fake"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
)

// loseJob leaves the files of a job in dir whose supervisor was killed. Its agent lasts until gone is called.
func loseJob(t *testing.T, s service.Service, dir string) (id string, gone func()) {
	run := must(s.Jobs.Start(job.Job{Dir: dir}))
	unlock := must(s.Jobs.Lock(t.Context(), dir, run.ID(), false))
	left := map[string][]byte{}
	for _, pattern := range []string{"locks/*", "jobs/*/*.jsonl"} {
		for _, path := range must(filepath.Glob(filepath.Join(s.Jobs.Home(), pattern))) {
			left[path] = must(os.ReadFile(path))
		}
	}
	unlock()
	must(0, run.Finish(event.NewResult()))
	must(0, s.Close()) // The index may be catching up.
	for path, text := range left {
		must(0, os.WriteFile(path, text, 0o600))
	}
	must(0, os.WriteFile(filepath.Join(s.Jobs.Home(), "pending", run.ID()), nil, 0o600))
	folder := must(os.Open(run.Dir()))
	must(0, syscall.Flock(int(folder.Fd()), syscall.LOCK_SH))
	return run.ID(), func() { folder.Close() }
}

func TestAPostDoesNotWaitForALostJobsAgent(t *testing.T) {
	agents, dir := t.TempDir(), must(filepath.EvalSymlinks(t.TempDir()))
	must(0, fake.Install(agents, "claude"))
	t.Setenv("PATH", agents)
	t.Setenv("HOME", agents)
	synctest.Test(t, func(t *testing.T) {
		s := service.On(must(runner.Open(t.TempDir())))
		defer s.Close()
		s.Jobs.NoSockets = true
		ctx, stop := context.WithCancel(t.Context())
		server := must(s.NewServer(ctx, 1, log.New(t.Output(), "", 0)))
		lost, gone := loseJob(t, s, dir)
		listed := make(chan []job.Job)
		go func() { listed <- must(s.Jobs.List(job.Filter{State: job.Failed})) }()
		go server.Work()

		began := time.Now()
		for _, key := range []string{"first", "second"} {
			synctest.Wait()
			must(server.Post(fmt.Appendf(nil, `{"prompt": "x", "agent": "claude", "access": "full", "dir": %q}`, dir), key))
		}
		synctest.Wait()
		if waited := time.Since(began); waited > 0 || server.Running() > 0 {
			t.Errorf("the posts waited %v, and %d jobs run beside the lost one's agent", waited, server.Running())
		}
		stop()
		gone()
		if failed := <-listed; len(failed) != 1 || failed[0].ID != lost {
			t.Errorf("the failed jobs are %v", failed)
		}
		time.Sleep(time.Minute) // The queue stops.
	})
}
