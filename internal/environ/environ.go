// Package environ works on environments given as KEY=VALUE pairs.
package environ

import "slices"

// Merge joins lists of KEY=VALUE pairs. The last value of a key wins, since
// programs disagree on which of two counts.
func Merge(lists ...[]string) []string {
	all := slices.Concat(lists...)
	env, at := all[:0], make(map[string]int, len(all))
	for _, pair := range all {
		key := pair
		if end := slices.Index([]byte(pair), '='); end >= 0 { // Package strings would delay the keeper.
			key = pair[:end]
		}
		if i, seen := at[key]; seen {
			env[i] = pair
			continue
		}
		at[key] = len(env)
		env = append(env, pair)
	}
	return env
}
