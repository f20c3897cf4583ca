package testkit

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// Serve starts an HTTPS server on loopback, and returns its URL.
func Serve(tb testing.TB, handler http.Handler) string {
	tb.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{Certificate()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // killed clients are expected
	server.StartTLS()
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// A Request is one that a [Receiver] got.
type Request struct {
	Time   time.Time   `json:"-"`
	Path   string      `json:"-"`
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
	Seen   int         `json:"-"` // how often its delivery id has come, this time included

	// Gone is closed when the sender hangs up.
	Gone <-chan struct{} `json:"-"`

	DeliveryID string          `json:"delivery_id"`
	JobID      string          `json:"job_id"`
	EventType  string          `json:"event_type"`
	Tenant     string          `json:"tenant_id"`
	Data       json.RawMessage `json:"data"`
}

// An Answer answers a request. If it writes nothing, the status is 200.
type Answer func(http.ResponseWriter, Request)

// Status returns the answer that is always that status.
func Status(status int) Answer {
	return func(w http.ResponseWriter, _ Request) { w.WriteHeader(status) }
}

// A Receiver is an HTTPS server that records every request as it arrives.
type Receiver struct {
	URL string

	mu       sync.Mutex
	answer   Answer
	requests []Request
	seen     map[string]int
}

// NewReceiver starts a receiver that gives the answer, or 200 if that is nil.
func NewReceiver(tb testing.TB, answer Answer) *Receiver {
	tb.Helper()
	r := &Receiver{answer: answer, seen: map[string]int{}}
	r.URL = Serve(tb, http.HandlerFunc(r.serve))
	return r
}

func (r *Receiver) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the sender was killed on the way
	}
	request := Request{Time: time.Now(), Path: req.URL.Path, Header: req.Header, Body: body, Gone: req.Context().Done()}
	_ = json.Unmarshal(body, &request) // a test sees a bad body by its empty fields

	r.mu.Lock()
	r.seen[request.DeliveryID]++
	request.Seen = r.seen[request.DeliveryID]
	r.requests = append(r.requests, request)
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		answer(w, request)
	}
}

// Answer changes how requests are answered from now on.
func (r *Receiver) Answer(answer Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Count returns the number of requests so far.
func (r *Receiver) Count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.requests)
}

// Requests returns the requests so far, in the order that they arrived.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Wait waits until there are at least n requests, and returns them all.
func (r *Receiver) Wait(tb testing.TB, n int) []Request {
	tb.Helper()
	Eventually(tb, fmt.Sprintf("%d requests", n), func() bool { return r.Count() >= n })
	return r.Requests()
}
