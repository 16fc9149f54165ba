//go:build e2e

package e2e_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/rehearse"
)

type (
	step  = rehearse.Step
	files = map[string]string
)

func write(path, content string) step {
	return step{Write: &rehearse.File{Path: path, Content: content}}
}

// A scene is a git repository and a private home, in which scripts are played.
type scene struct {
	t         *testing.T
	dir, home string
	// requests are those that reached the model in the last play.
	requests []string
	// env is added to the environment of the reins command.
	env []string
}

// newScene commits the files to a new repository. $DIR in them is its path.
func newScene(t *testing.T, content files) *scene {
	t.Helper()
	s := &scene{t: t, dir: t.TempDir(), home: t.TempDir()}
	s.put(s.dir, content)
	s.shareCache(s.home)
	s.shareCache(filepath.Join(s.home, "rehearsal"))
	s.commitAll()
	return s
}

// shareCache gives a home the cache of all scenes, since Copilot unpacks hundreds of megabytes into each new one.
func (s *scene) shareCache(home string) {
	s.t.Helper()
	cache := filepath.Join(binaryDir, "cache")
	if err := cmp.Or(os.MkdirAll(cache, 0o700), os.MkdirAll(home, 0o700), os.Symlink(cache, filepath.Join(home, ".cache"))); err != nil {
		s.t.Fatal(err)
	}
}

// commitAll makes the scene's folder a repository with one commit.
func (s *scene) commitAll() {
	s.t.Helper()
	s.git("init", "--quiet")
	s.git("add", "--all")
	s.git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--allow-empty", "--message=start")
}

func (s *scene) put(dir string, content files) {
	s.t.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", s.dir)), 0o600)); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *scene) git(args ...string) string {
	s.t.Helper()
	output, err := exec.Command("git", append([]string{"-c", "safe.directory=*", "-C", s.dir}, args...)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// play runs h on a new stage. The spec's prompt, folder, access and timeout have defaults.
func (s *scene) play(h reins.Harness, spec reins.Spec, steps ...step) reins.Result {
	s.t.Helper()
	return s.playUntil(s.t.Context(), h, spec, steps...)
}

func (s *scene) playUntil(ctx context.Context, h reins.Harness, spec reins.Spec, steps ...step) reins.Result {
	s.t.Helper()
	stage, err := rehearse.Start(rehearse.Script{Steps: steps}, s.home)
	if err != nil {
		s.t.Fatal(err)
	}
	defer stage.Close()
	spec.Prompt, spec.Dir, spec.Timeout = cmp.Or(spec.Prompt, "Do the task."), cmp.Or(spec.Dir, s.dir), cmp.Or(spec.Timeout, 3*time.Minute)
	spec.Access, spec.Env = cmp.Or(spec.Access, subject{can: h.Describe()}.working()), append(spec.Env, "NODE_COMPILE_CACHE="+filepath.Join(binaryDir, "node"))
	observe := spec.OnEvent
	spec.OnEvent = func(e reins.Event) {
		s.t.Logf("%s %s %.300q", e.Kind, e.Subtype, e.Text)
		if observe != nil {
			observe(e)
		}
	}
	result, _ := reins.Run(ctx, stage.Harness(h), spec)
	s.requests = stage.Requests()
	return result
}

var buildBinary = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-buildvcs=false", "-o", binaryDir, "../cmd/reins").CombinedOutput()
})

// command returns the built reins command, to run in the repository with the scene's home as its state.
func (s *scene) command(args ...string) *exec.Cmd {
	s.t.Helper()
	if output, err := buildBinary(); err != nil {
		s.t.Fatalf("building reins: %v\n%s", err, output)
	}
	cmd := exec.Command(filepath.Join(binaryDir, "reins"), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, slices.Concat(os.Environ(), []string{"REINS_HOME=" + s.home}, s.env), s.t.Output()
	return cmd
}

// script saves steps for --rehearse, and returns the file's path.
func (s *scene) script(steps ...step) string {
	s.t.Helper()
	text, err := json.Marshal(rehearse.Script{Version: "rehearsal/v1", Steps: steps})
	path := filepath.Join(s.t.TempDir(), "script.json")
	if err = cmp.Or(err, os.WriteFile(path, text, 0o600)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// result runs a reins command that prints a result, and checks that its exit code agrees.
func (s *scene) result(args ...string) reins.Result {
	s.t.Helper()
	return s.resultOf(s.command(args...))
}

func (s *scene) resultOf(cmd *exec.Cmd) reins.Result {
	s.t.Helper()
	output, failure := cmd.Output()
	var result reins.Result
	if err := json.Unmarshal(output, &result); err != nil {
		s.t.Fatalf("%v printed no result (%v): %v\n%s", cmd.Args, failure, err, output)
	}
	if code := cmd.ProcessState.ExitCode(); code != result.ExitCode {
		s.t.Errorf("reins exited %d, but its result says %d", code, result.ExitCode)
	}
	return result
}

// read returns a file of the repository, or "" if it is missing.
func (s *scene) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s *scene) wantFile(name, want string) {
	s.t.Helper()
	if got := s.read(name); got != want {
		s.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// heard reports whether text was in the last request that reached the model.
func (s *scene) heard(text string) bool {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(text); err != nil || len(s.requests) == 0 {
		return false
	}
	return strings.Contains(s.requests[len(s.requests)-1], quoted.String()[1:quoted.Len()-2])
}

func (s *scene) wantHeard(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !s.heard(text) {
			s.t.Errorf("%.80q did not reach the model", text)
		}
	}
}

// processes returns the command lines of the processes that work in the repository.
func (s *scene) processes() []string {
	var found []string
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); dir == s.dir {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}

// eventually reports whether the condition comes to hold within two minutes.
func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// outsideDir returns an empty folder that no sandbox counts as scratch space.
func outsideDir(t *testing.T) string {
	t.Helper()
	parent, err := filepath.Abs("../tmp")
	if me, _ := user.Current(); me != nil && (strings.HasPrefix(parent, "/tmp/") || strings.HasPrefix(parent, "/var/tmp/")) {
		parent = filepath.Join(me.HomeDir, ".cache")
		if me.Uid == "0" {
			parent = "/var/cache" // Some tests become an ordinary user, who cannot enter root's home.
		}
	}
	if err = cmp.Or(err, os.MkdirAll(parent, 0o755)); err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp(parent, "_reins-e2e-") // Go skips such names, and so the packages that tests make.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q (%v), want %q", dir, got, err, want)
	}
}

func show(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func wantSuccess(t *testing.T, result reins.Result, message string) {
	t.Helper()
	if result.Cause != nil || result.FinalMessage == nil || *result.FinalMessage != message {
		t.Fatalf("want success with the message %q, got %s", message, show(result))
	}
}

// warningsOf returns a result's warnings, but for one that a busy machine causes:
// Qwen Code cannot exit until Node has finished compiling its parser of commands.
func warningsOf(result reins.Result) []string {
	return slices.DeleteFunc(slices.Clone(result.Warnings), func(warning string) bool {
		return *result.Agent == "qwen" && strings.Contains(warning, "did not exit")
	})
}

func wantCause(t *testing.T, result reins.Result, code event.Code) {
	t.Helper()
	if result.Cause == nil || result.Cause.Code != code {
		t.Fatalf("want the cause %s, got %s", code, show(result))
	}
}

// wantSpend checks that a run reports exactly so many scripted responses.
func wantSpend(t *testing.T, result reins.Result, responses int64) {
	t.Helper()
	got := result.Spend
	if traitsOf(*result.Agent).fake {
		if got.Complete || got.Tokens() != 0 {
			t.Errorf("spend is %s, but the agent reported none", show(got))
		}
		return
	}
	// Qwen Code leaves some kinds of call out, and OpenCode gives nothing for a step that failed.
	complete := *result.Agent != "qwen" && (*result.Agent != "opencode" || result.Cause == nil)
	want := event.Spend{
		CostUSD: got.CostUSD, EstimatedUSD: got.EstimatedUSD, InputTokens: new(responses * inputTokens), CacheReadTokens: new(responses * cacheReadTokens),
		CacheWriteTokens: got.CacheWriteTokens, OutputTokens: new(responses * outputTokens), Complete: complete,
	}
	if show(got) != show(want) || got.CacheWriteTokens != nil && *got.CacheWriteTokens != 0 {
		t.Errorf("spend is %s, want %s", show(got), show(want))
	}
	// Only Grok takes its cost from the API. Claude Code prices the tokens itself.
	if len(result.Attempts) == 1 && *result.Agent == "grok" && (got.CostUSD == nil || math.Abs(*got.CostUSD-float64(responses)*responseCost) > 1e-9) {
		t.Errorf("cost is %s, want %s", show(got.CostUSD), fmt.Sprint(float64(responses)*responseCost))
	}
}

// What each scripted response reports, as docs/rehearsal.md gives it.
const (
	inputTokens     = 100
	cacheReadTokens = 1000
	outputTokens    = 50
	responseCost    = 0.01
)
