package sandbox_test

import (
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/process/lend"
	"github.com/reins/reins/internal/process/sandbox"
)

const dummyLogin = `{"tokens": {"refresh_token": "SECRET"}}`

func codexFolder(path string) []reins.Folder {
	return []reins.Folder{{Path: path, Sessions: []string{"sessions"}, Kept: []string{"auth.json", "*.db"}, Settings: []string{"config.toml", "rules/"}}}
}

// A checkout, or an earlier process, may have made any link in the workspace.
func TestALinkInTheWorkspaceGivesTheAgentNoOtherFolder(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ plant, folder string }{
		"the folder":       {"ln -s ~/.ssh state", "src/app/state"},
		"another project":  {"ln -s ~/src/other state", "src/app/state"},
		"the folder above": {"ln -s ~/.ssh state", "src/app/state/codex"},
		"its sessions":     {"mkdir state; ln -s ~/.ssh state/sessions", "src/app/state"},
		"the user's link":  {"ln -s ~/.ssh state; ln -s src/app/state ~/.codex", ".codex"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, files{".ssh/key": "SECRET", "src/other/f": ""})
			m.outside(c.plant)
			m.needs.Folders = codexFolder(m.home + "/" + c.folder)
			for _, access := range []event.Access{event.AccessWorkspace, event.AccessRead} {
				m.want(m.runAs(event.Plain, reins.Spec{Access: access}, "cat ~/.ssh/key"), `"code":"unsupported"`, "a link in the workspace", "!SECRET")
			}
			if got := m.outside("ls ~/.ssh; ls ~/src/other"); got != "key\nf\n" {
				t.Errorf("the other folders hold %q", got)
			}
		})
	}
}

func TestALinkAmongSettingsInTheWorkspaceShowsNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{".ssh/key": "SECRET", "src/app/state/rules/f": "", "src/app/state/auth.json": dummyLogin})
	m.needs.Folders = codexFolder(m.dir + "/state")
	for _, plant := range []string{"ln -s ~/.ssh/key state/config.toml; ln -s ~/.ssh state/rules/more", "rm -r state/rules; ln -s ~/.ssh state/rules"} {
		m.outside(plant)
		for _, access := range []event.Access{event.AccessWorkspace, event.AccessRead} {
			m.inside(reins.Spec{Access: access}, "fails cat ~/.ssh/key; put new state/sessions/s")
		}
	}
}

func TestALinkInTheWorkspaceGivesAReaderNoWrites(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"src/app/state/f": ""})
	m.outside("ln -s .. state/sessions; ln -s . whole")
	for _, folders := range [][]reins.Folder{codexFolder(m.dir + "/state"), {{Path: m.dir + "/whole", Sessions: []string{"."}}}} {
		m.needs.Folders = folders
		m.want(m.runAs(event.Plain, reins.Spec{Access: event.AccessRead}, "echo new > a.txt"), `"code":"unsupported"`, "a link in the workspace")
		m.wantFile("src/app/a.txt", "a\n")
	}
}

func TestALinkInAWorktreesOriginGivesTheAgentNoOtherFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{".ssh/key": "SECRET"})
	m.outside("ln -s ~/.ssh state; git worktree add -q ../tree")
	job := &sandbox.Job{Worktree: lend.Worktree{Root: m.home + "/src/tree", Origins: []string{m.dir}}}
	defer job.Close()
	agent := harness.Custom{Argv: []string{"/bin/sh"}, Dialect: event.Plain, Needs: &reins.Needs{Folders: codexFolder(m.dir + "/state")}}
	spec := reins.Spec{Prompt: "cat ~/.ssh/key", Dir: job.Worktree.Root, Sandbox: event.SandboxReins, Env: []string{"HOME=" + m.home}}
	result, _ := reins.Run(sandbox.WithJob(t.Context(), job), agent, spec)
	m.want(result, `"code":"unsupported"`, "a link in the workspace", "!SECRET")
}

func TestTheHomeAsTheWorkspaceMayLinkToTheAgentsFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{".ssh/key": "SECRET", "dotfiles/codex/auth.json": "old\n"})
	m.outside("ln -s dotfiles/codex ~/.codex; ln -s .ssh/key ~/.claude.json")
	m.needs.Folders = codexFolder(m.home + "/.codex")
	m.needs.Folders[0].Beside = []string{m.home + "/.claude.json"}
	m.inside(reins.Spec{Dir: m.home, Access: event.AccessRead}, "grep old ~/.codex/auth.json; put new ~/.codex/sessions/s")
	m.inside(reins.Spec{Dir: m.home}, "put new ~/.codex/auth.json; fails cat ~/.ssh/key; ln -sfn . ~/.codex")
	m.wantFile("dotfiles/codex/auth.json", "new\n")
	m.inside(reins.Spec{Dir: m.home}, "fails cat ~/.ssh/key; ln -sfn .ssh ~/.codex")
	m.want(m.runAs(event.Plain, reins.Spec{Dir: m.home}, "cat ~/.ssh/key"), `"code":"unsupported"`, "!SECRET")
}

// Managers of dotfiles, and tools that switch accounts, make such links.
func TestALinkedLoginIsKeptAndHiddenFromOthers(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"dotfiles/codex-login", ".dotfiles/work.json", ".codex/accounts/work.json", ".codex/work.json", "work.json"} {
		m := newMachine(t, files{target: dummyLogin, ".codex/f": ""})
		m.outside("ln -s ~/" + target + " ~/.codex/auth.json")
		m.inside(reins.Spec{}, "fails grep SECRET ~/"+target)
		m.needs.Folders = codexFolder(m.home + "/.codex")
		m.inside(reins.Spec{}, "grep SECRET ~/.codex/auth.json; put new ~/.codex/auth.json")
		m.wantFile(target, "new\n")

		m.put(files{target: dummyLogin})
		const asCodex = `f=$(realpath ~/.codex/auth.json); put "" $f.lock; put renamed $f.new; mv $f.new $f`
		m.want(m.inside(reins.Spec{}, asCodex), `"discarded_writes":[]`, `"warnings":[]`)
		m.wantFile(target, "renamed\n")
	}
}

func TestALinkedLoginIsSavedDuringTheRunAndAlone(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"dotfiles/work.json": dummyLogin, "dotfiles/rc": "old\n", ".codex/f": "", ".ssh/key": "SECRET"})
	m.outside("ln -s ~/dotfiles/work.json ~/.codex/auth.json")
	m.needs.Folders = codexFolder(m.home + "/.codex")
	const watch = "(timeout 60 sh -c 'until grep -q new ~/dotfiles/work.json; do sleep 0.05; done' && touch seen) >/dev/null 2>&1 &"
	m.outside(watch)
	m.inside(reins.Spec{Timeout: time.Minute}, `put new ~/dotfiles/work.json; until [ -e seen ]; do sleep 0.05; done
		put new ~/dotfiles/rc; put new ~/dotfiles/other; ln -sf ~/.ssh/key ~/dotfiles/work.json`)
	m.wantFile("dotfiles/work.json", "new\n")
	m.wantFile("dotfiles/rc", "old\n")
	m.wantFile("dotfiles/other", "")
}

// Another run, or the user's own agent, takes the refresh token that this one started with.
func TestALinkedLoginThatIsRefreshedOutsideIsSeenAndKept(t *testing.T) {
	t.Parallel()
	const await = `await() { timeout 20 sh -c "until $1; do sleep 0.05; done"; }; f=~/dotfiles/work.json` + "\n"
	for name, c := range map[string]struct{ first, refresh string }{
		"by a new file":         {"cat $f", "echo newest >$f.new; mv $f.new $f"},
		"after the agent's own": {"put own $f", `await "grep own $f"; echo newest >$f`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, files{"dotfiles/work.json": dummyLogin, ".codex/f": ""})
			m.outside("ln -s ~/dotfiles/work.json ~/.codex/auth.json")
			m.needs.Folders = codexFolder(m.home + "/.codex")
			m.outside(await + "(await 'test -e started'; " + c.refresh + ") >/dev/null 2>&1 &")
			m.inside(reins.Spec{}, await+c.first+`; touch started; await "grep newest $f"; put "$(cat $f) and more" $f`)
			m.wantFile("dotfiles/work.json", "newest and more\n")
		})
	}
}

func TestALinkInPlaceOfALoginOpensNoOtherFile(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ link, target, text string }{
		{"notes.db", "data/notes.db", dummyLogin},
		{"auth.json", "src/other/package.json", `{"scripts": {"refresh": "make"}, "dependencies": {"refresh_token_helper": "1"}}`},
		{"auth.json", "src/other/client.py", `post({"refresh_token": "example"})`},
		{"auth.json", "src/other/.mcp.json", `{"auth": {"type": "oauth"}}`},
	} {
		m := newMachine(t, files{c.target: c.text, ".codex/f": ""})
		m.outside("ln -s ~/" + c.target + " ~/.codex/" + c.link)
		m.needs.Folders = codexFolder(m.home + "/.codex")
		m.inside(reins.Spec{}, "fails put new ~/.codex/"+c.link)
		m.wantFile(c.target, c.text)
	}
}
