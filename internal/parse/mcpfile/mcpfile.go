// Package mcpfile reads the usual file of MCP servers, {"mcpServers": {NAME: SERVER}},
// and says what its servers need: their secrets, hosts and programs.
package mcpfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/parse/mask"
)

// The transports.
const (
	Stdio = "stdio"
	HTTP  = "http"
	SSE   = "sse"
)

const maxServers = 100

// A Server is a program that the agent starts, or an address that it connects to.
type Server struct {
	Name string `json:"-"`
	// Type is one of the transports.
	Type    string            `json:"type"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
}

// Servers are those of one file, in the order of their names.
type Servers []Server

// An entry is a server as people write it. The keys that only other programs use have no effect.
type entry struct {
	Server
	Disabled    bool           `json:"disabled"`
	Description jsontext.Value `json:"description"`
	Timeout     jsontext.Value `json:"timeout"`
	AutoApprove jsontext.Value `json:"autoApprove"`
	AlwaysAllow jsontext.Value `json:"alwaysAllow"`
}

// Parse reads a file's text, which may be empty. Its errors are causes, and quote no value.
func Parse(text []byte) (Servers, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var file struct {
		Servers map[string]entry `json:"mcpServers"`
		// The file may hold a program's other settings too.
		Others map[string]jsontext.Value `json:",embed"`
	}
	if err := userfile.Decode(text, &file); err != nil {
		return nil, fault("%v", err)
	}
	if file.Servers == nil {
		return nil, fault(`it has no "mcpServers"`)
	}
	if len(file.Servers) > maxServers {
		return nil, fault("it has %d servers, and the limit is %d", len(file.Servers), maxServers)
	}
	var servers Servers
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if file.Servers[name].Disabled {
			continue
		}
		s := file.Servers[name].Server
		s.Name = name
		if err := s.settleType(); err != nil {
			return nil, fault("the server %q %v", name, err)
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func fault(format string, args ...any) *event.Cause {
	return event.Failf(event.Usage, "--mcp: "+format, args...).
		WithHint(`the file looks like {"mcpServers": {"a": {"command": "PROGRAM", "args": [], "env": {}}, "b": {"url": "https://HOST/mcp", "headers": {}}}}`)
}

// settleType checks that a server is of one kind, and fills in its type.
func (s *Server) settleType() error {
	local := s.Command != "" || s.Args != nil || s.Env != nil || s.Type == Stdio
	remote := s.URL != "" || s.Headers != nil || s.Type != "" && s.Type != Stdio
	if s.Type == "streamable-http" || s.Type == "" && remote {
		s.Type = HTTP
	}
	s.Type = cmp.Or(s.Type, Stdio)
	switch {
	case !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(s.Name):
		return errors.New("needs a name of up to 64 letters, digits, - and _")
	case !slices.Contains([]string{Stdio, HTTP, SSE}, s.Type):
		return fmt.Errorf("has the type %q, which is none of stdio, http and sse", s.Type)
	case local && remote, s.Command == "" && s.URL == "":
		return errors.New(`needs either a "command", with any "args" and "env", or a "url", with any "headers"`)
	}
	return nil
}

// Resolve returns the servers as a run in dir with the environment env starts them:
// with each ${NAME} and ${NAME:-DEFAULT} replaced, and each program found.
func (servers Servers) Resolve(env []string, dir string) (Servers, error) {
	var resolved Servers
	for _, s := range servers {
		var unset string
		reference := regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)
		s = s.MapValues(func(text string) string {
			return reference.ReplaceAllStringFunc(text, func(found string) string {
				parts := reference.FindStringSubmatch(found)
				value := environ.Get(env, parts[1])
				if value == "" && parts[2] == "" {
					unset = parts[1]
				}
				return cmp.Or(value, strings.TrimPrefix(parts[2], ":-"))
			})
		})
		if unset != "" {
			return nil, fault("the server %q uses the variable %s, which is not set", s.Name, unset).WithHint("export it, or give a default as ${" + unset + ":-VALUE}")
		}
		if err := s.locate(env, dir); err != nil {
			return nil, err
		}
		resolved = append(resolved, s)
	}
	return resolved, nil
}

// MapValues returns a copy of s with change applied to each value.
func (s Server) MapValues(change func(string) string) Server {
	s.Command = change(s.Command)
	s.URL = change(s.URL)
	s.Args = slices.Clone(s.Args)
	for i, arg := range s.Args {
		s.Args[i] = change(arg)
	}
	for _, table := range []*map[string]string{&s.Env, &s.Headers} {
		*table = maps.Clone(*table)
		for name, value := range *table {
			(*table)[name] = change(value)
		}
	}
	return s
}

// locate checks a server's address, or makes its program's path absolute. Agents go on without a server that does not start.
func (s *Server) locate(env []string, dir string) error {
	if s.Type != Stdio {
		if address, err := url.Parse(s.URL); err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
			return fault(`the server %q needs a "url" that starts with http:// or https://`, s.Name)
		}
		return nil
	}
	program := paths.ExpandHome(s.Command, environ.Get(env, "HOME"))
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	found, err := paths.LookPath(program, cmp.Or(s.Env["PATH"], environ.Get(env, "PATH")))
	if err != nil {
		program, _, _ = strings.Cut(program, " ") // Arguments that were put here by mistake may be secret.
		return event.Failf(event.NotInstalled, "--mcp: the server %q cannot run %s: %v", s.Name, program, err).
			WithHint(`install it, or give its full path as "command" and its arguments as "args"`)
	}
	s.Command = found
	return nil
}

// Encode returns the servers as a file, or nil if there are none.
func (servers Servers) Encode() []byte {
	if len(servers) == 0 {
		return nil
	}
	byName := map[string]Server{}
	for _, s := range servers {
		byName[s.Name] = s
	}
	text, _ := json.Marshal(map[string]map[string]Server{"mcpServers": byName}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // It holds only strings.
	return text
}

// Secrets returns the values that are secret by the name of their variable,
// header or flag, and the passwords and keys in URLs.
func (servers Servers) Secrets() []string {
	var entries []string
	for _, s := range servers {
		entries = append(entries, "URL="+s.URL)
		for _, table := range []map[string]string{s.Env, s.Headers} {
			for name, value := range table {
				entries = append(entries, name+"="+value)
			}
		}
		for i, arg := range s.Args {
			// An argument may be a URL, --token=VALUE, a whole header, or the value of the flag before it.
			entries = append(entries, "URL="+arg, arg)
			if name, value, isHeader := strings.Cut(arg, ": "); isHeader {
				entries = append(entries, name+"="+value)
			}
			if i > 0 && strings.HasPrefix(s.Args[i-1], "-") && !strings.Contains(s.Args[i-1], "=") && !strings.HasPrefix(arg, "-") {
				entries = append(entries, s.Args[i-1]+"="+arg)
			}
		}
	}
	// What still names a variable holds no secret.
	return slices.DeleteFunc(mask.FromEnv(entries), func(secret string) bool { return strings.Contains(secret, "${") })
}

// Hosts returns what the servers are known to reach, as values of --allow-net: the
// host of each web address that they name, and the registries if one is downloaded as it starts.
func (servers Servers) Hosts() (hosts []string) {
	for _, s := range servers {
		for _, text := range slices.Concat([]string{s.URL}, s.Args, slices.Collect(maps.Values(s.Env))) {
			if strings.HasPrefix(text, "-") {
				_, text, _ = strings.Cut(text, "=")
			}
			if address, err := url.Parse(text); err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https") {
				hosts = append(hosts, address.Scheme+"://"+address.Host)
			}
		}
		if slices.Contains([]string{"npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "deno", "uvx", "uv", "pipx", "go"}, filepath.Base(s.Command)) {
			hosts = append(hosts, "registries")
		}
	}
	return hosts
}

// Programs returns the absolute paths that resolved servers start from: each
// one's program, and the script that an interpreter is given first.
func (servers Servers) Programs() (programs []string) {
	for _, s := range servers {
		programs = append(programs, s.Command)
		if len(s.Args) > 0 && filepath.Ext(s.Args[0]) != "" {
			programs = append(programs, s.Args[0])
		}
	}
	return slices.DeleteFunc(programs, func(path string) bool { return !filepath.IsAbs(path) })
}
