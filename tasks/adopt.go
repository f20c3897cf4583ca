package tasks

import (
	"cmp"
	"context"
	"time"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/internal/queue"
)

// adopt moves a plain asynq client's event to its tenant's line, as if a Client
// had enqueued it. That line may be in another shard, so the move cannot be one
// step. A first turn therefore gives the event its ref, which makes the second
// harmless to repeat.
func (w *Worker) adopt(ctx context.Context, task queue.Task) queue.Result {
	event, err := jobhook.ParseEvent(task.Payload)
	if err == nil {
		event, err = event.Normalize(time.Now())
	}
	if err != nil {
		return w.malformed(task, err)
	}
	ref := task.Note
	if ref == "" {
		return queue.Result{Ending: queue.Again, Signal: queue.Good, Note: newRef()}
	}
	_, err = w.client.admit(ctx, admission{event: event, ref: ref, once: cmp.Or(event.EventID, ref), room: queue.RoomForMoves})
	if err != nil {
		return w.postpone(task, err)
	}
	return queue.Result{Ending: queue.Done, Signal: queue.Good}
}
