package wire_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
)

const secret = `Zq7"hunter\2-Xv9é-tail`

func byteList(text string) string {
	return strings.ReplaceAll(fmt.Sprintf("%d", []byte(text)), " ", ",")
}

// masked reads frames with secrets, and checks that no giveaway survives and that the transcript replays alike.
func masked(t *testing.T, dialect event.Dialect, frames, secrets list, giveaways ...string) reading {
	t.Helper()
	input := lines(frames...)
	r := read(t, wire.Config{Dialect: dialect, Secrets: secrets}, input, exit(0), nil)
	replayed := read(t, wire.Config{Dialect: dialect}, r.transcript, exit(0), nil)
	unmasked := read(t, wire.Config{Dialect: dialect}, input, exit(0), nil)
	sinks := lines(append(r.printed(), r.transcript, r.joined(event.SubText), replayed.joined(event.SubText), replayed.joined(event.SubThought))...)
	for _, giveaway := range giveaways {
		if strings.Contains(sinks, giveaway) {
			t.Fatalf("%q survives in:\n%.4000s", giveaway, sinks)
		}
	}
	for _, other := range []reading{replayed, unmasked} {
		equal(t, "cause", r.result.Attempts[0].Cause, other.result.Attempts[0].Cause)
		equal(t, "spend", r.result.Spend, other.result.Spend)
	}
	if dialect != event.Plain && json.Valid([]byte(frames[0])) {
		for line := range strings.Lines(r.transcript) {
			equal(t, "valid JSON: "+line, json.Valid([]byte(line)), true)
		}
	}
	return r
}

func TestSecretsAreMaskedEverywhere(t *testing.T) {
	q := quote(secret)
	for dialect, frames := range map[event.Dialect]list{
		event.Claude: {
			system("init", `"session_id":`+q+`,"model":`+q+`,"apiKeySource":`+q), says(secret), uses("t", "Bash", `{"command":`+quote(strings.Repeat("x", 88)+secret)+`,`+q+`:1}`),
			returns("t", quote(strings.Repeat("x", 4084)+secret)), system("task_started", `"task_id":"a","description":`+q), frame("new", `"nested":`+quote(q)),
			`{"type":` + q + `}`, answer(secret), system("task_updated", `"task_id":"a","patch":{"status":"killed"}`),
		},
		event.GrokMessages: {returns("t", quote(`{"type":"Bash","output":`+byteList("<"+secret+">")+`,"output_for_prompt":`+q+`}`)), errorFrame(secret)},
		event.Grok:         {frame("tool_call_update", `"status":"completed","rawOutput":{"output":`+byteList(secret)+`}`), grokText(secret), grokEnd("end_turn")},
		event.Codex:        {errorFrame(secret), item("completed", "command_execution", `"command":`+q), turnFailed(secret)},
		event.Plain:        {"key: " + secret, `{"kind":"error","errorKind":` + q + `,"message":` + q + `}`},
	} {
		t.Run(string(dialect), func(t *testing.T) {
			masked(t, dialect, frames, list{secret}, "hunter", strings.Trim(byteList("hunter"), "[]")).validate(t)
		})
	}
}

func TestStandardErrorIsMaskedBeforeItIsCut(t *testing.T) {
	ending := wire.Ending{ExitCode: 1, Stderr: secret + strings.Repeat("x", 4090)}
	r := read(t, wire.Config{Dialect: event.Codex, Secrets: list{secret}}, "", ending, nil)
	equal(t, "leak", strings.Contains(lines(r.printed()...), "tail"), false)
}

func TestMaskingChangesNoVerdict(t *testing.T) {
	words := list{"end_turn", "stopReason", "is_error", "error_max_turns", "12345678", "input_tokens", "turn.completed", `":"success`}
	usage := `"usage":{"input_tokens":12345678}`
	masked(t, event.Grok, list{grokEnd("end_turn", usage)}, words)
	masked(t, event.Claude, list{apiError("x", usage)}, words)
	masked(t, event.Claude, list{result("error_max_turns")}, words)
	masked(t, event.Codex, list{turnCompleted}, words)
	r := masked(t, event.Claude, list{answer("the pin is 12345678")}, words, "12345678")
	equal(t, "answer", *r.result.FinalMessage, "the pin is [masked]")

	const wording = "Too Many Requests"
	config := wire.Config{Secrets: list{wording}}
	runAll(t, event.Codex, []scenario{
		{name: "an error frame", config: config, frames: list{errorFrame(wording)}, ending: exit(1), want: want{"cause.code": "rate_limit", "cause.message": "[masked]"}},
		{name: "standard error", config: config, ending: wire.Ending{ExitCode: 1, Stderr: wording}, want: want{"cause.code": "rate_limit", "cause.message": "[masked]"}},
	})
}

func TestASecretOfSeveralLines(t *testing.T) {
	frames := list{"before", "first-half-of-it", "second-half-of-it", "after"}
	for _, dialect := range []event.Dialect{event.Plain, event.Claude} {
		r := masked(t, dialect, frames, list{frames[1] + "\n" + frames[2]}, "half")
		equal(t, "transcript", r.transcript, "before\n[masked]\nafter\n")
	}
}

func TestNoSecretSurvivesAnySplit(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	token := "ghp_" + strings.Repeat("aB3dE9", 6)
	for range 150 {
		var pieces list
		for rest := []rune("say " + secret + ", Zq7 and " + token + " " + secret); len(rest) > 0; {
			n := min(len(rest), 1+rng.IntN(1+rng.IntN(30)))
			pieces, rest = append(pieces, string(rest[:n])), rest[n:]
		}
		split := func(wrap func(string) string, last string) (frames list) {
			for _, piece := range pieces {
				if frames = append(frames, wrap(piece)); rng.IntN(5) == 0 {
					frames = append(frames, frame("ping"))
				}
			}
			return append(frames, last)
		}
		giveaways := list{"hunter", "tail", "aB3dE9"}
		r := masked(t, event.Grok, split(grokText, grokEnd("end_turn")), list{secret}, giveaways...)
		equal(t, "answer", *r.result.FinalMessage, "say [masked], Zq7 and [masked] [masked]")
		equal(t, "marks", strings.Count(r.joined(event.SubText), "[masked]"), 3)
		masked(t, event.Claude, split(func(s string) string { return streams("thinking_delta", "thinking", s) }, answer("ok")), list{secret}, giveaways...)

		// Tool input gives no events, so read it back as text.
		r = masked(t, event.Claude, split(func(s string) string { return streams("input_json_delta", "partial_json", s) }, answer("ok")), list{secret})
		asText := strings.NewReplacer("input_json_delta", "text_delta", "partial_json", "text").Replace(r.transcript)
		masked(t, event.Claude, strings.Split(strings.TrimSpace(asText), "\n"), nil, giveaways...)
	}
}

func TestFragmentsAreHeldOnlyWhileInDoubt(t *testing.T) {
	r := open(t, wire.Config{Dialect: event.Grok, Secrets: list{"swordfish-42"}})
	for _, step := range []struct{ line, want string }{
		{grokText("a swo"), "a swo"},
		{grokText("rd"), ""},
		{grokText(" fight, a sword"), ""},
		{frame("usage", tokens), "rd| fight, a sword|534 tokens"},
		{grokText("fish-42."), "[masked]."},
	} {
		equal(t, step.line, strings.Join(reading{events: r.Feed([]byte(step.line + "\n"))}.lines(func(e event.Event) string { return e.Text }), "|"), step.want)
	}
}

func TestAKeyInAListOfLines(t *testing.T) {
	body := strings.Repeat("MIIEvQIB", 8)
	patch := quote(list{"+-----BEGIN PRIVATE KEY-----", "+" + body, "+" + body, "+dGFpbA==", "+-----END PRIVATE KEY-----"})
	edited := frame("user", `"tool_use_result":{"structuredPatch":[{"lines":`+patch+`}]}`)
	masked(t, event.Claude, list{edited, answer("ok")}, nil, "MIIE", "dGFpbA")
}

func TestASecretThatShellQuotingSplits(t *testing.T) {
	command := `"id":"c","command":` + quote(`/bin/bash -lc "login 'hunter"'$battery'"'"`)
	frames := list{item("started", "command_execution", command), item("completed", "command_execution", command), turnCompleted}
	r := masked(t, event.Codex, frames, list{"hunter$battery"}, "hunter", "battery")
	equal(t, "progress", r.events[0].Progress, "$ login '[masked]'")
}

func TestAnAmendedResultIsMasked(t *testing.T) {
	ending := wire.Ending{Amend: func(result *event.Result) {
		result.Fail(event.Failf(event.UsageLimit, "no quota for %s", secret))
		result.Warnings = append(result.Warnings, secret)
	}}
	r := read(t, wire.Config{Dialect: event.Codex, Secrets: list{secret}}, lines(turnCompleted), ending, nil)
	equal(t, "leak", strings.Contains(lines(r.printed()...), "hunter"), false)
}

func TestASecretThatAnotherEventInterrupts(t *testing.T) {
	for _, whole := range (list{"correct-horse-battery-staple", "AIza" + strings.Repeat("horse", 7)}) {
		aside := frame("assistant", `"parent_tool_use_id":"sub","message":{"content":[{"type":"text","text":"hm"}]}`)
		frames := list{streams("text_delta", "text", "it is "+whole[:24]), aside, streams("text_delta", "text", whole[24:]+", I think"), answer("ok")}
		r := masked(t, event.Claude, frames, list{"correct-horse-battery-staple"}, "horse")
		equal(t, "text", r.joined(event.SubText), "it is [masked]hm[masked], I think")
	}
}
