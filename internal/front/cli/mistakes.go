package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
)

// explainMistake words the error of a command line that could not be parsed, and offers what may have been meant.
func explainMistake(cmd *cobra.Command, err error) *event.Cause {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var flags []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
		return wrongCall(cmd, "%v%s", err, userfile.DidYouMean("--"+unknown.GetSpecifiedName(), flags))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, strconv.ErrSyntax) {
		wanted := map[string]string{"bool": "true or false", "float64": "a plain number, such as 2.5", "int": "a whole number", "int64": "a whole number"}
		if flag := invalid.GetFlag(); wanted[flag.Value.Type()] != "" {
			return wrongCall(cmd, "--%s takes %s, not %q", flag.Name, wanted[flag.Value.Type()], invalid.GetValue())
		}
	}
	var word string
	if _, other := fmt.Sscanf(err.Error(), "unknown command %q", &word); other == nil { // cobra has no type for this error.
		if meant := meantCommand(cmd, word); meant != nil {
			return wrongCall(cmd, "%v; did you mean %q?", err, meant.CommandPath())
		}
	}
	return wrongCall(cmd, "%v", err)
}

// meantCommand returns the command that a word after cmd may stand for, or nil.
// One that has that name elsewhere comes before one of cmd's that is spelled much like it.
func meantCommand(cmd *cobra.Command, word string) *cobra.Command {
	all := append([]*cobra.Command{cmd}, cmd.Commands()...)
	for _, top := range cmd.Root().Commands() {
		all = append(append(all, top), top.Commands()...)
	}
	for _, other := range all {
		named := other.Name() == word && other != cmd || slices.Contains(other.SuggestFor, word)
		if named || isProse(word) && !cmd.HasParent() && other.Name() == "run" {
			return other
		}
	}
	cmd.SuggestionsMinimumDistance = 2
	near := cmd.SuggestionsFor(word)
	if i := slices.IndexFunc(all, func(other *cobra.Command) bool { return slices.Contains(near, other.Name()) }); i >= 0 {
		return all[i]
	}
	return nil
}
