package fleet

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/engine/flow"
	"github.com/reins/reins/internal/engine/remote"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/process/sandbox"
)

// checkPlaceless refuses the keys that mean something only on one machine.
func checkPlaceless(spec runner.Spec) error {
	values := option.Of(&spec)
	for o := range values.Set() {
		if o.NoFleet != "" {
			return event.Failf(event.Usage, "the key %q has no meaning in a fleet", o.Key).WithHint(o.NoFleet)
		}
		if o.Has(option.Path) && o.Key != "flow" && slices.ContainsFunc(values.Texts(o.Key), func(path *string) bool { return !filepath.IsAbs(*path) }) {
			return event.Failf(event.Usage, "%s names paths on the worker", o.Key).WithHint("give absolute paths")
		}
	}
	return nil
}

// admit returns why a worker that grants at most limit must not run spec. It
// does not rely on the submitter's checks, since anyone who can reach Temporal
// can write an order.
func admit(spec runner.Spec, from source, limit event.Access) error {
	access := cmp.Or(spec.Access, event.AccessWorkspace)
	if strings.HasPrefix(spec.Preset, "{") {
		widest, err := presetAccess(spec.Preset)
		if err != nil {
			return err
		}
		access = cmp.Or(spec.Access, widest, access)
		spec.Preset, spec.Seat = "", ""
	}
	if err := cmp.Or(from.check(), checkPlaceless(spec), eventops.CheckAccess(access)); err != nil {
		return err
	}
	if sandbox.Unavailable() == "" && spec.CheckAccess != event.AccessFull { // The check is then confined too.
		spec.Check = ""
		spec.CheckAccess = ""
		// So are a flow's commands, and no step widens the run. Only ingest reads files outside the sandbox.
		if spec.Flow.Inline != nil || strings.HasPrefix(spec.Flow.Path, flow.BuiltinPrefix) && spec.Inputs["sources"] == "" {
			spec.Flow = runner.Document{}
		}
	}
	var beyond []string
	values := option.Of(&spec)
	for o := range values.Set() {
		if o.Has(option.File) && len(values.Texts(o.Key)) > 0 {
			return event.Failf(event.Usage, "the spec names a file on the worker").WithHint("submit it with reins-fleet submit, which sends the file's content")
		}
		if !o.Has(option.Confined) && !values.IsSafe(o) {
			beyond = append(beyond, o.Key)
		}
	}
	if limit == event.AccessFull {
		return nil
	}
	slices.Sort(beyond)
	if access != event.AccessRead && access != limit {
		beyond = append(beyond, string(access)+" access")
	}
	if limit == event.AccessRead && from.PushBranch != "" {
		beyond = append(beyond, "push_branch")
	}
	if len(beyond) > 0 {
		return event.Failf(event.Unsupported, "the worker has --max-access %s, which rules out %s", limit, strings.Join(beyond, ", ")).
			WithHint("take that out of the spec, or use workers with a higher --max-access")
	}
	return nil
}

// A source holds the keys that a fleet's spec has in place of dir.
type source struct {
	Repo       string `json:"repo"`
	Ref        string `json:"ref,omitempty"`
	PushBranch string `json:"push_branch,omitempty"`
}

// check refuses what git could take for more than a name. No message repeats
// the URL, which may hold a credential.
func (s source) check() error {
	if err := checkRepo(s.Repo); err != nil {
		return err
	}
	if s.Ref != "" && !remote.IsRefName(s.Ref) {
		return event.Failf(event.Usage, "ref %q is not the name of a branch, tag or commit", s.Ref).WithHint("give a name such as main, or a full commit id")
	}
	if b := s.PushBranch; b != "" && !remote.IsBranchName(b) {
		return event.Failf(event.Usage, "push_branch %q is not the name of a branch", b).WithHint("give a name such as reins/fix-login")
	}
	return nil
}

// local reports whether the repository is a folder on the worker.
func (s source) local() bool {
	return strings.HasPrefix(s.Repo, "/") || strings.HasPrefix(s.Repo, "file://")
}

func checkRepo(repo string) error {
	wrong := event.Failf(event.Usage, "repo is not a git URL that a worker may use").
		WithHint("give an https, ssh, http, git or file URL, user@host:path, or an absolute path")
	secret := event.Failf(event.Usage, "repo holds a credential, which Temporal would store").
		WithHint("give the bare URL, and give the workers a git credential helper or an SSH key")
	host, path, hasColon := strings.Cut(repo, ":")
	switch {
	case repo == "":
		return event.Failf(event.Usage, "the key \"repo\" is missing").WithHint("name the git URL for a worker to check out")
	case repo[0] == '-' || strings.ContainsFunc(repo, unicode.IsControl):
		return wrong
	case repo[0] == '/':
		return nil
	case !hasColon || host == "" || strings.ContainsAny(host, "/ ") || strings.HasPrefix(path, ":"):
		return wrong
	case !strings.HasPrefix(path, "//"): // user@host:path
		if first, _, _ := strings.Cut(path, "/"); strings.Contains(first, "@") {
			return secret
		}
		return nil
	}
	u, err := url.Parse(repo)
	if err != nil || !slices.Contains(strings.Split(remote.Protocols, ":"), host) || strings.HasPrefix(u.Host, "-") {
		return wrong
	}
	// Over HTTP a token is often given as the user's name.
	if _, password := u.User.Password(); password || u.User != nil && u.Scheme != "ssh" || strings.ContainsAny(repo, "?#") {
		return secret
	}
	return nil
}
