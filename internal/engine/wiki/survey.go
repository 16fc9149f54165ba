package wiki

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// A survey is what can be found wrong with a wiki without understanding it.
// Its paths are relative to the workspace.
type survey struct {
	pages           int
	broken, orphans []string
}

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
		for _, link := range findLinks(text) {
			target, exists := link.resolve(page, root, named)
			if !exists {
				line := 1 + bytes.Count(text[:link.offset], []byte("\n"))
				s.broken = append(s.broken, fmt.Sprintf("%s:%d links to %s", strings.TrimPrefix(page, dir+"/"), line, link.target))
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
	target = filepath.Join(filepath.Dir(page), path)
	if filepath.IsAbs(path) {
		target = filepath.Join(root, path)
	}
	_, err := os.Stat(target)
	return target, err == nil
}

// A link is a Markdown link, image or link definition, or a [[page]] link.
type link struct {
	target string
	// offset is where it starts in its page, in bytes.
	offset int
	// byName marks a [[page]] link.
	byName bool
}

// findLinks returns the links of a page in order. Code and comments have none.
func findLinks(page []byte) []link {
	const beforeOtherLinks = 150
	named := &namedLinks{}
	document := parser.New(parser.WithInlineParsers(util.Prioritized[parser.InlineParser](named, beforeOtherLinks))).Parse(page)
	links := named.found
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // This function never fails.
		if target := destination(node, page); entering && target != "" {
			links = append(links, link{target: target, offset: max(node.Pos(), 0)})
		}
		return ast.WalkContinue, nil
	})
	slices.SortFunc(links, func(a, b link) int { return cmp.Compare(a.offset, b.offset) })
	return links
}

// destination returns where node leads, or "". A link by reference counts
// once, at its definition, which is where it has to be mended.
func destination(node ast.Node, page []byte) string {
	switch n := node.(type) {
	case *ast.Link:
		if n.Reference == nil {
			return n.Destination.Value(page)
		}
	case *ast.Image:
		if n.Reference == nil {
			return n.Destination.Value(page)
		}
	case *ast.LinkReferenceDefinition:
		if isFootnote := strings.HasPrefix(n.Label.Value(page), "^"); !isFootnote {
			return n.Destination.Value(page)
		}
	}
	return ""
}

// namedLinks is a [parser.InlineParser] that collects [[page]], [[page#part]] and [[page|text]].
type namedLinks struct{ found []link }

var namedLinkPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^!?\[\[([^\[\]|#\\]+)[^\[\]]*\]\]`) })

func (*namedLinks) Trigger() []byte { return []byte("![") }

func (n *namedLinks) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	rest, position := block.PeekLine()
	match := namedLinkPattern().FindSubmatch(rest)
	if match == nil || bytes.HasPrefix(rest[len(match[0]):], []byte("(")) { // [[1]](page.md) is an ordinary link.
		return nil
	}
	n.found = append(n.found, link{target: string(match[1]), offset: position.Start, byName: true})
	block.Advance(len(match[0]))
	return parser.Nil
}
