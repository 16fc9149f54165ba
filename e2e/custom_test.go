//go:build e2e

package e2e_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/harness"
	"github.com/reins/reins/rehearse"
)

// locator tells where a stage listens.
type locator struct{ harness.Custom }

func (locator) Command(_ context.Context, req reins.Request) (reins.Command, error) {
	return reins.Command{Args: []string{req.Rehearsal.URL}}, nil
}

func TestACPAgentByConfiguration(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	s.put(s.home, files{".config/reins/adapters.json": `{"version": "adapters/v1", "adapters": [{"id": "mine", "command": ["copilot", "--acp"], "dialect": "acp"}]}`})
	stage, err := rehearse.Start(rehearse.Script{Steps: []step{{Run: "echo asked > a.txt"}, {Answer: "Written."}, {Say: "Heron."}}}, s.home)
	if err != nil {
		t.Fatal(err)
	}
	defer stage.Close()
	located, err := stage.Harness(locator{}).Command(t.Context(), reins.Request{})
	if err != nil {
		t.Fatal(err)
	}
	s.env = []string{"HOME=" + s.home, "COPILOT_OFFLINE=true", "COPILOT_MODEL=usual", "COPILOT_PROVIDER_BASE_URL=" + located.Args[0] + "/v1"}

	first := s.result("run", "--agent", "mine", "--access", "full", "--model", "chosen", "--output", "json", "Remember the word heron.")
	wantSuccess(t, first, "Written.")
	s.wantFile("a.txt", "asked\n")
	if log, _ := s.command("jobs", "logs", *first.Job, "--output", "events").Output(); !strings.Contains(string(log), "permission granted") {
		t.Errorf("no permission was logged: %s", log)
	}
	if !strings.Contains(stage.Requests()[0], `"model":"chosen"`) {
		t.Error("the model did not arrive")
	}
	wantSuccess(t, s.result("run", "--resume", *first.Job, "--output", "json", "Which word?"), "Heron.")
	s.requests = stage.Requests()
	s.wantHeard("Remember the word heron.", "Which word?")
}
