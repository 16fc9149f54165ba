// Package hosts says which hosts and addresses a sandbox may reach.
package hosts

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A Host is a name, an address or a whole domain that may be reached.
type Host struct {
	// name starts with a dot for a domain.
	name string
	// port is 0 for any.
	port int
}

// A List allows what any of its hosts allows.
type List []Host

// Parse reads HOST, *.DOMAIN or either with :PORT.
func Parse(text string) (Host, error) {
	h := Host{name: strings.Trim(text, "[]")}
	if strings.Contains(text, "/") {
		return h, errors.New("it is a URL or a range, not a host")
	}
	if name, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return h, errors.New("the port is not a number from 1 to 65535")
		}
		h = Host{name, int(number)}
	}
	h.name = canonical(h.name)
	if address, err := netip.ParseAddr(h.name); err == nil {
		if !Private.Permits(address) {
			return h, errors.New("the sandbox reaches no link-local or multicast address")
		}
	} else {
		domain, whole := strings.CutPrefix(h.name, "*.")
		if domain == "" || strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || domain[0] == '.' {
			return h, errors.New("it is not a host's name")
		}
		if whole {
			h.name = "." + domain
		}
	}
	if IsLocal(h.name) && h.port == 0 {
		return h, errors.New("this machine needs a port")
	}
	return h, nil
}

// ParseKnown is [Parse] for what reins or a tool's settings name, which may be URLs. It skips what is malformed.
func ParseKnown(texts ...string) (hosts List) {
	for _, text := range texts {
		if address, err := url.Parse(text); err == nil && address.Host != "" {
			text = AddressOf(address)
		}
		if host, err := Parse(text); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// AddressOf returns the HOST:PORT of a URL.
func AddressOf(u *url.URL) string {
	usual := "80"
	if u.Scheme == "https" || u.Scheme == "wss" {
		usual = "443"
	}
	return net.JoinHostPort(canonical(u.Hostname()), cmp.Or(u.Port(), usual))
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// IsLocal reports whether name stands for this machine.
func IsLocal(name string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, name)
}

// LocalPorts returns the ports of this machine that are among the hosts.
func (hosts List) LocalPorts() (ports []int) {
	for _, h := range hosts {
		if IsLocal(h.name) && !slices.Contains(ports, h.port) {
			ports = append(ports, h.port)
		}
	}
	return ports
}

// Allows reports whether address, a HOST:PORT, is among the hosts.
func (hosts List) Allows(address string) bool { return hosts.Reach(address) != Never }

// A Reach says which addresses a host may lead to.
type Reach int

// The reaches, from the narrowest.
const (
	Never   Reach = iota
	Public        // a host in an allowed domain
	Private       // a host that was named exactly
)

// Reach returns that of address, a HOST:PORT.
func (hosts List) Reach(address string) (widest Reach) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return Never
	}
	_, notAddress := netip.ParseAddr(name)
	for _, h := range hosts {
		switch {
		case h.port != 0 && strconv.Itoa(h.port) != port:
		case h.name == name || IsLocal(h.name) && IsLocal(name):
			return Private
		case h.name[0] == '.' && strings.HasSuffix(name, h.name) && notAddress != nil:
			widest = Public
		}
	}
	return widest
}

// Permits reports whether a host of this reach may lead to address.
func (r Reach) Permits(address netip.Addr) bool {
	address = address.Unmap()
	shared := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10) // Carriers and VPNs use it.
	switch {
	case address.IsLinkLocalUnicast() || address.IsMulticast():
		return false
	case address.IsPrivate() || shared.Contains(address) || !address.IsGlobalUnicast():
		return r == Private
	}
	return r != Never
}
