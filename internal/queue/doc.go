// Package queue decides whose turn it is, and is the only package that knows
// asynq's keys.
//
// Tasks are ordinary asynq tasks: asynq runs them, extends their leases,
// schedules their retries, archives them and recovers them after a crash. What
// this package replaces is the wait. Instead of one first-come list, a task
// waits in a [Line], which is an asynq group: one for each endpoint, and one for
// each tenant's events. A script serves the lines in turn, within each one's
// cap and rate, so a backlog costs nothing until its turn comes.
//
//	accept.lua   stores new tasks, if Redis has room
//	take.lua     makes the next tasks active, many at a time
//	finish.lua   ends a turn, with everything that follows from it
//	lines.lua    what the scripts share, and the layout of the keys
//
// asynq is not forked. Its server gets a go-redis client, the adapter, that
// answers its dequeue calls with what take.lua handed out.
package queue
