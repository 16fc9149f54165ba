package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// codexTrust returns the setting that trusts or distrusts a project with a
// configuration of its own, whatever the user has saved, and the instructions
// that Codex skips in a distrusted one.
func codexTrust(req reins.Request) (config []string, skipped string, err error) {
	folders := projectOf(req.Dir)
	if folders.find(".codex") == "" {
		return nil, "", nil
	}
	level := "trusted"
	if !trusted(req) {
		level = "untrusted"
		skipped, err = folders.instructions(func(dir string) []string {
			if (project{dir}).find("AGENTS.override.md") != "" {
				return []string{"AGENTS.override.md"}
			}
			return []string{"AGENTS.md"}
		})
	}
	var entries []string
	for _, dir := range slices.Compact(append(folders, req.Dir)) {
		entries = append(entries, tomlString(dir)+`={trust_level="`+level+`"}`)
	}
	return []string{"projects={" + strings.Join(entries, ",") + "}"}, skipped, err
}

// codexRulesEscape reports whether a confined run would meet a rule that allows a
// command, as "always allow" saves one. Codex runs such commands outside its sandbox.
func codexRulesEscape(req reins.Request, env environ) bool {
	if req.Access == event.AccessFull {
		return false
	}
	folders := []string{codexHome(env)}
	if trusted(req) {
		for _, dir := range projectOf(req.Dir) {
			folders = append(folders, filepath.Join(dir, ".codex"))
		}
	}
	for _, dir := range folders {
		for _, name := range matching(dir, "rules/*.rules") {
			text, _ := os.ReadFile(filepath.Join(dir, name)) // Codex cannot apply what cannot be read.
			// A rule allows unless it decides otherwise.
			for _, rule := range strings.Split(string(text), "prefix_rule")[1:] {
				_, decision, _ := strings.Cut(rule, "decision")
				if decision = strings.TrimLeft(decision, ` ="'`); !matchesAny([]string{"forbidden*", "prompt*"}, decision) {
					return true
				}
			}
		}
	}
	return false
}
