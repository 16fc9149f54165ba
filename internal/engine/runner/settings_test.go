package runner_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/runner"
)

// A checkout is a new repository, and a runner that reads its settings and the user's.
type checkout struct {
	*runner.Runner
	t    *testing.T
	root string
}

func newCheckout(t *testing.T) checkout {
	t.Helper()
	c := checkout{Runner: openRunner(t), t: t}
	c.root = c.CheckoutOf(shellAgent(t))
	c.Settings = true
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	return c
}

// write saves the checkout's settings and the user's.
func (c checkout) write(own, user string) {
	c.t.Helper()
	for path, text := range map[string]string{
		filepath.Join(c.root, runner.CheckoutSettings):                   own,
		filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "reins/config.yaml"): user,
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			c.t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			c.t.Fatal(err)
		}
	}
}

// inForce returns the values that a spec gets, as "KEY=JSON" in order of their keys.
func (c checkout) inForce(spec string) (string, error) {
	settings, err := c.Explain(decode(c.t, spec, runner.Spec{Dir: c.root}))
	var pairs []string
	for _, s := range settings {
		if s.Key != "dir" {
			pairs = append(pairs, fmt.Sprintf("%s=%s", s.Key, s.Value))
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " "), err
}

func (c checkout) trust() {
	c.t.Helper()
	if _, err := c.Trust(c.root); err != nil {
		c.t.Fatal(err)
	}
}

func untrusted(err error, key string) bool {
	return err != nil && event.CauseOf(err, "").ExitCode() == 2 && strings.Contains(err.Error(), "is not trusted") && strings.Contains(err.Error(), key+" (line ")
}

// The lists here do not come from the table, so that a new row cannot excuse itself.
func TestNoKeyOfACheckoutWidensARunUntilItIsTrusted(t *testing.T) {
	c := newCheckout(t)
	narrowing := []string{"only", "protect", "expect_changes", "worktree", "max_turns", "max_tokens", "budget"}
	for _, o := range option.Table {
		text := sample(t, o) // JSON is YAML too.
		c.write(text, "")
		spec := runner.Spec{Prompt: "touch ran", Dir: c.root}
		if o.Has(option.Narrows) && slices.Contains(narrowing, o.Key) {
			if got, err := c.inForce("{}"); err != nil || !strings.HasPrefix(got, o.Key+"=") {
				t.Errorf("%s gave %s, %v", text, got, err)
			}
			continue
		}
		result, runErr := c.Run(t.Context(), spec, runner.Options{})
		_, submitErr := c.Submit([]runner.Spec{spec}, runner.Origin{})
		for _, err := range []error{runErr, c.Check(spec), submitErr} {
			refused := untrusted(err, o.Key) || o.Has(option.PerRun) && err != nil && strings.Contains(err.Error(), "line 1: "+o.Key+" belongs to one run")
			refused = refused || o.Has(option.UserOnly) && err != nil && strings.Contains(err.Error(), "a checkout cannot set "+o.Key)
			if !refused || result.Job != nil {
				t.Errorf("%s gave %v", text, err)
			}
		}
		if !o.Has(option.PerRun | option.UserOnly) {
			c.trust()
			needs := map[string]string{"base": `"worktree": true`, "fix": `"check": "true"`}
			got, err := c.inForce("{" + needs[o.Key] + "}")
			namesNoAgent := slices.Contains([]string{"agent", "dialect", "preset", "seat"}, o.Key) && !untrusted(err, o.Key) // Its sample does not exist.
			if err != nil && !namesNoAgent || !strings.Contains(got, o.Key+"=") {
				t.Errorf("once trusted, %s gave %s, %v", text, got, err)
			}
		}
	}
}

func TestACheckoutNarrowsOnlyWithinWhatTheUserAllows(t *testing.T) {
	c := newCheckout(t)
	for _, test := range []struct {
		own, user string
		free      bool
	}{
		{"access: read", "access: full", true},
		{"access: workspace", "", false},
		{"timeout: 1h", "", true},
		{"timeout: 61m", "", false},
		{"timeout: 2h", "timeout: 3h", true},
		{"timeout: 20m", "timeout: 10m", false},
		{"idle_timeout: 5m", "", true},
		{"idle_timeout: 16m", "", false},
		{"max_repeats: 5", "", true},
		{"max_repeats: 50", "", false},
		{"budget: 2", "budget: 2.5", true},
		{"budget: 3", "budget: 2.5", false},
		{"max_turns: 9", "max_turns: 5", false},
		{"worktree: false", "worktree: true", false},
		{"expect_changes: false", "expect_changes: true", false},
		{"only: ['**']", "only: [docs]", false},
		{"only: [src, .reins]", "", false},
		{"protect: [a]", "protect: [b]", true},
	} {
		c.write(test.own, test.user)
		key, _, _ := strings.Cut(test.own, ":")
		if _, err := c.inForce("{}"); test.free && err != nil || !test.free && !untrusted(err, key) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestTrustCoversWhatAKeyLeadsTo(t *testing.T) {
	c := newCheckout(t)
	const trusted = "writable: [out]\npreset: team.json\n"
	for change, do := range map[string]func() error{
		"a value":           func() error { c.write(strings.Replace(trusted, "out", "/", 1), ""); return nil },
		"a new key":         func() error { c.write(trusted+"network: true", ""); return nil },
		"a path to a link":  func() error { return os.Symlink(t.TempDir(), filepath.Join(c.root, "out")) },
		"the file it names": func() error { return os.WriteFile(filepath.Join(c.root, "team.json"), []byte(t.TempDir()), 0o600) },
		"revoking":          func() error { return c.Distrust(c.root) },
	} {
		c.write(trusted, "")
		c.trust()
		c.write("# Comments, order and narrowing keys are free.\npreset: 'team.json'\nprotect: [a]\nwritable:\n- out\n", "")
		if got, err := c.inForce("{}"); untrusted(err, "writable") || !strings.Contains(got, "writable=") { // The file is no preset.
			t.Fatal(got, err)
		}
		if err := do(); err != nil {
			t.Fatal(err)
		}
		if _, err := c.inForce("{}"); !untrusted(err, "writable") {
			t.Errorf("%s: %v", change, err)
		}
	}
}

func TestPrecedence(t *testing.T) {
	c := newCheckout(t)
	for _, test := range []struct{ spec, own, user, want string }{
		{`{"model": "a"}`, "model: b\neffort: low", "model: c\neffort: high\nmax_turns: 3", `effort="low" max_turns=3 model="a"`},
		{`{"protect": ["a"], "only": ["a"]}`, "protect: [b, a]\nonly: [b]", "protect: [c]", `only=["a"] protect=["c","b","a"]`},
		{`{"worktree": false}`, "worktree: true\nbase: main", "worktree: true", `worktree=false`},
		{`{}`, "pr: true\nbase: main", "", `base="main" pr=true`},
		{`{}`, "commit: false\ncheck:\nonly: []", "commit: true\ncheck: 'true'", `check="true" commit=false`},
		// What was chosen for another agent, access or network stays behind.
		{`{"agent": "codex"}`, "", "agent: claude\nmodel: opus\nargs: [-x]", `agent="codex"`},
		{`{}`, "agent: codex", "agent: claude\nmodel: opus", `agent="codex"`},
		{`{"agent": "claude"}`, "", "agent: claude\nmodel: opus", `agent="claude" model="opus"`},
		{`{"preset": "mixed"}`, "", "agent: claude\nmodel: opus", `preset="mixed"`},
		{`{"allow_net": ["a.test"]}`, "network: true", "", `allow_net=["a.test"]`},
		{`{"network": false}`, "", "allow_net: [registries]", `network=false`},
		{`{"access": "full"}`, "", "sandbox: reins", `access="full"`},
		{`{"access": "read"}`, "check: make\nexpect_changes: true\nsetup: make", "network: true\nwritable: [/tmp]", `access="read"`},
		{`{"preset": "mixed", "seat": "reviewer"}`, "timeout: 50m", "access: full\nnetwork: true", `preset="mixed" seat="reviewer"`},
		{`{"preset": "mixed"}`, "", "access: full\ntimeout: 2h", `access="full" preset="mixed" timeout="2h0m0s"`},
		{`{"no_config": true}`, "model: b", "effort: low", `no_config=true`},
	} {
		c.write(test.own, test.user)
		c.trust()
		if got, err := c.inForce(test.spec); err != nil || got != test.want {
			t.Errorf("%+v: got %s, %v", test, got, err)
		}
	}
}

func TestAQueuedJobKeepsTheSettingsOfItsSubmission(t *testing.T) {
	c := newCheckout(t)
	c.write("protect: [a]", "budget: 2")
	ids, err := c.Submit([]runner.Spec{{Prompt: "touch a", Dir: c.root, Access: event.AccessFull}}, runner.Origin{})
	if err != nil {
		t.Fatal(err)
	}
	c.write("check: untrusted", "budget: 0.01")
	if _, err := c.RunQueued(t.Context(), ids[0], runner.Options{}); event.CauseOf(err, "").Code != event.OutOfScope {
		t.Errorf("got %v", err)
	}
	var stored runner.Spec
	if j, err := c.Jobs.Get(ids[0]); err != nil || json.Unmarshal(j.Spec, &stored) != nil || stored.Budget != 2 {
		t.Errorf("the job has %s, %v", j.Spec, err)
	}
}

func TestAProgramGetsOnlyTheSettingsThatItNames(t *testing.T) {
	c := newCheckout(t)
	c.Settings = false
	c.write("model: b", "effort: low")
	for spec, want := range map[string]string{`{}`: "", fmt.Sprintf(`{"config": "%s/.reins/config.yaml"}`, c.root): `model="b"`} {
		if got, err := c.inForce(spec); err != nil || got != want {
			t.Errorf("%s: got %s, %v", spec, got, err)
		}
	}
}
