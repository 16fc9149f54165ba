// Package proxy is a sandbox's only way to the network. It runs outside, on
// listeners that were made inside, and reaches only the hosts that it is given.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/reins/reins/internal/process/sandbox/hosts"
)

// The proxy's ports on the sandbox's own loopback. They lie above the range from which the kernel picks a free port.
const (
	AgentPort   = 61080
	CommandPort = 61081
)

// maxRefused bounds the list of refused hosts.
const maxRefused = 100

// A Proxy serves HTTP proxy requests on two ports, and passes on the connections to this machine's allowed ports.
type Proxy struct {
	// env names the user's own proxies.
	env             []string
	vendor          hosts.List
	agent, commands client
	// ctx ends when the proxy is closed, and every listener and connection with it.
	ctx   context.Context
	Close context.CancelFunc

	mu      sync.Mutex
	refused []Refusal
}

// A client is the agent, or all its commands.
type client struct {
	*Proxy
	reachable hosts.List
	// It has open connections, and last used one at lastUse. The proxy's lock guards both.
	open    int
	lastUse time.Time
}

// A Refusal is a host that was asked for in vain.
type Refusal struct {
	// Address is HOST:PORT, and Flag would allow it.
	Address, Flag string
	First, Last   time.Time
	// AgentOnly is set if no command asked for it.
	AgentOnly bool
}

// New returns a proxy that reaches nothing and has no listeners yet. It goes through the proxies that env names.
func New(env []string) *Proxy {
	p := &Proxy{env: env}
	p.ctx, p.Close = context.WithCancel(context.Background())
	return p
}

// Allow lets the commands reach the allowed hosts, and the agent its vendor's too.
func (p *Proxy) Allow(allowed, vendor hosts.List) {
	p.vendor = vendor
	p.agent = client{Proxy: p, reachable: slices.Concat(vendor, allowed)}
	p.commands = client{Proxy: p, reachable: allowed}
}

// Ports returns those that it must be given listeners on.
func (p *Proxy) Ports() []int {
	return append([]int{AgentPort, CommandPort}, p.agent.reachable.LocalPorts()...)
}

// Serve begins to serve on the listeners, and closes their descriptors.
func (p *Proxy) Serve(descriptors []int) {
	for _, fd := range descriptors {
		file := os.NewFile(uintptr(fd), "listener")
		listener, err := net.FileListener(file)
		file.Close()
		if err != nil {
			continue // Connections to it are refused, as programs will say.
		}
		context.AfterFunc(p.ctx, func() { listener.Close() })
		port := listener.Addr().(*net.TCPAddr).Port
		c := &p.commands
		if port == AgentPort || slices.Contains(p.vendor.LocalPorts(), port) {
			c = &p.agent
		}
		if port == AgentPort || port == CommandPort {
			server := &http.Server{Handler: c, ErrorLog: silent, ReadHeaderTimeout: time.Minute}
			go server.Serve(listener) //nolint:errcheck // It returns when the listener is closed.
		} else {
			go c.forward(listener, port)
		}
	}
}

// silent takes the errors that the programs inside see and report for themselves.
var silent = log.New(io.Discard, "", 0)

// forward passes each connection to the same port of this machine.
func (c *client) forward(listener net.Listener, port int) {
	for c.ctx.Err() == nil {
		inside, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // It may be out of descriptors.
			continue
		}
		go func() {
			defer inside.Close()
			c.noteUse(1)
			defer c.noteUse(-1)
			if outside, err := dialerWithin(hosts.Private).DialContext(c.ctx, "tcp", "localhost:"+strconv.Itoa(port)); err == nil {
				c.join(inside, outside)
			}
		}()
	}
}

// join copies between two connections until both ends have finished, and closes them.
func (c *client) join(inside, outside net.Conn) {
	closeBoth := func() {
		inside.Close()
		outside.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(c.ctx, closeBoth)()
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() { pass(outside, inside) })
	pass(inside, io.TeeReader(outside, c))
	sending.Wait()
}

func (c *client) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := *r.URL
	if r.Method == http.MethodConnect {
		target.Scheme = "https"
	}
	if target.Host == "" {
		http.Error(w, "this is the proxy of reins's sandbox", http.StatusBadRequest)
		return
	}
	address := hosts.AddressOf(&target)
	reach := c.reachable.Reach(address)
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		if errors.Is(err, errOutOfReach) {
			http.Error(w, c.refuse(address), http.StatusForbidden)
		} else {
			http.Error(w, fmt.Sprintf("cannot reach %s: %v", address, err), http.StatusBadGateway)
		}
	}
	if reach == hosts.Never {
		fail(w, r, errOutOfReach)
		return
	}
	c.noteUse(1)
	defer c.noteUse(-1)
	upstream, err := upstreamFor(&target, c.env)
	if err != nil {
		fail(w, r, errors.New("the proxy in the user's environment is not a URL"))
		return
	}
	if r.Method != http.MethodConnect {
		transport := &http.Transport{Proxy: http.ProxyURL(upstream), DisableKeepAlives: true, DisableCompression: true}
		if upstream == nil {
			transport.DialContext = dialerWithin(reach).DialContext
		}
		relay := httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, FlushInterval: -1, ErrorHandler: fail, ErrorLog: silent}
		_ = http.NewResponseController(w).EnableFullDuplex() // Otherwise a quick answer closes the request's body while it is being passed on.
		relay.ServeHTTP(w, r)
		return
	}

	outside, heard, err := dial(c.ctx, upstream, address, reach)
	if err != nil {
		fail(w, r, err)
		return
	}
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		outside.Close()
		return
	}
	// If either end has gone, join ends at once.
	_, _ = io.WriteString(inside, "HTTP/1.1 200 OK\r\n\r\n"+heard)
	_, _ = io.WriteString(outside, readAhead(buffered.Reader))
	c.join(inside, outside)
}

// noteUse notes that the client has used a connection, and how many it opened by that.
func (c *client) noteUse(opened int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += opened
	c.lastUse = time.Now()
}

// Write notes that the client has had an answer.
func (c *client) Write(answer []byte) (int, error) {
	c.noteUse(0)
	return len(answer), nil
}

// refuse notes a refusal, and returns its words.
func (c *client) refuse(address string) string {
	flag := "--network"
	name, _, _ := net.SplitHostPort(address)
	if hosts.IsLocal(name) {
		name = address
	}
	// If it was named exactly, it led to a link-local address.
	if _, err := hosts.Parse(name); err == nil && c.reachable.Reach(address) != hosts.Private {
		flag = "--allow-net " + name
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.refused, func(r Refusal) bool { return r.Address == address })
	if at < 0 {
		if len(c.refused) == maxRefused { // The latest decide the run's outcome.
			c.refused = c.refused[1:]
		}
		at = len(c.refused)
		c.refused = append(c.refused, Refusal{Address: address, Flag: flag, First: time.Now(), AgentOnly: true})
	}
	r := &c.refused[at]
	r.Last = time.Now()
	r.AgentOnly = r.AgentOnly && c == &c.agent
	return "reins's sandbox does not allow " + address + "; the run would need " + flag
}

// Refused returns the hosts that were refused, in the order in which they were first asked for.
func (p *Proxy) Refused() []Refusal {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// AgentConnections reports whether the agent has a connection now, and when it last used one.
func (p *Proxy) AgentConnections() (open bool, last time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.agent.open > 0, p.agent.lastUse
}
