package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox/proxy"
)

// A Box watches over one process under a policy, and says what it was refused.
// Unless [Box.Confine] is called, the process enforces the policy by itself.
type Box struct {
	Policy
	// home is the user's, or "".
	home   string
	repo   Repository
	guards []guard
	calls  calls
	// proxy gets listeners only if the box is confined, with a network of its own.
	proxy *proxy.Proxy

	// The rest is set by Confine.
	job  *Job
	view view
	// copies has the text that is shown for each filtered file.
	copies map[string][]byte
	// husky is the folder of Husky's own files, and closedFolder one in which no name may be added. Either may be empty.
	husky, closedFolder string
	// processHome differs from home in a rehearsal.
	processHome string
	withheld    []string
	logins      []*linkedLogin
	// ownFiles are made for this box's mounts alone.
	ownFiles []string
}

// New notes the state of the code that the process must not change.
func New(p Policy) *Box {
	b := &Box{Policy: p, home: pathIn(p.Env, "HOME"), repo: FindRepository(p.Dir), proxy: proxy.New(p.Env)}
	b.noteGuards()
	return b
}

// Confine changes the spec of a process so that it starts inside the sandbox.
func (b *Box) Confine(job *Job, process *proc.Spec) (err error) {
	b.job = job
	b.processHome = pathIn(process.Env, "HOME")
	b.prepareGuards()
	process.Env = b.environment(process.Env)
	process.Sandbox = &proc.Sandbox{SharedNetwork: b.Network}
	if err = job.makeLayer(); err == nil {
		err = b.makeView(process)
	}
	if err != nil {
		return Failure(err)
	}
	// The process sees an origin as it is if the user has asked for that, or it holds the home.
	if slices.ContainsFunc(job.Worktree.Origins, func(origin string) bool { return b.view[origin] != emptied && paths.Exists(origin) }) {
		process.Env, err = job.Worktree.Outside(context.Background(), process.Env)
		if err != nil {
			return err
		}
	}
	for _, folder := range b.Agent.Folders {
		job.Hide(folder.Path)
	}
	process.Sandbox.Mounts, err = b.mounts()
	if err != nil {
		return Failure(err)
	}
	if !b.Network {
		b.proxy.Allow(b.hostsOf(b.AllowNet), b.hostsOf(slices.Concat(b.Agent.Hosts, b.ServerHosts)))
		process.Sandbox.Ports = b.proxy.Ports()
		process.Sandbox.Serve = b.proxy.Serve
	}
	return CheckAllowNet(b.AllowNet)
}

// confined reports whether the sandbox is ours.
func (b *Box) confined() bool { return b.view != nil }

// Close ends the box's connections, and removes its own files. Its process must be gone.
func (b *Box) Close() {
	_ = b.saveLogins() // The report tells of a failure.
	for _, path := range b.ownFiles {
		_ = paths.RemoveAll(path) // It goes with the layer or the worktree at the latest.
	}
	b.proxy.Close()
}

// Failure explains why a sandbox could not be made.
func Failure(err error) *event.Cause {
	if cause, ok := errors.AsType[*event.Cause](err); ok {
		return cause
	}
	return event.Failf(event.Unsupported, "reins's sandbox could not start: %v", err).
		WithHint("reins doctor shows the remedy; --sandbox agent uses the agent's own sandbox, if it has one")
}
