package queue

import (
	"errors"
	"time"

	"github.com/hibiken/asynq"
)

// An endingError tells asynq to move a task to its retry set or its archive.
type endingError struct {
	ending Ending
	cause  string
	due    time.Time
}

func (e *endingError) Error() string { return e.cause }

func (e *endingError) Is(target error) bool { return e.ending == Archive && target == asynq.SkipRetry }

// retryDelay rounds a due time up to a whole second. asynq rounds it down,
// which would make most retries early.
func retryDelay(retried int, err error, task *asynq.Task) time.Duration {
	if ending, ok := errors.AsType[*endingError](err); ok {
		return time.Until(ending.due.Add(time.Second - 1).Truncate(time.Second))
	}
	if errors.Is(err, asynq.ErrLeaseExpired) {
		return 0
	}
	return asynq.DefaultRetryDelayFunc(retried, err, task)
}

// isFailure keeps asynq's retry count equal to the attempts that failed.
func isFailure(err error) bool {
	if ending, ok := errors.AsType[*endingError](err); ok {
		return ending.ending != Postpone
	}
	return !errors.Is(err, asynq.ErrLeaseExpired)
}
