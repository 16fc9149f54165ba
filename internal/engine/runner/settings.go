package runner

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/engine/workspace"
)

// CheckoutOf returns the folder whose settings and flows apply to a run in dir:
// the root of its repository, or else dir itself. For a job's worktree it is that
// job's origin, since an agent may have changed the worktree's copy.
func (r *Runner) CheckoutOf(dir string) string { return r.checkoutAt(locate(dir)) }

// locate returns the real path of a workspace, and the root of its repository or "". A folder that is gone is reported later.
func locate(dir string) (path, root string) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = paths.Resolve(absolute)
	}
	root, _ = workspace.Root(dir)
	return dir, root
}

func (r *Runner) checkoutAt(dir, root string) string {
	if r.Jobs != nil && r.isWorktree(root) {
		if j, err := r.Jobs.Get(filepath.Base(filepath.Dir(root))); err == nil && j.Origin != "" {
			return cmp.Or(rootOf(j.Origin), root)
		}
	}
	return cmp.Or(root, dir)
}

// applySettings fills in the job's spec from the settings files, and leaves it
// in a form that needs none. It notes the origin of each value that it adds.
// The values of a checkout that is not trusted are added too, with an error.
func (w *Work) applySettings(root string) (err error) {
	named := w.spec.Config
	usual := w.runner.Settings && !w.spec.NoConfig
	if !usual && named == "" {
		return nil
	}
	var user, project settingsFile
	if usual {
		if user, err = readUserSettings(); err != nil {
			return err
		}
	}
	if named != "" {
		named, _ = filepath.Abs(named) // An empty name is reported as unreadable.
		project, err = readSettings(named)
	} else {
		project, err = readCheckoutSettings(root)
	}
	if err != nil {
		return err
	}
	w.spec.Config = ""
	w.spec.NoConfig = true
	if project.yaml.File == "" && user.yaml.File == "" {
		return nil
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
			own := values.Field(o.Key).Interface().([]string)
			added := slices.DeleteFunc(slices.Clone(defaults.Field(o.Key).Interface().([]string)), func(entry string) bool { return slices.Contains(own, entry) })
			values.Field(o.Key).Set(reflect.ValueOf(append(added, own...)))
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
	delivered := *spec
	drop("base", delivered.resolveDelivery() == nil && !delivered.Worktree && len(spec.BestOf) == 0)
	drop("fix", spec.Check == "")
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
	if spec.Resume != "" && r.Settings && w.resolveResume() != nil {
		return spec, nil // The job will try again, and say why it cannot resume.
	}
	if err := w.applySettings(r.CheckoutOf(w.spec.Dir)); err != nil {
		return spec, err
	}
	for key := range w.origins {
		o, _ := option.Find(key)
		option.Of(&spec).Field(key).Set(option.Of(&w.spec).Field(key))
		option.Of(&spec).Give(o)
	}
	spec.Config = w.spec.Config
	spec.NoConfig = w.spec.NoConfig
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
	if spec.Resume != "" {
		if err := w.resolveResume(); err != nil {
			return nil, err
		}
	}
	resumed := w.spec.clone()
	err = w.applySettings(r.CheckoutOf(w.spec.Dir))
	w.spec.NoConfig = spec.NoConfig
	var masked Spec
	if err := json.Unmarshal(w.storedSpec(w.spec), &masked); err != nil {
		return nil, err
	}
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
