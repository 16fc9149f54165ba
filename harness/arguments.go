package harness

import (
	"slices"
	"strings"

	"github.com/reins/reins/event"
)

// argumentLimit is the longest text that goes in one argument. Linux takes
// twice this, and macOS a megabyte for all arguments and variables together.
const argumentLimit = 64 << 10

// fitsArgument reports whether text can be passed as one argument.
func fitsArgument(text string) bool {
	return len(text) <= argumentLimit && !strings.ContainsRune(text, 0)
}

// pass adds arguments to the command.
func (req *request) pass(args ...string) { req.cmd.Args = append(req.cmd.Args, args...) }

// option passes a flag unless its value is empty. The value is attached, so that it is never taken for a flag.
func (req *request) option(flag, value string) {
	if value != "" {
		req.pass(flag + "=" + value)
	}
}

// findFlag returns the first of args that is one of the flags, which stand between spaces, and what
// its value would be. Several agents take a long flag as --two-words or as --twoWords, so both count.
func findFlag(args []string, flags string) (name, value string) {
	plain := func(flag string) string {
		if long, ok := strings.CutPrefix(flag, "--"); ok {
			return "--" + strings.ToLower(strings.ReplaceAll(long, "-", ""))
		}
		return flag
	}
	for i, arg := range args {
		name, _, _ = strings.Cut(arg, "=")
		if len(name) > 2 && name[0] == '-' && name[1] != '-' {
			name = name[:2] // A short flag's value may follow it directly.
		}
		switch {
		case !slices.ContainsFunc(strings.Fields(flags), func(flag string) bool { return plain(flag) == plain(name) }):
		case name == arg && i+1 < len(args):
			return name, args[i+1]
		default:
			return name, strings.TrimPrefix(arg[len(name):], "=")
		}
	}
	return "", ""
}

// given reports whether one of the flags is among the caller's arguments.
func (req *request) given(flags string) bool {
	name, _ := findFlag(req.Args, flags)
	return name != ""
}

// reserved lists the flags of an agent that would undo what reins has promised.
type reserved struct {
	// always has those that choose the access level, the stream's format, the prompt, the workspace or the session.
	always string
	// belowFull has those that widen read or workspace access, and atRead those that widen only the first.
	belowFull, atRead string
	// untrusted has those that load the checkout's own configuration.
	untrusted string
}

// reserve fails a request whose arguments have a reserved flag.
func (req *request) reserve(r reserved) {
	req.checkReserved(r, func(flags string) (string, bool) {
		name, _ := findFlag(req.Args, flags)
		return name, name != ""
	})
}

// checkReserved is reserve for any kind of argument. Find looks for one that a list covers.
func (req *request) checkReserved(r reserved, find func(list string) (argument string, found bool)) {
	check := func(applies bool, list, with, remedy string) {
		if argument, found := find(list); applies && found {
			req.fail(event.Failf(event.Usage, "the agent's argument %s conflicts with %s", argument, with).WithHint("drop it, or " + remedy))
		}
	}
	check(true, r.always, "what reins sets itself", "use --access, --dir, --resume or --schema")
	check(req.Access != event.AccessFull, r.belowFull, string(req.Access)+" access", "use --writable, --network or --access")
	check(req.Access == event.AccessRead, r.atRead, "read access", "use --access")
	check(!req.trusted, r.untrusted, "an untrusted project", "use --trust-project")
}

// checkEffort refuses an effort that is none of the levels that who takes.
func (req *request) checkEffort(who, levels string) {
	switch {
	case req.Effort == "" || matches(levels, req.Effort):
	case levels == "":
		req.refuse(who+" has no effort levels", "drop --effort, or choose another model")
	default:
		req.refuse(who+` has no effort level "`+req.Effort+`"`, "use one of: "+list(strings.Fields(levels)))
	}
}

// matches reports whether name fits one of the patterns, which stand between spaces. A final * stands for any ending.
func matches(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if prefix, open := strings.CutSuffix(pattern, "*"); name == pattern || open && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// containsAny reports whether text contains one of the parts.
func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
