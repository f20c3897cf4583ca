package egress

import (
	"net/http"
	"testing"
)

func TestRedirectsAreReturnedNotFollowed(t *testing.T) {
	for _, location := range []string{"/moved", "/%zz-does-not-parse"} {
		for _, status := range []int{http.StatusFound, http.StatusPermanentRedirect} {
			s := startHTTP(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/hook" {
					t.Errorf("followed a %d to %s", status, r.URL)
				}
				w.Header().Set("Location", location)
				w.WriteHeader(status)
			})
			if got := mustPost(t, newGate(t, loopbackConfig()), s.URL+"/hook"); got.status != status {
				t.Errorf("status = %d, want %d", got.status, status)
			}
		}
	}
}

func TestClientKeepsNoCookies(t *testing.T) {
	if jar := newGate(t, Config{}).Client().Jar; jar != nil {
		t.Errorf("the client has the jar %v, which tenants would share", jar)
	}
}

func TestClientClosesIdleConnections(t *testing.T) {
	s := startHTTP(t, accept)
	gate := newGate(t, loopbackConfig())
	mustPost(t, gate, s.URL)

	gate.Client().CloseIdleConnections()
	s.awaitClose(t)
}
