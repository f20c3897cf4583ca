package api

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/jobhook/jobhook/internal/access"
)

// What a tenant's key may ask of one worker. The other kinds of key are the
// operator's own, and have no limit.
const (
	requestsPerSecond = 50
	requestBurst      = 200
	slowCost          = 10 // requests that a slow route counts as
)

// A limiter holds a token bucket for each key that was used in the last minute.
type limiter struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

func newLimiter() *limiter { return &limiter{buckets: map[string]*rate.Limiter{}} }

// allow counts a request, or returns a problem if key is over its limit.
func (l *limiter) allow(key access.Key, rt route, now time.Time) error {
	if key.Role != access.Tenant {
		return nil
	}
	cost := 1
	if rt.slow {
		cost = slowCost
	}
	if l.take(key.ID, cost, now) {
		return nil
	}
	detail := fmt.Sprintf("this key is over the limit of %d requests a second; wait a second, and send it again", requestsPerSecond)
	return newProblem(http.StatusTooManyRequests, detail).withHeader("Retry-After", "1")
}

func (l *limiter) take(id string, cost int, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.swept) >= time.Minute {
		// A full bucket is the same as none.
		maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= requestBurst })
		l.swept = now
	}
	if l.buckets[id] == nil {
		l.buckets[id] = rate.NewLimiter(requestsPerSecond, requestBurst)
	}
	return l.buckets[id].AllowN(now, cost)
}
