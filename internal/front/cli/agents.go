package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/presets"
)

func (a *App) modelsCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "models AGENT",
		Short: "List the models that an agent accepts",
		Long: `List the names that an agent accepts for --model. They come from the agent itself,
or from the catalog if it cannot list them.`,
		Example:           "  reins models claude\n  reins models codex --output json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeAgents,
		RunE: func(cmd *cobra.Command, args []string) error {
			models, err := runner.Models(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.answer(models, func() { a.Print(models...) })
		},
	})
}

func (a *App) doctorCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "doctor [AGENT...]",
		Short: "Check which agents can run here",
		Long: `Try each promise of reins's sandbox. Show for each agent whether it is installed and
signed in, which access levels work here, and the remedy for each gap. It calls no model.

With agents named, it exits 3 unless all of them are ready.`,
		Example:           "  reins doctor\n  reins doctor claude codex\n  reins doctor --output json",
		ValidArgsFunction: completeAgents,
		RunE:              a.doctor,
	})
}

// A checkup is an agent's health and what it declares that it can do.
type checkup struct {
	harness.Health
	Can reins.Agent `json:"capabilities"`
	// ReinsSandbox is the same for every agent.
	ReinsSandbox sandboxCheckup `json:"reins_sandbox"`
}

// A sandboxCheckup says whether reins's own sandbox works on this machine.
type sandboxCheckup struct {
	Works bool `json:"works"`
	// Kept names the promises that it was seen to keep.
	Kept []string     `json:"kept"`
	Gap  *harness.Gap `json:"gap"`
}

func (c checkup) ready() bool {
	return c.Path != nil && !c.Outdated && (c.SignedIn == nil || *c.SignedIn) && len(c.Access) > 0
}

func (a *App) doctor(cmd *cobra.Command, asked []string) error {
	names := asked
	if len(asked) == 0 {
		catalog, err := presets.LoadCatalog()
		if err != nil {
			return err
		}
		names = agentNames()
		for _, adapter := range catalog {
			if len(adapter.Command) > 0 && !slices.Contains(names, adapter.ID) {
				names = append(names, adapter.ID)
			}
		}
	}
	ours := checkSandbox(cmd.Context())
	checkups := make([]checkup, len(names))
	var probes sync.WaitGroup
	for i, name := range names {
		h, err := runner.Harness(name, "")
		if err != nil {
			return err
		}
		probes.Go(func() { checkups[i] = checkup{harness.Inspect(cmd.Context(), h), h.Describe(), ours} })
	}
	probes.Wait()

	err := a.answer(checkups, func() {
		a.printSandboxCheckup(ours)
		for _, c := range checkups {
			a.printCheckup(c)
		}
	})
	if err == nil && len(asked) > 0 && slices.ContainsFunc(checkups, func(c checkup) bool { return !c.ready() }) {
		return Exit(event.Failf(event.NotInstalled, "").ExitCode())
	}
	return err
}

func checkSandbox(ctx context.Context) sandboxCheckup {
	c := sandboxCheckup{Kept: []string{}}
	if why := sandbox.Unavailable(); why != "" {
		c.Gap = &harness.Gap{Problem: why, Remedy: sandbox.Remedy()}
		return c
	}
	kept, broken, err := sandbox.Try(ctx)
	c.Kept = append(c.Kept, kept...)
	const remedy = "set REINS_SANDBOX=agent to use the agents' own sandboxes, and report this"
	switch {
	case err != nil:
		c.Gap = &harness.Gap{Problem: "it does not start: " + err.Error(), Remedy: remedy}
	case len(broken) > 0:
		c.Gap = &harness.Gap{Problem: "it broke its promises on " + strings.Join(broken, ", "), Remedy: remedy}
	}
	c.Works = c.Gap == nil
	return c
}

func (a *App) printSandboxCheckup(c sandboxCheckup) {
	state := cell{"not available", term.Yellow}
	if c.Works {
		state = cell{"ready", term.Green}
	}
	a.printHeading("reins's sandbox", state)
	a.printRow("tried", strings.Join(c.Kept, ", "))
	if c.Gap != nil {
		a.printRow("problem", c.Gap.Problem)
		a.printRow("remedy", c.Gap.Remedy)
	}
}

func (a *App) printCheckup(c checkup) {
	if c.Path == nil {
		a.printHeading(c.Agent, cell{"not installed", term.Dim})
		for _, gap := range c.Gaps {
			a.printRow("remedy", gap.Remedy)
		}
		return
	}
	state := cell{"not ready", term.Red}
	if c.ready() {
		state = cell{"ready", term.Green}
	}
	signedIn := "unknown"
	if c.SignedIn != nil {
		signedIn = map[bool]string{true: "yes", false: "no"}[*c.SignedIn]
	}
	if c.Credential != nil {
		signedIn += " (" + *c.Credential + ")"
	}
	a.printHeading(c.Agent, state)
	a.printRow("program", *c.Path)
	a.printRow("version", *cmp.Or(c.Version, new("unknown")))
	a.printRow("signed in", signedIn)
	a.printRow("access", cmp.Or(strings.Join(eventops.Names(c.Access), ", "), "none"))
	a.printRow("sandbox", string(c.Sandbox))
	for _, gap := range c.Gaps {
		a.printRow("problem", gap.Problem)
		a.printRow("remedy", gap.Remedy)
	}
}

func (a *App) printHeading(name string, state cell) {
	fmt.Fprintln(a.stdout, a.stdout.Paint(term.Bold, term.Line(name)+":"), a.stdout.Paint(state.style, state.text))
}

// printRow prints a value under a heading, unless it is empty.
func (a *App) printRow(label, value string) {
	if value != "" {
		fmt.Fprintln(a.stdout, " ", a.stdout.Paint(term.Dim, term.Pad(label, 9)), term.Line(value))
	}
}
