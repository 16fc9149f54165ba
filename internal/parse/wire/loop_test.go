package wire_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
)

// A toolUse is a call and its result, as frames of one dialect.
type toolUse struct {
	start, end string
	takes      time.Duration
}

func claudeUse(name, input, output string) toolUse {
	return toolUse{
		start: `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"` + name + `","input":` + input + `}]}}`,
		end:   `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"` + output + `"}]}}`,
	}
}

func bash(command, output string) toolUse {
	return claudeUse("Bash", fmt.Sprintf(`{"command":%q,"description":"try %d"}`, command, rand.Int()), output)
}

// callsUntilStuck returns how many of 100 calls are made before the reader finds a loop, or 0.
func callsUntilStuck(t *testing.T, dialect event.Dialect, use func(i int) toolUse) (calls int, cause *event.Cause) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, wire.Config{Dialect: dialect, MaxRepeats: 10})
		for i := 0; i < 100 && cause == nil; i++ {
			u := use(i)
			r.Feed([]byte(u.start + "\n"))
			time.Sleep(u.takes)
			scanAndTake(t, r, []byte(u.end+"\n"), io.Discard)
			time.Sleep(time.Minute) // The model's own time does not count.
			if cause = r.State().Stuck; cause != nil {
				calls = i + 1
			}
		}
	})
	return calls, cause
}

func TestLoops(t *testing.T) {
	cycle := func(length int, takes time.Duration) func(int) toolUse {
		return func(i int) toolUse {
			u := bash(fmt.Sprint("make ", i%length), "failed")
			u.takes = takes
			return u
		}
	}
	long := strings.Repeat("x", 50_000)
	for name, c := range map[string]struct {
		dialect event.Dialect
		use     func(int) toolUse
		calls   int
	}{
		"one call":             {event.Claude, cycle(1, 0), 11},
		"five calls":           {event.Claude, cycle(5, time.Second), 55},
		"six calls":            {event.Claude, cycle(6, 0), 0},
		"almost polling":       {event.Claude, cycle(1, 9*time.Second), 11},
		"polling":              {event.Claude, cycle(1, 10*time.Second), 0},
		"polling in two":       {event.Claude, cycle(2, 5*time.Second), 0},
		"new results":          {event.Claude, func(i int) toolUse { return bash("make", fmt.Sprint(i)) }, 0},
		"a long result":        {event.Claude, func(int) toolUse { return bash("make", long) }, 11},
		"new ends":             {event.Claude, func(i int) toolUse { return bash("make", fmt.Sprint(long, 100+i)) }, 0},
		"a serial number":      {event.Claude, func(i int) toolUse { return bash("make", fmt.Sprintf("no <shellId: %d completed>", i)) }, 11},
		"a break now and then": {event.Claude, func(i int) toolUse { return bash("make", fmt.Sprint(i/9)) }, 0},
		"the same edit":        {event.Claude, func(int) toolUse { return claudeUse("Edit", `{"file_path":"a","new_string":"b"}`, "ok") }, 11},
		"edits of one file": {event.Claude, func(i int) toolUse {
			return claudeUse("Edit", fmt.Sprintf(`{"file_path":"a","new_string":"%d"}`, i), "ok")
		}, 0},
		"edits that are not shown": {event.Codex, func(int) toolUse {
			return toolUse{end: `{"type":"item.completed","item":{"id":"i","type":"file_change","changes":[{"path":"a","kind":"update"}],"status":"completed"}}`}
		}, 0},
		"reads whose input is not shown": {event.ACP, func(int) toolUse {
			return toolUse{end: `{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"t","title":"a.go","kind":"read","status":"completed"}}}`}
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			calls, cause := callsUntilStuck(t, c.dialect, c.use)
			if calls != c.calls || cause != nil && cause.Code != event.Looping {
				t.Errorf("got %v after %d calls, want a loop after %d", cause, calls, c.calls)
			}
		})
	}
}
