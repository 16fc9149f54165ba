package web

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/job"
)

const (
	// One page shows so many lines of a patch, with about so many bytes.
	linesShown = 1000
	bytesShown = 2 << 20
	// lineRead is how much of one line is looked at.
	lineRead = 2 << 20
)

// A stretch of a patch starts at a line, or at a file, and has at most so many lines.
type stretch struct {
	from  int64
	file  string
	lines int
}

// A patch is one page of a job's diff.
type patch struct {
	Files []patchFile
	// Next is the line at which the next page starts, or 0.
	Next int64
	// Problem says why the patch is not whole.
	Problem string
}

type patchFile struct {
	Path  string
	Lines []patchLine
}

type patchLine struct {
	// Kind is added, removed, same, hunk or note.
	Kind string
	// Old and New are the line's numbers, or 0 on a side that lacks it.
	Old, New int
	// Text is the start of a line that has Unread more bytes.
	Text   string
	Unread int
	// Lead and Tail count the bytes at its ends that are the same in the line that it replaces, or that replaces it.
	Lead, Tail int
}

// readPatch reads a stretch of a job's diff.
func (s *server) readPatch(ctx context.Context, j job.Job, part stretch) (p patch) {
	if !j.State.Ended() {
		return p
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(s.Runner.Diff(ctx, j, w, workspace.DiffOptions{Masked: true})) }()
	if err := p.read(bufio.NewReaderSize(r, 64<<10), part); !errors.Is(err, io.EOF) && err != nil {
		p.Problem = refusalOf(err).Cause.Message
	}
	return p
}

func (p *patch) read(r *bufio.Reader, part stretch) error {
	var parser patchParser
	var lines, size int
	for n := int64(0); ; n++ {
		text, unread, err := readStart(r)
		if err != nil {
			return err
		}
		line := parser.parse(text)
		if parser.path == part.file {
			part.file = ""
		}
		if n < part.from || part.file != "" || line.Kind == "" {
			continue
		}
		// A long line is not parted from the one that replaces it.
		if lines >= part.lines || size > bytesShown && (line.Kind != "added" || size > 3*bytesShown) {
			p.Next = n
			return nil
		}
		line.Unread = unread
		lines++
		size += len(line.Text)
		if line.Kind == "file" || p.Files == nil {
			p.Files = append(p.Files, patchFile{Path: parser.path})
		}
		if last := &p.Files[len(p.Files)-1]; line.Kind != "file" {
			last.Lines = append(last.Lines, line)
		}
	}
}

// readStart returns the start of the next line, and how many more bytes it has. A carriage return is part of the line.
func readStart(r *bufio.Reader) (start string, unread int, err error) {
	var text []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		kept := min(len(part), lineRead-len(text))
		text = append(text, part[:kept]...)
		unread += len(part) - kept
	}
	return string(text), unread, err
}

// pairLines compares removed lines with the added ones that follow them, where there are as many of each.
func (f patchFile) pairLines() {
	var removed, added []*patchLine
	pair := func() {
		for i := 0; i < len(removed) && len(removed) == len(added); i++ {
			compare(removed[i], added[i])
		}
		removed, added = nil, nil
	}
	for i := range f.Lines {
		switch line := &f.Lines[i]; line.Kind {
		case "removed":
			removed = append(removed, line)
		case "added":
			added = append(added, line)
		case "same", "hunk":
			pair()
		}
	}
	pair()
}

// compare notes the ends that two lines share, unless that is too little to take one for an edit of the other.
func compare(before, after *patchLine) {
	a, b := before.Text, after.Text
	shorter := min(len(a), len(b))
	lead, tail := 0, 0
	for lead < shorter && a[lead] == b[lead] {
		lead++
	}
	for lead > 0 && lead < shorter && !utf8.RuneStart(a[lead]) {
		lead--
	}
	for lead+tail < shorter && a[len(a)-tail-1] == b[len(b)-tail-1] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(a[len(a)-tail]) {
		tail--
	}
	if lead+tail >= min(shorter/2+1, maxLine) {
		before.Lead, before.Tail = lead, tail
		after.Lead, after.Tail = lead, tail
	}
}

// modeNote says what a line of a file's header tells of its type or mode, or is "".
func modeNote(header string) string {
	words := strings.Fields(header)
	if len(words) < 3 || words[0] == "---" || words[0] == "+++" {
		return ""
	}
	mode := words[len(words)-1]
	kind := map[string]string{"100644": "not executable", "100755": "executable", "120000": "symbolic link", "160000": "submodule"}[mode]
	switch {
	case kind == "":
		return ""
	case words[1] == "mode", words[1] == "file" && mode != "100644":
		return header + " (" + kind + ")"
	case words[0] == "index" && !strings.HasPrefix(mode, "100"):
		return "mode " + mode + " (" + kind + ")"
	}
	return ""
}

// A patchParser follows a patch that git wrote with no renames.
type patchParser struct {
	path     string
	inHunk   bool
	old, new int
}

// parse returns how to show the next line. Its Kind is "file" if it opens one, and empty if it is not shown.
func (p *patchParser) parse(text string) patchLine {
	switch names, opensFile := strings.CutPrefix(text, "diff --git "); {
	case opensFile:
		name := names[:len(names)/2] // Both names are the same.
		unquoted, _ := strconv.Unquote(name)
		*p = patchParser{path: strings.ToValidUTF8(strings.TrimPrefix(cmp.Or(unquoted, name), "a/"), "\uFFFD")}
		return patchLine{Kind: "file"}
	case strings.HasPrefix(text, "@@ -"):
		_, added, _ := strings.Cut(text, " +")
		// git writes no hunk without its numbers.
		_, _ = fmt.Sscanf(text, "@@ -%d", &p.old)
		_, _ = fmt.Sscanf(added, "%d", &p.new)
		p.inHunk = true
		return patchLine{Kind: "hunk", Text: text}
	case text == "GIT binary patch":
		return patchLine{Kind: "note", Text: "Binary file"}
	case strings.HasPrefix(text, `\ `):
		return patchLine{Kind: "note", Text: text[2:]}
	case !p.inHunk && modeNote(text) != "":
		return patchLine{Kind: "note", Text: modeNote(text)}
	case !p.inHunk, text == "":
		return patchLine{}
	}
	line := patchLine{Kind: cmp.Or(map[byte]string{'+': "added", '-': "removed"}[text[0]], "same"), Text: text[1:]}
	if line.Kind != "added" {
		line.Old = p.old
		p.old++
	}
	if line.Kind != "removed" {
		line.New = p.new
		p.new++
	}
	return line
}
