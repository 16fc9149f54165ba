package cli

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/starter"
)

func (a *App) configCommand() *cobra.Command {
	return a.withOptions(a.withJSON(&cobra.Command{
		Use:   "config",
		Short: "Show the settings in force, and where each came from",
		Long: `Show the value that a run here would have for each option, and where it came from:
a flag, a resumed job, the repository's .reins/config.yaml, your own
~/.config/reins/config.yaml, or the default. It takes the flags of run, and exits 2
if a run would be refused for its settings files, or for an unknown agent or preset.`,
		Example: "  reins config\n  reins config -C ~/src/app --access read --output json",
		Args:    cobra.NoArgs,
		RunE: a.withState(func(cmd *cobra.Command, _ []string) error {
			_, err := a.readOptions(cmd, nil)
			if err = cmp.Or(err, checkFolder(cmp.Or(a.spec.Dir, "."))); err != nil {
				return err
			}
			settings, refusal := a.state.Explain(a.spec)
			if refusal != nil && len(settings) == 0 {
				return refusal
			}
			return cmp.Or(a.answer(append([]runner.Setting{}, settings...), func() { a.printSettings(settings) }), refusal)
		}),
	}))
}

// printSettings prints the options that have a value, and the defaults of the rest.
func (a *App) printSettings(settings []runner.Setting) {
	t := table{headings: []string{"KEY", "VALUE", "FROM"}, uncut: true}
	for _, s := range settings {
		text := string(s.Value)
		_ = json.Unmarshal(s.Value, &text) // Only a string loses its quotes.
		t.add(cell{text: s.Key}, cell{text: text}, cell{text: strings.Join(s.From, " and ")})
	}
	for _, o := range option.Table {
		given := slices.ContainsFunc(settings, func(s runner.Setting) bool { return s.Key == o.Key })
		if !given && o.Default != "" && (o.Group == option.Access || o.Group == option.Limits) {
			t.add(cell{o.Key, term.Dim}, cell{o.Default, term.Dim}, cell{"the default", term.Dim})
		}
	}
	t.write(a.stdout)
}

func checkFolder(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return event.Failf(event.Usage, "%s is not a folder", dir).WithHint("name a repository's folder")
	}
	return nil
}

// inCheckouts returns a command's function that calls fn with the root of each named folder's checkout, or of the current one.
func (a *App) inCheckouts(fn func(root string) error) func(*cobra.Command, []string) error {
	return a.withState(func(_ *cobra.Command, dirs []string) error {
		if len(dirs) == 0 {
			dirs = []string{"."}
		}
		for _, dir := range dirs {
			if err := checkFolder(dir); err != nil {
				return err
			}
			if err := fn(a.state.CheckoutOf(dir)); err != nil {
				return event.CauseOf(err, event.StartFailed)
			}
		}
		return nil
	})
}

func (a *App) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust [DIR...]",
		Short: "Trust a repository's settings and flows as they are now",
		Long: `Let runs use what this repository's .reins/config.yaml and .reins/flows hold now,
and print it. Read them first: they can widen a run's access, and run commands as
you. After a change to them they need trusting again.`,
		Example: "  reins trust\n  reins trust ~/src/*/\n  reins trust --revoke",
	}
	revoke := cmd.Flags().Bool("revoke", false, "take the trust back")
	cmd.RunE = a.inCheckouts(func(root string) error {
		if *revoke {
			if err := a.state.Distrust(root); err != nil {
				return err
			}
			a.Print("Nothing is trusted in " + root + " now.")
			return nil
		}
		allowed, err := a.state.Trust(root)
		switch {
		case err != nil:
			return err
		case len(allowed) == 0:
			a.Print("Nothing in " + root + " needs trust.")
		default:
			a.Print("Trusted in " + root + ":")
		}
		for _, line := range allowed {
			a.Print("  " + line)
		}
		return nil
	})
	return cmd
}

func (a *App) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a settings file for this repository",
		Long: `Write .reins/config.yaml at the repository's root, with comments, and with a check
and a set-up that suit a Go, Node, Python or Rust project, or a Makefile's test
target. It runs nothing, and never replaces a file.`,
		Example: "  reins init\n  reins init ~/src/app && reins trust ~/src/app",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.inCheckouts(func(root string) error {
			summary, err := starter.Write(root, runner.CheckoutSettings)
			if err == nil {
				a.Print("Wrote "+filepath.Join(root, runner.CheckoutSettings)+summary+".", "Read it, and then run: reins trust")
			}
			return err
		}),
	}
}
