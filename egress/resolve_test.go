package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestAnswersAreJudged(t *testing.T) {
	var (
		none      Policy
		opened    = Policy{Allow: prefixes("10.0.0.0/8"), Deny: prefixes("10.9.0.0/16")}
		plain     = Policy{Allow: prefixes("10.0.0.0/8"), AllowHTTP: true}
		plainOnly = Policy{AllowHTTP: true}
	)
	tests := map[string]struct {
		policy   Policy
		url      string
		resolver Resolver
		blocked  string
		dialed   []string
	}{
		"public":                {none, "https://example.com", answering(publicV4, publicV6), "", []string{publicV4 + ":443", "[" + publicV6 + "]:443"}},
		"public in mapped form": {none, "https://example.com:8443", answering("::ffff:" + publicV4), "", []string{publicV4 + ":8443"}},
		"one private A":         {none, "https://example.com", answering(publicV4, "10.0.0.1", publicV6), "resolves to a private", nil},
		"one loopback AAAA":     {none, "https://example.com", answering(publicV4, "::1"), "resolves to a loopback", nil},
		"private, mapped form":  {none, "https://example.com", answering("::ffff:10.0.0.1"), "resolves to a private", nil},
		"with a zone":           {none, "https://example.com", answering(publicV6 + "%eth0"), "zone", nil},
		"no answers":            {none, "https://example.com", answering(), "does not exist", nil},
		"no such name":          {none, "https://example.com", failing(&net.DNSError{IsNotFound: true, Server: "10.0.0.53:53"}), "does not exist", nil},

		"opened":    {opened, "https://example.com", answering("10.0.0.1"), "", []string{"10.0.0.1:443"}},
		"deny wins": {opened, "https://example.com", answering("10.9.0.1"), "closed", nil},

		"one label":              {none, "https://billing", noLookups(t), "local name", nil},
		"under .localhost":       {none, "https://app.localhost", noLookups(t), "local name", nil},
		"under .local":           {none, "https://printer.LOCAL.", noLookups(t), "local name", nil},
		"under .internal":        {none, "https://billing.internal", noLookups(t), "local name", nil},
		"local name, opened":     {opened, "https://billing", answering("10.0.0.1"), "", []string{"10.0.0.1:443"}},
		"local name, not opened": {opened, "https://localhost", answering("127.0.0.1"), "loopback", nil},

		"HTTP, opened":           {plain, "http://example.com", answering("10.0.0.1"), "", []string{"10.0.0.1:80"}},
		"HTTP, not permitted":    {opened, "http://example.com", noLookups(t), "plain HTTP", nil},
		"HTTP, nothing opened":   {plainOnly, "http://example.com", noLookups(t), "plain HTTP", nil},
		"HTTP, a public literal": {plain, "http://" + publicV4, noLookups(t), "plain HTTP", nil},
		"HTTP, a public answer":  {plain, "http://example.com:443", answering("10.0.0.1", publicV4), "plain HTTP", nil},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			dialer := &recordingDialer{}
			gate := newGate(t, Config{Policy: tt.policy, Resolver: tt.resolver, Dialer: dialer})

			wantVerdict(t, gate.Check(t.Context(), tt.url), tt.blocked)
			dialer.wantDialed(t)

			_, err := post(t, gate, tt.url+"/path?query")
			dialer.wantDialed(t, tt.dialed...)
			if tt.blocked == "" {
				wantRetryable(t, err, "connect: connection refused")
				return
			}
			wantVerdict(t, err, tt.blocked)
			if err != nil && strings.ContainsAny(err.Error(), "0123456789?") {
				t.Errorf("%q holds an address or the query", err)
			}
		})
	}
}

func TestANameThatTurnsPrivateGetsNoConnection(t *testing.T) {
	// rebinding answers with a public address once, and a private one ever after.
	rebinding := func() resolverFunc {
		var lookups atomic.Int32
		return func(context.Context, string) ([]netip.Addr, error) {
			if lookups.Add(1) == 1 {
				return addrs(publicV4), nil
			}
			return addrs("10.0.0.1"), nil
		}
	}
	const rawURL = "https://hooks.example.com"

	t.Run("after a check", func(t *testing.T) {
		dialer := &recordingDialer{}
		gate := newGate(t, Config{Resolver: rebinding(), Dialer: dialer})

		wantVerdict(t, gate.Check(t.Context(), rawURL), "")
		_, err := post(t, gate, rawURL)
		wantVerdict(t, err, "private")
		dialer.wantDialed(t)
	})

	t.Run("after a delivery", func(t *testing.T) {
		roots := loopbackConfig().RootCAs
		s := startHTTPS(t, roots, "hooks.example.com", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
		})
		dialer := dialingOnly(s.Listener)
		gate := newGate(t, Config{Resolver: rebinding(), Dialer: dialer, RootCAs: roots})

		mustPost(t, gate, rawURL)
		_, err := post(t, gate, rawURL)
		wantVerdict(t, err, "private")
		dialer.wantDialed(t, publicV4+":443")
	})
}

func TestAResolverFailureIsRetryable(t *testing.T) {
	const server = "10.0.0.53:53"
	for want, cause := range map[string]error{
		"timed out": &net.DNSError{Server: server, Err: "read udp 10.0.0.2:5353->" + server + ": i/o timeout", IsTimeout: true},
		"the DNS server failed or could not be reached": &net.DNSError{Server: server, Err: "server misbehaving", IsTemporary: true},
		"cancelled":     context.Canceled,
		"network error": errors.New("no route to " + server),
	} {
		t.Run(want, func(t *testing.T) {
			dialer := &recordingDialer{}
			gate := newGate(t, Config{Resolver: failing(cause), Dialer: dialer})

			_, postErr := post(t, gate, "https://example.com/path?query")
			for _, err := range []error{postErr, gate.Check(t.Context(), "https://example.com")} {
				wantRetryable(t, err, "resolve example.com: "+want)
				if !errors.Is(err, cause) {
					t.Errorf("%v does not wrap its cause", err)
				}
			}
			dialer.wantDialed(t)
		})
	}
}

func TestDefaultResolverNeedsBothFamilies(t *testing.T) {
	const ok, fails, absent = dnsmessage.RCodeSuccess, dnsmessage.RCodeServerFailure, dnsmessage.RCodeNameError
	const failed = "resolve hooks.example.com.: the DNS server failed or could not be reached"

	check := func(a, aaaa dnsmessage.RCode) error {
		server := startDNS(t, a, aaaa)
		resolver := newResolver()
		resolver.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp", server.String())
		}
		return newGate(t, Config{Resolver: resolver}).Check(t.Context(), "https://hooks.example.com.")
	}
	wantVerdict(t, check(ok, ok), "")
	wantVerdict(t, check(absent, absent), "does not exist")
	wantRetryable(t, check(ok, fails), failed)
	wantRetryable(t, check(fails, ok), failed)
	for range 20 { // whichever reply comes last
		wantRetryable(t, check(dnsmessage.RCodeRefused, ok), failed)
	}
}

// startDNS starts a DNS server on loopback that replies to A and AAAA queries
// with the given codes. Every name has one public A record, and no AAAA record.
func startDNS(t *testing.T, a, aaaa dnsmessage.RCode) net.Addr {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })

	go func() {
		buf := make([]byte, 1500)
		for {
			n, client, err := conn.ReadFrom(buf)
			var msg dnsmessage.Message
			if err != nil || msg.Unpack(buf[:n]) != nil {
				return
			}
			question := msg.Questions[0]
			msg.Response, msg.RecursionAvailable, msg.RCode = true, true, aaaa
			if question.Type == dnsmessage.TypeA {
				msg.RCode = a
			}
			if question.Type == dnsmessage.TypeA && a == dnsmessage.RCodeSuccess {
				msg.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(publicV4).As4()},
				}}
			}
			if packed, err := msg.Pack(); err == nil {
				_, _ = conn.WriteTo(packed, client)
			}
		}
	}()
	return conn.LocalAddr()
}
