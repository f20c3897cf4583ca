package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// tunnelTo returns a proxy's handler. It reports each request on asked, and
// connects it to backend whatever it asked for.
func tunnelTo(t *testing.T, backend *server, asked chan<- string) http.HandlerFunc {
	t.Helper()
	return func(w http.ResponseWriter, r *http.Request) {
		asked <- strings.Join([]string{r.Method, r.RequestURI, r.Host, r.Header.Get("Proxy-Authorization")}, " ")
		client := hijack(t, w, r)
		defer client.Close()
		upstream, err := net.Dial("tcp", backend.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		say(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		go func() {
			defer upstream.Close()
			_, _ = io.Copy(upstream, client)
		}()
		_, _ = io.Copy(client, upstream)
	}
}

func TestDeliversThroughAProxy(t *testing.T) {
	tests := map[string]struct{ proxy, url, answer, dialed, asked string }{
		"HTTP proxy": {
			"http://proxy.internal", "https://example.com", publicV4,
			"proxy.internal:80", "CONNECT 93.184.215.14:443 93.184.215.14:443 ",
		},
		"HTTPS proxy with a password": {
			"https://user:p%40ss@proxy.internal", "https://example.com:8443", publicV6,
			"proxy.internal:443", "CONNECT [2606:2800:21f::1]:8443 [2606:2800:21f::1]:8443 Basic dXNlcjpwQHNz",
		},
		"plain HTTP, and a proxy in a refused range": {
			"http://127.0.0.1:3128", "http://example.com", "10.0.0.1",
			"127.0.0.1:3128", "CONNECT 10.0.0.1:80 10.0.0.1:80 ",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			roots := x509.NewCertPool()
			startFor := func(rawURL, name string, handler http.HandlerFunc) *server {
				if strings.HasPrefix(rawURL, "https:") {
					return startHTTPS(t, roots, name, handler)
				}
				return startHTTP(t, handler)
			}
			backend := startFor(tt.url, "example.com", func(w http.ResponseWriter, r *http.Request) {
				say(w, "delivered"+r.Header.Get("Proxy-Authorization"))
			})
			asked := make(chan string, 1)
			dialer := dialingOnly(startFor(tt.proxy, "proxy.internal", tunnelTo(t, backend, asked)).Listener)
			gate := newGate(t, Config{
				Policy:   Policy{Allow: prefixes("10.0.0.0/8"), AllowHTTP: true},
				Resolver: answering(tt.answer), Dialer: dialer, RootCAs: roots, Proxy: mustParseProxy(t, tt.proxy),
			})

			if got := mustPost(t, gate, tt.url); got.body != "delivered" {
				t.Errorf("body = %q", got.body)
			}
			if got := <-asked; got != tt.asked {
				t.Errorf("the proxy was asked %q, want %q", got, tt.asked)
			}
			dialer.wantDialed(t, tt.dialed)
		})
	}
}

func TestTheNameIsVerifiedThroughAProxy(t *testing.T) {
	roots := x509.NewCertPool()
	backend := startHTTPS(t, roots, "other.example.com", accept)
	proxy := startHTTP(t, tunnelTo(t, backend, make(chan string, 1)))
	gate := newGate(t, Config{Resolver: answering(publicV4), RootCAs: roots, Proxy: mustParseProxy(t, proxy.URL)})

	_, err := post(t, gate, "https://example.com")
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("got %v, want a certificate error", err)
	}
}

func TestABlockedHostNeverReachesTheProxy(t *testing.T) {
	dialer := &recordingDialer{}
	gate := newGate(t, Config{Resolver: answering("10.0.0.1"), Dialer: dialer, Proxy: mustParseProxy(t, "http://proxy.internal")})

	_, err := post(t, gate, "https://example.com")
	wantVerdict(t, err, "private")
	dialer.wantDialed(t)
}

func TestProxyFailuresAreRetryable(t *testing.T) {
	replying := func(text string) Dialer {
		return dialingOnly(startHTTP(t, func(w http.ResponseWriter, r *http.Request) {
			conn := hijack(t, w, r)
			defer conn.Close()
			say(conn, text)
		}).Listener)
	}
	untrusted := dialingOnly(startHTTPS(t, x509.NewCertPool(), "proxy.internal", accept).Listener)

	tests := map[string]struct {
		scheme string
		dialer Dialer
		want   string
	}{
		"refusal":   {"http", replying("HTTP/1.1 403 No " + publicV4 + "\r\n\r\n"), "the egress proxy refused the connection with status 403"},
		"hang-up":   {"http", replying(""), "open a tunnel through the egress proxy: the connection was closed"},
		"not HTTP":  {"http", replying(publicV4 + "\r\n"), "open a tunnel through the egress proxy: network error"},
		"down":      {"http", &recordingDialer{}, "connect to the egress proxy: connection refused"},
		"untrusted": {"https", untrusted, "connect to the egress proxy: its certificate could not be verified"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			gate := newGate(t, Config{
				Resolver: answering(publicV4), Dialer: tt.dialer, RootCAs: x509.NewCertPool(),
				Proxy: mustParseProxy(t, tt.scheme+"://user:password@proxy.internal"),
			})
			_, err := post(t, gate, "https://example.com")
			wantRetryable(t, err, tt.want)
		})
	}
}

func TestProxiesInTheEnvironmentAreIgnored(t *testing.T) {
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
		t.Setenv(name, "http://proxy.example.com:3128")
	}
	dialer := &recordingDialer{}
	gate := newGate(t, Config{Resolver: answering(publicV4), Dialer: dialer})

	_, err := post(t, gate, "https://example.com")
	wantRetryable(t, err, "connect: connection refused")
	dialer.wantDialed(t, publicV4+":443")

	// net/http reads the environment once, so an earlier test could hide a fault above.
	if gate.pool.transport().Proxy != nil {
		t.Error("the transport chooses a proxy of its own")
	}
}

func TestParseProxy(t *testing.T) {
	for _, raw := range []string{"http://proxy", " https://user:pass@proxy.internal:3128/ ", "http://[::1]:3128"} {
		if got, err := ParseProxy(raw); err != nil || got.String() != strings.TrimSpace(raw) {
			t.Errorf("ParseProxy(%q) = %v, %v", raw, got, err)
		}
	}
	if got, err := ParseProxy(""); got != nil || err != nil {
		t.Errorf(`ParseProxy("") = %v, %v, want no proxy`, got, err)
	}
	for raw, want := range map[string]string{
		"proxy.internal:3128":            "must start with http://",
		"user:SECRET@proxy":              "must start with http://",
		"socks5://user:SECRET@proxy":     "must start with http://",
		"http://user:SECRET@":            "no host",
		"http://user:SECRET%@proxy":      "percent-encode",
		"http://user:SECRET/1@proxy":     "percent-encode",
		"http://user:1#SECRET@proxy":     "percent-encode",
		"http://user:SECRET@proxy/path":  "after the port",
		"http://user:SECRET@proxy:65536": "port",
	} {
		if _, err := ParseProxy(raw); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("ParseProxy(%q) = %v, want an error with %q and no password", raw, err, want)
		}
	}
}

func FuzzParseProxy(f *testing.F) {
	f.Add("http://user:", "@proxy:3128")
	f.Add("user:", "%@[::1")

	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		u, err := ParseProxy(before + password + after)
		switch {
		case err != nil && strings.Contains(err.Error(), password):
			t.Errorf("%q holds the password", err)
		case err == nil && (u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https")):
			t.Errorf("accepted %q", u)
		}
	})
}
