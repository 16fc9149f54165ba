package wiki

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/workspace"
)

const (
	// A text is included in the prompt up to includeOne bytes, while the prompt
	// has room up to includeAll.
	includeOne = 64 << 10
	includeAll = 256 << 10
	// maxFiles is the most files that one ingest takes.
	maxFiles = 2000
)

// Sources are what an ingest gives its agent to read.
type Sources struct {
	// A name is a file, a folder, "git:diff", "git:A..B", or "-" for Stdin.
	Names []string
	Stdin *string
	// Dir is the workspace. Elsewhere says that the agent may work in another folder.
	Dir       string
	Elsewhere bool
	// Scratch, once made, holds what the agent must read by path but could not reach.
	Scratch paths.Temporary

	text             strings.Builder
	included, byPath int
}

// Gather reads the sources. The caller must remove the scratch folder, also after an error.
func (m *Sources) Gather(ctx context.Context) (err error) {
	if len(m.Names) == 0 {
		return event.Failf(event.Usage, "there is nothing to ingest").WithHint("name a file, a folder, git:diff, git:A..B or -")
	}
	m.Dir, err = paths.Real(m.Dir)
	if err != nil {
		return event.Failf(event.Usage, "the workspace: %v", err).WithHint("name a folder that exists")
	}
	for _, source := range m.Names {
		before := m.included + m.byPath
		if err := m.add(ctx, source); err != nil {
			if _, ok := errors.AsType[*event.Cause](err); ok {
				return err
			}
			return event.Failf(event.Usage, "the source %s: %v", source, err).WithHint("a source is a file, a folder, git:diff, git:A..B or -")
		}
		if m.included+m.byPath == before {
			return event.Failf(event.Usage, "the source %s is empty", source).WithHint("leave it out; no agent was started")
		}
	}
	return nil
}

func (m *Sources) add(ctx context.Context, source string) error {
	revisions, fromGit := strings.CutPrefix(source, "git:")
	switch {
	case source == "-" && m.Stdin == nil:
		return errors.New("there is no standard input")
	case source == "-":
		return m.addText("standard input", strings.NewReader(*m.Stdin), false)
	case fromGit:
		return m.addGit(ctx, revisions)
	}
	path := source
	if paths.Exists(filepath.Join(m.Dir, source)) && !filepath.IsAbs(source) {
		path = filepath.Join(m.Dir, source)
	}
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if info.Mode()&fs.ModeNamedPipe != 0 {
		text, err := userfile.Read(path)
		if err != nil {
			return err
		}
		return m.addText(source, bytes.NewReader(text), false)
	}
	root, err := paths.Real(path)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || !entry.Type().IsRegular():
			return err
		}
		return m.addFile(path)
	})
}

func (m *Sources) addGit(ctx context.Context, revisions string) error {
	var untracked []string
	patch, w := io.Pipe()
	defer patch.Close()
	go func() {
		var err error
		if revisions == "diff" {
			untracked, err = workspace.Uncommitted(ctx, m.Dir, w)
		} else {
			err = workspace.History(ctx, m.Dir, revisions, w)
		}
		w.CloseWithError(err)
	}()
	if err := m.addText("git:"+revisions, patch, false); err != nil {
		return err
	}
	for _, path := range untracked {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			if err := m.addFile(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Sources) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	name, err := filepath.Rel(m.Dir, path)
	if err != nil || !filepath.IsLocal(name) {
		return m.addText(filepath.Base(path), file, false)
	}
	return m.addText(name, file, !m.Elsewhere)
}

// addText adds what r holds to the prompt, if it is text that fits. Otherwise the
// agent is told to read it: under its name if it is in reach, or else from a copy.
func (m *Sources) addText(name string, r io.Reader, inReach bool) error {
	if m.included+m.byPath == maxFiles {
		return event.Failf(event.Usage, "the sources have more than %d files", maxFiles).WithHint("ingest them a folder at a time")
	}
	head, err := io.ReadAll(io.LimitReader(r, includeOne+1))
	if err != nil || len(head) == 0 {
		return err
	}
	text, err := userfile.ReadAll(name, bytes.NewReader(head))
	if err == nil && len(head) <= includeOne && m.text.Len()+len(text) <= includeAll && bytes.IndexByte(text, 0) < 0 {
		m.included++
		fmt.Fprintf(&m.text, "\n<source name=%q>\n%s\n</source>\n", name, strings.TrimRight(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"))
		return nil
	}
	path := name
	if !inReach {
		path, err = m.save(name, io.MultiReader(bytes.NewReader(head), r))
		if err != nil {
			return err
		}
	}
	m.byPath++
	fmt.Fprintf(&m.text, "\n<source name=%q>Not included here. Read it from %q.</source>\n", name, path)
	return nil
}

// save copies r to a file in the scratch folder.
func (m *Sources) save(name string, r io.Reader) (path string, err error) {
	if m.Scratch.Path == "" {
		m.Scratch, err = paths.NewTemporary("")
		if err != nil {
			return "", err
		}
	}
	file, err := os.CreateTemp(m.Scratch.Path, "*-"+strings.NewReplacer("/", "-", "*", "-").Replace(filepath.Base(name)))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, r)
	return file.Name(), errors.Join(err, file.Close())
}
