package service

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/runner"
)

const (
	// maxBatch is the most specs that one file may hold.
	maxBatch = 100_000
	// faultsNamed is how many bad tasks are reported at once.
	faultsNamed = 20
)

// ReadLines has parse read each line of a batch file that is not blank, and
// reports the bad ones together, by number. Errors call the file name.
func ReadLines[T any](name string, text []byte, parse func(number int, line []byte) (T, error)) ([]T, error) {
	var specs []T
	var wrong faults
	if bytes.Count(text, []byte("}\n"))+bytes.Count(text, []byte("}\r\n")) > maxBatch {
		return nil, event.Failf(event.Usage, "%s has more than %d specs", name, maxBatch).WithHint("split it")
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		// Files that were joined have a byte-order mark each.
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) == 0 {
			continue
		}
		if len(specs) == 0 && (string(line) == "{" || line[0] == '[') {
			return nil, event.Failf(event.Usage, "%s, line %d: this starts a list or an indented object, but each spec must be one line", name, number).
				WithHint("convert the file with jq -c '.[]' for a list, or jq -c . for objects; nothing was started")
		}
		spec, err := parse(number, line)
		specs = append(specs, spec)
		wrong.add(fmt.Sprintf("%s, line %d", name, number), err)
		if wrong.full() {
			break
		}
	}
	if err := wrong.err(); err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return nil, event.Failf(event.Usage, "%s has no run specs", name).WithHint(`write one a line, such as {"prompt": "fix the test"}`)
	}
	return specs, nil
}

// ReadBatch returns the tasks of a batch file, one a line, on top of defaults. It
// refuses the file if [Service.RunBatch] could not run them all.
func (s Service) ReadBatch(name string, text []byte, defaults runner.Spec, totalBudget float64) ([]Task, error) {
	return ReadLines(name, text, func(number int, line []byte) (Task, error) {
		spec, err := runner.DecodeSpec(line, defaults)
		if err != nil {
			return Task{}, err
		}
		return Task{spec, fmt.Sprint("line ", number)}, s.checkTask(spec, totalBudget)
	})
}

// checkTask returns the cause for which spec would be refused in a batch.
func (s Service) checkTask(spec runner.Spec, totalBudget float64) error {
	spec.Budget = cmp.Or(spec.Budget, totalBudget)
	return s.Check(spec)
}

// faults collects what is wrong with the tasks of a batch, to report it together.
type faults struct {
	first *event.Cause
	lines []string
}

func (f *faults) add(where string, err error) {
	if err == nil || f.full() {
		return
	}
	cause := event.CauseOf(err, event.Usage)
	f.first = cmp.Or(f.first, cause)
	f.lines = append(f.lines, where+": "+cause.Message)
	if f.full() {
		f.lines = append(f.lines, "the rest were not checked")
	}
}

func (f *faults) full() bool { return len(f.lines) >= faultsNamed }

func (f *faults) err() error {
	if f.first == nil {
		return nil
	}
	return event.Failf(f.first.Code, "%s", strings.Join(f.lines, "\n")).WithHint(f.first.Hint + "; nothing was started")
}

// Each returns a task for spec in each folder that the patterns name, and the
// files that they name besides. It refuses them all if one could not run.
func (s Service) Each(patterns []string, spec runner.Spec, totalBudget float64) (tasks []Task, files []string, err error) {
	var wrong faults
	seen := map[string]bool{}
	for _, pattern := range patterns {
		matches := expand(strings.TrimSuffix(pattern, "\r")) // $(cat FILE) leaves that of a CRLF.
		if len(matches) == 0 {
			wrong.add(pattern, event.Failf(event.Usage, "no such folder").WithHint("give --each a folder, or a pattern such as '~/src/*'"))
		}
		for _, dir := range matches {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				files = append(files, dir)
				continue
			}
			absolute, _ := filepath.Abs(dir) // The check reports a current folder that is gone.
			if resolved := paths.Resolve(absolute); !seen[resolved] && !wrong.full() {
				seen[resolved] = true
				spec.Dir = dir
				tasks = append(tasks, Task{spec, filepath.Clean(dir)})
				wrong.add(dir, s.checkTask(spec, totalBudget))
			}
		}
	}
	noFolder := event.Failf(event.Usage, "--each names no folder").WithHint("give it the folders to work in; for a file that lists them, write --each $(cat FILE)")
	if len(tasks) > 0 {
		return tasks, files, wrong.err()
	}
	return nil, nil, cmp.Or[error](wrong.err(), noFolder)
}

// expand returns the paths that a shell would make of pattern.
func expand(pattern string) (found []string) {
	if home, err := os.UserHomeDir(); err == nil {
		pattern = paths.ExpandHome(pattern, home)
	}
	if paths.Exists(pattern) {
		return []string{pattern}
	}
	pattern = filepath.Clean(pattern)
	matches, _ := filepath.Glob(pattern) // A malformed pattern matches nothing.
	hidden := func(path string) int { return strings.Count("/"+path, "/.") }
	for _, match := range matches {
		if hidden(match) <= hidden(pattern) {
			found = append(found, match)
		}
	}
	return found
}
