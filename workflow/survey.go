package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/userfile"
	"github.com/reins/reins/workspace"
)

// findingsNamed is the most broken links, and orphan pages, that one run is given.
const findingsNamed = 300

// A survey is what can be found wrong with a wiki without understanding it.
// Its paths are relative to the workspace.
type survey struct {
	pages           int
	broken, orphans []string
}

var (
	// linkPattern matches [text](target), [label]: target and [[page|text]].
	linkPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\]\(\s*(?:<([^>]+)>|((?:[^\s()]|\([^\s()]*\))+))|^ {0,3}\[[^\]^][^\]]*\]:\s*<?([^\s>]+)|\[\[([^\]|#\\]+)[^\]]*\]\]`)
	})
	codePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("``.*?``|`[^`]*`") })
)

func surveyWiki(dir, wiki string) (survey, error) {
	var pages []string
	named := map[string]string{} // By the names that a [[link]] may use.
	top := filepath.Join(dir, wiki)
	err := filepath.WalkDir(top+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(path), ".md") {
			pages = append(pages, path)
			for _, name := range []string{entry.Name(), strings.TrimPrefix(path, top+"/"), strings.TrimPrefix(path, top+"/pages/")} {
				named[pageName(name)] = path
			}
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return survey{}, event.Failf(event.Usage, "the wiki cannot be read: %v", err).WithHint("check its permissions")
	}

	s, linked := survey{pages: len(pages)}, map[string]bool{}
	root, _ := workspace.Root(dir)
	for _, page := range pages {
		text, err := userfile.Read(page)
		if err != nil {
			return s, event.Failf(event.Usage, "%v", err).WithHint("check that page")
		}
		for _, link := range findLinks(string(text)) {
			target, exists := link.resolve(page, root, named)
			if !exists {
				s.broken = append(s.broken, fmt.Sprintf("%s:%d links to %s", strings.TrimPrefix(page, dir+"/"), link.line, link.target))
			} else if target != page {
				linked[target] = true
			}
		}
	}
	for _, page := range pages {
		if name := pageName(filepath.Base(page)); !linked[page] && name != "readme" && name != "index" {
			s.orphans = append(s.orphans, strings.TrimPrefix(page, dir+"/"))
		}
	}
	return s, nil
}

func pageName(name string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".md"), " ", "-")
}

type link struct {
	target string
	line   int
	byName bool
}

// findLinks returns the links of a page that are not in code.
func findLinks(text string) []link {
	var links []link
	fence := ""
	for i, line := range strings.Split(text, "\n") {
		inner := strings.TrimLeft(strings.TrimSpace(line), " \t>-*+.)0123456789") // A fence may be in a list or a quotation.
		info := strings.TrimLeft(inner, "`~")
		switch marks := strings.TrimSuffix(inner, info); {
		case fence != "":
			if info == "" && strings.HasPrefix(marks, fence) {
				fence = ""
			}
		case len(marks) >= 3 && !strings.Contains(info, "`"):
			fence = marks
		case strings.Contains(line, "]"):
			for _, match := range linkPattern().FindAllStringSubmatch(codePattern().ReplaceAllString(line, ""), -1) {
				links = append(links, link{target: cmp.Or(match[1:]...), line: i + 1, byName: match[4] != ""})
			}
		}
	}
	return links
}

// resolve returns the file that a link on page leads to. A URL is taken to exist.
func (l link) resolve(page, root string, named map[string]string) (target string, exists bool) {
	if l.byName {
		if target, exists = named[pageName(l.target)]; exists {
			return target, true
		}
		l.target = "/" + l.target // It may name a file of the repository.
	}
	path := l.target
	if address, err := url.Parse(l.target); err == nil {
		if address.Scheme != "" || address.Host != "" || address.Path == "" {
			return page, true
		}
		path = address.Path
	}
	if target = filepath.Join(filepath.Dir(page), path); filepath.IsAbs(path) {
		target = filepath.Join(root, path)
	}
	_, err := os.Stat(target)
	return target, err == nil
}

func (s survey) String() string {
	if s.pages == 0 {
		return "The wiki has no pages yet, so there is nothing to tend.\n"
	}
	var text strings.Builder
	for _, list := range []struct {
		title string
		items []string
	}{{"Broken links", s.broken}, {"Orphan pages, which no other page links to", s.orphans}} {
		fmt.Fprintf(&text, "### %s: %d\n\n", list.title, len(list.items))
		for _, item := range list.items[:min(len(list.items), findingsNamed)] {
			text.WriteString("- " + item + "\n")
		}
		text.WriteString("\n")
	}
	return text.String()
}
