//go:build e2e

// Package e2e_test holds every harness to one contract, on the real agent CLIs
// and the scripted model. Start it with scripts/e2e.sh.
package e2e_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
)

// binaryDir holds the stand-ins, the caches that scenes share and, once a test
// has asked for it, the reins command.
var binaryDir string

func TestMain(m *testing.M) {
	if fake, ok := fakes()[filepath.Base(os.Args[0])]; ok {
		os.Exit(fake())
	}
	self, err := os.Executable()
	err = cmp.Or(err, checkOffline())
	if err == nil {
		binaryDir, err = os.MkdirTemp("", "reins-e2e-")
	}
	for name := range fakes() {
		if err == nil {
			err = os.Symlink(self, filepath.Join(binaryDir, name))
		}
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
