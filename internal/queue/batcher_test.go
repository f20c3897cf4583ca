package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
)

func TestABatchIsWhatArrivedDuringTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches [][]int
		release := make(chan struct{})
		b := batcher[int, int]{
			weigh: func(int) int { return batchWeight / 3 },
			send: func(_ context.Context, in []int) ([]int, error) {
				batches = append(batches, in)
				<-release
				if in[0] == 6 {
					return nil, errors.New("refused")
				}
				return in, nil
			},
		}
		cancelled, cancel := context.WithCancel(t.Context())
		results := make([]string, 7)
		var wg sync.WaitGroup
		for i := range results {
			ctx := map[bool]context.Context{false: t.Context(), true: cancelled}[i == 2]
			wg.Go(func() { results[i] = fmt.Sprint(b.do(ctx, i)) })
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		close(release)
		wg.Wait()

		want(t, "batches", fmt.Sprint(batches), "[[0] [1 3 4 5] [6]]")
		want(t, "results", fmt.Sprint(results), "[[0] <nil> [1] <nil> [] context canceled [3] <nil> [4] <nil> [5] <nil> [] refused]")
	})
}
