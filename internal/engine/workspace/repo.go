package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// Root returns the real path of the root of the repository that holds dir.
// It starts no process.
func Root(dir string) (root string, ok bool) {
	dir, err := paths.Real(dir)
	if err != nil {
		return "", false
	}
	for {
		if info, err := os.Stat(filepath.Join(dir, ".git")); err == nil && info.Mode().IsRegular() || paths.Exists(filepath.Join(dir, ".git", "HEAD")) {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
}

func requireRoot(dir string) (string, error) {
	root, ok := Root(dir)
	if !ok {
		return "", event.Failf(event.Usage, "%s is not in a git repository", dir).WithHint("run git init there, or pick another folder")
	}
	return root, nil
}

// A layout says where the parts of one repository are.
type layout struct {
	root   string // the working tree
	gitDir string // its HEAD and index
	common string // its objects, refs and configuration
}

func locate(root string) (layout, error) {
	l := layout{root: root, gitDir: filepath.Join(root, ".git")}
	if to, ok := strings.CutPrefix(readLine(l.gitDir), "gitdir: "); ok {
		l.gitDir = paths.From(root, to)
	}
	l.common = paths.From(l.gitDir, readLine(filepath.Join(l.gitDir, "commondir")))
	if !paths.Exists(filepath.Join(l.gitDir, "HEAD")) || !paths.Exists(filepath.Join(l.common, "objects")) {
		return l, fmt.Errorf("%s does not lead to a git repository", filepath.Join(root, ".git"))
	}
	return l, nil
}

func (l layout) exists() bool {
	return paths.Exists(filepath.Join(l.root, ".git")) && paths.Exists(filepath.Join(l.gitDir, "HEAD"))
}

// sparsePatterns returns the file that says what a sparse checkout holds.
func (l layout) sparsePatterns() string { return filepath.Join(l.gitDir, "info", "sparse-checkout") }

// looseHead returns what HEAD's file says, or that of its branch. That is a commit unless the refs are packed.
func (l layout) looseHead() string {
	text := readLine(filepath.Join(l.gitDir, "HEAD"))
	if ref, ok := strings.CutPrefix(text, "ref: "); ok {
		return readLine(filepath.Join(l.common, ref))
	}
	return text
}

// A repo runs git on one repository without letting git see that repository's
// configuration or hooks, where an agent may have planted commands. Git gets a
// private common folder instead, which only links to the real data.
type repo struct {
	layout
	config map[string]string // the settings that matter to us
	// upstreams are the settings that give a user's "@{upstream}" its meaning.
	upstreams []string
	// remoteSettings are those by which git reaches a remote. They are never stored.
	remoteSettings []setting

	tmp         string // holds the private folder and our other temporary files
	private     string
	makePrivate func() error // most runs need no git command, and so no such folder
}

// openRepo keeps its temporary files in tmp, which the caller removes.
func (k *task) openRepo(l layout, tmp string) *repo {
	r := &repo{layout: l, config: map[string]string{}, makePrivate: func() error { return nil }}
	// Listing the configuration runs nothing that it names.
	plain := git{task: k, repo: r, dir: l.root, env: append(environ(true), "GIT_DIR="+l.gitDir)}
	for item := range slices.Chunk(plain.fields("config", "--list", "--show-scope", "-z"), 2) {
		key, value, ok := strings.Cut(item[1], "\n")
		if !ok {
			value = "true"
		}
		if neededToReach(item[0], key) {
			r.remoteSettings = append(r.remoteSettings, setting{key, value})
		}
		// The rest may hold credentials, and the settings are stored.
		switch {
		case harmless(key), key == "core.attributesfile", key == "core.excludesfile", strings.HasPrefix(key, "extensions."):
			r.config[key] = value
		case strings.HasPrefix(key, "filter.") && value != "":
			r.config[key] = "set"
		case namesUpstream(key, value):
			r.upstreams = append(r.upstreams, key+"="+value)
		}
	}
	r.isolate(tmp)
	return r
}

// isolate says where the private folder is to be.
func (r *repo) isolate(tmp string) {
	r.tmp = tmp
	r.private = r.tempName()
	r.makePrivate = sync.OnceValue(func() error {
		err := os.Mkdir(r.private, 0o700)
		for _, name := range []string{"objects", "refs", "packed-refs", "reftable", "logs", "info", "shallow", "lfs"} {
			if target := filepath.Join(r.common, name); paths.Exists(target) {
				err = cmp.Or(err, os.Symlink(target, filepath.Join(r.private, name)))
			}
		}
		config := "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = " + string(r.format()) + "\n"
		if r.reftable() {
			config += "refstorage = reftable\n"
		}
		return cmp.Or(err, os.WriteFile(filepath.Join(r.private, "config"), []byte(config), 0o600))
	})
}

// tempName returns a free path for a temporary file or folder.
func (r *repo) tempName() string { return filepath.Join(r.tmp, rand.Text()) }

// harmless reports whether a setting matters to us and cannot name a program.
func harmless(key string) bool {
	switch key {
	case "core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode",
		"core.sharedrepository", "core.logallrefupdates", "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse",
		"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email":
		return true
	}
	return false
}

func namesUpstream(key, value string) bool {
	section, _, _ := strings.Cut(key, ".")
	switch section + filepath.Ext(key) {
	case "branch.remote", "branch.merge", "remote.fetch":
		// Git would end the key at an equals sign, and a URL may hold credentials.
		return !strings.Contains(key, "=") && !strings.Contains(value, "://")
	}
	return false
}

func (r *repo) format() hashFormat {
	if r.config["extensions.objectformat"] == string(sha256Format) {
		return sha256Format
	}
	return sha1Format
}

func (r *repo) reftable() bool { return r.config["extensions.refstorage"] == "reftable" }

func (r *repo) enabled(key string, byDefault bool) bool {
	value, ok := r.config[key]
	if !ok {
		return byDefault
	}
	switch strings.ToLower(value) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

// userFile returns the path of the user's global ignore or attributes file.
func (r *repo) userFile(key, name string) string {
	home := os.Getenv("HOME")
	path, ok := r.config[key]
	if !ok {
		return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", name)
	}
	if path == "" {
		return ""
	}
	return paths.From(r.root, paths.ExpandHome(path, home))
}

// withRepo calls use with the repository at root, and cleans up after it. It returns the task's error.
func (k *task) withRepo(root string, use func(git)) error {
	l, err := locate(root)
	k.fail(err)
	k.withTemp(func(tmp string) {
		if r := k.openRepo(l, tmp); !k.stopped() {
			use(r.git(k))
		}
	})
	return k.err()
}

// withRepoOf is a task in the repository that holds dir.
func withRepoOf(ctx context.Context, dir string, use func(git)) error {
	root, err := requireRoot(dir)
	if err != nil {
		return err
	}
	return newTask(ctx).withRepo(root, use)
}

// newRepo makes an empty repository in the folder tmp, which the caller removes.
func (k *task) newRepo(tmp string, format hashFormat) git {
	dir := filepath.Join(tmp, rand.Text())
	k.fail(errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects"), 0o700),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
	))
	r := &repo{layout: layout{dir, dir, dir}, config: map[string]string{"extensions.objectformat": string(format), "core.attributesfile": os.DevNull}}
	r.isolate(tmp)
	return r.git(k)
}

// readLine reads one of git's files that hold a single line.
func readLine(path string) string { return strings.TrimRight(readText(path), "\r\n") }

// readText reads one of git's optional files. As in git, one that is missing,
// unreadable or over 100 MiB counts as empty. A pipe in its place does not block.
func readText(path string) string {
	const largest = 100 << 20
	text, _ := paths.ReadStart(path, largest+1)
	if len(text) > largest {
		return ""
	}
	return string(text)
}
