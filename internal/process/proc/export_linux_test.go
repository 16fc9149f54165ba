package proc

import (
	"os"
	"testing"
)

const noSubreaper = "PROC_TEST_NO_SUBREAPER"

// A keeper is this test binary run again, and sets its variables before it takes over in init.
var _ = func() bool {
	loaderVariables = append(loaderVariables, noSubreaper)
	adoptsOrphans = os.Getenv(noSubreaper) == ""
	return true
}()

// WithoutSubreaper has the test's keepers do without orphans, as they must on macOS.
func WithoutSubreaper(t *testing.T) { t.Setenv(noSubreaper, "1") }

// Pause and Resume give every keeper the orders that Ctrl-Z and "fg" do, and leave the test running.
func Pause()  { order(orderPause) }
func Resume() { order(orderResume) }

func order(kind string) {
	keepers.Lock()
	defer keepers.Unlock()
	orderAllKeepers(kind)
}
