package egress

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// identify replies with the client's address, which tells connections apart.
func identify(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.RemoteAddr, " resumed=", r.TLS != nil && r.TLS.DidResume)
}

func TestNoConnectionIsReusedAfterAMinute(t *testing.T) {
	var clock fakeClock
	cfg := loopbackConfig()
	cfg.Now = clock.now
	s := startHTTPS(t, cfg.RootCAs, "example.com", identify)
	gate, rawURL := newGate(t, cfg), "https://example.com:"+s.port

	first := mustPost(t, gate, rawURL)
	clock.advance(45 * time.Second)
	if got := mustPost(t, gate, rawURL); got != first {
		t.Errorf("after 45 s the connection is %q, want %q again", got.body, first.body)
	}

	clock.advance(15 * time.Second)
	if got := mustPost(t, gate, rawURL); got == first || !strings.HasSuffix(got.body, "resumed=true") {
		t.Errorf("after 60 s the connection is %q, want a new one that resumes the TLS session", got.body)
	}
	s.awaitClose(t)
}

func TestAClockSetBackRetiresConnections(t *testing.T) {
	var clock fakeClock
	cfg := loopbackConfig()
	cfg.Now = clock.now
	s, gate := startHTTP(t, identify), newGate(t, cfg)

	first := mustPost(t, gate, s.URL)
	clock.advance(-time.Hour)
	if got := mustPost(t, gate, s.URL); got == first {
		t.Error("reused a connection of unknown age")
	}
}

func TestAConnectionBusyAtRetirementFinishesAndCloses(t *testing.T) {
	var clock fakeClock
	cfg := loopbackConfig()
	cfg.Now = clock.now
	gate := newGate(t, cfg)
	s := startHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		clock.advance(time.Minute)
		say(w, "done")
	})

	if got := mustPost(t, gate, s.URL); got.body != "done" {
		t.Errorf("body = %q", got.body)
	}
	s.awaitClose(t)
}

func TestABurstToOneHostReusesItsConnections(t *testing.T) {
	const burst = 256
	var arrived sync.WaitGroup
	s := startHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait() // so that each request needs a connection of its own
		identify(w, r)
	})
	cfg := loopbackConfig()
	cfg.Now = new(fakeClock).now
	gate := newGate(t, cfg)

	connections := func() []string {
		arrived.Add(burst)
		used := make([]string, burst)
		var senders sync.WaitGroup
		for i := range used {
			senders.Go(func() {
				got, err := post(t, gate, s.URL)
				if err != nil {
					t.Error(err)
					arrived.Done()
				}
				used[i] = got.body
			})
		}
		senders.Wait()
		slices.Sort(used)
		return used
	}
	if first, second := connections(), connections(); !slices.Equal(first, second) {
		t.Error("the second burst opened new connections")
	}
}
