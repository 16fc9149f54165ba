package harness

import (
	"os"
	"path/filepath"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/paths"
)

// placeholders notes which of the named files are missing from the writable
// folders now, and returns a function that removes those which a sandbox then left
// behind: empty folders, and empty read-only files. Name a folder after its contents.
func placeholders(req reins.Request, names ...string) (remove func()) {
	if req.Access != event.AccessWorkspace {
		return func() {}
	}
	var missing []string
	for _, dir := range append([]string{req.Dir}, req.Writable...) {
		for _, name := range names {
			if path := filepath.Join(dir, name); !paths.Exists(path) {
				missing = append(missing, path)
			}
		}
	}
	return func() {
		for _, path := range missing {
			info, err := os.Lstat(path)
			if err == nil && (info.IsDir() || info.Mode().IsRegular() && info.Size() == 0 && info.Mode()&0o222 == 0) {
				_ = os.Remove(path) // It fails on a folder that holds something.
			}
		}
	}
}
