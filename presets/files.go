package presets

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

//go:embed *.json
var embedded embed.FS

const catalogFile = "adapters.json"

// isName reports whether s can name an agent, a preset or a seat.
func isName(s string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return s != "" && s[0] != '-' && strings.Trim(s, alphabet) == ""
}

const nameRule = "must be letters, digits, - and _"

// A report collects what is wrong with one file.
type report struct {
	file             string
	faults, warnings []string
}

func (r *report) faultf(format string, args ...any) {
	r.faults = append(r.faults, r.file+": "+fmt.Sprintf(format, args...))
}

// check records err, a failed check of the part of the file at where.
func (r *report) check(where string, err error) {
	if err != nil {
		cause := event.CauseOf(err, event.Usage)
		r.faultf("%s: %s; %s", where, cause.Message, cause.Hint)
	}
}

func (r *report) warnf(format string, args ...any) {
	r.warnings = append(r.warnings, r.file+": "+fmt.Sprintf(format, args...))
}

// A header has the keys that every file has.
type header struct {
	Schema  string `json:"$schema"`
	Version string `json:"version"`
}

// decode reads text into file, whose header must then have the version want. It reports whether the text could be read.
func (r *report) decode(text []byte, file any, h *header, want string) bool {
	err := userfile.Decode(text, file)
	switch {
	case err != nil:
		r.faultf("%v", err)
	case h.Version == "":
		r.faultf(`no version; add "version": %q`, want)
	case h.Version != want:
		r.faultf("unknown version %q; this reins reads %q", h.Version, want)
	}
	return err == nil
}

// beside returns the absolute path of a program or a folder that the file names.
func (r *report) beside(name string) string {
	file, _ := filepath.Abs(r.file) // It has just been read by that name.
	return paths.From(filepath.Dir(file), paths.ExpandHome(name, os.Getenv("HOME")))
}

// err returns the faults, one a line, or nil.
func (r *report) err() error {
	if len(r.faults) == 0 {
		return nil
	}
	return event.Failf(event.Usage, "%s", strings.Join(r.faults, "\n")).WithHint("correct the file; docs/presets.md describes presets, and docs/agents.md the catalog")
}
