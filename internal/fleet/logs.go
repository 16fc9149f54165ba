package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

// A worker serves its jobs' logs, and the patches that stay with it, as answers
// to Temporal queries. They go to a workflow on the worker's own queue that has
// no other purpose. Temporal stores neither a query nor its answer. So a worker
// opens no port, and whoever may use the namespace may read.

const (
	queryTimeout = 15 * time.Second
	pageSize     = 256 << 10

	// The fleet keeps these files in a job's folder. ownerFile names the run.
	ownerFile = "fleet-run"
	patchFile = "fleet.patch"
)

// A request asks for a page of a job's patch, or of its log after the entry After.
type request struct {
	Run    string `json:"run"`
	Job    string `json:"job"`
	Patch  bool   `json:"patch,omitempty"`
	After  int64  `json:"after,omitempty"`
	Offset int    `json:"offset,omitempty"`
}

// A page has pageSize bytes, unless it is the last for now.
type page struct {
	Data []byte `json:"data"`
}

func (w *worker) serveFiles(ctx workflow.Context) error {
	return workflow.SetQueryHandler(ctx, filesQuery, func(req request) (page, error) {
		if err := w.checkOwner(req.Run, req.Job); err != nil {
			return page{}, err
		}
		if req.Patch {
			return w.patchPage(req)
		}
		return w.logPage(req)
	})
}

func (w *worker) jobFile(job, name string) string { return filepath.Join(w.runner.Jobs.Dir(job), name) }

// checkOwner keeps the fleet away from the other jobs in the state folder.
func (w *worker) checkOwner(run, job string) error {
	if isID(job) {
		if owner, err := os.ReadFile(w.jobFile(job, ownerFile)); err == nil && string(owner) == run {
			return nil
		}
	}
	return errors.New("it no longer has the job")
}

func (w *worker) patchPage(req request) (page, error) {
	file, err := os.Open(w.jobFile(req.Job, patchFile))
	if err != nil {
		return page{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, int64(req.Offset), pageSize))
	return page{data}, err
}

func (w *worker) logPage(req request) (page, error) {
	var data []byte
	skip := max(req.Offset, 0)
	err := w.runner.Jobs.Lines(context.Background(), req.Job, req.After, false, func(_ int64, line []byte) error {
		text := w.secrets.masker.String(string(line)) + "\n" // The runner does not know Temporal's key.
		skipped := min(skip, len(text))
		data = append(data, text[skipped:]...)
		skip -= skipped
		if len(data) >= pageSize {
			return io.EOF
		}
		return nil
	})
	if errors.Is(err, io.EOF) {
		return page{data[:pageSize]}, nil
	}
	return page{data}, err
}

// readPage gets one page from a worker.
func (c *Client) readPage(ctx context.Context, at Place, req request) (got page, err error) {
	call, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	id := workerQueue(at.Worker)
	answer, err := c.temporal.QueryWorkflow(call, id, "", filesQuery, req)
	if notFound(err) {
		var started client.WorkflowRun
		if started, err = c.temporal.ExecuteWorkflow(call, client.StartWorkflowOptions{ID: id, TaskQueue: id}, filesWorkflow); err == nil {
			answer, err = c.temporal.QueryWorkflow(call, id, started.GetRunID(), filesQuery, req)
		}
	}
	if err == nil {
		return got, answer.Get(&got)
	}
	if ctx.Err() != nil {
		return got, eventops.Interruption(ctx)
	}
	return got, event.Failf(event.Unavailable, "the worker %s did not give job %s: %v", at.Host, at.Job, err).
		WithHint("start that worker again, or use reins jobs on its machine")
}

// readLog calls show with the entries of a try's log after *after, which it advances.
func (c *Client) readLog(ctx context.Context, run string, at Place, after *int64, show func(event.Event) error) error {
	var pending []byte
	for {
		got, err := c.readPage(ctx, at, request{Run: run, Job: at.Job, After: *after, Offset: len(pending)})
		if err != nil {
			return err
		}
		pending = append(pending, got.Data...)
		whole := bytes.LastIndexByte(pending, '\n') + 1
		for line := range bytes.Lines(pending[:whole]) {
			var e event.Event
			if err := json.Unmarshal(line, &e); err != nil {
				return fmt.Errorf("read the log of job %s: %w", at.Job, err)
			}
			*after = e.Seq
			if err := show(e); err != nil {
				return err
			}
		}
		pending = pending[whole:]
		if len(got.Data) < pageSize {
			return nil
		}
	}
}

// readPatch returns a patch that stayed with its worker.
func (c *Client) readPatch(ctx context.Context, run string, at Place) ([]byte, error) {
	var text []byte
	for {
		got, err := c.readPage(ctx, at, request{Run: run, Job: at.Job, Patch: true, Offset: len(text)})
		text = append(text, got.Data...)
		if err != nil || len(got.Data) < pageSize {
			return text, err
		}
	}
}

const followInterval = time.Second

// Logs calls show with the events of each try at a run, which it gets from the
// workers that made them, and then with the run's result if it has one. With
// follow it goes on until the run has ended.
//
// A try whose worker does not answer is shown as a warning. If that is the last
// try, the error says so too.
func (c *Client) Logs(ctx context.Context, run string, follow bool, show func(event.Event) error) error {
	var seq, after int64
	var showErr, gap error
	emit := func(e event.Event) error {
		seq++
		e.Seq = seq
		showErr = show(e)
		return showErr
	}
	for done := 0; ; {
		status, err := c.Status(ctx, run)
		if err != nil && (!follow || seq == 0 || !transient(err)) {
			return err
		}
		for ; done < len(status.Tries); done, after = done+1, 0 {
			at := status.Tries[done]
			gap = nil
			if at.Job != "" {
				gap = c.readLog(ctx, run, at, &after, func(e event.Event) error {
					if e.Result != nil { // That is the try's, and not the run's.
						return nil
					}
					return emit(e)
				})
			}
			if showErr != nil || ctx.Err() != nil {
				return gap
			}
			if status.live && done == len(status.Tries)-1 {
				break
			}
			if gap != nil && emit(eventops.Note(event.Plain, event.KindWarning, event.CauseOf(gap, "").Message)) != nil {
				return showErr
			}
		}
		if status.State.Ended() {
			result, err := c.Wait(ctx, run)
			if err == nil {
				err = emit(eventops.Closing(result, event.Plain))
			}
			if err != nil {
				return err
			}
			return gap
		}
		if !follow {
			return gap
		}
		if err := eventops.Sleep(ctx, followInterval); err != nil {
			return err
		}
	}
}
