// Package forge opens pull requests on GitHub and GitLab, through the user's own gh and glab.
package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/internal/process/command"
	"github.com/reins/reins/internal/process/proc"
)

// TokenVariables are those from which gh and glab take a token.
var TokenVariables = []string{
	"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
	"GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN",
}

// quiet keeps gh and glab from asking questions, and from reaching any host but the forge.
var quiet = []string{
	"GH_PROMPT_DISABLED=1", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false", "GH_FORCE_TTY=",
	"GLAB_NO_PROMPT=true", "GLAB_CHECK_UPDATE=false", "GLAB_SEND_TELEMETRY=false", "NO_COLOR=1", "CLICOLOR_FORCE=0",
}

// A kind is one forge's program and API.
type kind struct {
	program, publicHost string
	// hostVariables name a host of the user's own. The first tells the program which host to ask.
	hostVariables []string
	// loginKey is a setting that the program has for each host that it has signed in to.
	loginKey string
	// project returns the endpoint of a repository.
	project func(path string) string
	// pulls returns the endpoint of pull requests within that, the query for the open ones of pr's branch, and the request for a draft.
	pulls func(path string, pr PullRequest) (endpoint, query string, draft any)
}

var github = kind{
	program: "gh", publicHost: "github.com", hostVariables: []string{"GH_HOST"}, loginKey: "user",
	project: func(path string) string { return "repos/" + path },
	pulls: func(path string, pr PullRequest) (string, string, any) {
		owner, _, _ := strings.Cut(path, "/")
		draft := map[string]any{"head": pr.Head, "base": pr.Base, "title": pr.Title, "body": pr.Body, "draft": true}
		return "/pulls", "?state=open&head=" + url.QueryEscape(owner+":"+pr.Head), draft
	},
}

var gitlab = kind{
	program: "glab", publicHost: "gitlab.com", hostVariables: []string{"GITLAB_HOST", "GL_HOST", "GITLAB_URI"}, loginKey: "api_host",
	project: func(path string) string { return "projects/" + url.QueryEscape(path) },
	pulls: func(_ string, pr PullRequest) (string, string, any) {
		draft := map[string]string{"source_branch": pr.Head, "target_branch": pr.Base, "title": "Draft: " + pr.Title, "description": pr.Body}
		return "/merge_requests", "?state=opened&source_branch=" + url.QueryEscape(pr.Head), draft
	},
}

// A pull is what either forge says of a pull request.
type pull struct {
	GitHubURL string `json:"html_url"`
	GitLabURL string `json:"web_url"`
	// On GitLab these differ for a fork, which may have a branch of the same name.
	Source int `json:"source_project_id"`
	Target int `json:"target_project_id"`
}

// A Repo is a repository on a forge.
type Repo struct {
	kind
	host, path string
}

// A PullRequest asks to merge the branch Head into Base.
type PullRequest struct{ Head, Base, Title, Body string }

// Find returns the repository at the first of a remote's URLs that is on a
// forge. A token goes only to a host that is public or that the user has named,
// so no other counts as one.
func Find(ctx context.Context, urls []string) (*Repo, error) {
	var hosts []string
	for _, address := range urls {
		host, path := locate(ctx, address)
		if host == "" || !strings.Contains(path, "/") {
			continue
		}
		for _, k := range []kind{github, gitlab} {
			if r := (&Repo{k, host, path}); r.isKnown(ctx) {
				return r, nil
			}
		}
		hosts = append(hosts, host)
	}
	if len(hosts) == 0 {
		return nil, event.Failf(event.StartFailed, "the remote is not a repository on GitHub or GitLab").WithHint("use --push, which needs no forge")
	}
	return nil, event.Failf(event.StartFailed, "neither gh nor glab is signed in to %s", hosts[0]).
		WithHint(fmt.Sprintf("install one, and run gh auth login --hostname %[1]s or glab auth login --hostname %[1]s; with a token in the environment, set GH_HOST or GITLAB_HOST", hosts[0]))
}

// locate returns the host of the API and the repository's path, for a git URL.
func locate(ctx context.Context, address string) (host, path string) {
	if first, rest, found := strings.Cut(address, ":"); found && !strings.HasPrefix(rest, "//") && !strings.Contains(first, "/") {
		address = "ssh://" + first + "/" + rest
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", ""
	}
	host = u.Host
	if u.Scheme == "ssh" {
		host = sshHost(ctx, u.Hostname())
	}
	return strings.ToLower(host), strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
}

// sshHost returns the host that a name stands for in the user's SSH configuration.
func sshHost(ctx context.Context, name string) string {
	// Without ssh, the name stands for itself.
	out, _ := command.Run(ctx, proc.Spec{Path: "ssh", Args: []string{"-G", "--", name}}, command.Options{Limit: command.ShortLimit})
	for line := range strings.SplitSeq(out.Stdout, "\n") {
		if host, ok := strings.CutPrefix(line, "hostname "); ok {
			name = host
		}
	}
	// These serve SSH on port 443.
	return cmp.Or(map[string]string{"ssh.github.com": github.publicHost, "altssh.gitlab.com": gitlab.publicHost}[name], name)
}

func (r *Repo) isKnown(ctx context.Context) bool {
	named := slices.ContainsFunc(r.hostVariables, func(name string) bool {
		value := strings.TrimSuffix(os.Getenv(name), "/")
		return value == r.host || strings.HasSuffix(value, "://"+r.host)
	})
	if named || r.host == r.publicHost {
		return true
	}
	login, err := r.run(ctx, "", "config", "get", r.loginKey, "--host", r.host)
	return err == nil && strings.TrimSpace(login) != ""
}

// Check returns the cause if the forge's program is missing, is not signed in, or cannot see the repository.
func (r *Repo) Check(ctx context.Context) error {
	if _, err := exec.LookPath(r.program); err != nil {
		return event.Failf(event.NotInstalled, "a pull request on %s needs %s, which is not on PATH", r.host, r.program).
			WithHint("install " + r.program + " and run " + r.program + " auth login, or use --push alone")
	}
	// A public repository answers those who are not signed in too, but then does not say what they may do.
	var project struct{ Permissions json.RawMessage }
	err := r.call(ctx, r.project(r.path), nil, &project)
	if err == nil && project.Permissions == nil {
		err = errors.New("it is not signed in")
	}
	if err != nil {
		return event.Failf(event.StartFailed, "%s cannot use %s on %s: %v", r.program, r.path, r.host, err).
			WithHint("run " + r.program + " auth login --hostname " + r.host + ", with an account that may push there")
	}
	return nil
}

// Open returns the URL of the open pull request of pr's branch. If there is none, it opens pr as a draft.
func (r *Repo) Open(ctx context.Context, pr PullRequest) (string, error) {
	endpoint, query, draft := r.pulls(r.path, pr)
	var open []pull
	var found pull
	err := r.call(ctx, r.project(r.path)+endpoint+query, nil, &open)
	if i := slices.IndexFunc(open, func(p pull) bool { return p.Source == p.Target }); i >= 0 {
		found = open[i]
	} else if err == nil {
		err = r.call(ctx, r.project(r.path)+endpoint, draft, &found)
	}
	address := cmp.Or(found.GitHubURL, found.GitLabURL)
	if err != nil || address == "" {
		return "", fmt.Errorf("%s opened no pull request: %w", r.program, cmp.Or(err, errors.New("its answer has no URL")))
	}
	return address, nil
}

// CredentialHelper returns the setting by which git signs in over HTTPS as the forge's program does.
func (r *Repo) CredentialHelper() (key, value string) {
	// glab gives no user's name for a token from the environment, and GitLab needs one.
	return "credential.https://" + r.host + ".helper", fmt.Sprintf(`!f() { cd / && env %s %s auth git-credential "$1" 2>/dev/null | sed 's/^username=$/username=oauth2/'; }; f`,
		strings.Join(quiet, " ")+" "+shell.Word(r.hostVariables[0]+"="+r.host), r.program)
}

// call decodes the API's answer to a GET, or to a POST if there is a request.
func (r *Repo) call(ctx context.Context, endpoint string, request, answer any) error {
	args := []string{"api", endpoint}
	var input []byte
	if request != nil {
		args = append(args, "--method", "POST", "--header", "Content-Type: application/json", "--input", "-")
		input, _ = json.Marshal(request) // It holds only texts and booleans.
	}
	out, err := r.run(ctx, string(input), args...)
	if exit, ok := errors.AsType[*command.ExitError](err); ok {
		return fmt.Errorf("%.500s", strings.Join(strings.Fields(exit.Said+" "+out), " "))
	} else if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), answer)
}

// run runs the forge's program in the root folder, where it can read no checkout's configuration.
func (r *Repo) run(ctx context.Context, input string, args ...string) (string, error) {
	env := slices.Concat(environ.Without(os.Environ(), append([]string{"GIT_DIR"}, r.hostVariables...)...), quiet, []string{r.hostVariables[0] + "=" + r.host})
	out, err := command.Run(ctx, proc.Spec{Path: r.program, Args: args, Env: env, Dir: "/"}, command.Options{Input: input, Limit: 2 * time.Minute})
	return out.Stdout, err
}
