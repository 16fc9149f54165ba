package harness

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// A project is the folders in which an agent looks for a checkout's own files,
// as real paths: from the repository's root down to the workspace, or the
// workspace alone outside git.
type project []string

// filesIn returns the path of each of the names, which stand between spaces, in each of the folders.
func filesIn(names string, folders ...string) (files []string) {
	for _, dir := range folders {
		for name := range strings.FieldsSeq(names) {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

// find returns the first of [filesIn] that exists, or "".
func find(names string, folders ...string) string {
	files := filesIn(names, folders...)
	if i := slices.IndexFunc(files, paths.Exists); i >= 0 {
		return files[i]
	}
	return ""
}

// matching returns the paths under dir that match pattern, relative to dir, whose
// own name is no pattern.
func matching(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are well formed.
	return names
}

// trustedFiles returns the paths of the named files in the project, if it is trusted.
func (req *request) trustedFiles(names string) []string {
	if !req.trusted {
		return nil
	}
	return filesIn(names, req.project...)
}

// refuseToLoad refuses an untrusted project that has one of the named files, which
// the agent would load all the same. The problem ends with the file's path.
func (req *request) refuseToLoad(names, problem, remedy string) {
	if req.trusted {
		return
	}
	if path := find(names, req.project...); path != "" {
		req.refuse(problem+" "+path, "allow that with --trust-project, or "+remedy)
	}
}

// instructions returns the text of the project's instruction files, for an agent that
// skips them in an untrusted checkout. In each folder it reads the files that choose names.
func (req *request) instructions(choose func(dir string) []string) string {
	var sections []string
	for _, dir := range req.project {
		for _, name := range choose(dir) {
			path := filepath.Join(dir, name)
			// A link that leaves the checkout could send any of the user's files to the model.
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !paths.Within(req.project[0], paths.Resolve(path)) {
				continue
			}
			content, err := userfile.Read(path)
			if err != nil {
				req.fail(event.Failf(event.StartFailed, "%v", err))
			}
			if text := strings.ToValidUTF8(strings.TrimSpace(string(content)), "\uFFFD"); text != "" && !slices.Contains(sections, text) {
				sections = append(sections, "The project's instructions, from "+path+":", text)
			}
		}
	}
	return paragraphs(sections...)
}

// allInstructions returns the request's instructions, after the project's files
// of the given names if the agent skips those. A resumed session has had them.
func (req *request) allInstructions(skips bool, names ...string) string {
	if !skips || req.Resume != "" {
		return req.Instructions
	}
	return paragraphs(req.instructions(func(string) []string { return names }), req.Instructions)
}

// gitDir returns the real path of the folder in which git keeps the checkout's state, or "".
func (p project) gitDir() string {
	path := filepath.Join(p[0], ".git")
	if link, ok := strings.CutPrefix(string(userfile.Settings(path)), "gitdir:"); ok {
		path = paths.From(p[0], strings.TrimSpace(link))
	}
	if !paths.Exists(path) {
		return ""
	}
	return paths.Resolve(path)
}

// within reports whether a folder for which the user has saved trust may cover
// the project: it holds the workspace, or the repository that this is a worktree of.
func (p project) within(folder string) bool {
	folder = paths.Resolve(folder)
	gitDir := p.gitDir()
	return paths.Within(folder, p[len(p)-1]) || gitDir != "" && paths.Within(folder, gitDir)
}

// trustedIn is [project.within] for a table of folders, whose entries say under key whether they are trusted.
func (p project) trustedIn(folders object, key string) bool {
	for folder, entry := range folders {
		if at[bool](entry, key) && p.within(folder) {
			return true
		}
	}
	return false
}

// holdsAny reports whether one of the places is folder or lies in it.
func holdsAny(folder string, places []string) bool {
	return slices.ContainsFunc(places, func(place string) bool { return paths.Within(folder, place) })
}

// missing returns those of [filesIn] that do not exist.
func missing(names string, folders ...string) []string {
	return slices.DeleteFunc(filesIn(names, folders...), paths.Exists)
}

// removePlaceholders removes what a sandbox left at paths that were missing before it: empty folders,
// and empty files that are read-only, unless it leaves writable ones too. Name a folder after its contents.
func removePlaceholders(absent []string, writable bool) {
	for _, path := range absent {
		info, err := os.Lstat(path)
		if err == nil && (info.IsDir() || info.Mode().IsRegular() && info.Size() == 0 && (writable || info.Mode()&0o222 == 0)) {
			_ = os.Remove(path) // It fails on a folder that holds something.
		}
	}
}
