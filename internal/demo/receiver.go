package demo

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"

	"github.com/jobhook/jobhook/registry"
	"github.com/jobhook/jobhook/signing"
)

// privateHost is a name that looks public, and points into a private network.
const privateHost = "intranet.example.com"

// receiverHost is the receiver's name in the sample traffic. httptest's certificate covers it.
const receiverHost = "globex.example.com"

// resolver stands in for DNS, so that the demo needs no network. It knows two names.
type resolver struct{}

func (resolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	switch host {
	case privateHost:
		return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
	case receiverHost:
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	default:
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
}

// A receiver is a tenant's HTTPS server. It verifies every request, as a real
// one would, before an endpoint's handler sees it.
type receiver struct {
	server *httptest.Server
	mux    *http.ServeMux

	mu       sync.Mutex
	verified map[string][]string // bodies, by endpoint
}

func newReceiver() *receiver {
	r := &receiver{mux: http.NewServeMux(), verified: map[string][]string{}}
	r.server = httptest.NewUnstartedServer(r.mux)
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.server.StartTLS()
	return r
}

// An answer gives the status and text for an endpoint's nth request, from 1.
type answer func(n int) (int, string)

func (r *receiver) serve(endpoint string, secret registry.Secret, answer answer) {
	r.mux.Handle("POST /"+endpoint, signing.Middleware(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body) // the middleware has it in memory
		r.mu.Lock()
		r.verified[endpoint] = append(r.verified[endpoint], string(body))
		n := len(r.verified[endpoint])
		r.mu.Unlock()
		status, text := answer(n)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, text) // the worker reports a reply that did not arrive
	}), string(secret)))
}

func (r *receiver) bodies(endpoint string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.verified[endpoint]
}
