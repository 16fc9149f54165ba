package flow

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

//go:embed builtin
var builtin embed.FS

// BuiltinPrefix makes a name that of a built-in flow, even if the user has one of that name.
const BuiltinPrefix = "builtin:"

// A Source says where a flow comes from.
type Source struct {
	// Name is that of a built-in flow, or of the file without its ending.
	Name string
	// File is its path. With Inline, it is empty.
	File   string
	Inline []byte
	// Folder is set for the stored copy of a flow, to where the files that it names were found.
	Folder string
	// BuiltIn and InCheckout say where a bare name was found.
	BuiltIn, InCheckout bool
}

// Find returns the flow that ref names: a path, or else the bare name of one of
// the user's flows, of a built-in one, or of one in the checkout's folder.
func Find(ref, usersFolder, checkoutsFolder string) (Source, error) {
	if filepath.IsAbs(ref) {
		return Source{Name: strings.TrimSuffix(filepath.Base(ref), filepath.Ext(ref)), File: ref}, nil
	}
	name, onlyBuiltin := strings.CutPrefix(ref, BuiltinPrefix)
	file := name + ".yaml"
	if own := filepath.Join(usersFolder, file); !onlyBuiltin && paths.Exists(own) {
		return Source{Name: name, File: own}, nil
	}
	if _, err := fs.Stat(builtin, "builtin/"+file); err == nil {
		return Source{Name: name, File: "builtin/" + file, BuiltIn: true}, nil
	}
	if found := filepath.Join(checkoutsFolder, file); !onlyBuiltin && paths.Exists(found) {
		return Source{Name: name, File: found, InCheckout: true}, nil
	}
	return Source{}, fmt.Errorf("there is no flow named %q, in %s, built in, or in %s; the flows are %s",
		ref, usersFolder, checkoutsFolder, strings.Join(Names(usersFolder, checkoutsFolder), ", "))
}

// Names lists the built-in flows and those in the folders.
func Names(folders ...string) (found []string) {
	own, _ := fs.Sub(builtin, "builtin") // The name is valid.
	all := []fs.FS{own}
	for _, folder := range folders {
		all = append(all, os.DirFS(folder))
	}
	for _, folder := range all {
		files, _ := fs.Glob(folder, "*.yaml") // So is the pattern.
		for _, file := range files {
			found = append(found, strings.TrimSuffix(file, ".yaml"))
		}
	}
	return found
}

// Resolve returns the path of a file that the flow names, which is relative to its own.
func (s Source) Resolve(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	return filepath.Abs(filepath.Join(cmp.Or(s.Folder, filepath.Dir(s.File)), name))
}

// CheckFile refuses a file that the flow may not name. Trust in a checkout's flow covers only its folder.
func (s Source) CheckFile(file string) error {
	if s.Inline != nil && s.Folder == "" {
		return errors.New("a flow that is given inline cannot name a file; put the text in the flow")
	}
	if folder := filepath.Dir(s.File); s.InCheckout && !strings.HasPrefix(paths.Resolve(file), paths.Resolve(folder)+"/") {
		return fmt.Errorf("%s is outside %s; move it there, or name the flow by its path", file, folder)
	}
	return nil
}

// A Reader returns the text of a file, as [userfile.Read] does.
type Reader func(file string) ([]byte, error)

// read returns a file that the flow names.
func (s Source) read(name string, read Reader) ([]byte, error) {
	if s.BuiltIn {
		return builtin.ReadFile(path.Join("builtin", name))
	}
	file, err := s.Resolve(name)
	if err != nil {
		return nil, err
	}
	if err := s.CheckFile(file); err != nil {
		return nil, err
	}
	return read(file)
}

func (s Source) parse(read Reader) (userfile.YAML, error) {
	if s.Inline != nil {
		return userfile.ParseYAML("the flow", s.Inline)
	}
	text, err := s.read(filepath.Base(s.File), read)
	if err != nil {
		return userfile.YAML{}, err
	}
	return userfile.ParseYAML(s.File, text)
}
