package workspace

import (
	"context"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/internal/base/paths"
)

// A task is the work of one call to this package. Like a [bufio.Writer], it keeps
// its first error, and the caller asks for that at the end. After an error no git
// command runs, each has an empty output, and [task.do] does nothing. So whatever
// changes the user's files must go through one of those, or ask [task.stopped] first.
type task struct {
	ctx     context.Context
	group   errgroup.Group
	mu      sync.Mutex
	failure error
}

func newTask(ctx context.Context) *task {
	k := &task{ctx: ctx}
	k.group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	return k
}

// fail keeps err if it is the first error. It reports whether there is one now.
func (k *task) fail(err error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failure == nil {
		k.failure = err
	}
	return k.failure != nil
}

func (k *task) err() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.failure
}

// stopped reports whether the task has failed or its context has ended.
func (k *task) stopped() bool { return k.fail(k.ctx.Err()) }

// do takes a step, unless the task has stopped.
func (k *task) do(step func() error) {
	if !k.stopped() {
		k.fail(step())
	}
}

// spawn takes a step on another processor if one is free, and else at once. [task.wait] must follow.
func (k *task) spawn(step func()) {
	run := func() error {
		if !k.stopped() {
			step()
		}
		return nil
	}
	if !k.group.TryGo(run) {
		_ = run()
	}
}

func (k *task) wait() { _ = k.group.Wait() } // The steps report to the task.

// withTemp calls use with a temporary folder, unless the task has stopped.
func (k *task) withTemp(use func(tmp string)) {
	k.do(func() error {
		tmp, err := paths.NewTemporary("")
		if err == nil {
			defer tmp.Remove()
			use(tmp.Path)
		}
		return err
	})
}

// withRoot calls use with a folder that it cannot leave by a link, unless the task has stopped.
func (k *task) withRoot(dir string, use func(*os.Root)) {
	k.do(func() error {
		root, err := os.OpenRoot(dir)
		if err == nil {
			defer root.Close()
			use(root)
		}
		return err
	})
}
