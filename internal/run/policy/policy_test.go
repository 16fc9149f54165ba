package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/run/policy"
)

var backoff = policy.Backoff{First: 5 * time.Second, Max: time.Minute}

// An answer is how a try ends. Its reset is counted from that moment.
type answer struct {
	code  event.Code
	reset time.Duration
}

func (a answer) cause() *event.Cause {
	if a.code == "" {
		return nil
	}
	cause := &event.Cause{Code: a.code}
	if a.reset != 0 {
		cause.RetryAt = new(time.Now().Add(a.reset))
	}
	return cause
}

// follow does as the policy says, and returns the code of the outcome.
func follow(f *policy.Fallback, try func(seat int) answer) (outcome event.Code) {
	for {
		choice := f.Next(time.Now())
		if choice.Seat == policy.None {
			return outcome
		}
		if !choice.Until.IsZero() {
			time.Sleep(time.Until(choice.Until))
		}
		got := try(choice.Seat)
		verdict := f.Record(choice.Seat, got.cause(), time.Now())
		if !verdict.Ignore {
			outcome = got.code
		}
		if !verdict.Again {
			return outcome
		}
	}
}

func TestFallbackAndWaiting(t *testing.T) {
	ok, outage, signedOut := answer{}, answer{code: event.Unavailable}, answer{code: event.Auth}
	hour := answer{event.UsageLimit, time.Hour}
	for _, test := range []struct {
		name string
		wait time.Duration
		// seats has each seat's answers. The last one repeats.
		seats [][]answer
		// recalled is a limit that another run met on the first seat.
		recalled answer
		// want lists each try's seat and time, and then the outcome.
		want string
	}{
		{name: "no wait, no second try", seats: [][]answer{{outage}}, want: "0@0s unavailable"},
		{name: "a failure is final", wait: time.Hour, seats: [][]answer{{{code: event.AgentError}}, {ok}}, want: "0@0s agent_error"},
		{name: "a fallback starts at once", seats: [][]answer{{hour}, {ok}}, want: "0@0s 1@0s"},
		{name: "a reset is waited for", wait: 2 * time.Hour, seats: [][]answer{{hour, ok}}, want: "0@0s 0@1h0m1s"},
		{name: "unless it is too far off", wait: time.Hour, seats: [][]answer{{hour}}, want: "0@0s usage_limit"},
		{name: "the earliest reset wins", wait: 2 * time.Hour, seats: [][]answer{{hour}, {{event.RateLimit, time.Minute}, ok}}, want: "0@0s 1@0s 1@1m1s"},
		{name: "an outage outlasts the wait", wait: 16 * time.Second, seats: [][]answer{{outage}}, want: "0@0s 0@5s 0@15s 0@16s unavailable"},
		{
			name: "a limit outlasts its reset", wait: 3 * time.Minute, seats: [][]answer{{{event.UsageLimit, -2 * time.Minute}}},
			want: "0@0s 0@5s 0@15s 0@35s 0@1m15s 0@2m15s 0@3m0s usage_limit",
		},
		{
			name: "a reset that keeps moving backs off", wait: 20 * time.Second, seats: [][]answer{{{event.RateLimit, time.Second}}},
			want: "0@0s 0@2s 0@12s 0@20s rate_limit",
		},
		{name: "credit is not waited for", wait: time.Hour, seats: [][]answer{{{code: event.Credit}}}, want: "0@0s credit"},
		{name: "a signed-out fallback hides no limit", seats: [][]answer{{hour}, {signedOut}}, want: "0@0s 1@0s usage_limit"},
		{name: "a seat that is signed out later says so", wait: 2 * time.Hour, seats: [][]answer{{hour, signedOut}}, want: "0@0s 0@1h0m1s auth"},
		{name: "a fallback that refuses is passed", seats: [][]answer{{hour}, {{code: event.Unsupported}}, {ok}}, want: "0@0s 1@0s 2@0s"},
		{name: "the first seat's refusal is final", seats: [][]answer{{{code: event.Unsupported}}, {ok}}, want: "0@0s unsupported"},
		{name: "a known limit is skipped", recalled: hour, seats: [][]answer{{ok}, {ok}}, want: "1@0s"},
		{name: "and tried when nothing is left", recalled: hour, seats: [][]answer{{ok}, {signedOut}}, want: "1@0s 0@0s"},
		{name: "or waited for", wait: time.Hour, recalled: hour, seats: [][]answer{{ok}}, want: "0@1h0m0s"},
		{name: "unless its end is a guess", wait: time.Hour, recalled: answer{code: event.UsageLimit}, seats: [][]answer{{ok}}, want: "0@0s"},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				f := &policy.Fallback{Seats: make([]policy.Seat, len(test.seats)), Backoff: backoff, Wait: test.wait}
				if cause := test.recalled.cause(); cause != nil {
					f.Recall(0, *cause, policy.LimitEnd(*cause, began))
				}
				got := ""
				outcome := follow(f, func(seat int) answer {
					got += fmt.Sprintf("%d@%v ", seat, time.Since(began))
					answers := test.seats[seat]
					if len(answers) > 1 {
						test.seats[seat] = answers[1:]
					}
					return answers[0]
				})
				if got = strings.TrimSpace(got + string(outcome)); got != test.want {
					t.Errorf("got  %s\nwant %s", got, test.want)
				}
			})
		})
	}
}

func TestNoVendorIsFloodedAndNoWaitOverruns(t *testing.T) {
	codes := []event.Code{event.RateLimit, event.UsageLimit, event.Unavailable, event.Credit}
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
			f := &policy.Fallback{Seats: make([]policy.Seat, 1+random.IntN(3)), Backoff: backoff, Wait: upTo(10 * time.Minute)}
			began := time.Now()
			var worked time.Duration
			tries := map[int]int{}
			outcome := follow(f, func(seat int) answer {
				took := upTo(time.Second)
				time.Sleep(took)
				worked += took
				tries[seat]++
				// Five tries reach the longest rest, and one comes when the wait runs out.
				if most := 6 + int(time.Since(began)/backoff.Max); tries[seat] > most {
					t.Fatalf("seed %d: %d tries in %v", seed, tries[seat], time.Since(began))
				}
				return answer{codes[random.IntN(len(codes))], upTo(2*time.Minute) - time.Minute}
			})
			if waited := time.Since(began) - worked; waited > f.Wait || waited != f.Waited || !outcome.Temporary() {
				t.Errorf("seed %d: waited %v of %v, counted %v, and ended with %q", seed, waited, f.Wait, f.Waited, outcome)
			}
		})
	}
}

func TestCaps(t *testing.T) {
	paid := event.Attempt{Turns: 2, Spend: event.Spend{CostUSD: new(1.0), OutputTokens: new(int64(10)), Complete: true}}
	free := event.Attempt{Spend: event.Spend{Complete: true}}
	unknown := event.Attempt{}
	for name, test := range map[string]struct {
		caps, left policy.Caps
		attempts   []event.Attempt
		code       event.Code
	}{
		"none":                  {attempts: []event.Attempt{paid, unknown}},
		"some left":             {caps: policy.Caps{Turns: 5, Tokens: 25, Budget: 3}, attempts: []event.Attempt{paid, free, paid}, left: policy.Caps{Turns: 1, Tokens: 5, Budget: 1}},
		"no turn left":          {caps: policy.Caps{Turns: 2}, attempts: []event.Attempt{paid}, code: event.MaxTurns},
		"no token left":         {caps: policy.Caps{Tokens: 10}, attempts: []event.Attempt{paid}, code: event.Budget},
		"no money left":         {caps: policy.Caps{Budget: 1}, attempts: []event.Attempt{paid}, code: event.Budget},
		"an unknown cost":       {caps: policy.Caps{Budget: 9}, attempts: []event.Attempt{unknown}, code: event.Budget},
		"even beside known one": {caps: policy.Caps{Budget: 9}, attempts: []event.Attempt{paid, unknown}, code: event.Budget},
	} {
		left, cause := test.caps.Left(test.attempts)
		if left != test.left || (cause == nil) != (test.code == "") || cause != nil && cause.Code != test.code {
			t.Errorf("%s: got %+v, %v", name, left, cause)
		}
	}
}
