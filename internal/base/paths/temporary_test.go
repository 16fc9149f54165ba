package paths_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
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
	top, old := t.TempDir(), time.Now().Add(-time.Hour)
	parent := filepath.Join(top, filepath.Base(filepath.Dir(inUse.Path)))
	locked, recent, other, abandoned := parent+"/reins-tmp-1", parent+"/reins-tmp-2", parent+"/reins-demo-3", parent+"/reins-tmp-4"
	err = cmp.Or(os.Mkdir(parent, 0o700), os.Rename(inUse.Path, locked), os.Mkdir(recent, 0o700), os.Mkdir(other, 0o700), os.Mkdir(abandoned, 0o700), os.Mkdir(abandoned+"/cache", 0o500))
	for _, dir := range []string{locked, other, abandoned} {
		err = cmp.Or(err, os.Chtimes(dir, old, old))
	}
	if err != nil {
		t.Fatal(err)
	}

	made, err := paths.NewTemporary(top)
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

func TestTemporaryFoldersAvoidAPlaceThatOthersControl(t *testing.T) {
	for name, plant := range map[string]func(path string) error{
		"link": func(path string) error { return os.Symlink(t.TempDir(), path) },
		"open": func(path string) error { return cmp.Or(os.Mkdir(path, 0o700), os.Chmod(path, 0o777)) },
	} {
		parent := t.TempDir()
		if err := plant(parent + "/reins-" + strconv.Itoa(os.Getuid())); err != nil {
			t.Fatal(err)
		}
		made, err := paths.NewTemporary(parent)
		if err != nil || filepath.Dir(made.Path) != parent {
			t.Errorf("%s: made %q, %v", name, made.Path, err)
		}
		made.Remove()
	}
}
