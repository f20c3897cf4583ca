package queue

import (
	"slices"
	"sync"
	"time"
)

// maxBytesInHand bounds the payloads that one worker holds. Each is in memory
// about three times over while it is sent.
const maxBytesInHand = 24 << 20

// maxQueued bounds the turns that wait inside a worker, for their handler or for
// their end to be recorded. Work that it cannot keep up with then waits in Redis,
// where a quiet tenant can pass it.
const maxQueued = 2 * maxTake

// A turn is a task that this worker has taken and not yet let go of.
type turn struct {
	task    Task
	line    string // the one that it holds a slot in
	token   string // proves to finish.lua that the turn is still ours
	feeder  *feeder
	began   time.Time
	size    int
	message string // until asynq has it
}

// A hand is what one worker holds, over all shards.
type hand struct {
	limit int

	mu        sync.Mutex
	turns     map[*turn]struct{}
	unstarted map[string]*turn // by task id, until asynq calls the handler
	bytes     int
	reserved  int
	handling  int // turns whose handler is running
	starved   []*feeder
}

func newHand(limit int) *hand {
	return &hand{limit: limit, turns: map[*turn]struct{}{}, unstarted: map[string]*turn{}}
}

// reserve sets aside room for up to most tasks, and says how full the hand is.
// If there is no room, f is woken when there may be.
func (h *hand) reserve(f *feeder, most int) (reserved, running, bytes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bytes < maxBytesInHand {
		queued := len(h.turns) - h.handling
		reserved = max(min(most, h.limit-len(h.turns)-h.reserved, maxQueued-queued), 0)
	}
	if reserved == 0 && !slices.Contains(h.starved, f) {
		h.starved = append(h.starved, f)
	}
	h.reserved += reserved
	return reserved, len(h.turns), h.bytes
}

// fill exchanges a reservation for the turns that were taken on it.
func (h *hand) fill(reserved int, turns []*turn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reserved -= reserved
	for _, t := range turns {
		if lost := h.unstarted[t.task.ID]; lost != nil {
			h.remove(lost)
		}
		h.turns[t], h.unstarted[t.task.ID] = struct{}{}, t
		h.bytes += t.size
	}
	if len(turns) < reserved {
		h.wakeStarved()
	}
}

// start returns the turn of a task that asynq has dequeued, once.
func (h *hand) start(taskID string) *turn {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.unstarted[taskID]
	delete(h.unstarted, taskID)
	return t
}

// handle counts a handler as running until done is called.
func (h *hand) handle() (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handling++
	h.wakeStarved()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.handling--
	}
}

func (h *hand) release(t *turn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(t)
	h.wakeStarved()
}

func (h *hand) remove(t *turn) {
	delete(h.turns, t)
	h.bytes -= t.size
}

func (h *hand) wakeStarved() {
	for _, f := range h.starved {
		f.wake()
	}
	h.starved = h.starved[:0]
}

// longest returns the age of the oldest turn.
func (h *hand) longest() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	var longest time.Duration
	for t := range h.turns {
		longest = max(longest, time.Since(t.began))
	}
	return longest
}
