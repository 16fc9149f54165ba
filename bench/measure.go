package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A score is how one side did on one stream.
type score struct {
	times []time.Duration
	mib   float64
}

func (s score) ms() float64 { return quantile(s.times, 0.5).Seconds() * 1000 }

func quantile(times []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(times))[int(q*float64(len(times)))]
}

// compare runs both sides in turn. The first round warms up, and measures memory.
func (b *bench) compare(r row, rounds int) (peer, ours score, err error) {
	for round := 0; round <= rounds && err == nil; round++ {
		err = cmp.Or(b.measure(b.peer(r.dialect), &peer, round == 0), b.measure(b.reins(r), &ours, round == 0))
		// Stored streams would otherwise be written to the disk during later rounds.
		stored, _ := filepath.Glob(b.path(".local/state/reins/jobs/*/*"))
		for _, file := range stored {
			if info, statErr := os.Stat(file); statErr == nil && info.Size() > 1e6 {
				err = cmp.Or(err, os.Remove(file))
			}
		}
	}
	return peer, ours, err
}

func (b *bench) measure(cmd *exec.Cmd, s *score, memory bool) error {
	var answer bytes.Buffer
	progress, err := os.Create(b.path("stderr"))
	if err != nil {
		return err
	}
	defer progress.Close()
	cmd.Stdout, cmd.Stderr = &answer, progress
	if memory {
		cmd.Env = append(cmd.Env, "BENCH_LINGER=1")
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	for memory {
		mib := resident(cmd.Process.Pid)
		s.mib, memory = max(s.mib, mib), mib > 0
		time.Sleep(5 * time.Millisecond)
		began = time.Time{}
	}
	err = cmd.Wait()
	if !began.IsZero() {
		s.times = append(s.times, time.Since(began))
	}
	if err != nil || !bytes.HasSuffix(bytes.TrimSpace(answer.Bytes()), []byte("done")) {
		said, _ := os.ReadFile(progress.Name())
		return errors.Join(err, fmt.Errorf("%s answered %.100q, and said: %s", cmd.Args[:2], &answer, said[max(0, len(said)-1000):]))
	}
	return nil
}

// resident returns a process's peak resident memory in MiB, or 0 once it has
// ended. A keeper adds the pages that it does not share with its parent.
func resident(pid int) float64 {
	kib := procFigure(fmt.Sprintf("/proc/%d/status", pid), "VmHWM:")
	for _, keeper := range keepers(pid) {
		kib += procFigure("/proc/"+keeper+"/smaps_rollup", "Private_Clean:") + procFigure("/proc/"+keeper+"/smaps_rollup", "Private_Dirty:")
	}
	return kib / 1024
}

func keepers(pid int) (pids []string) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range threads {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/cmdline"); bytes.Contains(name, []byte("keeper")) {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func procFigure(file, key string) float64 {
	text, _ := os.ReadFile(file) // A process that has gone uses nothing.
	_, rest, _ := strings.Cut(string(text), key)
	number, _, _ := strings.Cut(rest, "kB")
	figure, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return figure
}

// latency prints how long an agent's lines take to come out as events.
func (b *bench) latency() error {
	if err := writeStream(b.path("stream"), "claude", threeLines, 0); err != nil {
		return err
	}
	cmd := b.reins(row{dialect: "claude"}, "--output", "events")
	cmd.Env = append(cmd.Env, "BENCH_TICKS=1")
	out, err := cmd.StdoutPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		return err
	}
	var delays []time.Duration
	for lines := bufio.NewScanner(out); lines.Scan(); {
		now := time.Now()
		if _, rest, ok := strings.Cut(lines.Text(), `"text":"at `); ok {
			written, _ := strconv.ParseInt(rest[:strings.IndexByte(rest, '"')], 10, 64)
			delays = append(delays, now.Sub(time.Unix(0, written)))
		}
	}
	if err := cmd.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nFrom an agent's line to its event on standard output: %v median, %v at p99.\n",
		quantile(delays, 0.5).Round(time.Microsecond), quantile(delays, 0.99).Round(time.Microsecond))
	return nil
}
