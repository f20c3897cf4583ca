package egress

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// startResetting starts a server that waits for the client to speak, sends text
// and resets the connection. It returns its port.
func startResetting(t *testing.T, await func(*bufio.Reader), text string) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		await(bufio.NewReader(conn))
		say(conn, text)
		_ = conn.SetLinger(0)
		conn.Close()
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func TestABrokenConnectionRevealsNoAddress(t *testing.T) {
	aByte := func(r *bufio.Reader) { _, _ = r.ReadByte() }
	aRequest := func(r *bufio.Reader) {
		if req, err := http.ReadRequest(r); err == nil {
			_, _ = io.Copy(io.Discard, req.Body)
		}
	}
	for name, rawURL := range map[string]string{
		"in the handshake": "https://example.com:" + startResetting(t, aByte, ""),
		"before the reply": "http://example.com:" + startResetting(t, aRequest, ""),
		"in the body":      "http://example.com:" + startResetting(t, aRequest, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := post(t, newGate(t, loopbackConfig()), rawURL+"/path?query")
			if !errors.Is(err, syscall.ECONNRESET) {
				t.Fatalf("got %v, want a reset", err)
			}
			for _, secret := range []string{"127.0.0.1", "path", "query"} {
				if strings.Contains(err.Error(), secret) {
					t.Errorf("%q holds %q", err, secret)
				}
			}
		})
	}
}

func TestAFailedWriteRevealsNoAddress(t *testing.T) {
	conn, err := net.Dial("tcp", startHTTP(t, accept).Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()

	_, err = discreetConn{conn}.Write([]byte("x"))
	wantRetryable(t, err, "write: the connection was closed")
}

func TestABodyMayEndWithItsConnection(t *testing.T) {
	s := startHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		conn := hijack(t, w, r)
		defer conn.Close()
		say(conn, "HTTP/1.0 200 OK\r\n\r\nall of it")
	})
	if got := mustPost(t, newGate(t, loopbackConfig()), s.URL); got.body != "all of it" {
		t.Errorf("body = %q", got.body)
	}
}
