package egress

import "net/netip"

// A class is a kind of address, worded to follow "the host is".
type class string

// The classes that pass.
const (
	public class = "a public address"
	opened class = "an address in a range that the operator has opened"
)

// The classes that are refused.
const (
	invalid       class = "an invalid address"
	zoned         class = "an address with a zone"
	mapped        class = "an IPv4-mapped IPv6 address"
	denied        class = "an address in a range that the operator has closed"
	thisNetwork   class = `a "this network" address`
	loopback      class = "a loopback address"
	private       class = "a private address"
	shared        class = "a carrier-grade NAT address"
	linkLocal     class = "a link-local address"
	cloudPlatform class = "a cloud platform's internal address"
	ietfProtocol  class = "an address reserved for IETF protocols"
	documentation class = "an address reserved for documentation"
	benchmarking  class = "an address reserved for benchmarking"
	anycast       class = "a special-purpose anycast address"
	transition    class = "an IPv6 transition address"
	multicast     class = "a multicast address"
	reserved      class = "a reserved address"
	notGlobal     class = "an IPv6 address outside the global unicast range"
)

// hint suggests opening only the ranges where people run receivers. The others
// hold such things as a cloud's metadata service.
func (c class) hint() string {
	switch c {
	case loopback, private, shared:
		return hintAllow
	case denied:
		return hintDeny
	default:
		return ""
	}
}

// globalUnicast is the only part of IPv6 that passes. Admitting it, rather than
// listing what lies outside, also shuts out NAT64 and the other ways of wrapping
// an IPv4 address.
var globalUnicast = netip.MustParsePrefix("2000::/3")

// specialRanges are refused unless a policy opens them.
var specialRanges = []struct {
	prefix netip.Prefix
	class  class
}{
	{netip.MustParsePrefix("0.0.0.0/8"), thisNetwork},
	{netip.MustParsePrefix("10.0.0.0/8"), private},
	{netip.MustParsePrefix("100.64.0.0/10"), shared},
	{netip.MustParsePrefix("127.0.0.0/8"), loopback},
	{netip.MustParsePrefix("168.63.129.16/32"), cloudPlatform}, // Azure's WireServer
	{netip.MustParsePrefix("169.254.0.0/16"), linkLocal},       // holds most clouds' metadata service
	{netip.MustParsePrefix("172.16.0.0/12"), private},
	{netip.MustParsePrefix("192.0.0.0/24"), ietfProtocol},
	{netip.MustParsePrefix("192.0.2.0/24"), documentation},
	{netip.MustParsePrefix("192.31.196.0/24"), anycast},   // AS112
	{netip.MustParsePrefix("192.52.193.0/24"), anycast},   // AMT
	{netip.MustParsePrefix("192.88.99.0/24"), transition}, // 6to4 relays
	{netip.MustParsePrefix("192.168.0.0/16"), private},
	{netip.MustParsePrefix("192.175.48.0/24"), anycast}, // AS112
	{netip.MustParsePrefix("198.18.0.0/15"), benchmarking},
	{netip.MustParsePrefix("198.51.100.0/24"), documentation},
	{netip.MustParsePrefix("203.0.113.0/24"), documentation},
	{netip.MustParsePrefix("224.0.0.0/4"), multicast},
	{netip.MustParsePrefix("240.0.0.0/4"), reserved},

	{netip.MustParsePrefix("2001::/23"), ietfProtocol}, // holds Teredo
	{netip.MustParsePrefix("2001:db8::/32"), documentation},
	{netip.MustParsePrefix("2002::/16"), transition},      // 6to4
	{netip.MustParsePrefix("2620:4f:8000::/48"), anycast}, // AS112
	{netip.MustParsePrefix("3fff::/20"), documentation},

	// These lie outside globalUnicast, and are listed only to name them.
	{netip.MustParsePrefix("::1/128"), loopback},
	{netip.MustParsePrefix("fc00::/7"), private},
	{netip.MustParsePrefix("fe80::/10"), linkLocal},
	{netip.MustParsePrefix("ff00::/8"), multicast},
}
