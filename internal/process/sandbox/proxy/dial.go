package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/process/sandbox/hosts"
)

const dialLimit = 30 * time.Second

// errOutOfReach says that a host's name led to an address that it may not.
var errOutOfReach = errors.New("it leads to a private or link-local address")

// upstreamFor returns the one of the user's own proxies that serves a URL, or nil.
func upstreamFor(target *url.URL, env []string) (*url.URL, error) {
	get := func(name string) string {
		return cmp.Or(environ.Get(env, name), environ.Get(env, strings.ToLower(name)))
	}
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
	return config.ProxyFunc()(target)
}

// dialerWithin checks the address that a name gave, just before it is used.
func dialerWithin(r hosts.Reach) *net.Dialer {
	return &net.Dialer{Timeout: dialLimit, Control: func(_, resolved string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(resolved); err != nil || !r.Permits(target.Addr()) {
			return errOutOfReach
		}
		return nil
	}}
}

// dial connects to address, through upstream unless that is nil. Heard is what the host has said already.
func dial(ctx context.Context, upstream *url.URL, address string, r hosts.Reach) (conn net.Conn, heard string, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	switch {
	case upstream == nil:
		conn, err = dialerWithin(r).DialContext(ctx, "tcp", address)
	case upstream.Scheme == "socks5" || upstream.Scheme == "socks5h":
		dialer, _ := socks.FromURL(upstream, socks.Direct) // It fails only for another scheme.
		conn, err = dialer.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	default:
		return tunnel(ctx, upstream, address)
	}
	return conn, "", err
}

// tunnel is dial for an HTTP proxy.
func tunnel(ctx context.Context, upstream *url.URL, address string) (conn net.Conn, heard string, err error) {
	if conn, err = new(net.Dialer).DialContext(ctx, "tcp", hosts.AddressOf(upstream)); err != nil {
		return nil, "", err
	}
	if upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // Its body is the connection.
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy %s answered %s", upstream.Host, response.Status)
	}
	if err != nil {
		conn.Close()
	}
	return conn, readAhead(reader), err
}

// readAhead returns what a reader has taken from its connection, and has not given out.
func readAhead(reader *bufio.Reader) string {
	text, _ := reader.Peek(reader.Buffered())
	return string(text)
}
