package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
)

//go:embed judge.md
var judgePrompt string

// solutionsShown is how much of all the solutions together the judge's prompt holds.
const solutionsShown = 400 << 10

// A solution is a candidate's work as the judge sees it.
type solution struct {
	author   *candidate
	text     string
	diffSize int
}

// judge returns the best of several candidates. If the judge fails, that is the one with the smallest diff.
func (w *Work) judge(ctx context.Context, st *step, qualified []*candidate) *candidate {
	solutions := w.solutionsOf(ctx, st, qualified)
	winner, err := w.askJudge(ctx, st, solutions)
	if err == nil {
		return winner
	}
	if ctx.Err() == nil {
		w.warn(fmt.Sprintf("the judge failed, so the smallest diff wins: %.300v", err))
	}
	return slices.MinFunc(solutions, func(a, b solution) int { return a.diffSize - b.diffSize }).author
}

// solutionsOf returns the candidates' work without their names. The hashes of the texts
// give the order, which so tells nothing of the authors, and is the same in every rehearsal.
func (w *Work) solutionsOf(ctx context.Context, st *step, qualified []*candidate) []solution {
	var names []string
	for _, c := range qualified {
		names = append(names, c.Agent)
		if strings.ContainsAny(c.Model, "0123456789") { // An alias such as auto is an ordinary word.
			names = append(names, c.Model)
		}
	}
	inAnswers, inDiffs := namesToHide(names, st.prompt)
	limit := solutionsShown / len(qualified)
	var solutions []solution
	for _, c := range qualified {
		diff, size := w.diffForPrompt(ctx, c.Job, limit)
		place := strings.NewReplacer(paths.Resolve(w.runner.worktreeOf(c.Job)), ".", branchOf(c.Job), "[branch]", c.Job, "[job]")
		answer := regexp.MustCompile(signature).ReplaceAllString(place.Replace(answerOf(*c.ended.Result)), "")
		answer = quoted(inAnswers.ReplaceAllString(answer, "[name]"), limit/4)
		patch := quoted(inDiffs.ReplaceAllString(place.Replace(diff), "[name]"), limit*3/4)
		text := fmt.Sprintf("<answer>\n%s\n</answer>\n<diff>\n%s\n</diff>", answer, patch)
		solutions = append(solutions, solution{author: c, text: text, diffSize: size})
	}
	slices.SortFunc(solutions, func(a, b solution) int {
		hashA, hashB := sha256.Sum256([]byte(a.text)), sha256.Sum256([]byte(b.text))
		return cmp.Or(bytes.Compare(hashA[:], hashB[:]), a.author.Number-b.author.Number)
	})
	return solutions
}

// quoted returns up to limit bytes of a candidate's text, in which it cannot pass for another solution.
func quoted(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "\n[The rest is left out.]"
	}
	tags := strings.NewReplacer("<solution", "&lt;solution", "</solution", "&lt;/solution", "\x00", "\uFFFD")
	return strings.ToValidUTF8(tags.Replace(text), "\uFFFD")
}

// askJudge runs the judge as a child job, and returns its choice.
func (w *Work) askJudge(ctx context.Context, st *step, solutions []solution) (*candidate, error) {
	var prompt strings.Builder
	fmt.Fprintf(&prompt, "%s\n<task>\n%s\n</task>", judgePrompt, st.prompt)
	var letters []string
	for i, s := range solutions {
		letters = append(letters, string(rune('A'+i)))
		fmt.Fprintf(&prompt, "\n\n<solution letter=%q>\n%s\n</solution>", letters[i], s.text)
	}
	child := w.newJudge(&st.plan, prompt.String(), letters, w.tellProgress("judge: "))
	if err := child.startAsChild(1); err != nil {
		return nil, err
	}
	w.Step("judge: comparing %d candidates", len(solutions))
	ended := child.runToEnd(ctx, nil)
	w.worked = child.worked
	w.addSpendOf(ended)
	var verdict struct{ Winner, Reason string }
	if err := cmp.Or(ended.Result.Err(), json.Unmarshal([]byte(answerOf(*ended.Result)), &verdict)); err != nil {
		return nil, err
	}
	i := slices.Index(letters, verdict.Winner)
	if i < 0 {
		return nil, event.Failf(event.BadOutput, "there is no solution %q", verdict.Winner)
	}
	w.Step("judge: solution %s, which is %v, is best: %s", verdict.Winner, solutions[i].author, verdict.Reason)
	return solutions[i].author, nil
}

// newJudge returns a child that reads the job's workspace, and answers with one of the letters.
func (w *Work) newJudge(p *plan, prompt string, letters []string, onEvents func([]event.Event)) *Work {
	spec := w.withEntrant(w.childSpec(p), cmp.Or(p.spec.Judge, p.race.entrants[0]))
	spec.drop(func(o option.Option) bool {
		return o.Group == option.Input || o.Group == option.Guards || o.Has(option.ForWriting)
	})
	choices, _ := json.Marshal(letters) // Strings cannot fail.
	spec.Schema.Inline = fmt.Appendf(nil, `{"type": "object", "required": ["winner", "reason"], "properties": {"winner": {"enum": %s}, "reason": {"type": "string"}}}`, choices)
	spec.Name = strings.TrimSpace(w.stepID + " " + kindJudge)
	spec.Prompt = prompt
	spec.Access = event.AccessRead
	spec.TrustProject = nil
	spec.Worktree = false
	child := w.newChild(kindJudge, spec, onEvents)
	child.roles = []string{w.stepID + "/" + kindJudge, kindJudge}
	return child
}

// otherNames has what an agent may also call itself. Any agent may run another's model.
var otherNames = map[string][]string{
	"claude":   {"claude code", "anthropic", "opus", "sonnet", "haiku"},
	"codex":    {"openai", "chatgpt", "gpt"},
	"grok":     {"grok build", "xai", "x.ai"},
	"gemini":   {"gemini cli", "google", "deepmind"},
	"qwen":     {"qwen code", "alibaba"},
	"copilot":  {"github copilot"},
	"cursor":   {"anysphere", "composer"},
	"opencode": nil,
}

// signature matches the lines with which agents sign commits, whose form alone tells who wrote them.
const signature = `(?im)^\W*(co-authored-by:|signed-off-by:|generated (with|by) ).*\n?`

// namesToHide matches the names that could tell a judge which of some agents and models wrote a solution.
// Answers lose every known name. Diffs lose only those of these agents that the task does not use,
// since a word such as cursor or google may belong to the code.
func namesToHide(own []string, task string) (inAnswers, inDiffs *regexp.Regexp) {
	all := slices.Clone(own)
	for agent, others := range otherNames {
		names := append([]string{agent}, others...)
		all = append(all, names...)
		if slices.ContainsFunc(own, anyOf(names).MatchString) {
			own = append(own, names...)
		}
	}
	return anyOf(all), anyOf(slices.DeleteFunc(own, func(name string) bool { return anyOf([]string{name}).MatchString(task) }))
}

// anyOf matches any of the names in any case, with a version that follows it.
func anyOf(names []string) *regexp.Regexp {
	patterns := []string{`[^\s\S]`} // With no names, nothing matches.
	for _, name := range slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(name) > 3 {
			patterns = append(patterns, regexp.QuoteMeta(name))
		} else if name != "" { // So short a name may be part of any word.
			patterns = append(patterns, `\b`+regexp.QuoteMeta(name)+`\b`)
		}
	}
	return regexp.MustCompile(`(?i)(` + strings.Join(patterns, "|") + `)([- ]?\d+(\.\d+)*)?`)
}
