package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
)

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

// Committed returns the files in which HEAD now differs from what it was at [Begin]. They have only their paths.
func (t *Tracker) Committed(ctx context.Context) ([]event.Change, error) {
	t.task = newTask(ctx)
	return changesTo(t.committed()), t.err()
}

func (t *Tracker) committed() []string {
	head := t.newHead()
	if head == "" || t.top().commit == "" {
		return nil
	}
	return t.git().fields("diff-tree", "-r", "-z", "--name-only", t.top().commit, head)
}

// TakenIn returns the files whose ignored or uncommitted content from before the
// run is in a commit that the run has made by itself, as with git commit -a. It
// reads every such commit, since a later one may have deleted the file again.
// Call it before [Tracker.Commit].
func (t *Tracker) TakenIn(ctx context.Context) (names []string, err error) {
	t.task = newTask(ctx)
	added := t.ownBlobs()
	if len(added) == 0 {
		return nil, t.err()
	}
	start := t.git().tree(t.top().commit, "")
	copied := setOf(slices.Concat(slices.Collect(maps.Values(added))...))
	for _, v := range start {
		delete(copied, v.id)
	}
	for _, f := range t.privateFiles() {
		if copied[f.id] && f.size > 0 || len(added[f.path]) > 0 && t.sharesNewLine(f, start[f.path].id, added[f.path]) {
			names = append(names, f.path)
		}
	}
	return names, t.err()
}

// ownBlobs returns, by path, the blobs of the commits that HEAD has gained and that were made since Begin.
func (t *Tracker) ownBlobs() map[string][]string {
	head := t.newHead()
	if head == "" {
		return nil
	}
	args := []string{"rev-list", fmt.Sprint("--max-age=", time.Unix(0, t.began).Unix()-1), head}
	if t.top().commit != "" {
		args = append(args, "^"+t.top().commit)
	}
	g := t.git()
	g = g.withInput(strings.Fields(g.output(args...)), "\n")
	blobs := map[string][]string{}
	for item := range slices.Chunk(g.fields("diff-tree", "--stdin", "--root", "--no-commit-id", "--diff-filter=d", "-r", "-z"), 2) {
		blobs[item[1]] = append(blobs[item[1]], strings.Fields(item[0])[3]) // ":MODE MODE ID ID STATUS" and the path
	}
	return blobs
}

// privateFiles returns the files that were ignored or uncommitted at Begin, but for the work of the session's earlier runs.
func (t *Tracker) privateFiles() (files []placedFile) {
	dirty := setOf(t.dirty(""))
	earlier := map[string]bool{}
	for _, p := range append(slices.Clip(t.predecessors), predecessor{record: cmp.Or(t.earlier, &record{})}) {
		for _, e := range p.listed() {
			earlier[string(e.Path)] = true
		}
	}
	for f := range t.before.files() {
		if (dirty[f.path] || f.ignored) && !earlier[f.path] {
			files = append(files, f)
		}
	}
	return slices.AppendSeq(files, t.ignored.files())
}

// sharesNewLine reports whether one of the blobs has a line that a file had at Begin, and the blob committed had not.
func (t *Tracker) sharesNewLine(f placedFile, committed string, blobs []string) (found bool) {
	t.blobs.fetch(t.git(), append(blobs, committed))
	lines := t.linesOf(f.path, f.state())
	t.eachLine(f.path, &state{ID: committed}, func(l line) { delete(lines, l) })
	for _, id := range blobs {
		t.eachLine(f.path, &state{ID: id}, func(l line) { found = found || lines[l] })
	}
	return found
}
