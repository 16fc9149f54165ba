package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/sandbox/proxy"
)

// environment returns what the process gets in place of env, and notes the names of the secrets that it does not.
func (b *Box) environment(env []string) []string {
	given := slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		if slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, strings.ToUpper(name)) {
			return !b.Network
		}
		// A value that is not the user's is the harness's own, such as a rehearsal's key.
		secret := slices.Contains(b.Env, pair) && len(mask.FromEnv([]string{pair})) > 0
		if secret && !slices.Contains(b.Given, name) && !slices.Contains(b.Agent.SignIn, name) {
			b.withheld = append(b.withheld, name)
			return true
		}
		return name == "SSH_AUTH_SOCK" || name == "DBUS_SESSION_BUS_ADDRESS"
	})
	slices.Sort(b.withheld)

	var defaults, fixed []string
	if b.repo.Root != b.Dir && b.repo.Root != "" { // The workspace is a mount of its own, at which git would stop looking.
		defaults = append(defaults, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
	}
	if b.processHome != b.home {
		defaults = append(defaults, toolsOf(b.Env)...)
	}
	if !b.Network {
		const local = "localhost,127.0.0.1,::1,0.0.0.0"
		port := proxy.CommandPort
		if len(b.Agent.Hosts) > 0 || len(b.Agent.Folders) > 0 { // A check has neither.
			port = proxy.AgentPort
		}
		fixed = append(proxyVariables(port), "NO_PROXY="+local, "no_proxy="+local, "NODE_USE_ENV_PROXY=1")
	}
	if !b.Network && len(b.AllowNet) == 0 { // npm would ask its registry even when its cache has everything.
		defaults = append(defaults, "npm_config_prefer_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
	}
	count := 0
	_, _ = fmt.Sscan(environ.Get(given, "GIT_CONFIG_COUNT"), &count) // Most users have none.
	for _, name := range b.withheld {
		if strings.HasPrefix(name, "GIT_CONFIG_") { // Git refuses to run with half of a setting missing.
			fixed = append(fixed, name+"=reins.withheld")
		}
	}
	// The key that signs commits is hidden.
	for _, key := range []string{"commit.gpgsign", "tag.gpgsign"} {
		fixed = append(fixed, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=false", count))
		count++
	}
	fixed = append(fixed, fmt.Sprint("GIT_CONFIG_COUNT=", count))
	return environ.Merge(defaults, given, fixed)
}
