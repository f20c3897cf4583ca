package queue

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobhook/jobhook/delivery"
)

func TestAnIdleDequeueLeavesTheLeaseTimeForAnAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, keys := time.Now(), []string{asynqKey("q", "pending"), asynqKey("q", "paused")}
		err := newAdapter(nil, make(chan *turn)).EvalSha(t.Context(), "", keys).Err()
		if waited := time.Since(began); !errors.Is(err, redis.Nil) || waited > leaseLife-delivery.AttemptTimeout-callTimeout {
			t.Errorf("got %v after %v, want no task while most of the lease is left", err, waited)
		}
	})
}
