package jobstore

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
)

// Get returns the job that ref names: an id, a prefix of exactly one id, or
// "last" for the newest of all. The other methods take a full id. A full id is read without the index.
func (s *Store) Get(ref string) (Job, error) {
	switch {
	case ref == "last":
		latest, err := s.List(Filter{Limit: 1})
		if len(latest) == 0 {
			return Job{}, cmp.Or(err, notFound("there are no jobs yet"))
		}
		ref = latest[0].ID
	case ref != "" && len(ref) < idLength:
		const shown = 5
		ids, err := s.selectIDs(`SELECT id FROM jobs WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT ?2`, ref, shown+1)
		if err != nil {
			return Job{}, err
		}
		if len(ids) > shown {
			ids[shown] = "..."
		}
		if len(ids) > 1 {
			return Job{}, event.Failf(event.Usage, "%q matches several jobs: %s", ref, strings.Join(ids, ", ")).WithHint("give more of the id")
		}
		if len(ids) == 1 {
			ref = ids[0]
		}
	}
	r, err := s.load(ref)
	if err != nil {
		return Job{}, err
	}
	return s.withSpec(r)
}

// BySession returns the jobs that used an agent's session in any attempt, newest
// first, without their specs. A parent stands for its children.
func (s *Store) BySession(sessionID string) ([]Job, error) {
	return s.selectJobs(`SELECT id FROM sessions CROSS JOIN jobs ON id = job WHERE session = ? AND parent IS NULL ORDER BY created DESC`, sessionID)
}

// Children returns a job's children, oldest first, without their specs. It needs no index.
func (s *Store) Children(id string) ([]Job, error) {
	r, err := s.load(id)
	var children []Job
	for _, id := range r.Children {
		if child, err := s.load(id); err == nil && child.Parent == r.ID { // The user may have removed it.
			children = append(children, child.Job)
		}
	}
	return children, err
}

// selectJobs loads the jobs whose ids a query selects. If the user has
// deleted the folder of one, it drops that job from the index and asks again.
func (s *Store) selectJobs(query string, args ...any) ([]Job, error) {
	ids, err := s.selectIDs(query, args...)
	jobs := make([]Job, 0, len(ids))
	marked := false
	for _, id := range ids {
		switch r, err := s.load(id); {
		case errors.Is(err, ErrNotFound):
			marked = s.markPending(id) == nil // In a read-only folder, the page is just shorter.
		case err != nil:
			return nil, err
		default:
			jobs = append(jobs, r.Job)
		}
	}
	if marked {
		return s.selectJobs(query, args...)
	}
	return jobs, err
}

func (s *Store) withSpec(r record) (Job, error) {
	spec, err := os.ReadFile(s.file(r.ID, specFile))
	if len(spec) > 0 {
		r.Spec = spec
	}
	return r.Job, s.failure(ignoreMissing(err))
}

// A Filter selects jobs. A zero field selects all, but for Parent.
type Filter struct {
	State State
	Agent string
	// Dir selects the jobs that ran in this absolute folder or below it, or in
	// a worktree made from there.
	Dir string
	// Near is like Dir, but also selects the jobs that were started from there.
	// A job's worktree counts as the folder that it was made from.
	Near  string
	Owner string
	Batch string
	// Parent selects the children of this job. Without it, no child is selected.
	Parent string
	// Since selects the jobs created at or after it, and EndedSince those that ended then.
	Since, EndedSince time.Time
	// After is the [Job.Cursor] of the last job of the page before.
	After string
	Limit int
}

// Cursor returns the value of [Filter.After] that continues a listing after j.
func (j Job) Cursor() string { return strconv.FormatInt(j.Created.UnixNano(), 36) + "-" + j.ID }

// List returns the jobs that f selects, newest first, without their specs.
func (s *Store) List(f Filter) ([]Job, error) {
	where, args, err := s.conditions(f)
	if err != nil {
		return nil, err
	}
	return s.selectJobs(`SELECT id FROM jobs WHERE `+where+` ORDER BY created DESC, id DESC LIMIT ?`, append(args, cmp.Or(f.Limit, -1))...)
}

// conditions returns the part of a query that selects what f does, and its arguments.
func (s *Store) conditions(f Filter) (where string, args []any, err error) {
	if f.State != "" {
		err = f.State.Check()
	}
	digits, afterID, _ := strings.Cut(f.After, "-")
	afterTime, cursorErr := strconv.ParseInt(digits, 36, 64)
	if f.After != "" && (cursorErr != nil || !isID(afterID)) {
		err = event.Failf(event.Usage, "%q is not a cursor", f.After).WithHint("pass the cursor of the page before, unchanged")
	}
	where = "true"
	add := func(given bool, condition string, values ...any) {
		if given {
			where += " AND " + condition
			args = append(args, values...)
		}
	}
	add(f.Parent == "", "parent IS NULL")
	add(f.Parent != "", "parent = ?", f.Parent)
	add(f.State != "", "state = ?", string(f.State))
	add(f.Agent != "", "agent = ?", f.Agent)
	add(f.Owner != "", "owner = ?", f.Owner)
	add(f.Batch != "", "batch = ?", f.Batch)
	add(f.Dir != "", "dir BETWEEN ? AND ?", below(f.Dir)...)
	add(f.Near != "", "(dir BETWEEN ? AND ? OR started_in BETWEEN ? AND ?)", append(below(s.origin(f.Near)), below(f.Near)...)...)
	add(!f.Since.IsZero(), "created >= ?", nanos(f.Since))
	add(!f.EndedSince.IsZero(), "finished >= ?", nanos(f.EndedSince))
	add(f.After != "", "(created, id) < (?, ?)", afterTime, afterID)
	return where, args, err
}

// below returns the bounds of the index's names for dir and the folders in it.
func below(dir string) []any {
	dir = strings.TrimSuffix(dir, "/")
	return []any{dir + "/", dir + "0"} // "0" is the character after "/".
}

// nanos is t.UnixNano, held between 1970 and the last time that it can express.
func nanos(t time.Time) int64 { return max(0, int64(t.Sub(time.Unix(0, 0)))) }

// A Count is the number of stored jobs that share a state, an agent and a cause.
type Count struct {
	State State
	Agent string
	// Cause is empty unless the jobs failed or were cancelled.
	Cause event.Code
	Jobs  int
}

// Counts returns how many jobs of each sort f selects, whatever its Limit.
func (s *Store) Counts(f Filter) ([]Count, error) {
	where, args, err := s.conditions(f)
	if err != nil {
		return nil, err
	}
	fields := func(c *Count) []any { return []any{&c.State, &c.Agent, &c.Cause, &c.Jobs} }
	return selectRows(s, fields, `SELECT state, agent, cause, count(*) FROM jobs WHERE `+where+` GROUP BY 1, 2, 3`, args...)
}
