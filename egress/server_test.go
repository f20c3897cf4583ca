package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// A server listens on loopback for the length of a test.
type server struct {
	*httptest.Server
	port   string
	closed chan struct{} // receives when a connection ends
}

func newServer(t *testing.T, handler http.HandlerFunc) *server {
	t.Helper()
	s := &server{Server: httptest.NewUnstartedServer(handler), closed: make(chan struct{}, 1024)}
	_, s.port, _ = net.SplitHostPort(s.Listener.Addr().String())
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // some tests fail handshakes on purpose
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			s.closed <- struct{}{}
		}
	}
	t.Cleanup(s.Close)
	return s
}

func startHTTP(t *testing.T, handler http.HandlerFunc) *server {
	t.Helper()
	s := newServer(t, handler)
	s.Start()
	return s
}

// startHTTPS starts a server that offers HTTP/2 as well, with a certificate for
// name that it adds to roots.
func startHTTPS(t *testing.T, roots *x509.CertPool, name string, handler http.HandlerFunc) *server {
	t.Helper()
	cert := selfSigned(t, name)
	roots.AddCert(cert.Leaf)
	s := newServer(t, handler)
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2", "http/1.1"}}
	s.StartTLS()
	return s
}

func (s *server) awaitClose(t *testing.T) {
	t.Helper()
	select {
	case <-s.closed:
	case <-time.After(10 * time.Second):
		t.Fatal("no connection was closed")
	}
}

func selfSigned(t *testing.T, name string) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		DNSNames:  []string{name},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// loopbackConfig opens loopback, and resolves every name to it.
func loopbackConfig() Config {
	return Config{
		Policy:   Policy{Allow: prefixes("127.0.0.0/8"), AllowHTTP: true},
		Resolver: answering("127.0.0.1"),
		RootCAs:  x509.NewCertPool(),
	}
}

func accept(http.ResponseWriter, *http.Request) {}

// hijack reads the request and takes over its connection, or fails the test and
// aborts the handler.
func hijack(t *testing.T, w http.ResponseWriter, r *http.Request) net.Conn {
	t.Helper()
	_, _ = io.Copy(io.Discard, r.Body)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		t.Error(err)
		panic(http.ErrAbortHandler)
	}
	return conn
}

// say writes text to a peer that may have gone.
func say(w io.Writer, text string) {
	_, _ = io.WriteString(w, text)
}
