package proc

import "testing"

// WithoutKeeper makes the test start processes as a host that is not a Go
// executable does. Building such a host would take a C compiler.
func WithoutKeeper(t *testing.T) {
	rerunnable = false
	t.Cleanup(func() { rerunnable = true })
}
