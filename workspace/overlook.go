package workspace

import (
	"context"
	"fmt"
	"slices"
)

// Overlook says that what has happened since the latest call of [Tracker.Changes]
// is not the run's doing. A file that only became a change since then is left
// out of later calls, unless it changes again.
func (t *Tracker) Overlook(ctx context.Context) error {
	rec, _, err := t.compare(ctx)
	if err != nil {
		return fmt.Errorf("find the changes in %s: %w", t.root, err)
	}
	t.overlooked = rec.byPath()
	if t.last != nil {
		for _, e := range t.last.Edits {
			delete(t.overlooked, string(e.Path))
		}
	}
	return nil
}

func (t *Tracker) dropOverlooked(rec *record) {
	rec.Edits = slices.DeleteFunc(rec.Edits, func(e edit) bool {
		seen, ok := t.overlooked[string(e.Path)]
		return ok && seen.After.same(e.After)
	})
}
