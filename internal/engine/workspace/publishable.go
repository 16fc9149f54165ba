package workspace

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/remote"
)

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
	if files := g.privateFilesIn(commit, known, private.Before); len(files) > 0 {
		g.fail(notPublishable("uncommitted or ignored files of yours: " + NameFiles(files)))
	}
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

// privateFilesIn returns the checkout's uncommitted and ignored files of which
// the commits hold a copy, and the ignored ones whose paths they add.
func (g git) privateFilesIn(commit string, known []string, before time.Time) (found []string) {
	objects := g.beyond(known).output("rev-list", "--objects", "--ignore-missing", "--stdin", commit, "--")
	if objects == "" {
		return nil
	}
	objects = g.withInput([]string{objects}, "").output("cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)")
	ids := map[string]bool{}
	sizes := map[string]bool{}
	names := map[string]bool{}
	for line := range strings.SplitSeq(objects, "\n") {
		if parts := strings.SplitN(line, " ", 4); parts[0] == "blob" {
			ids[parts[1]] = true
			sizes[parts[2]] = true
			names[parts[3]] = true
		}
	}
	// Anyone might write a shorter file by chance.
	const shortest = 16
	var samePath []string
	for _, name := range g.uncommittedFiles() {
		full := filepath.Join(g.root, name)
		s, _ := lstat(full)
		if !s.regular() || s.mtime > before.UnixNano() {
			continue
		}
		if s.size >= shortest && sizes[strconv.FormatInt(s.size, 10)] && ids[g.format().sumFile(full, s)] {
			found = append(found, name)
		} else if names[name] {
			samePath = append(samePath, name)
		}
	}
	if len(samePath) == 0 {
		return found
	}
	return append(found, g.withExcludes().fields(append([]string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"}, samePath...)...)...)
}

// uncommittedFiles returns the files that differ from HEAD or are not in it, but for dependencies and builds.
func (g git) uncommittedFiles() []string {
	args := []string{"ls-files", "-z", "--others"}
	for _, folders := range []map[string]bool{toolFolders, outputFolders} {
		for name := range folders {
			args = append(args, "--exclude="+name+"/")
		}
	}
	return append(g.fields(args...), g.fields("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", "HEAD", "--")...)
}

func (g git) withExcludes() git {
	return g.withConfig("core.excludesfile=" + g.userFile("core.excludesfile", "ignore"))
}
