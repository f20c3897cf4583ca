package egress

import (
	"net/netip"
	"slices"
)

// Policy says where requests may go. The zero value admits HTTPS to public
// addresses and nothing else.
type Policy struct {
	// Allow opens ranges that are otherwise refused.
	Allow []netip.Prefix
	// Deny closes further ranges. It wins over Allow.
	Deny []netip.Prefix
	// AllowHTTP permits plain HTTP, to the ranges in Allow only.
	AllowHTTP bool
}

// CheckAddr returns nil if HTTPS requests may go to addr, and a [*BlockedError]
// otherwise. An IPv4-mapped address or one with a zone is refused whatever the
// policy opens.
func (p Policy) CheckAddr(addr netip.Addr) error {
	return p.checkAddr(addr, schemeHTTPS, "the host is ")
}

// checkAddr judges addr as a destination for scheme. The reason for refusing a
// class of address starts with lead.
func (p Policy) checkAddr(addr netip.Addr, scheme, lead string) error {
	switch c := p.classify(addr); c {
	case opened:
		return nil
	case public:
		if scheme == schemeHTTP {
			return blockPlainHTTP()
		}
		return nil
	default:
		return &BlockedError{Reason: lead + string(c), hint: c.hint()}
	}
}

// classify returns the class of addr. Every verdict on an address comes from here.
func (p Policy) classify(addr netip.Addr) class {
	// The first three come first because no prefix contains them: they would
	// slip past Deny and the special ranges alike.
	switch {
	case !addr.IsValid():
		return invalid
	case addr.Zone() != "":
		return zoned
	case addr.Is4In6():
		return mapped
	case contains(p.Deny, addr):
		return denied
	case contains(p.Allow, addr):
		return opened
	}
	for _, r := range specialRanges {
		if r.prefix.Contains(addr) {
			return r.class
		}
	}
	if addr.Is6() && !globalUnicast.Contains(addr) {
		return notGlobal
	}
	return public
}

func (p Policy) clone() Policy {
	p.Allow, p.Deny = slices.Clone(p.Allow), slices.Clone(p.Deny)
	return p
}

func contains(prefixes []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func blockPlainHTTP() *BlockedError {
	return &BlockedError{Reason: "plain HTTP is not allowed to this host; use https://", hint: hintAllowHTTP}
}
