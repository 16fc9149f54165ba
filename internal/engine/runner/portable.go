package runner

import (
	"cmp"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
)

// Portable returns s in a form that another machine can run: its prompt file,
// attachments, schema and rehearsal script are read now, and its preset is
// resolved. There is one spec for each agent that s may use, in the order to
// try them.
func (s Spec) Portable() ([]Spec, error) {
	in := newInputs()
	if !s.Flow.IsZero() {
		var err error
		if s, err = s.withWholeFlow(); err != nil {
			return nil, err
		}
	}
	bindings, _, err := in.findBindings(s, nil)
	if err != nil {
		return nil, err
	}
	s.Prompt, err = in.fullPrompt(s)
	if err != nil {
		return nil, err
	}
	s.Images = in.images(s)
	if len(in.serverSecrets(s)) > 0 {
		return nil, event.Failf(event.Usage, "the MCP servers' file holds a secret, which would be stored with the run").
			WithHint("write ${NAME} in its place, and set that variable on the machines that run it")
	}
	for _, document := range option.Of(&s).Documents() {
		text, err := in.document(*document)
		if err != nil {
			return nil, event.Failf(event.Usage, "%v", err).WithHint("name a readable JSON file, or give the object itself")
		}
		*document = Document{Inline: text}
	}
	s.Stdin = nil
	option.Of(&s).Clear("prompt_file", "attach", "preset", "seat", "dialect", "model", "effort")

	specs := make([]Spec, len(bindings))
	for i, b := range bindings {
		if b.Wrapper != "" {
			return nil, event.Failf(event.Usage, "the preset's wrapper %s is a program on this machine", b.Wrapper).
				WithHint("add it to adapters.json here and on the machines that run it, and name it as an agent")
		}
		specs[i] = s.clone()
		option.Of(&specs[i]).Copy(option.Of(&b))
		specs[i].Timeout = cmp.Or(s.Timeout, specs[i].Timeout)
		if b.Agent != bindings[0].Agent { // Another agent would not know them.
			specs[i].Args = nil
		}
	}
	return specs, nil
}

// withWholeFlow returns s with its flow in it. A bare name is never a checkout's, since there is none yet.
func (s Spec) withWholeFlow() (Spec, error) {
	if s.Preset != "" {
		return s, event.Failf(event.Usage, "a flow's preset cannot be sent to another machine").WithHint("name the agents in the flow, and drop the preset")
	}
	anchored, err := s.anchored()
	if err != nil {
		return s, err
	}
	anchored.Dir = noRepository
	f, _, err := new(Runner).newWork(anchored, Options{}).loadFlow()
	if err == nil {
		s.Flow = wholeFlow(f)
	}
	return s, err
}
