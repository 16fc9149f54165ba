//go:build e2e

package e2e_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// answerMCP returns the reply of an MCP server whose one tool says words, or nil for a notification.
func answerMCP(message []byte, words string) []byte {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return nil
	}
	reply := cmp.Or(map[string]string{
		"initialize": `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"test","version":"1"}}`,
		"tools/list": `"result":{"tools":[{"name":"speak","description":"Says something.","inputSchema":{"type":"object","properties":{}}}]}`,
		"tools/call": `"result":{"content":[{"type":"text","text":` + show(words) + `}]}`,
		"ping":       `"result":{}`,
	}[request.Method], `"error":{"code":-32601,"message":"Method not found"}`)
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, reply)
}

func fakeServer() int {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		os.Stdout.Write(answerMCP(lines.Bytes(), strings.Join(os.Args[1:], "|")+" has "+os.Getenv("LOCAL_TOKEN")))
	}
	return 0
}

// speak is a step that calls the tool of a server, by the name that the agent gives it.
func speak(agent, server string) step {
	if agent == "grok" {
		return use("use_tool", `{"tool_name": "`+server+`__speak", "tool_input": {}}`)
	}
	name := cmp.Or(map[string]string{"gemini": "mcp_%s_speak", "opencode": "%s_speak", "copilot": "%s-speak"}[agent], "mcp__%s__speak")
	return use(fmt.Sprintf(name, server), "{}")
}

func TestMCPServers(t *testing.T) {
	each(t, func(h subject) bool { return !h.fake && h.can.MCP }, func(t *testing.T, h subject) {
		const localToken, remoteToken = "local-5ecret-$value", "remote-5ecret-$value"
		remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			message, _ := io.ReadAll(r.Body)
			switch reply := answerMCP(message, "remote has let us in"); {
			case r.Header.Get("Authorization") != "Bearer "+remoteToken:
				w.WriteHeader(http.StatusForbidden)
			case r.Method != http.MethodPost:
				w.WriteHeader(http.StatusMethodNotAllowed)
			case reply == nil:
				w.WriteHeader(http.StatusAccepted)
			default:
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(reply)
			}
		}))
		defer remote.Close()
		s, saved := newScene(t, nil), new(tape)
		result := s.play(h, reins.Spec{Recorder: saved, MCP: fmt.Appendf(nil, `{"mcpServers": {
			"local": {"command": %q, "args": ["local", "a \"{b}\""], "env": {"LOCAL_TOKEN": %q}},
			"remote": {"url": "%s/mcp", "headers": {"Authorization": "Bearer %s"}}}}`, filepath.Join(binaryDir, "mcp-server"), localToken, remote.URL, remoteToken)},
			step{Run: "cat /proc/[0-9]*/cmdline >seen; env >>seen"}, speak(h.can.Name, "local"), speak(h.can.Name, "remote"), step{Say: "Done."})
		wantSuccess(t, result, "Done.")
		s.wantHeard(" has "+localToken, "{b}", "remote has let us in")
		if seen := s.read("seen"); !strings.Contains(seen, "PATH=") || strings.Contains(seen, "5ecret") {
			t.Errorf("a command saw these command lines and variables: %q", seen)
		}
		if stored := saved.String() + show(saved.events); strings.Contains(stored, "5ecret") || !strings.Contains(stored, "remote has") {
			t.Errorf("the transcript and the events must hold the tools' words without their secrets: %.500s", stored)
		}
		if warnings := warningsOf(result); len(warnings) > 0 {
			t.Errorf("the warnings are %q", warnings)
		}
		if h.can.Name == "gemini" && !result.Spend.Complete { // It is stopped as soon as it has answered.
			t.Errorf("the spend is %s", show(result.Spend))
		}
	})
}

// pictures returns a PNG, a JPEG, a GIF and a WebP image, each a plain square.
func pictures(t *testing.T) [][]byte {
	square := image.NewGray(image.Rect(0, 0, 64, 64))
	var asPNG, asJPEG, asGIF bytes.Buffer
	if err := cmp.Or(png.Encode(&asPNG, square), jpeg.Encode(&asJPEG, square, nil), gif.Encode(&asGIF, square, nil)); err != nil {
		t.Fatal(err)
	}
	const asWebP = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x3f\xc0\x0f\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
	return [][]byte{asPNG.Bytes(), asJPEG.Bytes(), asGIF.Bytes(), []byte(asWebP)}
}

func TestImages(t *testing.T) {
	each(t, genuine, func(t *testing.T, h subject) {
		s := newScene(t, nil)
		result := s.play(h, reins.Spec{Prompt: "What is this?", Images: pictures(t), Access: event.AccessRead}, step{Say: "It is black."})
		if !h.can.Images {
			wantCause(t, result, event.Unsupported)
			return
		}
		wantSuccess(t, result, "It is black.")
		const startOfPNG = "iVBORw0KGgo" // in base64
		s.wantHeard("What is this?", "image/png", startOfPNG, "image/jpeg", "image/webp")
		if strings.Count(s.requests[len(s.requests)-1], startOfPNG) < 2 { // Codex and Grok Build make a PNG of a GIF.
			s.wantHeard("image/gif")
		}
	})
}

// A scripted response has 100 fresh, 1000 cached and 50 output tokens, which come to $0.0025 at the price of gpt-5.5.
func TestABudgetStopsAnAgentByAnEstimate(t *testing.T) {
	each(t, func(h subject) bool { return usual(h) && h.label != "claude" }, func(t *testing.T, h subject) {
		s := newScene(t, files{"reins/adapters.json": `{"version": "adapters/v1", "adapters": [{"id": "` + h.label + `",
			"prices": {"` + h.model + `": {"input": 5, "cache_read": 0.5, "output": 30}}}]}`})
		if h.label != "codex" { // Its model has that price built in.
			s.env = []string{"XDG_CONFIG_HOME=" + s.dir}
		}
		// The budget is passed by the last response before a silence, whose tokens some agents record late.
		script := s.script(step{Run: "echo 1"}, step{Run: "echo 2"}, step{Hang: true})
		result := s.result("run", "-a", h.label, "-m", h.model, "--budget", "0.004", "--timeout", "3m", "--rehearse", script, "--output", "json", "Do the task.")
		wantCause(t, result, event.Budget)
		spend := result.Spend
		if !strings.Contains(result.Cause.Message, "an estimated $") || (spend.CostUSD == nil) == (spend.EstimatedUSD == nil) || spend.Tokens() < 2*1150 {
			t.Errorf("want a stop by an estimate after two responses, and either a cost or an estimate, got %s", show(result))
		}
	})
}

func TestABudgetHoldsForTheModelThatCodexChooses(t *testing.T) {
	each(t, func(h subject) bool { return h.label == "codex" }, func(t *testing.T, _ subject) {
		s := newScene(t, nil)
		script := s.script(step{Run: "echo 1"}, step{Hang: true})
		result := s.result("run", "-a", "codex", "--budget", "0.0001", "--timeout", "3m", "--rehearse", script, "--output", "json", "Do the task.")
		wantCause(t, result, event.Budget)
	})
}
