package harness

import (
	"os"
	"path/filepath"

	"github.com/reins/reins"
)

func trusted(req reins.Request) bool { return req.TrustProject != nil && *req.TrustProject }

// scratchFile saves text for the length of the attempt, and returns its path.
func scratchFile(req reins.Request, name, text string) (string, error) {
	dir, err := req.Scratch()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}
