package delivery

import (
	"slices"
	"sync"
)

// The in-process list holds at most this many letters and bytes of payload.
const recentCount, recentBytes = 1000, 8 << 20

// DeadLetters returns the sender's own most recent dead letters, newest first:
// up to 1,000, or 8 MiB of payloads. The list ends with the process, and does
// not follow what happens to the records in a [DeadLetterStore].
func (s *Sender) DeadLetters() []DeadLetter {
	s.recent.mu.Lock()
	defer s.recent.mu.Unlock()
	letters := slices.Clone(s.recent.letters)
	slices.Reverse(letters)
	return letters
}

// ClearDeadLetters empties the list of [Sender.DeadLetters].
func (s *Sender) ClearDeadLetters() {
	s.recent.mu.Lock()
	defer s.recent.mu.Unlock()
	s.recent.letters, s.recent.bytes = nil, 0
}

type recentLetters struct {
	mu      sync.Mutex
	letters []DeadLetter // oldest first
	bytes   int
}

func (r *recentLetters) add(d DeadLetter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.letters, r.bytes = append(r.letters, d), r.bytes+len(d.Payload)
	for len(r.letters) > recentCount || r.bytes > recentBytes {
		r.bytes -= len(r.letters[0].Payload)
		r.letters[0], r.letters = DeadLetter{}, r.letters[1:]
	}
}
