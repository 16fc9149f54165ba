// Package wiki writes the prompts of `reins ingest` and `reins garden`, and
// finds what is wrong with a wiki's links.
package wiki

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/term"
)

var (
	//go:embed prompts/wiki.md
	rulesPrompt string
	//go:embed prompts/ingest.md
	ingestPrompt string
	//go:embed prompts/garden.md
	gardenPrompt string
)

// A Wiki is a folder of Markdown pages in a git repository.
type Wiki struct {
	// Dir is relative to the workspace, so that it means the same in a worktree.
	Dir      string
	guidance string
}

// Find returns the wiki in the given folder of a workspace. guidance is what the agent should attend to this time.
func Find(workspace, given, guidance string) (Wiki, error) {
	given = cmp.Or(given, "almanac")
	wiki := Wiki{Dir: filepath.Clean(given), guidance: guidance}
	if filepath.IsAbs(given) {
		wiki.Dir, _ = filepath.Rel(workspace, paths.Resolve(given)) // Two absolute paths always have one.
	}
	if !filepath.IsLocal(wiki.Dir) {
		return wiki, event.Failf(event.Usage, "the wiki %s is outside the workspace", given).WithHint("give --wiki a folder inside it, or move the workspace with --dir")
	}
	if info, err := os.Stat(filepath.Join(workspace, wiki.Dir)); err == nil && !info.IsDir() {
		return wiki, event.Failf(event.Usage, "the wiki %s is not a folder", given).WithHint("give --wiki a folder")
	}
	return wiki, nil
}

// Ingest returns the prompt that has an agent fold sources into the wiki, and a line about them.
func (wiki Wiki) Ingest(m *Sources) (prompt, summary string) {
	summary = fmt.Sprintf("resolved %s: %s included, %d passed by path", term.Plural(len(m.Names), "source"), term.Plural(m.included, "text"), m.byPath)
	return wiki.prompt(ingestPrompt, "## Sources\n"+m.text.String()), summary
}

// Garden returns the prompt that has an agent tend the wiki, and a line about what is wrong with it.
func (wiki Wiki) Garden(workspace string) (prompt, summary string, err error) {
	found, err := surveyWiki(workspace, wiki.Dir)
	if err != nil {
		return "", "", err
	}
	if found.pages == 0 {
		return "", "", event.Failf(event.Usage, "there is no wiki to tend: %s has no Markdown pages", wiki.Dir).
			WithHint("start one with `reins ingest`, or name its folder with --wiki")
	}
	summary = fmt.Sprintf("surveyed %s: %s, %s", term.Plural(found.pages, "page"), term.Plural(len(found.broken), "broken link"), term.Plural(len(found.orphans), "orphan page"))
	return wiki.prompt(gardenPrompt, section("Broken links", found.broken)+section("Orphan pages, which no other page links to", found.orphans)), summary, nil
}

// section lists the first findings of one sort, for a prompt.
func section(title string, findings []string) string {
	const named = 300
	lines := append([]string{fmt.Sprintf("### %s: %d\n", title, len(findings))}, findings[:min(len(findings), named)]...)
	return strings.Join(lines, "\n- ") + "\n\n"
}

func (wiki Wiki) prompt(task, material string) string {
	prompt := strings.ReplaceAll(rulesPrompt+"\n"+task, "WIKI", wiki.Dir) + "\n" + material
	if wiki.guidance != "" {
		prompt += fmt.Sprintf("\n## Guidance for this run\n\n%s\n", wiki.guidance)
	}
	return prompt
}

// Warnings names the links that are broken now.
func (wiki Wiki) Warnings(workspace string) (warnings []string) {
	const named = 50
	found, err := surveyWiki(workspace, wiki.Dir)
	if err != nil {
		return []string{"the wiki's links were not checked: " + event.CauseOf(err, event.Usage).Message}
	}
	for _, broken := range found.broken[:min(len(found.broken), named)] {
		warnings = append(warnings, "broken link: "+broken)
	}
	if len(found.broken) > named {
		warnings = append(warnings, fmt.Sprintf("the wiki has %s, of which the first %d are named", term.Plural(len(found.broken), "broken link"), named))
	}
	return warnings
}
