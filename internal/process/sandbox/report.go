package sandbox

import (
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/sandbox/hosts"
	"github.com/reins/reins/internal/process/sandbox/proxy"
)

// A Report says what a process was refused.
type Report struct {
	event.Sandbox
	// Tampered is set if code that would run later was changed.
	Tampered *event.Cause
	// Denied is set if the last command failed, and was refused something.
	Denied *event.Cause
	// Warnings has every other refusal.
	Warnings []string
}

// Report returns the account of a process that has ended. The process chose the names in it, so they are masked.
func (b *Box) Report(mask func(string) string) Report {
	report := Report{Tampered: b.checkGuards()}
	report.Withheld = b.withheld
	report.DiscardedWrites = b.discardedWrites()
	var last, others []refusal
	final := b.calls.last
	for _, refused := range b.refusedHosts() {
		report.RefusedHosts = append(report.RefusedHosts, refused.Address)
		// The stream may have been read late, so the command's own words count too.
		r := refusal{what: refused.Address, flag: refused.Flag}
		during := refused.Last.After(final.after) && refused.First.Before(final.ended) && !refused.AgentOnly
		if final.failed && (during || complainsOf(final.output, refused)) {
			last = append(last, r)
		} else {
			others = append(others, r)
		}
	}
	if final.failed {
		last = append(last, b.refusalsIn(final.output)...)
	}
	for _, output := range b.calls.suspect {
		others = append(others, b.refusalsIn(output)...)
	}
	if b.Access == event.AccessRead {
		last = slices.DeleteFunc(last, func(r refusal) bool { return r.write })
	}

	report.Denied = denial("the last command failed, and", last)
	for _, r := range others {
		warning := "the sandbox refused " + r.what
		if !r.write || b.Access != event.AccessRead {
			warning += "; " + r.flag + " allows it"
		}
		if !slices.Contains(last, r) && !slices.Contains(report.Warnings, warning) && len(report.Warnings) < maxListed {
			report.Warnings = append(report.Warnings, warning)
		}
	}
	if err := b.saveLogins(); err != nil {
		report.Warnings = append(report.Warnings, "the agent's new login could not be saved, so you may have to sign in again: "+err.Error())
	}
	if files := report.DiscardedWrites; len(files) > 0 {
		const few = 5
		named := strings.Join(files[:min(len(files), few)], ", ")
		if len(files) > few {
			named += " and others"
		}
		report.Warnings = append(report.Warnings, "the sandbox threw away the writes to "+named+"; --writable keeps a folder's")
	}
	for _, texts := range [][]string{report.RefusedHosts, report.DiscardedWrites, report.Warnings} {
		for i := range texts {
			texts[i] = mask(texts[i])
		}
	}
	for _, cause := range []*event.Cause{report.Tampered, report.Denied} {
		if cause != nil {
			cause.Message, cause.Hint = mask(cause.Message), mask(cause.Hint)
		}
	}
	return report
}

// denial returns the cause that tells of the refusals after its opening words, or nil if there are none.
func denial(opening string, refusals []refusal) *event.Cause {
	if len(refusals) == 0 {
		return nil
	}
	var refused, flags []string
	for _, r := range refusals {
		refused = append(refused, r.what)
		if !slices.Contains(flags, r.flag) {
			flags = append(flags, r.flag)
		}
	}
	return event.Failf(event.Denied, "%s the sandbox refused %s", opening, strings.Join(refused[:min(len(refused), maxListed)], ", and ")).
		WithHint("if that should be allowed, add " + strings.Join(flags, " "))
}

// refusedHosts returns what the proxy refused, without telemetry and the agent's checks for updates.
func (b *Box) refusedHosts() []proxy.Refusal {
	refused := b.proxy.Refused()
	if len(refused) == 0 {
		return nil
	}
	telemetry := hosts.ParseKnown(strings.Fields(telemetryHosts)...)
	updates := hosts.ParseKnown("registry.npmjs.org", "storage.googleapis.com", "github.com", "api.github.com", "*.githubusercontent.com")
	return slices.DeleteFunc(refused, func(r proxy.Refusal) bool {
		inOutput := complainsOf(b.calls.last.output, r)
		return r.AgentOnly && !inOutput && (telemetry.Allows(r.Address) || updates.Allows(r.Address))
	})
}

// complainsOf reports whether a command's output says that the proxy refused it a host.
func complainsOf(output string, r proxy.Refusal) bool {
	host, _, _ := net.SplitHostPort(r.Address)
	for line := range strings.Lines(strings.ToLower(output)) {
		if strings.Contains(line, host) && holdsAny(line, []string{"403", "e403", "forbidden", "proxy", "tunnel", "sandbox"}) {
			return true
		}
	}
	return false
}

// maxListed bounds each list of refusals.
const maxListed = 20

// caches are what tools write in the home folder for themselves, and nobody misses. A * stands for any ending.
const caches = `.cache .npm .yarn .pnpm-store .bun/install/cache .node-gyp .v8flags* .local/state .local/share/pnpm .local/share/uv .config/configstore
	go/pkg .config/go/telemetry .cargo/registry .cargo/git .cargo/.* .rustup/tmp .ivy2 .sbt .nuget/packages .dotnet .ccache .pyenv/shims
	.m2/repository .m2/wrapper .gradle/caches .gradle/daemon .gradle/native .gradle/wrapper .gradle/notifications .gradle/workers .gradle/.*
	.pki .bash_history .python_history .node_repl_history .lesshst .viminfo .wget-hsts .zcompdump* .claude.json* .claude.lock`

// discardedWrites returns the files that the process wrote or deleted in vain.
func (b *Box) discardedWrites() (files []string) {
	expendable := sync.OnceValue(b.expendable)
	for _, folder := range b.view.sorted() {
		if b.view[folder] != layered {
			continue
		}
		changes := b.job.changes(folder)
		_ = filepath.WalkDir(changes, func(change string, entry fs.DirEntry, err error) error {
			path := filepath.Join(folder, strings.TrimPrefix(change, changes))
			matches := func(pattern string) bool {
				prefix, anyEnding := strings.CutSuffix(pattern, "*")
				return anyEnding && strings.HasPrefix(path, prefix) || paths.Within(pattern, path)
			}
			switch {
			case len(files) == maxListed:
				return filepath.SkipAll
			case err != nil || path == folder:
			case b.view[path] != "" || entry.Name() == "__pycache__" || slices.ContainsFunc(expendable(), matches):
				if entry.IsDir() {
					return filepath.SkipDir
				}
			case !entry.IsDir():
				files = append(files, path)
			}
			return nil
		})
	}
	return files
}

// expendable returns the caches, and the agent's own folders, where it rewrites much by itself.
func (b *Box) expendable() []string {
	homes := slices.Compact([]string{b.home, b.processHome})
	var patterns []string
	for _, home := range homes {
		patterns = append(patterns, pathsUnder(home, caches)...)
	}
	for _, f := range b.Agent.Folders {
		patterns = append(patterns, f.Path)
	}
	for _, login := range b.logins {
		patterns = append(patterns, login.path, login.path+".lock")
	}
	for _, folder := range movedToolFolders(b.Env) {
		// In the home, such a folder may hold the user's own programs too.
		if !withinAny(homes, folder) || strings.Contains(strings.ToLower(folder), "cache") {
			patterns = append(patterns, folder)
		}
	}
	for i := range patterns {
		patterns[i] = paths.Resolve(patterns[i])
	}
	return slices.Concat(patterns, b.Agent.Bookkeeping, []string{b.husky})
}
