package main

import (
	"context"
	"iter"

	"github.com/jobhook/jobhook"
)

// A batch is closed at this many events, or at this many bytes of data.
const batchEvents, batchBytes = 256, 1 << 20

// batches reads ahead while the last batch is being sent, and yields whatever
// has arrived by then. It never waits to fill a batch. An error comes after all
// the events before it.
func batches(ctx context.Context, events iter.Seq2[jobhook.JobEvent, error]) iter.Seq2[[]jobhook.JobEvent, error] {
	return func(yield func([]jobhook.JobEvent, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		// The reader takes the open batch out of this slot to add to it.
		type open struct {
			events []jobhook.JobEvent
			bytes  int
		}
		slot := make(chan open, 1)
		var readErr error
		go func() {
			defer close(slot)
			for event, err := range events {
				if readErr = err; err != nil {
					return
				}
				var b open
				select {
				case b = <-slot:
				default:
				}
				if len(b.events) >= batchEvents || b.bytes >= batchBytes {
					slot <- b // so the next send waits until it has been taken
					b = open{}
				}
				select {
				case slot <- open{append(b.events, event), b.bytes + len(event.Data)}:
				case <-ctx.Done():
					readErr = context.Cause(ctx)
					return
				}
			}
		}()

		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case b, more := <-slot:
				if !more {
					if readErr != nil {
						yield(nil, readErr)
					}
					return
				}
				if !yield(b.events, nil) {
					return
				}
			}
		}
		yield(nil, context.Cause(ctx))
	}
}
