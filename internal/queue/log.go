package queue

import (
	"fmt"
	"strings"

	"github.com/rs/zerolog"
)

// asynqLogger puts asynq's messages in the worker's log.
type asynqLogger struct{ log zerolog.Logger }

func (l asynqLogger) Debug(args ...any) { l.write(zerolog.DebugLevel, args) }
func (l asynqLogger) Info(args ...any)  { l.write(zerolog.InfoLevel, args) }
func (l asynqLogger) Warn(args ...any)  { l.write(zerolog.WarnLevel, args) }
func (l asynqLogger) Error(args ...any) { l.write(zerolog.ErrorLevel, args) }
func (l asynqLogger) Fatal(args ...any) { l.write(zerolog.FatalLevel, args) }

func (l asynqLogger) write(level zerolog.Level, args []any) {
	message := fmt.Sprint(args...)
	// asynq says this of every task that it archives, whatever the cause, and
	// the handler has already logged the true one.
	if strings.HasPrefix(message, "Retry exhausted") {
		level = zerolog.DebugLevel
	}
	l.log.WithLevel(level).Str("event", "asynq").Msg(message)
}
