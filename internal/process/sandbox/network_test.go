package sandbox_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/fake"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox"
)

// server answers every request with its host's name, and returns its port. It
// is also a proxy that stands in for every host, so that no test leaves this machine.
func (m *machine) server() (port string) {
	m.Helper()
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") == "" {
		m.Skip("curl is not installed")
	}
	var s *httptest.Server
	s = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			fmt.Fprintln(w, "reached", r.Host)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		self, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			return
		}
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		var copies sync.WaitGroup
		copies.Go(func() {
			_, _ = io.Copy(self, client)
			self.Close()
		})
		_, _ = io.Copy(client, self)
		copies.Wait()
	}))
	m.Cleanup(s.Close)
	return s.URL[strings.LastIndex(s.URL, ":")+1:]
}

func viaServer(port string) []string {
	return []string{"HTTP_PROXY=http://127.0.0.1:" + port, "HTTPS_PROXY=http://127.0.0.1:" + port, "NO_PROXY=", "no_proxy="}
}

func TestNetworkByHost(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{".npmrc": "@acme:registry=http://npm.acme.test/\n"})
	m.needs.Hosts = []string{"*.vendor.test"}
	spec := reins.Spec{AllowNet: []string{"Named.test", "*.domain.test", "one.test:81", "registries"}, Env: viaServer(m.server())}
	spec.Env = append(spec.Env, "PIP_INDEX_URL=http://pip.acme.test/simple", "SCHEMA_REGISTRY_URL=http://kafka.acme.test/")
	result := m.inside(spec, `
		get() { curl -fsS http://$1/ | grep "reached $1"; curl -fsS --proxytunnel http://$1/ | grep "reached $1"; }
		get api.vendor.test
		export `+strings.Join(sandbox.CommandEnv(), " ")+`
		for host in named.test a.b.domain.test one.test:81 npm.acme.test pip.acme.test; do get $host; done
		for host in api.vendor.test domain.test xdomain.test sub.named.test one.test:82 kafka.acme.test; do
			fails curl -fsS http://$host/; fails curl -fsS --proxytunnel http://$host/
		done`)
	m.want(result, `"refused_hosts":["api.vendor.test:80","domain.test:80","kafka.acme.test:80","one.test:82","sub.named.test:80","xdomain.test:80"]`,
		"the sandbox refused domain.test:80; --allow-net domain.test allows it")
}

func TestLoopbackIsTheSandboxsOwn(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	allowed, other := m.server(), m.server()
	m.inside(reins.Spec{AllowNet: []string{"localhost:" + allowed}}, `
		curl -fsS http://localhost:`+allowed+`; curl -fsS http://127.0.0.1:`+allowed+`
		fails curl -fsS http://127.0.0.1:`+other+`; fails curl -fsS --noproxy '' http://127.0.0.1:`+other)
	m.inside(reins.Spec{Network: true}, "curl -fsS --noproxy '*' http://127.0.0.1:"+other)
}

func TestNoSocketOfTheMachineIsInReach(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"src/sockets/f": ""})
	m.server() // It skips the test without curl.
	listen := func(address string) {
		listener, err := net.Listen("unix", address)
		if err != nil {
			t.Fatal(err)
		}
		s := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler()}}
		s.Start()
		t.Cleanup(s.Close)
	}
	file, abstract := m.home+"/src/sockets/s", "reins-test"+strings.ReplaceAll(m.home, "/", "-")
	listen(file)
	listen("@" + abstract)
	tries := []string{"curl -sS --unix-socket " + file + " http://localhost/", "curl -sS --abstract-unix-socket " + abstract + " http://localhost/"}
	m.outside(strings.Join(tries, "\n"))
	m.inside(reins.Spec{}, "fails "+tries[0]+"; fails "+tries[1]+fmt.Sprintf("; fails kill -0 %d; [ $(ls -d /proc/[0-9]* | wc -l) -lt 8 ]", os.Getpid()))
	if proc.CanHideSockets() {
		m.inside(reins.Spec{Network: true}, "fails "+tries[0]+"; fails "+tries[1])
	}
}

func TestARefusedLastCommandIsDenied(t *testing.T) {
	t.Parallel()
	m := newMachine(t, files{"my data/f": "", "data/f": "", ".aws/credentials": "x"})
	port := m.server()
	spec := reins.Spec{Env: viaServer(port)}
	fetch := "env " + strings.Join(sandbox.CommandEnv(), " ") + " curl -fsS "
	for command, flag := range map[string]string{
		"touch ~/data/new":                "--writable ~/data",
		"mkdir -p ~/data/a/b":             "--writable ~/data",
		"touch ~/'my data/new'":           "--writable '~/my data'",
		"echo x >../../data/f":            "--writable ~/data",
		"git config user.name x":          "--access full",
		"cat ~/.aws/credentials":          "--readable ~/.aws/credentials",
		fetch + "https://packages.test/a": "--allow-net packages.test",
		`echo 'Error: getaddrinfo EAI_AGAIN cdn.test'; echo "code: 'EAI_AGAIN'"; false`:                "--allow-net cdn.test",
		"curl -fsS http://localhost:" + port:                                                           "--allow-net localhost:" + port,
		"echo 'ssh: Could not resolve hostname git.test: Temporary failure in name resolution'; false": "--network",
	} {
		m.want(m.commands(spec, "true", command), `"code":"denied"`, "add "+flag+`"`, `"warnings":[]`)
		m.want(m.commands(spec, command, "true"), `"cause":null`, flag+" allows it")
	}
	// These failures are not the sandbox's doing.
	for _, command := range []string{"false", "cat ~/.aws/missing", "cat /etc/missing", "touch missing/f", "echo ModuleNotFoundError: FileNotFoundError; false", "echo 'touch: a.txt: Permission denied'; false"} {
		m.want(m.commands(spec, command), `"cause":null`, `"warnings":[]`)
	}
	m.want(m.commands(spec, fetch+"https://packages.test/a", "echo FAIL packages.test/app; false"), `"cause":null`, "packages.test allows it")
	spec.Access = event.AccessRead
	m.want(m.commands(spec, "touch ./new"), `"cause":null`, "refused a write to ~/src/app/new")
}

func TestARefusedModelHostEndsTheRun(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	m.needs.Hosts = []string{"api.vendor.test"}
	spec := reins.Spec{Env: viaServer(m.server())}
	for _, script := range []string{
		"while :; do curl -s https://gateway.test/; sleep 0.2; done",
		"curl -s https://gateway.test/; echo 'Authentication failed' >&2; exit 1",
	} {
		m.want(m.runAs(event.Claude, spec, script), `"code":"denied"`, "could not reach its model", "--allow-net gateway.test")
	}
	// An agent that reports a failure after each of two tries need not make a third.
	const retry = `curl -s https://gateway.test/; echo '{"type":"system","subtype":"api_retry"}';`
	m.want(m.runAs(event.Claude, spec, retry+"sleep 1.1;"+retry+"sleep 600"), `"code":"denied"`, "could not reach its model")
	// An MCP server that is asked twice and then given up on is not the model.
	m.want(m.runAs(event.Claude, spec, fake.Words+"curl -s https://server.test/ https://server.test/; sleep 5; init; result ok"), `"cause":null`)
	// An agent that has reached its vendor since has failed for its own reasons.
	m.want(m.runAs(event.Claude, spec, "curl -s https://server.test/; curl -s http://api.vendor.test/ >/dev/null; echo 'Invalid API key' >&2; exit 1"), `"code":"auth"`)
}

func TestMalformedAllowNet(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"", "*", "https://a.test", "a.test/x", "a.test,b.test", "localhost", "a.test:0", "a.test:http", "fe80::1", "localhost:61080"} {
		if cause := event.CauseOf(sandbox.CheckAllowNet([]string{value}), ""); cause.Code != event.Usage || cause.Hint == "" {
			t.Errorf("%q: got %v", value, cause)
		}
	}
}
