package workspace

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A snapshot holds the folders of a workspace by prefix: "" for the root, and
// otherwise the path and a slash.
type snapshot map[string]*folder

type folder struct {
	prefix string
	stamp
	checkout   *checkout // the innermost repository
	rules      *rules
	gitignore  string // the text that the folder adds to the rules
	ignored    bool   // entered only for the tracked or protected files in it
	unreadable bool
	files      []file // sorted by name
	skipped    []file // the files and folders left out, likewise
}

type file struct {
	name string
	stamp
	id      string // git's name for the exact bytes; "" when they are unknown
	ignored bool   // tracked by us only because it is protected
	pointer bool   // id names only its Git LFS pointer so far
}

func (f *folder) find(name string) *file {
	if f == nil {
		return nil
	}
	return findFile(f.files, name)
}

func (f *folder) skips(name string) bool { return f != nil && findFile(f.skipped, name) != nil }

func findFile(files []file, name string) *file {
	i, found := sort.Find(len(files), func(i int) int { return strings.Compare(name, files[i].name) })
	if !found {
		return nil
	}
	return &files[i]
}

// parent returns the prefix of the folder that holds a file or a folder.
func parent(path string) string {
	return path[:strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1]
}

func (s snapshot) find(path string) *file {
	prefix, name := filepath.Split(path)
	return s[prefix].find(name)
}

// A placedFile is a file with its path from the workspace's root.
type placedFile struct {
	path string
	*file
}

// files yields every file, in no order.
func (s snapshot) files() iter.Seq[placedFile] {
	return func(yield func(placedFile) bool) {
		for prefix, f := range s {
			for i := range f.files {
				if !yield(placedFile{prefix + f.files[i].name, &f.files[i]}) {
					return
				}
			}
		}
	}
}

// A checkout is the workspace's repository, or one nested in it, as the run found it.
type checkout struct {
	*repo
	prefix      string
	commit      string
	excludes    string
	index       *index
	latest      *index            // as of the latest walk
	lfs         map[string]string // the file that holds the content for each pointer
	inWorkspace bool              // its objects lie inside the workspace
	open        []*os.File        // files of its objects, which the run cannot destroy while they are open
}

func (t *Tracker) openCheckout(l layout, prefix string) *checkout {
	g := t.openRepo(l, t.tmp).git(t.task)
	c := &checkout{repo: g.repo, prefix: prefix, excludes: g.readExcludes(), commit: g.head(), index: g.readIndex()}
	c.latest = c.index
	return c
}

// outerRules returns the ignore rules from outside the working tree, as they were before the run.
func (c *checkout) outerRules() *rules { return c.baseRules(c.prefix, c.excludes) }

// A walker takes one snapshot of names and stamps. It reads no content.
type walker struct {
	*Tracker
	mu    sync.Mutex
	found snapshot
}

func (t *Tracker) walk() snapshot {
	root, err := lstat(t.root)
	t.fail(err)
	w := &walker{Tracker: t, found: make(snapshot, len(t.before))}
	if !t.stopped() {
		w.visit(&folder{stamp: root, checkout: t.top()})
	}
	t.wait()
	return w.found
}

func (w *walker) visit(f *folder) {
	old := w.before[f.prefix]
	var inner []*folder
	var err error
	if old == nil || !old.unreadable {
		inner, err = w.list(f, old)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.prefix != "":
		return // It has just been removed.
	case errors.Is(err, fs.ErrPermission) && (w.before == nil || f.ignored && old == nil), old != nil && old.unreadable:
		// Git passes over such a folder too. One that the run locked is an error, since it may hide changes.
		f.unreadable, f.files = true, nil
	default:
		w.fail(err)
	}
	w.mu.Lock()
	w.found[f.prefix] = f
	w.mu.Unlock()
	for _, sub := range inner {
		w.spawn(func() { w.visit(sub) })
	}
}

// list fills in f, and returns the folders to visit next.
func (w *walker) list(f, old *folder) (inner []*folder, err error) {
	path := filepath.Join(w.root, f.prefix)
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0) // Else Go sets and clears the last flag itself.
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	fd := int(dir.Fd())
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	w.setRules(f, old, names)
	f.files = make([]file, 0, len(names))
	var tracked *index
	for _, name := range names {
		if name == ".git" {
			continue
		}
		s, err := lstatAt(fd, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, &fs.PathError{Op: "list", Path: path, Err: err}
		}
		if !s.folder() && !s.regular() && !s.link() {
			continue
		}
		if was := old.find(name); was != nil && !s.folder() {
			f.files = append(f.files, file{name: name, stamp: s, ignored: was.ignored})
			continue
		}
		if tracked == nil {
			tracked = f.checkout.latest.within(f.prefix[len(f.checkout.prefix):])
		}
		ignored, wanted := w.classify(f, old, tracked, name, s.folder())
		switch {
		case !wanted:
			f.skipped = append(f.skipped, file{name: name, stamp: s})
		case s.folder():
			inner = append(inner, &folder{prefix: f.prefix + name + "/", stamp: s, checkout: f.checkout, rules: f.rules, ignored: ignored})
		default:
			f.files = append(f.files, file{name: name, stamp: s, ignored: ignored})
		}
	}
	return inner, nil
}

// setRules settles which repository and ignore rules hold in f. They are those
// from before the run, so that the run cannot hide a file by changing them.
func (w *walker) setRules(f, old *folder, names []string) {
	has := func(name string) bool {
		_, ok := slices.BinarySearch(names, name)
		return ok
	}
	switch {
	case old != nil:
		f.checkout = old.checkout
		f.rules, f.ignored = old.rules, old.ignored
		return
	case w.before != nil && !has("CACHEDIR.TAG"):
		// The exception is for tools such as pytest and ruff, whose caches ignore themselves.
		return
	case f.prefix == "":
		f.rules = f.checkout.outerRules()
	case w.before == nil && has(".git") && (!f.ignored || f.checkout.index.holds(f.local())):
		// To git, a folder whose .git leads nowhere is a plain folder.
		if l, err := locate(filepath.Join(w.root, f.prefix)); err == nil {
			f.checkout = w.openCheckout(l, f.prefix)
			f.rules, f.ignored = f.checkout.outerRules(), false
			w.mu.Lock()
			w.checkouts = append(w.checkouts, f.checkout)
			w.mu.Unlock()
		}
	}
	f.gitignore = w.gitignore(f.prefix, has(".gitignore"))
	f.rules = f.rules.with(f.prefix, f.gitignore)
}

// local returns the folder's path within its repository.
func (f *folder) local() string { return strings.TrimSuffix(f.prefix[len(f.checkout.prefix):], "/") }

// classify says whether git ignores a folder or a new file in f, and whether we follow it.
func (w *walker) classify(f, old *folder, tracked *index, name string, isFolder bool) (ignored, wanted bool) {
	if len(w.own) > 0 && slices.Contains(w.own, f.prefix+name) {
		return true, false
	}
	// What the run began to track counts only if it is new: of an ignored file
	// that was already there, we do not know what it held.
	fresh := !old.skips(name) && w.ignored[f.prefix].find(name) == nil
	if !isFolder && fresh && tracked.find(name) != nil {
		return false, true
	}
	path := f.prefix + name
	if !f.ignored && !f.rules.ignore(path, isFolder) {
		return false, true
	}
	if isFolder {
		return true, fresh && tracked.holds(name) || w.before[path+"/"] != nil || len(w.protect) > 0 && w.protect.reach(path)
	}
	return true, w.protect.cover(path)
}
