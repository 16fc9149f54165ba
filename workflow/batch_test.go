//go:build e2e

package workflow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/fake"
	"github.com/reins/reins/job"
	"github.com/reins/reins/runner"
	"github.com/reins/reins/workflow"
)

func TestLargeBatchesLoseAndLeakNothing(t *testing.T) {
	for _, size := range []struct{ runs, jobs int }{{200, 200}, {5000, 32}} {
		t.Run(fmt.Sprint(size.runs, " runs"), func(t *testing.T) {
			dir := t.TempDir()
			// Each agent leaves a child behind. When all run at once, none ends before the last has begun.
			script := "#!/bin/sh" + fake.Words + `name=$(prompt "$@"); init; sleep 600 &`
			if size.runs == size.jobs {
				script += fmt.Sprintf("\necho >>begun; until [ $(wc -l <begun) = %d ]; do sleep 1; done", size.runs)
			}
			if err := os.WriteFile(filepath.Join(dir, "claude"), []byte(script+"\nresult \"$name\""), 0o700); err != nil {
				t.Fatal(err)
			}
			t.Setenv("REINS_CLAUDE_BIN", filepath.Join(dir, "claude"))
			specs := make([]runner.Spec, size.runs)
			for i := range specs {
				specs[i] = runner.Spec{Name: fmt.Sprint("run", i), Prompt: fmt.Sprint("run", i), Agent: "claude", Access: event.AccessRead, Sandbox: event.SandboxAgent, Dir: dir}
			}

			before := descriptors(t)
			r, err := runner.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]string{}
			collect := func(result event.Result) {
				if result.FinalMessage != nil {
					got[result.Name] += *result.FinalMessage
				}
			}
			summary, err := workflow.Batch{Jobs: size.jobs, OnResult: collect}.Run(t.Context(), r, specs)
			stored, _ := r.Jobs.List(job.Filter{State: job.Done})
			if err != nil || r.Close() != nil || summary.Succeeded != size.runs || len(stored) != size.runs {
				t.Fatalf("got %+v and %d stored jobs: %v", summary, len(stored), err)
			}
			for _, spec := range specs {
				if got[spec.Name] != spec.Prompt {
					t.Fatalf("%s answered %q", spec.Name, got[spec.Name])
				}
			}
			if after := descriptors(t); after != before {
				t.Errorf("%d descriptors are open, after %d before", after, before)
			}
			processes, _ := filepath.Glob("/proc/[0-9]*/cwd")
			for _, process := range processes {
				if cwd, _ := os.Readlink(process); cwd == dir {
					t.Errorf("%s is left", filepath.Dir(process))
				}
			}
		})
	}
}

// descriptors counts the open ones, but for those of Go's poller.
func descriptors(t *testing.T) (n int) {
	t.Helper()
	all, err := filepath.Glob("/proc/self/fd/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, fd := range all {
		if target, _ := os.Readlink(fd); !strings.HasPrefix(target, "anon_inode:[event") {
			n++
		}
	}
	return n
}
