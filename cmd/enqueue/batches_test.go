package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/jobhook/jobhook"
)

var filler = make([]byte, batchBytes)

// source yields an event with each size of data, and then err if there is one.
// It counts them in read.
func source(sizes []int, err error, read *int) func(func(jobhook.JobEvent, error) bool) {
	return func(yield func(jobhook.JobEvent, error) bool) {
		for _, size := range sizes {
			if *read++; !yield(jobhook.JobEvent{Data: filler[:size]}, nil) {
				return
			}
		}
		if err != nil {
			yield(jobhook.JobEvent{}, err)
		}
	}
}

func TestBatchesKeepEveryEventInOrderWithAnErrorLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.IntRange(0, batchBytes), 0, 3*batchEvents).Draw(t, "sizes")
		wantErr := rapid.SampledFrom([]error{nil, errors.New("bad event")}).Draw(t, "error")
		var got []int
		var gotErr error
		for batch, err := range batches(t.Context(), source(sizes, wantErr, new(0))) {
			if gotErr != nil || (len(batch) == 0) == (err == nil) {
				t.Fatalf("got %d events and %v, after %v", len(batch), err, gotErr)
			}
			for _, event := range batch {
				got = append(got, len(event.Data))
			}
			gotErr = err
		}
		if !slices.Equal(got, sizes) || !errors.Is(gotErr, wantErr) {
			t.Fatalf("got %v and %v", got, gotErr)
		}
	})
}

// A bubble also fails if a goroutine is left behind.
func TestBatchesReadOneBatchAheadOfASlowSender(t *testing.T) {
	for size, full := range map[int]int{1: batchEvents, batchBytes / 4: 4} {
		synctest.Test(t, func(t *testing.T) {
			var read int
			var lengths []int
			for batch, err := range batches(t.Context(), source(slices.Repeat([]int{size}, 10*full), nil, &read)) {
				if err != nil {
					t.Fatal(err)
				}
				synctest.Wait()
				if lengths = append(lengths, len(batch)); len(lengths) == 2 {
					break
				}
			}
			synctest.Wait()
			if want := lengths[0] + 2*full + 1; lengths[1] != full || read != want {
				t.Errorf("batches of %v with %d events read; want the second of %d, and %d read", lengths, read, full, want)
			}
		})
	}
}

func TestBatchesNeitherWaitForMoreInputNorOutlastTheirContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		interrupted := errors.New("interrupted")
		idlePipe := func(yield func(jobhook.JobEvent, error) bool) {
			yield(jobhook.JobEvent{}, nil)
			<-t.Context().Done()
		}
		var events int
		var last error
		for batch, err := range batches(ctx, idlePipe) {
			events, last = events+len(batch), err
			cancel(interrupted)
		}
		if events != 1 || !errors.Is(last, interrupted) {
			t.Errorf("got %d events and %v", events, last)
		}
	})
}
