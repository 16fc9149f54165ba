//go:build e2e

package fleet_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkFootprint measures what a worker and a run cost, for docs/fleet.md.
func BenchmarkFootprint(b *testing.B) {
	const runs, window = 50, 20 * time.Second
	port := freePort()
	own := &server{args: []string{"--metrics-port", port, "--db-filename", filepath.Join(b.TempDir(), "temporal.db")}}
	if err := own.start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(own.kill)
	s := newSceneAt(b, own.address, "default")

	// counter adds up the server's metrics that have all the words.
	counter := func(words ...string) (sum float64) {
		time.Sleep(1500 * time.Millisecond) // They are published every second.
		response, err := http.Get("http://127.0.0.1:" + port + "/metrics")
		s.must(err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		s.must(err)
		for line := range strings.Lines(string(text)) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				sum += lastNumber(line)
			}
		}
		return sum
	}
	calls := func(operation string) float64 {
		return counter("service_requests{", `namespace="default"`, `service_name="frontend"`, `operation="`+operation)
	}
	writes := func() float64 { return counter("persistence_requests{", `operation="UpdateWorkflowExecution"`) }

	w := s.start(worker{name: "w", args: []string{"--jobs", fmt.Sprint(runs)}})
	b.ReportMetric(calls("Poll"), "polls/idle-worker")
	idle := megabytes(w.cmd.Process.Pid)
	b.ReportMetric(idle, "MB/idle-worker")

	s.sh("mkfifo go")
	batch := lines(slices.Repeat([]spec{{"prompt": `init; echo x >b.txt; echo >>$SCENE/started; : <$SCENE/go; result ok`}}, runs)...)
	ids, _, _ := s.call(batch, "submit", "-")
	s.await("the agents", func() bool { return s.sh("cat started 2>/dev/null | wc -l") == fmt.Sprint(runs) })
	time.Sleep(5 * time.Second)
	written, beats, began, cpu := writes(), calls("RecordActivityTaskHeartbeat"), time.Now(), cpuSeconds(own.cmd.Process.Pid)
	time.Sleep(window)
	cpu = (cpuSeconds(own.cmd.Process.Pid) - cpu) / time.Since(began).Seconds()
	written, beats = writes()-written, calls("RecordActivityTaskHeartbeat")-beats
	b.ReportMetric(beats/time.Since(began).Seconds()/runs, "heartbeats/s/run")
	b.ReportMetric(written/beats, "writes/heartbeat")
	b.ReportMetric(1000*cpu/runs, "server-cpu-ms/s/run")
	b.ReportMetric((megabytes(w.cmd.Process.Pid)-idle)/runs, "worker-MB/run")

	gate, err := os.OpenFile(s.path("go"), os.O_RDWR, 0)
	s.must(err)
	defer gate.Close()
	s.fleet(append([]string{"wait"}, strings.Fields(ids)...)...)
	s.record("done", strings.Fields(ids)[0])
}

func lastNumber(line string) float64 {
	fields := strings.Fields(line)
	number, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
	return number
}

// megabytes returns a process's resident memory.
func megabytes(pid int) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "VmRSS:")
	return lastNumber(strings.Fields(rest)[0]) / 1000
}

func cpuSeconds(pid int) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(text))
	return (lastNumber(fields[13]) + lastNumber(fields[14])) / 100
}
