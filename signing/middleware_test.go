package signing_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jobhook/jobhook/signing"
)

func TestMiddleware(t *testing.T) {
	now := time.Now().Unix()
	small, largest, tooLarge := []byte(payload), make([]byte, 2<<20), make([]byte, 2<<20+1)

	tests := map[string]struct {
		header http.Header
		body   []byte
		want   int
	}{
		"signed":            {signedHeader(secret, now, small), small, http.StatusNoContent},
		"the second secret": {signedHeader(otherSecret, now, small), small, http.StatusNoContent},
		"the largest body":  {signedHeader(secret, now, largest), largest, http.StatusNoContent},
		"too large":         {signedHeader(secret, now, tooLarge), tooLarge, http.StatusRequestEntityTooLarge},
		"unsigned":          {http.Header{}, small, http.StatusUnauthorized},
		"tampered":          {signedHeader(secret, now, small), small[1:], http.StatusUnauthorized},
		"stale":             {signedHeader(secret, now-3600, small), small, http.StatusUnauthorized},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			reached := false
			next := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				reached = true
				if got, err := io.ReadAll(r.Body); err != nil || !bytes.Equal(got, tt.body) {
					t.Errorf("the handler read %d bytes and %v, want the %d that were sent", len(got), err, len(tt.body))
				}
				w.WriteHeader(http.StatusNoContent)
			})
			req := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(tt.body))
			req.Header = tt.header
			reply := httptest.NewRecorder()

			signing.Middleware(next, secret, otherSecret).ServeHTTP(reply, req)

			if reply.Code != tt.want || reached != (tt.want == http.StatusNoContent) {
				t.Errorf("status %d, reached the handler: %t; want %d", reply.Code, reached, tt.want)
			}
		})
	}
}

func TestMiddlewareAsksAgainForABrokenBody(t *testing.T) {
	req := httptest.NewRequest(http.MethodPost, "/", iotest.ErrReader(io.ErrUnexpectedEOF))
	reply := httptest.NewRecorder()

	signing.Middleware(http.NotFoundHandler(), secret).ServeHTTP(reply, req)

	if reply.Code != http.StatusServiceUnavailable {
		t.Errorf("status %d, want 503", reply.Code)
	}
}

func TestMiddlewareNeedsASecret(t *testing.T) {
	for name, secrets := range map[string][]string{"none": nil, "only empty": {"", ""}} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "no usable signing secret") {
					t.Errorf("panic = %s, want one that asks for a secret", got)
				}
			}()
			signing.Middleware(http.NotFoundHandler(), secrets...)
		})
	}
}
