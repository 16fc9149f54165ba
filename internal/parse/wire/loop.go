package wire

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

const (
	// maxCycle is the most tool calls that a loop is made of.
	maxCycle = 5
	// tellAfter is the number of repeats after which the agent is told of its loop.
	tellAfter = 5
	// pollingTime is the tool time from which a cycle is waiting for something, and no loop.
	pollingTime = 10 * time.Second
)

// A digest stands for a call's input or result. Zero is one that is not known.
type digest uint64

var digestSeed = maphash.MakeSeed()

// add returns the digest of what d stands for, followed by data.
func (d digest) add(data []byte) digest { return (d*31 + digest(maphash.Bytes(digestSeed, data))) | 1 }

// digestOf returns the digest of a call's input, or zero if the stream leaves it out.
func digestOf(input jsonv.Value) digest {
	if !input.Exists() {
		return 0
	}
	return digest(0).add(input.Raw())
}

// inputDigest tells calls apart. A command counts without its description, which the model words afresh.
func (c *call) inputDigest() digest {
	switch {
	case c.class == event.ToolShell && c.command != "":
		return digest(maphash.String(digestSeed, c.command) | 1)
	case c.input != 0:
		return c.input ^ digest(maphash.String(digestSeed, c.name)<<1)
	}
	return 0
}

// serialNumbers precede the numbers that agents add to a command's output, and that differ each time.
var serialNumbers = [...][]byte{[]byte("shellId: "), []byte("PGID: ")}

// addOutput is add for a tool's output, without the serial numbers near its end.
// Of a long output it takes the length and both ends, which keeps a flood fast.
func (d digest) addOutput(output []byte) digest {
	const nearEnd = 256
	from := max(len(output)-nearEnd, 0)
	for _, label := range serialNumbers {
		if at := bytes.LastIndex(output[from:], label); at >= 0 {
			d = d.add(bytes.TrimLeft(output[from+at+len(label):], "0123456789"))
			output = output[:from+at]
			break
		}
	}
	if len(output) > 2*maxOutput {
		d = (d*31 + digest(len(output))).add(output[:maxOutput])
		output = output[len(output)-maxOutput:]
	}
	return d.add(output)
}

// A history has one actor's latest tool calls, newest first.
type history struct {
	calls [maxCycle]pastCall
	// matched[n] counts the latest calls that were each the same as the one n+1 calls before.
	matched [maxCycle]int
}

type pastCall struct {
	// result is worked out only for an input that has been seen before. Where it is not, any result matches it.
	input, result digest
	took          time.Duration
}

// add notes a call. It returns the length of the cycle that has been repeated most, and how often.
func (h *history) add(c pastCall) (length, repeats int) {
	took := c.took
	for n, before := range h.calls {
		same := c.input != 0 && c.input == before.input && (before.result == 0 || c.result == before.result)
		h.matched[n]++
		if !same || took >= pollingTime {
			h.matched[n] = 0
		}
		if times := h.matched[n] / (n + 1); times > repeats {
			length, repeats = n+1, times
		}
		took += before.took
	}
	copy(h.calls[1:], h.calls[:])
	h.calls[0] = c
	return length, repeats
}

func (h *history) has(input digest) bool {
	for _, c := range h.calls {
		if c.input == input {
			return input != 0
		}
	}
	return false
}

// loops is what a builder keeps in order to find them.
type loops struct {
	main      history
	subagents table[*history]
	// clock is when the bytes that are being read arrived, counted from began.
	began time.Time
	clock time.Duration
	// whole is the output in the current line, if that is not decoded, or not all of it.
	whole jsonv.Value
	// untold names the main agent's loop until it has been told. told is set from then until the loop ends.
	untold string
	told   bool
}

// noteResult looks for a loop that ends with this call. Output is the start of what it printed.
func (b *builder) noteResult(open *openTool, ok bool, exitCode int, output string) {
	whole := b.loops.whole
	b.loops.whole = jsonv.Value{}
	if b.config.MaxRepeats == 0 {
		return
	}
	h := b.historyOfActor()
	c := pastCall{input: open.input, took: b.loops.clock - open.began}
	if h.has(c.input) {
		c.result = digest(exitCode) << 1
		if ok {
			c.result++
		}
		if whole.Exists() {
			c.result = c.result.addOutput(whole.Raw())
		} else {
			c.result = c.result.addOutput([]byte(output))
		}
	}
	length, repeats := h.add(c)
	switch {
	case repeats >= b.config.MaxRepeats && b.stuck == nil:
		b.stuck = event.Failf(event.Looping, "the agent repeated %s, with the same result, %d times", b.nameCycle(&open.Tool, length), repeats)
	case b.actor != "":
	case repeats < tellAfter:
		b.loops.untold, b.loops.told = "", false
	case !b.loops.told:
		b.loops.untold = b.nameCycle(&open.Tool, length)
	}
}

func (b *builder) historyOfActor() *history {
	if b.actor == "" {
		return &b.loops.main
	}
	h, known := b.loops.subagents.get(b.actor)
	if !known {
		h = new(history)
		b.loops.subagents.put(b.actor, h)
	}
	return h
}

// nameCycle words a cycle by its length and its last call.
func (b *builder) nameCycle(last *event.Tool, length int) string {
	name := b.progress("", last.Name+" "+b.relative(last.Path))
	if last.Command != "" {
		name = b.progress("", last.Command)
	}
	name = "`" + strings.TrimSpace(name) + "`"
	if length == 1 {
		return name
	}
	return fmt.Sprintf("a cycle of %d tool calls that includes %s", length, name)
}

// tellOfLoop steers an agent that is in a loop. It is called as a tool call
// starts, so that the message cannot come after the agent's answer.
func (b *builder) tellOfLoop() {
	loop := b.loops.untold
	if loop == "" || b.actor != "" {
		return
	}
	b.loops.untold, b.loops.told = "", true
	if now, ever := b.canSteer(); !now || !ever {
		return
	}
	b.status(event.SubStep, "telling the agent that it is repeating "+loop).Progress = b.progress("telling the agent that it is in a loop", "")
	b.steerer.steer(&steering{
		report: func(Receipt) {},
		text: "You keep repeating " + loop + ", and the result is the same each time. If you go on, the run will be stopped. " +
			"Try something else; to wait for a change, use one command that waits. Then give your whole final answer.",
	})
}
