// Package shell keeps text from becoming part of a command.
package shell

import "strings"

// Quote returns text as one word of a POSIX shell, with nothing expanded.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
