package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// newResolver returns a resolver that fails if either the A or the AAAA query
// does. Otherwise a lost A reply beside an empty AAAA one could read as "no such
// name", which is final. Only Go's own resolver has StrictErrors.
func newResolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, StrictErrors: true}
}

// resolve returns the addresses of host, at least one, if all of them pass as
// destinations for scheme.
func (g *Gate) resolve(ctx context.Context, scheme, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if err := g.policy.checkAddr(addr, scheme, "the host is "); err != nil {
			return nil, err
		}
		return []netip.Addr{addr}, nil
	}

	answers, err := g.resolver.LookupNetIP(ctx, "ip", host)
	if err != nil && !isNotFound(err) {
		return nil, &netError{op: "resolve " + host, err: err}
	}
	if err != nil || len(answers) == 0 {
		return nil, &BlockedError{Reason: fmt.Sprintf("the name %q does not exist or has no address", host)}
	}

	addrs := make([]netip.Addr, len(answers))
	for i, answer := range answers {
		addrs[i] = answer.Unmap() // package net returns some IPv4 answers in mapped form
		if err := g.policy.checkAddr(addrs[i], scheme, "the host resolves to "); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}

func isNotFound(err error) bool {
	dnsErr, ok := errors.AsType[*net.DNSError](err)
	return ok && dnsErr.IsNotFound
}
