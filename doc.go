// Package reins runs a coding agent unattended and says truthfully what happened.
//
//	result, err := reins.Run(ctx, harness.Claude{}, reins.Spec{Prompt: "fix the test", Dir: dir})
//
// [Run] supervises the agent's whole process tree, turns its stream into
// events, and returns a [Result] whose status can be trusted where the agent's
// own exit code cannot.
//
// The tree is held by a keeper: this same program, started again under another
// name, which takes over while its packages initialise and never reaches main.
// A host needs no set-up for that, but its own init functions may run once more
// for each attempt.
//
// Package harness has the agents. Package runner adds stored jobs, workspace
// checks and fallback. Package stream reads saved streams alone.
package reins
