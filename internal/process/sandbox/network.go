package sandbox

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/process/sandbox/hosts"
	"github.com/reins/reins/internal/process/sandbox/proxy"
)

// usualRegistries serve packages and toolchains. Go's sends large modules from Google's storage.
const usualRegistries = `registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io
	proxy.golang.org sum.golang.org storage.googleapis.com pypi.org files.pythonhosted.org conda.anaconda.org repo.anaconda.com
	crates.io index.crates.io static.crates.io static.rust-lang.org rubygems.org index.rubygems.org
	repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org
	api.nuget.org repo.packagist.org repo.hex.pm builds.hex.pm pub.dev`

// telemetryHosts get the agents' and the tools' own reports and update checks, which nobody misses.
const telemetryHosts = `*.sentry.io *.datadoghq.com *.statsig.com statsigapi.net *.growthbook.io *.mixpanel.com *.segment.io *.posthog.com
	*.honeycomb.io *.applicationinsights.azure.com *.visualstudio.com *.exp-tas.com *.events.data.microsoft.com play.googleapis.com
	*.aliyuncs.com telemetry.go.dev telemetry.nextjs.org metadata.google.internal 169.254.169.254`

// maxAllowed bounds --allow-net. The keeper passes all its listeners in one message.
const maxAllowed = 100

// CheckAllowNet returns the cause if a value of --allow-net is malformed.
func CheckAllowNet(values []string) error {
	for _, value := range values {
		if _, err := hosts.Parse(value); err != nil {
			return event.Failf(event.Usage, "--allow-net %q: %v", value, err).
				WithHint("give HOST, HOST:PORT, *.DOMAIN, localhost:PORT or registries, one to a flag; --network allows everything")
		}
		if ports := hosts.ParseKnown(value).LocalPorts(); slices.Contains(ports, proxy.AgentPort) || slices.Contains(ports, proxy.CommandPort) {
			return event.Failf(event.Usage, "--allow-net %s: the sandbox's proxy has that port", value).WithHint("move the service to another port, or use --network")
		}
	}
	if len(hosts.ParseKnown(values...).LocalPorts()) > maxAllowed {
		return event.Failf(event.Usage, "--allow-net names more than %d ports of this machine", maxAllowed).WithHint("use --network")
	}
	return nil
}

// hostsOf returns what the values name. They are those of --allow-net, or URLs.
func (b *Box) hostsOf(values []string) hosts.List {
	named := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "registries" })
	if len(named) < len(values) {
		named = slices.Concat(named, strings.Fields(usualRegistries), ownRegistries(b.Env))
	}
	return hosts.ParseKnown(named...)
}

// ownRegistries returns the URLs of those that the user's own tools are set to.
func ownRegistries(env []string) (urls []string) {
	// Other programs' variables, such as SCHEMA_REGISTRY_URL, name services that must stay out of reach.
	ofTool := regexp.MustCompile(`(?i)^(GOPROXY=|GOSUMDB=|(NPM|PNPM|YARN|BUN|COREPACK|PIP|PIPENV|UV|POETRY|CARGO|RUSTUP)_)`)
	lines := slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return !ofTool.MatchString(pair) })
	for _, file := range toolSettings(env) {
		lines = append(lines, strings.Split(string(userfile.Settings(file)), "\n")...)
	}
	setting := regexp.MustCompile(`(?i)^[^=]*?(goproxy|gosumdb|registry|registries|index|dist_server)[^=]*?[=: ]`)
	address := regexp.MustCompile(`https?://[^\s,|"']+`)
	for _, line := range lines {
		if setting.MatchString(line) && !strings.HasPrefix(line, "#") {
			urls = append(urls, address.FindAllString(line, -1)...)
		}
	}
	return urls
}

// proxyVariables returns the variables that lead every usual tool to the proxy on a port.
func proxyVariables(port int) (pairs []string) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		pairs = append(pairs, fmt.Sprintf("%s=http://127.0.0.1:%d", name, port))
	}
	return pairs
}

// CommandEnv returns the variables that a confined agent must give its
// commands, to keep them from its vendor's hosts.
func CommandEnv(allowNet ...string) []string {
	return append(proxyVariables(proxy.CommandPort), nodeProxy(len(allowNet) > 0))
}

// nodeProxy returns the variable that tells Node.js whether to use the proxy. It is off where there is
// no host to reach: with it on, every process of Node.js 22 prints a warning, which fails tests of their output.
func nodeProxy(on bool) string {
	if on {
		return "NODE_USE_ENV_PROXY=1"
	}
	return "NODE_USE_ENV_PROXY=0"
}
