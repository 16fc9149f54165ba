// Package sandbox confines an agent's whole process, or a check, on Linux.
//
// A [Policy] says what the process may do. From it come a plan of mounts, an
// environment and the rules of a proxy. A [Job] holds what a job's processes
// share, and gives each a [Box] that starts it and says what it was refused.
// docs/sandbox.md has the promises.
package sandbox

import (
	"path/filepath"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/option"
)

// A Policy says what one process and its descendants may do.
type Policy struct {
	// Confinement has read or workspace access, and absolute, real paths.
	option.Confinement
	// Fixed says that the agent's own sandbox is in use, and that no flag widens it. Such a sandbox refuses only writes.
	Fixed bool
	// Env is the user's whole environment, and Given names what the run's spec put there.
	Env   []string
	Given []string
	// Agent is zero for a check.
	Agent Needs
	// ServerHosts and ServerPrograms are for the agent's MCP servers. The hosts are URLs, or "registries".
	ServerHosts, ServerPrograms []string
}

// Needs are what an agent's own process must reach from inside the sandbox.
type Needs struct {
	// Hosts are its vendor's, as HOST, *.DOMAIN or a URL. A URL on loopback stands for that port of this machine.
	Hosts []string
	// SignIn names the variables that it gets although they are secret.
	SignIn []string
	// Folders are its own.
	Folders []Folder
	// Readable has files of other agents that it reads too.
	Readable []string
	// Bookkeeping has folders of the project in which it must write to start. Where
	// the run may not write there, what it writes is thrown away.
	Bookkeeping []string
	// Unreadable and Unwritable have the paths that its user's rules deny it.
	Unreadable, Unwritable []string
}

// A Folder is where an agent keeps its state. What the agent writes there is
// thrown away, apart from its sessions and login. Names are relative to Path.
type Folder struct {
	Path string
	// Sessions has the subfolders whose changes are kept. "." keeps everything.
	Sessions []string
	// Kept has patterns for the files at its top whose changes are kept, such as a login.
	Kept []string
	// Settings has what could make the agent run code later. A folder's name ends with a slash.
	Settings []string
	// Absent has the settings that must not be made, since even an empty one would displace another.
	Absent []string
	// Beside has the paths of its files that lie outside the folder.
	Beside []string
}

// writable returns the folders that the user lets the process write in.
func (p *Policy) writable() []string {
	if p.Access == event.AccessRead {
		return p.Writable
	}
	return append([]string{p.Dir}, p.Writable...)
}

// pathIn returns a variable's value if that is an absolute path, or "".
func pathIn(env []string, name string) string {
	if value := environ.Get(env, name); filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return ""
}

// pathsUnder returns the paths in folder of the names, which lie between spaces. It returns none unless folder is absolute.
func pathsUnder(folder, names string) (found []string) {
	for name := range strings.FieldsSeq(names) {
		if filepath.IsAbs(folder) {
			found = append(found, filepath.Join(folder, name))
		}
	}
	return found
}
