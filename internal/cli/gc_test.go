package cli

import "testing"

func TestGarbageHasTheSameRoomAtAnyUsualHeap(t *testing.T) {
	for mib, want := range map[uint64]int{0: 400, 5: 400, 20: 200, 40: 100, 80: 50, 1000: 40} {
		if got := gcPercent(mib << 20); got != want {
			t.Errorf("with %d MiB live: got %d%%, want %d%%", mib, got, want)
		}
	}
}
