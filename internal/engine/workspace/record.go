package workspace

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
)

// A store holds one zip archive: the record, and content under its git name.
const (
	archiveName   = "changes.zip"
	recordName    = "changes.json"
	recordVersion = 2
)

// A record is the difference between two snapshots.
type record struct {
	Version int             `json:"version"`
	Root    rawPath         `json:"root"`
	Format  hashFormat      `json:"format"`
	Edits   []edit          `json:"files"`
	Created []rawPath       `json:"created_folders"`
	Removed []removedFolder `json:"removed_folders"`
	// Checked has the files that the run's check wrote, as it left them.
	Checked []edit `json:"checked,omitempty"`
	// Spared has, for the files in Later, what they were before the run.
	Spared []edit `json:"spared,omitempty"`
	// Uncommitted has the new files that the run's commit does not hold.
	Uncommitted []rawPath `json:"uncommitted,omitempty"`
	// Secrets says where the changed files hold secrets that the run knew.
	Secrets []secretPlace `json:"secrets,omitempty"`
	// Excludes holds the ignore rules from outside the working tree, for the run to go on with.
	Excludes rawPath `json:"excludes,omitzero"`
	// Recovered is when Recover looked at the workspace, and Later is what it left out.
	Recovered time.Time `json:"recovered,omitzero"`
	Later     []rawPath `json:"later,omitempty"`
}

type edit struct {
	Path   rawPath `json:"path"`
	Before *state  `json:"before"` // nil when added
	After  *state  `json:"after"`  // nil when deleted
	// Origin is where an added file came from, if the run moved it from an ignored place.
	Origin rawPath `json:"origin,omitzero"`
	// Base is the commit that was checked out when the file was as in Before.
	Base string `json:"base,omitzero"`
	// Ignored says that the file is followed only because it is protected.
	Ignored bool `json:"ignored,omitzero"`
	// Unlisted says why the edit is none of the run's changes, and only there for undo.
	Unlisted unlisted `json:"unlisted,omitzero"`
	// Shared says that the edit may hold someone else's work.
	Shared bool `json:"shared,omitzero"`

	inherited bool // Before is older than the tracker's first snapshot
	checkout  *checkout
}

type unlisted string

const (
	becauseIgnored unlisted = "ignored"
	becauseSparse  unlisted = "sparse" // a sparse checkout has hidden the file
	becauseChecked unlisted = "checked"
)

// listed returns the edits that are the run's changes.
func (r *record) listed() []edit {
	return slices.DeleteFunc(slices.Clone(r.Edits), func(e edit) bool { return e.Unlisted != "" })
}

// outcome returns all the edits as they were after the check, without the files that only the check added.
func (r *record) outcome() []edit {
	edits := r.byPath()
	for _, e := range r.Checked {
		if own, ok := edits[string(e.Path)]; ok {
			own.After = e.After
			edits[string(e.Path)] = own
		} else if e.Before != nil {
			e.Unlisted = cmp.Or(e.Unlisted, becauseChecked)
			edits[string(e.Path)] = e
		}
	}
	return slices.SortedFunc(maps.Values(edits), byPath)
}

// states yields both sides of all the edits, each with its path.
func (r *record) states() iter.Seq2[string, *state] {
	return func(yield func(string, *state) bool) {
		for _, e := range slices.Concat(r.Edits, r.Checked, r.Spared) {
			for _, s := range []*state{e.Before, e.After} {
				if s != nil && !yield(string(e.Path), s) {
					return
				}
			}
		}
	}
}

func byPath(a, b edit) int { return cmp.Compare(a.Path, b.Path) }

func (r *record) byPath() map[string]edit {
	edits := make(map[string]edit, len(r.Edits))
	for _, e := range r.Edits {
		edits[string(e.Path)] = e
	}
	return edits
}

type removedFolder struct {
	Path rawPath `json:"path"`
	Mode uint32  `json:"mode"`
}

// A state is one side of an edit.
type state struct {
	Mode  uint32 `json:"mode"` // as in stat
	Size  int64  `json:"size"`
	Mtime int64  `json:"mtime"`
	ID    string `json:"id"` // "" when the content is not in the archive
}

func (f *file) state() *state {
	if f == nil {
		return nil
	}
	return &state{Mode: f.mode, Size: f.size, Mtime: f.mtime, ID: f.id}
}

func (s *state) lost() bool { return s != nil && s.ID == "" }

func (s *state) same(other *state) bool {
	switch {
	case s == nil || other == nil:
		return s == other
	case s.Mode != other.Mode || s.Size != other.Size:
		return false
	case s.lost() || other.lost():
		return s.Mtime == other.Mtime
	}
	return s.ID == other.ID
}

func (s *state) gitMode() string { return gitMode(s.Mode) }

func (s *state) regular() bool { return s != nil && s.gitMode() != modeLink }

// A rawPath is stored as a Go string literal, since a name need not be UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(string(text))
	*p = rawPath(path)
	return err
}

func (r *record) changes() []event.Change {
	changes := []event.Change{}
	for _, e := range r.listed() {
		changes = append(changes, e.change())
	}
	return changes
}

func (e edit) change() event.Change {
	c := event.Change{Path: string(e.Path), Change: event.Modified}
	if e.Before == nil {
		c.Change = event.Added
	} else if e.After == nil {
		c.Change = event.Deleted
	}
	return c
}

// NameFiles lists paths for a message: the first few in order, quoted where they need it.
func NameFiles(paths []string) string {
	const most = 20
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		if quoted := strconv.Quote(path); quoted != `"`+path+`"` {
			path = quoted
		}
		names = append(names, path)
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-most)
	}
	return strings.Join(names, ", ")
}
