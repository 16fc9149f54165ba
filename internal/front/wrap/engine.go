package wrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/process/command"
	"github.com/reins/reins/internal/process/proc"
)

// This file has the steps before a dispatch: sourcing the engine's environment file, and asking the engine about itself.

// shortestLimit keeps a short --timeout from failing the steps before the
// dispatch on a busy machine.
const shortestLimit = 5 * time.Second

// stepLimit is the time limit of each step before the dispatch.
func (w *wrapper) stepLimit() time.Duration {
	return min(max(w.timeout, shortestLimit), command.ShortLimit)
}

// ask runs one short command of the engine.
func (w *wrapper) ask(ctx context.Context, argument string) (out command.Output, err error) {
	path, err := harness.Locate(w.harness, w.env)
	if err != nil {
		return out, err
	}
	// In the root folder, no checkout's settings can take part.
	out, err = command.Run(ctx, proc.Spec{Path: path, Args: []string{argument}, Env: w.env, Dir: "/"}, command.Options{Limit: w.stepLimit()})
	if err != nil {
		err = fmt.Errorf("`%s %s` failed: %w", path, argument, err)
	}
	return out, err
}

// preflight returns the first line of the engine's version.
func (w *wrapper) preflight(ctx context.Context) (version string, err error) {
	arguments := []string{"version", "--version"}
	if w.agent() != "grok" {
		arguments = arguments[1:] // The others would take the bare word for a prompt, and bill for it.
	}
	for _, argument := range arguments {
		var out command.Output
		if out, err = w.ask(ctx, argument); err == nil {
			version, _, _ = strings.Cut(cmp.Or(strings.TrimSpace(out.Stdout), strings.TrimSpace(out.Stderr)), "\n")
			return strings.TrimSpace(version), nil
		}
		if ctx.Err() != nil {
			return "", eventops.Interruption(ctx)
		}
	}
	return "", err
}

func (w *wrapper) writeModels(ctx context.Context) error {
	var list command.Output
	var err error
	if w.agent() == "grok" {
		list, err = w.ask(ctx, "models")
	} else { // As with "version", the bare word may be a prompt.
		var models []string
		models, err = runner.Models(environ.With(ctx, w.env), w.agent())
		list.Stdout = strings.Join(models, "\n") + "\n"
	}
	if err == nil {
		_, err = io.WriteString(&w.out, list.Stdout)
	}
	return err
}

// sourceScript sources $1 with every assignment exported, prints the
// environment, and exits as the file did. $0 is the name of the user's file.
const sourceScript = `reins_source=$0; set -a; . "$1" >&2; set -- $?; /usr/bin/env -0; exit "$1"`

// loadEnvironment sources the engine's environment file, if it has one, into w.env.
func (w *wrapper) loadEnvironment(ctx context.Context) error {
	name := upper(w.engine)
	candidates := []string{os.Getenv("_" + name + "_ENV")}
	if w.root != "" {
		candidates = append(candidates, filepath.Join(w.root, name+".env"))
	}
	if home := os.Getenv("HOME"); home != "" {
		candidates = append(candidates, filepath.Join(home, ".claude", "workflows", "lib", name+".env"))
	}
	for _, path := range candidates {
		info, err := os.Stat(path)
		switch {
		case err != nil && !errors.Is(err, os.ErrPermission):
			continue
		case err != nil:
		case info.Mode()&os.ModeNamedPipe != 0 || info.IsDir(): // Opening a pipe could hang.
			err = errors.New("it is not a file")
		default:
			err = w.source(ctx, path)
		}
		if ctx.Err() != nil {
			return eventops.Interruption(ctx)
		} else if err != nil {
			return event.Failf(event.StartFailed, "the environment file %s failed: %v", path, err).
				WithHint("correct it: a shell must be able to source it, with status 0 and no input")
		}
		return nil
	}
	return nil
}

func (w *wrapper) source(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	text, err := userfile.Read(path)
	if err != nil {
		return err
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	sourced := path
	if saved, _ := os.ReadFile(path); !bytes.Equal(saved, text) {
		dir, err := paths.NewTemporary("")
		if err != nil {
			return err
		}
		defer dir.Remove()
		// The clean copy must still find what lies beside the file.
		sourced = filepath.Join(dir.Path, "env")
		text = bytes.ReplaceAll(text, []byte("BASH_SOURCE"), []byte("reins_source"))
		if err := os.WriteFile(sourced, text, 0o600); err != nil {
			return err
		}
	}
	shell, err := exec.LookPath("bash")
	if err != nil {
		shell = "/bin/sh"
	}
	env := os.Environ()
	if w.root != "" {
		env = append(env, "REPO_ROOT="+w.root)
	}
	out, err := command.Run(ctx, proc.Spec{Path: shell, Args: []string{"-c", sourceScript, path, sourced}, Env: env}, command.Options{Limit: w.stepLimit()})

	after := strings.Split(out.Stdout, "\x00")
	said := w.complaint(strings.ReplaceAll(out.Stderr, sourced, path), path, slices.Concat(after, assignments(text)))
	exit, exited := errors.AsType[*command.ExitError](err)
	switch {
	case exited && said != "":
		return errors.New(said)
	case exited:
		return &command.ExitError{Code: exit.Code}
	case err != nil:
		return err
	case out.Stdout == "":
		return errors.New("it exits the shell")
	case said != "":
		w.say("warning", path+": "+said)
	}
	w.env = adopt(w.env, after)
	return nil
}

// complaint returns the end of what the shell said of the file at path, without
// the secrets of env.
func (w *wrapper) complaint(stderr, path string, env []string) string {
	var kept []string
	for line := range strings.Lines(w.masker(env...).String(stderr)) {
		line = strings.TrimSpace(strings.ReplaceAll(line, path+": ", ""))
		// After a syntax error bash repeats the line, with whatever it holds.
		if _, rest, _ := strings.Cut(line, ": "); line != "" && !strings.HasPrefix(rest, "`") {
			kept = append(kept, line)
		}
	}
	const lines = 5
	return strings.Join(kept[max(len(kept)-lines, 0):], "; ")
}

// assignments guesses at what a file meant to set, so that its secrets can be
// masked even if it could not be run.
func assignments(text []byte) (env []string) {
	for line := range strings.Lines(string(text)) {
		if name, value, ok := strings.Cut(line, "="); ok {
			for word := range strings.FieldsSeq(value) {
				env = append(env, name+"="+strings.Trim(word, `"';`))
			}
		}
	}
	return env
}

// adopt returns the environment that the shell printed, with the shell's own
// variables, and those that a shell cannot set, as they were before.
func adopt(before, after []string) []string {
	fromShell := func(entry string) bool {
		const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
		name, _, _ := strings.Cut(entry, "=")
		return name != "" && strings.Trim(name, letters) == "" && !slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD", "SHELLOPTS", "BASHOPTS"}, name)
	}
	kept := slices.DeleteFunc(before, fromShell)
	return append(kept, slices.DeleteFunc(after, func(entry string) bool { return !fromShell(entry) })...)
}
