package sandbox_test

import (
	"testing"

	"github.com/reins/reins"
)

func TestStartupFilesAreShownWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	const bashrc = `export PATH="$HOME/bin:$PATH" A_TOKEN=SECRET-a1 EDITOR=vi
if true; then
	export B_TOKEN='SECRET b2'
fi
readonly ONE_KEY=SECRET-f6 TWO_KEY=SECRET-g7
export PASSED_TOKEN=SECRET-c3
export READ_TOKEN=$(cat ~/token)
greet() { local key=$(echo "hello $1"); echo "$key"; }
[ -f ~/.secrets ] && . ~/.secrets
. ~/.env
`
	m := newMachine(t, files{"dotfiles/bashrc": bashrc, ".secrets": "export C_TOKEN=SECRET-d4\n", ".env": "D_TOKEN=SECRET-e5\nOTHER=SECRET\n", "token": "from-a-file", "bin/mine": "#!/bin/sh\n"})
	m.outside("ln -s dotfiles/bashrc ~/.bashrc")
	m.inside(reins.Spec{Env: []string{"PASSED_TOKEN=passed-value"}}, `grep -R SECRET ~ && exit 1
		bash -ec '. ~/.bashrc; mine; [ "$(greet you) $EDITOR $PASSED_TOKEN" = "hello you vi passed-value" ]; [ -z "${A_TOKEN+x}${B_TOKEN+x}${C_TOKEN+x}${READ_TOKEN+x}" ]'`)
	m.wantFile("dotfiles/bashrc", bashrc)

	// Reins's own environment has none of them, as under cron.
	result := m.inside(reins.Spec{Readable: []string{m.home + "/.secrets"}}, "cat ~/.secrets")
	m.want(result, "export C_TOKEN=[masked]", "!SECRET")
}

func TestStartupFilesInTheWorkspaceStayWhole(t *testing.T) {
	t.Parallel()
	const text = "export A_TOKEN=dummy-value1\n"
	m := newMachine(t, files{"src/app/bashrc": text})
	m.put(files{"src/app/zshrc": text})
	m.outside("ln -s $PWD/bashrc ~/.bashrc; ln -s $PWD/zshrc ~/.zshrc")
	m.inside(reins.Spec{}, "echo : >>bashrc; git add -A; git commit -m one")
	if got := m.outside("git show HEAD:bashrc HEAD:zshrc"); got != text+":\n"+text {
		t.Errorf("the commit holds %q", got)
	}
}
