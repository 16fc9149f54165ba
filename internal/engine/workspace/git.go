package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A git is a way to call git on a repository, as a part of a task. Its with methods return changed copies.
type git struct {
	*task
	*repo
	dir     string // the working tree that git sees
	env     []string
	options []string
	stdin   io.Reader
}

// git reads no global or system configuration, takes no optional lock and reaches no remote.
func (r *repo) git(k *task) git {
	g := git{task: k, repo: r, dir: r.root, env: append(environ(false),
		"GIT_DIR="+r.gitDir, "GIT_COMMON_DIR="+r.private,
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C",
	)}
	for key, value := range r.config {
		if harmless(key) {
			g = g.withConfig(key + "=" + value)
		}
	}
	return g.withConfig("core.attributesfile=" + r.userFile("core.attributesfile", "attributes"))
}

// environ returns our environment without the variables that redirect git. Those
// that say where the user's configuration is stay when config is set.
func environ(config bool) []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		keep := strings.HasPrefix(v, "GIT_AUTHOR_") || strings.HasPrefix(v, "GIT_COMMITTER_") || config && strings.HasPrefix(v, "GIT_CONFIG_")
		return strings.HasPrefix(v, "GIT_") && !keep
	})
}

func (g git) withEnv(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) withConfig(settings ...string) git {
	g.options = slices.Clip(g.options)
	for _, s := range settings {
		g.options = append(g.options, "-c", s)
	}
	return g
}

// withInput gives git the items, each followed by end.
func (g git) withInput(items []string, end string) git {
	if len(items) > 0 {
		g.stdin = strings.NewReader(strings.Join(items, end) + end)
	}
	return g
}

// call runs git, and leaves it to the caller whether an error fails the task.
func (g git) call(stdout io.Writer, args ...string) error {
	g.do(g.makePrivate)
	if err := g.err(); err != nil {
		return err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(g.ctx, "git", slices.Concat(g.options, args)...)
	cmd.Dir = g.dir
	cmd.Env = g.withEnv("GIT_WORK_TREE=" + g.dir).env
	cmd.Stdin = g.stdin
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if said := strings.TrimSpace(stderr.String()); said != "" && g.ctx.Err() == nil {
		return fmt.Errorf("git %s: %s (%w)", args[0], said, err)
	}
	return fmt.Errorf("git %s: %w", args[0], cmp.Or(g.ctx.Err(), err))
}

func (g git) run(args ...string) { g.fail(g.call(nil, args...)) }

func (g git) output(args ...string) string {
	var out strings.Builder
	if g.fail(g.call(&out, args...)) {
		return ""
	}
	return out.String()
}

func (g git) line(args ...string) string { return strings.TrimSuffix(g.output(args...), "\n") }

// fields splits the output of a command that is given -z.
func (g git) fields(args ...string) []string {
	items := strings.Split(g.output(args...), "\x00")
	return items[:len(items)-1]
}

// try is [git.line] for a command that says no by its exit code.
func (g git) try(args ...string) (line string, ok bool) {
	var out strings.Builder
	err := g.call(&out, args...)
	if exitCode(err) > 0 || g.fail(err) {
		return "", false
	}
	return strings.TrimSuffix(out.String(), "\n"), true
}

// stream lets read consume git's output while it is written.
func (g git) stream(read func(io.Reader) error, args ...string) {
	r, w := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := g.call(w, args...)
		w.CloseWithError(err)
		done <- err
	}()
	err := read(r)
	r.Close()
	g.fail(cmp.Or(err, <-done))
}

// exitCode returns the code with which git failed, or 0 for any other err.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

// head returns the commit that is checked out, or "" when there is none yet.
func (g git) head() string {
	if id := g.looseHead(); g.format().valid(id) { // The usual case needs no process.
		return id
	}
	return g.resolve("HEAD")
}

// resolve returns the commit that rev names, or "" when it names none.
func (g git) resolve(rev string) string {
	var id strings.Builder
	if err := g.withConfig(g.upstreams...).call(&id, "rev-parse", "--quiet", "--verify", "--end-of-options", rev+"^{commit}"); exitCode(err) != 1 {
		g.fail(err)
	}
	return strings.TrimSpace(id.String())
}

// tree lists the files of a commit, which may be "".
func (g git) tree(commit string) map[string]version {
	files := map[string]version{}
	if commit == "" {
		return files
	}
	for _, item := range g.fields("ls-tree", "-r", "-z", commit) {
		head, path, _ := strings.Cut(item, "\t")
		files[path] = version{head[:len(modeFile)], head[strings.LastIndexByte(head, ' ')+1:]}
	}
	return files
}

// beyond gives a --stdin the commits to leave out.
func (g git) beyond(known []string) git {
	var excluded []string
	for _, rev := range known {
		excluded = append(excluded, "^"+rev)
	}
	return g.withInput(excluded, "\n")
}
