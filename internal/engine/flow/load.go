package flow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins/internal/base/userfile"
)

const version = "flow/v1"

// members are the keys and values of a mapping, as JSON.
type members map[string]json.RawMessage

// A loader checks one file.
type loader struct {
	*Flow
	read Reader
	// byID has the steps so far.
	byID map[string]*Step
	// err is the first fault. After one, the loader's results mean nothing.
	err error
}

// Load reads a flow, and checks it with the given inputs. An error names the line.
func Load(from Source, inputs map[string]string, read Reader) (*Flow, error) {
	top, err := from.parse(read)
	if err != nil {
		return nil, err
	}
	l := &loader{Flow: &Flow{Source: from, Inputs: map[string]string{}}, read: read, byID: map[string]*Step{}}
	whole := l.mapping(top, "a flow", []string{"version", "inputs", "defaults", "steps", "answer"})
	if l.text(top.At("version")) != version {
		l.fail(top.At("version").Faultf("a flow must have `version: %s`", version))
	}
	l.bindInputs(top.At("inputs"), inputs)
	if l.err != nil {
		return nil, l.err
	}

	known := l.onlyInputs().with("diff")
	known["steps"] = idsIn(top.At("steps"))
	if from.BuiltIn {
		known = known.with("changes").with("check")
	}
	if whole["defaults"] != nil {
		defaults := l.mapping(top.At("defaults"), "defaults", kinds[Agent].options)
		l.Defaults = l.options(top.At("defaults"), defaults, kinds[Agent].options)
		whole["defaults"] = asJSON(defaults)
	}
	l.Steps, whole["steps"] = l.steps(top.At("steps"), known, false)
	l.answer = l.template(top.At("answer"), known)
	l.Whole = asJSON(whole)
	return l.Flow, l.err
}

func (l *loader) fail(err error) { l.err = cmp.Or(l.err, err) }

func isGiven(y userfile.YAML) bool { return y.JSON.Kind() != 'n' }

// mapping returns the members of y, which is what, and may have only those keys.
func (l *loader) mapping(y userfile.YAML, what string, keys []string) members {
	found := members{}
	if y.JSON.Kind() != '{' {
		l.fail(y.Faultf("%s must be a mapping of keys to values", what))
		return found
	}
	for _, key := range y.Keys {
		if !slices.Contains(keys, key) {
			l.fail(y.At(key).Faultf("%s takes no key %q%s", what, key, userfile.DidYouMean(key, keys)))
		} else if !isGiven(y.At(key)) {
			l.fail(y.At(key).Faultf("%s has no value; give it one, or leave it out", key))
		}
		found[key] = json.RawMessage(y.At(key).JSON)
	}
	return found
}

func (l *loader) text(y userfile.YAML) (text string) {
	if kind := y.JSON.Kind(); kind == '{' || kind == '[' {
		l.fail(y.Faultf("this must be text; put it in quotes"))
	} else {
		l.fail(y.Decode(&text))
	}
	return text
}

func isName(text string) bool { return regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(text) }

func (l *loader) bindInputs(declared userfile.YAML, given map[string]string) {
	if isGiven(declared) {
		l.fail(declared.Decode(new(map[string]*struct {
			Description string `json:"description"`
			Default     string `json:"default"`
		})))
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(declared.Keys, name) {
			l.fail(declared.Faultf("the flow has no input %q%s", name, userfile.DidYouMean(name, declared.Keys)))
		}
	}
	for _, name := range declared.Keys {
		input := declared.At(name)
		value, isSet := given[name]
		switch hasDefault := isGiven(input.At("default")); {
		case !isName(name):
			l.fail(input.Faultf("an input's name may have only letters, digits and _"))
		case !isSet && hasDefault:
			value = l.text(input.At("default"))
		case strings.TrimSpace(value) == "" && !hasDefault:
			about := cmp.Or(l.text(input.At("description")), "it has no default")
			l.fail(input.Faultf("the input %s is missing (%s); give it with --input %[1]s=VALUE", name, about))
		}
		l.Inputs[name] = value
	}
}

// idsIn returns the ids in a list of steps. An expression may name a later step, whose pass of the last round it sees.
func idsIn(list userfile.YAML) (ids []string) {
	for _, i := range list.Keys {
		var id string
		if list.At(i, "id").Decode(&id) == nil && id != "" {
			ids = append(ids, id)
		}
		ids = append(ids, idsIn(list.At(i, "steps"))...)
	}
	return ids
}

// steps returns a list's steps, and the list as it goes into [Flow.Whole].
func (l *loader) steps(list userfile.YAML, known names, sideBySide bool) (steps []*Step, whole []byte) {
	if list.JSON.Kind() != '[' || len(list.Keys) == 0 {
		l.fail(list.Faultf("steps must be a list of at least one step"))
	}
	var all []members
	for _, i := range list.Keys {
		if len(l.byID) == maxSteps {
			l.fail(list.At(i).Faultf("a flow may have at most %d steps", maxSteps))
		}
		if l.err != nil {
			break
		}
		s, given := l.step(list.At(i), known, sideBySide)
		steps = append(steps, s)
		all = append(all, given)
	}
	return steps, asJSON(all)
}

func (l *loader) kindOf(y userfile.YAML) Kind {
	var found []Kind
	for _, key := range y.Keys {
		kind := Kind(strings.TrimSuffix(key, "_file"))
		if slices.Contains(kinds[kind].keys, key) && (kind != Builtin || l.BuiltIn) {
			found = append(found, kind)
		}
	}
	if len(found) != 1 {
		l.fail(y.Faultf("a step must have exactly one of prompt, prompt_file, run and steps"))
		return Agent
	}
	return found[0]
}

func (l *loader) step(y userfile.YAML, known names, sideBySide bool) (*Step, members) {
	s := &Step{Kind: l.kindOf(y), ID: fmt.Sprint("step-", len(l.byID)+1), SideBySide: sideBySide}
	kind := kinds[s.Kind]
	given := l.mapping(y, "a step with "+string(s.Kind), slices.Concat([]string{"id", "if", "allow_failure"}, kind.keys, kind.options))
	if id := y.At("id"); isGiven(id) {
		s.ID = l.text(id)
		if !isName(s.ID) {
			l.fail(id.Faultf("an id may have only letters, digits and _"))
		} else if l.byID[s.ID] != nil {
			l.fail(id.Faultf("the step on line %d has the id %s too", l.byID[s.ID].Options.Line, s.ID))
		}
	}
	l.byID[s.ID] = s
	s.Options = l.options(y, given, slices.DeleteFunc(slices.Clone(kind.options), func(key string) bool { return key == "instructions" }))
	s.condition = l.expression(y.At("if"), known)
	s.allowFailure = l.expression(y.At("allow_failure"), known)
	s.instructions = l.template(y.At("instructions"), known)
	s.env = l.env(y.At("env"), known)

	switch s.Kind {
	case Agent:
		l.agent(s, y, given, known)
	case Command:
		s.Run = l.command(y.At("run"))
	case Group:
		l.group(s, y, given, known)
	case Builtin:
		s.Builtin = l.text(y.At("builtin"))
		s.prompt = l.template(y.At("with"), known)
	}
	return s, given
}

func (l *loader) agent(s *Step, y userfile.YAML, given members, known names) {
	prompt := y.At("prompt")
	if file := y.At("prompt_file"); isGiven(file) {
		prompt = file
		prompt.JSON = asJSON(strings.ReplaceAll(string(l.file(file)), "\r\n", "\n"))
		given["prompt"] = json.RawMessage(prompt.JSON)
		delete(given, "prompt_file")
	}
	if strings.TrimSpace(l.text(prompt)) == "" {
		l.fail(prompt.Faultf("the prompt is empty"))
	}
	s.prompt = l.template(prompt, known)

	session := y.At("session")
	if !isGiven(session) {
		return
	}
	s.Session = l.byID[l.text(session)]
	switch {
	case s.Session == nil || s.Session.Kind != Agent:
		l.fail(session.Faultf("session must be the id of this step, or of an earlier one that has a prompt"))
	case s.SideBySide:
		l.fail(session.Faultf("steps that run side by side cannot continue a session"))
	case s.Session != s && (given["agent"] != nil || given["seat"] != nil), given["best_of"] != nil:
		l.fail(session.Faultf("a session stays with its agent, so this step cannot choose another"))
	}
}

func (l *loader) group(s *Step, y userfile.YAML, given members, known names) {
	if isGiven(y.At("repeat")) != isGiven(y.At("until")) || isGiven(y.At("repeat")) && isGiven(y.At("for_each")) {
		l.fail(y.Faultf("a loop has either repeat and until, or for_each"))
	}
	if repeat := y.At("repeat"); isGiven(repeat) {
		s.repeat, _ = strconv.Atoi(l.fillInputs(repeat, l.text(repeat)))
		if s.repeat < 1 || s.repeat > maxPasses {
			l.fail(repeat.Faultf("repeat must be a number of rounds from 1 to %d", maxPasses))
		}
		known = known.with("round")
		s.until = l.expression(y.At("until"), known)
	}
	if list := y.At("for_each"); isGiven(list) {
		if list.JSON.Kind() == '[' { // A list in JSON is also an expression.
			list.JSON = asJSON(string(l.fillOption(list)))
		}
		s.forEach = l.expression(list, known)
		known = known.with("item")
	}
	if y.At("parallel").Decode(&s.parallel) != nil {
		l.fail(y.At("parallel").Faultf("parallel must be true or false"))
	}
	s.Steps, given["steps"] = l.steps(y.At("steps"), known, s.SideBySide || s.parallel)
}

// command returns the text of a shell command, which no value may be written into.
func (l *loader) command(y userfile.YAML) string {
	text := l.text(y)
	if strings.Contains(text, opening) {
		l.fail(y.Faultf("a command cannot hold %s, since the shell would run the value; put it in the env of a run step, and write \"$NAME\"", opening))
	} else if strings.TrimSpace(text) == "" {
		l.fail(y.Faultf("the command is empty"))
	}
	return text
}

func (l *loader) env(y userfile.YAML, known names) map[string]template {
	if !isGiven(y) {
		return nil
	}
	env := map[string]template{}
	for name := range l.mapping(y, "env", y.Keys) {
		if !isName(name) {
			l.fail(y.At(name).Faultf("a variable's name may have only letters, digits and _"))
		}
		env[name] = l.template(y.At(name), known)
		if slices.ContainsFunc(env[name], func(p part) bool { return p.then != nil && p.then.uses["inputs"] }) {
			value, _ := env[name].fill(l.inputVariables) // It may need what only the run will know.
			l.InputEnv = append(l.InputEnv, name+"="+value)
		}
	}
	return env
}

func (l *loader) file(name userfile.YAML) []byte {
	text, err := l.Source.read(l.text(name), l.read)
	if err != nil {
		l.fail(name.Faultf("%v", err))
	}
	return text
}

// options returns those of a mapping's members that have these keys, with the
// inputs filled in. It puts a schema's file in given, in place of its name.
func (l *loader) options(y userfile.YAML, given members, keys []string) userfile.YAML {
	options := y.Only(func(key string) bool { return slices.Contains(keys, key) })
	filled := members{}
	for _, key := range options.Keys {
		switch at := y.At(key); {
		case key == "check":
			l.command(at)
			filled[key] = given[key]
		case key == "schema" && at.JSON.Kind() == '"':
			given[key] = bytes.TrimSpace(l.file(at))
			if !json.Valid(given[key]) || given[key][0] != '{' {
				l.fail(at.Faultf("%s does not hold a JSON object", l.text(at)))
			}
			filled[key] = given[key]
		default:
			filled[key] = l.fillOption(at)
		}
	}
	options.JSON = asJSON(filled)
	return options
}

// fillOption fills the inputs into a text, or a list of texts.
func (l *loader) fillOption(y userfile.YAML) json.RawMessage {
	switch y.JSON.Kind() {
	case '"':
		return asJSON(l.fillInputs(y, l.text(y)))
	case '[':
		items := []json.RawMessage{}
		for _, i := range y.Keys {
			item := l.fillOption(y.At(i))
			if y.At(i).JSON.Kind() == '0' && !bytes.Equal(item, asJSON(fromJSON(string(item)))) { // As a number, 3.10 would become 3.1.
				item = asJSON(string(item))
			}
			items = append(items, item)
		}
		return asJSON(items)
	}
	return json.RawMessage(y.JSON)
}

func (l *loader) onlyInputs() names { return names{"inputs": slices.Sorted(maps.Keys(l.Inputs))} }

func (l *loader) inputVariables(name string) (any, bool) { return l.Inputs, name == "inputs" }

// fillInputs fills in a text that is needed before the first step, and so sees only the inputs.
func (l *loader) fillInputs(at userfile.YAML, text string) string {
	t, err := compileTemplate(text, at, l.onlyInputs())
	l.fail(err)
	text, err = t.fill(l.inputVariables)
	l.fail(err)
	return text
}

// expression compiles a value that is one expression, with or without braces around it.
func (l *loader) expression(y userfile.YAML, known names) *expression {
	if !isGiven(y) {
		return nil
	}
	text := strings.TrimSpace(l.text(y))
	if inner, ok := strings.CutPrefix(text, opening); ok {
		text = strings.TrimSuffix(inner, closing)
	}
	e, err := compile(text, y, known)
	l.fail(err)
	l.note(e)
	return e
}

func (l *loader) template(y userfile.YAML, known names) template {
	t, err := compileTemplate(l.text(y), y, known)
	l.fail(err)
	for _, p := range t {
		l.note(p.then)
	}
	return t
}

func (l *loader) note(e *expression) {
	if e != nil && (e.uses["diff"] || e.uses["changed_files"]) {
		l.ReadsChanges = true
	}
}
