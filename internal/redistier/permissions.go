package redistier

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// CheckPermissions tries each command that the tier and the log may need later, in a
// way that changes nothing, and returns the first that Redis's ACL refuses.
func (t *Tier) CheckPermissions(ctx context.Context) error {
	name := t.Name("")
	var tried []*redis.Cmd
	c := &call{name: name, done: make(chan struct{}), add: func(ctx context.Context, pipe redis.Pipeliner) {
		tried = []*redis.Cmd{
			pipe.Do(ctx, "get", name), pipe.Do(ctx, "set", name, "", "xx"), pipe.Do(ctx, "del", name),
			pipe.Eval(ctx, "return 1", []string{name}), pipe.Do(ctx, "xadd", name, "nomkstream", "*", "t", ""),
			pipe.Do(ctx, "xrange", name, "-", "+"), pipe.Do(ctx, "xread", "streams", name, "0"),
		}
		tried[len(tried)-1].SetFirstKeyPos(2)
	}}
	if !t.enqueue(c) {
		return ErrSkipped
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		return ctx.Err()
	case <-t.life.Done():
		return ErrSkipped
	}
	for _, cmd := range tried {
		if redis.HasErrorPrefix(cmd.Err(), "NOPERM") {
			return cmd.Err()
		}
	}
	return nil
}
