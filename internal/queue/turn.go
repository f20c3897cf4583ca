package queue

import (
	"context"
	"strconv"
	"time"
)

// A Handler works on a task for one turn, and says how the turn ends.
type Handler func(context.Context, Task) Result

// A Task is a task whose turn it is.
type Task struct {
	ID, Type string
	Payload  []byte

	Note   string // as the last turn left it
	Letter string // what it was archived as, if it was

	Chained    bool // it is the head of its job's chain
	Superseded bool
	Recovered  bool // the last that asynq knows of it is that its worker crashed

	// RulesVersion is the version of its tenant's registrations as its turn
	// began, or "" if there are none.
	RulesVersion string
}

// An Ending is what happens to a task after its turn.
type Ending string

// The endings, as finish.lua spells them.
const (
	Done     Ending = "done"     // it is deleted
	Again    Ending = "again"    // it returns to its place in line
	Retry    Ending = "retry"    // it failed, and waits in asynq's retry set
	Postpone Ending = "postpone" // it waits there too, but did not fail
	Archive  Ending = "archive"
)

// A Signal tells a line how its cap on concurrent tasks should move. The empty
// signal tells it nothing.
type Signal string

// The signals, as finish.lua spells them.
const (
	Good     Signal = "good"     // a quick answer: one more
	Failed   Signal = "failed"   // a quick failure: no change
	Slow     Signal = "slow"     // back towards the cap that it started with
	Pushback Signal = "pushback" // half
	Hung     Signal = "hung"     // half, and last in line for a crowded worker
)

// SetCap is the signal that sets a line's cap outright.
func SetCap(n int) Signal { return Signal(strconv.Itoa(n)) }

// A Result is the end of a turn. All of it happens in one step, or none of it.
// If Redis has no room for Spawn, none does, and the task waits for room.
type Result struct {
	Ending Ending
	Signal Signal
	Note   string // for the next turn
	Letter string // with Archive: what the task is archived as

	Cause string    // with Retry, Postpone and Archive: asynq's last error. Valid UTF-8
	Due   time.Time // with Retry and Postpone

	Spawn   []Spec // new tasks of the same tenant
	Effects Effects

	// Then, if set, is called once the result has taken effect.
	Then func()
}
