package fleet_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/fleet"
	"github.com/reins/reins/internal/fleet/command"
)

// onPage returns the first group of each match in a page of the documentation, which must have one.
func onPage(t *testing.T, page, pattern string) (groups []string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		groups = append(groups, match[1])
	}
	if len(groups) == 0 {
		t.Fatalf("%s has no %s: %v", page, pattern, err)
	}
	return groups
}

func TestTheDocumentedCallsParse(t *testing.T) {
	calls := onPage(t, "fleet.md", `(?m)^(?:\w+=\S+ )?reins-fleet ([^|\n]+)`)
	usage := strings.NewReplacer("[", "", "]", "", `\|`, "", " N]", " 1")
	for _, call := range onPage(t, "fleet.md", "(?m)^\\| `([a-z]+ [^`]+)` \\|") {
		calls = append(calls, usage.Replace(call))
	}
	for _, cmd := range append(command.Root().Commands(), command.Root()) {
		for _, match := range regexp.MustCompile(`reins-fleet ([^|\n]+)`).FindAllStringSubmatch(cmd.Example, -1) {
			calls = append(calls, match[1])
		}
	}
	for _, call := range calls {
		cmd, args, err := command.Root().Find(strings.Fields(call))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("reins-fleet %s: %v", call, err)
		}
	}
}

func TestTheDocumentedSpecIsAccepted(t *testing.T) {
	specs := strings.Join(onPage(t, "fleet.md", "(?ms)^```json\n(.*?)^```"), "")
	inFolder(t, nil)
	if _, err := fleet.ReadOrders("fleet.md", []byte(specs)); err != nil {
		t.Error(err)
	}
}

func TestHintsNeedNoJobOnTheSubmittersMachine(t *testing.T) {
	local := regexp.MustCompile(`^$|resum|reins jobs|--(wait|queue|worktree|timeout|budget|rounds)`)
	for _, code := range onPage(t, "causes.md", "`([a-z_]+)` \\|") {
		if hint := fleet.Remedy(event.Failf(event.Code(code), "it failed"), "run-1", "w"); local.MatchString(hint) {
			t.Errorf("%s: %q", code, hint)
		}
	}
}
