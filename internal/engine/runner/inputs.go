package runner

import (
	"fmt"
	"os"
	"sync"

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

func (in *inputs) document(d Document) ([]byte, error) {
	if d.Path == "" {
		return d.Inline, nil
	}
	text, err := in.file(d.Path)
	if err == nil && len(text) == 0 {
		err = fmt.Errorf("%s is empty", d.Path)
	}
	return text, err
}

// serverSecrets returns the secrets that are written in the spec's file of MCP servers.
func (in *inputs) serverSecrets(s Spec) []string {
	text, _ := in.document(s.MCP) // The plan reports either error.
	servers, _ := mcpfile.Parse(text)
	return servers.Secrets()
}
