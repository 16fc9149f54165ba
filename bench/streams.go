package main

import (
	"bufio"
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// recordings are turns of the real CLIs, rehearsed on this project's own code.
//
//go:embed testdata/*.jsonl
var recordings embed.FS

// A format says how one dialect spells the benchmark's streams.
type format struct {
	// head and tail surround a turn. The tail gives the answer "done".
	head, tail string
	// delta and output take a serial number and a JSON string.
	delta, output string
	// message takes the same. Only Claude Code's format has one.
	message string
	// skip matches the recorded frames that open or close a turn.
	skip string
}

const (
	claudeTail = `,"parent_tool_use_id":null,"session_id":"4fc2d243-0c39-4790-95ae-6811a0c99684","uuid":"e5cae9d0-6fec-4f73-88ad-%012[1]d"}` + "\n"
	acpUpdate  = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"01a2d52f-0969-7de3-a246-9847dc82be5f","update":`
)

var formats = map[string]format{
	"claude": {
		head: `{"type":"system","subtype":"init","session_id":"4fc2d243-0c39-4790-95ae-6811a0c99684"}` + "\n",
		tail: `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"done"}]}}` + "\n" +
			`{"type":"result","subtype":"success","result":"done","num_turns":1,"total_cost_usd":0.01}` + "\n",
		delta: `{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%[2]s}}` + claudeTail,
		output: `{"type":"assistant","message":{"id":"m%[1]d","content":[{"type":"tool_use","id":"t%[1]d","name":"Bash","input":{"command":"make"}}]}` + claudeTail +
			`{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"t%[1]d","content":%[2]s}]}` + claudeTail,
		message: `{"type":"assistant","message":{"id":"m%[1]d","role":"assistant","content":[{"type":"text","text":%[2]s}],` +
			`"usage":{"input_tokens":%[1]d,"output_tokens":40}}` + claudeTail,
		skip: `"subtype":"init"|"type":"result"`,
	},
	"codex": {
		head: `{"type":"thread.started","thread_id":"01a2d5a0-09d0-7f03-a98b-00abae7ba376"}` + "\n",
		tail: `{"type":"item.completed","item":{"id":"last","type":"agent_message","text":"done"}}` + "\n" +
			`{"type":"turn.completed","usage":{"input_tokens":100,"cached_input_tokens":0,"output_tokens":5}}` + "\n",
		// codex exec has no deltas: its smallest frames are short reasoning items.
		delta: `{"type":"item.completed","item":{"id":"item_%d","type":"reasoning","text":%s}}` + "\n",
		output: `{"type":"item.completed","item":{"id":"item_%d","type":"command_execution","command":"/bin/bash -lc make",` +
			`"aggregated_output":%s,"exit_code":0,"status":"completed"}}` + "\n",
		skip: `"type":"(thread|turn)\.`,
	},
	"acp": {
		tail: acpUpdate + `{"sessionUpdate":"tool_call","toolCallId":"last","title":"ls","kind":"execute","status":"completed"}}}` + "\n" +
			acpUpdate + `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"done"}}}}` + "\n",
		delta: acpUpdate + `{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":%[2]s}}}}` + "\n",
		output: acpUpdate + `{"sessionUpdate":"tool_call","toolCallId":"t%[1]d","title":"make","kind":"execute","status":"pending"}}}` + "\n" +
			acpUpdate + `{"sessionUpdate":"tool_call_update","toolCallId":"t%[1]d","status":"completed",` +
			`"content":[{"type":"content","content":{"type":"text","text":%[2]s}}]}}}` + "\n",
		skip: `^\{"jsonrpc":"2.0","id"|"method":"_`,
	},
}

// The shapes of stream.
const (
	threeLines = "3 lines"
	recorded   = "recorded frames"
	deltas     = "small deltas"
	outputs    = "large outputs"
	source     = "source code"
)

// writeStream writes about size bytes in a dialect and shape.
func writeStream(path, dialect, shape string, size int) error {
	f := formats[dialect]
	next, err := f.frames(dialect, shape)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file) // It keeps its error for Flush.
	written, _ := w.WriteString(f.head)
	for i := 0; shape != threeLines && written < size; i++ {
		n, _ := w.WriteString(next(i))
		written += n
	}
	_, _ = w.WriteString(f.tail)
	return errors.Join(w.Flush(), file.Close())
}

// frames returns the maker of a stream's i-th piece.
func (f format) frames(dialect, shape string) (func(i int) string, error) {
	page, err := os.ReadFile("docs/run.md")
	if err != nil {
		return nil, err
	}
	prose := string(page)
	random := rand.New(rand.NewPCG(1, 2))
	switch shape {
	case deltas:
		words := strings.SplitAfter(prose, " ")
		return func(i int) string {
			at := random.IntN(len(words) - 4)
			return fmt.Sprintf(f.delta, i, quote(strings.Join(words[at:at+1+random.IntN(4)], "")))
		}, nil
	case outputs:
		code, err := os.ReadFile("run.go")
		text := strings.Repeat(string(code)+prose, 20)
		return func(i int) string { return fmt.Sprintf(f.output, i, quote(text[:20_000+random.IntN(180_000)])) }, err
	case source:
		code, err := goSource()
		some := func(text string, least, most int) string {
			at := random.IntN(len(text) - most)
			return quote(strings.ToValidUTF8(text[at:at+least+random.IntN(most-least)], ""))
		}
		return func(i int) string {
			return fmt.Sprintf(f.message, i, some(prose, 50, 600)) + fmt.Sprintf(f.output, i, some(code, 1000, 8000))
		}, err
	case threeLines:
		return nil, nil
	}
	recording, err := recordings.ReadFile("testdata/" + dialect + ".jsonl")
	var turn []byte
	for line := range bytes.Lines(recording) {
		if !regexp.MustCompile(f.skip).Match(line) {
			turn = append(turn, line...)
		}
	}
	// Each repeat gets ids of its own.
	marked := regexp.MustCompile(`"(msg|toolu|item|call)_`).ReplaceAllString(string(turn), "\"${1}_\x00")
	return func(i int) string { return strings.ReplaceAll(marked, "\x00", fmt.Sprint(i, "x")) }, err
}

// goSource returns the tests of Go's own text packages, which are full of tabs, quotes and other alphabets.
func goSource() (string, error) {
	const script = `cd "$(go env GOROOT)/src" && cat strings/*_test.go strconv/*_test.go fmt/*_test.go unicode/utf8/*_test.go`
	code, err := exec.Command("/bin/sh", "-c", script).Output()
	return string(code), err
}

func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(quoted.String(), "\n")
}
