package runner

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/wiki"
	"github.com/reins/reins/internal/parse/mask"
)

// A flowJob is what a job knows of its flow. Once the job runs, only its progress changes.
type flowJob struct {
	*flow.Flow
	// given is the job's spec before any worktree was made, with its whole prompt.
	given Spec
	// plans has the plan of each step that is not a group, with its prompt still to be filled in.
	plans map[*flow.Step]*plan
	// first is the first step of an agent, if there is one.
	first    *flow.Step
	needsGit bool
	wiki     wiki.Wiki
	progress *flow.Progress
}

// taskInput is the input that a job's prompt fills.
const taskInput = "task"

// kind names the job in listings.
func (s Spec) kind() string {
	switch name := s.builtinFlow(); {
	case s.Flow.IsZero():
		return "run"
	case name == "task" || name == "ingest" || name == "garden":
		return name
	}
	return "flow"
}

// builtinFlow returns the name of the spec's flow if that is a built-in one, and else "".
func (s Spec) builtinFlow() string {
	if s.Flow.Path == "" {
		return ""
	}
	if from, _ := flow.Find(s.Flow.Path, userfile.ConfigPath("flows"), noRepository); from.BuiltIn {
		return from.Name
	}
	return ""
}

// isTask reports whether the spec's flow codes, checks, reviews and fixes in rounds.
func (s Spec) isTask() bool { return slices.Contains([]string{"task", "plan"}, s.builtinFlow()) }

// checkTask refuses inputs that the language has no way to rule out, and options that a task has no use for.
func checkTask(spec Spec, inputs map[string]string) error {
	rounds, _ := strconv.Atoi(cmp.Or(inputs["rounds"], "1"))
	switch tier := cmp.Or(inputs["tier"], "medium"); {
	case strings.TrimSpace(inputs[taskInput]) == "":
		return event.Failf(event.Usage, "the prompt is empty").WithHint("say what is to be done")
	case !slices.Contains([]string{"low", "medium", "high"}, tier):
		return event.Failf(event.Usage, "unknown tier %q", tier).WithHint("use low, medium or high")
	case rounds < 1:
		return event.Failf(event.Usage, "a task needs at least one round").WithHint("give rounds a number above 0")
	case spec.Seat != "" || !spec.Schema.IsZero():
		return event.Failf(event.Usage, "a task chooses its own seats and answers").WithHint("drop --seat and --schema; the tier picks the coder")
	case spec.Fix > 0:
		return event.Failf(event.Usage, "in a task, the rounds take the place of --fix").WithHint("drop --fix, and give it more rounds")
	}
	return nil
}

// loadFlow finds and checks the spec's flow. It returns the spec's whole prompt too.
func (w *Work) loadFlow() (f *flow.Flow, prompt string, err error) {
	from := flow.Source{Name: "flow", Inline: w.spec.Flow.Inline, Folder: w.flowFolder}
	if from.Inline == nil {
		root := w.runner.CheckoutOf(w.spec.Dir)
		from, err = flow.Find(w.spec.Flow.Path, userfile.ConfigPath("flows"), filepath.Join(root, checkoutFlows))
		if err != nil {
			return nil, "", event.Failf(event.Usage, "%v", err).WithHint("name one of those, or a file such as ./flow.yaml")
		}
		if from.InCheckout {
			err = w.runner.checkFlowsTrusted(root)
		}
	}
	if err == nil {
		prompt, err = w.inputs.fullPrompt(w.spec)
	}
	if err != nil {
		return nil, "", err
	}
	inputs := map[string]string{}
	maps.Copy(inputs, w.spec.Inputs)
	if _, twice := inputs[taskInput]; twice && prompt != "" {
		return nil, "", event.Failf(event.Usage, "both a prompt and the input %s were given", taskInput).WithHint("give one: the prompt is that input")
	} else if prompt != "" {
		inputs[taskInput] = prompt
	}
	if w.spec.isTask() {
		if err := checkTask(w.spec, inputs); err != nil {
			return nil, "", err
		}
	}
	if !w.spec.Schema.IsZero() && (!from.BuiltIn || from.Name == "review") {
		return nil, "", event.Failf(event.Usage, "a whole flow cannot have a schema").WithHint("drop --schema, and give schema to one of the flow's steps")
	}
	f, err = flow.Load(from, inputs, w.inputs.file)
	if err != nil {
		return nil, "", event.Failf(event.Usage, "%v", err).WithHint("docs/flows.md describes flows")
	}
	return f, prompt, nil
}

// planFlow checks every step of the job's flow. The plan that it returns stands
// for the whole job: it has the seats of the first agent, and a title for a prompt.
func (w *Work) planFlow() (*plan, error) {
	if len(w.spec.BestOf) > 0 {
		return nil, event.Failf(event.Usage, "a whole flow cannot race").WithHint("drop --best-of, and give best_of to one of the flow's steps")
	}
	f, prompt, err := w.loadFlow()
	if err != nil {
		return nil, err
	}
	w.addSecrets(slices.Concat(w.secrets(), mask.FromEnv(f.InputEnv)))
	w.flow = &flowJob{Flow: f, given: w.spec.clone(), plans: map[*flow.Step]*plan{}, needsGit: f.ReadsChanges}
	if prompt != "" {
		w.flow.given.Prompt = prompt
		option.Of(&w.flow.given).Clear("prompt_file", "attach")
	}
	whole := &plan{spec: w.spec, prompt: w.flow.title()}
	if f.BuiltIn && (f.Name == "ingest" || f.Name == "garden") {
		whole.prompt, err = w.findWiki()
		if err != nil {
			return nil, err
		}
	}
	var unfit error // An agent that cannot serve comes after every fault in the file.
	for s := range flow.All(f.Steps) {
		if s.Kind == flow.Group {
			continue
		}
		p, err := w.planStep(s)
		if isWrongCall(err) {
			return nil, w.flow.atLine(s, err)
		} else if err != nil {
			unfit = cmp.Or(unfit, w.flow.atLine(s, err))
		}
		if p != nil {
			w.addStep(s, p)
		}
	}
	if first := w.flow.plans[w.flow.first]; first != nil {
		whole.spec = first.spec
		whole.seats = slices.Clone(first.seats)
	} else if w.spec.Resume != "" && unfit == nil {
		return nil, event.Failf(event.Usage, "the flow has no agent that could resume a session").WithHint("drop --resume")
	} else {
		whole.seats = []*seat{noAgent(w.spec.Access)}
	}
	meantForWriting := func(o option.Option) bool {
		return o.Has(option.ForWriting) && w.origins[o.Key] != nil && w.onlyReads()
	}
	w.spec.drop(meantForWriting)
	w.flow.given.drop(meantForWriting)
	if !w.spec.MCP.IsZero() && w.onlyReads() && unfit == nil {
		return nil, event.Failf(event.Usage, "--mcp is for agents that may write, and the flow has none").WithHint("drop --mcp")
	}
	return whole, cmp.Or(checkGuards(w.spec), unfit)
}

func runsAgent(s *flow.Step) bool { return s.Kind == flow.Agent || s.Builtin == "wiki" }

// title stands for the flow in listings, and in the subject of its commit.
func (f *flowJob) title() string {
	if task := f.Inputs[taskInput]; task != "" {
		return task
	}
	words := []string{"Run the flow " + f.Name}
	for _, name := range slices.Sorted(maps.Keys(f.given.Inputs)) {
		words = append(words, name+"="+f.Inputs[name])
	}
	return strings.Join(words, ", ")
}

// atLine returns the cause for which a step is refused, with its place in the file.
func (f *flowJob) atLine(s *flow.Step, err error) error {
	cause := new(*event.CauseOf(err, event.Usage))
	if !f.BuiltIn && !strings.HasPrefix(cause.Message, s.Options.File) {
		cause.Message = s.Options.Faultf("%s: %s", s.ID, cause.Message).Error()
	}
	return cause
}

// Outline checks a spec's flow as [Runner.Run] would, and returns a line for each of its steps. It runs nothing.
func (r *Runner) Outline(spec Spec) ([]string, error) {
	w := r.newWork(spec, Options{})
	if err := w.resolve(); err != nil {
		return nil, w.masked(event.CauseOf(err, event.Usage))
	}
	lines := w.flow.Outline(func(s *flow.Step) string {
		p := w.flow.plans[s]
		var seats []string
		for _, seat := range p.seats {
			seats = append(seats, seat.String())
		}
		switch {
		case s.Kind == flow.Command:
			return fmt.Sprintf("run %q with %s access", strings.TrimSpace(s.Run), p.seats[0].Access)
		case !runsAgent(s):
			return "the " + s.Builtin
		case s.Session != nil:
			return fmt.Sprintf("the session of %s with %s access", s.Session.ID, p.seats[0].Access)
		case p.race != nil:
			return fmt.Sprintf("the best of %s with %s access", strings.Join(seats, " and "), p.seats[0].Access)
		}
		return fmt.Sprintf("%s with %s access", strings.Join(seats, " or else "), p.seats[0].Access)
	})
	for i, line := range lines {
		lines[i] = w.mask(line)
	}
	return lines, nil
}
