package cli

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/runner"
)

// makeOptionFlags makes a flag for each option, whose kind follows from the type of its field.
func (a *App) makeOptionFlags() {
	a.options = &cobra.Command{}
	flags := a.options.Flags()
	flags.SortFlags = false
	for _, o := range option.Table {
		if o.Has(option.NoFlag) {
			continue
		}
		name, help := o.FlagName(), o.Help
		if o.Default != "" {
			help += " (default: " + o.Default + ")"
		}
		address := option.Of(&a.spec).Field(o.Key).Addr()
		switch field := address.Interface().(type) {
		case pflag.Value:
			flags.VarP(field, name, o.Short, help)
		case *runner.Document:
			flags.StringVarP(&field.Path, name, o.Short, "", help)
		case *[]string:
			flags.VarP((*list)(field), name, o.Short, help+" (repeats)")
		case *bool:
			flags.BoolVarP(field, name, o.Short, false, help)
		case **bool:
			*field = flags.BoolP(name, o.Short, false, help)
		case *int:
			flags.IntVarP(field, name, o.Short, 0, help)
		case *int64:
			flags.Int64VarP(field, name, o.Short, 0, help)
		case *float64:
			flags.Float64VarP(field, name, o.Short, 0, help)
		default:
			flags.StringVarP(address.Convert(reflect.TypeFor[*string]()).Interface().(*string), name, o.Short, "", help)
		}
		if o.Choices != nil {
			completeWith(a.options, name, o.Choices...)
		}
	}
	completeBy(a.options, "agent", completeAgents)
	completeWith(a.options, "dialect", dialectNames()...)
}

// withOptions adds the flags of the options to cmd. Its help shows them in groups.
func (a *App) withOptions(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(a.options.Flags())
	cmd.SetUsageFunc(groupedUsage)
	return cmd
}

// groupedUsage prints the usual help with the command's own flags, and then the options by group.
func groupedUsage(cmd *cobra.Command) error {
	var groups strings.Builder
	for _, group := range option.Groups {
		shown := &pflag.FlagSet{}
		for _, o := range option.Table {
			if flag := cmd.Flags().Lookup(o.FlagName()); o.Group == group && flag != nil {
				shown.AddFlag(new(*flag))
				flag.Hidden = true
				defer func() { flag.Hidden = false }()
			}
		}
		fmt.Fprintf(&groups, "\n%s:\n%s", group, shown.FlagUsages())
	}
	err := cmd.Root().UsageFunc()(cmd)
	cmd.Print(groups.String())
	return err
}

// readOptions checks the flags of the options and completes the spec, in which
// what followed -- becomes the agent's arguments. It returns the command's own.
func (a *App) readOptions(cmd *cobra.Command, args []string) ([]string, error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, a.spec.Args = args[:dash], args[dash:]
	}
	values := option.Of(&a.spec)
	for _, o := range option.Table {
		changed := cmd.Flags().Changed(o.FlagName()) && o.Key != "prompt"
		switch field := values.Field(o.Key); {
		case !changed && field.Kind() == reflect.Pointer:
			field.SetZero()
		case !changed || values.Give(o):
		case field.CanInt() || field.CanFloat():
			return nil, notAboveZero(o.FlagName())
		default:
			return nil, event.Failf(event.Usage, "--%s is empty", o.FlagName()).WithHint("give it a value, or leave it out")
		}
	}
	for _, file := range append(values.Texts("attach"), &a.spec.PromptFile) {
		if *file == "/dev/stdin" {
			*file = "-"
		}
	}
	return args, nil
}

func notAboveZero(flag string) error {
	return event.Failf(event.Usage, "--%s must be above 0", flag).WithHint("give it such a number, or leave it out")
}

// aboveZero refuses a numeric flag that was given as 0, which stands for its absence.
func aboveZero(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		if value, _ := strconv.ParseFloat(flag.Value.String(), 64); flag.Changed && (!(value > 0) || math.IsInf(value, 0)) {
			return notAboveZero(name)
		}
	}
	return nil
}

// inputFlag adds the flag that gives a flow's inputs their values.
func (a *App) inputFlag(cmd *cobra.Command) {
	cmd.Flags().Func("input", "give an input of the flow its value, as `KEY=VALUE` (repeats)", func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if _, twice := a.spec.Inputs[key]; !ok || twice {
			return fmt.Errorf("give it once, as --input %s=VALUE", key)
		}
		if a.spec.Inputs == nil {
			a.spec.Inputs = map[string]string{}
		}
		a.spec.Inputs[key] = value
		return nil
	})
}

// A list is the value of a flag that repeats. That of pflag takes 4 KB to print its default, on every start.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }
func (l *list) Type() string   { return "stringArray" }

func (l *list) Set(value string) error {
	*l = append(*l, value)
	return nil
}

// A choice is the value of a flag that takes one of a few words.
type choice struct {
	word  *string
	words []string
}

// choiceFlag adds a flag that sets word to one of words. The first is the default.
func choiceFlag(cmd *cobra.Command, word *string, name, short, help string, words ...string) {
	*word = words[0]
	cmd.Flags().VarP(choice{word, words}, name, short, help)
	completeWith(cmd, name, words...)
}

func (c choice) String() string { return *c.word }
func (c choice) Type() string   { return strings.Join(c.words, "|") }

func (c choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("use %s", strings.Join(c.words, " or "))
	}
	*c.word = word
	return nil
}

// completeWith offers a flag's values to the shell's completion.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	completeBy(cmd, flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func completeBy(cmd *cobra.Command, flag string, values cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, values) // It fails only for a flag that does not exist.
}

func completeAgents(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return agentNames(), cobra.ShellCompDirectiveNoFileComp
}

func agentNames() (names []string) {
	for _, h := range harness.Builtin() {
		names = append(names, h.Describe().Name)
	}
	return slices.Compact(names) // An agent's dialects come together.
}

func dialectNames() []string { return eventops.Names(eventops.Dialects()) }
