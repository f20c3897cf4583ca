package egress_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"

	"github.com/jobhook/jobhook/egress"
)

func ExampleGate_Client() {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	}))
	defer receiver.Close()

	send := func(policy egress.Policy) {
		gate := egress.New(egress.Config{Policy: policy})
		defer gate.CloseIdleConnections()

		resp, err := gate.Client().Post(receiver.URL, "application/json", strings.NewReader("{}"))
		if blocked, ok := errors.AsType[*egress.BlockedError](err); ok {
			fmt.Println(blocked)
			return
		}
		if err != nil {
			fmt.Println("try again:", errors.Unwrap(err)) // unwrapped, it holds no URL
			return
		}
		defer resp.Body.Close()
		fmt.Println(resp.Status)
	}

	// The receiver speaks plain HTTP on loopback, so both must be permitted.
	send(egress.Policy{})
	send(egress.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, AllowHTTP: true})
	// Output:
	// Blocked SSRF destination: plain HTTP is not allowed to this host; use https://
	// 204 No Content
}

// hosts is a Resolver with fixed answers.
type hosts map[string][]netip.Addr

func (h hosts) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return h[host], nil
}

func ExampleGate_Check() {
	gate := egress.New(egress.Config{Resolver: hosts{
		"hooks.example.com": {netip.MustParseAddr("93.184.215.14")},
		"wiki.example.com":  {netip.MustParseAddr("10.0.0.7")},
	}})

	fmt.Println(gate.Check(context.Background(), "https://hooks.example.com/done"))
	fmt.Println(gate.Check(context.Background(), "https://wiki.example.com/done"))
	// Output:
	// <nil>
	// Blocked SSRF destination: the host resolves to a private address
}

func ExamplePolicy_CheckURL() {
	var policy egress.Policy

	fmt.Println(policy.CheckURL("https://Bücher.example/hook"))
	fmt.Println(policy.CheckURL("https://[::1]/hook"))
	// Output:
	// https://xn--bcher-kva.example/hook <nil>
	// <nil> Blocked SSRF destination: the host is a loopback address
}

func ExampleParsePrefixes() {
	allow, err := egress.ParsePrefixes("10.20.0.0/16, 127.0.0.1")
	if err != nil {
		log.Fatal(err)
	}
	policy := egress.Policy{Allow: allow}

	fmt.Println(allow)
	fmt.Println(policy.CheckAddr(netip.MustParseAddr("10.20.0.7")))
	fmt.Println(policy.CheckAddr(netip.MustParseAddr("10.30.0.7")))
	// Output:
	// [10.20.0.0/16 127.0.0.1/32]
	// <nil>
	// Blocked SSRF destination: the host is a private address
}
