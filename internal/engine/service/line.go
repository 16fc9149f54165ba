package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

// A line holds the jobs that wait. Jobs that wait for the same things are in one
// group, and only a group's oldest job is offered a slot. So the work for each
// start does not grow with the line.
type line struct {
	// groups are in the order of their oldest jobs.
	groups []*group
	byKey  map[groupKey]*group
	// joined counts the jobs that have ever joined, and length those that have not left.
	joined, length int
}

// A groupKey is what decides when a job can start.
type groupKey struct {
	seatKey
	workspace        string
	worktree, commit bool
	wait             runner.Duration
}

type group struct {
	key groupKey
	// spec stands for those of all its jobs.
	spec runner.Spec
	jobs []*waiter
}

type waiter struct {
	id, name string
	// number says how many jobs joined the line before it.
	number int
	// needs is nil until the job is first offered a slot.
	needs *runner.Needs
}

// join puts a job at the end of the line. roots remembers each folder's workspace.
func (l *line) join(j job.Job, spec runner.Spec, roots map[string]string) {
	if _, known := roots[spec.Dir]; !known {
		root, _ := workspace.Root(spec.Dir)
		roots[spec.Dir] = cmp.Or(root, spec.Dir)
	}
	key := groupKey{seatKeyOf(spec), roots[spec.Dir], spec.Worktree, spec.Commit, spec.Wait}
	g := l.byKey[key]
	if g == nil {
		g = &group{key: key, spec: spec}
		l.byKey[key] = g
		l.groups = append(l.groups, g)
	}
	g.jobs = append(g.jobs, &waiter{id: j.ID, name: j.Name, number: l.joined})
	l.joined++
	l.length++
}

// leave takes the oldest job of groups[i] out of the line. The groups before it keep their places.
func (l *line) leave(i int) {
	g := l.groups[i]
	l.groups = slices.Delete(l.groups, i, i+1)
	g.jobs = g.jobs[1:]
	l.length--
	if len(g.jobs) == 0 {
		delete(l.byKey, g.key)
		return
	}
	at, _ := slices.BinarySearchFunc(l.groups, g, func(a, b *group) int { return cmp.Compare(a.jobs[0].number, b.jobs[0].number) })
	l.groups = slices.Insert(l.groups, at, g)
}

// queuedSpec returns the spec of a queued job. If that cannot be read, it is empty, and the job's run says why.
func (s Service) queuedSpec(id string) runner.Spec {
	text, _ := s.Jobs.Peek(id)
	spec, _ := runner.DecodeSpec(text, runner.Spec{})
	return spec
}

// A seatKey is what decides the agents that a spec may use.
type seatKey struct {
	agent, model, preset, seat, resume string
	flow, inputs, bestOf               string
	access                             event.Access
	rehearsed, budgeted                bool
}

func seatKeyOf(spec runner.Spec) seatKey {
	// Any input may choose an agent, as a task's tier does, but for the one that is the prompt.
	inputs := maps.Clone(spec.Inputs)
	delete(inputs, "task")
	return seatKey{
		agent: spec.Agent, model: spec.Model, preset: spec.Preset, seat: spec.Seat, resume: spec.Resume,
		flow: spec.Flow.Path + string(spec.Flow.Inline), inputs: fmt.Sprintf("%q", inputs), bestOf: strings.Join(spec.BestOf, ","),
		access: spec.Access, rehearsed: !spec.Rehearse.IsZero(), budgeted: spec.Budget > 0,
	}
}

// A limitCache saves looking up the same limit for each of thousands of jobs. It is for one moment.
type limitCache map[seatKey]jobstore.Limit

// on returns the limit that is in force on spec, or the zero value.
func (l limitCache) on(r *runner.Runner, spec runner.Spec) jobstore.Limit {
	key := seatKeyOf(spec)
	if _, known := l[key]; !known {
		l[key], _ = r.Held(spec)
	}
	return l[key]
}
