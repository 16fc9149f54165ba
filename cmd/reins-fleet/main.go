// Reins-fleet runs coding agents on many machines, through Temporal.
// Run `reins-fleet --help` for its commands.
package main

import (
	"os"

	"github.com/reins/reins/internal/fleet/command"
)

func main() { os.Exit(command.Main()) }
