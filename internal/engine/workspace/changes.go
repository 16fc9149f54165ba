package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/event"
)

// Changes compares the workspace with how [Begin] found it, and stores the
// difference in place of that from any earlier call. The list is sorted by path,
// and is nil only with an error.
func (t *Tracker) Changes(ctx context.Context) ([]event.Change, error) {
	t.task = newTask(ctx)
	rec, _ := t.compare()
	t.setOverlookedAside(rec)
	t.record(rec)
	t.unrecorded = t.err() != nil
	if t.unrecorded {
		return nil, t.failureTo("find the changes in")
	}
	t.lentNow = t.alteredInLent()
	changes := append(t.stored.changes(), t.changesInLent()...)
	slices.SortFunc(changes, func(a, b event.Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

// record stores the changes since Begin together with the run's earlier ones.
func (t *Tracker) record(rec *record) {
	t.fetchOldContent(rec)
	whole := t.join(t.earlier, rec)
	whole.Edits = slices.DeleteFunc(whole.Edits, func(e edit) bool { return e.inherited && e.Before.same(e.After) })
	t.do(t.blobs.flush)
	t.do(func() (err error) {
		whole.Secrets, err = whole.findSecrets(t.secrets, t.blobs.get)
		return err
	})
	if !t.stopped() {
		t.last, t.stored = rec, whole
		t.do(t.save)
	}
}

func (t *Tracker) save() error { return t.stored.save(t.store, t.blobs) }

// Overlook says that what has happened since the latest call of [Tracker.Changes]
// is not the run's doing, but that of its check. A file that only became a change
// since then is left out of later calls, unless it changes again. [Restore] still
// restores what the check overwrote or deleted.
func (t *Tracker) Overlook(ctx context.Context) error {
	t.task = newTask(ctx)
	rec, _ := t.compare()
	if !t.stopped() {
		t.overlookLent()
		t.overlooked = rec.byPath()
		if t.last != nil {
			t.recordChecked(rec)
		}
	}
	return t.failureTo("find the changes in")
}

// recordChecked stores how rec, which was taken after a check, differs from the run's changes.
func (t *Tracker) recordChecked(rec *record) {
	for _, e := range t.last.Edits {
		delete(t.overlooked, string(e.Path))
	}
	t.fetchOldContent(rec)
	now := t.join(t.earlier, rec)
	if t.stopped() {
		return
	}
	own := t.stored.byPath()
	t.stored.Checked = slices.DeleteFunc(now.Edits, func(e edit) bool {
		left, ok := own[string(e.Path)]
		delete(own, string(e.Path))
		return ok && left.After.same(e.After)
	})
	for _, e := range own { // The check has taken these back.
		e.After = e.Before
		t.stored.Checked = append(t.stored.Checked, e)
	}
	if len(t.stored.Checked) > 0 {
		t.stored.Removed = now.Removed
		t.do(t.save)
	}
}

// setOverlookedAside moves the edits that are still as a check left them to rec.Checked.
func (t *Tracker) setOverlookedAside(rec *record) {
	rec.Edits = slices.DeleteFunc(rec.Edits, func(e edit) bool {
		seen, ok := t.overlooked[string(e.Path)]
		byCheck := ok && seen.After.same(e.After)
		if byCheck {
			rec.Checked = append(rec.Checked, e)
		}
		return byCheck
	})
}

// NewHead returns the commit that HEAD has moved to since [Begin], as when the
// run commits by itself, or "" if it has not moved.
func (t *Tracker) NewHead(ctx context.Context) (string, error) {
	t.task = newTask(ctx)
	return t.newHead(), t.err()
}

func (t *Tracker) newHead() string {
	if head := t.git().head(); head != t.top().commit {
		return head
	}
	return ""
}

// Branch returns the branch that is checked out now, or "" if HEAD is detached.
func (t *Tracker) Branch(ctx context.Context) string {
	return t.top().git(newTask(ctx)).checkedOut(t.top().gitDir)
}

// StartCommit returns the commit that was checked out at [Begin], or "" if there was none.
func (t *Tracker) StartCommit() string { return t.top().commit }

// Committed returns the files in which HEAD now differs from a commit. They have only their paths.
func (t *Tracker) Committed(ctx context.Context, since string) ([]event.Change, error) {
	t.task = newTask(ctx)
	return changesTo(t.committed(since)), t.err()
}

func (t *Tracker) committed(since string) []string {
	if since == "" {
		return nil
	}
	head := t.git().head()
	if head == "" || head == since {
		return nil
	}
	return t.git().fields("diff-tree", "-r", "-z", "--name-only", since, head)
}

// Losses are what a run has destroyed that its list of changes does not show.
type Losses struct {
	// Ignored has the ignored files that it deleted, moved or overwrote, and that [Restore] brings back.
	Ignored []string
	// ForGood has those whose content could not be kept.
	ForGood []string
	// Repository says what is wrong with git's own data, if the run damaged or removed that.
	Repository error
}

// Losses returns those that the latest call of [Tracker.Changes] or [Tracker.Overlook] found.
func (t *Tracker) Losses() Losses {
	losses := Losses{Repository: t.damage}
	if t.stored == nil {
		return losses
	}
	for _, e := range t.stored.outcome() {
		path := string(e.Path)
		switch {
		case e.Unlisted != becauseIgnored || e.Before == nil:
		case e.Before.lost() && !holds(t.store, path, e.Before):
			losses.ForGood = append(losses.ForGood, path)
		default:
			losses.Ignored = append(losses.Ignored, path)
		}
	}
	return losses
}

// Versions has a text for each file that a run has changed, which differs whenever the file does.
type Versions map[string]string

// Versions returns the files as the latest call of [Tracker.Changes] found them. A nil tracker has none.
func (t *Tracker) Versions() Versions {
	versions := Versions{}
	if t == nil || t.stored == nil {
		return versions
	}
	for _, e := range t.stored.listed() {
		version := "deleted"
		if e.After.lost() {
			version = fmt.Sprint(e.After.Mode, e.After.Size, e.After.Mtime)
		} else if e.After != nil {
			version = fmt.Sprint(e.After.Mode, " ", e.After.ID)
		}
		versions[string(e.Path)] = version
	}
	for _, c := range t.changesInLent() {
		versions[c.Path] = "lent " + t.lentNow[c.Path]
	}
	return versions
}

// Since returns the files that differ from then, in order, with only their paths.
func (v Versions) Since(then Versions) []event.Change {
	either := Versions{}
	maps.Copy(either, v)
	maps.Copy(either, then)
	maps.DeleteFunc(either, func(path, _ string) bool { return v[path] == then[path] })
	return changesTo(slices.Sorted(maps.Keys(either)))
}

// changesTo returns changes that have only their paths.
func changesTo(paths []string) (changes []event.Change) {
	for _, path := range paths {
		changes = append(changes, event.Change{Path: path})
	}
	return changes
}
