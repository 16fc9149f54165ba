package fleet_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/fleet"
	"github.com/reins/reins/internal/process/sandbox"
)

// inFolder moves to a new folder with the files, where no user's presets are found.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func unzip(t *testing.T, packed []byte) string {
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(zip)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFilesTravelInline(t *testing.T) {
	inFolder(t, map[string]string{
		"task.md": "fix it\r\n", "log.txt": "boom", "schema.json": "\uFEFF{\"type\": \"object\"}\r\n",
		"script.json": `{"version":"rehearsal/v1","steps":[{"say":"hi"}]}`,
		"team.json":   `{"version":"preset/v1","seats":{"coder":{"agent":"claude","model":"opus","fallback":[{"agent":"codex","model":"m2"}]}}}`,
	})
	orders, err := fleet.ReadOrders("specs", []byte("\r\n"+`{"repo":"git@example.com:app.git","ref":"v1.2","prompt_file":"task.md","attach":["log.txt"],`+
		`"schema":"schema.json","rehearse":"script.json","preset":"team.json","only":["src/**"],"wait":"2h"}`+"\r\n\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	order := orders[0]
	if len(orders) != 1 || order.Line != 2 || order.Wait.Hours() != 2 || order.Source.Ref != "v1.2" || len(order.Seats) != 2 {
		t.Fatalf("got %+v", orders)
	}
	if got, want := unzip(t, order.Prompt.Gzip), "fix it\n\n\n<attachment name=\"log.txt\">\nboom\n</attachment>"; got != want {
		t.Errorf("the prompt is %q, want %q", got, want)
	}
	want := `{"schema":{"type":"object"},"agent":"codex","model":"m2","rehearse":{"version":"rehearsal/v1","steps":[{"say":"hi"}]},"only":["src/**"]}`
	if got := unzip(t, order.Seats[1].Spec.Gzip); got != want {
		t.Errorf("the fallback is\n%s, want\n%s", got, want)
	}
}

func TestFaultySpecs(t *testing.T) {
	const secret = "dummy-secret-4711"
	inFolder(t, map[string]string{
		"secret.txt": secret, "own.sh": "",
		"outside.json": `{"version":"preset/v1","seats":{"coder":{"wrapper":"./own.sh","model":"m","access":"full"}}}`,
	})
	t.Setenv("SOME_API_KEY", secret)
	const good = `{"repo":"/srv/app.git","prompt":"x","push_branch":"taken"}`
	with := func(members string) string { return `{"repo":"/srv/app.git","prompt":"x",` + members + "}" }
	from := func(repo string) string { return `{"prompt":"x","repo":"` + repo + `"}` }
	for line, want := range map[string]string{
		`{"prompt":"x"}`:          `"repo" is missing`,
		`{"repo":"/srv/app.git"}`: "the prompt is empty",
		`{"repo":7}`:              "repo must be a string",
		`{"repo":"/a",`:           "not valid JSON",
		`["repo"]`:                "not a JSON object",
		good:                      "line 1 pushes to taken too",

		with(`"repo":"/b"`):               `"repo" is given twice`,
		with(`"tag":"b"`):                 `unknown key "tag"`,
		with(`"dir":"."`):                 `"dir" has no meaning`,
		with(`"resume":"last"`):           `"resume" has no meaning`,
		with(`"agent":"claud"`):           `unknown agent "claud"`,
		with(`"agent":"qwen","budget":1`): `"budget" needs a model`,
		with(`"only":["["]`):              "[",
		with(`"attach":["gone.txt"]`):     "cannot read gone.txt",
		with(`"writable":["cache"]`):      "paths on the worker",
		with(`"preset":"outside.json"`):   "is a program on this machine",
		with(`"ref":"--upload-pack=x"`):   "is not the name of a branch, tag or commit",
		with(`"ref":"main:refs/heads/x"`): "is not the name of a branch, tag or commit",
		with(`"push_branch":"+main"`):     "is not the name of a branch",

		from("ext::sh -c true"):       "not a git URL",
		from("helper://host/app"):     "not a git URL",
		from("--upload-pack=x:y"):     "not a git URL",
		from("ssh://-oProxyCommand/"): "not a git URL",
		from("../app"):                "not a git URL",

		from("https://bot:" + secret + "@example.com/a"):              "repo holds a credential",
		from("https://" + secret + "@example.com/a"):                  "repo holds a credential",
		from("https://example.com/a?t=" + secret):                     "repo holds a credential",
		from("bot:" + secret + "@example.com:a"):                      "repo holds a credential",
		with(`"attach":["secret.txt"]`):                               "holds a credential",
		with(`"name":"` + secret + `"`):                               "holds a credential",
		with(`"env":["DEPLOY_TOKEN=another-dummy"]`):                  "holds a credential",
		with(`"check":"curl https://u:another-dummy@example.com"`):    "holds a credential",
		with(`"instructions":"ghp_` + strings.Repeat("x7", 18) + `"`): "holds a credential",
	} {
		orders, err := fleet.ReadOrders("specs", []byte(good+"\n\n"+line))
		if err == nil || orders != nil || !strings.Contains(err.Error(), "specs, line 3: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	for _, repo := range []string{"https://example.com/a.git", "ssh://git@example.com:2222/a", "ssh://[::1]/a", "git@example.com:team/a@2", "file:///srv/a"} {
		if _, err := fleet.ReadOrders("specs", []byte(from(repo))); err != nil {
			t.Errorf("%s: %v", repo, err)
		}
	}
}

func TestWorkerAdmits(t *testing.T) {
	withSeat := func(members string) string {
		return fmt.Sprintf(`{"seat":"coder","preset":%q}`, `{"seats":{"coder":{"low":{`+members+`}}}}`)
	}
	// Each spec has the lowest --max-access that runs it, if any does.
	for text, needs := range map[string]event.Access{
		`{"access":"read","trust_project":false,"only":["a"],"budget":1,"schema":{}}`: event.AccessRead,

		`{}`:                                       event.AccessWorkspace,
		`{"access":"full"}`:                        event.AccessFull,
		`{"check":"make"}`:                         event.AccessFull,
		`{"env":["A=b"]}`:                          event.AccessFull,
		`{"args":["--yolo"]}`:                      event.AccessFull,
		`{"writable":["/"]}`:                       event.AccessFull,
		`{"network":true}`:                         event.AccessFull,
		`{"trust_project":true}`:                   event.AccessFull,
		`{"check":"make","check_access":"full"}`:   event.AccessFull,
		`{"allow_net":["registries"]}`:             event.AccessFull,
		`{"readable":["/etc"]}`:                    event.AccessFull,
		`{"sandbox":"agent"}`:                      event.AccessFull,
		`{"sandbox":"reins"}`:                      event.AccessWorkspace,
		withSeat(`"agent":"claude"`):               event.AccessWorkspace,
		withSeat(`"fallback":[{"access":"full"}]`): event.AccessFull,
		withSeat(`"wrapper":"/bin/sh"`):            "",
		`{"access":"root"}`:                        "",
		`{"prompt_file":"/a"}`:                     "",
		`{"attach":["/a"]}`:                        "",
		`{"schema":"/a"}`:                          "",
		`{"rehearse":"/a"}`:                        "",
		`{"preset":"mixed"}`:                       "",
		`{"resume":"last"}`:                        "",
		`{"dir":"/"}`:                              "",
	} {
		var spec runner.Spec
		if err := json.Unmarshal([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if text == `{"check":"make"}` && sandbox.Unavailable() == "" {
			needs = event.AccessWorkspace
		}
		want := false
		for _, limit := range []event.Access{event.AccessRead, event.AccessWorkspace, event.AccessFull} {
			want = want || limit == needs
			if err := fleet.Admit(spec, fleet.Source{Repo: "/a"}, limit); (err == nil) != want {
				t.Errorf("%s with --max-access %s: got %v", text, limit, err)
			}
		}
	}
	if fleet.Admit(runner.Spec{}, fleet.Source{Repo: "ext::sh"}, event.AccessFull) == nil {
		t.Error("a worker took a URL that runs a command")
	}
	if fleet.Admit(runner.Spec{Access: event.AccessRead}, fleet.Source{Repo: "/a", PushBranch: "b"}, event.AccessRead) == nil {
		t.Error("a read-only worker took a push")
	}
}

func TestBranchNamesAreGits(t *testing.T) {
	pieces := strings.Split(`a a a b b é / / - . .lock @ { + : ^ ~ * \ HEAD`, " ")
	names := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5)
	for seed := range 100 {
		name := strings.Join(names.Example(seed), "")
		want := exec.Command("git", "check-ref-format", "refs/heads/"+name).Run() == nil && !strings.ContainsAny(name[:1], "-+") && name != "HEAD" && name != "@"
		if err := fleet.Admit(runner.Spec{}, fleet.Source{Repo: "/a", PushBranch: name}, event.AccessFull); (err == nil) != want {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestAnOptionThatNeedsGitIsAcceptedWithoutACheckout(t *testing.T) {
	if _, err := fleet.ReadOrders("specs", []byte(`{"repo":"/srv/app.git","prompt":"x","agent":"claude","best_of":["claude","codex"],"only":["src"]}`)); err != nil {
		t.Error(err)
	}
}
