package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A step takes one file from one state to another.
type step struct {
	edit
	path     string
	from, to *state
	problem  string // why it cannot be taken, if it cannot
}

const (
	problemNewer    = "they have changed since the run"
	problemNotKept  = "their content was not kept"
	problemNoAccess = "their folders cannot be written"
	// problemShared is no reason to refuse, and [Caveats] names its files.
	problemShared = "they may hold someone else's edits"
)

func (s step) listed() bool { return s.Unlisted == "" }

// plan returns a step for each file that is not yet as it should be, sorted by path.
func (r *restorer) plan() (steps []step) {
	beforeCheck := r.byPath()
	for _, s := range r.wanted() {
		expected := []*state{s.from}
		if own, ok := beforeCheck[s.path]; ok {
			expected = append(expected, own.After)
		}
		now, err := r.look(s.path, append(expected, s.to))
		if r.stopped() || !errors.Is(err, fs.ErrPermission) && r.fail(err) {
			return nil
		}
		found := slices.IndexFunc(expected, now.same)
		switch {
		case err != nil:
			s.problem = problemNoAccess
		case now.same(s.to):
			continue
		case s.Shared && (s.After != nil || now != nil && !r.redo):
			// It may hold someone else's work. To bring a deleted file back destroys nothing, whoever deleted it.
			s.problem = problemShared
		case found < 0:
			s.problem = problemNewer
		case !r.has(s.path, s.to):
			s.problem = problemNotKept
		case unix.Access(filepath.Join(r.root.Name(), r.nearestFolder(s.path)), unix.W_OK) != nil:
			s.problem = problemNoAccess
		default:
			s.from = expected[found]
		}
		steps = append(steps, s)
	}
	r.markBlocked(steps)
	markDatabases(steps)
	return steps
}

// wanted returns a step for each edit, whatever the workspace is like now.
func (r *restorer) wanted() (steps []step) {
	edits, known := r.outcome(), r.byPath()
	for _, e := range edits {
		// An ignored file that was not kept, but was moved into view, goes back to its old name.
		if _, kept := known[string(e.Origin)]; e.Origin != "" && !kept && e.After != nil {
			edits = append(edits, edit{Path: e.Origin, Before: e.After, Unlisted: becauseIgnored})
		}
	}
	slices.SortFunc(edits, byPath)
	for _, e := range edits {
		s := step{edit: e, path: string(e.Path), from: e.After, to: e.Before}
		if r.redo {
			s.from, s.to = s.to, s.from
		}
		steps = append(steps, s)
	}
	return steps
}

// look returns the state of a file, or nil if there is none at that path. It
// reads the file only if that is needed to tell it from one of the likely states.
func (r *restorer) look(path string, likely []*state) (*state, error) {
	now, err := fileAt(r.root.Name(), path)
	if now == nil {
		return nil, err
	}
	for _, other := range likely {
		if other != nil && other.ID != "" && other.Mode == now.mode && other.Size == now.size {
			now.id = formatOf(other.ID).sumFile(filepath.Join(r.root.Name(), path), now.stamp)
			break
		}
	}
	return now.state(), nil
}

// has reports whether the store can make a file in the state s.
func (r *restorer) has(path string, s *state) bool { return !s.lost() || holds(r.store, path, s) }

// markBlocked finds the files whose place something newer has taken.
func (r *restorer) markBlocked(steps []step) {
	leaving := map[string]bool{}
	for _, s := range steps {
		leaving[s.path] = s.to == nil && s.problem == ""
	}
	for i, s := range steps {
		if s.problem != "" || s.from != nil {
			continue
		}
		for path, isFolder := range entriesAt(r.root.Name(), placeOf(r.root.Name(), s.path)) {
			if !isFolder && !leaving[path] {
				steps[i].problem = problemNewer
				break
			}
		}
	}
}

// markDatabases leaves an SQLite database alone with its journals, if one of them must be. They only fit each other.
func markDatabases(steps []step) {
	database := func(path string) string {
		for _, suffix := range []string{"-wal", "-shm", "-journal"} {
			path = strings.TrimSuffix(path, suffix)
		}
		return path
	}
	problems := map[string]string{}
	for _, s := range steps {
		if s.problem != "" {
			problems[database(s.path)] = s.problem
		}
	}
	for i, s := range steps {
		steps[i].problem = cmp.Or(s.problem, problems[database(s.path)])
	}
}

// nearestFolder returns the innermost folder around a path that exists.
func (r *restorer) nearestFolder(path string) string {
	return filepath.Dir(placeOf(r.root.Name(), path))
}
