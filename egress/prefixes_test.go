package egress

import (
	"slices"
	"strings"
	"testing"
)

func TestParsePrefixes(t *testing.T) {
	for list, want := range map[string][]string{
		"":                          nil,
		" , ":                       nil,
		"10.0.0.0/8":                {"10.0.0.0/8"},
		" 10.0.0.0/8 ,\tFD00::/8, ": {"10.0.0.0/8", "fd00::/8"},
		"127.0.0.1,::1":             {"127.0.0.1/32", "::1/128"},
		"127.0.0.1/8":               {"127.0.0.0/8"},
	} {
		if got, err := ParsePrefixes(list); err != nil || !slices.Equal(got, prefixes(want...)) {
			t.Errorf("ParsePrefixes(%q) = %v, %v, want %v", list, got, err, want)
		}
	}
}

func TestParsePrefixesNamesTheBadEntry(t *testing.T) {
	for list, want := range map[string]string{
		"10.0.0.0/8, localhost": `"localhost" is not an IP range`,
		"10/8":                  "such as 10.0.0.0/8",
		"10.0.0.0/33":           "from 0 to 32",
		"fd00::/":               "from 0 to 128",
		"10.0.0.0/8 fd00::/8":   "a comma before the next",
		"fe80::1%eth0":          "has a zone",
		"::ffff:10.0.0.0/104":   "write it as IPv4, starting 10.0.0.0",
	} {
		if got, err := ParsePrefixes(list); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePrefixes(%q) = %v, %v, want an error with %q", list, got, err, want)
		}
	}
}

func FuzzParsePrefixes(f *testing.F) {
	for _, seed := range []string{"10.0.0.1/8, ::1,", "::ffff:1.2.3.4/100", "fe80::%1/10", "/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		parsed, _ := ParsePrefixes(list)
		for _, prefix := range parsed {
			if got := (Policy{Deny: parsed}).classify(prefix.Addr()); got != denied {
				t.Errorf("%s is denied, but its first address is %s", prefix, got)
			}
		}
	})
}
