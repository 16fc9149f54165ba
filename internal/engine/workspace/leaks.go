package workspace

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/remote"
)

// TakenIn returns the files whose ignored or uncommitted content from before the
// run is in a commit that the run has made by itself, as with git commit -a. It
// reads every such commit, since a later one may have deleted the file again.
// Call it before [Tracker.Commit].
func (t *Tracker) TakenIn(ctx context.Context) ([]string, error) {
	t.task = newTask(ctx)
	head := t.newHead()
	if head == "" {
		return nil, t.err()
	}
	edits := t.editsOf(head, strings.Fields(t.top().commit), fmt.Sprint("--max-age=", time.Unix(0, t.began).Unix()-1))
	if len(edits) == 0 {
		return nil, t.err()
	}
	earlier := map[string]bool{} // The work of the session's earlier runs is not the user's.
	for _, p := range append(slices.Clip(t.predecessors), predecessor{record: cmp.Or(t.earlier, &record{})}) {
		for _, e := range p.listed() {
			earlier[string(e.Path)] = true
		}
	}
	private := slices.DeleteFunc(t.privateFiles(), func(f placedFile) bool { return earlier[f.path] })
	return t.copied(private, edits, 1, t.sharesNewLine), t.err()
}

// sharesNewLine reports whether an edit has added a line that the file had at Begin.
func (t *Tracker) sharesNewLine(f placedFile, e edit) (found bool) {
	lines := t.linesOf(f.path, f.state())
	t.eachLine("", e.Before, func(l line) { delete(lines, l) })
	t.eachLine("", e.After, func(l line) { found = found || lines[l] })
	return found
}

// editsOf returns the files that are added or modified by the commits up to tip that
// the known ones lack, and puts both sides in the blob store. The options limit the commits.
func (t *Tracker) editsOf(tip string, known []string, options ...string) (edits []edit) {
	g := t.git()
	list := slices.Concat([]string{"rev-list", "--ignore-missing", "--stdin", tip}, options)
	commits := strings.Fields(g.beyond(known).output(append(list, "--")...))
	unknown := wordSet(g.beyond(known).output(append(list, "--objects", "--no-object-names", "--missing=allow-any", "--")...))
	var ids []string
	for item := range slices.Chunk(g.withInput(commits, "\n").fields("diff-tree", "--stdin", "--root", "--no-commit-id", "-c", "-r", "-z"), 2) {
		words := strings.Fields(item[0]) // They end in the old blob, the new one and a status. The path follows.
		if was, is := words[len(words)-3], words[len(words)-2]; unknown[is] {
			edits = append(edits, edit{Path: rawPath(item[1]), Before: &state{ID: was}, After: &state{ID: is}})
			ids = append(ids, was, is)
		}
	}
	t.blobs.fetch(g, ids)
	for _, e := range edits {
		if content := t.blobs.get(e.After.ID); content != nil {
			e.After.Size = content.Size()
		}
	}
	return edits
}

// privateFiles returns the files that were ignored or uncommitted at Begin.
func (t *Tracker) privateFiles() []placedFile {
	files := t.ignoredFiles()
	for _, path := range t.dirty() {
		if f := t.before.find(path); f != nil {
			files = append(files, placedFile{path, f})
		}
	}
	return files
}

// copied returns those of the files that the edits have taken in: under their own paths, if inPlace says so,
// or as a copy, if they are not shorter than shortest. The copy of an ignored one may have changes.
func (t *Tracker) copied(files []placedFile, edits []edit, shortest int64, inPlace func(placedFile, edit) bool) (names []string) {
	ids, sizes, at := map[string]bool{}, map[int64]bool{}, map[string][]edit{}
	for _, e := range edits {
		ids[e.After.ID] = true
		sizes[e.After.Size] = true
		at[string(e.Path)] = append(at[string(e.Path)], e)
	}
	for _, f := range files {
		id := f.id
		if id == "" && sizes[f.size] {
			id = t.top().format().sumFile(filepath.Join(t.root, f.path), f.stamp)
		}
		if ids[id] && f.size >= shortest || slices.ContainsFunc(at[f.path], func(e edit) bool { return inPlace(f, e) }) {
			names = append(names, f.path)
		}
	}
	for _, m := range t.findMoves(ignoredSources(files, edits), edits) {
		names = append(names, m.path)
	}
	return names
}

// Private says what a push must not publish.
type Private struct {
	// Secrets are values that no commit may add.
	Secrets []string
	// Before is when the work began. The checkout's uncommitted and ignored files
	// from before then are the user's own. Later ones may be copies of the work.
	Before time.Time
}

// checkPublishable refuses commits that hold something private. It reads every
// one that a remote with the known commits lacks, since an agent may have made
// its own, and have deleted in the last what it added in the first.
func (g git) checkPublishable(commit string, known []string, private Private) {
	g.beyond(known).stream(func(log io.Reader) error { return refuseAddedSecret(log, private.Secrets) },
		"log", "--format=%an %ae%n%w(0,1,1)%B", "--cc", "--text", "--unified=0", "--no-renames", "--ignore-missing", "--stdin", commit, "--")
	g.withSnapshot(g.root, nil, func(t *Tracker) {
		t.listIgnored(g.root, math.MaxInt)
		files := slices.DeleteFunc(t.privateFiles(), func(f placedFile) bool { return !f.regular() || f.mtime > private.Before.UnixNano() })
		if names := t.copied(files, t.editsOf(commit, known), shortestCopy, func(f placedFile, _ edit) bool { return f.ignored }); len(names) > 0 {
			g.fail(notPublishable("uncommitted or ignored files of yours: " + NameFiles(names)))
		}
	})
}

func notPublishable(what string) error {
	return event.Failf(event.PushFailed, "nothing was pushed, because the change holds %s", what).
		WithHint("take that out of the branch's commits, and push it with git")
}

// refuseAddedSecret fails if a log with patches has a secret in a message, a file's name or an added line.
func refuseAddedSecret(log io.Reader, secrets []string) error {
	// The log is searched piece by piece. The overlap is longer than any secret.
	const piece, overlap = 1 << 20, 32 << 10
	var added []byte
	lines := bufio.NewReader(log)
	for {
		line, err := lines.ReadBytes('\n')
		// A removed line is public already, and so is the one that a hunk's header quotes.
		if len(line) > 0 && line[0] != '-' && line[0] != '@' {
			added = append(added, line...)
		}
		if err == nil && len(added) < piece {
			continue
		}
		switch {
		case remote.HoldsSecret(added, secrets):
			return notPublishable("one of the environment's secrets")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		added = slices.Delete(added, 0, len(added)-overlap)
	}
}
