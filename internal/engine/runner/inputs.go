package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/images"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/parse/mcpfile"
	"github.com/reins/reins/presets"
)

// inputs reads each of a spec's files once. A job's later steps and its children then
// get what its first step did, even from a pipe, and whatever an agent has done to the file.
type inputs struct {
	// later refuses a pipe, for a spec that is only checked now.
	later          bool
	files, presets sync.Map
	catalog        func() ([]presets.Adapter, error)
}

func newInputs() *inputs { return &inputs{catalog: sync.OnceValues(presets.LoadCatalog)} }

func (in *inputs) file(path string) ([]byte, error) { return once(in, &in.files, path, userfile.Read) }

func (in *inputs) preset(name string) (presets.Preset, error) {
	return once(in, &in.presets, name, presets.Load)
}

func once[T any](in *inputs, known *sync.Map, name string, read func(string) (T, error)) (value T, err error) {
	if value, ok := known.Load(name); ok {
		return value.(T), nil
	}
	if in.later {
		if info, err := os.Stat(name); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			return value, fmt.Errorf("%s is a pipe, which a queued run could not read when its turn comes", name)
		}
	}
	value, err = read(name)
	if err == nil {
		known.Store(name, value)
	}
	return value, err
}

// document returns the text of a document. The hint says how to give one that can be read.
func (in *inputs) document(d Document, hint string) ([]byte, error) {
	if d.Path == "" {
		return d.Inline, nil
	}
	text, err := in.file(d.Path)
	if err == nil && len(text) == 0 {
		err = fmt.Errorf("%s is empty", d.Path)
	}
	if err != nil {
		return nil, event.Failf(event.Usage, "%v", err).WithHint(hint)
	}
	return text, nil
}

// serverSecrets returns the secrets that are written in the spec's file of MCP servers.
func (in *inputs) serverSecrets(s Spec) []string {
	text, _ := in.document(s.MCP, "") // The plan reports either error.
	servers, _ := mcpfile.Parse(text)
	return servers.Secrets()
}

// fullPrompt returns the spec's prompt, followed by its attachments. An empty
// prompt stays empty, whatever is attached.
func (in *inputs) fullPrompt(s Spec) (prompt string, err error) {
	prompt = s.Prompt
	if s.PromptFile != "" && prompt != "" {
		return "", event.Failf(event.Usage, "both a prompt and a prompt file were given").WithHint("give one, and add the other with --attach")
	} else if s.PromptFile != "" {
		prompt, err = in.readText(s, s.PromptFile)
	}
	if strings.TrimSpace(prompt) == "" || len(s.Attach) == 0 {
		return prompt, err
	}
	var whole strings.Builder
	whole.WriteString(prompt)
	for _, name := range s.Attach {
		text, err := in.attachment(s, name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&whole, "\n\n<attachment name=%q>\n%s\n</attachment>", filepath.Base(nameOfInput(name)), strings.TrimSuffix(text, "\n"))
		if whole.Len() > userfile.Limit {
			return "", event.Failf(event.Usage, "the prompt and its attachments are larger than the limit of %d MiB", userfile.Limit>>20).
				WithHint("leave large files in the workspace, and name them in the prompt")
		}
	}
	return whole.String(), nil
}

func nameOfInput(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

// inline puts the spec's prompt file and attachments into its prompt and images.
func (in *inputs) inline(s *Spec) (err error) {
	s.Images = in.images(*s)
	s.Prompt, err = in.fullPrompt(*s)
	option.Of(s).Clear("prompt_file", "attach")
	return err
}

// images returns the spec's own images and those that it attaches, each once.
func (in *inputs) images(s Spec) [][]byte {
	all := slices.Clone(s.Images)
	for _, name := range s.Attach {
		data, _ := in.read(s, name) // fullPrompt reports the error.
		if images.Type(data) != "" && indexOf(all, data) < 0 {
			all = append(all, data)
		}
	}
	return all
}

func indexOf(all [][]byte, data []byte) int {
	return slices.IndexFunc(all, func(other []byte) bool { return bytes.Equal(other, data) })
}

// attachment returns what stands for a file in the prompt: its text, or its place among the images.
func (in *inputs) attachment(s Spec, name string) (string, error) {
	if data, _ := in.read(s, name); images.Type(data) != "" {
		return fmt.Sprintf("This is image %d of this message.", indexOf(in.images(s), data)+1), nil
	}
	return in.readText(s, name)
}

// read returns the content of a file, or of standard input for "-".
func (in *inputs) read(s Spec, name string) ([]byte, error) {
	if name == "-" {
		if s.Stdin == nil {
			return nil, event.Failf(event.Usage, "this run has no standard input to read").WithHint("name a file in place of -")
		}
		return []byte(*s.Stdin), nil
	}
	data, err := in.file(name)
	if err != nil {
		return nil, event.Failf(event.Usage, "%v", err).WithHint("name a readable file; leave a large one in the workspace, and name it in the prompt")
	}
	return data, nil
}

func (in *inputs) readText(s Spec, name string) (string, error) {
	data, err := in.read(s, name)
	if bytes.IndexByte(data, 0) >= 0 {
		return "", event.Failf(event.Usage, "%s is not text", nameOfInput(name)).
			WithHint("leave it in the workspace, and name it in the prompt; --attach also takes PNG, JPEG, GIF and WebP")
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}
