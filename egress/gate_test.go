package egress

import (
	"context"
	"crypto/fips140"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
)

type urlCase struct {
	url, reason string
	allowed     bool
}

func readCases(tb testing.TB) []urlCase {
	tb.Helper()
	data, err := os.ReadFile("../testdata/egress.tsv")
	if err != nil {
		tb.Fatal(err)
	}
	_, rows, _ := strings.Cut(string(data), "\n")
	var cases []urlCase
	for row := range strings.Lines(rows) {
		fields := strings.Split(strings.TrimSpace(row), "\t")
		if len(fields) != 3 {
			tb.Fatalf("bad row %q", row)
		}
		cases = append(cases, urlCase{url: fields[0], allowed: fields[1] == "allow", reason: fields[2]})
	}
	if len(cases) == 0 {
		tb.Fatal("no cases")
	}
	return cases
}

func TestVerdictsUnderDefaultSettings(t *testing.T) {
	for _, c := range readCases(t) {
		t.Run(c.reason, func(t *testing.T) {
			dialer := &recordingDialer{}
			gate := newGate(t, Config{Resolver: noLookups(t), Dialer: dialer})

			err := gate.Check(t.Context(), c.url)
			if (c.allowed && err != nil) || (!c.allowed && !isBlocked(err)) {
				t.Errorf("Check(%q) = %v, want allowed = %t", c.url, err, c.allowed)
			}
			dialer.wantDialed(t)

			u, err := url.Parse(c.url)
			if err != nil {
				return // no request can be made of it
			}
			if _, err := post(t, gate, c.url); isBlocked(err) == c.allowed {
				t.Errorf("post to %q: %v, want allowed = %t", c.url, err, c.allowed)
			}
			if c.allowed {
				dialer.wantDialed(t, net.JoinHostPort(u.Hostname(), "443"))
			} else {
				dialer.wantDialed(t)
			}
		})
	}
}

func TestDeliversOverTLS(t *testing.T) {
	for host, ascii := range map[string]string{
		"hooks.example.com":     "hooks.example.com",
		"Hooks.Example.com.":    "hooks.example.com.",
		"my_app.example.com":    "my_app.example.com",
		"Bücher.example":        "xn--bcher-kva.example",
		"my_app.bücher.example": "my_app.xn--bcher-kva.example",
	} {
		t.Run(host, func(t *testing.T) {
			cfg := loopbackConfig()
			cfg.Resolver = resolverFunc(func(_ context.Context, name string) ([]netip.Addr, error) {
				if name != ascii {
					t.Errorf("looked up %q, want %q", name, ascii)
				}
				return addrs("127.0.0.1"), nil
			})
			certName := strings.TrimSuffix(ascii, ".")
			s := startHTTPS(t, cfg.RootCAs, certName, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintln(w, r.Proto, r.TLS.ServerName, r.Host, r.RequestURI, string(body))
			})

			got := mustPost(t, newGate(t, cfg), "https://"+host+":"+s.port+"/hook?q=1")

			if want := fmt.Sprintln("HTTP/1.1", certName, ascii+":"+s.port, "/hook?q=1", "{}"); got.body != want {
				t.Errorf("the server saw %q, want %q", got.body, want)
			}
		})
	}
}

func TestDeliversUnderFIPS(t *testing.T) {
	if fips140.Enforced() {
		t.Skip("the other tests are running in that mode")
	}
	// The mode is fixed when a process starts.
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestDelivers")
	cmd.Env = append(os.Environ(), "GODEBUG=fips140=only")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	cfg := loopbackConfig()
	for name, s := range map[string]*server{
		"another name":      startHTTPS(t, cfg.RootCAs, "other.example.com", accept),
		"unknown authority": startHTTPS(t, x509.NewCertPool(), "hooks.example.com", accept),
	} {
		_, err := post(t, newGate(t, cfg), "https://hooks.example.com:"+s.port)
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("%s: got %v, want a certificate error without the address", name, err)
		}
	}
}

func TestZeroConfigRefusesLoopback(t *testing.T) {
	s := startHTTPS(t, x509.NewCertPool(), "localhost", func(http.ResponseWriter, *http.Request) {
		t.Error("the request arrived")
	})
	resp, err := newGate(t, Config{}).Client().Get(s.URL)
	if err == nil {
		resp.Body.Close()
	}
	if !isBlocked(err) {
		t.Errorf("got %v, want a BlockedError inside the client's error", err)
	}
}

func TestEveryRequestIsJudgedEvenOnAnOpenConnection(t *testing.T) {
	s := startHTTP(t, accept)
	gate := newGate(t, loopbackConfig())
	mustPost(t, gate, "http://hooks.example.com:"+s.port)

	_, err := post(t, gate, "http://user:password@hooks.example.com:"+s.port)
	wantVerdict(t, err, "credentials")
}

func TestPolicyCannotBeChangedFromOutside(t *testing.T) {
	deny := prefixes("93.184.0.0/16")
	gate := newGate(t, Config{Policy: Policy{Deny: deny}, Resolver: answering(publicV4)})

	clear(deny)
	clear(gate.Policy().Deny)

	wantVerdict(t, gate.Check(t.Context(), "https://example.com"), "closed")
}

type closeRecorder struct {
	io.Reader
	closed bool
}

func (r *closeRecorder) Close() error {
	r.closed = true
	return nil
}

func TestRoundTripClosesTheBodyAndLeavesTheRequestAlone(t *testing.T) {
	s := startHTTP(t, accept)
	gate := newGate(t, loopbackConfig())
	host := "Bücher.example:" + s.port

	req := &http.Request{URL: &url.URL{Scheme: "http", Host: host}, Host: host, Header: http.Header{}}
	resp, err := gate.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if req.URL.Host != host || req.Host != host || resp.Request != req {
		t.Errorf("the request became %+v", resp.Request)
	}

	body := &closeRecorder{Reader: strings.NewReader("{}")}
	_, err = gate.RoundTrip(&http.Request{URL: &url.URL{Scheme: "ftp", Host: host}, Body: body}) //nolint:bodyclose // there is no reply
	if !isBlocked(err) || !body.closed {
		t.Errorf("got %v, body closed: %t; want it blocked and closed", err, body.closed)
	}
}

func TestNothingIsDecompressed(t *testing.T) {
	s := startHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprintf(w, "accepts %q", r.Header.Get("Accept-Encoding"))
	})
	if got := mustPost(t, newGate(t, loopbackConfig()), s.URL); got.body != `accepts ""` {
		t.Errorf("body = %q", got.body)
	}
}

func TestReplyHeadersAreBounded(t *testing.T) {
	for size, wantErr := range map[int]bool{60 << 10: false, 64 << 10: true} {
		s := startHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Padding", strings.Repeat("x", size))
		})
		if _, err := post(t, newGate(t, loopbackConfig()), s.URL); (err != nil) != wantErr {
			t.Errorf("with a header of %d bytes: %v", size, err)
		}
	}
}

func TestSwitchingProtocolsCannotHoldTheReader(t *testing.T) {
	s := startHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		conn := hijack(t, w, r)
		defer conn.Close()
		say(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn) // until the gate hangs up
	})
	if got := mustPost(t, newGate(t, loopbackConfig()), s.URL); got != (reply{status: http.StatusSwitchingProtocols}) {
		t.Errorf("reply = %+v", got)
	}
}
