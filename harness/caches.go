package harness

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
)

// caches stand in for the toolchains' caches in an agent's own sandbox, where the
// real ones are read-only. They last for one attempt.
type caches struct {
	*request
	// dir holds them all, and the sandbox must let commands write there.
	dir string
	// entries are the variables that point commands at them.
	entries variables
}

// newCaches prepares the caches of one attempt. Without the network, the packages
// that the user has downloaded are read where they are. With it, downloads need a place.
func newCaches(req *request) *caches {
	c := &caches{request: req, dir: paths.Resolve(req.scratch("caches"))}
	req.fail(os.MkdirAll(c.dir, 0o700))
	cache, config := req.env.path("XDG_CACHE_HOME", ".cache", ""), req.env.path("XDG_CONFIG_HOME", ".config", "")
	c.replace("UV_CACHE_DIR", cache+"/uv") // It is there on macOS too.
	if runtime.GOOS == "darwin" {
		cache, config = req.env.home("Library/Caches"), req.env.home("Library/Application Support")
	}
	c.replace("GOLANGCI_LINT_CACHE", cache+"/golangci-lint")
	c.replace("PIP_CACHE_DIR", cache+"/pip")
	c.addGo(cache, config)
	c.addNPM()
	if home := req.env.path("CARGO_HOME", ".cargo", ""); req.Network {
		c.link(c.replace("CARGO_HOME", home), home, "bin", "config", "config.toml")
	}
	return c
}

// replace points a variable, whose default is usual, at a new folder, and returns
// that. It returns "" if commands may write to the real one anyway.
func (c *caches) replace(variable, usual string) string {
	if c.canWrite(cmp.Or(c.env.get(variable), usual)) {
		return ""
	}
	private := filepath.Join(c.dir, strings.ToLower(variable))
	c.entries.set(variable + "=" + private)
	return private
}

// addGo takes the folders in which this system keeps the user's caches and configuration.
func (c *caches) addGo(cache, config string) {
	saved := readAssignments(cmp.Or(c.env.get("GOENV"), config+"/go/env"))
	setting := func(name string) string { return cmp.Or(c.env.get(name), saved.get(name)) }

	c.replace("GOCACHE", cmp.Or(setting("GOCACHE"), cache+"/go-build"))
	proxies := cmp.Or(setting("GOPROXY"), "https://proxy.golang.org,direct")
	// A module that no public proxy serves may be only in the real cache.
	public := strings.HasPrefix(proxies, "http") && !strings.Contains(proxies, "@") && cmp.Or(setting("GONOPROXY"), setting("GOPRIVATE")) == ""
	if !c.Network || !public {
		return
	}
	goPath, _, _ := strings.Cut(cmp.Or(setting("GOPATH"), c.env.home("go")), ":")
	modules := cmp.Or(setting("GOMODCACHE"), filepath.Join(goPath, "pkg/mod"))
	c.replace("GOPATH", goPath) // It holds the state of the checksum database.
	if c.replace("GOMODCACHE", modules) == "" {
		return
	}
	// The real cache serves when the first proxy fails. Ahead of that, it would hide newer versions.
	first := strings.IndexAny(proxies+",", ",|")
	downloaded := url.URL{Scheme: "file", Path: filepath.Join(modules, "cache/download")}
	c.entries.set("GOPROXY=" + proxies[:first] + "|" + downloaded.String() + proxies[first:])
	c.entries.set("GOFLAGS=" + strings.TrimSpace(setting("GOFLAGS")+" -modcacherw")) // Read-only folders could not be removed afterwards.
}

func (c *caches) addNPM() {
	npmrc := c.env.home(".npmrc")
	saved := paths.ExpandHome(readAssignments(npmrc).get("cache"), c.env.get("HOME"))
	cache := cmp.Or(c.env.get("npm_config_cache"), c.env.get("NPM_CONFIG_CACHE"), saved, c.env.home(".npm"))
	private := c.replace("npm_config_cache", cache)
	if settings := withoutLogins(npmrc); settings != nil && !c.madeReadable(npmrc) && len(c.env.present("npm_config_userconfig", "NPM_CONFIG_USERCONFIG")) == 0 {
		// The real file is denied, along with the other credentials.
		c.entries.set("npm_config_userconfig=" + c.save("caches/npmrc", string(settings)))
	}
	if !c.Network {
		// A request that the sandbox refuses would delay or end the command.
		c.entries.set("npm_config_prefer_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
		c.link(private, cache, "_cacache/content-v2", "_cacache/index-v5")
	}
}

// link makes the named files of a real folder appear in a private one, if there is one.
func (c *caches) link(private, original string, names ...string) {
	for _, name := range names {
		if target, path := filepath.Join(original, name), filepath.Join(private, name); private != "" && paths.Exists(target) {
			c.fail(os.MkdirAll(filepath.Dir(path), 0o700))
			c.fail(os.Symlink(target, path))
		}
	}
}

// readAssignments returns the NAME=VALUE lines of a file, which may be missing.
func readAssignments(path string) (entries variables) {
	for line := range strings.Lines(string(userfile.Settings(path))) {
		if name, value, ok := strings.Cut(line, "="); ok {
			entries = append(entries, strings.TrimSpace(name)+"="+strings.TrimSpace(value))
		}
	}
	return entries
}
