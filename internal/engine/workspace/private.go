package workspace

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/engine/remote"
)

// Private content is what the workspace had before the run and HEAD had not:
// ignored files, untracked files and uncommitted lines. A run may move it to a
// new name and edit it there, so it is recognised by its lines.

// A source is a file that had private content before the run.
type source struct {
	path    string
	before  *state
	after   *state
	ignored bool
	// committed is its version in the commit that the run began on, if it has one.
	committed version
}

// A target is a file that may have gained private content.
type target struct {
	path, id  string
	lineCount int
}

// A contentMove says that private content of a source is now in a target.
type contentMove struct {
	source
	to    string
	lines lineSet // those that the two share
	// renamed says that the file is the source under a new name, and not a much larger one that has taken it in.
	renamed bool
}

// keepPrivateOut takes out of the commit the private content that the run moved
// or copied to other files. It refuses if that cannot be done exactly.
func (c *committer) keepPrivateOut(all []edit) {
	for name, e := range c.edits {
		if e.Origin != "" && !c.head[string(e.Origin)].exists() {
			c.leaveOut(name)
		}
	}
	edits := slices.Collect(maps.Values(c.edits))
	var inseparable []string
	for _, m := range c.findMoves(c.sources(all, edits), edits) {
		if !c.separate(m) {
			inseparable = append(inseparable, m.to)
		}
	}
	inseparable = slices.DeleteFunc(inseparable, func(name string) bool { return slices.Contains(c.leftOut, name) })
	c.refuse("the run moved ignored or uncommitted content of yours into %s", inseparable)
}

func (c *committer) leaveOut(name string) {
	if _, ok := c.edits[name]; ok {
		delete(c.edits, name)
		c.leftOut = append(c.leftOut, name)
	}
}

// separate takes a source's private content out of the file that it went to, and reports whether it could.
func (c *committer) separate(m contentMove) bool {
	e, pending := c.edits[m.to]
	switch {
	case !pending:
		return true
	case !m.renamed:
		return false
	case !m.committed.exists():
		// An edit of an ignored file is never committed. One of an untracked file builds on it.
		whole := !c.head[m.to].exists() && (m.ignored || e.After.ID == m.before.ID)
		if whole {
			c.leaveOut(m.to)
		}
		return whole
	}
	merged, ok := c.git().merge(m.committed, c.old[m.path], c.new[m.to])
	c.new[m.to] = merged
	return ok
}

// sources returns the files with private content that the run changed, and the ignored ones that it may have copied.
func (c *committer) sources(all, chosen []edit) (sources []source) {
	changed := map[string]bool{}
	for _, e := range all {
		path := string(e.Path)
		changed[path] = true
		if e.Before == nil || e.Unlisted == becauseSparse || e.checkout != nil && e.checkout != c.top() {
			continue
		}
		start := c.treeOf(e.Base)
		if id := start[path].id; id == "" || id != c.old[path].id && id != e.Before.ID {
			sources = append(sources, source{path, e.Before, e.After, e.Ignored || e.Unlisted == becauseIgnored, start[path]})
		}
	}
	untouched := slices.DeleteFunc(c.ignoredFiles(), func(f placedFile) bool { return changed[f.path] })
	sources = append(sources, ignoredSources(untouched, chosen)...)
	slices.SortFunc(sources, func(a, b source) int { return strings.Compare(a.path, b.path) })
	return sources
}

// ignoredFiles returns those from Begin that are kept or protected.
func (t *Tracker) ignoredFiles() []placedFile {
	files := slices.AppendSeq(slices.Collect(t.before.files()), t.ignored.files())
	return slices.DeleteFunc(files, func(f placedFile) bool { return !f.ignored })
}

// ignoredSources returns the ignored ones of files, but for the large ones that are of another size than anything the edits wrote.
func ignoredSources(files []placedFile, edits []edit) (sources []source) {
	for _, f := range files {
		alike := func(e edit) bool { return e.After != nil && e.After.Size > f.size/2 && f.size > e.After.Size/2 }
		if f.ignored && (f.size <= maxIgnoredInBlobs || slices.ContainsFunc(edits, alike)) {
			sources = append(sources, source{path: f.path, before: f.state(), after: f.state(), ignored: true})
		}
	}
	return sources
}

// findMoves returns where the edits have gained private content of the sources.
func (t *Tracker) findMoves(sources []source, edits []edit) []contentMove {
	if len(sources) == 0 || t.stopped() {
		return nil
	}
	var targets []*target
	gained := map[line][]*target{}
	for _, e := range edits {
		if e.After == nil || e.After.Size == 0 {
			continue
		}
		had, has := t.linesOf(string(e.Path), e.Before), t.linesOf(string(e.Path), e.After)
		to := &target{string(e.Path), e.After.ID, len(has)}
		targets = append(targets, to)
		for l := range has {
			if !had[l] {
				gained[l] = append(gained[l], to)
			}
		}
	}
	var suspects []contentMove
	for _, s := range sources {
		suspects = append(suspects, t.suspects(s, targets, gained)...)
	}
	// Whatever was committed already is no secret, even if a private file has it too.
	private := lineSet{}
	for _, m := range suspects {
		maps.Copy(private, m.lines)
	}
	t.dropCommittedLines(private)
	return slices.DeleteFunc(suspects, func(m contentMove) bool {
		for l := range m.lines {
			if private[l] {
				return false
			}
		}
		return len(m.lines) > 0
	})
}

// A line that more files than this have gained, such as one of a licence, points to none of them.
const boilerplate = 32

// shortestCopy is the size below which two files may be the same by chance, as when each holds a version number.
const shortestCopy = 16

// suspects returns the targets that seem to have taken content from a source, given those that have gained each line.
func (t *Tracker) suspects(s source, targets []*target, gained map[line][]*target) (moves []contentMove) {
	shared := map[*target][]line{} // the source's lines that each has gained
	var total, common int          // the source's lines, apart from boilerplate, and those
	t.eachLine(s.path, s.before, func(l line) {
		if len(gained[l]) > boilerplate {
			common++
			return
		}
		total++
		for _, to := range gained[l] {
			shared[to] = append(shared[to], l)
		}
	})
	untouched := s.before.same(s.after)
	if total == 0 && !untouched { // Its lines are too short to go by.
		for _, to := range targets {
			if to.id == s.before.ID {
				shared[to] = nil
			}
		}
	}
	for to, matches := range shared {
		lines := setOf(matches)
		most, whole := 2*len(matches) >= total, len(matches) == total
		filled := 2*(len(lines)+common) >= to.lineCount
		switch {
		case to.path == s.path, !most && !s.committed.exists():
			continue
		case untouched || s.ignored && s.after != nil && isExample(to.path):
			// An ignored file that is still there may be only the model for a new one, as .env is for .env.example.
			copied := filled && !isExample(to.path) || whole && (filled || len(lines) >= 3)
			copied = copied && s.before.Size >= shortestCopy
			if !copied && !remote.HoldsSecret([]byte(t.text(to.id, maxScanned)), t.secrets) {
				continue
			}
		case !most: // Of a tracked file, even one uncommitted line counts, if the run took it from there.
			t.eachLine(s.path, s.after, func(l line) { delete(lines, l) })
			if len(lines) == 0 {
				continue
			}
		}
		moves = append(moves, contentMove{s, to.path, lines, most && 4*(len(lines)+common) >= to.lineCount})
	}
	return moves
}

// isExample reports whether a file's name says that it is a pattern for a private one.
func isExample(path string) bool {
	words := setOf(strings.FieldsFunc(strings.ToLower(filepath.Base(path)), func(c rune) bool { return c < 'a' || c > 'z' }))
	return words["example"] || words["sample"] || words["template"] || words["dist"]
}
