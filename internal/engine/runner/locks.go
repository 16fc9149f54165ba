package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/engine/jobstore"
)

// lockKeys names what the job must have to itself. A worktree that is yet to be made is nobody else's.
func (w *Work) lockKeys() (keys []string) {
	apart := w.spec.Worktree && w.branch == ""
	if !apart && (!w.onlyReads() || w.spec.Commit || w.spec.Setup != "") {
		keys = append(keys, cmp.Or(w.root, w.spec.Dir))
	}
	if w.spec.Resume != "" {
		keys = append(keys, "session "+w.spec.Resume)
	}
	return keys
}

// awaitSession deals with a resumed session that its first job is still using.
func (w *Work) awaitSession(ctx context.Context) error {
	if w.sessionHolder == "" || w.sessionHolder == w.run.ID() {
		return nil
	}
	if err := jobstore.RefuseParent(w.sessionHolder, "the session"); err != nil {
		return err
	}
	if !w.spec.Queue {
		return event.Failf(event.Busy, "job %s is still using the session", w.sessionHolder).WithHint("wait for your turn with --queue")
	}
	return w.waitInLine(ctx, "job "+w.sessionHolder+" is still using the session", func(ctx context.Context, inLine func()) error {
		inLine()
		_, err := w.runner.Jobs.Wait(ctx, w.sessionHolder)
		return err
	})
}

func (w *Work) lock(ctx context.Context, key string) (unlock func(), err error) {
	unlock, err = w.runner.Jobs.Lock(ctx, key, w.run.ID(), false)
	if err == nil || !w.spec.Queue || errors.Is(err, jobstore.ErrParent) {
		return unlock, err
	}
	err = w.waitInLine(ctx, event.CauseOf(err, event.Busy).Message, func(ctx context.Context, inLine func()) (err error) {
		unlock, err = w.runner.Jobs.LockInOrder(ctx, key, w.run.ID(), inLine)
		return err
	})
	return unlock, err
}

// QueuedStep starts the step in which a job says what it waits for.
const QueuedStep = "queued: "

// waitInLine shows the job as waiting while wait runs, within the queue's limit.
// wait calls inLine once the job has its place, which --detach returns on.
func (w *Work) waitInLine(ctx context.Context, why string, wait func(ctx context.Context, inLine func()) error) error {
	w.run.SetWaiting(true)
	defer w.run.SetWaiting(false)
	defer w.forgetSecrets()
	if limit := w.opts.QueueLimit; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, event.Failf(event.Busy, "no turn came in %v: %s", limit, why).
			WithHint("try again when that job has ended, or give each run a workspace of its own"))
		defer cancel()
	}
	err := wait(ctx, func() { w.Step("%s%s", QueuedStep, why) })
	if err != nil && ctx.Err() != nil {
		return eventops.Interruption(ctx)
	}
	return err
}
