package proc_test

import (
	"io"
	"testing"

	"github.com/reins/reins/internal/proc"
)

func TestOutputAndExitCode(t *testing.T) {
	p, err := proc.Start(proc.Spec{Path: "/bin/sh", Args: []string{"-c", "sleep 100 & echo hi; exit 3"}, MergeOutput: true})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stdout.Close()
	out, _ := io.ReadAll(p.Stdout)
	if exit := p.Wait(); string(out) != "hi\n" || exit != (proc.Exit{Code: 3}) || !p.Contained {
		t.Errorf("got %q, %+v, contained %v", out, exit, p.Contained)
	}
}
