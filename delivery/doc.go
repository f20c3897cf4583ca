// Package delivery sends one [Payload] to one registration, once, and says what
// should happen next. It knows nothing of queues: package tasks does the waiting
// and the retrying.
//
// What cannot be delivered becomes a [DeadLetter]. A [Sender] remembers its own
// recent ones, and a [DeadLetterStore] holds the record that counts.
package delivery
