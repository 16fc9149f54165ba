package sandbox

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/proc"
)

// temporaryFolders are replaced by new ones. So is /run, where the machine's sockets are.
var temporaryFolders = []string{"/var/tmp", "/tmp", "/dev/shm"}

// certificateVariables name files that TLS needs, wherever they lie.
const certificateVariables = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO CODEX_CA_CERTIFICATE"

// makeView works out how the box shows the machine's files to a process. Each step overrides those before it.
func (b *Box) makeView(process *proc.Spec) error {
	b.view = view{"/": readOnly, "/dev": hidden}
	b.copies = map[string][]byte{}
	b.addMachine(process)
	b.addWorkspace()
	b.hideCredentials()
	err := b.addAgent(process)
	b.filterStartupFiles(process)
	b.addReadable(process)
	b.addProtection()
	b.keepTrackedFiles()
	b.dropOriginFiles()
	return err
}

// addMachine replaces the shared folders, and layers those of the user's tools.
func (b *Box) addMachine(process *proc.Spec) {
	for _, folder := range append([]string{"/run"}, temporaryFolders...) {
		b.view.set(folder, private)
	}
	b.view.addHome(b.home)
	for _, folder := range slices.DeleteFunc(movedToolFolders(slices.Concat(b.Env, process.Env)), b.leadsToHidden) {
		b.view.addToolFolder(folder)
	}
	for _, goPath := range append(filepath.SplitList(pathIn(b.Env, "GOPATH")), filepath.Join(b.home, "go")) {
		if projects := filepath.Join(goPath, "src"); !b.leadsToHidden(projects) { // Go's old layout keeps them there.
			b.view.set(projects, readOnly)
		}
	}
}

// addWorkspace leaves the home as it is unless that is to be writable, since its tools must go on working.
//
// Installers write a project's path into links, scripts and Python's search
// path, even outside the project. So that none of them leads a worktree's
// process to the origin's code, the origin's folder is shown with only links
// to the worktree's files in it. Git's folder stays in its place.
func (b *Box) addWorkspace() {
	home := paths.Resolve(b.home)
	for _, origin := range b.job.Worktree.Origins {
		if !paths.Within(origin, home) {
			b.view.set(origin, emptied)
		}
	}
	for _, folder := range []string{b.repo.Root, b.Dir} {
		if folder != home {
			b.view.set(folder, readOnly)
		}
	}
	for _, folder := range b.writable() {
		b.view.set(folder, writable, layered, readOnly)
	}
}

// hiddenPaths returns the real paths of the credentials, but for those that are known by a name of the agent's own.
func (b *Box) hiddenPaths() []string {
	isOwn := func(path string) bool {
		return slices.ContainsFunc(b.Agent.Folders, func(f Folder) bool {
			isKept := f.keeps(filepath.Base(path)) && paths.Resolve(filepath.Dir(path)) == paths.Resolve(f.Path)
			return isKept || filepath.Clean(path) == f.Path || slices.Contains(f.Beside, path)
		})
	}
	found := realCredentials(slices.DeleteFunc(namedCredentials(b.Env), isOwn), b.home)
	for _, folder := range b.job.hidden {
		if !isOwn(folder) {
			found = append(found, paths.Resolve(folder))
		}
	}
	return append(found, b.job.layer.Path)
}

// hideCredentials also lets a commit be made, even where git's folder lies outside the workspace.
func (b *Box) hideCredentials() {
	for _, path := range b.hiddenPaths() {
		if path != b.Dir && !slices.Contains(b.Writable, path) {
			b.view[path] = hidden
		}
	}
	for _, folder := range b.repo.Folders {
		if b.Access == event.AccessRead {
			b.view.show(folder)
		} else {
			b.view[folder] = writable // As a mount, it cannot be renamed either.
		}
	}
	// A CI checkout keeps its token in the repository's settings. What they include or link to is not shown for their sake, since an earlier process may have named it.
	ofRepo := slices.DeleteFunc(slices.Clone(b.repo.Settings), func(file string) bool { return !b.view.shows(paths.Resolve(file)) })
	ofUser := slices.DeleteFunc(slices.Concat(userGitConfig(b.Env), toolSettings(b.Env)), b.leadsToHidden)
	for _, file := range slices.Concat(ofRepo, ofUser) {
		if text := userfile.Settings(file); !bytes.Equal(text, WithoutLogins(text)) {
			b.filter(file, WithoutLogins(text))
		} else if text != nil {
			b.view.show(file)
		}
	}
	b.view.protect(b.repo.Others...)
}

// filter shows text in place of the file that path leads to.
func (b *Box) filter(path string, text []byte) {
	if target := b.view.follow(path); target != "" {
		b.view[target] = filtered
		b.copies[target] = text
	}
}

// filterStartupFiles keeps a shell from setting the secrets that the environment withholds.
// A file that the process is to work on stays as it is, since a commit would take the copy.
func (b *Box) filterStartupFiles(process *proc.Spec) {
	files := mask.StartupFiles(b.Env)
	if b.processHome != b.home {
		files = append(files, mask.StartupFiles(process.Env)...)
	}
	worked := append([]string{b.Dir, b.repo.Root}, b.Writable...)
	for _, file := range files {
		if target := paths.Resolve(file.Path); b.view.shows(target) && !withinAny(worked, target) {
			b.filter(file.Path, file.Filtered)
		}
	}
}

// addAgent adds the folders that the process itself writes in.
func (b *Box) addAgent(process *proc.Spec) error {
	if b.processHome != b.home {
		b.view.addHome(b.processHome)
	}
	for _, folder := range b.Agent.Folders {
		if err := b.addAgentFolder(folder); err != nil {
			return err
		}
	}
	for _, folder := range b.Agent.Bookkeeping {
		if !withinAny(b.writable(), folder) && !b.mayBePlanted(folder) {
			b.view.addToolFolder(folder)
		}
	}
	b.view.set(process.Scratch, writable)
	// The folder that TMPDIR names must be writable.
	temp := b.view.follow(pathIn(process.Env, "TMPDIR"))
	if temp != "" && !paths.Within(temp, b.Dir) && b.view[temp] != layered && b.view.treatmentAt(temp) != writable {
		b.view[temp] = private
	}
	return nil
}

// addReadable shows what the user asked for, and what the process needs to start.
func (b *Box) addReadable(process *proc.Spec) {
	for _, path := range slices.Concat(b.Readable, slices.DeleteFunc(slices.Clone(b.Agent.Readable), b.mayBePlanted)) {
		b.view.reveal(path)
	}
	for _, program := range slices.Concat([]string{process.Path}, b.ServerPrograms, filepath.SplitList(environ.Get(process.Env, "PATH"))) {
		if target := b.view.follow(program); target != "" && !b.view.shows(target) && (program == process.Path || !b.mayBePlanted(program)) {
			b.view.showProgram(target)
		}
	}
	for name := range strings.FieldsSeq(certificateVariables) {
		if path := pathIn(process.Env, name); !b.mayBePlanted(path) {
			b.view.show(path)
		}
	}
	b.view.show("/etc/resolv.conf")
}

// untrusted returns the folders whose content a checkout or an earlier process may have chosen.
func (b *Box) untrusted() []string {
	return slices.Concat([]string{b.Dir, b.repo.Root}, b.Writable, b.job.Worktree.Origins)
}

// mayBePlanted reports whether path leads through a link in an untrusted folder. Such a link could lead to a hidden file.
func (b *Box) mayBePlanted(path string) bool {
	return slices.ContainsFunc(linksTo(path), func(link string) bool { return withinAny(b.untrusted(), link) })
}

// leadsToHidden reports whether path may be planted, and does lead to a file that is not to be shown.
func (b *Box) leadsToHidden(path string) bool {
	if !b.mayBePlanted(path) {
		return false
	}
	target := paths.Resolve(path)
	return !b.view.shows(target) || withinAny(b.hiddenPaths(), target)
}

// addProtection closes what must stay closed, even in a writable folder.
func (b *Box) addProtection() {
	if b.closedFolder != "" {
		for path := range entriesIn(b.closedFolder) {
			b.view[path] = cmp.Or(b.view[path], writable)
		}
		b.view[b.closedFolder] = readOnly
	}
	for _, g := range b.guards {
		if !g.unmounted {
			b.view.protect(g.path)
		}
	}
	b.view.set(b.husky, layered)
	b.view.protect(b.Agent.Unwritable...)
	for _, path := range slices.Concat(b.Agent.Unreadable, exposedSockets()) {
		if path := paths.Resolve(path); paths.Exists(path) && b.view.shows(path) {
			b.view.set(path, unreadable, readOnly, writable, layered, filtered)
		}
	}
	b.view["/proc"] = writable
	if os.Getuid() == 0 { // Root needs no privilege to change the kernel's settings in these.
		b.view.protect("/proc", "/sys")
	}
}

// keepTrackedFiles keeps a commit from taking the checkout's hidden files for deleted
// or emptied. Git could show a tracked credential anyway, so it is not hidden.
func (b *Box) keepTrackedFiles() {
	var covered []string
	for _, path := range b.view.sorted() {
		t := b.view[path]
		if (t == hidden || t == filtered || t == unreadable) && paths.Within(b.repo.Root, path) && !withinAny(b.repo.Folders, path) && path != b.repo.Root {
			covered = append(covered, path)
		}
	}
	for _, file := range trackedFiles(b.repo.Root, covered) {
		switch {
		case b.view.treatmentAt(file) == unreadable:
			b.view[file] = unreadable
		case b.view.shows(file):
		case withinAny(b.writable(), file):
			b.view[file] = writable
		default:
			b.view[file] = readOnly
		}
	}
}

// dropOriginFiles takes out of the view what it would show of an origin in place
// of the worktree's version, unless the user has asked for that path.
func (b *Box) dropOriginFiles() {
	for _, origin := range b.job.Worktree.Origins {
		kept := slices.Concat(b.repo.Folders, b.Readable, b.Writable)
		kept = slices.DeleteFunc(kept, func(path string) bool { return !paths.Within(origin, path) })
		maps.DeleteFunc(b.view, func(path string, t treatment) bool {
			if t == emptied || !paths.Within(origin, path) || withinAny(kept, path) {
				return false
			}
			_, inWorktree := b.job.Worktree.Counterpart(path)
			return inWorktree
		})
	}
}

// addHome layers a home folder, but for the user's own files and projects in it.
func (v view) addHome(home string) {
	if home = v.follow(home); home == "" || home == "/" || v[home] == private {
		return
	}
	v[home] = layered
	isTool := func(name string) bool { return name[0] == '.' || name == "go" }
	for path, entry := range entriesIn(home) {
		if !isTool(entry.Name()) && entry.Type() != fs.ModeSymlink {
			v[path] = readOnly
		}
	}
	for _, link := range linksIn(home) {
		if isTool(filepath.Base(link)) {
			v.addToolFolder(link)
		}
	}
}

// addToolFolder layers a toolchain's folder, wherever it lies.
func (v view) addToolFolder(folder string) {
	if folder = v.follow(folder); folder == "" || v[folder] == private || v.treatmentAt(folder) == layered {
		return
	}
	if info, err := os.Stat(folder); err == nil && info.IsDir() && folder != "/" {
		v[folder] = layered
	}
}

// reveal shows a path that would be hidden, and all that it holds.
func (v view) reveal(path string) {
	if target := v.follow(path); target != "" {
		v.clear(target, hidden, filtered)
		v["/dev"] = hidden
		if v[target] == private || v[target] == emptied {
			v[target] = readOnly
		}
		v.show(target)
	}
}

// showProgram shows the real path of a program, or of a folder of them, with the installation that it belongs to.
func (v view) showProgram(target string) {
	replaced := v.governing(target)
	installation := target
	if before, _, found := strings.Cut(target, "/node_modules/"); found {
		installation = before + "/node_modules"
	} else if before, _, found := strings.Cut(target+"/", "/bin/"); found && slices.Contains(temporaryFolders, replaced) {
		installation = before
	}
	if len(installation) <= len(replaced) {
		installation = target
	}
	if v[installation] != hidden {
		v.show(installation)
	}
}

// exposedSockets returns the machine's socket files, unless the kernel can close them all by itself.
func exposedSockets() (sockets []string) {
	if proc.CanHideSockets() {
		return nil
	}
	table, _ := os.ReadFile("/proc/net/unix") // Without it, those in /run and /tmp are still gone.
	for line := range strings.Lines(string(table)) {
		if at := strings.Index(line, " /"); at >= 0 {
			sockets = append(sockets, strings.TrimSuffix(line[at+1:], "\n"))
		}
	}
	slices.Sort(sockets)
	return slices.Compact(sockets)
}
