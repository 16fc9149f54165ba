package sandbox_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/reins/reins"
)

func TestGitCommitsButKeepsItsHooksAndSettings(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"src/app/.claude/settings.json": "{}\n", "src/app/sub/b.txt": "b\n", "src/lib/f": "f\n"})
	m.outside(`git config --global commit.gpgsign true; git config core.hooksPath .husky; mkdir .husky; rm -r .git/hooks
		git -C ../lib init -q; git -C ../lib add .; git -C ../lib commit -q --no-gpg-sign -m lib; git -c protocol.file.allow=always submodule -q add ../lib lib`)
	result := m.inside(reins.Spec{}, `put b a.txt; git commit -am one; git checkout -b topic; git stash list; git gc -q
		mkdir -p .husky/_; put x .husky/_/husky.sh
		fails git config core.fsmonitor true; git submodule update --init; fails mv .git .old
		for file in .git/hooks/pre-commit .husky/pre-commit .git/modules/lib/hooks/pre-commit lib/.git .claude/settings.json .claude/settings.local.json; do fails put x $file; done`)
	m.want(result, `"cause":null`, `"warnings":[]`)
	m.wantFile("src/app/.husky/_/husky.sh", "")
	m.inside(reins.Spec{Dir: m.dir + "/sub"}, `put c b.txt; git commit -am two; fails put x ../a.txt`)
	if got := m.outside("git log --format=%s"); got != "two\none\nstart\n" {
		t.Errorf("the log is %q", got)
	}
	m.want(m.inside(reins.Spec{}, "git -C lib config core.fsmonitor planted"), `"code":"out_of_scope"`, "config.refused")
	m.outside("! git -C lib config core.fsmonitor")
	m.want(m.inside(reins.Spec{Writable: []string{m.dir + "/.claude"}}, "put x .claude/settings.json"), `"cause":null`)
}

func TestAWorktreeLeavesTheOtherCheckoutsAlone(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	m.outside(`for name in own other; do git worktree add -q ~/.local/state/reins/$name; done`)
	result := m.inside(reins.Spec{Dir: m.home + "/.local/state/reins/own"}, `put b a.txt; git commit -am one; git worktree prune || :
		fails cat ../other/a.txt; fails put x .git; cd ~/src/app; fails put x a.txt; fails put x .git/HEAD; fails put x .git/worktrees/own/commondir`)
	m.want(result, `"cause":null`)
	if got := m.outside("git log -1 --format=%s own; git -C ~/.local/state/reins/other log --format=%s"); got != "one\nstart\n" {
		t.Errorf("the logs are %q", got)
	}
}

func TestAGitFileOpensNoOtherRepository(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"plain/.git": "gitdir: ../src/app/.git\n"})
	m.inside(reins.Spec{Dir: m.home + "/plain"}, "fails put x ~/src/app/.git/HEAD")
}

func TestWhatNoMountGuardsFailsTheRun(t *testing.T) {
	t.Parallel()
	for script, named := range map[string]string{
		"put /tmp .git/commondir":                                    "commondir.refused",
		`printf '[core]\nfsmonitor = x\n' >.git/config.worktree`:     "core.fsmonitor",
		"put {} .mcp.json; truncate -s 65M .mcp.json":                ".mcp.json",
		"put {} .mcp.json":                                           ".mcp.json",
		"mv .gemini old; mkdir .gemini; put x .gemini/settings.json": ".gemini/settings.json",
	} {
		m := newMachine(t, files{"src/app/.gemini/settings.json": "{}\n"})
		m.want(m.inside(reins.Spec{}, script), `"code":"out_of_scope"`, named)
		m.outside("git status")
	}
}

// The owner's `git config` replaces the file, which takes the mount off it.
func TestTheOwnerMayUseGitMeanwhile(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{"true": `"cause":null`, "git config core.pager planted": "core.pager"} {
		m := newMachine(t, files{"src/app/.claude/commands/a.md": ""})
		owner := exec.Command("/bin/sh", "-c", "until [ -e started ]; do sleep 0.01; done; git config branch.main.remote origin; echo {} >.claude/settings.local.json; git worktree add -q ~/.local/state/reins/late; touch go")
		owner.Env = []string{"HOME=" + m.home, "PATH=" + os.Getenv("PATH")}
		m.put(files{".local/state/reins/f": ""})
		owner.Dir, owner.Stderr = m.dir, os.Stderr
		if err := owner.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = owner.Process.Kill(), owner.Wait() })
		m.want(m.inside(reins.Spec{}, "touch started; until [ -e go ]; do sleep 0.01; done; git worktree prune; put x .claude/commands/b.md; "+script), want)
		m.outside("git -C ~/.local/state/reins/late status")
	}
}
