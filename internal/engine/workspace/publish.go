package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reins/reins/event"
)

// merge applies the change from base to theirs to ours, and reports whether it fits.
func (g git) merge(ours, base, theirs version) (version, bool) {
	if base == theirs || !ours.regular() || !base.regular() || !theirs.regular() {
		return ours, base == theirs
	}
	if base.mode != theirs.mode {
		ours.mode = theirs.mode
	}
	switch base.id {
	case theirs.id:
	case ours.id:
		ours.id = theirs.id
	default:
		blob := func(v version) io.Reader { return strings.NewReader(g.output("cat-file", "blob", v.id)) }
		text, ok := g.mergeTexts(blob(ours), blob(base), blob(theirs))
		if !ok {
			return ours, false
		}
		ours.id = g.withInput([]string{text}, "").line("hash-object", "-w", "--no-filters", "--stdin")
	}
	return ours, true
}

// mergeTexts returns the three-way merge of contents, and false if they conflict or are binary.
func (g git) mergeTexts(ours, base, theirs io.Reader) (merged string, ok bool) {
	args := []string{"merge-file", "--quiet", "--stdout"}
	for _, content := range []io.Reader{ours, base, theirs} {
		path := g.tempName()
		defer os.Remove(path)
		args = append(args, path)
		text, err := io.ReadAll(content)
		g.fail(errors.Join(err, os.WriteFile(path, text, 0o600)))
	}
	var out strings.Builder
	err := g.call(&out, args...)
	return out.String(), exitCode(err) <= 0 && !g.fail(err)
}

func (g git) updateIndex(updates map[string]version) {
	var removals, additions []string
	for name, v := range updates {
		if v.exists() {
			additions = append(additions, v.mode+" "+v.id+"\t"+name)
		} else {
			removals = append(removals, "0 "+g.format().zero()+"\t"+name)
		}
	}
	g.withInput(append(removals, additions...), "\x00").run("update-index", "-z", "--index-info")
}

// writeCommit makes a commit of the updates on top of parent, which may be "". No ref names it yet.
func (g git) writeCommit(parent string, updates map[string]version, message string) string {
	g = g.withIndexOf(parent)
	g.updateIndex(updates)
	args := []string{"commit-tree", g.line("write-tree", "--missing-ok")}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	message = strings.TrimSpace(strings.ReplaceAll(message, "\x00", ""))
	return g.withIdentity().withInput([]string{message}, "\n").line(args...)
}

// withIdentity gives git an author and a committer, if the user has set none.
func (g git) withIdentity() git {
	if g.config["user.name"] == "" {
		g = g.withConfig("user.name=reins")
	}
	if g.config["user.email"] == "" && os.Getenv("EMAIL") == "" {
		g = g.withConfig("user.email=reins@localhost")
	}
	return g
}

// publish moves HEAD from parent to commit, and updates the index. It prepares the new
// index aside, so that after any failure both are as they were.
func (g git) publish(parent, commit string, staged map[string]version) error {
	lock, err := g.lockIndex()
	if err != nil {
		return err
	}
	draft := g.indexPath() + ".reins"
	g.fail(errors.Join(os.RemoveAll(draft), os.RemoveAll(draft+".lock"), g.copyIndex(draft)))
	wait := fmt.Sprint(maxLockWait.Milliseconds())
	g = g.withLFS().withEnv("GIT_INDEX_FILE="+draft).withConfig("core.filesreflocktimeout="+wait, "reftable.locktimeout="+wait)
	g.updateIndex(staged)
	// This only saves the next git command from reading the files again.
	_ = g.call(nil, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	g.run("update-ref", "-m", committedByReins, "HEAD", commit, parent)
	g.do(func() error { return os.Rename(draft, g.indexPath()) })
	return errors.Join(g.err(), os.RemoveAll(draft), lock.Close(), os.Remove(lock.Name()))
}

// maxLockWait is how old one of git's locks may get before we stop waiting for it.
// Editors and prompts take them for a moment, whenever they run git status.
const maxLockWait = 10 * time.Second

// awaitUnlocked waits until no other git is changing the index, HEAD or its branch.
func (g git) awaitUnlocked() error {
	files := []string{g.indexPath(), filepath.Join(g.gitDir, "HEAD"), filepath.Join(g.common, "reftable", "tables.list")}
	if branch := g.checkedOut(g.gitDir); branch != "" {
		files = append(files, filepath.Join(g.common, branchRef(branch)))
	}
	began := time.Now()
	for _, file := range files {
		for lock, err := os.Lstat(file + ".lock"); err == nil && !g.stopped(); lock, err = os.Lstat(file + ".lock") {
			if max(time.Since(lock.ModTime()), time.Since(began)) > maxLockWait {
				return event.Failf(event.Busy, "git's lock %s.lock has been held for over %v", file, maxLockWait).
					WithHint("let the other git command end, or remove that file if none is running; then commit with git")
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return g.err()
}

// lockIndex takes git's own lock on the index. The caller must close and remove the file.
func (g git) lockIndex() (*os.File, error) {
	for {
		if err := g.awaitUnlocked(); err != nil {
			return nil, err
		}
		lock, err := os.OpenFile(g.indexPath()+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return lock, err
		}
	}
}
