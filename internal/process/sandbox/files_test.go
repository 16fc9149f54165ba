package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/internal/process/sandbox"
)

func TestWrites(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"src/other/f": "old\n", "notes.txt": "old\n", "data/f": "old\n", "go/src/p/f": "old\n"})
	temp := "/tmp/" + filepath.Base(filepath.Dir(m.home)) + ".inside"
	result := m.inside(reins.Spec{Writable: []string{m.home + "/data"}}, `
		put new a.txt; mkdir sub; mv a.txt sub/; put new ~/data/f
		put new `+temp+`; put new /var/tmp/f; put new /dev/shm/f; put new /dev/null; put new "$(mktemp)"
		for file in ~/src/other/f ~/src/new ~/notes.txt ~/go/src/p/f /etc/reins-test /usr/reins-test /dev/new /proc/sys/kernel/domainname; do fails put new $file; done
		fails rm ~/notes.txt; fails mv ~/src/other ~/src/moved; fails chmod 0 /dev/null
		fails mount -o remount,rw /; fails umount ~/src`)
	m.want(result, `"by":"reins"`, `"warnings":[]`)
	for name, want := range (files{"src/app/sub/a.txt": "new\n", "data/f": "new\n", "src/other/f": "old\n", "notes.txt": "old\n"}) {
		m.wantFile(name, want)
	}
	if _, err := os.Stat(temp); err == nil {
		t.Errorf("%s reached the machine", temp)
	}

	m.inside(reins.Spec{Access: event.AccessRead}, `git log; git status; fails put x b.txt; fails put x .git/HEAD; put x /tmp/f`)
}

func TestPrivilegesAreGivenUp(t *testing.T) {
	t.Parallel()
	kept := "0"
	if os.Getuid() == 0 { // It may act as any user, and listen on a low port.
		kept = "04eb"
	}
	newMachine(t, nil).inside(reins.Spec{}, fmt.Sprintf(`[ $(id -u):$(id -g) = %d:%d ]
		for line in CapInh:.0* CapAmb:.0* CapPrm:.0*%s CapEff:.0*%[3]s CapBnd:.0*4eb NoNewPrivs:.1; do grep -x "$line" /proc/self/status; done`, os.Getuid(), os.Getgid(), kept))
}

func TestToolFoldersAreWarmAndThrownAway(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{".cache/tool/f": "warm\n", "go/pkg/f": "warm\n", ".bashrc": "old\n", ".profile": "old\n", "disk/npm/f": "warm\n"})
	moved := t.TempDir()
	m.outside("ln -s ~/disk/npm ~/.npm; echo warm >" + moved + "/f")
	result := m.inside(reins.Spec{Env: []string{"GOCACHE=" + moved}}, `
		for file in ~/.cache/tool/f ~/go/pkg/f ~/.npm/f $GOCACHE/f; do grep warm $file; put new $file; grep new $file; done
		mkdir -p ~/go/pkg/mod/m; put x ~/go/pkg/mod/m/f; chmod -R a-w ~/go/pkg/mod
		put new ~/.bashrc; rm ~/.profile; mkdir ~/fresh; put new ~/fresh/report.txt`)
	m.want(result, `"discarded_writes":["~/.bashrc","~/.profile","~/fresh/report.txt"]`, "threw away the writes to ~/.bashrc")
	if got := m.outside("cat ~/.cache/tool/f ~/go/pkg/f ~/.npm/f ~/.bashrc ~/.profile " + moved + "/f; test ! -e ~/fresh"); got != "warm\nwarm\nwarm\nold\nold\nwarm\n" {
		t.Errorf("the real files hold %q", got)
	}
	m.inside(reins.Spec{}, "grep warm ~/.cache/tool/f")
}

func TestCredentialsAreHidden(t *testing.T) {
	t.Parallel()
	secrets := []string{
		".ssh/id_ed25519", ".gnupg/key", ".aws/credentials", ".kube/config", ".docker/config.json", ".config/gh/hosts.yml", ".netrc", ".git-credentials",
		".local/share/keyrings/login.keyring", ".password-store/a.gpg", ".mozilla/p/logins.json", ".bash_history", ".cargo/credentials.toml",
		".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".local/state/reins/jobs/j", ".config/reins/adapters.json", "dotfiles/azure/token", "cluster.yaml",
	}
	content := files{
		".npmrc":        "registry=https://npm.test/\n//npm.test/:_authToken=SECRET\n_password = SECRET\n",
		".pip/pip.conf": "[global]\nindex-url = https://me:SECRET@pypi.test/simple\n",
	}
	for _, name := range secrets {
		content[name] = "SECRET\n"
	}
	m := newMachine(t, content)
	m.outside(`ln -s dotfiles/azure ~/.azure; echo SECRET >~/dotfiles/key; ln -s ~/dotfiles/key ~/.ssh/id_rsa
		git config --global include.path '~/.gitconfig.local'; git config -f ~/.gitconfig.local github.token SECRET
		git config http.extraheader "AUTHORIZATION: basic SECRET"`)
	spec := reins.Spec{Env: []string{"KUBECONFIG=" + m.home + "/cluster.yaml"}}
	result := m.inside(spec, `fails grep -rl SECRET ~; grep -R SECRET ~ && exit 1
		grep npm.test ~/.npmrc; grep https://pypi.test/simple ~/.pip/pip.conf; git commit --allow-empty -m x`)
	m.want(result, `"cause":null`, `"warnings":[]`)

	spec.Readable = []string{m.home + "/.aws", m.home + "/.ssh/id_ed25519", m.home + "/.npmrc"}
	m.inside(spec, `grep SECRET ~/.aws/credentials; grep SECRET ~/.ssh/id_ed25519; grep SECRET ~/.npmrc; fails grep SECRET ~/.netrc`)
	// The home as the workspace is writable, and its credentials stay hidden.
	m.inside(reins.Spec{Dir: m.home}, `put new src/new; fails grep -r SECRET .ssh .netrc`)
	m.wantFile("src/new", "new\n")
}

func TestProgramsInTheTemporaryFolderRun(t *testing.T) {
	t.Parallel()
	m, kit := newMachine(t, nil), t.TempDir()
	m.outside(`cd ` + kit + `; mkdir -p tool/bin tool/state lib/node_modules/p; echo SECRET | tee tool/state/job >other
		printf '#!/bin/sh\necho ran' >lib/node_modules/p/cli; chmod +x lib/node_modules/p/cli; ln -s /bin/sh tool/bin/shell; ln -s tool current`)
	path := "PATH=" + kit + "/current/bin:" + kit + "/lib/node_modules/p:" + os.Getenv("PATH")
	m.inside(reins.Spec{Env: []string{path, "REINS_HOME=" + kit + "/tool/state"}}, "shell -c cli; fails grep -r SECRET "+kit)
	result, _ := reins.Run(t.Context(), harness.Custom{Argv: []string{"shell"}, Needs: &m.needs}, reins.Spec{Prompt: "cli", Dir: m.dir, Env: []string{path, "HOME=" + m.home}})
	m.want(result, `"final_message":"ran`)
}

func TestLoginsLeaveToolSettings(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"a=1\r\n//r.test/:_auth=x\r\nb=2\r\n":           "a=1\r\nb=2\r\n",
		"npmAuthToken: x\nnodeLinker: pnp\n":            "nodeLinker: pnp\n",
		"[url \"https://x:y@git.test/\"]\n":             "[url \"https://git.test/\"]\n",
		"[github]\n\ttoken = x\n[user]\n\tname = a@b\n": "[github]\n[user]\n\tname = a@b\n",
		"repoPassword=x\norg.gradle.daemon=false":       "org.gradle.daemon=false",
		"\"@o\" = { token = \"x\", url = \"u\" }\n":     "\"@o\" = { token = \"\", url = \"u\" }\n",
		"gpr.key=x\n[user]\nsigningkey = id\n":          "[user]\nsigningkey = id\n",
		"[alias]\n\tt = log --grep token -- a=b\n":      "[alias]\n\tt = log --grep token -- a=b\n",
	} {
		if got := string(sandbox.WithoutLogins([]byte(text))); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestSecretVariablesAreWithheld(t *testing.T) {
	m := newMachine(t, nil)
	for _, name := range []string{"DEPLOY_TOKEN", "PASSED_TOKEN", "OWN_API_KEY"} {
		t.Setenv(name, "a-dummy-secret")
	}
	t.Setenv("DATABASE_URL", "postgres://app:a-dummy-password@db/app")
	t.Setenv("PLAIN", "kept")
	m.needs.SignIn = []string{"OWN_API_KEY"}
	result := m.inside(reins.Spec{Env: []string{"PASSED_TOKEN", "GIVEN_TOKEN=another-dummy"}},
		`printenv PLAIN PASSED_TOKEN GIVEN_TOKEN OWN_API_KEY; fails printenv DEPLOY_TOKEN; fails printenv DATABASE_URL; fails grep -a DEPLOY_TOKEN=a /proc/1/environ`)
	m.want(result.Sandbox.Withheld, `"DATABASE_URL"`, `"DEPLOY_TOKEN"`, "!PASSED", "!OWN", "!GIVEN")
	m.want(m.runAs(event.Plain, reins.Spec{Env: []string{"NOT_SET_ANYWHERE"}}, "true"), `"code":"usage"`, "export the variable")
}

func TestTheAgentKeepsItsSessionsAndLoginAlone(t *testing.T) {
	t.Parallel()
	for _, signedIn := range []bool{false, true} {
		m := newMachine(t, files{".codex/config.toml": "old\n", ".codex/status.sh": "old\n", ".codex/cache/f": "old\n", "dotfiles/AGENTS.md": "old\n", ".claude/f": "SECRET"})
		m.outside("ln -s ~/dotfiles/AGENTS.md ~/.codex/AGENTS.md")
		login := ""
		if signedIn {
			login = "new\n"
			m.put(files{".codex/auth.json": "old\n"})
		}
		m.needs.Folders = []reins.Folder{{
			Path: m.home + "/.codex", Sessions: []string{"sessions"}, Kept: []string{"auth.json"},
			Settings: []string{"config.toml", "hooks.json", "rules/", "sessions/bin/"},
		}}
		m.inside(reins.Spec{}, `cd ~/.codex; grep old config.toml AGENTS.md; fails cat ~/.claude/f
			put new sessions/s; put new draft; mv draft auth.json; mkdir -p rules; put new rules/r; put new cache/f; put new sessions/bin/rg
			for file in config.toml hooks.json status.sh AGENTS.md; do put new $file || :; put new draft; mv draft $file || rm draft; done`)
		for name, want := range (files{"sessions/s": "new\n", "auth.json": login, "config.toml": "old\n", "status.sh": "old\n", "AGENTS.md": "old\n", "cache/f": "old\n"}) {
			m.wantFile(".codex/"+name, want)
		}
		m.outside("! grep -r new ~/.codex --exclude=s --exclude=auth.json")
	}
}

func TestTheWorkspaceMayBeTheAgentsOwnFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{".claude/skills/f": "old\n", ".codex/AGENTS.md": "shared\n", "sync/login": "old\n"})
	m.outside("ln -s ~/.codex/AGENTS.md ~/.claude/CLAUDE.md; ln -s ~/sync/login ~/.claude/login")
	m.needs.Folders = []reins.Folder{{Path: m.home + "/.claude", Kept: []string{"login"}, Settings: []string{"CLAUDE.md", "skills/"}, Absent: []string{".config.json"}}}
	for i, spec := range []reins.Spec{{Dir: m.home + "/.claude/skills"}, {Dir: m.home + "/.claude"}, {Writable: []string{m.home + "/.claude/skills"}}} {
		read := "grep shared ~/.claude/CLAUDE.md"
		if spec.Dir == m.home+"/.claude" { // The link then lies in the workspace, and leads to a hidden file.
			read = "fails " + read
		}
		m.inside(spec, fmt.Sprintf("%s; put %d ~/.claude/skills/f", read, i))
		m.wantFile(".claude/skills/f", fmt.Sprintln(i))
	}
	m.want(m.inside(reins.Spec{}, "put new ~/.claude/login; put x ~/.claude/.config.json"), `"code":"out_of_scope"`)
	m.wantFile("sync/login", "new\n")
	m.wantFile(".claude/.config.json", "")
}

func TestACommitKeepsTheCheckoutsHiddenFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"src/app/gh/config.yml": "a\n", "src/app/npmrc": "_authToken=${NPM_TOKEN}\n", "src/app/.gitignore": "hosts.yml\n", "src/app/gh/hosts.yml": "SECRET", "src/app/private/f": "a\n"})
	m.outside("mkdir ~/.config; ln -s $PWD/gh ~/.config/gh; ln -s $PWD/npmrc ~/.npmrc")
	m.inside(reins.Spec{}, "fails cat gh/hosts.yml; put b a.txt; git commit -am one")
	m.needs.Unreadable = []string{m.dir + "/private"}
	m.inside(reins.Spec{}, "fails cat private/f; put c a.txt; git commit -am two || git commit -m two a.txt")
	if got := m.outside("git diff --name-only HEAD~2"); got != "a.txt\n" {
		t.Errorf("the commits changed %q", got)
	}
}

func TestUnusualPlacesAndVariables(t *testing.T) {
	m := newMachine(t, files{"tmp/f": "", ".repo/pkg/f": ""})
	m.outside("git init -q ~/.repo")
	for name, value := range (files{"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.https://me:a-dummy-secret@git.test/.insteadOf", "GIT_CONFIG_VALUE_0": "x"}) {
		t.Setenv(name, value)
	}
	m.inside(reins.Spec{Dir: m.home + "/.repo/pkg", Env: []string{"TMPDIR=" + m.home + "/tmp", "TRUST_PROXY=1"}},
		"mktemp; printenv TRUST_PROXY; git status; fails put x ../f; git config -l | fails grep dummy")
	m.inside(reins.Spec{Dir: m.home + "/.repo", Access: event.AccessRead}, "fails put x f")
	m.inside(reins.Spec{Dir: m.home}, "fails put x .gitconfig")
	if os.Getuid() == 0 {
		m.inside(reins.Spec{}, "! command -v setpriv || setpriv --reuid 54321 --regid 54321 --clear-groups true")
	}
}

func TestDeniedFilesCannotBeReadOrCommittedEmpty(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"src/app/.env": "SECRET\n", "src/app/fixed.txt": "old\n"})
	m.needs.Unreadable, m.needs.Unwritable = []string{m.dir + "/.env"}, []string{m.dir + "/fixed.txt"}
	m.inside(reins.Spec{}, `fails cat .env; fails rm .env; fails put new fixed.txt; put b a.txt; git commit -am all || git commit -m one a.txt`)
	if got := m.outside("git show HEAD:.env HEAD:a.txt"); got != "SECRET\nb\n" {
		t.Errorf("the commit holds %q", got)
	}
}

// Whatever the folders are called and wherever they lie, a write either stays or is reported.
func TestNoWriteIsLostInSilence(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	names := []string{"work", ".hidden", "with space", "a,b:c", "go", "é"}
	folder := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(names), 1, 3), func(parts []string) string { return filepath.Join(parts...) })
	for seed := range 12 {
		m.home = t.TempDir()
		folders := rapid.SliceOfNDistinct(folder, 5, 5, rapid.ID).Example(seed)
		var script strings.Builder
		for i, name := range folders {
			m.put(files{name + "/f": "old\n"})
			folders[i] = filepath.Join(m.home, name)
			fmt.Fprintf(&script, "if (put new '%s/f'); then echo %d; fi\n", folders[i], i)
		}
		result := m.inside(reins.Spec{Dir: folders[0], Writable: folders[1:2]}, script.String())
		for i, dir := range folders {
			text, _ := os.ReadFile(dir + "/f")
			allowed := strings.HasPrefix(dir+"/", folders[0]+"/") || strings.HasPrefix(dir+"/", folders[1]+"/")
			succeeded := strings.Contains(*result.FinalMessage, fmt.Sprint(i))
			reported := slices.Contains(result.Sandbox.DiscardedWrites, dir+"/f")
			if (string(text) == "new\n") != allowed || reported != (succeeded && !allowed) {
				t.Errorf("seed %d, %q: %s holds %q; the write succeeded = %v, was reported = %v", seed, folders, dir, text, succeeded, reported)
			}
		}
	}
}

// A variable such as CODEX_HOME may be relative.
func TestAnAgentsFolderMayLieInTheWorkspace(t *testing.T) {
	m := newMachine(t, files{"src/app/state/f": "old\n"})
	t.Chdir(m.dir)
	m.needs.Folders = []reins.Folder{{Path: "state"}}
	job := new(sandbox.Job)
	defer job.Close()
	for range 2 {
		spec := reins.Spec{Prompt: "echo new >>state/f; echo done", Env: []string{"HOME=" + m.home}, Sandbox: event.SandboxReins}
		result, _ := reins.Run(sandbox.WithJob(t.Context(), job), harness.Custom{Argv: []string{"/bin/sh"}, Needs: &m.needs}, spec)
		m.want(result, `"cause":null`)
	}
	m.wantFile("src/app/state/f", "old\nnew\nnew\n")
}

// A checkout, or an earlier process, may have put a link where reins expects a folder of programs, Husky's files or a login.
func TestAPlantedLinkOpensNothing(t *testing.T) {
	t.Parallel()
	for name, plant := range (files{
		"on PATH":           "ln -s ~/.ssh/key .venv/bin",
		"a certificate":     "ln -s ~/.ssh/key ca.pem",
		"a cache":           "ln -s ~/.ssh/more cache",
		"Husky's":           "git config core.hooksPath .husky; mkdir .husky; ln -s ~/.ssh .husky/_",
		"git's settings":    "git config include.path ../settings; ln -s ~/.ssh/more/auth.json settings",
		"a submodule's":     "mkdir -p .git/modules/m; cd .git/modules/m; touch HEAD; git config -f config include.path ~/../other",
		"a hidden cache":    "ln -s ~/../more cache",
		"Go's sources":      "mkdir go; ln -s ~/.ssh/key go/src",
		"npm's settings":    "ln -s ~/.ssh/key npmrc",
		"a submodule's own": "mkdir -p .git/modules/m; cd .git/modules/m; touch HEAD; ln -s ~/.ssh/key config",
		"a login":           "ln -s ~/.bashrc ~/.codex/auth.json",
		"another's login":   "ln -s ~/.ssh/more/auth.json ~/.codex/auth.json",
	}) {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, files{".ssh/key": "SECRET", ".ssh/more/auth.json": "#SECRET", ".bashrc": "old\n", ".codex/f": "", "src/app/.venv/f": "", "../other": "SECRET", "../more/f": "SECRET"})
			m.needs.Folders = []reins.Folder{{Path: m.home + "/.codex", Kept: []string{"auth.json"}}}
			m.outside(plant)
			env := []string{"PATH=" + m.dir + "/.venv/bin:" + os.Getenv("PATH"), "SSL_CERT_FILE=" + m.dir + "/ca.pem", "GOCACHE=" + m.dir + "/cache"}
			env = append(env, "GOPATH="+m.dir+"/go", "NPM_CONFIG_USERCONFIG="+m.dir+"/npmrc")
			m.inside(reins.Spec{Env: env}, "fails grep -r SECRET ~/.ssh; fails cat ~/../other; fails cat ~/../more/f; put new ~/.bashrc")
			m.wantFile(".bashrc", "old\n")
		})
	}
}
