// Package environ works on environments given as KEY=VALUE pairs.
package environ

import (
	"slices"
	"strings"
)

// Merge joins lists of KEY=VALUE pairs. The last value of a key wins.
func Merge(lists ...[]string) []string {
	all := slices.Concat(lists...)
	env, at := all[:0], make(map[string]int, len(all))
	for _, pair := range all {
		key, _, _ := strings.Cut(pair, "=")
		if i, seen := at[key]; seen {
			env[i] = pair
			continue
		}
		at[key] = len(env)
		env = append(env, pair)
	}
	return env
}
