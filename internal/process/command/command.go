// Package command runs a command to its end and collects its output. The command
// has no terminal, dies with this process, and leaves no process behind.
package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/pipes"
	"github.com/reins/reins/internal/process/proc"
)

// ShortLimit is the time limit for a command that should answer at once.
const ShortLimit = 20 * time.Second

// Options are all optional.
type Options struct {
	// Input is the command's standard input.
	Input string
	// Limit is how long it may run. It also shortens the default grace to one second.
	Limit time.Duration
	// Keep is how many bytes are kept of the end of each output. The default is 16 MiB.
	Keep int
}

// An Output is what a command printed. With [proc.Spec.MergeOutput], Stdout has all of it.
type Output struct{ Stdout, Stderr string }

// Run returns the command's output, even if it fails. A path with no slash is
// looked up in this process's PATH.
//
// The error is an [*ExitError] if the command exited with a code other than 0,
// and the context's [eventops.Interruption] if that stopped it.
func Run(ctx context.Context, spec proc.Spec, opts Options) (out Output, err error) {
	if !strings.Contains(spec.Path, "/") {
		spec.Path, err = exec.LookPath(spec.Path)
		if err != nil {
			return out, err
		}
	}
	spec.Stdin = opts.Input != ""
	var late <-chan time.Time
	if opts.Limit > 0 {
		late = time.After(opts.Limit)
		spec.Grace = cmp.Or(spec.Grace, time.Second)
	}
	process, err := proc.Start(spec)
	if err != nil {
		return out, err
	}

	var copying sync.WaitGroup
	if spec.Stdin {
		copying.Go(func() {
			_, _ = process.Stdin.WriteString(opts.Input) // The exit code tells of a command that has gone.
			process.Stdin.Close()
		})
	}
	keep := cmp.Or(opts.Keep, 16<<20)
	copying.Go(func() { out.Stdout = collect(process, process.Stdout, keep) })
	if !spec.MergeOutput {
		copying.Go(func() { out.Stderr = collect(process, process.Stderr, keep) })
	}
	select {
	case <-process.Exited():
	case <-ctx.Done():
		err = eventops.Interruption(ctx)
	case <-late:
		err = fmt.Errorf("no answer in %v", opts.Limit)
	}
	process.Stop()
	exit := process.Wait()
	process.Stdin.Close() // It may be nil. A process that escaped may still hold the other end.
	copying.Wait()
	if err != nil || exit.Err != nil || exit.Code == 0 {
		return out, cmp.Or(err, exit.Err)
	}
	said := mask.New(mask.FromEnv(slices.Concat(os.Environ(), spec.Env))).String(out.Stderr)
	return out, &ExitError{Code: exit.Code, Said: strings.TrimSpace(strings.ToValidUTF8(said, "\uFFFD"))}
}

// collect returns the end of what the process writes to a pipe, and closes the pipe.
func collect(process *proc.Process, file *os.File, keep int) string {
	defer file.Close()
	pipe := pipes.NewReader(file)
	go func() {
		process.Gone()
		pipe.Finish()
	}()
	tail := pipes.Tail{Size: keep}
	_, _ = io.Copy(&tail, pipe) // The exit code decides, whatever could be read.
	return tail.String()
}

// An ExitError is a command's failure by its own choice.
type ExitError struct {
	Code int
	// Said is its standard error, with the environment's secrets masked.
	Said string
}

// Error gives the code and the last line that the command said.
func (e *ExitError) Error() string {
	if e.Said == "" {
		return fmt.Sprintf("exit %d", e.Code)
	}
	return fmt.Sprintf("exit %d: %.200q", e.Code, e.Said[strings.LastIndexByte(e.Said, '\n')+1:])
}
