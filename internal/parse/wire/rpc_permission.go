package wire

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

// A question is a request for permission.
type question struct {
	id    any
	call  call
	actor string
	// paths holds every file that the call would change.
	paths []string
	// escalates marks a request to act outside the agent's sandbox.
	escalates bool
	// yes, no and withdrawn are the results to answer with. yes is nil if the
	// agent offers no way to allow this call alone.
	yes, no, withdrawn object
	// refused, if set, is told of a denial.
	refused func()
}

// ask logs a request for permission, and has it decided and answered.
func (c *rpc) ask(q *question) {
	c.log(q, "permission requested: ")
	switch {
	case !c.live():
		return
	case c.stopping:
		c.answer(q.id, q.withdrawn)
		return
	}
	q.actor = c.b.actor
	c.setAsked(append(c.asked, q))
	if c.turn.Permit == nil {
		c.decide(q, c.allows(q))
		return
	}
	tool := event.Tool{ID: q.call.id, Name: q.call.name, Class: q.call.class, Path: q.call.path, Command: q.call.command}
	c.turn.Permit(Permission{Tool: tool, Paths: slices.Clone(q.paths), Allowed: c.allows(q)}, func(allow bool) { c.decide(q, allow) })
}

func (c *rpc) setAsked(open []*question) { c.asked, c.b.deciding = open, len(open) }

// decide answers a question, if it is still open.
func (c *rpc) decide(q *question, allow bool) {
	at := slices.Index(c.asked, q)
	if at < 0 {
		return
	}
	c.setAsked(slices.Delete(c.asked, at, at+1))
	c.b.actor = q.actor
	if allow && q.yes != nil {
		c.answer(q.id, q.yes)
		c.log(q, "permission granted: ")
		return
	}
	c.answer(q.id, q.no)
	e := c.log(q, "permission denied: ")
	e.Progress = e.Text
	if q.refused != nil {
		q.refused()
	}
}

func (c *rpc) log(q *question, what string) *event.Event {
	c.b.advance()
	e := c.b.status(event.SubStep, what+c.b.toolProgress(q.call))
	e.Tool = new(c.b.masked(q.call))
	return e
}

// withdraw answers the open questions, and any later ones, for an agent
// that is being stopped, and keeps it from being given anything more to do.
func (c *rpc) withdraw() {
	for _, q := range c.asked {
		c.answer(q.id, q.withdrawn)
	}
	c.setAsked(nil)
	c.stopping = true
}

// allows gives the access level's answer.
func (c *rpc) allows(q *question) bool {
	switch access, class := c.b.config.Access, q.call.class; {
	case access == event.AccessFull, access == event.AccessWorkspace && c.turn.Confined:
		return true
	case q.escalates:
		return false
	case class == event.ToolRead || class == event.ToolSearch:
		return true
	case access == event.AccessRead:
		return false
	case class == event.ToolShell:
		return c.turn.Sandboxed // nothing else can tell where a command writes
	case class == event.ToolWeb:
		return c.turn.Network
	case class == event.ToolEdit:
		return len(q.paths) > 0 && !slices.ContainsFunc(q.paths, func(path string) bool { return !c.writable(path) })
	}
	return false
}

// writable reports whether path lies in the workspace or a writable folder.
func (c *rpc) writable(path string) bool {
	dir := c.b.config.Dir
	if dir == "" || strings.HasPrefix(path, "~") {
		return false
	}
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	// There is no telling where a link leads whose target is missing.
	for part := filepath.Clean(path); part != filepath.Dir(part); part = filepath.Dir(part) {
		if _, err := os.Stat(part); err != nil && paths.Exists(part) {
			return false
		}
	}
	// After a link, ".." leads elsewhere for an agent that does not tidy the path first.
	if at := strings.LastIndex(path+"/", "/../"); at >= 0 {
		if actual, _ := filepath.EvalSymlinks(path[:at+3]); actual != paths.Resolve(filepath.Clean(path[:at+3])) {
			return false
		}
	}
	return slices.ContainsFunc(append([]string{dir}, c.turn.Writable...), func(root string) bool {
		rest, err := filepath.Rel(paths.Resolve(root), paths.Resolve(path))
		// Git runs what its hooks and settings name, outside any sandbox.
		return err == nil && filepath.IsLocal(rest) && !slices.Contains(strings.Split(strings.ToLower(rest), "/"), ".git")
	})
}
