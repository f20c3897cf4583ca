package testkit

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// AfterPipeline is a go-redis hook that is called after each pipeline.
type AfterPipeline func()

// DialHook implements [redis.Hook].
func (AfterPipeline) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements [redis.Hook].
func (AfterPipeline) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

// ProcessPipelineHook implements [redis.Hook].
func (f AfterPipeline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer f()
		return next(ctx, cmds)
	}
}
