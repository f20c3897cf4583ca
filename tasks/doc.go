// Package tasks moves job events through Redis, as asynq tasks.
//
// A service publishes with a [Client]. A [Worker] fans each event out into one
// delivery task for each subscribed registration, and makes their attempts; any
// number of workers can share one Redis. [DeadLetters] replays and clears what
// they gave up.
//
// Once [Client.Enqueue] has returned without error, every registration that is
// subscribed when the event is fanned out gets it at least once, or there is a
// dead letter that says why not.
package tasks
