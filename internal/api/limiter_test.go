package api

import (
	"testing"
	"time"

	"github.com/jobhook/jobhook/internal/access"
)

func TestLimiter(t *testing.T) {
	l, start := newLimiter(), time.Now()
	for _, step := range []struct {
		name  string
		key   access.Key
		route route
		after time.Duration
		want  int // of 1000 requests
	}{
		{"the burst", access.Key{ID: "a", Role: access.Tenant}, route{}, 0, 200},
		{"a second later", access.Key{ID: "a", Role: access.Tenant}, route{}, time.Second, 50},
		{"slow routes", access.Key{ID: "b", Role: access.Tenant}, route{slow: true}, time.Second, 20},
		{"just before a sweep", access.Key{ID: "a", Role: access.Tenant}, route{}, 59 * time.Second, 200},
		{"a sweep forgives nothing", access.Key{ID: "a", Role: access.Tenant}, route{}, 60 * time.Second, 50},
		{"a producer", access.Key{ID: "c", Role: access.Producer}, route{}, time.Minute, 1000},
		{"a manager", access.Key{ID: "d", Role: access.Manager}, route{}, time.Minute, 1000},
	} {
		got := 0
		for range 1000 {
			if l.allow(step.key, step.route, start.Add(step.after)) == nil {
				got++
			}
		}
		if got != step.want {
			t.Errorf("%s: allowed %d, want %d", step.name, got, step.want)
		}
	}
}
