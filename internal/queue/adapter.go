package queue

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed move.lua
var moveLua string

// moveGuard is sent with every move, so it goes without its comment.
var _, moveGuard, _ = strings.Cut(moveLua, "\n\n")

// An adapter is the Redis client that asynq's server is given. It knows asynq's
// scripts by the shape of their keys, and passes everything else through.
type adapter struct {
	redis.UniversalClient
	taken    <-chan *turn
	patience *time.Timer // of dequeue, which asynq calls from one goroutine
	mover    batcher[*redis.Cmd, error]
}

func newAdapter(client redis.UniversalClient, taken <-chan *turn) *adapter {
	a := &adapter{UniversalClient: client, taken: taken, patience: time.NewTimer(0)}
	a.mover.weigh = func(cmd *redis.Cmd) int { return taskWeight + argBytes(cmd.Args()) }
	a.mover.send = a.sendMoves
	return a
}

func (a *adapter) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	return a.script(ctx, "evalsha", sha, keys, args)
}

func (a *adapter) Eval(ctx context.Context, source string, keys []string, args ...any) *redis.Cmd {
	return a.script(ctx, "eval", source, keys, args)
}

func (a *adapter) script(ctx context.Context, verb, script string, keys []string, args []any) *redis.Cmd {
	is := func(i int, name string) bool { return i < len(keys) && strings.HasSuffix(keys[i], "}:"+name) }
	switch {
	case is(0, "pending") && is(1, "paused"):
		return a.dequeue()
	case is(0, "active") && is(1, "lease") && !is(2, "pending"):
		return redis.NewCmdResult("OK", nil) // finish.lua has acknowledged it
	case is(1, "active") && is(2, "lease"):
		if verb == "evalsha" {
			return redis.NewCmdResult(nil, redis.ErrNoScript) // go-redis then brings the source
		}
		return a.move(ctx, command(ctx, verb, moveGuard+script, keys, args))
	case len(keys) == 2 && strings.HasPrefix(keys[1], "asynq:workers:"):
		args = withoutPayloads(args)
	}
	// A heartbeat that hangs would keep new tasks from starting.
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd := command(ctx, verb, script, keys, args)
	_ = a.Process(ctx, cmd) // the error is in cmd
	return cmd
}

// dequeue waits for a task, which spares asynq its polling. It must not wait
// long: asynq starts the task's lease before it calls, and will neither retry
// nor archive a task whose lease has run out.
func (a *adapter) dequeue() *redis.Cmd {
	var t *turn
	a.patience.Reset(time.Second)
	select {
	case t = <-a.taken:
	case <-a.patience.C:
	}
	if t == nil {
		return redis.NewCmdResult(nil, redis.Nil)
	}
	message := t.message
	t.message = ""
	return redis.NewCmdResult(message, nil)
}

// move sends a task to the retry set or the archive. When that fails, asynq
// tries again with a context that it has already cancelled, so the cancellation
// is dropped. A task that is no longer active needs no moving.
func (a *adapter) move(ctx context.Context, cmd *redis.Cmd) *redis.Cmd {
	errs, _ := a.mover.do(context.WithoutCancel(ctx), cmd)
	if errs[0] != nil && !strings.Contains(errs[0].Error(), "NOT FOUND") {
		return redis.NewCmdResult(nil, errs[0])
	}
	return redis.NewCmdResult("OK", nil)
}

func (a *adapter) sendMoves(ctx context.Context, cmds []*redis.Cmd) ([]error, error) {
	pipe := a.Pipeline()
	for _, cmd := range cmds {
		_ = pipe.Process(ctx, cmd) // only queues it
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	errs := make([]error, len(cmds))
	for i, cmd := range cmds {
		errs[i] = cmd.Err()
	}
	return errs, nil
}

func command(ctx context.Context, verb, script string, keys []string, args []any) *redis.Cmd {
	all := append(make([]any, 0, 3+len(keys)+len(args)), verb, script, len(keys))
	for _, key := range keys {
		all = append(all, key)
	}
	cmd := redis.NewCmd(ctx, append(all, args...)...)
	cmd.SetFirstKeyPos(3)
	return cmd
}

// withoutPayloads thins a heartbeat, in which asynq would copy every running
// task's payload to Redis each five seconds. Its arguments are a lifetime, the
// server's state, and then pairs of task id and WorkerInfo.
func withoutPayloads(args []any) []any {
	args = slices.Clone(args)
	for i := 3; i < len(args); i += 2 {
		if info, ok := args[i].([]byte); ok {
			args[i] = without(info, fieldWorkerPayload)
		}
	}
	return args
}
