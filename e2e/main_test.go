//go:build e2e

// Package e2e_test runs the real agent CLIs against the scripted model. Start it
// with scripts/e2e.sh.
package e2e_test

import (
	"fmt"
	"net"
	"os"
	"testing"
)

// binaryDir holds the reins command, once a test has asked for it.
var binaryDir string

func TestMain(m *testing.M) {
	err := checkOffline()
	if err == nil {
		binaryDir, err = os.MkdirTemp("", "reins-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

// checkOffline makes sure that no mistake in a test can reach a vendor.
func checkOffline() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		// Some kernels put tunnel devices, which are down, in every namespace.
		if i.Flags&net.FlagLoopback == 0 && i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("these tests need loopback as their only network, but %s is up: run scripts/e2e.sh", i.Name)
		}
	}
	return err
}
