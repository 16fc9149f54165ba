package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/presets"
)

func (a *App) presetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "presets",
		Short: "List, show and validate the presets",
		Long: `A preset binds seats, such as coder.high and reviewer, to agents and models. Five are
built in. Yours go in $XDG_CONFIG_HOME/reins/presets, by default under ~/.config.`,
		Example: "  reins presets list\n  reins presets show mixed\n  reins presets validate team.json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.withJSON(&cobra.Command{
		Use:     "list",
		Short:   "List the presets' names",
		Long:    "List the names of your presets and the built-in ones.",
		Example: "  reins presets list",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.answer(presets.Names(), func() { a.Print(presets.Names()...) })
		},
	}))
	cmd.AddCommand(a.withJSON(&cobra.Command{
		Use:     "show NAME|FILE",
		Short:   "Show a preset's seats as they will run",
		Long:    `Show each seat of a preset, followed by its fallbacks in order. "-" leaves a setting to the run.`,
		Example: "  reins presets show mixed\n  reins presets show ./team.json --output json",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return presets.Names(), cobra.ShellCompDirectiveDefault
		},
		RunE: a.showPreset,
	}))
	cmd.AddCommand(&cobra.Command{
		Use:   "validate [FILE...]",
		Short: "Check presets",
		Long: `Check the given presets, or the built-in ones, and your adapters.json. Print their count
and names, or name the file, seat and fault and exit 2. Warnings go to standard error.`,
		Example: "  reins presets validate\n  reins presets validate ~/.config/reins/presets/*.json",
		RunE:    a.validatePresets,
	})
	return cmd
}

// A seatRow is a seat's own binding, whose Fallback is 0, or one of its fallbacks.
type seatRow struct {
	Seat     string        `json:"seat"`
	Fallback int           `json:"fallback"`
	Agent    string        `json:"agent,omitempty"`
	Wrapper  string        `json:"wrapper,omitempty"`
	Model    string        `json:"model"`
	Access   event.Access  `json:"access,omitempty"`
	Timeout  int           `json:"timeout,omitempty"`
	Effort   string        `json:"effort,omitempty"`
	Dialect  event.Dialect `json:"dialect,omitempty"`
}

func (a *App) showPreset(_ *cobra.Command, args []string) error {
	preset, err := presets.Load(args[0])
	if err != nil {
		return err
	}
	a.tellWarnings(preset)
	var rows []seatRow
	t := table{headings: strings.Fields("SEAT AGENT MODEL ACCESS TIMEOUT EFFORT DIALECT"), uncut: true}
	for _, seat := range preset.Seats {
		bindings, _ := preset.Seat(seat) // It has that seat.
		label := seat
		for i, b := range bindings {
			rows = append(rows, seatRow{seat, i, b.Agent, b.Wrapper, b.Model, b.Access, int(b.Timeout.Seconds()), b.Effort, b.Dialect})
			timeout := ""
			if b.Timeout > 0 {
				timeout = fmt.Sprintf("%.0fs", b.Timeout.Seconds())
			}
			t.addTexts(label, cmp.Or(b.Agent, b.Wrapper), b.Model, string(b.Access), timeout, b.Effort, string(b.Dialect))
			label = "  then"
		}
	}
	return a.answer(rows, func() { t.write(a.stdout) })
}

func (a *App) validatePresets(_ *cobra.Command, files []string) error {
	valid, failed := presets.Builtin()
	if failed == nil && len(files) > 0 {
		valid = nil
		for _, file := range files {
			if preset, err := presets.Load(file); err != nil {
				failed = Exit(a.tellCause(err))
			} else {
				valid = append(valid, preset)
			}
		}
	}
	var names []string
	for _, preset := range valid {
		a.tellWarnings(preset)
		names = append(names, preset.Name)
	}
	if failed == nil {
		a.Print(term.Plural(len(names), "preset") + " valid: " + strings.Join(names, ", "))
	}
	return failed
}

func (a *App) tellWarnings(preset presets.Preset) {
	for _, warning := range preset.Warnings {
		fmt.Fprintln(a.stderr, a.stderr.Paint(term.Yellow, "warning:"), term.Line(warning))
	}
}
