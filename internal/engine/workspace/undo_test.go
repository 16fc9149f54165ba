package workspace_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/workspace"
	public "github.com/reins/reins/workspace"
)

func TestUndoRefusesAndChangesNothing(t *testing.T) {
	for later, named := range map[string]string{
		"echo 3 >a":                   "run: a",
		"chmod +x new":                "run: new",
		"echo back >gone":             "run: gone",
		"touch swap/later":            "run: swap",
		"mv d e; ln -s e d":           "run: d/edited, d/gone",
		"mv d ../out; ln -s ../out d": "run: d/edited, d/gone",
	} {
		t.Run(later, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, "init; mkdir d; for n in a gone swap d/gone d/edited; do echo 1 >$n; done")
			tracker := f.begin()
			f.sh("echo 2 >a; echo 2 >d/edited; rm gone swap d/gone; mkdir swap; touch new swap/x")
			f.changes(tracker)
			f.sh(later)
			all := &fixture{TB: t, root: filepath.Dir(f.root)}
			files := all.files()
			_, err := public.Undo(t.Context(), f.store)
			refused(t, err, event.DirtyScope, named)
			sameFiles(t, all.files(), files)
		})
	}
}

func TestUndoSparesLaterWork(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo 1 >a")
	tracker := f.begin()
	f.sh("mkdir n; touch n/run")
	f.changes(tracker)
	f.sh("echo 2 >a; touch n/user")
	f.undo()
	equal(t, f.sh("cat a; ls n"), "2\nuser")
}

func TestUndoNamesWhatIsStillCommitted(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo build >.gitignore; mkdir build; echo 1 | tee build/app c >d; save; git pack-refs --all; sleep 0.06")
	tracker := f.begin()
	f.sh("echo 2 >c; save; echo 2 >d; mv build moved")
	f.stop(tracker)
	equal(t, strings.Join(f.restore(workspace.UndoOptions{}).Committed, " "), "c")
	equal(t, f.sh("git status --porcelain"), " M c")
}

func TestDiffOutlivesTheRepository(t *testing.T) {
	t.Parallel()
	const start = `pad; echo 1 >a; printf '\0\1' >bin; ln -s a l; save`
	f, twin := setUp(t, "init; "+start), setUp(t, "init; "+start)
	tracker := f.begin()
	f.sh(`echo 2 >a; chmod +x a; printf '\0\2' >bin; ln -sf bin l`)
	f.changes(tracker)
	want := f.files()
	must(t, os.RemoveAll(f.root))
	twin.apply(f.store)
	sameFiles(t, twin.files(), want)
	_, err := public.Undo(t.Context(), f.store)
	refused(t, err, event.DirtyScope, "gone")
}

func (f *fixture) apply(store string) {
	f.Helper()
	var patch bytes.Buffer
	must(f, public.Diff(f.Context(), store, &patch))
	if patch.Len() > 0 {
		must(f, os.WriteFile(f.root+"/../patch", patch.Bytes(), 0o600))
		f.sh("git apply ../patch")
	}
}

func TestAFileTooLargeToKeep(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; touch huge")
	must(t, os.Truncate(f.root+"/huge", 2<<30))
	tracker := f.begin()
	equal(t, f.changes(tracker), "")
	f.sh("echo x >>huge; echo a >a")
	equal(t, f.changes(tracker), "added a, modified huge")
	var patch strings.Builder
	refused(t, public.Diff(t.Context(), f.store, &patch), event.DirtyScope, "not kept: huge")
	equal(t, strings.HasSuffix(patch.String(), "+a\n"), true)
	_, err := public.Undo(t.Context(), f.store)
	refused(t, err, event.DirtyScope, "not kept: huge")
}

func TestStoredFormats(t *testing.T) {
	t.Parallel()
	f := setUp(t, "echo other >other")
	store := func(record string) {
		var data bytes.Buffer
		z := zip.NewWriter(&data)
		for name, text := range map[string]string{"changes.json": record, "78981922613b2afb6025042ff6bd878ac1994e85": "a\n"} {
			w, err := z.Create(name)
			must(t, err)
			_, err = w.Write([]byte(text))
			must(t, err)
		}
		must(t, z.Close())
		must(t, os.MkdirAll(f.store, 0o700))
		must(t, os.WriteFile(f.store+"/changes.zip", data.Bytes(), 0o600))
	}
	_, err := public.Undo(t.Context(), f.store)
	refused(t, err, event.Usage, "no changes were recorded")

	store(`{"version":3}`)
	_, err = public.Undo(t.Context(), f.store)
	refused(t, err, event.Usage, "newer reins")

	store(`{"version":1,"root":"\"` + f.root + `\"","format":"sha1","created_folders":[],"removed_folders":[{"path":"\"d\"","mode":16832}],
		"files":[{"path":"\"d/a\"","before":{"mode":33188,"size":2,"mtime":0,"id":"78981922613b2afb6025042ff6bd878ac1994e85"},"after":null}]}`)
	f.undo()
	sameFiles(t, f.files(), map[string]string{"d/": "drwx------ ", "d/a": "-rw-r--r-- a\n", "other": f.files()["other"]})
}
