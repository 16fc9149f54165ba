package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/remote"
)

// A Remote is where a repository pushes to. It keeps the settings that git had
// when it was opened, so that nothing which an agent writes later takes part.
type Remote struct {
	Name string
	// URLs has its address as git uses it, and then as it was written.
	URLs []string
	// Default is its default branch, once [Remote.List] has run.
	Default string

	root     string
	settings []setting
	opened   time.Time
	// heads has its branches' commits, and known every commit that it was seen to have.
	heads map[string]string
	known []string
}

// OpenRemote returns the remote of the repository that holds dir: the one that
// remote.pushDefault names, else origin, else the only one. It reaches nothing yet.
func OpenRemote(ctx context.Context, dir string) (rm *Remote, err error) {
	err = withRepoOf(ctx, dir, func(g git) {
		rm = &Remote{root: g.root, settings: g.remoteSettings, opened: time.Now()}
		values, names := map[string]string{}, map[string]bool{}
		for _, s := range rm.settings {
			values[s.key] = s.value
			if name, ok := strings.CutSuffix(s.key, ".url"); ok && strings.HasPrefix(name, "remote.") {
				rm.Name = strings.TrimPrefix(name, "remote.")
				names[rm.Name] = true
			}
		}
		if len(names) != 1 {
			rm.Name = cmp.Or(values["remote.pushdefault"], "origin")
		}
		if !names[rm.Name] {
			g.fail(event.Failf(event.StartFailed, "the repository in %s has no remote %q to push to", g.root, rm.Name).
				WithHint("add one with git remote add origin URL, or name one with git config remote.pushDefault NAME"))
		}
		written := cmp.Or(values["remote."+rm.Name+".pushurl"], values["remote."+rm.Name+".url"])
		rm.URLs = []string{g.reaching(rm.settings).line("ls-remote", "--get-url", "--", written), written}
	})
	return rm, err
}

// AddSetting gives git one more setting for reaching the remote, such as a credential helper.
func (rm *Remote) AddSetting(key, value string) {
	rm.settings = append(rm.settings, setting{key, value})
}

// reach runs a command that reaches the remote, and leaves its error to the caller.
func (rm *Remote) reach(g git, args ...string) (string, error) {
	g.do(g.makePrivate)
	if err := g.err(); err != nil {
		return "", err
	}
	// With this, git keeps the remote's branches in refs/remotes up to date.
	g = g.reaching(rm.settings).withConfig("remote." + rm.Name + ".fetch=+refs/heads/*:refs/remotes/" + rm.Name + "/*")
	return remote.Git(g.ctx, g.dir, g.withEnv("GIT_WORK_TREE="+g.dir).env, slices.Concat(g.options, args)...)
}

// ask is [Remote.reach] for a command without which the job cannot start.
func (rm *Remote) ask(g git, args ...string) string {
	out, err := rm.reach(g, args...)
	if err != nil {
		g.fail(event.Failf(event.StartFailed, "git cannot use the remote %s: %v", rm.Name, err).
			WithHint("check its URL, and that git push works with no prompt; a credential helper or an SSH command must be in your global git configuration"))
	}
	return out
}

// List asks the remote for its branches.
func (rm *Remote) List(ctx context.Context) error { return newTask(ctx).withRepo(rm.root, rm.list) }

func (rm *Remote) list(g git) {
	rm.heads = map[string]string{}
	for line := range strings.SplitSeq(rm.ask(g, "ls-remote", "--symref", "--", rm.Name, "HEAD", "refs/heads/*"), "\n") {
		value, ref, _ := strings.Cut(line, "\t")
		if branch, ok := strings.CutPrefix(value, "ref: refs/heads/"); ok && ref == "HEAD" {
			rm.Default = branch
		} else if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok && !strings.HasPrefix(value, "ref: ") {
			rm.heads[branch] = value
		}
	}
	// The remote may be ahead of us. What we last fetched of it is then the newest that we can compare with.
	fetched := g.output("for-each-ref", "--format=%(objectname)", "refs/remotes/"+rm.Name)
	rm.known = slices.AppendSeq(strings.Fields(fetched), maps.Values(rm.heads))
}

// CheckPush returns the cause for which a push to branch would fail or must not
// be made, as far as that can be known beforehand. It follows [Remote.List].
func (rm *Remote) CheckPush(ctx context.Context, branch string) error {
	if branch == rm.Default || rm.Default == "" && (branch == "main" || branch == "master") {
		return event.Failf(event.Usage, "%s is the default branch of %s, which reins never pushes to", branch, rm.Name).WithHint("give --branch another name")
	}
	if len(rm.heads) == 0 && rm.folder() == "" {
		return event.Failf(event.StartFailed, "the remote %s is empty, so the job's branch would become its default", rm.Name).WithHint("push your own branch first")
	}
	// A dry run signs in as a push does. Its branch is one that no remote has.
	return newTask(ctx).withRepo(rm.root, func(g git) { rm.ask(g, remote.PushArgs(rm.Name, "HEAD", "reins/dry-run", "--dry-run")...) })
}

// Target returns the remote's branch for work that started from base: that one if it has it, else its default.
func (rm *Remote) Target(base string) string {
	for _, name := range []string{base, strings.TrimPrefix(base, rm.Name+"/"), rm.Default, "main", "master"} {
		if rm.heads[name] != "" {
			return name
		}
	}
	return ""
}

// fetch brings a branch from the remote, and returns its commit. That is "" if there is no such branch, or no remote.
func (rm *Remote) fetch(g git, branch string) string {
	if rm == nil || rm.heads[branch] == "" {
		return ""
	}
	rm.ask(g, remote.FetchArgs(rm.Name, branchRef(branch), "--no-write-fetch-head")...)
	return rm.heads[branch]
}

// FetchTargets brings up to date the remote's branches that work from base may have been merged into.
func (rm *Remote) FetchTargets(ctx context.Context, base string) error {
	return newTask(ctx).withRepo(rm.root, func(g git) {
		rm.list(g)
		for _, branch := range slices.Compact([]string{rm.Target(base), rm.Target("")}) {
			rm.fetch(g, branch)
		}
	})
}

// Push sends commit to a branch of the remote. It is never forced. A failure is an [event.Cause] only if it has a remedy of its own.
func (rm *Remote) Push(ctx context.Context, commit, branch string, private Private) error {
	err := newTask(ctx).withRepo(rm.root, func(g git) {
		rm.checkUnchanged(g.task)
		g.checkPublishable(commit, rm.known, private)
		// A hook would do this, but none is run. With the settings of [git.withLFS],
		// Git LFS would take our own store for that of a remote on this machine.
		if g.lfsProgram() != "" && paths.Exists(filepath.Join(g.common, "lfs", "objects")) {
			_, err := rm.reach(g, "lfs", "push", rm.Name, commit)
			g.fail(err)
		}
		_, err := rm.reach(g, remote.PushArgs(rm.Name, commit, branch)...)
		g.fail(err)
	})
	if _, explained := errors.AsType[*event.Cause](err); err == nil || explained {
		return err
	}
	err = fmt.Errorf("the push to %s failed: %w", rm.Name, err)
	if remote.IsBehind(err) {
		return event.CauseOf(err, event.PushFailed).WithHint("someone else has pushed to " + branch + ": merge their commits into it with git, and push it")
	}
	return err
}

// folder returns the remote's folder, or "" if it is not on this machine.
func (rm *Remote) folder() string {
	if path := paths.From(rm.root, strings.TrimPrefix(rm.URLs[0], "file://")); paths.Exists(path) {
		return path
	}
	return ""
}

// checkUnchanged refuses a remote on this machine if an agent may have written
// its hooks or its configuration, which a push would run.
func (rm *Remote) checkUnchanged(k *task) {
	folder := rm.folder()
	if folder == "" {
		return
	}
	// A file's time can be a tick behind the clock.
	since := rm.opened.Add(-10 * time.Millisecond).UnixNano()
	for _, name := range []string{"config", "hooks", ".git/config", ".git/hooks"} {
		for path := range entriesAt(folder, name) {
			path = filepath.Join(folder, path)
			if s, _ := lstat(path); s.ctime > since {
				k.fail(event.Failf(event.PushFailed, "nothing was pushed, because %s changed during the job", path).
					WithHint("see that the agent has put no command there, and push the branch with git"))
			}
		}
	}
}

// WasPushed reports whether the repository has seen a branch of that name on the remote.
func (rm *Remote) WasPushed(ctx context.Context, branch string) bool {
	commit, _ := Resolve(ctx, rm.root, "refs/remotes/"+rm.Name+"/"+branch)
	return commit != ""
}

// Unpushed counts the commits of rev that the remote was not seen to have.
func (rm *Remote) Unpushed(ctx context.Context, rev string) (count int) {
	_ = newTask(ctx).withRepo(rm.root, func(g git) { // The count is only for a warning.
		count = strings.Count(g.beyond(rm.known).output("rev-list", "--ignore-missing", "--stdin", rev, "--"), "\n")
	})
	return count
}

// A partial clone fetches content when a checkout needs it. That and a push are
// the cases in which our git reaches a remote. The repository's configuration, which an
// agent may have written, says only where to; a program, such as a credential
// helper, is taken from the user's own configuration alone.

// neededToReach reports whether a setting of the given scope is passed on for that.
func neededToReach(scope, key string) bool {
	section, _, _ := strings.Cut(key, ".")
	switch section + filepath.Ext(key) {
	case "remote.url", "remote.pushurl", "remote.pushdefault", "url.pushinsteadof", "remote.promisor", "remote.partialclonefilter", "extensions.partialclone", "url.insteadof", "http.extraheader":
		return true
	}
	usersOwn := scope == "system" || scope == "global" || scope == "command"
	return usersOwn && (section == "credential" || section == "http" || section == "ssh" || section == "safe" || key == "core.sshcommand" || key == "core.askpass")
}

// forCheckout lets git run Git LFS, and fetch the content that a partial clone lacks.
func (g git) forCheckout() git {
	isPromisor := func(s setting) bool {
		return strings.HasSuffix(s.key, ".promisor") || s.key == "extensions.partialclone"
	}
	if slices.ContainsFunc(g.remoteSettings, isPromisor) {
		g = g.reaching(g.remoteSettings)
	}
	return g.withLFS()
}

// reaching lets git reach the remotes that the settings name.
func (g git) reaching(settings []setting) git {
	env := []string{"GIT_ALLOW_PROTOCOL=" + remote.Protocols, "GIT_NO_LAZY_FETCH=0"}
	for _, v := range os.Environ() {
		if strings.HasPrefix(v, "GIT_SSH") || strings.HasPrefix(v, "GIT_SSL_") || strings.HasPrefix(v, "GIT_ASKPASS=") {
			env = append(env, v)
		}
	}
	// The settings may hold credentials, which arguments would show to other users.
	for i, s := range settings {
		if s.key == "extensions.partialclone" { // Git reads extensions only from a file.
			s = setting{key: "remote." + s.value + ".promisor", value: "true"}
		}
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return g.withEnv(append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))...).withConfig("maintenance.auto=false", "gc.auto=0")
}

type setting struct{ key, value string }
