package cli

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/process/command"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/rehearse"
)

// demoFiles has the demo's scripts, and in demo/project the files of its repository.
//
//go:embed demo
var demoFiles embed.FS

func (a *App) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a run, with no agent and no account",
		Long: `In a temporary git repository with a failing test, a built-in scripted agent fixes
the bug through the whole run path. With --agent, that real agent plays the same
script against a scripted model, at no cost and without your login.

With --race, three candidates try it at once, and a judge picks the best.`,
		Example: "  reins demo\n  reins demo --race\n  reins demo --agent codex\n  reins demo --output events",
		Args:    cobra.NoArgs,
	}
	agent := cmd.Flags().StringP("agent", "a", "", "rehearse on this real agent, by `NAME`")
	completeBy(cmd, "agent", completeAgents)
	race := cmd.Flags().Bool("race", false, "show a race of three candidates")
	a.reportFlags(cmd)
	cmd.RunE = a.withState(func(*cobra.Command, []string) error { return a.demo(cmd.Context(), *agent, *race) })
	return cmd
}

func (a *App) demo(ctx context.Context, agent string, race bool) (err error) {
	a.spec = runner.Spec{
		Name: "demo", Prompt: "Fix the failing test.", Agent: agent, Access: event.AccessFull,
		Only: []string{"calc.sh"}, ExpectChanges: true, Check: "sh test.sh", NoConfig: true,
	}
	options := runner.Options{OwnCheckout: race}
	file, then := "demo/script.json", ". Afterwards, try: reins jobs logs last"
	if race {
		a.spec.BestOf = runner.Entrants{"3"}
		file, then = "demo/race.json", ", in three tries at once.\nAfterwards, try: reins jobs show last"
	}
	text, _ := demoFiles.ReadFile(file) // It is built in.
	intro := "A scripted agent, with no model behind it,"
	if agent == "" {
		script, err := rehearse.Parse("the demo's script", text)
		if err != nil {
			return err
		}
		options.Harness = rehearse.Agent{Script: script}
	} else {
		h, err := runner.Harness(agent, "")
		if err != nil {
			return err
		}
		if can := h.Describe(); can.Untrusted && slices.Contains(can.Access, event.AccessWorkspace) {
			a.spec.Access = event.AccessWorkspace
		}
		a.spec.Rehearse.Inline = text
		intro = term.Line(agent) + ", talking to a scripted model,"
	}
	a.spec.Dir, err = paths.TempDir("", "reins-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(a.spec.Dir)
	if err := makeDemoRepository(ctx, a.spec.Dir); err != nil {
		return err
	}
	if !a.quiet {
		fmt.Fprintf(a.stderr, "%s fixes a failing test in a temporary\nrepository%s, reins jobs diff last\n\n", intro, then)
	}
	return a.runJob(options)
}

func makeDemoRepository(ctx context.Context, dir string) error {
	project, _ := fs.Sub(demoFiles, "demo/project") // The name is valid.
	if err := os.CopyFS(dir, project); err != nil {
		return err
	}
	const script = "git init -q && git add . && git -c user.name=reins -c user.email= commit -qm 'Add a calculator'"
	env := []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	if _, err := command.Run(ctx, proc.Spec{Path: "/bin/sh", Args: []string{"-c", script}, Dir: dir, Env: env}, command.Options{}); err != nil {
		return event.Failf(event.NotInstalled, "the demo needs git: %v", err).WithHint("install git")
	}
	return nil
}
