package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/reins/reins/event"
)

// UndoOptions say how [Restore] works. The zero value undoes the whole run or nothing.
type UndoOptions struct {
	// Partial restores the files that can be, when others cannot.
	Partial bool
	// Redo takes an undo back: it puts the files as the run left them.
	Redo bool
}

// Restored says what [Restore] did.
type Restored struct {
	// Root is the workspace's folder.
	Root string
	// Changes are those of the run that were taken back, or made again.
	Changes []event.Change
	// Left has the files that could not be restored. What they would have become
	// is in the folder Copies, under the same paths, if it was kept.
	Left   []Left
	Copies string
	// Committed has the files that were taken back, though commits made since the run began have changed them.
	Committed []string
}

// Notes says, in clauses for the user, which files and commits were left alone.
func (r Restored) Notes() (notes []string) {
	for _, left := range r.Left {
		notes = append(notes, "left these files alone, as "+left.Reason+": "+NameFiles(left.Paths))
	}
	if r.Copies != "" {
		notes = append(notes, "the other version of the files that were left alone is in "+r.Copies)
	}
	if len(r.Committed) > 0 {
		notes = append(notes, "no commit was undone, so the branch still has the changes to these files until you commit them again or reset it: "+NameFiles(r.Committed))
	}
	return notes
}

// Left names files that [Restore] left alone, all for one reason.
type Left struct {
	// Reason is a clause, such as "they have changed since the run".
	Reason string
	Paths  []string
}

// Restore puts every file that the run changed back as it was just before the
// run. It does all of that or nothing, and refuses with [event.DirtyScope] if one
// of the files has changed since or was not kept. Files that are none of the
// run's changes, such as ignored ones, are restored too, but never cause a refusal.
// With a refusal, the result has only the files that caused it, in Left.
//
// All that it removes or overwrites stays in the store. If it is killed, the next
// call or [Recover] finishes its work. Commits and the index stay as they are, and
// so do the files that [Caveats] says it leaves.
func Restore(ctx context.Context, store string, opts UndoOptions) (Restored, error) {
	a, err := openArchive(store)
	if err != nil {
		return Restored{}, err
	}
	defer a.Close()
	root, err := os.OpenRoot(string(a.Root))
	if err != nil {
		return Restored{}, event.Failf(event.DirtyScope, "the run's workspace is gone: %v", err).
			WithHint("reins jobs diff still has the changes, for git apply --reverse")
	}
	defer root.Close()
	r := &restorer{task: newTask(ctx), archive: a, store: store, root: root, redo: opts.Redo}
	restored := r.restore(opts.Partial)
	err = r.err()
	if _, refused := errors.AsType[*event.Cause](err); err != nil && !refused {
		return Restored{}, fmt.Errorf("restore the files in %s: %w", a.Root, err)
	}
	return restored, err
}

// finishUndo completes a [Restore] that was killed, if there is one.
func finishUndo(ctx context.Context, store string) error {
	j := readJournal(store)
	if j == nil {
		return nil
	}
	_, err := Restore(ctx, store, UndoOptions{Partial: true, Redo: j.Redo})
	return err
}

type restorer struct {
	*task
	*archive
	store string
	root  *os.Root
	redo  bool
}

func (r *restorer) restore(partial bool) Restored {
	r.removeStaged(readJournal(r.store))
	steps := r.plan()
	if left := leftOf(steps, step.listed); len(left) > 0 && !partial {
		r.fail(r.refusal(left[0]))
		return Restored{Left: left}
	}
	restored := Restored{Root: string(r.Root), Changes: []event.Change{}, Left: leftOf(steps, func(step) bool { return true })}
	restored.Copies = r.writeCopies(steps)
	steps = slices.DeleteFunc(steps, func(s step) bool { return s.problem != "" })
	r.carryOut(steps)
	for _, s := range steps {
		restored.Changes = append(restored.Changes, s.change())
	}
	if !r.redo && r.err() == nil {
		restored.Committed = r.stillCommitted(slices.DeleteFunc(steps, func(s step) bool { return !s.listed() }))
	}
	return restored
}

// stillCommitted returns the files of the steps in which HEAD differs from what it was before the run.
func (r *restorer) stillCommitted(steps []step) (files []string) {
	if l, err := locate(r.root.Name()); err != nil || len(steps) == 0 || l.looseHead() == steps[0].Base && steps[0].Base != "" {
		return nil
	}
	_ = newTask(r.ctx).withRepo(r.root.Name(), func(g git) { // The files are only for a note.
		was, is := g.tree(steps[0].Base), g.tree(g.head())
		for _, s := range steps {
			if was[s.path] != is[s.path] && g.err() == nil {
				files = append(files, s.path)
			}
		}
	})
	return files
}

// leftOf groups by their problems those of the steps that count.
func leftOf(steps []step, counts func(step) bool) (left []Left) {
	for _, problem := range []string{problemNotKept, problemNewer, problemNoAccess} {
		var paths []string
		for _, s := range steps {
			if s.problem == problem && counts(s) {
				paths = append(paths, s.path)
			}
		}
		if paths != nil {
			left = append(left, Left{problem, paths})
		}
	}
	return left
}

func (r *restorer) refusal(left Left) error {
	hint := "restore the other files with --partial"
	if left.Reason == problemNewer {
		hint = "undo later jobs first, or " + hint
	}
	return event.Failf(event.DirtyScope, "nothing was restored in %s: some files cannot be, as %s: %s", r.Root, left.Reason, NameFiles(left.Paths)).WithHint(hint)
}
