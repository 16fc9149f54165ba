package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/event"
)

func TestCommit(t *testing.T) {
	const base = "init; seq 1 20 >a; echo b >b; echo .env >.gitignore; save; "
	const submodule = base + "init sub; (cd sub; echo s >s; save); save 2>/dev/null; "
	for _, c := range []struct{ name, before, run, committed, status, check, refusal string }{
		{name: "every kind of change", before: base, run: "rm a; mkdir a; echo x >a/x; chmod +x b; ln -s b ./-l",
			committed: "A\t-l\nD\ta\nA\ta/x\nM\tb", check: "git diff-files --quiet; git log -1 --format=%an | grep -x reins; git reflog -1 | grep reins"},
		{name: "no commit yet", before: "init; git config user.name Ada; echo mine >mine", run: "echo x >x",
			committed: "A\tx", status: "?? mine", check: "git log -1 --format=%an | grep -x Ada"},
		{name: "the user's other work stays out", before: base + "echo 2 >>b; git add b; echo 3 >>b; echo u >u", run: "echo x >>a",
			committed: "M\ta", status: "MM b\n?? u"},
		{name: "the user's edit of the same file stays out", before: base + "seq 0 20 >a", run: "echo 21 >>a",
			committed: "M\ta", status: " M a", check: `test "$(git show HEAD:a)" = "$(seq 1 21)"`},
		{name: "a staged edit of the same file stays staged", before: base + "seq 0 20 >a; git add a", run: "echo 21 >>a",
			committed: "M\ta", status: "M  a", check: `test "$(git show HEAD:a)" = "$(seq 1 21)"`},
		{name: "the run staged the user's edit with its own", before: base + "seq 0 20 >a", run: "echo 21 >>a; git add a",
			committed: "M\ta", status: "M  a", check: `test "$(git show HEAD:a)" = "$(seq 1 21)"`},
		{name: "the run committed a part", before: base, run: "echo 1 >>a; echo 1 >>b; save; echo 2 >>b", committed: "M\tb"},
		{name: "the run committed all", before: base, run: "echo 1 >>a; save"},
		{name: "nothing changed", before: base + "echo 1 >>a", status: " M a"},
		{name: "ignored files stay out", before: base + "echo 1 >.env", run: "echo 2 >.env; echo out >>.gitignore; mkdir out; echo o >out/o",
			committed: "M\t.gitignore"},
		{name: "line endings", before: base + "echo '* text=auto' >.gitattributes; printf 'x\\r\\n' >w; save 2>/dev/null", run: "printf 'y\\r\\n' >>w",
			committed: "M\tw", check: "test $(git cat-file -s HEAD:w) = 4"},
		{name: "SHA-256 and a split index", before: "init --object-format=sha256; echo a >a; echo b >b; save; git update-index --split-index", run: "rm a; echo c >c",
			committed: "D\ta\nA\tc"},
		{name: "a sparse index", before: "init; mkdir in out; echo i >in/i; echo o >out/o; save; git sparse-checkout set --sparse-index in", run: "echo 2 >>in/i",
			committed: "M\tin/i", check: "git cat-file -e HEAD:out/o"},
		{name: "a sparse checkout hides files", before: "init; mkdir in out; echo i >in/i; echo o >out/o; save", run: "git sparse-checkout set in; echo 2 >>in/i",
			committed: "M\tin/i"},
		{name: "an ignored file is renamed and edited", before: base + "echo KEY=mine >.env", run: "mv .env env; echo B=new >>env; echo x >x",
			committed: "A\tx", status: "?? env"},
		{name: "an ignored folder is renamed", before: base + "echo out >>.gitignore; save; mkdir out; seq 900000 >out/big; echo 1 >out/tiny", run: "cp -R out data; rm -r out; echo x >x",
			committed: "A\tx", status: "?? data/"},
		{name: "a very short ignored file is the same by chance", before: base + "echo 3.11 >old; save; echo 3.12.1 >.env", run: "echo 3.12.1 | tee old >new",
			committed: "A\tnew\nM\told"},
		{name: "a very short ignored file holds a secret", before: base + "printf the-runs-secret >.env", run: "cp .env key; echo x >x", committed: "A\tx", status: "?? key"},
		{name: "an ignored file is copied", before: base + "echo PASSWORD=only-mine >.env", run: "cp .env env.bak; echo x >x", committed: "A\tx", status: "?? env.bak"},
		{name: "an ignored file is copied and edited", before: base + "printf 'PORT=80\\nKEY=mine\\nUSER=me\\n' >.env", run: "sed s/80/81/ .env >staging; echo x >x",
			committed: "A\tx", status: "?? staging"},
		{name: "a large ignored file is copied and edited", before: base + "echo out >>.gitignore; save; seq 1000 300000 >out", run: "sed 1d out >data; echo x >x",
			committed: "A\tx", status: "?? data"},
		{name: "an example has a secret of its model", before: base + "printf 'PORT=80\\nKEY=the-runs-secret\\nUSER=me\\n' >.env", run: "sed s/=me/=/ .env >example; echo x >x",
			committed: "A\tx", status: "?? example"},
		{name: "an ignored file is pasted into a longer one", before: base + "seq 1000 1020 >a; save; printf 'PORT=80\\nKEY=mine\\nUSER=me\\n' >.env", run: "cat .env >>a",
			refusal: "content of yours into a"},
		{name: "a longer file shares a line with an ignored one", before: base + "seq 1000 1020 >a; save; printf 'PORT=80\\nKEY=mine\\n' >.env", run: "echo PORT=80 >>a", committed: "M\ta"},
		{name: "an ignored file is the model for a new one", before: base + "printf '# settings\\nPORT=80\\nKEY=mine\\n' >.env", run: "sed s/mine// .env >example", committed: "A\texample"},
		{name: "the run edits the model too", before: base + "printf '# settings\\nPORT=80\\nKEY=mine\\n' >.env", run: "echo NEW=1 >>.env; sed s/mine// .env >example", committed: "A\texample"},
		{name: "an ignored copy of a committed file", before: base + "echo PORT=80 | tee .env >example; save", run: "mv example sample; rm .env", committed: "D\texample\nA\tsample"},
		{name: "an untracked file is renamed", before: base + "echo my notes >u", run: "mv u v; echo x >x", committed: "A\tx", status: "?? v"},
		{name: "an untracked folder of like files is renamed", before: base + "mkdir u; for i in $(seq 40); do (seq 1000 1020; echo own line $i) >u/$i; done", run: "mv u v; echo x >x",
			committed: "A\tx", status: "?? v/"},
		{name: "the user's edit stays out of a renamed file", before: base + "seq 1000 1020 >a; save; (echo mine; seq 1000 1020) >a", run: "git mv a c; echo 1021 >>c",
			committed: "D\ta\nA\tc", status: " M c", check: `test "$(git show HEAD:c)" = "$(seq 1000 1021)"`},
		{name: "an ignored file replaces a tracked one", before: base + "echo KEY=mine >.env", run: "mv .env b", refusal: "content of yours into b"},
		{name: "an uncommitted line moves to another file", before: base + "seq 1000 1020 >a; save; echo unfinished >>a", run: "tail -n 2 a >c; rm a", refusal: "content of yours into c"},
		{name: "a commit in a submodule", before: submodule, run: "cd sub; echo 2 >>s; save", committed: "M\tsub"},
		{name: "a removed submodule", before: submodule, run: "rm -rf sub; git rm -q --cached sub", committed: "D\tsub"},
		{name: "an edit in a submodule", before: submodule, run: "echo 2 >>sub/s; echo 2 >>a", refusal: "nested repository sub: sub/s"},
		{name: "edits of the same line", before: base + "echo mine >b", run: "echo both >b; echo x >x", refusal: "uncommitted work in b"},
		{name: "an edit of an untracked file", before: base + "echo mine >u", run: "echo more >>u", refusal: "uncommitted work in u"},
		{name: "a file that needs a filter", before: base + "git config filter.crypt.clean rev; echo 'key filter=crypt' >.gitattributes; save", run: "echo secret >key", refusal: "does not run: key"},
		{name: "a merge in progress", before: base, run: "echo x >x; git rev-parse HEAD >.git/MERGE_HEAD", refusal: "merge"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, c.before)
			tracker := f.begin(".env")
			tracker.MarkSecrets([]string{"the-runs-secret"})
			head := f.sh(c.run + "\ncd '" + f.root + "'; git rev-parse -q --verify HEAD || true")
			files := f.files()
			commit, err := tracker.Commit(t.Context(), "-m: the work")
			sameFiles(t, f.files(), files)
			if c.refusal != "" {
				refused(t, err, event.DirtyScope, c.refusal)
			} else {
				must(t, err)
				equal(t, f.sh("git status --porcelain"), c.status)
			}
			if c.committed == "" {
				equal(t, commit, "")
				equal(t, f.sh("git rev-parse HEAD"), head)
				return
			}
			equal(t, f.sh("git show --no-renames --name-status --format='%H %P %s'"), commit+" "+head+" -m: the work\n\n"+c.committed)
			if c.check != "" {
				f.sh(c.check)
			}
		})
	}
}

func TestCommitTakesWhatChangesLastSaw(t *testing.T) {
	t.Parallel()
	f := setUp(t, "init")
	tracker := f.begin()
	f.sh("echo checked >a")
	f.changes(tracker)
	f.sh("echo later >a; echo later >b")
	_, err := tracker.Commit(t.Context(), "work")
	must(t, err)
	equal(t, f.sh("git show HEAD:a; git status --porcelain"), "checked\n M a\n?? b")
}

func TestCommitAndGitsLocks(t *testing.T) {
	for _, lock := range []string{".git/index.lock", ".git/HEAD.lock", ".git/refs/heads/main.lock"} {
		t.Run(lock, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, "init; echo a >a; save")
			tracker := f.begin()
			f.sh("echo 2 >a; touch -t 202001010000 " + lock)
			_, err := tracker.Commit(t.Context(), "work")
			refused(t, err, event.Busy, lock)
			equal(t, f.sh("git rev-list --count HEAD; git status --porcelain; find .git -name '*.lock'"), "1\n M a\n"+lock)

			f.sh("touch " + lock)
			time.AfterFunc(300*time.Millisecond, func() { os.Remove(filepath.Join(f.root, lock)) })
			_, err = tracker.Commit(t.Context(), "work")
			must(t, err)
			equal(t, f.sh("git rev-list --count HEAD; git status --porcelain; ls .git | grep index"), "2\nindex")
		})
	}
}

func TestDirty(t *testing.T) {
	t.Parallel()
	f := setUp(t, `init; mkdir w wx; for n in clean edited gone staged hidden mode touched; do echo $n >w/$n; done
		printf 'x\r\n' >w/crlf; echo '* text=auto' >.gitattributes; echo '*.log' >.gitignore; init w/sub; (cd w/sub; echo s >s; echo t >t; save); save 2>/dev/null
		git update-index --assume-unchanged w/hidden; echo 2 >>w/hidden; echo 2 >>w/edited; rm w/gone; chmod +x w/mode; touch w/touched w/crlf
		echo 2 >w/staged; git add w/staged; echo staged >w/staged; touch w/new w/a.log wx/other; echo 2 >>w/sub/s`)
	tracker := f.begin("**/*.log")
	f.sh("echo later >>w/clean; save 2>/dev/null")
	const all = "w/edited w/gone w/hidden w/mode w/new w/staged w/sub/s"
	for folder, want := range map[string]string{"w": all, f.root + "/w/": all, ".": all + " wx/other", "w/sub": "w/sub/s", "missing/too": ""} {
		dirty, err := tracker.Dirty(t.Context(), folder)
		must(t, err)
		equal(t, strings.Join(dirty, " "), want)
	}
	if _, err := tracker.Dirty(t.Context(), ".."); err == nil {
		t.Error("a folder outside the repository is no error")
	}

	dirty, err := setUp(t, "init; mkdir w; touch w/a w/b c; git add w/a").begin().Dirty(t.Context(), "w")
	must(t, err)
	equal(t, strings.Join(dirty, " "), "w/a w/b")
}

func TestConflictsAreNeverCommitted(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"git rebase other", "git cherry-pick other", "echo 3 >a; git stash -q; git checkout -q other; git stash pop"} {
		f := setUp(t, "init; echo 0 >a; save; git checkout -qb other; echo 1 >a; save; git checkout -q main; echo 2 >a; save")
		tracker := f.begin()
		f.sh(command + " || true")
		_, err := tracker.Commit(t.Context(), "work")
		refused(t, err, event.DirtyScope, "unresolved conflicts: a")
	}
}
