package paths_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reins/reins/internal/base/paths"
)

func TestOnlyAbandonedTemporaryFoldersAreRemoved(t *testing.T) {
	inUse, err := paths.NewTemporary(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer inUse.Remove()
	parent, old := t.TempDir(), time.Now().Add(-time.Hour)
	locked, recent, other, abandoned := parent+"/reins-tmp-1", parent+"/reins-tmp-2", parent+"/reins-demo-3", parent+"/reins-tmp-4"
	err = cmp.Or(os.Rename(inUse.Path, locked), os.Mkdir(recent, 0o700), os.Mkdir(other, 0o700), os.Mkdir(abandoned, 0o700), os.Mkdir(abandoned+"/cache", 0o500))
	for _, dir := range []string{locked, other, abandoned} {
		err = cmp.Or(err, os.Chtimes(dir, old, old))
	}
	if err != nil {
		t.Fatal(err)
	}

	made, err := paths.NewTemporary(parent)
	if err != nil {
		t.Fatal(err)
	}
	made.Remove()
	for deadline := time.Now().Add(time.Minute); paths.Exists(abandoned) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if left, _ := filepath.Glob(parent + "/*"); len(left) != 3 || paths.Exists(abandoned) {
		t.Errorf("left %q", left)
	}
}
