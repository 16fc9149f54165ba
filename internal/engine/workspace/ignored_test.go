package workspace_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/workspace"
	public "github.com/reins/reins/workspace"
)

func TestIgnoredFilesAreKept(t *testing.T) {
	const base = `init; printf '.env\ndata\n' >.gitignore; echo a >a; save; echo KEY=mine >.env; chmod 600 .env
		mkdir -p data/target data/empty; echo 1 >data/target/x; seq 300000 >data/large; ln -s large data/link; sleep 0.06; `
	const all = ".env data/large data/link data/target/x"
	for _, c := range []struct{ name, before, run, lost, protect string }{
		{name: "git clean", run: "git clean -fdxq", lost: all},
		{name: "git clean beside a protected file", run: "git clean -fdxq", lost: all, protect: "**/*.key"},
		{name: "writes in place", run: "echo KEY=your >.env; echo 0 >>data/large", lost: ".env data/large"},
		{name: "a touch", run: "touch .env"},
		{name: "a link in a folder's place", run: "mv data ../moved; ln -s ../moved data", lost: "data/large data/link data/target/x"},
		{name: "a folder in a file's place", run: "rm .env; mkdir -p .env/bin; touch .env/bin/python", lost: ".env"},
		{name: "an ignored repository", before: "git init -q --template= data/r; touch data/r/f", run: "rm -rf data/r", lost: "data/r/.git/HEAD data/r/.git/config data/r/f"},
		{name: "a database server at work", before: "touch data/PG_VERSION", run: "echo 2 >data/target/x"},
		{name: "git at work in one", before: "git init -q --template= data/r", run: "git -C data/r config a.b c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, base+c.before)
			before := f.files()
			tracker := f.begin(strings.Fields(c.protect)...)
			f.sh(c.run)
			equal(t, f.changes(tracker), "")
			equal(t, strings.Join(tracker.Losses().Ignored, " "), c.lost)
			var patch strings.Builder
			must(t, public.Diff(t.Context(), f.store, &patch))
			equal(t, patch.String(), "")
			// The stored snapshot alone must lead to the same.
			f.die(tracker)
			must(t, os.Remove(f.store+"/changes.zip"))
			must(t, workspace.Recover(t.Context(), f.store))
			if c.lost == "" {
				before = f.files()
			}
			f.undo()
			sameFiles(t, f.files(), before)
		})
	}
}

func TestWhatAToolCanRebuildIsNotKept(t *testing.T) {
	t.Parallel()
	f := setUp(t, `init; echo '*' >.gitignore; mkdir -p node_modules/x build py data/__pycache__
		touch node_modules/x/y build/app py/pyvenv.cfg data/__pycache__/m main.o data/mine`)
	tracker := f.begin()
	f.sh("rm -r ./*")
	f.changes(tracker)
	equal(t, strings.Join(tracker.Losses().Ignored, " "), "data/mine")
}

func TestFilesPastTheLimit(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo '*.db' >.gitignore; touch gone.db written.db same.db untracked")
	for _, name := range []string{"gone.db", "written.db", "same.db", "untracked"} {
		must(t, os.Truncate(f.root+"/"+name, 1<<30+1024))
	}
	tracker := f.begin()
	if len(tracker.PastLimit()) == 0 {
		t.Skip("this file system clones files, and so has no limit")
	}
	equal(t, strings.Join(tracker.PastLimit(), " "), "gone.db same.db untracked written.db")
	f.sh("rm gone.db; echo x >>written.db")
	equal(t, f.changes(tracker), "")
	equal(t, fmt.Sprint(tracker.Losses()), "{[gone.db] [written.db] <nil>}")
	must(t, tracker.Close())
	equal(t, f.sh("find . -type f -links +1; ls '"+f.store+"/held' | grep -c ."), "1")
	restored := f.restore(workspace.UndoOptions{})
	equal(t, fmt.Sprint(restored.Changes, restored.Left), "[{gone.db deleted}] [{their content was not kept [written.db]}]")
	equal(t, f.sh("find . -name gone.db -size 1048577k"), "./gone.db")
}

func TestANewerIgnoredFileStopsNoUndo(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo 'db*' >.gitignore; echo old | tee db >db-wal")
	tracker := f.begin()
	f.sh("echo run >db; rm db-wal; touch new")
	f.stop(tracker)
	f.sh("echo later >db")
	restored := f.restore(workspace.UndoOptions{})
	equal(t, listed(restored.Changes), "added new")
	equal(t, f.sh("cat db* '"+restored.Copies+"/db'"), "later\nold")
}

func TestPartialUndo(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo 1 >a; echo 1 >b")
	tracker := f.begin()
	f.sh("echo 2 >a; echo 2 >b")
	f.stop(tracker)
	f.sh("echo 3 >b")
	_, err := public.Undo(t.Context(), f.store)
	refused(t, err, event.DirtyScope, f.root)
	restored := f.restore(workspace.UndoOptions{Partial: true})
	equal(t, fmt.Sprint(restored.Left), "[{they have changed since the run [b]}]")
	equal(t, f.sh("cat a b '"+restored.Copies+"/b'"), "1\n3\n1")
}

func TestUndoAllowsForTheCheck(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo .env >.gitignore; for n in a b c .env; do echo 1 >$n; done")
	before := f.files()
	tracker := f.begin()
	f.sh("echo 2 | tee a c >new")
	f.changes(tracker)
	f.sh("echo formatted | tee -a a b >>new; echo 1 >c; rm .env; touch report")
	must(t, tracker.Overlook(t.Context()))
	equal(t, strings.Join(tracker.Losses().Ignored, " "), ".env")
	after := f.files()
	f.undo()
	before["report"] = after["report"]
	sameFiles(t, f.files(), before)
	f.restore(workspace.UndoOptions{Redo: true})
	sameFiles(t, f.files(), after)
}

func TestUndoAllowsForTheCheckOfARunThatWasCutOff(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo .env >.gitignore; for n in a b c .env; do echo 1 >$n; done; save")
	before := f.files()
	tracker := f.begin()
	f.sh("echo 2 >a")
	f.changes(tracker)
	f.sh("echo formatted | tee -a a b >>c; rm .env")
	must(t, tracker.Overlook(t.Context()))
	must(t, tracker.Close())
	tracker = f.goOn()
	f.sh("echo 2 >>c")
	equal(t, f.changes(tracker), "modified a, modified c")
	f.undo()
	sameFiles(t, f.files(), before)
}

func TestALaterRunDoesNotCommitWhatACheckWrote(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init; echo 1 >a; seq 9 >b; save")
	tracker := f.begin()
	first := f.store
	f.sh("echo 2 >a")
	f.changes(tracker)
	f.sh("seq 0 9 >b")
	must(t, tracker.Overlook(t.Context()))
	must(t, tracker.Close())
	tracker = f.begin()
	must(t, tracker.BuildOn(t.Context(), first))
	f.sh("echo 10 >>b")
	_, err := tracker.Commit(t.Context(), "work")
	must(t, err)
	equal(t, f.sh("git show HEAD:a HEAD:b | xargs"), "2 1 2 3 4 5 6 7 8 9 10")
}

func TestARepositoryOfDotfilesKeepsOnlyTheRunsFolder(t *testing.T) {
	f := setUp(t, "init; echo '*' >.gitignore; mkdir -p notes/mine music; touch notes/mine/a notes/b music/c")
	t.Setenv("HOME", f.root)
	tracker, err := workspace.Begin(t.Context(), f.root+"/notes/mine", f.store, nil)
	must(t, err)
	defer tracker.Close()
	f.sh("rm -r notes music")
	f.changes(tracker)
	equal(t, strings.Join(tracker.Losses().Ignored, " "), "notes/mine/a")
}

func TestUndoAroundAReadOnlyFolder(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can write everywhere")
	}
	t.Parallel()
	f := setUp(t, "init; mkdir d")
	tracker := f.begin()
	f.sh("touch a d/b; chmod 500 d")
	defer f.sh("chmod 700 d")
	f.stop(tracker)
	_, err := public.Undo(t.Context(), f.store)
	refused(t, err, event.DirtyScope, "cannot be written: d/b")
	equal(t, listed(f.restore(workspace.UndoOptions{Partial: true}).Changes), "added a")
}
