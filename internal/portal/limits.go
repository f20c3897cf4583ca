package portal

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/jobhook/jobhook"
)

// What one tenant may ask of one worker's portal. People never get near it.
const (
	requestsPerSecond = 5
	requestBurst      = 100
)

// limits keeps one tenant's script from using up a worker that all share.
type limits struct {
	mu      sync.Mutex
	tenants map[jobhook.Tenant]*rate.Limiter
	swept   time.Time
}

func (l *limits) allow(tenant jobhook.Tenant, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.swept) > time.Minute {
		// A full bucket is the same as none, so only recent visitors take memory.
		maps.DeleteFunc(l.tenants, func(_ jobhook.Tenant, bucket *rate.Limiter) bool { return bucket.TokensAt(now) >= requestBurst })
		l.swept = now
	}
	if l.tenants[tenant] == nil {
		l.tenants[tenant] = rate.NewLimiter(requestsPerSecond, requestBurst)
	}
	return l.tenants[tenant].AllowN(now, 1)
}

func newLimits() *limits { return &limits{tenants: map[jobhook.Tenant]*rate.Limiter{}} }
