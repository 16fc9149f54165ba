package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/job"
	"github.com/reins/reins/rehearse"
)

// excerpt is how many characters of its prompt a job's record has.
const excerpt = 300

// storePrompt keeps the start of a prompt that came from a file or from a flow's input.
func (w *Work) storePrompt() {
	const kept = 256 << 10
	if w.spec.Prompt == "" && len(w.plan.prompt) > excerpt {
		_ = w.store(promptFile, fmt.Sprintf("%.*s", kept, w.mask(w.plan.prompt))) // Without it, the excerpt is all there is.
	}
}

// Prompt returns what the user asked of a job, with its secrets masked. For a job that has not started, it is an excerpt.
func (r *Runner) Prompt(j job.Job) string {
	if len(j.Prompt) < excerpt {
		return j.Prompt
	}
	if j.Spec == nil {
		if whole, err := r.Jobs.Get(j.ID); err == nil {
			j = whole
		}
	}
	var spec struct{ Prompt string }
	// The spec of an older workflow has the prompt of its last agent.
	if json.Unmarshal(j.Spec, &spec) == nil && strings.HasPrefix(strings.TrimSpace(spec.Prompt), j.Prompt) {
		return spec.Prompt
	}
	return cmp.Or(r.storedText(j.ID, promptFile), j.Prompt)
}

// describe returns the job's record, which holds no secret.
func (w *Work) describe() job.Job {
	j := job.Job{Name: w.spec.Name, Kind: w.spec.kind(), Agent: w.spec.Agent, Model: w.spec.Model, Dir: w.spec.Dir, Rehearsed: w.rehearsed()}
	prompt, spec := w.spec.Prompt, w.spec
	if w.plan != nil {
		first := w.plan.seats[0]
		prompt = w.plan.prompt
		spec = w.seated(w.plan, first)
		j.Agent = first.agent.Name
		j.Model = first.Model
	}
	j.Name = w.mask(j.Name)
	j.Prompt = fmt.Sprintf("%.*s", excerpt, w.mask(strings.TrimSpace(prompt)))
	j.Spec = w.storedSpec(spec)
	return j
}

// seated returns the plan's spec with what a seat makes of it, which a resume of the job must repeat.
func (w *Work) seated(p *plan, s *seat) Spec {
	spec := p.spec
	spec.Dir = w.spec.Dir
	spec.Agent = s.agent.Name
	spec.Dialect = s.agent.Dialect
	spec.Model = s.Model
	spec.Effort = s.Effort
	spec.Access = s.Access
	// The copies of an ingest's sources go with the job.
	spec.Writable = slices.DeleteFunc(slices.Clone(spec.Writable), func(folder string) bool { return folder == w.sources.Scratch.Path })
	if w.flow != nil { // The job's spec says what the job was asked.
		spec.take(w.spec, "flow", "inputs", "prompt")
		spec.Fix = cmp.Or(w.spec.Fix, spec.Fix)
	}
	// The job's guards hold in every step.
	spec.Check = cmp.Or(w.spec.Check, spec.Check)
	if len(w.spec.Only) > 0 {
		spec.Only = w.spec.Only
	}
	if !slices.Equal(spec.Protect, w.spec.Protect) {
		spec.Protect = slices.Concat(w.spec.Protect, spec.Protect)
	}
	if s.Wrapper != "" { // It is not in the catalog.
		spec.Agent = ""
	}
	return spec
}

func (w *Work) rehearsed() bool {
	_, scripted := w.opts.Harness.(rehearse.Agent)
	return scripted || !w.spec.Rehearse.IsZero()
}

// storedSpec returns spec as the job keeps it.
func (w *Work) storedSpec(spec Spec) json.RawMessage {
	spec = w.maskedSpec(spec)
	spec.Images = nil
	for _, document := range append(option.Of(&spec).Documents(), &spec.Flow) {
		if document.Inline != nil {
			document.Inline = json.RawMessage("{}")
		}
	}
	text, _ := json.Marshal(spec) // Only a cap that is not a number fails, and such a spec is refused.
	return text
}

// maskedSpec returns spec without its secrets.
func (w *Work) maskedSpec(spec Spec) Spec {
	spec = spec.clone()
	for i, pair := range spec.Env {
		if key, value, isPair := strings.Cut(pair, "="); value != "" {
			spec.Env[i] = key + "=" + mask.Mark
		} else if !isPair && !passesOn(pair) { // It may be a value whose name was forgotten.
			spec.Env[i] = mask.Mark
		}
	}
	for _, o := range option.Table {
		if o.Has(option.Secret) {
			for _, text := range option.Of(&spec).Texts(o.Key) {
				*text = w.mask(*text)
			}
		}
	}
	for name, value := range spec.Inputs {
		spec.Inputs[name] = w.mask(value)
	}
	for _, document := range append(option.Of(&spec).Documents(), &spec.Flow) {
		if document.Inline == nil {
			continue
		}
		document.Inline = json.RawMessage(w.mask(string(document.Inline)))
		// Any other document may hold a secret that this process does not know for one.
		if !json.Valid(document.Inline) || document != &spec.Flow && document != &spec.Schema && document != &spec.Rehearse {
			document.Inline = json.RawMessage(`{"` + mask.Mark + `":true}`)
		}
	}
	return spec
}
