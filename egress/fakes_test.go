package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Public addresses, as strings to judge. No test connects to them.
const (
	publicV4 = "93.184.215.14"
	publicV6 = "2606:2800:21f::1"
)

func prefixes(cidrs ...string) []netip.Prefix {
	var list []netip.Prefix
	for _, cidr := range cidrs {
		list = append(list, netip.MustParsePrefix(cidr))
	}
	return list
}

func addrs(texts ...string) []netip.Addr {
	var list []netip.Addr
	for _, text := range texts {
		list = append(list, netip.MustParseAddr(text))
	}
	return list
}

type resolverFunc func(ctx context.Context, host string) ([]netip.Addr, error)

func (f resolverFunc) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	if network != "ip" {
		return nil, errors.New("want both A and AAAA records to be asked for")
	}
	return f(ctx, host)
}

// answering returns a resolver that gives the same answers for every name.
func answering(answers ...string) resolverFunc {
	return func(context.Context, string) ([]netip.Addr, error) { return addrs(answers...), nil }
}

func failing(err error) resolverFunc {
	return func(context.Context, string) ([]netip.Addr, error) { return nil, err }
}

// noLookups returns a resolver that fails the test if it is used.
func noLookups(t *testing.T) resolverFunc {
	t.Helper()
	return func(_ context.Context, host string) ([]netip.Addr, error) {
		t.Errorf("looked up %q", host)
		return nil, errors.New("unexpected look-up")
	}
}

// A recordingDialer notes what it is asked to dial, and leaves the outcome to
// its connect function. Without one it refuses, and opens no socket.
type recordingDialer struct {
	connect func(ctx context.Context, address string) (net.Conn, error)

	mu     sync.Mutex
	dialed []string
}

func (d *recordingDialer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	d.mu.Lock()
	d.dialed = append(d.dialed, address)
	d.mu.Unlock()
	if d.connect == nil {
		return nil, refused(address)
	}
	return d.connect(ctx, address)
}

func (d *recordingDialer) wantDialed(t *testing.T, want ...string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.dialed, want) {
		t.Errorf("dialed %q, want %q", d.dialed, want)
	}
}

// dialingOnly returns a dialer that connects to listener whatever it is asked for.
func dialingOnly(listener net.Listener) *recordingDialer {
	return &recordingDialer{connect: func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}}
}

// refused returns the error of a net.Dialer for a closed port.
func refused(address string) error {
	target, _ := netip.ParseAddrPort(address) // a name is reported as the zero address
	return &net.OpError{
		Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(target),
		Err: os.NewSyscallError("connect", syscall.ECONNREFUSED),
	}
}

type fakeClock struct{ elapsed atomic.Int64 }

func (c *fakeClock) now() time.Time          { return time.Unix(1772600767, c.elapsed.Load()) }
func (c *fakeClock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func newGate(t *testing.T, cfg Config) *Gate {
	t.Helper()
	gate := New(cfg)
	t.Cleanup(gate.CloseIdleConnections)
	return gate
}

// A reply is a response that has been read to its end.
type reply struct {
	status int
	body   string
}

// post sends a request with the gate's client. Its error is without the URL
// that the client adds.
func post(t *testing.T, gate *Gate, rawURL string) (reply, error) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, rawURL, strings.NewReader("{}"))
	if err != nil {
		return reply{}, err
	}
	resp, err := gate.Client().Do(req)
	if err != nil {
		return reply{}, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(body)}, err
}

func mustPost(t *testing.T, gate *Gate, rawURL string) reply {
	t.Helper()
	got, err := post(t, gate, rawURL)
	if err != nil {
		t.Fatalf("post to %s: %v", rawURL, err)
	}
	return got
}

func mustParseProxy(t *testing.T, raw string) *url.URL {
	t.Helper()
	proxy, err := ParseProxy(raw)
	if err != nil {
		t.Fatal(err)
	}
	return proxy
}

func isBlocked(err error) bool {
	_, ok := errors.AsType[*BlockedError](err)
	return ok
}

// wantVerdict checks that err is a refusal that mentions reason, or nil if
// reason is empty.
func wantVerdict(t *testing.T, err error, reason string) {
	t.Helper()
	switch {
	case reason == "" && err != nil:
		t.Errorf("got %v, want it allowed", err)
	case reason == "":
	case !isBlocked(err) || !strings.HasPrefix(err.Error(), "Blocked SSRF destination: ") || !strings.Contains(err.Error(), reason):
		t.Errorf("got %v, want it blocked with %q", err, reason)
	}
}

// wantRetryable checks that err is no refusal, and reads exactly as text, which
// shows that it holds no address.
func wantRetryable(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || isBlocked(err) || err.Error() != text {
		t.Errorf("got %v, want the retryable error %q", err, text)
	}
}
