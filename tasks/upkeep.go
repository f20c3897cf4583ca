package tasks

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/jobhook/jobhook/delivery"
)

// archiveLife is how long a task stays in the asynq archive. A dead letter's
// record outlives it.
const archiveLife = 30 * 24 * time.Hour

// startUpkeep starts the chores that every worker does. Each is harmless to
// repeat, so no worker needs to lead.
func (w *Worker) startUpkeep(ctx context.Context, wg *sync.WaitGroup) {
	every := func(period time.Duration, chore func(context.Context) error) {
		for ticker := time.NewTicker(period); ctx.Err() == nil; {
			// While Redis is down, the server has said so once already.
			if err := chore(ctx); err != nil && ctx.Err() == nil && w.server.Ready() == nil {
				w.config.Logger.Warn().Str("event", "upkeep_failed").Err(err).Msg("will try again")
			}
			select {
			case <-ctx.Done():
			case <-ticker.C:
			}
		}
	}
	wg.Go(func() { w.config.Registry.Hold(ctx) })
	wg.Go(func() { every(5*time.Second, w.keepQueues) })
	wg.Go(func() { every(5*time.Second, w.roomMaker()) })
	wg.Go(func() { every(time.Minute, w.expire) })
	wg.Go(func() {
		every(time.Second, func(ctx context.Context) error { return w.watchEndpoints(context.WithoutCancel(ctx)) })
		_ = w.watchEndpoints(context.WithoutCancel(ctx)) // at worst, a second's counts are lost
	})
}

// keepQueues mends what a Redis that restarted empty, or a person's hand, broke.
func (w *Worker) keepQueues(ctx context.Context) error {
	if err := cmp.Or(w.space.Confirm(ctx), w.queue.Announce(ctx)); err != nil {
		return err
	}
	for _, shard := range w.space.Shards {
		gaps, err := w.queue.Mend(ctx, shard)
		if err != nil {
			return err
		}
		for _, gap := range gaps {
			w.config.Logger.Warn().Str("event", "order_gap").Str("tenant_id", string(gap.Tenant)).Str("job_id", gap.JobID).
				Msg("gave up waiting for an event that no longer exists; the rest of its job goes on")
		}
	}
	return nil
}

// roomMaker returns the chore that, while Redis refuses events, gives up what
// can be spared: the archive's copies of dead letters, and then old history.
func (w *Worker) roomMaker() func(context.Context) error {
	var lastShed time.Time
	return func(ctx context.Context) error {
		if tight, err := w.queue.Tight(ctx); !tight {
			return err
		}
		for _, shard := range w.space.Shards {
			if err := w.queue.PruneArchive(ctx, shard, time.Now(), true); err != nil {
				return err
			}
		}
		// Finding the histories takes a walk through all of Redis.
		if tight, err := w.queue.Tight(ctx); !tight || time.Since(lastShed) < 30*time.Second {
			return err
		}
		lastShed = time.Now()
		w.config.Logger.Warn().Str("event", "redis_full").Msg("Redis is nearly full: refusing events and shortening the history; run `hookctl doctor`")
		return w.history.Shed(ctx)
	}
}

// expire deletes old archived tasks and, if there is a retention, old dead letters.
func (w *Worker) expire(ctx context.Context) error {
	for _, shard := range w.space.Shards {
		if err := w.queue.PruneArchive(ctx, shard, time.Now().Add(-archiveLife), false); err != nil {
			return err
		}
	}
	if w.config.DeadLetterRetention == 0 {
		return nil
	}
	counts, err := w.deadLetters.Counts(ctx)
	if err != nil {
		return err
	}
	old := delivery.Filter{Until: time.Now().Add(-w.config.DeadLetterRetention)}
	for _, count := range counts {
		if _, err := w.deadLetters.ClearAll(ctx, count.Tenant, old, nil); err != nil {
			return err
		}
	}
	return nil
}
