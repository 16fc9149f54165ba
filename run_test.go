package reins_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/harness"
)

const killedWork = `init; task b1 "go test"; task b2 "npm build"; result waiting; taskend b2 stopped; taskend b1 stopped`

func reasons(result reins.Result) string {
	var list []string
	for _, attempt := range result.Attempts {
		list = append(list, string(attempt.Reason))
	}
	return strings.Join(list, " ")
}

func TestKilledWorkGetsOneResume(t *testing.T) {
	t.Parallel()
	agent := claude(killedWork, `init; result finished 0.75`)
	result, _ := run(t.Context(), t, agent, reins.Spec{Model: "m", Budget: 2})
	if message(result) != "finished" || reasons(result) != "start resume" || len(result.KilledWork) > 0 {
		t.Fatalf("got %+v", result)
	}
	if cost := *result.Spend.CostUSD; cost != 0.75 {
		t.Errorf("the cost is %v; want the session's total of 0.75, counted once", cost)
	}
	resume := agent.requests[1]
	if resume.Resume != "s1" || resume.Model != "m" || resume.Access != event.AccessWorkspace || resume.Budget != 1.75 {
		t.Errorf("the Resume has the session %q, model %q, access %q and budget %v", resume.Resume, resume.Model, resume.Access, resume.Budget)
	}
	if !strings.Contains(resume.Prompt, "1. npm build\n2. go test\n") || !strings.Contains(resume.Prompt, "foreground") {
		t.Errorf("its prompt is %q", resume.Prompt)
	}
}

func TestWhenThereIsNoFurtherResume(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		agent   *shell
		spec    reins.Spec
		reasons string
		code    event.Code
		warned  bool
	}{
		"killed work again": {agent: claude(killedWork), reasons: "start resume", warned: true},
		"no session id":     {agent: claude(strings.TrimPrefix(killedWork, "init;")), reasons: "start", warned: true},
		"a bad exit":        {agent: claude(killedWork + "; exit 1"), reasons: "start", code: event.AgentError},
		"a failed turn": {
			agent:   claude(`init; task b1 x; echo '{"type":"result","subtype":"error_during_execution"}'; taskend b1 stopped`),
			reasons: "start", code: event.AgentError,
		},
		"a failed Resume": {agent: claude(killedWork, `exit 0`), reasons: "start resume", code: event.Incomplete},
		"no budget left":  {agent: claude(killedWork), spec: reins.Spec{Budget: 0.25}, reasons: "start", code: event.Budget},
		"Grok":            {agent: &shell{dialect: event.GrokMessages, scripts: []string{killedWork}}, reasons: "start"},
	} {
		t.Run(name, func(t *testing.T) {
			result, _ := run(t.Context(), t, c.agent, c.spec)
			warned := slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.Contains(w, "npm build; go test") })
			if reasons(result) != c.reasons || code(result) != c.code || warned != c.warned {
				t.Errorf("got the attempts %q, the cause %v and the warnings %q", reasons(result), result.Cause, result.Warnings)
			}
			if name != "no session id" && (result.SessionID == nil || *result.SessionID != "s1") {
				t.Errorf("the session id is lost")
			}
		})
	}
}

func TestALockedOutAgentIsStartedAgain(t *testing.T) {
	t.Parallel()
	const locked = `echo 'Error: failed to open state: (code: 5) database is locked' >&2; exit 1`
	for name, c := range map[string]struct {
		scripts []string
		reasons string
		code    event.Code
		cost    float64
	}{
		"once":               {[]string{locked, `init; result ok`}, "start retry", "", 0.25},
		"for good":           {[]string{locked}, "start retry retry retry", event.Busy, 0},
		"in its Resume":      {[]string{killedWork, locked, `init; result ok 0.75`}, "start resume retry", "", 0.75},
		"after it has begun": {[]string{`init; result ok; ` + locked}, "start", event.Busy, 0.25},
	} {
		t.Run(name, func(t *testing.T) {
			result, _ := run(t.Context(), t, claude(c.scripts...), reins.Spec{Budget: 1})
			if reasons(result) != c.reasons || code(result) != c.code || *cmp.Or(result.Spend.CostUSD, new(0.0)) != c.cost {
				t.Errorf("got the attempts %q, the cause %v and the spend %+v", reasons(result), result.Cause, result.Spend)
			}
		})
	}
}

func TestSchema(t *testing.T) {
	t.Parallel()
	const (
		good   = `init; result '{\"n\":1}'`
		fenced = "init; result '```json\\n{\\\"n\\\":1}\\n```'"
		wrong  = `init; result '{\"n\":\"one\"}'`
		prose  = `init; result 'It is 1.'`
	)
	for name, c := range map[string]struct {
		scripts []string
		reasons string
		code    event.Code
	}{
		"valid":                    {[]string{good}, "start", ""},
		"in a code fence":          {[]string{fenced}, "start", ""},
		"valid at the second try":  {[]string{wrong, good}, "start retry", ""},
		"never JSON":               {[]string{prose}, "start retry", event.BadOutput},
		"never valid":              {[]string{wrong}, "start retry", event.BadOutput},
		"valid after killed work":  {[]string{killedWork, prose, good}, "start resume retry", ""},
		"a failure is not retried": {[]string{`init`}, "start", event.Incomplete},
	} {
		t.Run(name, func(t *testing.T) {
			agent := claude(c.scripts...)
			result, _ := run(t.Context(), t, agent, reins.Spec{Schema: []byte(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)})
			if reasons(result) != c.reasons || code(result) != c.code || c.code == "" && message(result) != `{"n":1}` {
				t.Errorf("got the attempts %q, %q and %q", reasons(result), code(result), message(result))
			}
			for i, request := range agent.requests {
				if !strings.Contains(request.Prompt, `"required":["n"]`) || (request.Resume == "s1") != (i > 0) {
					t.Errorf("attempt %d resumes %q with the prompt %q", i+1, request.Resume, request.Prompt)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		spec reins.Spec
		exit int
	}{
		"the prompt is empty":     {reins.Spec{Prompt: " \n"}, 2},
		"unknown access level":    {reins.Spec{Access: "root"}, 2},
		"no such file":            {reins.Spec{Dir: "/no/such/folder"}, 2},
		"is not a folder":         {reins.Spec{Dir: "/dev/null"}, 2},
		"is not KEY=VALUE":        {reins.Spec{Env: []string{"hunter2"}}, 2},
		"not a positive number":   {reins.Spec{Budget: -1}, 2},
		"starts with a dash":      {reins.Spec{Resume: "--last"}, 2},
		"schema is not usable":    {reins.Spec{Schema: []byte(`{"type":`)}, 2},
		`the type "int"`:          {reins.Spec{Schema: []byte(`{"properties":{"n":{"type":"int"}}}`)}, 2},
		"draft-04":                {reins.Spec{Schema: []byte(`{"$schema":"http://json-schema.org/draft-04/schema#"}`)}, 2},
		"cannot enforce read":     {reins.Spec{Access: event.AccessRead}, 3},
		"cannot honour --effort":  {reins.Spec{Effort: "high"}, 3},
		"cannot honour --network": {reins.Spec{Network: true}, 3},
		"a permission callback":   {reins.Spec{OnPermission: func(reins.Permission) bool { return true }}, 3},
	} {
		t.Run(want, func(t *testing.T) {
			agent := claude(`init; result ok`)
			result, _ := run(t.Context(), t, agent, c.spec)
			if result.ExitCode != c.exit || !strings.Contains(message(result), want) || len(agent.requests) > 0 {
				t.Errorf("got exit %d and %q after %d attempts", result.ExitCode, message(result), len(agent.requests))
			}
		})
	}
}

func TestAMissingProgramSpendsNothing(t *testing.T) {
	t.Parallel()
	result, _ := run(t.Context(), t, harness.Custom{Argv: []string{"/no/such/agent"}}, reins.Spec{Access: event.AccessFull})
	if code(result) != event.NotInstalled || !result.Spend.Complete || result.Spend.Tokens() != 0 {
		t.Errorf("got %v and %+v", result.Cause, result.Spend)
	}
}

func TestSecretsOfTheEnvironmentAreMasked(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	for _, script := range []string{`init; say "$DB_PASSWORD"; result "it is $DB_PASSWORD"`, `init; echo "bad $DB_PASSWORD" >&2; exit 1`} {
		result, events := run(t.Context(), t, claude(script), reins.Spec{Env: []string{"DB_PASSWORD=" + secret}})
		text, err := json.Marshal(events)
		if err != nil || strings.Contains(string(text), secret) || !strings.Contains(message(result), "[masked]") {
			t.Errorf("got %v and %s", err, text)
		}
	}
}

func TestHandleCancelsAndWaits(t *testing.T) {
	t.Parallel()
	working := make(chan struct{})
	handle := reins.Start(t.Context(), claude(`init; sleep 600`), reins.Spec{Prompt: "go", Dir: t.TempDir(), OnEvent: func(e reins.Event) {
		if e.Seq == 1 {
			close(working)
		}
	}})
	<-working
	handle.Cancel()
	for range 2 {
		if result, err := handle.Wait(); err == nil || code(result) != event.CancelledRun || len(result.Attempts) != 1 {
			t.Errorf("got %v after %d attempts", err, len(result.Attempts))
		}
	}
}
