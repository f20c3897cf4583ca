package egress

import (
	"fmt"
	"net/netip"
	"strings"
)

// ParsePrefixes parses a comma-separated list of ranges in CIDR notation, for
// [Policy.Allow] and [Policy.Deny]. Spaces around an entry and empty entries are
// ignored. A bare address stands for itself alone, and "127.0.0.1/8" for the
// network that holds it.
func ParsePrefixes(list string) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		prefix, err := parsePrefix(entry)
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func parsePrefix(entry string) (netip.Prefix, error) {
	text, _, hasBits := strings.Cut(entry, "/")
	addr, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return netip.Prefix{}, fmt.Errorf("%q is not an IP range: write ranges such as 10.0.0.0/8 or fd00::/8, with commas between them", entry)
	case addr.Zone() != "":
		return netip.Prefix{}, fmt.Errorf("%q has a zone, which a range cannot have: leave it out", entry)
	case addr.Is4In6():
		return netip.Prefix{}, fmt.Errorf("%q is IPv4-mapped and would match nothing: write it as IPv4, starting %s", entry, addr.Unmap())
	case !hasBits:
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(entry)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an IP range: after the slash write a number from 0 to %d, and a comma before the next range", entry, addr.BitLen())
	}
	return prefix.Masked(), nil
}
