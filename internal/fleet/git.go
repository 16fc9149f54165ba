package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.temporal.io/sdk/activity"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/remote"
)

// inertReceiver takes a push into a repository on the worker and runs nothing
// that is configured there. A sandboxed agent can make such a repository in /tmp.
const inertReceiver = "git -c core.hooksPath=" + os.DevNull + " -c core.fsmonitor=false -c core.alternateRefsCommand=true" +
	" -c receive.denyCurrentBranch=refuse -c receive.autoGC=false receive-pack"

// errTaken means that the branch has commits which the run did not start from.
var errTaken = errors.New("the branch has commits that the run did not start from")

// push is the activity that commits a patch on its base and pushes it. It may be
// repeated, and may race with itself: every commit that it makes has the same
// parent and no push is forced, so the remote accepts only one.
func (w *worker) push(ctx context.Context, task pushInput) (string, error) {
	run, err := runOf(ctx)
	if err != nil {
		return "", err
	} else if task.Source.check() != nil || !remote.IsRefName(task.Base) {
		return "", refuse("the push has no valid repository, branch and base")
	}
	ctx, lease := w.lease(ctx, activity.GetInfo(ctx).TaskToken)
	defer lease.end()
	commit, err := w.commitAndPush(ctx, run, task)
	switch {
	case errors.Is(err, errTaken):
		return "", refuse(err.Error())
	case err != nil:
		return "", errors.New(w.secrets.hide(err.Error()))
	}
	w.log.Info("pushed", "run", run, "branch", task.Source.PushBranch, "commit", commit)
	return commit, nil
}

func (w *worker) commitAndPush(ctx context.Context, run string, task pushInput) (string, error) {
	dir, release, err := w.claim(ctx, run)
	if err != nil {
		return "", err
	}
	defer release()
	var text []byte
	if task.Patch.OnWorker {
		if err = w.checkOwner(run, task.From.Job); err == nil {
			text, err = os.ReadFile(w.jobFile(task.From.Job, patchFile))
		}
	} else {
		text, err = w.loadBlob(ctx, task.Patch.Text)
	}
	if err != nil {
		return "", err
	}
	repo := task.Source.Repo
	c := checkout(dir)
	if _, err := c.create(ctx, repo, task.Base, "--depth=1"); err != nil {
		return "", err
	}
	commit, err := c.commit(ctx, text, task.Subject+"\n\nReins-Run: "+run)
	if err != nil {
		return "", err
	}

	var options []string
	if task.Source.local() && w.MaxAccess != event.AccessFull {
		options = append(options, "--receive-pack="+inertReceiver)
	}
	_, pushErr := c.configured(ctx, remote.PushArgs(repo, commit, task.Source.PushBranch, options...)...)
	if pushErr == nil {
		return commit, nil
	}
	// An earlier push of this run may have arrived without its worker saying so.
	if c.fetch(ctx, repo, "refs/heads/"+task.Source.PushBranch, "--depth=1000") != nil {
		return "", pushErr
	}
	earlier, err := c.plain(ctx, "log --format=%H --grep=^Reins-Run:[[:space:]]"+run+"$ FETCH_HEAD")
	if err != nil || earlier != "" {
		return earlier, err
	}
	if remote.IsBehind(pushErr) {
		return "", errTaken
	}
	return "", pushErr
}

// commit applies a patch to the checkout, and returns a commit of the result.
func (c checkout) commit(ctx context.Context, patch []byte, message string) (string, error) {
	if err := os.WriteFile(filepath.Join(string(c), ".git", patchFile), patch, 0o600); err != nil {
		return "", err
	}
	// The patch holds files as they are on disk, so git must convert them as it adds them.
	tree, err := c.plain(ctx, "apply --whitespace=nowarn .git/"+patchFile, "add --all --force", "write-tree")
	if err != nil {
		return "", fmt.Errorf("commit the patch: %w", err)
	}
	args := []string{"commit-tree", tree, "-p", "HEAD", "-m", message}
	if _, err := c.configured(ctx, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"); err != nil {
		args = append([]string{"-c", "user.name=reins", "-c", "user.email=reins@localhost"}, args...)
	}
	return c.configured(ctx, args...)
}

// A checkout is the folder of a repository that the worker has made. Its methods must not be
// called once an agent has been in it, because git would obey what was left there.
type checkout string

// create makes a new checkout of a ref of repo, and returns its commit.
// It has no remote, hook or filter. The options are for git fetch.
func (c checkout) create(ctx context.Context, repo, ref string, options ...string) (commit string, err error) {
	if err := cmp.Or(paths.RemoveAll(string(c)), os.MkdirAll(string(c), 0o700)); err != nil {
		return "", err
	}
	if _, err := c.plain(ctx, "init --quiet --template="); err != nil {
		return "", err
	}
	if err := c.fetch(ctx, repo, cmp.Or(ref, "HEAD"), options...); err != nil {
		return "", err
	}
	return c.plain(ctx, "checkout --quiet --detach FETCH_HEAD", "rev-parse HEAD")
}

func (c checkout) fetch(ctx context.Context, repo, ref string, options ...string) error {
	_, err := c.configured(ctx, remote.FetchArgs(repo, ref, options...)...)
	return err
}

// plain runs git commands in turn, whose words hold no spaces. They get no configuration
// but the checkout's, so that the repository's attributes can name no filter.
func (c checkout) plain(ctx context.Context, commands ...string) (out string, err error) {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GIT_") })
	env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	for _, command := range commands {
		if out, err = c.git(ctx, env, strings.Fields(command)); err != nil {
			break
		}
	}
	return out, err
}

// configured runs git with the configuration of the worker's owner, for its
// credentials and identity. It is for commands that leave the files alone.
func (c checkout) configured(ctx context.Context, args ...string) (string, error) {
	return c.git(ctx, append(os.Environ(), "GIT_DIR="+filepath.Join(string(c), ".git"), "GIT_NO_LAZY_FETCH=1"), args)
}

// git returns the last line of git's output.
func (c checkout) git(ctx context.Context, env, args []string) (string, error) {
	out, err := remote.Git(ctx, string(c), env, args...)
	return out[strings.LastIndexByte(out, '\n')+1:], err
}
