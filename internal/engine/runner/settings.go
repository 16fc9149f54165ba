package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/workspace"
	"github.com/reins/reins/internal/process/sandbox"
)

// CheckoutOf returns the folder whose settings and flows apply to a run in dir:
// the root of its repository, or else dir itself. For a job's worktree it is that
// job's origin, since an agent may have changed the worktree's copy.
func (r *Runner) CheckoutOf(dir string) string {
	dir, root := locate(dir)
	if r.Jobs != nil && r.isWorktree(root) {
		if j, err := r.Jobs.Get(filepath.Base(filepath.Dir(root))); err == nil && j.Origin != "" {
			return cmp.Or(rootOf(j.Origin), root)
		}
	}
	return cmp.Or(root, dir)
}

// locate returns the real path of a workspace, and the root of its repository or "". A folder that is gone is reported later.
func locate(dir string) (path, root string) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = paths.Resolve(absolute)
	}
	root, _ = workspace.Root(dir)
	return dir, root
}

// findSettings locates the job's workspace, and fills in its spec from the settings files of the user and of
// that checkout. It leaves the spec in a form that needs none, and notes the origin of each value that it adds.
// The values of a checkout that is not trusted are added too, with an error.
func (w *Work) findSettings() error {
	w.spec.Dir, w.root = locate(w.spec.Dir)
	named := w.spec.Config
	usual := w.runner.Settings && !w.spec.NoConfig
	if named == "" && !usual {
		return nil
	}
	root := w.runner.CheckoutOf(w.spec.Dir)
	var user, project settingsFile
	var userErr, err error
	if usual {
		user, userErr = readUserSettings()
	}
	if named != "" {
		named, _ = filepath.Abs(named) // An empty name is reported as unreadable.
		project, err = readSettings(named)
	} else {
		project, err = readCheckoutSettings(root)
	}
	w.spec.Config = ""
	w.spec.NoConfig = true
	if err := cmp.Or(userErr, err); err != nil || project.yaml.File == "" && user.yaml.File == "" {
		return err
	}
	if named == "" {
		err = w.runner.checkTrust(root, project, user)
	}

	w.origins = map[string][]string{}
	project.commandsAtRoot(w.spec.Dir)
	w.takeSettings(project)
	w.takeSettings(user)
	w.dropUnsuitedSettings(named == "" && user.spec.Timeout == 0)
	w.protectSettings(root, project)
	w.protectSettings(root, user)
	return err
}

// takeSettings puts a file's values beneath those that the spec has.
func (w *Work) takeSettings(f settingsFile) {
	values, defaults := option.Of(&w.spec), option.Of(&f.spec)
	for o := range defaults.Set() {
		if o.Has(option.AddsUp) && values.IsSet(o.Key) {
			own := values.Field(o.Key).Addr().Interface().(*[]string)
			added := slices.Clone(defaults.Field(o.Key).Interface().([]string))
			*own = append(slices.DeleteFunc(added, func(entry string) bool { return slices.Contains(*own, entry) }), *own...)
			w.origins[o.Key] = append(w.origins[o.Key], f.origin(o.Key))
		}
	}
	for _, o := range values.Inherit(defaults, option.BySettings) {
		w.origins[o.Key] = []string{f.origin(o.Key)}
	}
}

// dropUnsuitedSettings takes back the values from files that were meant for
// another kind of run. With onlyShorter, a file's timeout does not extend a seat's.
func (w *Work) dropUnsuitedSettings(onlyShorter bool) {
	spec := &w.spec
	drop := func(key string, unsuited bool) {
		if unsuited && w.origins[key] != nil {
			option.Of(spec).Clear(key)
			delete(w.origins, key)
		}
	}
	for _, o := range option.Table {
		drop(o.Key, o.Has(option.ForNewJobs) && spec.Resume != "")
	}
	drop("seat", !spec.Flow.IsZero())
	drop("schema", !spec.Flow.IsZero())

	access := spec.Access
	// A fault in the preset is reported with the plan.
	if seats, _, err := w.inputs.findBindings(Spec{Preset: spec.Preset, Seat: spec.Seat}, w.opts.Harness); err == nil {
		seat := seats[0]
		drop("access", seat.Access != "" && spec.Access != event.AccessRead)
		drop("timeout", onlyShorter && w.origins["preset"] == nil && seat.Timeout > 0 && spec.Timeout > Duration(seat.Timeout))
		access = cmp.Or(spec.Access, seat.Access)
	}
	for _, o := range option.Table {
		drop(o.Key, o.Has(option.ForWriting) && access == event.AccessRead)
	}
	drop("base", !spec.needsWorktree() && len(spec.BestOf) == 0)
	drop("fix", spec.Check == "" || spec.isTask())
}

// protectSettings protects a file that lies in the repository under another
// name than the usual one, since a change to it would hold for later runs.
func (w *Work) protectSettings(root string, f settingsFile) {
	if f.yaml.File == "" || rootOf(root) == "" {
		return
	}
	path, inside := strings.CutPrefix(paths.Resolve(f.yaml.File), root+"/")
	if inside && path != CheckoutSettings && !w.spec.namesInOnly(path) && !slices.Contains(w.spec.Protect, path) {
		w.spec.Protect = append(slices.Clone(w.spec.Protect), path)
		w.origins["protect"] = append(w.origins["protect"], f.yaml.File)
	}
}

// namesInOnly reports whether a glob of Only covers a file and spells out the first part of its path.
func (s Spec) namesInOnly(file string) bool {
	first, _, _ := strings.Cut(file, "/")
	return slices.ContainsFunc(s.Only, func(glob string) bool {
		outside := workspace.Scope{Only: []string{glob}}.Violations([]event.Change{{Path: file}})
		return len(outside) == 0 && strings.HasPrefix(filepath.Clean(glob), first)
	})
}

// changesSettings reports whether a changed path is the checkout's settings file,
// or a link in place of its folder, and the spec has not allowed that.
func (s Spec) changesSettings(path string) bool {
	isSettings := strings.EqualFold(path, CheckoutSettings) || strings.EqualFold(path, filepath.Dir(CheckoutSettings))
	return isSettings && !s.namesInOnly(path)
}

// WithSettings returns a spec for the queue with the values that the files give
// it now, so that no later change to them alters the job.
func (r *Runner) WithSettings(spec Spec) (Spec, error) {
	w := r.newWork(spec, Options{})
	if r.Settings && w.resolveResume() != nil {
		return spec, nil // The job will try again, and say why it cannot resume.
	}
	if err := w.findSettings(); err != nil {
		return spec, err
	}
	if w.origins != nil && !spec.Flow.IsZero() && w.spec.anchor() == nil { // Only its steps tell whether it writes. The job reports any fault in them.
		w.inputs.later = true
		_, _ = w.planFlow()
	}
	for key := range w.origins {
		o, _ := option.Find(key)
		spec.take(w.spec, key)
		option.Of(&spec).Give(o)
	}
	spec.take(w.spec, "config", "no_config")
	return spec, nil
}

// whereSet returns the end of a hint, which says where settings files gave the options that a cause is about.
func (w *Work) whereSet(cause *event.Cause) (places string) {
	for _, o := range option.Table {
		if w.origins[o.Key] == nil {
			continue
		}
		named := strings.Contains(option.AsKeys(cause.Message+" "+cause.Hint), `"`+o.Key+`"`)
		for _, text := range option.Of(&w.spec).Texts(o.Key) {
			named = named || cause.ExitCode() == 2 && len(*text) > 2 && strings.Contains(cause.Message, *text)
		}
		if named || cause.Code == event.OutOfScope && (o.Key == "only" || o.Key == "protect") {
			places += "; " + o.Key + " is set in " + strings.Join(w.origins[o.Key], " and ")
		}
	}
	return places
}

// A Setting is the value of one option, and where it came from.
type Setting struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
	From  []string        `json:"from"`
}

// Explain returns the options that a run of spec would be given, with their
// secrets masked. It may return both them and the cause that refuses them.
func (r *Runner) Explain(spec Spec) (settings []Setting, err error) {
	w := r.newWork(spec, Options{})
	if err := w.resolveResume(); err != nil {
		return nil, err
	}
	resumed := w.spec.clone()
	err = w.findSettings()
	if err == nil {
		err = w.checkAgentNames()
	}
	w.spec.take(resumed, "dir", "no_config") // These are shown as they were given.
	masked := w.maskedSpec(w.spec)
	for _, o := range option.Table {
		if !option.Of(&w.spec).Given(o.Key) {
			continue
		}
		setting := Setting{Key: o.Key}
		if option.Of(&spec).Given(o.Key) {
			setting.From = []string{"--" + o.FlagName()}
		} else if option.Of(&resumed).Given(o.Key) {
			setting.From = []string{"job " + w.resumed}
		}
		setting.From = append(setting.From, w.origins[o.Key]...)
		setting.Value, _ = json.Marshal(option.Of(&masked).Field(o.Key).Interface()) // It was read as JSON.
		settings = append(settings, setting)
	}
	return settings, err
}

// checkAgentNames returns the cause if the spec names an agent, a preset or a seat that does not exist.
func (w *Work) checkAgentNames() error {
	entrants := []string{""}
	if len(w.spec.BestOf) > 0 {
		each, err := w.spec.BestOf.Each()
		if err != nil {
			return err
		}
		entrants = slices.Concat(each, []string{cmp.Or(w.spec.Judge, each[0])})
	}
	for _, entrant := range entrants {
		if err := w.findSeats(&plan{spec: w.withEntrant(w.spec, entrant)}); isWrongCall(err) {
			return w.masked(event.CauseOf(err, event.Usage))
		}
	}
	return nil
}

// CheckoutSettings is the path of a checkout's settings file, from its root.
const CheckoutSettings = ".reins/config.yaml"

// A settingsFile holds defaults for runs. The zero value is a file that does not exist.
type settingsFile struct {
	yaml userfile.YAML
	// spec has its values, with absolute paths.
	spec Spec
}

// origin names the place where the file sets a key.
func (f *settingsFile) origin(key string) string {
	return fmt.Sprintf("%s, line %d", f.yaml.File, f.yaml.At(key).Line)
}

func readUserSettings() (settingsFile, error) {
	path := userfile.ConfigPath("config.yaml")
	if !paths.Exists(path) {
		return settingsFile{}, nil
	}
	return readSettings(path)
}

// readCheckoutSettings reads the file of the checkout at root. A link must stay
// inside it, or a checkout could have any of the user's files read and quoted.
func readCheckoutSettings(root string) (settingsFile, error) {
	path := filepath.Join(root, CheckoutSettings)
	if !paths.Exists(path) {
		return settingsFile{}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !paths.Within(root, paths.Resolve(path)) {
		return settingsFile{}, event.Failf(event.Usage, "%s is not a file inside its checkout", path).
			WithHint("replace it with one, name the file that you mean with --config, or skip it with --no-config")
	}
	f, err := readSettings(path)
	for o := range option.Of(&f.spec).Set() {
		if o.Has(option.UserOnly) && err == nil {
			err = event.Failf(event.Usage, "%s: a checkout cannot set %s", f.origin(o.Key), o.Key).
				WithHint("move it to your own settings file, or skip this one with --no-config")
		}
	}
	return f, err
}

// readSettings reads the file at an absolute path.
func readSettings(path string) (f settingsFile, err error) {
	f.yaml, err = userfile.ReadYAML(path)
	if err == nil {
		err = f.decode()
	}
	if err != nil {
		return f, event.Failf(event.Usage, "%v", err).WithHint("correct the file, whose keys are the flags of reins run with underscores; docs/settings.md describes it")
	}
	base := filepath.Dir(path)
	if filepath.Base(base) == filepath.Dir(CheckoutSettings) {
		base = filepath.Dir(base)
	}
	err = option.Of(&f.spec).Anchor(func(name string) (string, error) {
		return paths.From(base, paths.ExpandHome(name, os.Getenv("HOME"))), nil
	})
	return f, err
}

// commandsAtRoot has a checkout's commands go up to its root, for a run in a folder below that.
func (f *settingsFile) commandsAtRoot(dir string) {
	up, err := filepath.Rel(locate(dir))
	if err != nil || up == "." || !strings.HasSuffix(f.yaml.File, "/"+CheckoutSettings) {
		return
	}
	values := option.Of(&f.spec)
	for o := range values.Set() {
		if o.Has(option.Command) {
			values.Field(o.Key).SetString("cd " + up + " || exit; " + values.Field(o.Key).String())
		}
	}
}

// decode fills in the file's spec. As in any spec, an empty value counts as left out.
func (f *settingsFile) decode() error {
	given := f.yaml.Only(func(key string) bool { return !new(Spec).leavesOut(key, []byte(f.yaml.At(key).JSON)) })
	if err := given.Decode(&f.spec); err != nil {
		return err
	}
	for _, key := range given.Keys {
		o, _ := option.Find(key) // Decode has refused unknown keys.
		if fault := f.faultIn(o); fault != "" {
			return given.At(key).Faultf("%s %s", key, fault)
		}
	}
	return nil
}

// faultIn says what is wrong with the value of an option that the file gives, or returns "".
func (f *settingsFile) faultIn(o option.Option) string {
	values := option.Of(&f.spec)
	switch {
	case o.Has(option.PerRun):
		return "belongs to one run, so a settings file cannot have it"
	case !values.Give(o):
		return "must be above 0"
	case o.Choices != nil && !slices.Contains(o.Choices, values.Field(o.Key).String()):
		return "must be one of " + strings.Join(o.Choices, ", ")
	}
	var alone Spec
	alone.take(f.spec, o.Key)
	if err := cmp.Or(alone.scope().Validate(), sandbox.CheckAllowNet(alone.AllowNet), eventops.CheckDialect(cmp.Or(alone.Dialect, event.Plain))); err != nil {
		cause := option.Reword(event.CauseOf(err, event.Usage))
		return "is wrong: " + cause.Message + "; " + cause.Hint
	}
	return ""
}
