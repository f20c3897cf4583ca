package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/rs/zerolog"
)

// shutdownPatience is longer than an attempt, with time to record its end.
const shutdownPatience = 20 * time.Second

// A Server runs the tasks of every shard on one asynq server.
type Server struct {
	queue   *Queue
	handler Handler
	log     zerolog.Logger
	hand    *hand
	feeders []*feeder
	taken   chan *turn
}

// NewServer returns a server that gives handler up to concurrency tasks at once.
func NewServer(q *Queue, handler Handler, concurrency int, log zerolog.Logger) *Server {
	s := &Server{queue: q, handler: handler, log: log, hand: newHand(concurrency), taken: make(chan *turn, concurrency)}
	for _, shard := range q.space.Shards {
		f := &feeder{
			id:     rand.Text()[:10],
			shard:  shard,
			client: q.space.Redis,
			hand:   s.hand,
			most:   min(maxTake, max(concurrency/len(q.space.Shards), 1)),
			out:    s.taken,
			log:    log.With().Str("queue", string(shard)).Logger(),
			woken:  make(chan struct{}, 1),
		}
		f.finisher.weigh, f.finisher.send = ending.weight, f.sendEndings
		f.last.Store(&lastTake{at: time.Now()})
		s.feeders = append(s.feeders, f)
	}
	return s
}

// Run works until ctx ends, and then lets every task that it has taken finish.
// It can be called once.
func (s *Server) Run(ctx context.Context) error {
	// Turns outlive ctx, and asynq's own cancellations too: an attempt that
	// was cut short would have to be repeated.
	turns, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()

	server := asynq.NewServerFromRedisClient(newAdapter(s.queue.space.Redis, s.taken), s.config())
	err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		growStack(0)
		id, _ := asynq.GetTaskID(ctx)
		return s.process(turns, id, task)
	}))
	if err != nil {
		return fmt.Errorf("starting asynq: %w", err)
	}

	var feeding, listening sync.WaitGroup
	defer listening.Wait()
	for _, f := range s.feeders {
		feeding.Go(func() { f.feed(ctx) })
		listening.Go(func() { f.listen(ctx) })
	}
	feeding.Wait()
	close(s.taken)

	// Shutdown would leave behind what asynq has not yet dequeued.
	patience, cancel := context.WithTimeout(turns, callTimeout)
	defer cancel()
	for len(s.taken) > 0 && patience.Err() == nil {
		sleep(patience, time.Millisecond)
	}
	server.Shutdown()
	return nil
}

func (s *Server) config() asynq.Config {
	queues := map[string]int{}
	for _, shard := range s.queue.space.Shards {
		queues[string(shard)] = 1
	}
	return asynq.Config{
		Concurrency:       s.hand.limit,
		Queues:            queues,
		StrictPriority:    true, // spares a shuffle per task; the adapter ignores the order
		TaskCheckInterval: time.Millisecond,
		ShutdownTimeout:   shutdownPatience,
		RetryDelayFunc:    retryDelay,
		IsFailure:         isFailure,
		ErrorHandler:      asynq.ErrorHandlerFunc(s.endUnstarted),
		Logger:            asynqLogger{s.log},
	}
}

// growStack makes room for a whole attempt while the stack is still shallow.
// asynq starts a goroutine for each task, and growing its stack deep inside
// net/http, twice, would take nearly a tenth of a busy worker's time.
//
//go:noinline
func growStack(i int) byte {
	var frame [10 << 10]byte
	return frame[i]
}

// process gives a task its turn, and returns what makes asynq complete it.
func (s *Server) process(ctx context.Context, id string, task *asynq.Task) error {
	t := s.hand.start(id)
	if t == nil {
		return nil // it was taken again, and that turn has started
	}
	defer s.hand.release(t)

	t.task.Type, t.task.Payload = task.Type(), task.Payload()
	result := s.handle(ctx, t)
	ended, err := t.feeder.finish(ctx, t, result)
	if err != nil {
		s.log.Error().Str("event", "turn_lost").Str("task_id", id).Err(err).Msg("the task will run again once its lease has expired")
	}
	if !ended {
		return nil // the adapter does not pass this on
	}
	if result.Then != nil {
		result.Then()
	}
	switch result.Ending {
	case Retry, Postpone, Archive:
		return &endingError{result.Ending, result.Cause, result.Due}
	default:
		return nil
	}
}

// handle calls the handler, unless the task was held up for so long that another
// worker may get it meanwhile. A panic becomes a retry, so that the turn still ends.
func (s *Server) handle(ctx context.Context, t *turn) (result Result) {
	defer s.hand.handle()()
	task := t.task
	if time.Since(t.began) > leaseLife {
		return Result{Ending: Again, Note: task.Note, Letter: task.Letter}
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error().Str("event", "panic").Str("task_id", task.ID).Bytes("stack", debug.Stack()).Msgf("panic: %v", cause)
			result = Result{Ending: Retry, Note: task.Note, Letter: task.Letter, Cause: "panic; see the worker's log", Due: time.Now().Add(time.Minute)}
		}
	}()
	return s.handler(ctx, task)
}

// endUnstarted ends the turn of a task that asynq is about to fail without
// having called the handler, as it does when a plain client's deadline has passed.
func (s *Server) endUnstarted(ctx context.Context, _ *asynq.Task, err error) {
	if _, handled := errors.AsType[*endingError](err); !handled {
		id, _ := asynq.GetTaskID(ctx)
		if t := s.hand.start(id); t != nil {
			defer s.hand.release(t)
			// If this fails, lease recovery brings the task back.
			_, _ = t.feeder.finish(context.WithoutCancel(ctx), t, Result{Ending: Postpone, Note: t.task.Note, Letter: t.task.Letter})
		}
	}
}

// Ready returns an error while the server cannot take work from some shard.
func (s *Server) Ready() error {
	for _, f := range s.feeders {
		last := f.last.Load()
		if last.err != nil {
			return fmt.Errorf("cannot take work from Redis: %w", last.err)
		}
		if silence := time.Since(last.at); silence > 2*time.Second {
			return fmt.Errorf("no answer from Redis for %v", silence.Round(time.Second))
		}
	}
	return s.Live()
}

// Live returns an error once the server is stuck. Every wait in it is bounded,
// so a Redis that is down does not count: a restart would not help with that.
func (s *Server) Live() error {
	const stuckAfter = 75 * time.Second
	longest := s.hand.longest()
	for _, f := range s.feeders {
		longest = max(longest, time.Since(f.last.Load().at))
	}
	if longest > stuckAfter {
		return fmt.Errorf("work has been stuck for %v", longest.Round(time.Second))
	}
	return nil
}
