package mask_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/internal/parse/mask"
)

// homeWith returns the environment of a new home folder that holds the files.
func homeWith(t *testing.T, files map[string]string) []string {
	t.Helper()
	home := filepath.Join(t.TempDir(), "a [b],{c}")
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return []string{"HOME=" + home}
}

func TestSecretAssignmentsAreTakenOut(t *testing.T) {
	const fish = ".config/fish/config.fish"
	for _, c := range []struct{ file, text, want, masked string }{
		{".bashrc", "export A=b A_KEY=value-01 C=d # it's mine\n", "export A=b _withheld_A_KEY= C=d # it's mine\n", "value-01"},
		{".profile", `A_KEY='val$ue"'\''02'; export A_KEY`, "_withheld_A_KEY=; export A_KEY", `val$ue"'02`},
		{".zshenv", "typeset -gx A_KEY=\"line-one1\nline-two2\"\nB=c", "typeset -gx _withheld_A_KEY=\nB=c", "line-one1\nline-two2"},
		{".bashrc", "cat <<E\nit's\nE\nexport \\\n A_KEY=value-03\necho 'a'", "cat <<E\nit's\nE\nexport \\\n _withheld_A_KEY=\necho 'a'", "value-03"},
		{".bashrc", "#export OLD_KEY=value-04\n# A_KEY=don't\necho 'a'", "#export _withheld_OLD_KEY=\n# A_KEY=don't\necho 'a'", "value-04"},
		{".bashrc", `alias a="A_KEY=value-05" b='B_KEY="value-06" c'`, `alias a="_withheld_A_KEY=" b='_withheld_B_KEY= c'`, "value-05 value-06"},
		{".bashrc", `DB="postgres://me:value-07@$HOST/db"`, "_withheld_DB=", "value-07"},
		{".bashrc", "A_KEY=\"$(pass show \"a b\")\"\nexport A_KEY", "_withheld_A_KEY=\nexport A_KEY", ""},
		{".bashrc", "DB_PASSWORD=correcthorse\r\n", "_withheld_DB_PASSWORD=\r\n", ""},
		{".bashrc", `export SSH_KEY="$HOME/.ssh/id" B_KEY=~/.ssh/other MAX_TOKENS=100000000 A_KEY=short`, "", ""},
		{".bashrc", `f() { local key="${words[1]}" token=operator; KEYS=(first1 second2); AUTH=$(g "$1"); }`, "", ""},
		{fish, "set -gx A_KEY 'value-08'; set -x B_KEY (cat ~/key)\nset -gx A b", "set -gx _withheld_A_KEY ''; set -x _withheld_B_KEY ''\nset -gx A b", "value-08"},
		{".config/fish/fish_variables", "SETUVAR --export A_KEY:value\\x2d09\nSETUVAR a:b\n", "SETUVAR --export _withheld_A_KEY:\nSETUVAR a:b\n", "value-09"},
	} {
		env, got := homeWith(t, map[string]string{c.file: c.text}), ""
		for _, file := range mask.StartupFiles(env) {
			got += string(file.Filtered)
		}
		if masked := strings.Join(mask.ForRun(env, t.TempDir()), " "); got != c.want || masked != c.masked {
			t.Errorf("%q became %q, and %q is masked", c.text, got, masked)
		}
	}
}

func TestSourcedFilesAreFollowed(t *testing.T) {
	files := map[string]string{
		".zshenv": `export ZDOTDIR="${XDG_CONFIG_HOME:-$HOME/.config}/zsh"`,
		".bashrc": `DOTS=~/dots; [ -s "$DOTS/a" ] && \. "$DOTS/a"
			if [ -f ~/.b ]; then source "${HOME}/.b"; fi
			for f in ~/.{c,d} ~/.bashrc.d/*; do . "$f"; done
			. ~/.bashrc; . /dev/zero; cat ~/unread`,
		".b":     ". $HOME/.nested",
		"unread": "export A_KEY=value-01",
	}
	want := []string{".bashrc.d/e", ".c", ".config/fish/conf.d/f.fish", ".config/zsh/.zshrc", ".d", ".nested", "dots/a"}
	for _, name := range want {
		files[name] = "export A_KEY=value-01"
	}
	env := homeWith(t, files)
	var got []string
	for _, file := range mask.StartupFiles(env) {
		got = append(got, strings.TrimPrefix("HOME="+file.Path, env[0]+"/"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
